#pragma once

// What a report is made of. Every writer reads these.

#include <roofline/value.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What a number is, so that tables can print it for people. Files get the plain number.
enum class Unit { plain, real, flops, bytes, binary_bytes, us, tflop_per_s, top_per_s, gb_per_s, share, ratio };

/// Where people see a column. A list drops `if_room` columns, last first, to fit its width.
enum class Shown { never, in_verbose_sheet, in_sheet, if_room, always };

struct Column {
  std::string key{};  ///< in JSON and CSV; empty for a column that only people see
  std::string heading{};
  Unit unit = Unit::plain;
  Shown shown = Shown::never;
  std::vector<std::string> parents{};  ///< the JSON objects that hold the key; CSV joins them with dots
};

struct Cell {
  Value value{};
  bool estimate = false;  ///< shown with a leading ~
  std::string remark{};   ///< shown in brackets
};

using Row = std::vector<Cell>;

/// Rows at about nine bytes for each number, where a `Cell` takes ten times that. Link roofline::analysis.
class PackedRows {
 public:
  PackedRows() = default;
  PackedRows(std::initializer_list<Row> rows);

  void push_back(const Row& cells);
  [[nodiscard]] Row operator[](std::size_t index) const;
  [[nodiscard]] std::size_t size() const { return rows_.size(); }

 private:
  std::vector<std::string> rows_;
};

/// A list has a line for each row. A sheet sets its rows side by side, headed by their first column.
/// A summary is a list whose first row is also the top level of the JSON.
enum class Layout { list, sheet, summary };

/// Which output for people has a section: the brief one, the verbose one, or both.
enum class Length { any, brief, verbose };

struct Section {
  std::string key{};  ///< in JSON; empty for a section that only people see
  std::string title{};
  Layout layout = Layout::list;
  std::vector<Column> columns{};
  PackedRows rows{};
  std::vector<std::string> notes{};  ///< for people, below the rows
  bool only_for_programs = false;    ///< people see none of its columns
  Length length = Length::any;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
