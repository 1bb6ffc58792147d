#include <numeric>
#include <set>

#include "support/support.hpp"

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
    const Device device =
        *find_device(product[product["id"] == "mi250x" ? "id" : "driver_name"]);  // that name is one die's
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

TEST_F(SharedData, TheBuiltInConstantsStillFitTheTimings) {
  // These are errors on the fitted rows, with a little room. docs/accuracy.md has those on rows that were held out.
  const std::map<std::string, double> limits{{"gemm", 0.08},
                                             {"collective", 0.075},
                                             {"kernels/gemm", 0.09},
                                             {"kernels/gemm_quantised", 0.1},
                                             {"kernels/attention", 0.125},
                                             {"kernels/mla", 0.115},
                                             {"kernels/moe", 0.14},
                                             {"kernels/conv", 0.25},
                                             {"kernels/rowwise", 0.1},
                                             {"kernels/collective", 0.09},
                                             {"kernels/wild_gemm", 0.19},
                                             {"kernels/wild_attention", 0.26},
                                             {"kernels/wild_conv", 0.24},
                                             {"kernels/wild_rowwise", 0.33}};
  for (const auto& [name, limit] : limits) {
    const std::vector<OpRow> rows = *read_ops(shared(("measurements/" + name + ".csv").c_str()));
    std::map<std::string, Device> by_name;
    double error = 0;
    double in_range = 0;
    for (const OpRow& row : rows) {
      if (!by_name.contains(row.device)) by_name[row.device] = *find_device(row.device);
      const Prediction p = *predict(Cluster{by_name[row.device], row.wiring}, row.op, row.conditions);
      error += std::abs(p.time / *row.conditions.measured - 1);
      in_range += p.low <= row.conditions.measured && row.conditions.measured <= p.high ? 1 : 0;
    }
    EXPECT_LE(error / static_cast<double>(rows.size()), limit) << name;
    EXPECT_GE(in_range / static_cast<double>(rows.size()), rows.size() > 100 ? 0.7 : 0.45) << name;
  }
}

/// As in scripts/fit.py: the first set of timings does not name its slow libraries.
inline KernelLibrary library_that_ran(const OpRow& row) {
  if (row.op.get_if<RmsNorm>() != nullptr) return KernelLibrary::sarathi;
  const auto* attention = row.op.get_if<Attention>();
  const bool decodes_ungrouped =
      attention != nullptr && attention->q_len == 1 && attention->kv_heads == attention->heads;
  const bool is_before_hopper = row.device.starts_with("a100") || row.device.starts_with("l40s");
  return decodes_ungrouped && is_before_hopper ? KernelLibrary::fa2 : KernelLibrary::usual;
}

TEST_F(SharedData, AttentionAndRowOpsOfTheFirstSetStillFit) {
  const std::map<std::string, double> limits{{"prefill", 0.071}, {"decode", 0.068}, {"rowwise", 0.056}};
  std::map<std::string, std::vector<double>> errors;
  std::map<std::string, Device> by_name;
  for (const char* file : {"measurements/attention.csv", "measurements/rowwise.csv"}) {
    std::vector<OpRow> rows = *read_ops(shared(file));
    for (OpRow& row : rows) {
      if (!by_name.contains(row.device)) by_name[row.device] = *find_device(row.device);
      row.conditions.library = library_that_ran(row);
      const Prediction p = *predict(by_name[row.device], row.op, row.conditions);
      const auto* attention = row.op.get_if<Attention>();
      const char* family = attention == nullptr ? "rowwise" : attention->q_len == 1 ? "decode" : "prefill";
      errors[family].push_back(std::abs(p.time / *row.conditions.measured - 1));
    }
  }
  ASSERT_EQ(errors.size(), limits.size());
  for (const auto& [family, each] : errors)
    EXPECT_LE(std::reduce(each.begin(), each.end()) / static_cast<double>(each.size()), limits.at(family)) << family;
}

TEST_F(SharedData, TheKnownInversionsAreGone) {
  const std::vector<OpRow> rows = *read_ops(shared("cases/inversions.csv"));
  for (std::size_t i = 0; i < rows.size(); i += 2) {
    const Device device = *find_device(rows[i].device);
    const double ratio = predicted_us(device, rows[i + 1].op) / predicted_us(device, rows[i].op);
    const double floor_ratio = place(device, rows[i + 1].op)->floor / place(device, rows[i].op)->floor;
    EXPECT_GE(ratio, 0.9 * std::min(floor_ratio, 1.0)) << rows[i].name;
    EXPECT_LE(ratio, 1.35 * std::max(floor_ratio, 1.0)) << rows[i].name;
  }
}

}  // namespace roofline::test
