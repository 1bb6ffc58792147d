#pragma once

// The metrics that say why a kernel is slow. A capture has each under its raw name or under its label.

#include <roofline/counters.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

enum class Clue {
  sm_busy,
  memory_busy,
  dram_busy,
  l1_busy,
  l2_busy,
  clock,
  rated_khz,
  sms,
  grid,
  waves,
  registers,
  possible_occupancy,
  achieved_occupancy,
  blocks_by_registers,
  blocks_by_shared_memory,
  blocks_by_warps,
  blocks_by_slots,
  sectors,
  excess_sectors,
  ideal_sectors,
  load_sectors,
  load_requests,
  store_sectors,
  store_requests,
  used_of_sector,
  local_load_sectors,
  local_store_sectors,
  spill_requests,
  l1_hits,
  l2_hits,
  threads_per_instruction,
  wavefronts,
  excess_wavefronts,
  all_wavefronts,
  bank_conflicts,
  tensor_instructions,
  tensor_busy,
  launches,
};

/// The raw name comes first.
const std::vector<std::string_view>& names_of(Clue clue);
std::optional<double> find_clue(const Metrics& metrics, Clue clue);

/// The name as we spell it, whatever its case, if it is that of a clue; else empty.
std::string_view clue_named(std::string_view written);

/// The default page of an export has the counts of excess sectors and wavefronts only inside its advice.
std::vector<std::pair<Clue, std::string_view>> clues_in_advice(std::string_view advice);

}  // namespace detail
ROOFLINE_END_NAMESPACE
