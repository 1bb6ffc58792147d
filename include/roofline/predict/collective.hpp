#pragma once

#include <roofline/cluster.hpp>
#include <roofline/predict/kernel.hpp>

namespace roofline::detail {

/// The rate that one rank reaches inside its node.
inline double in_node_rate(const Machine& m, const Constants& c, const Route& r) {
  double share = c.link_share;
  if (r.transfer.exchange == Exchange::all_to_all) share *= c.all_to_all_gain;
  if (r.transfer.exchange == Exchange::all_reduce) {
    share *= c.all_reduce_gain * (m.device.link.reduces && r.local > 4 ? c.in_switch_gain : 1);
  }
  // Two ranks use few channels. Over PCIe, more than two share a host bridge, and more than four the sockets' link.
  if (r.fabric == Fabric::switched && r.local == 2) share *= c.pair_share;
  if (r.fabric == Fabric::pcie && r.local > 2) share *= r.local > 4 ? c.across_sockets_share : c.across_switches_share;
  return Machine::per_us(r.in_node) * share;
}

/// Steps between nodes: a tree up and down for all-reduce, one exchange for all-to-all, else a ring.
inline double network_steps(const Route& r) {
  if (r.nodes <= 1) return 0;
  if (r.transfer.exchange == Exchange::all_reduce) return 2 * std::ceil(std::log2(r.nodes));
  return r.transfer.exchange == Exchange::all_to_all ? 1 : std::ceil(r.nodes) - 1;
}

/// A ring's latency grows with its hops. The library picks the faster of two protocols: one that
/// spends part of the bandwidth on flags, and one that waits at each hop.
inline Kernel collective_kernel(const Machine& m, const Fitted& fitted, const Route& r, const Work& work) {
  const Constants& c = fitted.constants;
  const bool pairwise = r.transfer.exchange == Exchange::all_to_all;
  const double hops = r.phases() * (r.local - 1);
  const double part = r.transfer.bytes / r.transfer.ranks;
  const double latency_us = pairwise ? c.pairwise_us + c.peer_us * (r.transfer.ranks - 1) +
                                           c.all_to_all_ramp_us * part / (part + c.ramp_bytes)
                                     : c.hop_us * hops + c.ramp_us * part / (part + c.ramp_bytes / 8);

  double in_node_us = 0;
  if (r.local > 1) {
    const double wire_us = r.sent_in_node().value() / in_node_rate(m, c, r);
    const double waits_us = pairwise ? 0.4 * (c.sync_us + c.sync_hop_us) : c.sync_us + c.sync_hop_us * hops;
    in_node_us = 1 / overlapped(c.overlap, c.low_latency_share / wire_us, 1 / (waits_us + wire_us));
  }
  const double across_us = in_us(r.sent_across() / r.network.per_device) / c.network_share;

  Kernel kernel;
  const double bytes = work.bytes[Level::dram].value();
  kernel.bytes = {bytes, bytes, bytes};
  kernel.busy_us = well_overlapped(in_node_us, across_us) + latency_us + network_steps(r) * in_us(r.network.latency);
  kernel.launch_us = c.kernel_us;
  kernel.wait_us[Limiter::link] = kernel.busy_us;
  return kernel;
}

}  // namespace roofline::detail
