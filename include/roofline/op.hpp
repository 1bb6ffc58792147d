#pragma once

#include <roofline/ops/adamw.hpp>
#include <roofline/ops/attention.hpp>
#include <roofline/ops/batchnorm.hpp>
#include <roofline/ops/binary.hpp>
#include <roofline/ops/collective.hpp>
#include <roofline/ops/conv.hpp>
#include <roofline/ops/custom.hpp>
#include <roofline/ops/embedding.hpp>
#include <roofline/ops/gemm.hpp>
#include <roofline/ops/rope.hpp>
#include <roofline/ops/rowwise.hpp>
#include <variant>

namespace roofline {
namespace detail {

/// The only list of ops.
using OpVariant = std::variant<Work, Gemm, Attention, Conv, LayerNorm, RmsNorm, BatchNorm, Softmax, CrossEntropy, Relu,
                               Gelu, Silu, Tanh, Sigmoid, SwiGlu, GeGlu, Add, Mul, Dropout, Copy, Reduce, Embedding,
                               Rope, AdamW, Custom, AllReduce, AllGather, ReduceScatter, AllToAll>;

template <class T>
using IfOp = decltype(Describe<T>::fields);

struct OpAccess;

}  // namespace detail

/// Any built-in op, or a Work of your own, so that one list can hold both.
class Op {
 public:
  constexpr Op() = default;
  template <class T, class = detail::IfOp<T>>
  constexpr Op(const T& op) : op_(op) {}

  /// The name that files and the CLI use, such as "gemm".
  [[nodiscard]] constexpr std::string_view kind() const {
    return std::visit([](const auto& op) { return detail::Describe<std::decay_t<decltype(op)>>::kind; }, op_);
  }

  /// The op's fields if it is a T, else null.
  template <class T>
  [[nodiscard]] constexpr const T* get_if() const {
    return std::holds_alternative<T>(op_) ? &std::get<T>(op_) : nullptr;
  }

 private:
  friend struct detail::OpAccess;
  detail::OpVariant op_;
};

namespace detail {

struct OpAccess {
  static constexpr const OpVariant& variant(const Op& op) { return op.op_; }
  static constexpr OpVariant& variant(Op& op) { return op.op_; }
};

/// Calls the visitor with the op's own struct.
template <class AnyOp, class Visitor>
constexpr decltype(auto) visit_op(AnyOp& op, Visitor&& visitor) {
  if constexpr (std::is_same_v<std::remove_const_t<AnyOp>, Op>) {
    return std::visit(std::forward<Visitor>(visitor), OpAccess::variant(op));
  } else {
    return visitor(op);
  }
}

template <class T>
constexpr Work count(const T& valid_op) {
  return Describe<T>::count(valid_op);
}

}  // namespace detail

/// The arithmetic and the unavoidable traffic of an op: each operand read once, each result written
/// once. An op with a size of zero has none. `AnyOp` is `Op`, `Work` or one of the op structs.
template <class AnyOp>
constexpr Result<Work> work(const AnyOp& op) {
  return detail::visit_op(op, [](const auto& each) {
    return detail::if_valid(each, [](const auto& valid) -> Result<Work> { return detail::count(valid); });
  });
}

}  // namespace roofline
