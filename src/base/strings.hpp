#pragma once

#include <cstddef>
#include <cstdint>
#include <roofline/detail/spelling.hpp>
#include <string>
#include <string_view>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Without surrounding spaces, the no-break and zero-width ones included.
std::string_view trim(std::string_view text);

/// A name as we compare it: trimmed, in lower case, with underscores for spaces and hyphens.
std::string canonical(std::string_view name);

/// Whether the text has any of the parts in it.
bool mentions(std::string_view text, std::initializer_list<std::string_view> parts);

std::vector<std::string_view> split(std::string_view text, char separator);

/// Valid UTF-8 with control characters written as escapes, so that it cannot steer a terminal.
std::string printable(std::string_view text);

/// The same for an error, which may end in indented lines of code.
std::string printable_message(std::string_view text);

/// A user's value for a message: printable, in quotes, and cut if it is long.
std::string in_quotes(std::string_view text);

/// "1 GPU", "8 GPUs"
std::string count_of(std::int64_t count, std::string_view noun);

/// The known name that `name` is probably a slip for; empty if none is close.
std::string_view likely_meant(std::string_view name, const std::vector<std::string_view>& known);

/// "; did you mean 'x'?", or nothing.
std::string suggestion(std::string_view name, const std::vector<std::string_view>& known);

/// Terminal columns that printable text takes.
std::size_t display_width(std::string_view text);

/// Breaks printable text into lines of at most `width` columns, at spaces where it can.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

/// Whether a spreadsheet would run the cell as a formula, once any leading apostrophes are gone.
bool looks_like_formula(std::string_view cell);

}  // namespace detail
ROOFLINE_END_NAMESPACE
