#pragma once

// The time and the memory of a graph. A search may estimate, but reports only what these functions give.

#include <roofline/graph/host_queue.hpp>
#include <roofline/graph/kernel.hpp>
#include <roofline/graph/memory.hpp>
#include <roofline/graph/placed_flow.hpp>
#include <roofline/graph/timeline.hpp>
#include <roofline/graph/unrolling.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The devices that a graph's nodes run on. They and the options must outlive this object.
ROOFLINE_LAZY class Hardware {
 public:
  Hardware(const Device& device, const PredictOptions& options)
      : links(&device, 1, options.wiring), options_(options) {}
  Hardware(const std::vector<Device>& devices, const PredictOptions& options)
      : links(devices.data(), devices.size(), options.wiring), options_(options) {}

  [[nodiscard]] Predictor<> predictor(std::size_t device) const { return {links.device(device), options_}; }

  /// A measured time stands in place of the prediction.
  [[nodiscard]] Result<Seconds> time_of(const Graph& graph, const Graph::Node& node, std::size_t index) const {
    if (!links.has(index)) return fail(ErrorCode::bad_input, "its device is not among those given");
    const ListedOp& listed = node.listed;
    const Device& device = links.device(index);
    if (is_measured(listed)) return listed.count * *listed.conditions.measured;
    if (node.stream == Graph::Stream::to_host || node.stream == Graph::Stream::from_host) {
      const Bandwidth rate = copy_rate(device, nullptr);
      if (!is_known(rate)) return fail(ErrorCode::unsupported, "the PCIe generation of ", device.id, " is not known");
      return listed.count * result_bytes(listed.op) / rate;
    }
    if (!node.parts.empty()) {
      const Result<Seconds> time = FusedKernel<>::of(graph, node, node.writes).time(predictor(index));
      return time ? listed.count * *time : time;
    }
    const Result<Prediction> prediction = predictor(index).predict(listed);
    return prediction ? Result<Seconds>(listed.count * prediction->time) : prediction.error();
  }

  /// The flow of a valid graph, with its times and without its transfers.
  [[nodiscard]] Result<Flow<>> priced(const Graph& graph) const {
    Flow<> flow = flow_of(graph);
    for (Id i = 0; i < graph.nodes.size(); ++i) {
      const Result<Seconds> time = time_of(graph, graph.nodes[i], graph.nodes[i].device);
      if (!time) return node_error(graph, i, time.error().code, time.error().message);
      flow.nodes[i].time = *time;
    }
    overlap_host(graph, flow);
    return flow;
  }

  Links<> links;

 private:
  /// Each device has a thread of its own on the host.
  void overlap_host(const Graph& graph, Flow<>& flow) const {
    const auto is_eager = [](const Graph::Node& node) { return node.listed.conditions.timing == Timing::eager; };
    if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_eager)) return;
    std::vector<HostQueue> queues(flow.devices);
    for (Id i = 0; i < graph.nodes.size(); ++i) {
      const Graph::Node& node = graph.nodes[i];
      const ListedOp& listed = node.listed;
      if (node.stream != Graph::Stream::compute || is_measured(listed) || listed.count == 0) continue;
      const Predictor<> on = predictor(node.device);
      const Seconds whole = flow.nodes[i].time / listed.count;
      const Seconds host = std::min(on.host_time(listed, *on.predict(listed)), whole);
      flow.nodes[i].time = queues[node.device].add(whole, host, listed.count);
    }
  }

  const PredictOptions& options_;
};

struct Figures {
  Seconds time{};
  Bytes peak{};  ///< on the fullest device
};

ROOFLINE_LAZY Figures figures_of(const Flow<>& priced, const Links<>& links) {
  if (priced.devices == 1) return {schedule_of(priced).time, HeldMemory<>(priced).peak()};
  const Flow<> placed = with_transfers(priced, &links);
  return {schedule_of(placed).time, HeldMemory<>(placed).peak()};
}

ROOFLINE_LAZY Error no_link_error() {
  return fail(ErrorCode::unsupported, "no link is known between two of the devices");
}

/// A graph that has been checked and priced.
ROOFLINE_LAZY struct Evaluation : Figures {
  Flow<> flow;                ///< with a node for each of the graph's
  std::size_t nodes_run = 0;  ///< once it is unrolled
};

ROOFLINE_LAZY Result<Evaluation<>> evaluate(const Hardware<>& hardware, const Graph& graph) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  Result<Flow<>> flow = hardware.priced(graph);
  if (!flow) return flow.error();
  const Figures as_listed = figures_of(*flow, hardware.links);
  if (std::isinf(as_listed.time.value())) return no_link_error();
  if (!has_repeats(graph)) return Evaluation<>{as_listed, *std::move(flow), graph.nodes.size()};
  const Result<Unrolled<>> runs = Unroller<>(graph).run();
  if (!runs) return runs.error();
  return Evaluation<>{figures_of(*hardware.priced(runs->graph), hardware.links), *std::move(flow),
                      runs->graph.nodes.size()};
}

/// The times of a flow's own nodes, without those of its transfers.
ROOFLINE_LAZY Schedule own_schedule(const Flow<>& priced, const Links<>& links) {
  if (priced.devices == 1) return schedule_of(priced);
  const Flow<> flow = with_transfers(priced, &links);
  const Schedule all = schedule_of(flow);
  Schedule own{all.time, all.exposed};
  for (Id i = 0; i < flow.nodes.size(); ++i) {
    if (flow.nodes[i].source == no_id) continue;
    own.starts.push_back(all.starts[i]);
    own.ends.push_back(all.ends[i]);
  }
  return own;
}

/// Each node of a valid graph runs as often in a row as its count says.
ROOFLINE_LAZY Result<Schedule> schedule_as_listed(const Hardware<>& hardware, const Graph& graph) {
  const Result<Flow<>> flow = hardware.priced(graph);
  if (!flow) return flow.error();
  Schedule schedule = own_schedule(*flow, hardware.links);
  if (std::isinf(schedule.time.value())) return no_link_error();
  return schedule;
}

/// A repeated node starts with its first run and ends with its last. Where a count cannot be unrolled, the node runs
/// that often in a row.
ROOFLINE_LAZY Result<Schedule> schedule_on(const Hardware<>& hardware, const Graph& graph) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  Result<Schedule> listed = schedule_as_listed(hardware, graph);
  if (!listed || !has_repeats(graph)) return listed;
  const Result<Unrolled<>> runs = Unroller<>(graph).run();
  if (!runs) return listed;
  const Schedule all = *schedule_as_listed(hardware, runs->graph);
  Schedule own = *std::move(listed);
  own.time = all.time;
  own.exposed = all.exposed;
  for (Id run = 0; run < all.ends.size(); ++run) own.ends[runs->node_sources[run]] = all.ends[run];
  for (Id run = all.starts.size(); run-- > 0;) own.starts[runs->node_sources[run]] = all.starts[run];
  return own;
}

ROOFLINE_LAZY PeakMemory peak_as_listed(const Graph& valid) {
  using Lifetime = Flow<>::Lifetime;
  const Flow<> flow = with_transfers(flow_of(valid), nullptr);
  const HeldMemory<> use(flow);
  const std::size_t device = use.fullest_device();
  const Id position = use.peak_nodes[device];
  PeakMemory peak{use.peak()};
  peak.devices = use.peaks;
  for (Id i = flow.nodes.size(); i-- > position;) {
    if (flow.nodes[i].source != no_id) peak.node = flow.nodes[i].source;  // a transfer counts as its reader
  }
  std::vector<std::pair<double, Id>> alive;
  for (Id id = 0; id < flow.tensors.size(); ++id) {
    const Flow<>::Tensor& tensor = flow.tensors[id];
    const Life& life = use.lives[id];
    const bool has_begun = tensor.lifetime != Lifetime::written || life.first <= position;
    const bool has_ended = tensor.lifetime != Lifetime::resident && life.last < position;
    const bool is_here = life.first != no_id && tensor.device == device && has_begun && !has_ended;
    if ((is_here || use.is_spare(flow, id)) && tensor.size > Bytes())
      alive.emplace_back(-tensor.size.value(), tensor.source);
  }
  peak.alive = positions_by_key(std::move(alive));
  return peak;
}

/// A tensor of a repeated block is listed once for each run whose copy is alive.
ROOFLINE_LAZY Result<PeakMemory> peak_with_tensors(const Graph& graph) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  if (!has_repeats(graph)) return peak_as_listed(graph);
  const Result<Unrolled<>> runs = Unroller<>(graph).run();
  if (!runs) return runs.error();
  PeakMemory peak = peak_as_listed(runs->graph);
  peak.node = runs->node_sources[peak.node];
  for (Id& tensor : peak.alive) tensor = runs->tensor_sources[tensor];
  return peak;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
