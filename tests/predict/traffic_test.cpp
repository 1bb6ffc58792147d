// The expected values are published counts (docs/accuracy.md has the credit), or follow from the op's sizes.

#include "support/support.hpp"

namespace roofline::test {

inline double traffic_mb(const Device& device, const Op& op, Level level, const Conditions& conditions = {}) {
  return predict(device, op, conditions)->levels[level].traffic.value() / 1e6;
}

inline testing::Matcher<double> within(double share, double counted) {
  return testing::DoubleNear(counted, share * counted);
}

inline const Device& counted_a100 = devices::a100_sxm_80gb;

TEST(Traffic, ResultsStayInL2) {
  EXPECT_THAT(traffic_mb(counted_a100, Relu{1000, 1024, DType::fp32}, Level::dram), within(0.01, 4.096));
  EXPECT_THAT(traffic_mb(counted_a100, Softmax{2'097'152, 7, DType::fp32}, Level::dram), within(0.02, 101.1));
  EXPECT_THAT(traffic_mb(devices::b200, RmsNorm{4096, 6144}, Level::dram), within(0.05, 52.4));
  // An op that reads far more than it writes leaves less behind.
  const Gemm scores{.m = 4096, .n = 7, .k = 32, .batch = 512, .dtype = DType::fp32};
  EXPECT_THAT(traffic_mb(counted_a100, scores, Level::dram), within(0.01, 322.3));
}

TEST(Traffic, TheFloorStillCountsThem) {
  const Relu relu{1000, 1024, DType::fp32};
  EXPECT_NEAR(in_us(place(counted_a100, relu)->floor), 8.192 / 2.039, 0.01);
  EXPECT_GT(predicted_us(counted_a100, relu), 8.192 / 2.039);
}

TEST(Traffic, OnlyASplitL2CountsDataAgain) {
  const Relu relu{16384, 4096};
  const double bytes = bytes_of(relu) / 1e6;
  EXPECT_THAT(traffic_mb(counted_a100, relu, Level::l2), within(0.01, 1.76 * bytes));
  EXPECT_THAT(traffic_mb(devices::h800, relu, Level::l2), within(0.01, 1.5 * bytes));
  EXPECT_THAT(traffic_mb(devices::l40s, relu, Level::l2), within(0.01, bytes));
}

TEST(Traffic, ALargerL2KeepsMore) {
  Device larger = counted_a100;
  larger.l2.size = 2 * larger.l2.size;
  const Relu relu{16384, 4096};
  const double bytes = bytes_of(relu) / 1e6;
  EXPECT_THAT(bytes - traffic_mb(larger, relu, Level::dram),
              within(1e-6, 2 * (bytes - traffic_mb(counted_a100, relu, Level::dram))));
}

TEST(Traffic, L2IsBusiestWhereDramSeesOnlyTheReads) {
  EXPECT_EQ(predict(counted_a100, Relu{4096, 1024, DType::fp32})->limiter, Limiter::l2);
  EXPECT_EQ(predict(counted_a100, Relu{65536, 1024, DType::fp32})->limiter, Limiter::dram);
  EXPECT_EQ(predict(counted_a100, Softmax{131'000, 54, DType::fp64})->limiter, Limiter::vector);
}

TEST(Traffic, TilesAreLoadedAgainFromL2) {
  const Gemm gemm{8192, 8192, 8192};
  const Prediction p = *predict(counted_a100, gemm);
  // With tiles of 128 x 256, each operand is loaded 8192 / 128 or 8192 / 256 times.
  EXPECT_DOUBLE_EQ(p.levels[Level::l1].traffic.value(), (64 + 32 + 1) * 8192.0 * 8192 * 2);
  EXPECT_GT(p.levels[Level::l2].traffic, p.levels[Level::l1].traffic);
  EXPECT_GT(p.levels[Level::dram].intensity, p.levels[Level::l2].intensity);
  EXPECT_GE(p.levels[Level::dram].traffic.value(), bytes_of(gemm));
  EXPECT_NEAR(p.levels[Level::dram].traffic / *p.levels[Level::dram].time / gb_per_s(2039), 1, 0.001);
}

TEST(Traffic, OperandsAreReadAgainBeforeTheyOutgrowL2) {
  EXPECT_THAT(traffic_mb(devices::b200, Gemm{4096, 8192, 3072}, Level::dram), within(0.2, 151.3));
  EXPECT_THAT(traffic_mb(devices::b200, Gemm{4096, 3072, 6144}, Level::dram), within(0.2, 166.9));
  EXPECT_THAT(traffic_mb(devices::rtx_5090, Gemm{9600, 768, 3072}, Level::dram), within(0.02, 64));
}

TEST(Traffic, AConvolutionReadsALargeInputOnceForEach128OutputChannels) {
  const Conv conv{
      .in_channels = 512, .out_channels = 512, .size = {128, 128}, .kernel = 1, .batch = 32, .dtype = DType::fp32};
  EXPECT_THAT(traffic_mb(counted_a100, conv, Level::dram, {.algorithm = ConvAlgorithm::implicit}),
              within(0.02, (4 + 1) * 1073.7));
}

TEST(Traffic, AStrideSkipsRowsButNotTheRestOfASector) {
  const Conv conv{
      .in_channels = 64, .out_channels = 64, .size = {128, 128}, .kernel = 1, .stride = 2, .dtype = DType::fp32};
  const double input = 64 * 128 * 128 * 4 / 1e6;
  EXPECT_THAT(traffic_mb(counted_a100, conv, Level::dram), within(0.02, input / 2));
  EXPECT_THAT(traffic_mb(counted_a100, conv, Level::dram, {.layout = OperandLayout::channels_last}),
              within(0.02, input / 4));
}

TEST(Traffic, WorkspacesPassThroughMemory) {
  const auto dram_mb = [](std::int64_t batch, std::int64_t inputs, std::int64_t outputs, Extent size,
                          std::int64_t kernel, std::int64_t stride, ConvAlgorithm algorithm) {
    const Conv conv{.in_channels = inputs,
                    .out_channels = outputs,
                    .size = size,
                    .kernel = kernel,
                    .batch = batch,
                    .stride = stride,
                    .padding = kernel / 2,
                    .dtype = DType::fp32};
    return traffic_mb(counted_a100, conv, Level::dram, {.algorithm = algorithm});
  };
  EXPECT_THAT(dram_mb(1, 256, 256, {38, 50}, 3, 1, ConvAlgorithm::winograd), within(0.05, 8.54));
  EXPECT_THAT(dram_mb(2, 256, 256, {32, 32}, 5, 2, ConvAlgorithm::im2col), within(0.05, 21.8));
  EXPECT_THAT(dram_mb(56, 32, 64, {8, 8}, 7, 1, ConvAlgorithm::fft), within(0.2, 9.88));
}

}  // namespace roofline::test
