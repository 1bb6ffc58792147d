#include <iostream>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "report/writer.hpp"
#include "text/strings.hpp"

namespace roofline::cli {

void warn(std::string_view message) { std::cerr << "roofline: warning: " << detail::printable(message) << '\n'; }

void print(const Report& report, const Style& style) {
  detail::Output out(std::cout);
  out.text = to_string(report, style);
  out.flush();
}

std::vector<Device> load_devices(const Arguments& arguments) {
  std::vector<Device> devices;
  for (const std::string& name : arguments.devices) devices.push_back(detail::unwrap(load_device(name, warn)));
  return devices;
}

PlaceOptions place_options(const Arguments& arguments) { return {.devices = load_devices(arguments), .warn = warn}; }

}  // namespace roofline::cli
