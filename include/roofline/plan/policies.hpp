#pragma once

// A framework's policy of recomputation is a choice of treatments for a layer's tensors.

#include <roofline/plan/forward_pass.hpp>
#include <roofline/search/training_step.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Each recomputes all that those before it do.
inline constexpr std::array<Recompute, 4> policies_by_severity{Recompute::none, Recompute::selective,
                                                               Recompute::selective_op, Recompute::full};

constexpr bool is_within(Recompute mild, Recompute severe) {
  for (const Recompute policy : policies_by_severity) {
    if (policy == mild || policy == severe) return policy == mild;
  }
  return false;
}

/// Norms, activations and a recurrence's short convolution.
ROOFLINE_LAZY bool is_cheap_to_repeat(const Op& op) {
  const Sort sort = tensors_of(op).sort;
  return sort == Sort::layernorm || sort == Sort::rmsnorm || sort == Sort::activation || sort == Sort::gated ||
         op.get_if<Relu>() != nullptr || op.get_if<Custom>() != nullptr;
}

/// A cast is repeated with the op before it. Otherwise its wide input would be kept in place of its narrow result.
ROOFLINE_LAZY Recompute policy_of_cast(const BlockBuilder<>& b, const Graph::Node& cast) {
  const auto of_input = b.mildest_policies.find(value_of(b.graph, cast.reads.front()));
  if (of_input == b.mildest_policies.end()) return Recompute::full;
  return of_input->second == Recompute::none ? Recompute::selective : of_input->second;
}

/// Adds a layer, and says which policies recompute each of its results. `selective_op` is torchtitan's: it keeps
/// attention, what other ranks send, and every other product. Adapters go with their product.
ROOFLINE_LAZY Id add_checkpointed_layer(BlockBuilder<>& b, const Layer& layer, Id x) {
  const Id first = b.graph.nodes.size();
  const Id result = add_layer(b, layer, x);
  if (!b.trains || result == x) return result;
  b.layer_ends.push_back(b.last().reads.back());
  int products = 0;
  bool is_kept = false;
  for (Id id = first; id + 1 < b.graph.nodes.size(); ++id) {
    const Graph::Node& node = b.graph.nodes[id];
    const Sort sort = tensors_of(node.listed.op).sort;
    const bool is_product = sort == Sort::product || sort == Sort::experts;
    if (node.listed.name.rfind(adapters_name, 0) != 0)
      is_kept = is_product ? products++ % 2 == 0 : sort == Sort::attention || sort == Sort::collective;
    Recompute mildest = b.profile.repeats_every_other_product && !is_kept ? Recompute::selective_op : Recompute::full;
    if (is_cheap_to_repeat(node.listed.op)) mildest = Recompute::selective;
    if (sort == Sort::cast) mildest = policy_of_cast(b, node);
    b.mildest_policies.emplace(node.writes.front(), mildest);
  }
  return result;
}

/// PyTorch's checkpoints stop at the last tensor that the backward pass needs. A framework whose own run a layer to its
/// end needs that end as soon as the layer's backward pass starts.
ROOFLINE_LAZY void need_whole_layers(TrainingStep<>& step, const std::vector<Id>& layer_ends) {
  for (const Id end : layer_ends) {
    Id& first_use = step.values[end].first_use;
    const Id gradient = step.graph.tensors[end].gradient.value_or(end);
    for (const Id reader : step.edges.readers[gradient]) {
      if (step.graph.nodes[reader].pass == Graph::Pass::backward) first_use = std::min(first_use, reader);
    }
  }
}

/// The step is the builder's. `full` may change it, and so must be the last policy that is asked for.
ROOFLINE_LAZY Treatments treatments_under(Recompute policy, const BlockBuilder<>& b, TrainingStep<>& step) {
  if (policy == Recompute::full && !b.profile.stops_recomputing_early) need_whole_layers(step, b.layer_ends);
  Treatments treatments(step.values.size(), Treatment::keep);
  for (const TrainingStep<>::Part& part : step.parts) {
    const auto mildest = b.mildest_policies.find(part.node->origin->id);
    if (mildest == b.mildest_policies.end() || !is_within(mildest->second, policy)) continue;
    for (const Id result : part.node->writes) treatments[result] = Treatment::recompute;
  }
  return treatments;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
