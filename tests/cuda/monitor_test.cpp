#include "scripted.hpp"

namespace roofline::test {

class Monitoring : public Scripted {
 protected:
  /// The first GPU of each sample. A change follows each sample but the last.
  std::vector<nlohmann::json> watch(const std::vector<std::function<void()>>& changes) {
    std::vector<nlohmann::json> seen;
    const auto take = [&](const Report& sample) {
      seen.push_back(as_json(sample)["gpus"][0]);
      if (seen.size() <= changes.size()) changes[seen.size() - 1]();
      return seen.size() <= changes.size();
    };
    EXPECT_EQ(*monitor(take, ms(100), options.gpu), std::ssize(changes) + 1);
    return seen;
  }
};

TEST_F(Monitoring, TheBusiestUnitNamesTheRoof) {
  be_an_h100();
  script.gpm_percent = {{2, 95}, {5, 10}, {10, 80}};
  const auto seen = watch({[&] { script.gpm_percent[12] = 90; },
                           [&] {
                             script.gpm_percent = {{2, 50}, {10, 9}};
                           },
                           [&] { script.gpm_percent[2] = 1; }});
  EXPECT_NEAR(seen[0]["dram_gb_per_s"], 0.8 * 3352, 1);
  const std::map<std::string, double> sensors{{"sm_share", 0.95},
                                              {"watts", 250.5},
                                              {"celsius", 61},
                                              {"fan_share", 0.4},
                                              {"sm_mhz", 1410},
                                              {"pcie_replays", 2},
                                              {"xid_errors", 0},
                                              {"memory_used_bytes", 4096},
                                              {"memory_bytes", 85'018'279'936}};
  for (const auto& [key, value] : sensors) EXPECT_EQ(seen[0][key], value) << key;
  EXPECT_THAT((std::vector<std::string>{seen[0]["bound"], seen[1]["bound"], seen[2]["bound"], seen[3]["bound"]}),
              ElementsAre("memory", "compute", "latency", "idle"));
  EXPECT_EQ(fake::state().calls, 0) << "it touches neither CUDA nor CUPTI";
}

TEST_F(Monitoring, SurvivesALostPermissionAndALostGpu) {
  script.gpm_percent = {{2, 95}, {5, 70}, {10, 20}};
  const auto seen = watch({[&] {
                             script.failing_calls = {{"nvmlGpmSampleGet", 4}};
                           },
                           [&] { script.failing_calls = {}; }, [] {},
                           [&] {
                             script.xids = {79};
                             script.is_lost = true;
                           }});
  EXPECT_TRUE(seen[1]["tensor_share"].is_null());
  EXPECT_EQ(seen[1]["celsius"], 61);
  EXPECT_EQ(seen[3]["bound"], "compute");
  EXPECT_EQ(seen[4]["up"], 0);
  EXPECT_EQ(seen[4]["last_xid"], 79);
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("permission"), HasSubstr("does not answer")));
}

TEST_F(Monitoring, AnOlderGpuSaysWhatItCannotReport) {
  const auto seen = watch({[] {}});
  EXPECT_TRUE(seen[1]["bound"].is_null());
  EXPECT_TRUE(seen[1]["dram_share"].is_null());
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("from Hopper on")));
}

TEST_F(Monitoring, TheCommandWritesOneStreamInEachFormat) {
  const std::string command = "FAKE_GPU_IS_HOPPER=1 roofline monitor --interval 0.1 ";
  EXPECT_THAT(run(command + "--count 1").out, testing::StartsWith("GPU 0 is memory-bound."));
  ASSERT_EQ(run(command + "--count 2 --format csv -o log.csv").exit_code, 0);
  const std::vector<Record> rows = parse_csv(contents_of(folder / "log.csv"));
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[1].at("dram_share"), "0.8");
  const std::vector<std::string> lines = lines_of(run(command + "--format json | head -2").out);
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(nlohmann::json::parse(lines[1])["bound"], "memory");
  EXPECT_EQ(run("roofline monitor --interval 0").exit_code, 2);
  EXPECT_EQ(run("roofline monitor --gpu 5").exit_code, 3);
}

}  // namespace roofline::test
