#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {
namespace detail {

/// The cost of one pass of a row-wise op. Arithmetic that is done once per row is left out.
struct RowPass {
  double vector_flops = 0;  ///< per element
  double sfu_flops = 0;     ///< per element
  double matrices = 0;      ///< rows x cols tensors read or written
  double row_vectors = 0;   ///< tensors of `cols` elements: weights, biases and their gradients
  double col_vectors = 0;   ///< tensors of `rows` elements
  double row_bytes = 0;     ///< further bytes per row, whatever the dtype

  [[nodiscard]] constexpr RowPass flops(double vector, double sfu = 0) const {
    return {vector, sfu, matrices, row_vectors, col_vectors, row_bytes};
  }
  [[nodiscard]] constexpr RowPass parameters(double count) const {
    return {vector_flops, sfu_flops, matrices, count, col_vectors, row_bytes};
  }
  [[nodiscard]] constexpr RowPass per_row(double elements, double bytes = 0) const {
    return {vector_flops, sfu_flops, matrices, row_vectors, elements, bytes};
  }
};

constexpr RowPass moves(double matrices) { return {0, 0, matrices}; }

struct RowFormula {
  std::string_view kind;
  std::string_view summary;
  RowPass forward;
  RowPass backward;
};

// docs/ops.md spells out the expression behind each count.
namespace formulas {
inline constexpr RowFormula layernorm{"layernorm", "layer normalisation with weight and bias",
                                      moves(2).parameters(2).flops(7), moves(3).parameters(3).flops(13)};
inline constexpr RowFormula rmsnorm{"rmsnorm", "root-mean-square normalisation with weight",
                                    moves(2).parameters(1).flops(4), moves(3).parameters(2).flops(9)};
inline constexpr RowFormula softmax{"softmax", "softmax along each row", moves(2).flops(4, 1), moves(3).flops(4)};
inline constexpr RowFormula cross_entropy{"cross_entropy", "loss of each row of logits against its label",
                                          moves(1).per_row(0, 12).flops(3, 1), moves(2).per_row(0, 12).flops(2, 1)};
inline constexpr RowFormula reduce{"reduce", "sum, mean or maximum of each row", moves(1).per_row(1).flops(1),
                                   moves(1).per_row(1)};
inline constexpr RowFormula relu{"relu", "max(x, 0)", moves(2).flops(1), moves(3).flops(1)};
inline constexpr RowFormula gelu{"gelu", "GELU, tanh form", moves(2).flops(7, 1), moves(3).flops(16, 1)};
inline constexpr RowFormula silu{"silu", "x sigmoid(x)", moves(2).flops(3, 1), moves(3).flops(8, 1)};
inline constexpr RowFormula tanh{"tanh", "hyperbolic tangent", moves(2).flops(0, 1), moves(3).flops(3)};
inline constexpr RowFormula sigmoid{"sigmoid", "logistic function", moves(2).flops(3, 1), moves(3).flops(3)};
inline constexpr RowFormula dropout{"dropout", "random mask and rescale", moves(2).flops(2), moves(2).flops(2)};
inline constexpr RowFormula copy{"copy", "copy of a tensor", moves(2), moves(2)};
inline constexpr RowFormula swiglu{"swiglu", "silu(gate) x up; reads rows x 2 cols", moves(3).flops(4, 1),
                                   moves(5).flops(11, 1)};
inline constexpr RowFormula geglu{"geglu", "gelu(gate) x up; reads rows x 2 cols", moves(3).flops(8, 1),
                                  moves(5).flops(19, 1)};
}  // namespace formulas

template <const RowFormula& Formula>
struct Rowwise {
  std::int64_t rows = required;
  std::int64_t cols = required;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <const RowFormula& Formula>
struct Describe<Rowwise<Formula>> {
  using Op = Rowwise<Formula>;
  static constexpr std::string_view kind = Formula.kind;
  static constexpr std::string_view summary = Formula.summary;
  static constexpr auto fields =
      std::make_tuple(field("rows", &Op::rows, "rows, such as tokens"), field("cols", &Op::cols, "elements of a row"),
                      dtype_field<Op>, backward_field<Op>);

  static constexpr Work count(const Op& op) {
    Work work = no_work(op.dtype);
    const double rows = real(op.rows);
    const double cols = real(op.cols);
    if (rows * cols == 0) return work;

    const RowPass& pass = op.backward ? Formula.backward : Formula.forward;
    work.flops[Pipe::vector] = Flops(pass.vector_flops * rows * cols);
    work.flops[Pipe::sfu] = Flops(pass.sfu_flops * rows * cols);
    const double elements = pass.matrices * rows * cols + pass.row_vectors * cols + pass.col_vectors * rows;
    work.stream(elements * size_of(op.dtype) + Bytes(pass.row_bytes * rows));
    return work;
  }
};

}  // namespace detail

/// Each of these is a struct of `rows`, `cols`, `dtype` and `backward`.
using LayerNorm = detail::Rowwise<detail::formulas::layernorm>;
using RmsNorm = detail::Rowwise<detail::formulas::rmsnorm>;
using Softmax = detail::Rowwise<detail::formulas::softmax>;
using CrossEntropy = detail::Rowwise<detail::formulas::cross_entropy>;
using Reduce = detail::Rowwise<detail::formulas::reduce>;
using Relu = detail::Rowwise<detail::formulas::relu>;
using Gelu = detail::Rowwise<detail::formulas::gelu>;
using Silu = detail::Rowwise<detail::formulas::silu>;
using Tanh = detail::Rowwise<detail::formulas::tanh>;
using Sigmoid = detail::Rowwise<detail::formulas::sigmoid>;
using Dropout = detail::Rowwise<detail::formulas::dropout>;
using Copy = detail::Rowwise<detail::formulas::copy>;
using SwiGlu = detail::Rowwise<detail::formulas::swiglu>;
using GeGlu = detail::Rowwise<detail::formulas::geglu>;

}  // namespace roofline
