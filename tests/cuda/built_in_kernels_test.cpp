#include "gpu/swept_ops.hpp"
#include "scripted.hpp"

namespace roofline::test {

/// Runs the kernels on the emulator, with the counters denied so that each runs only twice.
class BuiltInKernels : public Scripted {
 protected:
  std::vector<Validation> run_ops(const std::vector<Op>& ops) {
    script.failing_calls["cuptiProfilerInitialize"] = 35;
    std::vector<OpRow> rows(ops.size());
    std::transform(ops.begin(), ops.end(), rows.begin(),
                   [](const Op& op) { return OpRow{.op = op, .conditions = {.cache = Cache::warm}}; });
    return *validate_ops(rows, options);
  }

  void expect_right_outputs(const std::vector<Op>& ops) {
    const std::vector<Validation> results = run_ops(ops);
    for (std::size_t i = 0; i < ops.size(); ++i) {
      EXPECT_LE(results.at(i).output_error.value_or(99), 1) << "op " << i << ": " << results[i].comparison.reason;
    }
  }
};

TEST_F(BuiltInKernels, ElementwiseOpsMatchTheCpu) {
  for (const DType d : {DType::fp32, DType::fp16, DType::bf16}) {
    expect_right_outputs({Relu{3, 4099, d}, Gelu{3, 4099, d}, Silu{1, 1, d}, Tanh{2, 4096, d}, Sigmoid{1, 7, d},
                          Copy{5, 1001, d}, Add{3, 4099, d}, Mul{1, 9, d}, SwiGlu{3, 4099, d}, GeGlu{4, 1024, d}});
  }
}

TEST_F(BuiltInKernels, NormsAndSoftmaxMatchTheCpu) {
  for (const DType d : {DType::fp32, DType::fp16, DType::bf16}) {
    // Aligned and not; one warp, several, and rows that exceed the registers.
    expect_right_outputs({LayerNorm{3, 1, d}, LayerNorm{2, 2056, d}, LayerNorm{2, 4101, d}, RmsNorm{3, 777, d},
                          RmsNorm{2, 4096, d}, Softmax{3, 5, d}, Softmax{2, 40'000, d}});
  }
}

TEST_F(BuiltInKernels, PrefillAttentionMatchesTheCpu) {
  expect_right_outputs({Attention{.heads = 2, .q_len = 70, .head_dim = 64, .causal = true},
                        Attention{.heads = 3,
                                  .q_len = 25,
                                  .head_dim = 128,
                                  .batch = 2,
                                  .kv_heads = 1,
                                  .kv_len = 45,
                                  .causal = true,
                                  .dtype = DType::fp16},
                        Attention{.heads = 1, .q_len = 100, .head_dim = 64, .causal = true, .window = 9},
                        Attention{.heads = 1, .q_len = 80, .head_dim = 64, .window = 5, .dtype = DType::fp16},
                        Attention{.heads = 1, .q_len = 70, .head_dim = 64, .kv_len = 3, .causal = true},
                        Attention{.heads = 1, .q_len = 17, .head_dim = 128, .kv_len = 33}});
}

TEST_F(BuiltInKernels, DecodeAttentionSplitsItsKeysAndMatchesTheCpu) {
  const Attention decode{.heads = 8, .q_len = 1, .head_dim = 128, .kv_heads = 2, .kv_len = 801};
  expect_right_outputs({decode, Attention{.heads = 1,
                                          .q_len = 2,
                                          .head_dim = 64,
                                          .kv_len = 2000,
                                          .causal = true,
                                          .window = 520,
                                          .dtype = DType::fp16}});
  EXPECT_EQ(run_ops({decode})[0].profile.capture.kernels.back().name, "roofline_join_splits");
}

TEST_F(BuiltInKernels, GemmsAreDescribedRightlyToCublas) {
  expect_right_outputs(
      {Gemm{5, 40, 33},
       Gemm{.m = 20, .n = 7, .k = 9, .batch = 3, .bias = true, .accumulate = true, .dtype = DType::fp32},
       Gemm{.m = 3, .n = 4, .k = 5, .accumulate = true, .dtype = DType::fp64},
       Gemm{.m = 16, .n = 32, .k = 48, .out_dtype = DType::fp16, .dtype = DType::fp8}});
}

TEST_F(BuiltInKernels, AWrongOutputIsADisagreementAndGivesNoTime) {
  script.after_matmul = [](void* output) { *static_cast<float*>(output) += 0.01F; };
  const Validation result = run_ops({Gemm{.m = 4, .n = 4, .k = 4, .dtype = DType::fp32}})[0];
  EXPECT_EQ(result.comparison.verdict, Verdict::disagrees);
  EXPECT_FALSE(result.row.conditions.measured);

  script.runs_kernels = false;
  EXPECT_GT(run_ops({Sigmoid{4, 4}})[0].output_error, 1);
}

TEST_F(BuiltInKernels, ARowThatCannotRunSaysWhyAndTheOthersGoOn) {
  const std::vector<Validation> results =
      run_ops({backward(Gemm{4, 4, 4}), Rope{4, 4, 4}, Attention{1, 4, 96}, Relu{1 << 20, 1 << 20}, Relu{0, 4},
               Gemm{.m = 4, .n = 4, .k = 4, .weight_dtype = DType::int4}, Relu{4, 4}});
  const std::vector<std::string> reasons{"forward", "none is for rope", "64 or 128", "does not fit",
                                         "empty",   "weights"};
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    EXPECT_THAT(results.at(i).comparison.reason, AllOf(HasSubstr("not run"), HasSubstr(reasons[i])));
    EXPECT_EQ(results[i].comparison.verdict, Verdict::inconclusive);
  }
  EXPECT_TRUE(results.back().row.conditions.measured);
}

/// An H100 whose counters show what real ones do. Its kernels write no output, so only the counts are judged.
class CountedKernels : public Scripted {
 protected:
  std::vector<Validation> count_ops(const std::vector<OpRow>& rows) {
    be_an_h100();
    script.counts_kernels = true;
    return *validate_ops(rows, options);
  }

  static Comparison judged(const Validation& v, const Op& as) {
    return *compare(v.profile.device, as, v.profile.capture.kernels, Cache::cold, gb_per_s(3100));
  }
};

TEST_F(CountedKernels, TheSuiteAgreesAndItsTrafficIsAsPredicted) {
  const std::vector<Validation> results = count_ops({});
  EXPECT_GT(results.size(), 15U);
  for (const Validation& v : results) {
    const Comparison c = judged(v, v.row.op);
    SCOPED_TRACE(testing::Message() << v.row.op << ": " << c.reason);
    EXPECT_TRUE(v.output_error);
    EXPECT_EQ(c.verdict, Verdict::agrees);
    if (c.placement.bound == Bound::compute) continue;
    EXPECT_GT(c.placement.bytes, mib(8 * 50));
    EXPECT_NEAR(c.prediction.levels[Level::dram].traffic / *c.counted.bytes[Level::dram], 1, 0.05);
    EXPECT_GT(*c.counted.bytes[Level::l2], 1.45 * c.placement.bytes);
  }
}

TEST_F(CountedKernels, NoSizeRaisesAFalseAlarm) {
  for (const std::vector<OpRow>& family : swept_families()) {
    for (const Validation& v : count_ops(family)) {
      const Comparison c = judged(v, v.row.op);
      ASSERT_TRUE(c.counted.bytes[Level::dram]) << v.comparison.reason;
      EXPECT_NE(c.verdict, Verdict::disagrees) << v.row.op << ": " << c.reason;
    }
  }
}

TEST_F(CountedKernels, AnOpOfTwiceOrHalfTheSizeDisagrees) {
  for (const std::int64_t rows : {256, 2048, 32768}) {
    const std::vector<Validation> results = count_ops({{.op = Gelu{rows, 4096}}, {.op = Gemm{4 * rows, 4096, 1024}}});
    for (const std::int64_t described : {rows / 2, 2 * rows}) {
      EXPECT_EQ(judged(results.at(0), Gelu{described, 4096}).verdict, Verdict::disagrees)
          << described << " for " << rows;
      EXPECT_EQ(judged(results.at(1), Gemm{4 * described, 4096, 1024}).verdict, Verdict::disagrees)
          << described << " for " << rows;
    }
  }
}

TEST_F(BuiltInKernels, TheCommandsOutputIsInputForOpsCalibrateAndItself) {
  std::ofstream(folder / "list.csv")
      << "name,op,m,n,k,rows,cols,note\nup,gemm,2,4,8,,,kept\n,silu,,,,1,9,\n,dropout,,,,1,9,\n";
  const Run first = run("FAKE_GPU_FAILS=cuptiRangeProfilerEnable=35 roofline validate list.csv --format csv > out.csv");
  ASSERT_EQ(first.exit_code, 0) << first.err;
  EXPECT_THAT(first.err, HasSubstr("2 of 3: silu"));
  const Record row = parse_csv(contents_of(folder / "out.csv")).at(0);
  EXPECT_EQ(row.at("measured_us"), "10");
  EXPECT_EQ(row.at("counted_dram_bytes"), "");
  EXPECT_EQ(row.at("note"), "kept");
  EXPECT_EQ(row.at("telemetry.watts"), "250.5");

  const Run placed = run("roofline ops out.csv -d auto");
  EXPECT_EQ(placed.exit_code, 0);
  EXPECT_THAT(placed.err, Not(HasSubstr("column")));
  EXPECT_EQ(run("roofline calibrate out.csv -d auto -o fit.json").exit_code, 0);

  // Counters that all read 0 show no FLOPs for the GEMM.
  const Run again = run("roofline validate out.csv --format csv");
  EXPECT_EQ(again.exit_code, 1) << again.err;
  EXPECT_EQ(lines_of(again.out).at(0), lines_of(contents_of(folder / "out.csv")).at(0));
  EXPECT_THAT(run("roofline validate list.csv").out, AllOf(HasSubstr("disagrees"), HasSubstr("none is for dropout")));
}

}  // namespace roofline::test
