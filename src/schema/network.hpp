#pragma once

#include <roofline/cluster.hpp>
#include <roofline/value.hpp>
#include <span>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// From FABRIC:GBIT, such as infiniband:400.
Network parse_network(std::string_view text);

/// The same rate on another fabric, which changes the latency.
Network on_fabric(Network network, std::string_view fabric);

/// What is set in `own` wins.
Wiring overridden(Wiring wiring, const Wiring& own);

/// A column of an op list that says how a collective's ranks are joined.
struct WiringField {
  std::string_view name;
  void (*parse)(Wiring& wiring, std::string_view text);
  Value (*get)(const Wiring& wiring);  ///< null if it is not set
};

std::span<const WiringField> wiring_fields();
const WiringField* wiring_field(std::string_view name);

}  // namespace detail
ROOFLINE_END_NAMESPACE
