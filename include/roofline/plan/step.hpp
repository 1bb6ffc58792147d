#pragma once

#include <cmath>
#include <roofline/graph/links.hpp>
#include <roofline/plan/pricing.hpp>
#include <roofline/plan/stages.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// One step, as the slowest stage of the pipeline sees it. The host, the compute and the communication each have their
/// own queue, and each layer is like the last, so the slower of two that run side by side sets their pace.
ROOFLINE_LAZY class Step {
 public:
  Step(const PlanSetup& setup, const PricedPass<>& priced, const std::vector<Stage>& stages)
      : stage(&stages.front()),
        error(priced.error),
        setup_(setup),
        s_(setup.scenario),
        priced_(priced),
        micro_steps_(real(s_.accumulate)) {
    StepLoad slowest;
    Seconds all_stages;
    Seconds time;
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (i == 0 || stages[i] != stages[i - 1]) {
        const StepLoad micro_step = micro_step_on(stages[i]);
        time = micro_step.total();
        if (i == 0 || time > slowest.total()) std::tie(slowest, stage) = std::pair(micro_step, &stages[i]);
      }
      all_stages += time;
    }
    load.add(slowest, micro_steps_);
    if (s_.phase == Phase::train) update_weights();
    if (stages.size() > 1) fill_pipeline(slowest.total(), all_stages);
    if (s_.phase == Phase::train) wait_for_slowest_rank();
  }

  const Stage* stage;             ///< the slowest
  std::vector<BlockOp> step_ops;  ///< those outside the blocks, with their counts for a whole step
  StepLoad load;
  std::optional<Error> error;

 private:
  void add_given_overheads(StepLoad& to) const {
    const Overheads& given = s_.overheads;
    if (is_set(given.copy_traffic))
      to.time[TimeUse::casts_and_copies] += given.copy_traffic * to.traffic / bandwidth(setup_.device, Level::dram);
    if (is_set(given.host_time.value())) to.time[TimeUse::host] += to.launches * given.host_time;
  }

  /// A step with prompts has no CUDA graph, so the host launches each of its ops.
  [[nodiscard]] Seconds engines_time(const StepLoad& kernels) const {
    const StackConstants& fitted = setup_.profile.fitted;
    const Seconds launching = priced_.pass.has_prompts ? kernels.launches * us(fitted.host_us) : Seconds();
    return std::max(launching - kernels.total(), Seconds()) +
           us(fitted.step_us + fitted.sequence_us * real(priced_.pass.sequences));
  }

  /// The host runs ahead, so it shows only as far as it is slower than the GPU.
  [[nodiscard]] StepLoad micro_step_on(const Stage& blocks) const {
    StepLoad sum;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      if (blocks[i] == 0) continue;
      const BlockLoads& loads = priced_.loads[i];
      for (const StepLoad* each : {&loads.forward, &loads.again[s_.recompute], &loads.backward})
        sum.add(*each, blocks[i]);
    }
    if (s_.engine) sum.time[TimeUse::host] = engines_time(sum);
    if (s_.phase != Phase::train) return sum;
    add_given_overheads(sum);
    if (!is_set(s_.overheads.host_time.value()) && !setup_.profile.uses_graphs)
      sum.time[TimeUse::host] = std::max(sum.launches * us(setup_.profile.fitted.host_us) - sum.total(), Seconds());
    return sum;
  }

  void run(BlockOp op, std::optional<Seconds> hidden_behind = {}) {
    if (op.count == 0) return;
    StepLoad once = price_op(setup_, op, error, hidden_behind);
    add_given_overheads(once);
    load.add(once, op.count);
    step_ops.push_back(op);
  }

  /// Each block is one message. `forward` and `backward` are the compute of a micro-step that it can hide behind.
  void exchange(const Replicated& weights, double messages, Seconds forward, Seconds backward) {
    const TrainingTypes types = training_types(setup_);
    const auto message = [&](Bytes all) { return nearest_integer(all.value() / messages); };
    const auto send = [&](std::string_view name, const Op& op, double times, std::optional<Seconds> during) {
      if (work(op) && work(op)->bytes[Level::dram] == Bytes()) return;
      run({name, op, TimeUse::data_parallel, {}, times * messages, weights.rank_stride}, during);
    };
    const std::int64_t gradients = message(weights.held.trained * size_of(types.gradients));
    if (s_.zero == 0)
      return send("gradient all-reduce", AllReduce{weights.ranks, gradients, types.gradients}, 1, backward);
    const double reductions = s_.zero == 1 ? 1 : micro_steps_;
    send("gradient reduce-scatter", ReduceScatter{weights.ranks, gradients, types.gradients}, reductions,
         reductions * backward * (s_.zero == 3 ? 0.6 : 1));
    if (s_.zero == 3) {
      return send("weight all-gather", AllGather{weights.ranks, message(weights.held.bytes), types.weights},
                  2 * micro_steps_, micro_steps_ * (forward + 0.4 * backward));
    }
    send("weight all-gather",
         AllGather{weights.ranks, message(weights.held.trained * size_of(types.weights)), types.weights}, 1,
         setup_.profile.overlaps_update ? std::optional(forward) : std::nullopt);
  }

  /// What the framework does to weights and gradients outside the layers' own ops.
  void copy_weights(const Replicated& weights, double messages) {
    if (is_set(s_.overheads.copy_traffic)) return;
    const TrainingTypes types = training_types(setup_);
    const auto pass_over = [&](std::string_view name, Bytes moved, double times) {
      const std::int64_t elements = nearest_integer(moved / (2 * size_of(types.weights)) / messages);
      if (elements > 0) run({name, Copy{1, elements, types.weights}, TimeUse::casts_and_copies, {}, times * messages});
    };
    const double trained = weights.held.trained;
    const Bytes narrow = trained * size_of(types.weights);
    const Bytes gradients = trained * size_of(types.gradients);
    const bool reduces_each_time = s_.zero >= 2 && weights.ranks > 1;
    if (reduces_each_time && setup_.profile.casts_shards) {
      pass_over("copies of gathered weights", 2 * weights.held.bytes, s_.zero == 3 ? 2 * micro_steps_ : 1);
      pass_over("copies of gradients", narrow + gradients, micro_steps_);
    } else if (!setup_.profile.fuses_accumulation) {
      pass_over("gradient accumulation", narrow + 2 * gradients, micro_steps_ - (narrow == gradients ? 1 : 0));
    }
    if (s_.dtype != types.weights)
      pass_over("casts of weights", 2 * narrow, setup_.profile.casts_shards ? micro_steps_ : 1);
    pass_over("gradient clipping", 3 * gradients / real(s_.zero > 0 ? weights.ranks : 1), 1);
  }

  void update_weights() {
    StepLoad forward;
    StepLoad backward;
    double messages = 0;
    for (std::size_t i = 0; i < stage->size(); ++i) {
      forward.add(priced_.loads[i].forward, (*stage)[i]);
      backward.add(priced_.loads[i].backward, (*stage)[i]);
      backward.add(priced_.loads[i].again[s_.recompute], (*stage)[i]);
      messages += (*stage)[i];
    }
    const std::array<Replicated, 2> weights = weights_on(*stage, priced_.pass, s_);
    const Bytes all = weights[0].held.bytes + weights[1].held.bytes;
    double updated = 0;
    for (const Replicated& each : weights) {
      if (each.held.bytes == Bytes()) continue;
      const double share = weights[1].ranks > 1 ? each.held.bytes / all : 1;
      if (each.ranks > 1) exchange(each, messages, share * forward.compute(), share * backward.compute());
      copy_weights(each, messages);
      updated += each.held.trained / real(s_.zero > 0 ? each.ranks : 1);
    }
    const TrainingTypes types = training_types(setup_);
    run({"optimiser",
         AdamW{nearest_integer(updated), types.gradients, types.moments, types.master_weights, types.weights}});
  }

  /// The first micro-step must pass the other stages before this one starts, and the last one after it ends. With
  /// virtual stages, it passes only a chunk of each.
  void fill_pipeline(Seconds slowest, Seconds all_stages) {
    const Wiring wiring = with_defaults(setup_.device, setup_.options.wiring);
    const Bandwidth link = s_.gpus > wiring.gpus_per_node ? wiring.network.per_device : peer_bandwidth(setup_.device);
    if (!is_known(link) && !error)
      error = fail(ErrorCode::unsupported, "pipeline_parallel: ", setup_.device.id, " has no known link");
    const Seconds hop = (s_.phase == Phase::train ? 2 : 1) *
                        (time_at(priced_.pass.layer_input, copy_share * link) + wiring.network.latency);
    const double stages = real(s_.pipeline_parallel);
    const double chunks = real(s_.virtual_stages);
    if (s_.phase == Phase::decode ||
        s_.phase == Phase::serve) {  // the micro-steps go round and round, so each one more fills one more stage
      load.time[TimeUse::pipeline_transfers] = std::max(micro_steps_, stages) * hop;
      load.time[TimeUse::pipeline_bubble] = std::max(all_stages - micro_steps_ * slowest, Seconds());
      return;
    }
    const double exposed = setup_.profile.overlaps_layers && chunks > 1 ? setup_.profile.fitted.exposed : 1;
    load.time[TimeUse::pipeline_transfers] = (exposed * micro_steps_ * chunks + stages - 2) * hop;
    // Interleaving needs a micro-step for each stage.
    load.time[TimeUse::pipeline_bubble] =
        std::max((all_stages - slowest) / chunks, all_stages - micro_steps_ * slowest);
  }

  /// Each step ends when the slowest node has finished, and the slowest of more nodes is slower.
  void wait_for_slowest_rank() {
    const double nodes = real(s_.gpus) / with_defaults(setup_.device, setup_.options.wiring).gpus_per_node;
    if (nodes > 1 && replicas(s_) > 1)
      load.time[TimeUse::data_parallel] += setup_.profile.fitted.skew * std::log2(nodes) * load.total();
  }

  const PlanSetup& setup_;
  const Scenario& s_;
  const PricedPass<>& priced_;
  double micro_steps_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
