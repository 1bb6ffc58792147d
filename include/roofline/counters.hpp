#pragma once

// From hardware counters to a measured placement. Link roofline::analysis.

#include <roofline/detail/prologue.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <roofline/predict.hpp>
#include <roofline/report.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE

/// Raw values by NVIDIA's metric names, such as "dram__bytes.sum", in bytes, seconds and hertz.
using Metrics = std::map<std::string, double, std::less<>>;

/// One launch of a kernel.
struct KernelCounters {
  std::int64_t id = 0;
  std::string name{};
  Metrics metrics{};
};

struct Capture {
  std::vector<KernelCounters> kernels{};
  std::string device_name{};  ///< empty where the capture does not say
  std::string compute_capability{};
};

/// What the counters say that a kernel did. Whatever was not counted is absent, never zero.
struct Counted {
  std::optional<Seconds> time{};
  Per<DType, std::optional<Flops>> vector_flops{};  ///< fp64, fp32 and fp16
  std::optional<Flops> tensor_flops{};              ///< padding included
  Per<Level, std::optional<Bytes>> bytes{};
};

Counted counted(const Metrics& metrics);

enum class Verdict { agrees, disagrees, inconclusive };

template <>
struct detail::Names<Verdict> {
  static constexpr auto list = name_list("agrees", "disagrees", "inconclusive");
};

/// The model of an op beside the counters of the kernels that ran it.
struct Comparison {
  Verdict verdict = Verdict::inconclusive;
  std::string reason{};
  Placement placement{};
  Prediction prediction{};
  Counted counted{};                             ///< summed over the kernels
  std::optional<Flops> flops{};                  ///< counted, on all pipes
  std::optional<Intensity> intensity{};          ///< counted FLOPs over counted DRAM bytes
  std::optional<Bound> bound{};                  ///< by those two, without tile padding
  std::optional<double> bandwidth_share{};       ///< of a memory-bound op: its share of `measured_bandwidth`
  Verdict work_verdict = Verdict::inconclusive;  ///< on the FLOPs and the bytes alone, however fast the kernels were
  std::optional<bool> near_roof{};               ///< the one that bounds the op
};

/// Judges whether the counters bear the model out; docs/counters.md gives the rules. With a
/// `measured_bandwidth`, a memory-bound kernel must reach 85% of it to be near its roof.
Result<Comparison> compare(const Device& device, const Op& op, const std::vector<KernelCounters>& kernels,
                           Cache cache = Cache::cold, Bandwidth measured_bandwidth = {});

/// The metrics that a full placement needs, on a chip of this compute capability, such as "9.0".
/// For one that is not known, the tensor metrics are left out.
std::vector<std::string> needed_metrics(std::string_view compute_capability);

/// Reads the CSV that `ncu --csv` exports, long or wide.
Result<Capture> read_counters(const Input& input, const Warn& warn = {});

/// Each kernel's totals, and its placement on `device`, else on the device that the capture names.
/// Warns with the metrics to collect if any are missing.
Report report_counters(const Capture& capture, const std::optional<Device>& device = {}, const Warn& warn = {});

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
