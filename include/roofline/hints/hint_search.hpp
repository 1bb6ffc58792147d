#pragma once

// Chooses the hints to take together. The hints' own savings propose a set, and the evaluator confirms it.

#include <roofline/graph/results.hpp>
#include <roofline/hints/hint_picker.hpp>
#include <roofline/hints/hinting.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Gives a hint the positions of the graph that its own was made from. What has none there is left out.
ROOFLINE_LAZY void renumber(Hint& hint, const std::vector<Id>& sources) {
  if (hint.launch_before) {
    Id place = *hint.launch_before;
    while (place < hint.ops.front() && sources[place] == no_id) ++place;
    hint.launch_before = sources[place] == no_id ? std::nullopt : std::optional(sources[place]);
  }
  for (Id& node : hint.ops) node = sources[node];
  if (joins_ops(hint) && contains(hint.ops, no_id)) hint.ops.clear();
  for (std::size_t i = hint.ops.size(); i-- > 0;) {
    if (hint.ops[i] != no_id) continue;
    hint.ops.erase(hint.ops.begin() + static_cast<std::ptrdiff_t>(i));
    hint.replacement.erase(hint.replacement.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

/// Hints in the given graph's positions, and what it comes to with them.
ROOFLINE_LAZY struct Hinted {
  std::vector<Hint> hints;
  std::optional<Rewritten> step;  ///< absent without any hints
  Evaluation<> figures;
};

ROOFLINE_LAZY class HintSearch {
 public:
  /// The graph is valid, and `figures` are its own. Only hints that keep the peak within `budget` are taken.
  HintSearch(const Graph& graph, const Evaluation<>& figures, const Hardware<>& hardware, const HintOptions& options,
             std::optional<Bytes> budget)
      : given_(graph, figures.flow, hardware, options),
        graph_(graph),
        figures_(figures),
        hardware_(hardware),
        options_(options),
        budget_(budget) {}

  /// A move can rule out a fusion, and a fusion a move, so a small graph tries both first.
  Hinted<> best(bool may_change_results) {
    constexpr std::size_t most_nodes_for_both_orders = 2000;
    trials_ = std::max(least_trials, most_nodes_rewritten / (graph_.nodes.size() + 1));
    Hinted<> moves_first{{}, {}, figures_};
    add_moves(moves_first);
    const bool has_moves = !moves_first.hints.empty();
    add_changes(moves_first, may_change_results);
    if (!has_moves || graph_.nodes.size() > most_nodes_for_both_orders) return moves_first;
    Hinted<> moves_last{{}, {}, figures_};
    add_changes(moves_last, may_change_results);
    add_moves(moves_last);
    return is_shorter(moves_last.figures.time, moves_first.figures.time) ? std::move(moves_last)
                                                                         : std::move(moves_first);
  }

 private:
  // A search counts its trials, and not the clock, so that every rank of a job gets the same answer.
  static constexpr std::size_t most_nodes_rewritten = 20'000;
  static constexpr std::size_t least_trials = 3;

  /// Calls `find` with the hints of the step as it now is, and returns what that found in the given graph's positions.
  template <class Find>
  [[nodiscard]] std::vector<Hint> found_in(const Hinted<>& state, const Find& find) const {
    const Graph& graph = state.step ? state.step->graph : graph_;
    std::vector<Hint> found =
        state.step ? find(GraphHints<>(graph, state.figures.flow, hardware_, options_)) : find(given_);
    for (Hint& hint : found) {
      name_origins(hint, graph);
      if (state.step) renumber(hint, state.step->sources);
    }
    return found;
  }

  void add_moves(Hinted<>& state) {
    std::vector<Hint> moves = found_in(state, [&](const GraphHints<>& hints) { return hints.moves(true, budget_); });
    std::vector<std::size_t> all(moves.size());
    std::iota(all.begin(), all.end(), std::size_t{0});
    if (!moves.empty()) take_if_better(state, moves, all);
  }

  /// A set that does not hold is halved until its culprits are found, and their ops are then offered to other hints.
  void add_changes(Hinted<>& state, bool may_change_results) {
    std::vector<Hint> candidates = found_in(state, [&](const GraphHints<>& hints) {
      Joinings joinings = hints.joinings();
      std::vector<Hint> all = std::move(joinings.fusions);
      for (Hint& hint : joinings.attentions) all.push_back(std::move(hint));
      for (Hint& hint : hints.op_changes(may_change_results ? OpChanges::same_work : OpChanges::same_results))
        all.push_back(std::move(hint));
      return all;
    });
    std::vector<std::size_t> open = ranking(candidates);
    while (!open.empty() && trials_ > 0) {
      const std::vector<std::size_t> picked = HintPicker<>(candidates, graph_.nodes.size()).pick(open);
      if (picked.empty() || take_what_holds(state, candidates, picked)) return;
      std::vector<bool> is_taken(graph_.nodes.size());
      for (const Hint& hint : state.hints) {
        for (const Id node : hint.ops) is_taken[node] = true;
      }
      std::vector<bool> is_tried(candidates.size());
      for (const std::size_t hint : picked) is_tried[hint] = true;
      const auto is_closed = [&](std::size_t hint) {
        const std::vector<Id>& ops = candidates[hint].ops;
        return is_tried[hint] || std::any_of(ops.begin(), ops.end(), [&](Id node) { return is_taken[node]; });
      };
      open.erase(std::remove_if(open.begin(), open.end(), is_closed), open.end());
    }
  }

  /// Whether all of them were taken at once.
  bool take_what_holds(Hinted<>& state, std::vector<Hint>& candidates, const std::vector<std::size_t>& picked) {
    std::vector<std::vector<std::size_t>> sets{picked};
    while (!sets.empty() && trials_ > 0) {
      const std::vector<std::size_t> set = std::move(sets.back());
      sets.pop_back();
      --trials_;
      if (take_if_better(state, candidates, set)) {
        if (set.size() == picked.size()) return true;
      } else if (set.size() > 1) {
        const auto middle = set.begin() + static_cast<std::ptrdiff_t>(set.size() / 2);
        sets.emplace_back(middle, set.end());
        sets.emplace_back(set.begin(), middle);
      }
    }
    return false;
  }

  /// Those that are taken are moved out of `candidates`.
  bool take_if_better(Hinted<>& state, std::vector<Hint>& candidates, const std::vector<std::size_t>& set) const {
    std::vector<const Hint*> all;
    all.reserve(state.hints.size() + set.size());
    for (const Hint& hint : state.hints) all.push_back(&hint);
    for (const std::size_t hint : set) all.push_back(&candidates[hint]);
    Result<Rewritten> step = rewritten(graph_, given_.edges, all);
    Result<Evaluation<>> figures = step ? evaluate(hardware_, step->graph) : step.error();
    if (!figures || !is_shorter(figures->time, state.figures.time) || (budget_ && figures->peak > *budget_))
      return false;
    for (const std::size_t hint : set) state.hints.push_back(std::move(candidates[hint]));
    state.step = *std::move(step);
    state.figures = *std::move(figures);
    return true;
  }

  GraphHints<> given_;
  const Graph& graph_;
  const Evaluation<>& figures_;
  const Hardware<>& hardware_;
  const HintOptions& options_;
  std::optional<Bytes> budget_;
  std::size_t trials_ = 0;
};

/// The best hints that keep the results, and then, if the options allow them and they are faster, the best that do not.
ROOFLINE_LAZY std::vector<Hinted<>> hinted_steps(const Hardware<>& hardware, const Graph& valid,
                                                 const Evaluation<>& figures, const HintOptions& options,
                                                 std::optional<Bytes> budget) {
  HintSearch<> search(valid, figures, hardware, options, budget);

  std::vector<Hinted<>> steps;
  steps.push_back(search.best(false));
  if (options.may_change_results) steps.push_back(search.best(true));
  if (!is_shorter(steps.back().figures.time, steps.front().figures.time)) steps.resize(1);
  for (Hinted<>& step : steps) rank(step.hints);
  return steps;
}

ROOFLINE_LAZY Result<HintSet> best_hint_set(const Device& device, const Graph& graph, const HintOptions& options) {
  if (const std::optional<Error> error = kernels_error(options)) return *error;
  const Hardware<> hardware(device, options.predict);
  const Result<Evaluation<>> before = evaluate(hardware, graph);
  if (!before) return before.error();
  Hinted<> best = std::move(hinted_steps(hardware, graph, *before, options, {}).back());
  HintSet set{std::move(best.hints), best.step ? std::move(best.step->graph) : Graph(graph)};
  set.time_before = before->time;
  set.time_after = best.figures.time;
  set.peak_before = before->peak;
  set.peak_after = best.figures.peak;
  if (set.peak_after > set.peak_before) try_alone(set.hints, graph, hardware);
  return set;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
