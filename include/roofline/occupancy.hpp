#pragma once

#include <roofline/detail/prologue.hpp>

#include <cstdint>
#include <roofline/devices/sm_limits.hpp>
#include <roofline/result.hpp>

ROOFLINE_BEGIN_NAMESPACE

struct KernelLaunch {
  int threads = 0;          ///< of a block
  int registers = 0;        ///< of a thread
  Bytes shared_memory{};    ///< of a block, static and dynamic together
  std::int64_t blocks = 0;  ///< of the grid, if it is known
};

/// Of several that allow equally many blocks, the first counts.
enum class OccupancyLimiter { warps, blocks, registers, shared_memory };

template <>
struct detail::Names<OccupancyLimiter> {
  static constexpr auto list = name_list("warps", "blocks", "registers", "shared_memory");
};

struct Occupancy {
  int blocks_per_sm = 0;  ///< 0 if the kernel cannot be launched
  double occupancy = 0;   ///< the share of the SM's warps
  OccupancyLimiter limiter = OccupancyLimiter::warps;
  double waves = 0;  ///< the grid over the blocks that run at once; 0 without a grid
};

namespace detail {

/// How a chip hands out what it has.
struct AllocationRules {
  int most_registers = 255;
  int shared_unit = 128;
  int reserved_shared = 1024;  ///< by the driver, in each block
  Bytes most_shared{};         ///< for one block
};

constexpr AllocationRules allocation_rules(std::string_view capability, Bytes shared_memory) {
  if (capability.substr(0, 3) == "gfx") return {512, capability == "gfx950" ? 1280 : 512, 0, shared_memory};
  if (capability.substr(0, 2) == "6.") return {255, 256, 0, std::min(shared_memory, kib(48))};
  if (capability.substr(0, 2) == "7.") return {255, 256, 0, shared_memory};
  return {255, 128, 1024, shared_memory - kib(1)};
}

constexpr int rounded_up_to(int unit, int count) { return (count + unit - 1) / unit * unit; }

/// A warp's registers come in eights for each thread, and all from one scheduler's part.
constexpr int blocks_by_registers(const SmLimits& sm, int warps, int registers) {
  if (registers == 0) return sm.blocks;
  const int for_warp = rounded_up_to(8, registers) * sm.warp_size;
  // A P100 has two parts, but launches only what would fit in four.
  if (sm.registers / 4 / for_warp * 4 < warps && sm.schedulers == 2) return 0;
  return sm.registers / sm.schedulers / for_warp * sm.schedulers / warps;
}

constexpr int blocks_by_shared_memory(const SmLimits& sm, const AllocationRules& rules, Bytes asked) {
  if (asked > rules.most_shared) return 0;
  const int taken = rounded_up_to(rules.shared_unit, static_cast<int>(asked.value()) + rules.reserved_shared);
  return taken == 0 ? sm.blocks : static_cast<int>(sm.shared_memory.value() / taken);
}

}  // namespace detail

/// How many blocks of a kernel an SM holds at once, if the kernel opts in to all the shared memory that it can have.
constexpr Result<Occupancy> occupancy(const Device& device, const KernelLaunch& launch) {
  using namespace detail;
  const SmLimits sm = sm_limits_of(device);
  const AllocationRules rules = allocation_rules(device.compute_capability, sm.shared_memory);
  if (device.sms < 1 || sm.warp_size < 1 || sm.warps < 1 || sm.schedulers < 1 || sm.blocks < 1 || sm.registers < 1 ||
      sm.shared_memory <= Bytes())
    return fail(ErrorCode::invalid_device, "the warps, registers and shared memory of an SM of ", device.id.view(),
                " are not known");
  if (launch.threads < 1 || launch.threads > 1024)
    return fail(ErrorCode::bad_input, "threads: a block has 1 to 1024, not ", launch.threads);
  if (launch.registers < 0 || launch.registers > rules.most_registers)
    return fail(ErrorCode::bad_input, "registers: a thread has 0 to ", rules.most_registers, ", not ",
                launch.registers);
  if (!(launch.shared_memory >= Bytes()) || launch.blocks < 0)
    return fail(ErrorCode::bad_input, "shared memory and blocks cannot be negative");

  const int warps = rounded_up_to(sm.warp_size, launch.threads) / sm.warp_size;
  const Per<OccupancyLimiter, int> allowed{sm.warps / warps, sm.blocks,
                                           blocks_by_registers(sm, warps, launch.registers),
                                           blocks_by_shared_memory(sm, rules, launch.shared_memory)};
  Occupancy result;
  for (const OccupancyLimiter limiter : all<OccupancyLimiter>()) {
    if (allowed[limiter] < allowed[result.limiter]) result.limiter = limiter;
  }
  result.blocks_per_sm = allowed[result.limiter];
  result.occupancy = 1.0 * result.blocks_per_sm * warps / sm.warps;
  if (result.blocks_per_sm > 0) result.waves = static_cast<double>(launch.blocks) / result.blocks_per_sm / device.sms;
  return result;
}

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
