#include <fmt/format.h>
#include <map>

#include "base/strings.hpp"
#include "chart/points.hpp"
#include "entries/entry_columns.hpp"
#include "schema/device_keys.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

namespace {

using EntrySpec = SectionSpec<Entry>;

/// Which of a device's roofs rest on an estimate.
struct EstimatedRoofs {
  explicit EstimatedRoofs(const Device& device) {
    for (const DType dtype : all<DType>()) {
      pipes[dtype] = {is_estimate(device, inputs_of(device, {"", dtype, PeakKey::Units::tensor})),
                      is_estimate(device, inputs_of(device, {"", dtype, PeakKey::Units::vector})),
                      device.sm.sfu == 0 || is_estimate(device, {"sms", "boost_mhz", "sfu_ops_per_cycle"})};
    }
    for (const Level level : all<Level>()) levels[level] = is_estimate(device, inputs_of(level));
  }

  Per<DType, Per<Pipe, bool>> pipes;
  Per<Level, bool> levels;
};

/// Finds them once for each device. Copies share what was found.
class RoofDoubts {
 public:
  [[nodiscard]] bool of(const Entry& e, Pipe pipe) const { return roofs(e).pipes[e.work->dtype][pipe]; }
  [[nodiscard]] bool of(const Entry& e, Level level) const { return roofs(e).levels[level]; }

  [[nodiscard]] bool of_floor(const Entry& e) const {
    if (!e.placement) return true;  // its bytes are an estimate
    const Placement& p = *e.placement;
    return p.bound != Bound::none &&
           (std::ranges::any_of(all<Pipe>(), [&](Pipe pipe) { return p.pipe_time[pipe] == p.floor && of(e, pipe); }) ||
            std::ranges::any_of(all<Level>(),
                                [&](Level level) { return p.level_time[level] == p.floor && of(e, level); }));
  }

 private:
  using ByDevice = std::map<const Device*, EstimatedRoofs>;

  [[nodiscard]] const EstimatedRoofs& roofs(const Entry& e) const {
    return found_->try_emplace(e.device, *e.device).first->second;
  }

  std::shared_ptr<ByDevice> found_ = std::make_shared<ByDevice>();
};

/// A column that is null where the entry lacks `part`. `figure` takes that part, and may take the entry too.
template <class Part, class Figure>
void add_from(EntrySpec& spec, std::optional<Part> Entry::*part, Column column, const Figure& figure) {
  spec.add(std::move(column), [=](const Entry& e) {
    if (!(e.*part)) return Cell{nullptr};
    if constexpr (std::is_invocable_v<Figure, const Part&>) {
      return Cell{figure(*(e.*part))};
    } else {
      return Cell{figure(*(e.*part), e)};
    }
  });
}

std::string as_text(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return humanise(*number, Unit::plain);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "1" : "0";
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "";
}

const Value* passed_through(const Entry& e, std::string_view key) {
  if (e.other_columns == nullptr) return nullptr;
  const auto found = std::ranges::find(*e.other_columns, key, &std::pair<std::string, Value>::first);
  return found != e.other_columns->end() ? &found->second : nullptr;
}

/// A condition is shown as it was written, if it came from a file. So is a wiring, unless a flag has filled its cell.
void add_other_column(EntrySpec& spec, const std::string& key) {
  const auto value = [key, condition = condition_field(key), wiring = wiring_field(key)](const Entry& e) {
    const Value* given = passed_through(e, key);
    const Value used = condition != nullptr ? condition->get(e.conditions)
                       : wiring != nullptr  ? wiring->get(e.wiring)
                                            : Value();
    const bool is_filled_by_flag = wiring != nullptr && given != nullptr && as_text(*given).empty() &&
                                   !as_text(used).empty() && !std::holds_alternative<RawJson>(*given);
    return given == nullptr || is_filled_by_flag ? used : *given;
  };
  spec.add({key, key, Unit::plain, Shown::if_room}, value);
}

/// A column that one kind has as a field can be another's unused value.
void add_field(EntrySpec& spec, std::string_view name) {
  std::vector<const KindField*> by_kind;
  for (const Kind& kind : kinds()) by_kind.push_back(kind.field(name));
  const Shown shown = name == "dtype" ? Shown::always : Shown::never;
  add_from(spec, &Entry::op, {std::string(name), std::string(name), Unit::plain, shown},
           [by_kind, name](const Op& op, const Entry& e) {
             const KindField* field = by_kind[static_cast<std::size_t>(&kind_of(op) - kinds().data())];
             const Value* unused = field == nullptr || field->is_lenient ? passed_through(e, name) : nullptr;
             return unused != nullptr ? *unused : field != nullptr ? field->get(op) : Value();
           });
}

Cell time_cell(Seconds time, bool rate_known, bool estimate) {
  return {rate_known ? Value(in_us(time)) : Value(nullptr), estimate && time > Seconds()};
}

void add_breakdown(EntrySpec& spec, const RoofDoubts& doubts) {
  const auto column = [](std::string_view name) {
    return Column{fmt::format("{}_us", name), fmt::format("  {} time", name), Unit::us, Shown::in_verbose_sheet};
  };
  for (const Pipe pipe : all<Pipe>()) {
    add_from(spec, &Entry::placement, column(to_string(pipe)), [=](const Placement& p, const Entry& e) {
      return time_cell(p.pipe_time[pipe], pipe != Pipe::sfu || e.device->sm.sfu > 0, doubts.of(e, pipe));
    });
  }
  for (const Level level : all<Level>()) {
    add_from(spec, &Entry::placement, column(to_string(level)), [=](const Placement& p, const Entry& e) {
      return time_cell(p.level_time[level], bandwidth(*e.device, level) > Bandwidth(), doubts.of(e, level));
    });
  }
  add_from(spec, &Entry::placement, column("link"),
           [](const Placement& p) { return positive_or_null(in_us(p.link_time)); });
}

void add_prediction(EntrySpec& spec, const RoofDoubts& doubts, bool for_people) {
  const auto add = [&](Column column, const auto& figure) {
    add_from(spec, &Entry::prediction, std::move(column), figure);
  };
  add({"predicted_us", "predicted", Unit::us, Shown::always}, [](const Prediction& p) { return in_us(p.time); });
  if (for_people)
    add({"", "  80% range", Unit::plain, Shown::in_sheet},
        [](const Prediction& p) { return span_text(p.low, p.high); });
  add({"low_us"}, [](const Prediction& p) { return in_us(p.low); });
  add({"high_us"}, [](const Prediction& p) { return in_us(p.high); });
  add({"launch_us", "  launch overhead", Unit::us, Shown::in_verbose_sheet},
      [](const Prediction& p) { return in_us(p.launch); });
  add({"limiter", "limiter", Unit::plain, Shown::if_room}, [](const Prediction& p, const Entry& e) {
    return text_or_null(e.work && p.limiter != Limiter::none ? to_string(p.limiter) : "");
  });
  add({"calibrated"}, [](const Prediction& p) { return p.calibrated; });
  for (const auto& [key, heading, member] : {std::tuple("chosen_tile_m", "  tile, rows", &Tiling::tile_m),
                                             std::tuple("chosen_tile_n", "  tile, columns", &Tiling::tile_n),
                                             std::tuple("chosen_splits", "  split-K", &Tiling::splits),
                                             std::tuple("chosen_waves", "  waves of blocks", &Tiling::waves)}) {
    add({key, heading, member == &Tiling::waves ? Unit::real : Unit::plain, Shown::in_verbose_sheet},
        [figure = member](const Prediction& p) { return p.tiling ? Value(*p.tiling.*figure) : Value(nullptr); });
  }
  for (const Level level : all<Level>()) {
    const std::string name(to_string(level));
    add({name + "_traffic_bytes", "  " + name + " traffic", Unit::bytes, Shown::in_verbose_sheet},
        [level](const Prediction& p) { return std::round(p.levels[level].traffic.value()); });
    add({name + "_traffic_intensity", "    FLOP/B", Unit::real, Shown::in_verbose_sheet},
        [level](const Prediction& p, const Entry& e) {
          return number_or_null(e.work ? p.levels[level].intensity : std::nullopt);
        });
    add({name + "_traffic_us", "    time", Unit::us, Shown::in_verbose_sheet},
        [=](const Prediction& p, const Entry& e) {
          const std::optional<Seconds>& time = p.levels[level].time;
          return time_cell(time.value_or(Seconds()), time.has_value(), doubts.of(e, level));
        });
  }
}

void add_results(EntrySpec& spec, bool for_people) {
  const RoofDoubts doubts;
  const auto add = [&](Column column, auto figure) { add_from(spec, &Entry::placement, std::move(column), figure); };
  add_from(spec, &Entry::work, {"flops", "FLOPs", Unit::flops, Shown::if_room},
           [](const Work& w) { return w.total_flops().value(); });
  add_from(spec, &Entry::work, {"matmul_flops", "  in matrix products", Unit::flops, Shown::in_verbose_sheet},
           [](const Work& w) { return w.matmul_flops().value(); });
  spec.add({"bytes", "bytes", Unit::bytes, Shown::if_room}, [](const Entry& e) { return number_or_null(e.bytes); });
  add({"intensity", "FLOP/B", Unit::real, Shown::always},
      [](const Placement& p) { return number_or_null(p.intensity); });
  add({"ridge_point", "ridge point, FLOP/B", Unit::real, Shown::in_sheet},
      [](const Placement& p) { return p.ridge_point.value(); });
  add({"bound", "bound", Unit::plain, Shown::always},
      [](const Placement& p) { return text_or_null(to_string(p.bound)); });
  add({"attainable_tflops", "attainable", Unit::tflop_per_s, Shown::in_verbose_sheet},
      [](const Placement& p) { return p.bound == Bound::none ? Value(nullptr) : Value(in_tflop_per_s(p.attainable)); });
  add_from(spec, &Entry::floor, {"floor_us", "floor", Unit::us, Shown::always},
           [=](Seconds floor, const Entry& e) { return time_cell(floor, true, doubts.of_floor(e)); });
  add_from(spec, &Entry::floor, {"estimated"}, [=](Seconds /*floor*/, const Entry& e) { return doubts.of_floor(e); });
  add_breakdown(spec, doubts);
  add_prediction(spec, doubts, for_people);
}

void add_achieved(EntrySpec& spec) {
  spec.add({"achieved_tflops", "achieved", Unit::tflop_per_s, Shown::in_sheet}, [](const Entry& e) {
    return e.roof_share() && e.work ? Value(in_tflop_per_s(e.work->total_flops() / *e.conditions.measured))
                                    : Value(nullptr);
  });
  spec.add({"achieved_gb_per_s", "achieved bandwidth", Unit::gb_per_s, Shown::in_sheet}, [](const Entry& e) {
    return e.roof_share() ? Value(in_gb_per_s(*e.bytes / *e.conditions.measured)) : Value(nullptr);
  });
  spec.add({"roof_share", "of roof", Unit::share, Shown::always},
           [](const Entry& e) { return number_or_null(e.roof_share()); });
}

void add_conditions(EntrySpec& spec) {
  spec.add({"count"}, [](const Entry& e) { return e.count; });
  spec.add({"", "count", Unit::plain, Shown::always},
           [](const Entry& e) { return e.count == 1 ? Value() : Value(e.count); });
  spec.add({"timing"}, [](const Entry& e) { return text_or_null(to_string(e.conditions.timing)); });
  spec.add({"cache", "cache", Unit::plain, Shown::in_verbose_sheet},
           [](const Entry& e) { return text_or_null(to_string(e.conditions.cache)); });
}

}  // namespace

std::vector<std::string> input_cells(const std::vector<RowWithInputs>& rows) {
  std::map<std::string_view, std::size_t> rows_named;
  std::vector<std::size_t> numbers;
  std::vector<std::string> cells;
  for (const RowWithInputs& row : rows) {
    std::vector<std::string> names;
    for (const std::size_t input : row.inputs) {
      const std::string_view name = rows[input].name;
      names.push_back(numbers[input] == rows_named[name] ? std::string(name)
                                                         : fmt::format("{}#{}", name, numbers[input]));
    }
    cells.push_back(fmt::format("{}", fmt::join(names, "+")));
    numbers.push_back(++rows_named[row.name]);
  }
  return cells;
}

bool is_result_key(std::string_view key) {
  static const auto keys = [] {
    EntrySpec results;
    add_results(results, /*for_people=*/false);
    add_achieved(results);
    std::set<std::string, std::less<>> names{"step_share"};
    for (const Column& column : results.section().columns) names.insert(column.key);
    return names;
  }();
  return keys.contains(key);
}

std::string describe_shape(const Op& written) {
  const Kind& kind = kind_of(written);
  std::string shape;
  for (const KindField& field : kind.fields) {
    if (field.name == "dtype" || is_result_key(field.name)) continue;
    const std::string value = as_text(field.get(written));
    const Value usual = field.fallback.empty() ? field.get(kind.blank) : kind.field(field.fallback)->get(written);
    if (!field.required && value == as_text(usual)) continue;
    if (!shape.empty()) shape += ' ';
    shape += field.name;
    if (field.type != KindField::Type::flag || value != "1") shape += "=" + value;
  }
  return shape;
}

SectionSpec<Entry> entry_columns(const ListContents& contents, Layout layout, bool for_people) {
  EntrySpec spec({.key = "ops", .layout = layout});
  const auto add_device = [&] {
    spec.add({"device", "device", Unit::plain, Shown::always},
             [](const Entry& e) { return text_or_null(e.device != nullptr ? e.device->id.view() : ""); });
  };
  if (layout == Layout::sheet) add_device();
  spec.add({"name", "name", Unit::plain, Shown::always}, [](const Entry& e) { return text_or_null(e.name); });
  add_from(spec, &Entry::op, {"op", "op", Unit::plain, Shown::always},
           [](const Op& op) { return text_or_null(op.kind()); });
  if (for_people)
    add_from(spec, &Entry::op, {"", "shape", Unit::plain, layout == Layout::list ? Shown::always : Shown::never},
             describe_shape);

  std::set<std::string_view> fields;
  for (const Kind* kind : contents.kinds) {
    for (const KindField& field : kind->fields) {
      if (!is_result_key(field.name) && fields.insert(field.name).second) add_field(spec, field.name);
    }
  }
  if (layout == Layout::list) add_device();
  add_conditions(spec);
  add_results(spec, for_people);
  spec.add({"measured_us", "measured", Unit::us, Shown::always}, [](const Entry& e) {
    return e.conditions.measured ? Value(as_given_us(*e.conditions.measured)) : Value(nullptr);
  });
  add_achieved(spec);
  for (const std::string& key : contents.other_columns) {
    if (!fields.contains(key) && !is_result_key(key)) add_other_column(spec, key);
  }
  return spec;
}

ChartPoint& add_point(Chart& chart, const Entry& e) {
  ChartPoint& point =
      chart.points.emplace_back(ChartPoint{std::string(e.name.empty() && e.op ? e.op->kind() : e.name)});
  if (e.op) point.detail = fmt::format("{} {} {}", e.op->kind(), describe_shape(*e.op), to_string(e.work->dtype));
  if (e.device != nullptr) point.device = device_position(chart, *e.device);
  point.work = e.work.value_or(Work());
  point.count = e.count;
  point.measured = e.conditions.measured;
  if (e.placement) std::tie(point.bound, point.floor) = std::pair(e.placement->bound, e.placement->floor);
  if (e.prediction && (e.work || !point.measured)) point.predicted = e.prediction->time;
  return point;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
