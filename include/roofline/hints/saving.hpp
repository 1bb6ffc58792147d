#pragma once

#include <roofline/graph/measured.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Gives a priced hint its range, and says whether all of that is a gain. Three independent errors bear on a saving:
/// that of the time before, which the time after shares; that of the new kernels, whose part of the time after is
/// `of_new_kernels`; and the drift of `unchanged` kernels among them, whose cache and clock change.
/// The constants are chosen so that the ranges hold 80% of the published savings; see docs/accuracy.md.
inline bool set_range(Hint& hint, const Cost& before, Seconds of_new_kernels, Seconds unchanged = {}) {
  constexpr double least_doubt_of_prediction = 0.2;
  constexpr double new_kernel_spread = 1.2;
  constexpr double drift = 0.03;
  if (!(before.time > Seconds())) return false;
  const Seconds saved = hint.time_saved();
  const auto joint = [&](double shared, double of_new) {
    // What an epilogue saves is a prediction, even where the time before it was measured.
    if (shared > 0 || hint.kind == HintKind::fuse_epilogue) shared = std::max(shared, least_doubt_of_prediction);
    return Seconds(std::hypot(shared * saved.value(), of_new * of_new_kernels.value(), drift * unchanged.value()));
  };
  hint.saved_low = saved - joint(1 - before.low / before.time, new_kernel_spread - 1);
  const Seconds most = saved + joint(before.high / before.time - 1, 1 - 1 / new_kernel_spread);
  hint.saved_high = std::clamp(most, saved, std::max(saved, hint.time_before));
  return hint.saved_low > Seconds();
}

/// For a hint that hides a wait, and saves at most all of it. A quarter is assumed to be the least.
inline void set_range_below_saving(Hint& hint) {
  hint.saved_low = hint.time_saved() / 4;
  hint.saved_high = hint.time_saved();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
