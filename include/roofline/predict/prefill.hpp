#pragma once

#include <roofline/predict/attention.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct PrefillConstants {
  ROOFLINE_CONSTANT(kernel_us, 3, 1, 20, "a kernel's fixed cost");
  ROOFLINE_CONSTANT(graph_us, 6, 0.1, 30, "what a CUDA graph adds to a kernel's own duration");
  ROOFLINE_CONSTANT(dispatch_us, 22, 1, 200, "what the host's dispatch adds, in eager timing");
  ROOFLINE_CONSTANT(peak_share, 0.8, 0.1, 1, "the attainable share of the arithmetic roof");
  ROOFLINE_CONSTANT(dram_share, 0.8, 0.1, 0.98, "the attainable share of DRAM's bandwidth");
  ROOFLINE_CONSTANT(l2_fit_share, 0.6, 0.05, 1.25, "the share of L2 that a warm working set can fill");
  ROOFLINE_CONSTANT(overlap, 2, 1, 12, "p in (a^p + b^p)^(1/p), which joins two resources' times");
  ROOFLINE_CONSTANT(sustained_mhz, 1400, 200, 4000, "the clock of a long kernel at 4 watts for each SM");
  ROOFLINE_CONSTANT(power_exponent, 0.5, 0.3, 1, "how that clock grows with the watts");
  ROOFLINE_CONSTANT(throttle_after_us, 2000, 10, 1e5, "how long a kernel runs before it meets the power limit");
  ROOFLINE_CONSTANT(store_bytes_per_cycle, 64, 2, 256, "how fast one SM stores");
  ROOFLINE_CONSTANT(block_cycles, 3000, 20, 40000, "the cost of starting and ending a block");
  ROOFLINE_CONSTANT(softmax_cost, 0.6, 0.1, 8, "scales the SFU and vector time of a query-key pair");
  ROOFLINE_CONSTANT(softmax_overlap, 2, 1, 12, "p for the softmax and the products");
  ROOFLINE_CONSTANT(wide_head_share, 1, 0.3, 1.3, "the rate at head sizes above 128");
  ROOFLINE_CONSTANT(packing, 0.3, 0.01, 1, "how far a group's short sequences share a block");
  ROOFLINE_CONSTANT(least_rows, 64, 8, 128, "the fewest of its 128 queries that a block computes");
  ROOFLINE_CONSTANT(diagonal_keys, 48, 4, 128, "masked keys that each query computes anyway");
  ROOFLINE_CONSTANT(tail_share, 0.6, 0.05, 1, "how late the last SM ends, as a share of the longest block");
  ROOFLINE_CONSTANT(append_passes, 2, 0.1, 8, "passes over new keys and values that go into a cache");
  ROOFLINE_CONSTANT(append_cycles, 100, 1, 2000, "the cost of finding a token's place in that cache");
  ROOFLINE_CONSTANT(backward_share, 0.75, 0.1, 1.2,
                    "the rate of a backward pass, which holds more tiles and sums dQ through memory");
  ROOFLINE_CONSTANT(mask_cost, 2, 0.1, 20, "what a mask from memory adds to the softmax, in multiples of its time");
  ROOFLINE_CONSTANT(eight_bit_share, 0.8, 0.2, 1.2, "the factor on the attainable share, in 8 bits");
  ROOFLINE_CONSTANT(widened_share, 0.8, 0.2, 1.2, "the rate on a cache that must be widened");
  ROOFLINE_CONSTANT(append_us, 2, 0.1, 10, "the fixed cost of writing to a cache");
  ROOFLINE_CONSTANT(head_padding, 0.8, 0.02, 1, "how far a head's size is padded to a multiple of 64");
  ROOFLINE_CONSTANT(masked_backward_share, 0.5, 0.05, 1,
                    "the further factor on a backward pass with a mask from memory");
};

/// Each block takes 128 queries through the keys that they see; on graphics chips, with their small shared memory, 64.
inline KernelTime prefill_time(const Machine& m, const Tuning& tuning, const AttentionShape& h) {
  const auto c = constants_in<PrefillConstants>(tuning.fitted.constants);
  const LibraryFactors<>& library = tuning.library;
  const double tile = m.architecture.line == ChipLine::graphics ? 64 : 128;

  // Short sequences fill a tile only if the kernel packs a group's heads into it.
  const double streams = h.batch * h.kv_heads;
  const double unpacked = streams * h.group * tiles_over(h.queries, tile);
  const double blocks = unpacked + c.packing * (streams * tiles_over(h.queries * h.group, tile, h.group) - unpacked);
  const double rows = std::clamp(streams * h.group * h.queries / blocks, c.least_rows * tile / 128, tile);
  const double most_rows = std::clamp(h.queries, rows, tile);
  const double masked_waste = h.mean_keys < h.keys ? c.diagonal_keys * std::min(h.queries, tile) / tile : 0;
  const double mean_keys = std::max(h.mean_keys + masked_waste, 64.0);

  const double pairs = streams * h.group * h.queries * h.mean_keys;
  const double dtype_share = (h.element_bytes < 2 ? c.eight_bit_share : 1) * (h.widens ? c.widened_share : 1);
  const double share = m.attained(c.peak_share * dtype_share * (h.width > 256 ? c.wide_head_share : 1));
  const double padded_width = h.width + c.head_padding * (64 * std::ceil(h.width / 64) - h.width);
  const double matmul = h.matmul_flops / pairs * padded_width / h.width / (m.matmul_rate * share);
  // One exp, and about eight instructions that each take a vector lane.
  const double exp_cycles = 1 / (m.device.sm.sfu > 0 ? m.device.sm.sfu : 16);
  const double softmax = c.softmax_cost * (h.has_mask ? 1 + c.mask_cost : 1) *
                         (exp_cycles + 8 / (m.device.sm.vector[DType::fp32] / 2)) / m.mhz;
  const double pair_us = std::max(library.main_loop * overlapped(c.softmax_overlap, matmul, softmax),
                                  matmul * share / share_with(library.main_loop, share)) /
                         (h.backward ? c.backward_share * (h.has_mask ? c.masked_backward_share : 1) : 1);
  const double ends = library.block * (h.backward ? 2 : 1);
  const double ends_us =
      ends * (c.block_cycles + most_rows * h.width * h.element_bytes / c.store_bytes_per_cycle) / m.mhz;

  // Blocks differ in length, so the SMs finish at different times, and none before the longest block.
  // A few queries against a long cache split its keys over the idle SMs.
  const double splits = std::max(1.0, std::min(m.sms / blocks, h.most_keys / std::max(8 * h.queries, 64.0)));
  const double per_sm = blocks * splits / m.sms;
  const double mean_us = rows * mean_keys / splits * pair_us + ends_us;
  const double longest_us = most_rows * std::max(h.most_keys, mean_keys) / splits * pair_us + ends_us;
  const double sm_us =
      std::max(longest_us, per_sm * mean_us + c.tail_share * longest_us / splits * std::min(1.0, per_sm));

  KernelTime kernel;
  kernel.bytes[Level::dram] = miss_share(m, c, h.bytes) * h.bytes;
  kernel.bytes[Level::l2] = h.bytes + std::max(0.0, blocks * h.mean_keys - streams * h.keys) * h.key_bytes;
  kernel.bytes[Level::l1] = kernel.bytes[Level::l2];
  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * share_with(library.memory, c.dram_share));
  double cool_us = overlapped(c.overlap, sm_us, dram_us);
  if (appends(m, h)) {
    const double tokens = h.batch * h.queries;
    cool_us += library.helpers * (c.append_passes * tokens * h.kv_heads * h.key_bytes / m.dram_rate +
                                  c.append_cycles * tokens / (m.sms * m.mhz));
  }
  // The softmax draws about as much power as 64 more elements of width would.
  kernel.busy_us =
      throttled(m, tuning.fitted, c, cool_us, h.matmul_flops * (1 + 64 / h.width) / (m.matmul_rate * m.sms));
  kernel.launch_us = launch_us(m, c, library) + (appends(m, h) ? c.append_us : 0);
  kernel.tiling = {tile, std::min(h.keys, tile), std::round(splits), per_sm};
  kernel.wait_us[matmul >= softmax ? m.matmul_limiter() : Limiter::sfu] = sm_us;
  kernel.wait_us[Limiter::dram] = dram_us;
  return kernel;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
