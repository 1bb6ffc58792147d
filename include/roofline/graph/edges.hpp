#pragma once

// Who reads and writes each tensor, and the tools that the passes share to change that.

#include <map>
#include <roofline/graph/repeats.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The tensor that owns each tensor's memory, or `no_id` where bases form a circle.
ROOFLINE_LAZY std::vector<Id> storages_in(const Graph& graph) {
  std::vector<Id> storages(graph.tensors.size(), no_id);
  std::vector<Id> path;
  for (Id tensor = 0; tensor < storages.size(); ++tensor) {
    if (!graph.tensors[tensor].base) {
      storages[tensor] = tensor;
      continue;
    }
    path = {tensor};
    while (storages[path.back()] == no_id && graph.tensors[path.back()].base) {
      if (path.size() > storages.size()) return storages;
      path.push_back(*graph.tensors[path.back()].base);
    }
    const Id storage = storages[path.back()] != no_id ? storages[path.back()] : path.back();
    for (const Id each : path) storages[each] = storage;
  }
  return storages;
}

/// All but `storages` are indexed by value, so a view's readers are those of the tensor that it shows.
ROOFLINE_LAZY struct Edges {
  explicit Edges(const Graph& graph)
      : storages(storages_in(graph)),
        writers(graph.tensors.size(), no_id),
        readers(graph.tensors.size()),
        overwriters(graph.tensors.size()),
        outlives_readers(graph.tensors.size()) {
    for (Id node = 0; node < graph.nodes.size(); ++node) {
      for (const Id tensor : graph.nodes[node].reads) readers[value_of(graph, tensor)].push_back(node);
      for (const Graph::Node& part : parts_of(graph.nodes[node])) {
        for (const Id tensor : part.writes) note_write(graph, node, tensor);
      }
    }
    for (Id id = 0; id < graph.tensors.size(); ++id) {
      const Graph::Tensor& tensor = graph.tensors[id];
      if (tensor.gradient && !tensor.base && writers[id] == no_id) outlives_readers[*tensor.gradient] = true;
      if (graph.tensors[storages[id]].resident) outlives_readers[id] = true;
    }
  }

  /// Whether a node from `first` up to `end` writes over the value.
  [[nodiscard]] bool is_overwritten(Id value, Id first, Id end) const {
    const auto next = std::lower_bound(overwriters[value].begin(), overwriters[value].end(), first);
    return next != overwriters[value].end() && *next < end;
  }

  std::vector<Id> storages;
  std::vector<Id> writers;  ///< `no_id` for what comes from outside
  std::vector<std::vector<Id>> readers;
  std::vector<std::vector<Id>> overwriters;
  std::vector<bool> outlives_readers;  ///< it is resident, or is the gradient of a weight or an input

 private:
  /// A tensor that is put together from pieces is written after them, so they overwrite nothing.
  void note_write(const Graph& graph, Id node, Id tensor) {
    writers[tensor] = node;
    overwriters[tensor].clear();
    if (!is_in_place(graph.tensors[tensor])) return;
    const Id overwritten = value_of(graph, *graph.tensors[tensor].base);
    overwriters[overwritten].push_back(node);
    if (overwritten != storages[tensor] && graph.tensors[storages[tensor]].resident)
      overwriters[storages[tensor]].push_back(node);
  }
};

/// Lets readers of a value read a copy of it instead, through the same views.
ROOFLINE_LAZY class ViewCopier {
 public:
  explicit ViewCopier(Graph& graph) : graph_(graph) {}

  Id seen_in(Id tensor, Id copy) {
    std::vector<Id> views;
    for (; is_view(graph_.tensors[tensor]); tensor = *graph_.tensors[tensor].base) views.push_back(tensor);
    if (copy == tensor) return views.empty() ? tensor : views.front();
    std::reverse(views.begin(), views.end());
    for (const Id view : views) {
      const auto [known, is_new] = copies_.emplace(std::pair(view, copy), graph_.tensors.size());
      if (is_new) {
        Graph::Tensor same = graph_.tensors[view];
        same.base = copy;
        same.copy_of = view;
        declare(graph_, std::move(same));
      }
      copy = known->second;
    }
    return copy;
  }

 private:
  Graph& graph_;
  std::map<std::pair<Id, Id>, Id> copies_;
};

/// A graph that was made from another.
struct Rewritten {
  Graph graph;
  std::vector<Id> sources;  ///< for each node, the one that it was, or `no_id`
};

/// Puts nodes in a new order. Their `forward` links are given as positions in the old one.
ROOFLINE_LAZY class Splice {
 public:
  explicit Splice(std::size_t old_nodes) : positions_(old_nodes) { nodes_.reserve(old_nodes); }

  void add(Graph::Node node, Id source = no_id) {
    nodes_.push_back(std::move(node));
    sources_.push_back(source);
    if (source != no_id) absorb(source);
  }

  Graph::Node& add_blank() {
    sources_.push_back(no_id);
    return nodes_.emplace_back();
  }

  Graph::Node& last() { return nodes_.back(); }

  /// The last node stands for this old one too.
  void absorb(Id source) { positions_[source] = nodes_.size() - 1; }

  /// The nodes replace those of `graph`.
  Rewritten into(Graph graph) && {
    for (Graph::Node& node : nodes_) {
      if (node.forward) node.forward = positions_[*node.forward];
      for (Graph::Node& part : node.parts) {
        if (part.forward) part.forward = positions_[*part.forward];
      }
    }
    graph.nodes = std::move(nodes_);
    return {std::move(graph), std::move(sources_)};
  }

 private:
  std::vector<Graph::Node> nodes_;
  std::vector<Id> sources_;
  std::vector<Id> positions_;
};

/// A node without work. It makes the compute stream wait for what it reads, and keeps that alive until then.
ROOFLINE_LAZY Graph::Node marker(std::string name, Graph::Pass pass, std::size_t device) {
  Graph::Node node{{no_work(DType::fp32), std::move(name)}};
  node.pass = pass;
  node.device = device;
  return node;
}

inline bool is_marker(const Graph::Node& node) {
  const Work* work = node.listed.op.get_if<Work>();
  return work != nullptr && work->total_flops() == Flops() && work->bytes[Level::dram] == Bytes() &&
         !node.listed.conditions.measured && node.parts.empty();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
