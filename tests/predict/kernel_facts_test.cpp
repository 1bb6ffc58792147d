// Libraries, layouts and networks: how they are read, and what they do to a prediction.

#include "support/shell.hpp"

namespace roofline::test {

using KernelFacts = Shell;

TEST_F(KernelFacts, AreReadAndAlsoPassedThrough) {
  Warnings warnings;
  std::istringstream in(
      "op,m,n,k,library,layout,scaling,quantise\ngemm,8,8,8,TRTLLM-gen,tn,token,1\ngemm,8,8,8,ours,,log,\n");
  const std::vector<OpRow> rows = *read_ops({in, "list"}, {.warn = warnings.sink()});
  EXPECT_EQ(std::tuple(rows[0].conditions.library, rows[0].conditions.layout, rows[0].conditions.quantise),
            std::tuple(KernelLibrary::trtllm_gen, OperandLayout::tn, true));
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("line 3: scaling: 'log'"), HasSubstr("line 3: library: 'ours'")));
  const auto ops = as_json(*report_ops(rows, {{devices::h100_sxm}}))["ops"];
  EXPECT_EQ(ops[0]["library"], "TRTLLM-gen");
  EXPECT_EQ(ops[1]["library"], "ours");
  EXPECT_EQ(ops[1]["scaling"], "log");
  EXPECT_THAT(error_of(parse_op("gemm", {"m=8", "n=8", "k=8", "library=ours"})), HasSubstr("cublas"));
}

TEST_F(KernelFacts, ARowsNetworkWinsOverTheFlag) {
  const auto ops = nlohmann::json::parse(
      run("printf "
          "'op,ranks,message_bytes,gpus_per_node,fabric,network\\nall_reduce,2,1e9,1,,\\nall_reduce,2,1e9,1,,roce:80\\n"
          "all_reduce,2,1e9,1,efa,roce:80\\n' | roofline ops - -d h100-sxm --network infiniband:800 --format json")
          .out)["ops"];
  EXPECT_NEAR(ops[0]["floor_us"], 1e4, 1);
  EXPECT_NEAR(ops[1]["floor_us"], 1e5, 1);
  EXPECT_GT(ops[2]["predicted_us"].get<double>(), ops[1]["predicted_us"].get<double>() + 100);
}

TEST_F(KernelFacts, TheBusBandwidthSetsTheTimeOfALargeMessage) {
  const Run result = run("roofline op all_reduce ranks=8 message_bytes=8e9 -d l40s --bus-bandwidth 14 --format json");
  EXPECT_NEAR(nlohmann::json::parse(result.out)["ops"][0]["predicted_us"], 1e6, 5e4);  // 2 x 7/8 x 8 GB at 14 GB/s
  EXPECT_EQ(result.err, "");
  const AllReduce op{.ranks = 8, .message_bytes = 1 << 30};
  EXPECT_LT(3 * predicted_us(devices::rtx_6000_ada, op),
            predicted_us(devices::l40s, op));  // the slow host is the L40S's alone
}

TEST_F(KernelFacts, ACustomOpSaysThatItTookTheTensorCores) {
  const std::string command = "roofline op custom flops=1e12 bytes=1e6 -d h100-sxm";
  EXPECT_THAT(run(command).out, HasSubstr("matmul=0"));
  EXPECT_THAT(run(command + " matmul=1").out, Not(HasSubstr("matmul=0")));
  const Placement p = *place(devices::h100_sxm, Custom{.flops = 1e9, .bytes = 1, .sfu_flops = 1e9, .l2_bytes = 1e6});
  EXPECT_NEAR(p.pipe_time[Pipe::sfu].value(), 1e9 / (132 * 16 * 1.98e9), 1e-9);
  EXPECT_GT(p.level_time[Level::l2], 1e5 * p.level_time[Level::dram]);
}

TEST_F(KernelFacts, OnlyTheContiguousAxisNeedsAlignment) {
  const Gemm even{.m = 4096, .n = 4096, .k = 4096};
  const Gemm odd{.m = 4096, .n = 4096, .k = 4095};
  EXPECT_GT(predicted_us(devices::h100_sxm, odd), 1.5 * predicted_us(devices::h100_sxm, even));
  EXPECT_LT(predicted_us(devices::h100_sxm, odd, {.layout = OperandLayout::tn}),
            1.01 * predicted_us(devices::h100_sxm, even));
}

TEST_F(KernelFacts, ASlowLibrarysHabitIsItsOwn) {
  const Attention prefill{.heads = 32, .q_len = 8192, .head_dim = 128, .causal = true};
  EXPECT_THAT(predicted_us(devices::h100_sxm, prefill, {.library = KernelLibrary::fa2}) /
                  predicted_us(devices::h100_sxm, prefill, {.library = KernelLibrary::fa3}),
              AllOf(testing::Gt(1.25), testing::Lt(2)));
  const Attention decode{.heads = 4, .q_len = 1, .head_dim = 128, .kv_len = 32768};
  EXPECT_GT(predicted_us(devices::a100_sxm_80gb, decode, {.library = KernelLibrary::fa2}),
            5 * predicted_us(devices::a100_sxm_80gb, decode));
  EXPECT_LE(predicted_us(devices::h100_sxm, RmsNorm{8192, 4096}),
            predicted_us(devices::h100_sxm, LayerNorm{8192, 4096}));
}

TEST_F(KernelFacts, StridesLayoutChangesAndCastsTakeTime) {
  const Device& h100 = devices::h100_sxm;
  EXPECT_GT(predicted_us(h100, Add{8192, 4096}, {.contiguous = false}), 1.1 * predicted_us(h100, Add{8192, 4096}));
  const Conv conv{.in_channels = 64, .out_channels = 64, .size = {56, 56}, .kernel = 3, .batch = 64};
  EXPECT_LT(predicted_us(h100, conv, {.layout = OperandLayout::channels_last}), predicted_us(h100, conv));
  const Gemm narrow{.m = 4096, .n = 512, .k = 4096, .dtype = DType::fp8};
  EXPECT_GT(predicted_us(h100, narrow, {.quantise = true}), predicted_us(h100, narrow) + 10);  // 50 MB more
}

TEST_F(KernelFacts, TheChosenTilesCoverTheOutput) {
  const Tiling t = *predict(devices::a100_sxm_80gb, Gemm{.m = 64, .n = 256, .k = 1 << 16})->tiling;
  EXPECT_GT(t.splits, 1);
  EXPECT_DOUBLE_EQ(std::ceil(64 / t.tile_m) * std::ceil(256 / t.tile_n) * t.splits, t.waves * 108);
  EXPECT_FALSE(predict(devices::a100_sxm_80gb, Relu{8, 8})->tiling);
}

TEST(PcieHosts, TheRangeOnASlowHostsCardCoversAUsualHost) {
  const AllReduce op{.ranks = 8, .message_bytes = 100'000'000};
  const Prediction timed = *predict(devices::l40s, op);
  const Seconds usual = predict(devices::l40, op)->time;  // the same chip and PCIe, and no host of its own
  EXPECT_GT(timed.time, 5 * usual);
  EXPECT_LT(timed.low, usual);
}

}  // namespace roofline::test
