#pragma once

// The published counters, as ops and the kernels that ran them.

#include <roofline/counters.hpp>

#include "support/support.hpp"

namespace roofline::test {

/// A row's counts under the metrics' names. The kernel has no name, so nothing gives its algorithm away.
inline KernelCounters kernel_of(const Record& row) {
  KernelCounters kernel;
  const auto add = [&](const char* column, const std::string& metric, double scale) {
    if (!row.at(column).empty()) kernel.metrics[metric] = scale * std::stod(row.at(column));
  };
  add("measured_us", "gpu__time_duration.sum", 1e-6);
  add("counted_dram_bytes", "dram__bytes.sum", 1);
  add("counted_dram_write_bytes", "dram__bytes_write.sum", 1);
  add("counted_l2_bytes", "lts__t_bytes.sum", 1);
  add("counted_l1_bytes", "l1tex__t_bytes.sum", 1);
  add("counted_fp32_flops", "sm__sass_thread_inst_executed_op_ffma_pred_on.sum", 0.5);
  add("counted_fp64_flops", "sm__sass_thread_inst_executed_op_dfma_pred_on.sum", 0.5);
  add("sm_busy", "sm__throughput.avg.pct_of_peak_sustained_elapsed", 100);
  add("counted_tensor_flops",
      row.at("counted_tensor_flops") == "0" ? "sm__inst_executed_pipe_tensor.sum"
                                            : "sm__ops_path_tensor_src_" + row.at("dtype") + "_dst_fp32.sum",
      1);
  return kernel;
}

/// The field that makes an op twice or half as large: its batch, or else its longest axis that is not summed.
inline std::string size_field(const Record& row) {
  const auto size = [&](const char* field) { return row.at(field).empty() ? 1 : std::stoll(row.at(field)); };
  const std::string& kind = row.at("op");
  if (size("batch") > 1) return "batch";
  if (kind == "gemm") return size("m") >= size("n") ? "m" : "n";
  if (kind == "conv") return size("in_channels") > size("out_channels") ? "in_channels" : "out_channels";
  if (kind == "attention") return "heads";
  return size("rows") > 1 ? "rows" : "cols";
}

/// The row's op at `scale` times its size.
inline Result<OpRow> op_of(Record row, double scale) {
  std::string& size = row.at(size_field(row));
  size = std::to_string(std::llround(scale * std::stod(size)));
  std::vector<std::string> fields;
  for (const std::string field : {"m",
                                  "n",
                                  "k",
                                  "batch",
                                  "accumulate",
                                  "bias",
                                  "rows",
                                  "cols",
                                  "rhs_elements",
                                  "in_channels",
                                  "out_channels",
                                  "size",
                                  "kernel",
                                  "stride",
                                  "padding",
                                  "heads",
                                  "q_len",
                                  "kv_len",
                                  "head_dim",
                                  "mask_bytes",
                                  "dtype"}) {
    if (!row.at(field).empty()) fields.push_back(field + "=" + row.at(field));
  }
  return parse_op(row.at("op"), fields);
}

inline Result<Comparison> compared(const Record& row, double scale) {
  const Result<OpRow> op = op_of(row, scale);
  if (!op) return op.error();
  return compare(*find_device(row.at("device")), op->op, {kernel_of(row)});
}

}  // namespace roofline::test
