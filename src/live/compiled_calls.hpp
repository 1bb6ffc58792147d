#pragma once

#include "live/call_graph.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct CompiledCalls {
  CallGraph kernels;
  std::vector<std::vector<Id>> sources;  ///< for each kernel, the eager nodes that it runs
  std::vector<bool> is_changed;          ///< for each kernel
};

/// What torch.compile makes of recorded calls. They must outlive the result.
CompiledCalls compile_calls(const CallGraph& eager);

/// For each node: the earlier one that made the same cast of the same tensor, or `no_id`.
std::vector<Id> earlier_casts(const CallGraph& recorded);

}  // namespace detail
ROOFLINE_END_NAMESPACE
