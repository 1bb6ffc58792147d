#include "schema/network.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The clouds' own fabrics do in software what the others do in the adapter. Their latencies are read from one
/// nccl-tests table for each kind of machine; docs/accuracy.md credits them. EFA's first generation has under 200
/// Gbit/s.
Network on_fabric(Network network, std::string_view fabric) {
  const std::string name = canonical(fabric);
  const double gbit_per_s = 8 * in_gb_per_s(network.per_device);
  if (name == "infiniband") return infiniband(gbit_per_s);
  if (name == "roce") return roce(gbit_per_s);
  if (name == "efa") return {network.per_device, us(gbit_per_s > 0 && gbit_per_s < 200 ? 85 : 35)};
  if (name == "tcpxo") return {network.per_device, us(70)};
  refuse("{} is not one of infiniband roce efa tcpxo", in_quotes(fabric));
}

Network parse_network(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  const double gbit_per_s = parts.size() == 2 ? NumberReader().real(parts.back()) : 0;
  if (gbit_per_s == 0) refuse("{} is not infiniband:GBIT or roce:GBIT, such as infiniband:400", in_quotes(text));
  return on_fabric(infiniband(gbit_per_s), parts.front());
}

Wiring overridden(Wiring wiring, const Wiring& own) {
  if (own.gpus_per_node != 0) wiring.gpus_per_node = own.gpus_per_node;
  if (own.network.per_device != Bandwidth()) wiring.network.per_device = own.network.per_device;
  if (own.network.latency != Seconds()) wiring.network.latency = own.network.latency;
  if (own.bus_bandwidth != Bandwidth()) wiring.bus_bandwidth = own.bus_bandwidth;
  if (own.host != Host::as_timed) wiring.host = own.host;
  return wiring;
}

namespace {

void parse_gpus_per_node(Wiring& wiring, std::string_view text) {
  const std::int64_t gpus = NumberReader().integer(text);
  if (gpus < 1 || gpus > 1'000'000) refuse("{} is not between 1 and 1000000", in_quotes(text));
  wiring.gpus_per_node = static_cast<int>(gpus);
}

void parse_pcie_host(Wiring& wiring, std::string_view text) {
  if (canonical(text) != "usual") refuse("{} is not usual, which is its only value", in_quotes(text));
  wiring.host = Host::usual;
}

Value network_text(const Wiring& wiring) {
  const Network& network = wiring.network;
  if (network.per_device == Bandwidth()) return nullptr;
  std::string_view fabric = "infiniband";
  for (const std::string_view other : {"roce", "efa", "tcpxo"}) {
    if (on_fabric(network, other).latency == network.latency) fabric = other;
  }
  return fmt::format("{}:{:.12g}", fabric, 8 * in_gb_per_s(network.per_device));
}

constexpr std::array<WiringField, 5> wiring_table{{
    {"gpus_per_node", parse_gpus_per_node,
     [](const Wiring& w) { return w.gpus_per_node > 0 ? Value(real(w.gpus_per_node)) : Value(nullptr); }},
    {"network", [](Wiring& w, std::string_view text) { w.network = parse_network(text); }, network_text},
    {"fabric", [](Wiring& w, std::string_view text) { w.network = on_fabric(w.network, text); },
     [](const Wiring& /*whose network names it*/) { return Value(nullptr); }},
    {"bus_gb_per_s", [](Wiring& w, std::string_view text) { w.bus_bandwidth = gb_per_s(NumberReader().amount(text)); },
     [](const Wiring& w) { return is_known(w.bus_bandwidth) ? Value(in_gb_per_s(w.bus_bandwidth)) : Value(nullptr); }},
    {"pcie_host", parse_pcie_host,
     [](const Wiring& w) { return w.host == Host::usual ? Value(std::string("usual")) : Value(nullptr); }},
}};

}  // namespace

std::span<const WiringField> wiring_fields() { return wiring_table; }

const WiringField* wiring_field(std::string_view name) {
  const auto* const found = std::ranges::find(wiring_table, name, &WiringField::name);
  return found == wiring_table.end() ? nullptr : found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
