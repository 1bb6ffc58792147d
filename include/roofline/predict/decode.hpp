#pragma once

#include <roofline/predict/attention.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct DecodeConstants {
  ROOFLINE_CONSTANT(kernel_us, 3, 1, 20, "a kernel's fixed cost");
  ROOFLINE_CONSTANT(graph_us, 6, 0.1, 30, "what a CUDA graph adds to a kernel's own duration");
  ROOFLINE_CONSTANT(dispatch_us, 22, 1, 200, "what the host's dispatch adds, in eager timing");
  ROOFLINE_CONSTANT(first_miss_us, 2, 0.05, 10, "what data that start in DRAM add to the fixed cost");
  ROOFLINE_CONSTANT(dram_share, 0.9, 0.1, 0.95, "the attainable share of DRAM's bandwidth");
  ROOFLINE_CONSTANT(l2_share, 0.8, 0.1, 1, "the attainable share of L2's bandwidth");
  ROOFLINE_CONSTANT(l2_fit_share, 0.6, 0.05, 1.25, "the share of L2 that a warm working set can fill");
  ROOFLINE_CONSTANT(overlap, 3, 1, 12, "p in (a^p + b^p)^(1/p), which joins two resources' times");
  ROOFLINE_CONSTANT(load_bytes_per_cycle, 30, 2, 128, "how fast one SM loads");
  ROOFLINE_CONSTANT(block_cycles, 2000, 20, 20000, "the cost of starting and ending a block");
  ROOFLINE_CONSTANT(split_us, 2, 0.05, 20, "the cost of summing a split, beside its traffic");
  ROOFLINE_CONSTANT(last_wave_share, 0.7, 0.1, 1, "the share of a partly filled last wave that is lost");
  ROOFLINE_CONSTANT(blocks_per_sm, 1.3, 0.5, 4, "keys are split until each SM has this many blocks");
  ROOFLINE_CONSTANT(most_splits, 64, 2, 256, "the most splits of one key head");
  ROOFLINE_CONSTANT(most_mha_splits, 16, 1, 256, "the same in FlashAttention 2, where it cannot pack a group");
  ROOFLINE_CONSTANT(split_keys, 200, 32, 4096, "the fewest keys in a split");
  ROOFLINE_CONSTANT(least_keys, 64, 8, 256, "the shortest tile of keys");
  ROOFLINE_CONSTANT(key_cycles, 1.5, 0.05, 50, "the cost of a key, beside loading it");
  ROOFLINE_CONSTANT(head_cycles, 50, 0.5, 2000, "a block's cost for each query head");
  ROOFLINE_CONSTANT(grouping_cycles, 500, 5, 20000, "a block's cost for gathering a group's heads");
  ROOFLINE_CONSTANT(combine_us, 0.1, 0.001, 2, "the cost of each further split");
  ROOFLINE_CONSTANT(peak_share, 0.6, 0.1, 1,
                    "the attainable share of the arithmetic roof, where many heads share a key");
  ROOFLINE_CONSTANT(widen_cycles, 1, 0.02, 30, "what widening a narrow key adds to its cost");
  ROOFLINE_CONSTANT(append_us, 2, 0.1, 10, "the fixed cost of writing to a cache");
};

/// The query rows that share one pass over the keys. Some libraries take only 16 of the wide ones of latent attention.
inline double tile_rows(const Machine& m, const AttentionShape& h) {
  const KernelLibrary library = m.conditions.library;
  const bool is_generated =
      (library == KernelLibrary::trtllm || library == KernelLibrary::trtllm_gen) && m.architecture.name == "blackwell";
  return h.width > 1024 && (library == KernelLibrary::triton || (is_generated && h.group <= 32)) ? 16 : 64;
}

/// Each block streams one key head's cache past its queries. Too few of them split the keys.
inline KernelTime decode_time(const Machine& m, const Tuning& tuning, const AttentionShape& h) {
  const auto c = constants_in<DecodeConstants>(tuning.fitted.constants);
  const LibraryFactors<>& library = tuning.library;
  // FlashAttention 2 gives each query head its own block, and hardly splits the keys, unless it can pack a group.
  const bool is_unpacked = m.conditions.library == KernelLibrary::fa2 && (h.group == 1 || h.has_window);
  const double all_rows = h.group * h.queries;
  const double tile = is_unpacked ? std::min(h.queries, 64.0) : tile_rows(m, h);
  const double rows = std::min(all_rows, tile);
  const double streams = h.batch * h.kv_heads * tiles_over(all_rows, tile, h.group);
  const double split_limit = std::min(is_unpacked ? c.most_mha_splits : c.most_splits, h.keys / c.split_keys);
  const double splits = std::clamp(c.blocks_per_sm * m.sms / streams, 1.0, std::max(1.0, split_limit));
  const double keys = std::max(h.keys / splits, c.least_keys * 256 / h.width);
  const double rounds = waves(m, c, streams * splits);

  const double load_us = library.main_loop * rounds * keys *
                         (h.key_bytes / c.load_bytes_per_cycle + c.key_cycles + (h.widens ? c.widen_cycles : 0)) /
                         m.mhz;
  const double matmul_us = rounds * (h.keys / splits) * 2 * rows * h.width /
                           (m.matmul_rate * share_with(library.main_loop, m.attained(c.peak_share)));
  const double grouping = h.group > 1 && !is_unpacked ? c.grouping_cycles * std::min(1.0, streams / m.sms) : 0;
  const double ends_us =
      library.block * rounds * (c.block_cycles + c.head_cycles * rows * h.width / 256 + grouping) / m.mhz;

  KernelTime kernel;
  const double misses = miss_share(m, c, h.bytes);
  kernel.bytes[Level::dram] = misses * h.bytes;
  kernel.bytes[Level::l2] = h.bytes + (streams - h.batch * h.kv_heads) * h.keys * h.key_bytes;
  kernel.bytes[Level::l1] = kernel.bytes[Level::l2];
  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * share_with(library.memory, c.dram_share));
  const double l2_us = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  const double combine_us = library.helpers * (std::min(splits - 1, 1.0) * c.split_us + (splits - 1) * c.combine_us);
  kernel.busy_us = overlapped(c.overlap, std::max(load_us, matmul_us) + ends_us, dram_us, l2_us) + combine_us;
  // The cost of starting from DRAM was timed only on caches too large for L2. A small one pays about a latency.
  const double ramp = std::clamp(2 * h.bytes / std::max(m.l2_bytes, 1.0), 0.15, 1.0);
  kernel.launch_us = launch_us(m, c, library) + misses * ramp * c.first_miss_us + (appends(m, h) ? c.append_us : 0);
  kernel.tiling = {rows, std::round(h.keys / splits), std::round(splits), streams * splits / m.sms};
  kernel.wait_us[m.matmul_limiter()] = matmul_us;
  kernel.wait_us[Limiter::l2] = l2_us;
  kernel.wait_us[Limiter::dram] = dram_us;
  // An SM that waits for its loads waits for wherever they come from.
  double& source = kernel.wait_us[misses > 0.5 ? Limiter::dram : Limiter::l2];
  source = std::max(source, load_us);
  kernel.wait_us[Limiter::launch] = ends_us + combine_us;
  return kernel;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
