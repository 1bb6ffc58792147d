#pragma once

#include <roofline/predict/kernel.hpp>

namespace roofline::detail {

/// A kernel that streams over its operands.
struct Sweep {
  Trait sort = Trait::elementwise;  ///< from `elementwise` to `softmax`
  double rows = 0;
  double cols = 0;
  double element_bytes = 0;
  double effort = 1;       ///< against the forward pass
  double second_pass = 0;  ///< bytes that must be read again after a sum over the whole tensor
};

inline double cycles_per_element(const Constants& c, Trait sort) {
  switch (sort) {
    case Trait::activation: return c.activation_cycles;
    case Trait::gated: return c.gated_cycles;
    case Trait::layernorm: return c.layernorm_cycles;
    case Trait::rmsnorm: return c.rmsnorm_cycles;
    case Trait::softmax: return c.softmax_cycles;
    default: return 0;
  }
}

/// The time that the SMs need. Elementwise kernels spread over all of them; the others give a row to a block.
inline double sweep_sm_us(const Machine& m, const Constants& c, const Sweep& s, double misses) {
  const double cycles = s.effort * cycles_per_element(c, s.sort) * (1 + c.miss_slowdown * misses);
  if (s.sort == Trait::elementwise || s.sort == Trait::activation) return s.rows * s.cols * cycles / (m.sms * m.mhz);
  const bool unaligned = std::fmod(s.cols * s.element_bytes, 16) != 0;
  // A layer norm's blocks are narrow, so an SM needs several rows to be busy. The others have 1024
  // threads, which short rows share.
  const bool narrow = s.sort == Trait::layernorm;
  const double cols = narrow || s.cols <= 1024 ? s.cols : (s.cols + 1024 * std::ceil(s.cols / 1024)) / 2;
  const double row_cycles =
      cols * cycles / (unaligned ? c.unaligned_share : 1) + c.row_cycles * std::min(1.0, s.cols / 1024);
  return overlapped(2, s.rows / m.sms, narrow ? c.layernorm_waves : 1.25) * row_cycles / m.mhz;
}

/// A norm reads its row twice and a softmax three times: from DRAM, once the rows in flight outgrow the caches.
inline double long_row_bytes(const Machine& m, const Constants& c, const Sweep& s) {
  const bool is_softmax = s.sort == Trait::softmax;
  if (!is_softmax && s.sort != Trait::layernorm && s.sort != Trait::rmsnorm) return 0;
  const double row_bytes = s.cols * s.element_bytes;
  const double in_flight =
      std::min(s.rows, m.sms * (is_softmax ? c.softmax_rows_per_sm : c.norm_rows_per_sm)) * row_bytes;
  const double room = m.l2_bytes + m.sms * m.device.l1.size.value();
  return (is_softmax ? 2 : 1) * s.rows * row_bytes / (1 + squared(squared(room / in_flight)));
}

inline Kernel sweep_kernel(const Machine& m, const Fitted& fitted, const Sweep& s, const Work& work) {
  const Constants& c = fitted.constants;
  constexpr double pipe_share = 0.7;  // assumed: it matters only for work far denser than the measured ops

  // Of a warm working set too large for L2, the part written last is still there.
  const double bytes = work.bytes[Level::dram].value();
  const double missed = std::max(0.0, miss_share(m, c, bytes) * bytes - (m.warm ? c.l2_kept_share * m.l2_bytes : 0));
  const double misses = bytes > 0 ? missed / bytes : 0;
  const double again = long_row_bytes(m, c, s);

  Kernel kernel;
  kernel.bytes[Level::dram] = missed + misses * again + std::max(0.0, s.second_pass - c.l2_fit_share * m.l2_bytes);
  kernel.bytes[Level::l2] = std::max(work.bytes[Level::l2].value(), bytes) + misses * again + s.second_pass;
  kernel.bytes[Level::l1] = std::max(work.bytes[Level::l1].value(), kernel.bytes[Level::l2]);

  const Device& device = m.device;
  const double vector_us = in_us(work.flops[Pipe::vector] / vector_peak(device, work.dtype)) / pipe_share;
  kernel.wait_us[Limiter::vector] = std::max(sweep_sm_us(m, c, s, misses), vector_us);
  kernel.wait_us[Limiter::sfu] = in_us(time_at(work.flops[Pipe::sfu], sfu_peak(device))) / pipe_share;
  kernel.wait_us[Limiter::l1] = in_us(time_at(Bytes(kernel.bytes[Level::l1]), bandwidth(device, Level::l1)));
  kernel.wait_us[Limiter::l2] = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  kernel.wait_us[Limiter::dram] = kernel.bytes[Level::dram] / (m.dram_rate * c.dram_share);
  const double sm_us =
      std::max({kernel.wait_us[Limiter::vector], kernel.wait_us[Limiter::sfu], kernel.wait_us[Limiter::l1]});
  kernel.busy_us =
      overlapped(c.overlap, sm_us, overlapped(10, kernel.wait_us[Limiter::dram], kernel.wait_us[Limiter::l2]));
  kernel.launch_us = launch_us(m, c);
  if (m.timing == Timing::eager) {
    // The host returns from the call while the kernel runs, so only a short kernel waits for it.
    kernel.launch_us += well_overlapped(kernel.busy_us, c.return_us) - kernel.busy_us;
    if (s.sort == Trait::layernorm) kernel.launch_us += c.layernorm_dispatch_us;
  }
  return kernel;
}

}  // namespace roofline::detail
