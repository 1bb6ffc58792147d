#include <numeric>
#include <set>

#include "chart/points.hpp"
#include "failure.hpp"
#include "report/grid.hpp"
#include "text/strings.hpp"
#include "trace/trace_sections.hpp"
#include "trace/traced_device.hpp"

namespace roofline::detail {
namespace {

using TraceSpec = SectionSpec<Trace>;

Seconds copy_time_of(const Trace& trace) {
  return std::accumulate(trace.copies.begin(), trace.copies.end(), Seconds(),
                         [](Seconds sum, const TracedCopy& copy) { return sum + copy.time; });
}

void add_time(TraceSpec& spec, Column column, const std::function<std::optional<Seconds>(const Trace&)>& time) {
  column.unit = Unit::us;
  spec.add(std::move(column),
           [=](const Trace& t) { return time(t) ? Value(std::round(in_us(*time(t)) * 1e3) / 1e3) : Value(nullptr); });
}

void add_totals(TraceSpec& spec, Shown shown) {
  spec.add({"kernel_count", "kernels", Unit::plain, shown}, [](const Trace& t) { return t.kernel_count; });
  add_time(spec, {"kernel_time_us", "kernel time", Unit::us, shown}, [](const Trace& t) { return t.kernel_time; });
  for (const Basis basis : all<Basis>()) {
    add_time(spec,
             {fmt::format("{}_time_us", to_string(basis)), std::string(to_string(basis)), Unit::us,
              basis == Basis::communication ? shown : Shown::never},
             [basis](const Trace& t) { return time_of(t, basis); });
  }
  add_time(spec, {"copy_time_us"}, copy_time_of);
  add_time(spec, {"idle_time_us", "idle", Unit::us, shown}, [](const Trace& t) { return t.idle; });
  add_time(spec, {"launch_gaps_us"}, launch_gaps_of);
  add_time(spec, {"span_us", "span", Unit::us, shown}, [](const Trace& t) { return t.span; });
  spec.add({"gemm_flops"}, [](const Trace& t) { return number_or_null(t.gemm_flops); });
  add_time(spec, {"gemm_time_us"}, [](const Trace& t) { return t.gemm_time; });
}

/// The longest over the shortest. Communication is left out, as the faster ranks spend it waiting.
std::optional<double> spread_of(const std::vector<Trace>& ranks) {
  const auto own_time = [](const Trace& t) { return (t.kernel_time - time_of(t, Basis::communication)).value(); };
  const auto [least, most] = std::ranges::minmax_element(ranks, {}, own_time);
  return ranks.size() > 1 && own_time(*least) > 1e-12 ? std::optional(own_time(*most) / own_time(*least))
                                                      : std::nullopt;
}

Section ranks_section(const std::vector<Trace>& ranks) {
  const Shown shown = ranks.size() > 1 ? Shown::always : Shown::never;
  TraceSpec spec({.key = "ranks"});
  spec.add({"rank", "rank", Unit::plain, shown}, [](const Trace& t) { return number_or_null(t.rank); });
  spec.add({"file", "file", Unit::plain, shown},
           [](const Trace& t) { return std::filesystem::path(t.file).filename().string(); });
  add_totals(spec, shown);
  Section section = spec.filled(ranks);
  if (const auto spread = spread_of(ranks)) {
    section.notes.push_back(
        fmt::format("Spread: without communication, the slowest rank's kernels take {} as long as the fastest's.",
                    humanise(*spread, Unit::ratio)));
  }
  return section;
}

std::string headline_of(const Trace& trace, std::size_t ranks, const std::optional<Device>& device,
                        const Diagnosis& diagnosis) {
  std::string text;
  if (trace.idle > 0.5 * trace.span) {
    text = fmt::format("The GPU is mostly idle: {} of the time. Look at the host first. ",
                       humanise(trace.idle / trace.span, Unit::share));
  }
  text += fmt::format("{} kernels take {}{} on {}.", trace.kernel_count, humanise(in_us(trace.kernel_time), Unit::us),
                      ranks > 1 ? fmt::format(", summed over {} ranks", ranks) : "",
                      device ? device->id.view() : "an unknown device");
  if (!diagnosis.roof_share) return text;
  return text + fmt::format(" The modelled ones, {} of that time, reach {} of their roof.",
                            humanise(diagnosis.judged_time / trace.kernel_time, Unit::share),
                            humanise(*diagnosis.roof_share, Unit::share));
}

void point_out_mismatches(const std::vector<Trace>& ranks, const std::vector<Trace>& baseline, const Warn& warn) {
  std::set<std::int64_t> seen;
  const auto repeated =
      std::ranges::find_if(ranks, [&](const Trace& t) { return t.rank && !seen.insert(*t.rank).second; });
  if (repeated != ranks.end())
    tell(warn, "several files are of rank {}, perhaps of different steps; each counts as a rank", *repeated->rank);
  if (baseline.empty()) return;
  if (baseline.size() != ranks.size())
    tell(warn, "the baseline has {} ranks and the run {}; both are summed", baseline.size(), ranks.size());
  if (baseline.front().device.name != ranks.front().device.name) {
    tell(warn, "the baseline ran on {}, and this run on {}", in_quotes(baseline.front().device.name),
         in_quotes(ranks.front().device.name));
  }
}

/// Streams overlap, so the parts can add up to more than the span.
ChartBars parts_of_the_time(const Trace& trace) {
  ChartBars bars{"All of the GPU's time"};
  for (const Basis basis : all<Basis>())
    std::ranges::replace(bars.parts.emplace_back(to_string(basis), in_us(time_of(trace, basis))).first, '_', ' ');
  bars.parts.insert(bars.parts.end(), {{"copies", in_us(copy_time_of(trace))}, {"idle", in_us(trace.idle)}});
  return bars;
}

Chart chart_of_trace(const Trace& trace, const Diagnosis& diagnosis, const std::optional<Device>& device) {
  Chart chart{.bars = {parts_of_the_time(trace)}};
  if (device) chart.devices = {*device};
  for (const Finding& f : diagnosis.findings) {
    const TracedOp& op = f.traced;
    ChartPoint& point = chart.points.emplace_back(ChartPoint{std::string(short_name(op.name)), op.shapes});
    if (!f.cause.empty()) point.detail += fmt::format(" ({})", f.cause);
    point.count = op.count;
    point.measured = op.time / op.count;
    if (op.basis != Basis::modelled) continue;
    point.work = *work(*op.op);
    if (f.placement)
      std::tie(point.bound, point.floor, point.predicted) =
          std::tuple(f.placement->bound, f.placement->floor, f.prediction.time);
  }
  name_chart(chart, trace.file.empty() ? "All ranks" : std::filesystem::path(trace.file).filename().string());
  return chart;
}

Section where_the_time_went(const Trace& trace, std::string title) {
  const auto parts = parts_of_the_time(trace).parts;
  double total = 0;
  for (const auto& part : parts) total += part.second;
  Section section{.title = std::move(title), .rows = {{}}};
  for (const auto& [name, time] : parts) {
    if (time == 0) continue;
    section.columns.push_back({"", name, Unit::us, Shown::always});
    section.rows[0].push_back({.value = time, .remark = fmt::format("{:.0f}%", 100 * (time / total))});
  }
  if (section.columns.empty()) section.notes.emplace_back("Nothing ran on the GPU.");
  return section;
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<TraceReport> report_traces(const std::vector<Trace>& ranks, const ReportOptions& options,
                                  const std::vector<Trace>& baseline) {
  using namespace detail;
  return as_result([&] {
    if (ranks.empty()) refuse("there is no trace");
    point_out_mismatches(ranks, baseline, options.warn);
    const std::optional<Device> device = device_of_traces(ranks, options);
    const Trace trace = summed(ranks);
    const Diagnosis diagnosis = diagnose(trace, device, options);

    TraceSpec summary({.layout = Layout::summary});
    summary.add({"device"}, [&](const Trace&) { return text_or_null(device ? device->id.view() : ""); });
    summary.add({"device_name"}, [](const Trace& t) { return text_or_null(t.device.name); });
    add_totals(summary, Shown::never);
    summary.add({"roof_share"}, [&](const Trace&) { return number_or_null(diagnosis.roof_share); });
    summary.add({"rank_spread"}, [&](const Trace&) { return number_or_null(spread_of(ranks)); });
    Section totals = summary.section();
    totals.rows.push_back(summary.row(trace));

    Chart chart = chart_of_trace(trace, diagnosis, device);
    chart.verdict = {headline_of(trace, ranks.size(), device, diagnosis)};
    std::vector<Section> sections;
    const auto add = [&](std::vector<Section> more) { std::ranges::move(more, std::back_inserter(sections)); };
    sections.push_back(traced_ops(diagnosis, device));
    add({totals, where_the_time_went(trace, chart.verdict.front()), ranks_section(ranks)});
    add(baseline.empty() ? std::vector{worst_ops(diagnosis)} : changes_from(summed(baseline), trace));
    sections.push_back(traced_copies(trace, device));
    add(hint_sections(diagnosis.hints, chart));
    // CSV holds the first section, which in a comparison is the changes.
    const auto changes = std::ranges::find(sections, "changes", &Section::key);
    if (changes != sections.end()) std::rotate(sections.begin(), changes, changes + 1);
    return TraceReport{{std::move(sections), std::move(chart)},
                       diagnosis.roof_share,
                       diagnosis.roof_share ? diagnosis.judged_time / trace.kernel_time : 0};
  });
}

}  // namespace roofline
