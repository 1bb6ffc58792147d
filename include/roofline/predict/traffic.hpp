#pragma once

// What L2 does to a kernel's traffic. These effects follow from the cache's size and its halves. Their few constants
// come from the hardware counters of docs/accuracy.md, and none from timings.

#include <roofline/predict/kernel.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline bool has_split_l2(const Machine& m) { return m.architecture.l2_crossing_share > 0; }

/// The share of an operand that has left L2 before it is read again, if `between` bytes pass in the meantime. All SMs
/// read such an operand, so each half of a split L2 holds its own copy. Lines compete for their sets, so some leave
/// before the cache is full.
inline double evicted_share(const Machine& m, double between) {
  constexpr double usable_share = 0.8;
  return overflow_share(between, usable_share * m.l2_bytes / (has_split_l2(m) ? 2 : 1));
}

/// The results that are still in L2 when a kernel that began with a cold cache ends. L2 holds the last bytes that
/// passed, and what was read from its far half has a copy in the near one. Unwritten lines never fill quite half of it.
inline double results_left_in_l2(const Machine& m, double results, double traffic) {
  constexpr double most_unwritten = 0.47;
  if (m.warm || results <= 0) return 0;  // a warm L2 gives up as many unwritten lines as it gains
  const double read_lines = (traffic - results) * (has_split_l2(m) ? 1.5 : 1);
  return std::min(results, m.l2_bytes * std::min(most_unwritten, results / (results + read_lines)));
}

/// Adds the traffic of a buffer that one kernel of an op writes and the next reads. A cold cache is cold for each.
inline void add_workspace(const Machine& m, double bytes, KernelTime& kernel) {
  if (bytes <= 0) return;
  kernel.bytes[Level::l1] += 2 * bytes;
  kernel.bytes[Level::l2] += 2 * bytes;
  kernel.bytes[Level::dram] +=
      m.warm ? 2 * bytes * evicted_share(m, bytes) : 2 * bytes - results_left_in_l2(m, bytes, bytes);
}

/// What counters see of `moved` while the kernels run. The op has `bytes` in all, and `results` among them.
inline Per<Level, double> as_counted(const Machine& m, Per<Level, double> moved, double bytes, double results) {
  constexpr double code_bytes_per_sm = 1200;  // instructions and constants, as counted for a relu on an A100
  moved[Level::l2] += m.architecture.l2_crossing_share * std::max(bytes, moved[Level::dram]) +
                      (m.conditions.epilogue ? 0 : code_bytes_per_sm * m.sms);
  moved[Level::dram] -= results_left_in_l2(m, results, moved[Level::dram]);
  return moved;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
