#pragma once

#include <optional>
#include <roofline/units.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A sum is known only while all of its parts are.
template <class T>
void add_known(std::optional<T>& sum, const std::optional<T>& part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
