#pragma once

// Predicts the ops of a pass, and sums them for each block.

#include <roofline/graph/predictor.hpp>
#include <roofline/plan/forward_pass.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What some ops add to a step.
struct StepLoad {
  Per<TimeUse, Seconds> time{};
  double launches = 0;
  Bytes traffic{};  ///< unavoidable, of all but the collectives and the casts

  void add(const StepLoad& other, double count) {
    for (const TimeUse use : all<TimeUse>()) time[use] += count * other.time[use];
    launches += count * other.launches;
    traffic += count * other.traffic;
  }
  [[nodiscard]] Seconds compute() const { return time[TimeUse::ops] + time[TimeUse::casts_and_copies]; }
  [[nodiscard]] Seconds total() const {
    Seconds sum;
    for (const TimeUse use : all<TimeUse>()) sum += time[use];
    return sum;
  }
};

/// Ranks fill a node by tensor-parallel group first. The host is a usual one, unless the user has timed their own.
ROOFLINE_LAZY Wiring wiring_for(const PlanSetup& setup, std::int64_t rank_stride) {
  Wiring wiring = with_defaults(setup.device, setup.options.wiring);
  wiring.gpus_per_node = static_cast<int>(std::max<std::int64_t>(wiring.gpus_per_node / rank_stride, 1));
  if (CalibrationAccess::own(setup.options.calibration).empty()) wiring.host = Host::usual;
  return wiring;
}

ROOFLINE_LAZY Conditions conditions_for(const Scenario& s, const BlockOp& op) {
  Conditions conditions{s.phase == Phase::train ? Timing::kernel : s.eager ? Timing::eager : Timing::graph};
  conditions.library = op.library;
  conditions.epilogue = op.is_epilogue;
  return conditions;
}

ROOFLINE_LAZY double factor_on(const BlockOp& op, const StackConstants& fitted) {
  if (op.use != TimeUse::ops && op.use != TimeUse::casts_and_copies) return 1;
  const Sort sort = tensors_of(op.op).sort;
  if (sort == Sort::product || sort == Sort::experts) return fitted.kernel_factor;
  return fitted.kernel_factor * (sort == Sort::attention ? fitted.attention_factor : fitted.rowwise_factor);
}

/// Predicts the op, and returns the load of one run. `hidden_behind` is the compute that it runs beside, if any.
ROOFLINE_LAZY StepLoad price_op(const PlanSetup& setup, BlockOp& op, std::optional<Error>& error,
                                std::optional<Seconds> hidden_behind = {}) {
  const Result<Prediction> prediction = predict_op(setup.device, wiring_for(setup, op.rank_stride), op.op,
                                                   conditions_for(setup.scenario, op), setup.options.calibration);
  if (!prediction) {
    if (!error) error = fail(prediction.error().code, op.name, ": ", prediction.error().message);
    return {};
  }
  const StackConstants& fitted = setup.profile.fitted;
  const double given = setup.scenario.overheads.exposed_communication;
  const double exposed = op.use == TimeUse::data_parallel && is_set(given) ? given : fitted.exposed;
  op.prediction = *prediction;
  const Bytes traffic = work(op.op)->bytes[Level::dram];
  const Seconds least = std::min(prediction->time, traffic / bandwidth(setup.device, Level::dram));
  op.time = std::max(prediction->time * factor_on(op, fitted), least);
  if (hidden_behind) op.time = std::max(exposed * op.time, op.time - *hidden_behind / op.count);
  StepLoad load{{}, op.is_epilogue ? 0.0 : 1.0, op.use == TimeUse::ops ? traffic : Bytes()};
  load.time[op.use] = op.time;
  return load;
}

struct BlockLoads {
  StepLoad forward{};
  StepLoad backward{};
  Per<Recompute, StepLoad> again{};
};

/// A pass with the times of its ops. `error` is set if one of them cannot run.
ROOFLINE_LAZY class PricedPass {
 public:
  PricedPass(const PlanSetup& setup, ForwardPass unpriced, bool is_halved = false)
      : pass(std::move(unpriced)), loads(pass.blocks.size()), is_halved_(is_halved) {
    for (std::size_t i = 0; i < loads.size(); ++i) {
      price_all(setup, pass.blocks[i].forward, [&](const BlockOp& op, const StepLoad& load) {
        loads[i].forward.add(load, op.count);
        if (!pass.is_layer(i) || setup.scenario.phase != Phase::train) return;
        for (const Recompute recompute : all<Recompute>())
          loads[i].again[recompute].add(load, op.count * op.redo.share(recompute));
      });
      price_all(setup, pass.blocks[i].backward,
                [&](const BlockOp& op, const StepLoad& load) { loads[i].backward.add(load, op.count); });
    }
  }

  ForwardPass pass;
  std::vector<BlockLoads> loads;
  std::optional<Error> error;

 private:
  /// A ring's keys travel beside their attention, which follows them in the list. Other traffic within a layer and a
  /// node can hide behind the compute since the last.
  template <class Use>
  void price_all(const PlanSetup& setup, std::vector<BlockOp>& ops, const Use& use) {
    const int node = wiring_for(setup, 1).gpus_per_node;
    Seconds compute;
    for (BlockOp& op : ops) {
      if (op.use == TimeUse::context_parallel) continue;
      const std::int64_t span =
          op.use == TimeUse::tensor_parallel ? setup.scenario.tensor_parallel : expert_group(setup.scenario);
      const bool hides_in_node = setup.profile.overlaps_layers && span <= node;
      const bool hides = op.use == TimeUse::expert_parallel ? hides_in_node || is_halved_
                                                            : op.use == TimeUse::tensor_parallel && hides_in_node;
      const StepLoad load =
          price_op(setup, op, error, hides ? std::optional(std::exchange(compute, {})) : std::nullopt);
      compute += op.count * load.compute();
      use(op, load);
    }
    for (std::size_t i = 0; i < ops.size(); ++i) {
      if (ops[i].use == TimeUse::context_parallel)
        use(ops[i], price_op(setup, ops[i], error, ops[i + 1].count * ops[i + 1].time));
    }
  }

  bool is_halved_;
};

/// Where tokens travel to their experts, a server runs the batch as two halves if that is faster. Each half reads the
/// weights, but its all-to-alls hide behind the other's compute.
ROOFLINE_LAZY PricedPass<> priced_pass(const PlanSetup& setup, const std::vector<Sequences>& batch) {
  const Scenario& s = setup.scenario;
  PricedPass whole(setup, forward_pass(setup, batch));
  if (s.phase == Phase::train || !setup.profile.overlaps_halves || !RoutedExperts<>::exchanges_tokens(s)) return whole;
  std::vector<Sequences> half = batch;
  for (Sequences& each : half) {
    std::int64_t& size = each.count > 1 ? each.count : each.new_tokens;
    size = ceil_div(size, 2);
  }
  ForwardPass pass = whole.pass;
  const ForwardPass of_half = forward_pass(setup, half);
  for (std::size_t i = 1; pass.is_layer(i); ++i) {
    pass.blocks[i].forward = of_half.blocks[i].forward;
    for (BlockOp& op : pass.blocks[i].forward) op.count *= 2;
  }
  PricedPass halved(setup, std::move(pass), true);
  Seconds gain;
  for (const std::size_t kind : setup.model.order)
    gain += whole.loads[1 + kind].forward.total() - halved.loads[1 + kind].forward.total();
  return gain > Seconds() ? std::move(halved) : std::move(whole);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
