#pragma once

#include "cupti.hpp"
#include "gpu.hpp"

namespace roofline::detail {

/// Times and counts workloads on one GPU.
class Profiler {
 public:
  explicit Profiler(const ProfileOptions& options);

  Profile profile(std::string_view what, const std::function<void()>& launch, Cache cache);
  Validation validate(const OpRow& row, const std::function<void()>& launch);

  Gpu gpu;
  const Device device;  ///< whose roofs apply

 private:
  std::vector<KernelCounters> timed_kernels(const std::function<void()>& prepare, const std::function<void()>& launch);

  const ProfileOptions& options_;
  const Cupti cupti_;
  std::optional<Bandwidth> dram_bandwidth_;
  std::string told_;
};

}  // namespace roofline::detail
