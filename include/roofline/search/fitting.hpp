#pragma once

// Fits a step in a budget of memory.

#include <roofline/graph/results.hpp>
#include <roofline/search/treated_graph.hpp>
#include <roofline/search/treatment_search.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Stands for a memory whose size is not known.
inline constexpr Bytes unlimited_memory(1e30);

/// A step with its treatments, as the evaluator confirmed it.
ROOFLINE_LAZY struct Fitting {
  Treatments treatments;
  Rewritten step;
  Evaluation<> figures;
};

ROOFLINE_LAZY Result<Fitting<>> fitted(const TrainingStep<>& step, const TreatmentPlan& plan) {
  TreatedGraph<> treated(step, plan.treatments, plan.ceiling);
  Fitting<> fitting{treated.treatments(), std::move(treated).finished(), {}};
  Result<Evaluation<>> figures = evaluate(step.hardware, fitting.step.graph);
  if (!figures) return figures.error();
  fitting.figures = *std::move(figures);
  return fitting;
}

/// The plans for one graph that are within a budget.
ROOFLINE_LAZY class Fitter {
 public:
  /// The graph is valid, and `figures` are its own. Both must outlive this object.
  Fitter(const Hardware<>& hardware, const Graph& graph, const Evaluation<>& figures, Bytes budget, bool may_offload)
      : least_peak(figures.peak), graph_(graph), figures_(figures) {
    // A fused kernel need not write what is recomputed, so a small step is searched even with room to spare.
    if (has_repeats(graph) ||
        (figures.peak <= budget && !is_small_step(graph.nodes.size()))) {  // only a forward pass can have repeats
      if (figures.peak <= budget) plans.emplace_back().time = figures.time;
      return;
    }
    const TrainingStep<>& step = step_.emplace(graph, figures.flow, hardware);
    TreatmentSearch<> search(step, std::vector<Bytes>(step.flow.devices, budget), true);
    search.run(false);
    if (search.best) plans.push_back(*search.best);
    if (may_offload && step.can_offload()) search.run(true);
    if (search.best && (plans.empty() || is_shorter(search.best->time, plans[0].time)))
      plans.insert(plans.begin(), *search.best);
    for (const TreatmentPlan& other : search.others) {
      const auto is_same = [&](const TreatmentPlan& plan) {
        return plan.treatments == other.treatments && plan.time == other.time;
      };
      if (std::none_of(plans.begin(), plans.end(), is_same)) plans.push_back(other);
    }
    least_peak = budget + search.least_excess;
  }

  [[nodiscard]] Result<Fitting<>> fitting(const TreatmentPlan& plan) const {
    if (step_) return fitted(*step_, plan);
    Fitting<> as_given{
        Treatments(graph_.tensors.size(), Treatment::keep), {graph_, std::vector<Id>(graph_.nodes.size())}, figures_};
    std::iota(as_given.step.sources.begin(), as_given.step.sources.end(), Id{0});
    return as_given;
  }

  std::vector<TreatmentPlan> plans;  ///< the fastest first, and then others that further changes could make the fastest
  Bytes least_peak;

 private:
  const Graph& graph_;
  const Evaluation<>& figures_;
  std::optional<TrainingStep<>> step_;
};

ROOFLINE_LAZY Error over_budget(Bytes least_peak, Bytes budget) {
  return fail(ErrorCode::unsupported, "the lowest peak that a plan reaches is ",
              nearest_integer(std::ceil(least_peak.value())), " bytes, which is over the budget of ",
              nearest_integer(budget.value()));
}

ROOFLINE_LAZY Result<MemoryPlan> plan_for_budget(const Device& device, const Graph& graph, Bytes budget,
                                                 const MemoryOptions& options) {
  if (!is_amount(budget.value())) return fail(ErrorCode::bad_input, "budget", amount_range);
  const Hardware<> hardware(device, options.predict);
  const Result<Evaluation<>> before = evaluate(hardware, graph);
  if (!before) return before.error();
  const Fitter<> fitter(hardware, graph, *before, budget, options.may_offload);
  if (fitter.plans.empty()) return over_budget(fitter.least_peak, budget);
  Result<Fitting<>> confirmed = fitter.fitting(fitter.plans.front());
  if (!confirmed) return confirmed.error();
  Fitting<> best = *std::move(confirmed);
  if (best.figures.peak > budget) return over_budget(best.figures.peak, budget);
  return MemoryPlan{std::move(best.treatments), std::move(best.step.graph), best.figures.time, best.figures.peak};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
