#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_op(const Arguments& arguments) {
  const OpRow row = detail::unwrap(parse_op(arguments.kind, arguments.fields));
  print(detail::unwrap(report_op(row, place_options(arguments))), arguments);
}

}  // namespace roofline::cli
