#include <roofline/model_report.hpp>
#include "support/support.hpp"

namespace roofline::test {

inline std::string placed(const std::string& list, Format format,
                          const ReportOptions& options = {{devices::h100_sxm}}) {
  std::istringstream in(list);
  std::ostringstream out;
  const auto rows = write_ops(out, {format}, {in, "ops"}, options);
  return rows ? out.str() : error_of(rows);
}

constexpr const char* mixed_list =
    "name,op,m,n,k,rows,cols,flops,bytes,count,measured_us,Owner\n"
    "big,gemm,8192,8192,8192,,,1,1,2,1500.123,ana\n"
    "empty,relu,,,,0,4,,,,,\n"
    "own,custom,,,,,,5,0,,,\n";

TEST(OpsReport, JsonHasEachOpsOwnFieldsAndNullForTheUnknown) {
  const auto json = nlohmann::json::parse(placed(mixed_list, Format::json));
  EXPECT_EQ(json["schema"], 1);
  const auto& big = json["ops"][0];
  EXPECT_EQ(big["device"], "h100-sxm");
  EXPECT_EQ(big["flops"], 1'099'511'627'776);
  EXPECT_EQ(big["weight_dtype"], "bf16");
  EXPECT_EQ(big["measured_us"], 1500.123);
  EXPECT_EQ(big["Owner"], "ana");
  EXPECT_FALSE(big.contains("rows"));
  EXPECT_EQ(json["ops"][1]["bound"], "none");
  EXPECT_TRUE(json["ops"][1]["intensity"].is_null());
  EXPECT_TRUE(json["ops"][2]["roof_share"].is_null());
  EXPECT_EQ(json["totals"][0]["flops"], 2 * 1'099'511'627'776 + 5);
}

TEST(OpsReport, OutputIsValidInput) {
  const std::string csv = placed(mixed_list, Format::csv);
  EXPECT_EQ(parse_csv(csv).at(0).at("bytes"), "402653184");
  EXPECT_EQ(placed(csv, Format::csv), csv);
  EXPECT_EQ(placed(placed(mixed_list, Format::json), Format::csv), csv);
}

TEST(OpsReport, ALongListKeepsKindsThatAppearLate) {
  std::string list = "op,rows,cols,m,n,k\n";
  for (int i = 0; i < 3000; ++i) list += "relu,1,1,,,\n";
  const auto records = parse_csv(placed(list + "gemm,,,2,3,4\n", Format::csv));
  ASSERT_EQ(records.size(), 3001U);
  EXPECT_EQ(records.back().at("weight_dtype"), "bf16");
  EXPECT_EQ(records.back().at("flops"), "48");
}

TEST(OpsReport, HugeCountsAreWrittenInFull) {
  EXPECT_THAT(placed("op,m,n,k\ngemm,2097152,2097152,2097152", Format::json),
              HasSubstr("\"flops\": 18446744073709551616,"));
}

TEST(OpsReport, ARowsDeviceWinsAndOtherRowsGoToEveryDevice) {
  const auto records =
      parse_csv(placed("op,rows,cols,device\nrelu,1,1,\nrelu,1,1,L4", Format::csv, {{devices::b200, devices::a40}}));
  ASSERT_EQ(records.size(), 3U);
  EXPECT_EQ(records[0].at("device") + records[1].at("device") + records[2].at("device"), "b200a40l4");
  EXPECT_THAT(placed("op,rows,cols\nrelu,1,1", Format::csv, {}), HasSubstr("line 2: no device is given"));
}

TEST(OpsReport, OnlyAnUnnamedDTypeIsReplaced) {
  Warnings warnings;
  const ReportOptions t4{{devices::t4}, warnings.sink()};
  EXPECT_EQ(parse_csv(placed("op,m,n,k\ngemm,1,1,1\ngemm,2,2,2", Format::csv, t4)).at(0).at("weight_dtype"), "fp16");
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("fp16")));
  EXPECT_THAT(placed("op,m,n,k,dtype\ngemm,1,1,1,bf16", Format::csv, t4),
              HasSubstr("line 2: dtype: t4 cannot compute in bf16"));
}

TEST(OpsReport, TimesBelowTheFloorAreCounted) {
  Warnings warnings;
  placed("op,rows,cols,measured_us\nrelu,1,1,5\nrelu,9999,9999,5", Format::csv, {{devices::l4}, warnings.sink()});
  EXPECT_THAT(warnings.all, ElementsAre(AllOf(HasSubstr("a measured time is faster"), HasSubstr("line 3"))));
}

TEST(OpsReport, AFloorThatRestsOnAnEstimateIsMarked) {
  const std::string list = "op,m,n,k\ngemm,8192,8192,8192\ngemm,1,8192,8192";
  const auto records = parse_csv(placed(list, Format::csv, {{devices::b200}}));
  EXPECT_EQ(records.at(0).at("estimated") + records.at(1).at("estimated"), "10");
  EXPECT_THAT(placed(list, Format::table, {{devices::b200}}), AllOf(HasSubstr("~489 us"), HasSubstr("~ marks")));
}

TEST(OpsReport, AnUncalibratedPredictionIsMarked) {
  const std::string list = "op,m,n,k,dtype\ngemm,4096,4096,4096,bf16\ngemm,1024,1024,1024,fp64";
  const auto ops = nlohmann::json::parse(placed(list, Format::json))["ops"];
  EXPECT_EQ(ops[0]["calibrated"], true);
  EXPECT_EQ(ops[1]["calibrated"], false);
  EXPECT_EQ(ops[0]["limiter"], "tensor");
  EXPECT_LT(ops[0]["low_us"], ops[0]["predicted_us"]);
  EXPECT_GT(ops[0]["high_us"], ops[0]["predicted_us"]);
  EXPECT_THAT(placed("op,m,n,k,dtype\ngemm,1024,1024,1024,fp64", Format::table), HasSubstr("uncalibrated"));
  EXPECT_THAT(placed("op,m,n,k\ngemm,4096,4096,4096", Format::table), Not(HasSubstr("uncalibrated")));
}

TEST(OpsReport, AnEmptyListIsNoError) {
  EXPECT_EQ(nlohmann::json::parse(placed("op,m,n,k\n", Format::json))["ops"].size(), 0U);
  EXPECT_EQ(placed("[]", Format::table), "The list has no ops.\n");
}

TEST(OpsReport, OwnWorkAppearsAsACustomOp) {
  Work own;
  own.flops[Pipe::vector] = Flops(6);
  own.stream(Bytes(3));
  const auto op = as_json(*report_ops({OpRow{own}}, {{devices::l4}}))["ops"][0];
  EXPECT_EQ(op["op"], "custom");
  EXPECT_EQ(op["intensity"], 2);
}

TEST(OpsReport, TotalsSayHowSureTheyAre) {
  const auto on = [](const Device& other) {
    return *report_ops({{.op = Gemm{4096, 4096, 4096}, .count = 3}}, {{devices::a100_sxm_80gb, other}});
  };
  const nlohmann::json close = as_json(on(devices::ascend_910b));
  for (const char* key : {"low_us", "high_us"})
    EXPECT_DOUBLE_EQ(close["totals"][1][key], 3 * close["ops"][1][key].get<double>());
  EXPECT_THAT(to_string(on(devices::ascend_910b)),
              AllOf(HasSubstr("either may be the faster"),
                    testing::ContainsRegex(R"(should take [0-9.]+ ms \([0-9.]+ (ms )?to )")));
  EXPECT_THAT(to_string(on(devices::b200)), Not(HasSubstr("either may")));

  const auto share = [](const Device& device) {
    return plan(device, *find_model("llama-3-8b"), {Phase::prefill})->calibrated_share;
  };
  EXPECT_GT(share(devices::h100_sxm), 0.8);
  EXPECT_EQ(share(devices::ascend_910b), 0);
}

TEST(OpsReport, ValuesAreReadByTheirKeys) {
  const Report ops = *report_ops({{Gemm{2, 3, 4}}}, {{devices::l4}});
  EXPECT_EQ(ops.size("ops"), 1U);
  EXPECT_EQ(std::get<double>(ops.value("ops", 0, "flops")), 48);
  EXPECT_TRUE(std::holds_alternative<std::nullptr_t>(ops.value("ops", 0, "measured_us")));
  for (const Value& absent :
       {ops.value("ops", 1, "flops"), ops.value("ops", 0, ""), ops.value("no", 0, "a"), ops.value("a")})
    EXPECT_TRUE(std::holds_alternative<std::monostate>(absent));
  const Report model = *report_model(*find_model("gpt2"), {{{devices::l4}}});
  EXPECT_EQ(std::get<double>(model.value("memory.weights_bytes")), 2 * 124'439'808);
}

TEST(OpsReport, UsersTextStaysText) {
  const std::string name = "=1+<b>|\"中\"\x1b[31m\\";
  const Report report = *report_ops({OpRow{Relu{.rows = 1, .cols = 1}, name}}, {{devices::l4}});
  EXPECT_EQ(as_json(report)["ops"][0]["name"], name);
  EXPECT_THAT(to_string(report, {Format::markdown}), HasSubstr(R"(=1+&lt;b&gt;\|"中"\\x1b\[31m\\)"));
  EXPECT_THAT(to_string(report), Not(HasSubstr("\x1b")));
  const std::string right_to_left{'\xE2', '\x80', '\xAE'};
  EXPECT_THAT(to_string(*report_ops({OpRow{Relu{1, 1}, right_to_left}}, {{devices::l4}})), HasSubstr(R"(\u202e)"));
  EXPECT_THAT(to_string(report, {.format = Format::csv, .terminal = true}), Not(HasSubstr("\x1b")));

  std::istringstream csv(to_string(report, {Format::csv}));
  EXPECT_THAT(csv.str(), HasSubstr("\n\"'=1+"));
  EXPECT_EQ(read_ops({csv, "ops.csv"})->front().name, name);
}

TEST(Table, UsesHumanUnitsAndColourOnlyWhenAsked) {
  const Report report = *report_op({Gemm{.m = 8192, .n = 8192, .k = 8192}}, {{devices::h100_sxm}});
  EXPECT_THAT(to_string(report),
              AllOf(HasSubstr("1.1 TFLOP"), HasSubstr("403 MB"), HasSubstr("1.11 ms"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(to_string(report, {.colour = true}), HasSubstr("\x1b[33mcompute"));
}

TEST(Table, FitsAHundredColumns) {
  std::vector<Device> every;
  for (const Device* device : catalog()) every.push_back(*device);
  const std::string long_row =
      std::string(300, 'n') + ",attention,128,16384,128,8,131072,1,int4,b200,12345.6,7," + std::string(90, 's');
  for (const std::string& text :
       {to_string(report_catalog()), to_string(*report_devices(every)), to_string(*report_kinds("conv")),
        to_string(*report_op({Relu{.rows = 1, .cols = 1, .dtype = DType::fp32}}, {every})),
        placed(
            "name,op,heads,q_len,head_dim,kv_heads,kv_len,causal,kv_dtype,device,measured_us,count,source\n" + long_row,
            Format::table)}) {
    EXPECT_THAT(text, HasSubstr("---"));
    for (const std::string& line : lines_of(text)) EXPECT_LE(line.size(), 100U) << line;
  }
}

TEST(Table, AlignsWideCharacters) {
  using detail::Shown;
  using detail::Unit;
  const detail::Section section{
      .columns = {{"", "a", Unit::plain, Shown::always}, {"", "b", Unit::plain, Shown::always}},
      .rows = {{{"中文"}, {"x"}}, {{"é"}, {"y"}}}};
  EXPECT_EQ(to_string(Report{{section}}), "a     b\n----  -\n中文  x\né     y\n");
}

TEST(DevicesReport, ComparesWithRatiosAndPrices) {
  const Report report = *report_devices({devices::l40s, devices::h100_sxm}, {{"h100-sxm", 2}});
  const auto h100 = as_json(report)["devices"][1];
  EXPECT_EQ(h100["sms"], 132);
  EXPECT_NEAR(h100["peak_tflops"]["bf16"], 989.4, 0.05);
  EXPECT_TRUE(h100["peak_tflops"]["fp4"].is_null());
  EXPECT_NEAR(h100["derived"]["ratio"]["dram_gb_per_s"], 3.9, 0.05);
  EXPECT_NEAR(h100["derived"]["tflops_per_dollar"], 494.7, 0.05);
  EXPECT_NEAR(h100["derived"]["tflops_per_watt"], 1.41, 0.005);
  EXPECT_THAT(to_string(report), HasSubstr("3352 GB/s (3.88x)"));
  EXPECT_THAT(error_of(report_devices({devices::l40s}, {{"t4", 1}})), HasSubstr("'t4'"));
}

TEST(DevicesReport, WhatFollowsFromAnEstimateIsAnEstimate) {
  EXPECT_THAT(to_string(*report_devices({devices::b200}), {.verbose = true}),
              AllOf(HasSubstr("~1856"), HasSubstr("~2250 TFLOP/s"), HasSubstr(" 74.4 TFLOP/s")));
}

}  // namespace roofline::test
