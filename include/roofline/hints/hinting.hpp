#pragma once

// Finds the hints for a graph.

#include <roofline/hints/narrowing.hpp>
#include <roofline/hints/overlap.hpp>
#include <roofline/hints/rewriting.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The graph and the hardware must outlive this object.
ROOFLINE_LAZY class GraphHints {
 public:
  /// `flow` is the graph's, with its times, and must outlive it too.
  GraphHints(const Graph& valid, const Flow<>& flow, const Hardware<>& hardware, const HintOptions& options)
      : edges(valid),
        graph_(valid),
        hardware_(hardware),
        flow_(flow),
        schedule_(own_schedule(flow_, hardware.links)),
        ops_(ops_for_rules(valid, hardware.predictor(0))),
        list_(hardware.links.device(0), ops_, options) {}

  /// Each fusion's time includes any wait that it causes.
  [[nodiscard]] Joinings joinings() const {
    Joinings found = joinings_in(graph_, edges, list_);
    const auto waits_for_others = [](const Flow<>::Node& node) { return node.stream != Graph::Stream::compute; };
    if (std::none_of(flow_.nodes.begin(), flow_.nodes.end(), waits_for_others)) return found;
    for (Hint& hint : std::exchange(found.fusions, {})) {
      set_times(hint, hint.time_before, std::max(hint.time_after, hint.time_before - time_gained(hint)));
      if (saved_ns(hint) > 0) found.fusions.push_back(std::move(hint));
    }
    return found;
  }

  [[nodiscard]] std::vector<Hint> op_changes(OpChanges wanted) const {
    std::vector<Hint> found;
    const OtherPasses<> passes(graph_);
    OpChangeFinder<>(graph_, edges, passes, list_).find(found, wanted);
    if (wanted != OpChanges::same_results) NarrowingFinder<>(graph_, edges, passes, list_).find(found);
    return found;
  }

  [[nodiscard]] std::vector<Hint> moves(bool taken_together, std::optional<Bytes> budget) const {
    return OverlapFinder<>(graph_, edges, flow_, schedule_, hardware_.links).find(taken_together, budget);
  }

  Edges<> edges;

 private:
  /// The rules see no work in what must stay as it is: a fused kernel, a copy to or from the host, and a measured op
  /// that has no prediction.
  static std::vector<ListedOp> ops_for_rules(const Graph& graph, const Predictor<>& predictor) {
    std::vector<ListedOp> ops;
    ops.reserve(graph.nodes.size());
    for (const Graph::Node& node : graph.nodes) {
      const bool is_copy = node.stream == Graph::Stream::to_host || node.stream == Graph::Stream::from_host;
      const bool is_unpredictable = is_measured(node.listed) && !predictor.predict(node.listed);
      ops.push_back(is_copy || is_unpredictable || !node.parts.empty() ? ListedOp{no_work(DType::fp32)} : node.listed);
    }
    return ops;
  }

  /// When the last of the node's inputs from other streams is ready.
  [[nodiscard]] Seconds arrival_for(Id node) const {
    Seconds arrival;
    for (const Id tensor : flow_.reads(flow_.nodes[node])) {
      const Id writer = edges.writers[tensor];
      if (writer != no_id && flow_.nodes[writer].stream != Graph::Stream::compute)
        arrival = std::max(arrival, schedule_.ends[writer]);
    }
    return arrival;
  }

  /// How much earlier the kernel ends than its last op did. It waits for the inputs of all of its ops, and no longer
  /// runs beside what the nodes between them wait for.
  [[nodiscard]] Seconds time_gained(const Hint& fusion) const {
    const auto [first, last] = std::minmax_element(fusion.ops.begin(), fusion.ops.end());
    const auto is_on_stream = [&, device = flow_.nodes[*last].device](Id node) {
      return flow_.nodes[node].stream == Graph::Stream::compute && flow_.nodes[node].device == device;
    };
    Id previous = *first;
    while (previous > 0 && !is_on_stream(previous - 1)) --previous;
    Seconds free_at = previous > 0 ? schedule_.ends[previous - 1] : Seconds();
    Seconds ready;
    for (Id node = *first; node <= *last; ++node) {
      if (contains(fusion.ops, node)) {
        ready = std::max(ready, arrival_for(node));
      } else if (is_on_stream(node)) {
        free_at = std::max(free_at, arrival_for(node)) + flow_.nodes[node].time;
      }
    }
    const Seconds gained = schedule_.ends[*last] - (std::max(free_at, ready) + fusion.time_after);
    return is_shorter(gained + us(0.001), fusion.time_saved()) ? gained : fusion.time_saved();
  }

  const Graph& graph_;
  const Hardware<>& hardware_;
  const Flow<>& flow_;
  Schedule schedule_;
  std::vector<ListedOp> ops_;
  PricedList<> list_;
};

ROOFLINE_LAZY void name_origins(Hint& hint, const Graph& graph) {
  for (const Id node : hint.ops) {
    if (graph.nodes[node].origin) hint.origins.push_back(*graph.nodes[node].origin);
  }
}

/// Tries each hint alone, from the first on, as far as a fixed amount of work goes, and says what it adds to the peak.
/// Returns whether each is known to slow the step, or to join ops that cannot run as one.
ROOFLINE_LAZY std::vector<bool> try_alone(std::vector<Hint>& hints, const Graph& valid, const Hardware<>& hardware) {
  constexpr std::size_t most_nodes_rewritten = 100'000;
  std::vector<bool> slows(hints.size());
  const Result<Evaluation<>> before = evaluate(hardware, valid);
  if (!before) return slows;
  const Edges<> edges(valid);
  for (std::size_t i = 0; i < hints.size() && (i + 1) * before->nodes_run <= most_nodes_rewritten; ++i) {
    Hint& hint = hints[i];
    const Result<Rewritten> step = rewritten(valid, edges, {&hint});
    const Result<Evaluation<>> after = step ? evaluate(hardware, step->graph) : step.error();
    slows[i] = after ? is_shorter(before->time, after->time) : joins_ops(hint);
    if (!after) continue;
    hint.added_peak = after->peak - before->peak;
    const std::int64_t megabytes = nearest_integer(std::max(hint.added_peak->value(), 0.0) / 1e6);
    if (megabytes > 0) hint.reason += joined("; it raises the peak by ", megabytes, " MB");
  }
  return slows;
}

ROOFLINE_LAZY Result<std::vector<Hint>> hints_for_graph(const Device& device, const Graph& graph,
                                                        const HintOptions& options) {
  if (const std::optional<Error> error = kernels_error(options)) return *error;
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  const Hardware<> hardware(device, options.predict);
  const Result<Flow<>> flow = hardware.priced(graph);
  if (!flow) return flow.error();
  const GraphHints<> finder(graph, *flow, hardware, options);

  std::vector<Hint> found = ranked_together(finder.joinings().best(), finder.op_changes(OpChanges::any));
  found = ranked_together(std::move(found), finder.moves(false, {}));
  for (Hint& hint : found) name_origins(hint, graph);
  const std::vector<bool> slows = try_alone(found, graph, hardware);
  std::vector<Hint> kept;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!slows[i]) kept.push_back(std::move(found[i]));
  }
  return kept;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
