#pragma once

// What a report is made of. Every writer reads these.

#include <roofline/value.hpp>
#include <string>
#include <vector>

namespace roofline::detail {

/// What a number is, so that tables can print it for people. Files get the plain number.
enum class Unit { plain, real, flops, bytes, binary_bytes, us, tflop_per_s, gb_per_s, share, ratio };

/// Where people see a column. A list drops `if_room` columns, last first, to fit its width.
enum class Shown { never, in_sheet, if_room, always };

struct Column {
  std::string key{};  ///< in JSON and CSV; empty for a column that only people see
  std::string heading{};
  Unit unit = Unit::plain;
  Shown shown = Shown::never;
  std::vector<std::string> parents{};  ///< the JSON objects that hold the key; CSV joins them with dots
};

struct Cell {
  Value value{};
  bool estimate = false;      ///< shown with a leading ~
  std::string remark{};       ///< shown in brackets
  bool uncalibrated = false;  ///< shown with a trailing *
};

/// A list has a line for each row. A sheet sets its rows side by side, headed by their first column.
/// A summary is a list whose first row is also the top level of the JSON.
enum class Layout { list, sheet, summary };

struct Section {
  std::string key{};  ///< in JSON; empty for a section that only people see
  std::string title{};
  Layout layout = Layout::list;
  std::vector<Column> columns{};
  std::vector<std::vector<Cell>> rows{};
  std::vector<std::string> notes{};  ///< for people, below the rows
};

}  // namespace roofline::detail
