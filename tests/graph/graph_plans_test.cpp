// Plans for steps of which something is known.

#include <set>

#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

TEST(FitInMemory, ThePlansGraphHasItsTimeAndPeak) {
  const Graph step = *with_backward(llama_forward(40, 16384));
  const Bytes budget = 0.4 * peak_memory(step)->bytes;
  for (const bool may_offload : {false, true}) {
    const MemoryPlan plan = *fit_in_memory(devices::h100_sxm, step, budget, {.may_offload = may_offload});
    EXPECT_LE(peak_memory(plan.graph)->bytes, budget);
    EXPECT_NEAR(schedule(devices::h100_sxm, plan.graph)->time / plan.time, 1, 1e-9);
    // Repeating the whole forward pass would add a third.
    EXPECT_LT(plan.time / schedule(devices::h100_sxm, step)->time, 1.33);
    EXPECT_EQ(std::ranges::count(plan.treatments, Treatment::offload) > 0, may_offload);
  }
}

TEST(FitInMemory, KeepsAllThatFitsAndRefusesWhatCannot) {
  const Graph step = *with_backward(random_forward(1, 4, 4096));
  EXPECT_THAT(fit_in_memory(devices::h100_sxm, step, gb(80))->treatments, testing::Each(Treatment::keep));
  EXPECT_THAT(error_of(fit_in_memory(devices::h100_sxm, step, Bytes(1000))), HasSubstr("over the budget"));
}

TEST(FitInMemory, TheLeastPeakInARefusalCanBeHad) {
  const Graph step = *with_backward(llama_forward(8, 8192));
  const std::string refusal = error_of(fit_in_memory(devices::h100_sxm, step, gb(1)));
  const Bytes least(std::stod(refusal.substr(refusal.find("reaches is ") + 11)));
  EXPECT_EQ(fit_in_memory(devices::h100_sxm, step, least)->peak, least);
}

TEST(FitInMemory, AHintedStepFitsNoWorseThanThePlainOneAndPaysForEachRepeat) {
  const Graph plain = *with_backward(llama_forward(32, 8192));
  const HintSet hinted = *best_hints(devices::h100_sxm, plain);
  for (const double budget : {45.0, 40.0, 30.0}) {
    const MemoryPlan plan = *fit_in_memory(devices::h100_sxm, hinted.graph, gib(budget), {.may_offload = false});
    EXPECT_LE(plan.time, fit_in_memory(devices::h100_sxm, plain, gib(budget), {.may_offload = false})->time);
    const Schedule timed = *schedule(devices::h100_sxm, plan.graph);
    for (Graph::Id id = 0; id < plan.graph.nodes.size(); ++id) {
      const Graph::Node& node = plan.graph.nodes[id];
      if (node.pass != Graph::Pass::recompute) continue;
      EXPECT_GE(timed.ends[id] - timed.starts[id], place(devices::h100_sxm, node.listed.op)->floor);
      EXPECT_GT(bytes_of(node.listed.op), plan.graph.tensors[node.writes.front()].size.value());
    }
  }
}

TEST(FitInMemory, OffloadingIsTakenOnlyWhereItHelps) {
  const Graph step = *with_backward(llama_forward(32, 4096));
  EXPECT_LT(fit_in_memory(devices::h100_sxm, step, gib(27))->time,
            fit_in_memory(devices::h100_sxm, step, gib(27), {.may_offload = false})->time);
  Device slow_link = devices::h100_sxm;
  slow_link.pcie_generation = 3;
  // 5 GB cross PCIe 3 in 0.4 s, longer than the whole step, so most of them must be recomputed.
  EXPECT_LT(fit_in_memory(slow_link, step, gib(27))->time, 1.03 * schedule(slow_link, step)->time);
}

TEST(FitInMemory, ARepeatUsesTheWeightsThatZeroGathersForTheBackwardPass) {
  const Graph step = *with_data_parallel(*with_backward(llama_forward(8, 8192)), {.ranks = 8, .zero = 3});
  const MemoryPlan plan =
      *fit_in_memory(devices::h100_sxm, step, 0.45 * peak_memory(step)->bytes, {.may_offload = false});
  const auto repeats = [&](std::string_view kind) {
    return std::ranges::count_if(plan.graph.nodes, [&](const Graph::Node& node) {
      return node.pass == Graph::Pass::recompute && node.listed.op.kind() == kind;
    });
  };
  EXPECT_GT(repeats("gemm"), 8);
  EXPECT_LT(repeats("all_gather"), repeats("gemm"));
}

TEST(FitInMemory, ARepeatReadsSlicesOfGatheredWeights) {
  Graph g;
  g.repeat(8, g.input("x", mib(64), true), [&](Graph::Id x) {
    const Graph::Id both = g.resident("gate and up", mib(16), true);
    const Graph::Id gate = g.add("gate", Gemm{16384, 2048, 2048}, {x, g.slice("first", both, mib(8))});
    return g.add("swiglu", SwiGlu{16384, 2048},
                 {gate, g.add("up", Gemm{16384, 2048, 2048}, {x, g.slice("second", both, mib(8))})});
  });
  const Graph step = *with_data_parallel(*with_backward(g), {8, 3});
  EXPECT_EQ(error_of(fit_in_memory(devices::h100_sxm, step, 0.7 * peak_memory(step)->bytes, {.may_offload = false})),
            "(no error)");
}

TEST(BestStep, AMeasuredOpNeedsNoPrediction) {
  Graph g;
  g.add("product", Gemm{.m = 64, .n = 64, .k = 64, .dtype = DType::fp4}, {g.input("x", kib(2))}, {.measured = us(7)});
  EXPECT_EQ(best_step(devices::h100_sxm, g)->time, us(7));
}

TEST(BestStep, ItFusesWhatItHasPaddedAndNamesTheCallersOps) {
  Graph g;
  const Graph::Id up = g.add("up", Gemm{16384, 3073, 768}, {g.input("x", mib(24))});
  const Graph::Id gelu = g.add("gelu", Gelu{16384, 3073}, {up});
  const StepPlan plan = *best_step(devices::h100_sxm, g);
  ASSERT_EQ(plan.hints.size(), 2U);
  EXPECT_EQ(plan.hints[0].kind, HintKind::pad);
  EXPECT_EQ(plan.hints[1].kernel, "gemm + gelu");
  EXPECT_THAT(plan.hints[1].ops, ElementsAre(0, 1));
  EXPECT_EQ(plan.hints[1].origins.at(0).id, up);
  EXPECT_EQ(plan.hints[1].origins.at(1).id, gelu);
  EXPECT_LT(plan.time, best_hints(devices::h100_sxm, g)->time_after);
}

TEST(BestStep, ItTakesOnlyTheListedKernelsEvenInRepeats) {
  const Graph step = *with_backward(llama_forward(4, 8192, false));
  const std::vector<std::string> kernels{"silu+mul", "attention"};
  const StepPlan plan =
      *best_step(devices::h100_sxm, step, {.budget = gb(5), .may_offload = false, .kernels = kernels});
  std::set<std::pair<std::string, Graph::Pass>> fused;
  for (const Graph::Node& node : plan.graph.nodes) {
    if (!node.parts.empty()) fused.emplace(node.listed.name, node.pass);
  }
  EXPECT_THAT(fused, ElementsAre(std::pair("silu + mul", Graph::Pass::forward),
                                 std::pair("silu + mul", Graph::Pass::recompute)));
  EXPECT_THAT(best_step(devices::h100_sxm, step, {.kernels = std::vector<std::string>()})->hints, IsEmpty());
  EXPECT_THAT(error_of(best_step(devices::h100_sxm, step, {.kernels = std::vector<std::string>{"gemm + glu"}})),
              HasSubstr("\"glu\" is not a kind of op"));
}

TEST(BestStep, TheBudgetIsByDefaultTheDevicesMemory) {
  const Graph step = *with_backward(llama_forward(32, 4096));
  Device small = devices::h100_sxm;
  small.dram.size = gb(31);
  ASSERT_GT(peak_memory(step)->bytes, small.dram.size);
  EXPECT_LE(best_step(small, step)->peak, small.dram.size);
  EXPECT_THAT(error_of(best_step(small, step, {.budget = gb(1)})), HasSubstr("over the budget"));
  EXPECT_THAT(error_of(best_step(small, step, {.budget = gb(-1)})), HasSubstr("budget must be"));
}

TEST(BestStep, ItMovesACollectiveWhereThatHidesIt) {
  Graph g;
  const Graph::Id x = g.input("x", mib(32));
  const Graph::Id product = g.add("product", Gemm{4096, 4096, 4096}, {x}, {.measured = us(200)});
  const Graph::Id reduced = g.add("reduce", AllReduce{8, 1 << 25}, {x}, {.measured = us(150)});
  g.add("sum", Add{4096, 4096}, {product, reduced}, {.measured = us(40)});
  const StepPlan plan = *best_step(devices::h100_sxm, g);
  ASSERT_EQ(plan.hints.size(), 1U);
  EXPECT_EQ(plan.hints[0].kind, HintKind::overlap);
  EXPECT_EQ(plan.hints[0].origins.at(0).id, reduced);
  EXPECT_EQ(plan.hints[0].launch_before, 0U);
  EXPECT_NEAR(in_us(plan.hints[0].time_saved()), 150, 1e-6);
  EXPECT_NEAR(in_us(plan.time), 240, 1e-6);
}

TEST(PartitionGraph, APipelineOfEqualLayersHasEqualStages) {
  Graph g;
  Graph::Id x = g.input("x", Bytes(2 * 8 * 16));
  for (int layer = 0; layer < 12; ++layer) x = g.add("layer", Gelu{8, 16}, {x}, {.measured = us(10'000)});
  const Partition found = *partition_graph(std::vector<Device>(4, devices::h100_sxm), g, {.micro_batches = 16});
  for (std::size_t device = 0; device < 4; ++device) EXPECT_EQ(std::ranges::count(found.devices, device), 3);
  EXPECT_NEAR(in_us(found.time), (16 + 4 - 1) * 30'000, 100);  // GPipe's time, and three short transfers
}

TEST(PartitionGraph, RefusesWhatNoDeviceHasRoomFor) {
  Device small = devices::h100_sxm;
  small.dram.size = Bytes(1e6);
  EXPECT_THAT(error_of(partition_graph({small, small}, random_forward(1, 3, 4096))), HasSubstr("fits"));
}

TEST(ChooseDevice, ATrainingStepNeedsRoomForAllOfItsWeights) {
  const Gemm layer{512, 16384, 4096};  // 116 of them have 7.8 billion parameters
  const std::vector<ListedOp> step{{layer, "forward", 116}, {backward(layer), "backward", 116}};
  Device small = devices::h100_sxm;
  small.dram.size = Bytes(12.0 * 1024 * 1024 * 1024);
  const auto ranked = *choose_device({small, devices::a100_sxm_80gb}, step);
  ASSERT_EQ(ranked.size(), 1U);
  EXPECT_EQ(ranked[0].device, 1U);
}

TEST(PartitionGraph, OnOneDeviceItIsTheSchedule) {
  Graph g;
  g.repeat(16, g.input("x", mib(32)), [&](Graph::Id x) {
    g.add("beside", AllReduce{8, 1 << 25}, {x});
    return g.add("product", Gemm{4096, 4096, 4096}, {x});
  });
  const Partition found = *partition_graph({devices::h100_sxm}, g);
  EXPECT_EQ(found.time, schedule(devices::h100_sxm, g)->time);
  EXPECT_EQ(found.peaks[0], peak_memory(g)->bytes);
  EXPECT_LT(found.time, 16 * (predict(devices::h100_sxm, Gemm{4096, 4096, 4096})->time +
                              0.5 * predict(devices::h100_sxm, AllReduce{8, 1 << 25})->time));
}

TEST(PartitionGraph, WithLittleMemoryItKeepsLayersWholeAndRecomputes) {
  const Graph forward = llama_forward(32, 4096);
  const Graph step = *with_backward(forward);
  std::vector<Device> gpus(4, devices::a100_sxm_80gb);
  for (Device& gpu : gpus) gpu.dram.size = gib(13);
  const Partition found = *partition_graph(gpus, step, {.micro_batches = 8});
  const std::size_t layer = forward.nodes.size() / 32;
  for (Graph::Id node = 0; node < forward.nodes.size(); ++node)
    EXPECT_EQ(found.devices[node], found.devices[node / layer * layer]);
  EXPECT_TRUE(std::is_sorted(found.devices.begin(), found.devices.begin() + 32 * static_cast<std::ptrdiff_t>(layer)));
  EXPECT_THAT(found.peaks, testing::Each(AllOf(testing::Gt(gib(7)), testing::Le(gib(13)))));
  EXPECT_THAT(found.treatments, testing::Contains(Treatment::recompute));
  EXPECT_THAT(error_of(partition_graph(gpus, step, {.micro_batches = 8, .may_recompute = false})), HasSubstr("fits"));
}

/// Two ops with a weight of 32 MiB each, on devices that have room for one of them.
inline Partition in_two(std::vector<Device> devices, const Wiring& wiring = {}) {
  Graph g;
  g.repeat(2, g.input("x", mib(8)), [&](Graph::Id x) { return g.add("product", Gemm{1024, 4096, 4096}, {x}); });
  for (Device& device : devices) device.dram.size = std::min(device.dram.size, mib(60));
  return *partition_graph(devices, g, {{wiring}});
}

TEST(PartitionGraph, TransfersFollowTheWiring) {
  const std::vector<Device> gpus(2, devices::a100_sxm_80gb);
  // 85% of NVLink's 300 GB/s and of a 100 Gbit/s adapter, after 10 us, and 8 more for RoCE.
  EXPECT_NEAR(in_us(in_two(gpus).transfer_time), 10 + mib(8).value() / (0.85 * 300e3), 0.01);
  EXPECT_NEAR(in_us(in_two(gpus, {1, roce(100)}).transfer_time), 18 + mib(8).value() / (0.85 * 12.5e3), 0.01);
  // With the first GPU too small, the two stages go to the second node, which they share.
  std::vector<Device> four(4, devices::a100_sxm_80gb);
  four[0].dram.size = mib(1);
  EXPECT_THAT(in_two(four, {2, roce(100)}).devices, testing::UnorderedElementsAre(2, 3));
}

TEST(PartitionGraph, TheHostTakesWhatTheGpuHasNoRoomFor) {
  Device host;
  host.id = "cpu";
  host.category = "host";
  host.sms = 32;
  host.boost_clock = mhz(2500);
  host.sm.vector[DType::fp32] = 64;
  host.sm.vector[DType::bf16] = 128;
  host.dram.size = gib(512);
  host.dram.stated_bandwidth = gb_per_s(200);
  Graph g;
  const Graph::Id rows = g.add("embedding", Embedding{8192, 1024, 100'000'000}, {g.input("ids", kib(64))});
  g.add("product", Gemm{8192, 4096, 1024}, {rows});
  const Partition found = *partition_graph({devices::h100_sxm, host}, g, {{{.gpus_per_node = 1}}});
  EXPECT_THAT(found.devices, ElementsAre(1, 0));
  // 16 MiB over 85% of 16 lanes at 32 GT/s.
  EXPECT_NEAR(in_us(found.transfer_time), 10 + mib(16).value() / (0.85 * 64e3 * 128 / 130), 0.01);
}

TEST(PartitionGraph, LongBranchesRunSideBySide) {
  Graph g;
  const auto tower = [&](std::int64_t layers) {
    return g.repeat(layers, g.input("x", mib(32)), [&](Graph::Id x) {
      return g.add("gelu", Gelu{4096, 4096}, {g.add("product", Gemm{4096, 4096, 4096}, {x})});
    });
  };
  const Graph::Id first = tower(200);
  g.add("join", Add{4096, 4096}, {first, tower(190)});
  EXPECT_LT(partition_graph({devices::h100_sxm, devices::h100_sxm}, g)->time,
            0.52 * schedule(devices::h100_sxm, g)->time);
}

}  // namespace roofline::test
