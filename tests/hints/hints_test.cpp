#include "support/random_ops.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline std::vector<Hint> hints_of_kind(HintKind kind, const std::vector<Op>& ops,
                                       const Device& device = devices::h100_sxm) {
  std::vector<Hint> found = *hints(device, ops);
  std::erase_if(found, [&](const Hint& hint) { return hint.kind != kind; });
  return found;
}

TEST(Hints, AWellShapedLargeGemmGetsNoneOnAnyDevice) {
  for (const Device* device : catalog()) {
    for (const Gemm& shape :
         {Gemm{4096, 4096, 4096}, Gemm{8192, 8192, 8192}, Gemm{16384, 14336, 4096}, Gemm{2048, 4096, 4096}}) {
      Gemm gemm = shape;
      gemm.dtype = computes_in(*device, DType::bf16) ? DType::bf16 : DType::fp16;
      if (!computes_in(*device, gemm.dtype)) continue;
      for (const Hint& hint : *hints(*device, {gemm}))
        ADD_FAILURE() << device->id << ", m = " << gemm.m << ": " << hint.change;
    }
  }
}

TEST(Hints, NeighboursFuseWhereOneCanFeedTheNext) {
  const std::vector<Hint> found =
      hints_of_kind(HintKind::fuse, {Mul{4096, 4096}, Gelu{4096, 4096}, Dropout{2048, 8192}, Relu{4096, 1024}});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].ops, ElementsAre(0, 1, 2));
  EXPECT_EQ(found[0].memory_before, 5 * mib(32));  // two inputs, two tensors between, and the result
  EXPECT_EQ(found[0].memory_after, 3 * mib(32));
  EXPECT_THAT(hints_of_kind(HintKind::fuse, {Relu{4096, 4096}, backward(Relu{4096, 4096})}), IsEmpty());
  EXPECT_THAT(hints_of_kind(HintKind::fuse, {Softmax{4096, 4096}, Softmax{2048, 8192}}), IsEmpty());
}

TEST(Hints, AFusedKernelStillWritesWhatTheBackwardPassNeeds) {
  const std::vector<Op> ops{Softmax{8192, 8192}, Dropout{8192, 8192}};
  const double apart = bytes_of(ops[0]) + bytes_of(ops[1]);
  EXPECT_EQ(bytes_of(hints(devices::h100_sxm, ops)->at(0).replacement[0].op), apart - 2 * mib(128).value());
  EXPECT_EQ(bytes_of(hints(devices::h100_sxm, ops, {.keep_intermediates = true})->at(0).replacement[0].op),
            apart - mib(128).value());
  const std::vector<Op> training{ops[0], ops[1], backward(Gemm{4096, 4096, 4096})};
  EXPECT_EQ(bytes_of(hints_of_kind(HintKind::fuse, training).at(0).replacement[0].op), apart - mib(128).value());
}

TEST(Hints, ABiasOrActivationGoesIntoTheEpilogue) {
  const Gemm gemm{8192, 4096, 1024};
  const Add bias{.rows = 8192, .cols = 4096, .rhs_elements = 4096};
  EXPECT_TRUE(hints_of_kind(HintKind::fuse_epilogue, {gemm, bias}).at(0).replacement[0].op.get_if<Gemm>()->bias);
  EXPECT_GT(hints_of_kind(HintKind::fuse_epilogue, {gemm, Gelu{8192, 4096}}).at(0).time_after,
            predict(devices::h100_sxm, gemm)->time);
  EXPECT_THAT(hints_of_kind(HintKind::fuse_epilogue, {gemm, Softmax{8192, 4096}}), IsEmpty());
  EXPECT_THAT(hints_of_kind(HintKind::fuse_epilogue, {gemm, Gelu{8192, 1024}}), IsEmpty());
}

TEST(Hints, UnfusedAttentionLosesItsScoreMatrices) {
  const Hint hint =
      hints_of_kind(HintKind::fused_attention, {Attention{.heads = 16, .q_len = 4096, .head_dim = 64, .fused = false}})
          .at(0);
  EXPECT_EQ(hint.memory_before - hint.memory_after, 2 * 16 * mib(32));
}

TEST(Hints, AVocabularyIsPaddedAndALastWaveFilled) {
  EXPECT_EQ(hints_of_kind(HintKind::pad, {Gemm{8192, 50257, 768}}).at(0).change, "pad n from 50257 to 50304");
  EXPECT_THAT(hints_of_kind(HintKind::pad, {Gemm{8192, 50304, 768}}), IsEmpty());
  // On 108 SMs, 2304 x 1024 is 144 tiles of 128 x 128: a second wave for 36 of them.
  EXPECT_THAT(hints_of_kind(HintKind::raise_batch, {Gemm{2304, 1024, 8192}}, devices::a100_sxm_80gb).at(0).change,
              HasSubstr("last wave"));
}

TEST(Hints, AFewColumnsBeyondAWaveAreTrimmed) {
  // NVIDIA's guide to matrix multiplication shows this step: 1536 columns fill the A100's 108 SMs exactly.
  EXPECT_THAT(hints_of_kind(HintKind::trim, {Gemm{2304, 1544, 4096}}, devices::a100_sxm_80gb),
              testing::Contains(testing::Field(&Hint::change, "trim n from 1544 to 1536")));
}

TEST(Hints, DoubtfulOnesAreLeftOut) {
  EXPECT_THAT(hints_of_kind(HintKind::raise_batch, {Gemm{64, 128, 128}}), IsEmpty());
  EXPECT_THAT(hints_of_kind(HintKind::fuse_epilogue, {Gemm{8192, 4096, 1024}, Relu{4096, 4096, DType::fp32}}),
              IsEmpty());
  const Conditions eager{Timing::eager};
  const std::vector<ListedOp> apart{
      {Relu{8, 64}, "", 1, eager}, {Gemm{8192, 8192, 8192}, "", 1, eager}, {Relu{8, 64}, "", 1, eager}};
  EXPECT_THAT(*hints(devices::h100_sxm, apart), IsEmpty());
}

TEST(Hints, TheBatchIsRaisedToTheRidgePointOrUntilMemoryRunsOut) {
  // m k n / (m k + k n + m n) reaches the ridge point of 295.1 FLOP/B at m = 344.8.
  EXPECT_EQ(hints_of_kind(HintKind::raise_batch, {Gemm{8, 4096, 4096}}).at(0).change,
            "raise m from 8 to 345, where it turns compute-bound");
  // 85,018,279,936 bytes hold 2532 sequences of 33,570,816.
  const Attention decode{.heads = 32, .q_len = 1, .head_dim = 128, .kv_heads = 8, .kv_len = 8192};
  EXPECT_THAT(hints_of_kind(HintKind::raise_batch, {decode}).at(0).change,
              AllOf(HasSubstr("never"), HasSubstr("raise batch to 2532, the most that fits")));
}

TEST(Hints, PrecisionIsLoweredOnlyWhereTheDeviceGains) {
  const Gemm fp32{.m = 4096, .n = 4096, .k = 4096, .dtype = DType::fp32};
  EXPECT_THAT(hints_of_kind(HintKind::lower_precision, {fp32}).at(0).change, HasSubstr("tf32"));
  EXPECT_THAT(hints_of_kind(HintKind::lower_precision, {fp32}, devices::t4).at(0).change, HasSubstr("fp16"));
  EXPECT_THAT(hints_of_kind(HintKind::lower_precision, {fp32}, devices::p40), IsEmpty());

  const Hint weights = hints_of_kind(HintKind::quantise_weights, {Gemm{1, 16384, 8192}}).at(0);
  EXPECT_EQ(weights.memory_before - weights.memory_after, mib(128));
  const Attention decode{.heads = 32, .q_len = 1, .head_dim = 128, .batch = 64, .kv_heads = 8, .kv_len = 8192};
  const Hint cache = hints_of_kind(HintKind::quantise_kv_cache, {decode}).at(0);
  EXPECT_EQ(cache.memory_before - cache.memory_after, gib(1));
}

TEST(Hints, OnlyEagerLaunchBoundOpsGoIntoAGraph) {
  const Conditions eager{Timing::eager};
  const std::vector<ListedOp> ops{{Relu{8, 64}, "", 30, eager}, {Gemm{8192, 8192, 8192}, "", 1, eager}, {Relu{8, 32}}};
  const std::vector<Hint> found = *hints(devices::h100_sxm, ops);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].kind, HintKind::cuda_graph);
  EXPECT_THAT(found[0].ops, ElementsAre(0));
}

TEST(Hints, EveryHintIsPricedByPredictAndRanked) {
  RandomOps random(5, 13);
  std::size_t seen = 0;
  for (const Device* device : {&devices::h100_sxm, &devices::l40s, &devices::mi300x}) {
    std::vector<ListedOp> ops;
    while (ops.size() < 1000) {
      if (const Op op = random.next().op; predict(*device, op)) ops.push_back({op, "", 3});
    }
    Seconds last_saving(1e99);
    for (const Hint& hint : *hints(*device, ops)) {
      Seconds before;
      Seconds after;
      for (const std::size_t i : hint.ops) before += 3 * predict(*device, ops[i].op)->time;
      for (const ListedOp& each : hint.replacement)
        after += each.count * predict(*device, each.op, each.conditions)->time;
      EXPECT_DOUBLE_EQ(hint.time_before.value(), before.value());
      EXPECT_DOUBLE_EQ(hint.time_after.value(), after.value());
      EXPECT_LT(after, before);
      EXPECT_LE(hint.time_saved(), last_saving + us(0.001));
      last_saving = hint.time_saved();
      ++seen;
    }
  }
  EXPECT_GT(seen, 30U);
}

TEST(Hints, ABadOpIsNamed) {
  EXPECT_THAT(error_of(hints(devices::h100_sxm, {Relu{1, 1}, Gemm{1, 1}})), HasSubstr("op 1: gemm: k is required"));
}

TEST(Hints, AReportPointsAtItsOwnEntriesHoweverLongTheList) {
  std::vector<OpRow> rows(2500, {.op = Gemm{4096, 4096, 4096}});
  rows[2200].op = Gemm{8192, 50257, 768};
  const auto report = as_json(*report_ops(rows, {.devices = {devices::h100_sxm, devices::l4}}));
  ASSERT_THAT(report["hints"], Not(IsEmpty()));
  for (const auto& hint : report["hints"]) {
    const auto& op = report["ops"][hint["ops"][0].get<std::size_t>()];
    EXPECT_EQ(op["n"], 50257);
    EXPECT_EQ(op["device"], hint["device"]);
    EXPECT_EQ(op["predicted_us"], hint["before_us"]);
  }
}

}  // namespace roofline::test
