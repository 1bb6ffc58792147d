#pragma once

#include <roofline/enum.hpp>
#include <roofline/units.hpp>

namespace roofline {

/// Element types. `tf32` is stored as fp32 and multiplied on the tensor cores.
enum class DType { fp64, fp32, tf32, fp16, bf16, fp8, int8, fp4, int4 };

template <>
struct detail::Names<DType> {
  static constexpr auto list = name_list("fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8", "fp4", "int4");
};

namespace detail {
inline constexpr std::array<double, enum_size<DType>> element_bytes{8, 4, 4, 2, 2, 1, 1, 0.5, 0.5};
}  // namespace detail

/// The size of one element: half a byte for the 4-bit types.
constexpr Bytes size_of(DType dtype) { return Bytes(detail::element_bytes[static_cast<std::size_t>(dtype)]); }

constexpr int bits(DType dtype) { return static_cast<int>(8 * size_of(dtype).value()); }

}  // namespace roofline
