#pragma once

// bf16 ops, from sizes that fit in L2 many times over to sizes that fill it many times.

#include <roofline/io.hpp>

namespace roofline::test {

inline std::vector<OpRow> swept_gemms() {
  std::vector<OpRow> rows;
  for (const auto& [n, k] : {std::pair{1024, 1024}, {4096, 4096}, {14336, 4096}, {4096, 14336}}) {
    for (const int m : {1, 16, 128, 512, 2048, 8192}) rows.push_back({.op = Gemm{m, n, k}});
  }
  return rows;
}

inline std::vector<OpRow> swept_attention() {
  std::vector<OpRow> rows;
  for (const int tokens : {256, 1024, 4096, 8192}) {
    rows.push_back({.op = Attention{.heads = 16, .q_len = tokens, .head_dim = 64}});
    rows.push_back({.op = Attention{.heads = 32, .q_len = tokens, .head_dim = 128, .kv_heads = 8, .causal = true}});
  }
  for (const int keys : {1024, 8192}) {
    for (const int batch : {1, 16, 64}) {
      rows.push_back(
          {.op = Attention{.heads = 32, .q_len = 1, .head_dim = 128, .batch = batch, .kv_heads = 8, .kv_len = keys}});
    }
  }
  return rows;
}

template <class... Ops>
std::vector<OpRow> swept_by_rows() {
  std::vector<OpRow> rows;
  for (const int tokens : {128, 1024, 2048, 4096, 8192, 32768}) (rows.push_back({.op = Ops{tokens, 4096}}), ...);
  return rows;
}

inline std::vector<std::vector<OpRow>> swept_families() {
  return {swept_gemms(), swept_attention(), swept_by_rows<LayerNorm, RmsNorm, Softmax>(),
          swept_by_rows<Relu, Gelu, SwiGlu>()};
}

}  // namespace roofline::test
