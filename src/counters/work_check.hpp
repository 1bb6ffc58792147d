#pragma once

#include "counters/kernel_totals.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Whether the kernels did the op's work, however fast.
struct WorkFinding {
  Verdict verdict = Verdict::inconclusive;
  std::string reason{};
  double padding = 1;      ///< executed over necessary matrix FLOPs
  Bytes may_stay_in_l2{};  ///< of the op's bytes, those that DRAM need not have seen
  Bytes explained_dram{};  ///< the most traffic that the model and the algorithm account for
};

/// docs/counters.md gives the rules.
WorkFinding check_work(const Op& op, const Work& work, const Device& device, const Conditions& conditions,
                       const Placement& placement, const Prediction& prediction, const KernelTotals& totals);

}  // namespace detail
ROOFLINE_END_NAMESPACE
