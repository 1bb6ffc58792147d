#pragma once

#include <roofline/detail/prologue.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T>
using IfSize = std::enable_if_t<std::is_convertible_v<const T&, std::int64_t>, int>;

/// A size of any integer type, so that a `std::size_t` between braces does not narrow. One that is too large turns
/// negative, which is reported like any negative size.
struct AnySize {
  template <class T, IfSize<T> = 0>
  constexpr AnySize(const T& size) : value(static_cast<std::int64_t>(size)) {}

  std::int64_t value;
};

}  // namespace detail

/// One to three spatial sizes, outermost first: `7`, `{224, 224}` or `{16, 112, 112}`. Files and the
/// CLI write `224x224`. A single number serves every axis.
class Extent {
 public:
  constexpr Extent() = default;
  template <class Size, detail::IfSize<Size> = 0>
  constexpr Extent(const Size& all_axes) : sizes_{detail::AnySize(all_axes).value, 0, 0}, rank_(1) {}
  constexpr Extent(detail::AnySize height, detail::AnySize width) : sizes_{height.value, width.value, 0}, rank_(2) {}
  constexpr Extent(detail::AnySize depth, detail::AnySize height, detail::AnySize width)
      : sizes_{depth.value, height.value, width.value}, rank_(3) {}

  /// How many sizes were given; 0 for a required field that was left out.
  [[nodiscard]] constexpr std::size_t rank() const { return rank_; }
  constexpr std::int64_t operator[](std::size_t axis) const { return sizes_[rank_ == 1 ? 0 : axis]; }

 private:
  std::array<std::int64_t, 3> sizes_{};
  std::size_t rank_ = 0;
};

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
