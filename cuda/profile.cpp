#include "profile.hpp"

#include <algorithm>

#include "activity.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

const GpuOptions& checked_gpu(const ProfileOptions& options) {
  if (options.timed_runs < 1) refuse("timed_runs must be at least 1, not {}", options.timed_runs);
  return options.gpu;
}

Seconds median_time(const std::vector<std::vector<KernelTime>>& runs, std::size_t kernel) {
  std::vector<Seconds> times(runs.size());
  std::ranges::transform(runs, times.begin(), [&](const auto& run) { return run[kernel].time; });
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

Profiler::Profiler(const ProfileOptions& options)
    : gpu(checked_gpu(options)), device(options.device.value_or(gpu.device)), options_(options) {
  if (device.compute_capability != gpu.device.compute_capability.view() || device.sms != gpu.device.sms) {
    emit_warning(options.gpu.warn, "the roofs are those of {}, but the kernels run on {}", device.id.view(),
                 gpu.device.name.view());
  }
}

std::vector<KernelCounters> Profiler::timed_kernels(const std::function<void()>& prepare,
                                                    const std::function<void()>& launch) {
  prepare();
  const ActivityTimer timer(cupti_, gpu, launch);
  std::vector<std::vector<KernelTime>> runs;
  for (int run = 0; run < options_.timed_runs; ++run) {
    prepare();
    runs.push_back(timer.time(launch));
    if (runs.back().empty()) refuse("the callable started no kernel; check its launches with cudaGetLastError()");
    if (!std::ranges::equal(runs.front(), runs.back(), {}, &KernelTime::name, &KernelTime::name)) {
      refuse("the callable must start the same kernels each time, but its runs 1 and {} differ", run + 1);
    }
  }
  std::vector<KernelCounters> kernels;
  kernels.reserve(runs.front().size());
  for (std::size_t i = 0; i < runs.front().size(); ++i) {
    kernels.push_back({static_cast<std::int64_t>(i),
                       runs.front()[i].name,
                       {{"gpu__time_duration.sum", median_time(runs, i).value()}}});
  }
  return kernels;
}

KernelCounters Profiler::timed_by_events(const std::function<void()>& prepare,
                                         const std::function<void()>& launch) const {
  const auto on_any_stream = [&] {
    launch();
    gpu.synchronise();
  };
  std::vector<std::vector<KernelTime>> runs;
  for (int run = 0; run <= options_.timed_runs; ++run) {
    prepare();
    gpu.synchronise();
    runs.push_back({{"", gpu.batch_time(on_any_stream, 1)}});
  }
  runs.erase(runs.begin());  // it warmed up
  return {0, "all kernels, by CUDA events", {{"gpu__time_duration.sum", median_time(runs, 0).value()}}};
}

std::string Profiler::count(const Workload& workload, Capture& capture) const {
  std::vector<KernelCounters>& kernels = capture.kernels;
  try {
    if (std::ranges::any_of(kernels, [](const KernelCounters& k) { return k.name.starts_with("nccl"); }))
      gpu_failure("counting runs one kernel at a time, which can hang NCCL's. Leave the collectives out");
    RangeProfiler(cupti_, gpu).count(workload, kernels);
  } catch (const Failure& failure) {
    gpu.synchronise();  // a kernel that faulted is an error, and no lack of counters
    const bool has_bytes = counted(kernels.back().metrics).bytes[Level::dram].has_value();
    return fmt::format("{}: {}",
                       has_bytes ? "some counters are missing" : "bytes and FLOPs were not counted, only times",
                       failure.what());
  }
  if (counted(kernels.front().metrics).bytes[Level::dram]) return {};
  const bool is_slice = capture.device_name.find("MIG") != std::string::npos;
  return fmt::format("DRAM bytes were not counted: {}", is_slice ? mig_advice : "this chip has no such counter");
}

Profile Profiler::profile(std::string_view what, const std::function<void()>& launch, Cache cache) {
  const auto prepare = [&] {
    if (options_.prepare) {
      options_.prepare();
      gpu.synchronise();  // our stream does not wait for a non-blocking one
    }
    if (cache == Cache::cold) gpu.clear_l2();
  };
  Profile result{device, {{}, std::string(gpu.device.name.view()), std::string(gpu.device.compute_capability.view())}};
  std::vector<KernelCounters>& kernels = result.capture.kernels;
  result.telemetry = gpu.nvml.watch(what, [&] {
    try {
      kernels = timed_kernels(prepare, launch);
    } catch (const CuptiIsTaken& taken) {
      kernels = {timed_by_events(prepare, launch)};
      result.not_counted =
          "nothing was counted, and the one time includes the launches and a synchronisation: " + taken.reason;
    }
  });
  if (result.not_counted.empty())
    result.not_counted = count({prepare, launch, kernels.size(), options_.replay}, result.capture);
  if (!result.not_counted.empty() && std::exchange(told_, result.not_counted) != result.not_counted) {
    emit_warning(gpu.options.warn, "{}", result.not_counted);
  }
  return result;
}

Validation Profiler::validate(const OpRow& row, const std::function<void()>& launch) {
  if (!dram_bandwidth_) dram_bandwidth_ = gpu.dram_bandwidth();
  Validation result{row, profile(row.name.empty() ? row.op.kind() : row.name, launch, row.conditions.cache)};
  result.comparison =
      unwrap(compare(device, row.op, result.profile.capture.kernels, row.conditions.cache, *dram_bandwidth_));
  result.row.conditions = {Timing::kernel, row.conditions.cache, result.comparison.counted.time};
  return result;
}

}  // namespace detail

Result<Profile> profile(const std::function<void()>& launch, const ProfileOptions& options) {
  return detail::as_result([&] { return detail::Profiler(options).profile("the timed runs", launch, options.cache); });
}

Result<Validation> validate(const Op& op, const std::function<void()>& launch, const ProfileOptions& options) {
  return detail::as_result([&] {
    detail::unwrap(work(op));
    return detail::Profiler(options).validate({.op = op, .conditions = {.cache = options.cache}}, launch);
  });
}

ROOFLINE_END_NAMESPACE
