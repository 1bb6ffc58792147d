#pragma once

// Improves the placement of a small graph, where the estimates miss most: branches, collectives and odd sizes. A walk
// takes random changes, at first even those that are somewhat worse (threshold accepting).

#include <roofline/search/placements.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class PlacementWalk {
 public:
  /// It uses the first `count` devices, which are at least two.
  PlacementWalk(Placements<>& placements, std::size_t count) : placements_(placements), count_(count) {}

  /// Each device has one stretch of units, which starts at one of these cuts.
  void among_stages(const std::vector<Id>& cuts) {
    cuts_ = &cuts;
    if (cuts.size() > 2) walk();
  }

  /// Any unit may go anywhere. If there are no more such placements than a walk has steps, all are tried.
  void anywhere() {
    if (std::pow(count_, placements_.chain.size()) > walks * most_steps) return walk();
    Devices devices(placements_.chain.size());
    for (std::size_t carried = 0; carried < devices.size();) {
      placements_.judge(devices);
      for (carried = 0; carried < devices.size() && ++devices[carried] == count_; ++carried) devices[carried] = 0;
    }
  }

 private:
  using Devices = std::vector<std::size_t>;
  static constexpr std::size_t walks = 6;
  static constexpr std::size_t most_steps = 3000;  ///< of each

  /// Lehmer's generator, whose numbers are the same everywhere.
  std::size_t below(std::size_t limit) {
    state_ = state_ * 48'271 % 2'147'483'647;
    return static_cast<std::size_t>(state_ % limit);
  }

  void walk() {
    constexpr std::size_t nodes_in_each = 100'000;

    constexpr double first_threshold = 0.25;
    const std::size_t steps = std::min(most_steps, nodes_in_each / (placements_.graph.nodes.size() + 1));
    const auto first = placements_.capacities.begin();
    const Bytes room = *std::min_element(first, first + static_cast<std::ptrdiff_t>(count_));
    for (std::size_t walk = 0; walk < walks; ++walk) {
      // Some walks stray among the placements that only recomputation could fit.
      const double price_of_overflow = walk % 3 == 2 ? 0.3 : 3;
      const auto cost = [&](const Score& score) {
        return score.time * (1 + price_of_overflow * (score.excess / room));
      };
      Devices devices(placements_.chain.size(), walk % count_);
      Seconds current = cost(placements_.judge(devices));
      for (std::size_t step = 0; step < steps; ++step) {
        Devices changed = devices;
        change(changed);
        const Seconds its_cost = cost(placements_.judge(changed));
        const double left = 1 - static_cast<double>(step) / static_cast<double>(steps);
        if (its_cost > current * (1 + first_threshold * left * left * left)) continue;
        devices = std::move(changed);
        current = its_cost;
      }
    }
  }

  void change(Devices& devices) {
    const std::size_t unit = below(devices.size());
    const std::size_t from = devices[unit];
    const std::size_t to = (from + 1 + below(count_ - 1)) % count_;
    const std::size_t kind = below(8);
    if (kind == 0) {
      for (std::size_t& device : devices) device = device == from ? to : device == to ? from : device;
    } else if (cuts_ != nullptr) {
      move_a_cut(devices, to);
    } else if (kind < 3) {
      std::swap(devices[unit], devices[below(devices.size())]);
    } else {
      const std::size_t length = kind < 6 ? 1 : 1 + below(devices.size() - unit);
      std::fill_n(devices.begin() + static_cast<std::ptrdiff_t>(unit), length, to);
    }
  }

  /// Gives the part of a stage on one side of a cut to `spare` if that is idle, and else to the neighbouring stage.
  void move_a_cut(Devices& devices, std::size_t spare) {
    const Id cut = (*cuts_)[below(cuts_->size())];
    const bool goes_back = cut == devices.size() || (cut > 0 && below(2) == 0);
    const std::size_t own = devices[goes_back ? cut - 1 : cut];
    Id first = cut;
    Id end = cut;
    while (goes_back && first > 0 && devices[first - 1] == own) --first;
    while (!goes_back && end < devices.size() && devices[end] == own) ++end;
    const bool has_neighbour = goes_back ? first > 0 : end < devices.size();
    const bool is_idle = !contains(devices, spare);
    if (!is_idle && !has_neighbour) return;
    const std::size_t taker =
        is_idle && (!has_neighbour || below(2) == 0) ? spare : devices[goes_back ? first - 1 : end];
    std::fill_n(devices.begin() + static_cast<std::ptrdiff_t>(first), end - first, taker);
  }

  Placements<>& placements_;
  std::size_t count_;
  const std::vector<Id>* cuts_ = nullptr;
  std::uint64_t state_ = 1;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
