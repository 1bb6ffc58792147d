#include <future>

#include "support/random_ops.hpp"

namespace roofline::test {

inline double relative_range(const Device& device, const Op& op) {
  const Prediction p = *predict(device, op);
  return p.high / p.low;
}

constexpr Gemm large_gemm{.m = 8192, .n = 8192, .k = 8192};

TEST(Predict, NamesWhatTheKernelWaitsFor) {
  const auto limiter = [](const Op& op, Cache cache = Cache::cold) {
    return predict(devices::h100_sxm, op, {.cache = cache})->limiter;
  };
  EXPECT_EQ(limiter(large_gemm), Limiter::tensor);
  EXPECT_EQ(limiter(Gemm{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp32}), Limiter::vector);
  EXPECT_EQ(limiter(Gemm{.m = 8, .n = 14336, .k = 4096}), Limiter::dram);
  EXPECT_EQ(limiter(Attention{.heads = 32, .q_len = 1, .head_dim = 128, .batch = 64, .kv_heads = 8, .kv_len = 8192}),
            Limiter::dram);
  EXPECT_EQ(limiter(Add{.rows = 512, .cols = 4096}, Cache::warm), Limiter::l2);
  EXPECT_EQ(limiter(Relu{.rows = 1, .cols = 64}), Limiter::launch);
}

TEST(Predict, LargeProductsReachTheUsualShareOfPeak) {
  // Published bests on these parts lie between 73 and 87%; sustained runs are a little lower.
  for (const Device* device : {&devices::a100_sxm_80gb, &devices::h100_sxm, &devices::h200_sxm, &devices::b200}) {
    const double share = place(*device, large_gemm)->floor / predict(*device, large_gemm)->time;
    EXPECT_THAT(share, AllOf(testing::Gt(0.68), testing::Lt(0.87))) << device->id;
  }
}

TEST(Predict, ARaggedLastWaveCostsMoreThanItsWork) {
  // 108 tiles of 128 x 256 fill an A100 exactly.
  const double full = predicted_us(devices::a100_sxm_80gb, Gemm{.m = 1536, .n = 2304, .k = 4096});
  EXPECT_GT(predicted_us(devices::a100_sxm_80gb, Gemm{.m = 1544, .n = 2304, .k = 4096}), 1.1 * full);
}

TEST(Predict, FewOutputsAreSpreadBySplittingTheSum) {
  // One SM alone would need over 500 us to load this.
  EXPECT_LT(predicted_us(devices::a100_sxm_80gb, Gemm{.m = 16, .n = 64, .k = 1 << 20}), 250);
  const Attention one_head{.heads = 8, .q_len = 1, .head_dim = 128, .kv_heads = 1, .kv_len = 131072};
  EXPECT_LT(predicted_us(devices::h100_sxm, one_head), 100);
}

TEST(Predict, OneMoreQueryIsNoCliff) {
  const auto chunk = [](int queries) {
    return predicted_us(
        devices::b200,
        Attention{.heads = 32, .q_len = queries, .head_dim = 128, .kv_heads = 8, .kv_len = 131072, .causal = true});
  };
  EXPECT_LT(chunk(65), 2 * chunk(64));
}

TEST(Predict, ANarrowPipeIsEasilyFed) {
  const Gemm doubles{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp64};
  EXPECT_GT(place(devices::l40s, doubles)->floor / predict(devices::l40s, doubles)->time, 0.9);
}

TEST(Predict, ADeviceWithoutAnL2SizeStillGetsATime) {
  Device bare = devices::h100_sxm;
  bare.l2.size = {};
  EXPECT_TRUE(std::isfinite(predicted_us(bare, Custom{.flops = 1e9, .bytes = 0}, {.cache = Cache::warm})));
}

TEST(Predict, UnalignedRowsAreSlow) {
  EXPECT_GT(predicted_us(devices::h100_sxm, Gemm{.m = 8192, .n = 50257, .k = 768}),
            1.5 * predicted_us(devices::h100_sxm, Gemm{.m = 8192, .n = 50304, .k = 768}));
}

TEST(Predict, APowerCapSlowsOnlyLongKernels) {
  Device capped = devices::h100_sxm;
  capped.watts = 350;
  const Gemm small{.m = 512, .n = 512, .k = 512};
  EXPECT_GT(predicted_us(capped, large_gemm), 1.15 * predicted_us(devices::h100_sxm, large_gemm));
  EXPECT_LT(predicted_us(capped, small), 1.01 * predicted_us(devices::h100_sxm, small));
}

TEST(Predict, ConstantsScaleWithTheDevice) {
  const Gemm decode{.m = 8, .n = 28672, .k = 8192};
  EXPECT_NEAR(predicted_us(devices::h100_sxm, decode) / predicted_us(devices::h200_sxm, decode), 4800.0 / 3350, 0.1);
}

TEST(Predict, OpsOfSeveralKernelsCostTheirSum) {
  const Gemm cube{.m = 4096, .n = 4096, .k = 4096};
  EXPECT_NEAR(predicted_us(devices::h100_sxm, backward(cube)) / predicted_us(devices::h100_sxm, cube), 2, 0.01);
  Attention attention{.heads = 32, .q_len = 4096, .head_dim = 128, .causal = true};
  const double fused = predicted_us(devices::h100_sxm, attention);
  attention.fused = false;
  EXPECT_GT(predicted_us(devices::h100_sxm, attention), 4 * fused);
}

TEST(Predict, CasesWithoutTimingsSaySoAndHaveAWiderRange) {
  const auto expect_uncalibrated = [](const Device& device, const Op& op) {
    EXPECT_FALSE(predict(device, op)->calibrated) << device.id << " " << op.kind();
    EXPECT_GT(relative_range(device, op), 1.2 * relative_range(devices::h100_sxm, large_gemm));
  };
  EXPECT_TRUE(predict(devices::h100_sxm, large_gemm)->calibrated);
  EXPECT_TRUE(predict(devices::h200_sxm, large_gemm)->calibrated);
  expect_uncalibrated(devices::mi250x, large_gemm);
  expect_uncalibrated(devices::l4, AllReduce{.ranks = 8, .message_bytes = 1 << 20});
  expect_uncalibrated(devices::h100_sxm, SwiGlu{.rows = 1, .cols = 10'000'000});
  expect_uncalibrated(devices::a100_sxm_80gb, Softmax{.rows = 8192, .cols = 8192});  // timed in fp32 alone
  expect_uncalibrated(devices::rtx_4080, large_gemm);
  expect_uncalibrated(devices::h100_sxm, backward(large_gemm));
  EXPECT_TRUE(predict(devices::h100_sxm, Gemm{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp8})->calibrated);
  EXPECT_FALSE(predict(devices::h100_sxm, large_gemm, {.library = KernelLibrary::triton})->calibrated);
  expect_uncalibrated(devices::h100_sxm, Gemm{.m = 8192, .n = 8192, .k = 8192, .weight_dtype = DType::int4});
  expect_uncalibrated(devices::b200,
                      Conv{.in_channels = 256, .out_channels = 256, .size = {56, 56}, .kernel = 3, .batch = 64});
  expect_uncalibrated(devices::h100_sxm, Custom{.flops = 1e12, .bytes = 1e9});
}

TEST(Predict, RefusesWhatPlaceRefuses) {
  EXPECT_THAT(error_of(predict(devices::t4, large_gemm)), HasSubstr("bf16"));
  EXPECT_THAT(error_of(predict(devices::t4, Gemm{})), HasSubstr("m is required"));
}

TEST(Predict, GivesTheSameOnEveryThread) {
  const auto times = [] {
    RandomOps random(7, 14);
    std::vector<double> all_times;
    for (int i = 0; i < 2000; ++i) {
      const RandomOps::Case c = random.next();
      all_times.push_back(predicted_us(*c.device, c.op, c.conditions));
    }
    return all_times;
  };
  auto other = std::async(std::launch::async, times);
  EXPECT_EQ(times(), other.get());
}

}  // namespace roofline::test
