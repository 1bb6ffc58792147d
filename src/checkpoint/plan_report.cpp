#include <fmt/ranges.h>

#include "checkpoint/checkpoint_plan.hpp"
#include "entries/totals.hpp"
#include "table/grid.hpp"
#include "torch/torch_op.hpp"
#include "trace/diagnosis.hpp"
#include "trace/op_labels.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// "all", or the kernels that run again, such as "silu, mul x2".
std::string repeats_text(const PricedStep& priced, const Way& way) {
  if (way.kept.empty()) return "all";
  Totals kernels;
  for (const Id op : priced.repeated_ops({priced.step.regions[way.region].calls.data(), &way.kept})) {
    if (const std::optional<TorchCall>& kernel = priced.step.ops[op].kernel) ++kernels[short_name(kernel->name)].count;
  }
  std::vector<std::string> names;
  names.reserve(kernels.list.size());
  for (const Total& total : kernels.list)
    names.push_back(total.count > 1 ? fmt::format("{} x{}", total.name, total.count) : total.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

Section modules_section(const PricedStep& priced, const CheckpointPlan& plan) {
  SectionSpec<Way> spec({.key = "modules"});
  spec.add({"module", "module", Unit::plain, Shown::always},
           [&](const Way& way) { return priced.step.regions[way.region].name; });
  spec.add({"freed_bytes", "frees", Unit::bytes, Shown::always}, [](const Way& way) { return way.freed.value(); });
  spec.add({"added_us", "adds", Unit::us, Shown::always}, [](const Way& way) { return in_us(way.effort.time); });
  spec.add({"recomputes", "recomputes", Unit::plain, Shown::always},
           [&](const Way& way) { return repeats_text(priced, way); });
  return spec.filled(plan.ways);
}

std::string headline(const PricedStep& priced, const CheckpointPlan& plan) {
  const std::string peak = humanise(plan.peak.value(), Unit::bytes);
  const std::string time = time_text(priced.total.time + plan.repeated.time);
  const std::string_view device = priced.on.devices.front().id.view();
  if (plan.ways.empty())
    return fmt::format("Nothing is recomputed. The peak is {}, and the time on {} is {}.", peak, device, time);
  return fmt::format("The peak goes from {} to {}, and the time on {} from {} to {}.",
                     humanise(plan.plain_peak.value(), Unit::bytes), peak, device, time_text(priced.total.time), time);
}

}  // namespace

Report report_on(const PricedStep& priced, const CheckpointPlan& plan) {
  Report report{{modules_section(priced, plan)}};
  open_with(report, lower_bound_text(priced.uncounted) + headline(priced, plan),
            "These figures leave out the optimiser and its state. The peaks are those of the tensors' own device, or "
            "of the GPU for meta and fake tensors.");
  return report;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
