

#include "chart/points.hpp"
#include "failure.hpp"
#include "model/plan_columns.hpp"
#include "report/grid.hpp"
#include "report/hints_section.hpp"
#include "report/row_placer.hpp"

namespace roofline::detail {
namespace {

using Plans = std::vector<PlanOnDevice>;

constexpr std::size_t ops_for_people = 10;
constexpr std::size_t layouts_for_people = 12;

std::string headline(const Transformer& model, const Plan& plan) {
  const Scenario& s = plan.scenario;
  return fmt::format("{}, {:.4g} {} parameters: {} in {}, {} x {} tokens, on {} GPU{}", model.name,
                     plan.parameters / (plan.parameters < 1e9 ? 1e6 : 1e9), plan.parameters < 1e9 ? "M" : "B",
                     to_string(s.phase), to_string(s.dtype), s.batch, s.seq, s.gpus, s.gpus == 1 ? "" : "s");
}

std::string short_headline(const Transformer& model, const Scenario& s) {
  return fmt::format("{}: {}, {} x {} tokens,{}", model.name, to_string(s.phase), s.batch, s.seq,
                     s.gpus > 1 ? fmt::format(" {} GPUs,", s.gpus) : "");
}

/// For programs: every op of every device, under the keys that `roofline ops` uses.
Section planned_ops(const Plans& plans) {
  std::vector<OpRow> rows;
  for (const PlanOnDevice& p : plans) {
    for (const PlannedOp& each : p.plan.ops)
      rows.push_back({.op = each.listed.op,
                      .name = each.listed.name,
                      .count = each.listed.count,
                      .conditions = each.listed.conditions});
  }
  const SectionSpec<PlacedOp> spec = op_section(rows_in_memory(rows)->contents(), Layout::list, false);
  Section section = spec.section();
  section.columns.push_back({"step_share"});
  for (Column& column : section.columns) column.shown = Shown::never;
  const OpRow* row = rows.data();
  for (const PlanOnDevice& p : plans) {
    const EstimatedRoofs estimated(*p.device);
    for (const PlannedOp& each : p.plan.ops) {
      section.rows.push_back(spec.row({*row++, *p.device, as_written(each.listed.op), *work(each.listed.op),
                                       each.placement, each.prediction, estimated}));
      section.rows.back().emplace_back().value = each.time / p.plan.time;
    }
  }
  return section;
}

/// An op with its backward pass and its recomputation.
struct OpTotal {
  std::string name;
  Seconds time{};
  const PlannedOp* longest = nullptr;
};

std::vector<OpTotal> totals_by_name(const Plan& plan) {
  std::vector<OpTotal> totals;
  for (const PlannedOp& each : plan.ops) {
    const std::string name = each.listed.name.substr(0, each.listed.name.find(','));
    const auto found = std::ranges::find(totals, name, &OpTotal::name);
    OpTotal& total = found != totals.end() ? *found : totals.emplace_back(OpTotal{name, {}, &each});
    total.time += each.time;
    if (each.time > total.longest->time) total.longest = &each;
  }
  return totals;
}

/// For people: two ops to a line, with each device's bound and share of the step.
Section ops_at_a_glance(const Transformer& model, const Plans& plans) {
  Section section{.title = headline(model, plans.front().plan)};
  for (const PlanOnDevice& p : plans) {
    const DType dtype = p.plan.scenario.dtype;
    if (dtype != plans.front().plan.scenario.dtype)
      section.title += fmt::format("; {} in {}", p.device->id.view(), to_string(dtype));
  }
  std::vector<std::vector<OpTotal>> totals;
  for (const PlanOnDevice& p : plans) totals.push_back(totals_by_name(p.plan));
  const std::size_t count = totals.front().size();
  const std::size_t halves = plans.size() == 1 && count > ops_for_people ? 2 : 1;
  section.rows.resize((count + halves - 1) / halves);
  for (std::size_t half = 0; half < halves; ++half) {
    section.columns.push_back({"", "op", Unit::plain, Shown::always});
    for (const PlanOnDevice& p : plans) {
      section.columns.push_back(
          {"", plans.size() > 1 ? std::string(p.device->id.view()) : "bound", Unit::plain, Shown::always});
      section.columns.push_back({"", "of step", Unit::share, Shown::always});
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    Row& row = section.rows[i % section.rows.size()];
    row.emplace_back().value = totals.front()[i].name;
    for (std::size_t d = 0; d < plans.size(); ++d) {
      const OpTotal& total = totals[d].at(i);
      row.emplace_back().value = text_or_null(to_string(total.longest->placement.bound));
      row.emplace_back().value = total.time / plans[d].plan.time;
    }
  }
  for (Row& row : section.rows) row.resize(section.columns.size());
  return section;
}

std::string verdict_on(const PlanOnDevice& p) {
  const Advice& advice = p.advice;
  std::string text = p.plan.fits ? "It fits" : "It does NOT fit";
  text += fmt::format(" on {}. ", p.device->id.view());
  text += advice.largest_batch > 0 ? fmt::format("The largest batch that fits is {}.", advice.largest_batch)
                                   : "No batch fits in this layout.";
  if (p.plan.scenario.phase == Phase::decode && advice.largest_batch > 0) {
    text += advice.compute_bound_batch
                ? fmt::format(" Decode turns compute-bound at a batch of {}.", *advice.compute_bound_batch)
                : " Decode never turns compute-bound: memory runs out first. Each sequence reads its own KV cache, so "
                  "only a much shorter --seq can change that.";
  }
  if (advice.remedy) {
    text += fmt::format(" The cheapest change that fits is {}, at {} tokens/s per GPU.",
                        changed_flags(p.plan.scenario, advice.remedy->scenario),
                        humanise(advice.remedy->tokens_per_s_per_gpu, Unit::real));
  }
  return text;
}

Section summary_for_programs(const Transformer& model, const Plans& plans) {
  PlanSpec spec({.key = "devices", .layout = Layout::summary});
  spec.add({"model"}, [&](const PlanOnDevice&) { return model.name; });
  add_device_column(spec, Shown::never);
  add_scenario_columns(spec, Shown::never);
  add_count_columns(spec);
  add_speed_columns(spec, Shown::never);
  add_breakdown_columns(spec, Shown::never);
  add_memory_columns(spec, Shown::never, Shown::never);
  spec.add({"scaling_efficiency"}, [](const PlanOnDevice& p) { return p.advice.scaling_efficiency; });
  spec.add({"largest_batch"}, [](const PlanOnDevice& p) { return real(p.advice.largest_batch); });
  spec.add({"compute_bound_batch"}, [](const PlanOnDevice& p) { return number_or_null(p.advice.compute_bound_batch); });
  spec.add({"remedy"}, [](const PlanOnDevice& p) {
    return text_or_null(p.advice.remedy ? changed_flags(p.plan.scenario, p.advice.remedy->scenario) : "");
  });
  return spec.filled(plans);
}

std::vector<Section> summaries_for_people(const Plans& plans) {
  PlanSpec speed;
  PlanSpec breakdown;
  PlanSpec memory;
  for (PlanSpec* spec : {&speed, &breakdown, &memory})
    add_device_column(*spec, plans.size() > 1 || spec == &speed ? Shown::always : Shown::never);
  add_speed_columns(speed, Shown::always);
  speed.add({"", "scaling", Unit::share, Shown::always}, [](const PlanOnDevice& p) {
    return p.plan.scenario.gpus > 1 ? Value(p.advice.scaling_efficiency) : Value();
  });
  add_breakdown_columns(breakdown, Shown::always);
  add_memory_columns(memory, Shown::always, Shown::always);

  std::vector<Section> sections{speed.filled(plans), breakdown.filled(plans), memory.filled(plans)};
  for (const PlanOnDevice& p : plans) sections.back().notes.push_back(verdict_on(p));
  const Plan& first = plans.front().plan;
  if (first.scenario.phase != Phase::train)
    sections.back().notes.emplace_back("The step is its kernels alone; a serving framework adds to it.");
  if (first.breakdown[TimeUse::ops] == first.time) sections.erase(sections.begin() + 1);
  return sections;
}

std::vector<ReportedHint> hints_of(const Plans& plans) {
  std::vector<ReportedHint> reported;
  std::size_t offset = 0;
  for (const PlanOnDevice& p : plans) {
    std::vector<ListedOp> list;
    for (const PlannedOp& each : p.plan.ops) list.push_back(each.listed);
    for (const Hint& hint : p.advice.hints) {
      ReportedHint& added =
          reported.emplace_back(ReportedHint{std::string(p.device->id.view()), hint, names_of(list, hint.ops)});
      for (std::size_t& position : added.hint.ops) position += offset;
    }
    offset += list.size();
  }
  return reported;
}

template <class Enum, class Figure>
ChartBars bars_of(std::string title, Figure figure, std::optional<Bytes> capacity = {}) {
  ChartBars bars{std::move(title), {}, capacity};
  for (const Enum part : all<Enum>()) {
    std::string& name = bars.parts.emplace_back(to_string(part), figure(part)).first;
    std::ranges::replace(name, '_', ' ');
  }
  return bars;
}

void add_to_chart(Chart& chart, const PlanOnDevice& p) {
  const std::string_view id = p.device->id;
  for (const PlannedOp& each : p.plan.ops) {
    if (each.placement.bound != Bound::link) add_point(chart, *p.device, each.listed, each.placement, each.prediction);
  }
  chart.verdict.push_back(fmt::format(
      "A step on {} takes {}: {} tokens/s per GPU, at {} MFU. Timings of such cases stand behind {} of its ops' time.",
      id, humanise(in_us(p.plan.time), Unit::us), humanise(p.plan.tokens_per_s_per_gpu, Unit::real),
      humanise(p.plan.mfu, Unit::share), humanise(p.plan.calibrated_share, Unit::share)));
  chart.bars.push_back(
      bars_of<TimeUse>(fmt::format("A step on {}", id), [&](TimeUse use) { return in_us(p.plan.breakdown[use]); }));
  chart.bars.push_back(bars_of<MemoryUse>(
      fmt::format("Memory of each {}", id), [&](MemoryUse use) { return p.plan.memory.parts[use].value(); },
      p.device->dram.size));
}

/// Calls `use` with each device and its scenario.
template <class Use>
void for_each_device(const Transformer& model, const ModelOptions& options, Use use) {
  if (options.common.devices.empty()) refuse("device: none is named; pass one with -d, such as -d h100-sxm");
  require_distinct_ids(options.common.devices);
  for (const Device& device : options.common.devices)
    use(device, scenario_on(device, model, options), PredictOptions{options.common.wiring, options.common.calibration});
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Report> report_model(const Transformer& model, const ModelOptions& options) {
  using namespace detail;
  return as_result([&] {
    Plans plans;
    for_each_device(model, options, [&](const Device& device, const Scenario& scenario, const PredictOptions& predict) {
      plans.push_back({&device, unwrap(plan(device, model, scenario, predict)), price_of(device, options),
                       unwrap(advise(device, model, scenario, predict))});
    });
    Report report{{planned_ops(plans), summary_for_programs(model, plans), ops_at_a_glance(model, plans)}};
    for (Section& section : summaries_for_people(plans)) report.sections.push_back(std::move(section));
    for (const PlanOnDevice& p : plans) {
      report.chart.verdict.push_back(verdict_on(p));
      add_to_chart(report.chart, p);
    }
    name_chart(report.chart, short_headline(model, plans.front().plan.scenario));
    for (Section& section : hint_sections(hints_of(plans), report.chart)) report.sections.push_back(std::move(section));
    return report;
  });
}

Result<Report> report_layouts(const Transformer& model, const ModelOptions& options) {
  using namespace detail;
  return as_result([&] {
    Plans plans;
    std::string title;
    for_each_device(model, options, [&](const Device& device, const Scenario& scenario, const PredictOptions& predict) {
      const Plan given = unwrap(plan(device, model, scenario, predict));
      title = fmt::format("{}; sequences in a step: {}", headline(model, given), sequences_in_a_step(given.scenario));
      for (Plan& each : unwrap(search_layouts(device, model, scenario, predict)))
        plans.push_back({&device, std::move(each), price_of(device, options)});
    });
    std::ranges::stable_sort(plans, is_faster, &PlanOnDevice::plan);

    PlanSpec spec({.key = "layouts", .title = title});
    add_device_column(spec, Shown::always);
    add_scenario_columns(spec, Shown::always);
    add_memory_columns(spec, Shown::never, Shown::always);
    add_speed_columns(spec, Shown::always);
    add_count_columns(spec);
    add_breakdown_columns(spec, Shown::never);
    Section everything = spec.filled(plans);
    Section first_few = everything;
    first_few.key.clear();
    for (Column& column : everything.columns) column.shown = Shown::never;
    for (Column& column : first_few.columns)
      column.shown = column.shown == Shown::if_room ? Shown::never : column.shown;
    first_few.rows.resize(std::min(plans.size(), layouts_for_people));
    if (plans.size() > layouts_for_people)
      first_few.notes.push_back(fmt::format("--format csv has all {} layouts that fit.", plans.size()));
    if (plans.empty()) first_few.notes.emplace_back("No layout fits. Without --search, the output says what would.");
    Report report{{everything, first_few}, {.title = title}};
    if (plans.empty()) return report;
    add_to_chart(report.chart, plans.front());
    name_chart(report.chart, "The fastest layout for " + short_headline(model, plans.front().plan.scenario));
    return report;
  });
}

}  // namespace roofline
