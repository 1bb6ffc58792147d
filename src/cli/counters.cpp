#include <roofline/counters.hpp>

#include "cli/commands.hpp"
#include "failure.hpp"

namespace roofline::cli {

void run_counters(const Arguments& arguments) {
  const std::vector<Device> devices = load_devices(arguments);
  if (devices.size() > 1) detail::refuse("-d: a capture comes from one device, but {} were given", devices.size());
  const Capture capture = detail::unwrap(read_counters(input_named(arguments.files.front()), warn));
  deliver(report_counters(capture, devices.empty() ? std::nullopt : std::optional(devices.front()), warn), arguments);
}

}  // namespace roofline::cli
