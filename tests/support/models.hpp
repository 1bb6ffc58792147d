#pragma once

#include <roofline/model_report.hpp>

#include "support/support.hpp"

namespace roofline::test {

inline Result<Transformer> model_from(const std::string& config, const Warn& warn = {}) {
  std::istringstream text(config);
  return read_model({text, "config.json"}, warn);
}

inline Plan planned(const char* preset, const Scenario& scenario, const Device& device = devices::h100_sxm) {
  return *plan(device, *find_model(preset), scenario);
}

}  // namespace roofline::test
