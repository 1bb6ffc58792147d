#pragma once

#include <cstddef>
#include <fstream>
#include <roofline/io.hpp>
#include <string>

namespace roofline::detail {

/// Reads a text file line by line as UTF-8, whether it was saved as UTF-8, UTF-16 or Windows-1252,
/// with or without a byte-order mark, and with any line ending.
class Lines {
 public:
  Lines(const Input& input, Warn warn);

  /// False at the end. Refuses a line of more than `max_bytes`.
  bool next(std::string& line, std::size_t max_bytes);

  /// The first characters that are not white space. Call it before `next`.
  [[nodiscard]] std::string first_characters(std::size_t count) const;

  [[nodiscard]] const std::string& file_name() const { return name_; }
  [[nodiscard]] std::size_t number() const { return number_; }

  /// Whether the line last read had no line ending.
  [[nodiscard]] bool ended_abruptly() const { return ended_abruptly_; }

  /// "ops.csv, line 3"
  [[nodiscard]] std::string where(std::size_t line) const;

 private:
  enum class Encoding { bytes, utf16_little, utf16_big };

  bool read_block();
  void detect_encoding();
  bool refill();
  void check_text(std::string& line);

  std::string name_;
  Warn warn_;
  std::ifstream file_;
  std::istream* stream_;
  Encoding encoding_ = Encoding::bytes;
  std::string raw_;
  std::string text_;
  std::size_t position_ = 0;
  std::size_t number_ = 0;
  bool after_carriage_return_ = false;
  bool ended_abruptly_ = false;
  bool told_of_code_page_ = false;
};

}  // namespace roofline::detail
