#include <algorithm>

#include "chart/points.hpp"
#include "failure.hpp"
#include "report/hints_section.hpp"
#include "report/row_placer.hpp"

namespace roofline::detail {
namespace {

/// One device's rows, each weighted by its count.
struct Total {
  std::string device;
  double ops = 0;
  Flops flops{};
  Flops matmul_flops{};
  Bytes bytes{};
  Seconds floor{};
  Seconds compute_bound{};
  Seconds predicted{};
  Seconds low{};
  Seconds high{};
  bool calibrated = true;
};

class Totals {
 public:
  void add(const PlacedOp& p) {
    const auto is_it = [&](const Total& total) { return p.device.id == std::string_view(total.device); };
    const auto found = std::find_if(totals_.begin(), totals_.end(), is_it);
    Total& total = found != totals_.end() ? *found : totals_.emplace_back(Total{std::string(p.device.id.view())});
    const double count = p.row.count;
    total.ops += count;
    total.flops += count * p.placement.flops;
    total.matmul_flops += count * p.work.matmul_flops();
    total.bytes += count * p.placement.bytes;
    total.floor += count * p.placement.floor;
    total.predicted += count * p.prediction.time;
    total.low += count * p.prediction.low;
    total.high += count * p.prediction.high;
    total.calibrated = total.calibrated && p.prediction.calibrated;
    if (p.placement.bound == Bound::compute) total.compute_bound += count * p.placement.floor;
  }

  [[nodiscard]] Section section() const {
    SectionSpec<Total> spec({.key = "totals"});
    spec.add({"device", "total on", Unit::plain, Shown::always}, [](const Total& t) { return t.device; });
    spec.add({"count", "ops", Unit::plain, Shown::always}, [](const Total& t) { return t.ops; });
    spec.add({"flops", "FLOPs", Unit::flops, Shown::always}, [](const Total& t) { return t.flops.value(); });
    spec.add({"matmul_flops"}, [](const Total& t) { return t.matmul_flops.value(); });
    spec.add({"bytes", "bytes", Unit::bytes, Shown::always}, [](const Total& t) { return t.bytes.value(); });
    spec.add({"floor_us", "floor", Unit::us, Shown::always}, [](const Total& t) { return in_us(t.floor); });
    spec.add({"predicted_us", "predicted", Unit::us, Shown::always},
             [](const Total& t) { return Cell{.value = in_us(t.predicted), .uncalibrated = !t.calibrated}; });
    spec.add({"low_us", "from", Unit::us, Shown::always}, [](const Total& t) { return in_us(t.low); });
    spec.add({"high_us", "to", Unit::us, Shown::always}, [](const Total& t) { return in_us(t.high); });
    spec.add({"calibrated"}, [](const Total& t) { return t.calibrated; });
    spec.add({"compute_bound_share", "compute-bound", Unit::share, Shown::if_room},
             [](const Total& t) { return t.floor > Seconds() ? Value(t.compute_bound / t.floor) : Value(nullptr); });
    Section section = spec.filled(totals_);
    std::vector<Total> ranked = totals_;
    std::ranges::stable_sort(ranked, {}, [](const Total& t) { return t.predicted.value(); });
    if (ranked.size() > 1 && ranked[0].flops == ranked[1].flops && ranked[0].high > ranked[1].low) {
      section.notes.push_back(fmt::format("The ranges of {} and {} overlap, so either may be the faster.",
                                          ranked[0].device, ranked[1].device));
    }
    return section;
  }

 private:
  std::vector<Total> totals_;
};

/// Measured times below the floor are reported as they are, and pointed out once.
class RoofWatch {
 public:
  void see(const PlacedOp& p) {
    if (!p.placement.achieved || p.placement.achieved->roof_share <= 1) return;
    if (count_++ == 0) first_ = p.row.origin;
  }

  void report(const Warn& warn) const {
    if (count_ == 0) return;
    tell(warn, "{} measured {} the roof{}; check the dtype, the device, and whether the cache was warm", count_,
         count_ == 1 ? "time beats" : "times beat", first_.empty() ? "" : " (first at " + first_ + ")");
  }

 private:
  std::size_t count_ = 0;
  std::string first_;
};

/// Without a `chart`, no row is kept.
std::size_t write_placed(Writer& writer, OpSource& source, const ReportOptions& options, Layout layout, Format format,
                         Chart* chart = nullptr) {
  const bool for_people = format == Format::table || format == Format::markdown;
  RowPlacer placer(options);
  const SectionSpec<PlacedOp> spec = op_section(source.contents(), layout, for_people);
  Totals totals;
  RoofWatch watch;
  HintFinder finder(options);
  std::size_t rows = 0;
  writer.begin(spec.section());
  for (const OpRow* row = source.next(); row != nullptr; row = source.next(), ++rows) {
    for (const PlacedOp& placed : placer.place_on_devices(*row)) {
      writer.row(spec.row(placed));
      totals.add(placed);
      watch.see(placed);
      if (chart != nullptr)
        add_point(*chart, placed.device, {placed.written, row->name, row->count, row->conditions}, placed.placement,
                  placed.prediction);
      if (format != Format::csv) finder.see(placed);
    }
  }
  writer.end(rows == 0 ? std::vector<std::string>{"The list has no ops."} : std::vector<std::string>{});
  if (layout == Layout::list) writer.write(totals.section());
  Chart unused;
  for (const Section& section : hint_sections(finder.finish(), chart != nullptr ? *chart : unused))
    writer.write(section);
  watch.report(options.warn);
  return rows;
}

Report record_placed(std::vector<OpRow> rows, const ReportOptions& options, Layout layout) {
  Recorder recorder;
  const std::size_t rows_placed =
      write_placed(recorder, *rows_in_memory(std::move(rows)), options, layout, Format::table, &recorder.report.chart);
  name_chart(recorder.report.chart, fmt::format("{} ops", rows_placed));
  return std::move(recorder.report);
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Report> report_op(const OpRow& row, const ReportOptions& options) {
  return detail::as_result([&] {
    Report report = detail::record_placed({row}, options, detail::Layout::sheet);
    report.sections.front().title =
        fmt::format("{} {}", row.op.kind(), detail::describe_shape(detail::as_written(row.op)));
    detail::name_chart(report.chart, report.sections.front().title);
    return report;
  });
}

Result<Report> report_ops(const std::vector<OpRow>& rows, const ReportOptions& options) {
  return detail::as_result([&] { return detail::record_placed(rows, options, detail::Layout::list); });
}

Result<std::size_t> write_ops(std::ostream& out, const Style& style, const Input& input, const ReportOptions& options,
                              DecimalMark decimal_mark) {
  return detail::as_result([&] {
    detail::Output output(out);
    const auto writer = detail::make_writer(output, style);
    const auto source = detail::open_ops(input, {decimal_mark, options.warn});

    const std::size_t rows = detail::write_placed(*writer, *source, options, detail::Layout::list, style.format);
    writer->finish();
    output.flush();
    return rows;
  });
}

}  // namespace roofline
