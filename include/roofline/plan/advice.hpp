#pragma once

#include <roofline/hints.hpp>
#include <roofline/plan/layouts.hpp>

namespace roofline {

/// What follows from trying other scenarios than a plan's own.
struct Advice {
  std::int64_t largest_batch = 0;  ///< that fits; 0 if none does
  /// In decode: the least batch at which most of the step is compute-bound; absent if memory runs out first.
  std::optional<std::int64_t> compute_bound_batch{};
  double scaling_efficiency = 1;  ///< each GPU's rate over that of one GPU alone, were its memory no limit
  std::optional<Plan> remedy{};   ///< if the plan does not fit: the cheapest change that does, if there is one
  /// Those that change the scenario have no `ops` or `replacement`, and give the whole step's time, for the
  /// same tokens, and the whole GPU's memory.
  std::vector<Hint> hints{};
};

namespace detail {

class Planner {
 public:
  Planner(const Device& device, const Transformer& model, const Plan& of_plan, const PredictOptions& options)
      : device_(device), m_(model), plan_(of_plan), s_(of_plan.scenario), options_(options) {}

  [[nodiscard]] Advice advice() const {
    Advice advice;
    advice.largest_batch =
        least_that(0, (1 << 24) + 1,
                   [&](std::int64_t batch) { return !fits(device_, m_, with(&Scenario::batch, batch)); }) -
        1;
    if (s_.phase == Phase::decode && advice.largest_batch > 0 && is_compute_bound(advice.largest_batch)) {
      advice.compute_bound_batch =
          least_that(0, advice.largest_batch, [&](std::int64_t batch) { return is_compute_bound(batch); });
    }
    Scenario alone = s_;
    alone.accumulate = std::min<std::int64_t>(s_.accumulate * replicas(s_), 1 << 24);  // the same step
    alone.gpus = alone.tensor_parallel = alone.pipeline_parallel = 1;
    if (const Result<Plan> one = plan(device_, m_, alone, options_))
      advice.scaling_efficiency = plan_.tokens_per_s_per_gpu / one->tokens_per_s_per_gpu;
    if (!plan_.fits) advice.remedy = remedy(advice.largest_batch);
    advice.hints = op_hints();
    add_scenario_hints(advice);
    rank(advice.hints);
    return advice;
  }

 private:
  template <class Member, class Value>
  [[nodiscard]] Scenario with(Member Scenario::*member, Value value) const {
    Scenario changed = s_;
    changed.*member = value;
    return changed;
  }

  [[nodiscard]] bool is_compute_bound(std::int64_t batch) const {
    const Result<Plan> p = plan(device_, m_, with(&Scenario::batch, batch), options_);
    if (!p) return false;
    Per<Bound, Seconds> floors;
    for (const PlannedOp& each : p->ops) floors[each.placement.bound] += each.listed.count * each.placement.floor;
    return floors[Bound::compute] >= floors[Bound::memory];
  }

  /// The same results on the same GPUs come first; then a smaller or quantised run; then more GPUs.
  [[nodiscard]] std::optional<Plan> remedy(std::int64_t largest_batch) const {
    const std::int64_t sequences = sequences_in_a_step(s_);
    const std::vector<Plan> same_gpus = layouts_for(device_, m_, s_, sequences, options_);
    if (!same_gpus.empty()) return same_gpus.front();

    Fastest smaller(device_, m_, options_);
    if (largest_batch > 0) smaller.offer(with(&Scenario::batch, largest_batch));
    const DType narrow = eight_bit_type(device_);
    smaller.offer(with(&Scenario::weight_dtype, narrow));
    smaller.offer(with(&Scenario::kv_dtype, narrow));
    Scenario both = with(&Scenario::kv_dtype, narrow);
    both.weight_dtype = narrow;
    if (!smaller.best) smaller.offer(both);
    if (!smaller.best) smaller.offer(with(&Scenario::weight_dtype, DType::int4));
    if (smaller.best) return smaller.best;

    // Training adds replicas to shard its state among, so its step may grow.
    for (Scenario s = s_; (s.gpus *= 2) <= std::max<std::int64_t>(4096, 8 * s_.gpus);) {
      const std::vector<Plan> more =
          layouts_for(device_, m_, s, s_.phase == Phase::train ? std::lcm(sequences, s.gpus) : sequences, options_);
      if (!more.empty()) return more.front();
    }
    return {};
  }

  /// The kinds that change single ops, where they save at least 0.5% of the step.
  [[nodiscard]] std::vector<Hint> op_hints() const {
    std::vector<ListedOp> list;
    for (const PlannedOp& each : plan_.ops) list.push_back(each.listed);
    const HintOptions options{options_, s_.phase == Phase::train};
    const Adviser adviser(device_, list, options);
    std::vector<Hint> found = fusions(adviser);
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (const std::optional<Hint> hint = pad_to_align(adviser, i)) found.push_back(*hint);
    }
    found = merged(found);
    found.erase(std::remove_if(found.begin(), found.end(),
                               [&](const Hint& hint) { return hint.time_saved() < 0.005 * plan_.time; }),
                found.end());
    return found;
  }

  void offer(Advice& advice, HintKind kind, const Scenario& changed, std::string change, const char* reason) const {
    const Result<Plan> p = plan(device_, m_, changed, options_);
    if (!p || (plan_.fits && !p->fits)) return;
    const Seconds after = p->time * (plan_.tokens / p->tokens);
    if (after >= (1 - clear_saving) * plan_.time) return;
    const auto is_calibrated = [](const PlannedOp& each) { return each.prediction.calibrated; };
    advice.hints.push_back({kind,
                            {},
                            std::move(change),
                            reason,
                            {},
                            plan_.time,
                            after,
                            plan_.memory.total(),
                            p->memory.total(),
                            std::all_of(p->ops.begin(), p->ops.end(), is_calibrated)});
  }

  /// Decode goes to where it turns compute-bound. The others stop at nine tenths of what a batch can gain.
  void offer_larger_batch(Advice& advice) const {
    std::int64_t batch = advice.compute_bound_batch.value_or(advice.largest_batch);
    if (batch <= s_.batch) return;
    const char* limit = advice.compute_bound_batch ? ", where it turns compute-bound"
                                                   : "; it never turns compute-bound, memory runs out first";
    if (s_.phase != Phase::decode) {
      const auto gain = [&](std::int64_t size) {
        const Result<Plan> p = plan(device_, m_, with(&Scenario::batch, size), options_);
        return p ? 1 - plan_.tokens_per_s_per_gpu / p->tokens_per_s_per_gpu : 0;
      };
      const double most = gain(batch);
      batch = least_that(s_.batch, batch, [&](std::int64_t size) { return gain(size) >= 0.9 * most; });
      limit = "";
    }
    offer(advice, HintKind::raise_batch, with(&Scenario::batch, batch), joined("raise the batch to ", batch, limit),
          s_.phase == Phase::train
              ? "more tokens share each step's fixed costs; the step grows, and this is for the same tokens"
              : "more tokens share each pass over the weights; each waits longer, and this is for the same tokens");
  }

  void add_training_hints(Advice& advice) const {
    for (const Recompute less : {Recompute::none, Recompute::selective}) {
      if (less >= s_.recompute || !fits(device_, m_, with(&Scenario::recompute, less))) continue;
      offer(advice, HintKind::recompute_less, with(&Scenario::recompute, less),
            joined("set recompute to ", to_string(less)), "the activations fit");
      break;
    }
    Scenario captured = s_;
    captured.overheads.host_time = {};
    offer(advice, HintKind::cuda_graph, captured, "capture the step in a CUDA graph", "much of it is the host's time");
  }

  void add_scenario_hints(Advice& advice) const {
    const bool is_decode = s_.phase == Phase::decode;
    offer_larger_batch(advice);
    if (s_.phase == Phase::train) add_training_hints(advice);
    if (bits(s_.dtype) == 32) {
      offer(advice, HintKind::lower_precision, with(&Scenario::dtype, half_type(device_)),
            joined("compute in ", to_string(half_type(device_))),
            "the tensor cores are faster, and tensors half the size; check the accuracy");
    }
    const DType narrow = eight_bit_type(device_);
    if (s_.phase != Phase::train && bits(s_.weight_dtype.value_or(s_.dtype)) >= 16) {
      offer(advice, HintKind::quantise_weights, with(&Scenario::weight_dtype, narrow),
            joined("store the weights in ", to_string(narrow)),
            "the GEMMs mostly wait for their weights; check the accuracy");
    }
    if (is_decode && bits(s_.kv_dtype.value_or(DType::bf16)) >= 16) {
      offer(advice, HintKind::quantise_kv_cache, with(&Scenario::kv_dtype, narrow),
            joined("store the KV cache in ", to_string(narrow)),
            "attention mostly waits for the cache; check the accuracy");
    }
    if (s_.eager)
      offer(advice, HintKind::cuda_graph, with(&Scenario::eager, false), "capture the step in a CUDA graph",
            "its kernels take longer to dispatch than to run");
  }

  const Device& device_;
  const Transformer& m_;
  const Plan& plan_;
  const Scenario& s_;
  const PredictOptions& options_;
};

}  // namespace detail

inline Result<Advice> advise(const Device& device, const Transformer& model, const Scenario& scenario = {},
                             const PredictOptions& options = {}) {
  const Result<Plan> given = plan(device, model, scenario, options);
  if (!given) return given.error();
  const Transformer m = *detail::completed(model);
  return detail::Planner(device, m, *given, options).advice();
}

}  // namespace roofline
