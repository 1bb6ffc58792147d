#pragma once

#include <cmath>
#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE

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
  recompute_less,
  trim,
  change_library,
  overlap,
  unblock_host,
  fused_loss,
  change_layout,
  remove_casts,
  cache_prefix,
  speculate
};

template <>
struct detail::Names<HintKind> {
  static constexpr auto list =
      name_list("fuse", "fuse_epilogue", "fused_attention", "pad", "raise_batch", "lower_precision", "quantise_weights",
                "quantise_kv_cache", "cuda_graph", "recompute_less", "trim", "change_library", "overlap",
                "unblock_host", "fused_loss", "change_layout", "remove_casts", "cache_prefix", "speculate");
};

/// What a hint does to one of a graph's tensors.
struct TensorChange {
  Graph::Id tensor = 0;
  Bytes size{};  ///< the new size, as the changed ops read or write it
  std::optional<DType> dtype{};
  bool is_cast = false;  ///< the other ops keep the tensor as it is, and a cast stands between
};

/// A change that `predict()` says will save time. Hints that share an op are alternatives: their savings do not add.
struct Hint {
  HintKind kind = HintKind::fuse;
  std::vector<std::size_t> ops{};  ///< positions in the list, or nodes of the graph
  std::string change{};
  std::string reason{};
  /// What runs in place of `ops`. Where a hint makes an op larger, its count falls, so that the work stays the same.
  /// An op has a `measured` time if it is expected to take that, and not its prediction. Any casts come last.
  std::vector<ListedOp> replacement{};
  Seconds time_before{};  ///< of `ops`, with their counts
  Seconds time_after{};
  Bytes memory_before{};  ///< the operands and results of one run of each
  Bytes memory_after{};
  bool calibrated = true;
  bool changes_results = false;  ///< by more than the rounding of another order of sums
  bool is_guess = false;         ///< it holds only if each op feeds the next, which a list does not say
  std::string kernel{};          ///< the fused kernel that it needs, as `HintOptions::kernels` names it

  // Only a graph's hints have these.
  std::vector<Graph::Origin> origins{};  ///< `ops` in the caller's ids; a collective that we added has none
  std::vector<TensorChange> tensors{};
  std::optional<Graph::Id> launch_before{};  ///< the node before which to launch a collective
  std::optional<Bytes> added_peak{};         ///< by this hint alone; absent if it was not computed

  Seconds saved_low{};  ///< from here to `saved_high` should hold 80% of real savings; it is always above 0
  Seconds saved_high{};
  /// If the hint does more work at once: how many times as long each call or step then takes. `time_after` is for the
  /// old amount of work, so it gives the gain in throughput.
  std::optional<double> latency_ratio{};

  [[nodiscard]] Seconds time_saved() const { return time_before - time_after; }
};

struct HintOptions {
  PredictOptions predict{};
  /// For a list: a backward pass will need the tensors between ops, so a fused kernel must still write them. A list
  /// that has a backward op implies this.
  bool keep_intermediates = false;
  bool may_change_results = false;  ///< `best_hints` also takes lower precision
  /// The fused kernels that the caller has; by default any. Each is the kinds of its ops in their order, with a
  /// GEMM first, such as "gemm + gelu" or "layernorm_backward + add". Fused attention is "attention".
  std::optional<std::vector<std::string>> kernels{};
};

namespace detail {

constexpr bool changes_results(HintKind kind) {
  return kind == HintKind::raise_batch || kind == HintKind::trim || kind == HintKind::lower_precision ||
         kind == HintKind::quantise_weights || kind == HintKind::quantise_kv_cache;
}

inline constexpr std::string_view less_work = "; it does ";

/// For a priced hint after which each call or step does this many times the work.
inline void note_change_of_work(Hint& hint, double growth) {
  if (growth > 1) hint.latency_ratio = growth * (hint.time_after / hint.time_before);
  if (growth < 1)
    hint.reason += std::string(less_work) + std::to_string(std::lround(100 * (1 - growth))) +
                   "% less work at a time, so the saving compares equal total work";
}

constexpr bool is_fusion(HintKind kind) { return kind == HintKind::fuse || kind == HintKind::fuse_epilogue; }

/// Whether it puts fewer kernels in the place of its ops: a fusion, or attention that was written out as products.
inline bool joins_ops(const Hint& hint) {
  return is_fusion(hint.kind) || hint.kind == HintKind::fused_loss ||
         (hint.kind == HintKind::fused_attention && hint.replacement.size() < hint.ops.size());
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
