#pragma once

// What the choice of treatments needs to know of a step. It sees the ops inside fused kernels, as any of them can be
// repeated alone.

#include <roofline/graph/choice.hpp>
#include <roofline/graph/evaluator.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

using Treatments = std::vector<Treatment>;  ///< for each tensor

ROOFLINE_LAZY class TrainingStep {
 public:
  /// An op of the forward pass.
  struct Part {
    const Graph::Node* node = nullptr;
    Id kernel = 0;
    std::vector<Id> reads{};  ///< as values
    Seconds time{};           ///< on its own
    bool is_repeatable = false;
  };

  /// An activation is what a forward op writes outside resident memory.
  struct Value {
    Id part = no_id;       ///< that writes it, if it is an activation
    Id first_use = no_id;  ///< the first kernel that reads it after the forward pass
    Id twin = no_id;       ///< a copy of it that the step makes anyway, such as weights that are gathered again
    bool may_recompute = false;
    bool may_offload = false;
    bool is_overwritten = false;
    bool is_always_written = false;  ///< a fused kernel writes it even if the backward pass does not need it
    std::vector<Id> readers{};       ///< parts
  };

  /// The graph is valid and has no repeats. It and the hardware must outlive this object.
  TrainingStep(const Graph& of_graph, Flow<> priced, const Hardware<>& of_hardware)
      : graph(of_graph),
        hardware(of_hardware),
        flow(std::move(priced)),
        edges(of_graph),
        values(of_graph.tensors.size()),
        copy_rate(detail::copy_rate(of_hardware.links.device(0), nullptr)),
        kernel_times_(of_graph.nodes.size()) {
    parts.reserve(graph.nodes.size());
    first_parts.reserve(graph.nodes.size() + 1);
    for (Id kernel = 0; kernel < graph.nodes.size(); ++kernel) {
      first_parts.push_back(parts.size());
      if (graph.nodes[kernel].pass == Graph::Pass::forward) {
        for (const Graph::Node& part : parts_of(graph.nodes[kernel])) add_part(kernel, part);
      } else {
        note_uses(kernel);
      }
    }
    first_parts.push_back(parts.size());
    for (Part& part : parts) find_choices(part);
  }

  [[nodiscard]] bool is_activation(Id value) const { return values[value].part != no_id; }
  [[nodiscard]] Id kernel_of(Id activation) const { return parts[values[activation].part].kernel; }
  [[nodiscard]] Bytes size(Id value) const { return flow.tensors[value].size; }
  [[nodiscard]] bool has_twin_before(Id value, Id kernel) const {
    return values[value].twin != no_id && edges.writers[values[value].twin] < kernel;
  }

  /// Copies are paced by one device's memory, in a step without a pipeline.
  [[nodiscard]] bool can_offload() const { return is_known(copy_rate) && flow.devices == 1 && flow.micro_batches == 1; }

  /// Of a fused kernel, if it writes these of its parts' results.
  [[nodiscard]] Seconds time_of(Id kernel, const std::vector<Id>& writes) const {
    const Graph::Node& node = graph.nodes[kernel];
    if (writes == node.writes || is_measured(node.listed)) return flow.nodes[kernel].time;
    for (const auto& [known, time] : kernel_times_[kernel]) {
      if (known == writes) return time;
    }
    const Result<Seconds> time = FusedKernel<>::of(graph, node, writes).time(hardware.predictor(node.device));
    return kernel_times_[kernel]
        .emplace_back(writes, time ? node.listed.count * *time : flow.nodes[kernel].time)
        .second;
  }

  const Graph& graph;
  const Hardware<>& hardware;
  Flow<> flow;
  Edges<> edges;
  std::vector<Part> parts;
  std::vector<Id> first_parts;  ///< of each kernel, and then the number of parts
  std::vector<Value> values;
  std::vector<Id> activations;  ///< in the order in which they are written
  Id first_use = no_id;         ///< of any activation
  Id last_use = 0;
  Bandwidth copy_rate;

 private:
  void add_part(Id kernel, const Graph::Node& node) {
    Part part{&node, kernel};
    part.reads.reserve(node.reads.size());
    for (const Id tensor : node.reads)
      values[part.reads.emplace_back(value_of(graph, tensor))].readers.push_back(parts.size());
    const Graph::Node& whole = graph.nodes[kernel];
    const Result<Seconds> time =
        whole.parts.empty() ? flow.nodes[kernel].time : hardware.time_of(graph, node, whole.device);
    part.time = time ? *time : Seconds();
    part.is_repeatable = time && (node.stream == Graph::Stream::compute || node.stream == Graph::Stream::communication);
    for (const Id result : node.writes) {
      if (graph.tensors[edges.storages[result]].resident) {
        part.is_repeatable = false;  // it would change its state twice
        continue;
      }
      values[result].part = parts.size();
      activations.push_back(result);
    }
    parts.push_back(std::move(part));
  }

  void note_uses(Id kernel) {
    for (const Id value : flow.reads(flow.nodes[kernel])) {
      if (!is_activation(value)) continue;
      values[value].first_use = std::min(values[value].first_use, kernel);
      first_use = std::min(first_use, kernel);
      last_use = kernel;
    }
    for (const Id result : graph.nodes[kernel].writes) {
      const std::optional<Id>& original = graph.tensors[result].copy_of;
      if (original && values[*original].twin == no_id && edges.overwriters[result].empty())
        values[*original].twin = result;
    }
  }

  /// It stays if the backward pass writes over it, or if it is sent elsewhere.
  [[nodiscard]] bool is_pinned(Id value) const {
    const auto is_backward_node = [&](Id node) { return graph.nodes[node].pass != Graph::Pass::forward; };
    const auto sends_it = [&](Id node) {
      return graph.nodes[node].stream == Graph::Stream::to_host ||
             graph.nodes[node].device != graph.nodes[kernel_of(value)].device;
    };
    return std::any_of(edges.overwriters[value].begin(), edges.overwriters[value].end(), is_backward_node) ||
           std::any_of(edges.readers[value].begin(), edges.readers[value].end(), sends_it);
  }

  /// An op can be repeated if what it read is still there, or can be made again.
  void find_choices(Part& part) {
    for (const Id value : part.reads) {
      if (edges.is_overwritten(value, part.kernel, last_use + 1) && !values[value].may_recompute)
        part.is_repeatable = false;
    }
    const auto is_forward = [&](Id node) { return graph.nodes[node].pass == Graph::Pass::forward; };
    const Graph::Node& kernel = graph.nodes[part.kernel];
    for (const Id result : part.node->writes) {
      Value& value = values[result];
      const std::vector<Id>& readers = edges.readers[result];
      value.is_always_written =
          contains(kernel.writes, result) &&
          (readers.empty() || !is_activation(result) || std::any_of(readers.begin(), readers.end(), is_forward));
      if (!is_activation(result) || is_pinned(result)) continue;
      value.is_overwritten = !edges.overwriters[result].empty();
      value.may_recompute = part.is_repeatable;
      value.may_offload = !value.is_overwritten && size(result) > Bytes();
    }
  }

  mutable std::vector<std::vector<std::pair<std::vector<Id>, Seconds>>> kernel_times_;
};

/// What follows from a choice of treatments. An op is repeated at most once, just before the first kernel that needs
/// its result, so a chain is priced as a whole.
ROOFLINE_LAZY struct Demand {
  Demand(const TrainingStep<>& step, const Treatments& asked)
      : treatments(asked.size(), Treatment::keep),
        first_uses(asked.size(), no_id),
        repeats(step.parts.size(), no_id),
        leaves_kernel(asked.size()),
        is_lost_(asked.size()) {
    for (auto id = step.activations.rbegin(); id != step.activations.rend(); ++id) {
      const TrainingStep<>::Value& value = step.values[*id];
      first_uses[*id] = std::min(first_uses[*id], value.first_use);
      if (value.first_use != no_id) leaves_kernel[*id] = 1;
      if (first_uses[*id] == no_id) continue;
      if (value.may_offload && asked[*id] == Treatment::offload) treatments[*id] = Treatment::offload;
      if (value.may_recompute && (asked[*id] == Treatment::recompute || is_lost_[*id] != 0)) recompute(step, *id);
    }
  }

  [[nodiscard]] bool is_needed(Id value) const { return first_uses[value] != no_id; }

  Treatments treatments;            ///< `keep` for what is not needed
  std::vector<Id> first_uses;       ///< the kernel by which each activation must be there
  std::vector<Id> repeats;          ///< the kernel before which each part runs again
  std::vector<char> leaves_kernel;  ///< it is needed by more than a repeat of its own kernel

 private:
  void recompute(const TrainingStep<>& step, Id id) {
    treatments[id] = Treatment::recompute;
    const Id part = step.values[id].part;
    repeats[part] = std::min(repeats[part], first_uses[id]);
    for (const Id input : step.parts[part].reads) {
      if (!step.is_activation(input) || step.has_twin_before(input, repeats[part])) continue;
      first_uses[input] = std::min(first_uses[input], repeats[part]);
      if (step.kernel_of(input) != step.parts[part].kernel) leaves_kernel[input] = 1;
      if (step.values[input].is_overwritten) is_lost_[input] = 1;
    }
  }

  std::vector<char> is_lost_;  ///< a repeat needs it, and the forward pass has written over it
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
