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
      {{{"Grid Size", 27}}, "too few blocks", "27 blocks for 108 SMs"},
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
      {{{"L1/TEX Cache Throughput", 95}, {"DRAM Throughput", 5}}, "little reuse", "load/store units 95%"},
      {{{"L2 Cache Throughput", 85}, {"DRAM Throughput", 5}}, "little reuse", "L2 85% busy"},
      {{{"Compute (SM) Throughput", 90},
        {"DRAM Throughput", 20},
        {"sm__sass_thread_inst_executed_op_ffma_pred_on.sum", 1e9},
        {"sm__inst_executed_pipe_tensor.sum", 0}},
       "other instructions",
       "arithmetic only 10%"},
      {{{"SM Frequency", 7e8}}, "lowered clock", "700 MHz, against a boost clock of 1410"},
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

TEST(Causes, ATunedProductsLoadsAreNotBlamed) {
  // As counted for cuBLAS's ampere_sgemm_32x128_tn.
  EXPECT_THAT(
      diagnosed(
          {{"Compute (SM) Throughput", 57.9}, {"L1/TEX Cache Throughput", 59.1}, {"DRAM Throughput", 3.8}})["causes"],
      IsEmpty());
}

TEST(Causes, WasteInAUnitWithTimeToSpareRanksBelowThatInTheBusiest) {
  const auto first_cause = [](double sm, double dram) {
    return diagnosed({{"Compute (SM) Throughput", sm},
                      {"DRAM Throughput", dram},
                      {"memory_l2_theoretical_sectors_global", 800},
                      {"memory_l2_theoretical_sectors_global_ideal", 400},
                      {"Avg. Active Threads Per Warp", 16}})["causes"][0]["cause"];
  };
  EXPECT_EQ(first_cause(70, 20), "divergence");
  EXPECT_EQ(first_cause(20, 70), "uncoalesced access");
}

/// The report for people, with its lines joined.
inline std::string told_of(const Metrics& metrics, const std::optional<Device>& device) {
  std::string text = to_string(report_counters({{{0, "k", metrics}}}, device));
  std::ranges::replace(text, '\n', ' ');
  return text;
}

TEST(KernelState, AProfilersClockIsNeverTheMainCause) {
  // 17% of a T4's 8.14 TFLOP/s.
  Metrics metrics{{"Duration", 1e-3},
                  {"SM Frequency", 585e6},
                  {"dram__bytes.sum", 4e6},
                  {"sm__sass_thread_inst_executed_op_ffma_pred_on.sum", 692e6}};
  EXPECT_THAT(told_of(metrics, devices::t4),
              AllOf(testing::StartsWith(
                        "The kernel is compute-bound, at 17.0% of its vector roof. At the profiled clock of 585 MHz"),
                    Not(HasSubstr("main cause"))));
  metrics["Avg. Active Threads Per Warp"] = 20;
  EXPECT_THAT(told_of(metrics, devices::t4), HasSubstr("The main cause is divergence"));
}

TEST(KernelState, ARoofIsScaledFromItsOwnClockAndCannotBePassed) {
  // 132 SMs with 4,096 FLOPs a cycle, for 1 ms at 1,410 MHz. The datasheet's tensor clock is 1,830 MHz, not 1,980.
  const Metrics at_peak{{"Duration", 1e-3},
                        {"SM Frequency", 1410e6},
                        {"dram__bytes.sum", 1e8},
                        {"sm__ops_path_tensor_src_bf16_dst_fp32.sum", 132 * 4096 * 1410e3}};
  EXPECT_THAT(told_of(at_peak, devices::h100_sxm), HasSubstr("that is 100.0%"));
  EXPECT_THAT(told_of({{"Duration", 1e-3}, {"dram__bytes.sum", 3e9}}, devices::t4), HasSubstr("check the device"));
}

TEST(KernelState, TheBusiestUnitIsNamedAndExplained) {
  Metrics naive_sgemm{{"Duration", 4e-3}, {"Compute (SM) Throughput", 97.3}, {"Memory [%]", 97.3}};
  const auto blames_loads = AllOf(HasSubstr("L1 and its load/store units at 97.3%"), HasSubstr("does not make it fast"),
                                  HasSubstr("The main cause is little reuse"));
  EXPECT_THAT(told_of(naive_sgemm, {}), blames_loads);
  naive_sgemm.insert({{"L1/TEX Cache Throughput", 97.6}, {"DRAM Throughput", 1}});
  EXPECT_THAT(told_of(naive_sgemm, devices::a100_sxm_80gb), blames_loads);
  EXPECT_THAT(told_of({{"Compute (SM) Throughput", 20}, {"Memory [%]", 91}, {"DRAM Throughput", 91}}, {}),
              HasSubstr("keeps DRAM at 91.0% of peak. Only moving fewer bytes"));
}

TEST(KernelState, WhatIsKnownIsPlaced) {
  Metrics stencil{{"Duration", 1e-3}, {"dram__bytes.sum", 841e6}};
  const auto report = [&] { return report_counters({{{0, "stencil", stencil}}}, devices::v100_sxm2_16gb); };
  EXPECT_EQ(as_json(report())["kernels"][0]["bound"], "memory");
  EXPECT_NEAR(as_json(report())["kernels"][0]["roof_share"], 841.0 / 899, 0.002);
  EXPECT_THAT(to_svg(report()), AllOf(HasSubstr("stencil at 841 GB/s"), Not(HasSubstr("not drawn"))));

  stencil["sm__sass_thread_inst_executed_op_dfma_pred_on.sum"] = 841e6 / 4;
  EXPECT_EQ(as_json(report())["kernels"][0]["dram_intensity"], 0.5);
  EXPECT_THAT(to_svg(report()), AllOf(HasSubstr("measured; area"), Not(HasSubstr("dashed:"))));

  stencil["Duration"] = 2e-3;
  EXPECT_TRUE(as_json(report())["kernels"][0]["bound"].is_null());
  EXPECT_THAT(told_of(stencil, devices::v100_sxm2_16gb),
              HasSubstr("keeps DRAM at 46.8% of peak. Its bound is not known"));
}

TEST(KernelState, TheLineOfASlowKernelStartsWithinTheAxes) {
  const Metrics crawl{{"Duration", 1e-3}, {"dram__bytes.sum", 5e4}};
  const std::string svg = to_svg(report_counters({{{0, "crawl", crawl}}}, devices::v100_sxm2_16gb));
  const auto number_after = [&](std::string_view element, const std::string& attribute) {
    return std::stod(svg.substr(svg.find(attribute + "=\"", svg.find(element)) + attribute.size() + 2));
  };
  const double left = number_after("id=\"frame\"", " x");
  EXPECT_THAT(number_after("<g data-op", " x1"),
              AllOf(testing::Gt(left), testing::Lt(left + number_after("id=\"frame\"", " width"))));
}

using CountersCommand = Shell;

TEST_F(CountersCommand, ReadsASummaryWithARowForEachShapeOfALaunch) {
  std::ofstream(folder / "a.csv") << R"csv(==PROF== Connected
"Process ID","Kernel Name ","Block Size","Grid Size","Invocations","Metric Name","Metric Unit","Minimum","Maximum","Average"
"7","scale","(256, 1, 1)","(1024, 1, 1)","1","Duration","us","90","90","90"
the program's own output
"7","scale","(256, 1, 1)","(512, 1, 1)","1,000","Duration","us","40","60","45.5"
"7","scale","(256, 1, 1)","(512, 1, 1)","1,000","dram__bytes.sum","Mbyte","90","92","91"
"Total","","","","2,001","","","220","242","226.5"
)csv";
  const auto kernels = nlohmann::json::parse(run("roofline counters a.csv --format json").out)["kernels"];
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(kernels[1]["count"], 1000);
  EXPECT_EQ(kernels[1]["time_us"], 45.5);
  EXPECT_NEAR(kernels[1]["achieved_gb_per_s"], 2000, 1e-6);
  EXPECT_THAT(run("roofline counters a.csv").out, testing::StartsWith("The longest of the 2 kernels, id 1,"));
}

TEST_F(CountersCommand, ReadsTheRooflineSectionsByLabelOrByName) {
  const std::string start =
      "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,k,Duration,us,100\n0,k,SM Frequency,Ghz,2\n";
  std::ofstream(folder / "labels.csv") << start
                                       << "0,k,Theoretical Predicated-On DFMA Operations,inst,16896\n"
                                          "0,k,Predicated-On DFMA Operations Per Cycle,inst,40\n"
                                          "0,k,Predicated-On DADD Thread Instructions Executed Per Cycle,inst/cycle,2\n"
                                          "0,k,DRAM Bandwidth,Tbyte/s,1.5\n";
  std::ofstream(folder / "names.csv") << start
                                      << "0,k,derived__sm__sass_thread_inst_executed_op_hfma_pred_on_x4,inst,67584\n"
                                         "0,k,derived__smsp__sass_thread_inst_executed_op_hfma_pred_on_x4,inst,40\n";
  const auto kernel_in = [&](const std::string& file) {
    return nlohmann::json::parse(run("roofline counters --format json " + file).out)["kernels"][0];
  };
  EXPECT_EQ(kernel_in("labels.csv")["fp64_flops"], 42 * 200'000);
  EXPECT_EQ(kernel_in("labels.csv")["dram_bytes"], 150e6);
  EXPECT_EQ(kernel_in("names.csv")["fp16_flops"], 40 * 200'000);
}

TEST_F(CountersCommand, AnOpsAlgorithmDecidesWhatCountsAreRight) {
  std::ofstream(folder / "a.csv")
      << "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,k,dram__bytes.sum,Mbyte,10.75\n"
         "0,k,sm__inst_executed_pipe_tensor.sum,inst,0\n"
         "0,k,sm__sass_thread_inst_executed_op_ffma_pred_on.sum,inst,2147483648\n";
  const auto verdict = [&](const std::string& algorithm) {
    return nlohmann::json::parse(run("roofline counters a.csv -d a100-sxm-80gb --format json --op conv in_channels=256 "
                                     "out_channels=256 size=32x32 kernel=3 padding=1 batch=8 dtype=fp32 algorithm=" +
                                     algorithm)
                                     .out)["work_verdict"];
  };
  EXPECT_EQ(verdict("winograd"), "agrees");
  EXPECT_EQ(verdict("implicit"), "disagrees");
}

TEST_F(CountersCommand, ReadsOneMetricOnEachLineInAnyCase) {
  std::ofstream(folder / "a.csv") << "ID,4,5\nFunction Name,first,second\nDevice Name,NVIDIA L4,NVIDIA L4\n"
                                     "Grid Size,\"2,  3,  1\",\"900,  1,  1\"\nGPU__Time_Duration.sum [us],100,200\n"
                                     "DRAM__BYTES.SUM [Mbyte],5,\"40.5 {3}\"\n";
  const auto kernels = nlohmann::json::parse(run("roofline counters a.csv --format json").out)["kernels"];
  EXPECT_EQ(kernels[0]["causes"][0]["evidence"], "its grid has 6 blocks for 58 SMs");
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

TEST_F(CountersCommand, GivesTheKnownAnswers) {
  expect_known_answers("counters");
  expect_known_answers("counters", "cases/0.2");
}

using SharedCaptures = WithSharedData;

TEST_F(SharedCaptures, ShowWhyTheirKernelsAreSlow) {
  const auto kernel_in = [](const char* file) {
    return as_json(report_counters(*read_counters(shared(file))))["kernels"][0];
  };
  const nlohmann::json copy = kernel_in("samples/ncu/t4_copy_labels_only.csv")["causes"];
  EXPECT_THAT(copy[0].dump(), AllOf(HasSubstr("uncoalesced"), HasSubstr("75%")));
  EXPECT_THAT(copy.back().dump(), HasSubstr("585 MHz"));
  EXPECT_THAT(kernel_in("samples/ncu/rtx5090_attention_details.csv")["causes"][0].dump(),
              AllOf(HasSubstr("33%"), HasSubstr("registers")));
  EXPECT_EQ(kernel_in("samples/profiles/h800_softmax_one_metric_a_line.csv")["dram_bytes"], 2'128'417'536);
}

}  // namespace roofline::test
