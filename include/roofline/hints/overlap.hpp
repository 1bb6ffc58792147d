#pragma once

// Finds the collectives that would be hidden if they were launched earlier.

#include <roofline/graph/evaluator.hpp>
#include <roofline/hints/saving.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class OverlapFinder {
 public:
  /// `flow` is the graph's, with its times.
  OverlapFinder(const Graph& graph, const Edges<>& edges, const Flow<>& flow, const Schedule& schedule,
                const Links<>& links)
      : graph_(graph), edges_(edges), flow_(flow), schedule_(schedule), links_(links) {}

  /// Each hint's saving is confirmed by the evaluator: with the hints before it if they are `taken_together`, and
  /// otherwise alone. In a large graph, neighbours are tried at once and share their saving.
  [[nodiscard]] std::vector<Hint> find(bool taken_together, std::optional<Bytes> budget) const {
    constexpr std::size_t most_nodes_evaluated = 500'000;
    const std::vector<Move> moves = possible_moves();
    const std::size_t batch = 1 + moves.size() * graph_.nodes.size() / most_nodes_evaluated;
    std::vector<Hint> found;
    std::vector<Move> taken;
    Seconds time = moves.empty() ? Seconds() : figures_with(taken).time;
    for (std::size_t first = 0; first < moves.size(); first += batch) {
      const std::size_t end = std::min(first + batch, moves.size());
      std::vector<Move> trial = taken;
      Seconds moved;
      for (std::size_t i = first; i < end; ++i) moved += flow_.nodes[trial.emplace_back(moves[i]).collective].time;
      const Figures figures = figures_with(trial);
      if (!is_shorter(figures.time, time) || (budget && figures.peak > *budget)) continue;
      for (std::size_t i = first; i < end; ++i)
        found.push_back(hint_for(moves[i], (time - figures.time) * (flow_.nodes[moves[i].collective].time / moved)));
      if (!taken_together) continue;
      taken = std::move(trial);
      time = figures.time;
    }
    return found;
  }

 private:
  struct Move {
    Id collective;
    Id before;
  };

  /// The first node that it could come before.
  [[nodiscard]] Id earliest_place(Id collective) const {
    const Graph::Node& node = graph_.nodes[collective];
    Id earliest = node.forward ? *node.forward + 1 : 0;
    const auto follow = [&](const std::vector<Id>& others) {
      for (const Id other : others) earliest = other < collective ? std::max(earliest, other + 1) : earliest;
    };
    for (const Id tensor : flow_.reads(flow_.nodes[collective])) {
      follow({edges_.writers[tensor]});
      follow(edges_.overwriters[tensor]);
    }
    for (const Id tensor : node.writes) {
      if (flow_.tensors[tensor].overwrites != no_id) follow(edges_.readers[flow_.tensors[tensor].overwrites]);
    }
    return earliest;
  }

  /// Each goes only as far as hides it, since its result takes memory from then on. It stays inside a repeated block.
  [[nodiscard]] std::vector<Move> possible_moves() const {
    std::vector<Move> moves;
    std::vector<Seconds> computed_until(flow_.devices);
    for (Id id = 0; id < flow_.nodes.size() && schedule_.exposed > Seconds(); ++id) {
      const Flow<>::Node& node = flow_.nodes[id];
      if (node.stream == Graph::Stream::compute) computed_until[node.device] = schedule_.ends[id];
      if (node.stream != Graph::Stream::communication || node.time == Seconds()) continue;
      Move move{id, no_id};
      Seconds to_hide = schedule_.ends[id] - computed_until[node.device];
      for (Id other = id, earliest = earliest_place(id); other > earliest && to_hide > Seconds();) {
        const Flow<>::Node& passed = flow_.nodes[--other];
        if (graph_.nodes[other].listed.count != graph_.nodes[id].listed.count) break;
        if (passed.stream != Graph::Stream::compute || passed.device != node.device || passed.time == Seconds())
          continue;
        move.before = other;
        to_hide -= passed.time;
      }
      if (move.before != no_id) moves.push_back(move);
    }
    return moves;
  }

  /// The moves are in the order of their collectives.
  [[nodiscard]] Figures figures_with(const std::vector<Move>& moves) const {
    Flow<> flow = flow_;
    for (const Move& move : moves) {
      // Earlier moves have shifted the nodes up to this collective, but not the collective itself.
      const auto collective = flow.nodes.begin() + static_cast<std::ptrdiff_t>(move.collective);
      auto place = collective;
      while (place->source != move.before) --place;
      std::rotate(place, collective, collective + 1);
    }
    return figures_of(flow, links_);
  }

  [[nodiscard]] Hint hint_for(const Move& move, Seconds saving) const {
    const ListedOp& listed = graph_.nodes[move.collective].listed;
    Hint hint{HintKind::overlap, {move.collective}};
    hint.change = joined("launch the ", listed.op.kind(), " before ", graph_.nodes[move.before].listed.name);
    hint.reason = "its input is ready by then, so it overlaps with the ops that follow";
    hint.replacement = {listed};
    hint.time_before = std::max(flow_.nodes[move.collective].time, saving);
    hint.time_after = hint.time_before - saving;
    hint.memory_before = hint.memory_after = footprint(listed.op);
    hint.launch_before = move.before;
    set_range_below_saving(hint);
    return hint;
  }

  const Graph& graph_;
  const Edges<>& edges_;
  const Flow<>& flow_;
  const Schedule& schedule_;
  const Links<>& links_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
