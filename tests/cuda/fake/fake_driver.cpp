#include <cuda.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "emulator.hpp"
#include "fake_gpu.hpp"

namespace fake {

State& state() {
  static State current = [] {
    State initial;
    if (const char* failure = std::getenv("FAKE_GPU_FAILS")) {  // NAME=CODE
      const char* equals = std::strchr(failure, '=');
      initial.script.failing_calls[std::string(failure, equals)] = std::stoi(equals + 1);
    }
    if (std::getenv("FAKE_GPU_IS_HOPPER") != nullptr) initial.script.gpm_percent = {{2, 95}, {5, 10}, {10, 80}};
    return initial;
  }();
  return current;
}

void reset() { state() = {}; }

int enter(std::string_view call) {
  State& s = state();
  const auto scripted = s.script.failing_calls.find(call);
  if (scripted != s.script.failing_calls.end()) return scripted->second;
  if (s.calls++ != s.script.failing_call_number) return 0;
  s.failed_call = call;
  return 999;
}

void hold(const char* what) { ++state().held[what]; }

void give_back(const char* what) {
  require(state().held[what] > 0, what);
  if (--state().held[what] == 0) state().held.erase(what);
}

void require(bool holds, const char* what) {
  if (!holds) state().misuse.emplace_back(what);
}

namespace {

constexpr std::size_t page = 1 << 16;
std::map<CUdeviceptr, std::size_t> allocations;

template <class T = void>
T* pointer(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::size_t used_bytes() {
  std::size_t used = 0;
  for (const auto& allocation : allocations) used += allocation.second;
  return used;
}

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

/// It ends at a page that cannot be touched, so that a kernel that overruns it crashes.
CUdeviceptr allocate(std::size_t bytes) {
  const std::size_t mapped = round_up(bytes, page);
  auto* start = static_cast<char*>(
      mmap(nullptr, mapped + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  mprotect(start + mapped, page, PROT_NONE);
  const auto address = reinterpret_cast<CUdeviceptr>(start + mapped - round_up(bytes, 16));
  allocations[address] = bytes;
  hold("memory");
  return address;
}

CUresult release(CUdeviceptr address) {
  const std::size_t bytes = allocations.at(address);
  munmap(pointer(address + round_up(bytes, 16) - round_up(bytes, page)), round_up(bytes, page) + page);
  allocations.erase(address);
  give_back("memory");
  return CUDA_SUCCESS;
}

double seconds_for(const Tally& tally) {
  const auto buffer = allocations.upper_bound(reinterpret_cast<CUdeviceptr>(tally.last_load));
  const bool from_dram =
      tally.last_load != nullptr && std::prev(buffer)->second > static_cast<std::size_t>(state().script.l2_bytes);
  const double busy = tally.l1_bytes / l1_bytes_per_s +
                      tally.l2_bytes / (from_dram ? dram_bytes_per_s : l2_bytes_per_s) +
                      tally.flops / vector_flops_per_s;
  return busy > 0 ? busy : launch_s;
}

template <class T, class Value>
CUresult answer(T* place, Value value) {
  *place = static_cast<T>(value);
  return CUDA_SUCCESS;
}

CUresult holding(const char* what) {
  hold(what);
  return CUDA_SUCCESS;
}

CUresult giving_back(const char* what) {
  give_back(what);
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace fake

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter): NVIDIA's
// signatures
using namespace fake;

#define FAKE_DRIVER(name, parameters, ...) \
  CUresult name parameters {               \
    FAKE_ENTER(CUresult);                  \
    return __VA_ARGS__;                    \
  }

FAKE_DRIVER(cuInit, (unsigned), state().script.gpus > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE)
FAKE_DRIVER(cuGetErrorName, (CUresult, const char** name), answer(name, "CUDA_ERROR_SCRIPTED"))
FAKE_DRIVER(cuDriverGetVersion, (int* version), answer(version, state().script.driver_version))
FAKE_DRIVER(cuDeviceGetCount, (int* count), answer(count, state().script.gpus))
FAKE_DRIVER(cuDeviceGet, (CUdevice * device, int number), answer(device, number))
FAKE_DRIVER(cuDeviceGetName, (char* name, int size, CUdevice),
            answer(name + state().script.name.copy(name, size - 1), 0))
FAKE_DRIVER(cuDeviceGetPCIBusId, (char* id, int, CUdevice), answer(id, '0'))
FAKE_DRIVER(cuDeviceTotalMem, (size_t * bytes, CUdevice), answer(bytes, state().script.memory_bytes))
FAKE_DRIVER(cuDeviceCanAccessPeer, (int* can, CUdevice, CUdevice), answer(can, 1))
FAKE_DRIVER(cuDevicePrimaryCtxRetain, (CUcontext*, CUdevice), holding("context"))
FAKE_DRIVER(cuDevicePrimaryCtxRelease, (CUdevice), giving_back("context"))
FAKE_DRIVER(cuCtxGetDevice, (CUdevice*), CUDA_ERROR_INVALID_CONTEXT)
FAKE_DRIVER(cuCtxPushCurrent, (CUcontext), holding("current context"))
FAKE_DRIVER(cuCtxPopCurrent, (CUcontext*), giving_back("current context"))
FAKE_DRIVER(cuCtxSynchronize, (), answer(&state().other_stream_is_busy, false))
FAKE_DRIVER(cuCtxEnablePeerAccess, (CUcontext, unsigned), holding("peer access"))
FAKE_DRIVER(cuCtxDisablePeerAccess, (CUcontext), giving_back("peer access"))
FAKE_DRIVER(cuMemGetInfo, (size_t * free, size_t*), answer(free, state().script.memory_bytes - used_bytes()))
FAKE_DRIVER(cuMemAlloc, (CUdeviceptr * address, size_t bytes),
            bytes + used_bytes() > state().script.memory_bytes ? CUDA_ERROR_OUT_OF_MEMORY
                                                               : answer(address, allocate(bytes)))
FAKE_DRIVER(cuMemFree, (CUdeviceptr address), release(address))
FAKE_DRIVER(cuMemAllocHost, (void** data, size_t bytes), answer(data, pointer(allocate(bytes))))
FAKE_DRIVER(cuMemFreeHost, (void* data), release(reinterpret_cast<CUdeviceptr>(data)))
FAKE_DRIVER(cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t bytes, CUstream),
            answer(&state().clock_s, state().clock_s + static_cast<double>(bytes) / copy_bytes_per_s))
FAKE_DRIVER(cuModuleUnload, (CUmodule), giving_back("module"))
FAKE_DRIVER(cuEventRecord, (CUevent event, CUstream), answer(reinterpret_cast<double*>(event), state().clock_s))
FAKE_DRIVER(cuEventElapsedTime, (float* ms, CUevent start, CUevent end),
            answer(ms, 1e3 * (*reinterpret_cast<double*>(end) - *reinterpret_cast<double*>(start))))

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  FAKE_ENTER(CUresult);
  *event = reinterpret_cast<CUevent>(new double);
  return holding("event");
}

CUresult cuEventDestroy(CUevent event) {
  FAKE_ENTER(CUresult);
  delete reinterpret_cast<double*>(event);
  return giving_back("event");
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  FAKE_ENTER(CUresult);
  const Script& s = state().script;
  const std::map<CUdevice_attribute, int> values{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, s.major},
                                                 {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, s.minor},
                                                 {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, s.sms},
                                                 {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, s.khz},
                                                 {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, s.memory_khz},
                                                 {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, s.bus_bits},
                                                 {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, s.l2_bytes}};
  return answer(value, values.at(which));
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  FAKE_ENTER(CUresult);
  std::memcpy(pointer(to), pointer(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  FAKE_ENTER(CUresult);
  if (state().script.runs_kernels) std::memset(pointer(to), value, bytes);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* /*module*/, const void* image) {
  FAKE_ENTER(CUresult);
  constexpr std::uint32_t fat_binary_magic = 0xBA55ED50;
  return *static_cast<const std::uint32_t*>(image) == fat_binary_magic ? holding("module") : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  FAKE_ENTER(CUresult);
  *function = reinterpret_cast<CUfunction>(const_cast<Kernel*>(find_kernel(name)));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                        unsigned, CUstream, void** arguments, void**) {
  FAKE_ENTER(CUresult);
  require(state().held.contains("current context"), "a current context");
  require(!state().other_stream_is_busy, "waiting for non-blocking streams");
  const Kernel& kernel = *reinterpret_cast<const Kernel*>(function);
  state().clock_s += seconds_for(run_kernel(kernel, blocks, threads, arguments[0]));
  launch_kernel(name_of(kernel), {}, activity_of(name_of(kernel), blocks, arguments[0]));
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
