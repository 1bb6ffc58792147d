#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {

/// One fused AdamW step.
struct AdamW {
  std::int64_t parameters = detail::required;
  std::optional<DType> grad_dtype{};
  DType state_dtype = DType::fp32;
  bool master_weights = false;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<AdamW> {
  static constexpr std::string_view kind = "adamw";
  static constexpr std::string_view summary = "one fused AdamW step";
  static constexpr auto fields = std::make_tuple(
      field("parameters", &AdamW::parameters, "parameters updated"),
      field("grad_dtype", &AdamW::grad_dtype, "how gradients are stored").or_else(&AdamW::dtype),
      field("state_dtype", &AdamW::state_dtype, "how the two moments are stored"),
      field("master_weights", &AdamW::master_weights, "update an fp32 copy, and write the weights from it"),
      dtype_field<AdamW>, backward_field<AdamW>);

  static constexpr Text<119> conflict(const AdamW& op) {
    return op.backward ? "backward=1 has no meaning for an optimiser step" : "";
  }

  static constexpr Work count(const AdamW& op) {
    Work work = no_work(op.dtype);
    const double parameters = real(op.parameters);
    work.flops[Pipe::vector] = Flops(13 * parameters);  // moments 3 + 4, denominator 2, decay 1, update 3
    work.flops[Pipe::sfu] = Flops(2 * parameters);      // square root, reciprocal
    const Bytes weights = op.master_weights ? 2 * size_of(DType::fp32) + size_of(op.dtype) : 2 * size_of(op.dtype);
    work.stream(parameters * (weights + size_of(op.grad_dtype.value_or(op.dtype)) + 4 * size_of(op.state_dtype)));
    return work;
  }
};

}  // namespace roofline
