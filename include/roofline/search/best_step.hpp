#pragma once

// Hints and treatments together. A fusion can raise the peak, and a recomputed chain can be fused. So the step is
// fitted with its best hints, with those that are no fusions and without any, and each result then takes the further
// hints that keep the budget.

#include <roofline/hints/hint_search.hpp>
#include <roofline/search/fitting.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class StepSearch {
 public:
  StepSearch(const Hardware<>& hardware, const Graph& graph, const HintOptions& options, Bytes budget, bool may_offload)
      : hardware_(hardware), graph_(graph), options_(options), budget_(budget), may_offload_(may_offload) {}

  /// `with_all` has the best hints that keep the results.
  void run(const Hinted<>& with_all, const Evaluation<>& given) {
    start_from(with_all);
    if (!with_all.step || (with_all.figures.peak <= budget_ && !is_small_step(graph_.nodes.size()))) return;
    start_from({{}, {}, given});
    if (is_small_step(graph_.nodes.size())) start_from_lean_fusions(given);
    if (is_large() && best) return;
    HintOptions unfused = options_;
    unfused.may_change_results = false;
    unfused.kernels.emplace();
    if (has_kernel(options_.kernels, "attention")) unfused.kernels->emplace_back("attention");
    const std::vector<Hinted<>> others = hinted_steps(hardware_, graph_, given, unfused, {});
    if (others.front().step) start_from(others.front());
  }

  /// A large step tries further hints only on a plan that is already the fastest, and any other on several.
  void start_from(const Hinted<>& start) {
    const Graph& graph = start.step ? start.step->graph : graph_;
    const auto is_behind = [&](Seconds time) { return is_large() && best && !is_shorter(time, best->time); };
    if (is_behind(start.figures.time)) return;
    const Fitter<> fitter(hardware_, graph, start.figures, budget_, may_offload_);
    least_peak = std::min(least_peak, fitter.least_peak);
    for (std::size_t i = 0; i < fitter.plans.size() && i * graph.nodes.size() <= most_nodes_hinted; ++i) {
      if (is_behind(fitter.plans[i].time)) continue;
      Result<Fitting<>> fitting = fitter.fitting(fitter.plans[i]);
      if (!fitting) failure = fitting.error();
      if (fitting && fitting->figures.peak <= budget_) finish(start, *std::move(fitting));
    }
  }

  std::optional<StepPlan> best;
  std::optional<Error> failure;  ///< of a plan that the evaluator refused
  Bytes least_peak{std::numeric_limits<double>::infinity()};

 private:
  static constexpr std::size_t most_nodes_hinted = 3000;

  [[nodiscard]] bool is_large() const { return graph_.nodes.size() > most_nodes_hinted; }

  /// Those that lower the peak may be what lets a small step fit.
  void start_from_lean_fusions(const Evaluation<>& given) {
    const GraphHints<> finder(graph_, given.flow, hardware_, options_);
    std::vector<Hint> fusions = finder.joinings().best();
    try_alone(fusions, graph_, hardware_);
    Hinted<> start;
    std::vector<const Hint*> lean;
    for (Hint& hint : fusions) {
      if (hint.added_peak.value_or(Bytes()) >= Bytes()) continue;
      name_origins(hint, graph_);
      lean.push_back(&hint);
      start.hints.push_back(hint);
    }
    if (lean.empty()) return;
    start.step = *rewritten(graph_, finder.edges, lean);
    Result<Evaluation<>> figures = evaluate(hardware_, start.step->graph);
    if (!figures) return;
    start.figures = *std::move(figures);
    start_from(start);
  }

  void finish(const Hinted<>& start, Fitting<> fitting) {
    Hinted<> more = std::move(hinted_steps(hardware_, fitting.step.graph, fitting.figures, options_, budget_).back());
    if (best && !is_shorter(more.figures.time, best->time)) return;
    best = StepPlan{start.hints, std::move(fitting.treatments)};
    best->graph = std::move(more.step ? more.step->graph : fitting.step.graph);
    best->time = more.figures.time;
    best->peak = more.figures.peak;
    std::vector<Id>& sources = fitting.step.sources;
    for (Id& source : sources) source = source == no_id || !start.step ? source : start.step->sources[source];
    for (Hint& hint : more.hints) {
      renumber(hint, sources);
      best->hints.push_back(std::move(hint));
    }
  }

  const Hardware<>& hardware_;
  const Graph& graph_;
  const HintOptions& options_;
  Bytes budget_;
  bool may_offload_;
};

ROOFLINE_LAZY Result<StepPlan> best_step_plan(const Device& device, const Graph& graph, const StepOptions& options) {
  const Bytes budget = options.budget.value_or(device.dram.size > Bytes() ? device.dram.size : unlimited_memory);
  if (!is_amount(budget.value())) return fail(ErrorCode::bad_input, "budget", amount_range);
  HintOptions for_hints{options.predict};
  for_hints.may_change_results = options.may_change_results;
  for_hints.kernels = options.kernels;
  if (const std::optional<Error> error = kernels_error(for_hints)) return *error;
  const Hardware<> hardware(device, options.predict);
  const Result<Evaluation<>> given = evaluate(hardware, graph);
  if (!given) return given.error();
  const std::vector<Hinted<>> starts = hinted_steps(hardware, graph, *given, for_hints, {});

  StepSearch<> search(hardware, graph, for_hints, budget, options.may_offload);
  search.run(starts.front(), *given);
  if (starts.size() > 1) search.start_from(starts.back());
  if (!search.best) return search.failure.value_or(over_budget(search.least_peak, budget));
  return std::move(*search.best);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
