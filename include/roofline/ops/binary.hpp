#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {
namespace detail {

enum class Operator { add, mul };

template <Operator Which>
struct Binary {
  std::int64_t rows = required;
  std::int64_t cols = required;
  DType dtype = DType::bf16;
  bool backward = false;
  std::optional<std::int64_t> lhs_elements{};
  std::optional<std::int64_t> rhs_elements{};
};

template <Operator Which>
struct Describe<Binary<Which>> {
  using Op = Binary<Which>;
  static constexpr bool multiplies = Which == Operator::mul;
  static constexpr std::string_view kind = multiplies ? "mul" : "add";
  static constexpr std::string_view summary = multiplies ? "elementwise product" : "elementwise sum";
  static constexpr auto fields = std::make_tuple(
      field("rows", &Op::rows, "rows of the output"), field("cols", &Op::cols, "columns of the output"),
      dtype_field<Op>, backward_field<Op>,
      field("lhs_elements", &Op::lhs_elements, "stored elements of the first operand, if it is broadcast"),
      field("rhs_elements", &Op::rhs_elements, "stored elements of the second operand; 0 for a constant"));

  static constexpr Text<119> conflict(const Op& op) {
    const double outputs = real(op.rows) * real(op.cols);
    const auto too_large = [&](std::optional<std::int64_t> stored) {
      return outputs > 0 && real(stored.value_or(0)) > outputs;
    };
    if (too_large(op.lhs_elements)) return reason("lhs_elements (", *op.lhs_elements, ") exceeds rows x cols");
    if (too_large(op.rhs_elements)) return reason("rhs_elements (", *op.rhs_elements, ") exceeds rows x cols");
    return {};
  }

  static constexpr Work count(const Op& op) {
    Work work = no_work(op.dtype);
    const double outputs = real(op.rows) * real(op.cols);
    if (outputs == 0) return work;

    const double lhs = op.lhs_elements ? real(*op.lhs_elements) : outputs;
    const double rhs = op.rhs_elements ? real(*op.rhs_elements) : outputs;
    work.stream((lhs + rhs + outputs) * size_of(op.dtype));  // backward: dY in, both gradients out
    if (!op.backward) {
      work.flops[Pipe::vector] = Flops(outputs);
      return work;
    }

    // A broadcast operand's gradient is a sum; a product's gradient needs the other operand.
    const auto gradient = [&](double stored, double other) {
      if (stored == 0) return;
      work.flops[Pipe::vector] += Flops(outputs - stored + (multiplies ? outputs : 0));
      if (multiplies) work.stream(other * size_of(op.dtype));
    };
    gradient(lhs, rhs);
    gradient(rhs, lhs);
    return work;
  }
};

}  // namespace detail

/// Each of these is a struct of `rows`, `cols`, `dtype`, `backward`, `lhs_elements` and `rhs_elements`.
using Add = detail::Binary<detail::Operator::add>;
using Mul = detail::Binary<detail::Operator::mul>;

}  // namespace roofline
