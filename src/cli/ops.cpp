#include <iostream>

#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_ops(const Arguments& arguments) {
  detail::unwrap(write_ops(std::cout, arguments.style, input_named(arguments.files.front()), place_options(arguments),
                           arguments.decimal_mark));
}

}  // namespace roofline::cli
