#include "range_profiler.hpp"

namespace roofline::detail {
namespace {

/// The profiler, enabled for one metric set. It needs both images to stay where they are until it is disabled.
class Collection {
 public:
  Collection(const Cupti& cupti, const Gpu& gpu, MetricSet& set, const Workload& workload)
      : cupti_(cupti), gpu_(gpu), set_(set), workload_(workload) {
    auto enable = ROOFLINE_PARAMS(CUpti_RangeProfiler_Enable);
    enable.ctx = gpu.context.handle();
    cupti.cuptiRangeProfilerEnable(&enable);
    profiler_ = enable.pRangeProfilerObject;
    disable_ = gpu.undo([this] {
      auto params = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Disable));
      cupti_.cuptiRangeProfilerDisable(&params);
    });
    make_counter_data();
    configure();
  }

  std::span<const std::uint8_t> run() {
    for (std::size_t pass = 1; !run_pass(); ++pass) {
      if (pass > set_.passes) gpu_failure("CUPTI asked for more than the {} passes that it had planned", set_.passes);
    }
    auto decode = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_DecodeData));
    cupti_.cuptiRangeProfilerDecodeData(&decode);

    auto info = ROOFLINE_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    cupti_.cuptiRangeProfilerGetCounterDataInfo(&info);
    // Ranges have numbers and no names, so only equal counts let them be matched with the timed kernels.
    if (decode.numOfRangeDropped > 0 || info.numTotalRanges != workload_.kernels) {
      gpu_failure(
          "{} kernels were timed but {} were counted. Launch the same ones each time, and not from a CUDA graph",
          workload_.kernels, info.numTotalRanges + decode.numOfRangeDropped);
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
  [[nodiscard]] std::size_t most_ranges() const { return workload_.kernels + 1; }

  void make_counter_data() {
    auto size = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_GetCounterDataSize));
    size.pMetricNames = set_.names.data();
    size.numMetrics = set_.names.size();
    size.maxNumOfRanges = most_ranges();
    size.maxNumRangeTreeNodes = static_cast<std::uint32_t>(most_ranges());
    cupti_.cuptiRangeProfilerGetCounterDataSize(&size);
    counter_data_.resize(size.counterDataSize);

    auto image = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize));
    image.counterDataSize = counter_data_.size();
    image.pCounterData = counter_data_.data();
    cupti_.cuptiRangeProfilerCounterDataImageInitialize(&image);
  }

  void configure() {
    auto config = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_SetConfig));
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

  /// Returns whether it was the last.
  bool run_pass() {
    workload_.prepare();
    gpu_.synchronise();
    auto start = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Start));
    auto stop = on_profiler(ROOFLINE_PARAMS(CUpti_RangeProfiler_Stop));
    cupti_.cuptiRangeProfilerStart(&start);
    bool is_running = true;
    const Undo stop_after_failure = gpu_.undo([&] {
      if (is_running) cupti_.cuptiRangeProfilerStop(&stop);
    });
    workload_.launch();
    is_running = false;
    cupti_.cuptiRangeProfilerStop(&stop);
    gpu_.synchronise();
    return stop.isAllPassSubmitted != 0 || workload_.replay == Replay::kernel;
  }

  const Cupti& cupti_;
  const Gpu& gpu_;
  MetricSet& set_;
  const Workload& workload_;
  std::vector<std::uint8_t> counter_data_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  Undo disable_;
};

}  // namespace

RangeProfiler::RangeProfiler(const Cupti& cupti, const Gpu& gpu) : cupti_(cupti), gpu_(gpu) {
  auto initialise = ROOFLINE_PARAMS(CUpti_Profiler_Initialize);
  cupti.cuptiProfilerInitialize(&initialise);
  deinitialise_ = gpu.undo([&cupti] {
    auto params = ROOFLINE_PARAMS(CUpti_Profiler_DeInitialize);
    cupti.cuptiProfilerDeInitialize(&params);
  });
  require_support();

  auto name = ROOFLINE_PARAMS(CUpti_Device_GetChipName);
  name.deviceIndex = static_cast<std::size_t>(gpu.number);
  cupti.cuptiDeviceGetChipName(&name);
  chip_ = {name.pChipName, std::string(gpu.device.compute_capability.view())};

  auto availability = ROOFLINE_PARAMS(CUpti_Profiler_GetCounterAvailability);
  availability.ctx = gpu.context.handle();
  cupti.cuptiProfilerGetCounterAvailability(&availability);
  chip_.availability.resize(availability.counterAvailabilityImageSize);
  availability.pCounterAvailabilityImage = chip_.availability.data();
  cupti.cuptiProfilerGetCounterAvailability(&availability);
}

void RangeProfiler::require_support() const {
  auto support = ROOFLINE_PARAMS(CUpti_Profiler_DeviceSupported);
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
  for (const Subject subject : {Subject::traffic, Subject::tensor, Subject::arithmetic}) {
    MetricSet set(cupti_, chip_, subject, gpu_.options.warn);
    if (set.names.empty()) continue;
    Collection collection(cupti_, gpu_, set, workload);
    const std::span<const std::uint8_t> data = collection.run();
    for (std::size_t i = 0; i < kernels.size(); ++i) kernels[i].metrics.merge(set.evaluate(data, i));
  }
}

}  // namespace roofline::detail
