#include <roofline/fit.hpp>

#include "support/shell.hpp"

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
  const Device& device = devices::ascend_910b;
  const Fit fit = *calibrate(invented_timings(device), {.common = {{device}}, .folds = 2});
  const auto errors = as_json(fit.report)["families"][0];
  EXPECT_GT(errors["before_error"], 0.15);
  EXPECT_LT(errors["after_error"], 0.06);

  const Gemm unseen{.m = 4096, .n = 6144, .k = 5120};
  const Prediction p = *predict(device, unseen, {}, fit.calibration);
  EXPECT_NEAR(in_us(p.time) / invented_us(device, unseen), 1, 0.08);
  EXPECT_TRUE(p.calibrated);
  EXPECT_FALSE(predict(device, backward(unseen), {}, fit.calibration)->calibrated);
  EXPECT_EQ(predict(devices::h100_sxm, unseen, {}, fit.calibration)->time, predict(devices::h100_sxm, unseen)->time);

  EXPECT_EQ(predict(devices::mi355x, unseen, {}, fit.calibration)->time, predict(devices::mi355x, unseen)->time);

  ASSERT_TRUE(write_calibration(fit.calibration, folder / "mine.json"));
  EXPECT_EQ(nlohmann::json::parse(contents_of(folder / "mine.json"))["calibration"].size(), 1U);
  const Prediction reread = *predict(device, unseen, {}, *read_calibration(folder / "mine.json"));
  EXPECT_EQ(std::tuple(reread.time, reread.low, reread.high, reread.calibrated),
            std::tuple(p.time, p.low, p.high, true));
}

TEST_F(Calibrate, AnUnlistedArchitectureGoesByItsOwnName) {
  Device own = devices::ascend_910b;
  own.architecture = "my own, mark 2";
  const Fit fit = *calibrate(invented_timings(own), {.common = {{own}}, .folds = 2});
  EXPECT_TRUE(predict(own, Gemm{.m = 64, .n = 3072, .k = 3072}, {}, fit.calibration)->calibrated);
}

TEST_F(Calibrate, ACaseIsCalibratedOnlyNearTheSizesThatWereTimed) {
  const Device& device = devices::ascend_910b;
  std::vector<OpRow> thin = invented_timings(device);
  std::erase_if(thin, [](const OpRow& row) { return row.op.get_if<Gemm>()->m > 64; });
  const Fit fit = *calibrate(thin, {.common = {{device}}, .folds = 2});
  ASSERT_TRUE(write_calibration(fit.calibration, folder / "mine.json"));
  for (const Calibration& calibration : {fit.calibration, *read_calibration(folder / "mine.json")}) {
    const auto is_calibrated = [&](const Gemm& op) { return predict(device, op, {}, calibration)->calibrated; };
    EXPECT_TRUE(is_calibrated({32, 3072, 3072}));
    EXPECT_FALSE(is_calibrated({4096, 4096, 4096}));
    EXPECT_FALSE(is_calibrated({32, 64, 64}));
  }
}

TEST_F(Calibrate, AFewRowsCannotMakeALibraryMuchFasterThanTheUsualOne) {
  const Device& device = devices::ascend_910b;
  std::vector<OpRow> rows = invented_timings(device);
  for (const int n : {2048, 4096, 8192, 14336}) {
    const Gemm op{.m = 2048, .n = n, .k = 2048};
    rows.push_back({.op = op, .conditions = {.measured = place(device, op)->floor, .library = KernelLibrary::triton}});
  }
  const Calibration fitted = calibrate(rows, {.common = {{device}}, .folds = 2})->calibration;
  const Gemm large{8192, 8192, 8192};
  const Prediction named = *predict(device, large, {.library = KernelLibrary::triton}, fitted);
  EXPECT_GT(named.time / predict(device, large, {}, fitted)->time, 0.8);
  EXPECT_FALSE(named.calibrated);
}

TEST_F(Calibrate, ChangesOnlyTheCasesThatWereTimedAndKeepsEarlierFits) {
  const Device& h100 = devices::h100_sxm;
  const Gemm plain{.m = 16, .n = 14336, .k = 4096};
  Gemm quantised = plain;
  quantised.weight_dtype = DType::int4;
  const auto slower = [&](const Op& op) { return 1.5 * predict(h100, op)->time; };
  const auto fit_to = [&](const Op& op, const Calibration& start) {
    return calibrate({OpRow{.op = op, .conditions = {.measured = slower(op)}}},
                     {.common = {.devices = {h100}, .calibration = start}})
        ->calibration;
  };
  const Calibration both = fit_to(backward(plain), fit_to(quantised, {}));
  EXPECT_NEAR(predict(h100, quantised, {}, both)->time / slower(quantised), 1, 0.1);
  EXPECT_NEAR(predict(h100, backward(plain), {}, both)->time / slower(backward(plain)), 1, 0.1);
  EXPECT_FALSE(predict(h100, quantised, {}, both)->calibrated);  // one row is too few
  EXPECT_EQ(predict(h100, plain, {}, both)->time, predict(h100, plain)->time);
}

TEST_F(Calibrate, AHeldOutDeviceHasNoPartInItsOwnPrediction) {
  // Two devices of one architecture, timed in different dtypes; the second is three times too slow.
  std::vector<OpRow> rows;
  for (int i = 1; i <= 24; ++i) {
    const bool is_slow = i % 2 == 0;
    const Add op{.rows = 8192, .cols = std::int64_t{1024} * i, .dtype = is_slow ? DType::fp32 : DType::bf16};
    const Device& device = is_slow ? devices::h200_sxm : devices::h100_sxm;
    rows.push_back({.op = op,
                    .device = device.id.c_str(),
                    .conditions = {.measured = place(device, op)->floor * (is_slow ? 3.6 : 1.2)}});
  }
  const auto errors = as_json(calibrate(rows, {.from_scratch = true, .folds = 2})->report)["errors"];
  EXPECT_NEAR(errors[0]["new_device_error"], 2, 0.2);
  EXPECT_NEAR(errors[1]["new_device_error"], 2.0 / 3, 0.05);
}

TEST_F(Calibrate, KeepsConstantsPhysicalWhateverTheTimings) {
  std::vector<OpRow> rows = invented_timings(devices::l4);
  rows.resize(6);
  for (OpRow& row : rows) row.conditions.measured = us(0.001);
  Warnings warnings;
  const Fit fit = *calibrate(rows, {.common = {{devices::l4}, warnings.sink()}});
  EXPECT_THAT(warnings.all, testing::Contains(HasSubstr("too few rows")));
  EXPECT_THAT(warnings.all, testing::Contains(HasSubstr("faster than the floor")));
  EXPECT_THAT(warnings.all, testing::Contains(HasSubstr("the error goes from")));
  ASSERT_TRUE(write_calibration(fit.calibration, folder / "mine.json"));
  const auto constants = nlohmann::json::parse(contents_of(folder / "mine.json"))["calibration"][0]["constants"];
  EXPECT_LE(constants["peak_share"], 1);
  EXPECT_LE(constants["dram_share"], 1);
}

TEST_F(Calibrate, RefusesRowsThatItCannotUse) {
  EXPECT_THAT(error_of(calibrate({OpRow{Relu{.rows = 1, .cols = 1}}}, {.common = {{devices::l4}}})),
              HasSubstr("measured_us"));
  EXPECT_THAT(error_of(calibrate(invented_timings(devices::l4), {.common = {{devices::l4, devices::a40}}})),
              HasSubstr("one device"));
  EXPECT_THAT(error_of(calibrate(invented_timings(devices::l4), {.common = {{devices::l4}}, .folds = 1})),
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
