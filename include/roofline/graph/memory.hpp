#pragma once

// The memory of a flow.

#include <roofline/graph/flow.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The first and the last node that touch a storage. If `last` is past the nodes, it holds a result of the step.
struct Life {
  Id first = no_id;
  Id last = 0;
};

ROOFLINE_LAZY class HeldMemory {
 public:
  explicit HeldMemory(const Flow<>& flow)
      : lives(flow.tensors.size()),
        held(flow.nodes.size()),
        peaks(flow.devices),
        peak_nodes(flow.devices),
        in_flight(flow.devices, 1) {
    find_lives(flow);
    std::vector<Bytes> now = held_at_start(flow);
    std::vector<Bytes> freed(flow.nodes.size() + 1);
    for (Id id = 0; id < lives.size(); ++id) {
      const Flow<>::Tensor& tensor = flow.tensors[id];
      if (lives[id].first == no_id || tensor.lifetime == Lifetime::resident) continue;
      if (tensor.lifetime == Lifetime::written) held[lives[id].first] += tensor.size;
      freed[lives[id].last] += tensor.size;
    }
    peaks = now;
    for (Id i = 0; i < flow.nodes.size(); ++i) {
      const Flow<>::Node& node = flow.nodes[i];
      now[node.device] += held[i];
      held[i] = now[node.device] + node.scratch;
      if (held[i] > peaks[node.device]) {
        peaks[node.device] = held[i];
        peak_nodes[node.device] = i;
      }
      const bool is_transfer = node.duty == Flow<>::Duty::transfer;  // which frees the sender's copy
      now[is_transfer ? flow.tensors[*flow.reads(node).begin()].device : node.device] -= freed[i];
    }
  }

  [[nodiscard]] std::size_t fullest_device() const {
    return static_cast<std::size_t>(std::max_element(peaks.begin(), peaks.end()) - peaks.begin());
  }
  [[nodiscard]] Bytes peak() const { return peaks[fullest_device()]; }

  /// Whether a storage is what the forward pass leaves for the backward pass.
  [[nodiscard]] bool is_saved(const Flow<>& flow, Id storage) const {
    const Life& life = lives[storage];
    return flow.tensors[storage].lifetime != Lifetime::resident && life.first != no_id && life.last < held.size() &&
           flow.nodes[life.first].pass == Graph::Pass::forward && flow.nodes[life.last].pass != Graph::Pass::forward;
  }

  /// Whether a storage comes from outside and no node touches it, as with an optimiser's state that the caller
  /// declared.
  [[nodiscard]] bool is_spare(const Flow<>& flow, Id id) const {
    return flow.tensors[id].storage == id && flow.tensors[id].lifetime != Lifetime::written && lives[id].first == no_id;
  }

  std::vector<Life> lives;  ///< by storage
  std::vector<Bytes> held;  ///< on each node's device while it runs
  std::vector<Bytes> peaks;
  std::vector<Id> peak_nodes;
  std::vector<double> in_flight;  ///< the micro-batches whose saved tensors each device holds

 private:
  using Lifetime = Flow<>::Lifetime;

  void find_lives(const Flow<>& flow) {
    std::vector<char> is_unread(flow.tensors.size());
    for (Id i = 0; i < flow.nodes.size(); ++i) {
      const Flow<>::Node& node = flow.nodes[i];
      for (std::size_t position = node.first_read; position < node.end; ++position) {
        const Flow<>::Tensor& tensor = flow.tensors[flow.ids[position]];
        Life& life = lives[tensor.storage];
        life.first = std::min(life.first, i);
        life.last = i;
        is_unread[flow.ids[position]] = position >= node.first_write && tensor.is_output ? 1 : 0;
      }
    }
    for (Id id = 0; id < is_unread.size(); ++id) {
      if (is_unread[id] != 0) lives[flow.tensors[id].storage].last = flow.nodes.size();
    }
  }

  /// A stage holds the saved tensors of one more micro-batch for each later stage, as in a 1F1B schedule.
  void count_stages(const Flow<>& flow) {
    std::vector<std::size_t> stages;
    for (const Flow<>::Node& node : flow.nodes) {
      const bool computes = node.pass == Graph::Pass::forward && node.stream == Graph::Stream::compute;
      const bool is_new = stages.empty() || (stages.back() != node.device && !contains(stages, node.device));
      if (computes && is_new) stages.push_back(node.device);
    }
    for (std::size_t stage = 0; stage < stages.size(); ++stage)
      in_flight[stages[stage]] = std::min(flow.micro_batches, static_cast<double>(stages.size() - stage));
  }

  /// What is spare is shared out like the weights.
  std::vector<Bytes> held_at_start(const Flow<>& flow) {
    const bool is_pipeline = flow.micro_batches > 1 && flow.devices > 1;
    if (is_pipeline) count_stages(flow);
    std::vector<Bytes> start(flow.devices);
    std::vector<Bytes> weights(flow.devices);
    Bytes all_weights;
    Bytes spare;
    for (Id id = 0; id < lives.size(); ++id) {
      const Flow<>::Tensor& tensor = flow.tensors[id];
      if (is_spare(flow, id)) spare += tensor.size;
      if (lives[id].first == no_id) continue;
      if (tensor.lifetime != Lifetime::written) start[tensor.device] += tensor.size;
      if (is_pipeline && is_saved(flow, id)) start[tensor.device] += (in_flight[tensor.device] - 1) * tensor.size;
      if (tensor.lifetime != Lifetime::resident) continue;
      weights[tensor.device] += tensor.size;
      all_weights += tensor.size;
    }
    if (all_weights == Bytes()) {
      start[flow.nodes.empty() ? 0 : flow.nodes.front().device] += spare;
      return start;
    }
    for (std::size_t device = 0; device < flow.devices; ++device)
      start[device] += spare * (weights[device] / all_weights);
    return start;
  }
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
