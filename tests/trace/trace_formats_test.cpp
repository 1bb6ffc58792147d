#include <sqlite3.h>

#include "support/shell.hpp"
#include "support/traces.hpp"

namespace roofline::test {

class OtherProfilers : public Shell {
 protected:
  static std::string fixture(const char* name) { return std::string(ROOFLINE_SOURCE "/tests/data/") + name; }

  void export_database(const std::string& changes = "") {
    sqlite3* database = nullptr;
    std::filesystem::remove(folder / "run?.sqlite");
    sqlite3_open((folder / "run?.sqlite").c_str(), &database);
    const std::string script = contents_of(fixture("nsight_systems.sql")) + changes;
    EXPECT_EQ(sqlite3_exec(database, script.c_str(), nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }

  json report_of(const std::string& file) { return json::parse(run("roofline trace --format json " + file).out); }
};

TEST_F(OtherProfilers, AnExportOfNsightSystemsGivesItsOpsAndItsTimeline) {
  export_database();
  const json report = report_of("run?.sqlite");
  const std::map<std::string, double> expected{
      {"kernel_count", 2},  {"kernel_time_us", 27},          {"span_us", 60},
      {"host_wait_us", 25}, {"exposed_communication_us", 7}, {"gemm_flops", 2 * 512 * 256 * 128}};
  for (const auto& [key, value] : expected) EXPECT_EQ(report.at(key), value) << key;
  EXPECT_EQ(report["device"], "a100-sxm-80gb");
  EXPECT_EQ(report["copies"][0]["name"], "Memcpy HtoD (Pageable -> Device)");
  EXPECT_THAT(report.dump(), Not(HasSubstr("secret")));
  EXPECT_EQ(json::parse(run("gzip -c run?.sqlite | roofline trace - --format json").out)["ops"], report["ops"]);
}

TEST_F(OtherProfilers, AnExportMayLackTablesButNotBeBroken) {
  export_database("DROP TABLE NVTX_EVENTS; DROP TABLE TARGET_INFO_GPU; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME;");
  const json report = report_of("run?.sqlite");
  EXPECT_EQ(report["no_op_time_us"], 20);
  EXPECT_TRUE(report["host_wait_us"].is_null());
  EXPECT_THAT(run("head -c 6000 run?.sqlite > cut.sqlite; roofline trace cut.sqlite").err,
              HasSubstr("cut.sqlite: cannot be read as SQLite"));
  export_database("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 0;");
  EXPECT_THAT(run("roofline trace run?.sqlite").err, HasSubstr("which are no times"));
  export_database("DROP TABLE StringIds;");
  EXPECT_THAT(run("roofline trace run?.sqlite").err, HasSubstr("no export of Nsight Systems"));
}

TEST_F(OtherProfilers, RocprofsTimestampsKeepEveryDigit) {
  const json report = report_of(fixture("kernel_trace.csv"));
  EXPECT_EQ(report["kernel_time_us"], 2.501);
  EXPECT_EQ(report["idle_time_us"], 1);
  EXPECT_EQ(report["classes"][0]["class"], "gemm");
  EXPECT_EQ(report["classes"][1]["class"], "norm");
}

TEST_F(OtherProfilers, ASummaryHasTotalsButNoVerdict) {
  const json report = report_of(fixture("kernel_sum.csv"));
  EXPECT_EQ(report["kernel_count"], 13);
  EXPECT_EQ(report["bottleneck"], "unknown");
  EXPECT_TRUE(report["span_us"].is_null());
  EXPECT_EQ(report["classes"][0]["class"], "attention");
  EXPECT_EQ(report["classes"][1]["class"], "experts");
  EXPECT_THAT(run("roofline trace " + fixture("kernel_sum.csv")).out, testing::StartsWith("The file has no timeline"));
}

TEST_F(OtherProfilers, ASecondTableIsNotReadByTheColumnsOfTheFirst) {
  const std::string first = "Total Time (ns),Instances,Name\n3000,3,a\n";
  std::ofstream(folder / "same.csv") << first << first;
  EXPECT_EQ(report_of("same.csv")["kernel_time_us"], 6);
  std::ofstream(folder / "other.csv") << first << "Instances,Total Time (ns),Name\n3,3000,b\n";
  EXPECT_THAT(run("roofline trace other.csv").err, HasSubstr("other.csv, line 3: a table with other columns"));
}

TEST_F(OtherProfilers, AFileThatWeDoNotReadIsNamedWithItsWayOut) {
  const Record cases{{"a.nsys-rep", "nsys export"}, {"a.ncu-rep", "ncu --import"}, {"a.xplane.pb", "xplane"}};
  for (const auto& [name, advice] : cases) {
    std::ofstream(folder / name) << "\1\2\3";
    for (const std::string command : {"roofline trace ", "roofline counters "})
      EXPECT_THAT(run(command + name).err, AllOf(HasSubstr(name), HasSubstr(advice)));
  }
}

using SharedProfiles = WithSharedData;

TEST_F(SharedProfiles, GiveTheirTotals) {
  for (const Record& row : parse_csv(contents_of(shared("samples/profiles/expected.csv")))) {
    if (row.at("file").starts_with("h800")) continue;  // it holds counters
    const Trace trace = *read_trace(shared("samples/profiles") / row.at("file"));
    EXPECT_EQ(trace.kernel_count, std::stod(row.at("kernel_count"))) << row.at("file");
    EXPECT_NEAR(in_us(trace.kernel_time), std::stod(row.at("kernel_time_us")), 1e-3) << row.at("file");
  }
}

TEST_F(SharedProfiles, GiveTheirTimelinesAndVerdicts) {
  const Record verdicts{{"a100_cuda_graphs_train.json.gz", "unknown"},
                        {"b200_vllm_moe.json.gz", "host"},
                        {"mi300_resnet_train.json.gz", "communication"},
                        {"mi300x_sglang.json.gz", "kernels"}};
  for (Record row : parse_csv(contents_of(shared("samples/profiles/timelines.csv")))) {
    const std::string file = row.extract("file").mapped();
    const auto path = shared(file.starts_with("mi300x") ? "samples/profiles" : "samples/traces") / file;
    const Report report = report_traces({*read_trace(path)})->report;
    for (const auto& [key, value] : row)
      EXPECT_NEAR(std::get<double>(report.value(key)), std::stod(value), 1) << file << key;
    if (!verdicts.contains(file)) continue;
    EXPECT_EQ(std::get<std::string>(report.value("bottleneck")), verdicts.at(file));
  }
}

}  // namespace roofline::test
