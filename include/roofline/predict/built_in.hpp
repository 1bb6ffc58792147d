#pragma once

// Written by `roofline calibrate`. docs/accuracy.md has the command, and the credit for the timings.

#include <roofline/predict/fitted.hpp>

// clang-format off
namespace roofline::detail {

inline constexpr std::array<Fitted, 26> built_in{{
    {Family::gemm, "ada", "l40s",
     "16-bit+graph", 1932, 0.889, 1.154, {
        {"kernel_us", 1.454}, {"graph_us", 0.6119}, {"dispatch_us", 22},
        {"first_miss_us", 0.5059}, {"peak_share", 0.8156}, {"dram_share", 0.7739},
        {"l2_share", 0.5586}, {"l2_fit_share", 0.5306}, {"overlap", 3.619},
        {"sustained_mhz", 1681}, {"power_exponent", 0.5}, {"throttle_after_us", 770.6},
        {"load_bytes_per_cycle", 15.28}, {"store_bytes_per_cycle", 8.017}, {"block_cycles", 572.2},
        {"step_cycles", 2.115}, {"split_us", 2.176}, {"last_wave_share", 0.7525},
        {"unaligned_share", 0.4}, {"batched_padding", 0.1}, {"batched_dispatch_share", 0.8}}},
    {Family::gemm, "ampere", "a100-sxm-80gb",
     "16-bit+graph", 1896, 0.9053, 1.099, {
        {"kernel_us", 2.383}, {"graph_us", 0.7351}, {"dispatch_us", 22},
        {"first_miss_us", 1.638}, {"peak_share", 0.9296}, {"dram_share", 0.7465},
        {"l2_share", 0.8}, {"l2_fit_share", 0.6401}, {"overlap", 3.751},
        {"sustained_mhz", 1269}, {"power_exponent", 0.5}, {"throttle_after_us", 499.7},
        {"load_bytes_per_cycle", 39.79}, {"store_bytes_per_cycle", 11.27}, {"block_cycles", 636.9},
        {"step_cycles", 4.948}, {"split_us", 3.319}, {"last_wave_share", 0.6803},
        {"unaligned_share", 0.4}, {"batched_padding", 0.1}, {"batched_dispatch_share", 0.8}}},
    {Family::gemm, "ampere-ga10x", "a40",
     "16-bit+kernel", 1634, 0.9094, 1.159, {
        {"kernel_us", 1.386}, {"graph_us", 0.7}, {"dispatch_us", 22},
        {"first_miss_us", 0.8003}, {"peak_share", 0.87}, {"dram_share", 0.7676},
        {"l2_share", 0.9229}, {"l2_fit_share", 0.4313}, {"overlap", 2.724},
        {"sustained_mhz", 1783}, {"power_exponent", 0.5}, {"throttle_after_us", 522.4},
        {"load_bytes_per_cycle", 22.31}, {"store_bytes_per_cycle", 6.961}, {"block_cycles", 446.8},
        {"step_cycles", 2}, {"split_us", 2.313}, {"last_wave_share", 0.3654},
        {"unaligned_share", 0.4}, {"batched_padding", 0.1}, {"batched_dispatch_share", 0.8}}},
    {Family::gemm, "blackwell", "b200 b300 gb300",
     "16-bit+graph", 5857, 0.9161, 1.122, {
        {"kernel_us", 1.408}, {"graph_us", 0.5992}, {"dispatch_us", 22},
        {"first_miss_us", 0.4791}, {"peak_share", 0.836}, {"dram_share", 0.8241},
        {"l2_share", 0.8}, {"l2_fit_share", 0.7015}, {"overlap", 3.245},
        {"sustained_mhz", 740.4}, {"power_exponent", 0.82}, {"throttle_after_us", 877.7},
        {"load_bytes_per_cycle", 128}, {"store_bytes_per_cycle", 52.49}, {"block_cycles", 271.4},
        {"step_cycles", 2.308}, {"split_us", 5.153}, {"last_wave_share", 0.1777},
        {"unaligned_share", 0.4}, {"batched_padding", 0.1}, {"batched_dispatch_share", 0.8}}},
    {Family::gemm, "hopper", "h100-sxm",
     "16-bit+graph", 1413, 0.9255, 1.099, {
        {"kernel_us", 1.78}, {"graph_us", 0.6699}, {"dispatch_us", 22},
        {"first_miss_us", 0.7617}, {"peak_share", 0.8739}, {"dram_share", 0.8484},
        {"l2_share", 0.9379}, {"l2_fit_share", 0.6714}, {"overlap", 3.904},
        {"sustained_mhz", 1195}, {"power_exponent", 0.5}, {"throttle_after_us", 817.3},
        {"load_bytes_per_cycle", 118.5}, {"store_bytes_per_cycle", 20.39}, {"block_cycles", 586.5},
        {"step_cycles", 3.358}, {"split_us", 4.994}, {"last_wave_share", 0.1559},
        {"unaligned_share", 0.4}, {"batched_padding", 0.1}, {"batched_dispatch_share", 0.8}}},
    {Family::vector_gemm, "ampere", "a100-pcie-40gb",
     "fp32+eager "
     "fp32+batched+eager "
     "fp32+unaligned+eager "
     "fp32+batched+unaligned+eager", 1796, 0.9387, 1.13, {
        {"kernel_us", 2.031}, {"graph_us", 0.7038}, {"dispatch_us", 38.22},
        {"first_miss_us", 0.7861}, {"peak_share", 0.9389}, {"dram_share", 0.9477},
        {"l2_share", 0.8}, {"l2_fit_share", 0.479}, {"overlap", 3.134},
        {"sustained_mhz", 1686}, {"power_exponent", 0.5}, {"throttle_after_us", 1022},
        {"load_bytes_per_cycle", 9.515}, {"store_bytes_per_cycle", 61}, {"block_cycles", 535.2},
        {"step_cycles", 1.999}, {"split_us", 19.39}, {"last_wave_share", 0.8917},
        {"unaligned_share", 1}, {"batched_padding", 0.9352}, {"batched_dispatch_share", 0.543}}},
    {Family::vector_gemm, "hopper", "h100-sxm",
     "fp32+eager "
     "fp32+batched+eager "
     "fp32+unaligned+eager", 516, 0.9427, 1.124, {
        {"kernel_us", 2.008}, {"graph_us", 0.7009}, {"dispatch_us", 30.8},
        {"first_miss_us", 1.938}, {"peak_share", 0.8059}, {"dram_share", 0.98},
        {"l2_share", 0.8}, {"l2_fit_share", 0.6073}, {"overlap", 5.167},
        {"sustained_mhz", 2303}, {"power_exponent", 0.5}, {"throttle_after_us", 490.8},
        {"load_bytes_per_cycle", 10.67}, {"store_bytes_per_cycle", 13.08}, {"block_cycles", 473.5},
        {"step_cycles", 2}, {"split_us", 13.1}, {"last_wave_share", 1},
        {"unaligned_share", 0.978}, {"batched_padding", 0.04677}, {"batched_dispatch_share", 0.5716}}},
    {Family::vector_gemm, "turing", "t4",
     "fp32+eager "
     "fp32+batched+eager "
     "fp32+unaligned+eager "
     "fp32+batched+unaligned+eager", 1761, 0.807, 1.327, {
        {"kernel_us", 2.047}, {"graph_us", 0.7057}, {"dispatch_us", 48.41},
        {"first_miss_us", 0.809}, {"peak_share", 0.7161}, {"dram_share", 0.5086},
        {"l2_share", 0.4235}, {"l2_fit_share", 1.25}, {"overlap", 7.384},
        {"sustained_mhz", 995.6}, {"power_exponent", 0.5}, {"throttle_after_us", 1001},
        {"load_bytes_per_cycle", 11.01}, {"store_bytes_per_cycle", 60.18}, {"block_cycles", 430.1},
        {"step_cycles", 2}, {"split_us", 2.7}, {"last_wave_share", 0.8068},
        {"unaligned_share", 0.9774}, {"batched_padding", 0.2108}, {"batched_dispatch_share", 0.5583}}},
    {Family::vector_gemm, "volta", "v100-pcie-32gb",
     "fp32+eager "
     "fp32+batched+eager "
     "fp32+unaligned+eager "
     "fp32+batched+unaligned+eager", 1773, 0.9056, 1.176, {
        {"kernel_us", 2.062}, {"graph_us", 0.7074}, {"dispatch_us", 56.69},
        {"first_miss_us", 0.6346}, {"peak_share", 0.947}, {"dram_share", 0.5997},
        {"l2_share", 0.8}, {"l2_fit_share", 1.25}, {"overlap", 3.359},
        {"sustained_mhz", 1902}, {"power_exponent", 0.5}, {"throttle_after_us", 510.5},
        {"load_bytes_per_cycle", 16.86}, {"store_bytes_per_cycle", 147.5}, {"block_cycles", 135.6},
        {"step_cycles", 1.994}, {"split_us", 3.685}, {"last_wave_share", 0.5776},
        {"unaligned_share", 0.9411}, {"batched_padding", 0.05592}, {"batched_dispatch_share", 0.5914}}},
    {Family::prefill, "ada", "l40s",
     "16-bit+graph", 989, 0.8586, 1.139, {
        {"kernel_us", 1}, {"graph_us", 1.305}, {"dispatch_us", 22},
        {"peak_share", 0.9651}, {"dram_share", 0.98}, {"l2_fit_share", 0.9665},
        {"overlap", 1.104}, {"sustained_mhz", 1949}, {"power_exponent", 0.5},
        {"throttle_after_us", 3806}, {"store_bytes_per_cycle", 154.2}, {"block_cycles", 12810},
        {"softmax_cost", 1.595}, {"softmax_overlap", 1}, {"wide_head_share", 0.8301},
        {"packing", 0.3154}, {"least_rows", 31.17}, {"diagonal_keys", 63.32},
        {"tail_share", 0.5661}, {"append_passes", 0.7447}, {"append_cycles", 57.94}}},
    {Family::prefill, "ampere", "a100-sxm-80gb",
     "16-bit+graph", 1076, 0.901, 1.094, {
        {"kernel_us", 2.755}, {"graph_us", 5.113}, {"dispatch_us", 22},
        {"peak_share", 0.6755}, {"dram_share", 0.98}, {"l2_fit_share", 0.4698},
        {"overlap", 1.1}, {"sustained_mhz", 1125}, {"power_exponent", 0.5},
        {"throttle_after_us", 2112}, {"store_bytes_per_cycle", 99.11}, {"block_cycles", 3228},
        {"softmax_cost", 0.6141}, {"softmax_overlap", 1.928}, {"wide_head_share", 1},
        {"packing", 0.1183}, {"least_rows", 63.54}, {"diagonal_keys", 54.47},
        {"tail_share", 0.5831}, {"append_passes", 1.891}, {"append_cycles", 239.1}}},
    {Family::prefill, "blackwell", "b200 b300 gb300",
     "16-bit+graph", 3106, 0.9117, 1.101, {
        {"kernel_us", 2.78}, {"graph_us", 5.224}, {"dispatch_us", 22},
        {"peak_share", 1}, {"dram_share", 0.8396}, {"l2_fit_share", 0.3868},
        {"overlap", 1.661}, {"sustained_mhz", 730.1}, {"power_exponent", 1},
        {"throttle_after_us", 4690}, {"store_bytes_per_cycle", 61.46}, {"block_cycles", 3944},
        {"softmax_cost", 0.6814}, {"softmax_overlap", 3.166}, {"wide_head_share", 0.8207},
        {"packing", 0.05557}, {"least_rows", 128}, {"diagonal_keys", 19.74},
        {"tail_share", 1}, {"append_passes", 4.869}, {"append_cycles", 123}}},
    {Family::prefill, "hopper", "h100-sxm",
     "16-bit+graph", 1048, 0.8968, 1.111, {
        {"kernel_us", 3.254}, {"graph_us", 7.211}, {"dispatch_us", 22},
        {"peak_share", 0.9026}, {"dram_share", 0.98}, {"l2_fit_share", 0.5199},
        {"overlap", 1.105}, {"sustained_mhz", 1222}, {"power_exponent", 0.5},
        {"throttle_after_us", 3157}, {"store_bytes_per_cycle", 42.69}, {"block_cycles", 4290},
        {"softmax_cost", 0.6996}, {"softmax_overlap", 1.898}, {"wide_head_share", 1.083},
        {"packing", 0.9421}, {"least_rows", 56.46}, {"diagonal_keys", 25.87},
        {"tail_share", 0.4248}, {"append_passes", 3.552}, {"append_cycles", 194.7}}},
    {Family::decode, "ada", "l40s",
     "16-bit+graph", 781, 0.8622, 1.122, {
        {"kernel_us", 2.791}, {"graph_us", 5.242}, {"dispatch_us", 22},
        {"first_miss_us", 2.321}, {"dram_share", 0.7933}, {"l2_share", 1},
        {"l2_fit_share", 0.866}, {"overlap", 3.536}, {"load_bytes_per_cycle", 11.16},
        {"block_cycles", 4483}, {"split_us", 1.783}, {"last_wave_share", 0.7809},
        {"blocks_per_sm", 1.458}, {"most_splits", 95.82}, {"most_mha_splits", 1.276},
        {"split_keys", 197.8}, {"least_keys", 101}, {"key_cycles", 1.919},
        {"head_cycles", 43.79}, {"grouping_cycles", 1607}, {"combine_us", 0.1415}}},
    {Family::decode, "ampere", "a100-sxm-80gb",
     "16-bit+graph", 715, 0.8599, 1.154, {
        {"kernel_us", 3.378}, {"graph_us", 7.976}, {"dispatch_us", 22},
        {"first_miss_us", 5.029}, {"dram_share", 0.95}, {"l2_share", 0.8045},
        {"l2_fit_share", 0.6488}, {"overlap", 5.676}, {"load_bytes_per_cycle", 12.28},
        {"block_cycles", 730.1}, {"split_us", 5.273}, {"last_wave_share", 1},
        {"blocks_per_sm", 1.928}, {"most_splits", 108.4}, {"most_mha_splits", 1.346},
        {"split_keys", 170.2}, {"least_keys", 90.3}, {"key_cycles", 1.548},
        {"head_cycles", 79.7}, {"grouping_cycles", 1204}, {"combine_us", 0.1471}}},
    {Family::decode, "blackwell", "b200 b300 gb300",
     "16-bit+graph", 2167, 0.9308, 1.097, {
        {"kernel_us", 2.71}, {"graph_us", 4.995}, {"dispatch_us", 22},
        {"first_miss_us", 4.79}, {"dram_share", 0.9476}, {"l2_share", 1},
        {"l2_fit_share", 0.6224}, {"overlap", 4.92}, {"load_bytes_per_cycle", 91.32},
        {"block_cycles", 1638}, {"split_us", 0.4664}, {"last_wave_share", 0.3614},
        {"blocks_per_sm", 1.223}, {"most_splits", 36.3}, {"most_mha_splits", 14.45},
        {"split_keys", 428.5}, {"least_keys", 127.5}, {"key_cycles", 0.5485},
        {"head_cycles", 108.9}, {"grouping_cycles", 157.2}, {"combine_us", 0.1627}}},
    {Family::decode, "hopper", "h100-sxm",
     "16-bit+graph", 744, 0.9071, 1.122, {
        {"kernel_us", 2.929}, {"graph_us", 5.764}, {"dispatch_us", 22},
        {"first_miss_us", 7.481}, {"dram_share", 0.95}, {"l2_share", 1},
        {"l2_fit_share", 0.8174}, {"overlap", 4.651}, {"load_bytes_per_cycle", 22.23},
        {"block_cycles", 4884}, {"split_us", 1.115}, {"last_wave_share", 1},
        {"blocks_per_sm", 0.9911}, {"most_splits", 47.61}, {"most_mha_splits", 39.82},
        {"split_keys", 135.3}, {"least_keys", 31.88}, {"key_cycles", 0.824},
        {"head_cycles", 64.88}, {"grouping_cycles", 914.5}, {"combine_us", 0.05278}}},
    {Family::rowwise, "ampere", "a100-pcie-40gb a100-sxm-80gb",
     "elementwise+16-bit+kernel "
     "activation+16-bit+kernel "
     "gated+16-bit+kernel "
     "layernorm+16-bit+kernel "
     "rmsnorm+16-bit+kernel "
     "elementwise+fp32+eager "
     "activation+fp32+eager "
     "layernorm+fp32+eager "
     "softmax+fp32+eager "
     "layernorm+fp32+short-rows+eager "
     "softmax+fp32+short-rows+eager", 3545, 0.9213, 1.11, {
        {"kernel_us", 1.5}, {"graph_us", 0.694}, {"dispatch_us", 17.33},
        {"layernorm_dispatch_us", 34.18}, {"dram_share", 0.883}, {"l2_share", 0.347},
        {"l2_fit_share", 0.6014}, {"l2_kept_share", 0.0819}, {"overlap", 4.725},
        {"activation_cycles", 0.3609}, {"gated_cycles", 0.7033}, {"layernorm_cycles", 0.4625},
        {"rmsnorm_cycles", 0.6664}, {"softmax_cycles", 0.6569}, {"row_cycles", 139.9},
        {"return_us", 8.055}, {"miss_slowdown", 0.2566}, {"norm_rows_per_sm", 40.3},
        {"softmax_rows_per_sm", 11.39}, {"unaligned_share", 0.774}, {"layernorm_waves", 5.836}}},
    {Family::rowwise, "ampere-ga10x", "a40",
     "elementwise+16-bit+kernel "
     "activation+16-bit+kernel "
     "gated+16-bit+kernel "
     "layernorm+16-bit+kernel "
     "rmsnorm+16-bit+kernel", 1763, 0.9357, 1.095, {
        {"kernel_us", 0.8739}, {"graph_us", 0.7}, {"dispatch_us", 22},
        {"layernorm_dispatch_us", 18}, {"dram_share", 0.8358}, {"l2_share", 0.4225},
        {"l2_fit_share", 1.213}, {"l2_kept_share", 0.1088}, {"overlap", 3.126},
        {"activation_cycles", 0.2342}, {"gated_cycles", 0.6472}, {"layernorm_cycles", 0.3987},
        {"rmsnorm_cycles", 0.8256}, {"softmax_cycles", 0.6}, {"row_cycles", 973.2},
        {"return_us", 5}, {"miss_slowdown", 0.3851}, {"norm_rows_per_sm", 5.377},
        {"softmax_rows_per_sm", 5}, {"unaligned_share", 0.8}, {"layernorm_waves", 3.908}}},
    {Family::rowwise, "hopper", "h100-sxm",
     "elementwise+16-bit+kernel "
     "activation+16-bit+kernel "
     "gated+16-bit+kernel "
     "layernorm+16-bit+kernel "
     "rmsnorm+16-bit+kernel", 1746, 0.8839, 1.125, {
        {"kernel_us", 1.856}, {"graph_us", 0.7}, {"dispatch_us", 22},
        {"layernorm_dispatch_us", 18}, {"dram_share", 0.95}, {"l2_share", 0.4677},
        {"l2_fit_share", 0.5152}, {"l2_kept_share", 0.1917}, {"overlap", 9.035},
        {"activation_cycles", 0.3566}, {"gated_cycles", 0.6581}, {"layernorm_cycles", 0.3481},
        {"rmsnorm_cycles", 0.6539}, {"softmax_cycles", 0.6}, {"row_cycles", 176.2},
        {"return_us", 5}, {"miss_slowdown", 0.2008}, {"norm_rows_per_sm", 16.01},
        {"softmax_rows_per_sm", 5}, {"unaligned_share", 0.8}, {"layernorm_waves", 7.098}}},
    {Family::rowwise, "turing", "t4",
     "elementwise+fp32+eager "
     "activation+fp32+eager "
     "layernorm+fp32+eager "
     "softmax+fp32+eager "
     "layernorm+fp32+short-rows+eager "
     "softmax+fp32+short-rows+eager", 1785, 0.9364, 1.076, {
        {"kernel_us", 2.505}, {"graph_us", 0.7004}, {"dispatch_us", 22.15},
        {"layernorm_dispatch_us", 43.62}, {"dram_share", 0.7523}, {"l2_share", 1},
        {"l2_fit_share", 1.062}, {"l2_kept_share", 0.5704}, {"overlap", 4.012},
        {"activation_cycles", 0.9073}, {"gated_cycles", 0.5}, {"layernorm_cycles", 0.3296},
        {"rmsnorm_cycles", 0.5}, {"softmax_cycles", 1.376}, {"row_cycles", 155.9},
        {"return_us", 4.344}, {"miss_slowdown", 0.1986}, {"norm_rows_per_sm", 32.72},
        {"softmax_rows_per_sm", 5.927}, {"unaligned_share", 0.8086}, {"layernorm_waves", 3.558}}},
    {Family::rowwise, "volta", "v100-pcie-32gb",
     "elementwise+fp32+eager "
     "activation+fp32+eager "
     "layernorm+fp32+eager "
     "softmax+fp32+eager "
     "layernorm+fp32+short-rows+eager "
     "softmax+fp32+short-rows+eager", 1791, 0.9521, 1.068, {
        {"kernel_us", 2.503}, {"graph_us", 0.7002}, {"dispatch_us", 22.32},
        {"layernorm_dispatch_us", 24.22}, {"dram_share", 0.9245}, {"l2_share", 0.8339},
        {"l2_fit_share", 0.6067}, {"l2_kept_share", 1}, {"overlap", 3.15},
        {"activation_cycles", 0.4351}, {"gated_cycles", 0.5}, {"layernorm_cycles", 0.7475},
        {"rmsnorm_cycles", 0.5}, {"softmax_cycles", 0.9519}, {"row_cycles", 67.8},
        {"return_us", 8.913}, {"miss_slowdown", 0.184}, {"norm_rows_per_sm", 41.6},
        {"softmax_rows_per_sm", 9.331}, {"unaligned_share", 0.9686}, {"layernorm_waves", 3.588}}},
    {Family::collective, "ada", "l40s",
     "pcie", 169, 0.806, 1.238, {
        {"kernel_us", 4.258}, {"hop_us", 1.1}, {"pairwise_us", 3.38},
        {"peer_us", 0.5161}, {"link_share", 0.6077}, {"pair_share", 0.8},
        {"all_reduce_gain", 1.079}, {"in_switch_gain", 1.1}, {"all_to_all_gain", 1.057},
        {"low_latency_share", 0.6884}, {"sync_us", 15.37}, {"sync_hop_us", 2.769},
        {"overlap", 6.573}, {"ramp_us", 1.805}, {"all_to_all_ramp_us", 4.111},
        {"ramp_bytes", 39810}, {"across_switches_share", 0.2547}, {"across_sockets_share", 0.07018},
        {"network_share", 0.85}}},
    {Family::collective, "ampere", "a100-sxm-80gb",
     "link", 169, 0.9265, 1.104, {
        {"kernel_us", 7.784}, {"hop_us", 0.9664}, {"pairwise_us", 2.711},
        {"peer_us", 0.4402}, {"link_share", 0.6843}, {"pair_share", 0.8342},
        {"all_reduce_gain", 1.095}, {"in_switch_gain", 1.1}, {"all_to_all_gain", 0.9246},
        {"low_latency_share", 0.5034}, {"sync_us", 35.39}, {"sync_hop_us", 2.254},
        {"overlap", 4.628}, {"ramp_us", 3.271}, {"all_to_all_ramp_us", 4.631},
        {"ramp_bytes", 32060}, {"across_switches_share", 0.4}, {"across_sockets_share", 0.15},
        {"network_share", 0.85}}},
    {Family::collective, "blackwell", "b200 b300 gb300",
     "link", 445, 0.914, 1.13, {
        {"kernel_us", 6.829}, {"hop_us", 1.318}, {"pairwise_us", 2.028},
        {"peer_us", 0.2931}, {"link_share", 0.712}, {"pair_share", 0.6851},
        {"all_reduce_gain", 1.218}, {"in_switch_gain", 1.002}, {"all_to_all_gain", 0.801},
        {"low_latency_share", 0.4323}, {"sync_us", 5.158}, {"sync_hop_us", 5.057},
        {"overlap", 8.502}, {"ramp_us", 1.391}, {"all_to_all_ramp_us", 5.676},
        {"ramp_bytes", 17420}, {"across_switches_share", 0.4}, {"across_sockets_share", 0.15},
        {"network_share", 0.85}}},
    {Family::collective, "hopper", "h100-sxm",
     "link", 169, 0.9048, 1.106, {
        {"kernel_us", 4.263}, {"hop_us", 0.8554}, {"pairwise_us", 1.809},
        {"peer_us", 0.2183}, {"link_share", 0.6988}, {"pair_share", 0.7994},
        {"all_reduce_gain", 1.145}, {"in_switch_gain", 1.151}, {"all_to_all_gain", 1.022},
        {"low_latency_share", 0.5271}, {"sync_us", 20.8}, {"sync_hop_us", 1.623},
        {"overlap", 3.325}, {"ramp_us", 1.35}, {"all_to_all_ramp_us", 6.293},
        {"ramp_bytes", 23420}, {"across_switches_share", 0.4}, {"across_sockets_share", 0.15},
        {"network_share", 0.85}}},
}};

}  // namespace roofline::detail
// clang-format on
