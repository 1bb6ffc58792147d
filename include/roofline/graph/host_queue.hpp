#pragma once

#include <roofline/graph/predictor.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The host dispatches an op while the GPU runs those before it. So the GPU waits only once its queue is empty.
class HostQueue {
 public:
  /// What `count` runs in a row add to a step. One alone takes `whole`, of which `host` is its dispatch.
  Seconds add(Seconds whole, Seconds host, double count) {
    const Seconds kernel = whole - host;
    const Seconds host_behind =
        std::min(count, 1.0) * host + std::max(count - 1, 0.0) * std::max(host - kernel, Seconds());
    const Seconds wait = std::max(host_behind - queued_, Seconds());
    queued_ += wait + count * (kernel - host);
    return wait + count * kernel;
  }

 private:
  Seconds queued_{};  ///< the kernels' time that lies ahead of the GPU when the host starts its next call
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
