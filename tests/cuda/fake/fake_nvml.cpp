// These are called from the sampling thread too, so they leave the count of calls alone.

#include <atomic>

#include "fake_gpu.hpp"

namespace fake {
namespace {

template <class T, class Value>
int sensor(T* place, Value value) {
  *place = static_cast<T>(value);
  return state().script.is_lost ? 15 : 0;
}

int text(char* place, const std::string& value) { return sensor(place + value.copy(place, 95), 0); }

/// NVML's structs are reached by their offsets in nvml.h, so that ours are checked against it.
template <class T>
T& at(void* base, std::size_t offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(base) + offset);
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
int nvmlDeviceGetMemoryInfo_v2(void* /*device*/, void* memory) {
  if (at<unsigned>(memory, 0) != 0x02000028) return 25;  // another version of the struct
  at<std::uint64_t>(memory, 8) = state().script.memory_bytes;
  at<std::uint64_t>(memory, 16) = 1024;  // reserved by the driver
  return sensor(&at<std::uint64_t>(memory, 32), 4096);
}
int nvmlDeviceGetEnforcedPowerLimit(void* /*device*/, unsigned* milliwatts) {
  return state().script.watts > 0 ? sensor(milliwatts, 1000 * state().script.watts) : 3;
}
int nvmlDeviceGetClockInfo(void* /*device*/, int which, unsigned* mhz) { return sensor(mhz, which == 1 ? 1410 : 1593); }
int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* milliwatts) { return sensor(milliwatts, 90'000); }
int nvmlDeviceGetFieldValues(void* /*device*/, int /*count*/, void* field) {
  at<int>(field, 28) = at<unsigned>(field, 0) == 186 ? 0 : 3;
  return sensor(&at<unsigned>(field, 32), 250'500);
}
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

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(state().script.gpus);
  return 0;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned /*number*/, void** device) { return sensor(device, &state()); }
int nvmlDeviceGetName(void* /*device*/, char* name, unsigned /*size*/) { return text(name, state().script.name); }
int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned /*size*/) { return text(uuid, "GPU-\"1\""); }
int nvmlDeviceGetPerformanceState(void* /*device*/, unsigned* level) { return sensor(level, 0); }
int nvmlDeviceGetFanSpeed(void* /*device*/, unsigned* percent) { return sensor(percent, 40); }
int nvmlDeviceGetPcieReplayCounter(void* /*device*/, unsigned* count) { return sensor(count, 2); }

int nvmlEventSetCreate(void** set) {
  hold("event set");
  *set = &state();
  return 0;
}
int nvmlEventSetFree(void* /*set*/) {
  give_back("event set");
  return 0;
}
int nvmlDeviceRegisterEvents(void* /*device*/, std::uint64_t types, void* /*set*/) { return types == 8 ? 0 : 2; }
int nvmlEventSetWait_v2(void* /*set*/, void* event, unsigned /*timeout*/) {
  std::vector<std::uint64_t>& xids = state().script.xids;
  if (xids.empty()) return 10;
  at<std::uint64_t>(event, 16) = xids.front();
  xids.erase(xids.begin());
  return 0;
}

int nvmlGpmQueryDeviceSupport(void* /*device*/, unsigned* version_then_support) {
  return sensor(version_then_support + 1, state().script.gpm_percent.empty() ? 0 : 1);
}
int nvmlGpmSampleAlloc(void** sample) {
  hold("GPM sample");
  *sample = new int(0);
  return 0;
}
int nvmlGpmSampleFree(void* sample) {
  give_back("GPM sample");
  delete static_cast<int*>(sample);
  return 0;
}
int nvmlGpmSampleGet(void* /*device*/, void* sample) {
  static int taken = 0;
  return state().script.failing_calls.contains("nvmlGpmSampleGet") ? 4 : sensor(static_cast<int*>(sample), ++taken);
}
int nvmlGpmMetricsGet(void* request) {
  require(0 < *at<int*>(request, 8) && *at<int*>(request, 8) < *at<int*>(request, 16), "two samples, the older first");
  for (std::size_t i = 0; i < at<unsigned>(request, 4); ++i)
    at<double>(request, 32 + 40 * i) = state().script.gpm_percent[at<unsigned>(request, 24 + 40 * i)];
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
