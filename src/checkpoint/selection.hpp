#pragma once

// Chooses checkpoints along the forward pass by dynamic programming.
//
// The backward pass undoes the forward pass in reverse, so what a checkpoint frees is free during all later calls, in
// both passes. The state at a point of the forward pass is therefore the bytes that are freed before it. Each way to
// checkpoint a call is evaluated on its own, so the peak of several is an estimate: it is off where they share tensors.
// What all layers read, such as a mask, is charged to none, so that the estimate errs low and hides no choice that
// fits.

#include "checkpoint/priced_step.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// One way to checkpoint a region.
struct Way {
  Id region = 0;
  KeptOps kept;
  Effort effort;  ///< of all its calls
  Bytes freed;
  bool is_whole_block = false;  ///< it keeps nothing of a module that has a matrix product, as is usual by hand
};

class Selection {
 public:
  struct Goal {
    Bytes peak;
    Seconds for_each_flop;  ///< see `Effort::cost`
    bool whole_blocks_only = false;
  };

  struct Choice {
    std::vector<Id> ways;  ///< one for each call that is checkpointed
    Bytes estimated_peak;
  };

  explicit Selection(const PricedStep& priced);

  /// Nothing if no choice is estimated to reach the goal.
  [[nodiscard]] std::optional<Choice> cheapest(const Goal& goal) const { return best(goal, levels_of_memory); }
  [[nodiscard]] Choice with_least_peak(bool whole_blocks_only) const;

  std::vector<Way> ways;  ///< those of a region are neighbours
  Bytes plain_peak;

 private:
  static constexpr std::size_t levels_of_memory = 2048;

  /// Leads from one cut of the forward pass to a later one.
  struct Stretch {
    Id to = 0;
    Id way = no_id;  ///< if it is checkpointed
    Bytes peak{};    ///< in both of its passes, if nothing before it is freed
    Bytes freed{};
    Effort effort{};
  };

  [[nodiscard]] std::optional<Choice> best(const Goal& goal, std::size_t levels) const;

  std::vector<std::vector<Stretch>> stretches_;  ///< from each cut
  Bytes highest_peak_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
