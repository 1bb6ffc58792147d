#include <algorithm>

#include "counters/arithmetic.hpp"
#include "failure.hpp"
#include "input/csv.hpp"
#include "input/numbers.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

/// Such as "Mbyte", "usecond" or "Ghz": a prefix in powers of 1000, and a base unit.
double simple_unit_scale(std::string_view unit) {
  static const std::map<char, double> prefixes{{'n', 1e-9}, {'u', 1e-6}, {'m', 1e-3}, {'k', 1e3}, {'K', 1e3},
                                               {'M', 1e6},  {'G', 1e9},  {'T', 1e12}, {'P', 1e15}};
  static constexpr std::array<std::string_view, 10> bases{"",   "%",     "s",    "second", "byte",
                                                          "hz", "cycle", "inst", "sector", "op"};
  const auto is_base = [](std::string_view name) {
    return std::find(bases.begin(), bases.end(), canonical(name)) != bases.end();
  };
  if (is_base(unit)) return 1;
  if (unit.size() > 1 && prefixes.contains(unit.front()) && is_base(unit.substr(1))) return prefixes.at(unit.front());
  refuse("{} is not a known unit", in_quotes(unit));
}

double unit_scale(std::string_view unit) {
  const std::size_t slash = unit.find('/');
  return simple_unit_scale(unit.substr(0, slash)) /
         (slash == std::string_view::npos ? 1 : simple_unit_scale(unit.substr(slash + 1)));
}

/// Columns are found by name, as they vary with the version and the options. Past the end if there is none.
std::size_t column_of(const std::vector<std::string>& headings, std::string_view wanted) {
  const auto is_it = [&](const std::string& heading) {
    return heading.size() == wanted.size() && canonical(heading) == canonical(wanted);
  };
  return static_cast<std::size_t>(std::find_if(headings.begin(), headings.end(), is_it) - headings.begin());
}

bool has_column(const std::vector<std::string>& headings, std::string_view wanted) {
  return column_of(headings, wanted) < headings.size();
}

class CaptureFile {
 public:
  CaptureFile(const Input& input, const Warn& warn)
      : warn_(warn),
        lines_(input, warn),
        csv_(
            lines_,
            {.is_header = [](const auto& cells) { return has_column(cells, "ID") && has_column(cells, "Kernel Name"); },
             .wanted = R"("ID" and "Kernel Name", as ncu --csv writes it,)",
             .is_log = [this](std::string_view line) { return is_log(line); }},
            warn) {}

  Capture read() {
    id_is_first_ = column_of(csv_.header().cells, "ID") == 0;
    for (CsvRecord record; csv_.next(record);) at(lines_.where(record.line), [&] { read_record(record); });

    // Numbers are read last, when all of them have shown the decimal mark of the user's locale.
    const NumberReader numbers(marks_.proven_mark().value_or(DecimalMark::point));
    for (const Reading& r : readings_) {
      at(fmt::format("{}: {}", lines_.where(r.line), r.metric),
         [&] { capture_.kernels[r.kernel].metrics.try_emplace(r.metric, numbers.real(r.value) * unit_scale(r.unit)); });
    }
    if (capture_.kernels.empty() && lines_.ended_abruptly())
      refuse("{}: ends before its first kernel, so it seems cut off", lines_.file_name());
    if (capture_.kernels.empty() || readings_.empty()) {
      tell_of_needed_metrics(warn_, "every metric that we use", capture_.compute_capability);
      refuse("{}: has no usable metrics", lines_.file_name());
    }
    return std::move(capture_);
  }

 private:
  struct Reading {
    std::size_t kernel;
    std::string metric;
    std::string unit;
    std::string value;
    std::size_t line;
  };

  /// The profiler and the program both print among the rows, which start with a quote or with their ID.
  bool is_log(std::string_view line) {
    if (line.starts_with("==ERROR==") && !std::exchange(told_of_errors_, true)) {
      tell(warn_, "{}: the profiler reported an error, so kernels may be missing", lines_.where(lines_.number()));
    }
    if (line.starts_with("==")) return true;
    const std::size_t id_end = line.starts_with("ID") ? 2 : line.find_first_not_of("0123456789.");
    return id_is_first_ && id_end < line.size() &&
           std::string_view("\",;\t").find(line[id_end]) == std::string_view::npos;
  }

  void read_record(const CsvRecord& record) {
    const CsvRecord& header = csv_.header();
    const auto cell = [&](std::string_view heading) {
      const std::size_t column = column_of(header.cells, heading);
      return column < record.cells.size() ? std::string_view(record.cells[column]) : "";
    };
    const bool is_long = has_column(header.cells, "Metric Name");
    if (!is_long && cell("ID").empty()) {
      units_ = record;
      return;
    }
    const bool is_advice = is_long && cell("Metric Name").empty() && !cell("Kernel Name").empty();
    const std::size_t needed = is_long ? column_of(header.cells, "Metric Value") + 1 : header.cells.size();
    if (record.cells.size() < needed && !is_advice) {
      refuse("the row ends after {} of {} cells; is the file cut off?", record.cells.size(), header.cells.size());
    }

    const std::size_t kernel =
        kernel_index(at("ID", [&] { return NumberReader().whole(cell("ID")); }), cell("Kernel Name"));
    note_once(capture_.compute_capability, cell("CC"));
    if (cell("Device").find_first_not_of("0123456789") != std::string_view::npos)
      note_once(capture_.device_name, cell("Device"));
    if (is_long) return add(kernel, cell("Metric Name"), cell("Metric Unit"), cell("Metric Value"), record.line);
    if (units_.line < header.line) refuse("the row of units below the header is missing");
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      if (header.cells[i] != "CC")
        add(kernel, header.cells[i], i < units_.cells.size() ? units_.cells[i] : "", record.cells[i], record.line);
    }
  }

  /// Runs that were joined into one file list the same kernel again, with other metrics.
  std::size_t kernel_index(std::int64_t id, std::string_view name) {
    const auto [entry, is_new] = indices_.try_emplace({id, std::string(name)}, capture_.kernels.size());
    if (is_new) capture_.kernels.push_back({id, std::string(name)});
    return entry->second;
  }

  void note_once(std::string& fact, std::string_view value) {
    if (fact.empty()) fact = value;
    if (!value.empty() && fact != value && !std::exchange(told_of_devices_, true)) {
      tell(warn_, "{}: has kernels from both {} and {}, but all are placed on one device", lines_.file_name(),
           in_quotes(fact), in_quotes(value));
    }
  }

  void add(std::size_t kernel, std::string_view metric, std::string_view unit, std::string_view value,
           std::size_t line) {
    if (metric == "device__attribute_display_name") return note_once(capture_.device_name, value);
    value = trim(value.substr(0, value.find_first_of("({")));  // the instances behind a sum
    if (value.find_first_not_of("0123456789.,") == std::string_view::npos && !unit.empty())
      marks_.observe(value, false);
    const std::string word = canonical(value);
    if (!is_used_metric(metric) || word.empty() || word == "n/a" || word == "nan" || word == "_nan" ||
        word == "no_data")
      return;
    if (metric == "Memory Throughput" && unit == "%") return;  // the label serves twice; the rate is DRAM's
    readings_.push_back({kernel, std::string(metric), std::string(unit), std::string(value), line});
    if (unit.empty()) marks_.observe(value, false);
  }

  const Warn& warn_;
  bool id_is_first_ = false;
  bool told_of_errors_ = false;
  bool told_of_devices_ = false;
  Lines lines_;
  CsvReader csv_;
  CsvRecord units_;
  NumberReader marks_;
  std::vector<Reading> readings_;
  std::map<std::pair<std::int64_t, std::string>, std::size_t> indices_;
  Capture capture_;
};

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Capture> read_counters(const Input& input, const Warn& warn) {
  return detail::as_result([&] { return detail::CaptureFile(input, warn).read(); });
}

}  // namespace roofline
