#pragma once

#include <roofline/plan/graph_builder.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The name of each of LoRA's ops starts with this.
inline constexpr std::string_view adapters_name = "adapters";

/// Weights that one GPU holds.
struct Holding {
  Bytes bytes{};
  double trained = 0;  ///< parameters

  void add(const Holding& other, double count) {
    bytes += count * other.bytes;
    trained += count * other.trained;
  }
};

/// What one GPU's graph does not tell of a block.
struct BlockCounts {
  // Of the whole model's block, and in training of both passes.
  double parameters = 0;
  Flops flops{};
  Flops unmasked_flops{};
  // As this GPU stores them, which need not be as its ops read them.
  Holding dense{};
  Holding experts{};
  Bytes cache{};
  std::optional<Error> split_fault{};  ///< why an engine would refuse to load the block on these ranks
};

/// Which of a weight's sizes tensor parallelism splits, as in Megatron-LM (arXiv:1909.08053).
enum class Split { none, outputs, inputs };

/// A product with a weight, in the whole model's sizes.
struct Linear {
  std::string_view name;
  Projection projection;
  std::int64_t in;
  std::int64_t out;
  Split split = Split::none;
  bool bias = false;
  std::int64_t parts = 1;                   ///< the checkpoint's weights that it joins, each of which gets an adapter
  std::optional<std::int64_t> local_out{};  ///< this rank's outputs, where they are not an even share
  std::int64_t groups = 1;                  ///< independent products that share `out` among them
  bool is_sampled = false;                  ///< it takes only the `sampled_tokens`
  std::optional<Id> shared_weight{};        ///< of an earlier op
};

/// Adds the ops that have weights, and counts those weights and the model's FLOPs.
ROOFLINE_LAZY class BlockBuilder : public GraphBuilder<> {
 public:
  BlockBuilder(const PlanSetup& setup, const std::vector<Sequences>& of_batch)
      : GraphBuilder(setup, of_batch), m(setup.model.shape), device_(setup.device) {}

  const Transformer& m;
  Layer layer{};
  BlockCounts counts{};
  std::vector<Id> losses{};        ///< where the backward pass starts
  std::vector<Id> layer_ends{};    ///< for each layer, what it last adds to the residual stream
  std::vector<Id> block_inputs{};  ///< of each block after the first, in a graph of the whole model
  // What the embedding leaves for later blocks. A block that is built alone declares its own.
  std::optional<Id> embedding_table{};
  std::optional<Id> layer_inputs{};

  /// Whether one product stands for both weights.
  [[nodiscard]] bool joins(Projection one, Projection other) const {
    return have_one_format(one, other) && (profile.joins_projections || m.design.quirks.joins_projections);
  }
  [[nodiscard]] bool have_one_format(Projection one, Projection other) const {
    return !uses_checkpoint_formats(m, s) || stored_format(one) == stored_format(other);
  }

  /// Notes if a rank's `part` of a weight is uneven, or cuts through the weights that share a scale. Engines pad MXFP4.
  void check_split(std::string_view name, const WeightFormat& format, std::int64_t whole, std::int64_t part,
                   Split split) {
    constexpr std::int64_t block = 128;
    const std::int64_t group = split == Split::inputs ? std::max<std::int64_t>(format.group_size, 1) : 1;
    const std::int64_t unit = format.scaling == Scaling::block128 && bits(format.weight) < 16 ? block : group;
    if (whole % part != 0) {
      counts.split_fault = fail(ErrorCode::invalid_op, "the ranks cannot share ", name, " evenly");
    } else if (part < whole && part % unit != 0) {
      counts.split_fault = fail(ErrorCode::invalid_op, "a rank's part of ", name, " is ", part,
                                " wide, which is no multiple of the ", unit, " weights that share a scale");
    }
  }

  /// Parameters that are no GEMM's weights.
  void own(double whole_model, double here) {
    counts.parameters += whole_model;
    counts.dense.add({size_of(base), is_frozen() ? 0.0 : 1.0}, here);
  }
  void own(double on_every_rank) { own(on_every_rank, on_every_rank); }

  /// Takes the forward FLOPs of the whole model's micro-step. Each gradient costs as much again, and a frozen weight
  /// needs none.
  void count_flops(double masked, double unmasked, bool has_frozen_weight = false) {
    const double gradients = has_frozen_weight ? 1 : 2;
    const double passes = 1 + (trains ? gradients : 0);
    counts.flops += Flops(passes * masked);
    counts.unmasked_flops += Flops(passes * unmasked);
  }

  /// The result's `input` is always set.
  [[nodiscard]] WeightFormat format_of(Projection projection) const {
    if (!uses_checkpoint_formats(m, s)) {
      if (!is_in_a_layer(projection)) return {base, base};
      return {s.weight_dtype.value_or(s.dtype), s.dtype, s.scaling};
    }
    const std::vector<WeightFormat>& formats = m.design.quantisation.formats;
    const std::size_t index = stored_format(projection);
    if (index == 0) return {base, base};
    WeightFormat format = formats[index - 1];
    const bool is_chosen = trains || s.named.dtype || (s.dtype != base && s.dtype != formats.front().input);
    const bool can_run = format.input && computes_in(device_, *format.input);
    if (is_chosen || !can_run) format.input = is_chosen ? s.dtype : base;
    if (bits(*format.input) < bits(format.weight)) format.input = base;
    return format;
  }

  /// One weight of n x k with its bias and its scales, unless it has only one. Full training keeps it wide, and casts
  /// it for each product.
  [[nodiscard]] Holding holding_of(const WeightFormat& format, std::int64_t n, std::int64_t k, bool bias) const {
    const DType stored = trains && !is_frozen() ? base : format.weight;
    const double elements = real(n) * real(k);
    const double biases = bias ? real(n) : 0;
    const Scaling counted = format.scaling == Scaling::tensor ? Scaling::none : format.scaling;
    const Bytes scales = format.group_size > 0
                             ? Bytes(real(n) * real(ceil_div(k, format.group_size)) * format.group_bytes)
                             : scale_bytes(counted, Operand::weight, stored, real(n), k);
    const Bytes element = format.packed_bits > 0 ? Bytes(format.packed_bits / 8.0) : size_of(stored);
    return {elements * element + scales + biases * size_of(base), is_frozen() ? 0 : elements + biases};
  }

  /// Runs a Gemm or a GroupedGemm, after the cast that a narrow one needs. Without an engine, inference is its kernels
  /// alone, and so has no casts.
  template <class Product>
  Id product(const Linear& l, Product op, Id x) {
    const std::optional<Id> weight = trains && bits(*op.weight_dtype) < bits(op.dtype) ? widened(op) : l.shared_weight;
    Graph::Node node{{op, std::string(l.name)}};
    node.listed.conditions.timing = timing_of(s);
    if (op.dtype == base || trains || s.engine) {
      node.reads = {op.dtype == base ? x : narrowed(x, op.dtype, op.scaling, tensors_of(op).input)};
    } else {
      read_as(node, "other", x);
    }
    if (weight) read_as(node, "weight", *weight);
    return run(std::move(node));
  }

  /// Adds LoRA's two thin products to `y`, and their weights to `held`, once for each of `copies`.
  Id adapted(const Linear& l, Id x, Id y, double model_rows, Holding& held, double copies = 1) {
    if (!is_frozen() || !is_in_a_layer(l.projection)) return y;
    const std::int64_t rank = s.lora_rank;
    const double flops = 2 * model_rows * real(rank) * real(l.parts * l.in + l.out);
    count_flops(flops, flops);
    held.add({size_of(base), 1}, copies * real(rank) * real(l.parts * (cols_of(x) / shard(l.groups)) + cols_of(y)));

    const auto run_thin = [&](std::int64_t out, Id from, std::optional<Id> addend) {
      Gemm op{rows_of(from), out, cols_of(from)};
      op.dtype = base;
      op.accumulate = addend.has_value();
      Graph::Node node{{op, std::string(adapters_name)}};
      node.reads = {from};
      if (addend) read_as(node, "addend", *addend);
      const Id result = run(std::move(node));
      graph.tensors[last().reads.back()].needs_gradient = true;
      return result;
    };
    // Each part of a joined weight reads its own `rank` columns, so the second product is only that deep.
    const Id thin = part_of(run_thin(l.parts * rank, x, {}), rows_of(x), rank);
    return profile.fuses ? run_thin(cols_of(y), thin, y) : sum("adapters' sums", y, run_thin(cols_of(y), thin, {}));
  }

  Id linear(const Linear& l, Id x) {
    const WeightFormat format = format_of(l.projection);
    const std::int64_t n = l.local_out.value_or(l.split == Split::outputs ? shard(l.out) : l.out);
    const std::int64_t k = l.split == Split::inputs ? shard(l.in) : l.in;
    if (l.split == Split::inputs) check_split(l.name, format, l.in, k, l.split);
    if (l.is_sampled) x = part_of(x, sampled_tokens, k);
    Gemm op{rows_of(x), ceil_div(n, shard(l.groups)), k};
    op.batch = shard(l.groups);
    op.weight_dtype = format.weight;
    op.out_dtype = base;
    op.bias = l.bias;
    op.dtype = *format.input;
    op.group_size = format.group_size;
    if (format.group_size == 0) op.scaling = format.scaling;

    const double model_rows = l.is_sampled ? real(sampled_tokens) : real(tokens) * real(s.context_parallel);
    const double flops = 2 * model_rows * real(l.in) * real(l.out);
    count_flops(flops, flops, is_frozen());
    counts.parameters += (real(l.in) + (l.bias ? 1 : 0)) * real(l.out);
    counts.dense.add(holding_of(format, n, k, l.bias), 1);
    return adapted(l, x, shaped(product(l, op, x), op.m, n), model_rows, counts.dense);
  }

  /// Normalises each stretch of `length` columns. `weights` is 0 where the norm has none.
  Id normalise(std::string_view name, Id x, std::int64_t length, std::int64_t weights) {
    own(real(weights) * m.design.quirks.norm_vectors.value_or(m.norm == Norm::layer ? 2 : 1));
    const std::int64_t rows = nearest_integer(real(rows_of(x)) * real(cols_of(x) / length));
    const Op op = m.norm == Norm::layer ? Op(LayerNorm{rows, length, base}) : Op(RmsNorm{rows, length, base});
    return shaped(run(name, op, {x}), rows_of(x), cols_of(x));
  }
  Id normalise(std::string_view name, Id x) { return normalise(name, x, cols_of(x), cols_of(x)); }

 private:
  static bool is_in_a_layer(Projection projection) { return projection < Projection::head; }

  [[nodiscard]] std::size_t stored_format(Projection projection) const {
    if (is_in_a_layer(projection)) return layer.formats[static_cast<std::size_t>(projection)];
    return projection == Projection::head && !m.tied_embeddings ? m.design.quantisation.head : 0;
  }

  /// QLoRA has no kernel that multiplies by a narrow weight. It writes a wide copy for the forward pass, and another
  /// for the backward pass (arXiv:2305.14314). This makes `op` the product with that copy, which it returns.
  template <class Product>
  std::optional<Id> widened(Product& op) {
    const bool is_nf4 = op.weight_dtype == DType::int4;
    const Port stored = ports_of(op).operands[1];
    op.weight_dtype = op.dtype;
    op.scaling = Scaling::none;
    if constexpr (std::is_same_v<Product, Gemm>) op.group_size = 0;
    const Port wide = ports_of(op).operands[1];
    const double elements = wide.rows * wide.cols;
    const Bytes between_kernels(is_nf4 ? profile.nf4_temporary_bytes * elements : 0);
    Custom widening{elements, (stored.size + wide.size + between_kernels).value()};
    widening.matmul = false;
    widening.dtype = DType::fp32;
    const Id copy = run("widening weights", widening, {graph.resident("narrow weight", stored.size)});
    graph.tensors[copy] = tensor_for(wide, "widened weight");
    mildest_policies[copy] = Recompute::none;
    return copy;
  }

  Id narrowed(Id x, DType dtype, Scaling scaling, Bytes size) {
    Quantise op{rows_of(x), cols_of(x), base};
    op.out_dtype = dtype;
    op.scaling = scaling;
    const Id narrow = run("casts", op, {x});
    graph.tensors[narrow].size = size;
    last().listed.conditions.epilogue = !trains && profile.fuses_casts;
    if (trains && !profile.keeps_narrow_inputs) mildest_policies[narrow] = Recompute::none;
    return narrow;
  }

  const Device& device_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
