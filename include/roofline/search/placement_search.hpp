#pragma once

// Looks for the best placement of a step. The search counts its trials, and not the clock, so that every rank of a job
// gets the same answer.

#include <roofline/search/placement_walk.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class PlacementSearch {
 public:
  explicit PlacementSearch(Placements<>& placements)
      : placements_(placements),
        chain_(placements.chain),
        model_{chain_, placements.hardware.links, placements.flow.micro_batches, {}, placements.capacities, {}},
        nodes_(placements.graph.nodes.size() + 1) {
    for (const std::vector<Seconds>& times : placements.times) {
      std::vector<Seconds>& of_units = model_.times.emplace_back(chain_.size());
      for (const Flow<>::Node& node : placements.flow.nodes) {
        const bool counts = node.stream == Graph::Stream::compute && node.pass != Graph::Pass::update;
        if (counts || std::isinf(times[node.source].value())) of_units[chain_.units[node.source]] += times[node.source];
      }
    }
  }

  /// It solves for the first device, then for the first two and so on, so that one more never gives a slower plan. A
  /// large graph skips to all of its devices after a few.
  void run(bool may_recompute) {
    const std::size_t all = placements_.capacities.size();
    for (std::size_t count = 1; count <= all; ++count) {
      if (count > least_counts_solved && count * nodes_ > most_nodes_for_each_count && count < all) continue;
      solve(count, chain_.block_cuts, may_recompute);
      if (splits_blocks(count)) solve(count, chain_.finer_cuts, may_recompute);
      if (count > 1 && nodes_ <= most_nodes_for_walks && (count <= least_counts_solved || count == usual_node)) {
        PlacementWalk<>(placements_, count).among_stages(splits_blocks(count) ? chain_.finer_cuts : chain_.block_cuts);
        if (std::pow(count, chain_.size()) <= most_free_placements) PlacementWalk<>(placements_, count).anywhere();
      }
      if (may_recompute) fit_overflowing();
    }
    if (placements_.preferred().score.excess > Bytes() && !splits_blocks(all))
      solve(all, chain_.finer_cuts, may_recompute);
  }

 private:
  static constexpr std::size_t least_counts_solved = 4;
  static constexpr std::size_t most_nodes_for_each_count = 2000;
  static constexpr std::size_t usual_node = 8;
  static constexpr std::size_t most_nodes_for_walks = 600;
  static constexpr double most_free_placements = 600'000;
  static constexpr std::size_t most_nodes_judged = 100'000;
  static constexpr std::size_t most_nodes_fitted = 5000;

  using Devices = std::vector<std::size_t>;

  /// Blocks stay whole where there are enough of them to balance the stages.
  [[nodiscard]] bool splits_blocks(std::size_t count) const {
    constexpr std::size_t blocks_that_balance = 4;
    return chain_.block_cuts.size() <= blocks_that_balance * count && chain_.finer_cuts != chain_.block_cuts;
  }

  void solve(std::size_t count, const std::vector<Id>& cuts, bool may_recompute) {
    constexpr std::size_t proposals_fitted = 2;
    const std::vector<Devices> orders = orders_of(count);
    for (std::size_t device = 0; device < count; ++device) placements_.judge(Devices(chain_.size(), device));
    const std::vector<Id> fewer = thinned(cuts);
    std::vector<Stages> proposed = proposals(orders, fewer, false, count);
    add_branch_cuts(proposed, orders.front());
    refine(proposed, cuts, false);
    if (may_recompute && !placements_.overflowing.empty() && find_slowdowns())
      refine(proposals(orders, fewer, true, proposals_fitted), cuts, true);
  }

  /// As given, and with each kind of device together, in every order of a few kinds or else by their speed.
  [[nodiscard]] std::vector<Devices> orders_of(std::size_t count) const {
    constexpr std::size_t most_kinds_permuted = 3;
    std::vector<Devices> orders{Devices(count)};
    std::iota(orders[0].begin(), orders[0].end(), std::size_t{0});
    std::vector<Devices> kinds;
    std::vector<std::pair<double, std::size_t>> speeds;
    for (std::size_t device = 0; device < count; ++device) {
      const auto kind = std::find_if(kinds.begin(), kinds.end(), [&](const Devices& alike) {
        return model_.times[alike[0]] == model_.times[device] &&
               model_.capacities[alike[0]] == model_.capacities[device];
      });
      if (kind != kinds.end()) {
        kind->push_back(device);
        continue;
      }
      const std::vector<Seconds>& times = model_.times[device];
      speeds.emplace_back(std::accumulate(times.begin(), times.end(), Seconds()).value(), kinds.size());
      kinds.push_back({device});
    }
    const auto add = [&](const std::vector<std::size_t>& sequence) {
      Devices order;
      for (const std::size_t kind : sequence) order.insert(order.end(), kinds[kind].begin(), kinds[kind].end());
      if (!contains(orders, order)) orders.push_back(std::move(order));
    };
    std::vector<std::size_t> sequence = positions_by_key(std::move(speeds));
    add(sequence);
    add({sequence.rbegin(), sequence.rend()});
    if (kinds.size() > most_kinds_permuted) return orders;
    std::iota(sequence.begin(), sequence.end(), std::size_t{0});
    do {
      add(sequence);
    } while (std::next_permutation(sequence.begin(), sequence.end()));
    return orders;
  }

  /// Of too many cuts, the narrowest of each few.
  [[nodiscard]] std::vector<Id> thinned(const std::vector<Id>& cuts) const {
    constexpr std::size_t most_cuts = 200;
    const std::size_t few = 1 + cuts.size() / most_cuts;
    std::vector<Id> kept{0};
    for (std::size_t first = 1; first + 1 < cuts.size(); first += few) {
      Id narrowest = cuts[first];
      for (std::size_t i = first; i < first + few && i + 1 < cuts.size(); ++i)
        narrowest = chain_.crossing[cuts[i]] < chain_.crossing[narrowest] ? cuts[i] : narrowest;
      kept.push_back(narrowest);
    }
    kept.push_back(cuts.back());
    return kept;
  }

  /// The best few for each order. Each comes first on the order's first devices, which is preferred if it is as fast.
  [[nodiscard]] std::vector<Stages> proposals(const std::vector<Devices>& orders, const std::vector<Id>& cuts,
                                              bool may_recompute, std::size_t most) const {
    std::vector<Stages> all;
    for (const Devices& order : orders) {
      const std::vector<Stages> found = StageCutter<>(model_, order, cuts, may_recompute).proposals();
      for (std::size_t i = 0; i < found.size() && i < most; ++i) {
        all.push_back(found[i]);
        std::copy_n(order.begin(), found[i].devices.size(), all.back().devices.begin());
        if (all.back().devices != found[i].devices) all.push_back(found[i]);
      }
    }
    return all;
  }

  /// Branches can run side by side, which the estimates do not see. One ends where a result waits longest for its
  /// reader.
  void add_branch_cuts(std::vector<Stages>& proposed, const Devices& order) const {
    const Flow<>& flow = placements_.flow;
    std::vector<Id> first_readers(flow.tensors.size(), chain_.size());
    for (Id unit = chain_.leaders.size(); unit-- > 0;) {
      for (const Id tensor : flow.reads(flow.nodes[chain_.leaders[unit]])) first_readers[tensor] = unit;
    }
    std::vector<std::pair<double, Id>> waits;
    for (Id cut = 1; cut < chain_.leaders.size(); ++cut) {
      Id reader = chain_.size();
      for (const Id tensor : flow.writes(flow.nodes[chain_.leaders[cut - 1]]))
        reader = std::min(reader, first_readers[tensor]);
      const bool splits_no_block = std::binary_search(chain_.block_cuts.begin(), chain_.block_cuts.end(), cut);
      if (reader > cut && splits_no_block) waits.emplace_back(-static_cast<double>(reader - cut), cut);
    }
    Stages stages{{0, chain_.size()}, {order.front()}};
    for (const Id cut : positions_by_key(std::move(waits))) {
      if (stages.devices.size() == order.size()) return;
      stages.cuts.insert(std::upper_bound(stages.cuts.begin(), stages.cuts.end(), cut), cut);
      stages.devices.push_back(order[stages.devices.size()]);
      proposed.push_back(stages);
    }
  }

  Score judge(const Stages& stages, bool may_recompute) {
    Devices devices;
    for (std::size_t stage = 0; stage < stages.devices.size(); ++stage)
      devices.resize(stages.cuts[stage + 1], stages.devices[stage]);
    return may_recompute ? placements_.judge_with_recomputation(devices, false) : placements_.judge(devices);
  }

  /// Takes the best of the proposals, and moves its cuts among the allowed ones while that helps.
  void refine(const std::vector<Stages>& proposed, const std::vector<Id>& allowed, bool may_recompute) {
    if (proposed.empty()) return;
    Stages best = proposed.front();
    Score score;
    const auto offer = [&](const Stages& stages) {
      const Score its_score = judge(stages, may_recompute);
      if (!its_score.beats(score)) return false;
      best = stages;
      score = its_score;
      return true;
    };
    for (const Stages& stages : proposed) offer(stages);
    std::size_t trials = (may_recompute ? most_nodes_fitted : most_nodes_judged) / nodes_;
    const std::size_t count = best.devices.size();
    for (std::ptrdiff_t step = 1; step < static_cast<std::ptrdiff_t>(allowed.size()) && trials > 0 && count > 1;) {
      bool has_moved = false;
      for (std::size_t cut = 1; cut < count; ++cut) {
        // Moving all the cuts on one side together lets a long pipeline shift its load.
        for (const auto& [first, end] :
             {std::pair(cut, cut + 1), std::pair(cut, count), std::pair(std::size_t{1}, cut + 1)}) {
          for (const std::ptrdiff_t by : {step, -step}) {
            const Stages moved = shifted(best, allowed, first, end, by);
            if (trials == 0 || moved.cuts == best.cuts) continue;
            --trials;
            has_moved = offer(moved) || has_moved;
          }
        }
      }
      step = has_moved ? 1 : step + 1 + step / 4;
    }
  }

  /// The cuts from `first` up to `end`, moved by this many of the allowed ones, but not past their neighbours.
  static Stages shifted(Stages stages, const std::vector<Id>& allowed, std::size_t first, std::size_t end,
                        std::ptrdiff_t by) {
    for (std::size_t cut = first; cut < end; ++cut) {
      const std::ptrdiff_t place =
          std::lower_bound(allowed.begin(), allowed.end(), stages.cuts[cut]) - allowed.begin() + by;
      const auto within = static_cast<std::size_t>(std::max<std::ptrdiff_t>(place, 0));
      stages.cuts[cut] =
          std::clamp(allowed[std::min(within, allowed.size() - 1)], stages.cuts[first - 1], stages.cuts[end]);
    }
    return stages;
  }

  /// How much recomputation slows the whole step on its first device. False if nothing can be recomputed.
  bool find_slowdowns() {
    constexpr std::size_t steps = 32;
    if (!model_.slowdowns.empty()) return model_.most_freed > 0;
    const std::vector<Seconds>& times = model_.times.front();
    const Seconds total = std::accumulate(times.begin(), times.end(), Seconds());
    const TrainingStep<> step = placements_.step_on(Devices(chain_.size()));
    GreedyTreatments<> all(step, false);
    GreedyTreatments<> greedy = all;
    all.free(0, all.saved);
    model_.most_freed = all.saved > Bytes() ? std::min(all.freed / all.saved, 1.0) : 0;
    model_.slowdowns = {0};
    for (std::size_t i = 1; i <= steps; ++i) {
      const Bytes wanted = all.freed * (static_cast<double>(i) / steps);
      if (greedy.freed < wanted) greedy.free(0, wanted - greedy.freed);
      constexpr double forward_share = 1.0 / 3;  // for a first device that cannot run the step
      model_.slowdowns.push_back(std::isfinite(total.value()) && total > Seconds() ? greedy.repeated_time / total
                                                                                   : forward_share);
    }
    return model_.most_freed > 0;
  }

  /// The fastest of those that did not fit, as far as the trials go, and then the best one more thoroughly.
  void fit_overflowing() {
    const std::vector<Placed> all = std::exchange(placements_.overflowing, {});
    std::vector<std::pair<double, std::size_t>> times;
    times.reserve(all.size());
    for (const Placed& placed : all) times.emplace_back(placed.score.time.value(), times.size());
    const std::size_t last_trial = placements_.fitted + most_nodes_fitted / nodes_;
    for (const std::size_t i : positions_by_key(std::move(times))) {
      if (placements_.fitted < last_trial) placements_.judge_with_recomputation(all[i].devices, false);
    }
    const Devices best = placements_.any.best.devices;
    if (!best.empty()) placements_.judge_with_recomputation(best, true);
  }

  Placements<>& placements_;
  const UnitChain<>& chain_;
  StageModel<> model_;
  std::size_t nodes_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
