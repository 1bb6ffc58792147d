#pragma once

#include <cmath>
#include <map>
#include <roofline/detail/predictor.hpp>
#include <roofline/hints/hint.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A list on a device, which the rules look at, and the hints that they have found.
ROOFLINE_LAZY class PricedList : public Predictor<> {
 public:
  PricedList(const Device& of_device, const std::vector<ListedOp>& of_ops, const HintOptions& options)
      : Predictor(of_device, options.predict), ops(of_ops), keep_intermediates(options.keep_intermediates) {}

  /// The hint with its prices, if it saves at least this share of the time. Where no timings stand behind
  /// the new ops, a rule that `must_be_sure` needs the saving to hold at the slow end of their range too.
  [[nodiscard]] std::optional<Hint> priced(Hint hint, double least_share, bool must_be_sure = false) const {
    const Result<Cost> after = cost(hint.replacement);
    if (!after) return {};
    std::vector<ListedOp> concerned;
    concerned.reserve(hint.ops.size());
    for (const std::size_t i : hint.ops) concerned.push_back(ops[i]);
    const Cost before = *cost(concerned);
    if (must_be_sure && !after->calibrated && after->high >= before.time) return {};
    follow_measurements(hint, concerned, before.time);
    for (const ListedOp& each : concerned) hint.time_before += each.count * time_of_one(each);
    for (const ListedOp& each : hint.replacement) hint.time_after += each.count * time_of_one(each);
    if (!(hint.time_after < (1 - least_share) * hint.time_before)) return {};
    hint.calibrated = before.calibrated && after->calibrated;
    hint.changes_results = changes_results(hint.kind);
    for (const ListedOp& each : concerned) hint.memory_before += footprint(each.op);
    for (const ListedOp& each : hint.replacement) hint.memory_after += footprint(each.op);
    return hint;
  }

  /// Of one run of an op that can be predicted: its measured time, if it has one.
  [[nodiscard]] Seconds time_of_one(const ListedOp& listed) const {
    return listed.conditions.measured > Seconds() ? *listed.conditions.measured : predict(listed)->time;
  }

  /// A hint that puts `op` in the place of the one at `index`, doing `growth` times its work.
  [[nodiscard]] Hint changing(std::size_t index, HintKind kind, const Op& op, std::string change, std::string reason,
                              double growth = 1) const {
    ListedOp changed = ops[index];
    changed.op = op;
    changed.count /= growth;
    changed.conditions.measured.reset();
    return {kind, {index}, std::move(change), std::move(reason) + change_of_work(growth), {changed}};
  }

  [[nodiscard]] bool is_memory_bound(const Op& op, std::size_t like) const {
    const Result<Placement> placement = place(op, ops[like].conditions.cache);
    return placement && placement->bound == Bound::memory;
  }

  const std::vector<ListedOp>& ops;
  bool keep_intermediates;

 private:
  /// A changed op stays as far from its prediction as it was measured to be. A new kernel is taken to be a good one,
  /// and is faster than predicted only if its parts were.
  void follow_measurements(Hint& hint, const std::vector<ListedOp>& concerned, Seconds predicted) const {
    Seconds taken;
    for (const ListedOp& each : concerned) taken += each.count * time_of_one(each);
    if (taken == predicted || hint.kind == HintKind::cuda_graph) return;
    const bool is_new = hint.kind == HintKind::fuse || hint.kind == HintKind::fused_attention;
    const double ratio =
        is_new ? std::min(taken / predicted, 1.0) : time_of_one(concerned[0]) / predict(concerned[0])->time;
    for (ListedOp& each : hint.replacement) {
      each.conditions.measured = std::max(ratio * time_of_one(each), place(each.op, each.conditions.cache)->floor);
      if (!is_new) break;  // what follows a changed op, such as its epilogue, was not part of that measurement
    }
  }
};

/// A smaller saving is within the error of the predictions.
inline constexpr double clear_saving = 0.1;

/// The least n in (low, high] for which `holds`, given that it holds for `high` and from then on.
template <class Holds>
std::int64_t least_that(std::int64_t low, std::int64_t high, Holds holds) {
  while (high - low > 1) {
    const std::int64_t middle = low + (high - low) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

/// Times are compared in whole nanoseconds, so that the last bits of another machine's maths library
/// cannot change the order.
ROOFLINE_LAZY double saved_ns(const Hint& hint) { return std::round(1e3 * in_us(hint.time_saved())); }

ROOFLINE_LAZY void rank(std::vector<Hint>& hints) {
  std::stable_sort(hints.begin(), hints.end(), [&](const Hint& a, const Hint& b) { return saved_ns(a) > saved_ns(b); });
}

/// Joins the hints that say the same, as those of a model's layers do.
ROOFLINE_LAZY std::vector<Hint> merged(const std::vector<Hint>& hints) {
  std::vector<Hint> joint;
  std::map<std::string_view, std::size_t> positions;
  for (const Hint& hint : hints) {
    const auto [position, is_new] = positions.emplace(hint.change, joint.size());
    if (is_new) {
      joint.push_back(hint);
      continue;
    }
    Hint& sum = joint[position->second];
    sum.ops.insert(sum.ops.end(), hint.ops.begin(), hint.ops.end());
    sum.replacement.insert(sum.replacement.end(), hint.replacement.begin(), hint.replacement.end());
    sum.time_before += hint.time_before;
    sum.time_after += hint.time_after;
    sum.memory_before += hint.memory_before;
    sum.memory_after += hint.memory_after;
    sum.calibrated = sum.calibrated && hint.calibrated;
  }
  return joint;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
