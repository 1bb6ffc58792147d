#pragma once

// Judges placements of a step's units with the evaluator, and keeps the best.

#include <roofline/search/fitting.hpp>
#include <roofline/search/stages.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// How good a placement is. Fitting comes first, and then the time.
struct Score {
  Bytes excess{std::numeric_limits<double>::infinity()};  ///< over all devices' memory together
  Seconds time{};

  [[nodiscard]] bool beats(const Score& other) const {
    return excess != other.excess ? excess < other.excess : is_shorter(time, other.time);
  }
};

struct Placed {
  std::vector<std::size_t> devices{};  ///< of each unit
  Score score{};
  Treatments treatments{};  ///< empty if all is kept
};

/// The best placement, and the best that splits no repeated block.
struct BestPlaced {
  Placed best{};
  Placed whole{};

  /// One that splits a block must be clearly faster.
  [[nodiscard]] const Placed& preferred() const {
    constexpr double allowance_for_whole_blocks = 1.0075;
    const bool is_whole_near =
        whole.score.excess == Bytes() && whole.score.time <= allowance_for_whole_blocks * best.score.time;
    return is_whole_near ? whole : best;
  }
};

ROOFLINE_LAZY class Placements {
 public:
  /// The graph has no repeats, and is on one device. `times` has each node's on each device, and is infinite where the
  /// device cannot run it.
  Placements(Graph of_graph, const Hardware<>& of_hardware, std::vector<std::vector<Seconds>> node_times,
             std::vector<Bytes> of_capacities)
      : graph(std::move(of_graph)),
        hardware(of_hardware),
        flow(flow_of(graph)),
        chain(graph, flow),
        times(std::move(node_times)),
        capacities(std::move(of_capacities)) {}

  /// Gives the graph and the flow these devices.
  void place(const std::vector<std::size_t>& devices) {
    flow.devices = 1;
    for (Id node = 0; node < flow.nodes.size(); ++node) {
      const std::size_t device = devices[chain.units[node]];
      flow.nodes[node].device = device;
      flow.nodes[node].time = times[device][node];
      flow.devices = std::max(flow.devices, device + 1);
    }
  }

  /// Its score with everything kept.
  Score judge(const std::vector<std::size_t>& devices) {
    const Score score = evaluate_all_kept(devices);
    offer(all_kept, {devices, score});
    return score;
  }

  /// Its score with what must be recomputed.
  Score judge_with_recomputation(const std::vector<std::size_t>& devices, bool is_thorough) {
    Score score = evaluate_all_kept(devices);
    if (score.excess == Bytes() || !could_win(devices, score.time)) return score;
    ++fitted;
    const TrainingStep<> step = step_on(devices);
    TreatmentSearch<> search(step, {capacities.begin(), capacities.begin() + static_cast<std::ptrdiff_t>(flow.devices)},
                             is_thorough);
    search.run(false);
    score = search.best ? Score{{}, search.best->time} : Score{search.least_excess, score.time};
    offer(any, {devices, score, search.best ? search.best->treatments : Treatments()});
    return score;
  }

  TrainingStep<> step_on(const std::vector<std::size_t>& devices) {
    place(devices);
    for (Id id = 0; id < graph.nodes.size(); ++id) {
      graph.nodes[id].device = flow.nodes[id].device;
      for (Graph::Node& part : graph.nodes[id].parts) part.device = flow.nodes[id].device;
    }
    return {graph, flow, hardware};
  }

  /// Nothing is recomputed unless that is faster.
  [[nodiscard]] const Placed& preferred() const {
    return any.preferred().score.beats(all_kept.preferred().score) ? any.preferred() : all_kept.preferred();
  }

  Graph graph;
  const Hardware<>& hardware;
  Flow<> flow;
  UnitChain<> chain;
  std::vector<std::vector<Seconds>> times;
  std::vector<Bytes> capacities;
  BestPlaced all_kept;  ///< it does not depend on whether recomputation is tried
  BestPlaced any;
  std::vector<Placed> overflowing;  ///< those that recomputation could make the best
  std::size_t fitted = 0;

 private:
  [[nodiscard]] bool keeps_blocks_whole(const std::vector<std::size_t>& devices) const {
    for (Id unit = 1; unit < devices.size(); ++unit) {
      if (devices[unit] != devices[unit - 1] &&
          !std::binary_search(chain.block_cuts.begin(), chain.block_cuts.end(), unit))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool could_win(const std::vector<std::size_t>& devices, Seconds time) const {
    const Score fitting{{}, time};
    return std::isfinite(time.value()) &&
           (fitting.beats(any.best.score) || (fitting.beats(any.whole.score) && keeps_blocks_whole(devices)));
  }

  void offer(BestPlaced& known, const Placed& placed) const {
    if (placed.score.beats(known.best.score)) known.best = placed;
    if (placed.score.beats(known.whole.score) && keeps_blocks_whole(placed.devices)) known.whole = placed;
  }

  Score evaluate_all_kept(const std::vector<std::size_t>& devices) {
    std::size_t key = 0;
    for (const std::size_t device : devices) key = 1'000'003 * key + device;
    const auto [known, is_new] = scores_.try_emplace(key);
    Score& score = known->second;
    if (!is_new) return score;
    place(devices);
    const Flow<> placed = with_transfers(flow, &hardware.links);
    const HeldMemory<> use(placed);
    score.time = schedule_of(placed).time;
    if (std::isfinite(score.time.value())) score.excess = {};
    for (std::size_t device = 0; device < use.peaks.size(); ++device)
      score.excess += std::max(use.peaks[device] - capacities[device], Bytes());
    offer(any, {devices, score});
    if (score.excess > Bytes() && could_win(devices, score.time)) overflowing.push_back({devices, score});
    return score;
  }

  std::map<std::size_t, Score> scores_;  ///< by a hash of the devices
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
