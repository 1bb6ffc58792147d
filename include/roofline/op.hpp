#pragma once

#include <roofline/detail/prologue.hpp>

#include <roofline/ops/adamw.hpp>
#include <roofline/ops/attention.hpp>
#include <roofline/ops/batchnorm.hpp>
#include <roofline/ops/binary.hpp>
#include <roofline/ops/collective.hpp>
#include <roofline/ops/conv.hpp>
#include <roofline/ops/custom.hpp>
#include <roofline/ops/embedding.hpp>
#include <roofline/ops/gemm.hpp>
#include <roofline/ops/grouped_gemm.hpp>
#include <roofline/ops/identity.hpp>
#include <roofline/ops/indexed.hpp>
#include <roofline/ops/moe.hpp>
#include <roofline/ops/quantise.hpp>
#include <roofline/ops/rope.hpp>
#include <roofline/ops/rowwise.hpp>
#include <roofline/ops/scan.hpp>
#include <variant>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The only list of ops.
using OpVariant =
    std::variant<Work, Gemm, Attention, Conv, LayerNorm, RmsNorm, BatchNorm, Softmax, CrossEntropy, Relu, Gelu, Silu,
                 Tanh, Sigmoid, SwiGlu, GeGlu, Add, Mul, Dropout, Copy, Reduce, Embedding, Rope, AdamW, Custom,
                 AllReduce, AllGather, ReduceScatter, AllToAll, GroupedGemm, Moe, Quantise, Scan, Gather, Scatter>;

template <class T, class List = OpVariant>
inline constexpr bool is_listed_op = false;

template <class T, class... Ops>
inline constexpr bool is_listed_op<T, std::variant<Ops...>> = (std::is_same_v<T, Ops> || ...);

template <class... Ops>
constexpr auto kinds_in(const std::variant<Ops...>* /*list*/) {
  return name_list(Describe<Ops>::kind...);
}

inline constexpr auto kind_names = kinds_in(static_cast<OpVariant*>(nullptr));

struct OpAccess;

}  // namespace detail

/// Any built-in op, or a Work of your own, so that one list can hold both.
class Op {
 public:
  constexpr Op() = default;
  template <class T, class = std::enable_if_t<detail::is_listed_op<T>>>
  constexpr Op(const T& op) : op_(op) {}

  /// The name that files and the CLI use, such as "gemm".
  [[nodiscard]] constexpr std::string_view kind() const { return detail::kind_names[op_.index()]; }

  /// The op's fields if it is a T, else null.
  template <class T>
  [[nodiscard]] constexpr const T* get_if() const ROOFLINE_LIFETIME_BOUND {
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

/// What a public function makes of its argument. Any other type stops here, with one message and no more errors.
template <class T>
constexpr decltype(auto) checked_op(const T& op) {
  constexpr bool is_op = std::is_same_v<T, Op> || is_listed_op<T>;
  static_assert(is_op,
                "roofline: this type is not an op. Pass one of the op structs (such as Gemm), an Op, or a Work.");
  if constexpr (is_op) {
    return (op);
  } else {
    return Work();
  }
}

/// Calls the visitor with the op's own struct.
template <class AnyOp, class Visitor>
constexpr decltype(auto) visit_op(AnyOp& op, Visitor&& visitor) {
  if constexpr (std::is_same_v<std::remove_const_t<AnyOp>, Op>) {
    return std::visit(std::forward<Visitor>(visitor), OpAccess::variant(op));
  } else {
    return visitor(op);
  }
}

template <class AnyOp>
constexpr bool is_backward(const AnyOp& any) {
  return visit_op(any, [](const auto& op) {
    if constexpr (std::is_same_v<decltype(op), const Work&>) {
      return false;
    } else {
      return op.backward;
    }
  });
}

template <class AnyOp>
constexpr Tensors tensors_of(const AnyOp& valid_op) {
  return visit_op(valid_op, [](const auto& op) { return Describe<std::decay_t<decltype(op)>>::tensors(op); });
}

/// The ports of the op's forward pass, whichever direction it has.
template <class AnyOp>
constexpr Ports ports_of(const AnyOp& valid_op) {
  return visit_op(valid_op, [](auto op) {
    if constexpr (!std::is_same_v<decltype(op), Work>) op.backward = false;
    return Describe<decltype(op)>::ports(op);
  });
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
  const auto& checked = detail::checked_op(op);
  return detail::visit_op(checked, [](const auto& each) {
    return detail::if_valid(each, [](const auto& valid) -> Result<Work> { return detail::count(valid); });
  });
}

/// Ops are equal if they are of one kind and their fields are. A field that is left out equals its default.
/// An `Extent` is compared as written, so `3` is not `{3, 3}`.
ROOFLINE_LAZY constexpr bool operator==(const Op& a, const Op& b) {
  return detail::visit_op(a, [&](const auto& op) {
    const auto* other = b.get_if<std::decay_t<decltype(op)>>();
    return other != nullptr && detail::have_equal_fields(op, *other);
  });
}

ROOFLINE_LAZY constexpr bool operator!=(const Op& a, const Op& b) { return !(a == b); }

ROOFLINE_END_NAMESPACE

template <>
struct std::hash<roofline::Op> {
  ROOFLINE_LAZY std::size_t operator()(const roofline::Op& op) const {
    const std::size_t kind = roofline::detail::OpAccess::variant(op).index();
    return roofline::detail::visit_op(op,
                                      [&](const auto& each) { return roofline::detail::hash_of_fields(kind, each); });
  }
};

#include <roofline/detail/epilogue.hpp>
