#pragma once

#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Rotary position embedding. The backward pass is the opposite rotation, at the same cost.
struct Rope {
  std::int64_t tokens = detail::required;
  std::int64_t heads = detail::required;
  std::int64_t head_dim = detail::required;
  std::int64_t batch = 1;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<Rope> {
  static constexpr std::string_view kind = "rope";
  static constexpr std::string_view summary = "rotary position embedding";
  static constexpr auto fields =
      field_table(field("tokens", &Rope::tokens, "positions per sequence"),
                  field("heads", &Rope::heads, "query and key heads together"),
                  field("head_dim", &Rope::head_dim, "rotated elements of a head"),
                  field("batch", &Rope::batch, "sequences"), dtype_field<Rope>, backward_field<Rope>);

  /// The table has a cosine and a sine for each pair of a position's elements.
  static constexpr Tensors tensors(const Rope& op) {
    const Bytes table = real(op.tokens) * real(op.head_dim) * size_of(op.dtype);
    const Bytes rotated = real(op.batch) * real(op.heads) * table;
    return {Sort::other, rotated, rotated, table};
  }

  static constexpr Ports ports(const Rope& op) {
    const double positions = real(op.batch) * real(op.tokens);
    const double width = real(op.heads) * real(op.head_dim);
    return {{port("input", positions, width, op.dtype),
             port("table", real(op.tokens), real(op.head_dim), op.dtype).with(Supply::constant).with(Match::at_least)},
            port("result", positions, width, op.dtype)};
  }

  static constexpr Work count(const Rope& op) {
    const double elements = real(op.batch) * real(op.heads) * real(op.tokens) * real(op.head_dim);
    if (elements == 0) return no_work(op.dtype);
    return work_of(op.dtype, {Flops(), Flops(3 * elements)}, tensors(op));  // x cos - y sin
  }
};

ROOFLINE_END_NAMESPACE
