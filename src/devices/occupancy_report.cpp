#include <cmath>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/device_keys.hpp"
#include "table/grid.hpp"
#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

struct LaunchOnDevice {
  const Device* device;
  KernelLaunch launch;
  Occupancy result;
};

/// The least cut in what limits the launch that lets another block in.
std::string way_to_more_blocks(const LaunchOnDevice& on) {
  const bool cuts_registers = on.result.limiter == OccupancyLimiter::registers;
  if (on.result.limiter == OccupancyLimiter::blocks) return " Larger blocks would raise it.";
  if (on.result.limiter == OccupancyLimiter::warps) return "";
  constexpr double step = 128;
  KernelLaunch less = on.launch;
  less.shared_memory = std::min(less.shared_memory, cuts_registers ? less.shared_memory : mib(1));
  while (cuts_registers ? less.registers > 16 : less.shared_memory > Bytes()) {
    if (cuts_registers) {
      --less.registers;
    } else {
      less.shared_memory = Bytes(std::floor((less.shared_memory.value() - 1) / step) * step);
    }
    const Occupancy more = unwrap(occupancy(*on.device, less));
    if (more.blocks_per_sm == on.result.blocks_per_sm) continue;
    return fmt::format(" With at most {}, it would hold {}, for {}.",
                       cuts_registers ? fmt::format("{} registers", less.registers)
                                      : fmt::format("{} shared bytes", less.shared_memory.value()),
                       more.blocks_per_sm, humanise(more.occupancy, Unit::share));
  }
  return " Its registers and its shared memory would both have to shrink to raise it.";
}

std::string occupancy_answer(const LaunchOnDevice& on) {
  const std::string limiter = on.result.limiter == OccupancyLimiter::shared_memory
                                  ? "shared memory"
                                  : std::string(to_string(on.result.limiter));
  if (on.result.blocks_per_sm == 0) {
    return fmt::format("The kernel cannot be launched on {}, as an SM lacks the {} for one block.{}",
                       on.device->id.view(), limiter, way_to_more_blocks(on));
  }
  return fmt::format("An SM of {} holds {}, for an occupancy of {}{}.{}", on.device->id.view(),
                     count_of(on.result.blocks_per_sm, "block"), humanise(on.result.occupancy, Unit::share),
                     on.result.occupancy < 1 ? ", limited by its " + limiter : "",
                     on.result.occupancy < 1 ? way_to_more_blocks(on) : "");
}

}  // namespace
}  // namespace detail

Result<Report> report_occupancy(const std::vector<Device>& devices, const KernelLaunch& launch) {
  using namespace detail;
  return as_result([&] {
    if (devices.empty()) refuse("no device is given; pass one with -d, such as -d h100-sxm");
    require_distinct_ids(devices);
    std::vector<LaunchOnDevice> launches;
    launches.reserve(devices.size());
    for (const Device& device : devices) launches.push_back({&device, launch, unwrap(occupancy(device, launch))});

    using On = LaunchOnDevice;
    SectionSpec<On> spec({.key = "devices", .layout = Layout::summary});
    spec.add({"device", "device", Unit::plain, Shown::always},
             [](const On& on) { return text_or_null(on.device->id); });
    spec.add({"blocks_per_sm", "blocks per SM", Unit::plain, Shown::always},
             [](const On& on) { return real(on.result.blocks_per_sm); });
    spec.add({"occupancy", "occupancy", Unit::share, Shown::always}, [](const On& on) { return on.result.occupancy; });
    spec.add({"limiter", "limiter", Unit::plain, Shown::always},
             [](const On& on) { return text_or_null(to_string(on.result.limiter)); });
    spec.add({"waves", "waves", Unit::real, Shown::always},
             [](const On& on) { return positive_or_null(on.result.waves); });
    Report report{{spec.filled(launches)}, {.devices = devices}};
    open_with(report, occupancy_answer(launches.front()));
    return report;
  });
}

ROOFLINE_END_NAMESPACE
