#pragma once

#include <roofline/device.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// From the table of compute capabilities in the CUDA programming guide, and from AMD's CDNA whitepapers.
constexpr SmLimits sm_limits_of(std::string_view capability) {
  const auto nvidia = [](int warps, int blocks, double shared_kib, int schedulers = 4) {
    return SmLimits{32, warps, schedulers, blocks, 65536, kib(shared_kib)};
  };
  if (capability == "6.0") return nvidia(64, 32, 64, 2);
  if (capability == "6.1" || capability == "7.0") return nvidia(64, 32, 96);
  if (capability == "7.5") return nvidia(32, 16, 64);
  if (capability == "8.0") return nvidia(64, 32, 164);
  if (capability == "8.6") return nvidia(48, 16, 100);
  if (capability == "8.7") return nvidia(48, 16, 164);
  if (capability == "8.9" || capability == "12.0" || capability == "12.1") return nvidia(48, 24, 100);
  if (capability == "9.0" || capability == "10.0" || capability == "10.3") return nvidia(64, 32, 228);
  if (capability == "11.0") return nvidia(48, 24, 228);
  if (capability == "gfx90a" || capability == "gfx942") return {64, 32, 4, 32, 131072, kib(64)};
  return capability == "gfx950" ? SmLimits{64, 32, 4, 32, 131072, kib(160)} : SmLimits{};
}

/// A device file may leave its limits to its compute capability.
constexpr SmLimits sm_limits_of(const Device& device) {
  const SmLimits& own = device.sm.limits;
  const SmLimits usual = sm_limits_of(device.compute_capability.view());
  const auto either = [](auto given, auto fallback) { return given > decltype(given)() ? given : fallback; };
  return {either(own.warp_size, usual.warp_size),   either(own.warps, usual.warps),
          either(own.schedulers, usual.schedulers), either(own.blocks, usual.blocks),
          either(own.registers, usual.registers),   either(own.shared_memory, usual.shared_memory)};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
