// Which kernel scaled_dot_product_attention runs. The conditions are the main ones of PyTorch's `sdp_utils.cpp`.

#include <algorithm>
#include <roofline/plan/profile.hpp>

#include "torch/call_reader.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::optional<KernelLibrary> attention_backend(const TorchOp& op, const Device& device) {
  CallReader call(op);
  const std::size_t query = op.name.ends_with("_backward") ? 1 : 0;
  const Shape allowed = call.numbers(query + 6).value_or(Shape());
  const auto is_allowed = [&](std::size_t backend) { return allowed.size() != 3 || allowed[backend] != 0; };
  const auto suits_a_kernel = [&](std::size_t i) {
    const TorchArgument& tensor = call[query + i];
    const bool has_dense_rows = tensor.strides.empty() || tensor.strides.back() == 1 || tensor.shape.back() == 1;
    return (tensor.shape.size() == 3 || tensor.shape.size() == 4) && has_dense_rows;
  };
  if (!std::ranges::all_of(std::array<std::size_t, 3>{0, 1, 2}, suits_a_kernel)) return {};

  const Architecture architecture = architecture_of(device);
  const DType dtype = call.dtype(query);
  const bool is_half = dtype == DType::fp16 || dtype == DType::bf16;
  const bool is_ampere_or_later = architecture.generation >= 8;
  const std::int64_t key_width = call.shape(query).back();
  const std::int64_t value_width = call.shape(query + 2).back();
  const auto has_widths = [&](std::int64_t multiple) {
    return key_width % multiple == 0 && value_width % multiple == 0;
  };
  const bool is_narrow = std::max(key_width, value_width) <= 256;
  const bool has_tensor_cores = is_ampere_or_later || (architecture.generation >= 7 && is_half);

  const bool flash = is_allowed(0) && is_half && is_ampere_or_later && is_narrow && key_width == value_width &&
                     !call.is_tensor(query + 3);
  const bool efficient = is_allowed(1) && (is_half || dtype == DType::fp32) &&
                         (dtype != DType::bf16 || is_ampere_or_later) &&
                         has_widths(!has_tensor_cores ? 1 : 128 / bits(dtype));
  const KernelLibrary preferred = pytorch_attention(device);
  if (architecture.line == ChipLine::cdna) return flash || efficient ? std::optional(preferred) : std::nullopt;
  const bool cudnn = is_allowed(2) && is_half && is_ampere_or_later && is_narrow && has_widths(8);
  if (cudnn && (preferred == KernelLibrary::cudnn || !(flash || efficient))) return KernelLibrary::cudnn;
  // The memory-efficient kernel has no timings of its own, and is priced as FlashAttention 2.
  return flash || efficient ? std::optional(KernelLibrary::fa2) : std::nullopt;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
