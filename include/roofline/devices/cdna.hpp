#pragma once

#include <roofline/detail/catalog_builder.hpp>

// clang-format off
namespace roofline::detail {

// L2: 4955 GB/s on an MI210.
inline constexpr Entry gfx90a = Entry("AMD", "CDNA 2", "gfx90a")
    .vector({{DType::fp64, 128}, {DType::fp32, 128}})
    .tensor({{DType::fp64, 256}, {DType::fp32, 256}, {DType::fp16, 1024}, {DType::bf16, 1024}, {DType::int8, 1024}})
    .tensor_cores(4)
    .l1_kib(80).l1_bytes_per_cycle(64).l2_bytes_per_cycle(28).latency_cycles(129, 253, 689)
    .estimated("tensor_ops_per_cycle.fp64 tensor_ops_per_cycle.fp32");

// L2: 26955 GB/s on an MI300X.
inline constexpr Entry gfx942 = Entry("AMD", "CDNA 3", "gfx942")
    .vector({{DType::fp64, 128}, {DType::fp32, 256}})
    .tensor({{DType::fp64, 256}, {DType::fp32, 256}, {DType::tf32, 1024}, {DType::fp16, 2048},
             {DType::bf16, 2048}, {DType::fp8, 4096}, {DType::int8, 4096}})
    .tensor_cores(4).sparsity_doubles_the_rate()
    .l1_kib(96).l1_bytes_per_cycle(128).l2_bytes_per_cycle(42.2).latency_cycles(120, 213, 883)
    .estimated("l1_bytes_per_cycle sparse_ops_per_cycle");

// tf32 is only emulated. L2: the rate of an MI300X.
inline constexpr Entry gfx950 = Entry("AMD", "CDNA 4", "gfx950")
    .vector({{DType::fp64, 128}, {DType::fp32, 256}, {DType::fp16, 256}})
    .tensor({{DType::fp64, 128}, {DType::fp32, 256}, {DType::fp16, 4096}, {DType::bf16, 4096},
             {DType::fp8, 8192}, {DType::int8, 8192}, {DType::fp4, 16384}})
    .tensor_cores(4).sparsity_doubles_the_rate()
    .l1_kib(192).l2_bytes_per_cycle(42.2)
    .estimated("tensor_ops_per_cycle.fp32");

}  // namespace roofline::detail

namespace roofline::devices {

inline constexpr Device mi250x =
    detail::gfx90a.product("mi250x", "AMD Instinct MI250X")
    .chip("2 x Aldebaran", "datacenter", 2021).sms(220).boost_mhz(1700)
    .l2_mib(16).dram("HBM2e", 128).bus_bits(8192).pin_gbit_per_s(3.2)
    .link("Infinity Fabric", gb_per_s(350), Topology::mesh, 3).pcie(4).watts(560)
    .source("stas00/ml-engineering; public device logs; TechPowerUp")
    .estimated("link_peers")
    .third_party("dram_pin_gbit_per_s l2_mib link_gb_per_s")
    .note("The whole module. Programs see it as two devices, each with half of these roofs.");

inline constexpr Device mi300x =
    detail::gfx942.product("mi300x", "AMD Instinct MI300X")
    .chip("8 x XCD", "datacenter", 2023).sms(304).boost_mhz(2100)
    .l2_mib(32).last_level_cache_mib(256).dram("HBM3", 192, Bytes(206141652992)).bus_bits(8192).pin_gbit_per_s(5.2)
    .link("Infinity Fabric", gb_per_s(448), Topology::mesh, 7).pcie(5).watts(750)
    .source("ROCm documentation; MI300X data sheet; PyTorch traces; MT4G device dump");

inline constexpr Device mi355x =
    detail::gfx950.product("mi355x", "AMD Instinct MI355X")
    .chip("8 x XCD", "datacenter", 2025).sms(256).boost_mhz(2400)
    .l2_mib(32).last_level_cache_mib(256).dram("HBM3e", 288).bus_bits(8192).pin_gbit_per_s(8)
    .link("Infinity Fabric", gb_per_s(537.6), Topology::mesh, 7).pcie(5).watts(1400)
    .source("MI355X product page and data sheet; stas00/ml-engineering; public device logs");

}  // namespace roofline::devices
// clang-format on
