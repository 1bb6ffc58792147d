#pragma once

#include <map>
#include <roofline/graph.hpp>
#include <roofline/graph/edges.hpp>

#include "torch/torch_op.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Recorded calls as a graph. Each write to a storage makes a new tensor, and a view is its base.
struct CallGraph {
  /// The call must outlive this object.
  void add(const TorchCall& call, const MappedOp& op, Graph::Pass pass);

  Graph graph;
  // Of each node.
  std::vector<const TorchCall*> calls;
  std::vector<MappedOp> mapped;
  std::vector<std::int64_t> storages;  ///< of each tensor

 private:
  std::vector<Id> tensors_in(const std::vector<TorchArgument>& arguments, bool are_written);

  std::map<std::int64_t, Id> latest_by_storage_;
};

/// The pass of each call.
std::vector<Graph::Pass> passes_of(const std::vector<TorchCall>& calls);

}  // namespace detail
ROOFLINE_END_NAMESPACE
