#include <roofline/counters.hpp>

#include "support/shell.hpp"

namespace roofline::test {

/// A kernel of 1 ms on an A100, with its SMs and its DRAM half busy unless the metrics say otherwise.
inline nlohmann::json diagnosed(Metrics metrics) {
  metrics.insert({{"Duration", 1e-3}, {"Compute (SM) Throughput", 50}, {"DRAM Throughput", 50}});
  return as_json(report_counters({{{0, "k", metrics}}}, devices::a100_sxm_80gb))["kernels"][0];
}

TEST(Causes, EachHasItsEvidenceAndARemedy) {
  const std::vector<std::tuple<Metrics, std::string, std::string>> cases{
      {{{"Theoretical Occupancy", 25}, {"Block Limit Registers", 9}, {"Block Limit Shared Mem", 2}},
       "low occupancy",
       "shared memory"},
      {{{"Theoretical Occupancy", 100}, {"Achieved Occupancy", 30}}, "low occupancy", "30%"},
      {{{"Grid Size", 27}}, "too few blocks", "27 for 108 SMs"},
      {{{"Waves Per SM", 1.2}}, "ragged last wave", "1.20 waves"},
      {{{"memory_l2_theoretical_sectors_global", 800}, {"memory_l2_theoretical_sectors_global_ideal", 100}},
       "uncoalesced access",
       "88%"},
      {{{"L2 Hit Rate", 12}}, "low cache hit rates", "12%"},
      {{{"Avg. Active Threads Per Warp", 8}}, "divergence", "8.0 of"},
      {{{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 30},
        {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", 40}},
       "bank conflicts",
       "75%"},
      {{{"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", 10}, {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 30}},
       "spills",
       "25%"},
      {{{"sm__sass_thread_inst_executed_op_ffma_pred_on.sum", 5e9},
        {"dram__bytes.sum", 1e8},
        {"sm__inst_executed_pipe_tensor.sum", 0}},
       "unused tensor cores",
       "100 FLOP/B"},
      {{{"SM Frequency", 7e8}}, "lowered clock", "700 MHz, of 1410"},
      {{{"Compute (SM) Throughput", 9}, {"DRAM Throughput", 12}}, "latency", "12%"}};
  for (const auto& [metrics, cause, evidence] : cases) {
    const nlohmann::json kernel = diagnosed(metrics);
    ASSERT_EQ(kernel["causes"].size(), 1U) << cause << kernel["causes"];
    EXPECT_EQ(kernel["causes"][0]["cause"], cause);
    EXPECT_THAT(kernel["causes"][0]["evidence"].get<std::string>(), HasSubstr(evidence));
    EXPECT_NE(kernel["causes"][0]["remedy"], "");
    EXPECT_EQ(kernel["latency_bound"], cause == "latency");
  }
}

TEST(Causes, AKernelAtItsRoofIsNotBlamedForWhatCostsNothing) {
  EXPECT_THAT(diagnosed({{"DRAM Throughput", 90},
                         {"Theoretical Occupancy", 25},
                         {"L2 Hit Rate", 1},
                         {"SM Frequency", 1e9}})["causes"],
              IsEmpty());
}

using CountersCommand = Shell;

TEST_F(CountersCommand, ReadsOneMetricOnEachLineInAnyCase) {
  std::ofstream(folder / "a.csv") << "ID,4,5\nFunction Name,first,second\nDevice Name,NVIDIA L4,NVIDIA L4\n"
                                     "Grid Size,\"2,  3,  1\",\"900,  1,  1\"\nGPU__Time_Duration.sum [us],100,200\n"
                                     "DRAM__BYTES.SUM [Mbyte],5,\"40.5 {3}\"\n";
  const auto kernels = nlohmann::json::parse(run("roofline counters a.csv --format json").out)["kernels"];
  EXPECT_EQ(kernels[0]["causes"][0]["evidence"], "its grid has 6 for 58 SMs");
  EXPECT_EQ(kernels[1]["name"], "second");
  EXPECT_NEAR(kernels[1]["achieved_gb_per_s"], 202.5, 1e-9);
  EXPECT_EQ(nlohmann::json::parse(run("sed 's/$/,/' a.csv | roofline counters - --format json").out)["kernels"],
            kernels);
}

TEST_F(CountersCommand, ComparesKernelsWithTheOpThatTheyImplement) {
  const std::string command = "roofline counters examples/counters.csv -d h100-sxm ";
  const auto report =
      nlohmann::json::parse(run(command + "--format json --kernel 1 --op gemm m=4096 n=4096 k=4096").out);
  EXPECT_EQ(report["verdict"], "agrees");
  EXPECT_EQ(report["counted_flops"], 2.0 * 4096 * 4096 * 4096);
  EXPECT_EQ(report["bytes"], 3 * 2 * 4096 * 4096);
  EXPECT_THAT(run(command + "--kernel 1 --op 'gemm m=8192 n=4096 k=4096'").out,
              testing::StartsWith("The counters disagree"));
  EXPECT_THAT(run(command + "--op relu rows=1 cols=1").err, HasSubstr("--kernel ID"));
  EXPECT_THAT(run(command + "--kernel 7").err, HasSubstr("no kernel with the ID 7"));
}

TEST_F(CountersCommand, GivesTheKnownAnswers) { expect_known_answers("counters"); }

using SharedCaptures = WithSharedData;

TEST_F(SharedCaptures, ShowWhyTheirKernelsAreSlow) {
  const auto kernel_in = [](const char* file) {
    return as_json(report_counters(*read_counters(shared(file))))["kernels"][0];
  };
  const nlohmann::json copy = kernel_in("samples/ncu/t4_copy_labels_only.csv")["causes"];
  EXPECT_THAT(copy[0].dump(), AllOf(HasSubstr("uncoalesced"), HasSubstr("75%")));
  EXPECT_THAT(copy[1].dump(), HasSubstr("585 MHz"));
  EXPECT_THAT(kernel_in("samples/ncu/rtx5090_attention_details.csv")["causes"][0].dump(),
              AllOf(HasSubstr("33%"), HasSubstr("registers")));
  EXPECT_EQ(kernel_in("samples/profiles/h800_softmax_one_metric_a_line.csv")["dram_bytes"], 2'128'417'536);
}

}  // namespace roofline::test
