#include <algorithm>
#include <deque>

#include "base/csv.hpp"
#include "base/failure.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "base/text_pool.hpp"
#include "counters/arithmetic.hpp"
#include "counters/capture_file.hpp"
#include "counters/clues.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Such as "Mbyte", "usecond" or "Ghz": a prefix in powers of 1000, and a base unit.
double simple_unit_scale(std::string_view unit) {
  static const std::map<char, double> prefixes{{'n', 1e-9}, {'u', 1e-6}, {'m', 1e-3}, {'k', 1e3}, {'K', 1e3},
                                               {'M', 1e6},  {'G', 1e9},  {'T', 1e12}, {'P', 1e15}};
  static constexpr std::array<std::string_view, 17> bases{"",      "%",    "s",      "second",   "byte",    "hz",
                                                          "cycle", "inst", "sector", "op",       "sectors", "request",
                                                          "block", "warp", "thread", "register", "sm"};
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
    return trim(heading).size() == wanted.size() && canonical(heading) == canonical(wanted);
  };
  return static_cast<std::size_t>(std::find_if(headings.begin(), headings.end(), is_it) - headings.begin());
}

bool has_column(const std::vector<std::string>& headings, std::string_view wanted) {
  return column_of(headings, wanted) < headings.size();
}

/// The export with one metric on each line starts "ID,0", with a column for each kernel.
bool is_transposed_header(const std::vector<std::string>& cells) {
  const auto is_id = [](const std::string& cell) { return cell.find_first_not_of("0123456789") == std::string::npos; };
  return cells.size() > 1 && trim(cells[0]).size() == 2 && canonical(cells[0]) == "id" && !cells[1].empty() &&
         std::all_of(cells.begin() + 1, cells.end(), is_id);
}

/// The export of --print-summary per-kernel has no IDs, and the average of each kernel's launches.
bool is_summary_header(const std::vector<std::string>& cells) {
  return !has_column(cells, "ID") && has_column(cells, "Kernel Name") && has_column(cells, "Metric Name") &&
         has_column(cells, "Average");
}

/// "(4, 12, 54)" or "4, 12, 54" as one number. Anything else comes back as it is.
std::string product_of_dimensions(std::string_view text) {
  const std::vector<std::string_view> parts = split(text.substr(text.starts_with('(') ? 1 : 0), ',');
  if (parts.size() != 3 || text.find(' ') == std::string_view::npos) return std::string(text);
  double product = 1;
  for (const std::string_view part : parts) product *= std::strtod(std::string(part).c_str(), nullptr);
  return fmt::format("{:.0f}", product);
}

class CaptureFile {
 public:
  CaptureFile(const Input& input, const Warn& warn)
      : warn_(warn),
        lines_(input, warn),
        csv_(lines_,
             {.is_header =
                  [](const auto& cells) {
                    return (has_column(cells, "ID") && has_column(cells, "Kernel Name")) ||
                           is_transposed_header(cells) || is_summary_header(cells);
                  },
              .wanted = R"("ID" and "Kernel Name", as ncu --csv writes it,)",
              .is_log = [this](std::string_view line) { return is_log(line); }},
             warn) {}

  void read(const TakeKernel& take) {
    const auto is_transposed = [&] { return is_transposed_header(csv_.header().cells); };
    const std::vector<std::string>& headings = csv_.header().cells;
    id_is_first_ = (column_of(headings, "ID") == 0 || column_of(headings, "Process ID") == 0) && !is_transposed();
    for (CsvRecord record; csv_.next(record);)
      with_context(lines_.where(record.line),
                   [&] { is_transposed() ? read_metric_line(record) : read_record(record); });

    if (kernels_.empty() && lines_.ended_abruptly())
      refuse("{}: ends before its first kernel, so it seems cut off", lines_.file_name());
    if (!has_metrics_) {
      warn_of_needed_metrics(warn_, {"time", "DRAM bytes", "vector FLOPs", "tensor FLOPs"});
      refuse("{}: has no usable metrics", lines_.file_name());
    }

    // Numbers are read last, when all of them have shown the decimal mark of the user's locale.
    const NumberReader numbers(marks_.proven_mark().value_or(DecimalMark::point));
    std::ranges::sort(readings_, {}, [](const Reading& r) { return std::pair(r.kernel, r.value); });
    auto reading = readings_.begin();
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      KernelCounters kernel{kernels_[i].first, texts_[kernels_[i].second]};
      for (; reading != readings_.end() && reading->kernel == i; ++reading)
        add_number(kernel.metrics, *reading, numbers);
      take(capture_, std::move(kernel));
    }
  }

 private:
  /// A capture can have millions of these, so their texts are shared.
  struct Reading {
    std::uint32_t kernel;
    TextPool::Id metric;
    TextPool::Id unit;
    std::uint32_t line;
    std::size_t value;  ///< where it starts in `values_`
  };

  void add_number(Metrics& metrics, const Reading& r, const NumberReader& numbers) const {
    const std::string& metric = texts_[r.metric];
    try {
      metrics.try_emplace(metric, numbers.real(&values_[r.value]) * unit_scale(texts_[r.unit]));
    } catch (const Failure& failure) {
      if (!used_metric(metric).empty()) refuse("{}: {}: {}", lines_.where(r.line), metric, failure.what());
      emit_warning(warn_, "{}: {} is left out: {}", lines_.where(r.line), metric, failure.what());
    }
  }

  /// The profiler and the program both print among the rows, which start with a quote or with their ID.
  bool is_log(std::string_view line) {
    if (line.starts_with("==ERROR==") && !std::exchange(warned_of_errors_, true)) {
      emit_warning(warn_, "{}: the profiler reported an error, so kernels may be missing",
                   lines_.where(lines_.number()));
    }
    if (line.starts_with("==")) return true;
    const std::size_t id_end = line.starts_with("ID") ? 2 : line.find_first_not_of("0123456789.");
    return id_is_first_ && id_end < line.size() &&
           std::string_view("\",;\t").find(line[id_end]) == std::string_view::npos;
  }

  [[nodiscard]] std::string_view cell_of(const CsvRecord& record, std::string_view heading) const {
    const std::size_t column = column_of(csv_.header().cells, heading);
    return column < record.cells.size() ? std::string_view(record.cells[column]) : "";
  }

  /// A summary's kernels are numbered as they first appear. Each shape of a launch has its own rows.
  std::int64_t id_of(const CsvRecord& record, bool is_summary) {
    if (!is_summary) return with_context("ID", [&] { return NumberReader().integer(cell_of(record, "ID")); });
    std::string identity;
    for (const char* heading : {"Process ID", "Device", "Kernel Name", "Block Size", "Grid Size"})
      identity.append(cell_of(record, heading)).push_back('\n');
    return summary_ids_.try_emplace(identity, std::ssize(summary_ids_)).first->second;
  }

  void read_record(const CsvRecord& record) {
    const CsvRecord& header = csv_.header();
    const auto cell = [&](std::string_view heading) { return cell_of(record, heading); };
    const bool is_long = has_column(header.cells, "Metric Name");
    if (!is_long && cell("ID").empty()) {
      units_ = record;
      return;
    }
    const bool is_advice = is_long && cell("Metric Name").empty() && !cell("Kernel Name").empty();
    const bool is_summary = is_summary_header(header.cells);
    const std::string_view values = is_summary ? "Average" : "Metric Value";
    const std::size_t needed = is_long ? column_of(header.cells, values) + 1 : header.cells.size();
    if (record.cells.size() < needed && !is_advice) {
      refuse("the row ends after {} of {} cells; is the file cut off?", record.cells.size(), header.cells.size());
    }

    if (is_summary && cell("Metric Name").empty()) return;  // such as a total that someone added

    const std::size_t known = kernels_.size();
    const std::size_t kernel = kernel_index(id_of(record, is_summary), cell("Kernel Name"));
    note_once(capture_.compute_capability, cell("CC"));
    if (cell("Device").find_first_not_of("0123456789") != std::string_view::npos)
      note_once(capture_.device_name, cell("Device"));
    for (const char* fact : {"Grid Size", "Invocations"}) {
      if (is_long && kernel == known) add(kernel, fact, "", cell(fact), record.line);
    }
    for (const auto& [clue, count] : clues_in_advice(cell("Rule Description")))
      add(kernel, names_of(clue).front(), "", count, record.line);
    if (is_long) return add(kernel, cell("Metric Name"), cell("Metric Unit"), cell(values), record.line);
    if (units_.line < header.line) refuse("the row of units below the header is missing");
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      if (header.cells[i] != "CC")
        add(kernel, header.cells[i], i < units_.cells.size() ? units_.cells[i] : "", record.cells[i], record.line);
    }
  }

  /// Such as "dram__bytes.sum [Mbyte],134.22".
  void read_metric_line(const CsvRecord& record) {
    const std::vector<std::string>& ids = csv_.header().cells;
    const std::string_view heading = record.cells[0];
    const std::size_t bracket = heading.ends_with(']') ? heading.rfind('[') : std::string_view::npos;
    const std::string_view metric = trim(heading.substr(0, bracket));
    const std::string_view unit =
        bracket == std::string_view::npos ? "" : heading.substr(bracket + 1, heading.size() - bracket - 2);
    const std::string key = canonical(metric);
    if (record.cells.size() < ids.size() && lines_.ended_abruptly())
      refuse("the row ends after {} of {} cells; is the file cut off?", record.cells.size(), ids.size());
    for (std::size_t i = 1; i < record.cells.size(); ++i) {
      const std::string& value = record.cells[i];
      if (ids[i].empty() && value.empty()) continue;
      const std::size_t kernel = kernel_index(with_context("ID", [&] { return NumberReader().integer(ids[i]); }), "");
      const bool is_name = key == "function_name" || key == "kernel_name" || key == "demangled_name";
      if (is_name && texts_[kernels_[kernel].second].empty()) kernels_[kernel].second = texts_.id_of(value);
      if (key == "device_name") note_once(capture_.device_name, value);
      if (key == "device__attribute_compute_capability_major") major_ = value;
      if (key == "device__attribute_compute_capability_minor")
        note_once(capture_.compute_capability, major_ + "." + value);
      add(kernel, metric, unit, value, record.line);
    }
  }

  /// Runs that were joined into one file list the same kernel again, with other metrics.
  std::size_t kernel_index(std::int64_t id, std::string_view name) {
    const auto [entry, is_new] = indices_.try_emplace({id, texts_.id_of(name)}, kernels_.size());
    if (is_new) kernels_.push_back(entry->first);
    return entry->second;
  }

  void note_once(std::string& fact, std::string_view value) {
    if (fact.empty()) fact = value;
    if (!value.empty() && fact != value && !std::exchange(warned_of_devices_, true)) {
      emit_warning(warn_, "{}: has kernels from both {} and {}, but all are placed on one device", lines_.file_name(),
                   in_quotes(fact), in_quotes(value));
    }
  }

  void add(std::size_t kernel, std::string_view metric, std::string_view unit, std::string_view value,
           std::size_t line) {
    std::string name = used_metric(metric);
    if (name == "Memory Throughput" && unit == "%")
      name = names_of(Clue::memory_busy).front();  // the label serves twice
    if (name == "dram__bytes.sum.per_second" && unit == "%") return;
    if (name.empty()) name = clue_named(metric);
    if (name.empty() && canonical(metric) == "device__attribute_display_name")
      return note_once(capture_.device_name, value);
    const std::string blocks = name == "Grid Size" ? product_of_dimensions(value) : "";
    if (!blocks.empty()) value = blocks;
    value = trim(value.substr(0, value.find_first_of("({")));  // the instances behind a sum
    if (value.find_first_not_of("0123456789.,") == std::string_view::npos && !unit.empty())
      marks_.observe(value, false);
    const std::string word = canonical(value);
    if (name.empty() || word.empty() || word == "n/a" || word == "nan" || word == "_nan" || word == "no_data") return;
    has_metrics_ = has_metrics_ || (name != "Grid Size" && name != "Invocations");
    readings_.push_back({static_cast<std::uint32_t>(kernel), texts_.id_of(name), texts_.id_of(unit),
                         static_cast<std::uint32_t>(line), values_.size()});
    values_.append(value).push_back('\0');
    if (unit.empty()) marks_.observe(value, false);
  }

  const Warn& warn_;
  bool id_is_first_ = false;
  bool has_metrics_ = false;
  std::string major_;
  bool warned_of_errors_ = false;
  bool warned_of_devices_ = false;
  Lines lines_;
  CsvReader csv_;
  CsvRecord units_;
  NumberReader marks_;
  TextPool texts_;
  std::string values_;  ///< as written, each ended by a zero byte
  std::deque<Reading> readings_;
  std::vector<std::pair<std::int64_t, TextPool::Id>> kernels_;  ///< ID and name
  std::map<std::pair<std::int64_t, TextPool::Id>, std::size_t> indices_;
  std::map<std::string, std::int64_t> summary_ids_;
  Capture capture_;  ///< without its kernels
};

}  // namespace

void read_kernels(const Input& input, const Warn& warn, const TakeKernel& take) { CaptureFile(input, warn).read(take); }

}  // namespace detail

Result<Capture> read_counters(const Input& input, const Warn& warn) {
  return detail::as_result([&] {
    Capture capture;
    detail::read_kernels(input, warn, [&](const Capture& header, KernelCounters kernel) {
      if (capture.kernels.empty()) capture = header;
      capture.kernels.push_back(std::move(kernel));
    });
    return capture;
  });
}

ROOFLINE_END_NAMESPACE
