#include "report/op_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "input/device_keys.hpp"
#include "report/grid.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

using OpSpec = SectionSpec<PlacedOp>;

std::string as_text(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return humanise(*number, Unit::plain);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "1" : "0";
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "";
}

Value other_column(const OpRow& row, std::string_view key) {
  for (const auto& [name, value] : row.other_columns) {
    if (name == key) return value;
  }
  return {};
}

/// A column that one kind has as a field can be another's unused value.
void add_field(OpSpec& spec, std::string_view name) {
  std::vector<const KindField*> by_kind;
  for (const Kind& kind : kinds()) by_kind.push_back(kind.field(name));
  const Shown shown = name == "dtype" ? Shown::always : Shown::never;
  spec.add({std::string(name), std::string(name), Unit::plain, shown}, [by_kind, name](const PlacedOp& p) {
    const KindField* field = by_kind[static_cast<std::size_t>(&kind_of(p.written) - kinds().data())];
    return field != nullptr ? field->get(p.written) : other_column(p.row, name);
  });
}

Cell time_cell(Seconds time, bool rate_known, bool estimate) {
  return {rate_known ? Value(in_us(time)) : Value(nullptr), estimate && time > Seconds()};
}

bool floor_is_estimate(const PlacedOp& p) {
  const Placement& placement = p.placement;
  bool estimate = false;
  for (const Pipe pipe : all<Pipe>())
    estimate |= placement.pipe_time[pipe] == placement.floor && p.estimated.pipes[p.work.dtype][pipe];
  for (const Level level : all<Level>())
    estimate |= placement.level_time[level] == placement.floor && p.estimated.levels[level];
  return estimate && placement.bound != Bound::none;
}

void add_breakdown(OpSpec& spec) {
  for (const Pipe pipe : all<Pipe>()) {
    const std::string name(to_string(pipe));
    spec.add({name + "_us", "  " + name + " time", Unit::us, Shown::in_sheet}, [pipe](const PlacedOp& p) {
      return time_cell(p.placement.pipe_time[pipe], pipe != Pipe::sfu || p.device.sm.sfu > 0,
                       p.estimated.pipes[p.work.dtype][pipe]);
    });
  }
  for (const Level level : all<Level>()) {
    const std::string name(to_string(level));
    spec.add({name + "_us", "  " + name + " time", Unit::us, Shown::in_sheet}, [level](const PlacedOp& p) {
      return time_cell(p.placement.level_time[level], bandwidth(p.device, level) > Bandwidth(),
                       p.estimated.levels[level]);
    });
  }
  spec.add({"link_us", "  link time", Unit::us, Shown::in_sheet},
           [](const PlacedOp& p) { return positive_or_null(in_us(p.placement.link_time)); });
}

void add_prediction(OpSpec& spec) {
  spec.add({"predicted_us", "predicted", Unit::us, Shown::always}, [](const PlacedOp& p) {
    return Cell{.value = in_us(p.prediction.time), .uncalibrated = !p.prediction.calibrated};
  });
  spec.add({"low_us", "  80% range, from", Unit::us, Shown::in_sheet},
           [](const PlacedOp& p) { return in_us(p.prediction.low); });
  spec.add({"high_us", "  to", Unit::us, Shown::in_sheet}, [](const PlacedOp& p) { return in_us(p.prediction.high); });
  spec.add({"launch_us", "  of it launch", Unit::us, Shown::in_sheet},
           [](const PlacedOp& p) { return in_us(p.prediction.launch); });
  spec.add({"limiter", "limiter", Unit::plain, Shown::if_room}, [](const PlacedOp& p) {
    return p.prediction.limiter == Limiter::none ? Value(nullptr) : text_or_null(to_string(p.prediction.limiter));
  });
  spec.add({"calibrated"}, [](const PlacedOp& p) { return p.prediction.calibrated; });
  for (const Level level : all<Level>()) {
    const std::string name(to_string(level));
    spec.add({name + "_traffic_bytes", "  " + name + " traffic", Unit::bytes, Shown::in_sheet},
             [level](const PlacedOp& p) { return std::round(p.prediction.levels[level].traffic.value()); });
    spec.add({name + "_traffic_intensity", "    FLOP/B", Unit::real, Shown::in_sheet}, [level](const PlacedOp& p) {
      const auto& intensity = p.prediction.levels[level].intensity;
      return intensity ? Value(intensity->value()) : Value(nullptr);
    });
    spec.add({name + "_traffic_us", "    time", Unit::us, Shown::in_sheet}, [level](const PlacedOp& p) {
      const auto& time = p.prediction.levels[level].time;
      return time_cell(time.value_or(Seconds()), time.has_value(), p.estimated.levels[level]);
    });
  }
}

void add_placement(OpSpec& spec) {
  spec.add({"flops", "FLOPs", Unit::flops, Shown::if_room},
           [](const PlacedOp& p) { return p.placement.flops.value(); });
  spec.add({"matmul_flops", "  in matrix products", Unit::flops, Shown::in_sheet},
           [](const PlacedOp& p) { return p.work.matmul_flops().value(); });
  spec.add({"bytes", "bytes", Unit::bytes, Shown::if_room},
           [](const PlacedOp& p) { return p.placement.bytes.value(); });
  spec.add({"intensity", "FLOP/B", Unit::real, Shown::always}, [](const PlacedOp& p) {
    return p.placement.intensity ? Value(p.placement.intensity->value()) : Value(nullptr);
  });
  spec.add({"ridge_point", "ridge point, FLOP/B", Unit::real, Shown::in_sheet},
           [](const PlacedOp& p) { return p.placement.ridge_point.value(); });
  spec.add({"bound", "bound", Unit::plain, Shown::always},
           [](const PlacedOp& p) { return text_or_null(to_string(p.placement.bound)); });
  spec.add({"attainable_tflops", "attainable", Unit::tflop_per_s, Shown::in_sheet}, [](const PlacedOp& p) {
    return p.placement.bound == Bound::none ? Value(nullptr) : Value(in_tflop_per_s(p.placement.attainable));
  });
  spec.add({"floor_us", "floor", Unit::us, Shown::always},
           [](const PlacedOp& p) { return time_cell(p.placement.floor, true, floor_is_estimate(p)); });
  spec.add({"estimated"}, floor_is_estimate);
  add_breakdown(spec);
  add_prediction(spec);
}

void add_achieved(OpSpec& spec) {
  const auto add = [&](Column column, double (*figure)(const Achieved&)) {
    spec.add(std::move(column), [figure](const PlacedOp& p) {
      return p.placement.achieved ? Value(figure(*p.placement.achieved)) : Value(nullptr);
    });
  };
  add({"achieved_tflops", "achieved", Unit::tflop_per_s, Shown::in_sheet},
      [](const Achieved& a) { return in_tflop_per_s(a.flop_rate); });
  add({"achieved_gb_per_s", "achieved bandwidth", Unit::gb_per_s, Shown::in_sheet},
      [](const Achieved& a) { return in_gb_per_s(a.bandwidth); });
  add({"roof_share", "of roof", Unit::share, Shown::always}, [](const Achieved& a) { return a.roof_share; });
}

/// Microseconds to seconds and back can change the last bit; 15 digits give back what was written.
double as_given_us(Seconds time) {
  const double value = in_us(time);
  const double scale = std::pow(10.0, 14 - std::floor(std::log10(value)));
  return value > 1e-7 && value < 1e14 ? std::round(value * scale) / scale : value;
}

void add_conditions(OpSpec& spec) {
  spec.add({"count"}, [](const PlacedOp& p) { return p.row.count; });
  spec.add({"", "count", Unit::plain, Shown::always},
           [](const PlacedOp& p) { return p.row.count == 1 ? Value() : Value(p.row.count); });
  spec.add({"timing"}, [](const PlacedOp& p) { return text_or_null(to_string(p.row.conditions.timing)); });
  spec.add({"cache", "cache", Unit::plain, Shown::in_sheet},
           [](const PlacedOp& p) { return text_or_null(to_string(p.row.conditions.cache)); });
}

}  // namespace

EstimatedRoofs::EstimatedRoofs(const Device& device) {
  for (const DType dtype : all<DType>()) {
    pipes[dtype] = {is_estimate(device, inputs_of(device, {"", dtype, PeakKey::Units::tensor})),
                    is_estimate(device, inputs_of(device, {"", dtype, PeakKey::Units::vector})),
                    device.sm.sfu == 0 || is_estimate(device, {"sms", "boost_mhz", "sfu_ops_per_cycle"})};
  }
  for (const Level level : all<Level>()) levels[level] = is_estimate(device, inputs_of(level));
}

bool is_result_key(std::string_view key) {
  static const auto keys = [] {
    OpSpec results;
    add_placement(results);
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

SectionSpec<PlacedOp> op_section(const ListContents& contents, Layout layout, bool for_people) {
  OpSpec spec({.key = "ops", .layout = layout});
  const auto add_device = [&] {
    spec.add({"device", "device", Unit::plain, Shown::always},
             [](const PlacedOp& p) { return text_or_null(p.device.id); });
  };
  if (layout == Layout::sheet) add_device();
  spec.add({"name", "name", Unit::plain, Shown::always}, [](const PlacedOp& p) { return text_or_null(p.row.name); });
  spec.add({"op", "op", Unit::plain, Shown::always}, [](const PlacedOp& p) { return text_or_null(p.written.kind()); });
  if (for_people) {
    const Shown shown = layout == Layout::list ? Shown::always : Shown::never;
    spec.add({"", "shape", Unit::plain, shown}, [](const PlacedOp& p) { return describe_shape(p.written); });
  }

  std::set<std::string_view> fields;
  for (const Kind* kind : contents.kinds) {
    for (const KindField& field : kind->fields) {
      if (!is_result_key(field.name) && fields.insert(field.name).second) add_field(spec, field.name);
    }
  }
  if (layout == Layout::list) add_device();
  add_conditions(spec);
  add_placement(spec);
  spec.add({"measured_us", "measured", Unit::us, Shown::always}, [](const PlacedOp& p) {
    return p.row.conditions.measured ? Value(as_given_us(*p.row.conditions.measured)) : Value(nullptr);
  });
  add_achieved(spec);

  for (const std::string& key : contents.other_columns) {
    if (fields.contains(key) || is_result_key(key)) continue;
    spec.add({key, key, Unit::plain, Shown::if_room}, [key](const PlacedOp& p) { return other_column(p.row, key); });
  }
  return spec;
}

}  // namespace roofline::detail
