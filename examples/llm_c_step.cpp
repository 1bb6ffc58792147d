// A real step: GPT-2 as llm.c trains it on 8 A100s, with the plan that roofline takes for it.
//
// The step follows train_gpt2.cu, and the runs and their times are those of scripts/run_gpt2_*.sh, in
// github.com/karpathy/llm.c (MIT). Nothing here or in the library is fitted to them.

#include <cmath>
#include <iostream>
#include <map>
#include <roofline/roofline.hpp>

using namespace roofline;

namespace {

struct Run {
  const char* name;
  std::int64_t layers;
  std::int64_t hidden;
  std::int64_t micro_batch;
  Seconds published_time;
  std::optional<Bytes> allocated;  // the sum of llm.c's allocations
};

constexpr std::int64_t ranks = 8;
constexpr std::int64_t sequences = 512;
constexpr std::int64_t length = 1024;
constexpr std::int64_t vocabulary = 50257;

Graph::Id block(Graph& g, Graph::Id x, const Run& run) {
  const std::int64_t tokens = run.micro_batch * length;
  const std::int64_t hidden = run.hidden;
  const auto linear = [&](const char* name, Graph::Id input, std::int64_t from, std::int64_t to) {
    return g.add(name, Gemm{.m = tokens, .n = to, .k = from, .bias = true}, {input});
  };
  const Attention attention{
      .heads = hidden / 64, .q_len = length, .head_dim = 64, .batch = run.micro_batch, .causal = true};

  const Graph::Id qkv = linear("qkv", g.add("norm", LayerNorm{tokens, hidden}, {x}), hidden, 3 * hidden);
  const Graph::Id mixed = linear("projection", g.add("attention", attention, {qkv}), hidden, hidden);
  x = g.add("residual", Add{tokens, hidden}, {x, mixed});
  const Graph::Id wide = linear("up", g.add("norm", LayerNorm{tokens, hidden}, {x}), hidden, 4 * hidden);
  const Graph::Id narrow = linear("down", g.add("gelu", Gelu{tokens, 4 * hidden}, {wide}), 4 * hidden, hidden);
  return g.add("residual", Add{tokens, hidden}, {x, narrow});
}

/// llm.c's own kernel finds the loss and writes the logits' gradient, and reads each row a second time from L2.
Work fused_classifier(std::int64_t tokens) {
  const Work loss = *work(CrossEntropy{tokens, vocabulary});
  Work both = *work(CrossEntropy{.rows = tokens, .cols = vocabulary, .backward = true});
  for (const Pipe pipe : all<Pipe>()) both.flops[pipe] += loss.flops[pipe];
  for (const Level level : {Level::l1, Level::l2}) both.bytes[level] += loss.bytes[level];
  return both;
}

/// Both passes of one micro-batch.
Graph both_passes(const Run& run) {
  const std::int64_t tokens = run.micro_batch * length;
  const std::int64_t hidden = run.hidden;
  const Bytes ids(4.0 * static_cast<double>(tokens));
  Graph g;
  const Graph::Id table = g.resident("token embeddings", {vocabulary, hidden}, DType::bf16, true);
  const Graph::Id positions = g.resident("position embeddings", {length, hidden}, DType::bf16, true);
  Graph::Id x = g.add("embedding", Embedding{tokens, hidden, vocabulary}, {g.input("tokens", ids), table});
  x = g.add("positions", Add{.rows = tokens, .cols = hidden, .rhs_elements = length * hidden}, {x, positions});
  x = g.repeat(run.layers, x, [&](Graph::Id input) { return block(g, input, run); });
  x = g.add("final norm", LayerNorm{tokens, hidden}, {x});
  const Graph::Id logits = g.add("head", Gemm{tokens, vocabulary, hidden}, {x, table});
  const Graph::Id losses = g.add("classifier", fused_classifier(tokens), {logits, g.input("targets", ids)});
  g.tensors[losses].size = static_cast<double>(tokens) * size_of(DType::fp32);

  // The classifier has made the logits' gradient, so the backward pass starts there, and finds it in their place.
  Graph step = *with_backward(g, {logits});
  step.in_place(*step.tensors[logits].gradient, logits);
  return step;
}

/// llm.c adds each residual inside the next norm, and each residual's gradient inside the norm's backward pass.
StepPlan plan_for(const Graph& step) {
  const std::vector<std::string> kernels{"add + layernorm", "layernorm_backward + add"};
  return *best_step(devices::a100_sxm_80gb, step, {.kernels = kernels});
}

template <class Figure>
void compare(Figure ours, Figure theirs) {
  std::cout << ours << " against " << theirs << ", " << std::showpos << std::lround(100 * (ours / theirs - 1))
            << std::noshowpos << '%';
}

void report(const Run& run) {
  const Graph passes = both_passes(run);
  const Graph step =
      *with_data_parallel(*with_weight_update(passes, {.master_weights = true}), {.ranks = ranks, .zero = 1});
  const StepPlan plan = plan_for(step);
  // Only the last micro-batch is followed by the reduction and the update.
  const std::int64_t earlier_micro_batches = sequences / ranks / run.micro_batch - 1;
  const Seconds time = plan.time + static_cast<double>(earlier_micro_batches) * plan_for(passes).time;

  std::cout << run.name << ": ";
  compare(time, run.published_time);
  std::cout << "; ";
  if (run.allocated) {
    compare(plan.peak, *run.allocated);
  } else {
    std::cout << plan.peak;
  }
  std::cout << '\n';

  std::map<std::string, std::pair<int, Seconds>> changes;
  for (const Hint& hint : plan.hints) {
    auto& [count, saving] = changes[hint.kernel.empty() ? hint.change : "run " + hint.kernel + " as one kernel"];
    ++count;
    saving += hint.time_saved();
  }
  for (const auto& [change, sum] : changes)
    std::cout << "  " << sum.first << " x " << change << ", to save " << sum.second << '\n';
}

}  // namespace

int main() {
  report({"GPT-2 124M", 12, 768, 64, ms(300), gb(27)});
  report({"GPT-2 350M", 24, 1024, 64, ms(820), {}});
  report({"GPT-2 774M", 36, 1280, 32, ms(1700), {}});
}
