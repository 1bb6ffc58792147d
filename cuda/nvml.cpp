#include "nvml.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

// The toolkit often comes without nvml.h, so the few types and numbers that we need are stated here.
// They are part of the driver's stable ABI.

namespace roofline::detail {
namespace {

constexpr int nvml_sm_clock = 1;
constexpr int nvml_memory_clock = 2;
constexpr int nvml_gpu_sensor = 0;
constexpr int nvml_since_driver_load = 0;
constexpr int nvml_corrected = 0;
constexpr int nvml_uncorrected = 1;
constexpr int nvml_insufficient_size = 7;

struct NvmlUtilisation {
  unsigned gpu_percent;
  unsigned memory_percent;
};

struct NvmlMemory {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

/// Bit 0 is an idle GPU, which is no throttling.
std::string throttle_reasons(std::uint64_t bits) {
  constexpr std::array<std::pair<std::uint64_t, std::string_view>, 7> reasons{{{0x2, "set clocks"},
                                                                               {0x4, "power cap"},
                                                                               {0x8, "hardware slowdown"},
                                                                               {0x10, "sync boost"},
                                                                               {0x60, "temperature"},
                                                                               {0x80, "power brake"},
                                                                               {0x700, "board limits"}}};
  std::vector<std::string_view> names;
  for (const auto& [mask, name] : reasons) {
    if ((bits & mask) != 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

template <class T>
void keep_highest(std::optional<T>& kept, T value) {
  kept = std::max(kept.value_or(value), value);
}

template <class T>
void keep_lowest(std::optional<T>& kept, T value) {
  kept = std::min(kept.value_or(value), value);
}

}  // namespace

struct Nvml::Samples {
  Telemetry worst;
  std::optional<std::uint64_t> throttle_bits;
};

Nvml::Nvml(const std::string& bus_id, Warn warn) : warn_(std::move(warn)) {
  try {
    const Library& library =
        library_.emplace(std::vector<std::string>{"libnvidia-ml.so.1"}, "NVML was not found",
                         [](const char* call, int code) { gpu_failure("{} failed with code {}", call, code); });
    Call<int (*)()>(library, "nvmlInit_v2")();
    shut_down_ = {warn_, [&library] { Call<int (*)()>(library, "nvmlShutdown")(); }};
    Call<int (*)(const char*, void**)>(library, "nvmlDeviceGetHandleByPciBusId_v2")(bus_id.c_str(), &device_);
  } catch (const Failure& failure) {
    device_ = nullptr;
    tell(warn_, "clocks, power and throttling will not be recorded: {}", failure.what());
  }
}

template <class T, class... Selectors>
std::optional<T> Nvml::read(const char* function, Selectors... selectors) const {
  if (device_ == nullptr) return {};
  const Call<int (*)(void*, Selectors..., T*)> call(*library_, function);
  T value{};
  return call.exists() && call.attempt(device_, selectors..., &value) == 0 ? std::optional(value) : std::nullopt;
}

std::optional<double> Nvml::power_limit_watts() const {
  const auto milliwatts = read<unsigned>("nvmlDeviceGetEnforcedPowerLimit");
  return milliwatts ? std::optional(*milliwatts / 1e3) : std::nullopt;
}

std::optional<double> Nvml::pcie_generation() const { return read<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration"); }

std::optional<double> Nvml::ecc_errors(int kind) const {
  return read<std::uint64_t>("nvmlDeviceGetTotalEccErrors", kind, nvml_since_driver_load);
}

void Nvml::sample(Samples& samples) const {
  Telemetry& t = samples.worst;
  if (const auto use = read<NvmlUtilisation>("nvmlDeviceGetUtilizationRates"))
    keep_highest(t.utilisation, use->gpu_percent / 100.0);
  if (const auto memory = read<NvmlMemory>("nvmlDeviceGetMemoryInfo"))
    keep_highest(t.memory_used, Bytes(static_cast<double>(memory->used)));
  if (const auto clock = read<unsigned>("nvmlDeviceGetClockInfo", nvml_sm_clock)) keep_lowest(t.sm_clock, mhz(*clock));
  if (const auto clock = read<unsigned>("nvmlDeviceGetClockInfo", nvml_memory_clock))
    keep_lowest(t.memory_clock, mhz(*clock));
  if (const auto milliwatts = read<unsigned>("nvmlDeviceGetPowerUsage")) keep_highest(t.watts, *milliwatts / 1e3);
  if (const auto celsius = read<unsigned>("nvmlDeviceGetTemperature", nvml_gpu_sensor))
    keep_highest<double>(t.celsius, *celsius);
  auto bits = read<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
  if (!bits) bits = read<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");  // its name before CUDA 12.2
  if (bits) samples.throttle_bits = samples.throttle_bits.value_or(0) | *bits;

  // Processes are counted and not told apart, as a container sees other ids than the driver does.
  const Call<int (*)(void*, unsigned*, void*)> list(*library_, "nvmlDeviceGetComputeRunningProcesses_v3");
  unsigned processes = 0;
  const int code = list.exists() ? list.attempt(device_, &processes, nullptr) : -1;
  if (code == 0 || code == nvml_insufficient_size)
    keep_highest(t.other_processes, std::max(static_cast<int>(processes) - 1, 0));
}

Telemetry Nvml::watch(std::string_view what, const std::function<void()>& job) {
  if (device_ == nullptr) {
    job();
    return {};
  }
  const auto corrected = ecc_errors(nvml_corrected);
  const auto uncorrected = ecc_errors(nvml_uncorrected);
  Samples samples;
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any pause;
      do {
        pause.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
        sample(samples);
      } while (!stop.stop_requested());
    });
    job();
  }
  const auto since = [&](std::optional<double> before, int kind) {
    const auto now = ecc_errors(kind);
    return before && now ? std::optional(*now - *before) : std::nullopt;
  };
  Telemetry& telemetry = samples.worst;
  telemetry.ecc_corrected = since(corrected, nvml_corrected);
  telemetry.ecc_uncorrected = since(uncorrected, nvml_uncorrected);
  if (samples.throttle_bits) telemetry.throttled = throttle_reasons(*samples.throttle_bits);
  warn_of(what, telemetry);
  return telemetry;
}

void Nvml::warn_of(std::string_view what, const Telemetry& t) {
  if (!t.throttled.value_or("").empty() && told_.insert(*t.throttled).second) {
    tell(warn_, "the GPU was throttled ({}), first during {}", *t.throttled, what);
  }
  if (t.other_processes > 0 && told_.insert("shared").second) {
    tell(warn_, "the GPU is shared with {} other process(es), whose work can enter times and counts",
         *t.other_processes);
  }
  if (t.ecc_corrected > 0 || t.ecc_uncorrected > 0) tell(warn_, "the GPU's memory had ECC errors during {}", what);
}

}  // namespace roofline::detail
