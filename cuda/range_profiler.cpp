#include "range_profiler.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Collections of over 2,000 ranges are reported to fail.
constexpr std::size_t most_kernels_at_once = 1000;

/// Some of a workload's kernels, by their order of launch.
struct Batch {
  std::size_t first;
  std::size_t count;
};

/// Calls a function before each launch of a kernel, with the number of those before it.
class LaunchHook {
 public:
  LaunchHook(const Cupti& cupti, const Gpu& gpu, std::function<void(std::size_t)> before) : before_(std::move(before)) {
    CUpti_SubscriberHandle subscriber = nullptr;
    cupti.cuptiSubscribe(&subscriber, on_call, this);
    unsubscribe_ = gpu.undo([&cupti, subscriber] { cupti.cuptiUnsubscribe(subscriber); });
    for (const auto call :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz})
      cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call);
  }

  /// An exception cannot pass through the driver, so it waits until here.
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static void CUPTIAPI on_call(void* self, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*call*/,
                               const void* data) {
    auto& hook = *static_cast<LaunchHook*>(self);
    if (static_cast<const CUpti_CallbackData*>(data)->callbackSite != CUPTI_API_ENTER || hook.failure_) return;
    try {
      hook.before_(hook.launches_++);
    } catch (const Failure&) {
      hook.failure_ = std::current_exception();
    }
  }

  std::function<void(std::size_t)> before_;
  std::size_t launches_ = 0;
  std::exception_ptr failure_;
  Undo unsubscribe_;
};

/// The profiler, enabled for one metric set and one batch. It needs both images to stay where they are until it is
/// disabled.
class Collection {
 public:
  Collection(const Cupti& cupti, const Gpu& gpu, MetricSet& set, const Workload& workload, Batch batch)
      : cupti_(cupti), gpu_(gpu), set_(set), workload_(workload), batch_(batch) {
    auto enable = ROOFLINE_PARAMS(CUpti_RangeProfiler_Enable, pRangeProfilerObject);
    enable.ctx = gpu.context.handle();
    cupti.cuptiRangeProfilerEnable(&enable);
    profiler_ = enable.pRangeProfilerObject;
    disable_ = gpu.undo([this] {
      auto params = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Disable, pRangeProfilerObject));
      cupti_.cuptiRangeProfilerDisable(&params);
    });
    make_counter_data();
    configure();
  }

  std::span<const std::uint8_t> run() {
    for (std::size_t pass = 1; !run_pass(); ++pass) {
      if (pass > set_.passes) gpu_failure("CUPTI asked for more than the {} passes that it had planned", set_.passes);
    }
    auto decode = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_DecodeData, numOfRangeDropped));
    cupti_.cuptiRangeProfilerDecodeData(&decode);

    auto info = ROOFLINE_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo, numTotalRanges);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    cupti_.cuptiRangeProfilerGetCounterDataInfo(&info);
    // Ranges have numbers and no names, so only equal counts let them be matched with the timed kernels.
    if (decode.numOfRangeDropped > 0 || info.numTotalRanges != batch_.count) {
      gpu_failure(
          "{} kernels were timed but {} were counted. Launch the same ones each time, and not from a CUDA graph",
          batch_.count, info.numTotalRanges + decode.numOfRangeDropped);
    }
    return counter_data_;
  }

 private:
  template <class Params>
  [[nodiscard]] Params on_profiler(Params params) const {
    params.pRangeProfilerObject = profiler_;
    return params;
  }

  /// One more than there should be, so that an extra kernel shows.
  [[nodiscard]] std::size_t most_ranges() const { return batch_.count + 1; }

  void make_counter_data() {
    auto size = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_GetCounterDataSize, counterDataSize));
    size.pMetricNames = set_.names.data();
    size.numMetrics = set_.names.size();
    size.maxNumOfRanges = most_ranges();
    size.maxNumRangeTreeNodes = static_cast<std::uint32_t>(most_ranges());
    cupti_.cuptiRangeProfilerGetCounterDataSize(&size);
    counter_data_.resize(size.counterDataSize);

    auto image = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize, pCounterData));
    image.counterDataSize = counter_data_.size();
    image.pCounterData = counter_data_.data();
    cupti_.cuptiRangeProfilerCounterDataImageInitialize(&image);
  }

  void configure() {
    auto config = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_SetConfig, targetNestingLevel));
    config.configSize = set_.config_image.size();
    config.pConfig = set_.config_image.data();
    config.counterDataImageSize = counter_data_.size();
    config.pCounterDataImage = counter_data_.data();
    config.range = CUPTI_AutoRange;
    config.replayMode = workload_.replay == Replay::kernel ? CUPTI_KernelReplay : CUPTI_UserReplay;
    config.maxRangesPerPass = most_ranges();
    config.numNestingLevels = 1;
    config.minNestingLevel = 1;
    config.targetNestingLevel = 1;
    cupti_.cuptiRangeProfilerSetConfig(&config);
  }

  /// Automatic ranges need no range of ours, but one driver is reported to give none without it.
  void start() {
    auto params = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Start, pRangeProfilerObject));
    cupti_.cuptiRangeProfilerStart(&params);
    is_running_ = true;
    auto push = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_PushRange, pRangeName));
    push.pRangeName = "roofline";
    cupti_.cuptiRangeProfilerPushRange(&push);
    has_range_ = true;
  }

  void stop() {
    auto pop = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_PopRange, pRangeProfilerObject));
    if (std::exchange(has_range_, false)) cupti_.cuptiRangeProfilerPopRange(&pop);
    if (!std::exchange(is_running_, false)) return;
    auto params = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Stop, isAllPassSubmitted));
    cupti_.cuptiRangeProfilerStop(&params);
    has_all_passes_ = params.isAllPassSubmitted != 0;
  }

  /// Returns whether it was the last.
  bool run_pass() {
    workload_.prepare();
    gpu_.synchronise();
    const Undo stop_after_failure = gpu_.undo([&] { stop(); });
    if (batch_.count == workload_.kernels) {
      start();
      workload_.launch();
    } else {
      LaunchHook hook(cupti_, gpu_, [&](std::size_t kernel) {
        if (kernel == batch_.first) start();
        if (kernel == batch_.first + batch_.count && kernel < workload_.kernels) stop();
      });
      workload_.launch();
      hook.rethrow();
    }
    stop();
    gpu_.synchronise();
    return has_all_passes_ || workload_.replay == Replay::kernel;
  }

  const Cupti& cupti_;
  const Gpu& gpu_;
  MetricSet& set_;
  const Workload& workload_;
  Batch batch_;
  bool is_running_ = false;
  bool has_range_ = false;
  bool has_all_passes_ = false;
  std::vector<std::uint8_t> counter_data_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  Undo disable_;
};

}  // namespace

RangeProfiler::RangeProfiler(const Cupti& cupti, const Gpu& gpu) : cupti_(cupti), gpu_(gpu) {
  auto initialise = ROOFLINE_PARAMS(CUpti_Profiler_Initialize, pPriv);
  cupti.cuptiProfilerInitialize(&initialise);
  deinitialise_ = gpu.undo([&cupti] {
    auto params = ROOFLINE_PARAMS(CUpti_Profiler_DeInitialize, pPriv);
    cupti.cuptiProfilerDeInitialize(&params);
  });
  require_support();

  auto name = ROOFLINE_PARAMS(CUpti_Device_GetChipName, pChipName);
  name.deviceIndex = static_cast<std::size_t>(gpu.number);
  cupti.cuptiDeviceGetChipName(&name);
  chip_ = {name.pChipName, std::string(gpu.device.compute_capability.view())};

  auto availability = ROOFLINE_PARAMS(CUpti_Profiler_GetCounterAvailability, pCounterAvailabilityImage);
  availability.ctx = gpu.context.handle();
  cupti.cuptiProfilerGetCounterAvailability(&availability);
  chip_.availability.resize(availability.counterAvailabilityImageSize);
  availability.pCounterAvailabilityImage = chip_.availability.data();
  cupti.cuptiProfilerGetCounterAvailability(&availability);
}

void RangeProfiler::require_support() const {
  auto support = ROOFLINE_PARAMS(CUpti_Profiler_DeviceSupported, api);
  support.cuDevice = gpu_.number;
  support.api = CUPTI_PROFILER_RANGE_PROFILING;
  cupti_.cuptiProfilerDeviceSupported(&support);
  if (support.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED) return;
  for (const auto& [level, cause] : {std::pair{support.architecture, "its architecture"},
                                     {support.sli, "SLI"},
                                     {support.vGpu, "its being a virtual GPU"},
                                     {support.confidentialCompute, "confidential computing"},
                                     {support.cmp, "its being a mining card"},
                                     {support.wsl, "WSL"}}) {
    if (level == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED || level == CUPTI_PROFILER_CONFIGURATION_DISABLED) {
      gpu_failure("CUPTI offers no counters on this GPU, because of {}", cause);
    }
  }
  // It names no cause, so the calls that follow will give the real one.
}

void RangeProfiler::count(const Workload& workload, std::vector<KernelCounters>& kernels) const {
  for (const Subject subject : {Subject::traffic, Subject::tensor, Subject::arithmetic, Subject::throughput}) {
    MetricSet set(cupti_, chip_, subject, gpu_.options.warn);
    if (set.names.empty()) continue;
    for (std::size_t first = 0; first < kernels.size(); first += most_kernels_at_once) {
      const Batch batch{first, std::min(most_kernels_at_once, kernels.size() - first)};
      Collection collection(cupti_, gpu_, set, workload, batch);
      const std::span<const std::uint8_t> data = collection.run();
      for (std::size_t i = 0; i < batch.count; ++i) kernels[first + i].metrics.merge(set.evaluate(data, i));
    }
  }
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
