#include <roofline/counters.hpp>
#include <roofline/fit.hpp>
#include <roofline/io.hpp>
#include <roofline/model_report.hpp>
#include <roofline/pytorch.hpp>
#include <roofline/report.hpp>
#include <roofline/trace.hpp>
#include <sstream>

#include "pin.hpp"

namespace pinned {

using namespace roofline;

static_assert(in_order(DecimalMark::detect, DecimalMark::point, DecimalMark::comma));
static_assert(in_order(Format::table, Format::json, Format::csv, Format::markdown));
static_assert(in_order(Basis::modelled, Basis::estimated, Basis::communication, Basis::no_shapes, Basis::no_op));
static_assert(in_order(Verdict::agrees, Verdict::disagrees, Verdict::inconclusive));
RawJson pin(const RawJson& x) { return {x.text}; }
OpRow pin(const OpRow& x) {
  return {x.op, x.name, x.count, x.device, x.conditions, x.default_dtype, x.other_columns, x.origin};
}
ReadOptions pin(const ReadOptions& x) { return {x.decimal_mark, x.warn}; }
Style pin(const Style& x) { return {x.format, x.colour, x.terminal}; }
ReportOptions pin(const ReportOptions& x) { return {x.devices, x.warn, x.calibration, x.wiring}; }
FitOptions pin(const FitOptions& x) { return {x.common, x.from_scratch, x.folds}; }
Fit pin(const Fit& x) { return {x.calibration, x.report}; }
ModelOptions pin(const ModelOptions& x) { return {x.common, x.scenario, x.default_dtype, x.prices}; }
TracedOp pin(const TracedOp& x) {
  return {x.name, x.shapes, x.kernel, x.basis, x.op, x.inferred, x.has_aligned_rows, x.count, x.time, x.launch_gaps};
}
TracedCopy pin(const TracedCopy& x) { return {x.name, x.count, x.bytes, x.time}; }
TracedDevice pin(const TracedDevice& x) { return {x.name, x.compute_capability, x.sms, x.memory}; }
Trace pin(const Trace& x) {
  return {x.file,        x.rank,       x.device,    x.ops,  x.copies, x.kernel_count,
          x.kernel_time, x.gemm_flops, x.gemm_time, x.span, x.idle};
}
TraceReadOptions pin(const TraceReadOptions& x) { return {x.warn, x.progress}; }
TraceReport pin(const TraceReport& x) { return {x.report, x.roof_share, x.coverage}; }
KernelCounters pin(const KernelCounters& x) { return {x.id, x.name, x.metrics}; }
Capture pin(const Capture& x) { return {x.kernels, x.device_name, x.compute_capability}; }
Counted pin(const Counted& x) { return {x.time, x.vector_flops, x.tensor_flops, x.bytes}; }
Comparison pin(const Comparison& x) {
  return {x.verdict, x.reason, x.placement, x.prediction, x.counted, x.flops, x.intensity, x.bound, x.bandwidth_share};
}
TorchArgument pin(const TorchArgument& x) { return {x.shape, x.strides, x.members, x.type, x.value}; }
TorchCall pin(const TorchCall& x) { return {x.name, x.arguments, x.results, x.module, x.tf32}; }

const Warn quiet = [](std::string_view /*message*/) {};

bool reads_and_reports(const std::filesystem::path& examples) {
  const Device device = *load_device("h100-sxm", quiet);
  const ReportOptions on{{device}, quiet};
  const std::vector<OpRow> rows = *read_ops(examples / "timings.csv", {DecimalMark::point, quiet});
  const Capture capture = *read_counters((examples / "counters.csv").string(), quiet);
  const Metrics& metrics = capture.kernels[0].metrics;
  const Transformer model = *load_model("gpt2", quiet);
  const Trace trace = *read_trace(examples / "trace.json", {quiet});
  use(counted(metrics), needed_metrics("9.0"), report_counters(capture), report_counters(capture, device, quiet),
      report_catalog());

  std::istringstream list("op,rows,cols\nrelu,8,8\n");
  const Input input(list, "list");
  std::ostringstream out;
  use(input.path, input.stream);
  return write_ops(out, {Format::csv}, input, on, DecimalMark::detect) &&
         report_op(*parse_op("relu", {"rows=1", "cols=1"}), on) && report_ops(rows, on) && report_kinds() &&
         report_kinds("gemm") && report_devices({device}) && report_devices({device}, {{"h100-sxm", 2}}) &&
         write_device(device, "device.json") && read_device("device.json") && read_device("device.json", quiet) &&
         write_calibration(calibrate(rows, {on, false, 2})->calibration, "calibration.json") &&
         read_calibration("calibration.json") && read_model(examples / "config.json", quiet) &&
         report_model(model, {on}) && report_layouts(model, {on}) && read_traces({examples / "trace.json"}, {}) &&
         report_traces({trace}) && report_traces({trace}, on, {trace}) &&
         compare(device, Copy{8, 8}, capture.kernels) &&
         compare(device, Copy{8, 8}, capture.kernels, Cache::warm, gb_per_s(3000)) &&
         report_torch_calls({{"aten::relu", {{{8, 8}, {}, {}, "float"}}}}, on);
}

bool shows() {
  const Report report = *report_model(*load_model("gpt2"), {{{*load_device("l4")}}});
  const Value value = report.value("ops", report.size("ops") - 1, "bound");
  use(std::get_if<std::monostate>(&value), std::get_if<std::nullptr_t>(&value), std::get_if<double>(&value),
      std::get_if<RawJson>(&value));
  use(to_string(report), to_string(report, {Format::json}), to_svg(report), to_html(report));
  return std::get<std::string>(value) == "memory" && std::get<bool>(report.value("fits")) &&
         write_plot(report, "chart.svg");
}

}  // namespace pinned

int main(int argc, char** argv) { return argc == 2 && pinned::reads_and_reports(argv[1]) && pinned::shows() ? 0 : 1; }
