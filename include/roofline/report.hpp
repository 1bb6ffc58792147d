#pragma once

// Results as data, and their printed and drawn forms. Link roofline::analysis.

#include <roofline/detail/prologue.hpp>

#include <iosfwd>
#include <map>
#include <roofline/calibration.hpp>
#include <roofline/io.hpp>
#include <roofline/occupancy.hpp>
#include <roofline/reports/chart.hpp>
#include <roofline/reports/section.hpp>
#include <roofline/value.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE

/// What a command of the CLI gives. Read it by the keys of its JSON, or print it whole.
struct Report {
  /// How many entries a list such as "ops" has; 0 if there is no such list.
  [[nodiscard]] std::size_t size(std::string_view list) const;
  /// A key of one entry, or of the top level. Dots join nested keys, as in "memory.total_bytes".
  /// What is not there is `std::monostate`.
  [[nodiscard]] Value value(std::string_view list, std::size_t entry, std::string_view key) const;
  [[nodiscard]] Value value(std::string_view key) const;

  // These may change, as all in `detail` may. CSV holds the first section with columns.
  std::vector<detail::Section> sections{};
  detail::Chart chart{};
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
  bool verbose = false;   ///< tables then show all that they have, and not only what fits on a screen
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

/// The `occupancy()` of one launch on each device, and what would raise it.
Result<Report> report_occupancy(const std::vector<Device>& devices, const KernelLaunch& launch);

/// The kinds of op, or with a kind, its fields.
Result<Report> report_kinds(std::string_view kind = {});

struct ReportOptions {
  std::vector<Device> devices{};  ///< a row that names no device is placed on each of these
  Warn warn{};
  Calibration calibration{};
  Wiring wiring{};  ///< for collectives
};

/// One op in full, with the time at each pipe and level.
Result<Report> report_op(const OpRow& row, const ReportOptions& options);

/// The rows in order, then each device's totals.
Result<Report> report_ops(const std::vector<OpRow>& rows, const ReportOptions& options);

/// Like reading a list and printing `report_ops`, but a CSV list is never held in memory, unless the
/// format is `table`. Output starts after its first megabyte, so a long list can fail part-written.
/// Returns the number of rows read.
Result<std::size_t> write_ops(std::ostream& out, const Style& style, const Input& input, const ReportOptions& options,
                              DecimalMark decimal_mark = DecimalMark::detect);

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
