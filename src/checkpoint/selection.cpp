#include "checkpoint/selection.hpp"

#include <algorithm>
#include <limits>
#include <span>

#include "base/failure.hpp"
#include "checkpoint/keeping.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The points of the forward pass at which a region's call starts or ends.
class Cuts {
 public:
  explicit Cuts(const RecordedStep& step) : turns_(1, step.ops.size()) {
    points_ = {{0, 0}, {step.forward_ops, step.saves.size()}};
    for (const RecordedStep::Region& region : step.regions) {
      for (const RecordedStep::Call& call : region.calls)
        points_.insert(points_.end(), {{call.first_op, call.first_save}, {call.end_op, call.end_save}});
    }
    std::ranges::sort(points_);
    points_.erase(std::unique(points_.begin(), points_.end()), points_.end());
    for (const RecordedStep::Save& save : step.saves) {
      const bool is_for_backward = save.unpacked_at >= step.forward_ops;
      turns_.push_back(is_for_backward ? std::min(turns_.back(), *save.unpacked_at) : turns_.back());
    }
  }

  [[nodiscard]] std::size_t size() const { return points_.size(); }
  [[nodiscard]] Id at(Id op, Id save) const {
    return static_cast<Id>(std::ranges::lower_bound(points_, std::pair(op, save)) - points_.begin());
  }
  [[nodiscard]] Id forward_moment(Id cut) const { return points_[cut].first; }
  /// When the backward pass first needs a tensor from before the cut.
  [[nodiscard]] Id backward_moment(Id cut) const { return turns_[points_[cut].second]; }

  [[nodiscard]] Bytes peak_between(const MemoryProfile& memory, Id from, Id to) const {
    return std::max(memory.most_between(forward_moment(from), forward_moment(to)),
                    memory.most_between(backward_moment(to), backward_moment(from)));
  }

 private:
  std::vector<std::pair<Id, Id>> points_;  ///< an op and a save
  std::vector<Id> turns_;                  ///< for each number of saves
};

bool is_block(const PricedStep& priced, const RecordedStep::Region& region) {
  const RecordedStep::Call& call = region.calls.front();
  const auto efforts = std::span(priced.efforts).subspan(call.first_op, call.end_op - call.first_op);
  return !region.is_within_block &&
         std::ranges::any_of(efforts, [](const Effort& e) { return e.matmul_flops > Flops(); });
}

struct State {
  Bytes freed{};
  Seconds cost{std::numeric_limits<double>::infinity()};
  Bytes peak{};
  Id way = no_id;       ///< that led here
  Id previous = no_id;  ///< among the states that were followed
};

/// The cheapest state for each level of freed memory. The one that frees most stays too, so no goal is missed.
class Arrivals {
 public:
  void offer(const State& state, std::size_t level, std::size_t levels) {
    by_level_.resize(levels + 1);
    const auto rank = [](const State& s) { return std::pair(s.cost, -s.freed.value()); };
    if (rank(state) < rank(by_level_[level])) by_level_[level] = state;
    if (!roomiest_ || std::pair(state.freed, roomiest_->cost) > std::pair(roomiest_->freed, state.cost))
      roomiest_ = state;
  }

  /// Appends those that no other beats in both, the cheapest last.
  void move_into(std::vector<State>& states) {
    if (!roomiest_) return;
    states.push_back(*roomiest_);
    std::ranges::reverse(by_level_);
    for (const State& state : by_level_) {
      if (state.cost < states.back().cost) states.push_back(state);
    }
    by_level_ = std::vector<State>();
  }

 private:
  std::vector<State> by_level_;
  std::optional<State> roomiest_;
};

}  // namespace

Selection::Selection(const PricedStep& priced) {
  const RecordedStep& step = priced.step;
  const Cuts cuts(step);
  const MemoryProfile plain = priced.memory_with({});
  plain_peak = highest_peak_ = plain.peak;
  stretches_.resize(cuts.size());
  for (Id cut = 0; cut + 1 < cuts.size(); ++cut)
    stretches_[cut].push_back({.to = cut + 1, .peak = cuts.peak_between(plain, cut, cut + 1)});
  stretches_.back().push_back(
      {.to = cuts.size(), .peak = plain.most_between(step.forward_ops, cuts.backward_moment(cuts.size() - 1))});

  const auto add_call = [&](Way& way, const RecordedStep::Call& call) {
    RecordedStep::Call alone = call;
    std::erase_if(alone.inputs, [&](Id input) { return step.storages[input].is_common_input; });
    const Checkpoint checkpoint{&alone, &way.kept};
    const Effort effort = priced.effort_of(checkpoint);
    way.effort += effort;
    const MemoryProfile memory = priced.memory_with({checkpoint});
    const Bytes freed = plain.held[step.forward_ops] - memory.held[step.forward_ops];
    if (freed <= Bytes()) return;
    way.freed += freed;
    const Id from = cuts.at(call.first_op, call.first_save);
    const Id to = cuts.at(call.end_op, call.end_save);
    stretches_[from].push_back({to, ways.size(), cuts.peak_between(memory, from, to), freed, effort});
    highest_peak_ = std::max(highest_peak_, memory.peak);
  };
  for (Id region = 0; region < step.regions.size(); ++region) {
    heed_interruption();
    for (KeptOps& kept : ways_to_keep(priced, step.regions[region])) {
      const bool is_whole_block = kept.empty() && is_block(priced, step.regions[region]);
      Way way{region, std::move(kept), {}, {}, is_whole_block};
      for (const RecordedStep::Call& call : step.regions[region].calls) add_call(way, call);
      if (way.freed > Bytes()) ways.push_back(std::move(way));
    }
  }
}

std::optional<Selection::Choice> Selection::best(const Goal& goal, std::size_t levels) const {
  const Bytes enough = std::max(highest_peak_ - goal.peak, Bytes(1));
  std::vector<Arrivals> arrivals(stretches_.size() + 1);
  std::vector<State> states;
  arrivals.front().offer({.cost = {}}, 0, levels);
  for (Id cut = 0; cut < stretches_.size(); ++cut) {
    const Id first = states.size();
    arrivals[cut].move_into(states);
    for (const Stretch& stretch : stretches_[cut]) {
      if (stretch.way != no_id && goal.whole_blocks_only && !ways[stretch.way].is_whole_block) continue;
      for (Id id = first; id < states.size() && stretch.peak - states[id].freed <= goal.peak; ++id) {
        const State& state = states[id];
        const State next{state.freed + stretch.freed, state.cost + stretch.effort.cost(goal.for_each_flop),
                         std::max(state.peak, stretch.peak - state.freed), stretch.way, id};
        const double level = std::min(next.freed / enough, 1.0) * static_cast<double>(levels);
        arrivals[stretch.to].offer(next, static_cast<std::size_t>(level), levels);
      }
    }
  }
  const Id first = states.size();
  arrivals.back().move_into(states);
  if (states.size() == first) return {};
  Choice choice{{}, states.back().peak};
  for (Id id = states.size() - 1; id != no_id; id = states[id].previous) {
    if (states[id].way != no_id) choice.ways.push_back(states[id].way);
  }
  return choice;
}

Selection::Choice Selection::with_least_peak(bool whole_blocks_only) const {
  Bytes too_low;
  Bytes reached = plain_peak;
  while (reached - too_low > Bytes(1)) {
    const Bytes middle = (too_low + reached) / 2;
    const std::optional<Choice> choice = best({middle, {}, whole_blocks_only}, 0);
    if (choice) reached = choice->estimated_peak;
    if (!choice) too_low = middle;
  }
  return *cheapest({reached, {}, whole_blocks_only});
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
