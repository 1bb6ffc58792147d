#pragma once

#include <roofline/plan/checks.hpp>
#include <roofline/plan/plan.hpp>
#include <roofline/plan/profile.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class BlockCache;

/// What a plan is made for. The model and the scenario are completed.
struct PlanSetup {
  const Device& device;
  const LayeredModel& model;
  const PredictOptions& options;
  BlockCache<>& cache;
  Scenario scenario;
  Profile profile;
};

/// Like sequences in a micro-step. `context` includes the new tokens.
struct Sequences {
  std::int64_t count = 0;
  std::int64_t new_tokens = 0;
  std::int64_t context = 0;
  bool are_decoding = false;
};

ROOFLINE_LAZY std::vector<Sequences> batch_of(const Scenario& s) {
  return {{s.batch, s.phase == Phase::decode ? 1 : s.seq, s.seq, s.phase == Phase::decode}};
}

ROOFLINE_LAZY Timing timing_of(const Scenario& s) {
  if (s.phase == Phase::train) return Timing::kernel;
  return s.eager ? Timing::eager : Timing::graph;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
