#pragma once

// Each reader, followed by what its command does with the result. Shared by the fuzzers and the tests.

#include <map>
#include <roofline/counters.hpp>
#include <roofline/devices.hpp>
#include <roofline/fit.hpp>
#include <roofline/model_report.hpp>
#include <roofline/trace.hpp>
#include <sstream>

namespace roofline::test {

inline const ReportOptions on_h100{.devices = {devices::h100_sxm}};

inline const std::vector<OpRow> sample_rows{{Gemm{8, 4096, 4096}},
                                            {Gemm{.m = 512, .n = 512, .k = 512, .dtype = DType::fp32}},
                                            {Attention{8, 1024, 64}},
                                            {Softmax{64, 4096}},
                                            {AllReduce{4, 1 << 20}}};

template <class T, class Use>
Result<Report> then(const Result<T>& read, Use use) {
  return read ? Result<Report>(use(*read)) : read.error();
}

using Reader = Result<Report> (*)(const Input&);

inline const std::map<std::string, Reader> readers{
    {"ops", [](const Input& in) { return then(read_ops(in), [](auto& rows) { return report_ops(rows, on_h100); }); }},
    {"device",
     [](const Input& in) {
       return then(read_device(in), [](const Device& device) {
         const Result<Report> placed = report_ops(sample_rows, {.devices = {device}});
         return placed ? placed : report_devices({device});
       });
     }},
    {"calibration",
     [](const Input& in) {
       return then(read_calibration(in), [](const Calibration& calibration) {
         return report_ops(sample_rows, {.devices = {devices::h100_sxm, devices::mi300x}, .calibration = calibration});
       });
     }},
    {"config",
     [](const Input& in) { return then(read_model(in), [](auto& model) { return report_model(model, {on_h100}); }); }},
    {"trace",
     [](const Input& in) {
       return then(read_trace(in), [](const Trace& trace) {
         return then(report_traces({trace}, on_h100), [](const TraceReport& traced) { return traced.report; });
       });
     }},
    {"counters", [](const Input& in) {
       return then(read_counters(in), [](auto& capture) { return report_counters(capture, devices::h100_sxm); });
     }}};

/// The error's message, or the report as JSON after it has been through every other writer.
inline std::string read_and_write(const std::string& reader, const std::string& bytes) {
  std::istringstream stream(bytes);
  const Result<Report> report = readers.at(reader)({stream, "input"});
  if (!report) return std::string("error: ") + report.error().message.c_str();
  for (const Format format : {Format::table, Format::csv, Format::markdown}) to_string(*report, {format});
  to_html(*report);
  return to_string(*report, {Format::json});
}

}  // namespace roofline::test
