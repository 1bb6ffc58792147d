#include <numeric>
#include <set>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "chart/points.hpp"
#include "table/grid.hpp"
#include "trace/op_labels.hpp"
#include "trace/opening.hpp"
#include "trace/ranks.hpp"
#include "trace/timeline_sections.hpp"
#include "trace/trace_sections.hpp"
#include "trace/traced_device.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using TraceSpec = SectionSpec<Trace>;

Seconds copy_time_of(const Trace& trace) {
  return std::accumulate(trace.copies.begin(), trace.copies.end(), Seconds(),
                         [](Seconds sum, const TracedCopy& copy) { return sum + copy.time; });
}

void add_time(TraceSpec& spec, Column column, const std::function<std::optional<Seconds>(const Trace&)>& time) {
  column.unit = Unit::us;
  spec.add(std::move(column), [=](const Trace& t) { return time(t) ? Value(exact_us(*time(t))) : Value(nullptr); });
}

/// A file of totals has kernels, but no span.
std::optional<Seconds> if_timed(const Trace& trace, Seconds time) {
  return trace.span > Seconds() || trace.kernel_time == Seconds() ? std::optional(time) : std::nullopt;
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
  add_time(spec, {"idle_time_us", "idle", Unit::us, shown}, [](const Trace& t) { return if_timed(t, t.idle); });
  add_time(spec, {"launch_gaps_us"}, launch_gaps_of);
  add_time(spec, {"span_us", "span", Unit::us, shown}, [](const Trace& t) { return if_timed(t, t.span); });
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
  Section section = at_length(ranks.size() > 4 ? Length::verbose : Length::any, spec.filled(ranks));
  if (const auto spread = spread_of(ranks)) {
    section.notes.push_back(
        fmt::format("Spread: without communication, the slowest rank's kernels take {} as long as the fastest's.",
                    humanise(*spread, Unit::ratio)));
  }
  return section;
}

std::string headline_of(const Trace& trace, std::size_t ranks, const TracedDevices& devices,
                        const Diagnosis& diagnosis) {
  std::vector<std::string_view> ids;
  for (const Device* device : devices.known()) ids.push_back(device->id);
  if (ids.empty()) ids.emplace_back("an unknown device");
  std::string text =
      fmt::format("{} {} {}{} on {}.", trace.kernel_count, trace.kernel_count == 1 ? "kernel takes" : "kernels take",
                  time_text(trace.kernel_time), ranks > 1 ? fmt::format(", summed over {} ranks", ranks) : "",
                  fmt::join(ids, " and "));
  if (!diagnosis.roof_share) return text;
  return text + fmt::format(" Those with a known formula make up {} of that time, and reach {} of their roof.",
                            humanise(diagnosis.judged_time / trace.kernel_time, Unit::share),
                            humanise(*diagnosis.roof_share, Unit::share));
}

void point_out_mismatches(const std::vector<Trace>& ranks, const std::vector<Trace>& baseline, const Warn& warn) {
  std::set<std::int64_t> seen;
  const auto repeated =
      std::ranges::find_if(ranks, [&](const Trace& t) { return t.rank && !seen.insert(*t.rank).second; });
  if (repeated != ranks.end())
    emit_warning(warn,
                 "several files are of rank {}, perhaps of different steps; each counts as a rank, and a CUDA graph's "
                 "capture belongs after --shapes-from",
                 *repeated->rank);
  if (baseline.empty()) return;
  if (baseline.size() != ranks.size())
    emit_warning(warn, "the baseline has {} ranks and the run {}; both are summed", baseline.size(), ranks.size());
  if (baseline.front().device.name != ranks.front().device.name) {
    emit_warning(warn, "the baseline ran on {}, and this run on {}", in_quotes(baseline.front().device.name),
                 in_quotes(ranks.front().device.name));
  }
}

Section summary_of(const Trace& trace, const std::vector<Trace>& ranks, const TracedDevices& devices,
                   const Diagnosis& diagnosis, const RunVerdict& verdict, const RunSteps& steps) {
  TraceSpec summary({.layout = Layout::summary});
  summary.add({"device"},
              [&](const Trace&) { return id_or_null(devices.has_several_kinds() ? nullptr : devices.of({})); });
  summary.add({"device_name"},
              [&](const Trace& t) { return text_or_null(devices.has_several_kinds() ? "" : t.device.name); });
  add_totals(summary, Shown::never);
  add_verdict_columns(summary, verdict, steps);
  summary.add({"roof_share"}, [&](const Trace&) { return number_or_null(diagnosis.roof_share); });
  summary.add({"rank_spread"}, [&](const Trace&) { return number_or_null(spread_of(ranks)); });
  Section totals = summary.section();
  totals.rows.push_back(summary.row(trace));
  return totals;
}

Chart chart_of_trace(const Trace& trace, const Diagnosis& diagnosis, const TracedDevices& devices) {
  Chart chart;
  for (const Device* device : devices.known()) chart.devices.push_back(*device);
  chart.points.reserve(diagnosis.findings.size());
  for (const Finding& f : diagnosis.findings) {
    ChartPoint& point = add_point(chart, f.entry());
    point.name = short_name(f.traced->name);
    point.detail = f.traced->shapes + (f.cause == Cause::none ? "" : fmt::format(" ({})", f.cause_text()));
  }
  name_chart(chart, trace.file.empty() ? "All ranks" : std::filesystem::path(trace.file).filename().string());
  return chart;
}

}  // namespace
}  // namespace detail

Result<TraceReport> report_traces(const std::vector<Trace>& ranks, const ReportOptions& options,
                                  const std::vector<Trace>& baseline) {
  using namespace detail;
  return as_result([&] {
    if (ranks.empty()) refuse("there is no trace");
    point_out_mismatches(ranks, baseline, options.warn);
    const TracedDevices devices(ranks, options);
    const Trace several = ranks.size() > 1 ? summed(ranks) : Trace();
    const Trace& trace = ranks.size() > 1 ? several : ranks.front();
    Diagnosis diagnosis = diagnose(trace, devices, options);
    const RunVerdict verdict(trace);
    const RunSteps steps(ranks, devices);
    const std::string first_device(devices.known().empty() ? "" : devices.known().front()->id.view());
    for (const Hint& hint : verdict.hints(trace)) diagnosis.hints.push_back({first_device, hint, ""});

    Chart chart = chart_of_trace(trace, diagnosis, devices);
    chart.verdict = {opening_of(trace, verdict, diagnosis), headline_of(trace, ranks.size(), devices, diagnosis)};
    chart.splits = timeline_splits(trace, steps);
    Section classes = kernel_classes(trace);
    classes.title = chart.verdict[1];
    std::vector<Section> sections;
    const auto add = [&](std::vector<Section> more) { std::ranges::move(more, std::back_inserter(sections)); };
    sections.push_back(in_words(chart.verdict.front()));
    if (const std::string advice = advice_on_graphs(trace, verdict); !advice.empty()) {
      sections.back().notes.push_back(advice);
      chart.verdict.push_back(advice);
    }
    sections.push_back(traced_ops(diagnosis));
    sections.push_back(summary_of(trace, ranks, devices, diagnosis, verdict, steps));
    add(timeline_sections(trace, verdict, steps));
    // With most of the time modelled, the ops say more than their classes.
    if (diagnosis.judged_time > 0.5 * trace.kernel_time) {
      sections.push_back(in_words(std::exchange(classes.title, "")));
      classes.length = Length::verbose;
    }
    add({classes, ranks_section(ranks)});
    add(baseline.empty() ? std::vector{worst_ops(diagnosis, verdict, devices, Length::brief),
                                       worst_ops(diagnosis, verdict, devices, Length::verbose)}
                         : changes_from(summed(baseline), trace));
    sections.push_back(at_length(verdict.split.parts[Spent::copies] > 0.1 * trace.span ? Length::any : Length::verbose,
                                 traced_copies(trace, devices)));
    add(hint_sections(diagnosis.hints, chart));
    // CSV holds the first section, which in a comparison is the changes.
    const auto changes = std::ranges::find(sections, "changes", &Section::key);
    if (changes != sections.end()) std::rotate(sections.begin() + 1, changes, changes + 1);
    return TraceReport{{std::move(sections), std::move(chart)},
                       diagnosis.roof_share,
                       diagnosis.roof_share ? diagnosis.judged_time / trace.kernel_time : 0};
  });
}

ROOFLINE_END_NAMESPACE
