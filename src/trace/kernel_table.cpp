// The CSV files of `nsys stats` and rocprofv3. A row is one run of a kernel, or all of its runs.

#include <cmath>
#include <deque>
#include <set>

#include "base/csv.hpp"
#include "base/failure.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "trace/events.hpp"
#include "trace/scanner.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A column, with the nanoseconds or bytes in the unit that its heading names.
struct TableColumn {
  std::size_t position = 0;
  double unit = 1;
};

std::optional<TableColumn> column_named(const std::vector<std::string>& header,
                                        std::initializer_list<std::string_view> names) {
  static const std::map<std::string, double> units{{"", 1},       {"(ns)", 1},   {"(us)", 1e3},    {"(μs)", 1e3},
                                                   {"(µs)", 1e3}, {"(ms)", 1e6}, {"(s)", 1e9},     {"(b)", 1},
                                                   {"(kb)", 1e3}, {"(mb)", 1e6}, {"(mib)", 0x1p20}};
  for (std::size_t i = 0; i < header.size(); ++i) {
    std::string heading = canonical(header[i]);
    std::erase(heading, '_');
    const std::size_t bracket = std::min(heading.find('('), heading.size());
    if (std::ranges::count(names, heading.substr(0, bracket)) > 0 && units.contains(heading.substr(bracket)))
      return TableColumn{i, units.at(heading.substr(bracket))};
  }
  return {};
}

struct TableColumns {
  explicit TableColumns(const std::vector<std::string>& header)
      : name(column_named(header, {"kernelname", "name", "operation"})),
        start(column_named(header, {"starttimestamp", "start", "beginns"})),
        end(column_named(header, {"endtimestamp", "endns"})),
        duration(column_named(header, {"duration"})),
        total(column_named(header, {"totaltime", "totaldurationns"})),
        count(column_named(header, {"instances", "calls"})),
        device(column_named(header, {"agentid", "device", "gpuid"})),
        bytes(column_named(header, {"bytes"})),
        category(column_named(header, {"category"})),
        counter(column_named(header, {"countername"})) {}

  /// Tables of the host's calls have no device, and count them under another heading.
  [[nodiscard]] bool has_runs() const { return name && start && (end || duration) && device; }
  [[nodiscard]] bool has_totals() const { return name && total && count; }

  std::optional<TableColumn> name, start, end, duration, total, count, device, bytes, category, counter;
};

bool is_copy(std::string_view name) { return name.starts_with("[CUDA") && mentions(name, {"memcpy", "memset"}); }

/// The names of calls of CUDA, HIP, HSA and RCCL, and of the groups in rocprofv3's other statistics.
bool is_named_like_host_call(std::string_view name) {
  if (name.find_first_of("(< :") != std::string_view::npos) return false;
  for (const std::string_view library : {"cuda", "cu", "hip", "__hip", "nccl", "roctx"}) {
    const std::string_view rest = name.substr(name.starts_with(library) ? library.size() : name.size());
    if (!rest.empty() && rest[0] >= 'A' && rest[0] <= 'Z' && !mentions(rest, {"Kernel_"})) return true;
  }
  return name.starts_with("hsa_") || name.ends_with("_API") ||
         mentions(name, {"KERNEL_DISPATCH", "MEMORY_COPY", "MEMORY_ALLOCATION", "CopyHostTo", "CopyDeviceTo",
                         "SCRATCH_MEMORY"});
}

[[noreturn]] void refuse_host_table(const std::string& file) {
  refuse(
      "{}: lists the host's calls or copies, and no kernels; give rocprofv3's kernel_trace.csv or kernel_stats.csv, "
      "or the report cuda_gpu_trace of nsys stats",
      file);
}

/// "[CUDA memcpy Host-to-Device]" gets the name that PyTorch's profiler gives it.
std::string copy_name(std::string_view name) {
  if (mentions(name, {"memset"})) return "Memset";
  for (const auto& [kind, in_words] : {std::pair("HtoD", "Host-to-Device"),
                                       {"DtoH", "Device-to-Host"},
                                       {"DtoD", "Device-to-Device"},
                                       {"PtoP", "Peer-to-Peer"}}) {
    if (mentions(name, {kind, in_words})) return std::string("Memcpy ") + kind;
  }
  return std::string(name);
}

class KernelTableReader {
 public:
  KernelTableReader(const Input& input, const Warn& warn) : lines_(input, warn) {
    events.how_to_record_kernels = "its table is empty";
    events.how_to_record_shapes = "for shapes, record with torch.profiler and record_shapes=True";
    bool is_past_table = false;
    const auto is_log = [&](std::string_view line) {
      const bool starts_report = line.starts_with("Processing [") || trim(line).starts_with("** ");
      is_past_table = is_past_table || (starts_report && columns_);
      return is_past_table || starts_report;
    };
    const auto is_header = [](const std::vector<std::string>& cells) {
      if (!column_named(cells, {"kernelname", "name", "operation"})) return false;
      const TableColumns found(cells);
      return found.has_runs() || found.has_totals();
    };
    // The names of a program's own ranges do not show that they are no kernels.
    const std::string file = input.path.filename().string();
    if (mentions(file, {"marker_api_stats", "marker_stats"})) refuse_host_table(lines_.file_name());
    CsvReader reader(
        lines_,
        {is_header,
         "kernels and their times (a trace is JSON, SQLite, or a CSV: cuda_gpu_trace or cuda_gpu_kern_sum of "
         "nsys stats, or rocprofv3's kernel_trace.csv or kernel_stats.csv)",
         is_log},
        warn);
    header_ = reader.header().cells;
    columns_.emplace(header_);
    for (const std::string& heading : header_)
      holds_whole_numbers_.push_back(
          mentions(canonical(heading), {"start_(ns)", "duration_(ns)", "time_(ns)", "instances"}));
    numbers_ = NumberReader(DecimalMark::detect, reader.delimiter(), "pass the profiler's own file");
    read_rows(reader, warn);
    const auto is_hosts = [&](const KernelTotal& total) { return is_named_like_host_call(events.texts[total.name]); };
    const bool says_kernels = columns_->category || mentions(file, {"kernel_stats", "kern_sum"});
    const bool is_of_host =
        events.totals.empty()
            ? has_host_rows_ && events.on_gpu.empty()
            : !says_kernels && 2 * std::ranges::count_if(events.totals, is_hosts) > std::ssize(events.totals);
    if (is_of_host) refuse_host_table(lines_.file_name());
  }

  Events events;

 private:
  /// The first rows are read ahead, as their numbers show which mark is the decimal one.
  void read_rows(CsvReader& reader, const Warn& warn) {
    constexpr std::size_t rows_ahead = 2000;
    const auto next = [&](CsvRecord& record) {
      if (!reader.next(record)) return false;
      if (reader.header().cells != header_)
        refuse("{}: a table with other columns starts; give each its own file", lines_.where(reader.header().line));
      return true;
    };
    std::deque<CsvRecord> ahead;
    for (CsvRecord record; ahead.size() < rows_ahead && next(record);) observe_numbers(ahead.emplace_back(record));
    numbers_.settle();
    for (; !ahead.empty(); ahead.pop_front()) {
      record_ = std::move(ahead.front());
      add_row(warn);
    }
    while (next(record_)) add_row(warn);
  }

  /// Columns that we do not use count too, as they often have the only fractions.
  void observe_numbers(const CsvRecord& record) {
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      const std::string_view text = trim(record.cells[i]);
      if (text.find_first_not_of("0123456789.,") == std::string_view::npos)
        numbers_.observe(text, holds_whole_numbers_[i]);
    }
  }

  void add_row(const Warn& warn) {
    with_context(lines_.where(record_.line), [&] {
      if (record_.cells.size() < header_.size())
        refuse("has {} cells but the header has {}, so it seems cut off", record_.cells.size(), header_.size());
      if (!has(columns_->name))
        return emit_warning(warn, "{}: skipped, as it names no kernel", lines_.where(record_.line));
      if (columns_->category && canonical(cell(columns_->category)).ends_with("_api")) {
        has_host_rows_ = true;
        return;
      }
      columns_->has_runs() ? add_run() : add_total();
    });
  }

  /// Some releases of nsys write None where a column does not apply.
  [[nodiscard]] bool has(const std::optional<TableColumn>& column) const {
    return column && !trim(cell(column)).empty() && canonical(cell(column)) != "none";
  }

  [[nodiscard]] const std::string& cell(const std::optional<TableColumn>& column) const {
    return record_.cells.at(column->position);
  }

  /// Timestamps can have more digits than a double holds.
  [[nodiscard]] std::int64_t nanoseconds(const std::optional<TableColumn>& column) const {
    const std::optional<std::int64_t> plain = whole_number(cell(column));
    if (column->unit == 1 && plain >= 0 && plain < latest_ns) return *plain;
    const double ns = numbers_.real(cell(column)) * column->unit;
    if (ns >= real(latest_ns)) refuse("{} is no time", in_quotes(cell(column)));
    if (ns < 0x1p53) return std::llround(ns);
    std::string digits = cell(column);
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    const std::int64_t grouped = whole_number(digits).value_or(0);
    if (std::abs(real(grouped) / ns - 1) > 1e-15)
      refuse("{} has lost its last digits, as in a spreadsheet; pass the profiler's own file", in_quotes(cell(column)));
    return grouped;
  }

  void add_total() {
    const std::string_view name = trim(cell(columns_->name));
    const double count = real(numbers_.integer(cell(columns_->count)));
    if (count > 0 && !is_copy(name))
      events.totals.push_back({events.id_of_plain(name), count, from_ns(nanoseconds(columns_->total))});
  }

  /// nsys writes a device as "NVIDIA L4 (0)".
  std::int32_t device_number() {
    const std::string& text = cell(columns_->device);
    const auto [entry, is_new] = devices_.try_emplace(text, static_cast<std::int32_t>(devices_.size()));
    if (is_new && text.ends_with(')'))
      events.devices[entry->second].name = trim(std::string_view(text).substr(0, text.rfind('(')));
    return entry->second;
  }

  void add_run() {
    const TableColumns& c = *columns_;
    const std::int64_t start = nanoseconds(c.start);
    const std::int64_t end = c.end ? nanoseconds(c.end) : start + nanoseconds(c.duration);
    if (end < start || end - start > longest_ns)
      refuse("it starts at {} and ends at {}, which are no times", start, end);
    const std::string_view name = trim(cell(c.name));
    const GpuEvent run{.start = start,
                       .end = end,
                       .bytes = has(c.bytes) ? std::round(numbers_.real(cell(c.bytes)) * c.bytes->unit) : -1,
                       .name = events.id_of_plain(is_copy(name) ? copy_name(name) : std::string(name)),
                       .device = device_number(),
                       .is_kernel = !is_copy(name)};
    // A table of counters repeats each run for each of them. Kernels run one at a time while they are counted.
    if (!c.counter || runs_seen_.emplace(start, end, run.device).second) events.on_gpu.push_back(run);
  }

  Lines lines_;
  NumberReader numbers_;
  std::optional<TableColumns> columns_;
  std::vector<std::string> header_;
  std::vector<bool> holds_whole_numbers_;  ///< for each column
  CsvRecord record_;
  bool has_host_rows_ = false;
  std::set<std::tuple<std::int64_t, std::int64_t, std::int32_t>> runs_seen_;
  std::map<std::string, std::int32_t> devices_;
};

}  // namespace

Events read_kernel_table(const Input& input, const Warn& warn) {
  return std::move(KernelTableReader(input, warn).events);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
