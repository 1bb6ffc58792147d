#pragma once

#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Your own totals, taken as given in either direction. For a count on every pipe and level, use `Work`.
struct Custom {
  double flops = detail::real(detail::required);
  double bytes = detail::real(detail::required);
  bool matmul = true;
  DType dtype = DType::bf16;
  bool backward = false;
  double sfu_flops = 0;
  double l2_bytes = 0;
};

template <>
struct detail::Describe<Custom> {
  static constexpr std::string_view kind = "custom";
  static constexpr std::string_view summary = "your own FLOP and byte counts";
  static constexpr auto fields = field_table(
      field("flops", &Custom::flops, "operations, a multiply-add counting as two"),
      field("bytes", &Custom::bytes, "bytes read and written"),
      field("matmul", &Custom::matmul, "the FLOPs are matrix products; if not, they run on the vector units"),
      dtype_field<Custom>, backward_field<Custom>,
      field("sfu_flops", &Custom::sfu_flops, "those of the FLOPs that are exp, tanh and the like").lenient(),
      field("l2_bytes", &Custom::l2_bytes, "bytes that pass through L2, if that is more").lenient());

  static constexpr Text<119> conflict(const Custom& op) {
    return op.sfu_flops > op.flops ? "sfu_flops exceeds flops, which includes them" : "";
  }

  /// Totals do not say what is read and what is written, so all of them stand as other inputs.
  static constexpr Tensors tensors(const Custom& op) { return {Sort::other, {}, {}, {}, Bytes(op.bytes)}; }

  /// It is taken to write half of its bytes.
  static constexpr Ports ports(const Custom& op) { return Ports::open(Bytes(op.bytes) / 2); }

  static constexpr Work count(const Custom& op) {
    Per<Pipe, Flops> flops;
    flops[op.matmul ? Pipe::tensor : Pipe::vector] = Flops(op.flops - op.sfu_flops);
    flops[Pipe::sfu] = Flops(op.sfu_flops);
    Work work = work_of(op.dtype, flops, tensors(op));
    work.bytes[Level::l2] = Bytes(op.l2_bytes > op.bytes ? op.l2_bytes : op.bytes);
    return work;
  }
};

namespace detail {

constexpr Custom as_custom(const Work& work) {
  const Bytes bytes = work.bytes[Level::dram];
  return {work.total_flops().value(),
          bytes.value(),
          work.matmul_flops() > Flops(),
          work.dtype,
          false,
          work.flops[Pipe::sfu].value(),
          work.bytes[Level::l2] > bytes ? work.bytes[Level::l2].value() : 0};
}

}  // namespace detail

/// A user's Work is an op too. It has no fields in files, where it appears as `custom`.
template <>
struct detail::Describe<Work> {
  static constexpr std::string_view kind = Describe<Custom>::kind;
  static constexpr auto fields = field_table(dtype_field<Work>);

  static constexpr Text<119> conflict(const Work& work) {
    for (const Pipe pipe : all<Pipe>()) {
      if (!is_amount(work.flops[pipe].value())) return reason("flops[", to_string(pipe), "]", amount_range);
    }
    for (const Level level : all<Level>()) {
      if (!is_amount(work.bytes[level].value())) return reason("bytes[", to_string(level), "]", amount_range);
    }
    return {};
  }

  static constexpr Tensors tensors(const Work& work) { return {Sort::other, {}, {}, {}, work.bytes[Level::dram]}; }
  static constexpr Ports ports(const Work& work) { return Ports::open(work.bytes[Level::dram] / 2); }
  static constexpr Work count(const Work& work) { return work; }
};

ROOFLINE_END_NAMESPACE
