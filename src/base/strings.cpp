#include "base/strings.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <roofline/devices/device_name.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

/// Takes the first character off valid UTF-8.
std::string_view pop_character(std::string_view& text) {
  const char* end = text.data();
  utf8::unchecked::next(end);
  const std::string_view character(text.data(), static_cast<std::size_t>(end - text.data()));
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

std::string_view trim(std::string_view text) {
  static constexpr std::array<std::string_view, 6> blanks{" ", "\t", "\u00A0", "\u202F", "\u200B", "\uFEFF"};
  const auto is_plain = [](char c) { return c > ' ' && is_ascii(c); };
  for (std::size_t before = 0; before != text.size() && !text.empty();) {
    if (is_plain(text.front()) && is_plain(text.back())) break;
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string canonical(std::string_view name) {
  std::string result(trim(name));
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == ' ' || c == '-') c = '_';
  }
  return result;
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string printable(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  std::string result;
  for (auto next = valid.begin(); next != valid.end();) {
    const auto code = static_cast<unsigned>(utf8::unchecked::next(next));
    if (code == '\n') {
      result += "\\n";
    } else if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
      result += fmt::format("\\x{:02x}", code);
    } else if ((code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) {
      result += fmt::format("\\u{:04x}", code);  // these would reverse the rest of the line
    } else {
      utf8::unchecked::append(code, std::back_inserter(result));
    }
  }
  return result;
}

std::string printable_message(std::string_view text) {
  const std::size_t end = text.find("\n  ");
  if (end == std::string_view::npos) return printable(text);
  return printable(text.substr(0, end)) + "\n" + printable_message(text.substr(end + 1));
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_quotes(std::string_view text) { return fmt::format("'{}'", printable(Text<63>(text))); }

std::string_view likely_meant(std::string_view name, const std::vector<std::string_view>& known) {
  const std::string wanted = canonical(name);
  const std::string padded = "_" + wanted + "_";
  std::string_view best;
  std::size_t fewest_edits = 4;
  for (const std::string_view candidate : known) {
    const std::size_t length = std::min(candidate.size(), wanted.size());
    std::size_t edits = edit_distance(wanted, candidate);
    if (edits > (length < 3 ? 0U : length < 7 ? 1U : 2U)) {
      const bool is_part = length > 3 && (padded.find(fmt::format("_{}_", candidate)) != std::string::npos ||
                                          candidate.starts_with(wanted + "_"));
      edits = is_part ? 3 : fewest_edits;
    }
    if (edits < fewest_edits) {
      fewest_edits = edits;
      best = candidate;
    }
  }
  return best;
}

std::string suggestion(std::string_view name, const std::vector<std::string_view>& known) {
  const std::string_view meant = likely_meant(name, known);
  return meant.empty() ? "" : fmt::format("; did you mean '{}'?", meant);
}

std::size_t display_width(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), is_ascii)) return text.size();
  // fmt knows which characters are wide; the padding that it adds tells the width.
  const std::size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  do {
    std::size_t end = 0;
    std::size_t used = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view character = pop_character(rest);
      used += display_width(character);
      if (used > width && end > 0) break;
      end += character.size();
    }
    if (const std::size_t space = text.substr(0, end + 1).rfind(' ');
        end < text.size() && space != std::string_view::npos && space > 0) {
      end = space;
    }
    lines.emplace_back(text.substr(0, end));
    text = trim(text.substr(end));
  } while (!text.empty());
  return lines;
}

bool looks_like_formula(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of('\''), cell.size()));
  if (cell.empty() || std::string_view("=+-@\t\r").find(cell.front()) == std::string_view::npos) return false;
  const bool is_number = (cell.front() == '-' || cell.front() == '+') &&
                         cell.find_first_not_of("0123456789.,", 1) == std::string_view::npos;
  return !is_number;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
