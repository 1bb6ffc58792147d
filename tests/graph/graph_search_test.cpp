// The searches, against trying every choice.

#include <roofline/search/pacing.hpp>
#include <set>

#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

/// Calls `use` with every way to give each of `size` positions one of `options`.
template <class Use>
void for_every_choice(std::size_t size, std::size_t options, const Use& use) {
  std::vector<std::size_t> choices(size);
  for (bool has_wrapped = false; !has_wrapped;) {
    use(choices);
    has_wrapped = std::ranges::all_of(choices, [&](std::size_t& choice) {
      choice = (choice + 1) % options;
      return choice == 0;
    });
  }
}

/// Every choice of treatments for a step.
class EveryTreatment {
 public:
  EveryTreatment(const Device& device, const Graph& graph, bool may_offload) {
    const PredictOptions options;
    const detail::Hardware<> hardware(device, options);
    const detail::TrainingStep<> step(graph, *hardware.priced(graph), hardware);
    rate_ = step.copy_rate;
    std::set<detail::Treatments> seen;
    for_every_choice(step.activations.size(), may_offload ? 3 : 2, [&](const std::vector<std::size_t>& choices) {
      detail::Treatments treatments(graph.tensors.size());
      for (std::size_t i = 0; i < choices.size(); ++i)
        treatments[step.activations[i]] = static_cast<Treatment>(choices[i]);
      const detail::Demand<> demand(step, treatments);
      if (!seen.insert(demand.treatments).second) return;
      flows_.push_back(detail::TreatedFlow<>(step, demand).flow);
      least_peak = std::min(least_peak, detail::HeldMemory<>(flows_.back()).peak());
    });
  }

  [[nodiscard]] Seconds least_time(Bytes budget) const {
    Seconds least = us(1e12);
    for (const detail::Flow<>& flow : flows_) {
      const detail::HeldMemory<> use(flow);
      if (use.peak() > budget) continue;
      const detail::Pacing<> pacing(flow, use, detail::schedule_of(flow), rate_, budget);
      least = std::min(least, detail::schedule_of(pacing.paced()).time);
    }
    return least;
  }

  Bytes least_peak = gb(1e9);

 private:
  std::vector<detail::Flow<>> flows_;
  Bandwidth rate_;
};

TEST(LawsOfPlans, FittingIsWithinFivePercentOfTheBestPlan) {
  const Device& device = devices::a100_sxm_80gb;
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    const bool may_offload = seed % 2 == 1;
    const std::size_t ops = may_offload ? 7 : 11;
    Graph step = *with_backward(seed % 3 == 0 ? random_forward(seed, static_cast<int>(ops), 32768)
                                              : RandomGraph(seed, ops).graph);
    if (seed % 4 >= 2) step = best_hints(device, step)->graph;
    const EveryTreatment every(device, step, may_offload);
    for (const double share : {0.0, 0.3, 0.7}) {
      const Bytes budget = every.least_peak + share * (peak_memory(step)->bytes - every.least_peak);
      const Result<MemoryPlan> plan = fit_in_memory(device, step, budget, {.may_offload = may_offload});
      EXPECT_TRUE(plan && plan->peak <= budget) << seed << ", " << share << ": " << error_of(plan);
      EXPECT_LE(plan ? plan->time / every.least_time(budget) : 1, 1.05) << seed << ", " << share;
    }
  }
}

TEST(LawsOfPlans, TheBestStepIsWithinFivePercentOfTheBestHintsWithTheBestTreatments) {
  const Device& device = devices::a100_sxm_80gb;
  for (unsigned seed = 0; seed < seeds(6); ++seed) {
    const Graph step = *with_backward(RandomGraph(seed, 6).graph);
    std::vector<Hint> found = *hints(device, step);
    std::erase_if(found, [](const Hint& hint) { return hint.changes_results; });
    const Bytes budget = (0.75 + 0.05 * (seed % 6)) * peak_memory(step)->bytes;
    Seconds best = us(1e12);
    for_every_choice(found.size(), 2, [&](const std::vector<std::size_t>& choices) {
      std::vector<Hint> taken;
      for (std::size_t i = 0; i < found.size(); ++i) taken.insert(taken.end(), choices[i], found[i]);
      const Result<Graph> hinted = with_hints(step, taken);
      if (hinted) best = std::min(best, EveryTreatment(device, *hinted, false).least_time(budget));
    });
    const Result<StepPlan> plan = best_step(device, step, {.budget = budget, .may_offload = false});
    EXPECT_LE((plan ? plan->time : us(1e12)) / best, 1.05) << seed;
  }
}

inline bool keeps_collectives_with_their_inputs(const Graph& forward, const std::vector<std::size_t>& devices) {
  std::map<Graph::Id, std::size_t> homes;
  for (Graph::Id id = 0; id < forward.nodes.size(); ++id) {
    const Graph::Node& node = forward.nodes[id];
    const auto home = homes.find(node.reads.front());
    if (node.stream == Graph::Stream::communication && home != homes.end() && home->second != devices[id]) return false;
    homes[node.writes.front()] = devices[id];
  }
  return true;
}

TEST(LawsOfPlans, APartitionIsWithinFivePercentOfTheBestPlacement) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    const std::size_t count = seed % 3 == 0 ? 3 : 2;
    const Graph forward = RandomGraph(seed, count == 3 ? 7 : 10).graph;
    Graph graph = seed % 2 == 0 ? forward : *with_backward(forward);
    std::vector<Device> gpus(count, devices::h100_sxm);
    if (seed % 4 >= 2) gpus[1] = devices::a100_sxm_80gb;
    if (seed % 2 == 1) gpus[0].dram.size = 0.8 * peak_memory(graph)->bytes;
    const std::int64_t micro_batches = seed % 8 < 4 ? 8 : 1;
    const Partition found = *partition_graph(gpus, graph, {.micro_batches = micro_batches, .may_recompute = false});

    graph.micro_batches = micro_batches;
    Seconds best = us(1e12);
    for_every_choice(forward.nodes.size(), count, [&](const std::vector<std::size_t>& choices) {
      for (Graph::Id id = 0; id < graph.nodes.size(); ++id)
        graph.nodes[id].device = choices[graph.nodes[id].forward.value_or(id)];
      if (!keeps_collectives_with_their_inputs(forward, choices)) return;
      if (peak_memory(graph)->devices[0] <= gpus[0].dram.size) best = std::min(best, schedule(gpus, graph)->time);
    });
    EXPECT_LE(found.peaks[0], gpus[0].dram.size);
    EXPECT_LE(found.time / best, 1.05) << seed;
  }
}

}  // namespace roofline::test
