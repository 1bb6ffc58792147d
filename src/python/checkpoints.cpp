// Plans for PyTorch's checkpoints. A recorded step is read through the attributes of `torch/_step.py`.

#include "checkpoint/checkpoint_plan.hpp"
#include "checkpoint/keeping.hpp"
#include "python/bindings.hpp"

namespace roofline::python {
namespace {

using detail::CheckpointPlan;
using detail::Id;
using detail::PricedStep;
using detail::RecordedStep;

RecordedStep::Call call_from(nb::handle call) {
  return {.first_op = attribute<Id>(call, "first_op"),
          .end_op = attribute<Id>(call, "end_op"),
          .first_save = attribute<Id>(call, "first_save"),
          .end_save = attribute<Id>(call, "end_save"),
          .inputs = attribute<std::vector<Id>>(call, "inputs")};
}

RecordedStep step_from(nb::handle given) {
  RecordedStep step;
  step.forward_ops = attribute<Id>(given, "forward_ops");
  for (const nb::handle op : given.attr("ops")) {
    step.ops.push_back({.name = attribute<std::string>(op, "name"),
                        .kernel = attribute<std::optional<TorchCall>>(op, "kernel"),
                        .may_keep = attribute<bool>(op, "may_keep")});
  }
  const auto moment_or_end = [&](nb::handle object, const char* name) {
    return attribute<std::optional<Id>>(object, name).value_or(step.ops.size());
  };
  for (const nb::handle storage : given.attr("storages")) {
    step.storages.push_back({.size = Bytes(attribute<double>(storage, "size")),
                             .made_by = attribute<std::optional<Id>>(storage, "made_by"),
                             .dropped_at = moment_or_end(storage, "dropped_at"),
                             .is_cached_cast = attribute<bool>(storage, "is_cached_cast"),
                             .is_common_input = attribute<bool>(storage, "is_common_input")});
  }
  for (const nb::handle save : given.attr("saves")) {
    step.saves.push_back({.storage = attribute<Id>(save, "storage"),
                          .packed_at = attribute<Id>(save, "packed_at"),
                          .unpacked_at = attribute<std::optional<Id>>(save, "unpacked_at"),
                          .released_at = moment_or_end(save, "released_at"),
                          .used_until = attribute<std::optional<Id>>(save, "used_until")});
  }
  for (const nb::handle region : given.attr("regions")) {
    step.regions.push_back({attribute<std::string>(region, "name"), {}, attribute<bool>(region, "is_within_block")});
    for (const nb::handle call : region.attr("calls")) step.regions.back().calls.push_back(call_from(call));
  }
  return step;
}

/// The ops to keep in each region that is checkpointed, the figures, and the report.
using PlanParts = std::tuple<std::map<Id, detail::KeptOps>, std::map<std::string, double>, Report>;

PlanParts plan_for(const ReportOptions& on, nb::handle given, double budget) {
  const RecordedStep step = step_from(given);
  const PricedStep priced(step, on);
  const CheckpointPlan plan = detail::plan_checkpoints(priced, Bytes(budget));
  std::map<Id, detail::KeptOps> kept;
  for (const detail::Way& way : plan.ways) kept[way.region] = way.kept;
  return {kept,
          {{"peak_bytes", plan.peak.value()},
           {"predicted_us", in_us(priced.total.time + plan.repeated.time)},
           {"plain_peak_bytes", plan.plain_peak.value()},
           {"plain_us", in_us(priced.total.time)}},
          detail::report_on(priced, plan)};
}

}  // namespace

void bind_checkpoints(nb::module_& module) {
  module.def("plan_checkpoints", plan_for, interruptible);
  module.def("best_to_keep", [](const ReportOptions& on, nb::handle given, nb::handle call, double budget) {
    const RecordedStep step = step_from(given);
    return detail::best_to_keep(PricedStep(step, on), call_from(call), Bytes(budget));
  });
}

}  // namespace roofline::python
