#pragma once

#include <cstdint>
#include <roofline/roofline.hpp>
#include <vector>

struct NamedOp {
  const char* name;
  roofline::Op op;
};

/// One layer of Llama 3 8B, for `batch` sequences that each add `new_tokens` to reach `context`.
inline std::vector<NamedOp> llama_layer(std::int64_t batch, std::int64_t new_tokens, std::int64_t context) {
  using namespace roofline;
  const std::int64_t tokens = batch * new_tokens;
  const std::int64_t hidden = 4096;
  const std::int64_t ffn = 14336;
  return {
      {"norm", RmsNorm{.rows = tokens, .cols = hidden}},
      {"qkv", Gemm{.m = tokens, .n = 6144, .k = hidden}},
      {"rotary", Rope{.tokens = new_tokens, .heads = 32 + 8, .head_dim = 128, .batch = batch}},
      {"attention", Attention{.heads = 32,
                              .q_len = new_tokens,
                              .head_dim = 128,
                              .batch = batch,
                              .kv_heads = 8,
                              .kv_len = context,
                              .causal = true}},
      {"output", Gemm{.m = tokens, .n = hidden, .k = hidden}},
      {"residual", Add{.rows = tokens, .cols = hidden}},
      {"norm", RmsNorm{.rows = tokens, .cols = hidden}},
      {"gate, up", Gemm{.m = tokens, .n = 2 * ffn, .k = hidden}},
      {"swiglu", SwiGlu{.rows = tokens, .cols = ffn}},
      {"down", Gemm{.m = tokens, .n = hidden, .k = ffn}},
      {"residual", Add{.rows = tokens, .cols = hidden}},
  };
}
