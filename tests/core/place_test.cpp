#include <cmath>

#include "support/support.hpp"

namespace roofline::test {

/// 100 TFLOP/s in bf16, 10 in fp32, 1e12 SFU results per second; 1, 4 and 10 TB/s; 10 MB of L2.
constexpr Device round_device() {
  Device device;
  device.id = "round";
  device.sms = 100;
  device.boost_clock = mhz(1000);
  device.sm.tensor[DType::bf16] = 1000;
  device.sm.sparse[DType::bf16] = 2000;
  device.sm.vector[DType::fp32] = 100;
  device.sm.sfu = 10;
  device.l1.bytes_per_cycle = 100;
  device.l2 = {Bytes(1e7), 40};
  device.dram.stated_bandwidth = gb_per_s(1000);
  return device;
}

constexpr Gemm cube_of_8192{.m = 8192, .n = 8192, .k = 8192};

TEST(Place, BelowTheRidgeMemoryBinds) {
  const Placement p = *place(round_device(), Custom{.flops = 5e10, .bytes = 1e9});
  EXPECT_EQ(p.bound, Bound::memory);
  EXPECT_DOUBLE_EQ(p.intensity->value(), 50);
  EXPECT_DOUBLE_EQ(p.ridge_point.value(), 100);
  EXPECT_DOUBLE_EQ(in_tflop_per_s(p.attainable), 50);
  EXPECT_DOUBLE_EQ(in_us(p.floor), 1000);
  EXPECT_DOUBLE_EQ(in_us(p.pipe_time[Pipe::tensor]), 500);
  EXPECT_DOUBLE_EQ(in_us(p.level_time[Level::l2]), 250);
  EXPECT_DOUBLE_EQ(in_us(p.level_time[Level::l1]), 100);
}

TEST(Place, TheSlowestPipeBinds) {
  Work work;
  work.flops[Pipe::tensor] = Flops(1e8);
  work.flops[Pipe::vector] = Flops(2e7);
  work.flops[Pipe::sfu] = Flops(3e6);
  const Placement p = *place(round_device(), work);
  EXPECT_EQ(p.bound, Bound::compute);
  EXPECT_DOUBLE_EQ(in_us(p.pipe_time[Pipe::vector]), 2);
  EXPECT_DOUBLE_EQ(in_us(p.floor), 3);
  EXPECT_FALSE(p.intensity);
}

TEST(Place, ProductsRunOnTheVectorUnitsWithoutTensorCoresForTheDType) {
  const Placement p = *place(round_device(), Gemm{.m = 1000, .n = 1000, .k = 1000, .dtype = DType::fp32});
  EXPECT_EQ(p.pipe_time[Pipe::tensor], Seconds());
  EXPECT_DOUBLE_EQ(in_us(p.floor), 200);
  const Gemm doubles{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp64};
  EXPECT_NEAR(in_tflop_per_s(place(devices::a100_sxm_80gb, doubles)->attainable), 19.5, 0.05);
}

TEST(Place, SparseProductsMeetTheSparseRoof) {
  EXPECT_DOUBLE_EQ(in_us(place(round_device(), Gemm{.m = 1000, .n = 1000, .k = 1000, .sparse = true})->floor), 10);
}

TEST(Place, WhatFitsInAWarmL2MovesAtItsSpeed) {
  const auto warm_us = [](double bytes) {
    return in_us(place(round_device(), Custom{.flops = 0, .bytes = bytes}, {.cache = Cache::warm})->floor);
  };
  EXPECT_DOUBLE_EQ(warm_us(8e6), 2);
  EXPECT_DOUBLE_EQ(warm_us(1e8), 90);
}

inline double percent_of_roof(const Device& device, double milliseconds) {
  return 100 * place(device, cube_of_8192, {.measured = ms(milliseconds)})->achieved->roof_share;
}

TEST(Place, DenseWorkMeetsTheDensePeak) {
  const Achieved achieved = *place(devices::h100_sxm, cube_of_8192, {.measured = ms(1.5)})->achieved;
  EXPECT_NEAR(in_tflop_per_s(achieved.flop_rate), 733.0, 0.05);
  EXPECT_NEAR(in_gb_per_s(achieved.bandwidth), 268.4, 0.05);
  EXPECT_NEAR(percent_of_roof(devices::h100_sxm, 1.5), 74.1, 0.05);
  EXPECT_NEAR(percent_of_roof(devices::a100_sxm_80gb, 4), 88.1, 0.05);
}

TEST(Place, TheH100VariantsDiffer) {
  EXPECT_NEAR(percent_of_roof(devices::h100_pcie, 2), 72.7, 0.05);
  EXPECT_NEAR(percent_of_roof(devices::h100_nvl, 2), 65.8, 0.05);
  EXPECT_NEAR(percent_of_roof(devices::h100_sxm, 2), 55.6, 0.05);
}

TEST(Place, ATimeThatBeatsTheRoofIsNotClamped) { EXPECT_NEAR(percent_of_roof(devices::h100_sxm, 0.75), 148.2, 0.05); }

TEST(Place, NothingIsDividedByZero) {
  const Placement empty = *place(devices::h100_sxm, Gemm{.m = 0, .n = 3, .k = 4}, {.measured = us(0)});
  EXPECT_EQ(empty.bound, Bound::none);
  EXPECT_EQ(empty.flops, Flops());
  EXPECT_EQ(empty.floor, Seconds());
  EXPECT_FALSE(empty.intensity);
  EXPECT_FALSE(empty.achieved);
  EXPECT_TRUE(std::isfinite(empty.ridge_point.value()));
}

TEST(Place, RefusesWhatTheDeviceCannotDo) {
  EXPECT_THAT(error_of(place(devices::t4, cube_of_8192)),
              AllOf(HasSubstr("t4 cannot compute in bf16"), HasSubstr("fp16")));
  EXPECT_EQ(place(devices::a100_sxm_80gb, Gemm{.m = 1, .n = 1, .k = 1, .dtype = DType::fp8}).error().code,
            ErrorCode::unsupported);
  EXPECT_THAT(error_of(place(devices::t4, Gemm{.m = 1, .n = 1, .k = 1, .sparse = true, .dtype = DType::fp16})),
              HasSubstr("2:4"));
  EXPECT_TRUE(place(devices::p40, Gemm{.m = 1, .n = 1, .k = 1, .weight_dtype = DType::fp4, .dtype = DType::fp32}));
}

TEST(Place, MovingDataNeedsNoArithmeticInItsDType) {
  EXPECT_DOUBLE_EQ(in_us(place(round_device(), Copy{.rows = 1000, .cols = 1000, .dtype = DType::fp8})->floor), 2);
}

TEST(Place, WorkOnAPipeOfUnknownRateIsNotEmpty) {
  Work work;
  work.flops[Pipe::sfu] = Flops(1e12);
  EXPECT_EQ(place(devices::mi300x, work)->bound, Bound::compute);
}

TEST(Place, RefusesADeviceOrATimeThatMakesNoSense) {
  Device broken = round_device();
  broken.boost_clock = mhz(NAN);
  EXPECT_EQ(place(broken, cube_of_8192).error().code, ErrorCode::invalid_device);
  EXPECT_THAT(error_of(place(Device{}, cube_of_8192)), HasSubstr("dram"));
  EXPECT_THAT(error_of(place(round_device(), cube_of_8192, {.measured = us(-1)})), HasSubstr("measured"));
  Device no_l2 = round_device();
  no_l2.l2 = {};
  EXPECT_THAT(error_of(place(no_l2, cube_of_8192, {.cache = Cache::warm})), HasSubstr("L2 bandwidth"));
}

}  // namespace roofline::test
