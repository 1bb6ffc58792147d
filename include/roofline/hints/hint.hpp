#pragma once

#include <map>
#include <roofline/listed_op.hpp>

namespace roofline {

enum class HintKind {
  fuse,
  fuse_epilogue,
  fused_attention,
  pad,
  raise_batch,
  lower_precision,
  quantise_weights,
  quantise_kv_cache,
  cuda_graph,
  recompute_less
};

template <>
struct detail::Names<HintKind> {
  static constexpr auto list =
      name_list("fuse", "fuse_epilogue", "fused_attention", "pad", "raise_batch", "lower_precision", "quantise_weights",
                "quantise_kv_cache", "cuda_graph", "recompute_less");
};

/// A change that `predict()` says will save time. Hints that share an op are alternatives: their savings do not add.
struct Hint {
  HintKind kind = HintKind::fuse;
  std::vector<std::size_t> ops{};  ///< positions in the list
  std::string change{};
  std::string reason{};
  /// What runs in place of `ops`. Where a hint makes an op larger, its count falls, so that the work stays the same.
  std::vector<ListedOp> replacement{};
  Seconds time_before{};  ///< of `ops`, with their counts
  Seconds time_after{};
  Bytes memory_before{};  ///< the operands and results of one run of each
  Bytes memory_after{};
  bool calibrated = true;

  [[nodiscard]] Seconds time_saved() const { return time_before - time_after; }
};

struct HintOptions {
  PredictOptions predict{};
  /// A backward pass needs the tensors between ops, so a fused kernel must still write them.
  bool keep_intermediates = false;
};

namespace detail {

/// A list on a device, which the rules look at, and the hints that they have found.
class Adviser : public Pricer {
 public:
  Adviser(const Device& of_device, const std::vector<ListedOp>& of_ops, const HintOptions& options)
      : Pricer(of_device, options.predict), ops(of_ops), keep_intermediates(options.keep_intermediates) {}

  /// The hint with its prices, if it saves at least this share of the time. Where no timings stand behind
  /// the new ops, a rule that `must_be_sure` needs the saving to hold at the slow end of their range too.
  [[nodiscard]] std::optional<Hint> priced(Hint hint, double least_share, bool must_be_sure = false) const {
    const Result<Cost> after = cost(hint.replacement);
    if (!after) return {};
    std::vector<ListedOp> concerned;
    for (const std::size_t i : hint.ops) concerned.push_back(ops[i]);
    const Cost before = *cost(concerned);
    if (!(after->time < (1 - least_share) * before.time)) return {};
    if (must_be_sure && !after->calibrated && after->high >= before.time) return {};
    hint.time_before = before.time;
    hint.time_after = after->time;
    hint.calibrated = before.calibrated && after->calibrated;
    for (const ListedOp& each : concerned) hint.memory_before += footprint(each.op);
    for (const ListedOp& each : hint.replacement) hint.memory_after += footprint(each.op);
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
inline double saved_ns(const Hint& hint) { return std::round(1e3 * in_us(hint.time_saved())); }

inline void rank(std::vector<Hint>& hints) {
  std::stable_sort(hints.begin(), hints.end(), [&](const Hint& a, const Hint& b) { return saved_ns(a) > saved_ns(b); });
}

/// Joins the hints that say the same, as those of a model's layers do.
inline std::vector<Hint> merged(const std::vector<Hint>& hints) {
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
}  // namespace roofline
