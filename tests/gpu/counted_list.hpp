#pragma once

// Validations as an op list with their counts, in the columns of the published counters that the model is scored on.

#include <fmt/format.h>

#include <roofline/cuda.hpp>

#include "support/support.hpp"

namespace roofline::test {

/// Those of the published list, with `kv_heads` and `causal` added.
inline constexpr std::string_view counted_list_header =
    "op,m,n,k,batch,accumulate,bias,rows,cols,rhs_elements,in_channels,out_channels,size,kernel,stride,padding,heads,"
    "q_len,kv_len,head_dim,mask_bytes,kv_heads,causal,dtype,device,cache,timing,library,layout,algorithm,source,record,"
    "shape,kernel_names,measured_us,counted_dram_bytes,counted_dram_write_bytes,counted_l2_bytes,counted_l1_bytes,"
    "counted_tensor_flops,counted_fp32_flops,counted_fp64_flops,sm_busy,memory_busy,dram_busy,l2_busy,l1_busy,"
    "clock_mhz";

/// The sum over an op's kernels, each times its weight. It is null if any kernel lacks the metric.
template <class Weight>
nlohmann::json weighted_sum(const Validation& v, const std::string& metric, Weight weight) {
  double sum = 0;
  for (const KernelCounters& kernel : v.profile.capture.kernels) {
    if (!kernel.metrics.contains(metric)) return nullptr;
    sum += kernel.metrics.at(metric) * weight(kernel);
  }
  return sum;
}

/// The cells that the report of a validation lacks. Shares and clocks are means, weighted by each kernel's time.
inline nlohmann::json further_counts(const Validation& v) {
  const auto total = [&](const char* metric) { return weighted_sum(v, metric, [](const auto&) { return 1; }); };
  const auto mean = [&](const std::string& metric, double unit) {
    return weighted_sum(v, metric, [&](const KernelCounters& kernel) {
      return *counted(kernel.metrics).time / *v.comparison.counted.time / unit;
    });
  };
  const auto busy = [&](const std::string& unit) {
    return mean(unit + "throughput.avg.pct_of_peak_sustained_elapsed", 100);
  };
  const auto flops = [&](DType dtype) {
    const std::optional<Flops>& count = v.comparison.counted.vector_flops[dtype];
    return count ? nlohmann::json(count->value()) : nlohmann::json();
  };
  const nlohmann::json writes = total("dram__bytes_write.sum");
  return {{"counted_dram_write_bytes", writes.is_null() ? total("dram__bytes_op_write.sum") : writes},
          {"counted_fp32_flops", flops(DType::fp32)},
          {"counted_fp64_flops", flops(DType::fp64)},
          {"sm_busy", busy("sm__")},
          {"memory_busy", busy("gpu__compute_memory_")},
          {"dram_busy", busy("gpu__dram_")},
          {"l2_busy", busy("lts__")},
          {"l1_busy", busy("l1tex__")},
          {"clock_mhz", mean("sm__cycles_elapsed.avg.per_second", 1e6)}};
}

inline std::string counted_list_cell(const nlohmann::json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  if (value.is_number()) return fmt::format(fmt::runtime(value >= 1e5 ? "{:.0f}" : "{:.6g}"), value.get<double>());
  return value.is_string() ? value.get<std::string>() : "";
}

/// One row, for an op that ran. `record` is its number in the list.
inline std::string counted_list_row(const Validation& v, int record) {
  nlohmann::json cells = as_json(*report_validations({v}))["ops"][0];
  cells.update(further_counts(v));
  std::vector<std::string> names;
  names.reserve(v.profile.capture.kernels.size());
  for (const KernelCounters& kernel : v.profile.capture.kernels)
    names.push_back(kernel.name.substr(0, kernel.name.find_first_of("<(,")));
  const bool is_from_cublas = v.row.op.kind() == "gemm";
  cells.update({{"library", is_from_cublas ? "cublas" : ""},
                {"source", is_from_cublas ? "sweep/cublaslt" : "sweep/built-in"},
                {"record", record},
                {"shape", "stated"},
                {"kernel_names", fmt::format("{}", fmt::join(names, " + "))}});

  std::vector<std::string> row;
  std::istringstream columns{std::string(counted_list_header)};
  for (std::string column; std::getline(columns, column, ',');) row.push_back(counted_list_cell(cells[column]));
  return fmt::format("{}", fmt::join(row, ","));
}

}  // namespace roofline::test
