#pragma once

// The part of a layer in which tokens see each other: attention, or a recurrence.

#include <roofline/plan/latent_attention.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The inputs of ordinary attention.
struct Projected {
  std::vector<Id> rotated{};  ///< the queries and the keys, as one tensor or as two
  std::vector<Id> values{};   ///< none if the keys serve, or an earlier layer's
  std::optional<Id> gate{};
};

/// Tensor parallelism gives a rank at least one key head, so few of them are repeated.
ROOFLINE_LAZY Projected project_heads(BlockBuilder<>& b, Id x, std::int64_t size, std::int64_t model_kv_heads) {
  const Transformer& m = b.m;
  const std::int64_t for_queries = m.design.quirks.attention_gate ? 2 : 1;
  const std::int64_t for_keys = b.layer.shares_cache ? 0 : b.layer.keys_make_values ? 1 : 2;
  const std::int64_t query_width = b.shard(m.heads) * size;
  const std::int64_t key_width = b.shard(model_kv_heads) * size;
  const auto project = [&](Projection first, std::int64_t queries, std::int64_t keys) {
    Linear l{"QKV", first, m.hidden, (queries * m.heads + keys * model_kv_heads) * size};
    l.bias = m.qkv_bias;
    l.parts = std::min<std::int64_t>(queries, 1) + keys;
    l.local_out = queries * query_width + keys * key_width;
    return b.linear(l, x);
  };
  const bool joins = b.joins(Projection::queries, Projection::keys) && b.joins(Projection::keys, Projection::values);
  b.check_split("the key heads", b.format_of(Projection::keys), model_kv_heads * size, key_width, Split::outputs);
  Projected heads;
  heads.rotated = {project(Projection::queries, for_queries, joins ? for_keys : 0)};
  if (m.design.quirks.attention_gate) heads.gate = b.split_off(query_width);
  if (!joins) {
    if (for_keys > 0) heads.rotated.push_back(project(Projection::keys, 0, 1));
    if (for_keys > 1) heads.values = {project(Projection::values, 0, 1)};
    return heads;
  }
  if (for_keys > 1) heads.values = {b.split_off(key_width)};
  if (for_keys > 0 && !b.profile.fuses) heads.rotated.push_back(b.split_off(key_width));
  return heads;
}

ROOFLINE_LAZY Id add_attention(BlockBuilder<>& b, Id x) {
  const Transformer& m = b.m;
  const Layer& layer = b.layer;
  const std::int64_t size = layer.head_dim > 0 ? layer.head_dim : m.head_dim;
  const std::int64_t model_kv_heads = layer.kv_heads > 0 ? layer.kv_heads : m.kv_heads;
  Attention op{b.shard(m.heads), 0, size};
  op.kv_heads = b.shard(model_kv_heads);

  Projected heads = project_heads(b, x, size, model_kv_heads);
  if (m.qk_norm) {
    const QkNormWeights span = m.design.quirks.qk_norm_weights;
    const std::int64_t norms = layer.shares_cache ? 1 : 2;
    const std::int64_t weighted_heads = span == QkNormWeights::all_heads ? m.heads + model_kv_heads : norms;
    std::int64_t weights = span == QkNormWeights::none ? 0 : weighted_heads * size;
    for (Id& each : heads.rotated) each = b.normalise("query and key norm", each, size, std::exchange(weights, 0));
  }
  for (Id& each : heads.rotated) each = rotate(b, each, size);

  const char* const windowed = m.design.quirks.window_is_chunk ? "chunked attention" : "windowed attention";
  KeySet keys{layer.is_windowed ? windowed : "attention", heads.values};
  keys.tensors.insert(keys.tensors.begin(), heads.rotated.begin() + 1, heads.rotated.end());
  keys.model_heads = m.heads;
  keys.pair_width = 2 * size;
  keys.cached = layer.shares_cache ? 0 : 2 * *op.kv_heads * size;
  keys.window = layer.is_windowed ? m.window : 0;
  Id result = *attend_to(b, op, {heads.rotated.front()}, keys);
  if (m.design.quirks.attention_sinks) b.own(real(m.heads), real(op.heads));
  if (heads.gate) result = b.run("attention gate", SwiGlu{b.tokens, op.heads * size, b.base}, {*heads.gate, result});
  return b.linear(
      {"attention output", Projection::attention_output, m.heads * size, m.hidden, Split::inputs, m.output_bias},
      result);
}

/// One projection gives the values, their gate, the keys, the queries and each head's rates. A short convolution
/// precedes the scan, and a gated norm follows it.
ROOFLINE_LAZY Id add_recurrence(BlockBuilder<>& b, Id x) {
  const Recurrence& r = b.m.design.recurrence;
  const std::int64_t heads = b.shard(r.heads);
  const std::int64_t groups = heads % b.shard(r.groups) == 0 ? b.shard(r.groups) : heads;
  const std::int64_t rates = r.delta_rule ? 2 : 1;
  const std::int64_t width = heads * r.head_dim;
  const std::int64_t model_channels = r.heads * r.head_dim + 2 * r.groups * r.state_dim;
  const std::int64_t channels = width + 2 * groups * r.state_dim;
  Linear input{"recurrence input", Projection::recurrence_input, b.m.hidden,
               model_channels + r.heads * (r.head_dim + rates)};
  input.bias = r.projection_bias;
  input.local_out = channels + width + heads * rates;
  const Id unmixed = b.linear(input, x);
  const Id gate = b.split_off(width);
  const Id decays = b.split_off(heads * rates);

  const double taps = real(r.conv_kernel + (r.conv_bias ? 1 : 0));
  const double head_parameters = r.delta_rule ? 2 : 3;  // a decay rate and a step's bias, and Mamba's skip weight
  b.own(taps * real(model_channels) + head_parameters * real(r.heads),
        taps * real(channels) + head_parameters * real(heads));
  Custom convolution{2 * taps * real(b.tokens) * real(channels), 2 * b.matrix(b.tokens, channels).value()};
  convolution.matmul = false;
  convolution.dtype = b.base;
  const Id mixed = b.shaped(b.run("convolution", convolution, {unmixed}), b.tokens, channels);

  std::optional<Id> scanned;
  for (const Sequences& each : b.batch) {
    Scan op{each.new_tokens, r.heads, r.head_dim, r.state_dim};
    op.batch = each.count;
    op.kv_heads = r.groups;
    op.chunk_size = r.chunk_size;
    op.delta_rule = r.delta_rule;
    op.keeps_state = !b.trains;
    op.dtype = b.base;
    const double flops = work(op) ? work(op)->matmul_flops().value() : 0;
    b.count_flops(flops, flops);
    op.tokens /= b.s.context_parallel;
    op.heads = heads;
    op.kv_heads = groups;
    std::vector<Id> reads{mixed, decays};
    if (op.keeps_state) {
      const Bytes state = Describe<Scan>::state_elements(op) * size_of(DType::fp32) +
                          real(r.conv_kernel - 1) * b.matrix(each.count, channels);
      // A draft may be rejected at any token, so each has its own state.
      b.counts.cache += real(each.are_decoding ? each.new_tokens : 1) * state;
      reads.push_back(b.graph.resident("recurrent state", state));
    }
    scanned = run_part(b, "scan", op, reads, scanned, width);
  }
  const Id gated = b.run("recurrence gate", SwiGlu{b.tokens, width, b.base}, {gate, *scanned});
  const Id result = b.normalise("recurrence norm", gated, r.head_dim, (r.delta_rule ? 1 : r.heads) * r.head_dim);
  return b.linear({"recurrence output", Projection::recurrence_output, r.heads * r.head_dim, b.m.hidden, Split::inputs,
                   r.projection_bias},
                  b.shaped(result, b.tokens, b.shard(r.heads * r.head_dim)));
}

ROOFLINE_LAZY Id add_mixer(BlockBuilder<>& b, Id x) {
  if (b.layer.mixer == Mixer::recurrence) return add_recurrence(b, x);
  if (b.m.design.quirks.output_groups > 0) return add_compressed_attention(b, x);
  return b.m.latent.kv_rank > 0 ? add_latent_attention(b, x) : add_attention(b, x);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
