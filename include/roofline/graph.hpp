#pragma once

// A step as a graph: its backward pass, memory, time, hints and placement. Each function depends on its arguments
// alone, so every rank of a job gets the same answer. docs/graphs.md gives the methods.

#include <roofline/detail/prologue.hpp>

#include <roofline/graph/results.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_FORM

/// The graph with its backward pass, which sets the tensors' `gradient`. Without `losses`, each result that nothing
/// reads is one.
Result<Graph> with_backward(const Graph& graph, const std::vector<Graph::Id>& losses = {});

/// The step with AdamW and its state, for each weight that has a gradient.
Result<Graph> with_weight_update(const Graph& step, const WeightUpdate& options = {});

/// One rank's step with its collectives, placed where they overlap. It may come before or after the update.
Result<Graph> with_data_parallel(const Graph& step, const DataParallel& options);

/// The most memory that is alive at once, in the order of the nodes.
Result<PeakMemory> peak_memory(const Graph& graph);

/// When each node runs. One with a measured time takes that, and any other its prediction. A node's `device` is a
/// position among several devices; a single one stands for all.
Result<Schedule> schedule(const Device& device, const Graph& graph, const PredictOptions& options = {});
Result<Schedule> schedule(const std::vector<Device>& devices, const Graph& graph, const PredictOptions& options = {});

/// The fastest step within a budget of memory, from hints, recomputation and offloading together.
Result<StepPlan> best_step(const Device& device, const Graph& step, const StepOptions& options = {});

/// What to change, most time saved first. Fusions follow the edges, and share no op.
Result<std::vector<Hint>> hints(const Device& device, const Graph& graph, const HintOptions& options = {});

/// The graph with these hints taken. They must share no op.
Result<Graph> with_hints(const Graph& graph, const std::vector<Hint>& taken);

/// The hints that save the most when taken together. None of them changes the amount of work. The peak may rise.
Result<HintSet> best_hints(const Device& device, const Graph& graph, const HintOptions& options = {});

/// Which activations to keep, recompute or offload, so that the peak of a training step is within `budget`.
Result<MemoryPlan> fit_in_memory(const Device& device, const Graph& graph, Bytes budget,
                                 const MemoryOptions& options = {});

/// Which device should run each node, within the devices' memory. With several micro-batches, that cuts a pipeline's
/// stages.
Result<Partition> partition_graph(const std::vector<Device>& devices, const Graph& graph,
                                  const PartitionOptions& options = {});

ROOFLINE_END_FORM
ROOFLINE_END_NAMESPACE

#if ROOFLINE_WITH_DEFINITIONS
#include <roofline/graph/backward.hpp>
#include <roofline/graph/data_parallel.hpp>
#include <roofline/search/best_step.hpp>
#include <roofline/search/partitioning.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_DEFINITIONS(Graphs)

ROOFLINE_DEFINITION Result<Graph> with_backward(const Graph& graph, const std::vector<Graph::Id>& losses) {
  return detail::add_backward_pass(graph, losses);
}

ROOFLINE_DEFINITION Result<Graph> with_weight_update(const Graph& step, const WeightUpdate& options) {
  return detail::add_weight_update(step, options);
}

ROOFLINE_DEFINITION Result<Graph> with_data_parallel(const Graph& step, const DataParallel& options) {
  return detail::add_data_parallelism(step, options);
}

ROOFLINE_DEFINITION Result<PeakMemory> peak_memory(const Graph& graph) { return detail::peak_with_tensors(graph); }

ROOFLINE_DEFINITION Result<Schedule> schedule(const Device& device, const Graph& graph, const PredictOptions& options) {
  return detail::schedule_on({device, options}, graph);
}

ROOFLINE_DEFINITION Result<Schedule> schedule(const std::vector<Device>& devices, const Graph& graph,
                                              const PredictOptions& options) {
  return detail::schedule_on({devices, options}, graph);
}

ROOFLINE_DEFINITION Result<StepPlan> best_step(const Device& device, const Graph& step, const StepOptions& options) {
  return detail::best_step_plan(device, step, options);
}

ROOFLINE_DEFINITION Result<std::vector<Hint>> hints(const Device& device, const Graph& graph,
                                                    const HintOptions& options) {
  return detail::hints_for_graph(device, graph, options);
}

ROOFLINE_DEFINITION Result<Graph> with_hints(const Graph& graph, const std::vector<Hint>& taken) {
  return detail::graph_with_hints(graph, taken);
}

ROOFLINE_DEFINITION Result<HintSet> best_hints(const Device& device, const Graph& graph, const HintOptions& options) {
  return detail::best_hint_set(device, graph, options);
}

ROOFLINE_DEFINITION Result<MemoryPlan> fit_in_memory(const Device& device, const Graph& graph, Bytes budget,
                                                     const MemoryOptions& options) {
  return detail::plan_for_budget(device, graph, budget, options);
}

ROOFLINE_DEFINITION Result<Partition> partition_graph(const std::vector<Device>& devices, const Graph& graph,
                                                      const PartitionOptions& options) {
  return detail::best_partition(devices, graph, options);
}

ROOFLINE_END_DEFINITIONS(Graphs)
ROOFLINE_END_NAMESPACE
#endif

#include <roofline/detail/epilogue.hpp>
