#pragma once

// Fits a recorded step in a budget of memory with PyTorch's checkpoints.

#include "checkpoint/selection.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct CheckpointPlan {
  std::vector<Way> ways;  ///< in the order of the forward pass
  Effort repeated;
  Bytes peak;
  Bytes plain_peak;
};

/// The fastest plan that is found among those that repeat no more matrix FLOPs than checkpoints of whole blocks need.
/// It refuses a budget that no plan reaches.
CheckpointPlan plan_checkpoints(const PricedStep& priced, Bytes budget);

Report report_on(const PricedStep& priced, const CheckpointPlan& plan);

}  // namespace detail
ROOFLINE_END_NAMESPACE
