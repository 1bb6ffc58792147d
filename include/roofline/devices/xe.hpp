#pragma once

#include <roofline/devices/catalog_builder.hpp>

// clang-format off
ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// An Xe core has eight vector engines of 512 bits and eight matrix engines of 4096. L2: Intel's stated 13 TB/s.
inline constexpr DeviceBuilder xe_hpc = DeviceBuilder("Intel", "Xe HPC", "")
    .vector({{DType::fp64, 256}, {DType::fp32, 256}, {DType::fp16, 512}})
    .tensor({{DType::tf32, 2048}, {DType::fp16, 4096}, {DType::bf16, 4096}, {DType::int8, 8192}})
    .tensor_cores(8)
    .l1_kib(512).l2_bytes_per_cycle(64);

}  // namespace detail

namespace devices {

ROOFLINE_LOCAL inline constexpr Device max_1550 =
    detail::xe_hpc.product("max-1550", "Intel(R) Data Center GPU Max 1550")
    .chip("2 x Ponte Vecchio stack", "datacenter", 2023).sms(128).base_mhz(900).boost_mhz(1600)
    .l2_mib(408).dram("HBM2e", 128).bus_bits(8192).pin_gbit_per_s(3.2)
    .link("Xe Link", gb_per_s(424), Topology::mesh, 7).pcie(5).watts(600)
    .source("Intel's Max Series technical overview and product page; Glenn Lockwood's notes on Ponte Vecchio")
    .estimated("link_gb_per_s link_peers")
    .note("The whole module. The driver may show each of its two stacks as a device, with half of these roofs.");

}  // namespace devices
ROOFLINE_END_NAMESPACE
// clang-format on
