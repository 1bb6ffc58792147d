#pragma once

#include <roofline/graph/building.hpp>
#include <roofline/graph/edges.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The gradients of a forward graph's tensors, as they are collected from their readers, and the nodes that find them.
ROOFLINE_LAZY class Gradients {
 public:
  explicit Gradients(Graph& graph)
      : graph_(graph),
        whole_(graph.tensors.size(), no_id),
        first_readers_(whole_),
        pieces_(graph.tensors.size()),
        views_(graph.tensors.size()) {
    for (Id id = 0; id < graph.tensors.size(); ++id) {
      if (is_view(graph.tensors[id])) views_[*graph.tensors[id].base].push_back(id);
    }
  }

  /// The value and all of its views, each after its base.
  [[nodiscard]] std::vector<Id> with_views(Id value) const {
    std::vector<Id> all{value};
    for (std::size_t i = 0; i < all.size(); ++i) all.insert(all.end(), views_[all[i]].begin(), views_[all[i]].end());
    return all;
  }

  Id declare_for(Id tensor, std::optional<DType> dtype) {
    Graph::Tensor gradient = tensor_like(graph_.tensors[tensor], graph_.tensors[tensor].name + " gradient");
    if (!gradient.dtype) gradient.dtype = dtype;
    return declare(graph_, std::move(gradient));
  }

  /// A tensor with several readers gets the sum of their gradients. A view of all of a tensor has that one's gradient.
  void add(Id tensor, Id gradient, Id reader) {
    while (is_view(graph_.tensors[tensor]) && !is_slice(graph_, tensor)) tensor = *graph_.tensors[tensor].base;
    whole_[tensor] = whole_[tensor] == no_id ? gradient : sum(tensor, gradient, reader);
    first_readers_[tensor] = reader;
  }

  /// The gradient of a part of the tensor, which no other piece has.
  void add_piece(Id tensor, Id gradient, Id reader) {
    pieces_[tensor].push_back(gradient);
    first_readers_[tensor] = std::min(first_readers_[tensor], reader);
  }

  /// Once all readers of a value have been passed, returns its gradient, or `no_id`.
  Id finish(Id value) {
    const std::vector<Id> all = with_views(value);
    for (std::size_t i = all.size(); i-- > 0;) {
      const Id tensor = all[i];
      if (!pieces_[tensor].empty()) join(tensor);
      if (whole_[tensor] != no_id && is_slice(graph_, tensor))
        add_piece(*graph_.tensors[tensor].base, whole_[tensor], first_readers_[tensor]);
    }
    for (const Id tensor : all) {
      const bool shows_all = tensor != value && !is_slice(graph_, tensor) && graph_.tensors[tensor].needs_gradient;
      if (shows_all) whole_[tensor] = whole_[*graph_.tensors[tensor].base];
      if (whole_[tensor] != no_id) graph_.tensors[tensor].gradient = whole_[tensor];
    }
    return whole_[value];
  }

  /// Appends a backward node for a forward one.
  Graph::Node& append(Graph::Node node, Id forward) {
    node.pass = Graph::Pass::backward;
    node.forward = forward;
    node.device = graph_.nodes[forward].device;
    return nodes.emplace_back(std::move(node));
  }

  std::vector<Graph::Node> nodes;

 private:
  Id sum(Id tensor, Id gradient, Id reader) {
    const ListedOp& model = graph_.nodes[reader].listed;
    const DType stored = graph_.tensors[gradient].dtype.value_or(work(model.op)->dtype);
    const DType dtype = bits(stored) < 16 ? DType::bf16 : stored;
    const Add add{1, nearest_integer(unpadded(graph_.tensors[gradient]) / size_of(dtype)), dtype};
    Graph::Node node{{add, graph_.tensors[tensor].name + " gradient sum", model.count}};
    node.reads = {whole_[tensor], gradient};
    node.listed.conditions.timing = model.conditions.timing;
    const Id larger = graph_.tensors[gradient].size > graph_.tensors[whole_[tensor]].size ? gradient : whole_[tensor];
    node.writes = {declare(graph_, tensor_like(graph_.tensors[larger], graph_.tensors[tensor].name + " gradient"))};
    graph_.tensors.back().dtype = stored;
    node.origin = {tensor, Graph::Role::gradient_sum};
    return append(std::move(node), reader).writes.front();
  }

  /// The pieces are written straight into one gradient, so joining them costs nothing.
  void join(Id tensor) {
    const Id reader = first_readers_[tensor];
    const Id joined = declare_for(tensor, graph_.tensors[pieces_[tensor].front()].dtype);
    Graph::Node node = marker(graph_.tensors[joined].name, Graph::Pass::backward, 0);
    for (const Id piece : pieces_[tensor]) node.reads.push_back(graph_.in_place(piece, joined));
    node.writes = {joined};
    append(std::move(node), reader);
    add(tensor, joined, reader);
  }

  Graph& graph_;
  std::vector<Id> whole_;
  std::vector<Id> first_readers_;  ///< of those forward nodes that have given the tensor a gradient
  std::vector<std::vector<Id>> pieces_;
  std::vector<std::vector<Id>> views_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
