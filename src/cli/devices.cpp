#include "cli/commands.hpp"
#include "failure.hpp"
#include "input/numbers.hpp"
#include "text/strings.hpp"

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

void run_devices(const Arguments& arguments) {
  if (arguments.devices.empty() && arguments.prices.empty()) return print(report_catalog(), arguments.style);

  const std::vector<Device> devices = load_devices(arguments);
  std::map<std::string, double> prices;
  for (const std::string& price : arguments.prices) {
    detail::at("--price", [&] {
      const std::size_t equals = price.rfind('=');
      if (equals == std::string::npos) detail::refuse("{} is not NAME=DOLLARS", detail::in_quotes(price));
      prices[priced_id(price.substr(0, equals), devices)] = detail::NumberReader().real(price.substr(equals + 1));
    });
  }
  print(detail::unwrap(report_devices(devices, prices)), arguments.style);
}

}  // namespace roofline::cli
