#pragma once

// What the time models share. Inside them, times are microseconds and rates are per microsecond,
// so that a clock in MHz is cycles per microsecond.

#include <algorithm>
#include <cmath>
#include <roofline/place.hpp>
#include <roofline/predict/fitted.hpp>
#include <roofline/predict/prediction.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A device, running one dtype under given conditions.
struct Machine {
  Machine(const Device& of_device, DType dtype, const Conditions& of_run)
      : device(of_device),
        conditions(of_run),
        architecture(architecture_of(device)),
        warm(conditions.cache == Cache::warm),
        on_tensor(matmul_pipe(device, dtype) == Pipe::tensor),
        sms(device.sms),
        mhz(in_mhz(device.boost_clock)),
        matmul_mhz(on_tensor ? in_mhz(tensor_clock(device, dtype)) : mhz),
        matmul_rate(per_us(peak(device, dtype)) / sms),
        dram_rate(per_us(bandwidth(device, Level::dram))),
        l2_rate(device.l2.bytes_per_cycle > 0 ? per_us(bandwidth(device, Level::l2))
                                              : assumed_l2_over_dram * dram_rate),
        l2_bytes(largest_cache(device).value()),
        pipe_width(width_of(dtype)),
        is_card(device.category == "consumer" || device.category == "workstation") {}

  /// The pipe's rate against that of the one that was timed, at most 1.
  [[nodiscard]] double width_of(DType dtype) const {
    const Sm& sm = device.sm;
    if (!on_tensor) return dtype == DType::fp64 ? std::min(1.0, 2 * sm.vector[dtype] / sm.vector[DType::fp32]) : 1;
    const double rate = sm.tensor[DType::fp16];
    return rate > 0 && rate < architecture.usual_tensor_rate ? rate / architecture.usual_tensor_rate : 1;
  }

  template <class Rate>
  static double per_us(Rate rate) {
    return rate.value() / 1e6;
  }

  [[nodiscard]] Limiter matmul_limiter() const { return on_tensor ? Limiter::tensor : Limiter::vector; }

  /// A narrowed pipe, such as the tensor cores of GeForce or most fp64 units, is fed by an SM that was built for a
  /// wider one. It stalls less often, and each stall is a smaller part of its time.
  [[nodiscard]] double attained(double share) const { return 1 - (1 - std::min(share, 1.0)) * pipe_width * pipe_width; }

  static constexpr double assumed_l2_over_dram = 3;

  const Device& device;
  const Conditions& conditions;
  Architecture architecture;
  bool warm;
  bool on_tensor;
  double sms;
  double mhz;
  double matmul_mhz;
  double matmul_rate;  ///< of one SM
  double dram_rate;
  double l2_rate;
  double l2_bytes;
  double pipe_width;
  bool is_card;  ///< a graphics card, which runs above its rated clock and without ECC
};

/// What a model says of one kernel.
struct KernelTime {
  double busy_us = 0;
  double launch_us = 0;
  Per<Limiter, double> wait_us{};  ///< what each resource alone would take
  Per<Level, double> bytes{};
  Tiling tiling{};
};

/// What a model is given beside the shape.
struct Tuning {
  const Fitted& fitted;
  const LibraryFactors<>& library;
};

/// The share of a roof that a library reaches, if it takes `slowdown` times as long as one that reaches `share`. No
/// factor takes it to the roof itself, which no kernel was timed to reach.
inline double share_with(double slowdown, double share) { return std::min(share / slowdown, std::max(share, 0.98)); }

inline double squared(double x) { return x * x; }

/// To seven digits, in half the instructions of double precision.
inline double power(double base, double exponent) {
  return exponent == 0.5 ? std::sqrt(base) : std::pow(static_cast<float>(base), static_cast<float>(exponent));
}

/// (a^p + b^p + c^p)^(1/p): the sum at p = 1, nearing the maximum as the parts overlap better.
inline double overlapped(double p, double a, double b, double c = 0) {
  const double longest = std::max({a, b, c});
  if (longest <= 0) return 0;
  const auto part = [&](double x) { return x == longest ? 1 : x == 0 ? 0 : power(x / longest, p); };
  return longest * power(part(a) + part(b) + part(c), 1 / p);
}

/// The same at p = 4, without a call to pow.
inline double well_overlapped(double a, double b, double c = 0) {
  return std::sqrt(std::sqrt(squared(a * a) + squared(b * b) + squared(c * c)));
}

/// std::ceil for a positive number, in a third of the instructions where SSE4.1 cannot be assumed.
inline double rounded_up(double x) {
  if (x >= real(max_size)) return x;
  const double rounded_down = real(static_cast<std::int64_t>(x));
  return rounded_down < x ? rounded_down + 1 : rounded_down;
}

/// The last wave of blocks leaves SMs idle, and too few blocks still take one whole wave.
template <class Constants>
double waves(const Machine& m, const Constants& c, double blocks) {
  const double exact = blocks / m.sms;
  return std::max(1.0, exact + c.last_wave_share * (rounded_up(exact - 1e-9) - exact));
}

/// The share of `bytes` that a cache with this much room loses: next to none until they nearly fill it, and soon all.
inline double overflow_share(double bytes, double room) {
  if (bytes >= 100 * room) return 1;
  const double fill = squared(bytes / room);
  return 1 - 1 / (1 + fill * fill * fill);
}

/// The share of a working set that comes from DRAM.
template <class Constants>
double miss_share(const Machine& m, const Constants& c, double bytes) {
  return m.warm ? overflow_share(bytes, c.l2_fit_share * m.l2_bytes) : 1;
}

template <class Constants>
double launch_us(const Machine& m, const Constants& c, const LibraryFactors<>& library, double dispatch_share = 1) {
  return library.fixed * (c.kernel_us + (m.conditions.timing != Timing::kernel ? c.graph_us : 0)) +
         (m.conditions.timing == Timing::eager ? dispatch_share * c.dispatch_us : 0);
}

/// Stretches a kernel that runs long enough to meet the power limit. The clock that an SM sustains
/// grows as a power of its watts. `arithmetic_us` is what the matrix products take at the full clock.
template <class Constants>
double throttled(const Machine& m, const Fitted& fitted, const Constants& c, double busy_us, double arithmetic_us) {
  if (m.is_card && m.pipe_width < 1) return busy_us;  // its limit is meant for graphics, which keep more of it busy
  if (!(m.device.watts > 0) || busy_us <= c.throttle_after_us / 30) return busy_us;
  // Borrowed constants carry over as a share of the clock, which differs from one process to the next.
  const bool has_kin = fitted.kin.usual_mhz > 0;
  const double scale = has_kin ? m.architecture.usual_mhz / fitted.kin.usual_mhz : 1;
  // Twice the vector lanes draw twice the power in each cycle.
  const double lanes = has_kin && !m.on_tensor ? m.architecture.fp32_lanes / fitted.kin.fp32_lanes : 1;
  const double watts_per_sm = m.device.watts / m.sms / m.pipe_width / lanes;
  const double sustained_mhz = scale * c.sustained_mhz * power(watts_per_sm / 4, c.power_exponent);
  const double stretch = arithmetic_us * m.matmul_mhz / sustained_mhz / busy_us;
  const double hot_us = busy_us * std::sqrt(well_overlapped(1, squared(stretch)));  // p = 8
  return busy_us + (hot_us - busy_us) / (1 + squared(c.throttle_after_us / busy_us));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
