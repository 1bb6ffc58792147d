#include <roofline/counters.hpp>

#include "support/support.hpp"

namespace roofline::test {

/// What an H100's counters would say of a kernel.
inline KernelCounters kernel_with(double tensor_flops, double multiply_adds, double dram_bytes, double time_us = 500) {
  Metrics metrics{{"gpu__time_duration.sum", time_us / 1e6},
                  {"dram__bytes.sum", dram_bytes},
                  {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", multiply_adds}};
  for (const std::string type : {"fp16", "bf16_dst_fp32", "tf32_dst_fp32", "fp64", "fp8", "int8"}) {
    metrics["sm__ops_path_tensor_src_" + type + ".sum"] = type.starts_with("bf16") ? tensor_flops : 0;
  }
  return {0, "k", metrics};
}

inline std::string judged(const Op& op, const std::vector<KernelCounters>& kernels, Cache cache = Cache::cold,
                          Bandwidth measured = {}) {
  const Comparison c = *compare(devices::h100_sxm, op, kernels, cache, measured);
  return std::string(to_string(c.verdict)) + ": " + c.reason;
}

inline testing::Matcher<std::string> agrees_on(const std::string& bound) {
  return AllOf(testing::StartsWith("agrees"), HasSubstr("its " + bound + " roof"));
}

inline constexpr Relu gigabyte_relu{250'000, 1000};  // 0.5 GB in, 0.5 GB out
inline constexpr Gemm square_gemm{4096, 4096, 4096};
inline constexpr double square_flops = 2.0 * 4096 * 4096 * 4096;

TEST(Compare, WritesMayStayInL2ButNoMoreThanItHolds) {
  EXPECT_EQ(judged(gigabyte_relu, {kernel_with(0, 0, 0.95e9, 350)}),
            "agrees: the work matches, with 0.95x the minimum bytes; the kernel is near its memory roof, at 81.0%");
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 0.9e9)}), HasSubstr("disagrees: DRAM moved 900 MB of the 1 GB"));
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 1.5e9)}), HasSubstr("disagrees: DRAM moved 1.5 GB"));
}

TEST(Compare, ColdReadsCannotStayInL2) {
  const Gemm thin{8, 8192, 4096};  // 67 MB of weights, and a small output
  const double flops = 2.0 * 8 * 8192 * 4096;
  EXPECT_THAT(judged(thin, {kernel_with(flops, 0, 40e6)}), HasSubstr("disagrees"));
  EXPECT_THAT(judged(thin, {kernel_with(flops, 0, 40e6)}, Cache::warm), HasSubstr("inconclusive: too small"));
}

TEST(Compare, TilePaddingExplainsExtraFlopsAndDoesNotChangeTheBound) {
  const Gemm thin{1, 16384, 16384};
  const double flops = 2.0 * 16384 * 16384;
  EXPECT_THAT(judged(thin, {kernel_with(256 * flops, 0, flops, 200)}), agrees_on("memory"));
  EXPECT_THAT(judged(thin, {kernel_with(0, flops / 2, flops, 200)}), agrees_on("memory"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(2 * square_flops, 0, 1e8)}),
              HasSubstr("disagrees: the kernels executed 2.00x"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(square_flops / 2, 0, 1e8)}),
              HasSubstr("disagrees: the kernels executed only 0.50x"));
}

TEST(Compare, RereadsMatterOnlyOnceTheyChangeTheBound) {
  // The ridge point is 295 FLOP/B, which 466 MB would reach.
  EXPECT_THAT(judged(square_gemm, {kernel_with(square_flops, 0, 300e6)}), agrees_on("compute"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(square_flops, 0, 500e6)}),
              AllOf(HasSubstr("inconclusive"), HasSubstr("ridge")));
  EXPECT_EQ(judged(square_gemm, {kernel_with(square_flops, 0, 5e9)}),
            "disagrees: modelled as compute-bound but counted as memory-bound");
}

TEST(Compare, TilesNeedBeNoPowerOfTwo) {
  const Gemm narrow{8192, 1024, 4096};  // four tiles of 320 cover 1280 columns
  EXPECT_THAT(judged(narrow, {kernel_with(2.0 * 8192 * 1280 * 4096, 0, 1e8)}), testing::StartsWith("agrees"));
}

TEST(Compare, AProductOnAnotherPipeDisagrees) {
  const Gemm fp32{.m = 4096, .n = 4096, .k = 4096, .dtype = DType::fp32};
  EXPECT_THAT(judged(fp32, {kernel_with(square_flops, 0, 2e8)}),
              HasSubstr("disagrees: the products ran on the tensor units"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(0, square_flops / 2, 1e8)}),
              HasSubstr("disagrees: the products ran on the vector units"));

  KernelCounters with_moves = kernel_with(0, square_flops / 2, 2e8);
  with_moves.metrics["smsp__sass_thread_inst_executed_op_hfma_pred_on.sum"] = square_flops / 8;
  EXPECT_THAT(judged(fp32, {with_moves}), testing::StartsWith("agrees"));
}

TEST(Compare, ExtraReadsCannotStandInForWrites) {
  KernelCounters only_reads = kernel_with(0, 0, 1e9);
  only_reads.metrics["dram__bytes_write.sum"] = 0;
  EXPECT_EQ(judged(gigabyte_relu, {only_reads}), "disagrees: DRAM got 0 B of the 500 MB of results");
}

TEST(Compare, KernelsAreSummedOnlyWhereAllWereCounted) {
  KernelCounters half = kernel_with(square_flops / 2, 0, 50e6, 100);
  const Comparison both = *compare(devices::h100_sxm, square_gemm, {half, half});
  EXPECT_EQ(both.verdict, Verdict::agrees);
  EXPECT_DOUBLE_EQ(in_us(*both.counted.time), 200);
  EXPECT_DOUBLE_EQ(both.intensity->value(), square_flops / 100e6);

  half.metrics.erase("dram__bytes.sum");
  EXPECT_EQ(judged(square_gemm, {kernel_with(square_flops / 2, 0, 50e6), half}),
            "inconclusive: DRAM bytes were not counted");
  EXPECT_EQ(judged(square_gemm, {}), "inconclusive: bytes and FLOPs were not counted");
}

TEST(Compare, AHelperKernelsZerosCountWhereTheMainKernelShowsTheType) {
  const auto kernel = [](double tensor_flops, double dram_bytes) {
    return KernelCounters{0,
                          "k",
                          {{"sm__ops_path_tensor_src_bf16_dst_fp32.sum", tensor_flops},
                           {"dram__bytes.sum", dram_bytes},
                           {"gpu__time_duration.sum", 1e-4},
                           {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 1},
                           {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", 1e6}}};
  };
  EXPECT_THAT(judged(square_gemm, {kernel(square_flops, 1e8), kernel(0, 3e7)}), agrees_on("compute"));
  EXPECT_THAT(judged(square_gemm, {kernel(0, 3e7), kernel(square_flops, 1e8)}), agrees_on("compute"));
}

TEST(Compare, WeakEvidenceIsInconclusive) {
  EXPECT_THAT(judged(Relu{100, 1000}, {kernel_with(0, 0, 2e5)}), HasSubstr("inconclusive: too small"));
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 1e9, 400)}, Cache::cold, gb_per_s(3000)),
              AllOf(HasSubstr("inconclusive"), HasSubstr("83.3%")));
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 1e9, 380)}, Cache::cold, gb_per_s(3000)),
              testing::StartsWith("agrees"));
}

TEST(Compare, TheWorkAndTheDistanceFromTheRoofAreJudgedApart) {
  const Comparison slow_relu = *compare(devices::h100_sxm, gigabyte_relu, {kernel_with(0, 0, 1e9, 1500)});
  EXPECT_EQ(slow_relu.work_verdict, Verdict::agrees);
  EXPECT_EQ(slow_relu.near_roof, false);
  EXPECT_EQ(slow_relu.verdict, Verdict::inconclusive);
  EXPECT_THAT(slow_relu.reason, AllOf(HasSubstr("the work matches"), HasSubstr("far from its memory roof, at 19.9%")));

  const Comparison slow_gemm = *compare(devices::h100_sxm, square_gemm, {kernel_with(square_flops, 0, 1e8, 1390)});
  EXPECT_EQ(slow_gemm.near_roof, false);
  EXPECT_THAT(slow_gemm.reason, HasSubstr("far from its compute roof, at 10.0%"));

  const Comparison fast_but_wrong = *compare(devices::h100_sxm, gigabyte_relu, {kernel_with(0, 0, 2e9, 650)});
  EXPECT_EQ(fast_but_wrong.work_verdict, Verdict::disagrees);
  EXPECT_EQ(fast_but_wrong.near_roof, true);
}

TEST(Compare, BytesAloneCanDisagree) {
  const KernelCounters bytes_only{0, "k", {{"dram__bytes.sum", 0.5e9}, {"gpu__time_duration.sum", 170e-6}}};
  EXPECT_THAT(judged(gigabyte_relu, {bytes_only}), testing::StartsWith("disagrees"));
  EXPECT_THAT(judged(Relu{125'000, 1000}, {bytes_only}), agrees_on("memory"));
}

TEST(Compare, ASmallOpIsLargerOnlyIfEveryLevelSaysSo) {
  const Relu described{1000, 2000};  // 4 MB in, and 4 MB out that stay in L2
  const auto verdict = [&](double dram, double l1) {
    KernelCounters kernel = kernel_with(0, 0, dram);
    kernel.metrics["l1tex__t_bytes.sum"] = l1;
    return compare(devices::h100_sxm, described, {kernel})->work_verdict;
  };
  EXPECT_EQ(verdict(8e6, 16e6), Verdict::disagrees);
  EXPECT_EQ(verdict(8e6, 8e6), Verdict::agrees) << "the results went to DRAM early";
  EXPECT_EQ(verdict(4e6, 16e6), Verdict::agrees) << "the loads wasted sectors";
}

TEST(Compare, AWarmOpStillPassesThroughL2) {
  KernelCounters kernel = kernel_with(0, 0, 0);
  kernel.metrics["lts__t_bytes.sum"] = 5e6;
  EXPECT_EQ(judged(Relu{1000, 2000}, {kernel}, Cache::warm), "disagrees: L2 moved 5 MB of the 8 MB modelled");
}

/// 256 channels of 32 x 32 in 8 samples: 8.39 MB in and out, and 2.36 MB of weights.
inline constexpr Conv three_by_three{.in_channels = 256,
                                     .out_channels = 256,
                                     .size = {32, 32},
                                     .kernel = 3,
                                     .batch = 8,
                                     .padding = 1,
                                     .dtype = DType::fp32};
inline constexpr double direct_multiply_adds = 8.0 * 32 * 32 * 256 * 256 * 9;

TEST(Compare, WinogradDoesFewerFlopsButMustShowItsWorkspaceOrItsName) {
  const double multiply_adds = direct_multiply_adds * 16 / 36;  // F(2 x 2, 3 x 3)
  const double operands = 8.39e6 + 2.36e6;
  EXPECT_THAT(judged(three_by_three, {kernel_with(0, multiply_adds, operands + 2.36e6 * 16 / 9)}),
              testing::StartsWith("agrees: the work matches Winograd's method, with 0.44x"));
  KernelCounters unflushed = kernel_with(0, multiply_adds, operands);
  EXPECT_THAT(judged(three_by_three, {unflushed}), HasSubstr("disagrees: the kernels executed only 0.44x"));
  unflushed.name = "ampere_scudnn_winograd_128x128";
  EXPECT_THAT(judged(three_by_three, {unflushed}), testing::StartsWith("agrees"));

  EXPECT_THAT(judged(three_by_three, {kernel_with(0, direct_multiply_adds / 2, 20e6)}),
              testing::StartsWith("disagrees"));
  Conv ragged = three_by_three;  // its 30 columns are padded to 32
  ragged.size = {32, 30};
  EXPECT_THAT(judged(ragged, {kernel_with(0, direct_multiply_adds * 30 / 32 / 2, 15e6)}),
              HasSubstr("or an op of half the size"));

  Conv strided = three_by_three;
  strided.size = {64, 64};
  strided.stride = 2;
  EXPECT_THAT(judged(strided, {kernel_with(0, multiply_adds, 60e6)}),
              HasSubstr("disagrees: the kernels executed only"));
}

TEST(Compare, AnFftOfLargeFiltersDoesFewerFlopsStill) {
  const Conv wide{.in_channels = 64,
                  .out_channels = 64,
                  .size = {26, 26},
                  .kernel = 7,
                  .batch = 64,
                  .padding = 3,
                  .dtype = DType::fp32};
  // One transform of 32 x 32 covers a padded image. Its 32 x 17 complex points take four real multiply-adds each.
  const double multiply_adds = 4.0 * 32 * 17 * 64 * 64 * 64;
  const double spectra = 3 * 64.0 * 64 * 32 * 17 * 8;
  EXPECT_THAT(judged(wide, {kernel_with(0, multiply_adds, 12e6 + spectra)}),
              HasSubstr("the work matches an FFT, with 0.07x"));
}

TEST(Compare, FewChannelsArePaddedToAWholeTile) {
  const Conv one_channel{
      .in_channels = 64, .out_channels = 1, .size = {64, 64}, .kernel = 1, .batch = 16, .dtype = DType::fp32};
  const double multiply_adds = 16.0 * 64 * 64 * 64;
  const auto verdict = [&](double padding) {
    return compare(devices::h100_sxm, one_channel, {kernel_with(0, padding * multiply_adds, 16.8e6)})->work_verdict;
  };
  EXPECT_EQ(verdict(128), Verdict::agrees);
  EXPECT_EQ(verdict(256), Verdict::disagrees);
}

TEST(Compare, EachExpertsFewRowsArePaddedToATile) {
  const GroupedGemm decode{.m = 64, .n = 4096, .k = 4096, .groups = 64};
  EXPECT_THAT(judged(decode, {kernel_with(128 * 2.0 * 64 * 4096 * 4096, 0, 2.15e9, 750)}), agrees_on("memory"));
}

TEST(Compare, AnExpInFp64TakesManyInstructions) {
  const auto with_fmas = [](const char* precision) {
    KernelCounters kernel = kernel_with(0, 0, 1e9);
    kernel.metrics[std::string("smsp__sass_thread_inst_executed_op_") + precision + "fma_pred_on.sum"] = 2e10;
    return kernel;
  };
  EXPECT_THAT(judged(Softmax{62'500, 1000, DType::fp64}, {with_fmas("d")}),
              AllOf(testing::StartsWith("inconclusive: the work matches"), HasSubstr("exp takes many instructions")));
  EXPECT_THAT(judged(Softmax{125'000, 1000, DType::fp32}, {with_fmas("f")}), testing::StartsWith("disagrees"));
}

TEST(Compare, AttentionThatWaitsForItsExponentialsRanOnTheRightPipe) {
  const Attention narrow{.heads = 32, .q_len = 4096, .head_dim = 32, .batch = 4};
  ASSERT_EQ(place(devices::h100_sxm, narrow)->floor, place(devices::h100_sxm, narrow)->pipe_time[Pipe::sfu]);
  EXPECT_THAT(judged(narrow, {kernel_with(4.0 * 4 * 32 * 4096 * 4096 * 32, 0, 120e6, 700)}), agrees_on("compute"));
}

TEST(Compare, ABackwardPassMayHaveAKernelForEachGradient) {
  const LayerNorm norm = backward(LayerNorm{65536, 4096});  // three matrices of 537 MB, or five in two kernels
  EXPECT_THAT(judged(norm, {kernel_with(0, 0, 5 * 537e6)}),
              AllOf(testing::StartsWith("inconclusive"), HasSubstr("each gradient")));
  EXPECT_THAT(judged(norm, {kernel_with(0, 0, 9 * 537e6)}), testing::StartsWith("disagrees"));
  const Attention attention = backward(Attention{.heads = 32, .q_len = 8192, .head_dim = 128});
  EXPECT_THAT(judged(attention, {kernel_with(7 * 2.0 * 32 * 8192 * 8192 * 128, 0, 600e6, 6000)}), agrees_on("compute"));
}

TEST(Compare, RowsThatAreLookedUpAgainComeFromL2) {
  EXPECT_THAT(judged(Embedding{.tokens = 65536, .hidden = 4096}, {kernel_with(0, 0, 645e6)}),
              testing::StartsWith("inconclusive"));
}

TEST(Compare, ALastLevelCacheHoldsResultsBackToo) {
  const KernelCounters kernel{0, "k", {{"dram__bytes.sum", 0.85e9}}};
  EXPECT_EQ(compare(devices::mi300x, gigabyte_relu, {kernel})->work_verdict, Verdict::agrees);
  EXPECT_EQ(compare(devices::h100_sxm, gigabyte_relu, {kernel})->work_verdict, Verdict::disagrees);
}

TEST(MeasuredRoofs, LowerTheRoofButNotThePrediction) {
  std::istringstream file(
      R"({"base": "h100-sxm", "id": "h100-sxm", "dram_gb_per_s": 3300, "rated_dram_gb_per_s": 3352.32,
                              "tensor_ops_per_cycle": {"bf16": 3900}, "rated_tensor_ops_per_cycle": {"bf16": 4096}})");
  Device measured = *read_device({file, "measured.json"});
  for (const Op& op : {Op(square_gemm), Op(gigabyte_relu)}) {
    EXPECT_GT(place(measured, op)->floor, place(devices::h100_sxm, op)->floor);
    EXPECT_NEAR(predict(measured, op)->time / predict(devices::h100_sxm, op)->time, 1, 1e-9);
  }
  measured.dram.stated_bandwidth = gb_per_s(100);
  EXPECT_EQ(predict(measured, gigabyte_relu)->time, ms(10));
}

}  // namespace roofline::test
