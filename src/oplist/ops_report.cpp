#include <algorithm>
#include <roofline/graph/host_queue.hpp>

#include "base/failure.hpp"
#include "chart/plot.hpp"
#include "chart/points.hpp"
#include "entries/hints_section.hpp"
#include "entries/totals.hpp"
#include "oplist/list_graph.hpp"
#include "oplist/op_source.hpp"
#include "oplist/ops_answer.hpp"
#include "oplist/ops_report.hpp"
#include "oplist/row_placer.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

Section totals_by_device(const std::vector<Total>& totals) {
  SectionSpec<Total> spec = total_columns({.key = "totals"}, "device");
  spec.add({"low_us"}, [](const Total& t) { return in_us(t.low); });
  spec.add({"high_us"}, [](const Total& t) { return in_us(t.high); });
  spec.add({"", "80% range", Unit::plain, Shown::always}, [](const Total& t) { return span_text(t.low, t.high); });
  spec.add({"compute_bound_share", "compute-bound", Unit::share, Shown::if_room},
           [](const Total& t) { return t.floor > Seconds() ? Value(t.compute_bound / t.floor) : Value(nullptr); });
  Section section = spec.filled(totals);

  std::vector<Total> ranked = totals;
  std::ranges::stable_sort(ranked, {}, [](const Total& t) { return t.predicted.value(); });
  if (ranked.size() > 1 && ranked[0].flops == ranked[1].flops && ranked[0].high > ranked[1].low)
    section.notes.push_back(overlap_text(ranked[0].name, ranked[1].name));
  return section;
}

/// Measured times below the floor are reported as they are, and pointed out once.
class RoofWatch {
 public:
  void see(const Entry& entry, const std::string& origin) {
    if (entry.roof_share() > 1 && count_++ == 0) first_ = origin;
  }

  void report(const Warn& warn) const {
    if (count_ == 0) return;
    emit_warning(warn,
                 "{} faster than the roofline floor{}; check the dtype, the device, its clock, and whether the cache "
                 "was warm",
                 count_ == 1 ? "a measured time is" : fmt::format("{} measured times are", count_),
                 first_.empty() ? "" : " (first at " + first_ + ")");
  }

 private:
  std::size_t count_ = 0;
  std::string first_;
};

/// The rows run one after another, so each adds only as much of its dispatch as the kernels before it do not hide.
class StepOnHost {
 public:
  explicit StepOnHost(const ReportOptions& options) : options_{options.wiring, options.calibration} {}

  Entry overlapped(Entry entry) {
    Prediction& p = *entry.prediction;
    const Seconds host = Predictor<>(*entry.device, options_).host_time({*entry.op, {}, 1, entry.conditions}, p);
    const Seconds in_step = queues_[entry.device].add(p.time, host, entry.count);
    if (host == Seconds() || entry.count == 0) return entry;
    const double share = in_step / entry.count / p.time;
    p.launch -= (1 - share) * p.time;
    p.time = share * p.time;
    p.low = std::clamp(share * p.low, std::min(*entry.floor, p.time), p.time);
    p.high = share * p.high;
    return entry;
  }

 private:
  PredictOptions options_;
  std::map<const Device*, HostQueue> queues_;
};

constexpr std::string_view default_pipe_note =
    "The FLOPs of a custom op are assumed to run on the tensor cores; give matmul=0 if they are not matrix products.";

bool takes_default_pipe(const OpRow& row, const Entry& entry) {
  return row.op.get_if<Custom>() != nullptr && !row.explicit_matmul &&
         entry.placement->pipe_time[Pipe::tensor] > Seconds();
}

bool is_for_people(Format format) { return format == Format::table || format == Format::markdown; }

/// JSON and CSV have no place for notes, so there it is a warning.
std::vector<std::string> notes_on(std::size_t rows, bool has_default_pipe, Format format, const Warn& warn) {
  if (rows == 0) return {"The list has no ops."};
  if (!has_default_pipe) return {};
  if (!is_for_people(format)) emit_warning(warn, "{}", default_pipe_note);
  return {std::string(default_pipe_note)};
}

ListContents with_wiring(ListContents contents, const Wiring& wiring) {
  if (contents.has_collectives()) contents.add(wiring);
  return contents;
}

/// One device's totals are in the opening sentence already.
Section totals_section(const Totals& totals) {
  return at_length(totals.list.size() > 1 ? Length::any : Length::verbose, totals_by_device(totals.list));
}

/// Only a list whose rows name their inputs has a peak of memory, and its hints come from its graph.
auto write_peak_and_find_hints(Recorder& writer, std::optional<ListGraph>& graph, HintFinder& finder,
                               std::size_t rows) {
  if (!graph || rows == 0 || !graph->has_edges()) return finder.finish();
  writer.write(graph->peak_section());
  return graph->hints();
}

/// Keeps no row, except in the recorder, as a point of its chart, or as a node of the list's graph.
std::size_t write_placed(Recorder& writer, OpSource& source, const ReportOptions& options, Layout layout, Format format,
                         bool has_chart) {
  Chart unused;
  Chart& chart = has_chart ? writer.report.chart : unused;
  const bool for_people = is_for_people(format) || has_chart;
  RowPlacer placer(options);
  const ListContents contents = with_wiring(source.contents(), options.wiring);
  const SectionSpec<Entry> spec = entry_columns(contents, layout, for_people);
  const bool gives_hints = format != Format::csv || has_chart;
  std::optional<ListGraph> graph;
  const bool is_one_step = std::ranges::count(contents.other_columns, "inputs") > 0;
  if (gives_hints && is_one_step) graph.emplace(options);
  StepOnHost host(options);
  Totals totals;
  RoofWatch watch;
  OpsAtAGlance glance;
  HintFinder finder(options);
  bool has_default_pipe = false;
  std::size_t rows = 0;
  writer.begin(spec.section());
  for (const OpRow* row = source.next(); row != nullptr; row = source.next(), ++rows) {
    const std::vector<Entry> entries = placer.place_on_devices(*row);
    if (graph) graph->see(*row, entries);
    if (for_people) glance.see(entries);
    for (const Entry& entry : entries) {
      const Entry in_step = host.overlapped(entry);
      writer.row(spec.row(is_one_step ? in_step : entry));  // other rows may be separate questions
      totals[entry.device->id].add(in_step);
      watch.see(entry, row->origin);
      has_default_pipe |= takes_default_pipe(*row, entry);
      if (has_chart) add_point(chart, entry);
      if (gives_hints) finder.see(entry);
    }
  }
  writer.end(notes_on(rows, has_default_pipe, format, options.warn));
  if (layout == Layout::list) writer.write(totals_section(totals));
  auto hints = write_peak_and_find_hints(writer, graph, finder, rows);
  for (const Section& section : hint_sections(std::move(hints), chart, glance.fastest_device(totals.list)))
    writer.write(section);
  if (has_chart) name_chart(chart, fmt::format("{} ops", rows));
  glance.introduce(writer.report, totals.list);
  watch.report(options.warn);
  return rows;
}

Report record_placed(std::vector<OpRow> rows, const ReportOptions& options, Layout layout) {
  Recorder recorder;
  write_placed(recorder, *rows_in_memory(std::move(rows)), options, layout, Format::table, true);
  return std::move(recorder.report);
}

}  // namespace

std::size_t stream_ops(std::ostream& out, const Style& style, const Input& input, const ReportOptions& options,
                       DecimalMark decimal_mark, Report* for_plot) {
  Output output(out);
  const auto writer = make_writer(output, style);
  // People get the answer first, so their tables wait for the last row.
  const bool for_people = is_for_people(style.format);
  Recorder recorder(for_people ? nullptr : writer.get(),
                    for_people && style.verbose ? SIZE_MAX : most_rows_in_page + 1);
  const auto source = open_ops(input, {decimal_mark, options.warn});
  const std::size_t rows = write_placed(recorder, *source, options, Layout::list, style.format, for_plot != nullptr);
  if (for_people) {
    for (const Section& section : recorder.report.sections) writer->write(section);
  }
  if (for_plot != nullptr) *for_plot = std::move(recorder.report);
  writer->finish();
  output.flush();
  return rows;
}

}  // namespace detail

Result<Report> report_op(const OpRow& row, const ReportOptions& options) {
  return detail::as_result([&] {
    Report report = detail::record_placed({row}, options, detail::Layout::sheet);
    const std::string title = fmt::format("{} {}", row.op.kind(), detail::describe_shape(detail::as_written(row.op)));
    std::ranges::find(report.sections, "ops", &detail::Section::key)->title = title;
    detail::name_chart(report.chart, title);
    return report;
  });
}

Result<Report> report_ops(const std::vector<OpRow>& rows, const ReportOptions& options) {
  return detail::as_result([&] { return detail::record_placed(rows, options, detail::Layout::list); });
}

Result<std::size_t> write_ops(std::ostream& out, const Style& style, const Input& input, const ReportOptions& options,
                              DecimalMark decimal_mark) {
  return detail::as_result([&] { return detail::stream_ops(out, style, input, options, decimal_mark, nullptr); });
}

ROOFLINE_END_NAMESPACE
