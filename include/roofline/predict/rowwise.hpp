#pragma once

#include <roofline/predict/kernel.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct RowwiseConstants {
  ROOFLINE_CONSTANT(kernel_us, 2.5, 0.5, 20, "a kernel's fixed cost");
  ROOFLINE_CONSTANT(graph_us, 0.7, 0.1, 30, "what a CUDA graph adds to a kernel's own duration");
  ROOFLINE_CONSTANT(dispatch_us, 22, 1, 200, "what the host's dispatch adds, in eager timing");
  ROOFLINE_CONSTANT(layernorm_dispatch_us, 18, 0.2, 100, "what a layer norm adds to the dispatch");
  ROOFLINE_CONSTANT(dram_share, 0.88, 0.1, 0.95, "the attainable share of DRAM's bandwidth");
  ROOFLINE_CONSTANT(l2_share, 0.6, 0.1, 1, "the attainable share of L2's bandwidth");
  ROOFLINE_CONSTANT(l2_fit_share, 0.6, 0.05, 1.25, "the share of L2 that a warm working set can fill");
  ROOFLINE_CONSTANT(l2_kept_share, 0.2, 0.01, 1, "the share of L2 that still holds a working set too large for it");
  ROOFLINE_CONSTANT(overlap, 4, 1, 12, "p in (a^p + b^p)^(1/p), which joins two resources' times");
  ROOFLINE_CONSTANT(activation_cycles, 0.3, 0.02, 8, "SM cycles for each element of an activation");
  ROOFLINE_CONSTANT(gated_cycles, 0.5, 0.02, 8, "the same for a gated activation");
  ROOFLINE_CONSTANT(layernorm_cycles, 0.4, 0.02, 8, "the same for a layer norm");
  ROOFLINE_CONSTANT(rmsnorm_cycles, 0.12, 0.02, 8, "the same for an RMS norm");
  ROOFLINE_CONSTANT(softmax_cycles, 0.6, 0.02, 8, "the same for a softmax");
  ROOFLINE_CONSTANT(row_cycles, 200, 5, 10000, "a row's fixed cost");
  ROOFLINE_CONSTANT(return_us, 5, 0.2, 60, "host time after the launch, which a long kernel hides");
  ROOFLINE_CONSTANT(miss_slowdown, 0.3, 0.01, 3, "how much slower those cycles are on data from DRAM");
  ROOFLINE_CONSTANT(norm_rows_per_sm, 16, 1, 64, "a norm's rows in flight");
  ROOFLINE_CONSTANT(softmax_rows_per_sm, 5, 1, 64, "a softmax's rows in flight");
  ROOFLINE_CONSTANT(unaligned_share, 0.6, 0.2, 1, "the rate on rows that are no multiple of 16 bytes");
  ROOFLINE_CONSTANT(layernorm_waves, 4, 1, 16, "the rows that keep an SM busy in a layer norm");
  ROOFLINE_CONSTANT(cast_cycles, 0.2, 0.02, 8, "SM cycles for each element of a cast");
  ROOFLINE_CONSTANT(strided_cycles, 0.75, 0.02, 8, "SM cycles for each element whose address must be worked out");
  ROOFLINE_CONSTANT(reduction_cycles, 0.2, 0.01, 8, "SM cycles for each element of a reduction");
  ROOFLINE_CONSTANT(reduction_us, 7, 0.1, 30, "what a long sum adds to the fixed cost");
  ROOFLINE_CONSTANT(batchnorm_cycles, 0.5, 0.02, 8, "SM cycles for each element of a batch norm");
  ROOFLINE_CONSTANT(norm_backward_cost, 2, 0.3, 8,
                    "a layer norm's backward pass against its forward pass, for each matrix");
  ROOFLINE_CONSTANT(elementwise_cycles, 0.05, 0.005, 8, "SM cycles for each element of a sum, a product or a copy");
  ROOFLINE_CONSTANT(reduction_row_cycles, 10, 1, 3000, "what each result of a reduction costs");
  ROOFLINE_CONSTANT(l2_left_share, 0.9, 0.1, 1, "the share of L2 that the kernels around a profiled one leave to it");
  ROOFLINE_CONSTANT(card_dram_share, 0.92, 0.1, 0.95,
                    "the attainable share of a graphics card's DRAM, which has no ECC");
  ROOFLINE_CONSTANT(strided_us, 1, 0.05, 10,
                    "what a thread's loads, one after another, add to such a kernel's fixed cost");
};

/// A kernel that streams over its operands.
struct Sweep {
  Work work;
  Trait sort = Trait::elementwise;  ///< from `elementwise` to `cast`, or `reduction` or `batchnorm`
  double rows = 0;
  double cols = 0;
  double element_bytes = 0;  ///< 0 for rows that are taken to be aligned
  double effort = 1;         ///< against the forward pass
  double second_pass = 0;    ///< bytes that must be read again after a sum over the whole tensor
  double strided = 0;        ///< elements whose addresses must be worked out one by one
};

/// The special function units have no fp64, so an exp in that type is a polynomial on the vector units. An A100 counts
/// this many FLOPs for it in a long softmax.
constexpr Flops emulated_flops(const Work& work) {
  return work.dtype == DType::fp64 ? 29 * work.flops[Pipe::sfu] : Flops();
}

inline double cycles_per_element(const RowwiseConstants<>& c, Trait sort) {
  switch (sort) {
    case Trait::activation: return c.activation_cycles;
    case Trait::gated: return c.gated_cycles;
    case Trait::layernorm: return c.layernorm_cycles;
    case Trait::rmsnorm: return c.rmsnorm_cycles;
    case Trait::softmax: return c.softmax_cycles;
    case Trait::cast: return c.cast_cycles;
    case Trait::reduction: return c.reduction_cycles;
    case Trait::batchnorm: return c.batchnorm_cycles;
    default: return c.elementwise_cycles;
  }
}

/// The time that the SMs need. Elementwise kernels spread over all of them; the others give a row to a block.
inline double sweep_sm_us(const Machine& m, const RowwiseConstants<>& c, const LibraryFactors<>& library,
                          const Sweep& s, double misses) {
  const bool sums_weights_apart = s.sort == Trait::layernorm && s.effort > 1;
  const double effort = library.main_loop * s.effort * (sums_weights_apart ? c.norm_backward_cost : 1);
  const double cycles = effort * cycles_per_element(c, s.sort) * (1 + c.miss_slowdown * misses);
  if (s.sort == Trait::elementwise || s.sort == Trait::activation) return s.rows * s.cols * cycles / (m.sms * m.mhz);
  if (s.sort == Trait::reduction)
    return s.rows * (s.cols * cycles + c.reduction_row_cycles * std::min(1.0, s.cols / 32)) / (m.sms * m.mhz);
  // A batch norm gives a channel to a block, or to a few, unless the channels are last.
  if (s.sort == Trait::batchnorm)
    return overlapped(2, s.rows / m.sms, m.conditions.contiguous ? 0.5 : 0) * s.cols * cycles / m.mhz;
  const bool unaligned = s.element_bytes > 0 && std::fmod(s.cols * std::max(s.element_bytes, 1.0), 16) != 0;
  // A layer norm's blocks are narrow, so an SM needs several rows to be busy. The others have 1024
  // threads, which short rows share.
  const bool narrow = s.sort == Trait::layernorm;
  const double cols = narrow || s.cols <= 1024 ? s.cols : (s.cols + 1024 * std::ceil(s.cols / 1024)) / 2;
  const double row_cycles =
      cols * cycles / (unaligned ? c.unaligned_share : 1) + library.block * c.row_cycles * std::min(1.0, s.cols / 1024);
  return overlapped(2, s.rows / m.sms, narrow ? c.layernorm_waves : 1.25) * row_cycles / m.mhz;
}

/// A norm reads its row twice and a softmax three times: from DRAM, once the rows in flight outgrow the caches.
inline double long_row_bytes(const Machine& m, const RowwiseConstants<>& c, const Sweep& s) {
  const bool is_softmax = s.sort == Trait::softmax;
  if (!is_softmax && s.sort != Trait::layernorm && s.sort != Trait::rmsnorm) return 0;
  const double row_bytes = s.cols * s.element_bytes;
  const double in_flight =
      std::min(s.rows, m.sms * (is_softmax ? c.softmax_rows_per_sm : c.norm_rows_per_sm)) * row_bytes;
  const double room = m.l2_bytes + m.sms * m.device.l1.size.value();
  return (is_softmax ? 2 : 1) * s.rows * row_bytes / (1 + squared(squared(room / in_flight)));
}

inline KernelTime sweep_time(const Machine& m, const Tuning& tuning, const Sweep& s) {
  const Work& work = s.work;
  const auto c = constants_in<RowwiseConstants>(tuning.fitted.constants);
  const LibraryFactors<>& library = tuning.library;
  constexpr double pipe_share = 0.7;  // assumed: it matters only for work far denser than the measured ops

  // Of a warm working set too large for L2, the part written last is still there. A profiled kernel runs among others,
  // whereas a replayed one has L2 to itself.
  const double bytes = work.bytes[Level::dram].value();
  const double left = m.conditions.timing == Timing::kernel ? c.l2_left_share : 1;
  const double kept = m.warm ? left * c.l2_kept_share * m.l2_bytes : 0;
  const double missed = std::max(0.0, miss_share(m, c, bytes / left) * bytes - kept);
  const double misses = bytes > 0 ? missed / bytes : 0;
  const double again = long_row_bytes(m, c, s);

  KernelTime kernel;
  kernel.bytes[Level::dram] = missed + misses * again + std::max(0.0, s.second_pass - c.l2_fit_share * m.l2_bytes);
  kernel.bytes[Level::l2] = std::max(work.bytes[Level::l2].value(), bytes) + misses * again + s.second_pass;
  kernel.bytes[Level::l1] = std::max(work.bytes[Level::l1].value(), kernel.bytes[Level::l2]);

  const Device& device = m.device;
  const double vector_us = in_us(work.flops[Pipe::vector] / vector_peak(device, work.dtype)) / pipe_share;
  kernel.wait_us[Limiter::vector] =
      std::max(well_overlapped(sweep_sm_us(m, c, library, s, misses), s.strided * c.strided_cycles / (m.sms * m.mhz)),
               vector_us) +
      in_us(time_at(emulated_flops(work), vector_peak(device, work.dtype))) / pipe_share;
  kernel.wait_us[Limiter::sfu] = in_us(time_at(work.flops[Pipe::sfu], sfu_peak(device))) / pipe_share;
  kernel.wait_us[Limiter::l1] = in_us(time_at(Bytes(kernel.bytes[Level::l1]), bandwidth(device, Level::l1)));
  kernel.wait_us[Limiter::l2] = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  kernel.wait_us[Limiter::dram] =
      kernel.bytes[Level::dram] /
      (m.dram_rate * share_with(library.memory, m.is_card ? c.card_dram_share : c.dram_share));
  const double sm_us =
      std::max({kernel.wait_us[Limiter::vector], kernel.wait_us[Limiter::sfu], kernel.wait_us[Limiter::l1]});
  kernel.busy_us =
      overlapped(c.overlap, sm_us, overlapped(10, kernel.wait_us[Limiter::dram], kernel.wait_us[Limiter::l2]));
  kernel.launch_us = launch_us(m, c, library) + (s.strided > 0 ? c.strided_us : 0);
  if (s.sort == Trait::reduction || s.sort == Trait::batchnorm)
    kernel.launch_us += c.reduction_us * s.cols / (s.cols + 1024);
  if (m.conditions.timing == Timing::eager) {
    // The host returns from the call while the kernel runs, so only a short kernel waits for it.
    kernel.launch_us += well_overlapped(kernel.busy_us, c.return_us) - kernel.busy_us;
    if (s.sort == Trait::layernorm) kernel.launch_us += c.layernorm_dispatch_us;
  }
  return kernel;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
