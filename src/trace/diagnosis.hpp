#pragma once

#include <roofline/trace.hpp>

#include "report/hints_section.hpp"

namespace roofline::detail {

inline constexpr const char* beats_its_roof = "beats its roof";

/// One op of a trace, against the model.
struct Finding {
  TracedOp traced;
  std::optional<Placement> placement{};  ///< of one call; absent if the op cannot be placed
  Prediction prediction{};
  std::optional<Seconds> recoverable{};  ///< absent where the prediction says nothing of what is possible
  std::string cause{};

  [[nodiscard]] bool beats_roof() const {
    return placement && placement->achieved && placement->achieved->roof_share > 1;
  }
};

struct Diagnosis {
  std::vector<Finding> findings;  ///< most time to win back first, then the longest
  std::vector<ReportedHint> hints;
  std::optional<double> roof_share;
  Seconds judged_time;  ///< of the ops behind `roof_share`
};

/// The ranks as one trace, with the same ops joined.
Trace summed(const std::vector<Trace>& ranks);

Diagnosis diagnose(const Trace& trace, const std::optional<Device>& device, const ReportOptions& options);

/// Without the namespace that nearly all ops or kernels have.
std::string_view short_name(std::string_view name);

/// Its short name and its shapes, for a table.
std::string label_of(const TracedOp& op);

/// Whether this key of an op list is unknown for an op of which only the bytes were estimated.
bool needs_arithmetic(std::string_view key);

Seconds time_of(const Trace& trace, Basis basis);
Seconds launch_gaps_of(const Trace& trace);

}  // namespace roofline::detail
