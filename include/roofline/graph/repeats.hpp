#pragma once

// A block that repeats is unrolled, so that it has the time and the memory of its unrolled form.

#include <cmath>
#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Unrolling stops short of a graph that would take gigabytes.
inline constexpr double most_nodes = 1e6;

/// Changes each tensor that a node or one of its parts reads.
template <class Change>
void change_reads(Graph::Node& node, const Change& change) {
  for (Id& tensor : node.reads) tensor = change(tensor);
  for (Graph::Node& part : node.parts) {
    for (Id& tensor : part.reads) tensor = change(tensor);
  }
}

/// The last nodes of a graph, with the tensors that are their own.
struct RepeatedBlock {
  Id first_node = 0;
  Id first_tensor = 0;
  Id end_tensor = 0;
  Id input = no_id;
  Id output = no_id;

  [[nodiscard]] bool owns(Id tensor) const { return first_tensor <= tensor && tensor < end_tensor; }
};

/// Declares the block's tensors once more, for the run of this number.
ROOFLINE_LAZY void declare_run(Graph& graph, const RepeatedBlock& block, std::size_t run) {
  const auto declared_as = [&](Id id) {
    const Id first = graph.tensors[id].first_run.value_or(id);
    return block.owns(first) ? first : id;
  };
  std::vector<std::size_t> inner_runs(block.end_tensor - block.first_tensor);
  for (Id id = block.first_tensor; id < block.end_tensor; ++id) ++inner_runs[declared_as(id) - block.first_tensor];
  for (Id id = block.first_tensor; id < block.end_tensor; ++id) {
    Graph::Tensor tensor = graph.tensors[id];
    tensor.first_run = tensor.first_run.value_or(id);
    tensor.run += run * inner_runs[declared_as(id) - block.first_tensor];
    declare(graph, std::move(tensor));
  }
}

/// Appends a further run of the block's first `length` nodes, which reads `input`, and returns its output.
ROOFLINE_LAZY Id append_run(Graph& graph, const RepeatedBlock& block, std::size_t length, Id input, std::int64_t run) {
  const Id offset = graph.tensors.size() - block.first_tensor;
  const auto moved = [&](Id tensor) {
    return block.owns(tensor) ? tensor + offset : tensor == block.input ? input : tensor;
  };
  const auto move_results = [&](Graph::Node& node) {
    for (Id& tensor : node.writes) tensor = moved(tensor);
    if (node.origin) node.origin->id = moved(node.origin->id);
  };
  declare_run(graph, block, static_cast<std::size_t>(run));
  for (Id id = block.first_tensor + offset; id < graph.tensors.size(); ++id) {
    if (std::optional<Id>& base = graph.tensors[id].base) base = moved(*base);
  }
  for (Id id = block.first_node; id < block.first_node + length; ++id) {
    Graph::Node node = graph.nodes[id];
    change_reads(node, moved);
    move_results(node);
    for (Graph::Node& part : node.parts) move_results(part);
    graph.nodes.push_back(std::move(node));
  }
  return moved(block.output);
}

/// Runs the block this many times in all, and returns the last output. A number that cannot be unrolled is left as the
/// nodes' count, for the functions that take the graph to report.
ROOFLINE_LAZY Id repeat_block(Graph& graph, const RepeatedBlock& block, std::int64_t times) {
  const std::size_t length = graph.nodes.size() - block.first_node;
  if (times < 0 || real(times) * static_cast<double>(length) > most_nodes) {
    for (Id node = block.first_node; node < graph.nodes.size(); ++node) {
      double& count = graph.nodes[node].listed.count;
      if (count > 0) count *= real(times);
    }
    return block.output;
  }
  Id output = block.output;
  for (std::int64_t run = 1; run < times && length > 0; ++run) output = append_run(graph, block, length, output, run);
  return output;
}

/// A count that is no whole number stands for a share of an op's time, as after a hint that raises the batch.
inline bool is_repeated(const Graph::Node& node) {
  return node.listed.count > 1 && node.listed.count == std::floor(node.listed.count);
}

ROOFLINE_LAZY bool has_repeats(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), is_repeated);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
