#pragma once

#include <roofline/counters.hpp>
#include <span>

#include "cupti.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Metrics that are collected together. Those of arithmetic patch the kernel's code, which distorts
/// both its time and its traffic, so they have a set of their own. `throughput` is each unit's share of its peak.
enum class Subject { traffic, tensor, arithmetic, throughput };

/// A chip as CUPTI knows it. Without an availability image, every counter of the chip is assumed.
struct Chip {
  std::string name;
  std::string compute_capability;
  std::vector<std::uint8_t> availability{};
};

/// A set of metrics, configured by CUPTI's host API. None of this needs a GPU.
class MetricSet {
 public:
  /// Leaves out the metrics that the chip lacks, as one unknown name would fail them all.
  MetricSet(const Cupti& cupti, const Chip& chip, Subject subject, const Warn& warn);
  MetricSet(const MetricSet&) = delete;
  MetricSet& operator=(const MetricSet&) = delete;

  /// One kernel's values. A counter that reads NaN is left out.
  Metrics evaluate(std::span<const std::uint8_t> counter_data, std::size_t kernel);

  std::vector<const char*> names;
  std::vector<std::uint8_t> config_image;
  std::size_t passes = 0;

 private:
  void keep_known_metrics(CUpti_MetricType type);
  void configure();

  const Cupti& cupti_;
  std::vector<std::string> metrics_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
  Undo deinitialise_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
