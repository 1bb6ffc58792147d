#pragma once

#include <array>
#include <cstring>
#include <roofline/enum.hpp>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Each family of kernels has one time model, and a set of constants for each architecture.
enum class Family { gemm, vector_gemm, convolution, prefill, decode, rowwise, collective, experts };

template <>
struct Names<Family> {
  static constexpr auto list =
      name_list("gemm", "vector_gemm", "convolution", "prefill", "decode", "rowwise", "collective", "experts");
};

/// A constant's value where no timing says otherwise, and the physical range that a fit must keep to.
struct Term {
  std::string_view name;
  double initial = 0;
  double lowest = 0;
  double highest = 0;
  std::string_view help{};

  constexpr operator double() const { return initial; }
};

/// A member of a family's struct of constants. With `T = double` that struct holds the values, and with `T = Term` it
/// is their table, so the two cannot drift apart.
#define ROOFLINE_CONSTANT(name, ...) \
  T name = Term { #name, __VA_ARGS__ }

/// All that sets a library apart: factors on five parts of the time.
template <class T = double>
struct LibraryFactors {
  ROOFLINE_CONSTANT(fixed, 1, 0.1, 20, "the factor on a kernel's fixed cost");
  ROOFLINE_CONSTANT(main_loop, 1, 0.1, 20, "the factor on an SM's time in its main loop");
  ROOFLINE_CONSTANT(memory, 1, 0.5, 20, "the factor on the time for DRAM, or for a collective's link");
  ROOFLINE_CONSTANT(block, 1, 0.02, 50, "the factor on what each block, row or hop costs");
  ROOFLINE_CONSTANT(helpers, 1, 0.02, 50, "the factor on casts, routing, changes of layout and other work beside it");
};

/// The values of any family's struct, in the order of its members.
using ConstantValues = std::array<double, 48>;

template <template <class> class Constants>
Constants<double> constants_in(const ConstantValues& values) {
  static_assert(sizeof(Constants<double>) <= sizeof(values), "ConstantValues must grow");
  Constants<double> constants;
  std::memcpy(static_cast<void*>(&constants), values.data(), sizeof(constants));
  return constants;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
