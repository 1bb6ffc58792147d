#include <cmath>

#include "support/support.hpp"

namespace roofline::test {

TEST(Op, HoldsBuiltInOpsAndOwnWorkInOneList) {
  Work own;
  own.flops[Pipe::vector] = Flops(7);
  const std::vector<Op> ops{Gemm{.m = 1, .n = 2, .k = 3}, own};
  EXPECT_EQ(ops[0].kind(), "gemm");
  EXPECT_EQ(ops[0].get_if<Gemm>()->k, 3);
  EXPECT_EQ(ops[0].get_if<Attention>(), nullptr);
  EXPECT_EQ(ops[1].kind(), "custom");
  EXPECT_EQ(all_flops(ops[1]), 7);
}

TEST(Op, ErrorsNameTheField) {
  EXPECT_EQ(error_of(work(Gemm{.m = 1, .n = 1})), "gemm: k is required");
  EXPECT_EQ(error_of(work(Gemm{.m = 1, .n = -4, .k = 1})), "gemm: n must be between 0 and 2^53, not -4");
  EXPECT_EQ(error_of(work(Custom{.flops = 1})), "custom: bytes is required");
  EXPECT_THAT(error_of(work(Custom{.flops = NAN, .bytes = 1})), HasSubstr("flops"));
  EXPECT_THAT(error_of(work(Relu{.rows = 1, .cols = 1, .dtype = static_cast<DType>(99)})), HasSubstr("dtype"));
  EXPECT_EQ(work(Gemm{}).error().code, ErrorCode::invalid_op);
}

TEST(Op, OwnWorkIsChecked) {
  Work own;
  own.bytes[Level::l2] = Bytes(-1);
  EXPECT_THAT(error_of(work(own)), HasSubstr("bytes[l2]"));
}

TEST(Op, CustomCountsAreTakenAsGiven) {
  EXPECT_EQ(matmul_flops(Custom{.flops = 10, .bytes = 4}), 10);
  EXPECT_EQ(matmul_flops(Custom{.flops = 10, .bytes = 4, .matmul = false}), 0);
  EXPECT_EQ(bytes_of(Custom{.flops = 10, .bytes = 4}), 4);
}

}  // namespace roofline::test
