#include "checkpoint/checkpoint_plan.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Ways whose calls do not overlap, with the peak that the evaluator confirmed.
struct Trial {
  std::vector<Id> ways;
  Effort repeated;
  Bytes peak;
};

/// Of the storages that are still there when the step ends.
Bytes lasting_bytes(const RecordedStep& step) {
  Bytes sum;
  for (const RecordedStep::Storage& storage : step.storages) {
    if (!storage.made_by || storage.dropped_at >= step.ops.size()) sum += storage.size;
  }
  return sum;
}

class CheckpointSearch {
 public:
  CheckpointSearch(const PricedStep& priced, Bytes budget) : priced_(priced), selection_(priced), budget_(budget) {
    const Selection::Choice least = selection_.with_least_peak(false);
    least_goal_ = least.estimated_peak;
    least_of_blocks_ = trial_of(without_overlaps(selection_.with_least_peak(true).ways));
    least_ = std::ranges::min(trial_of(without_overlaps(least.ways)), least_of_blocks_, {}, &Trial::peak);
  }

  /// Products get dearer until the plan repeats few enough of them.
  [[nodiscard]] CheckpointPlan run() const {
    std::optional<Trial> best = cheapest(products_first, /*whole_blocks_only=*/true);
    const Flops most = best ? best->repeated.matmul_flops : priced_.total.matmul_flops;
    const Seconds usual = priced_.total.time / std::max(priced_.total.matmul_flops.value(), 1.0);
    for (const Seconds for_each_flop : {Seconds(), usual, 8 * usual, products_first}) {
      const std::optional<Trial> trial = cheapest(for_each_flop, /*whole_blocks_only=*/false);
      if (!trial || trial->repeated.matmul_flops > most) continue;
      if (!best || trial->repeated.time < best->repeated.time) best = trial;
      break;
    }
    if (!best) {
      refuse(
          "budget_bytes: the least peak that a plan reaches is {} bytes ({}), which is over the budget of {}. "
          "Parameters, buffers, inputs, outputs and gradients take {}, and no checkpoint frees those or what one "
          "op needs at once, such as a loss's logits",
          nearest_integer(least_.peak.value()), humanise(least_.peak.value(), Unit::bytes),
          humanise(budget_.value(), Unit::bytes), humanise(lasting_bytes(priced_.step).value(), Unit::bytes));
    }
    CheckpointPlan plan{{}, best->repeated, best->peak, selection_.plain_peak};
    for (const Id way : best->ways) plan.ways.push_back(selection_.ways[way]);
    std::ranges::sort(plan.ways, {}, [&](const Way& way) { return calls_of(way).front().first_op; });
    return plan;
  }

 private:
  [[nodiscard]] const std::vector<RecordedStep::Call>& calls_of(const Way& way) const {
    return priced_.step.regions[way.region].calls;
  }

  /// All calls of a region get the way that frees most. That may put one inside another checkpoint, which then wins.
  [[nodiscard]] std::vector<Id> without_overlaps(std::vector<Id> ways) const {
    std::ranges::stable_sort(ways, std::greater(), [&](Id id) {
      const RecordedStep::Call& call = calls_of(selection_.ways[id]).front();
      return std::pair(call.end_op - call.first_op, selection_.ways[id].freed);
    });
    std::vector<bool> is_taken(priced_.step.forward_ops);
    std::vector<Id> apart;
    for (const Id id : ways) {
      std::vector<Id> ops;
      for (const RecordedStep::Call& call : calls_of(selection_.ways[id])) {
        for (Id op = call.first_op; op < call.end_op; ++op) ops.push_back(op);
      }
      if (std::ranges::any_of(ops, [&](Id op) { return is_taken[op]; })) continue;
      for (const Id op : ops) is_taken[op] = true;
      apart.push_back(id);
    }
    return apart;
  }

  [[nodiscard]] Trial trial_of(std::vector<Id> ways) const {
    heed_interruption();
    std::vector<Checkpoint> checkpoints;
    Effort repeated;
    for (const Id id : ways) {
      const Way& way = selection_.ways[id];
      repeated += way.effort;
      for (const RecordedStep::Call& call : calls_of(way)) checkpoints.push_back({&call, &way.kept});
    }
    return {std::move(ways), repeated, priced_.memory_with(checkpoints).peak};
  }

  /// Moves the selection's goal by the error of its estimate, or bisects where that would go too far.
  [[nodiscard]] std::optional<Trial> cheapest(Seconds for_each_flop, bool whole_blocks_only) const {
    constexpr int most_rounds = 8;
    std::optional<Trial> best;
    const auto offer = [&](const Trial& trial) {
      if (!best || trial.repeated.cost(for_each_flop) < best->repeated.cost(for_each_flop)) best = trial;
    };
    Bytes low = least_goal_;
    Bytes high = selection_.plain_peak;
    Bytes goal = std::max(budget_, low);
    for (int round = 0; round < most_rounds; ++round) {
      const std::optional<Selection::Choice> choice = selection_.cheapest({goal, for_each_flop, whole_blocks_only});
      const std::optional<Trial> trial =
          choice ? std::optional(trial_of(without_overlaps(choice->ways))) : std::nullopt;
      const bool is_over = trial && trial->peak > budget_;
      if (trial && !is_over) offer(*trial);
      (is_over ? high : low) = goal;
      const Bytes corrected = trial ? budget_ + choice->estimated_peak - trial->peak : high;
      if (trial && !is_over && corrected <= goal) break;
      goal = low < corrected && corrected < high ? corrected : (low + high) / 2;
    }
    if (const Trial& least = whole_blocks_only ? least_of_blocks_ : least_; least.peak <= budget_) offer(least);
    if (best) use_room(*best, for_each_flop, whole_blocks_only);
    return best;
  }

  /// Gives each region the cheapest way that still fits, which may be no checkpoint.
  void use_room(Trial& trial, Seconds for_each_flop, bool whole_blocks_only) const {
    const auto cost = [&](Id way) { return selection_.ways[way].effort.cost(for_each_flop); };
    const auto take_if_it_fits = [&](std::vector<Id> ways) {
      Trial other = trial_of(std::move(ways));
      if (other.peak <= budget_) trial = std::move(other);
    };
    for (Id i = trial.ways.size(); i-- > 0;) {
      std::vector<Id> ways = trial.ways;
      const Id region = selection_.ways[ways[i]].region;
      ways.erase(ways.begin() + static_cast<std::ptrdiff_t>(i));
      take_if_it_fits(ways);
      if (whole_blocks_only || trial.ways == ways) continue;
      for (Id way = 0; way < selection_.ways.size(); ++way) {
        if (selection_.ways[way].region != region || cost(way) >= cost(trial.ways[i])) continue;
        ways = trial.ways;
        ways[i] = way;
        take_if_it_fits(ways);
      }
    }
  }

  const PricedStep& priced_;
  Selection selection_;
  Bytes budget_;
  Bytes least_goal_;
  Trial least_;
  Trial least_of_blocks_;
};

}  // namespace

CheckpointPlan plan_checkpoints(const PricedStep& priced, Bytes budget) {
  const Bytes plain_peak = priced.memory_with({}).peak;
  if (plain_peak <= budget) return {{}, {}, plain_peak, plain_peak};
  return CheckpointSearch(priced, budget).run();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
