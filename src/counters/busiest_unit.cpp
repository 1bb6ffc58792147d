#include "counters/busiest_unit.hpp"

#include "counters/clues.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

Per<BusyUnit, double> profiled_shares(const Metrics& metrics) {
  const auto of = [&](Clue clue, double otherwise = 0) { return find_clue(metrics, clue).value_or(otherwise) / 100; };
  Per<BusyUnit, double> share;
  share[BusyUnit::sm] = of(Clue::sm_busy);
  share[BusyUnit::memory] = of(Clue::memory_busy);
  share[BusyUnit::dram] = of(Clue::dram_busy);
  share[BusyUnit::l2] = of(Clue::l2_busy);
  // These two may be shares of the cycles in which the unit had work, so the share of all cycles bounds each.
  share[BusyUnit::load_store] = std::min(of(Clue::l1_busy), of(Clue::memory_busy, 100));
  share[BusyUnit::tensor] = std::min(of(Clue::tensor_busy), of(Clue::sm_busy, 100));
  // The load/store units belong to both the SM and the memory system. So if they lead, the two shares are the same.
  const bool lead_both =
      share[BusyUnit::sm] >= at_roof && std::abs(share[BusyUnit::sm] - share[BusyUnit::memory]) < 0.005;
  if (lead_both && !find_clue(metrics, Clue::l1_busy)) share[BusyUnit::load_store] = share[BusyUnit::memory];
  return share;
}

}  // namespace

UnitUse unit_use(const Metrics& metrics, const Counted& counts, const CountedPlacement& placement,
                 const std::optional<Device>& device) {
  UnitUse use{profiled_shares(metrics)};
  const bool is_placed = device && counts.time > Seconds();
  if (is_placed) {
    const double clock = find_clue(metrics, Clue::clock).value_or(0);
    for (const Limiter roof : {Limiter::tensor, Limiter::vector, Limiter::l1, Limiter::l2, Limiter::dram}) {
      const BusyUnit unit = unit_of(roof);
      const bool has_tensor_clock = roof == Limiter::tensor && counts.tensor_flops > Flops();
      const Frequency rated =
          has_tensor_clock ? tensor_clock(*device, counted_work(*device, metrics).dtype) : device->boost_clock;
      const double slowdown = clock > 0 && roof != Limiter::dram ? rated.value() / clock : 1;  // DRAM has its own
      const double counted = placement.time[roof] / *counts.time * slowdown;
      use.share[unit] = std::max(use.share[unit], counted);
    }
  }

  // The last two are each the largest of several shares, so a unit that comes close is the one that they stand for.
  const auto rank = [&](BusyUnit unit) { return use.share[unit] * (unit >= BusyUnit::memory ? 0.95 : 1); };
  for (const BusyUnit unit : all<BusyUnit>()) {
    if (rank(unit) > rank(use.busiest)) use.busiest = unit;
  }
  const bool has_memory = find_clue(metrics, Clue::memory_busy) || find_clue(metrics, Clue::dram_busy) ||
                          (is_placed && counts.bytes[Level::dram]);
  use.is_whole = has_memory && (find_clue(metrics, Clue::sm_busy) || (is_placed && placement.bound));
  return use;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
