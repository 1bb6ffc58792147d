#pragma once

#include <roofline/hints/guess.hpp>
#include <roofline/hints/launches.hpp>
#include <roofline/hints/precision.hpp>
#include <roofline/hints/shapes.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The hints that need no edges.
ROOFLINE_LAZY std::vector<Hint> hints_for_single_ops(const PricedList<>& list) {
  std::vector<Hint> found;
  const auto keep = [&](std::optional<Hint> hint) {
    if (hint) found.push_back(std::move(*hint));
  };
  for (std::size_t i = 0; i < list.ops.size(); ++i) {
    for (const auto rule : {fuse_attention<>, pad_to_align<>, fill_last_wave<>, trim_last_wave<>, raise_batch<>,
                            lower_precision<>, quantise_weights<>, quantise_kv_cache<>}) {
      keep(rule(list, i));
    }
  }
  keep(capture_in_graph(list));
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
  return ranked_together(fusions(list), hints_for_single_ops(list));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
