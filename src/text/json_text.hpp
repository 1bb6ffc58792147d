#pragma once

#include <string>
#include <string_view>

namespace roofline::detail {

/// The `schema` of every JSON file that we write.
inline constexpr int json_schema = 1;

/// Appends `text` as a JSON string, with every control character escaped.
void append_json_string(std::string& out, std::string_view text);

/// Appends a number that reads back exactly. Whole numbers are written in full.
void append_number(std::string& out, double number);

}  // namespace roofline::detail
