#pragma once

// How torch.compile groups a graph's ops. Products, attention and collectives stay as they are, and the
// streaming ops between them become one kernel. tests/python/test_compiled.py compares them with Inductor's.

#include <roofline/graph/sets.hpp>
#include <roofline/hints/rewriting.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A longer row does not stay in an SM while it is summed. It is 128 KiB in fp32.
inline constexpr std::int64_t longest_row_on_chip = 32768;

inline bool is_named(const Graph::Node& node, std::initializer_list<std::string_view> parts) {
  const std::string_view function = torch_function(node.listed.name);
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return function.find(part) != std::string_view::npos; });
}

/// Any thread may write any part of its result, which is therefore whole only when the kernel ends.
inline bool scatters(const Graph::Node& node) {
  return is_named(
      node, {"scatter", "index_add", "index_put", "index_copy", "index_reduce", "embedding_dense_backward", "cum"});
}

/// An element of its result comes from other places of its input, which another SM may have worked out. A slice of
/// over half of a tensor is such a shift too.
ROOFLINE_LAZY bool reads_elsewhere(const Graph& graph, const Graph::Node& node) {
  const auto is_shifted = [&](Id tensor) {
    return is_slice(graph, tensor) && 2 * graph.tensors[tensor].size > graph.tensors[value_of(graph, tensor)].size;
  };
  return is_named(node, {"pool", "index", "gather", "embedding", "roll", "flip", "upsample", "grid_sampler"}) ||
         std::any_of(node.reads.begin(), node.reads.end(), is_shifted);
}

/// Puts each streaming node in a group with those that it reads from, until another op needs one of their results.
ROOFLINE_LAZY class StreamGroups {
 public:
  /// If the graph is compiled in parts, `parts` says for each node which it belongs to.
  StreamGroups(const Graph& graph, const Edges<>& edges, std::vector<std::size_t> parts = {})
      : graph_(graph), edges_(edges), parts_(std::move(parts)), sets_(graph.nodes.size()), groups_(graph.nodes.size()) {
    std::vector<Id> last_readers(graph.tensors.size(), no_id);
    for (Id id = 0; id < graph.nodes.size(); ++id) {
      const Graph::Node& node = graph.nodes[id];
      const bool streams = is_compiled(node);
      is_streaming.push_back(streams);
      const Tensors own = tensors_of(node.listed.op);
      const bool sums_across = collapses_rows(own.sort) && !node.listed.conditions.contiguous;
      groups_[id] = {streams, sums_across ? -own.reduced_length() : own.reduced_length()};
      const bool takes_inputs_in = streams && !reads_elsewhere(graph, node);
      for (const Id tensor : node.reads) {
        const Id value = value_of(graph, tensor);
        const Id writer = edges.writers[value];
        if (writer != no_id && !(takes_inputs_in && join(writer, id))) groups_[sets_.root(writer)].is_open = false;
        if (!streams || !is_main_input(node, tensor)) continue;
        if (last_readers[value] != no_id) join(last_readers[value], id);
        last_readers[value] = id;
      }
      const bool is_long_sum = own.sort == Sort::reduction && own.reduced_length() > longest_row_on_chip;
      if (sums_across || is_long_sum || scatters(node)) groups_[id].is_open = false;
    }
  }

  /// The members of each group, at the position of the last, in whose place it runs. Any other node is alone.
  std::vector<std::vector<Id>> members() {
    std::vector<std::vector<Id>> all(graph_.nodes.size());
    for (Id id = 0; id < all.size(); ++id) all[sets_.root(id)].push_back(id);
    return all;
  }

  std::vector<bool> is_streaming;

 private:
  struct Group {
    bool is_open = false;
    std::int64_t reduced_length = 0;  ///< negative for a sum that is not `contiguous`, and so goes across the rows
  };

  /// The optimiser, and autograd's sums into the gradients of the weights, run outside of what is compiled.
  [[nodiscard]] bool is_compiled(const Graph::Node& node) const {
    const Op& op = node.listed.op;
    const auto stays_eager = [&](Id result) {
      return is_in_place(graph_.tensors[result]) && edges_.writers[edges_.storages[result]] == no_id &&
             node.pass != Graph::Pass::forward;
    };
    const bool streams = is_row_wise(tensors_of(op).sort) || is_torch_stream(node.listed) ||
                         op.get_if<BatchNorm>() != nullptr || op.get_if<Rope>() != nullptr ||
                         (op.get_if<Embedding>() != nullptr && !is_backward(op));
    return streams && node.stream == Graph::Stream::compute && node.pass != Graph::Pass::update &&
           !node.listed.conditions.epilogue && torch_function(node.listed.name).rfind("_foreach", 0) != 0 &&
           std::none_of(node.writes.begin(), node.writes.end(), stays_eager);
  }

  /// Ops that pass over the same tensor share a kernel, whereas a small operand that they share is no reason to.
  [[nodiscard]] bool is_main_input(const Graph::Node& node, Id tensor) const {
    const auto is_far_larger = [&](Id other) { return graph_.tensors[other].size > 2 * graph_.tensors[tensor].size; };
    return std::none_of(node.reads.begin(), node.reads.end(), is_far_larger) &&
           std::none_of(node.writes.begin(), node.writes.end(), is_far_larger);
  }

  /// One kernel sums along rows of one length.
  bool join(Id earlier, Id id) {
    const Id root = sets_.root(earlier);
    const Group other = groups_[root];
    Group& own = groups_[id];
    const Graph::Node& a = graph_.nodes[earlier];
    const Graph::Node& b = graph_.nodes[id];
    const bool sums_alike =
        other.reduced_length == 0 || own.reduced_length == 0 || other.reduced_length == own.reduced_length;
    if (!other.is_open || !sums_alike || a.pass != b.pass || a.listed.count != b.listed.count || a.device != b.device)
      return false;
    if (!parts_.empty() && parts_[earlier] != parts_[id]) return false;
    if (own.reduced_length == 0) own.reduced_length = other.reduced_length;
    sets_.join(root, id);
    return true;
  }

  const Graph& graph_;
  const Edges<>& edges_;
  std::vector<std::size_t> parts_;
  DisjointSets<> sets_;
  std::vector<Group> groups_;  ///< by their last nodes
};

/// A valid graph with each group as one kernel. Its ops must be whole functions, which keep no more for the backward
/// pass than a compiler would.
ROOFLINE_LAZY Graph with_streams_fused(Graph valid, std::vector<std::size_t> parts) {
  const Edges<> edges(valid);
  std::vector<Hint> fusions;
  for (std::vector<Id>& members : StreamGroups<>(valid, edges, std::move(parts)).members()) {
    if (members.size() < 2) continue;
    for (const Id member : members) valid.nodes[member].listed.conditions.library = KernelLibrary::triton;
    fusions.push_back({HintKind::fuse, std::move(members)});
  }
  HintedGraph<> fused(valid, edges);
  for (const Hint& fusion : fusions) static_cast<void>(fused.take(fusion));  // the groups share no node
  return std::move(fused).finished().graph;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
