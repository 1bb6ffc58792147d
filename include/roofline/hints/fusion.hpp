#pragma once

#include <roofline/graph/edges.hpp>
#include <roofline/graph/kernel.hpp>
#include <roofline/hints/patterns.hpp>
#include <roofline/hints/priced_list.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The results that some nodes must write if they run as one kernel: those that are needed outside, or that nothing
/// reads. `members` is in rising order.
ROOFLINE_LAZY std::vector<Id> results_leaving(const Graph& graph, const Edges<>& edges,
                                              const std::vector<Id>& members) {
  const auto is_member = [&](Id node) { return std::binary_search(members.begin(), members.end(), node); };
  std::vector<Id> writes;
  for (const Id member : members) {
    for (const Id tensor : graph.nodes[member].writes) {
      const std::vector<Id>& readers = edges.readers[tensor];
      if (edges.outlives_readers[tensor] || readers.empty() || !std::all_of(readers.begin(), readers.end(), is_member))
        writes.push_back(tensor);
    }
  }
  return writes;
}

ROOFLINE_LAZY FusedKernel<> kernel_of(const Graph& graph, const Edges<>& edges, const std::vector<Id>& members) {
  std::vector<const Graph::Node*> parts;
  parts.reserve(members.size());
  for (const Id member : members) parts.push_back(&graph.nodes[member]);
  return {graph, std::move(parts), results_leaving(graph, edges, members)};
}

/// Finds the groups of a graph's nodes that one kernel could run. A group runs in the place of its last node.
ROOFLINE_LAZY class FusionFinder {
 public:
  /// `list` has the graph's ops.
  FusionFinder(const Graph& graph, const Edges<>& edges, const PricedList<>& list)
      : graph_(graph), edges_(edges), list_(list) {
    tensors_.reserve(list.ops.size());
    for (Id node = 0; node < list.ops.size(); ++node) {
      const ListedOp& listed = list.ops[node];
      tensors_.push_back(tensors_of(listed.op));
      is_streaming_.push_back((is_row_wise(tensors_.back().sort) || is_torch_stream(listed)) &&
                              graph.nodes[node].stream == Graph::Stream::compute && !listed.conditions.epilogue &&
                              list.is_memory_bound(listed.op, node));
    }
  }

  /// Each group grows backward from its last node. Groups overlap, and so are alternatives. In a large graph, a long
  /// chain that pays as a whole offers none of its parts, as their number grows with the square of its length.
  [[nodiscard]] std::vector<Hint> candidates() const {
    constexpr std::size_t most_nodes_searched_fully = 300;
    constexpr std::size_t long_chain = 5;
    const bool may_thin = graph_.nodes.size() > most_nodes_searched_fully && !list_.longest_kernel();
    std::vector<Hint> found;
    std::vector<bool> is_in_chain(graph_.nodes.size());
    for (Id last = graph_.nodes.size(); last-- > 0;) {
      if (!is_streaming_[last] || is_in_chain[last]) continue;
      const std::vector<Growth> growths = growths_from(last);
      const std::size_t known = found.size();
      if (may_thin && !growths.empty() && growths.back().group.size() >= long_chain) {
        const Growth& longest = growths.back();
        offer(growths, longest.group.size() - 1, found);
        for (const Id member : longest.group) is_in_chain[member] = found.size() > known;
      }
      if (found.size() == known) offer(growths, 0, found);
    }
    std::reverse(found.begin(), found.end());
    return found;
  }

 private:
  /// A group, with the member that joined it last.
  struct Growth {
    std::vector<Id> group;
    Id feeder;
  };

  /// The smallest first.
  [[nodiscard]] std::vector<Growth> growths_from(Id last) const {
    constexpr std::size_t largest = 16;
    std::vector<Growth> growths;
    for (std::vector<Id> group{last};
         !group.empty() && group.size() < std::min(largest, list_.longest_kernel().value_or(largest));) {
      std::vector<Id> next;
      for (const Id feeder : feeders_of(group)) {
        const bool is_streamed = is_streaming_[feeder] && sums_alike(feeder, group);
        if (!is_streamed && !takes_epilogue(feeder, group)) continue;
        growths.push_back({with(feeder, group), feeder});
        if (is_streamed && next.empty()) next = growths.back().group;
      }
      group = std::move(next);
    }
    return growths;
  }

  void offer(const std::vector<Growth>& growths, std::size_t least_size, std::vector<Hint>& found) const {
    for (auto growth = growths.rbegin(); growth != growths.rend() && growth->group.size() >= least_size; ++growth) {
      if (std::optional<Hint> hint = as_kernel(growth->group, growth->feeder)) found.push_back(std::move(*hint));
    }
  }

  static std::vector<Id> with(Id node, std::vector<Id> group) {
    group.insert(std::upper_bound(group.begin(), group.end(), node), node);
    return group;
  }

  [[nodiscard]] bool is_torch_call(Id node) const { return !torch_function(list_.ops[node].name).empty(); }

  /// One kernel sums along rows of one length.
  [[nodiscard]] bool sums_alike(Id node, const std::vector<Id>& group) const {
    const std::int64_t row = tensors_[node].reduced_length();
    return std::all_of(group.begin(), group.end(), [&](Id member) {
      return row == 0 || tensors_[member].reduced_length() == 0 || tensors_[member].reduced_length() == row;
    });
  }

  [[nodiscard]] bool takes_epilogue(Id node, const std::vector<Id>& group) const {
    const auto is_simple = [&](Id member) {
      return is_pointwise(tensors_[member].sort) && list_.ops[member].op.get_if<Copy>() == nullptr;
    };
    const Sort sort = tensors_[node].sort;
    // PyTorch has a plainer cure for a pattern than an epilogue is.
    if (is_torch_call(group.back()) && !pattern_among(graph_, group).empty()) return false;
    return (sort == Sort::product || sort == Sort::convolution) && std::all_of(group.begin(), group.end(), is_simple);
  }

  /// Whether the member passes over all of this value.
  [[nodiscard]] bool reads_whole(Id member, Id tensor) const {
    const Tensors& own = tensors_[member];
    const Graph::Tensor& value = graph_.tensors[value_of(graph_, tensor)];
    return has_size(value, own.input) || (own.other_inputs > Bytes() && has_size(value, own.other_inputs)) ||
           (own.sort == Sort::gated && has_size(value, own.input / 2));
  }

  /// The nodes whose whole results the group reads, and which can wait until its end; the latest first.
  [[nodiscard]] std::vector<Id> feeders_of(const std::vector<Id>& group) const {
    std::vector<Id> feeders;
    for (const Id member : group) {
      for (const Id tensor : graph_.nodes[member].reads) {
        const Id writer = edges_.writers[value_of(graph_, tensor)];
        if (writer == no_id || contains(feeders, writer)) continue;
        const bool is_compiled = is_streaming_[writer] && is_torch_call(member);  // a compiler follows slices too
        if ((is_compiled || reads_whole(member, tensor)) && can_join(writer, group))
          feeders = with(writer, std::move(feeders));
      }
    }
    std::reverse(feeders.begin(), feeders.end());
    return feeders;
  }

  [[nodiscard]] bool can_join(Id id, const std::vector<Id>& group) const {
    const auto is_member = [&](Id other) { return std::binary_search(group.begin(), group.end(), other); };
    const auto comes_between = [&](Id other) { return other > id && other < group.back() && !is_member(other); };
    const auto any_between = [&](const std::vector<Id>& nodes) {
      return std::any_of(nodes.begin(), nodes.end(), comes_between);
    };
    const Graph::Node& node = graph_.nodes[id];
    const Graph::Node& last = graph_.nodes[group.back()];
    if (is_member(id) || node.pass != last.pass || node.listed.count != last.listed.count ||
        node.stream != last.stream || node.device != last.device)
      return false;
    const auto is_overwritten = [&](Id tensor) { return any_between(edges_.overwriters[value_of(graph_, tensor)]); };
    const auto is_awaited = [&](Id tensor) {
      return any_between(edges_.readers[tensor]) || any_between(edges_.readers[edges_.storages[tensor]]) ||
             is_overwritten(tensor);
    };
    return std::none_of(node.reads.begin(), node.reads.end(), is_overwritten) &&
           std::none_of(node.writes.begin(), node.writes.end(), is_awaited);
  }

  /// `feeder` is the member that joined last.
  [[nodiscard]] std::optional<Hint> as_kernel(const std::vector<Id>& group, Id feeder) const {
    // A product is on both sides, so its error cancels and a smaller share is already clear.
    constexpr double clear_saving_of_epilogue = 0.03;
    const FusedKernel<> kernel = kernel_of(graph_, edges_, group);
    const bool is_epilogue = kernel.kind() == HintKind::fuse_epilogue;
    Hint hint{kernel.kind(), group};
    if (is_epilogue) {
      const auto product = std::find(hint.ops.begin(), hint.ops.end(), feeder);
      std::rotate(hint.ops.begin(), product, product + 1);
    }
    hint.kernel = kernel.name();
    if (!list_.has_kernel(hint.kernel)) return {};
    hint.replacement = kernel.ops(list_);
    std::optional<Hint> priced = list_.priced(std::move(hint), is_epilogue ? clear_saving_of_epilogue : clear_saving);
    if (!priced) return {};
    priced->memory_before -= kernel.unread;  // counted by each of its ops
    priced->memory_after = priced->memory_before - kernel.unwritten;
    const std::string kinds = kernel.streaming_kinds(false);
    if (is_epilogue) {
      const char* const owner = tensors_[feeder].sort == Sort::product ? "GEMM" : "convolution";
      priced->change = "do the " + kinds + " in the " + owner + "'s epilogue";
      priced->reason = "the GEMM's output is still in registers, so it need not be read again";
    } else {
      const std::string_view pattern = pattern_among(graph_, group);
      priced->change = "fuse " + (pattern.empty() ? kinds : std::string(pattern)) + " into one kernel";
      priced->reason = "the tensors between them need not be read back";
    }
    return priced;
  }

  const Graph& graph_;
  const Edges<>& edges_;
  const PricedList<>& list_;
  std::vector<Tensors> tensors_;
  std::vector<bool> is_streaming_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
