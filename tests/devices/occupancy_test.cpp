#include "support/shell.hpp"

namespace roofline::test {

// 72 registers take 2,304 for each warp, so a scheduler's 16,384 hold 7 warps, and the SM 28: three blocks of 8.
static_assert(occupancy(devices::h100_sxm, {.threads = 256, .registers = 65})->blocks_per_sm == 3);

TEST(Occupancy, OfACdnaChipFollowsItsRegisterTable) {
  for (const auto& [registers, waves_per_simd] : {std::pair{64, 8}, {72, 7}, {96, 5}, {128, 4}, {168, 3}, {512, 1}})
    EXPECT_EQ(occupancy(devices::mi300x, {64, registers})->blocks_per_sm, 4 * waves_per_simd);
}

TEST(Occupancy, NeedsALaunchAndADeviceThatAreKnown) {
  EXPECT_THAT(error_of(occupancy(devices::l4, {})), HasSubstr("threads"));
  EXPECT_THAT(error_of(occupancy(devices::l4, {32, 256})), HasSubstr("registers"));
  EXPECT_THAT(error_of(occupancy(*find_device("ascend-910b"), {32})), HasSubstr("not known"));
  Device from_an_old_file = devices::l4;
  from_an_old_file.sm.limits = {};
  EXPECT_EQ(occupancy(from_an_old_file, {32})->blocks_per_sm, 24);
}

using OccupancyCommand = Shell;

TEST_F(OccupancyCommand, NamesTheLimiterAndWhatWouldLiftIt) {
  const std::string command = "roofline occupancy -d a100-sxm-80gb --threads 128 --registers 32 --shared-bytes ";
  const auto result = nlohmann::json::parse(run(command + "49152 --blocks 486 --format json").out);
  EXPECT_EQ(result["blocks_per_sm"], 3);
  EXPECT_EQ(result["occupancy"], 12.0 / 64);
  EXPECT_EQ(result["limiter"], "shared_memory");
  EXPECT_EQ(result["waves"], 1.5);
  EXPECT_THAT(run(command + "49152").out, HasSubstr("40960 shared bytes"));  // 164 KiB / 4, less the driver's 1 KiB
  EXPECT_THAT(run(command + "200000").out, testing::StartsWith("The kernel cannot be launched"));
}

TEST_F(OccupancyCommand, TheSpecSheetShowsEachPeaksFactors) {
  EXPECT_THAT(run("roofline devices b200").out,
              AllOf(HasSubstr("(148 x 1856 MHz x 8192)"), HasSubstr("TOP/s"), HasSubstr("8 TB/s"), HasSubstr("7.992")));
}

}  // namespace roofline::test
