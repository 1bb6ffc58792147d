#include <roofline/fit.hpp>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "report/stored.hpp"

namespace roofline::cli {

void run_calibrate(const Arguments& arguments) {
  std::vector<OpRow> rows;
  for (const std::string& file : arguments.files) {
    std::error_code ignored;
    if (std::filesystem::equivalent(file, arguments.output, ignored)) detail::refuse("-o: {} is also an input", file);
    const std::vector<OpRow> more = detail::unwrap(read_ops(input_named(file), {arguments.decimal_mark, warn}));
    if (more.empty()) detail::refuse("{}: the list has no ops", file);
    rows.insert(rows.end(), more.begin(), more.end());
  }
  const Fit fit = detail::unwrap(calibrate(rows, {report_options(arguments), arguments.from_scratch, arguments.folds}));
  deliver(fit.report, arguments, {detail::calibration_file(fit.calibration, arguments.output)});
}

}  // namespace roofline::cli
