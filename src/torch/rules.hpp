#pragma once

// The rules that the table is made of. Numbers are the positions of arguments.

#include "torch/call_reader.hpp"

namespace roofline::detail::rules {

inline constexpr std::size_t absent = 999;
inline constexpr std::size_t never = 998;  ///< of a flag that is not an argument, and is always off

// products.cpp

Rule matmul(std::size_t left, std::size_t addend = absent);
Op linear(CallReader& call);
Op scaled_matmul(CallReader& call);
Op grouped_matmul(CallReader& call);

enum class AxisOrder { heads_first, sequence_first };
/// `mask_type` is 0 for none, 1 for top left and 2 for bottom right.
enum class Causal { top_left, bottom_right, mask_type };
struct AttentionArguments {
  std::size_t query;  ///< then the key and the value; 1 in a backward op
  AxisOrder order;
  std::size_t causal;
  Causal alignment = Causal::top_left;
  std::size_t window = absent;
  std::size_t offsets = absent;  ///< of sequences that are packed into one axis
};
Rule attention(AttentionArguments at);

struct ConvArguments {
  std::size_t stride, padding, dilation;
  std::size_t output_padding = absent;
  std::size_t transposed = absent;
};
Rule convolution(ConvArguments at);
Op convolution_backward(CallReader& call);
Op old_convolution_backward(CallReader& call);

// streams.cpp

/// The first `operands` may be tensors. One after them is the output.
Rule elementwise(std::size_t operands, bool gives_bool = false);
Op copy(CallReader& call);
Op reduction(CallReader& call);
Op batch_norm(CallReader& call, std::size_t training, bool backward);
Op pool(CallReader& call);
Op resample(CallReader& call);
Op softmax(CallReader& call);
Op concatenate(CallReader& call);
Op for_each(CallReader& call);
Op adam(CallReader& call);
Op index_select(CallReader& call);

/// Reads the tensors at `read`, and writes one like each of those at `written`.
Rule moves(std::vector<std::size_t> read, std::vector<std::size_t> written);

/// For the ops of a running program that a trace splits into others. Reads the tensors at `read`, and
/// passes over the results this many times.
Rule makes(std::vector<std::size_t> read, double passes = 1);
Op count_up(CallReader& call);
Op put_at_index(CallReader& call);

/// Reads an index and, for each of its entries, moves `passes` elements of the tensor at 0.
Rule indexed(std::size_t index, double passes, std::size_t elements_like);

/// The length of a row of the tensor at 0, from the argument at `at`: an axis, or the trailing sizes.
std::int64_t along_axis(CallReader& call, std::size_t at);
std::int64_t trailing_sizes(CallReader& call, std::size_t at);

template <class RowOp>
RowOp in_rows(CallReader& call, std::int64_t cols, bool backward) {
  return {cols == 0 ? 0 : as_size(call.elements(0) / real(cols)), cols, call.dtype(0), backward};
}

/// An op of ours with the same operands, unless one of them is expanded.
template <class RowOp>
Rule activation(bool backward = false) {
  return [=](CallReader& call) {
    const bool is_plain = call.is_tensor(0) && call.stored_elements(0) == call.elements(0);
    return is_plain ? in_rows<RowOp>(call, call.shape(0).back(), backward) : elementwise(backward ? 2 : 1)(call);
  };
}

template <class RowOp>
Rule by_rows(std::int64_t (*row_length)(CallReader&, std::size_t), std::size_t at, bool backward = false) {
  return [=](CallReader& call) -> Op { return in_rows<RowOp>(call, row_length(call, at), backward); };
}

}  // namespace roofline::detail::rules
