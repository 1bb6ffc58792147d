#include "sensors.hpp"

#include <array>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr int nvml_sm_clock = 1;
constexpr int nvml_memory_clock = 2;
constexpr int nvml_gpu_sensor = 0;
constexpr int nvml_since_driver_load = 0;
constexpr int nvml_corrected = 0;
constexpr int nvml_uncorrected = 1;
constexpr int nvml_insufficient_size = 7;
constexpr unsigned nvml_instant_power = 186;

struct NvmlUtilisation {
  unsigned gpu_percent;
  unsigned memory_percent;
};

/// Version 2 of the struct. The first counts what the driver reserves as used, so an idle GPU seems to hold memory.
struct NvmlMemory {
  unsigned version = 2U << 24U | sizeof(NvmlMemory);
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct NvmlField {
  unsigned id = 0;
  unsigned scope = 0;
  std::int64_t timestamp = 0;
  std::int64_t latency_us = 0;
  int type = 0;
  int code = 0;
  unsigned value = 0;  ///< the first half of a union
  unsigned rest = 0;
};

/// The plain call gives an average over one second from GA10x on, which is longer than a measurement.
std::optional<unsigned> milliwatts_of(const Sensors& sensors) {
  NvmlField field{nvml_instant_power};
  if (sensors.nvml->attempt("nvmlDeviceGetFieldValues", sensors.device, 1, &field) == 0 && field.code == 0)
    return field.value;
  return sensors.read<unsigned>("nvmlDeviceGetPowerUsage");
}

}  // namespace

NvmlLibrary::NvmlLibrary(const Warn& warn)
    : Library({"libnvidia-ml.so.1"}, "NVML, which comes with NVIDIA's driver, was not found",
              [](const char* call, int code) { gpu_failure("{} failed with code {}", call, code); }) {
  Call<int (*)()>(*this, "nvmlInit_v2")();
  shut_down_ = {warn, [this] { Call<int (*)()>(*this, "nvmlShutdown")(); }};
}

/// Bit 0 is an idle GPU, which is no throttling.
std::string throttle_reasons(std::uint64_t bits) {
  constexpr std::array<std::pair<std::uint64_t, std::string_view>, 9> reasons{{{0x2, "set clocks"},
                                                                               {0x4, "power cap"},
                                                                               {0x8, "hardware slowdown"},
                                                                               {0x10, "sync boost"},
                                                                               {0x60, "temperature"},
                                                                               {0x80, "power brake"},
                                                                               {0x100, "display clock"},
                                                                               {0x200, "board limit"},
                                                                               {0x400, "reliability voltage"}}};
  std::vector<std::string_view> names;
  for (const auto& [mask, name] : reasons) {
    if ((bits & mask) != 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::optional<std::uint64_t> Sensors::throttle_bits() const {
  const auto bits = read<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
  return bits ? bits : read<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");  // its name before CUDA 12.2
}

std::optional<double> Sensors::power_limit_watts() const {
  const auto milliwatts = read<unsigned>("nvmlDeviceGetEnforcedPowerLimit");
  return milliwatts ? std::optional(*milliwatts / 1e3) : std::nullopt;
}

std::optional<Bytes> Sensors::memory_size() const {
  const auto memory = read<NvmlMemory>("nvmlDeviceGetMemoryInfo_v2");
  return memory ? std::optional(Bytes(static_cast<double>(memory->total))) : std::nullopt;
}

std::optional<double> Sensors::memory_busy_share() const {
  const auto use = read<NvmlUtilisation>("nvmlDeviceGetUtilizationRates");
  return use ? std::optional(use->memory_percent / 100.0) : std::nullopt;
}

Telemetry Sensors::levels() const {
  Telemetry t;
  if (device == nullptr) return t;
  if (const auto use = read<NvmlUtilisation>("nvmlDeviceGetUtilizationRates")) t.utilisation = use->gpu_percent / 100.0;
  if (const auto memory = read<NvmlMemory>("nvmlDeviceGetMemoryInfo_v2"))
    t.memory_used = Bytes(static_cast<double>(memory->used));
  if (const auto clock = read<unsigned>("nvmlDeviceGetClockInfo", nvml_sm_clock)) t.sm_clock = mhz(*clock);
  if (const auto clock = read<unsigned>("nvmlDeviceGetClockInfo", nvml_memory_clock)) t.memory_clock = mhz(*clock);
  if (const auto milliwatts = milliwatts_of(*this)) t.watts = *milliwatts / 1e3;
  t.celsius = read<unsigned>("nvmlDeviceGetTemperature", nvml_gpu_sensor);

  // Processes are counted and not told apart, as a container sees other ids than the driver does.
  unsigned processes = 0;
  const int code =
      nvml->attempt("nvmlDeviceGetComputeRunningProcesses_v3", device, &processes, static_cast<void*>(nullptr));
  if (code == 0 || code == nvml_insufficient_size) t.other_processes = std::max(static_cast<int>(processes) - 1, 0);
  return t;
}

Telemetry Sensors::now() const {
  Telemetry t = levels();
  if (const auto bits = throttle_bits()) t.throttled = throttle_reasons(*bits);
  t.ecc_corrected = read<std::uint64_t>("nvmlDeviceGetTotalEccErrors", nvml_corrected, nvml_since_driver_load);
  t.ecc_uncorrected = read<std::uint64_t>("nvmlDeviceGetTotalEccErrors", nvml_uncorrected, nvml_since_driver_load);
  return t;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
