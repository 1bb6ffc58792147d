#pragma once

#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Which elements of a quantised operand share a scale. `token` has one for each row of the input and each column of
/// the weight. `channel` and `group` scale the weight alone. `block128` has blocks of 128 x 128 weights and of 128
/// inputs. `nvfp4` and `mx` have a one-byte scale for every 16 and 32 elements.
enum class Scaling { none, tensor, token, channel, block128, group, nvfp4, mx };

template <>
struct detail::Names<Scaling> {
  static constexpr auto list = name_list("none", "tensor", "token", "channel", "block128", "group", "nvfp4", "mx");
};

namespace detail {

enum class Operand { input, weight };

/// The scales of an operand with this many `vectors` of length `k`. One of 16 bits or more has none.
constexpr Bytes scale_bytes(Scaling scaling, Operand operand, DType dtype, double vectors, std::int64_t k) {
  if (scaling == Scaling::none || bits(dtype) >= 16) return {};
  const bool is_weight = operand == Operand::weight;
  const Bytes fp32 = size_of(DType::fp32);
  switch (scaling) {
    case Scaling::none:
    case Scaling::tensor: break;
    case Scaling::token: return vectors * fp32;
    case Scaling::channel: return is_weight ? vectors * fp32 : Bytes();
    case Scaling::block128:
      return (is_weight ? real(ceil_div(nearest_integer(vectors), 128)) : vectors) * real(ceil_div(k, 128)) * fp32;
    case Scaling::group: return is_weight ? vectors * real(ceil_div(k, 128)) * size_of(DType::fp16) : Bytes();
    case Scaling::nvfp4: return Bytes(vectors * real(ceil_div(k, 16)));
    case Scaling::mx: return Bytes(vectors * real(ceil_div(k, 32)));
  }
  return fp32;
}

/// An operand's elements and scales.
constexpr Bytes scaled_bytes(Scaling scaling, Operand operand, DType dtype, double vectors, std::int64_t k) {
  return vectors * real(k) * size_of(dtype) + scale_bytes(scaling, operand, dtype, vectors, k);
}

template <class Op>
inline constexpr auto scaling_field = field(
    "scaling", &Op::scaling, "quantisation granularity: none, tensor, token, channel, block128, group, nvfp4 or mx");

}  // namespace detail

ROOFLINE_END_NAMESPACE
