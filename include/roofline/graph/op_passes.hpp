#pragma once

// One op in its other passes.

#include <roofline/op.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T, class = void>
inline constexpr bool can_skip_gradients = false;
template <class T>
inline constexpr bool can_skip_gradients<T, std::void_t<decltype(T::input_grad)>> = true;

template <class T, class = void>
inline constexpr bool can_have_bias = false;
template <class T>
inline constexpr bool can_have_bias<T, std::void_t<decltype(T::bias)>> = true;

/// For each operand, whether its gradient is wanted; absent if the op was given no tensor for it.
using WantedGradients = std::array<std::optional<bool>, Ports::most_operands>;

/// A product's operands are its input, its weight, its bias and what it adds to. An op that gives only its totals is
/// taken to cost twice as much backward.
ROOFLINE_LAZY Op backward_op(const Op& forward, const WantedGradients& wanted) {
  return visit_op(forward, [&](auto op) -> Op {
    using T = decltype(op);
    if constexpr (can_skip_gradients<T>) {
      op.input_grad = wanted[0].value_or(false);
      op.weight_grad = wanted[1].value_or(false);
    }
    if constexpr (can_have_bias<T>) op.bias = wanted[2].value_or(false);
    if constexpr (std::is_same_v<T, Gemm>) op.accumulate = op.accumulate && !wanted[3].has_value();
    if constexpr (std::is_same_v<T, Work>) {
      for (const Pipe pipe : all<Pipe>()) op.flops[pipe] += op.flops[pipe];
      for (const Level level : all<Level>()) op.bytes[level] += op.bytes[level];
    } else {
      if constexpr (std::is_same_v<T, Custom>) {
        for (double* count : {&op.flops, &op.bytes, &op.sfu_flops, &op.l2_bytes}) *count *= 2;
      }
      op.backward = true;
    }
    return op;
  });
}

/// `changed` in the direction of `other`, and with the gradients that it finds.
ROOFLINE_LAZY Op in_pass_of(const Op& changed, const Op& other) {
  return visit_op(changed, [&](auto op) -> Op {
    using T = decltype(op);
    if constexpr (!std::is_same_v<T, Work>) {
      const T& model = *other.get_if<T>();
      op.backward = model.backward;
      if constexpr (can_skip_gradients<T>) op.input_grad = model.input_grad;
      if constexpr (can_skip_gradients<T>) op.weight_grad = model.weight_grad;
      if constexpr (can_have_bias<T>) op.bias = model.bias;
      if constexpr (std::is_same_v<T, Gemm>) op.accumulate = model.accumulate;
    }
    return op;
  });
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
