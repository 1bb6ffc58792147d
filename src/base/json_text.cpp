#include "base/json_text.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <iterator>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::string json_text(const nlohmann::ordered_json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

std::string json_string(std::string_view text) { return json_text(text); }

void append_number(std::string& out, double number) {
  if (number != std::floor(number)) {
    out += fmt::format(FMT_COMPILE("{}"), number);
  } else if (std::abs(number) < 1e18) {
    out += fmt::format_int(static_cast<std::int64_t>(number)).c_str();
  } else {
    out += fmt::format("{:.0f}", number);
  }
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
