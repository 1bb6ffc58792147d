

#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_ops(const Arguments& arguments) {
  if (!arguments.plot.empty()) {  // a chart needs all of the rows at once
    const std::vector<OpRow> rows =
        detail::unwrap(read_ops(input_named(arguments.files.front()), {arguments.decimal_mark, warn}));
    return deliver(detail::unwrap(report_ops(rows, report_options(arguments))), arguments);
  }
  to_standard_output([&](std::ostream& out) {
    detail::unwrap(write_ops(out, arguments.style, input_named(arguments.files.front()), report_options(arguments),
                             arguments.decimal_mark));
  });
}

}  // namespace roofline::cli
