#pragma once

// Results as data, and their printed and drawn forms. Link roofline::analysis.

#include <iosfwd>
#include <map>
#include <roofline/calibration.hpp>
#include <roofline/chart.hpp>
#include <roofline/io.hpp>
#include <roofline/value.hpp>
#include <string>
#include <vector>

namespace roofline {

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

/// CSV holds the first section alone.
struct Report {
  std::vector<Section> sections{};
  Chart chart{};
};

enum class Format { table, json, csv, markdown };

template <>
struct detail::Names<Format> {
  static constexpr auto list = name_list("table", "json", "csv", "markdown");
};

struct Style {
  Format format = Format::table;
  bool colour = false;
  bool terminal = false;  ///< CSV then shows control characters as escapes, as the other formats always do
};

std::string to_string(const Report& report, const Style& style = {});

/// The report's chart alone, and the whole report as one page that needs no other file.
std::string to_svg(const Report& report);
std::string to_html(const Report& report);

/// Writes one of those, as the name ends in .svg or .html, whole or not at all. Returns its size in bytes.
Result<std::size_t> write_plot(const Report& report, const std::filesystem::path& file);

/// One line for each built-in device.
Report report_catalog();

/// A spec sheet; for several devices, with ratios to the first. `prices` maps ids to dollars.
Result<Report> report_devices(const std::vector<Device>& devices, const std::map<std::string, double>& prices = {});

/// The kinds of op, or with a kind, its fields.
Result<Report> report_kinds(std::string_view kind = {});

struct PlaceOptions {
  std::vector<Device> devices{};  ///< a row that names no device is placed on each of these
  Warn warn{};
  Calibration calibration{};
  Wiring wiring{};  ///< for collectives
};

/// One op in full, with the time at each pipe and level.
Result<Report> report_op(const OpRow& row, const PlaceOptions& options);

/// The rows in order, then each device's totals.
Result<Report> report_ops(const std::vector<OpRow>& rows, const PlaceOptions& options);

/// Like reading a list and printing `report_ops`, but a CSV list is never held in memory, unless the
/// format is `table`. Output starts after its first megabyte, so a long list can fail part-written.
/// Returns the number of rows read.
Result<std::size_t> write_ops(std::ostream& out, const Style& style, const Input& input, const PlaceOptions& options,
                              DecimalMark decimal_mark = DecimalMark::detect);

}  // namespace roofline
