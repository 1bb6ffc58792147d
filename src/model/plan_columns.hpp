#pragma once

#include <roofline/model_report.hpp>

#include "report/section_spec.hpp"

namespace roofline::detail {

struct PlanOnDevice {
  const Device* device;
  Plan plan;
  std::optional<double> dollars_per_hour;
  Advice advice{};
};

using PlanSpec = SectionSpec<PlanOnDevice>;

/// Each adds a group of columns, whose keys are the same wherever they appear.
void add_device_column(PlanSpec& spec, Shown shown);
void add_scenario_columns(PlanSpec& spec, Shown layout_shown);
void add_count_columns(PlanSpec& spec);
void add_speed_columns(PlanSpec& spec, Shown shown);
void add_breakdown_columns(PlanSpec& spec, Shown shown);
void add_memory_columns(PlanSpec& spec, Shown parts_shown, Shown total_shown);

/// The flags that turn one scenario into the other.
std::string changed_flags(const Scenario& from, const Scenario& to);

/// The scenario for this device, and its price. Refuses a price for a device that is not there.
Scenario scenario_on(const Device& device, const Transformer& model, const ModelOptions& options);
std::optional<double> price_of(const Device& device, const ModelOptions& options);

}  // namespace roofline::detail
