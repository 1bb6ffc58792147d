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

inline constexpr Relu gigabyte_relu{250'000, 1000};  // 0.5 GB in, 0.5 GB out
inline constexpr Gemm square_gemm{4096, 4096, 4096};
inline constexpr double square_flops = 2.0 * 4096 * 4096 * 4096;

TEST(Compare, WritesMayStayInL2ButNoMoreThanItHolds) {
  EXPECT_EQ(judged(gigabyte_relu, {kernel_with(0, 0, 0.95e9)}), "agrees: memory-bound, with 0.95x the modelled bytes");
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
  EXPECT_THAT(judged(thin, {kernel_with(256 * flops, 0, flops)}), testing::StartsWith("agrees: memory-bound"));
  EXPECT_THAT(judged(thin, {kernel_with(0, flops / 2, flops)}), testing::StartsWith("agrees: memory-bound"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(2 * square_flops, 0, 1e8)}),
              HasSubstr("disagrees: the kernels executed 2.00x"));
  EXPECT_THAT(judged(square_gemm, {kernel_with(square_flops / 2, 0, 1e8)}),
              HasSubstr("disagrees: the kernels executed only 0.50x"));
}

TEST(Compare, RereadsMatterOnlyOnceTheyChangeTheBound) {
  // The ridge point is 295 FLOP/B, which 466 MB would reach.
  EXPECT_THAT(judged(square_gemm, {kernel_with(square_flops, 0, 300e6)}), testing::StartsWith("agrees: compute-bound"));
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

TEST(Compare, WeakEvidenceIsInconclusive) {
  EXPECT_THAT(judged(Relu{1000, 1000}, {kernel_with(0, 0, 2e6)}), HasSubstr("inconclusive: too small"));
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 1e9, 400)}, Cache::cold, gb_per_s(3000)),
              AllOf(HasSubstr("inconclusive"), HasSubstr("83.3%")));
  EXPECT_THAT(judged(gigabyte_relu, {kernel_with(0, 0, 1e9, 380)}, Cache::cold, gb_per_s(3000)),
              testing::StartsWith("agrees"));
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
