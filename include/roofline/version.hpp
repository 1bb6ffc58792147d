#pragma once

#include <roofline/detail/prologue.hpp>

#include <string_view>

ROOFLINE_BEGIN_NAMESPACE

/// CMake reads the project's version from this line. ROOFLINE_RELEASE, in detail/linkage.hpp, must name the same.
inline constexpr std::string_view version = "0.3.0";

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
