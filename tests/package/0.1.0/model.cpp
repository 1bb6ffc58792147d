#include <roofline/roofline.hpp>

#include "pin.hpp"

namespace pinned {

using namespace roofline;

static_assert(in_order(Limiter::none, Limiter::tensor, Limiter::vector, Limiter::sfu, Limiter::l1, Limiter::l2,
                       Limiter::dram, Limiter::link, Limiter::launch));
static_assert(in_order(HintKind::fuse, HintKind::fuse_epilogue, HintKind::fused_attention, HintKind::pad,
                       HintKind::raise_batch, HintKind::lower_precision, HintKind::quantise_weights,
                       HintKind::quantise_kv_cache, HintKind::cuda_graph, HintKind::recompute_less));
static_assert(in_order(Treatment::keep, Treatment::recompute, Treatment::offload));
static_assert(in_order(Norm::rms, Norm::layer));
static_assert(in_order(Mlp::swiglu, Mlp::geglu, Mlp::gelu, Mlp::relu));
static_assert(in_order(Head::language, Head::masked_language, Head::classifier, Head::none));
static_assert(in_order(Phase::train, Phase::prefill, Phase::decode));
static_assert(in_order(Recompute::none, Recompute::selective, Recompute::full));
static_assert(in_order(MemoryUse::weights, MemoryUse::gradients, MemoryUse::optimiser_state, MemoryUse::activations,
                       MemoryUse::logits, MemoryUse::kv_cache, MemoryUse::reserve));
static_assert(in_order(TimeUse::ops, TimeUse::tensor_parallel, TimeUse::pipeline_transfers, TimeUse::pipeline_bubble,
                       TimeUse::data_parallel, TimeUse::casts_and_copies, TimeUse::host));
LevelUse pin(const LevelUse& x) { return {x.traffic, x.intensity, x.time}; }
Prediction pin(const Prediction& x) { return {x.time, x.low, x.high, x.limiter, x.calibrated, x.launch, x.levels}; }
ListedOp pin(const ListedOp& x) { return {x.op, x.name, x.count, x.conditions}; }
PredictOptions pin(const PredictOptions& x) { return {x.wiring, x.calibration}; }
Hint pin(const Hint& x) {
  return {x.kind,        x.ops,        x.change,        x.reason,       x.replacement,
          x.time_before, x.time_after, x.memory_before, x.memory_after, x.calibrated};
}
HintOptions pin(const HintOptions& x) { return {x.predict, x.keep_intermediates}; }
Transfers pin(const Transfers& x) { return {x.in, x.out, x.home}; }
DeviceChoice pin(const DeviceChoice& x) { return {x.device, x.time, x.transfer_time, x.calibrated}; }
Activation pin(const Activation& x) { return {x.size, x.producers, x.slack}; }
ActivationChoice pin(const ActivationChoice& x) { return {x.treatment, x.recompute_time, x.offload_time}; }
Recomputation pin(const Recomputation& x) { return {x.recompute, x.kept, x.time}; }
Experts pin(const Experts& x) { return {x.count, x.active, x.width, x.shared_width, x.shared_gate, x.dense_layers}; }
Latent pin(const Latent& x) { return {x.kv_rank, x.q_rank, x.rope_dim, x.v_head_dim}; }
Transformer pin(const Transformer& x) {
  return {x.name,        x.layers,      x.hidden,   x.heads,           x.intermediate, x.vocab,
          x.kv_heads,    x.head_dim,    x.context,  x.tied_embeddings, x.norm,         x.mlp,
          x.qkv_bias,    x.output_bias, x.mlp_bias, x.qk_norm,         x.output_norms, x.learned_positions,
          x.token_types, x.causal,      x.window,   x.windowed_layers, x.head,         x.pooler,
          x.labels,      x.label_bias,  x.experts,  x.latent};
}
Overheads pin(const Overheads& x) { return {x.copy_traffic, x.exposed_communication, x.host_time}; }
Scenario pin(const Scenario& x) {
  return {x.phase, x.batch,           x.seq,
          x.dtype, x.weight_dtype,    x.kv_dtype,
          x.gpus,  x.tensor_parallel, x.pipeline_parallel,
          x.zero,  x.accumulate,      x.recompute,
          x.eager, x.overheads};
}
Memory pin(const Memory& x) { return {x.parts}; }
PlannedOp pin(const PlannedOp& x) { return {x.listed, x.placement, x.prediction, x.time}; }
Plan pin(const Plan& x) {
  return {x.scenario,
          x.parameters,
          x.tokens,
          x.model_flops,
          x.model_flops_unmasked,
          x.memory,
          x.fits,
          x.ops,
          x.breakdown,
          x.time,
          x.tokens_per_s_per_gpu,
          x.mfu,
          x.bandwidth_share,
          x.calibrated_share};
}
Advice pin(const Advice& x) {
  return {x.largest_batch, x.compute_bound_batch, x.scaling_efficiency, x.remedy, x.hints};
}

bool advises() {
  const Device& d = devices::h100_sxm;
  const std::vector<Op> ops{Gemm{8192, 50257, 768}};
  const std::vector<ListedOp> listed{{ops[0], "head", 2}};
  const Activation activation{mib(64), ops, us(10)};
  const PredictOptions options{Wiring(), Calibration()};
  const Transformer model = *find_model(model_presets().front().name);
  return predict(d, ops[0]) && predict(d, Relu{8, 8}, {Timing::graph}, Calibration()) &&
         predict(Cluster{d}, AllGather{2, 64}, {}, {}) && hints(d, ops)->front().time_saved() > Seconds() &&
         hints(d, listed, {options, true}) && choose_device({d}, ops) &&
         choose_device({d}, listed, {mib(1), mib(1)}, options) && choose_treatment(d, activation, gib(1)) &&
         choose_treatment(d, activation, gib(1), options) && choose_recomputation(d, {activation}, mib(1)) &&
         choose_recomputation(d, {activation}, mib(1), options) && plan(d, model)->memory.total() > Bytes() &&
         plan(d, model, {Phase::decode}, options) && advise(d, model) && advise(d, model, {}, options) &&
         search_layouts(d, model, {}) && search_layouts(d, model, {}, options);
}

}  // namespace pinned

int main() { return pinned::advises() ? 0 : 1; }
