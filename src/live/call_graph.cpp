#include "live/call_graph.hpp"

#include "torch/call_reader.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

namespace {

class CallGraphBuilder {
 public:
  explicit CallGraphBuilder(const Device& device) : device_(device) {}

  void add(const TorchCall& call, Graph::Pass pass) {
    const std::optional<MappedOp> op = map_live_call({call}, device_);
    if (!op) return built.unknown.push_back(&call);
    Graph::Node node{.listed = {op->op, call.name, 1, op->conditions}, .pass = pass};
    node.reads = tensors_in(call.arguments, false);
    node.writes = tensors_in(call.results, true);
    built.graph.nodes.push_back(std::move(node));
    built.calls.push_back(&call);
    built.mapped.push_back(*op);
  }

  CallGraph built;

 private:
  std::vector<Id> tensors_in(const std::vector<TorchArgument>& arguments, bool are_written) {
    Graph& graph = built.graph;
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
          built.storages.push_back(argument.storages[i]);
        }
        ids.push_back(latest->second);
      }
    }
    return ids;
  }

  const Device& device_;
  std::map<std::int64_t, Id> latest_by_storage_;
};

}  // namespace

std::vector<ListedOp> CallGraph::ops() const {
  std::vector<ListedOp> list;
  list.reserve(graph.nodes.size());
  for (const Graph::Node& node : graph.nodes) list.push_back(node.listed);
  return list;
}

CallGraph graph_of_calls(const std::vector<TorchCall>& calls, const std::vector<Graph::Pass>& passes,
                         const Device& device) {
  CallGraphBuilder builder(device);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (launches_nothing(calls[i].name)) continue;
    builder.add(calls[i], passes[i]);
    if (std::optional<TorchCall> bias = bias_call_of(calls[i]))
      builder.add(*builder.built.unseen.emplace_back(std::make_shared<TorchCall>(std::move(*bias))), passes[i]);
  }
  return std::move(builder.built);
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
