#pragma once

#include <roofline/report.hpp>

namespace roofline::detail {

/// Users' text as it must be written in SVG or HTML, between tags or in a quoted attribute.
std::string markup_text(std::string_view text);

/// The chart as an <svg> element. In a page, the script shows the details that a file has in <title>s.
std::string svg_element(const Chart& chart, bool is_in_page);

}  // namespace roofline::detail
