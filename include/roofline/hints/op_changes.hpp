#pragma once

// The hints that change single ops, made to hold for every pass of the op and for its tensors.

#include <roofline/graph/binding.hpp>
#include <roofline/graph/op_passes.hpp>
#include <roofline/hints/rules.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The nodes that run each of the caller's ops in another pass.
ROOFLINE_LAZY struct OtherPasses {
  explicit OtherPasses(const Graph& graph) : of(graph.nodes.size()), can_change(graph.nodes.size()) {
    for (Id id = 0; id < graph.nodes.size(); ++id) {
      const Graph::Node& node = graph.nodes[id];
      can_change[id] = !node.forward && node.parts.empty() && node.stream == Graph::Stream::compute &&
                       node.pass != Graph::Pass::update && !is_marker(node);
      for (const Graph::Node& part : parts_of(node)) {
        if (!part.forward || part.listed.op.kind() != graph.nodes[*part.forward].listed.op.kind()) continue;
        of[*part.forward].push_back(id);
        if (!node.parts.empty()) can_change[*part.forward] = false;
      }
    }
  }

  std::vector<std::vector<Id>> of;
  std::vector<bool> can_change;  ///< it follows no other node, and none of its passes is inside a fused kernel
};

ROOFLINE_LAZY class OpChangeFinder {
 public:
  OpChangeFinder(const Graph& graph, const Edges<>& edges, const OtherPasses<>& passes, const PricedList<>& list)
      : graph_(graph), edges_(edges), passes_(passes), list_(list) {}

  void find(std::vector<Hint>& found, OpChanges wanted) const {
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      if (!passes_.can_change[node]) continue;
      propose_changes(list_, node, wanted, [&](const Hint& own) {
        if (std::optional<Hint> joint = in_all_passes(own)) found.push_back(std::move(*joint));
      });
    }
    if (std::optional<Hint> hint = capture_in_graph(list_)) found.push_back(std::move(*hint));
    if (std::optional<Hint> hint = put_channels_last(list_)) found.push_back(std::move(*hint));
  }

 private:
  [[nodiscard]] std::optional<Hint> in_all_passes(const Hint& own) const {
    const Id root = own.ops.front();
    const ListedOp& changed = own.replacement.front();
    Hint hint{own.kind, {root}, own.change, own.reason.substr(0, own.reason.find(less_work))};
    hint.kernel = own.kernel;
    hint.ops.insert(hint.ops.end(), passes_.of[root].begin(), passes_.of[root].end());
    for (const Id node : hint.ops) {
      ListedOp& listed = hint.replacement.emplace_back(list_.ops[node]);
      if (listed.op.get_if<Work>() != nullptr) return {};
      listed.op = in_pass_of(changed.op, listed.op);
      listed.count = list_.ops[root].count == changed.count ? listed.count : changed.count;
      listed.conditions.measured.reset();
    }
    if (!find_tensor_changes(hint)) return {};
    return list_.priced(std::move(hint), clear_saving);
  }

  /// False if the change cannot be made to these ops alone.
  bool find_tensor_changes(Hint& hint) const {
    const Graph::Node& root = graph_.nodes[hint.ops.front()];
    const Ports before = ports_of_listed(root.listed);
    const Ports after = ports_of_listed(hint.replacement.front());
    if (hint.kind == HintKind::fused_attention) return drop_saved(hint, before.saved.size);
    // A narrower type needs casts, which only a whole region of ops repays.
    if (hint.kind == HintKind::lower_precision) return work(hint.replacement.front().op)->dtype == DType::tf32;
    if (hint.kind == HintKind::trim || is_backward(root.listed.op)) return true;

    const bool is_stored_anew = hint.kind == HintKind::quantise_weights || hint.kind == HintKind::quantise_kv_cache;
    std::vector<std::pair<Bytes, Bytes>> growth;  // the operands' sizes, before and after
    const Binder<> binder(graph_, root, before);
    for (std::size_t read = 0; read < root.reads.size(); ++read) {
      const Binding& binding = binder.bindings[read];
      const Id tensor = root.reads[read];
      const Bytes size = graph_.tensors[tensor].size;
      if (binding.size_in(before) == binding.size_in(after)) continue;
      if (is_stored_anew) {
        if (!is_private(tensor) || graph_.tensors[tensor].gradient || hint.ops.size() > 1) return false;
        const double share = binding.size_in(after) / binding.size_in(before);
        hint.tensors.push_back({tensor, share * size, after.operands[binding.first].dtype});
      } else if (binding.fit == Filling::whole) {
        growth.emplace_back(size, binding.size_in(after));
      } else {
        return false;
      }
    }
    if (!root.writes.empty() && after.result.size > before.result.size)
      growth.emplace_back(graph_.tensors[root.writes.front()].size, after.result.size);
    grow_tensors(hint, growth);
    return true;
  }

  /// It comes from outside, and one op alone reads it.
  [[nodiscard]] bool is_private(Id tensor) const {
    const auto is_based_on_it = [&](const Graph::Tensor& other) { return other.base == tensor; };
    return edges_.writers[tensor] == no_id && !graph_.tensors[tensor].base && edges_.readers[tensor].size() == 1 &&
           std::none_of(graph_.tensors.begin(), graph_.tensors.end(), is_based_on_it);
  }

  /// In every pass, a tensor of an operand's size is that operand, its gradient or a copy of it.
  void grow_tensors(Hint& hint, const std::vector<std::pair<Bytes, Bytes>>& growth) const {
    std::vector<Id> seen;
    for (const Id node : hint.ops) {
      for (const std::vector<Id>* tensors : {&graph_.nodes[node].reads, &graph_.nodes[node].writes}) {
        for (const Id tensor : *tensors) {
          if (contains(seen, tensor)) continue;
          seen.push_back(tensor);
          const Bytes size = graph_.tensors[tensor].size;
          Bytes grown = size;
          for (const auto& [before, after] : growth) grown = before == size ? std::max(grown, after) : grown;
          if (grown > size) hint.tensors.push_back({tensor, grown});
        }
      }
    }
  }

  /// Fused attention keeps no probabilities. False if a copy to the host has come to depend on them.
  bool drop_saved(Hint& hint, Bytes size) const {
    for (const Id id : hint.ops) {
      const Graph::Node& node = graph_.nodes[id];
      if (is_backward(node.listed.op) || node.writes.size() < 2 || graph_.tensors[node.writes.back()].size != size)
        continue;
      for (const Id reader : edges_.readers[node.writes.back()]) {
        if (!contains(hint.ops, reader)) return false;
      }
      hint.tensors.push_back({node.writes.back(), Bytes()});
    }
    return true;
  }

  const Graph& graph_;
  const Edges<>& edges_;
  const OtherPasses<>& passes_;
  const PricedList<>& list_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
