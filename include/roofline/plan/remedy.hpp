#pragma once

// Looks for a scenario that fits, near to one that does not.

#include <numeric>
#include <roofline/hints/precision.hpp>
#include <roofline/plan/serving_layouts.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The largest batch that fits, or in `serve` the most requests on all GPUs.
ROOFLINE_LAZY std::int64_t largest_batch(const PlanSubject<>& subject, Scenario s) {
  constexpr std::int64_t most = 1 << 24;
  if (s.phase == Phase::serve) return replicas(s) * Server(subject.setup(s)).most_that_fit(most / replicas(s));
  return most_within(most, [&](std::int64_t batch) {
    s.batch = batch;
    return total_memory(subject.setup(s)) / subject.device.dram.size;
  });
}

ROOFLINE_LAZY class RemedySearch {
 public:
  /// The scenario is completed, but has a `concurrency` only if the user gave one.
  RemedySearch(const PlanSubject<>& subject, const Scenario& scenario) : subject_(subject), s_(scenario) {
    s_.phase == Phase::train ? search_training() : search_inference();
  }

  std::optional<Plan> best;

 private:
  [[nodiscard]] std::int64_t most_gpus() const {
    constexpr std::int64_t large_training_job = 4096;
    return std::max(s_.phase == Phase::train ? large_training_job : large_server, most_growth * s_.gpus);
  }

  /// The smaller changes are tried first, and a later one must be clearly faster.
  void offer(const Result<Plan>& p) {
    if (p && is_usable(*p) && (!best || (1 - clear_saving) * p->tokens_per_s_per_gpu > best->tokens_per_s_per_gpu))
      best = *p;
  }

  void offer_best_layout(Scenario s, std::int64_t gpus, std::int64_t sequences) {
    s.gpus = gpus;
    if (s.global_batch > 0) s.global_batch = sequences;
    const Result<std::vector<Plan>> found = s.phase == Phase::serve
                                                ? serving_layouts(subject_, s, {}, false)
                                                : LayoutSearch(subject_, s, {}, sequences, 1).plans();
    if (found && !found->empty()) offer(found->front());
  }

  /// It takes the fewest GPUs. The step keeps its size, unless only a step with a sequence for each GPU fits.
  void search_training() {
    const std::int64_t sequences = sequences_in_a_step(s_);
    for (std::int64_t gpus = s_.gpus; !best && gpus <= most_gpus(); gpus *= 2) offer_best_layout(s_, gpus, sequences);
    for (std::int64_t gpus = 2 * s_.gpus; !best && gpus <= most_gpus(); gpus *= 2)
      offer_best_layout(s_, gpus, std::lcm(sequences, gpus));
  }

  /// The scenario, and the same with 8 bits for its cache, its weights, or both.
  [[nodiscard]] std::vector<Scenario> narrowings() const {
    std::vector<Scenario> all{s_};
    const DType narrow = eight_bit_type(subject_.device);
    if (bits(s_.kv_dtype.value_or(DType::bf16)) > 8) all.emplace_back(s_).kv_dtype = narrow;
    for (std::size_t i = 0, count = all.size(); i < count && bits(s_.weight_dtype.value_or(s_.dtype)) > 8; ++i)
      all.emplace_back(all[i]).weight_dtype = narrow;
    return all;
  }

  void offer_smaller_batch(Scenario s) {
    if (s.phase == Phase::serve) {
      s.concurrency = 0;
    } else {
      s.global_batch = 0;
      s.batch = std::min(s.batch, largest_batch(subject_, s));
    }
    offer(subject_.plan(s));
  }

  /// It takes the most tokens for each GPU, on up to twice the fewest GPUs that hold the whole batch.
  void search_inference() {
    const std::vector<Scenario> types = narrowings();
    for (std::int64_t gpus = s_.gpus, most = most_gpus(); gpus <= most; gpus *= 2) {
      for (const Scenario& s : types) offer_best_layout(s, gpus, sequences_in_a_step(s_));
      if (best) most = std::min(most, 2 * gpus);
    }
    for (const Scenario& s : types) offer_smaller_batch(s);
  }

  const PlanSubject<>& subject_;
  Scenario s_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
