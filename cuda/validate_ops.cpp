#include <cmath>

#include "built_in_kernels.hpp"
#include "oplist/row_placer.hpp"
#include "profile.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Layers of a large language model. The memory-bound ones move many times L2, so that the counters see them.
std::vector<OpRow> suite_for(const Device& device) {
  const Bytes operand = std::max(8 * device.l2.size, mib(256));
  const auto count_of = [&](double elements) {
    return static_cast<std::int64_t>(std::ceil(operand / (elements * Bytes(2)) / 8)) * 8;
  };
  const std::int64_t rows = count_of(8192);
  const auto row = [](const char* name, const Op& op) { return OpRow{.op = op, .name = name, .default_dtype = true}; };
  return {row("square", Gemm{4096, 4096, 4096}),
          row("wide", Gemm{.m = 8192, .n = 14336, .k = 4096, .bias = true}),
          row("thin", Gemm{16, 2 * rows, 8192}),
          {.op = Gemm{.m = 4096, .n = 4096, .k = 4096, .dtype = DType::fp32}, .name = "fp32"},
          row("prefill", Attention{.heads = 32, .q_len = 4096, .head_dim = 128, .kv_heads = 8, .causal = true}),
          row("decode", Attention{.heads = 32,
                                  .q_len = 1,
                                  .head_dim = 128,
                                  .batch = count_of(8 * 4096 * 128),
                                  .kv_heads = 8,
                                  .kv_len = 4096}),
          row("", LayerNorm{rows, 8192}),
          row("", RmsNorm{rows, 8192}),
          row("", Softmax{rows, 8192}),
          row("", Relu{rows, 8192}),
          row("", Gelu{rows, 8192}),
          row("", Silu{rows, 8192}),
          row("", Tanh{rows, 8192}),
          row("", Sigmoid{rows, 8192}),
          row("", SwiGlu{rows, 8192}),
          row("", GeGlu{rows, 8192}),
          row("", Add{rows, 8192})};
}

/// The rows as they will run here. One that this GPU cannot place is refused before any has run.
std::vector<OpRow> for_device(std::vector<OpRow> rows, const Device& device, const Warn& warn) {
  const ReportOptions options{.devices = {device}, .warn = warn};
  RowPlacer placer(options);
  bool told = false;
  for (OpRow& row : rows) {
    const bool is_elsewhere = !row.device.empty() && device.id != std::string_view(row.device);
    if ((is_elsewhere || row.conditions.timing != Timing::kernel) && !std::exchange(told, true)) {
      emit_warning(warn, "{}: every row runs on {} with timing=kernel, whatever device and timing it names", row.origin,
                   device.id.view());
    }
    row.device.clear();
    row.conditions = {.cache = row.conditions.cache};
    row.op = placer.place_on_devices(row).front().op.value();
    row.default_dtype = false;
  }
  return rows;
}

Validation run_row(Profiler& profiler, std::optional<Cublas>& cublas, const OpRow& row) {
  try {
    const ReadyOp ready = make_ready(profiler.gpu, cublas, row.op);
    Validation result = profiler.validate(row, ready.launch);
    result.output_error = ready.output_error();
    if (result.output_error > 1) {
      result.comparison.verdict = Verdict::disagrees;
      result.comparison.work_verdict = Verdict::disagrees;
      result.comparison.reason = "the kernel's output differs from the CPU's, so its time and counts prove nothing";
      result.row.conditions.measured.reset();
    }
    return result;
  } catch (const Failure& failure) {
    if (failure.code() != ErrorCode::unsupported) throw;
    Validation result{row, {profiler.device}, unwrap(compare(profiler.device, row.op, {}, row.conditions.cache))};
    result.comparison.reason = fmt::format("not run: {}", failure.what());
    return result;
  }
}

}  // namespace
}  // namespace detail

Result<std::vector<Validation>> validate_ops(const std::vector<OpRow>& rows, const ProfileOptions& options) {
  using namespace detail;
  return as_result([&] {
    for (const OpRow& row : rows) with_context(row.origin, [&] { unwrap(work(row.op)); });
    Profiler profiler(options);
    profiler.gpu.clear_l2();  // takes its buffer before the ops take the memory
    std::optional<Cublas> cublas;
    const std::vector<OpRow> planned =
        for_device(rows.empty() ? suite_for(profiler.device) : rows, profiler.device, options.gpu.warn);
    std::vector<Validation> results;
    for (const OpRow& row : planned) {
      emit_warning(options.gpu.progress, "{} of {}: {} {}", results.size() + 1, planned.size(), row.op.kind(),
                   describe_shape(row.op));
      results.push_back(with_context(row.origin, [&] { return run_row(profiler, cublas, row); }));
    }
    return results;
  });
}

ROOFLINE_END_NAMESPACE
