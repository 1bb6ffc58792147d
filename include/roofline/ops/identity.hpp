#pragma once

// Equality and a hash for any op, from its field table.

#include <cstdint>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A field's value as numbers, which are equal only if the values mean the same.
using FieldNumbers = std::array<double, 4>;

template <class T>
constexpr FieldNumbers numbers_of(const T& value) {
  if constexpr (std::is_same_v<T, Extent>) {
    FieldNumbers sizes{static_cast<double>(value.rank())};
    for (std::size_t axis = 0; axis < value.rank(); ++axis) sizes[axis + 1] = real(value[axis]);
    return sizes;
  } else if constexpr (!std::is_same_v<T, typename Plain<T>::Type>) {
    return value ? numbers_of(*value) : FieldNumbers{-1, -1};
  } else {
    return {static_cast<double>(value)};
  }
}

template <class Op>
constexpr auto field_numbers(const Op& given) {
  if constexpr (std::is_same_v<Op, Work>) {
    const auto& [flops, bytes, dtype, sparse] = given;
    return std::array{FieldNumbers{flops[Pipe::tensor].value(), flops[Pipe::vector].value(), flops[Pipe::sfu].value(),
                                   sparse ? 1.0 : 0.0},
                      FieldNumbers{bytes[Level::l1].value(), bytes[Level::l2].value(), bytes[Level::dram].value()},
                      numbers_of(dtype)};
  } else {
    const Op op = with_fallbacks(given);
    return Describe<Op>::fields.apply(
        [&](const auto&... fields) { return std::array{numbers_of(op.*fields.member)...}; });
  }
}

template <class Op>
constexpr bool have_equal_fields(const Op& a, const Op& b) {
  const auto left = field_numbers(a);
  const auto right = field_numbers(b);
  for (std::size_t field = 0; field < left.size(); ++field) {
    for (std::size_t i = 0; i < left[field].size(); ++i) {
      if (left[field][i] != right[field][i]) return false;
    }
  }
  return true;
}

template <class Op>
std::size_t hash_of_fields(std::size_t seed, const Op& op) {
  for (const FieldNumbers& field : field_numbers(op)) {
    for (const double number : field) seed = 31 * seed + std::hash<double>()(number);
  }
  return seed;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
