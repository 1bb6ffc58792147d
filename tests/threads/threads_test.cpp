// Several threads make the library's first calls at once. CI runs this under ThreadSanitizer.

#include <future>
#include <iostream>
#include <roofline/pytorch.hpp>

#include "fuzz/readers.hpp"

namespace {

std::string use_the_library() {
  using namespace roofline;
  std::string text;
  for (const auto& [reader, file] :
       std::map<std::string, std::string>{{"ops", "/examples/llama_layer.csv"},
                                          {"device", "/examples/capped_h100.json"},
                                          {"calibration", "/tests/package/0.1.0/calibration.json"},
                                          {"config", "/examples/config.json"},
                                          {"trace", "/examples/trace.json"},
                                          {"counters", "/examples/counters.csv"}}) {
    const Report report = *test::readers.at(reader)(ROOFLINE_SOURCE + file);
    for (const Format format : all<Format>()) text += to_string(report, {format});
    text += to_html(report);
  }
  const Fit fit = *calibrate(*read_ops(ROOFLINE_SOURCE "/examples/timings.csv"), {test::on_h100, false, 2});
  return text + to_string(fit.report) +
         to_string(*report_torch_calls({{"aten::relu", {{{8, 8}, {}, {}, "float"}}}}, test::on_h100));
}

}  // namespace

int main() {
  std::vector<std::future<std::string>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, use_the_library);
  const std::string expected = use_the_library();
  for (auto& thread : threads) {
    if (thread.get() == expected) continue;
    std::cerr << "the threads disagree\n";
    return 1;
  }
  return 0;
}
