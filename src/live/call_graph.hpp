#pragma once

#include <map>
#include <roofline/graph/building.hpp>
#include <roofline/pytorch.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Recorded calls as a graph. Each write to a storage makes a new tensor, and a view is its base.
struct CallGraph {
  /// The call must outlive this object.
  void add(const TorchCall& call, const Op& op);

  Graph graph;
  std::vector<const TorchCall*> calls;  ///< of each node
  std::vector<double> elements;         ///< of each tensor

 private:
  std::vector<Id> tensors_in(const std::vector<TorchArgument>& arguments, bool are_written);

  std::map<std::int64_t, Id> latest_by_storage_;
  Graph::Pass pass_ = Graph::Pass::forward;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
