#include <set>

#include "support/support.hpp"

namespace roofline::test {

/// What is left after the queries and the output, in bf16.
inline double cache_bytes(const Attention& op) {
  return bytes_of(op) - static_cast<double>(4 * op.batch * op.heads * op.q_len * op.head_dim);
}

TEST(Attention, CausalCountsPairsExactly) {
  EXPECT_EQ(matmul_flops(Attention{.heads = 2, .q_len = 8, .head_dim = 16, .causal = true}), 4608);
}

TEST(Attention, CausalWithUnequalLengths) {
  EXPECT_EQ(matmul_flops(Attention{.heads = 1, .q_len = 2, .head_dim = 16, .kv_len = 8, .causal = true}), 960);
  // Aligned top left, only the first q_len keys are seen.
  EXPECT_EQ(matmul_flops(Attention{.heads = 1, .q_len = 2, .head_dim = 16, .kv_len = 2, .causal = true}), 192);
}

TEST(Attention, GroupedQueriesSaveBytesButNoFlops) {
  const Attention op{.heads = 8, .q_len = 16, .head_dim = 32, .kv_heads = 2};
  EXPECT_EQ(matmul_flops(op), 262'144);
  EXPECT_EQ(bytes_of(op), 20'480);
  EXPECT_EQ(cache_bytes({.heads = 32, .q_len = 1, .head_dim = 128, .kv_heads = 8, .kv_len = 1000}), 4'096'000);
}

TEST(Attention, Unmasked) {
  EXPECT_EQ(matmul_flops(Attention{.heads = 4, .q_len = 128, .head_dim = 32}), 8'388'608);
  EXPECT_EQ(matmul_flops(Attention{.heads = 2, .q_len = 8, .head_dim = 16}), 8192);
}

TEST(Attention, WindowLimitsFlopsAndBytes) {
  EXPECT_EQ(matmul_flops(Attention{.heads = 1, .q_len = 16, .head_dim = 16, .causal = true, .window = 4}), 3712);
  const Attention full{.heads = 2, .q_len = 1, .head_dim = 64, .kv_len = 1000};
  Attention local = full;
  local.window = 128;
  EXPECT_EQ(cache_bytes(local), 65'536);
  EXPECT_EQ(cache_bytes(local) + cache_bytes(full), 577'536);
}

TEST(Attention, OnlyTheUnfusedFormMovesScores) {
  Attention op{.heads = 1, .q_len = 1024, .head_dim = 64};
  EXPECT_EQ(bytes_of(op), 524'288);
  op.fused = false;
  EXPECT_EQ(bytes_of(op), 524'288 + 4 * 2'097'152);
}

inline void expect_agreement_with_the_mask(const Attention& op) {
  int pairs = 0;
  std::set<std::int64_t> keys_seen;
  for (std::int64_t query = 0; query < op.q_len; ++query) {
    for (std::int64_t key = 0; key < *op.kv_len; ++key) {
      const std::int64_t behind = query + *op.kv_len - op.q_len - key;
      if ((op.causal && behind < 0) || (op.window > 0 && std::abs(behind) >= op.window)) continue;
      ++pairs;
      keys_seen.insert(key);
    }
  }
  SCOPED_TRACE(testing::Message() << op.q_len << " " << *op.kv_len << " " << op.window << " " << op.causal);
  EXPECT_EQ(matmul_flops(op), 4 * pairs);
  EXPECT_EQ(cache_bytes(op), 4 * keys_seen.size());
}

TEST(Attention, AgreesWithEverySmallMaskBuiltInFull) {
  for (int q = 1; q <= 8; ++q) {
    for (int kv = 1; kv <= 8; ++kv) {
      for (int window = 0; window <= 10; ++window) {
        for (const bool causal : {false, true}) {
          expect_agreement_with_the_mask(
              {.heads = 1, .q_len = q, .head_dim = 1, .kv_len = kv, .causal = causal, .window = window});
        }
      }
    }
  }
}

TEST(Attention, UnequalHeadSizesAndAQuantisedCache) {
  Attention op{
      .heads = 4, .q_len = 1, .head_dim = 192, .kv_heads = 1, .kv_len = 10, .v_head_dim = 128, .kv_dtype = DType::int4};
  EXPECT_EQ(matmul_flops(op), 2 * 4 * 10 * 320);
  EXPECT_EQ(bytes_of(op), 4 * 320 * 2 + 1600);
  op.group_size = 64;  // 3 + 2 scales for each key
  EXPECT_EQ(bytes_of(op), 4 * 320 * 2 + 1600 + 100);
}

TEST(Attention, FusedBackwardRebuildsTheScores) {
  Attention op = backward(Attention{.heads = 2, .q_len = 8, .head_dim = 16});
  EXPECT_EQ(matmul_flops(op), 2.5 * 8192);
  EXPECT_EQ(bytes_of(op), 8 * 512);  // Q, K, V, O and a gradient for each
  op.fused = false;
  EXPECT_EQ(matmul_flops(op), 2 * 8192);
}

TEST(Attention, KvHeadsMustDivideHeads) {
  EXPECT_THAT(error_of(work(Attention{.heads = 8, .q_len = 1, .head_dim = 1, .kv_heads = 3})),
              HasSubstr("kv_heads (3)"));
  EXPECT_FALSE(work(Attention{.heads = 8, .q_len = 1, .head_dim = 1, .kv_heads = 0}));
}

TEST(Attention, ValuesInKeysAreReadOnce) {
  const Attention latent{
      .heads = 2, .q_len = 1, .head_dim = 576, .kv_heads = 1, .kv_len = 100, .v_head_dim = 512, .values_in_keys = true};
  EXPECT_EQ(bytes_of(latent), 2 * (100 * 576 + 2 * 576 + 2 * 512));
}

}  // namespace roofline::test
