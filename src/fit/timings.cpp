#include "fit/timings.hpp"

#include <bit>

#include "failure.hpp"

namespace roofline::detail {
namespace {

/// The mixing step of SplitMix64, so that the folds are the same on every platform.
std::uint64_t hash_sizes(std::initializer_list<std::int64_t> sizes) {
  std::uint64_t state = 0;
  for (const std::int64_t size : sizes) {
    state += static_cast<std::uint64_t>(size) + 0x9E3779B97F4A7C15U;
    state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9U;
    state = (state ^ (state >> 27U)) * 0x94D049BB133111EBU;
    state ^= state >> 31U;
  }
  return state;
}

std::int64_t octave(double size) { return size < 1 ? 0 : std::ilogb(size); }

/// What a model fixes is the group; what varies from call to call lies within it.
std::uint64_t shape_group_of(const Op& op, const Placement& placement) {
  return visit_op(op, [&]<class T>(const T& each) {
    if constexpr (std::is_same_v<T, Gemm>) {
      return hash_sizes({each.n, each.k});
    } else if constexpr (std::is_same_v<T, Attention>) {
      return hash_sizes({each.heads, each.kv_heads.value_or(each.heads), each.head_dim});
    } else if constexpr (is_collective<T>) {
      return hash_sizes({each.message_bytes});
    } else if constexpr (requires { each.cols; }) {
      return hash_sizes({each.cols, octave(real(each.rows))});
    } else {
      return hash_sizes({octave(placement.flops.value()), octave(placement.bytes.value())});
    }
  });
}

}  // namespace

Prediction predict_timed(const Timed& timed, const Wiring& wiring, const Calibration& calibration) {
  if (has_measured_roofs(*timed.device)) {
    return unwrap(predict_as_rated(*timed.device, wiring, timed.op, timed.placement, timed.conditions, calibration));
  }
  return estimate(*timed.device, wiring, timed.op, timed.placement, timed.conditions, calibration,
                  [&](const Estimate& sum) { return sum.result(timed.placement); });
}

std::vector<Timed> timed_rows(const std::vector<OpRow>& rows, RowPlacer& placer, const ReportOptions& options) {
  std::vector<Timed> timings;
  std::size_t unusable = 0;
  std::size_t too_fast = 0;
  std::string first_unusable;
  for (const OpRow& row : rows) {
    if (row.device.empty() && options.devices.size() > 1) {
      refuse("{}: device: a timing belongs to one device, but {} were given", row.origin, options.devices.size());
    }
    const PlacedOp placed = placer.place_on_devices(row).front();
    if (!placed.placement.achieved || placed.placement.bound == Bound::none) {
      if (unusable++ == 0) first_unusable = row.origin;
      continue;
    }
    if (placed.placement.achieved->roof_share > 1) ++too_fast;
    const auto [family, traits] =
        estimate(placed.device, options.wiring, placed.written, placed.placement, row.conditions, options.calibration,
                 [](const Estimate& sum) { return std::pair(*sum.first_family, sum.first_traits); });
    timings.push_back({&placed.device, placed.written, row.conditions, placed.placement, family, traits,
                       shape_group_of(placed.written, placed.placement)});
  }
  if (timings.empty()) refuse("measured_us: no row has a time above zero, so there is nothing to fit");
  if (unusable > 0)
    tell(options.warn, "left out {} rows without a measured time or without work (first at {})", unusable,
         first_unusable);
  if (too_fast > 0) {
    tell(options.warn,
         "{} of {} times are faster than the floor, which no fit can follow; check their unit, dtype and cache",
         too_fast, timings.size());
  }
  return timings;
}

}  // namespace roofline::detail
