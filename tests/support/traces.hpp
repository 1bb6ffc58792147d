#pragma once

#include <roofline/trace.hpp>

#include "support/support.hpp"

namespace roofline::test {

using nlohmann::json;

/// Builds a made-up trace. Ops take their turns on the host, well before their kernels run back to back.
class MadeUpTrace {
 public:
  struct Call {
    std::string name;
    std::string dims{};  ///< JSON, as are the next three
    std::string types{};
    std::string values{};
    std::string strides{};
  };

  /// The calls nest, the first outermost, and the last launches the kernel.
  MadeUpTrace& run(const std::vector<Call>& calls, double kernel_us = 100, const std::string& kernel = "k") {
    const int correlation = ++launches_;
    const double start = 100.0 * correlation;
    for (std::size_t depth = 0; depth < calls.size(); ++depth) {
      const Call& call = calls[depth];
      json args{{"External id", -correlation}};
      for (const auto& [key, text] : {std::pair{"Input Dims", call.dims},
                                      {"Input type", call.types},
                                      {"Concrete Inputs", call.values},
                                      {"Input Strides", call.strides}}) {
        if (!text.empty()) args[key] = json::parse(text);
      }
      add("cpu_op", call.name, start + static_cast<double>(depth), 90 - 2 * static_cast<double>(depth), args);
    }
    add("cuda_runtime", "cudaLaunchKernel", start + 20, 5, {{"correlation", correlation}});
    add("kernel", kernel, gpu_us, kernel_us, {{"correlation", correlation}, {"device", 0}});
    gpu_us += kernel_us;
    return *this;
  }

  void add(const char* category, const std::string& name, double start, double duration, const json& args) {
    document["traceEvents"].push_back({{"ph", "X"},
                                       {"cat", category},
                                       {"name", name},
                                       {"pid", 1},
                                       {"tid", 1},
                                       {"ts", start},
                                       {"dur", duration},
                                       {"args", args}});
  }

  [[nodiscard]] Trace read(const Warn& warn = {}) const { return *read_text(document.dump(), warn); }
  [[nodiscard]] json report(const ReportOptions& options = {}) const {
    return as_json(report_traces({read()}, options)->report);
  }

  static Result<Trace> read_text(const std::string& text, const Warn& warn = {}) {
    std::istringstream stream(text);
    return read_trace({stream, "run.json"}, {warn});
  }

  json document{{"deviceProperties", {{{"id", 0}, {"name", "NVIDIA A100-SXM4-80GB"}}}}, {"traceEvents", json::array()}};
  double gpu_us = 1e6;

 private:
  int launches_ = 0;
};

inline constexpr const char* floats = R"(["float", "float", "float"])";
inline constexpr const char* halves = R"(["c10::BFloat16", "c10::BFloat16", "c10::BFloat16", "c10::BFloat16"])";

}  // namespace roofline::test
