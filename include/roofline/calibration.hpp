#pragma once

#include <roofline/predict/built_in.hpp>
#include <vector>

namespace roofline {
namespace detail {
struct CalibrationAccess;
}  // namespace detail

/// The constants that `predict()` uses. A default one has the built-in constants and allocates nothing.
/// `calibrate()` and `read_calibration()` give one whose own constants replace those that they cover.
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

  /// The constants of the nearest architecture that has timings of this sort; null if the family has none.
  static const Fitted* nearest(const Calibration& calibration, Family family, const Architecture& architecture,
                               Traits traits) {
    const Fitted* best = nullptr;
    double least = 0;
    const auto consider = [&](const Fitted& fitted) {
      if (fitted.family != family) return;
      double cost = fitted.architecture == architecture.name ? 0 : 0.01 + distance(fitted.kin, architecture);
      if (traits.without(fitted.traits).any_of(choosing_traits)) cost += 100;
      if (best == nullptr || cost < least) {
        best = &fitted;
        least = cost;
      }
    };
    for (const Fitted& fitted : calibration.own_) consider(fitted);
    if (calibration.has_built_in_) {
      for (const Fitted& fitted : built_in) consider(fitted);
    }
    return best;
  }
};

}  // namespace detail
}  // namespace roofline
