#pragma once

#include <nlohmann/json_fwd.hpp>
#include <roofline/detail/linkage.hpp>
#include <string>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The `schema` of every JSON file that we write.
inline constexpr int json_schema = 1;

/// All of our JSON text comes from here, apart from the punctuation with which the reports' writer streams its rows. It
/// is printable ASCII, so that it cannot steer a terminal. Without an `indent`, it is one line.
std::string json_text(const nlohmann::ordered_json& value, int indent = -1);
std::string json_string(std::string_view text);

/// Appends a number that reads back exactly. Whole numbers are written in full.
void append_number(std::string& out, double number);

}  // namespace detail
ROOFLINE_END_NAMESPACE
