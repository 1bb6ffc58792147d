// The searches, against trying every choice.

#include <roofline/graph/partitioning.hpp>
#include <roofline/graph/treated.hpp>

#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

/// Calls `use` with every way to give each of the `free` positions one of `options`.
template <class Use>
void for_every_choice(std::size_t size, const std::vector<std::size_t>& free, std::size_t options, const Use& use) {
  std::vector<std::size_t> choices(size);
  for (bool has_wrapped = false; !has_wrapped;) {
    use(choices);
    has_wrapped =
        std::ranges::all_of(free, [&](std::size_t i) { return (choices[i] = (choices[i] + 1) % options) == 0; });
  }
}

/// The peak and the time of every plan.
inline std::vector<std::pair<Bytes, Seconds>> every_plan(const Device& device, const Graph& graph, bool may_offload) {
  detail::Flow flow = detail::flow_of(graph);
  EXPECT_FALSE(detail::price(flow, graph, detail::Predictor(device, {})));
  const detail::TrainingStep step(graph, flow, detail::copy_rate(device, nullptr));
  std::vector<std::size_t> activations;
  for (std::size_t tensor = 0; tensor < graph.tensors.size(); ++tensor) {
    if (step.is_activation(tensor)) activations.push_back(tensor);
  }
  std::vector<std::pair<Bytes, Seconds>> plans;
  for_every_choice(graph.tensors.size(), activations, may_offload ? 3 : 2,
                   [&](const std::vector<std::size_t>& choices) {
                     const detail::TreatedFlow treated(step, choices);
                     plans.emplace_back(detail::peak_of(treated.flow).bytes, detail::schedule_of(treated.flow).time);
                   });
  return plans;
}

TEST(FitInMemory, IsWithinFivePercentOfTheBestPlan) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const bool may_offload = seed % 2 == 1;
    const Graph step = *with_backward(random_forward(seed, may_offload ? 7 : 11, 32768));
    const auto plans = every_plan(devices::a100_sxm_80gb, step, may_offload);
    const Bytes least = std::ranges::min(plans).first;
    for (const double share : {0.0, 0.5}) {
      const Bytes budget = least + share * (plans.front().first - least);
      Seconds best = us(1e12);
      for (const auto& [peak, time] : plans) best = peak <= budget ? std::min(best, time) : best;
      const Result<MemoryPlan> plan = fit_in_memory(devices::a100_sxm_80gb, step, budget, {.may_offload = may_offload});
      ASSERT_TRUE(plan) << seed << ": " << error_of(plan);
      EXPECT_LE(plan->peak, budget);
      EXPECT_LE(plan->time / best, 1.05) << seed;
    }
  }
}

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

TEST(PartitionGraph, IsWithinFivePercentOfTheBestPlacement) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Graph forward = random_forward(seed, 8, 32768);
    const Graph graph = seed % 2 == 0 ? forward : *with_backward(forward);
    std::vector<Device> gpus{devices::h100_sxm, seed % 4 < 2 ? devices::h100_sxm : devices::a100_sxm_80gb};
    if (seed % 2 == 1) gpus[0].dram.size = 0.8 * peak_memory(graph)->bytes;
    const std::int64_t micro_batches = seed < 4 ? 8 : 1;
    const detail::PlacedGraph placed(gpus, graph, *detail::times_on_each(gpus, graph, {}),
                                     static_cast<double>(micro_batches));
    std::vector<std::size_t> nodes(forward.nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    Seconds best = us(1e12);
    for_every_choice(graph.nodes.size(), nodes, gpus.size(), [&](const std::vector<std::size_t>& choices) {
      const Partition tried = placed.evaluate(choices);
      if (tried.peaks[0] <= gpus[0].dram.size) best = std::min(best, tried.time);
    });
    const Partition found = *partition_graph(gpus, graph, {.micro_batches = micro_batches});
    EXPECT_LE(found.peaks[0], gpus[0].dram.size);
    EXPECT_LE(found.time / best, 1.05) << seed;
  }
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

}  // namespace roofline::test
