#pragma once

// Changes to a PyTorch program that an expert looks for first. Each is one hint for the whole program.

#include <roofline/hints/priced_list.hpp>

#include "live/call_graph.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// `list` has the graph's ops.
std::vector<Hint> expert_hints(const CallGraph& recorded, const Edges<>& edges, const PricedList<>& list);

}  // namespace detail
ROOFLINE_END_NAMESPACE
