#pragma once

// Finds attention that is written out as two products with a softmax between them.

#include <roofline/graph/building.hpp>
#include <roofline/graph/edges.hpp>
#include <roofline/hints/launches.hpp>
#include <roofline/hints/patterns.hpp>
#include <set>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct UnfusedAttention {
  std::vector<Id> nodes;  ///< of all passes, in their order
  Attention op;           ///< one fused kernel's forward pass
  bool has_sinks;
  bool has_soft_cap;
};

ROOFLINE_LAZY class AttentionFinder {
 public:
  AttentionFinder(const Graph& graph, const Edges<>& edges) : graph_(graph), edges_(edges) {}

  /// It is everything that touches the score matrices around this node, if that is a forward softmax. A mask or a bias
  /// may be as large, but does not come from the first product.
  [[nodiscard]] std::optional<UnfusedAttention> around(Id node) const {
    const Graph::Node& softmax = graph_.nodes[node];
    if (!is_softmax(softmax.listed) || is_backward(softmax.listed.op) || softmax.pass == Graph::Pass::backward)
      return {};
    const Graph::Shape shape = shape_of_scores(softmax);
    const double scores = elements_in(shape);
    const Id first = product_before(node, scores);
    if (first == no_id) return {};
    const std::vector<Id> nodes = reached_from(first, scores);
    const auto second = std::find_if(nodes.begin(), nodes.end(), [&](Id id) { return id > node && is_product(id); });
    if (second == nodes.end()) return {};
    const Gemm& keys = *op_as<Gemm>(first);
    const Gemm& values = *op_as<Gemm>(*second);
    const std::int64_t cols = shape.empty() ? keys.n : shape.back();
    if (values.batch != keys.batch || values.m != keys.m || values.k != keys.n || cols < keys.n ||
        reads_weight(first) || reads_weight(*second))
      return {};
    Attention op{keys.batch, keys.m, keys.k};
    op.kv_len = keys.n;
    op.v_head_dim = values.n;
    op.dtype = keys.dtype;
    const auto is_tanh = [&](Id id) { return graph_.nodes[id].listed.op.kind() == "tanh"; };
    return UnfusedAttention{nodes, op, cols > keys.n, std::any_of(nodes.begin(), nodes.end(), is_tanh)};
  }

 private:
  template <class T>
  [[nodiscard]] const T* op_as(Id node) const {
    return graph_.nodes[node].listed.op.template get_if<T>();
  }
  [[nodiscard]] bool is_product(Id node) const { return op_as<Gemm>(node) != nullptr; }
  [[nodiscard]] bool is_streaming(Id node) const {
    return is_row_wise(tensors_of(graph_.nodes[node].listed.op).sort) || is_torch_stream(graph_.nodes[node].listed);
  }

  /// Empty where neither the op nor its result tells.
  [[nodiscard]] Graph::Shape shape_of_scores(const Graph::Node& softmax) const {
    if (const auto* op = softmax.listed.op.get_if<Softmax>()) return {op->rows, op->cols};
    return softmax.writes.empty() ? Graph::Shape() : graph_.tensors[softmax.writes.back()].shape;
  }

  /// A single product of which one operand comes from outside is a layer's, as in a router.
  [[nodiscard]] bool reads_weight(Id product) const {
    const std::vector<Id>& reads = graph_.nodes[product].reads;
    const auto is_trained = [&](Id id) { return graph_.tensors[id].resident && graph_.tensors[id].needs_gradient; };
    const auto is_written = [&](Id id) { return edges_.writers[value_of(graph_, id)] != no_id; };
    return std::any_of(reads.begin(), reads.end(), is_trained) ||
           (op_as<Gemm>(product)->batch == 1 && std::count_if(reads.begin(), reads.end(), is_written) < 2);
  }

  /// Sinks add a column to the scores. A tensor without a shape may have any.
  [[nodiscard]] bool holds_scores(Id tensor, double scores) const {
    const Graph::Shape& shape = graph_.tensors[value_of(graph_, tensor)].shape;
    return shape.empty() || (elements_in(shape) > scores / 2 && elements_in(shape) <= scores);
  }

  /// The latest product from which streaming ops lead to the node.
  [[nodiscard]] Id product_before(Id node, double scores) const {
    for (std::set<Id> open{node}; !open.empty();) {
      const Id latest = *open.rbegin();
      open.erase(latest);
      if (is_product(latest)) return latest;
      if (!is_streaming(latest)) continue;
      for (const Id tensor : graph_.nodes[latest].reads) {
        const Id writer = edges_.writers[value_of(graph_, tensor)];
        if (writer != no_id && holds_scores(tensor, scores)) open.insert(writer);
      }
    }
    return no_id;
  }

  /// Follows the scores from their first product. The backward pass also leads back to the product for their gradient.
  [[nodiscard]] std::vector<Id> reached_from(Id first, double scores) const {
    std::set<Id> group{first};
    for (std::vector<Id> open{first}; !open.empty();) {
      const Id id = open.back();
      const Graph::Node& node = graph_.nodes[id];
      open.pop_back();
      const auto reach = [&](Id other) {
        if ((is_streaming(other) || is_product(other)) && group.insert(other).second && is_streaming(other))
          open.push_back(other);
      };
      for (const Id tensor : node.writes) {
        if (holds_scores(tensor, scores))
          std::for_each(edges_.readers[tensor].begin(), edges_.readers[tensor].end(), reach);
      }
      for (const Id tensor : node.reads) {
        const Id writer = edges_.writers[value_of(graph_, tensor)];
        if (writer != no_id && graph_.nodes[writer].pass == Graph::Pass::backward && holds_scores(tensor, scores))
          reach(writer);
      }
    }
    return {group.begin(), group.end()};
  }

  const Graph& graph_;
  const Edges<>& edges_;
};

/// One fused kernel for each pass that the attention has. `list` has the graph's ops.
ROOFLINE_LAZY std::optional<Hint> as_fused(const UnfusedAttention& found, const Graph& graph,
                                           const PricedList<>& list) {
  Hint hint = fused_attention_hint(found.nodes);
  if (found.has_sinks || found.has_soft_cap) hint.change += found.has_sinks ? ", with sinks" : ", with a soft cap";
  if (bits(found.op.dtype) > 16) hint.reason += "; most fused kernels need 16 bits";
  for (const Id node : found.nodes) {
    const ListedOp& listed = list.ops[node];
    if (!is_softmax(listed)) continue;
    Attention op = found.op;
    op.backward = graph.nodes[node].pass == Graph::Pass::backward;
    ListedOp& kernel = hint.replacement.emplace_back(ListedOp{op, "attention", listed.count});
    kernel.conditions.timing = listed.conditions.timing;
  }
  return list.priced(std::move(hint), clear_saving);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
