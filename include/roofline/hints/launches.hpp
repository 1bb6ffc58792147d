#pragma once

// Rules that replace many launches of one op, or of neighbours, with fewer.

#include <roofline/hints/priced_list.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY Hint fused_attention_hint(std::vector<std::size_t> ops) {
  Hint hint{HintKind::fused_attention, std::move(ops), "use fused attention, such as FlashAttention",
            "the score matrix then never goes through memory"};
  hint.kernel = Describe<Attention>::kind;
  return hint;
}

ROOFLINE_LAZY std::optional<Hint> fuse_attention(const PricedList<>& list, std::size_t index) {
  const auto* attention = list.ops[index].op.get_if<Attention>();
  if (attention == nullptr || attention->fused) return {};
  Attention fused = *attention;
  fused.fused = true;
  Hint hint = fused_attention_hint({index});
  hint.replacement = list.changing(index, hint.kind, fused, {}, {}).replacement;
  return list.priced(std::move(hint), clear_saving);
}

/// One hint for the stretches of ops that are dispatched by the host and mostly wait for it. A graph has
/// a launch of its own, so a single op gains nothing.
ROOFLINE_LAZY std::optional<Hint> capture_in_graph(const PricedList<>& list) {
  const auto waits = [&](std::size_t i) {
    return i < list.ops.size() && list.ops[i].conditions.timing == Timing::eager &&
           list.predict(list.ops[i])->limiter == Limiter::launch;
  };
  Hint hint{HintKind::cuda_graph};
  double launches = 0;
  for (std::size_t i = 0; i < list.ops.size(); ++i) {
    if (!waits(i) || (list.ops[i].count < 2 && !waits(i - 1) && !waits(i + 1))) continue;
    hint.ops.push_back(i);
    hint.replacement.push_back(list.ops[i]);
    hint.replacement.back().conditions.timing = Timing::graph;
    hint.replacement.back().conditions.measured.reset();
    launches += list.ops[i].count;
  }
  hint.change = joined("capture these ", nearest_integer(launches), " launches in a CUDA graph");
  hint.reason = "each takes longer to dispatch than to run";
  return list.priced(hint, clear_saving);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
