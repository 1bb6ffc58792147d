#pragma once

// What the functions of graph.hpp take and give.

#include <roofline/graph/building.hpp>
#include <roofline/graph/choice.hpp>
#include <roofline/graph/hint.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// The options of the AdamW update.
struct WeightUpdate {
  DType state_dtype = DType::fp32;  ///< of the two moments
  bool master_weights = false;      ///< keep an fp32 copy of each weight that has under 32 bits
};

struct DataParallel {
  std::int64_t ranks = 1;
  int zero = 0;            ///< 1 shards the optimiser's state, 2 the gradients too, and 3 the weights too
  Bytes bucket = mib(25);  ///< a collective is launched once it has this much; the default is PyTorch's
};

/// Hints that share no op, and the step with all of them taken.
struct HintSet {
  std::vector<Hint> hints{};
  Graph graph{};
  Seconds time_before{};  ///< of the whole step
  Seconds time_after{};
  Bytes peak_before{};
  Bytes peak_after{};
};

struct MemoryOptions {
  PredictOptions predict{};
  bool may_offload = true;
};

struct MemoryPlan {
  std::vector<Treatment> treatments{};  ///< for each tensor of the given graph
  Graph graph{};                        ///< with the recomputed ops and the copies
  Seconds time{};
  Bytes peak{};
};

struct StepOptions {
  std::optional<Bytes> budget{};  ///< by default the device's memory
  bool may_offload = true;
  bool may_change_results = false;                    ///< as in `HintOptions`
  std::optional<std::vector<std::string>> kernels{};  ///< as in `HintOptions`
  PredictOptions predict{};
};

struct StepPlan {
  /// In the order in which to apply them, as a later one may fuse what an earlier one changed. One that only changes
  /// recomputed ops has `origins` and no `ops`.
  std::vector<Hint> hints{};
  std::vector<Treatment> treatments{};  ///< for each tensor of the given graph, and then for the results of any casts
  Graph graph{};                        ///< with all of the changes
  Seconds time{};
  Bytes peak{};
};

struct PartitionOptions {
  PredictOptions predict{};
  std::int64_t micro_batches = 1;  ///< runs of the graph that follow each other through a pipeline
  bool may_recompute = true;
};

struct Partition {
  std::vector<std::size_t> devices{};   ///< for each node, a position among the given devices
  Seconds time{};                       ///< of all micro-batches
  Seconds transfer_time{};              ///< of one micro-batch, hidden or not
  std::vector<Bytes> peaks{};           ///< of each device
  std::vector<Treatment> treatments{};  ///< for each tensor of the given graph
  Graph graph{};                        ///< with the devices, the micro-batches and the recomputed ops
};

ROOFLINE_END_NAMESPACE
