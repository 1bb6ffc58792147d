#pragma once

#include <roofline/hints/fusion.hpp>
#include <roofline/hints/precision.hpp>
#include <roofline/hints/shapes.hpp>

namespace roofline {

/// What to change in a list of ops, most time saved first. It depends on its arguments alone, so every
/// rank of a job gets the same. docs/hints.md gives the rules.
inline Result<std::vector<Hint>> hints(const Device& device, const std::vector<ListedOp>& ops,
                                       const HintOptions& options = {}) {
  using namespace detail;
  const Adviser adviser(device, ops, options);
  if (const Result<Cost> all_ops = adviser.cost(ops); !all_ops) return all_ops.error();

  std::vector<Hint> found = fusions(adviser);
  const auto keep = [&](std::optional<Hint> hint) {
    if (hint) found.push_back(std::move(*hint));
  };
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const auto rule : {fuse_attention, pad_to_align, fill_last_wave, trim_last_wave, raise_batch, lower_precision,
                            quantise_weights, quantise_kv_cache}) {
      keep(rule(adviser, i));
    }
  }
  keep(capture_in_graph(adviser));
  rank(found);
  return found;
}

inline Result<std::vector<Hint>> hints(const Device& device, const std::vector<Op>& ops,
                                       const HintOptions& options = {}) {
  return hints(device, detail::listed(ops), options);
}

}  // namespace roofline
