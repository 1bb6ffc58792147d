#pragma once

#include <roofline/cluster.hpp>

#include "failure.hpp"
#include "input/numbers.hpp"
#include "text/strings.hpp"

namespace roofline::detail {

inline Network parse_network(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  const std::string kind = canonical(parts.front());
  const double gbit_per_s = parts.size() == 2 ? NumberReader().real(parts.back()) : 0;
  if ((kind != "infiniband" && kind != "roce") || gbit_per_s == 0)
    refuse("{} is not infiniband:GBIT or roce:GBIT, such as infiniband:400", in_quotes(text));
  return kind == "roce" ? roce(gbit_per_s) : infiniband(gbit_per_s);
}

}  // namespace roofline::detail
