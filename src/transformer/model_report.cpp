#include <roofline/plan/layouts.hpp>
#include <span>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "chart/points.hpp"
#include "entries/hints_section.hpp"
#include "schema/device_keys.hpp"
#include "table/grid.hpp"
#include "transformer/assumptions.hpp"
#include "transformer/model_answer.hpp"
#include "transformer/serving_report.hpp"
#include "transformer/step_ops.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Plans = std::vector<PlanOnDevice>;

constexpr std::size_t layouts_for_people = 8;

/// "train with megatron in fp8"
std::string stack_text(const Scenario& s) {
  std::string text(to_string(s.phase));
  if (s.phase == Phase::train)
    text += fmt::format(" with {}{}", to_string(s.framework), s.compile ? ", compiled," : "");
  if (s.engine) text += fmt::format(" with {}", to_string(*s.engine));
  text += fmt::format(" in {}", to_string(s.dtype));
  if (s.weight_dtype.value_or(s.dtype) != s.dtype) text += fmt::format(", {} weights", to_string(*s.weight_dtype));
  return s.kv_dtype ? text + fmt::format(", {} KV cache", to_string(*s.kv_dtype)) : text;
}

std::string work_text(const Scenario& s) {
  std::string text = s.phase == Phase::serve ? requests_text(s)
                                             : fmt::format("{} x {} {}", s.batch, s.seq,
                                                           s.phase == Phase::decode ? "tokens of context" : "tokens");
  if (s.cached_tokens > 0) text += fmt::format(", {} cached", s.cached_tokens);
  if (s.draft_tokens > 0)
    text +=
        fmt::format(", {} drafted at an acceptance of {}", *s.draft_tokens, s.acceptance.value_or(assumed_acceptance));
  return text;
}

std::string headline(const Transformer& model, const Plans& plans) {
  const Scenario& s = plans.front().plan.scenario;
  const double parameters = plans.front().plan.parameters;
  std::string text =
      fmt::format("{}, {:.4g} {} parameters: {}, {}, on {}", model.name, parameters / (parameters < 1e9 ? 1e6 : 1e9),
                  parameters < 1e9 ? "M" : "B", stack_text(s), work_text(s), layout_text(s));
  for (const PlanOnDevice& p : plans) {
    if (p.plan.scenario.dtype != s.dtype)
      text += fmt::format("; {} in {}", p.device->id.view(), to_string(p.plan.scenario.dtype));
  }
  return text;
}

std::string short_headline(const Transformer& model, const Scenario& s) {
  const bool names_gpus = s.gpus > 1 && s.phase != Phase::serve;
  return fmt::format("{}: {}, {},{}", model.name, to_string(s.phase), work_text(s),
                     names_gpus ? fmt::format(" {} GPUs,", s.gpus) : "");
}

Entry planned_entry(const PlanOnDevice& p, const PlannedOp& op) {
  Entry entry = entry_of(op.listed, *p.device).set_results(op.placement, op.prediction);
  entry.wiring = op.wiring;
  return entry;
}

std::vector<std::string> inputs_in(const Plan& plan) {
  std::vector<RowWithInputs> rows;
  rows.reserve(plan.ops.size());
  for (const PlannedOp& each : plan.ops) rows.push_back({each.listed.name, each.inputs});
  return input_cells(rows);
}

/// For programs: every op of every device, as an op list.
Section planned_ops(const Plans& plans) {
  struct Planned {
    const PlanOnDevice* on;
    const PlannedOp* op;
    std::string inputs;
  };
  ListContents contents;
  std::vector<Planned> ops;
  for (const PlanOnDevice& p : plans) {
    const std::vector<std::string> inputs = inputs_in(p.plan);
    for (std::size_t i = 0; i < inputs.size(); ++i) ops.push_back({&p, &p.plan.ops[i], inputs[i]});
  }
  for (const Planned& each : ops) {
    contents.add(each.op->listed.op);
    contents.add(each.op->listed.conditions);
    contents.add(each.op->wiring);
  }
  auto spec =
      ops_for_programs<Planned>(contents, [](const Planned& each) { return planned_entry(*each.on, *each.op); });
  if (!plans.front().plan.scenario.engine)
    spec.add({"inputs"}, [](const Planned& each) { return text_or_null(each.inputs); });
  spec.add({"step_share"}, [](const Planned& each) { return each.op->time / each.on->plan.time; });
  return spec.filled(ops);
}

void add_doubt_columns(PlanSpec& spec, const std::string& of_size) {
  spec.add({"assumes"}, [](const PlanOnDevice& p) { return text_or_null(assumed_software(*p.device, p.plan)); });
  spec.add({"size_doubt"}, [=](const PlanOnDevice&) { return text_or_null(of_size); });
}

Section summary_for_programs(const Transformer& model, const Plans& plans, const std::string& doubt) {
  PlanSpec spec({.key = "devices", .layout = Layout::summary});
  spec.add({"model"}, [&](const PlanOnDevice&) { return model.name; });
  spec.add({"draft_model"}, [&](const PlanOnDevice&) {
    return text_or_null(model.design.draft_model ? model.design.draft_model->name : "");
  });
  add_device_column(spec, Shown::never);
  add_scenario_columns(spec, Shown::never);
  add_count_columns(spec);
  add_serving_columns(spec, Shown::never);
  add_speed_columns(spec, Shown::never, Shown::never);
  add_breakdown_columns(spec, Shown::never);
  add_memory_columns(spec, Shown::never, Shown::never);
  spec.add({"scaling_efficiency"}, [](const PlanOnDevice& p) { return p.advice.scaling_efficiency; });
  spec.add({"largest_batch"}, [](const PlanOnDevice& p) { return real(p.advice.largest_batch); });
  spec.add({"compute_bound_batch"}, [](const PlanOnDevice& p) { return number_or_null(p.advice.compute_bound_batch); });
  add_doubt_columns(spec, doubt);
  spec.add({"load_error"}, [](const PlanOnDevice& p) {
    return text_or_null(p.plan.load_error ? p.plan.load_error->message.view() : "");
  });
  spec.add({"remedy"}, [](const PlanOnDevice& p) {
    return text_or_null(p.advice.remedy ? changed_flags(p.plan.scenario, p.advice.remedy->scenario) : "");
  });
  spec.add({"remedy_tokens"},
           [](const PlanOnDevice& p) { return positive_or_null(p.advice.remedy ? p.advice.remedy->tokens : 0); });
  return spec.filled(plans);
}

std::vector<Section> summaries_for_people(const Transformer& model, const Plans& plans) {
  PlanSpec speed({.title = headline(model, plans)});
  const Plan& first = plans.front().plan;
  const bool is_served = first.scenario.phase == Phase::serve;
  PlanSpec breakdown({.title = is_served ? "Time of a whole request" : "Time of a step"});
  PlanSpec memory({.title = "Memory per GPU"});
  for (PlanSpec* spec : {&speed, &breakdown, &memory})
    add_device_column(*spec, plans.size() > 1 || spec == &speed ? Shown::always : Shown::never);
  add_serving_columns(speed, Shown::always);
  const Shown spare = is_served ? Shown::never : Shown::if_room;
  add_speed_columns(speed, Shown::always, spare, is_served, plans.size() > 1);
  speed.add({"", "scaling efficiency", Unit::share, spare}, [](const PlanOnDevice& p) {
    return p.plan.scenario.gpus > 1 ? Value(p.advice.scaling_efficiency) : Value();
  });
  add_breakdown_columns(breakdown, Shown::always);
  add_memory_columns(memory, Shown::always, Shown::always);
  if (plans.size() > 1) {
    memory.add({"", "fits", Unit::plain, Shown::always}, [](const PlanOnDevice& p) { return p.plan.fits; });
  }

  const Length if_alone = plans.size() > 1 ? Length::verbose : Length::any;
  std::vector<Section> sections{speed.filled(plans), memory.filled(plans)};
  if (first.breakdown[TimeUse::ops] < first.time) sections.push_back(at_length(if_alone, breakdown.filled(plans)));
  if (plans.size() == 1) sections.push_back(at_length(Length::brief, ops_at_a_glance(plans, 0.05)));
  sections.push_back(at_length(Length::verbose, ops_at_a_glance(plans, 0.005)));
  Section& notes = sections.emplace_back(Section{.length = Length::verbose});
  for (const PlanOnDevice& p : plans) notes.notes.push_back(limits_on(p));
  return sections;
}

std::vector<ReportedHint> hints_of(const Plans& plans) {
  std::vector<ReportedHint> reported;
  std::size_t offset = 0;
  for (const PlanOnDevice& p : plans) {
    std::vector<ListedOp> list;
    list.reserve(p.plan.ops.size());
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
    if (each.placement.bound != Bound::link) add_point(chart, planned_entry(p, each));
  }
  chart.bars.push_back(
      bars_of<TimeUse>(fmt::format("A step on {}", id), [&](TimeUse use) { return in_us(p.plan.breakdown[use]); }));
  chart.bars.push_back(bars_of<MemoryUse>(
      fmt::format("Memory of each {}", id), [&](MemoryUse use) { return p.plan.memory.parts[use].value(); },
      p.plan.usable_memory));
}

Section layouts_section(Section section, std::span<const PlanOnDevice> plans, const std::string& doubt) {
  PlanSpec spec(std::move(section));
  add_device_column(spec, Shown::always);
  add_scenario_columns(spec, Shown::always, plans);
  add_memory_columns(spec, Shown::never, Shown::always);
  add_serving_columns(spec, Shown::always);
  const bool is_served = !plans.empty() && plans[0].plan.scenario.phase == Phase::serve;
  const bool compares = std::ranges::any_of(plans, [&](const PlanOnDevice& p) { return p.device != plans[0].device; });
  add_speed_columns(spec, Shown::always, Shown::never, is_served, compares);
  add_count_columns(spec);
  add_breakdown_columns(spec, Shown::never);
  add_doubt_columns(spec, doubt);
  return spec.filled(plans);
}

PredictOptions predict_options(const ModelOptions& options) {
  return {options.common.wiring, options.common.calibration};
}

/// Calls `use` with each device and its scenario.
template <class Use>
void for_each_device(const Transformer& model, const ModelOptions& options, Use use) {
  if (options.common.devices.empty()) refuse("no device is given; pass one with -d, such as -d h100-sxm");
  require_distinct_ids(options.common.devices);
  for (const Device& device : options.common.devices) {
    heed_interruption();
    use(device, scenario_on(device, model, options), predict_options(options));
  }
}

/// Of those that work, the cheapest first, and those without a price by their speed.
bool ranks_before(const PlanOnDevice& a, const PlanOnDevice& b) {
  const auto state = [](const Plan& p) {
    return std::tuple(p.fits, !p.load_error, p.serving.meets_limits, p.scenario.max_tpot > Seconds());
  };
  if (state(a.plan) != state(b.plan)) return state(a.plan) > state(b.plan);
  if (a.dollars_per_hour && b.dollars_per_hour) return dollars_per_million_tokens(a) < dollars_per_million_tokens(b);
  return a.dollars_per_hour || b.dollars_per_hour ? a.dollars_per_hour.has_value() : is_faster(a.plan, b.plan);
}

/// Names a device that may be as fast as the best one, given their ranges.
std::string rival_of(const PlanOnDevice& best, const Plans& plans) {
  const auto may_win = [&](const PlanOnDevice& other) {
    const Plan& a = best.plan;
    const Plan& b = other.plan;
    return other.device != best.device && b.fits && b.serving.meets_limits && !is_faster(b, a) &&
           b.tokens_per_s_per_gpu * (b.time / b.low) > a.tokens_per_s_per_gpu * (a.time / a.high);
  };
  const auto rival = std::ranges::find_if(plans, may_win);
  return rival == plans.end() ? "" : " " + overlap_text(best.device->id, rival->device->id);
}

std::string search_title(const Transformer& model, const Scenario& s) {
  if (s.phase == Phase::serve) return fmt::format("{}: {}, {}", model.name, stack_text(s), requests_text(s));
  return fmt::format("{}: {} on {}; global batch {}, sequence length {}", model.name, stack_text(s),
                     count_of(s.gpus, "GPU"), sequences_to_search(s), s.seq);
}

/// `winners` are the positions of each device's own. The best of those goes first.
void rank_layouts(Plans& plans, const std::vector<std::size_t>& winners) {
  if (winners.empty()) return;
  const auto best =
      plans.begin() + static_cast<std::ptrdiff_t>(std::ranges::min(
                          winners, ranks_before, [&](std::size_t i) -> const PlanOnDevice& { return plans[i]; }));
  std::rotate(plans.begin(), best, best + 1);
  std::stable_sort(plans.begin() + 1, plans.end(), ranks_before);
}

/// The best few, with the best of each device among them.
Plans shortlist(const Plans& plans) {
  Plans few;
  for (const PlanOnDevice& p : plans) {
    if (few.size() < layouts_for_people || std::ranges::count(few, p.device, &PlanOnDevice::device) == 0)
      few.push_back(p);
  }
  return few;
}

}  // namespace
}  // namespace detail

Result<Report> report_model(const Transformer& model, const ModelOptions& options) {
  using namespace detail;
  return as_result([&] {
    Plans plans;
    for_each_device(model, options, [&](const Device& device, const Scenario& scenario, const PredictOptions& predict) {
      plans.push_back({&device, unwrap(plan(device, model, scenario, predict)), price_of(device, options),
                       unwrap(advise(device, model, scenario, predict))});
    });
    const std::string doubt = size_doubt(model, options.scenario);
    Report report{{planned_ops(plans), summary_for_programs(model, plans, doubt)}};
    for (Section& section : summaries_for_people(model, plans)) report.sections.push_back(std::move(section));
    for (const PlanOnDevice& p : plans) {
      add_to_chart(report.chart, p);
      add_frontier(report.chart, model, {&p, 1}, predict_options(options));
    }
    name_chart(report.chart, short_headline(model, plans.front().plan.scenario));
    const PlanOnDevice& best = *std::ranges::min_element(plans, ranks_before);
    for (Section& section : hint_sections(hints_of(plans), report.chart, best.device->id)) {
      // Speed is of no account until it fits.
      if (!best.plan.fits && section.length == Length::brief) continue;
      if (!best.plan.fits) section.length = Length::verbose;
      report.sections.push_back(std::move(section));
    }
    report.chart.verdict.push_back(headline(model, plans) + ".");
    open_with(report, hedged(answer_on(best, plans.size()) + rival_of(best, plans), doubt), doubt_on(best));
    return report;
  });
}

Result<Report> report_layouts(const Transformer& model, const ModelOptions& options) {
  using namespace detail;
  return as_result([&] {
    Plans plans;
    std::vector<std::size_t> winners;
    Chart chart;
    for_each_device(model, options, [&](const Device& device, const Scenario& scenario, const PredictOptions& predict) {
      const std::size_t first = plans.size();
      for (Plan& each : unwrap(search_layouts(device, model, scenario, predict)))
        plans.push_back({&device, std::move(each), price_of(device, options)});
      if (plans.size() > first) {
        winners.push_back(first);
        add_frontier(chart, model, std::span(plans).subspan(first), predict);
      }
      if (chart.title.empty())
        chart.title = search_title(model, unwrap(with_scenario_defaults(device, unwrap(completed(model)), scenario)));
    });
    rank_layouts(plans, winners);
    const std::string doubt = size_doubt(model, options.scenario);

    const Section everything =
        layouts_section({.key = "layouts", .title = chart.title, .length = Length::verbose}, plans, doubt);
    const Section first_few = layouts_section({.title = chart.title, .length = Length::brief}, shortlist(plans), doubt);
    const bool is_served = options.scenario.phase == Phase::serve;
    Report report{{everything, first_few}, std::move(chart)};
    if (plans.empty()) {
      const std::string answer = fmt::format(
          "No layout fits with 3% of the memory to spare{}. Raise --gpus, or leave out --search to be told what would "
          "work.",
          is_served ? ", loads and meets the latency limits" : "");
      open_with(report, hedged(answer, doubt));
      return report;
    }
    open_with(report, hedged(winner_text(plans, options.scenario), doubt), doubt_on(plans.front()));
    add_to_chart(report.chart, plans.front());
    if (!is_served)
      name_chart(report.chart, "The best layout for " + short_headline(model, plans.front().plan.scenario));
    return report;
  });
}

ROOFLINE_END_NAMESPACE
