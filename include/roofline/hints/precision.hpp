#pragma once

// These rules change the numerical results, so each reason says so. None takes a compute-bound op below 16 bits.

#include <roofline/hints/priced_list.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY DType eight_bit_type(const Device& device) {
  return computes_in(device, DType::fp8) ? DType::fp8 : DType::int8;
}

ROOFLINE_LAZY DType half_type(const Device& device) {
  return computes_in(device, DType::bf16) ? DType::bf16 : DType::fp16;
}

ROOFLINE_LAZY std::optional<Hint> lower_precision(const PricedList<>& list, std::size_t index) {
  Op op = list.ops[index].op;
  const Work given = *work(op);
  if (given.dtype != DType::fp32 || op.kind() == "custom" || op.kind() == "adamw" ||
      list.place(op)->bound == Bound::link)
    return {};
  const bool is_product = given.matmul_flops() > Flops() && !list.is_memory_bound(op, index);
  const DType dtype = is_product && computes_in(list.device, DType::tf32) ? DType::tf32 : half_type(list.device);
  visit_op(op, [&](auto& each) { each.dtype = dtype; });
  const char* gain = "it moves half of the bytes";
  if (is_product && matmul_pipe(list.device, dtype) == Pipe::tensor) {
    gain = matmul_pipe(list.device, DType::fp32) == Pipe::tensor ? "the tensor cores are faster in that type"
                                                                 : "fp32 leaves the tensor cores idle";
  }
  return list.priced(
      list.changing(index, HintKind::lower_precision, op, joined("compute in ", to_string(dtype), " instead of fp32"),
                    joined(gain, "; check the accuracy")),
      2 * clear_saving, true);
}

ROOFLINE_LAZY std::optional<Hint> quantise_weights(const PricedList<>& list, std::size_t index) {
  const Gemm* gemm = list.ops[index].op.get_if<Gemm>();
  if (gemm == nullptr || gemm->backward || bits(gemm->weight_dtype.value_or(gemm->dtype)) != 16 ||
      !list.is_memory_bound(*gemm, index))
    return {};
  Gemm changed = *gemm;
  changed.weight_dtype = eight_bit_type(list.device);
  return list.priced(list.changing(index, HintKind::quantise_weights, changed,
                                   joined("store the weights in ", to_string(*changed.weight_dtype)),
                                   "its time goes mostly to reading the weights; check the accuracy"),
                     2 * clear_saving, true);
}

ROOFLINE_LAZY std::optional<Hint> quantise_kv_cache(const PricedList<>& list, std::size_t index) {
  const auto* attention = list.ops[index].op.get_if<Attention>();
  if (attention == nullptr || attention->backward || attention->kv_len.value_or(0) <= attention->q_len ||
      bits(attention->kv_dtype.value_or(attention->dtype)) != 16 || !list.is_memory_bound(*attention, index))
    return {};
  Attention changed = *attention;
  changed.kv_dtype = eight_bit_type(list.device);
  return list.priced(list.changing(index, HintKind::quantise_kv_cache, changed,
                                   joined("store the KV cache in ", to_string(*changed.kv_dtype)),
                                   "its time goes mostly to reading the KV cache; check the accuracy"),
                     2 * clear_saving, true);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
