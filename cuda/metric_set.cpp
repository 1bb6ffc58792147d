#include "metric_set.hpp"

#include <cmath>
#include <set>

#include "counters/clues.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::string_view duration_metric = "gpu__time_duration.sum";

std::vector<std::string> wanted_metrics(std::string_view compute_capability, Subject subject) {
  const auto name_of = [](Clue clue) { return std::string(names_of(clue).front()); };
  if (subject == Subject::throughput) {
    return {name_of(Clue::sm_busy), name_of(Clue::memory_busy), name_of(Clue::dram_busy), name_of(Clue::l2_busy),
            name_of(Clue::l1_busy)};
  }
  std::vector<std::string> names = needed_metrics(compute_capability);
  names.insert(names.end(), {"dram__bytes_read.sum", "dram__bytes_write.sum", "dram__bytes_op_read.sum",
                             "dram__bytes_op_write.sum", name_of(Clue::clock)});
  std::erase_if(names, [&](const std::string& name) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    return subject != (has("__sass_") ? Subject::arithmetic : has("_tensor_") ? Subject::tensor : Subject::traffic);
  });
  return names;
}

}  // namespace

MetricSet::MetricSet(const Cupti& cupti, const Chip& chip, Subject subject, const Warn& warn)
    : cupti_(cupti), metrics_(wanted_metrics(chip.compute_capability, subject)) {
  auto initialise = ROOFLINE_PARAMS(CUpti_Profiler_Host_Initialize, pHostObject);
  initialise.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  initialise.pChipName = chip.name.c_str();
  initialise.pCounterAvailabilityImage = chip.availability.empty() ? nullptr : chip.availability.data();
  cupti.cuptiProfilerHostInitialize(&initialise);
  host_ = initialise.pHostObject;
  deinitialise_ = {warn, [this] {
                     auto params = ROOFLINE_PARAMS(CUpti_Profiler_Host_Deinitialize, pHostObject);
                     params.pHostObject = host_;
                     cupti_.cuptiProfilerHostDeinitialize(&params);
                   }};
  keep_known_metrics(subject == Subject::throughput ? CUPTI_METRIC_TYPE_THROUGHPUT : CUPTI_METRIC_TYPE_COUNTER);
  if (!names.empty()) configure();
}

void MetricSet::keep_known_metrics(CUpti_MetricType type) {
  auto list = ROOFLINE_PARAMS(CUpti_Profiler_Host_GetBaseMetrics, numMetrics);
  list.pHostObject = host_;
  list.metricType = type;
  cupti_.cuptiProfilerHostGetBaseMetrics(&list);
  const std::set<std::string_view> known(list.ppMetricNames, list.ppMetricNames + list.numMetrics);
  std::erase_if(metrics_, [&](std::string_view name) { return !known.contains(name.substr(0, name.find('.'))); });
  for (const std::string& name : metrics_) names.push_back(name.c_str());
}

void MetricSet::configure() {
  auto add = ROOFLINE_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics, numMetrics);
  add.pHostObject = host_;
  add.ppMetricNames = names.data();
  add.numMetrics = names.size();
  cupti_.cuptiProfilerHostConfigAddMetrics(&add);

  auto size = ROOFLINE_PARAMS(CUpti_Profiler_Host_GetConfigImageSize, configImageSize);
  size.pHostObject = host_;
  cupti_.cuptiProfilerHostGetConfigImageSize(&size);
  config_image.resize(size.configImageSize);

  auto image = ROOFLINE_PARAMS(CUpti_Profiler_Host_GetConfigImage, pConfigImage);
  image.pHostObject = host_;
  image.configImageSize = config_image.size();
  image.pConfigImage = config_image.data();
  cupti_.cuptiProfilerHostGetConfigImage(&image);

  auto count = ROOFLINE_PARAMS(CUpti_Profiler_Host_GetNumOfPasses, numOfPasses);
  count.configImageSize = config_image.size();
  count.pConfigImage = config_image.data();
  cupti_.cuptiProfilerHostGetNumOfPasses(&count);
  passes = count.numOfPasses;
}

Metrics MetricSet::evaluate(std::span<const std::uint8_t> counter_data, std::size_t kernel) {
  std::vector<double> values(names.size());
  auto params = ROOFLINE_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues, pMetricValues);
  params.pHostObject = host_;
  params.pCounterDataImage = counter_data.data();
  params.counterDataImageSize = counter_data.size();
  params.rangeIndex = kernel;
  params.ppMetricNames = names.data();
  params.numMetrics = names.size();
  params.pMetricValues = values.data();
  cupti_.cuptiProfilerHostEvaluateToGpuValues(&params);

  Metrics metrics;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    // The kernel's time comes from an unprofiled run. This one is kept apart, and in seconds.
    const bool is_time = metrics_[i] == duration_metric;
    metrics[is_time ? "profiled_duration" : metrics_[i]] = is_time ? values[i] / 1e9 : values[i];
  }
  return metrics;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
