#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Arithmetic for each element. What is done once per row is left out.
struct RowFlops {
  double vector = 0;
  double sfu = 0;
};

/// The matrix that a backward pass reads beside the gradient.
enum class Keeps { nothing, input, result };

struct RowFormula {
  std::string_view kind;
  std::string_view summary;
  Sort sort;
  RowFlops forward;
  RowFlops backward;
  Keeps keeps = Keeps::input;
  double parameters = 0;  ///< vectors of `cols` elements: a weight, and perhaps a bias
};

// docs/ops.md spells out the expression behind each count.
namespace formulas {

// clang-format off
inline constexpr RowFormula
    layernorm{"layernorm", "layer normalisation with weight and bias", Sort::layernorm, {7}, {13}, Keeps::input, 2},
    rmsnorm{"rmsnorm", "root-mean-square normalisation with weight", Sort::rmsnorm, {4}, {9}, Keeps::input, 1},
    softmax{"softmax", "softmax along each row", Sort::softmax, {4, 1}, {4}, Keeps::result},
    cross_entropy{"cross_entropy", "loss of each row of logits against its label", Sort::loss, {3, 1}, {2, 1}},
    reduce{"reduce", "sum, mean or maximum of each row", Sort::reduction, {1}, {}, Keeps::nothing},
    relu{"relu", "max(x, 0)", Sort::elementwise, {1}, {1}, Keeps::result},
    gelu{"gelu", "GELU, tanh form", Sort::activation, {7, 1}, {16, 1}},
    silu{"silu", "x sigmoid(x)", Sort::activation, {3, 1}, {8, 1}},
    tanh{"tanh", "hyperbolic tangent", Sort::elementwise, {0, 1}, {3}, Keeps::result},
    sigmoid{"sigmoid", "logistic function", Sort::elementwise, {3, 1}, {3}, Keeps::result},
    dropout{"dropout", "random mask and rescale", Sort::dropout, {2}, {2}, Keeps::nothing},
    copy{"copy", "copy of a tensor", Sort::elementwise, {}, {}, Keeps::nothing},
    swiglu{"swiglu", "silu(gate) x up; reads rows x 2 cols", Sort::gated, {4, 1}, {11, 1}},
    geglu{"geglu", "gelu(gate) x up; reads rows x 2 cols", Sort::gated, {8, 1}, {19, 1}};
// clang-format on

}  // namespace formulas

constexpr Ports row_ports(const RowFormula& formula, double rows, double cols, DType dtype) {
  const Sort sort = formula.sort;
  const auto kept_if = [&](Keeps matrix) { return formula.keeps == matrix ? Kept::always : Kept::never; };
  const auto input = [&](std::string_view name) { return port(name, rows, cols, dtype).with(kept_if(Keeps::input)); };
  const Port result = port("result", rows, collapses_rows(sort) ? 1 : cols, sort == Sort::loss ? DType::fp32 : dtype)
                          .with(kept_if(Keeps::result));
  if (sort == Sort::gated) return {{input("gate"), input("up")}, result};
  if (sort == Sort::loss) return {{input("logits").with(Match::rows), index_port("labels", rows)}, result};
  if (formula.kind == formulas::copy.kind) return {{input("input").with(Match::bytes)}, result};
  return {{input("input").with(is_pointwise(sort) ? Match::elements : Match::rows),
           port("weight", 1, cols, dtype).with(Supply::parameter).with(Kept::always).only_if(formula.parameters >= 1),
           port("bias", 1, cols, dtype).with(Supply::parameter).only_if(formula.parameters >= 2)},
          result};
}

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
      field_table(field("rows", &Op::rows, "rows, such as tokens"), field("cols", &Op::cols, "elements of a row"),
                  dtype_field<Op>, backward_field<Op>);

  static constexpr Tensors tensors(const Op& op) {
    constexpr Sort sort = Formula.sort;
    constexpr double matrices_in = sort == Sort::gated ? 2 : 1;
    constexpr double matrices = matrices_in + (collapses_rows(sort) ? 0 : 1);
    const Bytes row = real(op.cols) * size_of(op.dtype);
    const Bytes in = matrices_in * real(op.rows) * row;
    // A loss is in fp32, and its labels are 64-bit.
    const Bytes out = real(op.rows) * (sort == Sort::loss        ? Bytes(4)
                                       : sort == Sort::reduction ? size_of(op.dtype)
                                                                 : row);
    const Bytes labels(sort == Sort::loss ? 8 * real(op.rows) : 0);
    const Bytes parameters = Formula.parameters * row;
    if (!op.backward) return {sort, in, out, parameters, labels, {}, {}, {op.rows, op.cols}};

    // It reads the weight but no bias, and writes the gradients of both.
    const double kept = Formula.keeps == Keeps::nothing ? 0 : 1;
    return {sort,
            out,
            in,
            std::min(parameters, row),
            labels + kept * in,
            parameters,
            {},
            {op.rows, op.cols, (matrices + kept * matrices_in) / matrices}};
  }

  static constexpr Ports ports(const Op& op) { return row_ports(Formula, real(op.rows), real(op.cols), op.dtype); }

  static constexpr Work count(const Op& op) {
    const Flops each(real(op.rows) * real(op.cols));
    if (each == Flops()) return no_work(op.dtype);
    const RowFlops& flops = op.backward ? Formula.backward : Formula.forward;
    return work_of(op.dtype, {Flops(), flops.vector * each, flops.sfu * each}, tensors(op));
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

ROOFLINE_END_NAMESPACE
