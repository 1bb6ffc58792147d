#include "support/support.hpp"

namespace roofline::test {

TEST(GroupedGemm, NoRowIsRoundedAway) {
  const GroupedGemm op{.m = 7, .n = 5, .k = 3, .groups = 4};
  EXPECT_EQ(matmul_flops(op), 210);
  EXPECT_EQ(bytes_of(op), 2 * (21 + 4 * 15 + 35));
  EXPECT_EQ(matmul_flops(backward(op)), 420);
}

TEST(GroupedGemm, AnEmptyGroupsWeightIsNotReadButItsGradientIsWritten) {
  const Op op = parsed("grouped_gemm", {"m=4+0+3", "n=5", "k=3"});
  EXPECT_EQ(op, Op(GroupedGemm{.m = 7, .n = 5, .k = 3, .groups = 3, .active_groups = 2}));
  EXPECT_EQ(bytes_of(op), 2 * (21 + 2 * 15 + 35));
  EXPECT_EQ(bytes_of(backward(*op.get_if<GroupedGemm>())), 2 * (35 + 2 * 15 + 21 + 21 + 3 * 15));
  EXPECT_THAT(error_of(parse_op("grouped_gemm", {"m=4+3", "n=5", "k=3", "groups=3"})), HasSubstr("2 lengths"));
}

TEST(Moe, CountsThisGpusShareOfTheProducts) {
  Moe op{.tokens = 12, .hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8};
  EXPECT_EQ(matmul_flops(op), 2.0 * 96 * 3 * 2048 * 768);
  EXPECT_EQ(matmul_flops(backward(op)), 4.0 * 96 * 3 * 2048 * 768);
  op.gated = false;
  op.tensor_parallel = 2;
  op.expert_parallel = 4;
  EXPECT_EQ(matmul_flops(op), 2.0 * 24 * 2 * 2048 * 384);
}

TEST(Moe, ReadsOnlyTheExpertsThatItsTokensReach) {
  Moe op{.tokens = 2, .hidden = 8, .intermediate = 4, .experts = 4, .top_k = 1, .covers = MoePart::products};
  // Two random choices among four meet with a chance of a quarter.
  EXPECT_EQ(bytes_of(op), 2 * (16 + 16 + 1.75 * 96));
  op.distribution = Routing::balanced;
  EXPECT_EQ(bytes_of(op), 2 * (16 + 16 + 2 * 96));
  op.top_k = 5;
  EXPECT_THAT(error_of(work(op)), HasSubstr("top_k (5) exceeds experts (4)"));
}

TEST(Moe, TheBusiestGpuUnderSkewTakesLonger) {
  Moe op{.tokens = 8192, .hidden = 4096, .intermediate = 1536, .experts = 128, .top_k = 8, .expert_parallel = 16};
  const double even = predicted_us(devices::h100_sxm, op);
  op.distribution = Routing::skewed;
  EXPECT_GT(predicted_us(devices::h100_sxm, op), 1.3 * even);
}

TEST(Experts, APlanMultipliesEveryChoiceOfEveryToken) {
  const Plan decode =
      *plan(devices::h100_sxm, *find_model("qwen3-30b-a3b"), {.phase = Phase::decode, .batch = 12, .seq = 128});
  const auto up = std::ranges::find(decode.ops, "experts up", [](const PlannedOp& each) { return each.listed.name; });
  ASSERT_NE(up, decode.ops.end());
  EXPECT_EQ(matmul_flops(up->listed.op), 603'979'776);
}

TEST(Indexed, GatherAndScatterAreEachOthersBackwardPass) {
  const Gather gather{.rows = 10, .cols = 4, .table_rows = 3};
  const Scatter scatter{.rows = 10, .cols = 4, .table_rows = 3};
  EXPECT_EQ(bytes_of(gather), 2 * (40 + 12) + 80);
  EXPECT_EQ(all_flops(gather), 0);
  EXPECT_EQ(all_flops(scatter), 28);  // seven rows meet another
  EXPECT_EQ(all_flops(backward(gather)), 28);
  EXPECT_EQ(all_flops(backward(scatter)), 0);
}

TEST(Moe, TheBackwardPassSkipsTheGradientsThatAreNotWanted) {
  Moe op{.tokens = 6, .hidden = 8, .intermediate = 4, .experts = 4, .top_k = 2, .backward = true};
  const double one_matrix = 2 * (6 * 2) * 8 * 4;
  EXPECT_EQ(work(op)->matmul_flops().value(), 6 * one_matrix);
  op.input_grad = false;  // the gate's and the up projection's input gradients
  EXPECT_EQ(work(op)->matmul_flops().value(), 4 * one_matrix);
  op.input_grad = true;
  const double all_bytes = bytes_of(op);
  op.weight_grad = false;
  EXPECT_EQ(work(op)->matmul_flops().value(), 3 * one_matrix);
  EXPECT_EQ(all_bytes - bytes_of(op), 2 * (4 * 3 * 8 * 4 + 6 * 8));  // the weights' gradients, and the saved input
}

TEST(Moe, FrozenExpertsInAGraphGetNoGradient) {
  const Moe op{.tokens = 4096, .hidden = 2048, .intermediate = 768, .experts = 16, .top_k = 2};
  Graph g;
  const Graph::Id x = g.input("x", {4096, 2048}, DType::bf16, true);
  g.add("experts", op, {x, g.resident("frozen", Bytes(2 * 16 * 3 * 2048 * 768))});
  const Graph step = *with_backward(g);
  EXPECT_EQ(work(step.nodes.back().listed.op)->matmul_flops(), work(op)->matmul_flops());
}

}  // namespace roofline::test
