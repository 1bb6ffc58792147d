#pragma once

// What all kinds of attention share: the kernel, its keys and their rotation.

#include <roofline/plan/block_builder.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline constexpr std::string_view ring_name = "keys round the ring";

/// The keys that attention reads, and what it costs for each.
struct KeySet {
  std::string_view name;
  std::vector<Id> tensors{};  ///< of the new tokens' keys and values
  std::int64_t model_heads = 0;
  std::int64_t pair_width = 0;    ///< the lengths of the products, for one head and pair
  std::int64_t cached = 0;        ///< elements of a key in this GPU's cache; 0 if another layer holds them
  std::optional<Bytes> stored{};  ///< their size there, where an engine does not keep them all in the cache's type
  std::int64_t window = 0;
  std::int64_t top_k = 0;
  std::int64_t compression = 1;  ///< tokens for each key
};

/// The pairs of the first `tokens` queries, each of which sees the finished groups before it, and at most `most`.
ROOFLINE_LAZY double compressed_pairs(std::int64_t tokens, std::int64_t compression, std::int64_t most) {
  const std::int64_t rising = std::min(tokens, most * compression);
  const std::int64_t groups = rising / compression;
  return real(compression) * real(groups) * real(groups - 1) / 2 + real(groups) * real(rising % compression + 1) +
         real(tokens - rising) * real(most);
}

ROOFLINE_LAZY void mask_attention(Attention& op, const BlockBuilder<>& b, const Sequences& each, const KeySet& keys) {
  op.causal = b.m.causal;
  if (keys.window < each.context) (b.m.design.quirks.window_is_chunk ? op.chunk_size : op.window) = keys.window;
  if (keys.top_k < *op.kv_len) op.selected_keys = keys.top_k;
  if (keys.compression == 1) return;
  const std::int64_t most = op.selected_keys > 0 ? op.selected_keys : *op.kv_len;
  op.total_queries = each.count * each.new_tokens;
  op.total_keys = each.count * Describe<Attention>::keys_read(op);
  op.total_pairs =
      nearest_integer(real(each.count) * (compressed_pairs(each.context, keys.compression, most) -
                                          compressed_pairs(each.context - each.new_tokens, keys.compression, most)));
}

/// Runs one of the kernels that each write a part of one result, as each group of sequences in a batch has its own.
ROOFLINE_LAZY Id run_part(BlockBuilder<>& b, std::string_view name, const Op& op, std::vector<Id> reads,
                          std::optional<Id> earlier, std::int64_t cols) {
  if (earlier) reads.push_back(*earlier);
  const Id result = b.shaped(b.run(name, op, {}, reads), b.tokens, cols);
  return earlier && !b.trains ? b.graph.in_place(result, *earlier) : result;
}

/// Context-parallel ranks pass their keys round a ring, in both passes, and each holds one other's at a time.
ROOFLINE_LAZY Id receive_keys(BlockBuilder<>& b, const KeySet& keys, double all_keys) {
  const AllGather op{b.s.context_parallel, nearest_integer(all_keys * b.matrix(1, keys.cached).value()), b.base};
  const Id received = b.shaped(b.run(ring_name, op, {}, keys.tensors), b.tokens, keys.cached);
  b.mildest_policies[received] = Recompute::none;
  return received;
}

/// `op` has this rank's heads. Context-parallel ranks each do an equal share of it. Returns `earlier` if there is no
/// key.
ROOFLINE_LAZY std::optional<Id> attend_to(BlockBuilder<>& b, Sequences each, Attention op, std::vector<Id> reads,
                                          const KeySet& keys, std::optional<Id> earlier) {
  const std::int64_t result_width = op.heads * op.v_head_dim.value_or(op.head_dim);
  // A kernel for decoding takes drafted tokens as further query heads, and so reads the cache once.
  const std::int64_t packed = each.are_decoding ? std::exchange(each.new_tokens, 1) : 1;
  op.heads *= packed;
  op.batch = each.count;
  op.q_len = each.new_tokens;
  op.kv_len = each.context / keys.compression;
  if (op.kv_len == 0) return earlier;
  const DType cache_dtype = b.s.kv_dtype.value_or(b.base);
  op.dtype = b.base;
  op.kv_dtype = each.are_decoding ? cache_dtype : b.base;
  mask_attention(op, b, each, keys);
  const double per_pair = 2 * real(packed) * real(keys.model_heads) * real(keys.pair_width);
  b.count_flops(per_pair * Describe<Attention>::all_pairs(op),
                per_pair * real(op.batch) * real(op.q_len) * real(*op.kv_len));

  reads.insert(reads.end(), keys.tensors.begin(), keys.tensors.end());
  const double held = real(op.batch) * real(keys.window > 0 ? std::min(keys.window, *op.kv_len) : *op.kv_len);
  if (b.s.context_parallel > 1 && keys.cached > 0) {
    // The ring returns the whole gradient of this rank's keys, so none comes straight from the kernel.
    for (std::size_t i = reads.size() - keys.tensors.size(); i < reads.size(); ++i) reads[i] = b.graph.detach(reads[i]);
    reads.push_back(receive_keys(b, keys, held));
  }
  if (!b.trains && generates_tokens(b.m)) {
    const Bytes cache = held * keys.stored.value_or(real(keys.cached) * size_of(cache_dtype));
    b.counts.cache += cache;
    reads.push_back(b.graph.resident("KV cache", cache));
  }
  const Id result = run_part(b, keys.name, op, std::move(reads), earlier, result_width);
  b.last().listed.count = 1 / real(b.s.context_parallel);
  b.last().listed.conditions.library = b.profile.attention;
  return result;
}

ROOFLINE_LAZY std::optional<Id> attend_to(BlockBuilder<>& b, const Attention& op, const std::vector<Id>& queries,
                                          const KeySet& keys, std::optional<Id> result = {}) {
  for (const Sequences& each : b.batch) result = attend_to(b, each, op, queries, keys, result);
  return result;
}

/// Rotates each stretch of `size` columns.
ROOFLINE_LAZY Id rotate(BlockBuilder<>& b, Id x, std::int64_t size) {
  if (b.m.learned_positions || !b.layer.has_rotary || size == 0) return x;
  const std::int64_t alike = b.batch.size() == 1 ? b.sequences : 1;  // they share their angles
  const Id rotated = b.run("rotary", Rope{b.tokens / alike, b.cols_of(x) / size, size, alike, b.base}, {x});
  b.last().listed.conditions.epilogue = b.profile.fuses_rotary;
  return rotated;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
