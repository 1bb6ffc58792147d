#pragma once

#include <roofline/plan/plan.hpp>

namespace roofline {
namespace detail {

inline std::vector<std::int64_t> divisors(std::int64_t n, std::int64_t most) {
  std::vector<std::int64_t> found;
  for (std::int64_t d = 1; d <= std::min(n, most); ++d) {
    if (n % d == 0) found.push_back(d);
  }
  return found;
}

inline bool is_faster(const Plan& a, const Plan& b) { return a.tokens_per_s_per_gpu > b.tokens_per_s_per_gpu; }

/// Keeps the fastest of the scenarios that fit.
class Fastest {
 public:
  Fastest(const Device& device, const Transformer& model, const PredictOptions& options)
      : device_(device), m_(model), options_(options) {}

  /// Returns whether it fits.
  bool offer(const Scenario& scenario) {
    const Result<Scenario> s = completed(m_, scenario);
    if (!s || !fits(device_, m_, *s)) return false;
    Result<Plan> p = plan(device_, m_, *s, options_);
    if (p && (!best || is_faster(*p, *best))) best = std::move(p).value();
    return true;
  }

  /// Each way to run `sequences` on a replica. More recomputation is tried only where less does not fit.
  void offer_micro_batches(Scenario s, std::int64_t sequences) {
    std::vector<std::int64_t> batches = divisors(sequences, 64);
    for (const std::int64_t micro_steps : divisors(sequences, sequences > 64 ? 4 * s.pipeline_parallel : 0))
      batches.push_back(sequences / micro_steps);
    for (const std::int64_t batch : batches) {
      s.batch = batch;
      s.accumulate = sequences / batch;
      for (const Recompute recompute : all<Recompute>()) {
        s.recompute = recompute;
        if (offer(s)) break;
      }
    }
  }

  std::optional<Plan> best;

 private:
  const Device& device_;
  const Transformer& m_;
  const PredictOptions& options_;
};

inline std::vector<Plan> layouts_for(const Device& device, const Transformer& m, Scenario s, std::int64_t sequences,
                                     const PredictOptions& options) {
  std::vector<Plan> found;
  for (const std::int64_t tensor : divisors(s.gpus, m.heads)) {
    for (const std::int64_t pipeline : divisors(s.gpus / tensor, m.layers)) {
      s.tensor_parallel = tensor;
      s.pipeline_parallel = pipeline;
      if (sequences % replicas(s) != 0 || layout_error(m, s)) continue;
      for (s.zero = 0; s.zero <= (s.phase == Phase::train && replicas(s) > 1 ? 3 : 0); ++s.zero) {
        Fastest fastest(device, m, options);
        fastest.offer_micro_batches(s, sequences / replicas(s));
        if (fastest.best) found.push_back(std::move(*fastest.best));
      }
    }
  }
  std::stable_sort(found.begin(), found.end(), is_faster);
  return found;
}

inline std::int64_t sequences_in_a_step(const Scenario& s) {
  return whole(real(s.batch) * real(s.accumulate) * real(replicas(s)));
}

}  // namespace detail

/// The layouts that fit on the scenario's GPUs, fastest first: one for each tensor split, pipeline depth and
/// ZeRO level, with its best micro-batch and recomputation. All have the scenario's sequences in a step.
inline Result<std::vector<Plan>> search_layouts(const Device& device, const Transformer& model,
                                                const Scenario& scenario, const PredictOptions& options = {}) {
  const Result<Plan> given = plan(device, model, scenario, options);
  if (!given) return given.error();
  return detail::layouts_for(device, *detail::completed(model), given->scenario,
                             detail::sequences_in_a_step(given->scenario), options);
}

}  // namespace roofline
