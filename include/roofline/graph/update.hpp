#pragma once

// Appends the optimiser's step.

#include <roofline/graph/checks.hpp>
#include <roofline/graph/results.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline bool is_trained(const Graph::Tensor& tensor) { return tensor.resident && tensor.gradient; }
inline bool is_optimiser(const Graph::Node& node) { return node.listed.op.get_if<AdamW>() != nullptr; }

ROOFLINE_LAZY std::optional<Error> training_error(const Graph& graph) {
  if (std::optional<Error> error = graph_error(graph)) return error;
  if (std::any_of(graph.tensors.begin(), graph.tensors.end(), is_trained)) return {};
  return fail(ErrorCode::bad_input, "no weight has a gradient: the step must come from with_backward, and train some");
}

/// The first op that uses a weight, which its update follows from device to device.
ROOFLINE_LAZY std::optional<Id> first_user(const Graph& graph, const Edges<>& edges, Id weight) {
  for (const Id reader : edges.readers[weight]) {
    if (graph.nodes[reader].pass != Graph::Pass::update) return reader;
  }
  return {};
}

/// The tensor as the last op that wrote over it left it, as clipping does with a gradient.
ROOFLINE_LAZY Id latest_version(const Graph& graph, const Edges<>& edges, Id tensor) {
  while (!edges.overwriters[tensor].empty()) {
    const std::vector<Id>& results = graph.nodes[edges.overwriters[tensor].back()].writes;
    const auto later = std::find_if(results.begin(), results.end(), [&](Id result) {
      return is_in_place(graph.tensors[result]) && value_of(graph, *graph.tensors[result].base) == tensor;
    });
    if (later == results.end()) break;
    tensor = *later;
  }
  return tensor;
}

/// A rank updates the part of a weight whose gradient it has, and keeps the state of that part.
ROOFLINE_LAZY Graph::Node update_of(Graph& graph, Id weight, Id gradient, const WeightUpdate& options) {
  const std::string name = graph.tensors[weight].name;
  const Bytes size = graph.tensors[gradient].size;
  const DType stored = graph.tensors[gradient].dtype.value_or(DType::bf16);
  AdamW op{nearest_integer(size / size_of(stored))};
  op.dtype = stored == DType::tf32 ? DType::fp32 : stored;
  op.state_dtype = options.state_dtype;
  op.master_weights = options.master_weights && bits(stored) < 32;
  const Bytes state = 2 * size_of(op.state_dtype) + (op.master_weights ? size_of(DType::fp32) : Bytes());

  Graph::Node node{{op, name + " update"}};
  node.reads = {gradient, weight, graph.resident(name + " optimiser state", real(op.parameters) * state)};
  node.writes = {graph.in_place(graph.input(name + ", updated", std::min(size, graph.tensors[weight].size)), weight)};
  node.pass = Graph::Pass::update;
  return node;
}

/// Each weight has its own node, and those of a device share one launch. The last gradient to be ready comes first, as
/// an optimiser starts only once it has them all.
ROOFLINE_LAZY void append_updates(Graph& graph, const WeightUpdate& options) {
  const Edges<> edges(graph);
  std::vector<std::pair<double, Id>> weights;
  for (Id id = 0; id < graph.tensors.size(); ++id) {
    if (is_trained(graph.tensors[id]))
      weights.emplace_back(-static_cast<double>(edges.writers[*graph.tensors[id].gradient]), id);
  }
  std::vector<std::size_t> launched;
  for (const Id weight : positions_by_key(std::move(weights))) {
    const Id gradient = latest_version(graph, edges, *graph.tensors[weight].gradient);
    Graph::Node node = update_of(graph, weight, gradient, options);
    node.forward = first_user(graph, edges, weight);
    if (node.forward) {
      node.device = graph.nodes[*node.forward].device;
      node.listed.conditions.timing = graph.nodes[*node.forward].listed.conditions.timing;
    }
    node.listed.conditions.epilogue = contains(launched, node.device);
    if (!node.listed.conditions.epilogue) launched.push_back(node.device);
    graph.nodes.push_back(std::move(node));
  }
}

/// Takes out what `append_updates` added, and returns the options that would add it again. Its tensors stay, without
/// any size.
ROOFLINE_LAZY std::optional<WeightUpdate> remove_updates(Graph& graph) {
  std::optional<WeightUpdate> options;
  Splice<> rest(graph.nodes.size());
  for (Id id = 0; id < graph.nodes.size(); ++id) {
    Graph::Node& node = graph.nodes[id];
    if (!is_optimiser(node) || node.pass != Graph::Pass::update || node.origin || node.reads.size() != 3 ||
        node.writes.size() != 1) {
      rest.add(std::move(node), id);
      continue;
    }
    const AdamW& op = *node.listed.op.get_if<AdamW>();
    options = WeightUpdate{op.state_dtype, op.master_weights || (options && options->master_weights)};
    for (const Id own : {node.reads.back(), node.writes.front()}) graph.tensors[own] = {};
  }
  graph = std::move(rest).into(std::move(graph)).graph;
  return options;
}

ROOFLINE_LAZY Result<Graph> add_weight_update(const Graph& step, const WeightUpdate& options) {
  if (!is_listed(options.state_dtype)) return fail(ErrorCode::bad_input, "state_dtype is not a dtype");
  if (const std::optional<Error> error = training_error(step)) return *error;
  const std::vector<Id> storages = storages_in(step);
  const auto changes_a_weight = [&](const Graph::Node& node) {
    const auto is_in_a_weight = [&](Id result) { return is_trained(step.tensors[storages[result]]); };
    return node.pass == Graph::Pass::update && node.stream == Graph::Stream::compute && !is_marker(node) &&
           std::any_of(node.writes.begin(), node.writes.end(), is_in_a_weight);
  };
  for (Id node = 0; node < step.nodes.size(); ++node) {
    if (is_optimiser(step.nodes[node]) || changes_a_weight(step.nodes[node]))
      return node_error(step, node, "the step already has this update");
  }
  Graph graph = step;
  append_updates(graph, options);
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  return graph;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
