#pragma once

#include <string_view>

namespace roofline {

/// CMake reads the project's version from this line.
inline constexpr std::string_view version = "0.1.0";

}  // namespace roofline
