#pragma once

// The graph that a choice of treatments stands for.

#include <roofline/search/pacing.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class TreatedGraph {
 public:
  using Duty = Flow<>::Duty;

  /// `ceiling` paces the copies.
  TreatedGraph(const TrainingStep<>& step, const Treatments& asked, Bytes ceiling)
      : step_(step),
        demand_(step, asked),
        treated_(step, demand_),
        flow_(paced(ceiling)),
        graph_{step.graph.tensors, {}, step.graph.micro_batches},
        views_(graph_) {
    for (Id id = graph_.tensors.size(); id < flow_.tensors.size(); ++id) {
      const Id original = flow_.tensors[id].source;
      Graph::Tensor copy = tensor_like(graph_.tensors[original], graph_.tensors[original].name);
      if (treated_.copies[original] == id) copy.copy_of = original;
      if (flow_.tensors[id].size == Bytes()) copy = {copy.name};
      declare(graph_, std::move(copy));
    }
  }

  /// A view has the treatment of what it shows.
  [[nodiscard]] Treatments treatments() const {
    Treatments all = demand_.treatments;
    for (Id tensor = 0; tensor < all.size(); ++tensor) all[tensor] = demand_.treatments[value_of(step_.graph, tensor)];
    return all;
  }

  Rewritten finished() && {
    Splice<> nodes(step_.graph.nodes.size());
    for (const Flow<>::Node& ran : flow_.nodes) {
      if (ran.duty == Duty::given) {
        nodes.add(given_node(ran), ran.source);
      } else {
        nodes.add(ran.pass == Graph::Pass::recompute ? repeat_node(ran) : copy_node(ran));
      }
    }
    return std::move(nodes).into(std::move(graph_));
  }

 private:
  [[nodiscard]] Flow<> paced(Bytes ceiling) const {
    const Flow<>& flow = treated_.flow;
    if (!treated_.offloads) return flow;
    return Pacing<>(flow, HeldMemory<>(flow), schedule_of(flow), step_.copy_rate, ceiling).paced();
  }

  [[nodiscard]] std::vector<Id> writes_of(const Flow<>::Node& ran) const {
    return {flow_.writes(ran).begin(), flow_.writes(ran).end()};
  }

  Graph::Node given_node(const Flow<>::Node& ran) {
    Graph::Node node = step_.graph.nodes[ran.source];
    if (node.pass != Graph::Pass::forward) {
      change_reads(node,
                   [&](Id tensor) { return views_.seen_in(tensor, treated_.stand_in(value_of(graph_, tensor))); });
    } else if (!node.parts.empty()) {
      seal(graph_, node, writes_of(ran));
    }
    return node;
  }

  /// `next_result` is the id of its first result, as the flow declared them in their order.
  Graph::Node repeat_of(Id part, Id& next_result) {
    const Graph::Node& kernel = step_.graph.nodes[step_.parts[part].kernel];
    Graph::Node node = *step_.parts[part].node;
    change_reads(
        node, [&](Id tensor) { return views_.seen_in(tensor, treated_.stand_in_for(part, value_of(graph_, tensor))); });
    if (!node.origin) node.origin = {node.writes.front()};
    if (node.origin->role == Graph::Role::forward) node.origin->role = Graph::Role::recompute;
    for (Id& result : node.writes) result = next_result++;
    node.pass = Graph::Pass::recompute;
    node.forward = step_.parts[part].kernel;
    node.device = kernel.device;
    return node;
  }

  Graph::Node repeat_node(const Flow<>::Node& ran) {
    Id next_result = treated_.first_results[ran.source];
    if (ran.duty == Duty::repeat_of_part) return repeat_of(ran.source, next_result);
    const Id kernel = step_.parts[ran.source].kernel;
    std::vector<Graph::Node> parts;
    for (Id part = ran.source; part < step_.first_parts[kernel + 1]; ++part)
      parts.push_back(repeat_of(part, next_result));
    Graph::Node node = kernel_node(std::move(parts));
    node.listed.conditions = step_.graph.nodes[kernel].listed.conditions;
    seal(graph_, node, writes_of(ran));
    return node;
  }

  [[nodiscard]] Graph::Node copy_node(const Flow<>::Node& ran) const {
    const Graph::Tensor& tensor = graph_.tensors[ran.source];
    const char* const verb = ran.duty == Duty::release ? "release " : ran.duty == Duty::fetch ? "fetch " : "offload ";
    Graph::Node node = marker(verb + tensor.name, ran.pass, ran.device);
    if (ran.duty != Duty::release) node.listed.op = Copy{1, nearest_integer(tensor.size.value()), DType::int8};
    node.reads = {flow_.reads(ran).begin(), flow_.reads(ran).end()};
    node.writes = writes_of(ran);
    node.stream = ran.stream;
    return node;
  }

  const TrainingStep<>& step_;
  Demand<> demand_;
  TreatedFlow<> treated_;
  Flow<> flow_;
  Graph graph_;
  ViewCopier<> views_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
