#include "support/support.hpp"

namespace roofline::test {

inline Result<Device> device_from(const std::string& json) {
  std::istringstream in(json);
  return read_device({in, "mine.json"});
}

TEST(DeviceFile, AWholeDevice) {
  const Device device = *device_from(R"({"sms": 100, "boost_mhz": 1000, "vector_ops_per_cycle": {"fp32": 100},
      "tensor_ops_per_cycle": {"bf16": 1000}, "dram_bus_bits": 4096, "dram_pin_gbit_per_s": 2})");
  EXPECT_EQ(device.id.view(), "mine");
  EXPECT_EQ(peak(device, DType::bf16), tflop_per_s(100));
  EXPECT_EQ(bandwidth(device, Level::dram), gb_per_s(1024));
}

TEST(DeviceFile, StatedPeaksStillFollowTheClock) {
  Device device =
      *device_from(R"({"sms": 10, "boost_mhz": 1000, "peak_tflops": {"fp32": 5, "bf16": 80}, "dram_gb_per_s": 900})");
  EXPECT_DOUBLE_EQ(in_tflop_per_s(peak(device, DType::bf16, Pipe::tensor)), 80);
  EXPECT_EQ(bandwidth(device, Level::dram), gb_per_s(900));
  device.boost_clock = mhz(500);
  EXPECT_DOUBLE_EQ(in_tflop_per_s(peak(device, DType::fp32)), 2.5);
}

TEST(DeviceFile, OverridesOfACatalogEntry) {
  const Device device = *device_from(R"({"base": "H100 SXM", "sms": 66, "dram_gb_per_s": 1000, "l2_bytes_per_cycle": 30,
      "tensor_ops_per_cycle": {"fp8": 4096}})");
  EXPECT_NEAR(in_tflop_per_s(peak(device, DType::bf16)), 494.7, 0.05);
  EXPECT_NEAR(in_tflop_per_s(sparse_peak(device, DType::fp8)), 989.4, 0.05);
  EXPECT_EQ(bandwidth(device, Level::dram), gb_per_s(1000));
  EXPECT_EQ(device.source.view(), "mine.json, based on h100-sxm");
  EXPECT_THAT(device.estimated.c_str(), AllOf(HasSubstr("l2_latency_cycles"), Not(HasSubstr("l2_bytes_per_cycle"))));
}

TEST(DeviceFile, EveryCatalogEntryReadsBackFromItsReport) {
  for (const Device* device : catalog()) {
    const std::string written = to_string(*report_devices({*device}), {Format::json});
    const auto read = device_from(written);
    ASSERT_TRUE(read) << error_of(read);
    EXPECT_EQ(to_string(*report_devices({*read})), to_string(*report_devices({*device})));
  }
}

TEST(DeviceFile, OverridesWithoutEffectArePointedOut) {
  for (const char* json : {R"({"base": "h100-sxm", "boost_mhz": 2500})", R"({"base": "l4", "tensor_mhz": 2500})",
                           R"({"base": "ascend-910b", "dram_bus_bits": 2048})"}) {
    Warnings warnings;
    std::istringstream in(json);
    EXPECT_TRUE(read_device({in, "mine.json"}, warnings.sink()));
    EXPECT_EQ(warnings.all.size(), 1U) << json;
  }
  EXPECT_THAT(error_of(device_from(R"({"base": "p40", "peak_tflops": {"fp16": 0.18}})")), HasSubstr("wider types"));
}

TEST(DeviceFile, OwnEstimatesAddToThoseOfTheBase) {
  EXPECT_THAT(device_from(R"({"base": "l4", "estimated": "watts"})")->estimated.c_str(),
              AllOf(HasSubstr("watts"), HasSubstr("l2_bytes_per_cycle")));
  EXPECT_THAT(error_of(device_from(R"({"base": "l4", "estimated": "wats"})")), HasSubstr("'wats'"));
}

TEST(DeviceFile, ErrorsNameTheKey) {
  const auto error = [](const std::string& keys) { return error_of(device_from("{\"base\": \"l4\",\n" + keys + "}")); };
  EXPECT_EQ(error(R"("boost_mhz": 1.4)"), "mine.json, line 2: boost_mhz: '1.4' is not between 10 and 100000");
  EXPECT_THAT(error(R"("bost_mhz": 1400)"), HasSubstr("did you mean 'boost_mhz'"));
  EXPECT_THAT(error(R"("sms": 0)"), HasSubstr("sms is required"));
  EXPECT_THAT(error(R"("sms": [1])"), HasSubstr("sms: '[1]'"));
  EXPECT_THAT(error(R"("vector_ops_per_cycle": {"fp31": 1})"), HasSubstr("vector_ops_per_cycle.fp31"));
  EXPECT_THAT(error(R"("id": ")" + std::string(64, 'x') + "\""), HasSubstr("longer than 63"));
  EXPECT_THAT(error(R"("dram_pin_gbit_per_s": 10, "dram_gb_per_s": 999)"), HasSubstr("give 240"));
  EXPECT_THAT(error(R"("tensor_ops_per_cycle": {"bf16": 1024}, "peak_tflops": {"bf16": 242})"),
              HasSubstr("peak_tflops.bf16"));
  EXPECT_THAT(error_of(device_from(R"({"base": "l41"})")), HasSubstr("base: unknown device 'l41'"));
  EXPECT_THAT(error_of(device_from(R"({"sms": 1, "boost_mhz": 1000, "peak_tflops": {"fp32": 1}})")),
              HasSubstr("dram_gb_per_s"));
  EXPECT_THAT(error_of(device_from("[]")), HasSubstr("one JSON object"));
}

}  // namespace roofline::test
