#pragma once

// The forward pass of a model's blocks: the embedding, a layer and the head.

#include <roofline/plan/feed_forward.hpp>
#include <roofline/plan/mixers.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The columns of the residual stream, of which hyper-connections (arXiv:2512.24880) have several.
inline std::int64_t stream_width(const Transformer& m) { return m.design.quirks.residual_streams * m.hidden; }

/// Hyper-connections weigh their streams by `weights` numbers, which they project from them.
ROOFLINE_LAZY Id mix_streams(BlockBuilder<>& b, Id x, std::int64_t weights, double scales) {
  if (b.m.design.quirks.residual_streams == 1) return x;
  const Id projected = b.linear({"stream weights", Projection::other, stream_width(b.m), weights}, x);
  b.own(real(weights) + scales);
  Mul op{b.own_tokens, stream_width(b.m), b.base};
  op.rhs_elements = b.own_tokens;
  return b.shaped(b.run("stream mixing", op, {x, b.part_of(projected, b.own_tokens, 1)}), b.own_tokens, b.m.hidden);
}

ROOFLINE_LAZY Id norm_stream(BlockBuilder<>& b, std::string_view name, Id x) {
  const Id result = b.normalise(name, x);
  const std::int64_t ranks = b.s.tensor_parallel;
  const bool has_kernel = ranks > 1 && (b.profile.fuses_sums_of_dense_models || b.m.experts.count > 0);
  const Bytes largest = b.profile.fused_sums[ranks <= 2 ? 0 : ranks <= 4 ? 1 : 2];
  b.last().listed.conditions.epilogue = has_kernel && b.matrix(b.tokens, b.m.hidden) <= largest;
  return result;
}

/// Each stream has a weight for reading it, one for writing it, and one for each stream that it is mixed into. Each of
/// those three kinds has a scale.
ROOFLINE_LAZY Id begin_half(BlockBuilder<>& b, std::string_view norm, Id x) {
  const std::int64_t streams = b.m.design.quirks.residual_streams;
  return norm_stream(b, norm, mix_streams(b, x, (2 + streams) * streams, 3));
}

ROOFLINE_LAZY Id end_half(BlockBuilder<>& b, std::string_view residual, Id x, Id branch) {
  if (b.m.output_norms) branch = b.normalise("output norms", branch);
  const Id sum = b.sum(residual, x, branch);
  b.last().listed.conditions.epilogue = b.s.engine.has_value();  // every engine joins it to the next norm
  return sum;
}

ROOFLINE_LAZY Id add_layer(BlockBuilder<>& b, const Layer& layer, Id x) {
  b.layer = layer;
  std::optional<Id> shared_input;
  if (layer.mixer != Mixer::none) {
    const Id normed = begin_half(b, "attention norm", x);
    if (b.m.design.quirks.parallel_blocks) shared_input = normed;
    const Id all = b.gather_tokens("attention", normed);
    x = end_half(b, "attention residual", x, b.sum_over_ranks("attention", add_mixer(b, all)));
  }
  if (layer.has_mlp || layer.has_experts)
    x = end_half(b, "MLP residual", x,
                 add_feed_forward(b, shared_input ? *shared_input : begin_half(b, "MLP norm", x)));
  if (const std::int64_t width = b.m.design.quirks.per_layer_width; width > 0) {
    const Id own_input = b.layer_inputs ? b.part_of(*b.layer_inputs, b.own_tokens, width)
                                        : b.input("layer's embedding", b.own_tokens, width);
    const Id gate = b.linear({"layer input gate", Projection::other, b.m.hidden, width}, x);
    const Id gated = b.run("layer input activation", GeGlu{b.own_tokens, width, b.base}, {gate, own_input});
    x = end_half(b, "layer input residual", x, b.linear({"layer input", Projection::other, width, b.m.hidden}, gated));
  }
  return x;
}

/// `ids` are 64-bit integers, which have the width of fp64.
ROOFLINE_LAZY Id token_ids(BlockBuilder<>& b, const char* name, std::int64_t count) {
  return b.graph.input(name, real(count) * size_of(DType::fp64));
}

ROOFLINE_LAZY Id look_up(BlockBuilder<>& b, std::string_view name, Id ids, std::int64_t vocab, std::int64_t width) {
  b.own(real(vocab) * real(width), real(b.shard(vocab)) * real(width));
  return b.run(name, Embedding{b.tokens, width, b.shard(vocab), b.base}, {ids});
}

ROOFLINE_LAZY Id add_embedding(BlockBuilder<>& b) {
  const Transformer& m = b.m;
  const Id ids = token_ids(b, "tokens", b.tokens);
  Id x = look_up(b, "embedding", ids, m.vocab, table_width(m));
  if (m.tied_embeddings) b.embedding_table = b.last().reads.back();
  x = b.sum_over_ranks("embedding", x);
  if (table_width(m) != m.hidden)
    x = b.linear({"from embedding's size", Projection::other, table_width(m), m.hidden}, x);
  if (m.design.quirks.embedding_norm) x = b.normalise("embedding norm", x);
  if (const std::int64_t table_rows = (m.learned_positions ? m.context : 0) + m.token_types; table_rows > 0) {
    b.own(real(table_rows) * real(m.hidden));
    x = b.run("positions", Add{b.own_tokens, m.hidden, b.base}, {x});
  }
  if (const std::int64_t width = m.design.quirks.per_layer_width; width > 0) {
    const std::int64_t all = m.layers * width;
    const Id looked_up = look_up(b, "layers' embeddings", ids, m.design.quirks.per_layer_vocab, all);
    const Id projected = b.linear({"layers' inputs", Projection::other, m.hidden, all}, x);
    b.layer_inputs = b.sum("layers' input sum", b.normalise("layers' input norm", projected, width, width),
                           b.part_of(looked_up, b.own_tokens, all));
  }
  if (m.design.quirks.residual_streams == 1) return x;
  return b.shaped(b.run("copies for the streams", Copy{b.own_tokens, m.hidden, b.base}, {x}), b.own_tokens,
                  stream_width(m));
}

/// Prefill needs the logits of each sequence's last position only. Returns the head's weight.
ROOFLINE_LAZY Id add_logits(BlockBuilder<>& b, Id x, std::optional<Id> weight) {
  Linear head{"output head", Projection::head, table_width(b.m), b.m.vocab, Split::outputs};
  head.bias = b.m.head == Head::masked_language || b.m.design.quirks.head_bias;
  head.is_sampled = !b.trains && b.m.head != Head::masked_language;
  head.shared_weight = weight;
  const Id logits = b.linear(head, b.gather_tokens("head", x));
  const Id used_weight = b.last().reads[1];
  if (b.trains) {
    const CrossEntropy loss{b.tokens, b.shard(b.m.vocab), b.base};
    b.losses.push_back(b.run("loss", loss, {logits, token_ids(b, "labels", b.tokens)}));
  }
  return used_weight;
}

/// A module of multi-token prediction joins the hidden state with the next token's embedding, runs its layers, and
/// shares the model's head. transformers builds none, so it is no part of `parameters`.
ROOFLINE_LAZY Id add_prediction_module(BlockBuilder<>& b, const std::vector<Layer>& layers, Id x,
                                       std::optional<Id> head_weight) {
  const Transformer& m = b.m;
  const double parameters = b.counts.parameters;
  const Id state = b.normalise("prediction norms", x);
  const Id next = b.normalise("prediction norms", b.input("next token's embedding", b.own_tokens, m.hidden));
  const Id joined = b.run("joining for prediction", Copy{b.own_tokens, 2 * m.hidden, b.base}, {state, next});
  const Linear input{"prediction input", Projection::other, 2 * m.hidden, m.hidden, Split::outputs};
  x = b.shaped(b.linear(input, b.gather_tokens("prediction", joined)), b.own_tokens, stream_width(m));
  for (const Layer& layer : layers) x = add_layer(b, layer, x);
  x = b.normalise("prediction norms", b.part_of(x, b.own_tokens, m.hidden));
  const Holding without_head = b.counts.dense;
  add_logits(b, b.part_of(x, b.own_tokens, table_width(m)), head_weight);
  b.counts.dense = without_head;
  b.counts.parameters = parameters;
  return x;
}

ROOFLINE_LAZY void add_head(BlockBuilder<>& b, Id stream) {
  const Transformer& m = b.m;
  const bool is_masked = m.head == Head::masked_language;
  Id x = mix_streams(b, stream, m.design.quirks.residual_streams, 1);
  if (m.design.quirks.final_norm) x = norm_stream(b, "final norm", x);
  if (table_width(m) != m.hidden) x = b.linear({"to embedding's size", Projection::other, m.hidden, table_width(m)}, x);
  const auto linear_on = [&](Id from, const char* name, std::int64_t out, bool bias, bool is_per_sequence) {
    Linear l{name, Projection::other, b.cols_of(from), out, Split::none, bias};
    l.is_sampled = is_per_sequence;
    return b.linear(l, from);
  };
  Id summary = m.pooler ? linear_on(x, "pooler", m.hidden, true, true) : x;
  // BERT's pre-training also classifies each pair of sentences.
  if (m.head == Head::classifier || (is_masked && m.pooler))
    summary = linear_on(summary, "classifier", m.labels, m.label_bias, m.pooler);
  if (summary != x || m.head == Head::none) b.losses.push_back(summary);
  if (m.head != Head::language && !is_masked) return;
  if (is_masked) {
    x = linear_on(x, "head transform", m.hidden, true, false);
    const Mlp ungated = m.mlp == Mlp::relu ? Mlp::relu : Mlp::gelu;
    x = norm_stream(b, "head norm",
                    b.run("head activation", activation_op(ungated, b.own_tokens, m.hidden, b.base), {x}));
  }
  const Id head_weight = add_logits(b, x, b.embedding_table);
  if (m.tied_embeddings) b.counts.parameters -= real(m.vocab) * real(table_width(m));
  if (is_masked && !m.tied_embeddings) b.counts.parameters += real(m.vocab);  // BERT then keeps its bias twice
  for (std::int64_t module = 0; b.s.mtp && module < m.design.prediction_modules; ++module)
    x = add_prediction_module(b, m.design.prediction_layers, x, head_weight);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
