#pragma once

// The step with each activation kept, recomputed or offloaded.

#include <roofline/search/training_step.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Lists of ids, one for each position in a flow.
ROOFLINE_LAZY class Agenda {
 public:
  Agenda(std::size_t positions, std::size_t ids) : firsts_(positions, no_id), nexts_(ids) {}

  void put_first(Id position, Id id) { nexts_[id] = std::exchange(firsts_[position], id); }
  [[nodiscard]] Id first_at(Id position) const { return firsts_[position]; }
  [[nodiscard]] Id after(Id id) const { return nexts_[id]; }

 private:
  std::vector<Id> firsts_;
  std::vector<Id> nexts_;
};

/// A copy to the host follows its tensor's writer, and the copy back comes just before its first use. They take no time
/// yet, so the peak is the least that these treatments allow. pacing.hpp spreads them out.
ROOFLINE_LAZY class TreatedFlow {
 public:
  using Duty = Flow<>::Duty;

  /// Both must outlive this object.
  TreatedFlow(const TrainingStep<>& step, const Demand<>& demand)
      : copies(step.values.size(), no_id),
        first_results(step.parts.size()),
        step_(step),
        demand_(demand),
        on_host_(copies) {
    const Flow<>& given = step.flow;
    flow.devices = given.devices;
    flow.micro_batches = given.micro_batches;
    flow.tensors.reserve(given.tensors.size() + 2 * step.activations.size());
    flow.tensors = given.tensors;
    flow.nodes.reserve(given.nodes.size() + 2 * step.parts.size());
    flow.ids.reserve(2 * given.ids.size());
    Agenda<> repeats(given.nodes.size(), step.parts.size());
    for (Id part = step.parts.size(); part-- > 0;) {
      if (demand.repeats[part] != no_id) repeats.put_first(demand.repeats[part], part);
    }
    for (const Flow<>::Node& node : given.nodes) {
      for (Id part = repeats.first_at(node.source); part != no_id; part = repeats.after(part)) repeat(part);
      if (node.pass == Graph::Pass::forward) {
        run_forward(node);
      } else {
        run_later(node);
      }
    }
  }

  /// What the backward pass reads for a value.
  [[nodiscard]] Id stand_in(Id value) const {
    return demand_.treatments[value] == Treatment::keep ? value : copies[value];
  }

  /// The same for a part that is repeated.
  [[nodiscard]] Id stand_in_for(Id part, Id value) const {
    return step_.has_twin_before(value, demand_.repeats[part]) ? step_.values[value].twin : stand_in(value);
  }

  Flow<> flow;
  std::vector<Id> copies;         ///< of each value that is made again or fetched
  std::vector<Id> first_results;  ///< for the first part of each repeat; the other results have the next ids
  bool offloads = false;

 private:
  [[nodiscard]] bool is(Treatment treatment, Id value) const { return demand_.treatments[value] == treatment; }

  static Flow<>::Node copy_node(Duty duty, Id value) {
    Flow<>::Node node;
    node.source = value;
    node.duty = duty;
    node.stream = duty == Duty::fetch ? Graph::Stream::from_host : Graph::Stream::to_host;
    node.pass = duty == Duty::fetch ? Graph::Pass::backward : Graph::Pass::forward;
    return node;
  }

  void fetch_if_away(Id value) {
    if (!is(Treatment::offload, value) || copies[value] != no_id) return;
    copies[value] = flow.copy_of(value, step_.size(value));
    flow.add(copy_node(Duty::fetch, value));
    flow.read(on_host_[value]);
    flow.write(copies[value]);
  }

  void fetch_inputs_of(Id part) {
    for (const Id value : step_.parts[part].reads) {
      if (!step_.has_twin_before(value, demand_.repeats[part])) fetch_if_away(value);
    }
  }

  /// A fused kernel writes those of its parts' results that are kept or offloaded, and not those that are made again.
  void run_forward(const Flow<>::Node& given) {
    const Graph::Node& kernel = step_.graph.nodes[given.source];
    flow.add(given);
    for (const Id value : step_.flow.reads(given)) flow.read(value);
    writes_.clear();
    for (Id part = step_.first_parts[given.source]; part < step_.first_parts[given.source + 1]; ++part) {
      for (const Id value : step_.parts[part].node->writes) {
        const bool is_saved = demand_.is_needed(value) && !is(Treatment::recompute, value);
        if (kernel.parts.empty() || is_saved || step_.values[value].is_always_written) writes_.push_back(value);
        if (!is(Treatment::keep, value)) flow.tensors[value].is_output = false;
      }
    }
    for (const Id value : writes_) flow.write(value);
    if (!kernel.parts.empty()) flow.nodes.back().time = step_.time_of(given.source, writes_);
    for (const Id value : writes_) {
      if (!is(Treatment::offload, value)) continue;
      offloads = true;
      on_host_[value] = flow.copy_of(value, {});
      flow.add(copy_node(Duty::offload, value));
      flow.read(value);
      flow.write(on_host_[value]);
    }
  }

  void run_later(const Flow<>::Node& given) {
    for (const Id value : step_.flow.reads(given)) fetch_if_away(value);
    flow.add(given);
    for (const Id value : step_.flow.reads(given)) flow.read(stand_in(value));
    for (const Id value : step_.flow.writes(given)) flow.write(value);
  }

  /// A fused kernel runs again as one if all of its parts do so at once. Otherwise each runs alone, as the caller may
  /// have no kernel for the others.
  [[nodiscard]] bool repeats_whole(Id kernel) const {
    const Id first = step_.first_parts[kernel];
    const Id end = step_.first_parts[kernel + 1];
    for (Id part = first; part < end; ++part) {
      if (demand_.repeats[part] != demand_.repeats[first]) return false;
      for (const Id value : step_.parts[part].reads) {
        const bool is_inner = step_.is_activation(value) && step_.kernel_of(value) == kernel;
        if (is_inner && (!is(Treatment::recompute, value) || step_.values[value].twin != no_id)) return false;
      }
    }
    return end - first > 1;
  }

  /// A repeat writes no result in place, and those that are not needed end with it.
  void repeat(Id first) {
    const Id kernel = step_.parts[first].kernel;
    const bool is_whole = repeats_whole(kernel);
    if (is_whole && first != step_.first_parts[kernel]) return;
    const Id end = is_whole ? step_.first_parts[kernel + 1] : first + 1;
    for (Id part = first; part < end; ++part) fetch_inputs_of(part);
    Flow<>::Node node = step_.flow.nodes[kernel];
    node.pass = Graph::Pass::recompute;
    node.duty = is_whole ? Duty::repeat_of_kernel : Duty::repeat_of_part;
    node.source = first;
    flow.add(node);
    writes_.clear();
    results_.clear();
    first_results[first] = flow.tensors.size();
    for (Id part = first; part < end; ++part) {
      for (const Id value : step_.parts[part].reads) {
        if (stand_in_for(part, value) < first_results[first]) flow.read(stand_in_for(part, value));
      }
      for (const Id value : step_.parts[part].node->writes) {
        const Id result = flow.copy_of(value, step_.size(value));
        if (is(Treatment::recompute, value)) copies[value] = result;
        if (is_whole && !(is(Treatment::recompute, value) && demand_.leaves_kernel[value] != 0)) continue;
        writes_.push_back(value);
        results_.push_back(result);
      }
    }
    for (const Id result : results_) flow.write(result);
    flow.nodes.back().time = is_whole ? step_.time_of(kernel, writes_) : step_.parts[first].time;
  }

  const TrainingStep<>& step_;
  const Demand<>& demand_;
  std::vector<Id> on_host_;
  std::vector<Id> writes_;  ///< these two are kept only for their capacity
  std::vector<Id> results_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
