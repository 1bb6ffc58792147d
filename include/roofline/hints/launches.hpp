#pragma once

// Rules that replace many launches of one op, or of neighbours, with fewer.

#include <roofline/graph/host_queue.hpp>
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

/// One hint for the ops at which the GPU waits for the host. A graph has a launch of its own, so a single op gains
/// nothing.
ROOFLINE_LAZY std::optional<Hint> capture_in_graph(const PricedList<>& list) {
  const std::vector<ListedOp>& ops = list.ops;
  const auto is_eager = [&](std::size_t i) { return i < ops.size() && ops[i].conditions.timing == Timing::eager; };
  if (std::none_of(ops.begin(), ops.end(), [](const ListedOp& op) { return op.conditions.timing == Timing::eager; }))
    return {};
  Hint hint{HintKind::cuda_graph};
  Cost alone;
  HostQueue queue;
  double launches = 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Prediction p = *list.predict(ops[i]);
    const Seconds in_step = queue.add(p.time, list.host_time(ops[i], p), ops[i].count);
    if (!is_eager(i) || (ops[i].count < 2 && !is_eager(i - 1) && !is_eager(i + 1))) continue;
    ListedOp captured = ops[i];
    captured.conditions.timing = Timing::graph;
    captured.conditions.measured.reset();
    const Seconds before = is_measured(ops[i]) ? ops[i].count * *ops[i].conditions.measured : in_step;
    const Seconds after = captured.count * list.predict(captured)->time;
    if (after >= (1 - clear_saving) * in_step || after >= before) continue;
    hint.ops.push_back(i);
    hint.replacement.push_back(captured);
    hint.time_before += before;
    hint.time_after += after;
    hint.memory_before = hint.memory_after = hint.memory_before + footprint(captured.op);
    alone.add(p, captured.count);
    launches += captured.count;
  }
  hint.change = joined("capture these ", nearest_integer(launches), " launches in a CUDA graph");
  hint.reason = "the GPU waits for the host to dispatch them";
  hint.calibrated = alone.calibrated;
  return launches >= 2 && set_range(hint, alone, {}) ? std::optional(hint) : std::nullopt;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
