#include <iostream>

#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_ops(const Arguments& arguments) {
  const Input input = arguments.file == "-" ? Input(std::cin, "standard input") : Input(arguments.file);
  detail::unwrap(write_ops(std::cout, arguments.style, input, place_options(arguments), arguments.decimal_mark));
}

}  // namespace roofline::cli
