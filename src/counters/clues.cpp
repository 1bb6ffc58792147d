#include "counters/clues.hpp"

#include <algorithm>

#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

const std::map<Clue, std::vector<std::string_view>>& clue_table() {
  using enum Clue;
  static const std::map<Clue, std::vector<std::string_view>> table{
      {sm_busy,
       {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]"}},
      {memory_busy, {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "Memory [%]"}},
      {dram_busy,
       {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        "DRAM Throughput"}},
      {l1_busy, {"l1tex__throughput.avg.pct_of_peak_sustained_elapsed", "L1/TEX Cache Throughput"}},
      {l2_busy, {"lts__throughput.avg.pct_of_peak_sustained_elapsed", "L2 Cache Throughput"}},
      {clock,
       {"sm__cycles_elapsed.avg.per_second", "smsp__cycles_elapsed.avg.per_second",
        "gpc__cycles_elapsed.avg.per_second", "SM Frequency"}},
      {rated_khz, {"device__attribute_clock_rate"}},
      {sms, {"launch__sm_count", "device__attribute_multiprocessor_count", "# SMs"}},
      {grid, {"launch__grid_size", "Grid Size"}},
      {waves, {"launch__waves_per_multiprocessor", "Waves Per SM"}},
      {registers, {"launch__registers_per_thread", "Registers Per Thread"}},
      {possible_occupancy, {"sm__maximum_warps_per_active_cycle_pct", "Theoretical Occupancy"}},
      {achieved_occupancy, {"sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy"}},
      {blocks_by_registers, {"launch__occupancy_limit_registers", "Block Limit Registers"}},
      {blocks_by_shared_memory, {"launch__occupancy_limit_shared_mem", "Block Limit Shared Mem"}},
      {blocks_by_warps, {"launch__occupancy_limit_warps", "Block Limit Warps"}},
      {blocks_by_slots, {"launch__occupancy_limit_blocks", "Block Limit SM"}},
      {sectors, {"memory_l2_theoretical_sectors_global"}},
      {excess_sectors, {"derived__memory_l2_theoretical_sectors_global_excessive"}},
      {ideal_sectors, {"memory_l2_theoretical_sectors_global_ideal"}},
      {load_sectors, {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"}},
      {load_requests, {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"}},
      {store_sectors, {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"}},
      {store_requests, {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"}},
      {used_of_sector, {"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio"}},
      {local_load_sectors, {"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"}},
      {local_store_sectors, {"l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"}},
      {spill_requests, {"derived__local_spilling_requests", "Local Memory Spilling Requests"}},
      {l1_hits, {"l1tex__t_sector_hit_rate.pct", "L1/TEX Hit Rate"}},
      {l2_hits, {"lts__t_sector_hit_rate.pct", "L2 Hit Rate"}},
      {threads_per_instruction, {"smsp__thread_inst_executed_per_inst_executed.ratio", "Avg. Active Threads Per Warp"}},
      {wavefronts, {"memory_l1_wavefronts_shared"}},
      {excess_wavefronts, {"derived__memory_l1_wavefronts_shared_excessive"}},
      {all_wavefronts, {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"}},
      {bank_conflicts, {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"}},
      {tensor_instructions, {"sm__inst_executed_pipe_tensor.sum", "smsp__inst_executed_pipe_tensor.sum"}},
      {tensor_busy, {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"}},
      {launches, {"Invocations"}}};
  return table;
}

/// The number that ends where `unit` starts.
std::string_view number_before(std::string_view text, std::string_view unit) {
  const std::size_t end = text.find(unit);
  if (end == std::string_view::npos) return {};
  const std::string_view head = text.substr(0, end);
  return head.substr(head.find_last_not_of("0123456789") + 1);
}

}  // namespace

const std::vector<std::string_view>& names_of(Clue clue) { return clue_table().at(clue); }

std::optional<double> find_clue(const Metrics& metrics, Clue clue) {
  for (const std::string_view name : names_of(clue)) {
    if (const auto found = metrics.find(name); found != metrics.end()) return found->second;
  }
  return {};
}

std::string_view clue_named(std::string_view written) {
  static const auto by_canonical = [] {
    std::map<std::string, std::string_view> names;
    for (const auto& entry : clue_table()) {
      for (const std::string_view name : entry.second) names.emplace(canonical(name), name);
    }
    return names;
  }();
  const auto found = by_canonical.find(canonical(written));
  return found == by_canonical.end() ? "" : found->second;
}

std::vector<std::pair<Clue, std::string_view>> clues_in_advice(std::string_view advice) {
  const std::pair sectors(number_before(advice, " excessive sectors"), number_before(advice, " sectors)"));
  if (!sectors.first.empty() && !sectors.second.empty())
    return {{Clue::excess_sectors, sectors.first}, {Clue::sectors, sectors.second}};
  const std::pair waves(number_before(advice, " excessive wavefronts"), number_before(advice, " wavefronts)"));
  if (waves.first.empty() || waves.second.empty()) return {};
  return {{Clue::excess_wavefronts, waves.first}, {Clue::wavefronts, waves.second}};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
