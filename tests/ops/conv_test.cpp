#include <set>

#include "support/support.hpp"

namespace roofline::test {

TEST(Conv, TransposedCountsInputPositions) {
  const Conv op{.in_channels = 4, .out_channels = 6, .size = {5, 5}, .kernel = 2, .stride = 2, .transposed = true};
  EXPECT_EQ(matmul_flops(op), 4800);
  EXPECT_EQ(matmul_flops(backward(op)), 9600);
  EXPECT_EQ(bytes_of(op), 2 * (100 + 96 + 600));
}

TEST(Conv, DepthwiseTransposed) {
  const Conv op{
      .in_channels = 6, .out_channels = 6, .size = {4, 4}, .kernel = 3, .stride = 2, .groups = 6, .transposed = true};
  EXPECT_EQ(matmul_flops(op), 1728);
  EXPECT_EQ(matmul_flops(backward(op)), 3456);
}

TEST(Conv, GroupsCountInBackwardToo) {
  const Conv op{.in_channels = 8, .out_channels = 8, .size = {4, 4}, .kernel = 3, .padding = 1, .groups = 8};
  EXPECT_EQ(matmul_flops(op), 2304);
  EXPECT_EQ(matmul_flops(backward(op)), 4608);
}

TEST(Conv, BackwardCountsOnlyTheGradientsAskedFor) {
  Conv op = backward(Conv{.in_channels = 4, .out_channels = 6, .size = {4, 4}, .kernel = 3, .padding = 1});
  EXPECT_EQ(matmul_flops(op), 13'824);
  op.input_grad = false;
  EXPECT_EQ(matmul_flops(op), 6912);
}

TEST(Conv, TheStemOfResNet) {
  // 112 x 112 outputs of 64 channels, each from 3 x 7 x 7 inputs.
  const Conv op{.in_channels = 3, .out_channels = 64, .size = {224, 224}, .kernel = 7, .stride = 2, .padding = 3};
  EXPECT_EQ(matmul_flops(op), 236'027'904);
}

TEST(Conv, OneAndThreeAxes) {
  EXPECT_EQ(matmul_flops(Conv{.in_channels = 1, .out_channels = 1, .size = 10, .kernel = 3, .dilation = 2}), 2 * 6 * 3);
  EXPECT_EQ(matmul_flops(Conv{.in_channels = 1, .out_channels = 1, .size = {2, 4, 6}, .kernel = {2, 1, 3}}),
            2 * 16 * 6);
}

TEST(Conv, InputsThatTheStrideSkipsAreNotRead) {
  EXPECT_EQ(bytes_of(Conv{.in_channels = 1, .out_channels = 1, .size = {8, 8}, .kernel = 1, .stride = 2}),
            2 * (16 + 1 + 16));
}

inline void expect_agreement_with_the_taps(int kernel, int stride, int dilation, int padding) {
  const int size = 23;
  std::set<int> reached;
  int outputs = 0;
  for (int start = -padding; start + dilation * (kernel - 1) < size + padding; start += stride, ++outputs) {
    for (int tap = 0; tap < kernel; ++tap) reached.insert(start + tap * dilation);
  }
  std::erase_if(reached, [&](int position) { return position < 0 || position >= size; });
  const double read = bytes_of(Conv{1, 1, size, kernel, 1, stride, padding, dilation}) / 2 - kernel - outputs;
  SCOPED_TRACE(testing::Message() << kernel << " " << stride << " " << dilation << " " << padding);
  EXPECT_LE(read, reached.size());
  EXPECT_GE(read + 2 * padding, reached.size());
}

TEST(Conv, ReadsWhatItsTapsReach) {
  for (int kernel = 1; kernel <= 5; ++kernel) {
    for (int stride = 1; stride <= 6; ++stride) {
      for (int dilation = 1; dilation <= 4; ++dilation) {
        for (int padding = 0; padding <= 2; ++padding)
          expect_agreement_with_the_taps(kernel, stride, dilation, padding);
      }
    }
  }
}

TEST(Conv, RefusesShapesThatDoNotFit) {
  EXPECT_THAT(error_of(work(Conv{.in_channels = 4, .out_channels = 6, .size = 4, .kernel = 1, .groups = 4})),
              HasSubstr("groups (4)"));
  EXPECT_THAT(error_of(work(Conv{.in_channels = 1, .out_channels = 1, .size = 4, .kernel = 5})),
              HasSubstr("no output"));
  EXPECT_THAT(error_of(work(Conv{.in_channels = 1, .out_channels = 1, .size = 4, .kernel = {3, 3}})),
              HasSubstr("each axis"));
  EXPECT_THAT(error_of(work(Conv{.in_channels = 1, .out_channels = 1, .size = 4, .kernel = 1, .stride = 0})),
              HasSubstr("stride"));
}

}  // namespace roofline::test
