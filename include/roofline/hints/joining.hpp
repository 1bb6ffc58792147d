#pragma once

#include <roofline/hints/attention.hpp>
#include <roofline/hints/fusion.hpp>
#include <roofline/hints/packing.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The ways in which fewer kernels could run a graph's ops.
struct Joinings {
  std::vector<Hint> attentions;
  std::vector<Hint> fusions;  ///< they overlap each other, but none of the attentions

  /// Those that share no op and save the most together.
  ROOFLINE_LAZY std::vector<Hint> best() && {
    for (Hint& hint : best_disjoint(std::move(fusions))) attentions.push_back(std::move(hint));
    rank(attentions);
    return std::move(attentions);
  }
};

/// `list` has the graph's ops.
ROOFLINE_LAZY Joinings joinings_in(const Graph& graph, const Edges<>& edges, const PricedList<>& list) {
  Joinings found;
  std::vector<bool> is_taken(graph.nodes.size());
  const auto is_free = [&](const std::vector<Id>& nodes) {
    return std::none_of(nodes.begin(), nodes.end(), [&](Id node) { return is_taken[node]; });
  };
  const AttentionFinder<> finder(graph, edges);
  for (Id node = 0; node < graph.nodes.size(); ++node) {
    const std::optional<UnfusedAttention> attention = finder.around(node);
    std::optional<Hint> hint =
        attention && is_free(attention->nodes) ? as_fused(*attention, graph, list) : std::nullopt;
    if (!hint) continue;
    for (const Id member : hint->ops) is_taken[member] = true;
    found.attentions.push_back(std::move(*hint));
  }
  for (Hint& hint : FusionFinder<>(graph, edges, list).candidates()) {
    if (is_free(hint.ops)) found.fusions.push_back(std::move(hint));
  }
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
