#pragma once

#include <roofline/hints/lists.hpp>
#include <roofline/plan/remedy.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class ScenarioTrials {
 public:
  ScenarioTrials(const PlanSubject<>& subject, const Plan& of_plan)
      : subject_(subject), device_(subject.device), plan_(of_plan), s_(of_plan.scenario) {
    s_.global_batch = 0;  // so that the batch can change
  }

  [[nodiscard]] Advice advice() const {
    Advice advice;
    advice.largest_batch = largest_batch(subject_, s_, 1);
    if (s_.phase == Phase::decode && advice.largest_batch > 0 && is_compute_bound(advice.largest_batch)) {
      advice.compute_bound_batch =
          least_that(0, advice.largest_batch, [&](std::int64_t batch) { return is_compute_bound(batch); });
    }
    Scenario alone = s_;
    if (s_.phase == Phase::serve) {
      alone.concurrency = ceil_div(s_.concurrency, replicas(s_));  // the requests of one replica
    } else {
      alone.accumulate = std::min<std::int64_t>(s_.accumulate * replicas(s_), 1 << 24);  // the same step
    }
    alone.gpus = alone.tensor_parallel = alone.pipeline_parallel = 1;
    alone.expert_parallel = alone.context_parallel = alone.virtual_stages = 1;
    if (const Result<Plan> one = subject_.plan(alone))
      advice.scaling_efficiency = plan_.tokens_per_s_per_gpu / one->tokens_per_s_per_gpu;
    advice.hints = op_hints();
    add_scenario_hints(advice);
    if (runs_eager_kernels()) leave_fusions_to_the_compiler(advice.hints);
    rank(advice.hints);
    return advice;
  }

 private:
  static constexpr double least_share_of_step = 0.005;

  template <class Member, class Value>
  [[nodiscard]] Scenario with(Member Scenario::*member, Value value) const {
    Scenario changed = s_;
    changed.*member = value;
    return changed;
  }

  [[nodiscard]] bool runs_eager_kernels() const { return !profile_for(device_, s_).fuses; }

  /// Compiling stands for each of the fusions that it makes, and names the known ones. If it is no hint, as where the
  /// step waits for communication, then they would save nothing either.
  static void leave_fusions_to_the_compiler(std::vector<Hint>& hints) {
    const auto is_part = [](const Hint& hint) { return hint.kind == HintKind::fuse && !hint.ops.empty(); };
    const auto whole = std::find_if(hints.begin(), hints.end(),
                                    [&](const Hint& hint) { return hint.kind == HintKind::fuse && !is_part(hint); });
    std::string names;
    for (const Pattern& pattern : eager_patterns) {
      const auto names_it = [&](const Hint& hint) {
        return is_part(hint) && hint.change.find(pattern.name) != std::string::npos;
      };
      if (names.find(pattern.name) == std::string::npos && std::any_of(hints.begin(), hints.end(), names_it))
        names += joined(names.empty() ? " to fuse " : ", ", pattern.name);
    }
    if (whole != hints.end()) whole->change += names;
    hints.erase(std::remove_if(hints.begin(), hints.end(), is_part), hints.end());
  }

  [[nodiscard]] bool is_compute_bound(std::int64_t batch) const {
    const Result<Plan> p = subject_.plan(with(&Scenario::batch, batch));
    if (!p) return false;
    Per<Bound, Seconds> floors;
    for (const PlannedOp& each : p->ops) floors[each.placement.bound] += each.listed.count * each.placement.floor;
    return floors[Bound::compute] >= floors[Bound::memory];
  }

  /// Fusions and padding, found on the plan's own list so that `roofline ops` finds the same there.
  [[nodiscard]] std::vector<Hint> op_hints() const {
    std::vector<ListedOp> list;
    Graph graph;
    for (const PlannedOp& each : plan_.ops) {
      list.push_back(each.listed);
      append_row(graph, each.listed, each.inputs);
    }
    const HintOptions options{subject_.options};
    const PricedList priced(device_, list, options);
    std::vector<Hint> found = joinings_in(graph, Edges<>(graph), priced).best();
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (const std::optional<Hint> hint = pad_to_align(priced, i)) found.push_back(*hint);
    }
    found = merged(found);
    const auto is_slight = [&](const Hint& hint) { return hint.time_saved() < least_share_of_step * plan_.time; };
    found.erase(std::remove_if(found.begin(), found.end(), is_slight), found.end());
    return found;
  }

  [[nodiscard]] double share_of_new_kernels(const Plan& changed) const {
    Seconds time;
    for (const PlannedOp& each : changed.ops) {
      const auto is_same = [&](const PlannedOp& old) { return old.listed.op == each.listed.op; };
      if (std::none_of(plan_.ops.begin(), plan_.ops.end(), is_same)) time += each.time;
    }
    return std::min(time / changed.time, 1.0);
  }

  /// A step of decode that gives each sequence more tokens keeps none of them waiting longer.
  static double work_at_once(const Plan& p) {
    return p.scenario.phase == Phase::decode ? real(sequences_in_a_step(p.scenario)) : p.tokens;
  }

  /// A change must not take a plan that works out of its limits, or to the edge of the memory.
  [[nodiscard]] bool works(const Plan& changed) const {
    const bool is_too_full = changed.is_tight && changed.memory.total() > plan_.memory.total();
    return !is_usable(plan_) || (is_usable(changed) && !is_too_full);
  }

  void offer(Advice& advice, HintKind kind, const Scenario& changed, std::string change, std::string reason,
             double least_share = clear_saving) const {
    const Result<Plan> p = subject_.plan(changed);
    if (!p || !works(*p)) return;
    const Seconds after = p->time * (plan_.tokens / p->tokens);
    if (after >= (1 - least_share) * plan_.time) return;
    const auto is_calibrated = [](const PlannedOp& each) { return each.prediction.calibrated; };
    Hint hint{kind};
    hint.change = std::move(change);
    hint.reason = std::move(reason);
    hint.time_before = plan_.time;
    hint.time_after = after;
    const bool depends_on_requests = kind == HintKind::cache_prefix || kind == HintKind::speculate;
    if (depends_on_requests) {
      set_range_below_saving(hint);
    } else if (!set_range(hint, {plan_.time, plan_.low, plan_.high}, after * share_of_new_kernels(*p))) {
      return;
    }
    note_change_of_work(hint, work_at_once(*p) / work_at_once(plan_));
    hint.memory_before = plan_.memory.total();
    hint.memory_after = p->memory.total();
    hint.calibrated = p->calibrated_share > 0 && std::all_of(p->ops.begin(), p->ops.end(), is_calibrated);
    hint.changes_results = changes_results(kind);
    advice.hints.push_back(std::move(hint));
  }

  /// A larger batch in a step of the same size.
  void offer_fewer_micro_steps(Advice& advice, std::int64_t largest) const {
    const std::int64_t factor = divisors(s_.accumulate, largest / s_.batch).back();
    Scenario fewer = with(&Scenario::batch, factor * s_.batch);
    fewer.accumulate /= factor;
    offer(advice, HintKind::raise_batch, fewer, joined("raise the batch to ", fewer.batch),
          "more tokens share each micro-step's fixed costs, and the step keeps its size");
  }

  /// Decode goes to where it turns compute-bound. The others stop once they have most of what a batch can gain.
  void offer_larger_batch(Advice& advice) const {
    const std::int64_t largest = largest_batch(subject_, s_, safe_share);
    std::int64_t batch = std::min(advice.compute_bound_batch.value_or(largest), largest);
    if (batch <= s_.batch) return;
    if (plan_.scenario.global_batch > 0) return offer_fewer_micro_steps(advice, largest);
    const char* limit = advice.compute_bound_batch
                            ? ", where it turns compute-bound"
                            : ", the most that fits in memory, since it never turns compute-bound";
    if (advice.compute_bound_batch > batch) limit = "";  // that would leave no room to spare
    if (s_.phase != Phase::decode) {
      const auto gain = [&](std::int64_t size) {
        const Result<Plan> p = subject_.plan(with(&Scenario::batch, size));
        return p ? 1 - plan_.tokens_per_s_per_gpu / p->tokens_per_s_per_gpu : 0;
      };
      constexpr double enough_of_the_gain = 0.9;
      const double enough = enough_of_the_gain * gain(batch);
      batch = least_that(s_.batch, batch, [&](std::int64_t size) { return gain(size) >= enough; });
      limit = "";
    }
    offer(advice, HintKind::raise_batch, with(&Scenario::batch, batch), joined("raise the batch to ", batch, limit),
          s_.phase == Phase::train ? "more tokens share each step's fixed costs"
                                   : "more tokens share each pass over the weights");
  }

  void offer_more_requests(Advice& advice) const {
    const Result<Plan> fullest = subject_.plan(with(&Scenario::concurrency, 0), safe_share);
    if (!fullest || fullest->scenario.concurrency <= s_.concurrency) return;
    offer(advice, HintKind::raise_batch, fullest->scenario,
          joined("raise the concurrency to ", fullest->scenario.concurrency),
          "more requests share each pass over the weights");
  }

  /// How much of a prompt a cache holds is the workload's to say. A slow first token is reason enough for it.
  void offer_prefix_cache(Advice& advice) const {
    constexpr Seconds slow_first_token = us(500'000);
    const bool is_served = s_.phase == Phase::serve;
    const std::int64_t half = (is_served ? s_.input_tokens : s_.seq) / 2;
    const Seconds limit = s_.max_ttft > Seconds() ? std::min(s_.max_ttft, slow_first_token) : slow_first_token;
    offer(advice, HintKind::cache_prefix, with(&Scenario::cached_tokens, half),
          joined("cache a prefix of ", half, " tokens"),
          "cached tokens need no prefill; uncalibrated, assuming that half of each prompt hits the cache",
          plan_.serving.ttft > limit ? 0 : clear_saving);
  }

  /// The drafts need memory too, which a full server makes by taking fewer requests.
  void offer_speculation(Advice& advice) const {
    constexpr std::int64_t usual_draft_tokens = 3;
    Scenario drafting = with(&Scenario::draft_tokens, usual_draft_tokens);
    drafting.acceptance = s_.acceptance.value_or(assumed_acceptance);
    const bool has_drafter = subject_.model.draft || subject_.model.shape.design.prediction_modules > 0;
    std::string change = joined("decode speculatively, with ", usual_draft_tokens, " draft tokens");
    if (s_.phase == Phase::serve && plan_.fits) {
      drafting.concurrency = std::clamp<std::int64_t>(largest_batch(subject_, drafting, safe_share), 1, s_.concurrency);
      if (drafting.concurrency < s_.concurrency) change += joined(" and a concurrency of ", drafting.concurrency);
    }
    offer(advice, HintKind::speculate, drafting, std::move(change),
          joined("one pass over the weights verifies several tokens; uncalibrated, assuming ",
                 has_drafter ? "" : "an EAGLE draft head and ", "an acceptance rate of ",
                 nearest_integer(100 * *drafting.acceptance), "%"));
  }

  void add_training_hints(Advice& advice) const {
    for (const Recompute less : {Recompute::none, Recompute::selective, Recompute::selective_op}) {
      if (less == s_.recompute) break;
      if (share_used(subject_.setup(with(&Scenario::recompute, less))) > safe_share) continue;
      offer(advice, HintKind::recompute_less, with(&Scenario::recompute, less),
            joined("set recompute to ", to_string(less)), "the activations fit");
      break;
    }
    if (runs_eager_kernels())
      offer(advice, HintKind::fuse, with(&Scenario::compile, true), "use torch.compile",
            "the elementwise ops and norms between two GEMMs become one kernel", least_share_of_step);
    Scenario captured = s_;
    captured.overheads.host_time = {};
    offer(advice, HintKind::cuda_graph, captured, "capture the step in a CUDA graph",
          "much of it is launch overhead on the host");
  }

  void add_scenario_hints(Advice& advice) const {
    const bool is_decode = s_.phase == Phase::decode || s_.phase == Phase::serve;
    s_.phase == Phase::serve ? offer_more_requests(advice) : offer_larger_batch(advice);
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
            "the GEMMs' time goes mostly to reading the weights; check the accuracy");
    }
    if (is_decode && bits(s_.kv_dtype.value_or(DType::bf16)) >= 16) {
      const DType cache = narrow_cache_type(device_, s_);
      offer(advice, HintKind::quantise_kv_cache, with(&Scenario::kv_dtype, cache),
            joined("store the KV cache in ", to_string(cache)),
            "attention's time goes mostly to reading the KV cache; check the accuracy");
    }
    if (s_.cached_tokens == 0 && (s_.phase == Phase::serve || s_.phase == Phase::prefill)) offer_prefix_cache(advice);
    if (is_decode && s_.draft_tokens.value_or(0) == 0) offer_speculation(advice);
    if (s_.eager)
      offer(advice, HintKind::cuda_graph, with(&Scenario::eager, false), "capture the step in a CUDA graph",
            "its kernels take longer to dispatch than to run");
  }

  const PlanSubject<>& subject_;
  const Device& device_;
  const Plan& plan_;
  Scenario s_;
};

ROOFLINE_LAZY Result<Advice> make_advice(const Device& device, const Transformer& model, const Scenario& scenario,
                                         const PredictOptions& options) {
  return with_subject(device, model, options, [&](const auto& subject) -> Result<Advice> {
    const Result<Plan> given = subject.plan(scenario);
    if (!given) return given.error();
    Advice advice = ScenarioTrials(subject, *given).advice();
    Scenario asked = given->scenario;
    asked.concurrency = scenario.concurrency;
    if (!is_usable(*given)) advice.remedy = RemedySearch(subject, asked).best();
    return advice;
  });
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
