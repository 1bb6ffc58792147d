#pragma once

#include <roofline/predict/kernel.hpp>

namespace roofline::detail {

/// A fused attention op as numbers.
struct Heads {
  Heads(const Attention& op, const Work& work)
      : batch(real(op.batch)),
        kv_heads(real(*op.kv_heads)),
        group(real(op.heads) / kv_heads),
        queries(real(op.q_len)),
        keys(real(Describe<Attention>::keys_read(op))),
        most_keys(op.window > 0 ? std::min(keys, real(op.window) * (op.causal ? 1 : 2)) : keys),
        mean_keys(Describe<Attention>::pairs(op) / queries),
        width(real(op.head_dim + *op.v_head_dim)),
        element_bytes(size_of(op.dtype).value()),
        key_bytes(Describe<Attention>::stored_key_and_value(op).value()),
        bytes(work.bytes[Level::dram].value()),
        matmul_flops(work.matmul_flops().value()),
        backward(op.backward) {}

  double batch;
  double kv_heads;
  double group;  ///< query heads for each key head
  double queries;
  double keys;
  double most_keys;  ///< that one query sees
  double mean_keys;
  double width;  ///< of a key and a value together
  double element_bytes;
  double key_bytes;
  double bytes;
  double matmul_flops;
  bool backward;
};

/// Each block takes 128 queries through the keys that they see.
inline Kernel prefill_kernel(const Machine& m, const Fitted& fitted, const Heads& h) {
  const Constants& c = fitted.constants;
  constexpr double tile = 128;
  constexpr double backward_share = 0.8;  // assumed: it holds more tiles on chip, and adds to dQ through memory

  // Short sequences fill a tile only if the kernel packs a group's heads into it.
  const double streams = h.batch * h.kv_heads;
  const double unpacked = streams * h.group * std::ceil(h.queries / tile);
  const double blocks = unpacked + c.packing * (streams * std::ceil(h.queries * h.group / tile) - unpacked);
  const double rows = std::clamp(streams * h.group * h.queries / blocks, c.least_rows, tile);
  const double masked_waste = h.mean_keys < h.keys ? c.diagonal_keys * std::min(h.queries, tile) / tile : 0;
  const double mean_keys = std::max(h.mean_keys + masked_waste, 64.0);

  const double pairs = streams * h.group * h.queries * h.mean_keys;
  const double share =
      m.attained(c.peak_share * (h.width > 256 ? c.wide_head_share : 1)) * (h.backward ? backward_share : 1);
  const double matmul = h.matmul_flops / pairs / (m.matmul_rate * share);
  // One exp, and about eight instructions that each take a vector lane.
  const double exp_cycles = 1 / (m.device.sm.sfu > 0 ? m.device.sm.sfu : 16);
  const double softmax = c.softmax_cost * (exp_cycles + 8 / (m.device.sm.vector[DType::fp32] / 2)) / m.mhz;
  const double pair_us = overlapped(c.softmax_overlap, matmul, softmax);
  const double ends = h.backward ? 2 : 1;
  const double ends_us = ends * (c.block_cycles + rows * h.width * h.element_bytes / c.store_bytes_per_cycle) / m.mhz;

  // Blocks differ in length, so the SMs finish at different times, and none before the longest block.
  // A few queries against a long cache split its keys over the idle SMs.
  const double splits = std::max(1.0, std::min(m.sms / blocks, h.most_keys / (8 * h.queries)));
  const double per_sm = blocks * splits / m.sms;
  const double mean_us = rows * mean_keys / splits * pair_us + ends_us;
  const double longest_us = std::max(mean_us, rows * h.most_keys / splits * pair_us + ends_us);
  const double sm_us =
      std::max(longest_us, per_sm * mean_us + c.tail_share * longest_us / splits * std::min(1.0, per_sm));

  Kernel kernel;
  kernel.bytes[Level::dram] = miss_share(m, c, h.bytes) * h.bytes;
  kernel.bytes[Level::l2] = h.bytes + std::max(0.0, blocks * h.mean_keys - streams * h.keys) * h.key_bytes;
  kernel.bytes[Level::l1] = kernel.bytes[Level::l2];
  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * c.dram_share);
  double cool_us = overlapped(c.overlap, sm_us, dram_us);
  if (m.timing != Timing::kernel && !h.backward) {
    // A timed call, unlike the kernel alone, also appends the new keys and values to a paged cache.
    const double tokens = h.batch * h.queries;
    cool_us +=
        c.append_passes * tokens * h.kv_heads * h.key_bytes / m.dram_rate + c.append_cycles * tokens / (m.sms * m.mhz);
  }
  // The softmax draws about as much power as 64 more elements of width would.
  kernel.busy_us = throttled(m, fitted, cool_us, h.matmul_flops * (1 + 64 / h.width) / (m.matmul_rate * m.sms));
  kernel.launch_us = launch_us(m, c);
  kernel.wait_us[matmul >= softmax ? m.matmul_limiter() : Limiter::sfu] = sm_us;
  kernel.wait_us[Limiter::dram] = dram_us;
  return kernel;
}

/// Each block streams one key head's cache past its queries. Too few of them split the keys.
inline Kernel decode_kernel(const Machine& m, const Fitted& fitted, const Heads& h) {
  const Constants& c = fitted.constants;
  constexpr double tile = 64;
  constexpr double matmul_share = 0.6;  // assumed: it matters only where very many heads share a key

  const double all_rows = h.group * h.queries;
  const double rows = std::min(all_rows, tile);
  const double streams = h.batch * h.kv_heads * std::ceil(all_rows / tile);
  const double split_limit = std::min(h.group > 1 ? c.most_splits : c.most_mha_splits, h.keys / c.split_keys);
  const double splits = std::clamp(c.blocks_per_sm * m.sms / streams, 1.0, std::max(1.0, split_limit));
  const double keys = std::max(h.keys / splits, c.least_keys * 256 / h.width);
  const double rounds = waves(m, c, streams * splits);

  const double load_us = rounds * keys * (h.key_bytes / c.load_bytes_per_cycle + c.key_cycles) / m.mhz;
  const double matmul_us = rounds * (h.keys / splits) * 2 * rows * h.width / (m.matmul_rate * matmul_share);
  const double grouping = h.group > 1 ? c.grouping_cycles * std::min(1.0, streams / m.sms) : 0;
  const double ends_us = rounds * (c.block_cycles + c.head_cycles * rows * h.width / 256 + grouping) / m.mhz;

  Kernel kernel;
  const double misses = miss_share(m, c, h.bytes);
  kernel.bytes[Level::dram] = misses * h.bytes;
  kernel.bytes[Level::l2] = h.bytes + (streams - h.batch * h.kv_heads) * h.keys * h.key_bytes;
  kernel.bytes[Level::l1] = kernel.bytes[Level::l2];
  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * c.dram_share);
  const double l2_us = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  const double combine_us = std::min(splits - 1, 1.0) * c.split_us + (splits - 1) * c.combine_us;
  kernel.busy_us = overlapped(c.overlap, std::max(load_us, matmul_us) + ends_us, dram_us, l2_us) + combine_us;
  // The cost of starting from DRAM was timed only on caches too large for L2. A small one pays about a latency.
  const double ramp = std::clamp(2 * h.bytes / std::max(m.l2_bytes, 1.0), 0.15, 1.0);
  kernel.launch_us = launch_us(m, c) + misses * ramp * c.first_miss_us;
  kernel.wait_us[m.matmul_limiter()] = matmul_us;
  kernel.wait_us[Limiter::l2] = l2_us;
  kernel.wait_us[Limiter::dram] = dram_us;
  // An SM that waits for its loads waits for wherever they come from.
  double& source = kernel.wait_us[misses > 0.5 ? Limiter::dram : Limiter::l2];
  source = std::max(source, load_us);
  kernel.wait_us[Limiter::launch] = ends_us + combine_us;
  return kernel;
}

}  // namespace roofline::detail
