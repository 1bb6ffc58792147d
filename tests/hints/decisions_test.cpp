#include <random>

#include "support/support.hpp"

namespace roofline::test {

TEST(ChooseDevice, TransfersCanOutweighAFasterDevice) {
  const std::vector<Device> gpus{devices::l4, devices::h100_sxm};
  const std::vector<Op> small{Gemm{256, 4096, 4096}};
  EXPECT_EQ(choose_device(gpus, small)->at(0).device, 1U);
  const std::vector<DeviceChoice> choices = *choose_device(gpus, small, {.in = gb(1), .home = 0});
  EXPECT_EQ(choices[0].device, 0U);
  EXPECT_EQ(choices[0].transfer_time, Seconds());
  EXPECT_NEAR(in_ms(choices[1].transfer_time), 1e3 / (0.85 * 31.5), 0.1);  // the L4's PCIe 4
}

TEST(ChooseDevice, NoCopyIsPricedOverAnUnknownLink) {
  Device unlinked = devices::l4;
  unlinked.pcie_generation = 0;
  const std::vector<DeviceChoice> choices =
      *choose_device({devices::h100_sxm, unlinked}, {Relu{8, 8}}, {.in = gb(1), .home = 0});
  ASSERT_EQ(choices.size(), 1U);
  EXPECT_EQ(choices[0].device, 0U);
}

TEST(ChooseDevice, DevicesThatCannotRunTheOpsAreLeftOut) {
  const std::vector<Op> fp8{Gemm{.m = 8, .n = 8, .k = 8, .dtype = DType::fp8}};
  EXPECT_EQ(choose_device({devices::a40, devices::l4}, fp8)->size(), 1U);
  EXPECT_THAT(error_of(choose_device({devices::a40}, fp8)), HasSubstr("fp8"));
  EXPECT_THAT(error_of(choose_device({devices::l4}, {Relu{1 << 20, 1 << 14}})), HasSubstr("too little memory"));
  EXPECT_FALSE(choose_device({}, fp8));
}

TEST(ChooseTreatment, KeepsWhatFitsAndOtherwiseTakesTheCheaperWay) {
  const auto treatment = [](const Activation& activation, Bytes free) {
    return choose_treatment(devices::h100_sxm, activation, free)->treatment;
  };
  const Activation cheap{mib(128), {Gelu{8192, 8192}}};
  EXPECT_EQ(treatment(cheap, mib(128)), Treatment::keep);
  EXPECT_EQ(treatment(cheap, mib(127)), Treatment::recompute);
  EXPECT_EQ(treatment({mib(128), {Gelu{8192, 8192}}, ms(10)}, {}), Treatment::offload);  // both copies take 5 ms
  EXPECT_EQ(treatment({mib(128), {Gemm{8192, 8192, 1 << 17}}}, {}), Treatment::offload);
  EXPECT_EQ(treatment({mib(128)}, {}), Treatment::offload);
}

TEST(LawsOfSearches, TheChoiceOfRecomputationEqualsABruteForce) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<Activation> activations;
    std::vector<double> costs;
    double total = 0;
    for (int i = 0; i < 10; ++i) {
      const Op producer = Relu{1 + static_cast<std::int64_t>(random() % 9000), 4096};
      activations.push_back({Bytes(static_cast<double>(1 + random() % 1000)), {producer}});
      costs.push_back(in_us(predict(devices::l4, producer)->time));
      total += activations.back().size.value();
    }
    const double budget = std::floor(total * trial / 59);
    double least = 1e99;
    for (unsigned subset = 0; subset < 1024; ++subset) {
      double kept = total;
      double cost = 0;
      for (unsigned i = 0; i < 10; ++i) {
        kept -= (subset >> i & 1U) * activations[i].size.value();
        cost += (subset >> i & 1U) * costs[i];
      }
      if (kept <= budget) least = std::min(least, cost);
    }
    const Recomputation chosen = *choose_recomputation(devices::l4, activations, Bytes(budget));
    EXPECT_LE(chosen.kept.value(), budget);
    EXPECT_NEAR(in_us(chosen.time), least, 1e-6);
  }
}

TEST(ChooseRecomputation, WhatHasNoProducersIsKept) {
  const std::vector<Activation> activations{{mib(8)}, {mib(4), {Relu{1, 1}}}};
  EXPECT_THAT(choose_recomputation(devices::l4, activations, mib(8))->recompute, ElementsAre(1));
  EXPECT_THAT(error_of(choose_recomputation(devices::l4, activations, mib(7))),
              HasSubstr("8388608 bytes that cannot be recomputed"));
}

}  // namespace roofline::test
