#include <roofline/cuda.hpp>

#include "base/failure.hpp"
#include "chart/points.hpp"
#include "entries/entry_columns.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// People see the clock and the power beside a ceiling, and are warned of the rest.
template <class Subject>
void add_telemetry(SectionSpec<Subject>& spec, const Telemetry& (*telemetry)(const Subject&), Shown shown) {
  const auto add = [&](Column column, auto figure) {
    column.parents = {"telemetry"};
    spec.add(std::move(column), [=](const Subject& subject) { return figure(telemetry(subject)); });
  };
  const auto in_megahertz = [](const std::optional<Frequency>& clock) {
    return clock ? Value(in_mhz(*clock)) : Value(nullptr);
  };
  add({"utilisation"}, [](const Telemetry& t) { return number_or_null(t.utilisation); });
  add({"memory_used_bytes"}, [](const Telemetry& t) { return number_or_null(t.memory_used); });
  add({"sm_mhz", "MHz", Unit::real, shown}, [=](const Telemetry& t) { return in_megahertz(t.sm_clock); });
  add({"memory_mhz"}, [=](const Telemetry& t) { return in_megahertz(t.memory_clock); });
  add({"watts", "W", Unit::real, shown}, [](const Telemetry& t) { return number_or_null(t.watts); });
  add({"celsius"}, [](const Telemetry& t) { return number_or_null(t.celsius); });
  add({"throttled", "throttled", Unit::plain, shown}, [](const Telemetry& t) {
    return t.throttled ? Value(t.throttled->empty() ? "no" : *t.throttled) : Value(nullptr);
  });
  add({"ecc_corrected"}, [](const Telemetry& t) { return number_or_null(t.ecc_corrected); });
  add({"ecc_uncorrected"}, [](const Telemetry& t) { return number_or_null(t.ecc_uncorrected); });
  add({"other_processes"}, [](const Telemetry& t) { return number_or_null(t.other_processes); });
}

SectionSpec<Validation> counted_columns() {
  SectionSpec<Validation> spec;
  const auto add = [&](Column column, auto figure) {
    spec.add(std::move(column), [=](const Validation& v) { return figure(v.comparison); });
  };
  add({"counted_flops"}, [](const Comparison& c) { return number_or_null(c.flops); });
  add({"counted_tensor_flops"}, [](const Comparison& c) { return number_or_null(c.counted.tensor_flops); });
  for (const Level level : all<Level>()) {
    add({fmt::format("counted_{}_bytes", to_string(level))},
        [level](const Comparison& c) { return number_or_null(c.counted.bytes[level]); });
  }
  add({"counted_intensity"}, [](const Comparison& c) { return number_or_null(c.intensity); });
  add({"counted_bound"}, [](const Comparison& c) { return text_or_null(c.bound ? to_string(*c.bound) : ""); });
  add({"bandwidth_share"}, [](const Comparison& c) { return number_or_null(c.bandwidth_share); });
  spec.add({"output_error"}, [](const Validation& v) { return number_or_null(v.output_error); });
  add({"verdict"}, [](const Comparison& c) { return text_or_null(to_string(c.verdict)); });
  add({"work_verdict"}, [](const Comparison& c) { return text_or_null(to_string(c.work_verdict)); });
  add({"near_roof"}, [](const Comparison& c) { return c.near_roof ? Value(*c.near_roof) : Value(nullptr); });
  add({"reason"}, [](const Comparison& c) { return c.reason; });
  add_telemetry<Validation>(
      spec, [](const Validation& v) -> const Telemetry& { return v.profile.telemetry; }, Shown::never);
  return spec;
}

Entry validated_entry(const Validation& v, const Calibration& calibration) {
  const Device& device = v.profile.device;
  const Placement placement = unwrap(place(device, v.row.op, v.row.conditions));
  return entry_of(v.row, device)
      .set_results(placement, unwrap(predict(device, v.row.op, v.row.conditions, calibration)));
}

/// For programs: the op list, as `roofline ops` writes it, with the counts after it.
Section validated_list(const std::vector<Validation>& validations, const Calibration& calibration) {
  const SectionSpec<Validation> counts = counted_columns();
  ListContents contents;
  for (const Validation& v : validations) contents.add(v.row);
  std::erase_if(contents.other_columns, [&](const std::string& key) {  // the columns of an earlier run
    return key.starts_with("telemetry") || std::ranges::count(counts.section().columns, key, &Column::key) > 0;
  });
  auto spec =
      ops_for_programs<Validation>(contents, [&](const Validation& v) { return validated_entry(v, calibration); });
  spec.include(counts, std::identity());
  return spec.filled(validations);
}

std::string label_of(const Validation& v) {
  return v.row.name.empty() ? std::string(v.row.op.kind()) : fmt::format("{} {}", v.row.op.kind(), v.row.name);
}

Chart chart_of_validations(const std::vector<Validation>& validations, const Calibration& calibration) {
  Chart chart;
  Per<Verdict, int> verdicts;
  for (const Validation& v : validations) {
    ChartPoint& point = add_point(chart, validated_entry(v, calibration));
    point.name = label_of(v);
    point.detail += fmt::format(" ({}: {})", to_string(v.comparison.verdict), v.comparison.reason);
    ++verdicts[v.comparison.verdict];
  }
  chart.verdict = {fmt::format("The counters agree on {} ops, disagree on {} and are inconclusive on {}.",
                               verdicts[Verdict::agrees], verdicts[Verdict::disagrees],
                               verdicts[Verdict::inconclusive])};
  name_chart(chart, "Validation");
  return chart;
}

/// For people: the model above the counters.
Section side_by_side(const std::vector<Validation>& validations, const Calibration& calibration) {
  Section section{
      .title = validations.empty() ? "" : fmt::format("device: {}", validations.front().profile.device.id.view())};
  for (const auto& [heading, unit] : {std::pair{"op", Unit::plain},
                                      {"by", Unit::plain},
                                      {"FLOPs", Unit::flops},
                                      {"DRAM bytes", Unit::bytes},
                                      {"FLOP/B", Unit::real},
                                      {"bound", Unit::plain},
                                      {"time", Unit::us},
                                      {"verdict", Unit::plain}}) {
    section.columns.push_back({"", heading, unit, Shown::always});
  }
  for (const Validation& v : validations) {
    const Comparison& c = v.comparison;
    const Prediction predicted = *validated_entry(v, calibration).prediction;
    section.rows.push_back({{label_of(v)},
                            {"model"},
                            {c.placement.flops.value()},
                            {predicted.levels[Level::dram].traffic.value()},
                            {number_or_null(predicted.levels[Level::dram].intensity)},
                            {text_or_null(to_string(c.placement.bound))},
                            {in_us(predicted.time)},
                            {}});
    section.rows.push_back({{},
                            {"GPU"},
                            {number_or_null(c.flops)},
                            {number_or_null(c.counted.bytes[Level::dram])},
                            {number_or_null(c.intensity)},
                            {text_or_null(c.bound ? to_string(*c.bound) : "")},
                            {c.counted.time ? Value(in_us(*c.counted.time)) : Value()},
                            {text_or_null(to_string(c.verdict))}});
    section.notes.push_back(fmt::format("{}: {}.", label_of(v), c.reason));
  }
  return section;
}

}  // namespace
}  // namespace detail

Result<Report> report_validations(const std::vector<Validation>& validations, const Calibration& calibration) {
  return detail::as_result([&] {
    Report report{{detail::validated_list(validations, calibration), detail::side_by_side(validations, calibration)},
                  detail::chart_of_validations(validations, calibration)};
    report.sections.insert(report.sections.begin(), detail::in_words(report.chart.verdict.front()));
    return report;
  });
}

Report report_ceilings(const Ceilings& ceilings) {
  using namespace detail;
  SectionSpec<Ceiling> spec({.key = "ceilings", .title = fmt::format("device: {}", ceilings.device.name.view())});
  spec.add({"device"}, [&](const Ceiling&) { return text_or_null(ceilings.device.id); });
  spec.add({"ceiling", "ceiling", Unit::plain, Shown::always}, [](const Ceiling& c) { return c.key; });
  spec.add({"measured", "measured", Unit::real, Shown::always},
           [](const Ceiling& c) { return number_or_null(c.measured); });
  spec.add({"datasheet", "datasheet", Unit::real, Shown::always}, [&](const Ceiling& c) {
    const bool is_unpublished = c.key.starts_with("l2_") || c.key.ends_with("_cycles");
    return Cell{number_or_null(c.datasheet), is_unpublished};
  });
  spec.add({"share", "share", Unit::share, Shown::always}, [](const Ceiling& c) {
    return c.measured && c.datasheet ? Value(*c.measured / *c.datasheet) : Value(nullptr);
  });
  add_telemetry<Ceiling>(
      spec, [](const Ceiling& c) -> const Telemetry& { return c.telemetry; }, Shown::if_room);
  spec.add({"note"}, [](const Ceiling& c) { return text_or_null(c.note); });
  Section section = spec.filled(ceilings.figures);
  for (const Ceiling& c : ceilings.figures) {
    if (!c.note.empty()) section.notes.push_back(fmt::format("{} was not measured: {}.", c.key, c.note));
  }
  Device datasheet = as_rated(ceilings.device);
  datasheet.id = "datasheet";
  Report report{{section},
                {fmt::format("Measured roofs of {}", ceilings.device.name.view()), {ceilings.device, datasheet}}};
  const DType dtype = computes_in(datasheet, DType::bf16) ? DType::bf16 : DType::fp16;
  if (!has_measured_roofs(ceilings.device) || !computes_in(datasheet, dtype)) return report;
  open_with(
      report,
      fmt::format("This GPU reaches {} of its rated DRAM bandwidth, and {} of its rated {} peak.",
                  humanise(bandwidth(ceilings.device, Level::dram) / bandwidth(datasheet, Level::dram), Unit::share),
                  humanise(peak(ceilings.device, dtype) / peak(datasheet, dtype), Unit::share), to_string(dtype)));
  return report;
}

ROOFLINE_END_NAMESPACE
