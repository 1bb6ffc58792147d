#include "support/support.hpp"

namespace roofline::test {

inline double tflops(const Device& device, DType dtype, Pipe pipe) { return in_tflop_per_s(peak(device, dtype, pipe)); }
inline double dram_gb_per_s(const Device& device) { return in_gb_per_s(bandwidth(device, Level::dram)); }

TEST(Device, PeaksOfTheA100) {
  const Device& a100 = devices::a100_sxm_80gb;
  EXPECT_EQ(vector_cores(a100), 6912);
  EXPECT_EQ(tensor_cores(a100), 432);
  EXPECT_NEAR(tflops(a100, DType::fp32, Pipe::vector), 19.49, 0.005);
  EXPECT_NEAR(tflops(a100, DType::fp16, Pipe::tensor), 311.87, 0.005);
  EXPECT_NEAR(in_tflop_per_s(sparse_peak(a100, DType::fp16)), 624, 0.5);
}

TEST(Device, CoreCounts) {
  const auto cores = [](const Device& device) { return std::pair(vector_cores(device), tensor_cores(device)); };
  EXPECT_EQ(cores(devices::rtx_3090), std::pair(10496, 328));
  EXPECT_EQ(cores(devices::l40s), std::pair(18176, 568));
  EXPECT_EQ(cores(devices::h100_sxm), std::pair(16896, 528));
  EXPECT_EQ(cores(devices::rtx_5090), std::pair(21760, 680));
}

TEST(Device, DoublePrecisionFollowsNoFixedRatio) {
  EXPECT_NEAR(tflops(devices::a100_sxm_80gb, DType::fp64, Pipe::vector), 9.7, 0.05);
  EXPECT_NEAR(tflops(devices::rtx_3090, DType::fp64, Pipe::vector), 0.56, 0.005);
}

TEST(Device, TheH100HasTwoClocks) {
  EXPECT_NEAR(tflops(devices::h100_sxm, DType::fp64, Pipe::tensor), 66.9, 0.05);
  EXPECT_NEAR(tflops(devices::h100_sxm, DType::bf16, Pipe::tensor), 989.4, 0.05);
}

TEST(Device, SparsityDoesNotAlwaysDouble) {
  EXPECT_NEAR(in_tflop_per_s(sparse_peak(devices::b300, DType::fp4)), 18'000, 20);
  EXPECT_EQ(sparse_peak(devices::t4, DType::fp16), FlopRate());
}

TEST(Device, Bandwidths) {
  EXPECT_EQ(dram_gb_per_s(devices::rtx_4090), 1008);
  EXPECT_NEAR(dram_gb_per_s(devices::h100_sxm) / dram_gb_per_s(devices::l40s), 3.9, 0.05);
  EXPECT_EQ(dram_gb_per_s(devices::ascend_910b), 1600);
}

TEST(Device, OnePeerGetsAllOfASwitchAndASeventhOfAMesh) {
  const auto both_ways = [](const Device& device) {
    return std::pair(2 * in_gb_per_s(peer_bandwidth(device)), 2 * in_gb_per_s(device.link.per_direction));
  };
  EXPECT_EQ(both_ways(devices::a100_sxm_80gb), std::pair(600.0, 600.0));
  EXPECT_EQ(both_ways(devices::ascend_910b), std::pair(56.0, 392.0));
}

TEST(Device, PcieByGeneration) {
  EXPECT_NEAR(in_gb_per_s(pcie_bandwidth(devices::t4)), 15.75, 0.01);
  EXPECT_NEAR(in_gb_per_s(peer_bandwidth(devices::l40s)), 31.5, 0.05);
  EXPECT_NEAR(in_gb_per_s(pcie_bandwidth(devices::h100_sxm)), 63, 0.05);
  EXPECT_NEAR(in_gb_per_s(pcie_bandwidth(devices::b300)), 121, 0.5);
}

TEST(Device, ClockAndSmCountMoveTheRoofs) {
  Device capped = devices::h100_sxm;
  capped.boost_clock = mhz(915);
  EXPECT_NEAR(tflops(capped, DType::bf16, Pipe::tensor), 989.4 / 2, 0.05);
  capped.sms = 66;
  EXPECT_NEAR(tflops(capped, DType::bf16, Pipe::tensor), 989.4 / 4, 0.05);
  EXPECT_EQ(dram_gb_per_s(capped), dram_gb_per_s(devices::h100_sxm));
}

TEST(Device, SlowNativeHalfPrecisionFallsBackToSingle) {
  EXPECT_NEAR(in_tflop_per_s(peak(devices::p40, DType::fp16)), 11.76, 0.01);
}

}  // namespace roofline::test
