#pragma once

// Finds the hints for a graph, and takes them.

#include <roofline/graph/results.hpp>
#include <roofline/hints/rules.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Fused attention keeps no probabilities, so both of its passes must change together.
ROOFLINE_LAZY void join_attention_passes(std::vector<Hint>& hints, const Graph& graph, const PricedList<>& list) {
  std::map<Id, Hint> by_forward;
  for (Id i = 0; i < graph.nodes.size(); ++i) {
    const auto* attention = graph.nodes[i].listed.op.get_if<Attention>();
    if (attention == nullptr || attention->fused) continue;
    const Hint own = with_fused_attention(list, i, *attention);
    const auto [joint, is_new] = by_forward.emplace(graph.nodes[i].forward.value_or(i), own);
    if (is_new) continue;
    joint->second.ops.push_back(i);
    joint->second.replacement.push_back(own.replacement.front());
  }
  hints.erase(std::remove_if(hints.begin(), hints.end(),
                             [](const Hint& hint) { return hint.kind == HintKind::fused_attention; }),
              hints.end());
  for (const auto& joint : by_forward) {
    if (std::optional<Hint> hint = list.priced(joint.second, clear_saving)) hints.push_back(std::move(*hint));
  }
}

/// Every possible fusion, and the other hints.
ROOFLINE_LAZY Result<std::pair<std::vector<Hint>, std::vector<Hint>>> all_candidates(const Device& device,
                                                                                     const Graph& graph,
                                                                                     const HintOptions& options) {
  if (const Result<Schedule> valid = schedule_on(device, graph, options.predict); !valid) return valid.error();
  std::vector<ListedOp> ops;
  ops.reserve(graph.nodes.size());
  for (const Graph::Node& node : graph.nodes) ops.push_back(node.listed);
  const PricedList list(device, ops, options);
  if (const Result<Cost> all_ops = list.cost(ops); !all_ops) return all_ops.error();
  std::vector<Hint> others = hints_for_single_ops(list);
  join_attention_passes(others, graph, list);
  return std::pair(FusionFinder(graph, list).candidates(), std::move(others));
}

ROOFLINE_LAZY Result<std::vector<Hint>> hints_for_graph(const Device& device, const Graph& graph,
                                                        const HintOptions& options) {
  const auto found = all_candidates(device, graph, options);
  if (!found) return found.error();
  return ranked_together(best_disjoint(found->first), found->second);
}

/// Puts the hints' replacements in the places of their ops.
ROOFLINE_LAZY class HintedGraph {
 public:
  explicit HintedGraph(const Graph& given)
      : given_(given), readers_(readers_in(given)), tensors_(given.tensors), places_(given.nodes.size()) {
    for (Id i = 0; i < given.nodes.size(); ++i) places_[i] = {{given.nodes[i]}, i};
  }

  [[nodiscard]] std::optional<Error> take(const Hint& hint) {
    const bool is_whole = is_fusion(hint.kind) ? hint.ops.size() > 1 && !hint.replacement.empty()
                                               : hint.ops.size() == hint.replacement.size();
    for (const Id node : hint.ops) {
      if (!is_whole || node >= places_.size() || hint.is_guess)
        return fail(ErrorCode::bad_input, "a hint is not one for this graph");
      if (std::exchange(places_[node].is_taken, true))
        return node_error(given_, node, ErrorCode::bad_input, "two hints change it");
    }
    for (const ListedOp& each : hint.replacement) {
      if (!work(each.op)) return work(each.op).error();
    }
    if (is_fusion(hint.kind)) fuse(hint);
    for (std::size_t i = 0; i < hint.ops.size() && !is_fusion(hint.kind); ++i) change(hint.ops[i], hint.replacement[i]);
    return {};
  }

  /// Tensors keep their positions. Those that are no longer written have a size of zero.
  [[nodiscard]] Graph graph() const {
    Graph result{tensors_};
    std::vector<Id> positions;
    for (const Place& place : places_) {
      positions.push_back(result.nodes.size());
      result.nodes.insert(result.nodes.end(), place.nodes.begin(), place.nodes.end());
    }
    for (Graph::Node& node : result.nodes) {
      if (node.forward) node.forward = positions[places_[*node.forward].runs_at];
    }
    return result;
  }

 private:
  struct Place {
    std::vector<Graph::Node> nodes;
    Id runs_at = 0;
    bool is_taken = false;
  };

  void fuse(const Hint& hint) {
    std::vector<Id> members = hint.ops;
    std::sort(members.begin(), members.end());
    const FusedTensors fused = fused_tensors(given_, readers_, members);
    for (const Id member : members) {
      places_[member] = {{}, members.back(), true};
      for (const Id tensor : given_.nodes[member].writes) {
        if (std::count(fused.writes.begin(), fused.writes.end(), tensor) == 0) tensors_[tensor].size = {};
      }
    }
    const Graph::Node& lead = given_.nodes[hint.ops.front()];
    std::vector<Graph::Node>& nodes = places_[members.back()].nodes;
    for (const ListedOp& part : hint.replacement)
      nodes.push_back({part, fused.reads, {}, lead.pass, lead.stream, lead.forward});
    nodes.back().writes = fused.writes;
  }

  /// The op's own operands and results follow its new sizes.
  void change(Id index, const ListedOp& replacement) {
    Graph::Node& node = places_[index].nodes.front();
    const Tensors before = tensors_of(node.listed.op);
    const Tensors after = tensors_of(replacement.op);
    const auto follow = [&](const std::vector<Id>& ids, std::size_t position, Bytes was, Bytes becomes) {
      if (position < ids.size() && was > Bytes() && given_.tensors[ids[position]].size == was)
        tensors_[ids[position]].size = becomes;
    };
    follow(node.reads, 0, before.input, after.input);
    follow(node.reads, 1, before.weights, after.weights);
    follow(node.reads, 1, before.other_inputs, after.other_inputs);
    follow(node.writes, 0, before.output, after.output);
    follow(node.writes, 1, before.other_outputs, after.other_outputs);
    if (!is_backward(node.listed.op)) follow(node.writes, 1, before.scratch / 2, after.scratch / 2);
    node.listed = replacement;
  }

  const Graph& given_;
  std::vector<std::vector<Id>> readers_;
  std::vector<Graph::Tensor> tensors_;
  std::vector<Place> places_;
};

ROOFLINE_LAZY Result<Graph> graph_with_hints(const Graph& graph, const std::vector<Hint>& hints) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  HintedGraph hinted(graph);
  for (const Hint& hint : hints) {
    if (const std::optional<Error> error = hinted.take(hint)) return *error;
  }
  Graph result = hinted.graph();
  if (const std::optional<Error> error = graph_error(result)) return *error;
  return result;
}

ROOFLINE_LAZY Result<HintSet> best_hint_set(const Device& device, const Graph& graph, const HintOptions& options) {
  const auto found = all_candidates(device, graph, options);
  if (!found) return found.error();
  std::vector<Hint> allowed = found->first;
  for (const Hint& hint : found->second) {
    const bool changes_work = hint.kind == HintKind::raise_batch || hint.kind == HintKind::trim;
    if (!changes_work && (options.may_change_results || !hint.changes_results)) allowed.push_back(hint);
  }
  HintSet set{best_disjoint(std::move(allowed))};
  set.graph = *graph_with_hints(graph, set.hints);
  set.time_before = schedule_on(device, graph, options.predict)->time;
  set.time_after = schedule_on(device, set.graph, options.predict)->time;
  set.peak_before = peak_of(flow_of(graph)).bytes;
  set.peak_after = peak_of(flow_of(set.graph)).bytes;
  return set;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
