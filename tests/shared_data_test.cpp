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

}  // namespace roofline::test
