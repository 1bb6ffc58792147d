#pragma once

// The time of a copy between devices, or between a device and its host.

#include <algorithm>
#include <limits>
#include <roofline/cluster.hpp>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Assumed: copies from pinned memory reach this share of a link.
inline constexpr double copy_share = 0.85;

inline bool is_host(const Device& device) { return device.category == "host"; }

/// Between two devices of one product over their link, else over the slower PCIe. Without `home`, or where one of them
/// is the host, the other's PCIe decides.
inline Bandwidth copy_rate(const Device& device, const Device* home) {
  const Bandwidth own = pcie_bandwidth(device);
  if (home == nullptr) return copy_share * own;
  if (home->id == device.id.view()) return copy_share * peer_bandwidth(device);
  const Bandwidth other = pcie_bandwidth(*home);
  if (is_host(device) || is_host(*home)) return copy_share * (is_host(device) ? other : own);
  return copy_share * std::min(own, other);
}

/// Devices fill one node before the next, as ranks do. A host belongs to every node.
ROOFLINE_LAZY class Links {
 public:
  /// A single device stands for any number of its kind.
  Links(const Device* devices, std::size_t count, const Wiring& wiring) : devices_(devices), wiring_(wiring) {
    std::size_t gpus = 0;
    for (std::size_t i = 0; i < count; ++i) {
      slots_.push_back(gpus);
      gpus += is_host(devices[i]) ? 0 : 1;
    }
  }

  [[nodiscard]] const Device& device(std::size_t index) const { return devices_[slots_.size() == 1 ? 0 : index]; }
  [[nodiscard]] bool has(std::size_t index) const { return slots_.size() == 1 || index < slots_.size(); }

  /// Infinite if no link between them is known.
  [[nodiscard]] Seconds transfer_time(std::size_t from, std::size_t to, Bytes size) const {
    const Network link = between(from, to);
    if (link.per_device == Bandwidth()) return Seconds(std::numeric_limits<double>::infinity());
    return link.latency + size / link.per_device;
  }

 private:
  static constexpr Seconds assumed_copy_latency = us(10);

  [[nodiscard]] std::size_t slot(std::size_t index) const { return slots_.size() == 1 ? index : slots_[index]; }

  [[nodiscard]] Network between(std::size_t from, std::size_t to) const {
    const Device& a = device(std::min(from, to));
    const Device& b = device(std::max(from, to));
    const Network direct{copy_rate(a, &b), assumed_copy_latency};
    if (is_host(a) || is_host(b)) return direct;
    const Wiring wiring = with_defaults(a, wiring_);
    const auto per_node = static_cast<std::size_t>(std::max(wiring.gpus_per_node, 1));
    if (slot(from) / per_node != slot(to) / per_node)
      return {copy_share * wiring.network.per_device, assumed_copy_latency + wiring.network.latency};
    if (wiring.bus_bandwidth > Bandwidth()) return {wiring.bus_bandwidth, assumed_copy_latency};
    const bool is_bridged = a.link.topology == Topology::mesh && a.link.peers == 1;
    const bool are_a_pair = slot(from) / 2 == slot(to) / 2;
    if (is_bridged && !are_a_pair) return {std::min(copy_rate(a, nullptr), direct.per_device), assumed_copy_latency};
    return direct;
  }

  const Device* devices_;
  Wiring wiring_;
  std::vector<std::size_t> slots_;  ///< of each device, among those that are no host
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
