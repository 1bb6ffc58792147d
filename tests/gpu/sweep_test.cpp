// Counts bf16 ops from sizes that fit in L2 many times over to sizes that fill it many times.

#include "gpu/counted_list.hpp"
#include "gpu/on_gpu.hpp"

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

/// Each family is written as it ends, so that a run that is cut short keeps the earlier ones.
TEST_F(OnGpu, ASweepOfSizesHasRightOutputsAndNoDisagreement) {
  std::ofstream list(results_folder() / "counted.csv");
  list << counted_list_header << '\n';
  int records = 0;
  for (std::vector<OpRow> rows : {swept_gemms(), swept_attention(), swept_by_rows<LayerNorm, RmsNorm, Softmax>(),
                                  swept_by_rows<Relu, Gelu, SwiGlu>()}) {
    for (OpRow& row : rows) row.default_dtype = true;  // fp16 on a GPU without bf16
    for (const Validation& v : run_and_save(rows)) {
      SCOPED_TRACE(testing::Message() << v.row.op << ": " << v.comparison.reason);
      EXPECT_LE(v.output_error.value_or(99), 1);
      EXPECT_NE(v.comparison.verdict, Verdict::disagrees);
      if (v.row.conditions.measured) list << counted_list_row(v, records++) << '\n' << std::flush;
    }
  }
}

}  // namespace roofline::test
