#include "support/support.hpp"

namespace roofline::test {

// 10 x 100 elements of bf16 are 2000 bytes, and one row is 200.
template <class T>
void expect_bytes(double forward_bytes, double backward_bytes) {
  const T op{.rows = 10, .cols = 100};
  EXPECT_EQ(bytes_of(op), forward_bytes) << Op(op).kind();
  EXPECT_EQ(bytes_of(backward(op)), backward_bytes) << Op(op).kind();
  EXPECT_EQ(matmul_flops(op), 0);
}

TEST(Rowwise, EachOperandIsReadOnceAndEachResultWrittenOnce) {
  expect_bytes<LayerNorm>(4400, 6600);
  expect_bytes<RmsNorm>(4200, 6400);
  expect_bytes<Softmax>(4000, 6000);
  expect_bytes<CrossEntropy>(2120, 4120);
  expect_bytes<Reduce>(2020, 2020);
  expect_bytes<Relu>(4000, 6000);
  expect_bytes<Gelu>(4000, 6000);
  expect_bytes<Silu>(4000, 6000);
  expect_bytes<Tanh>(4000, 6000);
  expect_bytes<Sigmoid>(4000, 6000);
  expect_bytes<Dropout>(4000, 4000);
  expect_bytes<Copy>(4000, 4000);
  expect_bytes<SwiGlu>(6000, 10'000);
  expect_bytes<GeGlu>(6000, 10'000);
  expect_bytes<Add>(6000, 6000);
  expect_bytes<Mul>(6000, 10'000);
}

TEST(Rowwise, ExponentialsGoToTheSfu) {
  const Work softmax = *work(Softmax{.rows = 10, .cols = 100});
  EXPECT_EQ(softmax.flops[Pipe::sfu].value(), 1000);
  EXPECT_EQ(softmax.flops[Pipe::vector].value(), 4000);
  EXPECT_EQ(all_flops(Copy{.rows = 10, .cols = 100}), 0);
}

TEST(Binary, BroadcastOperandsAreReadOnce) {
  // [5,1,3] * [7,3] gives [5,7,3].
  const Mul op{.rows = 35, .cols = 3, .dtype = DType::fp32, .lhs_elements = 15, .rhs_elements = 21};
  EXPECT_EQ(all_flops(op), 105);
  EXPECT_EQ(bytes_of(op), 564);
  EXPECT_THAT(error_of(work(Mul{.rows = 2, .cols = 3, .lhs_elements = 7})), HasSubstr("lhs_elements (7)"));
}

TEST(Binary, InPlaceStillReadsAndWrites) {
  EXPECT_EQ(bytes_of(Add{.rows = 1, .cols = 1000, .dtype = DType::fp32}), 12'000);
}

TEST(Binary, TheGradientOfABiasIsASum) {
  EXPECT_EQ(all_flops(backward(Add{.rows = 10, .cols = 100, .rhs_elements = 100})), 900);
}

TEST(BatchNorm, MovesTheActivationsAndFourValuesPerChannel) {
  const BatchNorm op{.channels = 8, .size = {4, 4}, .batch = 2, .dtype = DType::fp32};
  EXPECT_EQ(bytes_of(op), 2 * 1024 + 128);
  EXPECT_EQ(bytes_of(backward(op)), 3 * 1024 + 160);
  EXPECT_EQ(all_flops(BatchNorm{.channels = 8, .training = false}), 16);
}

TEST(Embedding, ReadsNoMoreThanTheTable) {
  EXPECT_EQ(all_flops(Embedding{.tokens = 10, .hidden = 64, .vocab = 1000}), 0);
  EXPECT_EQ(bytes_of(Embedding{.tokens = 10, .hidden = 64, .vocab = 1000}), 1280 + 1280 + 80);
  EXPECT_EQ(bytes_of(Embedding{.tokens = 10, .hidden = 64, .vocab = 2}), 256 + 1280 + 80);
  EXPECT_EQ(all_flops(backward(Embedding{.tokens = 10, .hidden = 64})), 640);
}

TEST(Rope, HeadsAndSequencesShareOneTable) {
  const Rope op{.tokens = 4, .heads = 3, .head_dim = 8, .batch = 2};
  EXPECT_EQ(all_flops(op), 576);
  EXPECT_EQ(bytes_of(op), 384 + 384 + 64);
}

TEST(AdamW, BytesPerParameter) {
  EXPECT_EQ(bytes_of(AdamW{.parameters = 1, .dtype = DType::fp32}), 28);
  EXPECT_EQ(bytes_of(AdamW{.parameters = 1, .grad_dtype = DType::fp32, .master_weights = true}), 30);
  EXPECT_THAT(error_of(work(backward(AdamW{.parameters = 1}))), HasSubstr("backward"));
}

}  // namespace roofline::test
