#pragma once

#include <roofline/predict/kernel.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct GemmConstants {
  ROOFLINE_CONSTANT(kernel_us, 2, 0.5, 60, "a kernel's fixed cost");
  ROOFLINE_CONSTANT(graph_us, 0.7, 0.1, 30, "what a CUDA graph adds to a kernel's own duration");
  ROOFLINE_CONSTANT(dispatch_us, 22, 1, 300, "what the host's dispatch adds, in eager timing");
  ROOFLINE_CONSTANT(first_miss_us, 1, 0.05, 6, "what data that start in DRAM add to the fixed cost");
  ROOFLINE_CONSTANT(peak_share, 0.9, 0.1, 1, "the attainable share of the arithmetic roof");
  ROOFLINE_CONSTANT(dram_share, 0.85, 0.1, 0.98, "the attainable share of DRAM's bandwidth");
  ROOFLINE_CONSTANT(l2_share, 0.8, 0.1, 1, "the attainable share of L2's bandwidth");
  ROOFLINE_CONSTANT(l2_fit_share, 0.6, 0.05, 1.25, "the share of L2 that a warm working set can fill");
  ROOFLINE_CONSTANT(overlap, 3, 1, 12, "p in (a^p + b^p)^(1/p), which joins two resources' times");
  ROOFLINE_CONSTANT(sustained_mhz, 1400, 200, 4000, "the clock of a long kernel at 4 watts for each SM");
  ROOFLINE_CONSTANT(power_exponent, 0.5, 0.3, 1, "how that clock grows with the watts");
  ROOFLINE_CONSTANT(throttle_after_us, 500, 10, 1e5, "how long a kernel runs before it meets the power limit");
  ROOFLINE_CONSTANT(load_bytes_per_cycle, 40, 4, 128, "how fast one SM loads");
  ROOFLINE_CONSTANT(store_bytes_per_cycle, 32, 2, 256, "how fast one SM stores");
  ROOFLINE_CONSTANT(block_cycles, 500, 20, 20000, "the cost of starting and ending a block");
  ROOFLINE_CONSTANT(step_cycles, 2, 0.1, 50, "the least time for one element along k");
  ROOFLINE_CONSTANT(split_us, 2, 0.2, 60, "the cost of summing a split, beside its traffic");
  ROOFLINE_CONSTANT(last_wave_share, 0.7, 0.1, 1, "the share of a partly filled last wave that is lost");
  ROOFLINE_CONSTANT(unaligned_share, 0.65, 0.05, 1, "the arithmetic's rate on rows that are no multiple of 16 bytes");
  ROOFLINE_CONSTANT(batched_padding, 0.1, 0.01, 1, "how far a batched kernel pads small tiles to 128 x 128");
  ROOFLINE_CONSTANT(batched_dispatch_share, 0.8, 0.2, 1, "a batched call's share of the usual dispatch");
  ROOFLINE_CONSTANT(card_clock_gain, 1.05, 0.9, 1.15, "a graphics card's real clock over its rated one");
  ROOFLINE_CONSTANT(card_dram_gain, 1.1, 0.8, 1.3, "what a graphics card gains in DRAM by running without ECC");
  ROOFLINE_CONSTANT(widen_cycles, 0.02, 0.0005, 1, "SM cycles to widen one narrow weight for a tile");
  ROOFLINE_CONSTANT(block_scale_share, 0.9, 0.3, 1, "the rate where sums are rescaled after every 128 elements");
  ROOFLINE_CONSTANT(cast_us, 2, 0.3, 20, "the fixed cost of casting the input");
  ROOFLINE_CONSTANT(cast_passes, 1.2, 0.3, 8, "that cast's time, in passes over its bytes");
  ROOFLINE_CONSTANT(cast_cycles, 0.1, 0.005, 5, "its cycles for each element of one row");
  ROOFLINE_CONSTANT(narrow_load_cycles, 0.28, 0.02, 2, "SM cycles for each load or store of such rows");
  ROOFLINE_CONSTANT(thin_result_cycles, 20, 1, 500, "SM cycles for each result of a thin product without tiles");
  ROOFLINE_CONSTANT(thin_dram_share, 0.7, 0.1, 1, "its share of the usual rate of DRAM");
  ROOFLINE_CONSTANT(gemv_dram_share, 0.7, 0.1, 1, "the same for one row, which has a kernel of its own");
};

/// Any matrix product: a GEMM, one of its gradients, or a convolution as an implicit GEMM.
struct Product {
  double batch = 1;
  double m = 0;
  double n = 0;
  double k = 0;
  double a_bytes = 0;  ///< of one element of each matrix
  double b_bytes = 0;
  double c_bytes = 0;
  double bytes = 0;         ///< unavoidable traffic
  double speedup = 1;       ///< of the arithmetic, against a dense GEMM
  double misalignment = 0;  ///< the narrow loads for each element; 0 if the rows allow wide ones
  bool widens = false;      ///< the weights are narrower than the arithmetic
  bool has_block_scales = false;
  bool has_tokens_across = false;  ///< n counts tokens, as m does, and is evened out in the same way
  bool may_split = true;           ///< its sum among blocks
  bool runs_down_columns = false;  ///< the blocks take one column of tiles after another
  double a_stored_share = 1;       ///< under 1 where the taps of a convolution read the same input
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
