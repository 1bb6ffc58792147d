#pragma once

#include <roofline/predict/fitted.hpp>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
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
  static bool has_built_in(const Calibration& calibration) { return calibration.has_built_in_; }
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
