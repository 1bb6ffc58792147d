#pragma once

#include <roofline/predict/built_in.hpp>
#include <vector>

namespace roofline {
namespace detail {
struct CalibrationAccess;
}  // namespace detail

/// The constants that `predict()` uses. A default one has the built-in constants and allocates nothing.
/// `calibrate()` and `read_calibration()` give one whose own constants serve the cases that were timed.
class Calibration {
 private:
  friend struct detail::CalibrationAccess;
  std::vector<detail::Fitted> own_;
  bool has_built_in_ = true;
};

namespace detail {

struct CalibrationAccess {
  static const std::vector<Fitted>& own(const Calibration& calibration) { return calibration.own_; }
  static std::vector<Fitted>& own(Calibration& calibration) { return calibration.own_; }

  static Calibration without_built_in() {
    Calibration calibration;
    calibration.has_built_in_ = false;
    return calibration;
  }

  /// The constants of this architecture that were timed on the most similar case, else those of the
  /// nearest architecture with timings of this sort; null if the family has none.
  static const Fitted* nearest(const Calibration& calibration, Family family, const Architecture& architecture,
                               Traits traits) {
    const Fitted* best = nullptr;
    double least = 0;
    const auto consider = [&](const Fitted& fitted, bool is_users) {
      if (fitted.family != family) return;
      double cost = 0;
      if (fitted.architecture == architecture.name) {
        // A user's constants win the cases that were timed, and lose a tie on any other.
        const int differences = fitted.cases.differences(traits);
        cost = (differences + (is_users && differences > 0 ? 0.5 : 0)) / 100;
      } else if (is_users) {
        return;
      } else {
        cost = 1 + distance(fitted.kin, architecture);
      }
      if (traits.without(fitted.cases.any()).any_of(choosing_traits)) cost += 100;
      if (best == nullptr || cost < least) {
        best = &fitted;
        least = cost;
      }
    };
    for (const Fitted& fitted : calibration.own_) consider(fitted, calibration.has_built_in_);
    if (calibration.has_built_in_) {
      for (const Fitted& fitted : built_in) consider(fitted, false);
    }
    return best;
  }
};

}  // namespace detail
}  // namespace roofline
