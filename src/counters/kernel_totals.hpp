#pragma once

#include "counters/arithmetic.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What an op's kernels did together. A count that any of them lacks is absent, as a part would pass for the total.
struct KernelTotals {
  Counted counts{};
  std::optional<Bytes> dram_writes{};
  Seconds compute_time{};  ///< at the roofs of the pipes that they used
  bool has_main_flops = false;
};

KernelTotals totals_of(const Device& device, const std::vector<KernelCounters>& kernels);

}  // namespace detail
ROOFLINE_END_NAMESPACE
