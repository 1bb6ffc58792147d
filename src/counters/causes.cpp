#include "counters/causes.hpp"

#include <cmath>
#include <roofline/devices.hpp>

#include "base/failure.hpp"
#include "counters/clues.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

class CauseFinder {
 public:
  CauseFinder(const Metrics& metrics, const Counted& counts, const CountedPlacement& placement,
              const std::optional<Device>& device, std::string_view compute_capability)
      : metrics_(metrics),
        counts_(counts),
        device_(device),
        capability_(compute_capability),
        found_{unit_use(metrics, counts, placement, device), {}, {}},
        busiest_(found_.use.most()),
        knows_arithmetic_(device && counts.time && (placement.has_main_flops || placement.has_likely_flops)) {}

  KernelDiagnosis find() && {
    find_uncoalesced_access();
    find_bank_conflicts();
    find_spills();
    find_little_reuse();
    find_other_instructions();
    find_unused_tensor_cores();
    find_lowered_clock();
    if (busiest_ < at_roof) {
      if (!find_too_few_blocks()) find_low_occupancy();
      find_divergence();
      find_cache_misses();
    }
    if (found_.is_latency_bound()) explain_latency();
    std::ranges::stable_sort(found_.causes, std::greater(), &KernelCause::gain);
    return std::move(found_);
  }

 private:
  using enum Clue;
  using Figure = std::optional<double>;

  static constexpr double least_waste = 0.2;

  [[nodiscard]] Figure clue(Clue which) const { return find_clue(metrics_, which); }
  [[nodiscard]] Figure share(Clue which) const { return over(clue(which), 100); }
  static Figure over(Figure part, Figure whole) { return part && whole > 0 ? Figure(*part / *whole) : Figure(); }
  static std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

  void add(std::string_view name, double gain, std::string evidence, std::string remedy) {
    found_.causes.push_back({name, std::move(evidence), std::move(remedy), gain});
  }

  /// How far these units set the kernel's time: 1 if one of them is the busiest. Waste in a unit with time to spare
  /// costs little.
  [[nodiscard]] double importance(std::initializer_list<BusyUnit> units) const {
    double most = 0;
    for (const BusyUnit unit : units) most = std::max(most, found_.use.share[unit]);
    constexpr double where_unknown = 0.5;
    return most > 0 ? most / busiest_ : where_unknown;
  }

  [[nodiscard]] double arithmetic_share() const {
    return std::max(found_.use.share[BusyUnit::vector], found_.use.share[BusyUnit::tensor]);
  }

  [[nodiscard]] double importance_of_memory() const {
    return importance({BusyUnit::load_store, BusyUnit::l2, BusyUnit::dram, BusyUnit::memory});
  }

  [[nodiscard]] Figure excess_sector_share() const {
    if (const Figure excess = over(clue(excess_sectors), clue(sectors))) return excess;
    if (const Figure ideal = over(clue(ideal_sectors), clue(sectors))) return 1 - *ideal;
    if (clue(used_of_sector) > 0) return 1 - *clue(used_of_sector) / 32;
    // A warp's widest access, of 16 bytes for each thread, needs 16 sectors.
    const Figure for_request = over(clue(load_sectors).value_or(0) + clue(store_sectors).value_or(0),
                                    clue(load_requests).value_or(0) + clue(store_requests).value_or(0));
    return for_request > 0 ? Figure(1 - 16 / *for_request) : Figure();
  }

  void find_uncoalesced_access() {
    const double excess = excess_sector_share().value_or(0);
    if (excess < least_waste) return;
    add("uncoalesced access", excess * importance_of_memory(),
        percent(excess) + " of the sectors that it moves are not needed",
        "Let neighbouring threads touch neighbouring addresses, or stage the data in shared memory");
  }

  void find_bank_conflicts() {
    const Figure exact = over(clue(excess_wavefronts), clue(wavefronts));
    const double excess = (exact ? exact : over(clue(bank_conflicts), clue(all_wavefronts))).value_or(0);
    if (excess < least_waste) return;
    add("bank conflicts", excess * importance({BusyUnit::load_store}),
        percent(excess) + " of its shared-memory wavefronts are replays",
        "Pad or swizzle the shared arrays, so that a warp's threads use different banks");
  }

  /// A cache that is far busier than DRAM and the arithmetic serves the same data again and again. Sectors that are
  /// wasted or spilled explain that better.
  void find_little_reuse() {
    const UnitUse& use = found_.use;
    const bool is_l1 = use.busiest == BusyUnit::load_store;
    if ((!is_l1 && use.busiest != BusyUnit::l2) || !use.is_whole || found_.is_latency_bound()) return;
    const double dram = use.share[BusyUnit::dram];
    if (3 * dram > busiest_ || 2 * arithmetic_share() > busiest_) return;
    // Busy SMs may be doing arithmetic that was not counted, as in a good kernel that loads from shared memory.
    if (!knows_arithmetic_ && busiest_ < at_roof && 2 * use.share[BusyUnit::sm] > busiest_) return;
    double gain = 1 - std::max(dram, arithmetic_share()) / busiest_;
    for (const KernelCause& cause : found_.causes) gain *= 1 - cause.gain;
    add("little reuse", gain,
        fmt::format("it keeps {} {} busy{}", to_string(use.busiest), percent(busiest_),
                    dram > 0 ? ", and DRAM only " + percent(dram) : ""),
        is_l1 ? "Do more arithmetic for each load: keep a tile of results in each thread's registers, and load 16 "
                "bytes at a time"
              : "Keep what a block reads again in shared memory, with larger tiles");
  }

  /// The SMs lead, though the arithmetic that was counted leaves them mostly idle.
  void find_other_instructions() {
    const UnitUse& use = found_.use;
    const double arithmetic = arithmetic_share();
    const double gain = 1 - std::max(arithmetic, use.share[BusyUnit::dram]) / busiest_;
    if (use.busiest != BusyUnit::sm || busiest_ < 0.6 || !knows_arithmetic_ || 2 * arithmetic > busiest_ ||
        gain < least_waste)
      return;
    add("other instructions", gain,
        fmt::format("it keeps the SMs {} busy, and their arithmetic only {}", percent(busiest_), percent(arithmetic)),
        "Spend fewer instructions on indices, conversions and special functions, and do more work in each thread");
  }

  void find_spills() {
    const double local = clue(local_load_sectors).value_or(0) + clue(local_store_sectors).value_or(0);
    const Figure of_all = over(local, local + clue(load_sectors).value_or(0) + clue(store_sectors).value_or(0));
    const char* remedy = "Allow more registers or keep fewer values alive, and index local arrays only with constants";
    if (of_all >= 0.05 && clue(load_sectors)) {
      add("spills", *of_all * importance_of_memory(), percent(*of_all) + " of its sectors go to or from local memory",
          remedy);
    } else if (clue(spill_requests) > 0) {
      add("spills", 0.1, fmt::format("{:.0f} requests spill registers to local memory", *clue(spill_requests)), remedy);
    }
  }

  void find_unused_tensor_cores() {
    const Flops vector =
        counts_.vector_flops[DType::fp32].value_or(Flops()) + counts_.vector_flops[DType::fp16].value_or(Flops());
    const Bytes dram = counts_.bytes[Level::dram].value_or(Bytes());
    // The tensor pipe also runs a few other instructions. A matrix one does at least 512 FLOPs.
    const bool is_unused = counts_.tensor_flops ? *counts_.tensor_flops == Flops()
                           : clue(tensor_busy)
                               ? *clue(tensor_busy) < 1
                               : clue(tensor_instructions) && 512 * *clue(tensor_instructions) < 0.25 * vector.value();
    const bool has_them = device_ ? tensor_cores(*device_) > 0 : !capability_.starts_with("6.");
    if (!has_them || !is_unused || dram == Bytes() || (vector / dram).value() < 10) return;
    const double arithmetic = found_.use.share[BusyUnit::vector];
    add("unused tensor cores", arithmetic > 0 ? arithmetic : 0.5,
        fmt::format("it does {} FLOP/B on the vector units", humanise((vector / dram).value(), Unit::real)),
        "If this is a matrix product, run it on the tensor cores, in tf32 or 16 bits");
  }

  /// Without a device, it is the lowest of the GPUs that the capture could come from.
  [[nodiscard]] Figure boost_mhz() const {
    if (device_) return in_mhz(device_->boost_clock);
    Figure lowest = over(clue(rated_khz), 1000);
    if (lowest) return lowest;
    for (const Device* each : catalog()) {
      if (capability_.empty() || each->compute_capability != capability_ || clue(sms).value_or(each->sms) != each->sms)
        continue;
      lowest = std::min(lowest.value_or(1e9), in_mhz(each->boost_clock));
    }
    return lowest;
  }

  void find_lowered_clock() {
    const double mhz = clue(clock).value_or(0) / 1e6;
    const double rated_mhz = mhz > 0 ? boost_mhz().value_or(0) : 0;
    // The clock of a kernel of a few microseconds is not measured well.
    const bool is_too_brief = counts_.time && *counts_.time < us(20);
    if (mhz >= 0.85 * rated_mhz || found_.use.share[BusyUnit::dram] >= at_roof || is_too_brief) return;
    found_.lowered_mhz = mhz;
    // Nsight Compute lowers it unless told not to. That changes the measurement, and wins the program nothing.
    add("lowered clock", 0, fmt::format("the SMs ran at {:.0f} MHz, against a boost clock of {:.0f}", mhz, rated_mhz),
        "Profile with --clock-control none. If it stays low, `roofline monitor` says what throttles it");
  }

  /// Returns whether the grid is too small to fill the GPU, which also explains a low achieved occupancy.
  bool find_too_few_blocks() {
    const Figure sm_count = device_ && !clue(sms) ? Figure(device_->sms) : clue(sms);
    const char* remedy = "Split the work into more blocks, or batch several launches into one";
    if (const Figure used = over(clue(grid), sm_count); used && *used < 1 - least_waste) {
      add("too few blocks", 1 - *used, fmt::format("its grid has {:.0f} blocks for {:.0f} SMs", *clue(grid), *sm_count),
          remedy);
      return true;
    }
    const double count = clue(waves).value_or(0);
    if (count > 0 && count < 0.5) {
      add("too few blocks", (1 - count) * (1 - busiest_), "its grid fills " + percent(count) + " of one wave", remedy);
      return true;
    }
    if (count > 1 && 1 - count / std::ceil(count) >= least_waste) {
      add("ragged last wave", 1 - count / std::ceil(count), fmt::format("its grid is {:.2f} waves", count),
          "Choose a grid of whole waves, or smaller blocks so that there are many waves");
    }
    return false;
  }

  /// What allows the fewest blocks, and its remedy.
  [[nodiscard]] std::pair<std::string, std::string> occupancy_limit() const {
    const std::array limits{blocks_by_registers, blocks_by_shared_memory, blocks_by_slots, blocks_by_warps};
    const Clue least = std::ranges::min(limits, {}, [&](Clue limit) { return clue(limit).value_or(1e9); });
    if (!clue(least)) return {"", "`roofline occupancy` says what limits it"};
    if (least == blocks_by_registers) {
      return {clue(registers) ? fmt::format(", limited by its {:.0f} registers a thread", *clue(registers))
                              : ", limited by registers",
              "Use fewer registers, with __launch_bounds__ or smaller tiles; `roofline occupancy` gives the limit"};
    }
    if (least == blocks_by_shared_memory) return {", limited by shared memory", "Use less shared memory in each block"};
    return {", limited by the size of its blocks", "Use blocks of 128 or 256 threads"};
  }

  void find_low_occupancy() {
    const double possible = share(possible_occupancy).value_or(0);
    const bool knows_limit = possible > 0;
    const Figure achieved = share(achieved_occupancy);
    // A kernel that keeps a unit this busy has warps enough, as large GEMMs do with very few.
    if (busiest_ >= 0.6) return;
    if (knows_limit && possible < 0.5) {
      const auto [limit, remedy] = occupancy_limit();
      add("low occupancy", (1 - possible) * (1 - busiest_),
          "an SM holds " + percent(possible) + " of its warps" + limit, remedy);
    } else if (achieved > 0 && *achieved < 0.5 * (knows_limit ? possible : 0.8)) {
      add("low occupancy", (1 - *achieved) * (1 - busiest_),
          percent(*achieved) + " of an SM's warps are active on average",
          knows_limit ? "Even out the work of the warps and of the blocks" : occupancy_limit().second);
    }
  }

  void find_divergence() {
    const double active = clue(threads_per_instruction).value_or(0);
    if (active == 0 || active > 32 * (1 - least_waste)) return;
    add("divergence", (1 - active / 32) * importance({BusyUnit::sm}),
        fmt::format("{:.1f} of a warp's 32 threads are active on average", active),
        "Let the threads of a warp take the same branches, and use blocks of whole warps");
  }

  void find_cache_misses() {
    const Figure l2 = share(l2_hits);
    if (!l2 || *l2 >= 0.3 || share(l1_hits) >= 0.3) return;
    add("low cache hit rates", 0.1 * (1 - *l2),
        fmt::format("L2 hits {} of the time{}", percent(*l2),
                    share(l1_hits) ? ", and L1 " + percent(*share(l1_hits)) : ""),
        "If it reads any data twice, work on tiles that fit in shared memory or L2");
  }

  void explain_latency() {
    const bool is_brief = counts_.time && *counts_.time < us(10);
    // Any cause that could be the main one explains it, and so comes first.
    add("latency", std::nextafter(KernelCause::main_gain, 0),
        fmt::format("the busiest unit is {}, at {}", to_string(found_.use.busiest), percent(busiest_)),
        is_brief ? "It is too short to fill the GPU, so fuse it with its neighbours"
                 : "Keep more independent loads and instructions in flight in each warp");
  }

  const Metrics& metrics_;
  const Counted& counts_;
  const std::optional<Device>& device_;
  std::string_view capability_;
  KernelDiagnosis found_;
  double busiest_;
  bool knows_arithmetic_;
};

}  // namespace

KernelDiagnosis diagnose_kernel(const Metrics& metrics, const Counted& counts, const CountedPlacement& placement,
                                const std::optional<Device>& device, std::string_view compute_capability) {
  return CauseFinder(metrics, counts, placement, device, compute_capability).find();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
