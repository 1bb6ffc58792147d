#include "model/plan_columns.hpp"

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

struct Setting {
  std::string key;
  std::string heading;  ///< empty unless a search changes it
  std::function<Value(const Scenario&)> get;
};

const std::vector<Setting>& settings() {
  const auto number = [](auto member) {
    return [=](const Scenario& s) { return Value(static_cast<double>(s.*member)); };
  };
  const auto name = [](auto member) { return [=](const Scenario& s) { return text_or_null(to_string(s.*member)); }; };
  const auto dtype = [](auto member) {
    return [=](const Scenario& s) { return text_or_null(s.*member ? to_string(*(s.*member)) : ""); };
  };
  static const std::vector<Setting> list{{"phase", "", name(&Scenario::phase)},
                                         {"seq", "", number(&Scenario::seq)},
                                         {"dtype", "", name(&Scenario::dtype)},
                                         {"weight_dtype", "", dtype(&Scenario::weight_dtype)},
                                         {"kv_dtype", "", dtype(&Scenario::kv_dtype)},
                                         {"gpus", "", number(&Scenario::gpus)},
                                         {"tensor_parallel", "tensor", number(&Scenario::tensor_parallel)},
                                         {"pipeline_parallel", "pipeline", number(&Scenario::pipeline_parallel)},
                                         {"zero", "ZeRO", number(&Scenario::zero)},
                                         {"batch", "batch", number(&Scenario::batch)},
                                         {"accumulate", "accum.", number(&Scenario::accumulate)},
                                         {"recompute", "recompute", name(&Scenario::recompute)}};
  return list;
}

std::string with_instead(std::string_view key, char instead) {
  std::string text(key);
  std::ranges::replace(text, '_', instead);
  return text;
}

/// People are spared the parts that are zero.
void add_part(PlanSpec& spec, const Column& column, const std::function<double(const Plan&)>& figure) {
  spec.add({.key = column.key, .parents = column.parents}, [=](const PlanOnDevice& p) { return figure(p.plan); });
  spec.add({"", column.heading, column.unit, column.shown},
           [=](const PlanOnDevice& p) { return positive_or_null(figure(p.plan)); });
}

double gpu_seconds_per_token(const Plan& plan) { return 1 / plan.tokens_per_s_per_gpu; }

}  // namespace

void add_device_column(PlanSpec& spec, Shown shown) {
  spec.add({"device", "device", Unit::plain, shown}, [](const PlanOnDevice& p) { return text_or_null(p.device->id); });
}

void add_scenario_columns(PlanSpec& spec, Shown layout_shown) {
  for (const Setting& setting : settings()) {
    spec.add({setting.key, setting.heading, Unit::plain, setting.heading.empty() ? Shown::never : layout_shown},
             [&setting](const PlanOnDevice& p) { return setting.get(p.plan.scenario); });
  }
}

void add_count_columns(PlanSpec& spec) {
  spec.add({"parameters"}, [](const PlanOnDevice& p) { return p.plan.parameters; });
  spec.add({"tokens"}, [](const PlanOnDevice& p) { return p.plan.tokens; });
  spec.add({"model_flops"}, [](const PlanOnDevice& p) { return p.plan.model_flops.value(); });
  spec.add({"model_flops_unmasked"}, [](const PlanOnDevice& p) { return p.plan.model_flops_unmasked.value(); });
}

void add_speed_columns(PlanSpec& spec, Shown shown) {
  const Shown spare = std::min(shown, Shown::if_room);
  spec.add({"predicted_us", "step", Unit::us, shown}, [](const PlanOnDevice& p) {
    return Cell{.value = in_us(p.plan.time), .uncalibrated = p.plan.calibrated_share < 1};
  });
  spec.add({"calibrated"}, [](const PlanOnDevice& p) { return p.plan.calibrated_share == 1; });
  spec.add({"calibrated_share", "calibrated", Unit::share, spare},
           [](const PlanOnDevice& p) { return p.plan.calibrated_share; });
  spec.add({"tokens_per_s_per_gpu", "tokens/s per GPU", Unit::real, shown},
           [](const PlanOnDevice& p) { return p.plan.tokens_per_s_per_gpu; });
  spec.add({"mfu", "MFU", Unit::share, shown}, [](const PlanOnDevice& p) { return p.plan.mfu; });
  spec.add({"dollars_per_million_tokens", "$ per M tokens", Unit::real, shown}, [](const PlanOnDevice& p) {
    return positive_or_null(p.dollars_per_hour.value_or(0) / 3600 * gpu_seconds_per_token(p.plan) * 1e6);
  });
  spec.add({"bandwidth_share", "bandwidth use", Unit::share, spare},
           [](const PlanOnDevice& p) { return p.plan.bandwidth_share; });
  spec.add({"joules_per_token", "J/token at most", Unit::real, spare},
           [](const PlanOnDevice& p) { return positive_or_null(p.device->watts * gpu_seconds_per_token(p.plan)); });
}

void add_breakdown_columns(PlanSpec& spec, Shown shown) {
  for (const TimeUse use : all<TimeUse>()) {
    add_part(spec,
             {fmt::format("{}_us", to_string(use)), with_instead(to_string(use), ' '), Unit::us, shown, {"breakdown"}},
             [use](const Plan& plan) { return in_us(plan.breakdown[use]); });
  }
}

void add_memory_columns(PlanSpec& spec, Shown parts_shown, Shown total_shown) {
  for (const MemoryUse use : all<MemoryUse>()) {
    add_part(spec,
             {fmt::format("{}_bytes", to_string(use)),
              use == MemoryUse::kv_cache ? "KV cache" : with_instead(to_string(use), ' '),
              Unit::bytes,
              parts_shown,
              {"memory"}},
             [use](const Plan& plan) { return plan.memory.parts[use].value(); });
  }
  spec.add({"total_bytes", "memory", Unit::bytes, total_shown, {"memory"}},
           [](const PlanOnDevice& p) { return p.plan.memory.total().value(); });
  spec.add({"capacity_bytes", "of", Unit::bytes, parts_shown, {"memory"}},
           [](const PlanOnDevice& p) { return p.device->dram.size.value(); });
  spec.add({"fits"}, [](const PlanOnDevice& p) { return p.plan.fits; });
}

std::string changed_flags(const Scenario& from, const Scenario& to) {
  std::vector<std::string> flags;
  for (const Setting& setting : settings()) {
    const auto text = [&](const Scenario& s) {
      const Value value = setting.get(s);
      if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
      return std::holds_alternative<std::string>(value) ? std::get<std::string>(value) : "";
    };
    if (text(from) != text(to)) flags.push_back(fmt::format("--{} {}", with_instead(setting.key, '-'), text(to)));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

Scenario scenario_on(const Device& device, const Transformer& model, const ModelOptions& options) {
  Scenario scenario = options.scenario;
  const Warn& warn = options.common.warn;
  if (options.default_dtype && !computes_in(device, scenario.dtype)) {
    scenario.dtype = computes_in(device, DType::fp16) ? DType::fp16 : DType::fp32;
    tell(warn, "{} has no bf16, so the model is placed in {}", printable(device.id), to_string(scenario.dtype));
  }
  if (&device == options.common.devices.data() && model.context > 0 && scenario.seq > model.context) {
    tell(warn, "seq ({}) exceeds the {} positions that the model was made for", scenario.seq, model.context);
  }
  const Wiring wiring = with_defaults(device, options.common.wiring);
  const double gpus = std::max(real(scenario.gpus), real(scenario.tensor_parallel) * real(scenario.pipeline_parallel));
  if (gpus > wiring.gpus_per_node && options.common.wiring.network.per_device == Bandwidth()) {
    tell(warn, "{}: assuming nodes of {}, joined by InfiniBand at {} Gbit/s for each device; see --network",
         printable(device.id), wiring.gpus_per_node, 8 * in_gb_per_s(wiring.network.per_device));
  }
  if (gpus > 2 && route_of(device, wiring, {Exchange::all_reduce, gpus, 1}).fabric == Fabric::pcie &&
      CalibrationAccess::own(options.common.calibration).empty()) {
    tell(warn,
         "{}: collectives over PCIe depend on the host, and the built-in constants describe one slow host; "
         "yours may be many times faster. Time them, and see `roofline calibrate`",
         printable(device.id));
  }
  return scenario;
}

std::optional<double> price_of(const Device& device, const ModelOptions& options) {
  std::optional<double> found;
  for (const auto& price : options.prices) {
    const auto is_it = [&](const Device& each) { return each.id == std::string_view(price.first); };
    if (std::ranges::none_of(options.common.devices, is_it))
      refuse("price: {} is not among the devices", in_quotes(price.first));
    if (price.second == 0 || !is_amount(price.second))
      refuse("price: {} for {} is not above 0", price.second, in_quotes(price.first));
    if (is_it(device)) found = price.second;
  }
  return found;
}

}  // namespace roofline::detail
