#include "support/traces.hpp"

namespace roofline::test {

/// Events at chosen times, in microseconds.
struct MadeUpTimeline : MadeUpTrace {
  MadeUpTimeline& work(double launch, double start, double duration, const std::string& name = "k", int stream = 7) {
    ++correlation;
    add("cuda_runtime", "cudaLaunchKernel", launch, 1, {{"correlation", correlation}});
    add(name.starts_with("Memcpy") ? "gpu_memcpy" : "kernel", name, start, duration,
        {{"correlation", correlation}, {"stream", stream}});
    return *this;
  }

  int correlation = 1000;
};

TEST(Timeline, EachMomentIsBookedOnce) {
  MadeUpTimeline trace;
  trace.work(1, 100, 100).work(2, 150, 350, "ncclKernel", 8).work(3, 480, 40, "Memcpy HtoD (Pageable -> Device)", 9);
  const json report = trace.work(550, 600, 10).report();
  const std::map<std::string, double> expected{{"compute_us", 110},       {"exposed_communication_us", 300},
                                               {"exposed_copies_us", 20}, {"host_wait_us", 30},
                                               {"other_idle_us", 50},     {"span_us", 510}};
  for (const auto& [key, value] : expected) EXPECT_EQ(report.at(key), value) << key;
  EXPECT_EQ(report["bottleneck"], "communication");
  EXPECT_EQ(report["hints"][0]["kind"], "overlap");
  EXPECT_NEAR(report["hints"][0]["saved_us"], 110, 1e-6) << "no more can be hidden than there is compute";
}

TEST(Timeline, IdleTimeIsTheHostsOnlyUntilTheNextLaunch) {
  const auto bottleneck = [](const std::vector<double>& launches, const std::vector<double>& starts) {
    MadeUpTimeline trace;
    for (std::size_t i = 0; i < starts.size(); ++i) trace.work(launches[i], starts[i], 10);
    return trace.report()["bottleneck"];
  };
  EXPECT_EQ(bottleneck({99, 199, 299}, {100, 200, 300}), "host");
  EXPECT_EQ(bottleneck({1, 3, 5}, {100, 200, 300}), "unknown");
  EXPECT_EQ(bottleneck({1, 3, 5}, {100, 290, 300}), "kernels") << "one gap says nothing of the run";
}

TEST(Timeline, ABlockingCallIsNamedWithTheIdleTimeAfterIt) {
  MadeUpTimeline trace;
  trace.add("cpu_op", "aten::item", 10, 200, {});
  trace.add("cuda_runtime", "cudaStreamSynchronize", 20, 182, {{"correlation", 1}});
  const json report = trace.work(1, 100, 100).work(500, 505, 10).report();
  EXPECT_EQ(report["blocking_calls"], json::parse(R"([{"name": "cudaStreamSynchronize in aten::item", "count": 1,
                                                       "total_us": 182, "idle_after_us": 300}])"));
}

TEST(Timeline, AStepHasItsTimeItsSpreadAndItsMfu) {
  MadeUpTrace trace;
  for (const double time : {500.0, 1000.0, 750.0}) trace.run({{"aten::mm", "[[4096,4096],[4096,4096]]", halves}}, time);
  for (const int step : {1, 2, 3})
    trace.add("user_annotation", "ProfilerStep#" + std::to_string(step), 100 * step - 1, 99, {});
  const json report = trace.report();
  EXPECT_EQ(report["step_us"], 750);
  EXPECT_NEAR(report["step_spread"], 2, 1e-9);
  EXPECT_NEAR(report["mfu"], 137.44e9 / 750e-6 / 312e12, 1e-3);
  EXPECT_THAT(to_html(report_traces({trace.read()})->report), HasSubstr("GPU 0, ProfilerStep#2"));
}

TEST(Timeline, TheRankThatJoinsLastIsTheStraggler) {
  std::vector<Trace> ranks;
  for (const double compute : {100.0, 400.0, 150.0})
    ranks.push_back(MadeUpTimeline().work(1, 10, compute).work(2, 10 + compute, 450 - compute, "ncclKernel").read());
  const json report = as_json(report_traces(ranks)->report);
  EXPECT_EQ(report["straggler"], 1);
  EXPECT_EQ(report["collective_transfer_us"], 3 * 50);
  EXPECT_EQ(report["collective_wait_us"], 300 + 250);
}

constexpr const char* loader = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";

std::string opening_of_report(const std::vector<Trace>& ranks) {
  return report_traces(ranks)->report.chart.verdict.at(0);
}

/// Each step has 600 us of kernels. After a synchronisation the host loads data for 350 us, and takes 50 us more.
MadeUpTimeline starved_by(const char* category, const char* range) {
  MadeUpTimeline trace;
  for (const double step : {1000.0, 2000.0, 3000.0}) {
    trace.add(category, range, step - 400, 350, {});
    trace.add("cuda_runtime", "cudaStreamSynchronize", step + 10, 590, {});
    trace.work(step, step, 600);
  }
  return trace;
}

TEST(Timeline, TheDataLoaderIsBlamedBeforeTheSynchronisationAndTheKernels) {
  for (const char* category : {"user_annotation", "Operator"}) {
    const MadeUpTimeline trace = starved_by(category, loader);
    const json report = trace.report();
    EXPECT_EQ(report["data_loading_us"], 700);
    EXPECT_EQ(report["bottleneck"], "kernels");
    EXPECT_THAT(report["hints"][0]["change"].get<std::string>(),
                AllOf(HasSubstr("num_workers"), HasSubstr("pin_memory")));
    EXPECT_NEAR(report["hints"][0]["saved_us"], 700, 1e-6);
    EXPECT_NEAR(report["hints"][1]["saved_us"], 100, 1e-6) << "the synchronisation has only the rest";
    EXPECT_THAT(opening_of_report({trace.read()}), testing::StartsWith("The data loader is the bottleneck"));
    EXPECT_EQ(as_json(report_traces({trace.read(), trace.read()})->report)["data_loading_us"], 1400);
  }
}

TEST(Timeline, ALoaderThatHoldsUpNoLaunchIsNotBlamed) {
  MadeUpTimeline queued;
  queued.add("user_annotation", loader, 10, 900, {});
  const json report = queued.work(1, 100, 100).work(2, 500, 100).report();
  EXPECT_EQ(report["data_loading_us"], 300);
  EXPECT_THAT(report["hints"], testing::IsEmpty());

  MadeUpTimeline ahead;
  ahead.add("user_annotation", loader, 10, 900, {});
  ahead.document["traceEvents"][0]["tid"] = 2;
  EXPECT_THAT(opening_of_report({ahead.work(1, 100, 100).work(499, 500, 100).read()}), testing::StartsWith("The host"));
}

TEST(Timeline, AWaitGoesToTheInnermostRangeThatIsNoStep) {
  MadeUpTimeline trace = starved_by("user_annotation", "log metrics");
  trace.add("user_annotation", "epoch", 1, 5000, {});
  trace.add("user_annotation", "ProfilerStep#1", 2, 4000, {});
  const json report = trace.report();
  EXPECT_EQ(report["data_loading_us"], 0);
  EXPECT_EQ(report["host_ranges"], json::parse(R"([{"name": "log metrics", "host_wait_us": 700},
                                                    {"name": "epoch", "host_wait_us": 100}])"));
  EXPECT_THAT(to_string(report_traces({trace.read()})->report), HasSubstr("the host is in 'log metrics' (700 us)"));
}

/// Steps of 1,000 us of compute, each after a collective.
Trace with_collectives(const std::vector<double>& lengths) {
  MadeUpTimeline trace;
  double now = 100;
  for (const double length : lengths) {
    trace.work(1, now, length, "ncclKernel").work(1, now + length, 1000);
    now += length + 1000;
  }
  return trace.read();
}

TEST(Timeline, OneEarlyWaitForTheOtherRanksDecidesNothing) {
  const Trace late = with_collectives({10, 10, 10, 10, 10});
  for (const Trace& early : {with_collectives({1e6, 10, 10, 10, 10}), with_collectives({10, 10, 1e6, 10, 10})}) {
    const json report = as_json(report_traces({early, late})->report);
    EXPECT_EQ(report["bottleneck"], "kernels");
    EXPECT_EQ(report["exposed_communication_us"], 1e6 + 90);
    EXPECT_TRUE(report["straggler"].is_null());
    EXPECT_THAT(report["hints"], testing::IsEmpty());
    EXPECT_THAT(opening_of_report({early}), HasSubstr("exclude one collective of 1 s"));
  }
  EXPECT_THAT(opening_of_report({with_collectives({1e6})}), HasSubstr("to start recording"));
  for (const Trace& slow : {with_collectives({3000, 2000, 2000, 2000, 2000}), with_collectives({10, 10, 10, 10, 1e6})})
    EXPECT_EQ(as_json(report_traces({slow})->report)["bottleneck"], "communication");
}

TEST(Timeline, TheReportOpensWithTheLargestLossAndNotTheLargestPart) {
  const Trace trace = with_collectives({200, 200, 200, 200, 200});
  EXPECT_EQ(as_json(report_traces({trace})->report)["bottleneck"], "kernels");
  EXPECT_THAT(opening_of_report({trace}), testing::StartsWith("Communication causes the largest avoidable loss"));
  EXPECT_THAT(opening_of_report({with_collectives({20, 20, 20, 20, 20})}), testing::StartsWith("The kernels"));
}

TEST(Timeline, ImpossibleTimestampsAreMendedWithAWarning) {
  Warnings warnings;
  const Trace overrun = MadeUpTimeline().work(1, 100, 9000).work(2, 200, 10).read(warnings.sink());
  EXPECT_NEAR(in_us(overrun.kernel_time), 110, 1e-6);
  const Trace unstamped = MadeUpTimeline().work(1, 0, 0).work(2, 5000, 10).read(warnings.sink());
  EXPECT_NEAR(in_us(unstamped.span), 10, 1e-6);
  EXPECT_THAT(warnings.all,
              AllOf(testing::Contains(HasSubstr("outlasted")), testing::Contains(HasSubstr("stamped 0"))));
  EXPECT_NEAR(in_us(MadeUpTimeline().work(1, 100, 20).work(2, 110, 5).read().kernel_time), 25, 1e-6);
}

TEST(TraceFindings, ASlowLibraryIsToldFromASlowCall) {
  const auto report_at = [](double share_of_prediction) {
    const Attention op{.heads = 32, .q_len = 4096, .head_dim = 128, .batch = 4, .causal = true};
    MadeUpTrace trace;
    trace.document["deviceProperties"][0]["name"] = "NVIDIA H100 80GB HBM3";
    const char* dims = "[[4,32,4096,128],[4,32,4096,128],[4,32,4096,128]]";
    return trace
        .run({{"aten::_scaled_dot_product_flash_attention", dims, halves, R"(["","","","0.","True"])"}},
             share_of_prediction * predicted_us(devices::h100_sxm, op, {.library = KernelLibrary::fa2}),
             "flash_fwd_kernel")
        .report();
  };
  const json usual = report_at(1);
  EXPECT_EQ(usual["ops"][0]["library"], "fa2");
  EXPECT_THAT(usual["ops"][0]["cause"].get<std::string>(), HasSubstr("library"));
  EXPECT_EQ(usual["hints"][0]["kind"], "change_library");
  EXPECT_EQ(report_at(3)["ops"][0]["cause"], "slower than predicted");
}

TEST(TraceFindings, ConvolutionsOfOneShapeAreKeptApartByAlgorithm) {
  const MadeUpTrace::Call call{"aten::cudnn_convolution", "[[8,64,56,56],[64,64,3,3]]", floats,
                               R"(["","","[1, 1]","[1, 1]","[1, 1]","1"])"};
  MadeUpTrace trace;
  const json ops = trace.run({call}, 200, "cudnn_winograd").run({call}, 100, "cudnn_implicit_gemm").report()["ops"];
  ASSERT_EQ(ops.size(), 2U);
  EXPECT_NE(ops[0]["algorithm"], ops[1]["algorithm"]);
}

TEST(TraceFindings, AnEagerRmsNormIsNamed) {
  MadeUpTrace trace;
  const char* wide = "[[8192,4096]]";
  trace.run({{"aten::pow", wide, floats}}, 200).run({{"aten::mean", wide, floats}}, 100);
  trace.run({{"aten::add", "[[8192,1]]", floats}}, 3).run({{"aten::rsqrt", "[[8192,1]]", floats}}, 3);
  trace.run({{"aten::mul", "[[8192,4096],[8192,1]]", floats}}, 200);
  const json report = trace.run({{"aten::mul", "[[4096],[8192,4096]]", floats}}, 200).report();
  EXPECT_THAT(report["hints"][0]["change"].get<std::string>(), AllOf(HasSubstr("RMSNorm"), HasSubstr("torch.compile")));
}

TEST(TracedAttention, IsNotCalledSlowOnAGuessOfItsMask) {
  const auto traced = [](const char* values) {
    const char* dims = "[[4, 32, 4096, 128], [4, 32, 4096, 128], [4, 32, 4096, 128], [], [], [], []]";
    const char* types = R"(["c10::BFloat16", "c10::BFloat16", "c10::BFloat16", "Scalar", "Scalar", "Scalar", ""])";
    return MadeUpTrace()
        .run({{"aten::_scaled_dot_product_flash_attention", dims, types, values}}, 9000)
        .report()["ops"][0];
  };
  EXPECT_GT(traced(R"(["", "", "", "0.", "True", "False", ""])")["recoverable_us"], 0);
  EXPECT_EQ(traced("")["recoverable_us"], nullptr);
  EXPECT_EQ(traced("")["cause"], "the trace lacks the causal flag");
}

TEST(TracedDevice, WithoutANameIsIdentifiedInPlainWords) {
  MadeUpTrace trace;
  trace.document["deviceProperties"] = {{{"id", 0}, {"name", ""}, {"numSms", 304}, {"totalGlobalMem", 206e9}}};
  std::string warnings;
  const json report = trace.run({{"aten::relu"}}).report({.warn = [&](std::string_view text) { warnings += text; }});
  EXPECT_EQ(report["device"], "mi300x");
  EXPECT_THAT(warnings, HasSubstr("the trace does not name its GPU; its SM count and memory match mi300x"));
}

}  // namespace roofline::test
