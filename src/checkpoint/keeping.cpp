#include "checkpoint/keeping.hpp"

#include <algorithm>
#include <roofline/search/choosing.hpp>

#include "base/failure.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A checkpoint runs each op again that it does not keep, whatever else it keeps, so the ops are independent choices.
struct KeepableOps {
  KeepableOps(const PricedStep& priced, const RecordedStep::Call& call) {
    for (Id op = call.first_op; op < priced.end_of_repeats(call); ++op) {
      if (!priced.step.ops[op].may_keep || priced.efforts[op].time == Seconds()) continue;
      ops.push_back(op - call.first_op);
      results.push_back({priced.size_of(priced.results[op]), priced.efforts[op].time});
    }
  }

  [[nodiscard]] KeptOps kept_by(const Treatments& treatments) const {
    KeptOps kept;
    for (Id i = 0; i < ops.size(); ++i) {
      if (treatments[i] == Treatment::keep) kept.push_back(ops[i]);
    }
    return kept;
  }

  std::vector<Id> ops;
  std::vector<LoneActivation> results;
};

/// Whether one choice of ops means the same in both calls.
bool are_alike(const PricedStep& priced, const RecordedStep::Call& a, const RecordedStep::Call& b) {
  const Id count = priced.end_of_repeats(a) - a.first_op;
  if (count != priced.end_of_repeats(b) - b.first_op) return false;
  for (Id i = 0; i < count; ++i) {
    const RecordedStep::Op& of_a = priced.step.ops[a.first_op + i];
    const RecordedStep::Op& of_b = priced.step.ops[b.first_op + i];
    if (of_a.name != of_b.name || of_a.may_keep != of_b.may_keep) return false;
  }
  return true;
}

/// Follows the planner's order from all that autograd would save down to nothing.
void add_ways(const PricedStep& priced, const KeepableOps& candidates, Bytes saved, std::vector<KeptOps>& ways) {
  constexpr double most_ways = 16;
  const Graph graph = step_of_activations(candidates.results, {});
  const PredictOptions options;
  const Hardware<> hardware(priced.on.devices.front(), options);
  const TrainingStep<> step(graph, unwrap(hardware.priced(graph)), hardware);
  GreedyTreatments<> greedy(step, false);
  if (greedy.saved >= saved) greedy.free(0, greedy.saved - saved + Bytes(1));
  do {
    KeptOps kept = candidates.kept_by(greedy.treatments);
    if (!contains(ways, kept)) ways.push_back(std::move(kept));
  } while (greedy.free(0, saved / most_ways));
}

}  // namespace

KeptOps best_to_keep(const PricedStep& priced, const RecordedStep::Call& call, Bytes budget) {
  const KeepableOps candidates(priced, call);
  return candidates.kept_by(unwrap(treatments_within(priced.on.devices.front(), candidates.results, budget)));
}

std::vector<KeptOps> ways_to_keep(const PricedStep& priced, const RecordedStep::Region& region) {
  const RecordedStep::Call& call = region.calls.front();
  const auto is_like_first = [&](const RecordedStep::Call& other) { return are_alike(priced, call, other); };
  const std::optional<Id> moment = priced.moment_of_repeats(call);
  const Bytes saved = priced.size_of(priced.own_saves(call));
  std::vector<KeptOps> ways(1);
  if (!moment || saved == Bytes() || !std::ranges::all_of(region.calls, is_like_first)) return ways;

  KeepableOps candidates(priced, call);
  const auto is_held_anyway = [&](Id storage) { return priced.step.storages[storage].dropped_at > *moment; };
  for (Id i = 0; i < candidates.ops.size(); ++i) {
    if (std::ranges::all_of(priced.results[call.first_op + candidates.ops[i]], is_held_anyway))
      candidates.results[i].size = {};
  }
  add_ways(priced, candidates, saved, ways);

  // A small product can take less time than the ops around it. In this order the products go last all the same.
  for (Id i = 0; i < candidates.ops.size(); ++i)
    candidates.results[i].time = priced.efforts[call.first_op + candidates.ops[i]].cost(products_first);
  add_ways(priced, candidates, saved, ways);
  return ways;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
