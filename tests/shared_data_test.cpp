#include <roofline/fit.hpp>
#include <set>

#include "support.hpp"

namespace roofline::test {

using SharedData = WithSharedData;

TEST_F(SharedData, TheCatalogIsWithinTwoPercentOfThePublishedFigures) {
  std::set<std::string> explained;
  for (Record& miss : parse_csv(contents_of(shared("devices/check-misses.csv"))))
    explained.insert(miss["id"] + miss["column"]);
  const Record our_key{{"fp64", "fp64"},
                       {"fp64_tensor", "fp64_tensor"},
                       {"fp32", "fp32"},
                       {"tf32", "tf32"},
                       {"fp16_tensor", "fp16"},
                       {"fp16_tensor_acc16", "fp16_acc16"},
                       {"bf16_tensor", "bf16"},
                       {"fp8", "fp8"},
                       {"int8", "int8"},
                       {"fp4", "fp4"},
                       {"mem_bw_gbs", "dram_gb_per_s"}};
  int compared = 0;
  for (Record& product : parse_csv(contents_of(shared("devices/devices.csv")))) {
    const Device device = *find_device(product["driver_name"]);
    EXPECT_EQ(device.id.view(), product["id"]);
    auto ours = as_json(*report_devices({device}))["devices"][0];
    ours["peak_tflops"]["dram_gb_per_s"] = ours["dram_gb_per_s"];
    for (const auto& [column, key] : our_key) {
      if (product[column].empty() || explained.contains(product["id"] + column)) continue;
      EXPECT_NEAR(ours["peak_tflops"][key].get<double>() / std::stod(product[column]), 1, 0.02)
          << product["id"] << " " << column;
      ++compared;
    }
  }
  EXPECT_GE(compared, 347);
}

TEST_F(SharedData, AlmostNoTimingBeatsItsFloor) {
  for (const char* file : {"measurements/gemm.csv", "measurements/attention.csv", "measurements/rowwise.csv"}) {
    const std::vector<OpRow> rows = *read_ops(shared(file));
    ASSERT_GT(rows.size(), 10'000U);
    std::map<std::string, Device> by_name;
    double faster = 0;
    for (const OpRow& row : rows) {
      if (!by_name.contains(row.device)) by_name[row.device] = *find_device(row.device);
      const Device& device = by_name[row.device];
      if (place(device, row.op, row.conditions)->floor <= *row.conditions.measured) continue;
      ++faster;
      // Each one is labelled cold, but is small enough to have stayed in L2.
      EXPECT_LT(work(row.op)->bytes[Level::dram], device.l2.size) << row.origin;
      EXPECT_LE(place(device, row.op, {.cache = Cache::warm})->floor, *row.conditions.measured) << row.origin;
    }
    EXPECT_LE(faster / static_cast<double>(rows.size()), 0.005) << file;
  }
}

TEST_F(SharedData, NoCollectiveBeatsItsFloor) {
  const std::vector<OpRow> rows = *read_ops(shared("measurements/collective.csv"));
  ASSERT_GT(rows.size(), 900U);
  for (const OpRow& row : rows)
    EXPECT_LE(place(*find_device(row.device), row.op)->floor, *row.conditions.measured) << row.origin;
}

/// The limits are the published errors, rounded up.
inline void expect_no_worse(const nlohmann::json& family) {
  const std::map<std::string, std::pair<double, double>> limits{{"gemm", {0.080, 0.082}},
                                                                {"prefill", {0.071, 0.070}},
                                                                {"decode", {0.068, 0.056}},
                                                                {"rowwise", {0.056, 0.145}},
                                                                {"collective", {0.081, 0.066}}};
  SCOPED_TRACE(family.dump());
  EXPECT_LE(family["after_error"], limits.at(family["family"]).first);
  EXPECT_LE(family["new_device_error"], limits.at(family["family"]).second);
  EXPECT_NEAR(family["in_range"], 0.8, 0.02);
}

TEST_F(SharedData, TheBuiltInConstantsAreTheFitOfTheTimingsAndItsErrorHasNotGrown) {
#ifndef NDEBUG
  GTEST_SKIP() << "takes too long without optimisation";
#endif
  // The command fits, as this program's own copy of the models is not optimised.
  const std::string output = testing::TempDir() + "roofline-fit-" + std::to_string(getpid());
  std::string command =
      "'" ROOFLINE_CLI "' calibrate --from-scratch --format json -o '" + output + ".json' >'" + output + "'";
  std::vector<OpRow> rows;
  for (const char* file : {"measurements/gemm.csv", "measurements/attention.csv", "measurements/rowwise.csv",
                           "measurements/collective.csv"}) {
    command += " '" + shared(file).string() + "'";
    for (const OpRow& row : *read_ops(shared(file))) rows.push_back(row);
  }
  ASSERT_EQ(std::system(command.c_str()), 0);
  const Calibration calibration = *read_calibration(output + ".json");
  const auto families = nlohmann::json::parse(contents_of(output))["families"];
  for (const std::string& file : {output, output + ".json"}) std::filesystem::remove(file);
  ASSERT_EQ(families.size(), 5U);
  for (const auto& family : families) expect_no_worse(family);

  // Another libm can lead the fit to slightly different constants, so compare what they predict.
  double difference = 0;
  double compared = 0;
  for (std::size_t i = 0; i < rows.size(); i += 10, ++compared) {
    const Device device = *find_device(rows[i].device);
    const Seconds built_in = predict(device, rows[i].op, rows[i].conditions)->time;
    difference += std::abs(predict(device, rows[i].op, rows[i].conditions, calibration)->time / built_in - 1);
  }
  EXPECT_LT(difference / compared, 0.005);
}

}  // namespace roofline::test
