#pragma once

#include <roofline/ops/scaling.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Casts a matrix to a narrow type, and writes its scales. The backward pass casts back.
struct Quantise {
  std::int64_t rows = detail::required;
  std::int64_t cols = detail::required;
  DType dtype = DType::bf16;
  bool backward = false;
  DType out_dtype = DType::fp8;
  Scaling scaling = Scaling::none;
};

using Quantize = Quantise;

template <>
struct detail::Describe<Quantise> {
  static constexpr std::string_view kind = "quantise";
  static constexpr std::string_view summary = "cast to a low-precision type, with scales";
  static constexpr auto fields =
      field_table(field("rows", &Quantise::rows, "rows, such as tokens"),
                  field("cols", &Quantise::cols, "elements of a row"), dtype_field<Quantise>, backward_field<Quantise>,
                  field("out_dtype", &Quantise::out_dtype, "how the output is stored"), scaling_field<Quantise>);

  static constexpr Tensors tensors(const Quantise& op) {
    const Bytes wide = real(op.rows) * real(op.cols) * size_of(op.dtype);
    const Bytes narrow = scaled_bytes(op.scaling, Operand::input, op.out_dtype, real(op.rows), op.cols);
    Tensors t{Sort::cast, op.backward ? narrow : wide, op.backward ? wide : narrow};
    t.rows = {op.rows, op.cols};
    return t;
  }

  static constexpr Ports ports(const Quantise& op) {
    return {{port("input", real(op.rows), real(op.cols), op.dtype)},
            port("result", real(op.rows), real(op.cols), op.out_dtype).with(tensors(op).output)};
  }

  /// One multiplication for each element, and one comparison where a scale must be found.
  static constexpr Work count(const Quantise& op) {
    const Flops each(real(op.rows) * real(op.cols));
    if (each == Flops()) return no_work(op.dtype);
    return work_of(op.dtype, {Flops(), op.scaling == Scaling::none || op.backward ? each : 2 * each}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
