#include "support/support.hpp"

namespace roofline::test {

inline std::string resolve(std::string_view name) {
  const auto device = find_device(name);
  return device ? device->id.c_str() : "refused";
}

TEST(Catalog, EveryEntryIsWholeAndFoundByBothItsNames) {
  EXPECT_EQ(catalog().size(), 86U);
  for (const Device* device : catalog()) {
    EXPECT_EQ(resolve(device->id), device->id.view());
    // The driver does not tell a card with 8 GB from its sibling with 16.
    const std::string_view id = device->id.view();
    EXPECT_EQ(resolve(device->name), id.substr(0, id.rfind("-8gb")));
    EXPECT_FALSE(device->source.empty()) << device->id;
    for (const std::string_view text :
         {device->source.view(), device->estimated.view(), device->third_party.view(), device->note.view()}) {
      EXPECT_FALSE(text.ends_with("...")) << text;
    }
    EXPECT_GT(bandwidth(*device, Level::l2), bandwidth(*device, Level::dram)) << device->id;
  }
}

TEST(Catalog, NamesResolveAsPeopleWriteThem) {
  const std::map<std::string, std::string> expected{{"RTX 4090", "rtx-4090"},
                                                    {"rtx4090", "rtx-4090"},
                                                    {"4090", "rtx-4090"},
                                                    {"l40s", "l40s"},
                                                    {"L40S", "l40s"},
                                                    {"NVIDIA H100 80GB HBM3", "h100-sxm"},
                                                    {"h100", "h100-sxm"},
                                                    {"H100 SXM5 80 GB", "h100-sxm"},
                                                    {"h100_pcie", "h100-pcie"},
                                                    {"NVIDIA A100", "a100-sxm-80gb"},
                                                    {"A100 40GB", "a100-sxm-40gb"},
                                                    {"a100 pcie 40g", "a100-pcie-40gb"},
                                                    {"NVIDIA B300 SXM6 AC", "b300"},
                                                    {"NVIDIA H20", "h20"},
                                                    {"NVIDIA H200", "h200-sxm"},
                                                    {"910B", "ascend-910b"},
                                                    {"Ascend 910B3", "ascend-910b3"},
                                                    {"AMD Instinct MI300X VF", "mi300x"},
                                                    {"AMD Instinct MI355X VF", "mi355x"},
                                                    {"RTX 2080 Ti", "rtx-2080-ti"},
                                                    {"DGX Spark", "gb10"},
                                                    {"h800", "h800"},
                                                    {"H800 80GB", "h800"},
                                                    {"H800 PCIe", "h800-pcie"},
                                                    {"RTX 3060 12GB", "rtx-3060"},
                                                    {"RTX 4060 8GB", "rtx-4060"},
                                                    {"4060 Ti 8 GB", "rtx-4060-ti-8gb"},
                                                    {"RTX 5060 Ti 16GB", "rtx-5060-ti"},
                                                    {"RTX PRO 6000 Server", "rtx-pro-6000-server"}};
  for (const auto& [name, id] : expected) EXPECT_EQ(resolve(name), id) << name;
}

TEST(Catalog, ANearNameIsNeverSubstituted) {
  for (const char* name :
       {"NVIDIA L2", "A10M", "H800 NVL", "RTX 3080 12GB", "RTX 4070 Ti", "RTX 3060 Ti", "RTX 3060 8GB", "RTX 5060",
        "NVIDIA GeForce RTX 4060 Laptop GPU", "NVIDIA GeForce RTX 3070 Ti Laptop GPU", "GB100", "RTX 3090 Ti",
        "RTX 6000", "Tesla V100S-PCIE-32GB", "MI300", "h10", "NVIDIA", ""}) {
    EXPECT_EQ(resolve(name), "refused") << name;
  }
}

TEST(Catalog, LaterEntriesHaveTheirDatasheetsPeaksAndBandwidths) {
  const std::map<std::string, std::pair<double, double>> published{
      {"L40", {181, 864}},         {"L20", {119.5, 864}},
      {"A30", {165, 933}},         {"A10G", {70, 600}},
      {"V100 16GB", {125, 900}},   {"GH200", {990, 4000}},
      {"H200 NVL", {835, 4800}},   {"H20-3e", {148, 4800}},
      {"RTX 4090 D", {147, 1008}}, {"RTX 5070", {61.7, 672}},
      {"RTX 5080", {112.6, 960}},  {"MI210", {181, 1638}},
      {"MI250", {362.1, 3277}},    {"MI325X", {1307, 6000}},
      {"MI350X", {2310, 8192}},    {"Intel Max 1550", {839, 3277}},
      {"MI250X", {383, 3277}},     {"AMD Instinct MI250X", {191.5, 1638}},
      {"MI300A", {980.6, 5300}},   {"H800 PCIe", {756.5, 2040}},
      {"RTX 3070 Ti", {43.5, 608}}};
  for (const auto& [name, figures] : published) {
    const Device device = *find_device(name);
    EXPECT_NEAR(in_tflop_per_s(peak(device, DType::fp16)) / figures.first, 1, 0.015) << name;
    EXPECT_NEAR(in_gb_per_s(bandwidth(device, Level::dram)) / figures.second, 1, 0.01) << name;
  }
}

TEST(Catalog, SmallerDevicesHaveTheirPublishedVectorPeaksAndBandwidths) {
  const std::map<std::string, std::pair<double, double>> published{
      {"gb10", {29.71, 273}},       {"rtx-3060", {12.74, 360}},       {"rtx-3070-ti", {21.75, 608}},
      {"rtx-4060", {15.11, 272}},   {"rtx-4060-ti", {22.06, 288}},    {"rtx-4060-ti-8gb", {22.06, 288}},
      {"rtx-5060-ti", {23.7, 448}}, {"rtx-5060-ti-8gb", {23.7, 448}}, {"rtx-5070-ti", {43.94, 896}}};
  for (const auto& [id, figures] : published) {
    const Device device = *find_device(id);
    EXPECT_NEAR(in_tflop_per_s(peak(device, DType::fp32)) / figures.first, 1, 0.002) << id;
    EXPECT_NEAR(in_gb_per_s(bandwidth(device, Level::dram)) / figures.second, 1, 0.002) << id;
  }
}

TEST(Catalog, AdvertisedTopsAreTwiceTheDenseRateOfTheNarrowType) {
  const auto tops = [](const Device& device, DType dtype) { return 2 * in_tflop_per_s(peak(device, dtype)); };
  EXPECT_NEAR(tops(devices::rtx_4060, DType::int8), 242, 1);
  EXPECT_NEAR(tops(devices::rtx_4060_ti, DType::int8), 353, 1);
  EXPECT_NEAR(tops(devices::rtx_5060_ti, DType::fp4), 759, 1);
  EXPECT_NEAR(tops(devices::rtx_5070_ti, DType::fp4), 1406, 1);
  EXPECT_NEAR(tops(devices::gb10, DType::fp4), 1000, 50);  // advertised as "1 PFLOP"
}

TEST(Catalog, TheGb10IsOfTheFamilyOfTheRtxCards) {
  EXPECT_EQ(devices::gb10.compute_capability.view(), "12.1");
  EXPECT_EQ(devices::gb10.sm.limits.warps, 48);
  EXPECT_EQ(detail::architecture_of(devices::gb10).name, detail::architecture_of(devices::rtx_5090).name);
}

TEST(Catalog, MemoryIsWhatTheDriverReports) {
  EXPECT_EQ(devices::l4.dram.size, mib(23'034));
  EXPECT_EQ(devices::a10g.dram.size, mib(23'028));
  std::vector<std::string> by_label;
  for (const Device* device : catalog()) {
    const bool is_estimated = device->estimated.view().find("dram_gib") != std::string_view::npos;
    if (is_estimated && (device->vendor == "NVIDIA" || device->vendor == "AMD"))
      by_label.emplace_back(device->id.view());
  }
  EXPECT_THAT(by_label, ElementsAre("quadro-rtx-6000", "mi300a"));
}

TEST(Catalog, BoardsWithTheSameMemoryHaveTheSameSize) {
  const std::vector<std::vector<std::string>> families{
      {"l40s", "l40", "l20"},
      {"a10g", "a10"},
      {"h100-sxm", "h800"},
      {"h100-pcie", "h800-pcie"},
      {"rtx-5080", "rtx-5070-ti"},
      {"gh200", "h20"},
      {"a100-sxm-80gb", "a100-pcie-80gb", "a800-sxm-80gb", "a800-pcie-80gb"},
      {"a100-sxm-40gb", "a100-pcie-40gb"},
      {"v100-sxm2-32gb", "v100-pcie-32gb"},
      {"rtx-4090", "rtx-4090-d"},
      {"rtx-pro-6000", "rtx-pro-6000-server"},
      {"mi210", "mi250-die", "mi250x-die"},
      {"mi350x", "mi355x"}};
  for (const auto& family : families) {
    for (const std::string& id : family) EXPECT_EQ(find_device(id)->dram.size, find_device(family[0])->dram.size) << id;
  }
}

TEST(Catalog, ARefusalSuggestsNames) {
  EXPECT_THAT(error_of(find_device("NVIDIA L40G")), AllOf(HasSubstr("'NVIDIA L40G'"), HasSubstr("l40s")));
  EXPECT_THAT(error_of(find_device("h100-smx")), HasSubstr("h100-sxm"));
  EXPECT_EQ(find_device(std::string(5000, 'x')).error().code, ErrorCode::unknown_device);
}

TEST(Catalog, AnOpenVariantIsPointedOut) {
  Warnings warnings;
  EXPECT_EQ(load_device("NVIDIA H100 80GB HBM3", warnings.sink())->id.view(), "h100-sxm");
  EXPECT_THAT(warnings.all, IsEmpty());
  EXPECT_EQ(load_device("NVIDIA H100", warnings.sink())->id.view(), "h100-sxm");
  EXPECT_THAT(warnings.all, ElementsAre(AllOf(HasSubstr("using h100-sxm"), HasSubstr("h100-pcie"))));
}

TEST(Catalog, ADriversNameForTwoSizesLeavesTheVariantOpen) {
  Warnings warnings;
  EXPECT_EQ(load_device("rtx-4060-ti", warnings.sink())->id.view(), "rtx-4060-ti");
  EXPECT_EQ(load_device("RTX 4060 Ti 8GB", warnings.sink())->id.view(), "rtx-4060-ti-8gb");
  EXPECT_THAT(warnings.all, IsEmpty());
  EXPECT_EQ(load_device("NVIDIA GeForce RTX 4060 Ti", warnings.sink())->id.view(), "rtx-4060-ti");
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("could also be rtx-4060-ti-8gb")));
}

}  // namespace roofline::test
