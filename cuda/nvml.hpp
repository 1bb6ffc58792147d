#pragma once

#include <roofline/cuda.hpp>
#include <set>

#include "library.hpp"

namespace roofline::detail {

/// Reads a GPU's sensors. Without NVML, or where a GPU lacks a sensor, the figure is absent.
class Nvml {
 public:
  Nvml(const std::string& bus_id, Warn warn);

  [[nodiscard]] std::optional<double> power_limit_watts() const;
  [[nodiscard]] std::optional<double> pcie_generation() const;

  /// Samples the sensors while `job` runs. Warns, once for each cause, if the GPU was throttled or shared.
  Telemetry watch(std::string_view what, const std::function<void()>& job);

 private:
  struct Samples;

  template <class T, class... Selectors>
  std::optional<T> read(const char* function, Selectors... selectors) const;
  void sample(Samples& samples) const;
  [[nodiscard]] std::optional<double> ecc_errors(int kind) const;
  void warn_of(std::string_view what, const Telemetry& telemetry);

  Warn warn_;
  std::optional<Library> library_;
  Undo shut_down_;
  void* device_ = nullptr;
  std::set<std::string> told_;
};

}  // namespace roofline::detail
