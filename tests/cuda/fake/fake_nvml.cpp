// These are called from the sampling thread too, so they leave the count of calls alone.

#include <atomic>

#include "fake_gpu.hpp"

namespace fake {
namespace {

template <class T, class Value>
int sensor(T* place, Value value) {
  *place = static_cast<T>(value);
  return 0;
}

}  // namespace
}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming): NVML's names
using namespace fake;

extern "C" {

int nvmlInit_v2() {
  if (state().script.failing_calls.contains("nvmlInit_v2")) return 9;
  hold("NVML");
  return 0;
}
int nvmlShutdown() {
  give_back("NVML");
  return 0;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char* /*id*/, void** device) { return sensor(device, &state()); }
int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* gpu_then_memory) { return sensor(gpu_then_memory, 98); }
int nvmlDeviceGetMemoryInfo(void* /*device*/, std::uint64_t* total_free_used) {
  return sensor(total_free_used + 2, 4096);
}
int nvmlDeviceGetClockInfo(void* /*device*/, int which, unsigned* mhz) { return sensor(mhz, which == 1 ? 1410 : 1593); }
int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* milliwatts) { return sensor(milliwatts, 250'500); }
int nvmlDeviceGetTemperature(void* /*device*/, int /*sensor*/, unsigned* celsius) { return sensor(celsius, 61); }
int nvmlDeviceGetCurrentClocksEventReasons(void* /*device*/, std::uint64_t* bits) {
  return sensor(bits, state().script.throttle_reasons);
}
int nvmlDeviceGetTotalEccErrors(void* /*device*/, int kind, int /*since*/, std::uint64_t* count) {
  static std::atomic<std::uint64_t> corrected = 100;
  return sensor(count, kind == 0 ? corrected += state().script.ecc_errors_per_query : 0);
}
int nvmlDeviceGetComputeRunningProcesses_v3(void* /*device*/, unsigned* count, void* /*list*/) {
  *count = state().script.processes;
  return 7;  // the list is too short
}
}
// NOLINTEND(readability-identifier-naming)
