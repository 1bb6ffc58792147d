#pragma once

#include <roofline/predict/kernel.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct ExpertConstants {
  ROOFLINE_CONSTANT(kernel_us, 4, 0.5, 60, "the fixed cost of both products");
  ROOFLINE_CONSTANT(graph_us, 2, 0.1, 30, "what a CUDA graph adds to the kernels' own durations");
  ROOFLINE_CONSTANT(dispatch_us, 44, 1, 400, "what the host's dispatch adds, in eager timing");
  ROOFLINE_CONSTANT(routing_us, 8, 0.5, 60, "the fixed cost of choosing, sorting and summing");
  ROOFLINE_CONSTANT(peak_share, 0.65, 0.05, 1, "the attainable share of the arithmetic roof");
  ROOFLINE_CONSTANT(dram_share, 0.85, 0.1, 0.98, "the attainable share of DRAM's bandwidth");
  ROOFLINE_CONSTANT(l2_fit_share, 0.6, 0.05, 1.25, "the share of L2 that a warm working set can fill");
  ROOFLINE_CONSTANT(overlap, 3, 1, 12, "p in (a^p + b^p)^(1/p), which joins two resources' times");
  ROOFLINE_CONSTANT(tile_rows, 128, 8, 512, "the rows of the largest tile, half of which each expert wastes");
  ROOFLINE_CONSTANT(weight_cycles, 0.02, 0.001, 1, "SM cycles to load one byte of a weight");
  ROOFLINE_CONSTANT(widen_cycles, 0.01, 0.0002, 1, "SM cycles to widen one narrow weight");
  ROOFLINE_CONSTANT(widened_share, 0.8, 0.1, 1.2, "the rate on weights that must be widened");
  ROOFLINE_CONSTANT(block_scale_share, 0.8, 0.1, 1.2, "the rate where sums are rescaled after every 128 elements");
  ROOFLINE_CONSTANT(four_bit_share, 0.8, 0.1, 1.2, "the factor on the attainable share, in 4 bits");
  ROOFLINE_CONSTANT(step_cycles, 2, 0.05, 50, "the least time for one element along k");
  ROOFLINE_CONSTANT(store_cycles, 0.05, 0.001, 2, "SM cycles to finish and store one result");
  ROOFLINE_CONSTANT(row_passes, 2, 0.05, 12, "passes over the rows that this GPU's experts get");
  ROOFLINE_CONSTANT(token_passes, 2, 0.05, 12, "passes over all tokens, to cast and to sum them");
  ROOFLINE_CONSTANT(choice_passes, 0.2, 0.002, 6, "passes over a row for each choice, whichever GPU has its expert");
  ROOFLINE_CONSTANT(choice_cycles, 30, 0.5, 3000, "SM cycles to make and sort one choice");
  ROOFLINE_CONSTANT(skew_gain, 1, 0.2, 2.5, "scales how far the busiest GPU's load exceeds the mean");
};

/// Grouped products, and for a whole layer what surrounds them.
struct ExpertShape {
  double rows = 0;
  double active = 0;   ///< experts that get any
  double weights = 0;  ///< elements of one expert
  double weight_bytes = 0;
  double depth = 0;    ///< the products' lengths along k, added up
  double columns = 0;  ///< their results for each row
  double bytes = 0;    ///< unavoidable traffic beside the weights
  double products = 2;
  bool widens = false;
  bool has_block_scales = false;
  bool is_four_bit = false;

  double local_experts = 0;
  double excess = 0;  ///< of the busiest GPU's rows, as a share of the mean

  double tokens = 0;  ///< 0 for the products alone
  double choices = 0;
  double token_bytes = 0;
};

/// Each active expert's weights stream past its rows, which are padded to a tile that suits their number.
inline KernelTime experts_time(const Machine& m, const Tuning& tuning, const ExpertShape& s) {
  const auto c = constants_in<ExpertConstants>(tuning.fitted.constants);
  const LibraryFactors<>& library = tuning.library;
  const double skew = 1 + c.skew_gain * s.excess;
  const double rows = std::min(s.rows * skew, std::max(s.choices, s.rows));
  // The busiest GPU also reaches more of its experts, as far as it has any left.
  const double active =
      std::max(1.0, s.active + (1 - s.active / s.local_experts) * std::min(s.active * (skew - 1), s.local_experts));
  const double each = std::max(rows / active, 1.0);
  const double padded_rows = active * (each + 1 / (1 / (8 + each) + 2 / c.tile_rows));

  const double share =
      m.attained(c.peak_share * (s.widens ? c.widened_share : 1) * (s.has_block_scales ? c.block_scale_share : 1) *
                 (s.is_four_bit ? c.four_bit_share : 1));
  const double arithmetic_us =
      2 * padded_rows * s.weights / (m.matmul_rate * m.sms * share_with(library.main_loop, share));
  const double loading_us = library.memory * active *
                            (s.weight_bytes * c.weight_cycles + (s.widens ? s.weights * c.widen_cycles : 0)) /
                            (m.sms * m.mhz);
  const double storing_us = library.block * padded_rows * s.columns * c.store_cycles / (m.sms * m.mhz);
  const double one_block_us = library.block * s.depth * c.step_cycles / m.mhz;
  const double sm_us = overlapped(2, overlapped(c.overlap, arithmetic_us + storing_us, loading_us), one_block_us);

  const double bytes = active * s.weight_bytes + s.bytes;
  const double moved =
      library.helpers * s.token_bytes * (c.row_passes * rows + c.token_passes * s.tokens + c.choice_passes * s.choices);
  KernelTime kernel;
  kernel.bytes = {bytes + moved, bytes + moved, miss_share(m, c, bytes) * bytes};
  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * share_with(library.memory, c.dram_share));
  const double around_us = moved / m.dram_rate + s.choices * c.choice_cycles / (m.sms * m.mhz);
  kernel.busy_us = overlapped(c.overlap, sm_us, dram_us) + around_us;
  kernel.launch_us = launch_us(m, c, library) * s.products / 2 + (s.tokens > 0 ? library.fixed * c.routing_us : 0);
  kernel.wait_us[m.matmul_limiter()] = arithmetic_us;
  kernel.wait_us[Limiter::dram] = std::max(dram_us, loading_us) + around_us;
  kernel.wait_us[Limiter::launch] = one_block_us;
  return kernel;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
