#pragma once

#include <roofline/devices/catalog_builder.hpp>

// clang-format off
ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// An AI core is one cube core and two vector cores. L2: the 7.78 TB/s of Huawei's profiler.
inline constexpr DeviceBuilder davinci_c220 = DeviceBuilder("Huawei", "Da Vinci (Atlas A2)", "")
    .vector({{DType::fp32, 256}, {DType::fp16, 512}})
    .tensor({{DType::fp32, 2048}, {DType::fp16, 8192}, {DType::bf16, 8192}, {DType::int8, 16384}})
    .tensor_cores(1)
    .l1_kib(512).l2_bytes_per_cycle(180)
    .estimated("vector_ops_per_cycle tensor_ops_per_cycle.fp32 tensor_ops_per_cycle.bf16");

}  // namespace detail

namespace devices {

ROOFLINE_LOCAL inline constexpr Device ascend_910b =
    detail::davinci_c220.product("ascend-910b", "Ascend910B2")
    .chip("Ascend 910B2", "datacenter", 2023).sms(24).boost_mhz(1800)
    .l2_mib(192).dram("HBM2e", 64).stated_bandwidth(gb_per_s(1600))
    .link("HCCS", gb_per_s(196), Topology::mesh, 7).pcie(5)
    .source("Huawei CANN platform files (hicann/runtime); Huawei profiler constants (Ascend/msopprof); "
            "third-party product tables")
    .estimated("link_gb_per_s dram_gb_per_s")
    .third_party("year dram_type pcie_generation")
    .note("The 910B2. The matrix roof is the cube cores alone; the often quoted 376 TFLOP/s adds the vector "
          "cores.");

ROOFLINE_LOCAL inline constexpr Device ascend_910b3 =
    detail::davinci_c220.product("ascend-910b3", "Ascend910B3")
    .chip("Ascend 910B3", "datacenter", 2023).sms(20).boost_mhz(1800)
    .l2_mib(192).l2_bytes_per_cycle(216).dram("HBM2e", 64).stated_bandwidth(gb_per_s(1600))
    .link("HCCS", gb_per_s(196), Topology::mesh, 7).pcie(5)
    .source("Huawei CANN platform files (hicann/runtime); Huawei profiler constants (Ascend/msopprof); "
            "third-party product tables")
    .estimated("link_gb_per_s dram_gb_per_s")
    .third_party("year dram_type pcie_generation")
    .note("The matrix roof is the cube cores alone; the often quoted 313 TFLOP/s adds the vector cores.");

ROOFLINE_LOCAL inline constexpr Device ascend_910b4 =
    detail::davinci_c220.product("ascend-910b4", "Ascend910B4")
    .chip("Ascend 910B4", "datacenter", 2023).sms(20).boost_mhz(1650)
    .l2_mib(96).l2_bytes_per_cycle(121).dram("HBM2", 32).stated_bandwidth(gb_per_s(800))
    .source("Huawei CANN platform files (hicann/runtime); Huawei profiler constants (Ascend/msopprof); "
            "third-party product tables")
    .estimated("boost_mhz")
    .third_party("year dram_type")
    .note("Huawei's files give both 1650 and 1500 MHz. Not every board has HCCS, so no link is listed.");

}  // namespace devices
ROOFLINE_END_NAMESPACE
// clang-format on
