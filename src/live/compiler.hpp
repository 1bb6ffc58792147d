#pragma once

#include <roofline/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct CompiledKernel {
  std::vector<Id> nodes{};  ///< that it runs, in their order; a cheap one may be repeated in later kernels
  std::vector<Id> reads{};
  std::vector<Id> writes{};
  std::optional<Work> work{};  ///< absent for a node that stays as it is
};

/// The kernels that torch.compile makes of a graph of single calls, in the order in which they run.
std::vector<CompiledKernel> compiled_kernels(const Graph& graph);

}  // namespace detail
ROOFLINE_END_NAMESPACE
