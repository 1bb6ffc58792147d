// One function for each command of the CLI.

#include <roofline/counters.hpp>
#include <roofline/cuda.hpp>
#include <roofline/model_report.hpp>
#include <roofline/trace.hpp>

#include "input/enums.hpp"
#include "input/kinds.hpp"
#include "python/bindings.hpp"

namespace roofline::python {
namespace {

using Path = std::filesystem::path;
using Callable = std::function<nb::object()>;

std::vector<Trace> traces_at(const std::vector<Path>& files) {
  const auto heed_ctrl_c = [](std::string_view /*file*/, double /*share*/) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return unwrap(read_traces({files.begin(), files.end()}, {warn, heed_ctrl_c}));
}

Report report_on_model(const ReportOptions& on, const Path& config, std::map<std::string, std::int64_t> sizes,
                       const std::map<std::string, std::string>& choices, std::map<std::string, double> prices) {
  const auto chosen = [&](const char* name, auto parse) {
    using Choice = std::optional<decltype(parse(""))>;
    return choices.contains(name) ? detail::at(name, [&] { return Choice(parse(choices.at(name))); }) : Choice();
  };
  const Scenario scenario{.phase = *chosen("phase", detail::parse_enum<Phase>),
                          .batch = sizes["batch"],
                          .seq = sizes["seq"],
                          .dtype = chosen("dtype", detail::parse_dtype).value_or(DType::bf16),
                          .weight_dtype = chosen("weight_dtype", detail::parse_dtype),
                          .kv_dtype = chosen("kv_dtype", detail::parse_dtype),
                          .gpus = sizes["gpus"],
                          .tensor_parallel = sizes["tensor_parallel"],
                          .pipeline_parallel = sizes["pipeline_parallel"],
                          .zero = static_cast<int>(std::clamp<std::int64_t>(sizes["zero"], INT_MIN, INT_MAX)),
                          .accumulate = sizes["accumulate"],
                          .recompute = *chosen("recompute", detail::parse_enum<Recompute>),
                          .eager = sizes["eager"] != 0};
  const Transformer model = unwrap(load_model(config.string(), warn));
  const ModelOptions options{on, scenario, !choices.contains("dtype"), std::move(prices)};
  return unwrap(sizes["search"] != 0 ? report_layouts(model, options) : report_model(model, options));
}

#ifdef ROOFLINE_HAS_CUDA

Device present_device(std::optional<int> gpu) { return unwrap(query_device({gpu, warn})); }

/// Without an op it counts, and with one it judges.
Report report_on_gpu(const Callable& launch, const std::optional<Op>& op, const std::optional<Callable>& prepare,
                     std::string_view cache, std::optional<int> gpu) {
  const ProfileOptions options{.gpu = {gpu, warn},
                               .cache = detail::at("cache", [&] { return detail::parse_enum<Cache>(cache); }),
                               .prepare = prepare ? std::function<void()>(*prepare) : nullptr};
  if (op) return unwrap(report_validations({unwrap(validate(*op, launch, options))}));
  const Profile counted = unwrap(profile(launch, options));
  return report_counters(counted.capture, counted.device, counted.not_counted.empty() ? Warn(warn) : Warn());
}

#else

[[noreturn]] void lack_cuda() {
  throw detail::Failure(ErrorCode::no_gpu,
                        "this roofline was built without CUDA; install it again where nvcc is found");
}

Device present_device(std::optional<int> /*gpu*/) { lack_cuda(); }

Report report_on_gpu(const Callable& /*launch*/, const std::optional<Op>& /*op*/,
                     const std::optional<Callable>& /*prepare*/, std::string_view /*cache*/,
                     std::optional<int> /*gpu*/) {
  lack_cuda();
}

#endif

}  // namespace

void bind_reports(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def("to_string",
           [](const Report& report, std::string_view format) {
             return to_string(report, {detail::at("format", [&] { return detail::parse_enum<Format>(format); })});
           })
      .def("to_svg", to_svg)
      .def("to_html", to_html)
      .def("write_plot", [](const Report& report, const Path& file) { unwrap(write_plot(report, file)); })
      .def("has_chart", [](const Report& report) { return !report.chart.devices.empty(); });

  module.def("report_devices", [](const std::vector<Device>& devices, const std::map<std::string, double>& prices) {
    return devices.empty() ? report_catalog() : unwrap(report_devices(devices, prices));
  });
  module.def("report_ops", [](const ReportOptions& on, const std::vector<ListedOp>& ops) {
    std::vector<OpRow> rows;
    rows.reserve(ops.size());
    for (const ListedOp& listed : ops) rows.push_back({listed.op, listed.name, listed.count, {}, listed.conditions});
    return unwrap(report_ops(rows, on));
  });
  module.def("report_op_file", [](const ReportOptions& on, const Path& file) {
    return unwrap(report_ops(unwrap(read_ops(file, {.warn = warn})), on));
  });
  module.def("report_model", report_on_model);
  module.def("report_traces",
             [](const ReportOptions& on, const std::vector<Path>& files, const std::vector<Path>& baseline) {
               const std::vector<Trace> ranks = traces_at(files);
               return unwrap(report_traces(ranks, on, traces_at(baseline))).report;
             });
  module.def(
      "report_counters",
      [](const Path& file, const std::optional<Device>& device) {
        return report_counters(unwrap(read_counters(file, warn)), device, warn);
      },
      "file"_a, "device"_a.none());
  module.def("query_device", present_device, "gpu"_a = nb::none(), "The GPU that is present, by CUDA's number for it.");
  module.def("report_on_gpu", report_on_gpu, "launch"_a, "op"_a.none(), "prepare"_a.none(), "cache"_a, "gpu"_a.none());
}

}  // namespace roofline::python
