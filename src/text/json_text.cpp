#include "text/json_text.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <utf8.h>

#include <cmath>
#include <cstdint>
#include <iterator>

namespace roofline::detail {

void append_json_string(std::string& out, std::string_view text) {
  std::string repaired;
  if (!utf8::is_valid(text.begin(), text.end())) {
    utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(repaired));
    text = repaired;
  }
  out += '"';
  for (const char* next = text.data(); next != text.data() + text.size();) {
    const char* const start = next;
    const auto code = static_cast<unsigned>(utf8::unchecked::next(next));
    if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
      out += fmt::format("\\u{:04x}", code);
      continue;
    }
    if (code == '"' || code == '\\') out += '\\';
    out.append(start, next);
  }
  out += '"';
}

void append_number(std::string& out, double number) {
  if (number != std::floor(number)) {
    out += fmt::format(FMT_COMPILE("{}"), number);
  } else if (std::abs(number) < 1e18) {
    out += fmt::format_int(static_cast<std::int64_t>(number)).c_str();
  } else {
    out += fmt::format("{:.0f}", number);
  }
}

}  // namespace roofline::detail
