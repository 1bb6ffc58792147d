#pragma once

// Cuts a chain of units into stages by dynamic programming over estimates. The evaluator judges what it proposes.

#include <roofline/search/chain.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Stage i has the units from `cuts[i]` up to `cuts[i + 1]`, and may be empty.
struct Stages {
  std::vector<Id> cuts{};
  std::vector<std::size_t> devices{};
};

/// What the estimates rest on.
ROOFLINE_LAZY struct StageModel {
  const UnitChain<>& chain;
  const Links<>& links;
  double micro_batches;
  std::vector<std::vector<Seconds>> times;  ///< of each unit on each device
  std::vector<Bytes> capacities;
  /// The share that recomputation adds to the time, at equal steps from freeing none of what is saved to freeing all
  /// that can be.
  std::vector<double> slowdowns;
  double most_freed = 0;  ///< as a share of what is saved
};

/// Works back from the last stage, so that each one knows how many micro-batches it has in flight.
ROOFLINE_LAZY class StageCutter {
 public:
  /// Stages take their devices in this order, skipping any, and start at some of these cuts.
  StageCutter(const StageModel<>& model, const std::vector<std::size_t>& order, const std::vector<Id>& cuts,
              bool may_recompute)
      : model_(model),
        order_(order),
        cuts_(cuts),
        may_recompute_(may_recompute),
        pieces_(cuts.size() - 1),
        times_(order.size()) {
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
      for (Id unit = cuts[piece]; unit < cuts[piece + 1]; ++unit)
        pieces_[piece] = model.chain.memory[unit].after(pieces_[piece]);
    }
    for (std::size_t place = 0; place < order.size(); ++place) {
      const std::vector<Seconds>& times = model.times[order[place]];
      for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
        times_[place].push_back(std::accumulate(times.begin() + static_cast<std::ptrdiff_t>(cuts[piece]),
                                                times.begin() + static_cast<std::ptrdiff_t>(cuts[piece + 1]),
                                                Seconds()));
      }
    }
  }

  /// One for each device that the first stage could have, the fastest first. The first round finds the slowest stage,
  /// and the second the cheapest cuts that make none slower.
  std::vector<Stages> proposals() {
    fill();
    std::vector<std::size_t> ranked = ranked_first_places();
    if (model_.micro_batches > 1 && !ranked.empty()) {
      std::vector<Stages> found = stages_from(ranked);
      slowest_allowed_ = labels_[ranked.front()][0].slowest;
      fill();
      std::vector<Stages> second = stages_from(ranked_first_places());
      if (!second.empty()) found.insert(found.begin(), second.front());
      return found;
    }
    return stages_from(ranked);
  }

 private:
  using Memory = UnitChain<>::Memory;
  static constexpr Seconds never{std::numeric_limits<double>::infinity()};

  /// The best way to run everything from a cut on.
  struct Label {
    Seconds sum = never;  ///< of its stages and transfers
    Seconds slowest{};
    double overflow = 0;  ///< of its stages' memory, as shares of their capacities
    double stages = 0;
    std::size_t end = 0;       ///< of its first stage, among the cuts
    std::size_t next = no_id;  ///< the place in the order of its second stage
  };

  /// The estimate of memory is close but not exact, so an overflow is dear and not forbidden.
  [[nodiscard]] Seconds cost(const Label& label) const {
    constexpr double price_of_overflow = 100;
    const Seconds time = label.sum + (model_.micro_batches - 1) * std::max(label.slowest, slowest_allowed_);
    return time * (1 + price_of_overflow * label.overflow);
  }

  /// The best continuation from a cut, for a stage in this place that ends there.
  [[nodiscard]] Label continuation(std::size_t place, std::size_t cut) const {
    Label best;
    if (cut == pieces_.size()) best.sum = {};
    for (std::size_t next = place + 1; next < order_.size() && cut < pieces_.size(); ++next) {
      Label label = labels_[next][cut];
      if (!is_shorter(cost(label), cost(best))) continue;
      const Seconds transfer =
          model_.links.transfer_time(order_[place], order_[next], model_.chain.crossing[cuts_[cut]]);
      label.sum += transfer;
      label.slowest = std::max(label.slowest, transfer / 2);  // each direction has its own link
      label.next = next;
      if (is_shorter(cost(label), cost(best))) best = label;
    }
    best.end = cut;
    return best;
  }

  [[nodiscard]] double slowdown_for(double freed) const {
    const std::vector<double>& steps = model_.slowdowns;
    const double position = freed / model_.most_freed * static_cast<double>(steps.size() - 1);
    const std::size_t below = std::min(static_cast<std::size_t>(position), steps.size() - 2);
    return steps[below] + (position - static_cast<double>(below)) * (steps[below + 1] - steps[below]);
  }

  /// Puts a stage in front of its continuation.
  [[nodiscard]] Label with_stage(Label label, std::size_t place, Seconds time, const Memory& memory) const {
    const Bytes capacity = model_.capacities[order_[place]];
    const double in_flight = std::min(model_.micro_batches, ++label.stages);
    Bytes excess = memory.resident + memory.peak + (in_flight - 1) * memory.saved - capacity;
    if (excess > Bytes() && may_recompute_ && memory.saved > Bytes()) {
      // The micro-batch that is running needs its largest piece back, and gradients cannot be freed.
      const Bytes freeable = std::min(model_.most_freed * in_flight * memory.saved,
                                      in_flight * memory.saved + memory.peak - memory.saved - memory.gradients);
      const Bytes freed = std::clamp(freeable, Bytes(), excess);
      time = time * (1 + slowdown_for(freed / (in_flight * memory.saved)));
      excess -= freed;
    }
    label.overflow += std::max(excess / capacity, 0.0);
    label.sum += time;
    label.slowest = std::max(label.slowest, time);
    return label;
  }

  void fill() {
    labels_.assign(order_.size(), std::vector<Label>(pieces_.size()));
    Seconds bound = never;
    for (std::size_t place = order_.size(); place-- > 0;) {
      std::vector<Label>& labels = labels_[place];
      for (std::size_t end = pieces_.size(); end > 0; --end) {
        const Label rest = continuation(place, end);
        Seconds time;
        Memory memory;
        for (std::size_t first = end; first-- > 0 && rest.sum < never;) {
          time += times_[place][first];
          memory = memory.after(pieces_[first]);
          const Label label = with_stage(rest, place, time, memory);
          const Seconds its_cost = cost(label);
          if (its_cost > 2 * bound) break;
          if (is_shorter(its_cost, cost(labels[first]))) labels[first] = label;
        }
      }
      bound = std::min(bound, cost(labels.front()));
    }
  }

  [[nodiscard]] std::vector<std::size_t> ranked_first_places() const {
    std::vector<std::pair<double, std::size_t>> costs;
    for (std::size_t place = 0; place < order_.size(); ++place) {
      if (labels_[place][0].sum < never) costs.emplace_back(std::round(1e3 * in_us(cost(labels_[place][0]))), place);
    }
    return positions_by_key(std::move(costs));
  }

  [[nodiscard]] std::vector<Stages> stages_from(const std::vector<std::size_t>& first_places) const {
    std::vector<Stages> all;
    for (std::size_t place : first_places) {
      Stages& stages = all.emplace_back();
      stages.cuts = {0};
      for (std::size_t cut = 0; place != no_id;) {
        const Label& label = labels_[place][cut];
        stages.devices.push_back(order_[place]);
        stages.cuts.push_back(cuts_[label.end]);
        cut = label.end;
        place = label.next;
      }
    }
    return all;
  }

  const StageModel<>& model_;
  const std::vector<std::size_t>& order_;
  const std::vector<Id>& cuts_;
  bool may_recompute_;
  std::vector<Memory> pieces_;               ///< between neighbouring cuts
  std::vector<std::vector<Seconds>> times_;  ///< of each piece, for each place in the order
  std::vector<std::vector<Label>> labels_;   ///< for each place and cut, with a first stage that is in that place
  Seconds slowest_allowed_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
