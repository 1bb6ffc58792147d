#include "gpu/counted_list.hpp"
#include "gpu/on_gpu.hpp"
#include "gpu/swept_ops.hpp"

namespace roofline::test {

/// Each family is written as it ends, so that a run that is cut short keeps the earlier ones.
TEST_F(OnGpu, ASweepOfSizesHasRightOutputsAndNoDisagreement) {
  std::ofstream list(results_folder() / "counted.csv");
  list << counted_list_header << '\n';
  int records = 0;
  for (std::vector<OpRow> rows : swept_families()) {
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
