#include "support/support.hpp"

namespace roofline::test {

constexpr std::int64_t gigabyte = 1'000'000'000;

template <class Where>
double link_ms(const Where& where, const Op& op) {
  return in_ms(place(where, op)->link_time);
}

TEST(Collective, TheFloorIsWhatEachRankMustSend) {
  const Device& a100 = devices::a100_sxm_80gb;  // 300 GB/s each way
  EXPECT_EQ(place(a100, AllReduce{4, gigabyte})->bound, Bound::link);
  EXPECT_DOUBLE_EQ(link_ms(a100, AllReduce{4, gigabyte}), 5);
  EXPECT_DOUBLE_EQ(link_ms(a100, AllGather{4, gigabyte}), 2.5);
  EXPECT_DOUBLE_EQ(link_ms(a100, ReduceScatter{4, gigabyte}), 2.5);
  EXPECT_DOUBLE_EQ(link_ms(a100, AllToAll{4, gigabyte}), 2.5);
}

TEST(Collective, ASwitchThatSumsTakesEachBufferOnce) {
  EXPECT_DOUBLE_EQ(link_ms(devices::h100_sxm, AllReduce{8, 900'000'000}), 2);
}

TEST(Collective, AMeshUsesOneLinkForEachPeer) {
  EXPECT_DOUBLE_EQ(link_ms(devices::mi300x, AllGather{2, 128'000'000}), 1);  // half of it, at 64 GB/s
  EXPECT_DOUBLE_EQ(link_ms(devices::mi300x, AllGather{8, 512'000'000}), 1);  // seven eighths, at 448
}

TEST(Collective, WithoutALinkItTakesPcie) {
  EXPECT_NEAR(link_ms(devices::l40s, AllGather{2, 63'000'000}), 1, 0.001);
  EXPECT_GT(predict(devices::h100_pcie, AllGather{4, gigabyte})->time,
            5 * predict(devices::h100_pcie, AllGather{2, gigabyte})->time);
  EXPECT_THAT(error_of(place(devices::ascend_910b4, AllGather{2, 8})), HasSubstr("neither a link"));
}

TEST(Collective, BetweenNodes) {
  const Cluster cluster{devices::h100_sxm, {8, infiniband(200)}};    // 25 GB/s for each device
  EXPECT_DOUBLE_EQ(link_ms(cluster, AllReduce{32, gigabyte}), 7.5);  // 2 x 3/4 of an eighth
  EXPECT_DOUBLE_EQ(link_ms(cluster, AllToAll{32, gigabyte}), 30);    // 3/4 of it
  EXPECT_FALSE(predict(Cluster{devices::b200}, AllReduce{32, gigabyte})->calibrated);
  EXPECT_EQ(predict(cluster, AllReduce{32, gigabyte})->limiter, Limiter::link);
  EXPECT_GT(predict(Cluster{devices::h100_sxm, {8, roce(200)}}, AllReduce{32, 1024})->time,
            predict(cluster, AllReduce{32, 1024})->time);
  EXPECT_THAT(error_of(place(Cluster{devices::h100_sxm, {-1}}, AllReduce{2, 8})), HasSubstr("gpus_per_node"));
}

TEST(Collective, OneRankOrNoBytesIsEmpty) {
  EXPECT_EQ(place(devices::l4, AllReduce{1, gigabyte})->bound, Bound::none);
  EXPECT_EQ(predict(devices::l4, AllToAll{8, 0})->time, Seconds());
}

TEST(Collective, TheGradientOfAGatherIsAScatteredSum) {
  EXPECT_EQ(all_flops(AllGather{4, 800}), 0);
  EXPECT_EQ(all_flops(backward(AllGather{4, 800})), 300);
  EXPECT_EQ(bytes_of(AllGather{4, 800}), 1000);
}

}  // namespace roofline::test
