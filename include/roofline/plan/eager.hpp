#pragma once

// The kernels that eager PyTorch runs for one function of a model, as Hugging Face's transformers writes it, and those
// that autograd derives from them. tests/python/test_routes.py compares them with a live model's.

#include <map>
#include <roofline/plan/kernel_writer.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class EagerFunctions {
 public:
  EagerFunctions(KernelWriter<>& writer, const Design& design) : w_(writer), design_(design) {
    for (const Graph::Node& node : w_.graph.nodes) {
      if (node.pass != Graph::Pass::forward || node.writes.size() < 2) continue;
      for (const Id piece : node.writes)
        split_.insert(split_.end(), {piece, w_.graph.tensors[piece].gradient.value_or(piece)});
    }
  }

  /// Each writes the kernels for the writer's node, in that node's direction.
  void write(const RmsNorm& op) { op.backward ? norm_backward(op) : norm(op); }
  void write(const Rope& op) { op.backward ? rotary_backward(op) : rotary(op); }
  void write(const SwiGlu& op) { gated<Silu>(op); }
  void write(const GeGlu& op) { gated<Gelu>(op); }
  void write(const Gelu& op) { op.backward ? formula_gelu_backward(op) : formula_gelu(op); }
  void write(const CrossEntropy& op) { op.backward ? loss_backward(op) : loss(op); }

  /// The gradient of a table is dense, so all of it is written.
  void write(const Embedding& op) {
    if (!op.backward) return w_.nodes.add(w_.node());
    const Bytes rows = w_.graph.tensors[gradient()].size;
    w_.stream("embedding_dense_backward", gradient(), w_.gradient_of(1), rows + w_.graph.tensors[read(0)].size);
  }

  /// Before a product's backward pass, autograd joins the gradients of its split results, and sums them for a bias.
  void prepare_gradients(Graph::Node& product) {
    const Gemm* gemm = product.listed.op.get_if<Gemm>();
    if (gemm == nullptr && product.listed.op.get_if<GroupedGemm>() == nullptr) return;
    const Port whole = ports_of(product.listed.op).result;
    const std::int64_t rows = nearest_integer(whole.rows);
    const std::int64_t cols = nearest_integer(whole.cols);
    const auto is_piece = [&](Id tensor) { return contains(split_, tensor); };
    const std::vector<Id> pieces(product.reads.begin(),
                                 std::find_if_not(product.reads.begin(), product.reads.end(), is_piece));
    if (pieces.size() > 1) {
      product.reads.erase(product.reads.begin() + 1,
                          product.reads.begin() + static_cast<std::ptrdiff_t>(pieces.size()));
      product.reads.front() =
          w_.kernel("cat", Copy{rows, cols, whole.dtype}, pieces, w_.matrix(rows, cols, whole.dtype));
    }
    if (gemm == nullptr || !gemm->bias) return;
    product.reads.push_back(
        w_.kernel("sum", Reduce{cols, rows, whole.dtype}, {product.reads.front()}, w_.matrix(1, cols, whole.dtype)));
    Gemm without_bias = *gemm;
    without_bias.bias = false;
    product.listed.op = without_bias;
  }

 private:
  static DType widened(DType dtype) { return bits(dtype) < 32 ? DType::fp32 : dtype; }

  [[nodiscard]] Id read(std::size_t position) const { return w_.forward().reads[position]; }
  [[nodiscard]] Id result() const { return w_.node().writes.front(); }
  [[nodiscard]] Id gradient() const { return w_.node().reads.front(); }
  std::array<Id, 4>& saved() { return saved_[w_.forward().writes.front()]; }

  /// The tensor as rows of this length. It may come from an op that gave it another shape.
  Id in_rows(Id tensor, std::int64_t rows, std::int64_t cols) {
    const Graph::Shape shape{rows, cols};
    return w_.graph.tensors[tensor].shape == shape ? tensor
                                                   : w_.graph.view(w_.graph.tensors[tensor].name, tensor, shape);
  }

  void norm(const RmsNorm& op) {
    const DType wide = widened(op.dtype);
    const Id x = w_.cast(in_rows(read(0), op.rows, op.cols), wide);
    const Id mean = w_.kernel("mean", Reduce{op.rows, op.cols, wide}, {w_.map("pow", x)}, w_.matrix(op.rows, 1, wide));
    const Id scale = w_.map("rsqrt", w_.map<Add>("add", mean));
    Id normed = w_.combine("mul", x, scale);
    Id weight = read(1);
    if (design_.quirks.weighs_norms_in_fp32 && wide != op.dtype) {
      weight = w_.map<Add>("add", w_.cast(weight, wide));
      w_.cast(w_.combine("mul", normed, weight), op.dtype, result());
    } else {
      normed = w_.cast(normed, op.dtype);
      w_.combine("mul", normed, weight, result());
    }
    saved() = {x, scale, normed, weight};
  }

  void norm_backward(const RmsNorm& op) {
    const auto [x, scale, normed, weight] = saved();
    const DType wide = widened(op.dtype);
    const DType weighted_in = *w_.graph.tensors[normed].dtype;
    const Id incoming = w_.cast(in_rows(gradient(), op.rows, op.cols), weighted_in);
    const Id for_input = w_.gradient_of(0);
    const Id unweighted = for_input == no_id ? no_id : w_.combine("mul", incoming, weight);
    if (const Id for_weight = w_.gradient_of(1); for_weight != no_id) {
      const Id terms = w_.combine("mul", incoming, normed);
      w_.kernel("sum", Reduce{op.cols, op.rows, weighted_in}, {terms}, for_weight);
    }
    if (for_input == no_id) return;
    const Id of_normed = w_.cast(unweighted, wide);
    const Id products = w_.combine("mul", of_normed, x);
    const Id direct = w_.combine("mul", of_normed, scale);
    const Id of_scale = w_.kernel("sum", Reduce{op.rows, op.cols, wide}, {products}, w_.matrix(op.rows, 1, wide));
    const Id cubed = w_.map("pow", scale);
    const Id of_squares = w_.map("div", w_.combine("mul", w_.map("mul", of_scale), cubed));
    const Id twice_x = w_.map("mul", w_.map("pow", x));
    const Id through_scale = w_.strided().combine("mul", twice_x, of_squares);
    w_.cast(w_.combine<Add>("add", direct, through_scale, wide == op.dtype ? for_input : no_id), op.dtype, for_input);
  }

  static std::int64_t rows_in(const Rope& op) {
    return nearest_integer(real(op.batch) * real(op.tokens) * real(op.heads));
  }

  [[nodiscard]] std::int64_t rotated_in(const Rope& op) const {
    return std::min(std::max<std::int64_t>(design_.quirks.rotated_dim.value_or(op.head_dim), 2), op.head_dim);
  }

  /// x cos + cat(-second half, first half) sin. The heads are transposed in front of the tokens.
  void rotary(const Rope& op) {
    const std::int64_t rows = rows_in(op);
    const std::int64_t cols = rotated_in(op);
    const Id heads = in_rows(read(0), rows, op.head_dim);
    const Id x = columns_of(heads, cols);
    const Bytes part_of_table = w_.graph.tensors[read(1)].size * (real(cols) / real(op.head_dim));
    const Id angles = saved().front() = x == heads ? read(1) : w_.graph.slice("angles", read(1), part_of_table);
    const Id straight = w_.strided().combine("mul", x, angles);
    const Id negated = w_.strided().map("neg", columns_of(x, cols / 2));
    const Id turned = w_.kernel("cat", Copy{rows, cols, op.dtype}, {negated, columns_of(x, cols - cols / 2)},
                                w_.matrix(rows, cols, op.dtype));
    const Id crossed = w_.combine("mul", turned, angles);
    const Id rotated = w_.strided().combine<Add>("add", straight, crossed, x == heads ? result() : no_id);
    if (x != heads)
      w_.kernel("cat", Copy{rows, op.head_dim, op.dtype}, {rotated, columns_of(heads, op.head_dim - cols)}, result());
  }

  void rotary_backward(const Rope& op) {
    const std::int64_t rows = rows_in(op);
    const std::int64_t cols = rotated_in(op);
    const Id heads = in_rows(gradient(), rows, op.head_dim);
    const Id incoming = columns_of(heads, cols);
    const Id angles = saved().front();
    const Id turned = w_.strided().combine("mul", incoming, angles);
    const Id second = w_.strided().map("neg", columns_of(turned, cols / 2));
    const Id crossed = join_gradients(second, columns_of(turned, cols - cols / 2));
    const Id straight = w_.strided().combine("mul", incoming, angles);
    Id sum = w_.strided(incoming == heads).combine<Add>("add", crossed, straight);
    if (incoming != heads) sum = join_gradients(sum, columns_of(heads, op.head_dim - cols));
    // The heads go back behind the tokens.
    w_.strided().kernel("clone", Copy{rows, op.head_dim, op.dtype}, {sum}, w_.gradient_of(0));
  }

  /// Of two slices of a tensor: autograd pads each with zeros, and adds them.
  Id join_gradients(Id computed, Id sliced) {
    const Graph::Tensor part = w_.graph.tensors[computed];
    const std::int64_t cols = part.shape.back() + w_.graph.tensors[sliced].shape.back();
    const auto in_zeros = [&](Id x) {
      const Id whole = w_.matrix(part.shape.front(), cols, *part.dtype);
      return w_.strided().stream("slice_backward", x, whole, w_.graph.tensors[x].size);
    };
    const Id first = in_zeros(computed);
    const Id second = in_zeros(sliced);
    return w_.combine<Add>("add", first, second);
  }

  Id columns_of(Id x, std::int64_t cols) {
    if (cols == w_.graph.tensors[x].shape.back()) return x;
    const Graph::Tensor whole = w_.graph.tensors[x];
    const Id part = w_.graph.slice(whole.name, x, real(whole.shape.front()) * real(cols) * size_of(*whole.dtype));
    w_.graph.tensors[part].shape = {whole.shape.front(), cols};
    return part;
  }

  template <class Activation, class Gated>
  void gated(const Gated& op) {
    const Activation activation{op.rows, op.cols, op.dtype, op.backward};
    const std::string name(Describe<Activation>::kind);
    Id& activated = saved().front();
    const bool is_split = contains(split_, read(0));
    if (!op.backward) {
      activated = w_.strided(is_split).kernel(name, activation, {read(0)}, w_.matrix(op.rows, op.cols, op.dtype));
      w_.strided(is_split).combine("mul", activated, read(1), result());
      return;
    }
    if (w_.gradient_of(1) != no_id) w_.combine("mul", activated, gradient(), w_.gradient_of(1));
    if (w_.gradient_of(0) == no_id) return;
    const Id of_activated = w_.strided(is_split).combine("mul", read(1), gradient());
    w_.strided(is_split).kernel(name + "_backward", activation, {of_activated, read(0)}, w_.gradient_of(0));
  }

  /// 0.5 x (1 + tanh(a (x + b x^3))).
  void formula_gelu(const Gelu& op) {
    const Id halved = w_.map("mul", read(0));
    const Id inner = w_.map("mul", w_.combine<Add>("add", read(0), w_.map("mul", w_.map("pow", read(0)))));
    const Id tanh = w_.kernel("tanh", Tanh{op.rows, op.cols, op.dtype}, {inner}, w_.matrix(op.rows, op.cols, op.dtype));
    const Id gate = w_.map<Add>("add", tanh);
    w_.combine("mul", halved, gate, result());
    saved() = {halved, tanh, gate};
  }

  void formula_gelu_backward(const Gelu& op) {
    const std::array<Id, 4> kept = saved();
    const Id of_gate = w_.combine("mul", kept[0], gradient());
    const Id of_halved = w_.combine("mul", kept[2], gradient());
    const Id of_inner = w_.map("mul", w_.kernel("tanh_backward", Tanh{op.rows, op.cols, op.dtype, true},
                                                {of_gate, kept[1]}, w_.matrix(op.rows, op.cols, op.dtype)));
    const Id of_cube = w_.map("mul", of_inner);
    const Id sum = w_.combine<Add>("add", of_inner, w_.combine("mul", of_cube, w_.map("mul", w_.map("pow", read(0)))));
    w_.combine<Add>("add", sum, w_.map("mul", of_halved), w_.gradient_of(0));
  }

  void loss(const CrossEntropy& op) {
    const DType wide = widened(op.dtype);
    const Id logits = w_.cast(read(0), wide);
    const Id logarithms =
        w_.kernel("_log_softmax", Softmax{op.rows, op.cols, wide}, {logits}, w_.matrix(op.rows, op.cols, wide));
    Custom picking{0, (w_.graph.tensors[read(1)].size + w_.graph.tensors[result()].size).value()};
    picking.matmul = false;
    picking.dtype = DType::fp32;
    w_.kernel("nll_loss_forward", picking, {logarithms, read(1)}, result());
    saved().front() = logarithms;
  }

  void loss_backward(const CrossEntropy& op) {
    const DType wide = widened(op.dtype);
    const Id for_logits = w_.gradient_of(0);
    const Id picked = w_.stream("nll_loss_backward", gradient(), w_.matrix(op.rows, op.cols, wide));
    const Id of_wide =
        w_.kernel("_log_softmax_backward_data", Softmax{op.rows, op.cols, wide, true}, {picked, saved().front()},
                  wide == op.dtype ? for_logits : w_.matrix(op.rows, op.cols, wide));
    w_.cast(of_wide, op.dtype, for_logits);
  }

  KernelWriter<>& w_;
  const Design& design_;
  std::map<Id, std::array<Id, 4>> saved_;  ///< for the backward pass, by the function's result
  std::vector<Id> split_;                  ///< each is some of the columns of one op's result, or their gradient
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
