#include "counters/kernel_state.hpp"

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

std::string share_text(double share) { return humanise(share, Unit::share); }

std::string_view roof_name(Limiter roof) {
  return roof == Limiter::dram ? "DRAM" : roof == Limiter::l2 ? "L2" : roof == Limiter::l1 ? "L1" : to_string(roof);
}

/// What it means for a kernel that this unit is near its peak.
std::string_view meaning_of(BusyUnit unit) {
  switch (unit) {
    case BusyUnit::tensor:
    case BusyUnit::vector: return "Only less arithmetic or a lower precision can make it much faster.";
    case BusyUnit::load_store: return "That does not make it fast, as its arithmetic waits for those loads and stores.";
    case BusyUnit::l2: return "So it waits for L2, and not for DRAM or for its arithmetic.";
    case BusyUnit::dram: return "Only moving fewer bytes can make it much faster.";
    case BusyUnit::memory: return "That is the busiest of L1, L2 and DRAM, and the capture does not say which.";
    case BusyUnit::sm: break;
  }
  return "That is SM throughput, which may be arithmetic, loads or indexing. Collect FLOP metrics to see which.";
}

std::string placed_state(const CountedPlacement& placement, double roof_share, const KernelDiagnosis& diagnosis) {
  const UnitUse& use = diagnosis.use;
  std::string text = fmt::format("is {}-bound, at {} of its {} roof.", to_string(*placement.bound),
                                 share_text(roof_share), roof_name(placement.limiter));
  constexpr double most_over_rated = 1.15;  // as graphics cards reach
  if (roof_share > most_over_rated) return text + " No kernel can do that, so check the device and the units.";
  const BusyUnit of_roof = unit_of(placement.limiter);
  if (diagnosis.lowered_mhz && of_roof != BusyUnit::dram)
    text += fmt::format(" At the profiled clock of {:.0f} MHz, that is {} of the roof.", *diagnosis.lowered_mhz,
                        share_text(use.share[of_roof]));
  // The main cause names such a unit itself.
  if (use.most() > 1.25 * use.share[of_roof] && diagnosis.main_cause() == nullptr)
    text += fmt::format(" It puts more load on {}, at {} of peak.", to_string(use.busiest), share_text(use.most()));
  return text;
}

std::string state_by_units(const Counted& counts, const CountedPlacement& placement, const KernelDiagnosis& diagnosis) {
  const UnitUse& use = diagnosis.use;
  if (diagnosis.is_latency_bound()) return "is latency-bound, far below every roof.";
  if (placement.bound && placement.floor > Seconds() && counts.time > Seconds())
    return placed_state(placement, placement.floor / *counts.time, diagnosis);
  if (use.most() >= at_roof)
    return fmt::format("keeps {} at {} of peak. {}", to_string(use.busiest), share_text(use.most()),
                       meaning_of(use.busiest));
  if (use.is_whole)
    return fmt::format("is at no unit's peak. The busiest is {}, at {}.", to_string(use.busiest),
                       share_text(use.most()));
  if (use.most() > 0) {
    return fmt::format("keeps {} at {} of peak. Its bound is not known, as the capture leaves out other units.",
                       to_string(use.busiest), share_text(use.most()));
  }
  if (const std::optional<Bytes>& dram = counts.bytes[Level::dram]; dram && counts.time > Seconds())
    return fmt::format("moves {} through DRAM.", humanise(in_gb_per_s(*dram / *counts.time), Unit::gb_per_s));
  return "cannot be put on the roofline, as the profile lacks the metrics.";
}

}  // namespace

std::string kernel_state(const Counted& counts, const CountedPlacement& placement, const KernelDiagnosis& diagnosis) {
  std::string state = state_by_units(counts, placement, diagnosis);
  const KernelCause* cause = diagnosis.main_cause();
  if (cause == nullptr) return state;
  const std::string_view unit = to_string(diagnosis.use.busiest);
  const bool is_repeated = mentions(state, {unit}) && mentions(cause->evidence, {unit});
  return fmt::format("{} The main cause is {}{}.", state, cause->name, is_repeated ? "" : ": " + cause->evidence);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
