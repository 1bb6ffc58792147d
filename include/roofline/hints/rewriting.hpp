#pragma once

// Takes hints. A hint says all that changes, so nothing here depends on a device.

#include <roofline/graph/checks.hpp>
#include <roofline/hints/fusion.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class HintedGraph {
 public:
  HintedGraph(const Graph& valid, const Edges<>& edges)
      : given_(valid), edges_(edges), graph_{valid.tensors, {}, valid.micro_batches}, places_(valid.nodes.size()) {}

  /// The hint must outlive this object.
  [[nodiscard]] std::optional<Error> take(const Hint& hint) {
    if (!is_for_graph(hint)) return fail(ErrorCode::bad_input, "a hint is not one for this graph");
    for (const ListedOp& each : hint.replacement) {
      if (const Result<Work> counts = work(each.op); !counts) return counts.error();
    }
    for (const Id node : hint.ops) {
      if (std::exchange(places_[node].hint, &hint) != nullptr) return node_error(given_, node, "two hints change it");
    }
    if (hint.launch_before) places_[*hint.launch_before].moved_here.push_back(hint.ops.front());
    for (const TensorChange& change : hint.tensors) {
      if (!change.is_cast) resize(change);
    }
    return {};
  }

  /// A change to an op must come with that to its other passes.
  [[nodiscard]] std::optional<Error> error() const {
    for (Id id = 0; id < places_.size(); ++id) {
      for (const Graph::Node& part : parts_of(given_.nodes[id])) {
        const Hint* hint = part.forward ? places_[*part.forward].hint : nullptr;
        if (hint == nullptr || hint == places_[id].hint || is_fusion(hint->kind) || hint->launch_before ||
            hint->kind == HintKind::cuda_graph)
          continue;
        if (part.origin && (part.origin->role == Graph::Role::backward || part.origin->role == Graph::Role::recompute))
          return node_error(given_, id, "a hint changes its forward op alone, so it is not one for this graph");
      }
    }
    return {};
  }

  /// Tensors keep their ids.
  Rewritten finished() && {
    Splice<> nodes(places_.size());
    for (Id id = 0; id < places_.size(); ++id) {
      std::sort(places_[id].moved_here.begin(), places_[id].moved_here.end());
      for (const Id collective : places_[id].moved_here) nodes.add(given_.nodes[collective], collective);
      const Hint* hint = places_[id].hint;
      if (hint == nullptr) {
        nodes.add(given_.nodes[id], id);
      } else if (is_fusion(hint->kind)) {
        if (id == *std::max_element(hint->ops.begin(), hint->ops.end())) add_kernel(nodes, hint->ops);
      } else if (joins_ops(*hint)) {
        add_attention_if_last(nodes, id, *hint);
      } else if (!hint->launch_before) {
        add_changed(nodes, id, *hint);
      }
    }
    empty_unwritten_tensors();
    return std::move(nodes).into(std::move(graph_));
  }

 private:
  struct Place {
    const Hint* hint = nullptr;
    std::vector<Id> moved_here{};
  };

  /// A cast that a hint needs, and the tensor that its ops then use.
  struct Cast {
    const TensorChange* change = nullptr;
    const ListedOp* listed = nullptr;
    Id copy = no_id;
  };

  /// What a hint that changes ops has for each of them and for each tensor that it casts.
  struct Changes {
    std::map<Id, std::size_t> positions{};
    std::map<Id, Cast> casts{};
  };

  /// A hint for another form of the step may have positions that are valid here too.
  [[nodiscard]] bool has_its_ops(const Hint& hint) const {
    std::size_t next = 0;
    for (std::size_t i = 0; i < hint.ops.size(); ++i) {
      const Graph::Node& node = given_.nodes[hint.ops[i]];
      if (!joins_ops(hint) && i < hint.replacement.size() && hint.replacement[i].op.kind() != node.listed.op.kind())
        return false;
      if (!node.origin || hint.origins.empty()) continue;
      if (next == hint.origins.size() || hint.origins[next].id != node.origin->id ||
          hint.origins[next].role != node.origin->role)
        return false;
      ++next;
    }
    return next == hint.origins.size();
  }

  [[nodiscard]] bool is_for_graph(const Hint& hint) const {
    const auto is_node = [&](Id node) { return node < places_.size() && given_.nodes[node].parts.empty(); };
    std::size_t casts = 0;
    for (const TensorChange& change : hint.tensors) {
      if (change.tensor >= given_.tensors.size() || !is_amount(change.size.value())) return false;
      casts += change.is_cast ? 1 : 0;
    }
    if (hint.is_guess || !std::all_of(hint.ops.begin(), hint.ops.end(), is_node)) return false;
    if (!has_its_ops(hint)) return false;
    if (hint.launch_before) return hint.ops.size() == 1 && *hint.launch_before < hint.ops.front();
    if (hint.replacement.empty() && hint.kind == HintKind::fused_attention) return false;
    return joins_ops(hint) ? hint.ops.size() > 1 : hint.replacement.size() == hint.ops.size() + casts;
  }

  static void shrink(Graph::Tensor& tensor, const TensorChange& change) {
    tensor.padding = tensor.padding * (change.size / tensor.size);
    tensor.size = change.size;
    if (change.dtype) tensor.dtype = change.dtype;
  }

  /// What a tensor gains is padding, which the tensors whose memory it shares gain too.
  void resize(const TensorChange& change) {
    if (change.size < given_.tensors[change.tensor].size) return shrink(graph_.tensors[change.tensor], change);
    const Bytes gain = std::max(change.size - graph_.tensors[change.tensor].size, Bytes());
    for (std::optional<Id> id = change.tensor; id; id = graph_.tensors[*id].base) {
      graph_.tensors[*id].size += gain;
      graph_.tensors[*id].padding += gain;
    }
  }

  void add_kernel(Splice<>& nodes, std::vector<Id> members) {
    std::sort(members.begin(), members.end());
    std::vector<Graph::Node> parts;
    parts.reserve(members.size());
    for (const Id member : members) parts.push_back(given_.nodes[member]);
    Graph::Node node = kernel_node(std::move(parts));
    seal(graph_, node, results_leaving(given_, edges_, members));
    nodes.add(std::move(node), members.back());
    for (const Id member : members) nodes.absorb(member);
  }

  /// Each pass's kernel runs in the place of its last op. The backward one reads what the forward one read and wrote.
  void add_attention_if_last(Splice<>& nodes, Id id, const Hint& hint) {
    std::vector<Id> members = hint.ops;
    std::sort(members.begin(), members.end());
    const auto is_in_this_pass = [&](Id member) { return given_.nodes[member].pass == given_.nodes[id].pass; };
    if (id != *std::find_if(members.rbegin(), members.rend(), is_in_this_pass)) return;
    Graph::Node node = given_.nodes[id];
    node.listed = node.pass == Graph::Pass::backward ? hint.replacement.back() : hint.replacement.front();
    node.reads.clear();
    node.writes.clear();
    for (const Id member : members) {
      for (const Id tensor : given_.nodes[member].reads) {
        const bool is_inner = contains(members, edges_.writers[value_of(given_, tensor)]);
        if (member <= id && !is_inner && !contains(node.reads, tensor)) node.reads.push_back(tensor);
      }
    }
    const std::vector<Id> leaving = results_leaving(given_, edges_, members);
    for (const Id tensor : leaving) {
      if (edges_.writers[tensor] <= id)
        (is_in_this_pass(edges_.writers[tensor]) ? node.writes : node.reads).push_back(tensor);
    }
    node.operands.assign(node.reads.size(), "other");
    nodes.add(std::move(node), id);
    for (const Id member : members) {
      if (!is_in_this_pass(member)) continue;
      nodes.absorb(member);
      for (const Id tensor : given_.nodes[member].writes) {
        if (!contains(leaving, tensor)) unwritten_.push_back(tensor);
      }
    }
  }

  /// The scores of a fused attention, and their views, keep their ids but take no memory.
  void empty_unwritten_tensors() {
    std::sort(unwritten_.begin(), unwritten_.end());
    for (Id id = 0; id < given_.tensors.size() && !unwritten_.empty(); ++id) {
      if (std::binary_search(unwritten_.begin(), unwritten_.end(), value_of(given_, id)))
        graph_.tensors[id] = {given_.tensors[id].name};
    }
  }

  Changes& changes_of(const Hint& hint) {
    const auto [known, is_new] = changes_.try_emplace(hint.ops.front());
    if (!is_new) return known->second;
    Changes& changes = known->second;
    for (const Id node : hint.ops) changes.positions.emplace(node, changes.positions.size());
    for (const TensorChange& change : hint.tensors) {
      if (!change.is_cast) continue;
      const ListedOp& listed = hint.replacement[hint.ops.size() + changes.casts.size()];
      changes.casts[change.tensor] = {&change, &listed};
    }
    return changes;
  }

  /// Declares the cast's copy, and returns its node, which has the pass and the device of `user`.
  Graph::Node cast_node(Cast& cast, const Graph::Node& user) {
    const Id tensor = cast.change->tensor;
    Graph::Tensor copy = tensor_like(given_.tensors[tensor], given_.tensors[tensor].name + ", cast");
    shrink(copy, *cast.change);
    cast.copy = declare(graph_, std::move(copy));
    Graph::Node node{*cast.listed};
    node.pass = user.pass;
    node.forward = user.forward;
    node.origin = {tensor, Graph::Role::cast};
    node.device = user.device;
    return node;
  }

  /// A tensor is cast before the first changed op that reads it, or after the one that writes it.
  void add_changed(Splice<>& nodes, Id id, const Hint& hint) {
    Changes& changes = changes_of(hint);
    Graph::Node node = given_.nodes[id];
    node.listed = hint.replacement[changes.positions[id]];
    for (Id& tensor : node.reads) {
      const auto cast = changes.casts.find(tensor);
      if (cast == changes.casts.end()) continue;
      if (cast->second.copy == no_id) {
        Graph::Node before = cast_node(cast->second, node);
        before.reads = {tensor};
        before.writes = {cast->second.copy};
        nodes.add(std::move(before));
      }
      tensor = cast->second.copy;
    }
    std::vector<Graph::Node> after;
    for (Id& tensor : node.writes) {
      const auto cast = changes.casts.find(tensor);
      if (cast == changes.casts.end()) continue;
      after.push_back(cast_node(cast->second, node));
      after.back().reads = {cast->second.copy};
      after.back().writes = {tensor};
      tensor = cast->second.copy;
    }
    nodes.add(std::move(node), id);
    for (Graph::Node& cast : after) nodes.add(std::move(cast));
  }

  const Graph& given_;
  const Edges<>& edges_;
  Graph graph_;
  std::vector<Place> places_;
  std::map<Id, Changes> changes_;  ///< by each hint's first op
  std::vector<Id> unwritten_;
};

/// The result is still to be checked.
ROOFLINE_LAZY Result<Rewritten> rewritten(const Graph& valid, const Edges<>& edges,
                                          const std::vector<const Hint*>& hints) {
  HintedGraph<> hinted(valid, edges);
  for (const Hint* hint : hints) {
    if (const std::optional<Error> error = hinted.take(*hint)) return *error;
  }
  if (const std::optional<Error> error = hinted.error()) return *error;
  return std::move(hinted).finished();
}

ROOFLINE_LAZY Result<Graph> graph_with_hints(const Graph& graph, const std::vector<Hint>& hints) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  std::vector<const Hint*> taken;
  taken.reserve(hints.size());
  for (const Hint& hint : hints) taken.push_back(&hint);
  Result<Rewritten> result = rewritten(graph, Edges<>(graph), taken);
  if (!result) return result.error();
  if (const std::optional<Error> error = graph_error(result->graph))
    return fail(error->code, "these hints do not fit this graph or each other: ", error->message);
  return (*std::move(result)).graph;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
