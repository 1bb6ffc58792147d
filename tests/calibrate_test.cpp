#include <roofline/fit.hpp>

#include "shell.hpp"

namespace roofline::test {

/// An invented machine, whose law is not the model's: 9 us, plus the longer of half the peak and 60% of the bandwidth.
inline double invented_us(const Device& device, const Gemm& op) {
  const Placement p = *place(device, op);
  return 9 + std::max(in_us(p.pipe_time[Pipe::tensor]) / 0.5, in_us(p.level_time[Level::dram]) / 0.6);
}

inline std::vector<OpRow> invented_timings(const Device& device) {
  std::vector<OpRow> rows;
  for (const int m : {8, 64, 2048, 8192}) {
    for (const int n : {2048, 4096, 8192, 14336}) {
      for (const int k : {2048, 4096, 8192}) {
        const Gemm op{.m = m, .n = n, .k = k};
        rows.push_back({.op = op, .conditions = {.measured = us(invented_us(device, op))}});
      }
    }
  }
  return rows;
}

using Calibrate = Shell;

TEST_F(Calibrate, LearnsANewArchitectureAndLeavesTheOthers) {
  const Device& device = devices::mi300x;
  const Fit fit = *calibrate(invented_timings(device), {.place = {{device}}, .folds = 2});
  const auto errors = as_json(fit.report)["families"][0];
  EXPECT_GT(errors["error_before"], 0.15);
  EXPECT_LT(errors["error_after"], 0.06);

  const Gemm unseen{.m = 4096, .n = 6144, .k = 5120};
  const Prediction p = *predict(device, unseen, {}, fit.calibration);
  EXPECT_NEAR(in_us(p.time) / invented_us(device, unseen), 1, 0.08);
  EXPECT_TRUE(p.calibrated);
  EXPECT_FALSE(predict(device, backward(unseen), {}, fit.calibration)->calibrated);
  EXPECT_EQ(predict(devices::h100_sxm, unseen, {}, fit.calibration)->time, predict(devices::h100_sxm, unseen)->time);

  ASSERT_EQ(*write_calibration(fit.calibration, folder / "mine.json"), 1U);
  const Prediction reread = *predict(device, unseen, {}, *read_calibration(folder / "mine.json"));
  EXPECT_EQ(std::tuple(reread.time, reread.low, reread.high, reread.calibrated),
            std::tuple(p.time, p.low, p.high, true));
}

TEST_F(Calibrate, AnUnlistedArchitectureGoesByItsOwnName) {
  Device own = devices::ascend_910b;
  own.architecture = "my own, mark 2";
  const Fit fit = *calibrate(invented_timings(own), {.place = {{own}}, .folds = 2});
  EXPECT_TRUE(predict(own, Gemm{.m = 64, .n = 64, .k = 64}, {}, fit.calibration)->calibrated);
}

TEST_F(Calibrate, KeepsConstantsPhysicalWhateverTheTimings) {
  std::vector<OpRow> rows = invented_timings(devices::l4);
  rows.resize(6);
  for (OpRow& row : rows) row.conditions.measured = us(0.001);
  Warnings warnings;
  const Fit fit = *calibrate(rows, {.place = {{devices::l4}, warnings.sink()}});
  EXPECT_THAT(warnings.all, testing::Contains(HasSubstr("too few rows")));
  EXPECT_THAT(warnings.all, testing::Contains(HasSubstr("faster than the floor")));
  ASSERT_TRUE(write_calibration(fit.calibration, folder / "mine.json"));
  const auto constants = nlohmann::json::parse(contents_of(folder / "mine.json"))["calibration"][0]["constants"];
  EXPECT_LE(constants["peak_share"], 1);
  EXPECT_LE(constants["dram_share"], 1);
}

TEST_F(Calibrate, RefusesRowsThatItCannotUse) {
  EXPECT_THAT(error_of(calibrate({OpRow{Relu{.rows = 1, .cols = 1}}}, {.place = {{devices::l4}}})),
              HasSubstr("measured_us"));
  EXPECT_THAT(error_of(calibrate(invented_timings(devices::l4), {.place = {{devices::l4, devices::a40}}})),
              HasSubstr("one device"));
  EXPECT_THAT(error_of(calibrate(invented_timings(devices::l4), {.place = {{devices::l4}}, .folds = 1})),
              HasSubstr("folds"));
}

TEST_F(Calibrate, ADamagedFileIsRefusedWithTheCause) {
  run("printf 'op,rows,cols,measured_us\\nadd,4096,4096,500\\n' | roofline calibrate - -d l4 -o mine.json");
  const auto good = nlohmann::json::parse(contents_of(folder / "mine.json"));
  const auto error_with = [&](const char* path, const nlohmann::json& value) {
    nlohmann::json damaged = good;
    damaged[nlohmann::json::json_pointer(path)] = value;
    std::istringstream in(damaged.dump());
    return error_of(read_calibration({in, "mine.json"}));
  };
  EXPECT_THAT(error_with("/calibration/0/constants/dram_share", 7),
              HasSubstr("mine.json, line 1: dram_share: '7' is not between"));
  EXPECT_THAT(error_with("/calibration/0/constants/dram_shar", 1), HasSubstr("did you mean 'dram_share'"));
  EXPECT_THAT(error_with("/calibration/0/constants", nlohmann::json::object()), HasSubstr("is required"));
  EXPECT_THAT(error_with("/calibration/0/family", "fft"), HasSubstr("'fft'"));
  EXPECT_THAT(error_with("/calibration/1", good["calibration"][0]), HasSubstr("twice"));
  EXPECT_THAT(error_with("/schema", 2), HasSubstr("schema"));
  EXPECT_THAT(error_of(read_calibration(folder / "examples/capped_h100.json")), HasSubstr("roofline calibrate"));
}

}  // namespace roofline::test
