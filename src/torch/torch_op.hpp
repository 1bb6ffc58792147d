#pragma once

// From PyTorch's ops to ours. One table, in op_table.cpp, serves every source of them.

#include <optional>
#include <roofline/pytorch.hpp>
#include <string>
#include <vector>

namespace roofline::detail {

using Shape = std::vector<std::int64_t>;

/// A call, with what a trace adds. A trace has no results.
struct TorchOp : TorchCall {
  std::string kernel{};                           ///< its name tells TF32 from fp32, and the dtype of a list
  Shape output{};                                 ///< see `needs_output`
  std::vector<TorchArgument> parent_arguments{};  ///< see `needs_parent`
};

struct MappedOp {
  Op op;
  bool inferred = false;
  bool is_estimate = false;  ///< only the bytes of its listed tensors
  bool has_aligned_rows = false;
};

/// A valid op; nothing if the arguments do not tell its work.
std::optional<MappedOp> map_torch_op(const TorchOp& op);

/// The same for a call of a running program, which uses TF32 only if the device has it.
std::optional<MappedOp> map_live_call(TorchOp op, const Device& device);

/// Views, allocations and questions about a tensor.
bool launches_nothing(std::string_view name);

/// From "name ranks dtype elements-in elements-out".
std::optional<Op> collective_op(std::string_view description);

/// The ops that `gemm_flops` counts.
bool is_plain_matmul(std::string_view name);
/// By the name of an op or of a kernel.
bool is_communication(std::string_view name);
/// Its own layout is not known, but that of the op around it is.
bool defers_to_parent(std::string_view name);
/// A part of an old convolution backward, which lacks one of the three shapes.
bool needs_parent(std::string_view name);
/// A convolution whose stride and padding were not recorded.
bool needs_output(std::string_view name, const std::vector<TorchArgument>& arguments);

/// "8x4096, 4096x4096"
std::string describe_tensors(const std::vector<TorchArgument>& arguments);

}  // namespace roofline::detail
