#pragma once

#include <roofline/counters.hpp>
#include <roofline/predict.hpp>
#include <set>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The name as we spell it, whatever its case, if the arithmetic reads this metric or label; else empty. A capture has
/// thousands of others.
std::string used_metric(std::string_view written);

/// From this share of a roof on, a kernel has little left to win there, and no other unit can be much busier.
constexpr double at_roof = 0.8;

/// Whether the arithmetic that was not counted is small beside the counted.
constexpr bool is_most_of(Seconds counted, Seconds at_most) { return at_most <= 1.1 * counted; }

/// The counted work under a device's roofs.
struct CountedPlacement {
  std::optional<Bound> bound{};  ///< absent where an uncounted pipe or level could change it
  Limiter limiter = Limiter::none;
  Seconds floor{};
  Per<Limiter, Seconds> time{};  ///< at each roof
  Seconds compute_time{};
  Seconds most_compute_time{};  ///< with all that may have gone uncounted
  bool has_main_flops = false;
  /// Its counts set its bound and it shows no sign of tensor work, so its vector FLOPs will do for an intensity.
  bool has_likely_flops = false;
};

std::optional<Bytes> counted_dram_writes(const Metrics& metrics);
bool has_tensor_counters(const Metrics& metrics);

/// Of the pipes that were counted; absent if none was.
std::optional<Flops> total_flops(const Counted& counts);

/// For charts: the counts as a Work in the dtype that has most of them, with 0 for what was not counted.
Work counted_work(const Device& device, const Metrics& metrics);

CountedPlacement place_counted(const Device& device, const Metrics& metrics);

/// A line for each kind of metric that is missing, with the option that collects it.
void warn_of_needed_metrics(const Warn& warn, const std::set<std::string_view>& missing);

}  // namespace detail
ROOFLINE_END_NAMESPACE
