#include <iostream>

#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_ops(const Arguments& arguments) {
  if (!arguments.plot.empty()) {  // a chart needs all of the rows at once
    const std::vector<OpRow> rows =
        detail::unwrap(read_ops(input_named(arguments.files.front()), {arguments.decimal_mark, warn}));
    return print(detail::unwrap(report_ops(rows, place_options(arguments))), arguments);
  }
  detail::unwrap(write_ops(std::cout, arguments.style, input_named(arguments.files.front()), place_options(arguments),
                           arguments.decimal_mark));
}

}  // namespace roofline::cli
