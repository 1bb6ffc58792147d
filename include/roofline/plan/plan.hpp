#pragma once

#include <roofline/plan/memory.hpp>
#include <roofline/plan/step.hpp>

namespace roofline {

/// One step of a model: an optimiser step, the prompts of a batch, or one new token for each sequence.
struct Plan {
  Scenario scenario{};  ///< with its defaults filled in
  double parameters = 0;
  double tokens = 0;    ///< in a step, on all GPUs
  Flops model_flops{};  ///< of those tokens: matrix products, with masks honoured and no recomputation
  Flops model_flops_unmasked{};
  Memory memory{};
  bool fits = false;

  std::vector<PlannedOp> ops{};
  Per<TimeUse, Seconds> breakdown{};
  Seconds time{};
  double tokens_per_s_per_gpu = 0;
  double mfu = 0;               ///< `model_flops` over what the GPUs' dense peak could do in the time
  double bandwidth_share = 0;   ///< the ops' unavoidable bytes over what DRAM could move in the time
  double calibrated_share = 0;  ///< of the ops' predicted time, the part that timings of such cases stand behind
};

inline Result<Plan> plan(const Device& device, const Transformer& model, const Scenario& scenario = {},
                         const PredictOptions& options = {}) {
  using namespace detail;
  const Result<Transformer> m = completed(model);
  if (!m) return m.error();
  const Result<Scenario> s = completed(*m, scenario);
  if (!s) return s.error();
  if (!(device.dram.size > Bytes()))
    return fail(ErrorCode::invalid_device, device.id, ": a model needs the size of the memory, dram_gib");

  const ForwardPass pass(*m, *s, base_dtype(device, s->dtype));
  Step step(device, *m, *s, pass, options);
  if (step.error) return *step.error;

  const double micro_steps = real(s->accumulate) * real(replicas(*s));
  const double passes = micro_steps * (s->phase == Phase::train ? 3 : 1);
  Plan p{*s,
         pass.parameters,
         micro_steps * real(s->batch) * (s->phase == Phase::decode ? 1 : real(s->seq)),
         passes * pass.flops,
         passes * pass.unmasked_flops,
         memory_of(device, pass, *m, *s)};
  p.fits = p.memory.total() <= device.dram.size;
  p.ops = std::move(step.ops);
  p.breakdown = step.spent;
  for (const TimeUse use : all<TimeUse>()) p.time += p.breakdown[use];
  Seconds predicted;
  Seconds calibrated;
  for (const PlannedOp& each : p.ops) {
    predicted += each.listed.count * each.prediction.time;
    if (each.prediction.calibrated) calibrated += each.listed.count * each.prediction.time;
  }
  p.calibrated_share = calibrated / predicted;
  const Seconds gpu_time = p.time * real(s->gpus);
  p.tokens_per_s_per_gpu = p.tokens / gpu_time.value();
  p.mfu = p.model_flops / (gpu_time * peak(has_measured_roofs(device) ? as_rated(device) : device, s->dtype));
  p.bandwidth_share = step.traffic / (p.time * bandwidth(device, Level::dram));
  return p;
}

}  // namespace roofline
