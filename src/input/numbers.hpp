#pragma once

#include <cstdint>
#include <roofline/io.hpp>
#include <string_view>

namespace roofline::detail {

/// Reads numbers as one file writes them: with a decimal point or comma, thousands separators or an
/// exponent. "1,234" can mean two things, and takes its meaning from the file's other numbers.
class NumberReader {
 public:
  /// `delimiter` separates the file's cells. It is a hint: where commas do, decimals have points.
  explicit NumberReader(DecimalMark mark = DecimalMark::point, char delimiter = ',');

  /// Notes what this number shows about the file's decimal mark. `whole` fields hold no fractions.
  void observe(std::string_view text, bool whole);

  /// These refuse anything negative, and anything that is still ambiguous.
  [[nodiscard]] double real(std::string_view text) const;
  [[nodiscard]] std::int64_t whole(std::string_view text) const;

 private:
  struct Digits;

  [[nodiscard]] char decimal_mark(const Digits& digits, bool whole) const;
  [[nodiscard]] std::string plain(std::string_view text, bool whole) const;

  char delimiter_;
  bool fixed_;
  bool saw_point_;
  bool saw_comma_;
};

}  // namespace roofline::detail
