#pragma once

#include <cstdint>
#include <optional>
#include <roofline/predict.hpp>
#include <roofline/report.hpp>
#include <string>
#include <vector>

#include "report/row_placer.hpp"

namespace roofline::detail {

/// A measured op, and what the fit finds out about it.
struct Timed {
  const Device* device;
  Op op;
  Conditions conditions;
  Placement placement;
  Family family;
  Traits traits;
  std::uint64_t shape_group;  ///< rows with the same one are held out together, on every device

  double before_us = 0;
  std::optional<Prediction> new_shape{};   ///< by a fit without its shape group
  std::optional<Prediction> new_device{};  ///< by a fit without its device
  bool has_sibling = false;                ///< that fit had another device of the same architecture

  [[nodiscard]] double measured_us() const { return in_us(*conditions.measured); }
};

/// The rows that have a measured time. They refer to devices that `placer` holds.
std::vector<Timed> timed_rows(const std::vector<OpRow>& rows, RowPlacer& placer, const ReportOptions& options);

Prediction predict_timed(const Timed& timed, const Wiring& wiring, const Calibration& calibration);

Report report_errors(const std::vector<Timed>& timings);

}  // namespace roofline::detail
