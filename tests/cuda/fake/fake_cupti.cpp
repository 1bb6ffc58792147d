#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <chrono>
#include <cstring>

#include "fake_gpu.hpp"

namespace fake {
namespace {

CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc return_buffer = nullptr;
std::vector<CUpti_ActivityKernel9> traced;
CUpti_CallbackFunc on_call = nullptr;
void* on_call_data = nullptr;
bool reports_launches = false;
std::vector<Activity> ranges;
std::size_t passes_done = 0;
bool replays_kernels = false;

bool is_held(const char* what) { return state().held.contains(what); }

const char* switch_of(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return "concurrent activity";
  return kind == CUPTI_ACTIVITY_KIND_KERNEL ? "serial activity" : "activity of calls";
}

std::uint64_t ticks(double ns) { return static_cast<std::uint64_t>(ns * state().script.ticks_per_ns); }

/// Checks what every parameter struct needs.
template <class Params>
CUptiResult accept(Params* params, const char* needs = nullptr) {
  require(params->structSize > 2 * sizeof(void*) - 1 && params->structSize <= sizeof(Params), "structSize");
  require(needs == nullptr || is_held(needs), needs);
  return CUPTI_SUCCESS;
}

std::vector<const char*> counter_names() {
  return {"gpu__time_duration",
          "sm__cycles_elapsed",
          "dram__bytes",
          "dram__bytes_read",
          "dram__bytes_write",
          "lts__t_bytes",
          "l1tex__t_bytes",
          "smsp__sass_thread_inst_executed_op_ffma_pred_on",
          "sm__ops_path_tensor_src_fp16",
          "sm__ops_path_tensor_src_bf16_dst_fp32",
          "sm__ops_path_tensor_src_tf32_dst_fp32",
          "sm__ops_path_tensor_src_fp64",
          "sm__ops_path_tensor_src_fp8",
          "sm__ops_path_tensor_src_int8"};
}

std::vector<const char*> throughput_names() { return {"sm__throughput", "gpu__dram_throughput"}; }

void deliver_records() {
  if (traced.empty()) return;
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  std::size_t most = 0;
  request_buffer(&buffer, &size, &most);
  std::memcpy(buffer, traced.data(), traced.size() * sizeof traced[0]);
  return_buffer(nullptr, 0, buffer, size, traced.size() * sizeof traced[0]);
  traced.clear();
}

}  // namespace

void launch_kernel(const char* name, Where where, const Activity& activity) {
  if (CUpti_CallbackData call{}; reports_launches)
    on_call(on_call_data, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &call);
  state().events.emplace_back(name);
  state().other_stream_is_busy = state().other_stream_is_busy || where.stream != 0;
  state().clock_s += state().script.seconds_for_a_launch;
  if (is_held("range")) ranges.push_back(activity);
  const bool is_instrumented = is_held("concurrent activity");
  if (!is_instrumented && (!is_held("serial activity") || where.graph != 0)) return;
  CUpti_ActivityKernel9 record{};
  record.kind = is_instrumented ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : CUPTI_ACTIVITY_KIND_KERNEL;
  record.name = name;
  record.deviceId = where.gpu;
  record.streamId = where.stream;
  record.graphId = where.graph;
  record.correlationId = is_held("activity of calls") ? static_cast<std::uint32_t>(state().events.size()) : 0;
  record.start = 1'700'000'000'000'000'000 - where.stream;
  const double ns = state().script.counts_kernels ? nanoseconds_of(activity) : traced_ns;
  record.end = record.start + ticks(ns * (is_instrumented ? 1.5 : 1));
  traced.insert(traced.begin(), record);  // real records are not in order either
}

}  // namespace fake

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter): NVIDIA's
// signatures
using namespace fake;

#define FAKE_CUPTI(name, parameters, ...) \
  CUptiResult name parameters {           \
    FAKE_ENTER(CUptiResult);              \
    __VA_ARGS__;                          \
    return CUPTI_SUCCESS;                 \
  }

// As libtorch has it.
namespace torch::profiler::impl {
bool profilerEnabled() { return state().script.pytorch_is_profiling; }  // NOLINT(readability-identifier-naming)
}  // namespace torch::profiler::impl

FAKE_CUPTI(cuptiSubscribe, (CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* data), hold("subscriber"),
           on_call = callback, on_call_data = data)
FAKE_CUPTI(cuptiUnsubscribe, (CUpti_SubscriberHandle), give_back("subscriber"), reports_launches = false)
FAKE_CUPTI(cuptiEnableCallback, (uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId),
           reports_launches = true)
FAKE_CUPTI(cuptiGetTimestamp, (uint64_t * now),
           *now = ticks(static_cast<double>(std::chrono::steady_clock::now().time_since_epoch().count())))
FAKE_CUPTI(cuptiActivityRegisterCallbacks,
           (CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete),
           require(is_held("subscriber"), "subscribing first"),
           require(!state().script.pytorch_is_profiling, "leaving PyTorch its buffers"), request_buffer = request,
           return_buffer = complete)
FAKE_CUPTI(cuptiActivityEnable, (CUpti_ActivityKind kind), hold(switch_of(kind)))
FAKE_CUPTI(cuptiActivityDisable, (CUpti_ActivityKind kind), give_back(switch_of(kind)))
FAKE_CUPTI(cuptiActivityFlushAll, (uint32_t), deliver_records())
FAKE_CUPTI(cuptiActivityGetNumDroppedRecords, (CUcontext, uint32_t, size_t* dropped), *dropped = 0)

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
  FAKE_ENTER(CUptiResult);
  std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof traced[0];
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + filled ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

FAKE_CUPTI(cuptiProfilerInitialize, (CUpti_Profiler_Initialize_Params * p), accept(p), hold("profiler"))
FAKE_CUPTI(cuptiProfilerDeInitialize, (CUpti_Profiler_DeInitialize_Params * p), accept(p, "current context"),
           give_back("profiler"))
FAKE_CUPTI(cuptiDeviceGetChipName, (CUpti_Device_GetChipName_Params * p), accept(p, "profiler"), p->pChipName = "GH100")
FAKE_CUPTI(cuptiProfilerGetCounterAvailability, (CUpti_Profiler_GetCounterAvailability_Params * p),
           accept(p, "profiler"),
           require(!is_held("serial activity") && !is_held("concurrent activity") && !is_held("range profiler"),
                   "no other profiling"),
           p->counterAvailabilityImageSize = 8)
FAKE_CUPTI(cuptiProfilerDeviceSupported, (CUpti_Profiler_DeviceSupported_Params * p), accept(p, "profiler"),
           p->isSupported = p->vGpu = state().script.is_virtual ? CUPTI_PROFILER_CONFIGURATION_DISABLED
                                                                : CUPTI_PROFILER_CONFIGURATION_SUPPORTED)

FAKE_CUPTI(cuptiProfilerHostInitialize, (CUpti_Profiler_Host_Initialize_Params * p), accept(p), hold("host object"))
FAKE_CUPTI(cuptiProfilerHostDeinitialize, (CUpti_Profiler_Host_Deinitialize_Params * p), accept(p),
           give_back("host object"))
FAKE_CUPTI(cuptiProfilerHostGetBaseMetrics, (CUpti_Profiler_Host_GetBaseMetrics_Params * p),
           static auto counters = counter_names();
           static auto throughputs = throughput_names();
           auto& names = p->metricType == CUPTI_METRIC_TYPE_THROUGHPUT ? throughputs : counters;
           accept(p), p->ppMetricNames = names.data(), p->numMetrics = names.size())
FAKE_CUPTI(cuptiProfilerHostConfigAddMetrics, (CUpti_Profiler_Host_ConfigAddMetrics_Params * p),
           accept(p, "host object"))
FAKE_CUPTI(cuptiProfilerHostGetConfigImageSize, (CUpti_Profiler_Host_GetConfigImageSize_Params * p), accept(p),
           p->configImageSize = 8)
FAKE_CUPTI(cuptiProfilerHostGetConfigImage, (CUpti_Profiler_Host_GetConfigImage_Params * p), accept(p, "host object"))
FAKE_CUPTI(cuptiProfilerHostGetNumOfPasses, (CUpti_Profiler_Host_GetNumOfPasses_Params * p), accept(p),
           p->numOfPasses = state().script.passes)
FAKE_CUPTI(cuptiProfilerHostEvaluateToGpuValues, (CUpti_Profiler_Host_EvaluateToGpuValues_Params * p),
           accept(p, "host object");
           auto counters = state().script.counts_kernels ? counters_of(ranges.at(p->rangeIndex))
                                                         : state().script.counters;
           for (std::size_t i = 0; i < p->numMetrics; ++i) p->pMetricValues[i] = counters[p->ppMetricNames[i]])

FAKE_CUPTI(cuptiRangeProfilerEnable, (CUpti_RangeProfiler_Enable_Params * p), accept(p, "profiler"),
           hold("range profiler"))
FAKE_CUPTI(cuptiRangeProfilerDisable, (CUpti_RangeProfiler_Disable_Params * p), accept(p, "current context"),
           give_back("range profiler"))
FAKE_CUPTI(cuptiRangeProfilerGetCounterDataSize, (CUpti_RangeProfiler_GetCounterDataSize_Params * p), accept(p),
           p->counterDataSize = 8)
FAKE_CUPTI(cuptiRangeProfilerCounterDataImageInitialize, (CUpti_RangeProfiler_CounterDataImage_Initialize_Params * p),
           accept(p, "range profiler"))
FAKE_CUPTI(cuptiRangeProfilerSetConfig, (CUpti_RangeProfiler_SetConfig_Params * p), accept(p, "range profiler"),
           require(p->numNestingLevels * p->minNestingLevel * p->targetNestingLevel == 1, "1 in the nesting fields"),
           require(p->maxRangesPerPass <= 2000, "at most 2,000 ranges"), passes_done = 0,
           replays_kernels = p->replayMode == CUPTI_KernelReplay)
FAKE_CUPTI(cuptiRangeProfilerStart, (CUpti_RangeProfiler_Start_Params * p), accept(p, "range profiler"), hold("pass"),
           ranges.clear(), state().events.emplace_back("pass"))
FAKE_CUPTI(cuptiRangeProfilerPushRange, (CUpti_RangeProfiler_PushRange_Params * p), accept(p, "pass"), hold("range"))
FAKE_CUPTI(cuptiRangeProfilerPopRange, (CUpti_RangeProfiler_PopRange_Params * p), accept(p, "pass"), give_back("range"))
FAKE_CUPTI(cuptiRangeProfilerStop, (CUpti_RangeProfiler_Stop_Params * p), accept(p), give_back("pass"),
           p->isAllPassSubmitted = ++passes_done == state().script.passes || replays_kernels ? 1 : 0)
FAKE_CUPTI(cuptiRangeProfilerDecodeData, (CUpti_RangeProfiler_DecodeData_Params * p), accept(p, "range profiler"),
           require(passes_done == (replays_kernels ? 1 : state().script.passes), "every pass"))
FAKE_CUPTI(cuptiRangeProfilerGetCounterDataInfo, (CUpti_RangeProfiler_GetCounterDataInfo_Params * p), accept(p),
           p->numTotalRanges = ranges.size())
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)

/// For Python's ctypes.
extern "C" void launch_named_kernel(const char* name) { fake::launch_kernel(name); }
