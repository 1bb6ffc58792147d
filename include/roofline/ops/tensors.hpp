#pragma once

#include <cstdint>
#include <roofline/work.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The sort of kernel that runs an op.
enum class Sort {
  product,
  convolution,
  attention,
  experts,
  collective,
  other,
  // The rest pass once over a matrix, and so can be fused. Up to `gated` they work element by element.
  elementwise,
  broadcast,
  activation,
  dropout,
  cast,
  gated,
  layernorm,
  rmsnorm,
  softmax,
  // These leave one number for each row.
  loss,
  reduction
};

constexpr bool is_row_wise(Sort sort) { return sort >= Sort::elementwise; }
constexpr bool is_pointwise(Sort sort) { return is_row_wise(sort) && sort <= Sort::gated; }
constexpr bool collapses_rows(Sort sort) { return sort >= Sort::loss; }

/// The matrix that a row-wise op passes over.
struct RowShape {
  std::int64_t count = 0;
  std::int64_t length = 0;
  double effort = 1;  ///< its matrices, as a multiple of those of the forward pass
};

/// What one pass of an op reads and writes. In a backward pass the main input is the result's gradient.
struct Tensors {
  Sort sort = Sort::other;
  Bytes input{};
  Bytes output{};
  Bytes weights{};
  Bytes other_inputs{};
  Bytes other_outputs{};
  Bytes scratch{};  ///< written and then read again, inside the op
  RowShape rows{};

  [[nodiscard]] constexpr Bytes results() const { return output + other_outputs; }
  [[nodiscard]] constexpr Bytes footprint() const { return input + weights + other_inputs + results() + scratch; }
  [[nodiscard]] constexpr Bytes traffic() const { return footprint() + scratch; }

  /// The length of the rows that a row-wise op sums along; 0 if it sums nothing.
  [[nodiscard]] constexpr std::int64_t reduced_length() const { return is_pointwise(sort) ? 0 : rows.length; }
};

/// Each tensor passes once through L1, L2 and DRAM.
constexpr Work work_of(DType dtype, const Per<Pipe, Flops>& flops, const Tensors& tensors) {
  const Bytes traffic = tensors.traffic();
  return {flops, {traffic, traffic, traffic}, dtype};
}

constexpr Work no_work(DType dtype) { return {{}, {}, dtype}; }

}  // namespace detail
ROOFLINE_END_NAMESPACE
