#pragma once

#include <initializer_list>
#include <roofline/device.hpp>
#include <string_view>

namespace roofline::detail {

/// Writes a catalog entry with every figure beside its name and unit, which C++17 aggregates cannot.
/// A chip class holds what its products share; `product` starts an entry from it.
///
/// Cache bandwidths and all latencies are unpublished. A class takes them from microbenchmarks of one
/// of its products or of a near relative, so they are estimates throughout. docs/devices.md credits them.
class Entry {
  // Comes first because Clang needs its definition before its uses.
  template <class Member, class Value>
  constexpr Entry& set(Member& member, const Value& value) {
    member = Member(value);
    return *this;
  }

 public:
  struct Rate {
    DType dtype;
    double ops_per_cycle;
  };

  constexpr Entry(std::string_view vendor, std::string_view architecture, std::string_view compute_capability) {
    device_.vendor = vendor;
    device_.architecture = architecture;
    device_.compute_capability = compute_capability;
    device_.estimated = "l2_bytes_per_cycle l1_latency_cycles l2_latency_cycles dram_latency_cycles";
  }

  constexpr operator Device() const { return device_; }

  constexpr Entry& vector(std::initializer_list<Rate> rates) { return set(device_.sm.vector, rates); }
  constexpr Entry& tensor(std::initializer_list<Rate> rates) { return set(device_.sm.tensor, rates); }
  constexpr Entry& sparse(std::initializer_list<Rate> rates) { return set(device_.sm.sparse, rates); }
  constexpr Entry& tensor_cores(int count) { return set(device_.sm.tensor_cores, count); }
  constexpr Entry& fp16_acc16(double ops_per_cycle) { return set(device_.sm.tensor_fp16_acc16, ops_per_cycle); }
  constexpr Entry& sfu(double results_per_cycle) { return set(device_.sm.sfu, results_per_cycle); }
  constexpr Entry& l1_kib(double size) { return set(device_.l1.size, kib(size)); }
  constexpr Entry& l1_bytes_per_cycle(double rate) { return set(device_.l1.bytes_per_cycle, rate); }
  constexpr Entry& l2_bytes_per_cycle(double rate) { return set(device_.l2.bytes_per_cycle, rate); }

  constexpr Entry& sparsity_doubles_the_rate() {
    for (const DType dtype : all<DType>()) {
      if (dtype != DType::fp64 && dtype != DType::fp32) device_.sm.sparse[dtype] = 2 * device_.sm.tensor[dtype];
    }
    return *this;
  }

  constexpr Entry& latency_cycles(double l1, double l2, double dram) {
    return set(device_.l1.latency_cycles, l1).set(device_.l2.latency_cycles, l2).set(device_.dram.latency_cycles, dram);
  }

  [[nodiscard]] constexpr Entry product(std::string_view id, std::string_view name) const {
    Entry entry = *this;
    entry.device_.id = id;
    entry.device_.name = name;
    return entry;
  }

  constexpr Entry& chip(std::string_view name, std::string_view category, int year) {
    return set(device_.chip, name).set(device_.category, category).set(device_.year, year);
  }
  constexpr Entry& sms(int count) { return set(device_.sms, count); }
  constexpr Entry& base_mhz(double clock) { return set(device_.base_clock, mhz(clock)); }
  constexpr Entry& boost_mhz(double clock) { return set(device_.boost_clock, mhz(clock)); }
  constexpr Entry& tensor_mhz(double clock) { return set(device_.tensor_clock, mhz(clock)); }
  constexpr Entry& l2_mib(double size) { return set(device_.l2.size, mib(size)); }
  constexpr Entry& last_level_cache_mib(double size) { return set(device_.last_level_cache, mib(size)); }

  /// `label_gb` is the figure on the box. Without `reported`, the size is estimated as that many GiB.
  constexpr Entry& dram(std::string_view type, double label_gb, Bytes reported = {}) {
    if (reported == Bytes()) estimated("dram_gib");
    return set(device_.dram.type, type).set(device_.dram.size, reported == Bytes() ? gib(label_gb) : reported);
  }
  constexpr Entry& bus_bits(int width) { return set(device_.dram.bus_bits, width); }
  constexpr Entry& pin_gbit_per_s(double rate) { return set(device_.dram.pin_gbit_per_s, rate); }
  constexpr Entry& stated_bandwidth(Bandwidth rate) { return set(device_.dram.stated_bandwidth, rate); }

  constexpr Entry& link(std::string_view name, Bandwidth per_direction, Topology topology, int peers) {
    return set(device_.link, Link{name, per_direction, topology, peers});
  }
  constexpr Entry& switch_reduces() { return set(device_.link.reduces, true); }
  constexpr Entry& pcie(int generation) { return set(device_.pcie_generation, generation); }
  constexpr Entry& watts(double power) { return set(device_.watts, power); }

  constexpr Entry& source(std::string_view text) { return set(device_.source, text); }
  constexpr Entry& note(std::string_view text) { return set(device_.note, text); }
  constexpr Entry& third_party(std::string_view keys) { return set(device_.third_party, keys); }
  constexpr Entry& estimated(std::string_view keys) {
    device_.estimated.append(" ").append(keys);
    return *this;
  }

 private:
  constexpr Entry& set(Per<DType, double>& table, std::initializer_list<Rate> rates) {
    for (const Rate& rate : rates) table[rate.dtype] = rate.ops_per_cycle;
    return *this;
  }

  Device device_{};
};

}  // namespace roofline::detail
