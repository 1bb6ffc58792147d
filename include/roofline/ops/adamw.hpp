#pragma once

#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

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
  static constexpr auto fields =
      field_table(field("parameters", &AdamW::parameters, "parameters updated"),
                  field("grad_dtype", &AdamW::grad_dtype, "how gradients are stored").or_else(&AdamW::dtype),
                  field("state_dtype", &AdamW::state_dtype, "how the two moments are stored"),
                  field("master_weights", &AdamW::master_weights, "update an fp32 copy, and write the weights from it"),
                  dtype_field<AdamW>, backward_field<AdamW>);

  static constexpr Text<119> conflict(const AdamW& op) {
    return op.backward ? "backward=1 has no meaning for an optimiser step" : "";
  }

  static constexpr Tensors tensors(const AdamW& op) {
    const double parameters = real(op.parameters);
    const Bytes master = op.master_weights ? parameters * size_of(DType::fp32) : Bytes();
    const Bytes moments = 2 * parameters * size_of(op.state_dtype);
    Tensors t{Sort::other, parameters * size_of(op.grad_dtype.value_or(op.dtype)), parameters * size_of(op.dtype)};
    t.weights = op.master_weights ? master : t.output;
    t.other_inputs = moments;
    t.other_outputs = moments + master;
    return t;
  }

  /// It updates its operands in place.
  static constexpr Ports ports(const AdamW& /*op*/) { return Ports::open({}); }

  static constexpr Work count(const AdamW& op) {
    const Flops each(real(op.parameters));
    // Vector: moments 3 + 4, denominator 2, decay 1, update 3. SFU: a square root and a reciprocal.
    return work_of(op.dtype, {Flops(), 13 * each, 2 * each}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
