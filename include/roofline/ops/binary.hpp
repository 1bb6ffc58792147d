#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE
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
  static constexpr auto fields =
      field_table(field("rows", &Op::rows, "rows of the output"), field("cols", &Op::cols, "columns of the output"),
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

  /// The stored elements of the larger and of the smaller operand.
  static constexpr std::pair<double, double> operands(const Op& op) {
    const double outputs = real(op.rows) * real(op.cols);
    const double lhs = op.lhs_elements ? real(*op.lhs_elements) : outputs;
    const double rhs = op.rhs_elements ? real(*op.rhs_elements) : outputs;
    return {std::max(lhs, rhs), std::min(lhs, rhs)};
  }

  static constexpr Tensors tensors(const Op& op) {
    const Bytes element = size_of(op.dtype);
    const Bytes result = real(op.rows) * real(op.cols) * element;
    const Bytes larger = operands(op).first * element;
    const Bytes smaller = operands(op).second * element;
    Tensors t{op.lhs_elements || op.rhs_elements ? Sort::broadcast : Sort::elementwise, op.backward ? result : larger,
              op.backward ? larger : result};
    (op.backward ? t.other_outputs : t.other_inputs) = smaller;
    // Each gradient of a product needs the other operand. A constant has no gradient.
    if (op.backward && multiplies && smaller > Bytes()) t.other_inputs = larger + smaller;
    t.rows = {op.rows, op.cols};
    return t;
  }

  /// Both operands are optional, so that a broadcast one may come first or second.
  static constexpr Ports ports(const Op& op) {
    const auto operand = [&](std::string_view name, std::optional<std::int64_t> stored) {
      const Port whole = port(name, real(op.rows), real(op.cols), op.dtype);
      const Port own = stored ? port(name, 1, real(*stored), op.dtype) : whole;
      return own.with(Supply::optional)
          .with(multiplies ? Kept::for_partner : Kept::never)
          .passing_gradient(!multiplies && own.size == whole.size);
    };
    return {{operand("lhs", op.lhs_elements), operand("rhs", op.rhs_elements)},
            port("result", real(op.rows), real(op.cols), op.dtype)};
  }

  static constexpr Work count(const Op& op) {
    const double outputs = real(op.rows) * real(op.cols);
    if (outputs == 0) return no_work(op.dtype);
    // A broadcast operand's gradient is a sum.
    const auto gradient = [&](double stored) {
      return stored == 0 ? 0 : outputs - stored + (multiplies ? outputs : 0);
    };
    const double flops = op.backward ? gradient(operands(op).first) + gradient(operands(op).second) : outputs;
    return work_of(op.dtype, {Flops(), Flops(flops)}, tensors(op));
  }
};

}  // namespace detail

/// Each of these is a struct of `rows`, `cols`, `dtype`, `backward`, `lhs_elements` and `rhs_elements`.
using Add = detail::Binary<detail::Operator::add>;
using Mul = detail::Binary<detail::Operator::mul>;

ROOFLINE_END_NAMESPACE
