#pragma once

#include <roofline/decisions.hpp>
#include <roofline/plan/forward_pass.hpp>

namespace roofline {

/// What a step's time is spent on. `data_parallel` is the part that is not hidden behind the ops.
enum class TimeUse { ops, tensor_parallel, pipeline_transfers, pipeline_bubble, data_parallel, casts_and_copies, host };

template <>
struct detail::Names<TimeUse> {
  static constexpr auto list = name_list("ops", "tensor_parallel", "pipeline_transfers", "pipeline_bubble",
                                         "data_parallel", "casts_and_copies", "host");
};

/// An op of one GPU in the slowest stage. Its count is for a whole step.
struct PlannedOp {
  ListedOp listed{};
  Placement placement{};
  Prediction prediction{};
  Seconds time{};  ///< what it adds to the step: count x predicted, less what is hidden
};

namespace detail {

/// Builds up one step of the last pipeline stage, which is the slowest as it has the head.
class Step {
 public:
  Step(const Device& device, const Transformer& model, const Scenario& scenario, const ForwardPass& pass,
       const PredictOptions& options)
      : device_(device),
        m_(model),
        s_(scenario),
        pass_(pass),
        options_(options),
        wiring_(with_defaults(device, options.wiring)) {
    ops.reserve(3 * pass.ops.size() + 3);
    for (const ForwardOp& each : pass.ops) run_pass(each, each.op, "");
    const Seconds forward = spent[TimeUse::ops];
    if (s_.phase == Phase::train) {
      std::for_each(pass.ops.begin(), pass.ops.end(), [&](const ForwardOp& each) { run_again(each); });
      std::for_each(pass.ops.rbegin(), pass.ops.rend(), [&](const ForwardOp& each) { run_backward(each); });
      reduce_gradients(forward, spent[TimeUse::ops] - forward);
      update_weights();
      spent[TimeUse::casts_and_copies] = copy_time(traffic);
      for (const PlannedOp& each : ops) spent[TimeUse::host] += each.listed.count * s_.overheads.host_time;
    }
    if (s_.pipeline_parallel > 1) fill_pipeline();
  }

  std::vector<PlannedOp> ops;
  Per<TimeUse, Seconds> spent;
  Bytes traffic;  ///< unavoidable, of all but the collectives
  std::optional<Error> error;

 private:
  [[nodiscard]] Seconds copy_time(Bytes of_traffic) const {
    return s_.overheads.copy_traffic * of_traffic / bandwidth(device_, Level::dram);
  }

  /// Null if the op cannot run.
  PlannedOp* add(std::string name, const Op& op, double count, const Wiring& wiring) {
    const Timing timing = s_.phase == Phase::train ? Timing::kernel : s_.eager ? Timing::eager : Timing::graph;
    const Result<Placement> placement = place_op(device_, wiring, op, Cache::cold);
    if (!placement) {
      if (!error) error = fail(placement.error().code, name, ": ", placement.error().message);
      return nullptr;
    }
    const Prediction prediction = *predict_op(device_, wiring, op, Conditions{timing}, options_.calibration);
    ListedOp listed{op, std::move(name), count, {timing}};
    return &ops.emplace_back(PlannedOp{std::move(listed), *placement, prediction, count * prediction.time});
  }

  void run_pass(const ForwardOp& from, const Op& op, std::string_view suffix) {
    if (from.part == Part::embedding && s_.pipeline_parallel > 1) return;
    const double count = real(s_.accumulate) * from.count * (from.part == Part::layers ? stage_share(m_, s_) : 1);
    const PlannedOp* planned = add(std::string(from.name).append(suffix), op, count, wiring_);
    if (planned == nullptr) return;
    const bool is_collective = planned->placement.bound == Bound::link;
    const Bytes bytes = is_collective ? Bytes() : count * planned->placement.bytes;
    spent[is_collective ? TimeUse::tensor_parallel : TimeUse::ops] += planned->time;
    traffic += bytes;
    if (from.part != Part::layers) return;
    in_layers_ += planned->time;
    if (s_.phase == Phase::train) in_layers_ += count * s_.overheads.host_time + copy_time(bytes);
  }

  void run_again(const ForwardOp& each) {
    const bool is_dropped = s_.recompute == Recompute::full
                                ? each.part == Part::layers
                                : s_.recompute == Recompute::selective && each.is_cheap_to_redo;
    if (is_dropped) run_pass(each, each.op, ", again");
  }

  /// The gradient of a sum is the sum of two gradients, so a residual costs the same both ways.
  void run_backward(const ForwardOp& each) {
    Op op = each.op;
    visit_op(op, [&](auto& fields) {
      using T = std::decay_t<decltype(fields)>;
      if constexpr (!std::is_same_v<T, Work> && !std::is_same_v<T, Add>) fields.backward = !fields.backward;
    });
    run_pass(each, op, ", backward");
  }

  /// Ranks fill a node by tensor-parallel group first, then by replica. Each layer is one message.
  void reduce_gradients(Seconds forward, Seconds backward) {
    const std::int64_t ranks = replicas(s_);
    if (ranks == 1) return;
    Wiring wiring = wiring_;
    wiring.gpus_per_node = static_cast<int>(std::max<std::int64_t>(wiring.gpus_per_node / s_.tensor_parallel, 1));
    const double messages = stage_share(m_, s_) * real(m_.layers) + 1;
    const std::int64_t bytes = whole(stage_weights(pass_, m_, s_, Part::head).weights.value() / messages);
    const DType dtype = base_dtype(device_, s_.dtype);
    const double micro_steps = real(s_.accumulate);
    // `during` is the work that it can hide behind.
    const auto exchange = [&](const char* name, const Op& op, double times, Seconds during) {
      PlannedOp* planned = add(name, op, times * messages, wiring);
      if (planned == nullptr) return;
      planned->time = std::max(s_.overheads.exposed_communication * planned->time, planned->time - during);
      spent[TimeUse::data_parallel] += planned->time;
    };
    if (s_.zero == 0) return exchange("gradient all-reduce", AllReduce{ranks, bytes, dtype}, 1, backward / micro_steps);
    const ReduceScatter reduce{ranks, bytes, dtype};
    const AllGather gather{ranks, bytes, dtype};
    if (s_.zero == 3) {
      exchange("gradient reduce-scatter", reduce, micro_steps, backward / 2);
      return exchange("weight all-gather", gather, 2 * micro_steps, forward + backward / 2);
    }
    exchange("gradient reduce-scatter", reduce, s_.zero == 2 ? micro_steps : 1,
             s_.zero == 2 ? backward : backward / micro_steps);
    exchange("weight all-gather", gather, 1, forward / micro_steps);
  }

  void update_weights() {
    AdamW op{whole(stage_weights(pass_, m_, s_, Part::head).parameters / (s_.zero > 0 ? real(replicas(s_)) : 1))};
    op.dtype = base_dtype(device_, s_.dtype);
    op.master_weights = bits(op.dtype) == 16;
    if (const PlannedOp* planned = add("optimiser", op, 1, wiring_)) {
      spent[TimeUse::ops] += planned->time;
      traffic += planned->placement.bytes;
    }
  }

  /// The first micro-step must pass the other stages before this one starts, and the last one after it ends.
  void fill_pipeline() {
    const bool crosses_nodes = s_.gpus > wiring_.gpus_per_node;
    const Bandwidth link = crosses_nodes ? wiring_.network.per_device : peer_bandwidth(device_);
    if (!is_known(link) && !error)
      error = fail(ErrorCode::unsupported, "pipeline_parallel: ", device_.id, " has no known link");
    const Seconds hop =
        (s_.phase == Phase::train ? 2 : 1) * (time_at(pass_.layer_input, copy_share * link) + wiring_.network.latency);
    const double micro_steps = real(s_.accumulate);
    const double other_stages = 1 / stage_share(m_, s_) - 1;
    // In decode the micro-steps go round and round, so each one more fills one more stage.
    const bool circles = s_.phase == Phase::decode;
    const double stages = real(s_.pipeline_parallel);
    spent[TimeUse::pipeline_transfers] = (circles ? std::max(micro_steps, stages) : micro_steps + stages - 2) * hop;
    spent[TimeUse::pipeline_bubble] =
        std::max(other_stages - (circles ? micro_steps - 1 : 0), 0.0) * in_layers_ / micro_steps;
  }

  const Device& device_;
  const Transformer& m_;
  const Scenario& s_;
  const ForwardPass& pass_;
  const PredictOptions& options_;
  Wiring wiring_;
  Seconds in_layers_;
};

}  // namespace detail
}  // namespace roofline
