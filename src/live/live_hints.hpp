#pragma once

#include <roofline/hints.hpp>

#include "live/call_graph.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What the host needs to launch these calls one by one, if each takes it no longer than the smallest op does.
Seconds time_to_launch(const CallGraph& calls, const Device& device, const PredictOptions& options);

/// The graph's hints in a PyTorch user's words: what they see, where it is, and the call that cures it. Those of a
/// model's layers are joined.
std::vector<Hint> live_hints(const CallGraph& recorded, const Device& device, const HintOptions& options,
                             bool is_compiled);

}  // namespace detail
ROOFLINE_END_NAMESPACE
