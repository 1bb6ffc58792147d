#include "support/shell.hpp"
#include "support/traces.hpp"

namespace roofline::test {

inline const MadeUpTrace::Call square_mm{"aten::mm", "[[1024,1024],[1024,1024]]", halves};

inline json first_hint(const json& report, const char* kind) {
  for (const json& hint : report["hints"]) {
    if (hint["kind"] == kind) return hint;
  }
  return nullptr;
}

TEST(TraceTotals, AllTheTimeIsAccountedFor) {
  MadeUpTrace trace;
  trace.run({{"my::fused_gemm", "[[8,8]]", floats}}, 90, "sgemm")
      .run({square_mm}, 10)
      .run({}, 7)
      .run({{"aten::relu"}}, 5);
  trace.run({{"c10d::allreduce_"}, {"record_param_comms"}}, 30, "any").run({}, 3, "ncclDevKernel_Generic");
  trace.add("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", trace.gpu_us + 55, 100, {{"bytes", 1'575'385}});
  trace.add("gpu_user_annotation", "step", 0, 1e7, {});
  const json report = trace.report();
  const std::map<std::string, double> expected{
      {"kernel_count", 6},           {"kernel_time_us", 145},  {"modelled_time_us", 10},   {"estimated_time_us", 90},
      {"communication_time_us", 33}, {"no_shapes_time_us", 5}, {"no_op_time_us", 7},       {"copy_time_us", 100},
      {"idle_time_us", 55},          {"span_us", 300},         {"gemm_flops", 2147483648}, {"gemm_time_us", 10}};
  for (const auto& [key, value] : expected) EXPECT_EQ(report.at(key), value) << key;
  EXPECT_NEAR(report["copies"][0]["roof_share"], 0.5, 1e-4);  // PCIe 4 carries 31.5 GB/s
}

TEST(TraceTotals, WhatRestsOnUnknownFlopsIsNull) {
  MadeUpTrace trace;
  trace.run({square_mm}).run({{"my::routed_mlp", "[[64,4096]]", halves}}).run({});
  const json report = trace.report();
  ASSERT_EQ(report["ops"].size(), 3U);
  for (const json& op : report["ops"]) {
    for (const char* key : {"op", "dtype", "flops", "intensity", "ridge_point", "bound", "tensor_us", "vector_us",
                            "limiter", "achieved_tflops"})
      EXPECT_EQ(op.at(key).is_null(), op["name"] != "aten::mm") << key << op;
    if (op["basis"] != "estimated") continue;
    EXPECT_EQ(op["bytes"], 64 * 4096 * 2);
  }
}

TEST(TraceTotals, AMatmulOwnsItsChildrensKernelsAndAGraphHasNoOp) {
  MadeUpTrace trace;
  trace.run({{"aten::linear", "[[8,8],[8,8]]", floats},
             {"aten::addmm", "[[8],[8,8],[8,8]]", floats},
             {"aten::copy_", "[[8,8],[8,8]]", floats}},
            2);
  trace.add("cuda_driver", "cuLaunchKernel", 188.5, 0.25, {{"correlation", 50}});
  trace.add("kernel", "gemm", 2e6, 9, {{"correlation", 50}});
  trace.add("cuda_runtime", "cudaGraphLaunch", 150, 1, {{"correlation", 51}});
  for (const double start : {3e6, 4e6}) trace.add("kernel", "in_graph", start, 20, {{"correlation", 51}});
  const json report = trace.report();
  EXPECT_EQ(report["gemm_flops"], 1024);
  EXPECT_EQ(report["gemm_time_us"], 11);
  EXPECT_EQ(report["no_op_time_us"], 40);
}

TEST(TraceFormats, OldLayoutsAndLongTimestamps) {
  // A bare list from 2020. As doubles, both ops would start together and seem to hold the launch.
  const Trace trace = *MadeUpTrace::read_text(R"([
    {"ph": "X", "cat": "Kernel", "name": "volta_sgemm", "pid": 0, "tid": "stream 7", "ts": 5, "dur": 0, "args": {"correlation": 1, "external id": 9}},
    {"ph": "X", "cat": "Operator", "name": "aten::mm", "pid": 1, "tid": "2", "ts": 1712195495505582.901, "dur": 0.05,
     "args": {"Input dims": [[2.0, 3], [3, 4]], "Input type": []}},
    {"ph": "X", "cat": "Operator", "name": "aten::relu", "pid": 1, "tid": "2", "ts": 1712195495505582.988, "dur": 0.01},
    {"ph": "X", "cat": "Operator", "name": "aten::tanh", "pid": 1, "tid": 3, "ts": 1712195495505582.905, "dur": 0.02},
    {"ph": "X", "cat": "Runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 2, "ts": 1712195495505582.91, "dur": 1e-2, "args": {"correlation": 1.0}},
    {"ph": "i", "name": "end", "pid": "Traces", "tid": "", "args": {"bandwidth": inf}}])");
  EXPECT_EQ(trace.gemm_flops, Flops(48));
  EXPECT_EQ(as_json(report_traces({trace}, {.devices = {devices::t4}})->report)["device"], "t4");
}

TEST(TraceFormats, TheProfilersInvalidJsonIsReadWithAWarning) {
  const std::string good = MadeUpTrace().run({square_mm}, 10, "KERNEL").document.dump();
  for (const std::string name :
       {R"(lib\util.py(3): f)", "a\x01\tb", R"(say "hi" twice)", R"(C:\users\x.py)", R"(dir\)", R"x(f(a="x", "y"))x"}) {
    std::string text = good;
    Warnings warnings;
    const Result<Trace> trace = MadeUpTrace::read_text(text.replace(text.find("KERNEL"), 6, name), warnings.sink());
    ASSERT_TRUE(trace) << error_of(trace);
    EXPECT_EQ(trace->ops.at(0).kernel, name);
    EXPECT_EQ(trace->gemm_time, us(10));
    EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("line 1 is the first with invalid JSON")));
  }
  Warnings none;
  std::string escaped = "\xEF\xBB\xBF" + good;
  escaped.replace(escaped.find("KERNEL"), 6, R"(\u4e2d\ud83d\ude00\"\\)");
  EXPECT_EQ(MadeUpTrace::read_text(escaped, none.sink())->ops.at(0).kernel, "中😀\"\\");
  EXPECT_THAT(none.all, IsEmpty());
}

TEST(TraceFormats, ABrokenFileIsAnErrorWithItsPosition) {
  const std::string good = MadeUpTrace().run({square_mm}).document.dump(1);
  for (std::size_t length = 1; length < good.size(); ++length) {
    EXPECT_THAT(error_of(MadeUpTrace::read_text(good.substr(0, length))),
                HasSubstr(", byte " + std::to_string(length) + ": the file ends"));
  }
  const Record cases{{"", "run.json: the file is empty"},
                     {good + "\n{}", "more text after"},
                     {"hello", "a trace is JSON, SQLite, or a CSV"},
                     {"{\n\"traceEvents\": [{\"ph\" \"X\"}]}", "line 2, byte 24: expected ':'"},
                     {R"({"nodes": []})", "execution trace"},
                     {R"({"a": )" + std::string(65, '['), "64 levels"},
                     {R"([{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": -5}])", "dur '-5'"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(error_of(MadeUpTrace::read_text(text)), HasSubstr(message));
}

TEST(TraceFormats, EventsMayStraddleOrOutgrowTheReadersWindow) {
  MadeUpTrace trace;
  for (std::size_t i = 0; i < 1500; ++i) trace.run({square_mm}, 1, std::string(i == 700 ? 600'000 : 1 + i % 7, 'k'));
  EXPECT_NEAR(in_us(*trace.read().gemm_time), 1500, 1e-6);
}

TEST(TraceFormats, WhatIsMissingIsPointedOut) {
  Warnings warnings;
  EXPECT_FALSE(MadeUpTrace().run({{"aten::mm"}}).read(warnings.sink()).gemm_flops);
  MadeUpTrace counters;
  counters.add("cuda_profiler_range", "k", 0, 77, {});
  EXPECT_EQ(counters.read(warnings.sink()).kernel_count, 0);
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("record_shapes=True"), HasSubstr("counter mode")));
}

TEST(TraceDevice, ByNameThenByPropertiesThenAsGiven) {
  const auto device_for = [](const json& properties, const std::vector<Device>& given, const char* warning) {
    MadeUpTrace trace;
    trace.run({square_mm}).document["deviceProperties"] = json::array({properties});
    Warnings warnings;
    const json report = trace.report({.devices = given, .warn = warnings.sink()});
    EXPECT_THAT(testing::PrintToString(warnings.all), HasSubstr(warning));
    EXPECT_EQ(report["ops"][0]["floor_us"].is_null(), report["device"].is_null());
    EXPECT_EQ(report["ops"][0]["matmul_flops"], 2147483648);
    return report["device"];
  };
  EXPECT_EQ(device_for({{"id", 5}, {"name", "NVIDIA L4"}}, {devices::t4}, "-d t4 is not used"), "l4");
  EXPECT_EQ(
      device_for({{"name", "NVIDIA H100"}, {"numSms", 114}, {"totalGlobalMem", 85e9}}, {}, "SM count and memory match"),
      "h100-pcie");
  EXPECT_EQ(device_for({{"name", "AMD Radeon Graphics"},
                        {"numSms", 304},
                        {"totalGlobalMem", 206e9},
                        {"computeMajor", 9},
                        {"computeMinor", 4}},
                       {}, "SM count and memory"),
            "mi300x");
  EXPECT_EQ(device_for({{"name", "AMD Instinct MI250X"}}, {}, "{}"), "mi250x-die");
  EXPECT_EQ(device_for({{"name", "AMD Instinct MI250X/MI250"}, {"numSms", 104}, {"totalGlobalMem", 68.7e9}}, {},
                       "SM count and memory"),
            "mi250-die");
  EXPECT_EQ(device_for({{"name", "AMD Instinct MI300X"}, {"numSms", 152}, {"totalGlobalMem", 103e9}}, {},
                       "152 of the 304 SMs of mi300x; the roofs are those of that part, with 50%"),
            "mi300x-part");
  EXPECT_EQ(device_for({{"name", "NVIDIA L40G"}, {"numSms", 142}, {"totalGlobalMem", 48e9}}, {}, "pass -d"), nullptr);
  EXPECT_EQ(device_for({{"name", ""}}, {devices::a40}, "{}"), "a40");
  EXPECT_EQ(device_for({{"name", "NVIDIA X1"}}, {}, "pass -d"), nullptr);
}

TEST(TraceFindings, OpsAreRankedByTheTimeToWinAndNeverClamped) {
  const json ops = MadeUpTrace()
                       .run({{"aten::mm", "[[8192,8192],[8192,8192]]", halves}}, 4100)
                       .run({square_mm}, 500)
                       .run({square_mm}, 700)
                       .run({{"aten::mm", "[[4096,4096],[4096,4096]]", halves}}, 44)
                       .report()["ops"];
  EXPECT_EQ(ops[0]["m"], 1024);
  EXPECT_EQ(ops[0]["measured_us"], 600);
  EXPECT_DOUBLE_EQ(ops[0]["recoverable_us"], 1200 - 2 * ops[0]["predicted_us"].get<double>());
  EXPECT_EQ(ops[2]["beats_roof"], true);
  EXPECT_NEAR(ops[2]["roof_share"], 10, 0.05);
}

TEST(TraceFindings, CausesComeWithTheirHints) {
  const json example = as_json(report_traces({*read_trace(ROOFLINE_SOURCE "/examples/trace.json")})->report);
  EXPECT_EQ(example["ops"][0]["cause"], "misaligned GEMM");
  EXPECT_EQ(first_hint(example, "pad")["ops"], json::parse("[0]"));
  EXPECT_NEAR(first_hint(example, "fused_attention")["before_us"], 110 + 260 + 95, 1e-6);
  for (const json& op : first_hint(example, "fused_attention").at("ops").get<std::vector<json>>())
    EXPECT_EQ(example["ops"][op.get<std::size_t>()]["cause"], "unfused attention");

  const json chain = MadeUpTrace()
                         .run({{"aten::exp", "[[4096,4096]]", floats}}, 90)
                         .run({{"aten::tanh", "[[4096,4096]]", floats}}, 90)
                         .report();
  EXPECT_EQ(chain["ops"][0]["cause"], "chain of elementwise ops");
  EXPECT_NEAR(first_hint(chain, "fuse")["saved_us"], 90, 15);

  // An odd k is no fault where it is the slow axis of both operands, as in a weight's gradient.
  EXPECT_THAT(MadeUpTrace()
                  .run({{"aten::mm", "[[4096,4099],[4099,4096]]", halves, "", "[[1,4096],[4096,1]]"}}, 600)
                  .report()["hints"],
              IsEmpty());
}

TEST(TraceFindings, AllFusionsAreOneHintToCompile) {
  const json report = MadeUpTrace()
                          .run({{"aten::exp", "[[4096,4096]]", floats}}, 90)
                          .run({{"aten::tanh", "[[4096,4096]]", floats}}, 90)
                          .run({square_mm}, 20)
                          .run({{"aten::log", "[[8192,4096]]", floats}}, 180)
                          .run({{"aten::sigmoid", "[[8192,4096]]", floats}}, 180)
                          .report();
  EXPECT_EQ(first_hint(report, "fuse")["change"], "use torch.compile to fuse log + sigmoid; exp + tanh");
  EXPECT_NEAR(first_hint(report, "fuse")["before_us"], 540, 1e-6);
}

TEST(TraceFindings, TheTracesOwnShortestKernelsSetTheFixedCost) {
  const auto norm_beside = [](double shortest_us) {
    return MadeUpTrace().run({}, shortest_us).run({{"_C::rms_norm", "[[4,128]]", halves}}, 7).report()["ops"][0];
  };
  EXPECT_EQ(norm_beside(1.5)["cause"], "slower than predicted");
  EXPECT_TRUE(norm_beside(6)["cause"].is_null());
  EXPECT_NEAR(norm_beside(6)["predicted_us"], 6, 0.5);
  const auto product_beside = [](double us) {
    return MadeUpTrace().run({}, us).run({square_mm}, 900).report()["ops"][0];
  };
  EXPECT_EQ(product_beside(50)["predicted_us"], product_beside(500)["predicted_us"])
      << "long kernels show no fixed cost";
}

TEST(TraceFindings, EachKindOfGpuHasItsOwnRoofs) {
  MadeUpTrace trace;
  trace.document["deviceProperties"].push_back({{"id", 1}, {"name", "NVIDIA H100 80GB HBM3"}});
  trace.run({square_mm}, 900).run({square_mm}, 300).document["traceEvents"].back()["args"]["device"] = 1;
  const json report = trace.report();
  std::map<std::string, double> peaks;
  for (const json& op : report["ops"]) peaks[op["device"]] = std::round(op["attainable_tflops"].get<double>());
  EXPECT_EQ(peaks, (std::map<std::string, double>{{"a100-sxm-80gb", 312}, {"h100-sxm", 989}}));
  EXPECT_EQ(report["gpus"][1]["device"], "h100-sxm");
  EXPECT_TRUE(report["device"].is_null());
}

TEST(TraceFindings, IntelsLaunchesLeadToTheirOps) {
  for (const char* category : {"xpu_runtime", "xpu_driver"}) {
    MadeUpTrace trace;
    trace.run({square_mm}).document["traceEvents"][1]["cat"] = category;
    EXPECT_EQ(trace.read().ops.at(0).basis, Basis::modelled);
  }
}

TEST(TraceFindings, NeitherATrivialOpNorACollectiveShapesTheChart) {
  MadeUpTrace trace;
  trace.run({square_mm}, 900).run({{"aten::add_", "[[1],[1]]", floats}}, 100).run({}, 5000, "ncclKernel");
  trace.document["traceEvents"].back()["args"].update(
      {{"Collective name", "allreduce"}, {"Group size", 8}, {"dtype", "Float"}, {"In msg nelems", 1 << 26}});
  const std::string svg = to_svg(report_traces({trace.read()})->report);
  EXPECT_THAT(svg, HasSubstr("not drawn: 2"));
  EXPECT_THAT(svg, Not(HasSubstr("e-0")));
  EXPECT_THAT(svg, Not(HasSubstr("all_reduce")));
}

TEST(TraceFindings, AFusionSavesNoMoreThanTheKernelThatGoes) {
  const json report = MadeUpTrace().run({square_mm}, 900).run({{"aten::gelu", "[[1024,1024]]", halves}}, 5).report();
  EXPECT_NEAR(first_hint(report, "fuse_epilogue")["saved_us"], 5, 1e-6);
}

TEST(TraceFindings, AnOpThatBeatsItsRoofDoesNotMakeUpForOthers) {
  const Trace trace = MadeUpTrace()
                          .run({square_mm}, 68.9)
                          .run({{"aten::mm", "[[8192,8192],[8192,8192]]", halves}}, 1)
                          .run({}, 619.1)
                          .read();
  EXPECT_NEAR(*report_traces({trace})->roof_share, 0.1, 0.001);
  EXPECT_NEAR(report_traces({trace})->coverage, 0.1, 0.001);
}

TEST(TraceFindings, AChangeOfDtypeIsOneChange) {
  const auto run_on = [](const char* kernel, double time) {
    return MadeUpTrace().run({{"aten::mm", "[[64,64],[64,64]]", floats}}, time, kernel).read();
  };
  const json changes = as_json(report_traces({run_on("tf32_gemm", 4)}, {}, {run_on("sgemm", 27)})->report)["changes"];
  ASSERT_EQ(changes.size(), 1U);
  EXPECT_EQ(changes[0]["change_us"], -23);
}

TEST(TraceFindings, AnIdleGpuIsSaidFirst) {
  MadeUpTrace trace;
  for (int i = 1; i <= 20; ++i) {
    trace.gpu_us = 100 * i + 30;
    trace.run({{"aten::relu", "[[64]]", floats}}, 2);
  }
  EXPECT_THAT(to_string(report_traces({trace.read()})->report), testing::StartsWith("The host is the bottleneck"));
  const json report = trace.report();
  EXPECT_EQ(report["launch_gaps_us"], 19 * 98);
  EXPECT_FALSE(first_hint(report, "cuda_graph").is_null());
}

TEST(TraceFindings, ACollectiveIsPlacedAgainstItsLink) {
  MadeUpTrace trace;
  trace.add("kernel", "ncclDevKernel", 0, 2000,
            {{"Collective name", "_allgather_base"},
             {"Group size", 8},
             {"dtype", "BFloat16"},
             {"In msg nelems", 1000},
             {"Out msg nelems", 8000}});
  const json op = trace.report()["ops"][0];
  EXPECT_EQ(op["op"], "all_gather");
  EXPECT_EQ(op["message_bytes"], 16'000);
  EXPECT_EQ(op["bound"], "link");
  EXPECT_TRUE(op["recoverable_us"].is_null()) << "its time includes waiting for the other ranks";
}

class TraceCommand : public Shell {
 protected:
  void save(const std::string& file, double mm_us) {
    create_directories((folder / file).parent_path());
    std::ofstream(folder / file)
        << MadeUpTrace().run({square_mm}, mm_us).run({{"record_param_comms"}}, 200 - mm_us).document;
  }
};

TEST_F(TraceCommand, AFolderOfRanksGivesTheSumAndTheSpread) {
  save("ranks/a.json", 40);
  save("ranks/b.json", 50);
  const json report =
      json::parse(run("gzip ranks/b.json; touch ranks/notes.txt; roofline trace ranks --format json").out);
  EXPECT_EQ(report["kernel_time_us"], 400);
  EXPECT_EQ(report["ops"][0]["count"], 2);
  EXPECT_EQ(report["ranks"][1]["gemm_time_us"], 50);
  EXPECT_NEAR(report["rank_spread"], 1.25, 1e-9);
}

TEST_F(TraceCommand, ABaselineIsComparedAndAThresholdChecked) {
  save("old.json", 40);
  save("new.json", 68.9);  // 2^31 FLOPs take 6.89 us at the A100's peak
  const std::vector<Record> changes = parse_csv(run("roofline trace new.json --baseline old.json --format csv").out);
  ASSERT_EQ(changes.size(), 2U);
  for (const Record& change : changes)
    EXPECT_EQ(change.at("change_us"), change.at("name") == "aten::mm" ? "28.9" : "-28.9");
  EXPECT_EQ(run("roofline trace new.json --fail-below 9.9").exit_code, 0);
  const Run failed = run("roofline trace new.json --fail-below 10.1");
  EXPECT_EQ(failed.exit_code, 1);
  EXPECT_THAT(failed.out, HasSubstr("reach 10.0% of their"));
}

TEST_F(TraceCommand, GzipMayComeInMembersButNotCutOff) {
  save("a.json", 40);
  EXPECT_THAT(run("(head -c 99 a.json | gzip; tail -c +100 a.json | gzip) | roofline trace -").out,
              HasSubstr("2 kernels take 200 us"));
  const Run cut =
      run("gzip -c a.json > a.gz; head -c $(($(wc -c < a.gz) - 4)) a.gz > cut.json.gz; roofline trace cut.json.gz");
  EXPECT_EQ(cut.exit_code, 2);
  EXPECT_EQ(cut.out, "");
  EXPECT_THAT(cut.err, HasSubstr("cut.json.gz: the gzip data is cut off"));
}

TEST_F(TraceCommand, GivesTheKnownAnswers) { expect_known_answers("trace"); }

TEST_F(TraceCommand, GivesTheLaterKnownAnswers) {
  expect_known_answers("trace", "cases/0.2");
  expect_known_answers("ops", "cases/0.2");
}

TEST_F(TraceCommand, ABrokenRankIsNamedAndTheOthersWarningsKeepTheirOrder) {
  for (const char* rank : {"a", "b", "c"}) save(std::string("ranks/") + rank + ".json", 40);
  const Run warned = run("for r in a c; do echo '[]' > ranks/$r.json; done; roofline trace ranks");
  EXPECT_THAT(warned.err, testing::ContainsRegex("a.json: the trace has no kernels.*c.json: the trace has no kernels"));
  const Run broken = run("echo '[{' > ranks/b.json; roofline trace ranks");
  EXPECT_EQ(broken.exit_code, 2);
  EXPECT_THAT(broken.err, HasSubstr("error: ranks/b.json"));
}

using SharedTraces = WithSharedData;

TEST_F(SharedTraces, GiveTheirTotalsAndAreMostlyModelled) {
  const std::vector<Record> rows = parse_csv(contents_of(shared("samples/traces/expected.csv")));
  EXPECT_EQ(rows.size(), 10U);
  for (const Record& row : rows) {
    const std::string& file = row.at("file");
    const json report = as_json(report_traces({*read_trace(shared("samples/traces") / file)})->report);
    EXPECT_EQ(report["device_name"], row.at("device_name"));
    EXPECT_FALSE(report["device"].is_null());
    for (const char* key : {"kernel_count", "kernel_time_us", "gemm_flops", "gemm_time_us"}) {
      EXPECT_EQ(report[key], row.at(key).empty() ? json() : json(std::stod(row.at(key)))) << file << key;
    }
    double in_aten_ops = 0;
    for (const json& op : report["ops"])
      in_aten_ops += op["name"].get<std::string>().starts_with("aten::") ? op["total_us"].get<double>() : 0;
    if (file.starts_with("h100") || file.starts_with("v100") || file.starts_with("mi300")) {
      EXPECT_GE(report["modelled_time_us"], 0.97 * in_aten_ops) << file;
    }
  }
}

}  // namespace roofline::test
