#include "live/recorded_graph.hpp"

#include <algorithm>

#include "live/call_graph.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// What follows the backward pass is the optimiser.
CallGraph graph_of_launches(const std::vector<TorchCall>& calls, const ReportOptions& on) {
  std::vector<Graph::Pass> passes = passes_of(calls);
  const auto last_backward = std::find(passes.rbegin(), passes.rend(), Graph::Pass::backward);
  if (last_backward != passes.rend()) std::fill(passes.rbegin(), last_backward, Graph::Pass::update);
  CallGraph recorded = graph_of_calls(calls, passes, on.devices.at(0));
  for (Id node = 0; node < recorded.mapped.size(); ++node) {
    const MappedOp& mapped = recorded.mapped[node];
    if (mapped.serial) recorded.graph.nodes[node].listed.conditions.measured = predict_call(mapped, on).time;
  }
  return recorded;
}

/// A tensor stands for its whole storage, of which a call may see only a view.
void size_and_name_tensors(CallGraph& recorded, const std::vector<RecordedStorage>& storages) {
  for (Id id = 0; id < recorded.graph.tensors.size(); ++id) {
    Graph::Tensor& tensor = recorded.graph.tensors[id];
    const RecordedStorage& storage = storages.at(static_cast<std::size_t>(recorded.storages[id]));
    if (storage.size > Bytes() && std::exchange(tensor.size, storage.size) != storage.size) tensor.shape.clear();
    if (tensor.base || !storage.resident_name) continue;
    tensor.name = *storage.resident_name;
    tensor.resident = true;
  }
}

void link_gradients(CallGraph& recorded, const std::vector<RecordedStorage>& storages) {
  Graph& graph = recorded.graph;
  std::map<std::int64_t, Id> last_of_backward;  // by storage
  for (const Graph::Node& node : graph.nodes) {
    for (const Id result : node.writes) {
      if (node.pass == Graph::Pass::backward) last_of_backward[recorded.storages[result]] = result;
    }
  }
  for (Id id = 0; id < graph.tensors.size(); ++id) {
    const std::optional<std::int64_t> gradient = storages[static_cast<std::size_t>(recorded.storages[id])].gradient;
    if (!graph.tensors[id].resident || !gradient || !last_of_backward.contains(*gradient)) continue;
    graph.tensors[id].needs_gradient = true;
    graph.tensors[id].gradient = last_of_backward[*gradient];
  }
}

/// A buffer that was only allocated is no input. It begins with the op that fills it.
void forget_allocations(CallGraph& recorded, const std::vector<RecordedStorage>& storages) {
  Graph& graph = recorded.graph;
  const Edges<> edges(graph);
  const auto is_allocation = [&](Id id) {
    return edges.writers[id] == no_id && !storages[static_cast<std::size_t>(recorded.storages[id])].is_from_outside;
  };
  for (Graph::Node& node : graph.nodes) std::erase_if(node.reads, is_allocation);
  for (Id id = 0; id < graph.tensors.size(); ++id) {
    Graph::Tensor& tensor = graph.tensors[id];
    if (tensor.base && is_allocation(*tensor.base)) tensor.base.reset();
    if (is_allocation(id)) tensor = {};
  }
}

}  // namespace

Graph recorded_graph(const std::vector<TorchCall>& calls, const std::vector<RecordedStorage>& storages,
                     const ReportOptions& on) {
  CallGraph recorded = graph_of_launches(calls, on);
  size_and_name_tensors(recorded, storages);
  forget_allocations(recorded, storages);
  link_gradients(recorded, storages);
  Graph& graph = recorded.graph;
  for (Id id = 0; id < graph.nodes.size(); ++id) {
    Graph::Node& node = graph.nodes[id];
    node.operands.assign(node.reads.size(), "other");  // the op was counted from the call, and not from these
    if (tensors_of(node.listed.op).sort == Sort::collective) node.stream = Graph::Stream::communication;
    const std::string& module = recorded.calls[id]->module;
    for (const Id result : node.writes)
      graph.tensors[result].name = module + (module.empty() ? "" : " ") + node.listed.name;
  }
  return std::move(graph);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
