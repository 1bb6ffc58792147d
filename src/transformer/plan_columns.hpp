#pragma once

#include <roofline/model_report.hpp>
#include <span>

#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct PlanOnDevice {
  const Device* device;
  Plan plan;
  std::optional<double> dollars_per_hour;
  Advice advice{};
};

using PlanSpec = SectionSpec<PlanOnDevice>;

/// Each adds a group of columns, whose keys are the same wherever they appear.
void add_device_column(PlanSpec& spec, Shown shown);
void add_scenario_columns(PlanSpec& spec, Shown layout_shown, std::span<const PlanOnDevice> plans = {});
void add_count_columns(PlanSpec& spec);
void add_speed_columns(PlanSpec& spec, Shown shown, Shown spare, bool is_served = false, bool shows_range = false);
void add_breakdown_columns(PlanSpec& spec, Shown shown);
void add_memory_columns(PlanSpec& spec, Shown parts_shown, Shown total_shown);

/// 0 without a price, or if the plan does not fit.
double dollars_per_million_tokens(const PlanOnDevice& p);

/// "16 GPUs, TP 8, PP 2"
std::string layout_text(const Scenario& s);

/// For the scenario's `tokens`.
double days_for_run(const Plan& plan);
double dollars_for_run(const PlanOnDevice& p);

/// The flags that turn one scenario into the other.
std::string changed_flags(const Scenario& from, const Scenario& to, bool only_layout = false);

/// The scenario for this device, and its price. Refuses a price for a device that is not there.
Scenario scenario_on(const Device& device, const Transformer& model, const ModelOptions& options);
std::optional<double> price_of(const Device& device, const ModelOptions& options);

}  // namespace detail
ROOFLINE_END_NAMESPACE
