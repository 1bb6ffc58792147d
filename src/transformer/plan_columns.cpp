#include "transformer/plan_columns.hpp"

#include <roofline/plan/checks.hpp>
#include <roofline/plan/profile.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/scenario_fields.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

std::string with_instead(std::string_view key, char instead) {
  std::string text(key);
  std::ranges::replace(text, '_', instead);
  return text;
}

std::string heading_of(TimeUse use) {
  if (use == TimeUse::ops) return "kernels";
  if (use == TimeUse::host) return "host overhead";
  const std::string name = with_instead(to_string(use), ' ');
  return name.ends_with("parallel") ? name + " comm." : name;
}

/// Adds a part of a total. Tables leave it out where it is zero.
void add_part(PlanSpec& spec, const Column& column, const std::function<double(const Plan&)>& figure) {
  spec.add({.key = column.key, .parents = column.parents}, [=](const PlanOnDevice& p) { return figure(p.plan); });
  spec.add({"", column.heading, column.unit, column.shown},
           [=](const PlanOnDevice& p) { return positive_or_null(figure(p.plan)); });
}

Value range_of_step(const PlanOnDevice& p) { return span_text(p.plan.low, p.plan.high); }

Value range_of_throughput(const PlanOnDevice& p) {
  const auto rate_at = [&](Seconds time) {
    return humanise(p.plan.tokens_per_s_per_gpu * (p.plan.time / time), Unit::real);
  };
  return fmt::format("{} to {}", rate_at(p.plan.high), rate_at(p.plan.low));
}

double gpu_seconds_per_token(const Plan& plan) { return 1 / plan.tokens_per_s_per_gpu; }

std::string setting_text(const ScenarioField& field, const Scenario& s) {
  const Value value = field.get(s);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "yes" : "no";
  return std::holds_alternative<std::string>(value) ? std::get<std::string>(value) : "";
}

/// The scenario, with the values that the plan came to where it leaves them to the framework.
Scenario as_it_ran(const Device& device, const Plan& plan) {
  Scenario s = plan.scenario;
  const Profile profile = profile_for(device, s);
  s.global_batch = sequences_in_a_step(s);
  s.optimiser_dtype = s.optimiser_dtype.value_or(bits(s.dtype) > 16 ? s.dtype : profile.moments);
  s.gradient_dtype = s.gradient_dtype.value_or(bits(s.dtype) > 16 ? s.dtype : profile.gradients);
  s.attention = profile.attention;
  s.loss_chunks = profile.loss_chunks;
  if (s.phase != Phase::train && !s.memory_share)
    s.memory_share = std::round(1000 * (plan.usable_memory / device.dram.size)) / 1000;
  double ops = 0;
  for (const PlannedOp& each : plan.ops) ops += each.listed.count;
  Overheads& o = s.overheads;
  if (!is_set(o.copy_traffic))
    o.copy_traffic = plan.breakdown[TimeUse::casts_and_copies] / (plan.bandwidth_share * plan.time);
  if (!is_set(o.exposed_communication)) o.exposed_communication = s.no_overlap ? 1 : profile.fitted.exposed;
  if (!is_set(o.host_time.value())) o.host_time = plan.breakdown[TimeUse::host] / ops;
  return s;
}

void warn_of_what_is_left_out(const Transformer& model, const Scenario& s, const Warn& warn) {
  const std::int64_t seq = s.phase == Phase::serve ? s.input_tokens + s.output_tokens : s.seq;
  if (model.context > 0 && seq > model.context)
    emit_warning(warn, "seq ({}) exceeds the model's context length of {}", seq, model.context);
  const Transformer* draft = model.design.draft_model.get();
  if (draft != nullptr && !s.draft_tokens)
    emit_warning(warn, "without --draft-tokens, the draft model serves only for a hint");
  if (s.draft_tokens > 0 && draft == nullptr && model.design.prediction_modules == 0)
    emit_warning(
        warn,
        "the model has no multi-token prediction layers, so an EAGLE head of one layer is assumed; see --draft-model");
  if (draft != nullptr && draft->vocab != model.vocab)
    emit_warning(warn, "the draft model has another vocabulary, which an engine may refuse");
  if (s.phase != Phase::train) return;
  if (!model.design.quantisation.formats.empty() && s.lora_rank == 0)
    emit_warning(
        warn,
        "training ignores the checkpoint's quantisation and assumes unquantised weights; pass --lora-rank for QLoRA");
  if (model.design.prediction_modules > 0 && !s.mtp)
    emit_warning(warn, "the multi-token prediction layers are left out; --mtp trains them too");
}

}  // namespace

void add_device_column(PlanSpec& spec, Shown shown) {
  spec.add({"device", "device", Unit::plain, shown}, [](const PlanOnDevice& p) { return text_or_null(p.device->id); });
}

void add_scenario_columns(PlanSpec& spec, Shown layout_shown, std::span<const PlanOnDevice> plans) {
  for (const ScenarioField& field : scenario_fields()) {
    const auto value = [&field](const PlanOnDevice& p) {
      return field.phase.value_or(p.plan.scenario.phase) == p.plan.scenario.phase
                 ? field.get(as_it_ran(*p.device, p.plan))
                 : Value(nullptr);
    };
    spec.add({field.key}, value);
    if (field.heading.empty() || layout_shown == Shown::never) continue;
    // A column that has only the default is left out, and so is a number of GPUs that all share.
    const bool is_used = std::ranges::any_of(plans, [&](const PlanOnDevice& p) {
      return setting_text(field, p.plan.scenario) !=
             setting_text(field, field.name == "gpus" ? plans[0].plan.scenario : Scenario());
    });
    if (is_used) spec.add({"", field.heading, Unit::plain, layout_shown}, value);
  }
}

void add_count_columns(PlanSpec& spec) {
  spec.add({"parameters"}, [](const PlanOnDevice& p) { return p.plan.parameters; });
  spec.add({"tokens"}, [](const PlanOnDevice& p) { return p.plan.tokens; });
  spec.add({"model_flops"}, [](const PlanOnDevice& p) { return p.plan.model_flops.value(); });
  spec.add({"model_flops_unmasked"}, [](const PlanOnDevice& p) { return p.plan.model_flops_unmasked.value(); });
}

void add_speed_columns(PlanSpec& spec, Shown shown, Shown spare, bool is_served, bool shows_range) {
  spec.add({"predicted_us", is_served ? "request" : "step", Unit::us, is_served ? spare : shown},
           [](const PlanOnDevice& p) { return in_us(p.plan.time); });
  const Column range{"", "80% range", Unit::plain, Shown::always};
  if (shows_range && !is_served) spec.add(range, range_of_step);
  spec.add({"low_us"}, [](const PlanOnDevice& p) { return in_us(p.plan.low); });
  spec.add({"high_us"}, [](const PlanOnDevice& p) { return in_us(p.plan.high); });
  spec.add({"calibrated"}, [](const PlanOnDevice& p) { return p.plan.calibrated_share == 1; });
  spec.add({"calibrated_share"}, [](const PlanOnDevice& p) { return p.plan.calibrated_share; });
  spec.add({"tokens_per_s_per_gpu", "tokens/s per GPU", Unit::real, shown},
           [](const PlanOnDevice& p) { return p.plan.tokens_per_s_per_gpu; });
  if (shows_range && is_served) spec.add(range, range_of_throughput);
  spec.add({"mfu", "MFU", Unit::share, is_served ? spare : shown}, [](const PlanOnDevice& p) { return p.plan.mfu; });
  spec.add({"dollars_per_million_tokens", "$/M tokens", Unit::real, shown},
           [](const PlanOnDevice& p) { return positive_or_null(dollars_per_million_tokens(p)); });
  spec.add({"days"}, [](const PlanOnDevice& p) { return positive_or_null(days_for_run(p.plan)); });
  spec.add({"dollars"}, [](const PlanOnDevice& p) { return positive_or_null(dollars_for_run(p)); });
  spec.add({"bandwidth_share", "bandwidth use", Unit::share, spare},
           [](const PlanOnDevice& p) { return p.plan.bandwidth_share; });
  spec.add({"joules_per_token", "J/token at TDP", Unit::real, spare},
           [](const PlanOnDevice& p) { return positive_or_null(p.device->watts * gpu_seconds_per_token(p.plan)); });
}

void add_breakdown_columns(PlanSpec& spec, Shown shown) {
  for (const TimeUse use : all<TimeUse>()) {
    add_part(spec, {fmt::format("{}_us", to_string(use)), heading_of(use), Unit::us, shown, {"breakdown"}},
             [use](const Plan& plan) { return in_us(plan.breakdown[use]); });
  }
}

void add_memory_columns(PlanSpec& spec, Shown parts_shown, Shown total_shown) {
  for (const MemoryUse use : all<MemoryUse>()) {
    add_part(spec,
             {fmt::format("{}_bytes", to_string(use)),
              use == MemoryUse::kv_cache ? "KV cache" : with_instead(to_string(use), ' '),
              Unit::binary_bytes,
              parts_shown,
              {"memory"}},
             [use](const Plan& plan) { return plan.memory.parts[use].value(); });
  }
  spec.add({"total_bytes", "memory", Unit::binary_bytes, total_shown, {"memory"}},
           [](const PlanOnDevice& p) { return p.plan.memory.total().value(); });
  spec.add({"capacity_bytes", "capacity", Unit::binary_bytes, parts_shown, {"memory"}},
           [](const PlanOnDevice& p) { return p.device->dram.size.value(); });
  spec.add({.key = "usable_bytes", .parents = {"memory"}},
           [](const PlanOnDevice& p) { return p.plan.usable_memory.value(); });
  spec.add({"fits"}, [](const PlanOnDevice& p) { return p.plan.fits; });
  spec.add({"tight"}, [](const PlanOnDevice& p) { return p.plan.is_tight; });
}

double dollars_per_million_tokens(const PlanOnDevice& p) {
  return p.plan.fits ? p.dollars_per_hour.value_or(0) / 3600 * gpu_seconds_per_token(p.plan) * 1e6 : 0;
}

std::string layout_text(const Scenario& s) {
  std::string text = count_of(s.gpus, "GPU");
  for (const ScenarioField& field : scenario_fields()) {
    const std::string value = setting_text(field, s);
    if (!field.heading.empty() && !field.phase && field.name != "gpus" && value != setting_text(field, {}))
      text += fmt::format(", {} {}", field.heading, value);
  }
  return text;
}

double days_for_run(const Plan& plan) {
  return plan.scenario.tokens * gpu_seconds_per_token(plan) / 86'400 / real(plan.scenario.gpus);
}

double dollars_for_run(const PlanOnDevice& p) { return dollars_per_million_tokens(p) * p.plan.scenario.tokens / 1e6; }

std::string changed_flags(const Scenario& from, const Scenario& to, bool only_layout) {
  std::vector<std::string> flags;
  // The number may have come from the old splits, and does not follow from the new ones.
  if (to.gpus == from.gpus && from.gpus == fewest_gpus(from) && to.gpus != fewest_gpus(to))
    flags.push_back(fmt::format("--gpus {}", to.gpus));
  for (const ScenarioField& field : scenario_fields()) {
    const std::string text = setting_text(field, to);
    if (only_layout && field.heading.empty()) continue;
    if (text == setting_text(field, from)) continue;
    flags.push_back(field.type == ScenarioField::Type::flag ? field.flag() : fmt::format("{} {}", field.flag(), text));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

Scenario scenario_on(const Device& device, const Transformer& model, const ModelOptions& options) {
  Scenario scenario = options.scenario;
  const Warn& warn = options.common.warn;
  if (options.default_dtype && !computes_in(device, scenario.dtype)) {
    scenario.dtype = computes_in(device, DType::fp16) ? DType::fp16 : DType::fp32;
    emit_warning(warn, "{} has no bf16, so the model uses {}", printable(device.id), to_string(scenario.dtype));
  }
  if (&device == options.common.devices.data()) warn_of_what_is_left_out(model, scenario, warn);
  const Wiring wiring = with_defaults(device, options.common.wiring);
  const double gpus = real(std::max(scenario.gpus, fewest_gpus(scenario)));
  if (gpus > wiring.gpus_per_node && options.common.wiring.network.per_device == Bandwidth()) {
    emit_warning(warn, "{}: assuming nodes of {}, joined by InfiniBand at {} Gbit/s for each device; see --network",
                 printable(device.id), wiring.gpus_per_node, 8 * in_gb_per_s(wiring.network.per_device));
  }
  if (gpus > 2 && route_of(device, wiring, {Exchange::all_reduce, gpus, 1}).fabric == Fabric::pcie &&
      CalibrationAccess::own(options.common.calibration).empty() && wiring.bus_bandwidth == Bandwidth()) {
    emit_warning(
        warn, "{}: collectives over PCIe depend on the host, and yours may differ many times over; see --bus-bandwidth",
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

}  // namespace detail
ROOFLINE_END_NAMESPACE
