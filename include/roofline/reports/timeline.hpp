#pragma once

// How one GPU of a trace spent its time.

#include <map>
#include <roofline/device.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Each moment counts as the first of these that applies. Idle time is `host_wait` until the next work is launched.
enum class Spent { compute, exposed_communication, copies, host_wait, other_idle };

template <>
struct Names<Spent> {
  static constexpr auto list = name_list("compute", "exposed_communication", "copies", "host_wait", "other_idle");
};

struct TimeSplit {
  Per<Spent, Seconds> parts{};

  [[nodiscard]] Seconds total() const {
    Seconds sum;
    for (const Spent spent : all<Spent>()) sum += parts[spent];
    return sum;
  }
};

/// From the first work that a step launched to that of the next.
struct TracedStep {
  std::string name{};
  TimeSplit split{};
  Per<DType, Flops> matmul_flops{};
  Seconds counted_products{};  ///< the time of the kernels behind those FLOPs
  Seconds uncounted_products{};
};

/// Calls in which the host waited for the GPU.
struct BlockingCalls {
  double count = 0;
  Seconds time{};
  Seconds idle_after{};  ///< for which the GPU, once drained, then waited for the host
};

struct Timeline {
  std::int64_t gpu = 0;
  bool has_launches = false;  ///< without them, no idle time can be put down to the host
  TimeSplit split{};
  Seconds longest_host_wait{};
  Seconds longest_other_idle{};
  std::vector<TracedStep> steps{};
  std::map<std::string, BlockingCalls> blocking{};
  std::map<std::string, std::vector<Seconds>> collectives{};  ///< each kernel's durations, in order
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
