#pragma once

// Which results a selective checkpoint keeps. The graph's planner chooses them.

#include "checkpoint/priced_step.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The results of at most `budget` that would take longest to compute again.
KeptOps best_to_keep(const PricedStep& priced, const RecordedStep::Call& call, Bytes budget);

/// Some ways to checkpoint a region that hold less than autograd does. The first keeps nothing.
std::vector<KeptOps> ways_to_keep(const PricedStep& priced, const RecordedStep::Region& region);

}  // namespace detail
ROOFLINE_END_NAMESPACE
