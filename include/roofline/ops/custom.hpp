#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {

/// Your own totals, taken as given in either direction. For counts per pipe and level, use `Work`.
struct Custom {
  double flops = detail::real(detail::required);
  double bytes = detail::real(detail::required);
  bool matmul = true;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<Custom> {
  static constexpr std::string_view kind = "custom";
  static constexpr std::string_view summary = "your own FLOP and byte counts";
  static constexpr auto fields = std::make_tuple(
      field("flops", &Custom::flops, "operations, a multiply-add counting as two"),
      field("bytes", &Custom::bytes, "bytes read and written"),
      field("matmul", &Custom::matmul, "the FLOPs are matrix products; if not, they meet the vector roof"),
      dtype_field<Custom>, backward_field<Custom>);

  static constexpr Work count(const Custom& op) {
    Work work = no_work(op.dtype);
    work.flops[op.matmul ? Pipe::tensor : Pipe::vector] = Flops(op.flops);
    work.stream(Bytes(op.bytes));
    return work;
  }
};

/// A user's Work is an op too. It has no fields in files, where it appears as `custom`.
template <>
struct detail::Describe<Work> {
  static constexpr std::string_view kind = Describe<Custom>::kind;
  static constexpr auto fields = std::make_tuple(dtype_field<Work>);

  static constexpr Text<119> conflict(const Work& work) {
    for (const Pipe pipe : all<Pipe>()) {
      if (!is_amount(work.flops[pipe].value())) return reason("flops[", to_string(pipe), "]", amount_range);
    }
    for (const Level level : all<Level>()) {
      if (!is_amount(work.bytes[level].value())) return reason("bytes[", to_string(level), "]", amount_range);
    }
    return {};
  }

  static constexpr Work count(const Work& work) { return work; }
};

}  // namespace roofline
