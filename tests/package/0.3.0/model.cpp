#include <roofline/roofline.hpp>

#include "pin.hpp"

namespace pinned_0_3 {

using namespace roofline;

static_assert(in_order(Graph::Pass::forward, Graph::Pass::recompute, Graph::Pass::backward, Graph::Pass::update));
static_assert(in_order(Graph::Alias::view, Graph::Alias::detached, Graph::Alias::in_place));
static_assert(in_order(Graph::Role::forward, Graph::Role::recompute, Graph::Role::backward, Graph::Role::gradient_sum,
                       Graph::Role::cast));
static_assert(in_order(HintKind::fuse, HintKind::fuse_epilogue, HintKind::fused_attention, HintKind::pad,
                       HintKind::raise_batch, HintKind::lower_precision, HintKind::quantise_weights,
                       HintKind::quantise_kv_cache, HintKind::cuda_graph, HintKind::recompute_less, HintKind::trim,
                       HintKind::change_library, HintKind::overlap, HintKind::unblock_host, HintKind::fused_loss,
                       HintKind::change_layout, HintKind::remove_casts, HintKind::cache_prefix, HintKind::speculate));
static_assert(in_order(Transformer::Mixer::attention, Transformer::Mixer::recurrence, Transformer::Mixer::none));

Graph pin(const Graph& x) { return {x.tensors, x.nodes, x.micro_batches}; }
Graph::Origin pin(const Graph::Origin& x) { return {x.id, x.role}; }
Graph::Operand pin(const Graph::Operand& x) { return {x.name, x.tensor}; }
Graph::Tensor pin(const Graph::Tensor& x) {
  return {x.name,  x.size,     x.resident, x.needs_gradient, x.shape,     x.dtype, x.base,
          x.alias, x.gradient, x.copy_of,  x.padding,        x.first_run, x.run};
}
Graph::Node pin(const Graph::Node& x) {
  return {x.listed, x.reads, x.writes, x.pass, x.stream, x.forward, x.operands, x.origin, x.parts, x.device};
}
PeakMemory pin(const PeakMemory& x) { return {x.bytes, x.node, x.alive, x.devices}; }
TensorChange pin(const TensorChange& x) { return {x.tensor, x.size, x.dtype, x.is_cast}; }
Hint pin(const Hint& x) {
  return {x.kind,       x.ops,           x.change,       x.reason,        x.replacement,     x.time_before,
          x.time_after, x.memory_before, x.memory_after, x.calibrated,    x.changes_results, x.is_guess,
          x.kernel,     x.origins,       x.tensors,      x.launch_before, x.added_peak,      x.saved_low,
          x.saved_high, x.latency_ratio};
}
HintOptions pin(const HintOptions& x) { return {x.predict, x.keep_intermediates, x.may_change_results, x.kernels}; }
WeightUpdate pin(const WeightUpdate& x) { return {x.state_dtype, x.master_weights}; }
DataParallel pin(const DataParallel& x) { return {x.ranks, x.zero, x.bucket}; }
StepOptions pin(const StepOptions& x) { return {x.budget, x.may_offload, x.may_change_results, x.kernels, x.predict}; }
StepPlan pin(const StepPlan& x) { return {x.hints, x.treatments, x.graph, x.time, x.peak}; }
PartitionOptions pin(const PartitionOptions& x) { return {x.predict, x.micro_batches, x.may_recompute}; }
Partition pin(const Partition& x) { return {x.devices, x.time, x.transfer_time, x.peaks, x.treatments, x.graph}; }

Transformer::Layer pin(const Transformer::Layer& x) {
  return {x.mixer,        x.is_windowed,      x.has_mlp,  x.has_experts, x.has_rotary,   x.has_indexer,
          x.shares_cache, x.keys_make_values, x.head_dim, x.kv_heads,    x.intermediate, x.compression};
}
Transformer::Recurrence pin(const Transformer::Recurrence& x) {
  return {x.heads,      x.head_dim,   x.groups,    x.state_dim,      x.conv_kernel,
          x.chunk_size, x.delta_rule, x.conv_bias, x.projection_bias};
}
Transformer::Indexer pin(const Transformer::Indexer& x) { return {x.heads, x.head_dim, x.top_k}; }
Transformer::Design pin(const Transformer::Design& x) {
  return {x.layers, x.recurrence, x.indexer, x.prediction_modules, x.prediction_layers, x.draft_model};
}

void name_members(const Transformer& model, const Scenario& s, const Plan& p, const PlannedOp& op) {
  use(model.design, model.design.layers.front() == model.design.layers.back());
  use(s.gradient_dtype, s.no_overlap, s.memory_share, s.cached_tokens, s.draft_tokens, s.acceptance, s.attention);
  use(p.usable_memory, p.is_tight, p.load_error, op.inputs, op.wiring);
}

Graph forward_pass(std::size_t tokens) {
  Graph g;
  const Graph::Id x = g.input("x", {tokens, 64}, DType::bf16, true);
  const Graph::Id shared = g.resident("weight", Graph::Shape{64, 128}, DType::bf16, true);
  g.resident("cache", kib(4));
  const Graph::Id last = g.repeat(2, x, [&](Graph::Id input) {
    const Graph::Id both = g.add("up", Gemm{512, 128, 64}, {{"input", input}, {"weight", shared}});
    const Graph::Id gate = g.slice("gate", both, kib(64));
    const Graph::Id up = g.detach(g.slice("up", both, kib(64)));
    return g.view("flat", g.add("swiglu", SwiGlu{512, 64}, {gate, up}), {512, 64});
  });
  const Graph::Id sum = g.add("add", Add{512, 64}, {last, x});
  g.in_place(g.add("relu", Relu{512, 64}, {sum}), sum);
  g.add_result("mask", kib(4));
  return g;
}

bool plans() {
  const Device& gpu = devices::l4;
  const Graph forward = forward_pass(512);
  const Graph::Id loss = forward.nodes.back().writes.front();
  const Graph step = *with_data_parallel(*with_weight_update(*with_backward(forward, {loss}), {}), {8});
  const std::vector<Device> two{gpu, gpu};
  return best_step(gpu, step) && best_step(gpu, step, {gib(1)}) &&
         schedule(two, partition_graph(two, forward).value().graph, {}) && model_graph(gpu, *find_model("gpt2"), {});
}

}  // namespace pinned_0_3

int main() { return pinned_0_3::plans() ? 0 : 1; }
