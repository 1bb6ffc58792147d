#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {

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
      std::make_tuple(field("tokens", &Rope::tokens, "positions per sequence"),
                      field("heads", &Rope::heads, "query and key heads together"),
                      field("head_dim", &Rope::head_dim, "rotated elements of a head"),
                      field("batch", &Rope::batch, "sequences"), dtype_field<Rope>, backward_field<Rope>);

  static constexpr Work count(const Rope& op) {
    Work work = no_work(op.dtype);
    const double angles = real(op.tokens) * real(op.head_dim);  // a cosine and a sine for each pair
    const double elements = real(op.batch) * real(op.heads) * angles;
    if (elements == 0) return work;

    work.flops[Pipe::vector] = Flops(3 * elements);  // x cos - y sin
    work.stream((2 * elements + angles) * size_of(op.dtype));
    return work;
  }
};

}  // namespace roofline
