#pragma once

#include "counters/arithmetic.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What an op's kernels did together. A count that any of them lacks is absent.
struct KernelTotals {
  Counted counts{};
  std::optional<Bytes> dram_writes{};
  Seconds compute_time{};  ///< at the roofs of the pipes that they used
  bool has_main_flops = false;
};

KernelTotals totals_of(const Device& device, const std::vector<KernelCounters>& kernels);

/// Whether the kernels did the op's work, however fast.
struct WorkFinding {
  Verdict verdict = Verdict::inconclusive;
  std::string reason{};
  double padding = 1;      ///< executed over necessary matrix FLOPs
  Bytes may_stay_in_l2{};  ///< of the op's bytes, those that DRAM need not have seen
  Bytes explained_dram{};  ///< the most traffic that the model and the algorithm account for
};

/// docs/counters.md gives the rules.
WorkFinding check_work(const Op& op, const Device& device, const Conditions& conditions, const Placement& placement,
                       const Prediction& prediction, const KernelTotals& totals);

}  // namespace detail
ROOFLINE_END_NAMESPACE
