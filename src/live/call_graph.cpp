#include "live/call_graph.hpp"

#include "torch/call_reader.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::vector<Id> CallGraph::tensors_in(const std::vector<TorchArgument>& arguments, bool are_written) {
  std::vector<Id> ids;
  for (const TorchArgument& argument : arguments) {
    for (std::size_t i = 0; i < argument.storages.size(); ++i) {
      const auto [latest, is_new] = latest_by_storage_.try_emplace(argument.storages[i], no_id);
      if (are_written || is_new) {
        const Shape& shape = i < argument.members.size() ? argument.members[i] : argument.shape;
        const Id tensor = graph.input("", Bytes(elements_of(shape) * element_size(argument.type)));
        graph.tensors[tensor].shape = shape.empty() ? Shape{1} : shape;
        graph.tensors[tensor].dtype = floating_dtype(argument.type);
        if (!is_new) graph.in_place(tensor, latest->second);
        latest->second = tensor;
        storages.push_back(argument.storages[i]);
      }
      ids.push_back(latest->second);
    }
  }
  return ids;
}

void CallGraph::add(const TorchCall& call, const MappedOp& op, Graph::Pass pass) {
  Graph::Node node{.listed = {op.op, call.name, 1, op.conditions}, .pass = pass};
  node.reads = tensors_in(call.arguments, false);
  node.writes = tensors_in(call.results, true);
  graph.nodes.push_back(std::move(node));
  calls.push_back(&call);
  mapped.push_back(op);
}

/// Where no call is marked, the backward pass is taken to start where the gradient of a scalar loss is made, or else
/// with its first op of that name.
std::vector<Graph::Pass> passes_of(const std::vector<TorchCall>& calls) {
  const auto starts_backward = [](const TorchCall& call) {
    const bool is_seed = call.name == "aten::ones_like" && !call.results.empty() && call.results.front().shape.empty();
    return is_seed || call.name.find("backward") != std::string::npos;
  };
  const auto guessed =
      std::ranges::any_of(calls, &TorchCall::backward) ? calls.end() : std::ranges::find_if(calls, starts_backward);
  std::vector<Graph::Pass> passes;
  passes.reserve(calls.size());
  for (auto call = calls.begin(); call != calls.end(); ++call) {
    const Graph::Pass own = call->backward || call >= guessed ? Graph::Pass::backward : Graph::Pass::forward;
    passes.push_back(call->recomputed ? Graph::Pass::recompute : own);
  }
  return passes;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
