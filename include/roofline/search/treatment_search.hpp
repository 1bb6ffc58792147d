#pragma once

// Chooses what to keep, recompute or offload. The plans that it tries do not depend on the budget, which only picks
// among them, so more memory never gives a slower one. It counts its trials, and not the clock, so that every rank of a
// job gets the same answer.

#include <roofline/search/frontier.hpp>
#include <roofline/search/greedy.hpp>
#include <roofline/search/pacing.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Up to this size, the neighbours of every plan that no other beats in both time and memory can be tried.
inline bool is_small_step(std::size_t nodes) { return nodes <= 120; }

ROOFLINE_LAZY class TreatmentSearch {
 public:
  /// `capacities` has one for each device of the step.
  TreatmentSearch(const TrainingStep<>& step, std::vector<Bytes> capacities, bool is_thorough)
      : step_(step),
        capacities_(std::move(capacities)),
        is_small_(is_thorough && is_small_step(step.flow.nodes.size())) {}

  /// A search with offloading follows one without, and so is never worse.
  void run(bool may_offload) {
    trials_ = most_nodes_evaluated / static_cast<double>(step_.flow.nodes.size() + 1);
    const GreedyTreatments<> start(step_, may_offload);
    if (!as_given_) as_given_ = judge(start.treatments);
    Bytes limit = start.segment_limit;
    for (int worse_in_a_row = 0; limit > Bytes() && (trials_ > 0 || !best || worse_in_a_row < 2);) {
      GreedyTreatments<> greedy = start;
      greedy.segment_limit = limit;
      worse_in_a_row = follow(greedy) ? 0 : worse_in_a_row + 1;
      if (!is_small_ && !may_offload && greedy.freed < as_given_->shortfall && limit < start.saved) break;
      limit = std::min(limit, start.saved * limit_step);
      while (greedy.largest_segment > Bytes() && limit >= greedy.largest_segment) limit = limit / limit_step;
      if (greedy.largest_segment == Bytes()) limit = {};
    }
    if (may_offload) {
      GreedyTreatments<> greedy = start;
      greedy.segment_limit = {};
      follow(greedy);
    }
    if (is_small_ && std::pow(may_offload ? 3 : 2, step_.activations.size()) <= most_choices_listed) {
      try_all(may_offload);
    } else if (is_small_) {
      try_neighbours(may_offload);
    }
    for (const TreatmentPlan& plan : frontier_.plans) {
      if (plan.excess <= Bytes()) others.push_back(plan);
    }
  }

  std::optional<TreatmentPlan> best;  ///< the fastest that fits
  std::vector<TreatmentPlan> others;  ///< of a small step, those that fit and that none beats in both time and memory
  Bytes least_excess{std::numeric_limits<double>::infinity()};

 private:
  static constexpr double most_nodes_evaluated = 150'000;
  static constexpr double most_choices_listed = 20'000;
  static constexpr double limit_step = 1.5;  ///< between the limits on a segment that are tried

  struct Outcome {
    std::vector<Bytes> to_free{};  ///< on each device, of one micro-batch
    Bytes shortfall{};             ///< all of that together
    Seconds unhindered{};          ///< its time if copies took none
    bool is_best = false;
  };

  /// Takes the greedy choices until the step fits. A choice lowers the peak by no more than it frees, so those in
  /// between need no trial. Returns whether it found the best plan so far.
  bool follow(GreedyTreatments<>& greedy) {
    constexpr int most_trials_after_fitting = 8;
    bool has_improved = false;
    Outcome outcome = *as_given_;
    double stride = 1;
    for (int fitting = 0; advance(greedy, outcome, stride);) {
      outcome = judge(greedy.treatments);
      has_improved = has_improved || outcome.is_best;
      if (is_small_) continue;
      if (best && !is_shorter(outcome.unhindered, best->time)) break;
      // More room can still shorten the waits for copies.
      if (outcome.shortfall == Bytes() && (++fitting > most_trials_after_fitting || trials_ <= 0)) break;
      if (trials_ <= 0) stride *= 2;
    }
    return has_improved;
  }

  bool advance(GreedyTreatments<>& greedy, const Outcome& outcome, double stride) const {
    bool has_moved = false;
    for (std::size_t device = 0; device < capacities_.size(); ++device) {
      const Bytes lacking = outcome.to_free[device];
      if (lacking == Bytes() && capacities_.size() > 1) continue;
      has_moved = greedy.free(device, is_small_ ? Bytes() : stride * lacking) || has_moved;
    }
    return has_moved;
  }

  Outcome judge(const Treatments& asked) { return judge(Demand<>(step_, asked)); }

  Outcome judge(const Demand<>& demand) {
    --trials_;
    TreatedFlow<> treated(step_, demand);
    const Flow<> flow = with_transfers(std::move(treated.flow), &step_.hardware.links);
    const HeldMemory<> use(flow);
    const Schedule schedule = schedule_of(flow);
    Outcome outcome;
    outcome.unhindered = schedule.time;
    Bytes excess = use.peaks.front() - capacities_.front();
    for (std::size_t device = 0; device < capacities_.size(); ++device) {
      excess = std::max(excess, use.peaks[device] - capacities_[device]);
      outcome.to_free.push_back(std::max(use.peaks[device] - capacities_[device], Bytes()) / use.in_flight[device]);
      outcome.shortfall += outcome.to_free.back();
    }
    least_excess = std::min(least_excess, excess);
    if (!treated.offloads) {
      outcome.is_best = offer(demand.treatments, {}, excess, schedule.time);
      if (is_small_) frontier_.offer({demand.treatments, {}, excess, schedule.time});
      return outcome;
    }
    const auto paced = [&](Bytes ceiling) {
      const Flow<> timed = Pacing<>(flow, use, schedule, step_.copy_rate, ceiling).paced();
      return TreatmentPlan{demand.treatments, ceiling, HeldMemory<>(timed).peak() - capacities_.front(),
                           schedule_of(timed).time};
    };
    if (excess <= Bytes() && (!best || is_shorter(schedule.time, best->time))) {
      const TreatmentPlan plan = paced(capacities_.front());
      outcome.is_best = offer(plan.treatments, plan.ceiling, plan.excess, plan.time);
    }
    if (is_small_ && !frontier_.beats(excess, schedule.time)) {
      for (const Bytes ceiling : {use.peak(), Bytes(std::numeric_limits<double>::infinity())}) {
        const TreatmentPlan plan = paced(ceiling);
        offer(plan.treatments, plan.ceiling, plan.excess, plan.time);
        frontier_.offer(plan);
      }
    }
    return outcome;
  }

  bool offer(const Treatments& treatments, Bytes ceiling, Bytes excess, Seconds time) {
    if (excess > Bytes() || (best && !is_shorter(time, best->time))) return false;
    best = TreatmentPlan{treatments, ceiling, excess, time};
    return true;
  }

  [[nodiscard]] bool is_allowed(Id value, Treatment treatment, bool may_offload) const {
    if (treatment == Treatment::offload) return may_offload && step_.values[value].may_offload;
    return treatment == Treatment::keep || step_.values[value].may_recompute;
  }

  /// Counts through the treatments, the earliest activation's first. Whether one is needed depends only on later ones.
  void try_all(bool may_offload) {
    Treatments asked(step_.values.size(), Treatment::keep);
    for (bool has_next = true; has_next;) {
      const Demand<> demand(step_, asked);
      judge_once(demand);
      has_next = std::any_of(step_.activations.begin(), step_.activations.end(), [&](Id value) {
        const Treatment last = std::exchange(asked[value], Treatment::keep);
        for (const Treatment next : {Treatment::offload, Treatment::recompute}) {
          if (demand.is_needed(value) && next > last && is_allowed(value, next, may_offload)) asked[value] = next;
        }
        return asked[value] != Treatment::keep;
      });
    }
  }

  /// Tries the plans that differ in up to this many treatments.
  void try_changes(const Demand<>& demand, int changes, bool may_offload) {
    constexpr double trials_for_a_known_plan = 0.1;
    Treatments changed = demand.treatments;
    for (const Id value : step_.activations) {
      for (const Treatment treatment : all<Treatment>()) {
        if (!demand.is_needed(value) || treatment == demand.treatments[value] || trials_ <= 0 ||
            !is_allowed(value, treatment, may_offload))
          continue;
        changed[value] = treatment;
        trials_ -= trials_for_a_known_plan;
        const Demand<> neighbour(step_, changed);
        judge_once(neighbour);
        if (changes > 1) try_changes(neighbour, changes - 1, may_offload);
      }
      changed[value] = demand.treatments[value];
    }
  }

  void judge_once(const Demand<>& demand) {
    std::size_t key = 0;
    for (const Id value : step_.activations) key = 1'000'003 * key + static_cast<std::size_t>(demand.treatments[value]);
    if (tried_.emplace(key, 0).second) judge(demand);
  }

  /// Changes one treatment of each plan on the frontier, then two, and then three.
  void try_neighbours(bool may_offload) {
    trials_ = most_nodes_evaluated / static_cast<double>(step_.flow.nodes.size() + 1);
    for (TreatmentPlan& plan : frontier_.plans) plan.changes_tried = 0;
    while (trials_ > 0) {
      TreatmentPlan& plan = frontier_.least_tried();
      const int changes = ++plan.changes_tried;
      if (changes > 3) return;
      try_changes(Demand<>(step_, plan.treatments), changes, may_offload);
    }
  }

  const TrainingStep<>& step_;
  std::vector<Bytes> capacities_;
  bool is_small_;
  double trials_ = 0;
  std::optional<Outcome> as_given_;
  PlanFrontier<> frontier_;
  std::map<std::size_t, std::size_t> tried_;  ///< hashes of treatments
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
