#pragma once

#include <array>
#include <cstddef>
#include <roofline/enum.hpp>
#include <string_view>

namespace roofline::detail {

/// Each family of kernels has one time model, and a set of constants for each architecture.
enum class Family { gemm, vector_gemm, convolution, prefill, decode, rowwise, collective };

template <>
struct Names<Family> {
  static constexpr auto list =
      name_list("gemm", "vector_gemm", "convolution", "prefill", "decode", "rowwise", "collective");
};

/// Every constant of every model. A family uses those in its table; docs/prediction.md explains each.
struct Constants {
  double kernel_us = 0, graph_us = 0, dispatch_us = 0, first_miss_us = 0;
  double peak_share = 0, dram_share = 0, l2_share = 0, l2_fit_share = 0, overlap = 0;
  double sustained_mhz = 0, power_exponent = 0, throttle_after_us = 0;
  double load_bytes_per_cycle = 0, store_bytes_per_cycle = 0, block_cycles = 0, split_us = 0, last_wave_share = 0;
  double step_cycles = 0, unaligned_share = 0, batched_padding = 0, batched_dispatch_share = 0;
  double softmax_cost = 0, softmax_overlap = 0, wide_head_share = 0, packing = 0, least_rows = 0, diagonal_keys = 0;
  double tail_share = 0, append_passes = 0, append_cycles = 0;
  double blocks_per_sm = 0, most_splits = 0, most_mha_splits = 0, split_keys = 0, least_keys = 0, key_cycles = 0;
  double head_cycles = 0, grouping_cycles = 0, combine_us = 0;
  double l2_kept_share = 0, miss_slowdown = 0, activation_cycles = 0, gated_cycles = 0, layernorm_cycles = 0;
  double rmsnorm_cycles = 0, softmax_cycles = 0, row_cycles = 0, return_us = 0, layernorm_dispatch_us = 0;
  double norm_rows_per_sm = 0, softmax_rows_per_sm = 0, layernorm_waves = 0;
  double hop_us = 0, peer_us = 0, pairwise_us = 0, link_share = 0, pair_share = 0, all_reduce_gain = 0;
  double in_switch_gain = 0, all_to_all_gain = 0, low_latency_share = 0, sync_us = 0, sync_hop_us = 0, ramp_us = 0;
  double all_to_all_ramp_us = 0, ramp_bytes = 0, across_switches_share = 0, across_sockets_share = 0, network_share = 0;
};

/// A constant's value where no timing says otherwise, and the physical range that a fit must keep to.
struct Term {
  std::string_view name;
  double Constants::*member;
  double initial;
  double lowest;
  double highest;
};

#define ROOFLINE_TERM(name, ...) (Term{#name, &Constants::name, __VA_ARGS__})

inline constexpr std::array gemm_terms{
    ROOFLINE_TERM(kernel_us, 2, 0.5, 20),
    ROOFLINE_TERM(graph_us, 0.7, 0.1, 30),
    ROOFLINE_TERM(dispatch_us, 22, 1, 200),
    ROOFLINE_TERM(first_miss_us, 1, 0.05, 6),
    ROOFLINE_TERM(peak_share, 0.9, 0.1, 1),
    ROOFLINE_TERM(dram_share, 0.85, 0.1, 0.98),
    ROOFLINE_TERM(l2_share, 0.8, 0.1, 1),
    ROOFLINE_TERM(l2_fit_share, 0.6, 0.05, 1.25),
    ROOFLINE_TERM(overlap, 3, 1, 12),
    ROOFLINE_TERM(sustained_mhz, 1400, 200, 4000),
    ROOFLINE_TERM(power_exponent, 0.5, 0.3, 1),
    ROOFLINE_TERM(throttle_after_us, 500, 10, 1e5),
    ROOFLINE_TERM(load_bytes_per_cycle, 40, 4, 128),
    ROOFLINE_TERM(store_bytes_per_cycle, 32, 2, 256),
    ROOFLINE_TERM(block_cycles, 500, 20, 20000),
    ROOFLINE_TERM(step_cycles, 2, 0.1, 50),
    ROOFLINE_TERM(split_us, 2, 0.2, 20),
    ROOFLINE_TERM(last_wave_share, 0.7, 0.1, 1),
    ROOFLINE_TERM(unaligned_share, 0.4, 0.05, 1),
    ROOFLINE_TERM(batched_padding, 0.1, 0.01, 1),
    ROOFLINE_TERM(batched_dispatch_share, 0.8, 0.2, 1),
};

inline constexpr std::array prefill_terms{
    ROOFLINE_TERM(kernel_us, 3, 1, 20),
    ROOFLINE_TERM(graph_us, 6, 0.1, 30),
    ROOFLINE_TERM(dispatch_us, 22, 1, 200),
    ROOFLINE_TERM(peak_share, 0.8, 0.1, 1),
    ROOFLINE_TERM(dram_share, 0.8, 0.1, 0.98),
    ROOFLINE_TERM(l2_fit_share, 0.6, 0.05, 1.25),
    ROOFLINE_TERM(overlap, 2, 1, 12),
    ROOFLINE_TERM(sustained_mhz, 1400, 200, 4000),
    ROOFLINE_TERM(power_exponent, 0.5, 0.3, 1),
    ROOFLINE_TERM(throttle_after_us, 2000, 10, 1e5),
    ROOFLINE_TERM(store_bytes_per_cycle, 64, 2, 256),
    ROOFLINE_TERM(block_cycles, 3000, 20, 40000),
    ROOFLINE_TERM(softmax_cost, 0.6, 0.1, 8),
    ROOFLINE_TERM(softmax_overlap, 2, 1, 12),
    ROOFLINE_TERM(wide_head_share, 1, 0.3, 1.3),
    ROOFLINE_TERM(packing, 0.3, 0.01, 1),
    ROOFLINE_TERM(least_rows, 64, 8, 128),
    ROOFLINE_TERM(diagonal_keys, 48, 4, 128),
    ROOFLINE_TERM(tail_share, 0.6, 0.05, 1),
    ROOFLINE_TERM(append_passes, 2, 0.1, 8),
    ROOFLINE_TERM(append_cycles, 100, 1, 2000),
};

inline constexpr std::array decode_terms{
    ROOFLINE_TERM(kernel_us, 3, 1, 20),
    ROOFLINE_TERM(graph_us, 6, 0.1, 30),
    ROOFLINE_TERM(dispatch_us, 22, 1, 200),
    ROOFLINE_TERM(first_miss_us, 2, 0.05, 10),
    ROOFLINE_TERM(dram_share, 0.9, 0.1, 0.95),
    ROOFLINE_TERM(l2_share, 0.8, 0.1, 1),
    ROOFLINE_TERM(l2_fit_share, 0.6, 0.05, 1.25),
    ROOFLINE_TERM(overlap, 3, 1, 12),
    ROOFLINE_TERM(load_bytes_per_cycle, 30, 2, 128),
    ROOFLINE_TERM(block_cycles, 2000, 20, 20000),
    ROOFLINE_TERM(split_us, 2, 0.05, 20),
    ROOFLINE_TERM(last_wave_share, 0.7, 0.1, 1),
    ROOFLINE_TERM(blocks_per_sm, 1.3, 0.5, 4),
    ROOFLINE_TERM(most_splits, 64, 2, 256),
    ROOFLINE_TERM(most_mha_splits, 16, 1, 256),
    ROOFLINE_TERM(split_keys, 200, 32, 4096),
    ROOFLINE_TERM(least_keys, 64, 8, 256),
    ROOFLINE_TERM(key_cycles, 1.5, 0.05, 50),
    ROOFLINE_TERM(head_cycles, 50, 0.5, 2000),
    ROOFLINE_TERM(grouping_cycles, 500, 5, 20000),
    ROOFLINE_TERM(combine_us, 0.1, 0.001, 2),
};

inline constexpr std::array rowwise_terms{
    ROOFLINE_TERM(kernel_us, 2.5, 0.5, 20),
    ROOFLINE_TERM(graph_us, 0.7, 0.1, 30),
    ROOFLINE_TERM(dispatch_us, 22, 1, 200),
    ROOFLINE_TERM(layernorm_dispatch_us, 18, 0.2, 100),
    ROOFLINE_TERM(dram_share, 0.88, 0.1, 0.95),
    ROOFLINE_TERM(l2_share, 0.6, 0.1, 1),
    ROOFLINE_TERM(l2_fit_share, 0.6, 0.05, 1.25),
    ROOFLINE_TERM(l2_kept_share, 0.2, 0.01, 1),
    ROOFLINE_TERM(overlap, 4, 1, 12),
    ROOFLINE_TERM(activation_cycles, 0.3, 0.02, 8),
    ROOFLINE_TERM(gated_cycles, 0.5, 0.02, 8),
    ROOFLINE_TERM(layernorm_cycles, 0.4, 0.02, 8),
    ROOFLINE_TERM(rmsnorm_cycles, 0.5, 0.02, 8),
    ROOFLINE_TERM(softmax_cycles, 0.6, 0.02, 8),
    ROOFLINE_TERM(row_cycles, 200, 5, 10000),
    ROOFLINE_TERM(return_us, 5, 0.2, 60),
    ROOFLINE_TERM(miss_slowdown, 0.3, 0.01, 3),
    ROOFLINE_TERM(norm_rows_per_sm, 16, 1, 64),
    ROOFLINE_TERM(softmax_rows_per_sm, 5, 1, 64),
    ROOFLINE_TERM(unaligned_share, 0.8, 0.2, 1),
    ROOFLINE_TERM(layernorm_waves, 4, 1, 16),
};

inline constexpr std::array collective_terms{
    ROOFLINE_TERM(kernel_us, 6, 1, 100),
    ROOFLINE_TERM(hop_us, 1, 0.05, 20),
    ROOFLINE_TERM(pairwise_us, 2, 0.05, 20),
    ROOFLINE_TERM(peer_us, 0.3, 0.02, 10),
    ROOFLINE_TERM(link_share, 0.7, 0.05, 1),
    ROOFLINE_TERM(pair_share, 0.8, 0.2, 1),
    ROOFLINE_TERM(all_reduce_gain, 1.1, 0.3, 1.4),
    ROOFLINE_TERM(in_switch_gain, 1.1, 0.8, 1.75),
    ROOFLINE_TERM(all_to_all_gain, 0.9, 0.2, 1.4),
    ROOFLINE_TERM(low_latency_share, 0.5, 0.05, 1),
    ROOFLINE_TERM(sync_us, 15, 0.5, 200),
    ROOFLINE_TERM(sync_hop_us, 2, 0.02, 30),
    ROOFLINE_TERM(overlap, 4, 1, 12),
    ROOFLINE_TERM(ramp_us, 2, 0.1, 20),
    ROOFLINE_TERM(all_to_all_ramp_us, 5, 0.1, 20),
    ROOFLINE_TERM(ramp_bytes, 3e4, 1e3, 1e6),
    ROOFLINE_TERM(across_switches_share, 0.4, 0.02, 1),
    ROOFLINE_TERM(across_sockets_share, 0.15, 0.01, 1),
    ROOFLINE_TERM(network_share, 0.85, 0.05, 1),
};

#undef ROOFLINE_TERM

struct Terms {
  template <std::size_t Size>
  constexpr Terms(const std::array<Term, Size>& table) : first(table.data()), size(Size) {}

  [[nodiscard]] constexpr const Term* begin() const { return first; }
  [[nodiscard]] constexpr const Term* end() const { return first + size; }

  const Term* first;
  std::size_t size;
};

constexpr Terms terms_of(Family family) {
  switch (family) {
    case Family::prefill: return prefill_terms;
    case Family::decode: return decode_terms;
    case Family::rowwise: return rowwise_terms;
    case Family::collective: return collective_terms;
    default: return gemm_terms;
  }
}

constexpr Constants initial_constants(Family family) {
  Constants constants;
  for (const Term& term : terms_of(family)) constants.*term.member = term.initial;
  // The vector units need no aligned rows; the tensor cores' wide loads do.
  if (family == Family::vector_gemm) constants.unaligned_share = 0.95;
  return constants;
}

}  // namespace roofline::detail
