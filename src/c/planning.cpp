// Hints and plans in C.

#include "c/handles.hpp"

namespace {

using namespace roofline;
using detail::c_array;
using detail::guarded;
using detail::unwrap;

roofline_step step_of(const Graph& graph, const std::vector<Device>& devices, const PredictOptions& options) {
  const Schedule times = unwrap(schedule(devices, graph, options));
  return {in_us(times.time), in_us(times.exposed), unwrap(peak_memory(graph)).bytes.value()};
}

/// A plan, with what it points to.
struct OwnedPlan : roofline_plan {
  OwnedPlan(const roofline_graph& given, Graph planned, const std::vector<Device>& on,
            const std::vector<Treatment>& chosen)
      : roofline_plan(), own_graph{.graph = std::move(planned), .options = given.options} {
    graph = &own_graph;
    step = step_of(own_graph.graph, on, given.options.predict);
    std::vector<roofline_treatment> all(chosen.size());
    std::ranges::transform(chosen, all.begin(),
                           [](Treatment treatment) { return static_cast<roofline_treatment>(treatment); });
    treatments = views.keep(std::move(all)).data();
    treatment_count = chosen.size();
  }

  void set_peaks(const std::vector<Bytes>& peaks) {
    std::vector<double> all(peaks.size());
    std::ranges::transform(peaks, all.begin(), &Bytes::value);
    peak_bytes = views.keep(std::move(all)).data();
    device_count = peaks.size();
  }

  roofline_graph own_graph;
  detail::CViews views;
};

}  // namespace

roofline_status roofline_graph_step(const roofline_graph* graph, const roofline_device* device, roofline_step* step) {
  return guarded({graph, device, step},
                 [&] { *step = step_of(graph->whole(), {device->device}, graph->options.predict); });
}

roofline_status roofline_graph_hints(roofline_graph* graph, const roofline_device* device, const roofline_hint** hints,
                                     std::size_t* count) {
  return guarded({graph, device, hints, count}, [&] {
    graph->hints = unwrap(roofline::hints(device->device, graph->whole(), graph->options));
    graph->of_hints = {};
    graph->actions = graph->of_hints.actions(graph->hints);
    *hints = graph->of_hints.hints(graph->hints, graph->graph).data();
    *count = graph->hints.size();
  });
}

roofline_status roofline_graph_action(const roofline_graph* graph, std::size_t hint, roofline_action* action) {
  return guarded({graph, action}, [&] {
    if (hint >= graph->actions.size()) detail::refuse("the graph has no hint {}", hint);
    *action = graph->actions[hint];
  });
}

roofline_status roofline_graph_take_hints(roofline_graph* graph, const std::size_t* indices, std::size_t count) {
  return guarded({graph}, [&] {
    std::vector<Hint> taken;
    for (const std::size_t index : c_array(indices, count)) {
      if (index >= graph->hints.size()) detail::refuse("the graph has no hint {}", index);
      taken.push_back(graph->hints[index]);
    }
    graph->for_change() = unwrap(with_hints(graph->whole(), taken));
  });
}

roofline_status roofline_graph_fit(const roofline_graph* graph, const roofline_device* device, double budget_bytes,
                                   int may_offload, const std::size_t* tensors, std::size_t count,
                                   roofline_treatment* treatments, roofline_step* step) {
  return guarded({graph, device, step, count > 0 ? treatments : static_cast<void*>(step)}, [&] {
    std::vector<std::size_t> asked = c_array(tensors, count);
    for (std::size_t& tensor : asked) tensor = graph->tensor(tensor);
    const PredictOptions& options = graph->options.predict;
    const MemoryPlan plan =
        unwrap(fit_in_memory(device->device, graph->whole(), Bytes(budget_bytes), {options, may_offload != 0}));
    *step = step_of(plan.graph, {device->device}, options);
    std::ranges::transform(asked, treatments, [&](std::size_t tensor) {
      return static_cast<roofline_treatment>(plan.treatments[tensor]);
    });
  });
}

roofline_status roofline_graph_best_step(const roofline_graph* graph, const roofline_device* device,
                                         double budget_bytes, int may_offload, int may_change_results,
                                         roofline_plan** plan) {
  return guarded({graph, device, plan}, [&] {
    const StepOptions options{.budget = budget_bytes < 0 ? std::nullopt : std::optional(Bytes(budget_bytes)),
                              .may_offload = may_offload != 0,
                              .may_change_results = may_change_results != 0,
                              .kernels = graph->options.kernels,
                              .predict = graph->options.predict};
    StepPlan best = unwrap(best_step(device->device, graph->whole(), options));
    auto owned =
        std::make_unique<OwnedPlan>(*graph, std::move(best.graph), std::vector{device->device}, best.treatments);
    owned->hints = owned->views.hints(best.hints, graph->graph).data();
    owned->actions = owned->views.actions(best.hints).data();
    owned->hint_count = best.hints.size();
    owned->set_peaks({best.peak});
    *plan = owned.release();
  });
}

roofline_status roofline_graph_partition(const roofline_graph* graph, const roofline_device* const* devices,
                                         std::size_t count, std::int64_t micro_batches, int may_recompute,
                                         roofline_plan** plan) {
  return guarded({graph, plan}, [&] {
    std::vector<Device> all;
    for (const roofline_device* device : c_array(devices, count)) {
      if (device == nullptr) detail::refuse("a device is NULL");
      all.push_back(device->device);
    }
    Partition best =
        unwrap(partition_graph(all, graph->whole(), {graph->options.predict, micro_batches, may_recompute != 0}));
    auto owned = std::make_unique<OwnedPlan>(*graph, std::move(best.graph), all, best.treatments);
    owned->devices = owned->views.keep(best.devices).data();
    owned->node_count = best.devices.size();
    owned->set_peaks(best.peaks);
    *plan = owned.release();
  });
}

void roofline_plan_free(roofline_plan* plan) { delete static_cast<OwnedPlan*>(plan); }
