// A training loop that asks for hints before each step, and acts on the best one that keeps its results.
// A real framework would launch the ops; this one prints their predicted time.

#include <algorithm>
#include <iostream>
#include <roofline/roofline.hpp>

using namespace roofline;

namespace {

constexpr std::int64_t tokens = 16 * std::int64_t{1024};
constexpr std::int64_t hidden = 768;
constexpr double layers = 12;

/// The forward pass of GPT-2, as a naive framework runs it.
std::vector<ListedOp> forward_pass() {
  return {{LayerNorm{tokens, hidden}, "norm", layers},
          {Gemm{tokens, 3 * hidden, hidden}, "qkv", layers},
          {Attention{.heads = 12, .q_len = 1024, .head_dim = 64, .batch = 16, .causal = true, .fused = false},
           "attention", layers},
          {Gemm{tokens, hidden, hidden}, "output", layers},
          {Add{tokens, hidden}, "residual", layers},
          {LayerNorm{tokens, hidden}, "norm", layers},
          {Gemm{tokens, 4 * hidden, hidden}, "up", layers},
          {Gelu{tokens, 4 * hidden}, "activation", layers},
          {Gemm{tokens, hidden, 4 * hidden}, "down", layers},
          {Gemm{tokens, 50257, hidden}, "head"}};
}

bool keeps_results(const Hint& hint) {
  return hint.kind == HintKind::fuse || hint.kind == HintKind::fuse_epilogue ||
         hint.kind == HintKind::fused_attention || hint.kind == HintKind::pad;
}

/// The ops of these kinds of hint are neighbours.
void act_on(const Hint& hint, std::vector<ListedOp>& ops) {
  const auto first = ops.begin() + static_cast<std::ptrdiff_t>(hint.ops.front());
  ops.insert(ops.erase(first, first + std::ssize(hint.ops)), hint.replacement.begin(), hint.replacement.end());
}

Seconds run_step(const Device& device, const std::vector<ListedOp>& ops) {
  Seconds time;
  for (const ListedOp& each : ops) time += each.count * predict(device, each.op)->time;
  return time;
}

void fit_activations_in(const Device& device, Bytes budget) {
  std::vector<Activation> activations;
  for (int layer = 0; layer < layers; ++layer) {
    activations.push_back({Bytes(2.0 * tokens * hidden), {LayerNorm{tokens, hidden}}});
    activations.push_back({Bytes(8.0 * tokens * hidden), {Gemm{tokens, 4 * hidden, hidden}}});
    activations.push_back({Bytes(8.0 * tokens * hidden), {Gelu{tokens, 4 * hidden}}});
  }
  const Recomputation choice = *choose_recomputation(device, activations, budget);
  std::cout << "to keep " << in_gib(choice.kept) << " GiB, recomputing " << choice.recompute.size()
            << " activations costs " << in_ms(choice.time) << " ms\n";
}

}  // namespace

int main() {
  const Device& device = devices::a100_sxm_80gb;
  std::vector<ListedOp> ops = forward_pass();
  for (int step = 0; step < 10; ++step) {
    std::cout << "step " << step << ": " << in_ms(run_step(device, ops)) << " ms; ";
    const std::vector<Hint> found = *hints(device, ops, {.keep_intermediates = true});
    const auto best = std::find_if(found.begin(), found.end(), keeps_results);
    if (best == found.end()) {
      std::cout << "nothing left to change\n";
      break;
    }
    std::cout << ops[best->ops.front()].name << ": " << best->change << '\n';
    act_on(*best, ops);
  }
  fit_activations_in(device, gib(2));
}
