#pragma once

#include <map>
#include <memory>
#include <roofline/graph.hpp>
#include <roofline/graph/edges.hpp>

#include "torch/torch_op.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Recorded calls as a graph. Each write to a storage makes a new tensor, and a view is its base.
struct CallGraph {
  Graph graph{};
  // Of each node.
  std::vector<const TorchCall*> calls{};
  std::vector<MappedOp> mapped{};

  std::vector<std::int64_t> storages{};              ///< of each tensor
  std::vector<const TorchCall*> unknown{};           ///< the calls that have no node, as nothing tells their work
  std::vector<std::shared_ptr<TorchCall>> unseen{};  ///< the calls that the recording does not list itself

  [[nodiscard]] std::vector<ListedOp> ops() const;
  [[nodiscard]] bool trains() const {
    return std::ranges::any_of(graph.nodes, [](const auto& node) { return node.pass == Graph::Pass::backward; });
  }
};

/// The calls must outlive the graph. `passes` has one for each.
CallGraph graph_of_calls(const std::vector<TorchCall>& calls, const std::vector<Graph::Pass>& passes,
                         const Device& device);

/// The pass of each call.
std::vector<Graph::Pass> passes_of(const std::vector<TorchCall>& calls);

}  // namespace detail
ROOFLINE_END_NAMESPACE
