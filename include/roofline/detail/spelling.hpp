#pragma once

#include <roofline/detail/linkage.hpp>
#include <string>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Our names end in -ise, and users may write -ize: "iz" becomes "is", except in "size".
ROOFLINE_LAZY std::string spelt_with_ise(std::string_view name) {
  std::string ours(name);
  for (std::size_t at = ours.find("iz", 1); at != std::string::npos; at = ours.find("iz", at + 1)) {
    if (ours[at - 1] != 's') ours[at + 1] = 's';
  }
  return ours;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
