#pragma once

// What PyTorch's checkpoints do to a recorded step, as a flow for the graph's evaluator.
//
// A checkpoint holds its inputs in place of what autograd would save. When the backward pass first needs one of those
// tensors, it runs its ops again up to the last one that saves any, whether their results are needed or not. A
// selective checkpoint skips the ops whose results it has kept.

#include <set>

#include "checkpoint/recorded_step.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Ops, in rising order, each counted from the first of its call.
using KeptOps = std::vector<Id>;

struct Checkpoint {
  const RecordedStep::Call* call;
  const KeptOps* kept;
};

/// A price for each FLOP at which time only breaks ties.
inline constexpr Seconds products_first(1e-3);

struct Effort {
  Seconds time{};
  Flops matmul_flops{};

  /// What a search minimises, if it charges this much more for each matrix FLOP.
  [[nodiscard]] Seconds cost(Seconds for_each_flop) const { return time + matmul_flops.value() * for_each_flop; }

  Effort& operator+=(const Effort& other) {
    time += other.time;
    matmul_flops += other.matmul_flops;
    return *this;
  }
};

/// The memory of a step with some checkpoints.
struct MemoryProfile {
  /// While these ops run, or the repeats in front of them.
  [[nodiscard]] Bytes most_between(Id first_op, Id end_op) const;

  std::vector<Bytes> held;  ///< while each op runs, or the repeats in front of it
  Bytes peak;
};

class PricedStep {
 public:
  /// Both must outlive this object.
  PricedStep(const RecordedStep& recorded, const ReportOptions& options);

  /// The end of the ops that a checkpoint around this call would run again.
  [[nodiscard]] Id end_of_repeats(const RecordedStep::Call& call) const;
  /// The op in front of which it would do so; absent if the backward pass needs nothing of the call.
  [[nodiscard]] std::optional<Id> moment_of_repeats(const RecordedStep::Call& call) const;
  /// The ops that it would not skip.
  [[nodiscard]] std::vector<Id> repeated_ops(const Checkpoint& checkpoint) const;
  [[nodiscard]] Effort effort_of(const Checkpoint& checkpoint) const;

  /// The storages that the call makes and autograd saves, each once.
  [[nodiscard]] std::vector<Id> own_saves(const RecordedStep::Call& call) const;
  [[nodiscard]] Bytes size_of(const std::vector<Id>& storages) const;

  /// The checkpoints must not overlap.
  [[nodiscard]] MemoryProfile memory_with(const std::vector<Checkpoint>& checkpoints) const;

  const RecordedStep& step;
  const ReportOptions& on;
  std::vector<Effort> efforts;           ///< of each op
  std::vector<std::vector<Id>> results;  ///< the storages that each op makes
  Effort total;
  std::set<std::string> uncounted;  ///< the ops whose time is a lower bound
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
