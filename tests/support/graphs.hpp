#pragma once

#include <cstdlib>
#include <map>
#include <random>
#include <roofline/roofline.hpp>

namespace roofline::test {

/// $ROOFLINE_SEEDS multiplies the number of random graphs, for a longer run.
inline unsigned seeds(unsigned usual) {
  const char* const factor = std::getenv("ROOFLINE_SEEDS");
  return factor != nullptr ? usual * static_cast<unsigned>(std::stoul(factor)) : usual;
}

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

/// A forward pass with branches, collectives, slices, in-place results, shared weights and odd sizes. The generator's
/// output is the same everywhere.
class RandomGraph {
 public:
  RandomGraph(unsigned seed, std::size_t ops, DType dtype = DType::bf16) : random_(seed), dtype_(dtype) {
    live_.push_back({graph.input("x", {rows, 1024}, dtype, seed % 2 == 0), 1024});
    add_product(live_.back());
    while (graph.nodes.size() < ops) add_op(live_[live_.size() - 1 - (below(3) == 0 ? below(live_.size()) % 4 : 0)]);
  }

  static constexpr std::int64_t rows = 16384;
  Graph graph;

 private:
  struct Matrix {
    Graph::Id id;
    std::int64_t width;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class AnyOp>
  void add(const char* name, AnyOp op, const std::vector<Graph::Id>& reads, std::int64_t width) {
    op.dtype = dtype_;
    live_.push_back({graph.add(name, op, reads), width});
  }

  void add_product(Matrix x) {
    const std::int64_t width = below(8) == 0 ? 1021 : std::int64_t{512} << below(3);
    const auto [shared, is_new] = shared_weights_.try_emplace({x.width, width});
    if (is_new) shared->second = graph.resident("weight", {x.width, width}, dtype_, true);
    add("product", Gemm{rows, width, x.width},
        is_new || below(3) == 0 ? std::vector{x.id, shared->second} : std::vector{x.id}, width);
  }

  /// An earlier tensor of the same width, or else the same one.
  Graph::Id partner_of(Matrix x) {
    for (std::size_t i = live_.size(); i-- > 0;) {
      if (live_[i].id != x.id && live_[i].width == x.width && below(2) == 0) return live_[i].id;
    }
    return x.id;
  }

  void add_op(Matrix x) {
    const auto bytes = static_cast<std::int64_t>(graph.tensors[x.id].size.value());
    switch (below(12)) {
      case 0: return add("norm", RmsNorm{rows, x.width}, {x.id}, x.width);
      case 1: return add("tanh", Tanh{rows, x.width}, {x.id}, x.width);
      case 2:
      case 3: return add("gelu", Gelu{rows, x.width}, {x.id}, x.width);
      case 4:
      case 5: return add("sum", Add{rows, x.width}, {x.id, partner_of(x)}, x.width);
      case 6: return add("mul", Mul{rows, x.width}, {x.id, partner_of(x)}, x.width);
      case 7: return add("all-reduce", AllReduce{8, bytes}, {x.id}, x.width);
      case 8: return add_product_with_relu_or_gate(x);
      default: return add_product(x);
    }
  }

  void add_product_with_relu_or_gate(Matrix x) {
    add("product", Gemm{rows, 2048, x.width}, {x.id}, 2048);
    const Graph::Id wide = live_.back().id;
    live_.pop_back();
    if (below(2) == 0) {
      add("relu", Relu{rows, 2048}, {wide}, 2048);
      graph.in_place(live_.back().id, wide);
      return;
    }
    const Bytes half = graph.tensors[wide].size / 2;
    const Graph::Id gate = graph.slice("gate", wide, half);
    add("swiglu", SwiGlu{rows, 1024}, {gate, graph.slice("up", wide, half)}, 1024);
  }

  std::mt19937 random_;
  DType dtype_;
  std::vector<Matrix> live_;
  std::map<std::pair<std::int64_t, std::int64_t>, Graph::Id> shared_weights_;
};

/// A training step of a few ops or of over a hundred, in a third of cases with an update on eight ranks.
inline Graph random_step(unsigned seed) {
  const std::size_t ops = seed % 4 == 3 ? 40 + seed % 90 : 5 + seed % 16;
  const Graph step = *with_backward(RandomGraph(seed, ops, seed % 5 == 0 ? DType::fp32 : DType::bf16).graph);
  return seed % 3 == 0 ? *with_data_parallel(*with_weight_update(step), {8, static_cast<int>(seed / 3 % 4)}) : step;
}

/// The ops of a graph, with those inside its fused kernels.
inline std::vector<Graph::Node> ops_of(const Graph& graph) {
  std::vector<Graph::Node> ops;
  for (const Graph::Node& node : graph.nodes) {
    if (node.parts.empty()) ops.push_back(node);
    ops.insert(ops.end(), node.parts.begin(), node.parts.end());
  }
  return ops;
}

}  // namespace roofline::test
