#pragma once

#include <roofline/plan/scenario.hpp>

namespace roofline::detail {

/// Where an op is: before the layers, in them, or after them.
enum class Part { embedding, layers, head };

template <>
struct Names<Part> {
  static constexpr auto list = name_list("embedding", "layers", "head");
};

struct ForwardOp {
  std::string_view name;
  Op op;
  Part part;
  double count;           ///< over the whole model
  bool is_cheap_to_redo;  ///< selective recomputation runs it again
};

/// What one rank of a tensor-parallel group holds of a part.
struct Holding {
  double parameters = 0;
  Bytes weights{};
  Bytes saved{};     ///< for the backward pass of one micro-step
  Bytes redoable{};  ///< the part of `saved` that selective recomputation drops
  Bytes kv_cache{};
};

/// One walk through a model, for one micro-step. It gives the whole model's parameters and FLOPs, and the
/// ops and tensors of one tensor-parallel rank, split as in Megatron-LM (arXiv:1909.08053, 2205.05198).
class ForwardPass {
 public:
  ForwardPass(const Transformer& model, const Scenario& scenario, DType base)
      : m_(model),
        s_(scenario),
        base_(base),
        split_(s_.tensor_parallel),
        q_len_(s_.phase == Phase::decode ? 1 : s_.seq),
        tokens_(s_.batch * q_len_),
        own_tokens_(s_.phase == Phase::train ? ceil_div(tokens_, split_) : tokens_) {
    ops.reserve(32);
    embed();
    part_ = Part::layers;
    count_ = real(m_.layers);
    norm("attention norm");
    m_.latent.kv_rank > 0 ? attend_by_latents() : attend();
    end_block("attention");
    norm("MLP norm");
    count_ = real(m_.experts.dense_layers);
    mlp({"MLP up", "MLP activation", "MLP down"}, m_.intermediate);
    count_ = real(m_.layers - m_.experts.dense_layers);
    if (count_ > 0) route_to_experts();
    count_ = real(m_.layers);
    end_block("MLP");
    part_ = Part::head;
    count_ = 1;
    finish();
  }

  std::vector<ForwardOp> ops;
  Per<Part, Holding> held;
  Holding tied;  ///< the embedding, where the head shares it
  double parameters = 0;
  Flops flops;
  Flops unmasked_flops;
  Bytes layer_input;
  Bytes widest_tensors;  ///< the operands and results of the layers' largest op, without its weights
  double logits = 0;     ///< elements

 private:
  enum class Split { none, outputs, inputs };
  struct MlpNames {
    std::string_view up, activation, down;
  };

  [[nodiscard]] std::int64_t shard(std::int64_t size) const { return ceil_div(size, split_); }
  [[nodiscard]] Bytes tensor(std::int64_t rows, std::int64_t cols) const {
    return real(rows) * real(cols) * size_of(base_);
  }

  void run(std::string_view name, const Op& op, bool is_cheap_to_redo = false) {
    if (count_ > 0) ops.push_back({name, op, part_, count_, is_cheap_to_redo && part_ == Part::layers});
  }

  void own(double whole_model, double here, DType dtype) {
    parameters += count_ * whole_model;
    held[part_].parameters += count_ * here;
    held[part_].weights += count_ * here * size_of(dtype);
  }

  void save(Bytes size, bool is_redoable = false) {
    held[part_].saved += count_ * size;
    if (is_redoable && part_ == Part::layers) held[part_].redoable += count_ * size;
  }

  void multiply(Flops masked, Flops unmasked) {
    flops += count_ * masked;
    unmasked_flops += count_ * unmasked;
  }

  /// Training keeps its weights in the base dtype, and only the layers are ever quantised.
  [[nodiscard]] Gemm gemm(std::int64_t rows, std::int64_t in, std::int64_t out, bool bias, Split split,
                          bool quantised) const {
    Gemm op{rows, split == Split::outputs ? shard(out) : out, split == Split::inputs ? shard(in) : in};
    op.bias = bias;
    op.dtype = quantised ? s_.dtype : base_;
    op.out_dtype = base_;
    op.weight_dtype = quantised ? s_.weight_dtype.value_or(s_.dtype) : base_;
    return op;
  }

  /// `copies` weights, among which the op's rows are spread.
  void product(std::string_view name, const Gemm& op, std::int64_t in, std::int64_t out, double rows,
               double copies = 1) {
    const double biases = op.bias ? 1 : 0;
    own(copies * (real(in) + biases) * real(out), copies * (real(op.k) + biases) * real(op.n),
        s_.phase == Phase::train ? base_ : *op.weight_dtype);
    const Flops all(2 * rows * real(in) * real(out));
    multiply(all, all);
    if (part_ == Part::layers && count_ > 0) widest_tensors = std::max(widest_tensors, rows * tensor(1, op.k + op.n));
    run(name, op);
  }

  void linear(std::string_view name, std::int64_t rows, std::int64_t in, std::int64_t out, bool bias, Split split) {
    product(name, gemm(rows, in, out, bias, split, part_ == Part::layers && out > 1), in, out, real(rows));
  }

  /// A norm keeps its input, and the GEMM after it keeps the output.
  void normalise(std::string_view name, std::int64_t rows, std::int64_t cols, double weights, bool feeds_gemm) {
    const double all = weights * real(cols) * (m_.norm == Norm::layer ? 2 : 1);
    own(all, all, base_);
    run(name, m_.norm == Norm::layer ? Op(LayerNorm{rows, cols, base_}) : Op(RmsNorm{rows, cols, base_}), feeds_gemm);
    save(tensor(rows, cols));
    if (feeds_gemm) save(tensor(rows, cols), true);
  }
  void norm(std::string_view name) { normalise(name, own_tokens_, m_.hidden, 1, true); }

  void sum_over_ranks(std::string_view name) {
    if (split_ > 1) run(name, AllReduce{split_, whole(tensor(tokens_, m_.hidden).value()), base_});
  }

  void embed() {
    layer_input = tensor(own_tokens_, m_.hidden);
    own(real(m_.vocab) * real(m_.hidden), real(shard(m_.vocab)) * real(m_.hidden), base_);
    if (m_.tied_embeddings && (m_.head == Head::language || m_.head == Head::masked_language)) tied = held[part_];
    run("embedding", Embedding{tokens_, m_.hidden, shard(m_.vocab), base_});
    sum_over_ranks("embedding all-reduce");
    const double table_rows = real((m_.learned_positions ? m_.context : 0) + m_.token_types);
    own(table_rows * real(m_.hidden), table_rows * real(m_.hidden), base_);
    if (table_rows > 0) run("positions", Add{own_tokens_, m_.hidden, base_});
  }

  /// `op` is this rank's, for the layers without a window. `pair_width` is the products' for one head and pair.
  void attention_kernels(Attention op, std::int64_t pair_width) {
    op.batch = s_.batch;
    op.kv_len = s_.seq;
    op.causal = m_.causal;
    op.dtype = base_;
    const bool has_cache = s_.phase != Phase::train && m_.causal && m_.head == Head::language;
    const DType cache_dtype = s_.kv_dtype.value_or(base_);
    const double cached =
        m_.latent.kv_rank > 0 ? real(m_.latent.kv_rank + m_.latent.rope_dim) : 2 * real(*op.kv_heads * m_.head_dim);
    op.kv_dtype = s_.phase == Phase::decode ? cache_dtype : base_;
    for (const bool windowed : {false, true}) {
      count_ = real(windowed ? m_.windowed_layers : m_.layers - m_.windowed_layers);
      op.window = windowed && m_.window < s_.seq ? m_.window : 0;
      const double per_pair = 2 * real(s_.batch) * real(m_.heads) * real(pair_width);
      multiply(Flops(per_pair * Describe<Attention>::pairs(op)), Flops(per_pair * real(q_len_) * real(s_.seq)));
      run(windowed ? "windowed attention" : "attention", op);
      if (has_cache)
        held[part_].kv_cache +=
            count_ * real(s_.batch) * real(op.window > 0 ? op.window : s_.seq) * cached * size_of(cache_dtype);
    }
    count_ = real(m_.layers);
  }

  void attend() {
    const std::int64_t heads = shard(m_.heads);
    const std::int64_t kv_heads = shard(m_.kv_heads);  // a rank has at least one, so few of them are repeated
    const std::int64_t width = (heads + 2 * kv_heads) * m_.head_dim;
    product("QKV", gemm(tokens_, m_.hidden, width, m_.qkv_bias, Split::none, true), m_.hidden,
            (m_.heads + 2 * m_.kv_heads) * m_.head_dim, real(tokens_));
    if (m_.qk_norm)
      normalise("query and key norm", whole(real(tokens_) * real(heads + kv_heads)), m_.head_dim, 2, false);
    if (!m_.learned_positions) run("rotary", Rope{q_len_, heads + kv_heads, m_.head_dim, s_.batch, base_});
    Attention op{heads, q_len_, m_.head_dim};
    op.kv_heads = kv_heads;
    attention_kernels(op, 2 * m_.head_dim);
    save(tensor(tokens_, width + heads * m_.head_dim));
    linear("attention output", tokens_, m_.heads * m_.head_dim, m_.hidden, m_.output_bias, Split::inputs);
  }

  /// Decode attends to the latents themselves, with the up-projection moved to the query's side.
  void attend_by_latents() {
    const Latent& latent = m_.latent;
    const std::int64_t heads = shard(m_.heads);
    if (latent.q_rank > 0) {
      linear("query down", tokens_, m_.hidden, latent.q_rank, m_.qkv_bias, Split::none);
      normalise("latent norms", tokens_, latent.q_rank, 1, true);
    }
    linear("query up", tokens_, latent.q_rank > 0 ? latent.q_rank : m_.hidden, m_.heads * m_.head_dim, false,
           Split::outputs);
    linear("KV down", tokens_, m_.hidden, latent.kv_rank + latent.rope_dim, m_.qkv_bias, Split::none);
    normalise("latent norms", tokens_, latent.kv_rank, 1, true);
    linear("KV up", tokens_, latent.kv_rank, m_.heads * (m_.head_dim - latent.rope_dim + latent.v_head_dim), false,
           Split::outputs);
    run("rotary", Rope{q_len_, heads + 1, latent.rope_dim, s_.batch, base_});
    const bool absorbed = s_.phase == Phase::decode;
    Attention op{heads, q_len_, absorbed ? latent.kv_rank + latent.rope_dim : m_.head_dim};
    op.kv_heads = absorbed ? 1 : heads;
    op.v_head_dim = absorbed ? latent.kv_rank : latent.v_head_dim;
    op.values_in_keys = absorbed;
    attention_kernels(op, m_.head_dim + latent.v_head_dim);
    save(tensor(tokens_, 2 * heads * (m_.head_dim + latent.v_head_dim)));
    linear("attention output", tokens_, m_.heads * latent.v_head_dim, m_.hidden, m_.output_bias, Split::inputs);
  }

  void end_block(std::string_view block) {
    const bool is_first = block == "attention";
    sum_over_ranks(is_first ? "attention all-reduce" : "MLP all-reduce");
    if (m_.output_norms) normalise("output norms", own_tokens_, m_.hidden, 1, false);
    run(is_first ? "attention residual" : "MLP residual", Add{own_tokens_, m_.hidden, base_});
  }

  [[nodiscard]] Op activation(std::int64_t rows, std::int64_t cols) const {
    if (m_.mlp == Mlp::swiglu || m_.mlp == Mlp::geglu)
      return m_.mlp == Mlp::swiglu ? Op(SwiGlu{rows, cols, base_}) : Op(GeGlu{rows, cols, base_});
    return m_.mlp == Mlp::gelu ? Op(Gelu{rows, cols, base_}) : Op(Relu{rows, cols, base_});
  }

  /// Each token goes through `active` of `experts` blocks. They are taken to be chosen evenly and at random.
  void mlp(const MlpNames& names, std::int64_t width, std::int64_t experts = 1, std::int64_t active = 1) {
    if (count_ == 0) return;
    const std::int64_t inputs = m_.mlp == Mlp::swiglu || m_.mlp == Mlp::geglu ? 2 : 1;
    const double rows = real(tokens_) * real(active);
    const std::int64_t used = whole(real(experts) * (1 - std::pow(1 - real(active) / real(experts), real(tokens_))));
    const auto layer = [&](std::string_view name, std::int64_t in, std::int64_t out, Split split) {
      Gemm op = gemm(whole(rows / real(used)), in, out, m_.mlp_bias, split, true);
      op.batch = used;
      product(name, op, in, out, rows, real(experts));
    };
    layer(names.up, m_.hidden, inputs * width, Split::outputs);
    run(names.activation, activation(whole(rows), shard(width)), true);
    save(tensor(whole(rows), inputs * shard(width)));
    save(tensor(whole(rows), shard(width)), true);
    layer(names.down, width, m_.hidden, Split::inputs);
  }

  void route_to_experts() {
    const Experts& e = m_.experts;
    const std::int64_t rows = whole(real(tokens_) * real(e.active));
    product("router", gemm(tokens_, m_.hidden, e.count, false, Split::none, false), m_.hidden, e.count, real(tokens_));
    run("router softmax", Softmax{tokens_, e.count, base_});
    run("gather for experts", Embedding{rows, m_.hidden, tokens_, base_});
    mlp({"experts up", "experts activation", "experts down"}, e.width, e.count, e.active);
    run("sum of experts", Embedding{rows, m_.hidden, tokens_, base_, true});
    save(2 * tensor(rows, m_.hidden));  // the experts' inputs, and their outputs for the router's gradient
    if (e.shared_width > 0) mlp({"shared up", "shared activation", "shared down"}, e.shared_width);
    if (e.shared_gate) linear("shared gate", tokens_, m_.hidden, 1, false, Split::none);
  }

  /// Prefill needs the logits of each sequence's last position only.
  void finish() {
    norm("final norm");
    if (m_.pooler) linear("pooler", s_.batch, m_.hidden, m_.hidden, true, Split::none);
    // BERT's pre-training also classifies each pair of sentences.
    if (m_.head == Head::classifier || (m_.head == Head::masked_language && m_.pooler))
      linear("classifier", m_.pooler ? s_.batch : tokens_, m_.hidden, m_.labels, m_.label_bias, Split::none);
    if (m_.head != Head::language && m_.head != Head::masked_language) return;
    const bool is_masked = m_.head == Head::masked_language;
    if (is_masked) {
      linear("head transform", tokens_, m_.hidden, m_.hidden, true, Split::none);
      run("head activation", activation(tokens_, m_.hidden));
      norm("head norm");
    }
    const std::int64_t rows = s_.phase == Phase::train || is_masked ? tokens_ : s_.batch;
    linear("output head", rows, m_.hidden, m_.vocab, is_masked, Split::outputs);
    if (m_.tied_embeddings) parameters -= real(m_.vocab) * real(m_.hidden);
    if (is_masked && !m_.tied_embeddings) parameters += real(m_.vocab);  // BERT then keeps its bias twice
    logits = real(rows) * real(shard(m_.vocab));
    if (s_.phase == Phase::train) run("loss", CrossEntropy{rows, shard(m_.vocab), base_});
  }

  const Transformer& m_;
  const Scenario& s_;
  DType base_;
  std::int64_t split_;
  std::int64_t q_len_;
  std::int64_t tokens_;
  std::int64_t own_tokens_;  ///< of the ops between the blocks, which training splits by sequence
  Part part_ = Part::embedding;
  double count_ = 1;
};

/// The share of the layers in the longest stage of a pipeline.
inline double stage_share(const Transformer& m, const Scenario& s) {
  return real(ceil_div(m.layers, s.pipeline_parallel)) / real(m.layers);
}

/// The parameters and weights of one GPU in the first or the last stage.
inline Holding stage_weights(const ForwardPass& pass, const Transformer& m, const Scenario& s, Part end) {
  Holding sum;
  const auto add = [&](const Holding& part, double share) {
    sum.parameters += share * part.parameters;
    sum.weights += share * part.weights;
  };
  add(pass.held[Part::layers], stage_share(m, s));
  add(pass.held[end], 1);
  if (s.pipeline_parallel == 1) {
    add(pass.held[end == Part::head ? Part::embedding : Part::head], 1);
    add(pass.tied, -1);
  }
  return sum;
}

}  // namespace roofline::detail
