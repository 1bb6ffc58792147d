#pragma once

// Neighbours with the same count are a block that repeats.

#include <numeric>
#include <roofline/graph/checks.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A valid graph in which every op runs once. The first run of a block keeps its tensors' ids.
ROOFLINE_LAZY struct Unrolled {
  Graph graph;
  std::vector<Id> node_sources;    ///< for each node, the given one that it is a run of
  std::vector<Id> tensor_sources;  ///< the same for each tensor
  std::vector<Id> last_runs;       ///< for each given tensor, its id in the last run
};

/// The first tensor of the output's size that the nodes read from outside their block, or `no_id`.
ROOFLINE_LAZY Id carried_input(const Graph& graph, const RepeatedBlock& block, Id first, Id end) {
  for (Id node = first; node < end; ++node) {
    for (Id id : graph.nodes[node].reads) {
      while (block.owns(id) && is_view(graph.tensors[id])) id = *graph.tensors[id].base;
      const Graph::Tensor& tensor = graph.tensors[id];
      if (!block.owns(id) && !tensor.resident && unpadded(tensor) == unpadded(graph.tensors[block.output])) return id;
    }
  }
  return no_id;
}

/// The nodes from `first` up to `end` own their results, the first one's weights, and all that is declared between.
ROOFLINE_LAZY std::optional<RepeatedBlock> block_among(const Graph& graph, const Edges<>& edges, Id first, Id end) {
  RepeatedBlock block;
  block.first_tensor = graph.tensors.size();
  for (Id node = first; node < end; ++node) {
    for (const Graph::Node& part : parts_of(graph.nodes[node])) {
      for (const Id tensor : part.writes) {
        block.first_tensor = std::min(block.first_tensor, tensor);
        block.end_tensor = std::max(block.end_tensor, tensor + 1);
      }
      if (!part.writes.empty()) block.output = part.writes.front();
    }
  }
  if (block.output == no_id) return RepeatedBlock();
  while (block.first_tensor > 0 && graph.tensors[block.first_tensor - 1].resident &&
         contains(graph.nodes[first].reads, block.first_tensor - 1))
    --block.first_tensor;
  for (Id tensor = block.first_tensor; tensor < block.end_tensor; ++tensor) {
    const Id writer = edges.writers[tensor];
    if (writer != no_id && (writer < first || writer >= end)) return {};
  }
  block.input = carried_input(graph, block, first, end);
  return block;
}

ROOFLINE_LAZY class Unroller {
 public:
  explicit Unroller(const Graph& valid) : given_(valid), edges_(valid) {
    result_.graph.tensors = valid.tensors;
    result_.graph.micro_batches = valid.micro_batches;
    result_.last_runs.resize(valid.tensors.size());
    std::iota(result_.last_runs.begin(), result_.last_runs.end(), Id{0});
    result_.tensor_sources = result_.last_runs;
  }

  Result<Unrolled<>> run() && {
    const std::vector<Graph::Node>& nodes = given_.nodes;
    const auto is_derived = [](const Graph::Node& node) { return node.pass != Graph::Pass::forward || node.forward; };
    const bool has_other_passes = std::any_of(nodes.begin(), nodes.end(), is_derived);
    for (Id first = 0, end = 0; first < nodes.size(); first = end) {
      const double count = nodes[first].listed.count;
      while (end < nodes.size() && nodes[end].listed.count == count) ++end;
      if (!is_repeated(nodes[first])) {
        append(first, end);
        continue;
      }
      if (count * static_cast<double>(end - first) + static_cast<double>(result_.graph.nodes.size()) > most_nodes)
        return node_error(given_, first, "its block would unroll to over a million ops");
      const std::optional<RepeatedBlock> block = block_among(given_, edges_, first, end);
      if (!block || has_other_passes)
        return node_error(given_, first,
                          "its count does not say which tensors repeat; repeat the forward block instead");
      repeat(*block, first, end);
    }
    follow_bases(given_.tensors.size());
    return std::move(result_);
  }

 private:
  /// What is declared after a block shows its last run.
  void follow_bases(Id end) {
    for (; followed_ < end; ++followed_) {
      std::optional<Id>& base = result_.graph.tensors[followed_].base;
      if (base) base = result_.last_runs[*base];
    }
  }

  void append(Id first, Id end) {
    for (Id id = first; id < end; ++id) {
      Graph::Node node = given_.nodes[id];
      change_reads(node, [&](Id tensor) { return result_.last_runs[tensor]; });
      if (is_repeated(node)) {
        node.listed.count = 1;
        for (Graph::Node& part : node.parts) part.listed.count = 1;
      }
      result_.graph.nodes.push_back(std::move(node));
      result_.node_sources.push_back(id);
    }
  }

  void repeat(RepeatedBlock block, Id first, Id end) {
    Graph& graph = result_.graph;
    follow_bases(block.end_tensor);
    block.first_node = graph.nodes.size();
    if (block.input != no_id) block.input = result_.last_runs[block.input];
    append(first, end);
    Id output = block.output;
    for (std::int64_t run = 1; real(run) < given_.nodes[first].listed.count; ++run) {
      for (Id tensor = block.first_tensor; tensor < block.end_tensor; ++tensor) {
        result_.last_runs[tensor] = result_.tensor_sources.size();
        result_.tensor_sources.push_back(tensor);
      }
      for (Id node = first; node < end; ++node) result_.node_sources.push_back(node);
      output = append_run(graph, block, end - first, output, run);
    }
  }

  const Graph& given_;
  Edges<> edges_;
  Unrolled<> result_;
  Id followed_ = 0;
};

/// Checks the graph, and unrolls it.
ROOFLINE_LAZY Result<Unrolled<>> unrolled(const Graph& graph) {
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  return Unroller<>(graph).run();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
