#pragma once

#include "cupti.hpp"
#include "gpu.hpp"

namespace roofline::detail {

struct KernelTime {
  std::string name;
  Seconds time;
};

/// Times each kernel with CUPTI's Activity API, which needs no privilege and leaves the code as it is.
class ActivityTimer {
 public:
  ActivityTimer(const Cupti& cupti, const Gpu& gpu);

  /// The kernels that `launch` starts, in that order.
  [[nodiscard]] std::vector<KernelTime> time(const std::function<void()>& launch) const;

 private:
  const Cupti& cupti_;
  const Gpu& gpu_;
  Undo unsubscribe_;
  Undo forget_buffers_;
  Undo disable_;
};

}  // namespace roofline::detail
