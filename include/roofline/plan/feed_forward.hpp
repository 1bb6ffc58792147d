#pragma once

// The part of a layer that takes each token alone: an MLP, or experts.

#include <cmath>
#include <roofline/plan/block_builder.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The matrices that feed the activation.
constexpr std::int64_t up_matrices(Mlp mlp) { return mlp == Mlp::swiglu || mlp == Mlp::geglu ? 2 : 1; }

ROOFLINE_LAZY Op activation_op(Mlp mlp, std::int64_t rows, std::int64_t cols, DType dtype) {
  if (up_matrices(mlp) == 2) return mlp == Mlp::swiglu ? Op(SwiGlu{rows, cols, dtype}) : Op(GeGlu{rows, cols, dtype});
  return mlp == Mlp::gelu ? Op(Gelu{rows, cols, dtype}) : Op(Relu{rows, cols, dtype});
}

/// `joined` is the last op's result, with the gate beside the values. Eager mode takes the two apart.
ROOFLINE_LAZY Id activate(BlockBuilder<>& b, std::string_view name, Id joined) {
  const std::int64_t width = b.cols_of(joined) / up_matrices(b.m.mlp);
  std::vector<Id> operands{joined};
  if (!b.profile.fuses && up_matrices(b.m.mlp) == 2) operands.push_back(b.split_off(width));
  return b.run(name, activation_op(b.m.mlp, b.rows_of(joined), width, b.base), operands);
}

ROOFLINE_LAZY Id add_mlp(BlockBuilder<>& b, Id x, std::int64_t width, bool is_shared) {
  const Transformer& m = b.m;
  Linear up{"MLP up", Projection::mlp_up, m.hidden, width, Split::outputs, m.mlp_bias};
  Linear down{"MLP down", Projection::mlp_down, width, m.hidden, Split::inputs, m.mlp_bias};
  const char* const activation = is_shared ? "shared activation" : "MLP activation";
  if (is_shared) {
    up.name = "shared up";
    down.name = "shared down";
    up.projection = Projection::shared_up;
    down.projection = Projection::shared_down;
  }
  Linear gating = up;
  gating.projection = is_shared ? Projection::shared_gate : Projection::mlp_gate;
  if (up_matrices(m.mlp) == 2 && !b.joins(gating.projection, up.projection)) {
    const Id gate = b.linear(gating, x);
    const Id values = b.linear(up, x);
    return b.linear(down, b.run(activation, activation_op(m.mlp, b.tokens, b.shard(width), b.base), {gate, values}));
  }
  up.parts = up_matrices(m.mlp);
  up.out = up.parts * width;
  up.local_out = up.parts * b.shard(width);
  return b.linear(down, activate(b, activation, b.linear(up, x)));
}

/// One GPU's share of the routed experts. Tokens choose them evenly and at random.
ROOFLINE_LAZY class RoutedExperts {
 public:
  explicit RoutedExperts(BlockBuilder<>& builder)
      : b_(builder),
        e_(b_.m.experts),
        hidden_(b_.m.design.quirks.expert_hidden > 0 ? b_.m.design.quirks.expert_hidden : b_.m.hidden),
        spread_(b_.s.expert_parallel),
        width_split_(expert_group(b_.s) / spread_),
        width_(ceil_div(e_.width, width_split_)),
        group_tokens_(nearest_integer(real(b_.tokens) * real(expert_group(b_.s) / b_.s.tensor_parallel))),
        rows_(nearest_integer(std::ceil(real(group_tokens_) * real(e_.active) / real(spread_)))),
        format_(b_.format_of(Projection::experts_up)) {}

  /// Where the ranks that share the experts already have the same tokens, their all-reduce is enough.
  static bool exchanges_tokens(const Scenario& s) {
    return s.expert_parallel > (s.phase == Phase::train ? 1 : s.tensor_parallel);
  }

  /// `logits` are the router's.
  Id add(Id x, Id logits) {
    const std::int64_t tokens = b_.rows_of(x);
    if (b_.s.engine && !exchanges_tokens(b_.s)) return run_as_one(MoePart::layer, {x, logits}, tokens);
    const Id weights = b_.run("router softmax", Softmax{tokens, e_.count, b_.base}, {logits});
    const DType sent = b_.trains ? b_.base : *format_.input;
    if (!exchanges_tokens(b_.s)) return sum(run_experts(gather(x, weights)), weights, tokens);
    if (b_.profile.sends_tokens_once) {  // as DeepEP does: the GPU that receives a token copies it for each expert
      const std::int64_t received = tokens_received();
      const Id results = run_experts(gather(exchange("all-to-all to experts", x, received, sent), weights));
      return b_.shaped(exchange("all-to-all from experts", sum(results, weights, received), received, b_.base), tokens,
                       hidden_);
    }
    const Id results = run_experts(exchange("all-to-all to experts", gather(x, weights), rows_, sent));
    return sum(exchange("all-to-all from experts", results, rows_, b_.base), weights, tokens);
  }

 private:
  [[nodiscard]] std::int64_t local_experts() const { return ceil_div(e_.count, spread_); }
  [[nodiscard]] double model_rows() const { return real(b_.tokens) * real(b_.s.context_parallel) * real(e_.active); }

  [[nodiscard]] Linear up() const {
    const std::int64_t parts = up_matrices(b_.m.mlp);
    Linear l{"experts up",     Projection::experts_up, hidden_,
             parts * e_.width, Split::outputs,         b_.m.design.quirks.expert_bias};
    l.parts = parts;
    l.local_out = parts * width_;
    return l;
  }
  [[nodiscard]] Linear down() const {
    return {"experts down", Projection::experts_down, e_.width, hidden_, Split::inputs, b_.m.design.quirks.expert_bias};
  }

  /// An engine's kernels were timed as a whole layer.
  Id run_as_one(MoePart part, const std::vector<Id>& reads, std::int64_t result_rows) {
    Moe op{group_tokens_, hidden_, e_.width, e_.count, e_.active};
    op.gated = up_matrices(b_.m.mlp) == 2;
    op.tensor_parallel = width_split_;
    op.expert_parallel = spread_;
    op.covers = part;
    op.weight_dtype = format_.weight;
    op.scaling = format_.scaling;
    op.dtype = *format_.input;
    const Id result = b_.run("experts", op, {}, reads);
    const bool widens = bits(format_.weight) < bits(op.dtype) && b_.profile.experts == KernelLibrary::triton;
    const KernelLibrary usual = bits(format_.weight) >= 16 ? b_.profile.wide_experts : b_.profile.experts;
    b_.last().listed.conditions.library = widens ? KernelLibrary::marlin : usual;
    count(up(), hidden_);
    count(down(), width_);
    return b_.shaped(result, result_rows, hidden_);
  }

  Id run_experts(Id rows) {
    if (b_.s.engine) return run_as_one(MoePart::products, {rows}, rows_);
    return product(down(), activate(b_, "experts activation", product(up(), rows)));
  }

  Id gather(Id x, Id weights) {
    return b_.run("gather for experts", Gather{rows_, hidden_, b_.rows_of(x), b_.base}, {x},
                  {b_.graph.detach(weights)});
  }

  /// The router's gradient needs the experts' results, unless its weights are applied inside the experts.
  Id sum(Id results, Id weights, std::int64_t tokens) {
    const Scatter op{rows_, hidden_, tokens, b_.base};
    const Id result = b_.profile.weighs_inside_experts ? b_.run("sum of experts", op, {results}, {weights})
                                                       : b_.run("sum of experts", op, {}, {results, weights});
    return b_.shaped(result, tokens, hidden_);
  }

  /// A token misses a GPU if it chooses none of its experts.
  [[nodiscard]] std::int64_t tokens_received() const {
    const double gpus_reached = real(spread_) * (1 - std::pow(1 - 1 / real(spread_), real(e_.active)));
    return nearest_integer(real(rows_) * gpus_reached / real(e_.active));
  }

  Id exchange(std::string_view name, Id x, std::int64_t rows, DType dtype) {
    const Bytes bytes = real(rows) * real(hidden_) * std::max(size_of(dtype), Bytes(1));
    const AllToAll op{spread_, nearest_integer(bytes.value()), b_.base};
    // A token that goes to several GPUs is read several times.
    if (bytes > b_.graph.tensors[x].size) return b_.shaped(b_.run(name, op, {}, {x}), rows, hidden_);
    return b_.shaped(b_.run(name, op, {b_.graph.slice(std::string(name), x, bytes)}), rows, hidden_);
  }

  Id product(const Linear& l, Id x) {
    const double reached = experts_reached(Routing::random, group_tokens_, e_.count, e_.active) / real(spread_);
    GroupedGemm op{rows_, l.local_out.value_or(l.out), b_.cols_of(x), local_experts()};
    op.active_groups = std::clamp<std::int64_t>(nearest_integer(reached), 1, op.groups);
    const WeightFormat format = b_.format_of(l.projection);
    op.weight_dtype = format.weight;
    op.out_dtype = b_.base;
    op.scaling = format.scaling;
    op.dtype = *format.input;
    count(l, op.k);
    return b_.adapted(l, x, b_.product(l, op, x), model_rows(), b_.counts.experts, real(op.groups));
  }

  void count(const Linear& l, std::int64_t local_in) {
    const double flops = 2 * model_rows() * real(l.in) * real(l.out);
    b_.count_flops(flops, flops, b_.is_frozen());
    b_.counts.parameters += real(e_.count) * (real(l.in) + (l.bias ? 1 : 0)) * real(l.out);
    const WeightFormat format = b_.format_of(l.projection);
    const bool has_own_gate = l.parts == 2 && !b_.have_one_format(Projection::experts_gate, l.projection);
    const std::int64_t n = l.local_out.value_or(l.out) / (has_own_gate ? 2 : 1);
    b_.counts.experts.add(b_.holding_of(format, n, local_in, l.bias), real(local_experts()));
    if (has_own_gate)
      b_.counts.experts.add(b_.holding_of(b_.format_of(Projection::experts_gate), n, local_in, l.bias),
                            real(local_experts()));
    if (l.split == Split::inputs) b_.check_split("an expert", format, l.in, local_in, l.split);
  }

  BlockBuilder<>& b_;
  const Experts& e_;
  std::int64_t hidden_;
  std::int64_t spread_;
  std::int64_t width_split_;
  std::int64_t width_;         ///< of this GPU's part of an expert
  std::int64_t group_tokens_;  ///< of all the GPUs that share the experts
  std::int64_t rows_;
  WeightFormat format_;  ///< of the way up, which a kernel for the whole layer is priced in
};

/// Gemma 4 runs an MLP beside its experts. It has a norm on the router's input, on the experts' and on both results.
ROOFLINE_LAZY Id norm_if_both(BlockBuilder<>& b, Id x) {
  return b.layer.has_mlp && b.layer.has_experts ? b.normalise("expert norms", x) : x;
}

ROOFLINE_LAZY Id add_routed_experts(BlockBuilder<>& b, Id x) {
  const Transformer& m = b.m;
  const std::int64_t narrow = m.design.quirks.expert_hidden;
  if (b.layer.has_mlp) b.own(real(m.experts.count));  // Gemma 4's scale for each expert
  const Id logits =
      b.linear({"router", Projection::other, m.hidden, m.experts.count, Split::none, m.design.quirks.expert_bias},
               norm_if_both(b, x));
  Id y = norm_if_both(b, x);
  if (narrow > 0) y = b.linear({"to experts' size", Projection::other, m.hidden, narrow, Split::none, m.mlp_bias}, y);
  y = RoutedExperts(b).add(y, logits);
  if (narrow > 0) y = b.linear({"from experts' size", Projection::other, narrow, m.hidden, Split::none, m.mlp_bias}, y);
  return norm_if_both(b, y);
}

ROOFLINE_LAZY Id add_shared_experts(BlockBuilder<>& b, Id x) {
  const Id y = add_mlp(b, x, b.m.experts.shared_width, true);
  if (!b.m.experts.shared_gate) return y;
  const Id gate = b.linear({"shared gate", Projection::other, b.m.hidden, 1}, x);
  Mul op{b.tokens, b.m.hidden, b.base};
  op.rhs_elements = b.tokens;
  return b.run("shared gating", op, {y, gate});
}

ROOFLINE_LAZY Id add_feed_forward(BlockBuilder<>& b, Id x) {
  const Layer& layer = b.layer;
  const bool has_shared = layer.has_experts && b.m.experts.shared_width > 0;
  // In training, a rank may send its own tokens to whole experts. What comes back then needs no sum over the ranks.
  const bool has_whole_experts = layer.has_experts && b.trains && b.s.expert_parallel >= b.s.tensor_parallel;
  const Id all = layer.has_mlp || has_shared || !has_whole_experts ? b.gather_tokens("MLP", x) : x;
  std::optional<Id> partial;
  std::optional<Id> whole;
  const auto add_to = [&](std::optional<Id>& sum, Id branch) {
    if (sum) {
      branch = b.sum("sum of branches", *sum, branch);
      b.last().listed.conditions.epilogue = b.s.engine.has_value();
    }
    sum = branch;
  };
  if (layer.has_mlp)
    add_to(partial,
           norm_if_both(b, add_mlp(b, all, layer.intermediate > 0 ? layer.intermediate : b.m.intermediate, false)));
  if (layer.has_experts)
    add_to(has_whole_experts ? whole : partial, add_routed_experts(b, has_whole_experts ? x : all));
  if (has_shared) add_to(partial, add_shared_experts(b, all));
  if (partial) add_to(whole, b.sum_over_ranks("MLP", *partial));
  return *whole;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
