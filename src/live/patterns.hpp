#pragma once

#include <roofline/graph/hint.hpp>

#include "live/call_graph.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Fusions along the recorded edges, in a PyTorch user's words: what they see, where it is, and the call that cures it.
/// They share no op, and those of a model's layers are joined.
std::vector<Hint> pattern_hints(const CallGraph& recorded, const Device& device, const HintOptions& options);

}  // namespace detail
ROOFLINE_END_NAMESPACE
