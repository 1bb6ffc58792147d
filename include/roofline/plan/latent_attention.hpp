#pragma once

// DeepSeek's kinds of attention, whose keys and values come from a small latent.

#include <roofline/plan/attending.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Megatron's `selective_op` repeats the ops from the latents up to the queries and the keys.
ROOFLINE_LAZY Id as_expansion(BlockBuilder<>& b, Id result) {
  if (!b.profile.repeats_every_other_product) b.mildest_policies.emplace(result, Recompute::selective_op);
  return result;
}

/// What the queries are projected from.
ROOFLINE_LAZY Id query_latents(BlockBuilder<>& b, Id x) {
  const Transformer& m = b.m;
  if (m.latent.q_rank == 0) return x;
  return b.normalise(
      "latent norms",
      b.linear({"query down", Projection::query_latents, m.hidden, m.latent.q_rank, Split::none, m.qkv_bias}, x));
}

ROOFLINE_LAZY Id expand_queries(BlockBuilder<>& b, Id latents) {
  const Linear up{"query up", Projection::queries, b.cols_of(latents), b.m.heads * b.m.head_dim, Split::outputs};
  return as_expansion(b, b.linear(up, latents));
}

/// Rotates the queries' and the key's rotary parts. A fused kernel does both in one launch.
ROOFLINE_LAZY void rotate_both(BlockBuilder<>& b, Id& queries, Id& key) {
  queries = as_expansion(b, rotate(b, queries, b.m.latent.rope_dim));
  const Id given = std::exchange(key, rotate(b, key, b.m.latent.rope_dim));
  if (key != given) b.last().listed.conditions.epilogue = b.profile.fuses;
}

/// A key in FlashMLA's fp8 layout. Its rotary part stays in 16 bits, and the rest has scales.
ROOFLINE_LAZY std::optional<Bytes> in_sparse_layout(const BlockBuilder<>& b, std::int64_t narrow, Bytes scales) {
  if (!b.s.engine || b.s.kv_dtype != DType::fp8) return {};
  return real(narrow) * size_of(DType::fp8) + scales + b.matrix(1, b.m.latent.rope_dim);
}

/// An fp32 scale for every 128 elements.
ROOFLINE_LAZY Bytes block_scales(std::int64_t elements) {
  return scale_bytes(Scaling::block128, Operand::input, DType::fp8, 1, elements);
}

/// Every rank scores all keys. That is attention whose one key head has values of one element: the heads' weighted sum.
ROOFLINE_LAZY std::optional<Id> score_keys(BlockBuilder<>& b, Id x, Id latents, Id scored, std::int64_t compression) {
  const Indexer& indexer = b.m.design.indexer;
  const Id queries =
      b.linear({"indexer queries", Projection::indexer, b.cols_of(latents), indexer.heads * indexer.head_dim}, latents);
  const Id weights = b.linear({"indexer weights", Projection::other, b.m.hidden, indexer.heads}, x);
  Attention op{indexer.heads, 0, indexer.head_dim};
  op.kv_heads = op.v_head_dim = 1;
  op.values_in_keys = true;
  KeySet keys{"indexer scores", {scored}};
  keys.model_heads = indexer.heads;
  keys.pair_width = indexer.head_dim + 1;
  keys.cached = indexer.head_dim;
  if (b.s.engine) keys.stored = real(indexer.head_dim) * size_of(DType::fp8) + block_scales(indexer.head_dim);
  keys.compression = compression;
  return attend_to(b, op, {queries, weights}, keys);
}

/// Decode attends to the latents themselves, with the up-projection moved to the query's side.
ROOFLINE_LAZY Id add_latent_attention(BlockBuilder<>& b, Id x) {
  const Transformer& m = b.m;
  const Latent& latent = m.latent;
  const std::int64_t heads = b.shard(m.heads);
  const std::int64_t key_size = latent.kv_rank + latent.rope_dim;
  const std::int64_t unrotated = m.head_dim - latent.rope_dim;
  const Id for_queries = query_latents(b, x);
  std::vector<Id> queries{expand_queries(b, for_queries), b.split_off(heads * latent.rope_dim)};
  const Id for_keys = b.linear({"KV down", Projection::key_latents, m.hidden, key_size, Split::none, m.qkv_bias}, x);
  Id shared_key = b.split_off(latent.rope_dim);
  const Linear up{"KV up", Projection::keys, latent.kv_rank, m.heads * (unrotated + latent.v_head_dim), Split::outputs};
  const Id own_keys = as_expansion(b, b.linear(up, b.normalise("latent norms", for_keys)));
  const Id values = b.split_off(heads * latent.v_head_dim);
  rotate_both(b, queries.back(), shared_key);

  KeySet keys{"attention", {own_keys, shared_key, values}};
  keys.model_heads = m.heads;
  keys.pair_width = m.head_dim + latent.v_head_dim;
  keys.cached = key_size;
  keys.top_k = m.design.indexer.top_k;
  if (keys.top_k > 0) keys.stored = in_sparse_layout(b, latent.kv_rank, block_scales(latent.kv_rank));
  if (b.trains) {  // the kernels for training take each head's key whole
    const Copy joining{b.tokens, heads * unrotated + latent.rope_dim, b.base};
    const Id joined = b.shaped(b.run("joining keys", joining, {own_keys, shared_key}), b.tokens, heads * m.head_dim);
    keys.tensors = {as_expansion(b, joined), values};
  }
  if (b.layer.has_indexer) {
    const std::int64_t size = m.design.indexer.head_dim;
    const Id projected = b.linear({"indexer keys", Projection::indexer, m.hidden, size}, x);
    queries.push_back(*score_keys(b, x, for_queries, b.normalise("indexer norm", projected, size, 2 * size), 1));
  }
  std::optional<Id> result;
  for (const Sequences& each : b.batch) {
    Attention op{heads, 0, each.are_decoding ? key_size : m.head_dim};
    op.kv_heads = each.are_decoding ? 1 : heads;
    op.v_head_dim = each.are_decoding ? latent.kv_rank : latent.v_head_dim;
    op.values_in_keys = each.are_decoding;
    result = b.shaped(*attend_to(b, each, op, queries, keys, result), b.tokens, heads * latent.v_head_dim);
  }
  return b.linear({"attention output", Projection::attention_output, m.heads * latent.v_head_dim, m.hidden,
                   Split::inputs, m.output_bias},
                  *result);
}

/// Pools each group of tokens into a key of `size`, by a learned softmax. With an indexer, groups overlap by half.
ROOFLINE_LAZY Id compress_keys(BlockBuilder<>& b, std::string_view name, Id x, std::int64_t size) {
  const std::int64_t width = (b.layer.has_indexer ? 2 : 1) * size;
  const Id scores = b.linear({name, Projection::other, b.m.hidden, 2 * width}, x);
  const Id values = b.split_off(width);
  b.own(real(b.layer.compression) * real(width) + real(size));  // a bias for each position, and a norm
  return b.run("pooling", SwiGlu{b.tokens, width, b.base}, {scores, values});
}

/// DeepSeek-V4: one key head that is its own value, over a short window and the pooled keys before it.
ROOFLINE_LAZY Id add_compressed_attention(BlockBuilder<>& b, Id x) {
  const Transformer& m = b.m;
  const Design& design = m.design;
  const std::int64_t heads = b.shard(m.heads);
  const std::int64_t rotary = m.latent.rope_dim;
  const Id for_queries = query_latents(b, x);
  std::vector<Id> queries{b.normalise("query norm", expand_queries(b, for_queries), m.head_dim, 0)};
  const Id key = b.normalise("latent norms", b.linear({"KV down", Projection::key_latents, m.hidden, m.head_dim}, x));
  Id rotated_queries = b.part_of(queries.front(), b.tokens, heads * rotary);
  Id rotated_key = b.part_of(key, b.tokens, rotary);
  rotate_both(b, rotated_queries, rotated_key);
  queries.push_back(rotated_queries);
  b.own(real(m.heads), real(heads));  // the sinks

  Attention op{heads, 0, m.head_dim};
  op.kv_heads = 1;
  op.values_in_keys = true;
  KeySet keys{"windowed attention", {key, rotated_key}};
  keys.model_heads = m.heads;
  keys.pair_width = 2 * m.head_dim;
  keys.cached = m.head_dim;
  keys.stored = in_sparse_layout(b, m.head_dim - rotary, Bytes(real(ceil_div(m.head_dim, 64))));  // scales of one byte
  keys.window = m.window;
  Id result = *attend_to(b, op, queries, keys);
  if (b.layer.compression > 0) {
    keys.name = "compressed attention";
    keys.tensors = {compress_keys(b, "compressor", x, m.head_dim)};
    keys.window = 0;
    keys.compression = b.layer.compression;
    if (b.layer.has_indexer) {
      keys.top_k = design.indexer.top_k;
      const Id scored = compress_keys(b, "indexer keys", x, design.indexer.head_dim);
      if (const std::optional<Id> scores = score_keys(b, x, for_queries, scored, keys.compression))
        queries.push_back(*scores);
    }
    result = *attend_to(b, op, queries, keys, result);
  }

  Linear grouped{"output groups", Projection::attention_output, m.heads * m.head_dim / design.quirks.output_groups,
                 design.quirks.output_groups * design.quirks.output_rank, Split::outputs};
  grouped.groups = design.quirks.output_groups;
  if (b.layer.has_rotary && rotary > 0) {  // the results are rotated back, which inference does in place
    const Id attended = std::exchange(result, rotate(b, b.part_of(result, b.tokens, heads * rotary), rotary));
    if (b.trains) {
      const Id rest = b.part_of(attended, b.tokens, heads * (m.head_dim - rotary));
      result = b.run("joining results", Copy{b.tokens, heads * m.head_dim, b.base}, {rest, result});
    }
  }
  const Id narrow = b.linear(grouped, b.shaped(result, b.tokens, b.shard(grouped.groups) * grouped.in));
  return b.linear({"attention output", Projection::attention_output, grouped.out, m.hidden, Split::inputs},
                  b.shaped(narrow, b.tokens, b.shard(grouped.out)));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
