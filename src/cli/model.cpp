#include <roofline/model_report.hpp>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "input/kinds.hpp"

namespace roofline::cli {

void run_model(const Arguments& arguments) {
  const std::string& config = arguments.files.front();
  const Transformer model =
      detail::unwrap(config == "-" ? read_model(input_named(config), warn) : load_model(config, warn));
  ModelOptions options{report_options(arguments), arguments.scenario, arguments.dtype.empty()};
  options.prices = prices_of(arguments, options.common.devices);
  const auto dtype = [](const char* flag, const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(detail::at(flag, [&] { return detail::parse_dtype(text); }));
  };
  options.scenario.dtype = dtype("--dtype", arguments.dtype).value_or(DType::bf16);
  options.scenario.weight_dtype = dtype("--weight-dtype", arguments.weight_dtype);
  options.scenario.kv_dtype = dtype("--kv-dtype", arguments.kv_dtype);
  deliver(detail::unwrap(arguments.search ? report_layouts(model, options) : report_model(model, options)), arguments);
}

}  // namespace roofline::cli
