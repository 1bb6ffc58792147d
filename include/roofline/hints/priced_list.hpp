#pragma once

#include <cmath>
#include <map>
#include <roofline/detail/spelling.hpp>
#include <roofline/hints/saving.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY std::string comparable_kernel(std::string name) {
  name.erase(std::remove(name.begin(), name.end(), ' '), name.end());
  return spelt_with_ise(name);
}

ROOFLINE_LAZY bool has_kernel(const std::optional<std::vector<std::string>>& kernels, const std::string& name) {
  const auto is_it = [&](const std::string& kernel) { return comparable_kernel(kernel) == comparable_kernel(name); };
  return !kernels || std::any_of(kernels->begin(), kernels->end(), is_it);
}

/// Why a name in the caller's list of kernels could never match.
ROOFLINE_LAZY std::optional<Error> kernels_error(const HintOptions& options) {
  for (const std::string& kernel : options.kernels.value_or(std::vector<std::string>())) {
    const std::string parts = comparable_kernel(kernel) + '+';
    for (std::size_t first = 0; first < parts.size(); first = parts.find('+', first) + 1) {
      const std::string part = parts.substr(first, parts.find('+', first) - first);
      const auto names_it = [&](std::string_view kind) { return part == kind || part == joined(kind, "_backward"); };
      if (std::none_of(kind_names.begin(), kind_names.end(), names_it))
        return fail(ErrorCode::bad_input, "kernels: in \"", kernel, "\", \"", part, "\" is not a kind of op");
    }
  }
  return {};
}

/// A list on a device, which the rules look at, and the hints that they have found.
ROOFLINE_LAZY class PricedList : public Predictor<> {
 public:
  PricedList(const Device& of_device, const std::vector<ListedOp>& of_ops, const HintOptions& options)
      : Predictor(of_device, options.predict),
        ops(of_ops),
        keep_intermediates(options.keep_intermediates),
        kernels_(options.kernels) {}

  [[nodiscard]] bool has_kernel(const std::string& name) const {
    return name.empty() || detail::has_kernel(kernels_, name);
  }

  /// The most ops in a kernel of the caller's, if it has listed them.
  [[nodiscard]] std::optional<std::size_t> longest_kernel() const {
    if (!kernels_) return {};
    std::size_t longest = 0;
    for (const std::string& kernel : *kernels_)
      longest = std::max(longest, 1 + static_cast<std::size_t>(std::count(kernel.begin(), kernel.end(), '+')));
    return longest;
  }

  /// The hint with its prices, if it saves at least this share of the time and its whole range is a gain. Where no
  /// timings stand behind the new ops, a rule that `must_be_sure` needs the saving to hold at the slow end of their
  /// range too.
  [[nodiscard]] std::optional<Hint> priced(Hint hint, double least_share, bool must_be_sure = false) const {
    if (!has_kernel(hint.kernel)) return {};
    const Result<Cost> after = cost(hint.replacement);
    if (!after) return {};
    std::vector<const ListedOp*> concerned;
    concerned.reserve(hint.ops.size());
    Cost predicted;
    Cost before;
    for (const std::size_t i : hint.ops) {
      concerned.push_back(&ops[i]);
      const Prediction prediction = *predict(ops[i]);
      predicted.add(prediction, ops[i].count);
      is_measured(ops[i]) ? before.add(ops[i].count * *ops[i].conditions.measured)
                          : before.add(prediction, ops[i].count);
    }
    if (must_be_sure && !after->calibrated && after->high >= predicted.time) return {};
    follow_measurements(*this, hint.kind, concerned, hint.replacement);
    const bool has_measured = std::any_of(hint.replacement.begin(), hint.replacement.end(), is_measured);
    hint.time_before = before.time;
    hint.time_after = has_measured ? time_of_all(*this, hint.replacement) : after->time;
    if (!(hint.time_after < (1 - least_share) * hint.time_before) || !set_range(hint, before, of_new_kernels(hint)))
      return {};
    hint.calibrated = predicted.calibrated && after->calibrated;
    hint.changes_results = changes_results(hint.kind);
    for (const ListedOp* each : concerned) hint.memory_before += footprint(each->op);
    for (const ListedOp& each : hint.replacement) hint.memory_after += footprint(each.op);
    if (!joins_ops(hint) && !hint.replacement.empty())
      note_change_of_work(hint, concerned.front()->count / hint.replacement.front().count);
    return hint;
  }

  /// A hint that puts `op` in the place of the one at `index`, doing `growth` times its work.
  [[nodiscard]] Hint changing(std::size_t index, HintKind kind, const Op& op, std::string change, std::string reason,
                              double growth = 1) const {
    ListedOp changed = ops[index];
    changed.op = op;
    changed.count /= growth;
    changed.conditions.measured.reset();
    return {kind, {index}, std::move(change), std::move(reason), {changed}};
  }

  [[nodiscard]] bool is_memory_bound(const Op& op, std::size_t like) const {
    const Result<Placement> placement = place(op, ops[like].conditions.cache);
    return placement && placement->bound == Bound::memory;
  }

  const std::vector<ListedOp>& ops;
  bool keep_intermediates;

 private:
  /// A product with an epilogue is still the same product.
  [[nodiscard]] Seconds of_new_kernels(const Hint& hint) const {
    if (hint.kind != HintKind::fuse_epilogue) return hint.time_after;
    const ListedOp& product = ops[hint.ops.front()];
    return std::max(hint.time_after - product.count * time_of_one(*this, product), Seconds());
  }

  std::optional<std::vector<std::string>> kernels_;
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

/// The positions of the hints, most time saved first.
ROOFLINE_LAZY std::vector<std::size_t> ranking(const std::vector<Hint>& hints) {
  std::vector<std::pair<double, std::size_t>> keys;
  keys.reserve(hints.size());
  for (const Hint& hint : hints) keys.emplace_back(-saved_ns(hint), keys.size());
  return positions_by_key(std::move(keys));
}

ROOFLINE_LAZY void rank(std::vector<Hint>& hints) {
  std::vector<Hint> ranked;
  ranked.reserve(hints.size());
  for (const std::size_t position : ranking(hints)) ranked.push_back(std::move(hints[position]));
  hints = std::move(ranked);
}

/// For a hint that is priced again, as by the evaluator or from a measurement.
inline void set_times(Hint& hint, Seconds before, Seconds after) {
  const double share = (before - after) / hint.time_saved();
  hint.saved_low = share * hint.saved_low;
  hint.saved_high = share * hint.saved_high;
  hint.time_before = before;
  hint.time_after = after;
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
    sum.saved_low += hint.saved_low;
    sum.saved_high += hint.saved_high;
    sum.memory_before += hint.memory_before;
    sum.memory_after += hint.memory_after;
    sum.calibrated = sum.calibrated && hint.calibrated;
  }
  return joint;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
