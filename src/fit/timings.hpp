#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <roofline/predict.hpp>
#include <roofline/predict/estimate.hpp>
#include <roofline/report.hpp>
#include <string>
#include <vector>

#include "oplist/row_placer.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A measured op, and what the fit finds out about it.
struct Timed {
  const Device* device;
  std::shared_ptr<const Device> rated;  ///< null unless the device's roofs were measured
  Wiring wiring;
  Op op;
  Conditions conditions;
  Placement placement;
  std::string file;
  double count;
  std::uint64_t shape_group;  ///< rows with the same one are held out together, on every device
  Family family{};
  Traits traits{};
  double weight = 1;  ///< in the fit

  double before_us = 0;
  std::optional<Prediction> new_shape{};   ///< by a fit without its shape group
  std::optional<Prediction> new_device{};  ///< by a fit without its device
  bool has_sibling = false;                ///< that fit had another device of the same architecture

  [[nodiscard]] double measured_us() const { return in_us(*conditions.measured); }

  /// It refers to this row.
  [[nodiscard]] Launch<> launch() const {
    const Device& on = rated ? *rated : *device;
    return {on, wiring, op, rated ? *place_op(on, wiring, op, conditions.cache) : placement, conditions};
  }

  [[nodiscard]] Prediction predicted(const Calibration& calibration) const {
    return *predict_op(*device, wiring, op, conditions, calibration);
  }
};

using Rows = std::vector<Timed*>;

/// A file with counts describes a run, in which the ops that take the most time matter most. Its rows are weighted by
/// the fourth root of count x time, around a mean of 1. The rows of one group share its accidents, so they count less
/// the more they are. A row with a count of 0 is only scored.
void weigh_by_time(std::vector<Timed>& timings);

/// The rows that have a measured time. They refer to devices that `placer` holds.
std::vector<Timed> timed_rows(const std::vector<OpRow>& rows, RowPlacer& placer, const ReportOptions& options);

Report report_errors(const std::vector<Timed>& timings);

}  // namespace detail
ROOFLINE_END_NAMESPACE
