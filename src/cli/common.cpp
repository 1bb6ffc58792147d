#include <iostream>
#include <roofline/fit.hpp>

#include "base/failure.hpp"
#include "base/numbers.hpp"
#include "cli/commands.hpp"
#include "schema/network.hpp"

#include "base/strings.hpp"

namespace roofline::cli {
namespace {

/// A price names its device as the command line did, by id, or by any other catalog name.
std::string priced_id(const std::string& name, const std::vector<Device>& devices) {
  for (const Device& device : devices) {
    if (device.id == std::string_view(name)) return name;
  }
  return std::string(detail::unwrap(load_device(name)).id.view());
}

}  // namespace

void warn(std::string_view message) { std::cerr << "roofline: warning: " << detail::printable(message) << '\n'; }

std::vector<Device> load_devices(const Arguments& arguments) {
  std::vector<Device> devices;
  devices.reserve(arguments.devices.size());
  for (const std::string& name : arguments.devices) {
    devices.push_back(detail::canonical(name) == "auto" ? present_gpu(arguments)
                                                        : detail::unwrap(load_device(name, warn)));
  }
  return devices;
}

std::map<std::string, double> prices_of(const Arguments& arguments, const std::vector<Device>& devices) {
  std::map<std::string, double> prices;
  for (const std::string& price : arguments.prices) {
    detail::with_context("--price", [&] {
      const std::size_t equals = price.rfind('=');
      const bool is_named = equals != std::string::npos;
      if (!is_named && devices.size() != 1) detail::refuse("{} is not NAME=DOLLARS", detail::in_quotes(price));
      const std::string id = is_named ? priced_id(price.substr(0, equals), devices) : std::string(devices[0].id.view());
      prices[id] = detail::NumberReader().real(price.substr(is_named ? equals + 1 : 0));
    });
  }
  return prices;
}

Input input_named(const std::string& file) { return file == "-" ? Input(std::cin, "standard input") : Input(file); }

ReportOptions report_options(const Arguments& arguments) {
  ReportOptions options{.devices = load_devices(arguments), .warn = warn};
  if (!arguments.calibration.empty()) options.calibration = detail::unwrap(read_calibration(arguments.calibration));
  options.wiring.gpus_per_node = arguments.gpus_per_node;
  options.wiring.bus_bandwidth = gb_per_s(arguments.bus_gb_per_s);
  if (!arguments.network.empty())
    options.wiring.network =
        detail::with_context("--network", [&] { return detail::parse_network(arguments.network); });
  return options;
}

}  // namespace roofline::cli
