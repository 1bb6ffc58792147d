// An audit of every library's factors, and the physics of kernels that cannot use wide loads or tiles.

#include "support/random_ops.hpp"

namespace roofline::test {

TEST(Libraries, NoneCollapsesOntoTheFloor) {
  const std::vector<Op> ops{
      Gemm{4096, 4096, 4096},
      Gemm{.m = 4096, .n = 4096, .k = 4096, .dtype = DType::fp32},
      Gemm{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp8},
      Gemm{16, 16384, 16384},
      Conv{.in_channels = 256, .out_channels = 256, .size = {56, 56}, .kernel = {3, 3}, .batch = 64},
      Attention{.heads = 32, .q_len = 8192, .head_dim = 128},
      Attention{.heads = 32, .q_len = 1, .head_dim = 128, .batch = 64, .kv_len = 8192},
      Moe{.tokens = 16384, .hidden = 4096, .intermediate = 14336, .experts = 8, .top_k = 2},
      RmsNorm{65536, 8192}};
  int checked = 0;
  for (const Device* device : catalog()) {
    for (const Op& op : ops) {
      const Result<Placement> placement = place(*device, op);
      if (!placement || device->category != "datacenter") continue;  // cards run above their rated clock
      for (const KernelLibrary library : all<KernelLibrary>()) {
        const Prediction p = *predict(*device, op, {.library = library});
        ++checked;
        EXPECT_GT(p.time, placement->floor) << device->id << ", " << to_string(library) << ": " << op;
      }
    }
  }
  EXPECT_GT(checked, 3'000);
}

TEST(Libraries, ThinTimingsDoNotVouchForLargeProducts) {
  const Gemm large{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp32};
  const Prediction named = *predict(devices::a100_sxm_80gb, large, {.library = KernelLibrary::cublas});
  EXPECT_FALSE(named.calibrated);
  EXPECT_NEAR(named.time / predict(devices::a100_sxm_80gb, large)->time, 1, 0.1);
}

/// EleutherAI's cookbook timed these: 3.5 times for an odd n, 1.5 for an even one, and 1.01 on the MI250X.
TEST(Physics, UnalignedRowsCostByTheWidthOfTheirLoads) {
  const auto slowdown = [](const Device& device, std::int64_t n) {
    const auto time_of = [&](std::int64_t size) {
      return predict(device, Gemm{.m = 8192, .n = size, .k = 51200, .dtype = DType::fp16})->time;
    };
    return time_of(n) / time_of(14336);
  };
  EXPECT_NEAR(slowdown(devices::a100_sxm_40gb, 14311), 3.5, 0.5);
  EXPECT_NEAR(slowdown(devices::a100_sxm_40gb, 14334), 1.5, 0.3);
  EXPECT_NEAR(slowdown(devices::mi250x, 14334), 1.01, 0.03);
  EXPECT_THAT(*hints(devices::mi250x, {Gemm{.m = 27648, .n = 219, .k = 4096, .dtype = DType::fp16}}),
              Not(testing::Contains(testing::Field(&Hint::kind, HintKind::pad))));
}

TEST(Physics, AStridedKernelTakesAsLongInHalfOfTheBytes) {
  const auto time_in = [](DType dtype, bool contiguous) {
    return predict(devices::h100_sxm, Copy{16384, 4096, dtype}, {.contiguous = contiguous})->time;
  };
  EXPECT_NEAR(time_in(DType::bf16, true) / time_in(DType::fp32, true), 0.5, 0.05);
  EXPECT_GT(time_in(DType::bf16, false) / time_in(DType::fp32, false), 0.8);
}

TEST(Physics, ABatchOfOneRowProductsNeedsNoTiles) {
  const Prediction p =
      *predict(devices::a100_sxm_40gb, Gemm{.m = 1, .n = 32, .k = 32, .batch = 1024, .dtype = DType::fp32});
  EXPECT_FALSE(p.tiling);
  EXPECT_NEAR(in_us(p.time), 8, 5);  // as in a trace of HolisticTraceAnalysis
}

TEST(Physics, OnlyAConvolutionWithTapsMustTransposeItsChannels) {
  const auto gain_of_channels_last = [](std::int64_t taps) {
    const Conv op{.in_channels = 64, .out_channels = 64, .size = {56, 56}, .kernel = {taps, taps}, .batch = 256};
    return predict(devices::rtx_4090, op)->time /
           predict(devices::rtx_4090, op, {.layout = OperandLayout::channels_last})->time;
  };
  EXPECT_DOUBLE_EQ(gain_of_channels_last(1), 1);
  EXPECT_GT(gain_of_channels_last(3), 1.3);
}

}  // namespace roofline::test
