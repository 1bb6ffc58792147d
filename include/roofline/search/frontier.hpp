#pragma once

#include <roofline/search/training_step.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct TreatmentPlan {
  Treatments treatments{};
  Bytes ceiling{};  ///< that paces its copies
  Bytes excess{};   ///< the most by which a device's peak is over its capacity; negative if there is room
  Seconds time{};
  int changes_tried = 0;  ///< the most treatments that have been changed at once, in looking for its neighbours
};

/// The plans that no other beats in both time and memory.
ROOFLINE_LAZY class PlanFrontier {
 public:
  [[nodiscard]] bool beats(Bytes excess, Seconds time) const {
    return std::any_of(plans.begin(), plans.end(),
                       [&](const TreatmentPlan& plan) { return is_no_worse(plan, excess, time); });
  }

  void offer(const TreatmentPlan& plan) {
    if (beats(plan.excess, plan.time)) return;
    const auto is_outdone = [&](const TreatmentPlan& other) { return is_no_worse(plan, other.excess, other.time); };
    plans.erase(std::remove_if(plans.begin(), plans.end(), is_outdone), plans.end());
    plans.push_back(plan);
  }

  TreatmentPlan& least_tried() {
    return *std::min_element(plans.begin(), plans.end(), [](const TreatmentPlan& a, const TreatmentPlan& b) {
      return a.changes_tried < b.changes_tried;
    });
  }

  std::vector<TreatmentPlan> plans;

 private:
  static bool is_no_worse(const TreatmentPlan& plan, Bytes excess, Seconds time) {
    constexpr Bytes rounding(0.25);
    return plan.excess < excess + rounding && !is_shorter(time, plan.time);
  }
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
