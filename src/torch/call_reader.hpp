#pragma once

#include <functional>

#include "torch/torch_op.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Thrown by a rule when the arguments do not tell it what it needs.
struct NotRecorded {};

double elements_of(const Shape& shape, std::size_t first_axis = 0);
Shape broadcast(const Shape& a, const Shape& b);

/// Of a type as the profiler names it; 0 for what is no tensor's.
double element_size(std::string_view type);
/// That of a complex type's parts, or else the type itself.
std::string_view real_type(std::string_view type);
/// Nothing for an integer or a complex type.
std::optional<DType> floating_dtype(std::string_view type);

/// The arguments of one call, as the rules read them. It notes whether a rule had to assume something.
class CallReader {
 public:
  explicit CallReader(const TorchOp& of_op) : op(of_op) {}

  /// An empty argument past the last.
  [[nodiscard]] const TorchArgument& operator[](std::size_t i) const;

  /// A tensor with no axes does not count, as a Python number is recorded like one.
  [[nodiscard]] bool is_tensor(std::size_t i) const { return !(*this)[i].shape.empty(); }
  [[nodiscard]] const Shape& shape(std::size_t i, std::size_t least_rank = 1) const;
  [[nodiscard]] double elements(std::size_t i) const { return elements_of(shape(i)); }
  /// Without the axes along which it is expanded; 0 for what is no tensor.
  [[nodiscard]] double stored_elements(std::size_t i) const;
  double element_bytes(std::size_t i);
  double stored_bytes(std::size_t i) { return is_tensor(i) ? stored_elements(i) * element_bytes(i) : 0; }
  double full_bytes(std::size_t i) { return elements(i) * element_bytes(i); }
  /// True also where no strides were recorded.
  [[nodiscard]] bool is_contiguous(std::size_t i) const;
  /// Whether all of its tensors have one shape and fill their memory in the same order, so that a kernel can pass over
  /// them as flat arrays.
  [[nodiscard]] bool has_flat_tensors() const;
  /// Whether its elements fill their memory, in any order of the axes.
  [[nodiscard]] bool is_dense(std::size_t i) const;
  /// Of all the tensors of a list.
  [[nodiscard]] double list_elements(std::size_t i) const;

  /// Of all the results; 0 in a trace.
  [[nodiscard]] double result_bytes() const;
  /// Of those and of all the arguments.
  double listed_bytes();

  /// Integer types take the floating type of their size.
  DType dtype(std::size_t i);
  /// tf32 where the kernel's name shows that fp32 ran on the tensor cores.
  DType product_dtype(std::size_t i);

  /// The numbers in a recorded value, with True as 1 and False as 0; nothing if there is no value.
  [[nodiscard]] std::optional<Shape> numbers(std::size_t i) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::size_t i) const;
  /// Takes `otherwise`, as an assumption, if there is no value.
  std::int64_t number_or(std::size_t i, std::int64_t otherwise);
  /// An axis of the tensor at `tensor`, counted from the front.
  std::size_t axis_or(std::size_t i, std::size_t tensor, std::int64_t otherwise);

  const TorchOp& op;
  bool inferred = false;
  bool has_aligned_rows = false;
  OperandLayout layout = OperandLayout::usual;
  std::string_view lacks;
  std::optional<SerialKernels> serial;
  bool is_untimed = false;
  bool is_pointwise = false;  ///< it runs as one of PyTorch's elementwise kernels

 private:
  std::string_view type_of(std::size_t i);
};

using Rule = std::function<Op(CallReader&)>;

/// A kernel that streams this many bytes.
Op streaming(double bytes, double flops = 0);
std::int64_t as_size(double count);

inline std::int64_t rows_of(const Shape& input) { return as_size(elements_of({input.begin(), input.end() - 1})); }

}  // namespace detail
ROOFLINE_END_NAMESPACE
