// Attention over unequal lengths, chunks and selections, and scans.

#include "support/support.hpp"

namespace roofline::test {

/// Counts one pair at a time.
inline double pairs_in_chunks_by_hand(int queries, int keys, int chunk, bool causal) {
  double pairs = 0;
  for (int q = keys - queries; q < keys; ++q) {
    for (int k = 0; k < keys; ++k) pairs += k / chunk == q / chunk && (!causal || k <= q) ? 1 : 0;
  }
  return pairs;
}

TEST(Sequences, AChunkHidesTheKeysOfOtherChunks) {
  for (const bool causal : {false, true}) {
    for (int keys = 1; keys <= 20; ++keys) {
      for (int queries = 1; queries <= keys; ++queries) {
        const Attention op{
            .heads = 1, .q_len = queries, .head_dim = 1, .kv_len = keys, .causal = causal, .chunk_size = 6};
        ASSERT_EQ(matmul_flops(op), 4 * pairs_in_chunks_by_hand(queries, keys, 6, causal)) << op;
      }
    }
  }
}

TEST(Sequences, UnequalOnesCostTheSumOfEach) {
  const auto over = [](const char* queries, const char* keys) {
    return parsed("attention", {"heads=8", "kv_heads=2", "head_dim=64", "causal=1", "window=100", queries, keys});
  };
  const Op both = over("q_len=512+77", "kv_len=[512, 300]");
  for (const auto count : {matmul_flops, bytes_of})
    EXPECT_EQ(count(both), count(over("q_len=512", "kv_len=512")) + count(over("q_len=77", "kv_len=300")));
  EXPECT_EQ(over("q_len=1", "kv_len=5+9"), over("q_len=1+1", "kv_len=5+9"));
  EXPECT_EQ(over("q_len=1e+3", "kv_len=1000"), over("q_len=1000", "kv_len=1000"));
  EXPECT_THAT(error_of(parse_op("attention", {"heads=1", "head_dim=1", "q_len=1+2", "kv_len=3+4+5"})),
              HasSubstr("2 lengths"));
}

TEST(Sequences, ASelectionReadsOnlyItsKeysAndTheirIndices) {
  const Attention op{.heads = 4, .q_len = 1, .head_dim = 8, .kv_heads = 1, .kv_len = 1000, .selected_keys = 10};
  EXPECT_EQ(matmul_flops(op), 4 * 4 * 10 * 8);
  EXPECT_EQ(bytes_of(op), 2 * (2 * 32 + 2 * 80) + 40);
}

TEST(Scan, GrowsWithTheTokensAndNotWithTheirSquare) {
  Scan op{.tokens = 4, .heads = 2, .head_dim = 3, .state_dim = 5, .kv_heads = 1, .chunk_size = 2};
  // Two chunks have 6 pairs: for scores in one group, and for values in two heads. Each token reads and updates 30
  // states.
  EXPECT_EQ(matmul_flops(op), 2 * (6 * 5 + 6 * 2 * 3 + 2 * 4 * 30));
  EXPECT_EQ(bytes_of(op), 2 * 4 * (6 + 6 + 10 + 2));
  const double four = matmul_flops(op);
  op.tokens = 400;
  EXPECT_EQ(matmul_flops(op), 100 * four);
  op.delta_rule = true;
  EXPECT_GT(matmul_flops(op), 100 * four);
}

}  // namespace roofline::test
