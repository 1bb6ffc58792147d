#pragma once

#include <roofline/hints/launches.hpp>
#include <roofline/hints/lists.hpp>
#include <roofline/hints/precision.hpp>
#include <roofline/hints/shapes.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Which changes of single ops are wanted. Each level includes those before it.
enum class OpChanges { same_results, same_work, any };

/// Calls `offer` with each change that the rules propose for one op. A graph prices it again with the op's other
/// passes.
template <class Offer>
void propose_changes(const PricedList<>& list, std::size_t index, OpChanges wanted, const Offer& offer) {
  using OpRule = std::optional<Hint> (*)(const PricedList<>&, std::size_t);
  constexpr std::array<std::pair<OpRule, OpChanges>, 8> rules{{{fuse_attention<>, OpChanges::same_results},
                                                               {pad_to_align<>, OpChanges::same_results},
                                                               {fill_last_wave<>, OpChanges::any},
                                                               {trim_last_wave<>, OpChanges::any},
                                                               {raise_batch<>, OpChanges::any},
                                                               {lower_precision<>, OpChanges::same_work},
                                                               {quantise_weights<>, OpChanges::same_work},
                                                               {quantise_kv_cache<>, OpChanges::same_work}}};
  for (const auto& [rule, level] : rules) {
    if (std::optional<Hint> hint = level <= wanted ? rule(list, index) : std::nullopt) offer(std::move(*hint));
  }
}

/// Those for a call of a running program, whose batch and weights are settled: only a product's type and alignment.
/// Its strides may show aligned rows whatever its sizes are.
ROOFLINE_LAZY std::vector<Hint> changes_to_a_call(const PricedList<>& list, std::size_t index, bool has_aligned_rows) {
  std::vector<Hint> found;
  const Op& op = list.ops[index].op;
  if (work(op)->matmul_flops() == Flops()) return found;
  propose_changes(list, index, OpChanges::same_work, [&](Hint hint) {
    const bool is_wanted = hint.kind == HintKind::pad
                               ? !has_aligned_rows
                               : hint.kind == HintKind::lower_precision && !list.is_memory_bound(op, index);
    if (is_wanted) found.push_back(std::move(hint));
  });
  return found;
}

ROOFLINE_LAZY std::vector<Hint> ranked_together(std::vector<Hint> hints, const std::vector<Hint>& more) {
  hints.insert(hints.end(), more.begin(), more.end());
  rank(hints);
  return hints;
}

ROOFLINE_LAZY Result<std::vector<Hint>> apply_all_rules(const Device& device, const std::vector<ListedOp>& ops,
                                                        const HintOptions& options) {
  if (const std::optional<Error> error = kernels_error(options)) return *error;
  const PricedList list(device, ops, options);
  if (const Result<Cost> all_ops = list.cost(ops); !all_ops) return all_ops.error();
  std::vector<Hint> found = fusions(list);
  for (std::size_t i = 0; i < ops.size(); ++i)
    propose_changes(list, i, OpChanges::any, [&](Hint hint) { found.push_back(std::move(hint)); });
  if (std::optional<Hint> hint = capture_in_graph(list)) found.push_back(std::move(*hint));
  if (std::optional<Hint> hint = put_channels_last(list)) found.push_back(std::move(*hint));
  rank(found);
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
