#pragma once

#include <random>
#include <roofline/roofline.hpp>

namespace roofline::test {

/// One block of Llama 3 8B.
inline Graph::Id llama_block(Graph& g, Graph::Id x, std::int64_t tokens, bool fused_attention = true) {
  const Graph::Id normed = g.add("norm", RmsNorm{tokens, 4096}, {x});
  const Graph::Id q = g.add("rope q", Rope{tokens, 32, 128}, {g.add("q", Gemm{tokens, 4096, 4096}, {normed})});
  const Graph::Id k = g.add("rope k", Rope{tokens, 8, 128}, {g.add("k", Gemm{tokens, 1024, 4096}, {normed})});
  const Graph::Id v = g.add("v", Gemm{tokens, 1024, 4096}, {normed});
  const Attention attention{
      .heads = 32, .q_len = tokens, .head_dim = 128, .kv_heads = 8, .causal = true, .fused = fused_attention};
  const Graph::Id mixed = g.add("output", Gemm{tokens, 4096, 4096}, {g.add("attention", attention, {q, k, v})});
  x = g.add("residual", Add{tokens, 4096}, {x, mixed});
  const Graph::Id h = g.add("norm", RmsNorm{tokens, 4096}, {x});
  const Graph::Id gate = g.add("gate", Gemm{tokens, 14336, 4096}, {h});
  const Graph::Id up = g.add("up", Gemm{tokens, 14336, 4096}, {h});
  const Graph::Id gated = g.add("mul", Mul{tokens, 14336}, {g.add("silu", Silu{tokens, 14336}, {gate}), up});
  return g.add("residual", Add{tokens, 4096}, {x, g.add("down", Gemm{tokens, 4096, 14336}, {gated})});
}

inline Graph llama_forward(int layers, std::int64_t tokens = 4096, bool fused_attention = true) {
  Graph g;
  Graph::Id x = g.input("x", Bytes(2.0 * 4096 * static_cast<double>(tokens)), true);
  for (int layer = 0; layer < layers; ++layer) x = llama_block(g, x, tokens, fused_attention);
  return g;
}

/// Products of unlike widths, activations and norms, with sums that skip back. The generator's output is the same
/// everywhere.
inline Graph random_forward(unsigned seed, int ops, std::int64_t rows) {
  std::mt19937 random(seed);
  Graph g;
  std::int64_t width = 1024;
  Graph::Id x = g.input("x", Bytes(2.0 * static_cast<double>(rows * width)), true);
  Graph::Id skipped = x;
  for (int i = 0; i < ops; ++i) {
    const auto kind = random() % 6;
    if (kind < 3) {
      const std::int64_t next = std::int64_t{512} << (random() % 4);
      x = g.add("product", Gemm{rows, next, std::exchange(width, next)}, {x});
    } else if (kind == 3 && skipped != x && g.tensors[skipped].size == g.tensors[x].size) {
      x = skipped = g.add("sum", Add{rows, width}, {x, skipped});
    } else if (kind == 4) {
      x = g.add("norm", RmsNorm{rows, width}, {skipped = x});
    } else {
      x = g.add("activation", Gelu{rows, width}, {x});
    }
  }
  return g;
}

}  // namespace roofline::test
