#pragma once

#include "counters/arithmetic.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// `sm` is whichever of an SM's pipes is busiest, and `memory` whichever level is, where the capture says no more.
enum class BusyUnit { tensor, vector, load_store, l2, dram, memory, sm };

template <>
struct Names<BusyUnit> {
  static constexpr auto list = name_list("the tensor cores", "the vector units", "L1 and its load/store units", "L2",
                                         "DRAM", "the memory system", "the SMs");
};

/// The unit that a counted roof belongs to.
constexpr BusyUnit unit_of(Limiter roof) {
  switch (roof) {
    case Limiter::tensor: return BusyUnit::tensor;
    case Limiter::vector: return BusyUnit::vector;
    case Limiter::l1: return BusyUnit::load_store;
    case Limiter::l2: return BusyUnit::l2;
    default: return BusyUnit::dram;
  }
}

/// How busy each unit was, by the profiler's own shares and by the counts. All are of the clock that the kernel had.
struct UnitUse {
  Per<BusyUnit, double> share{};  ///< of its peak; 0 where it is not known
  BusyUnit busiest = BusyUnit::sm;
  bool is_whole = false;  ///< both arithmetic and memory were seen

  [[nodiscard]] double most() const { return share[busiest]; }
};

UnitUse unit_use(const Metrics& metrics, const Counted& counts, const CountedPlacement& placement,
                 const std::optional<Device>& device);

}  // namespace detail
ROOFLINE_END_NAMESPACE
