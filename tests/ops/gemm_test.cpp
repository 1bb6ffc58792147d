#include "support/support.hpp"

namespace roofline::test {

TEST(Gemm, CubeOf8192) {
  const Gemm cube{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp16};
  EXPECT_EQ(all_flops(cube), 1'099'511'627'776);
  EXPECT_EQ(bytes_of(cube), 402'653'184);
  EXPECT_NEAR(place(devices::h100_sxm, cube)->intensity->value(), 2730.7, 0.05);
}

TEST(Gemm, BatchMultipliesTheProducts) {
  // [3,1,4,5] @ [2,5,6] broadcasts to a batch of 6.
  EXPECT_EQ(matmul_flops(Gemm{.m = 4, .n = 6, .k = 5, .batch = 6}), 1440);
  EXPECT_EQ(bytes_of(Gemm{.m = 4, .n = 6, .k = 5, .batch = 6}), 6 * (20 + 30 + 24) * 2);
}

TEST(Gemm, CountsDoNotOverflow) {
  EXPECT_EQ(matmul_flops(Gemm{.m = 1024, .n = 1024, .k = 1024}), 2'147'483'648.0);
  EXPECT_EQ(matmul_flops(Gemm{.m = 2'097'152, .n = 2'097'152, .k = 2'097'152}), 18'446'744'073'709'551'616.0);
}

TEST(Gemm, EachOperandHasItsOwnDType) {
  Gemm op{.m = 2, .n = 8, .k = 256, .weight_dtype = DType::int4, .out_dtype = DType::fp32};
  EXPECT_EQ(bytes_of(op), 1024 + 1024 + 64);
  op.group_size = 100;  // three groups in each of 8 columns, with a 2-byte scale
  EXPECT_EQ(bytes_of(op), 1024 + 1024 + 64 + 48);
  EXPECT_EQ(all_flops(op), 8192);
}

TEST(Gemm, BiasAndAccumulationAreNoMatrixProducts) {
  const Gemm op{.m = 3, .n = 5, .k = 7, .bias = true, .accumulate = true};
  EXPECT_EQ(matmul_flops(op), 210);
  EXPECT_EQ(all_flops(op), 240);
  EXPECT_EQ(bytes_of(op), 2 * (21 + 35 + 5 + 15 + 15));
}

TEST(Gemm, SparseWeightsKeepHalfTheirValuesAndAnIndex) {
  const Gemm op{.m = 1, .n = 4, .k = 16, .sparse = true};
  EXPECT_EQ(matmul_flops(op), 128);
  EXPECT_EQ(bytes_of(op), 32 + (64 + 8) + 8);
  EXPECT_TRUE(work(op)->sparse);
  EXPECT_FALSE(work(backward(op))->sparse);
}

TEST(Gemm, BackwardIsOneProductForEachGradient) {
  Gemm op = backward(Gemm{.m = 3, .n = 5, .k = 7});
  EXPECT_EQ(matmul_flops(op), 420);
  EXPECT_EQ(bytes_of(op), 2 * (15 + 21 + 35 + 21 + 35));
  op.weight_grad = false;
  EXPECT_EQ(matmul_flops(op), 210);
  EXPECT_EQ(bytes_of(op), 2 * (15 + 35 + 21));
}

}  // namespace roofline::test
