#pragma once

#include <functional>
#include <string>
#include <vector>

#include "input/lines.hpp"

namespace roofline::detail {

struct CsvRecord {
  std::vector<std::string> cells;
  std::size_t line = 0;
};

/// Splits a table into records. Finds the header below any title, and the delimiter from the header.
class CsvReader {
 public:
  using IsHeader = std::function<bool(const std::vector<std::string>& cells)>;

  /// `wanted` describes the header, for the message if there is none.
  CsvReader(Lines& lines, const IsHeader& is_header, std::string_view wanted, Warn warn);

  [[nodiscard]] const CsvRecord& header() const { return header_; }
  [[nodiscard]] char delimiter() const { return delimiter_; }

  /// The next record that has any content, no longer than the header. False at the end.
  bool next(CsvRecord& record);

 private:
  [[nodiscard]] bool is_comment() const;
  void read_cells(CsvRecord& record);
  void fit_to_header(CsvRecord& record);

  Lines& lines_;
  Warn warn_;
  CsvRecord header_;
  char delimiter_ = ',';
  std::string line_;
  bool told_of_comments_ = false;
  bool told_of_short_rows_ = false;
};

}  // namespace roofline::detail
