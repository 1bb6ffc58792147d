#include "transformer/model_answer.hpp"

#include <roofline/plan/serving_layouts.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "table/grid.hpp"
#include "transformer/assumptions.hpp"
#include "transformer/serving_report.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

std::string rate_text(double rate) { return humanise(rate, Unit::real); }

/// A figure that grows with the plan's time, and so has its range.
std::string ranged_time(Seconds time, const Plan& plan) {
  return ranged_text(time, time * (plan.low / plan.time), time * (plan.high / plan.time));
}

std::string serving_speed(const PlanOnDevice& p) {
  const Serving& user = p.plan.serving;
  std::string text = fmt::format("With {}, the time to the first token (TTFT) is {}",
                                 count_of(p.plan.scenario.concurrency, "concurrent request"),
                                 user.tpot > Seconds() ? time_text(user.ttft) : ranged_time(user.ttft, p.plan));
  if (user.tpot > Seconds()) text += " and the time per output token (TPOT) " + ranged_time(user.tpot, p.plan);
  text += fmt::format(", for {} output tokens/s per GPU", rate_text(p.plan.tokens_per_s_per_gpu));
  const double dollars = dollars_per_million_tokens(p);
  return text + (dollars > 0 ? fmt::format(" at ${} per million.", rate_text(dollars)) : ".");
}

std::string speed_text(const PlanOnDevice& p) {
  const Plan& plan = p.plan;
  if (plan.scenario.phase == Phase::serve) return serving_speed(p);
  const std::string rate = fmt::format("{} tokens/s per GPU at {} MFU", rate_text(plan.tokens_per_s_per_gpu),
                                       humanise(plan.mfu, Unit::share));
  if (plan.scenario.tokens == 0)
    return fmt::format("A step should take {}, which is {}.", ranged_time(plan.time, plan), rate);
  const double days = days_for_run(plan);
  const double dollars = dollars_for_run(p);
  return fmt::format("The run should take {} days ({} to {}){}, with {}.", rate_text(days),
                     rate_text(days * (plan.low / plan.time)), rate_text(days * (plan.high / plan.time)),
                     dollars > 0 ? fmt::format(" and cost ${}", fmt::group_digits(nearest_integer(dollars))) : "",
                     rate);
}

/// "--zero 3, at 9000 tokens/s per GPU", with what else it changes.
std::string remedy_flags(const PlanOnDevice& p) {
  const Plan& remedy = *p.advice.remedy;
  const Scenario& from = p.plan.scenario;
  const Scenario& to = remedy.scenario;
  std::string text =
      fmt::format("{}, at {} tokens/s per GPU", changed_flags(from, to), rate_text(remedy.tokens_per_s_per_gpu));
  if (remedy.serving.tpot > Seconds()) text += fmt::format(" and a TPOT of {}", time_text(remedy.serving.tpot));
  if (remedy.tokens != p.plan.tokens && from.phase != Phase::serve)
    text += fmt::format("; that changes the global batch from {:.0f} to {:.0f} tokens", p.plan.tokens, remedy.tokens);
  const auto types = [](const Scenario& s) {
    return std::tuple(s.weight_dtype, s.kv_dtype, s.gradient_dtype, s.optimiser_dtype);
  };
  return types(from) == types(to) ? text : text + "; check the accuracy at the lower precision";
}

std::string remedy_text(const PlanOnDevice& p) {
  if (!p.advice.remedy) return "None of the changes that were tried fixes this.";
  return fmt::format("The best change that works{} is {}.",
                     p.advice.remedy->scenario.gpus == p.plan.scenario.gpus ? " without more GPUs" : "",
                     remedy_flags(p));
}

std::string memory_text(const PlanOnDevice& p) {
  const auto size = [](Bytes bytes) { return humanise(bytes.value(), Unit::binary_bytes); };
  const Scenario& s = p.plan.scenario;
  const bool has_all = p.plan.usable_memory == p.device->dram.size;
  return fmt::format("{}{}, and {} {}", size(p.plan.memory.total()), s.gpus > 1 ? " per GPU" : "",
                     has_all ? "the GPU has" : fmt::format("{} may use", s.engine ? to_string(*s.engine) : "it"),
                     size(p.plan.usable_memory));
}

const char* merit_of(const PlanOnDevice& best) { return best.dollars_per_hour ? "cheapest" : "fastest"; }

/// Whether the GPUs were left as copies of a model that is too large, and the remedy shares it out among them.
bool needs_a_split(const PlanOnDevice& p) {
  const Scenario& s = p.plan.scenario;
  if (!p.advice.remedy || s.gpus == 1 || replicas(s) != s.gpus || s.expert_parallel > 1) return false;
  const Scenario& split = p.advice.remedy->scenario;
  return split.gpus == s.gpus && (replicas(split) < s.gpus || split.expert_parallel > 1 || split.zero > s.zero);
}

std::string misfit_text(const PlanOnDevice& best, std::size_t devices) {
  const std::string_view id = best.device->id;
  if (needs_a_split(best) && devices == 1) {
    return fmt::format("The model does NOT fit on {} as {} replicas, so split it with {}. As it is, it needs {}.", id,
                       best.plan.scenario.gpus, remedy_flags(best), memory_text(best));
  }
  return fmt::format("The model does NOT fit on {}{}: it needs {}. {}", id,
                     devices > 1 ? ", or on any other of the devices" : "", memory_text(best), remedy_text(best));
}

std::string range_text(const Plan& plan) {
  const Scenario& s = plan.scenario;
  if (!plan.fits) return "Memory use is an estimate, as workspaces and the allocator vary between runs.";
  if (s.cached_tokens > 0 || s.draft_tokens > 0) {
    return fmt::format("This is uncalibrated: it has not been compared with a measured run that uses {}.",
                       s.draft_tokens > 0 ? "speculative decoding" : "a cached prefix");
  }
  if (s.phase == Phase::train) return "The range in brackets is expected to cover 80% of real runs.";
  if (s.phase == Phase::serve)
    return "The range in brackets is expected to cover 80% of real runs under steady load; bursts raise the TTFT.";
  return doubt_text(1 - plan.calibrated_share) +
         (s.engine ? "" : " This is kernel time alone; --engine adds an inference engine's overhead.");
}

}  // namespace

std::string size_doubt(const Transformer& model, const Scenario& asked) {
  const bool trains_wide_weights = asked.phase == Phase::train && asked.lora_rank == 0;
  const std::string& own = model.design.quantisation.doubt;
  if (!own.empty() && !asked.weight_dtype && !trains_wide_weights) return own;
  const Transformer* draft = asked.draft_tokens > 0 ? model.design.draft_model.get() : nullptr;
  return draft == nullptr || draft->design.quantisation.doubt.empty()
             ? ""
             : "in the draft model, " + draft->design.quantisation.doubt;
}

std::string hedged(const std::string& answer, const std::string& doubt) {
  if (doubt.empty()) return answer;
  return fmt::format("The size of the weights is NOT known: {}. What follows is only a guess. {}", doubt, answer);
}

std::string answer_on(const PlanOnDevice& best, std::size_t devices) {
  const std::string_view id = best.device->id;
  if (!best.plan.fits) return misfit_text(best, devices);
  if (best.plan.load_error) {
    return fmt::format("The model fits on {}, but an engine may REFUSE to load it: {}. {}", id,
                       best.plan.load_error->message.view(), remedy_text(best));
  }
  if (!best.plan.serving.meets_limits)
    return fmt::format("The model fits on {}, but is OVER the latency limit. {} {}", id, speed_text(best),
                       remedy_text(best));
  return fmt::format(
      "The model fits on {}{}: it needs {}.{} {}", id,
      devices > 1 ? fmt::format(", the {} of the devices that work", merit_of(best)) : "", memory_text(best),
      best.plan.is_tight ? " That is tight: the headroom is smaller than the error of the estimate." : "",
      speed_text(best));
}

std::string winner_text(const std::vector<PlanOnDevice>& ranked, const Scenario& asked) {
  const PlanOnDevice& best = ranked.front();
  const Scenario& s = best.plan.scenario;
  const std::string flags = changed_flags(asked, s, true);
  const auto beats_it = [&](const PlanOnDevice& p) { return p.device == best.device && is_faster(p.plan, best.plan); };
  const bool wins_by_simplicity = std::ranges::any_of(ranked, beats_it);
  std::string text =
      fmt::format("The {} layout is on {}, with {}. {}", wins_by_simplicity ? "best" : merit_of(best),
                  best.device->id.view(), flags.empty() ? "the flags as they were given" : flags, speed_text(best));
  if (wins_by_simplicity)
    text +=
        fmt::format(" Layouts within {:.0f}% of the fastest count as equally fast, and this is the simplest of them.",
                    100 * (indistinct_ratio - 1));
  if (s.phase != Phase::serve || !lacks_limits(asked)) return text;
  const double usable_rate = 1 / usable_tpot.value();
  if (s.max_tpot == Seconds())
    return text + fmt::format(" No layout gives each user {:.0f} tokens/s, so the search had no limit.", usable_rate);
  return text +
         fmt::format(" The search assumes that each user needs {:.0f} tokens/s; --max-tpot-ms sets another limit.",
                     usable_rate);
}

std::string doubt_on(const PlanOnDevice& p) {
  const std::string software = assumed_software(*p.device, p.plan);
  const bool holds_prefixes = p.plan.scenario.cached_tokens > 0;
  return range_text(p.plan) +
         (holds_prefixes ? " Each request is assumed to have its own prefix in the KV cache, as in a chat." : "") +
         (software.empty() ? "" : " The figures assume " + software + ".");
}

std::string limits_on(const PlanOnDevice& p) {
  const Advice& advice = p.advice;
  const Phase phase = p.plan.scenario.phase;
  const char* size = phase == Phase::serve ? "concurrency" : "batch";
  std::string text =
      advice.largest_batch > 0
          ? fmt::format("The largest {} that fits on {} is {}.", size, p.device->id.view(), advice.largest_batch)
          : fmt::format("No {} fits on {} in this layout.", size, p.device->id.view());
  if (phase == Phase::decode && advice.largest_batch > 0) {
    text += advice.compute_bound_batch
                ? fmt::format(" Decode turns compute-bound at a batch of {}.", *advice.compute_bound_batch)
                : " Decode never turns compute-bound: memory runs out first. Each sequence reads its own KV cache, so "
                  "only a much shorter --seq can change that.";
  }
  if (phase == Phase::serve) {
    text += fmt::format(" Prefill steps are {}-bound, and decode steps {}-bound.",
                        what_bounds(p.plan.serving.prefill_bound), what_bounds(p.plan.serving.decode_bound));
  }
  return advice.remedy ? text + " " + remedy_text(p) : text;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
