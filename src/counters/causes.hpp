#pragma once

#include "counters/busiest_unit.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct KernelCause {
  std::string_view name;
  std::string evidence;
  std::string remedy;
  double gain;  ///< a rough share of the time that mending it would win, which only ranks the causes

  /// With less to win, a cause is never called the main one.
  static constexpr double main_gain = 0.15;
};

/// Why a kernel is slow. docs/counters.md gives the rules.
struct KernelDiagnosis {
  UnitUse use;
  std::vector<KernelCause> causes;
  std::optional<double> lowered_mhz;  ///< the SMs' clock, if it is among the causes

  [[nodiscard]] bool is_latency_bound() const { return use.is_whole && use.most() < 0.4; }
  [[nodiscard]] const KernelCause* main_cause() const {
    return !causes.empty() && causes.front().gain >= KernelCause::main_gain ? causes.data() : nullptr;
  }
};

KernelDiagnosis diagnose_kernel(const Metrics& metrics, const Counted& counts, const CountedPlacement& placement,
                                const std::optional<Device>& device, std::string_view compute_capability);

}  // namespace detail
ROOFLINE_END_NAMESPACE
