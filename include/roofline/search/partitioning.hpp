#pragma once

// Places a graph on several devices.

#include <roofline/search/placement_search.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY Result<std::vector<std::vector<Seconds>>> times_on_each(const Hardware<>& hardware, std::size_t devices,
                                                                      const Graph& graph) {
  std::vector<std::vector<Seconds>> times(devices);
  for (Id i = 0; i < graph.nodes.size(); ++i) {
    std::size_t refusals = 0;
    for (std::size_t device = 0; device < devices; ++device) {
      const Result<Seconds> time = hardware.time_of(graph, graph.nodes[i], device);
      if (!time && ++refusals == devices) return node_error(graph, i, time.error().code, time.error().message);
      times[device].push_back(time ? *time : Seconds(std::numeric_limits<double>::infinity()));
    }
  }
  return times;
}

/// The figures come from the plan's own graph.
ROOFLINE_LAZY Result<Partition> partition_for(Placements<>& placements, const Placed& placed) {
  const TrainingStep<> step = placements.step_on(placed.devices);
  const Treatments keep_all(step.values.size(), Treatment::keep);
  Result<Fitting<>> confirmed = fitted(step, {placed.treatments.empty() ? keep_all : placed.treatments});
  if (!confirmed) return confirmed.error();
  Fitting<> fitting = *std::move(confirmed);
  const Flow<> flow = with_transfers(fitting.figures.flow, &placements.hardware.links);
  Partition partition;
  for (const Graph::Node& node : placements.graph.nodes) partition.devices.push_back(node.device);
  partition.time = fitting.figures.time;
  for (const Flow<>::Node& node : flow.nodes)
    partition.transfer_time += node.duty == Flow<>::Duty::transfer ? node.time : Seconds();
  partition.peaks = HeldMemory<>(flow).peaks;
  partition.peaks.resize(placements.capacities.size());
  partition.treatments = std::move(fitting.treatments);
  partition.graph = std::move(fitting.step.graph);
  return partition;
}

ROOFLINE_LAZY Result<Partition> best_partition(const std::vector<Device>& devices, const Graph& graph,
                                               const PartitionOptions& options) {
  if (devices.empty() || options.micro_batches < 1)
    return fail(ErrorCode::bad_input, "at least one device and one micro-batch are needed");
  Result<Unrolled<>> checked = unrolled(graph);
  if (!checked) return checked.error();
  Unrolled<> runs = *std::move(checked);
  runs.graph.micro_batches = options.micro_batches;
  for (Graph::Node& node : runs.graph.nodes) node.device = 0;
  const Hardware<> hardware(devices, options.predict);
  Result<std::vector<std::vector<Seconds>>> times = times_on_each(hardware, devices.size(), runs.graph);
  if (!times) return times.error();
  std::vector<Bytes> capacities;
  capacities.reserve(devices.size());
  for (const Device& device : devices)
    capacities.push_back(device.dram.size > Bytes() ? device.dram.size : unlimited_memory);

  Placements<> placements(std::move(runs.graph), hardware, *std::move(times), std::move(capacities));
  PlacementSearch<>(placements).run(options.may_recompute);
  if (placements.preferred().score.excess > Bytes())
    return fail(ErrorCode::unsupported, "no placement was found that fits the devices' memory, dtypes and links");
  Result<Partition> found = partition_for(placements, placements.preferred());
  if (!found || !has_repeats(graph)) return found;
  Partition partition = *std::move(found);
  const std::vector<std::size_t> of_runs =
      std::exchange(partition.devices, std::vector<std::size_t>(graph.nodes.size()));
  for (Id run = of_runs.size(); run-- > 0;) partition.devices[runs.node_sources[run]] = of_runs[run];
  partition.treatments.resize(graph.tensors.size());
  return partition;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
