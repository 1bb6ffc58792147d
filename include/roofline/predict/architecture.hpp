#pragma once

#include <array>
#include <roofline/device.hpp>
#include <string_view>

namespace roofline::detail {

/// What constants belong to, and enough about it to find the nearest one that has them.
struct Architecture {
  std::string_view name;
  double generation = 0;
  bool graphics_line = false;    ///< descended from the graphics chips, not from GP100 and GV100
  double usual_mhz = 0;          ///< the boost clock of its usual datacenter part
  double usual_tensor_rate = 0;  ///< that part's fp16 operations per cycle
  bool shares_loads = false;     ///< neighbouring SMs can receive a tile from one L2 read
};

struct ArchitectureKey {
  std::string_view compute_capability;
  Architecture architecture;
};

// clang-format off
inline constexpr std::array<ArchitectureKey, 14> architectures{{
    {"9.0",    {"hopper",           9.0, false, 1980, 4096, true}},
    {"8.0",    {"ampere",           8.0, false, 1410, 2048}},
    {"10.0",   {"blackwell",       10.0, false, 1965, 8192, true}},
    {"10.3",   {"blackwell",       10.0, false, 1965, 8192, true}},
    {"8.9",    {"ada",              8.9, true,  2520, 1024}},
    {"8.6",    {"ampere-ga10x",     8.6, true,  1740, 1024}},
    {"7.5",    {"turing",           7.5, true,  1590, 1024}},
    {"7.0",    {"volta",            7.0, false, 1380, 1024}},
    {"12.0",   {"blackwell-gb20x", 10.0, true,  2430, 1024}},
    {"6.0",    {"pascal",           6.0, false, 1303, 0}},
    {"6.1",    {"pascal-gp10x",     6.0, false, 1531, 0}},
    {"gfx90a", {"cdna2",            8.0, false, 1700, 1024}},
    {"gfx942", {"cdna3",            9.0, false, 2100, 2048}},
    {"gfx950", {"cdna4",            9.0, false, 2400, 4096}},
}};
// clang-format on

/// An architecture that is not listed goes by the device's own words for it, and counts as near to
/// the generation whose SMs have tensor cores of its width. The name points into the device.
constexpr Architecture architecture_of(const Device& device) {
  for (const ArchitectureKey& key : architectures) {
    if (device.compute_capability == key.compute_capability) return key.architecture;
  }
  const double rate = device.sm.tensor[DType::fp16];
  const std::string_view name = !device.compute_capability.empty() ? device.compute_capability.view()
                                : !device.architecture.empty()     ? device.architecture.view()
                                                                   : device.id.view();
  return {name, rate >= 8192 ? 10.0 : rate >= 4096 ? 9.0 : 8.0, false, in_mhz(device.boost_clock), rate};
}

/// A generation of 0 for a name that is not listed.
constexpr Architecture listed_architecture(std::string_view name) {
  for (const ArchitectureKey& key : architectures) {
    if (key.architecture.name == name) return key.architecture;
  }
  return {};
}

/// The two lines differ more than any two neighbouring generations do. Of two equally near, the newer wins.
constexpr double distance(const Architecture& lender, const Architecture& borrower) {
  const double newer_by = lender.generation - borrower.generation;
  return (newer_by > 0 ? newer_by : -1.01 * newer_by) + (lender.graphics_line == borrower.graphics_line ? 0 : 2.75);
}

}  // namespace roofline::detail
