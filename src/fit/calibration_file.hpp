#pragma once

#include <roofline/calibration.hpp>
#include <string>

namespace roofline::detail {

/// The text of its file.
std::string calibration_json(const Calibration& calibration);

}  // namespace roofline::detail
