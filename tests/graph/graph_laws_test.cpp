// Laws that hold for every graph, tried on seeded random ones.

#include <set>

#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline constexpr const Device& a100 = devices::a100_sxm_80gb;

/// The FLOPs of the caller's ops and of their gradients, which no function may lose. Padding adds under 1% to them.
inline double useful_flops(const Graph& graph) {
  double flops = 0;
  for (const Graph::Node& node : graph.nodes)
    flops += node.pass == Graph::Pass::recompute ? 0 : matmul_flops(node.listed.op);
  return flops;
}

/// Each of the caller's ops that runs, with its pass.
inline std::multiset<std::pair<Graph::Id, Graph::Role>> passes_in(const Graph& graph) {
  std::multiset<std::pair<Graph::Id, Graph::Role>> passes;
  for (const Graph::Node& op : ops_of(graph)) {
    if (op.origin && (op.origin->role == Graph::Role::forward || op.origin->role == Graph::Role::backward))
      passes.emplace(op.origin->id, op.origin->role);
  }
  return passes;
}

/// Every tensor that a node reads was written by an earlier node, or was there before the step.
inline void expect_inputs_are_made(const Graph& graph, const Graph& forward) {
  std::vector<bool> is_there(graph.tensors.size());
  for (Graph::Id id = 0; id < graph.tensors.size(); ++id)
    is_there[id] = graph.tensors[id].resident || (id < forward.tensors.size() && graph.tensors[id].name == "x");
  for (const Graph::Node& node : graph.nodes) {
    for (Graph::Id read : node.reads) {
      while (!is_there[read] && graph.tensors[read].base && graph.tensors[read].alias != Graph::Alias::in_place)
        read = *graph.tensors[read].base;
      EXPECT_TRUE(is_there[read]) << node.listed.name << " reads " << graph.tensors[read].name;
    }
    for (const Graph::Id written : node.writes) is_there[written] = true;
  }
}

inline void expect_figures(const Graph& graph, Seconds time, Bytes peak) {
  EXPECT_EQ(schedule(a100, graph)->time, time);
  EXPECT_EQ(peak_memory(graph)->bytes, peak);
}

/// Applies one of the planners, with a budget below the graph's peak. If no plan fits, the graph stays as it is.
inline Graph planned(const Graph& graph, char planner, std::mt19937& random) {
  const Bytes budget = peak_memory(graph)->bytes * (0.7 + 0.03 * static_cast<double>(random() % 10));
  const auto refuses = [](const auto& plan) {
    EXPECT_TRUE(plan || plan.error().code == ErrorCode::unsupported) << error_of(plan);
    return !plan;
  };
  if (planner == 'h') {
    const HintSet set = *best_hints(a100, graph, {.may_change_results = true});
    expect_figures(graph, set.time_before, set.peak_before);
    expect_figures(set.graph, set.time_after, set.peak_after);
    expect_figures(*with_hints(graph, set.hints), set.time_after, set.peak_after);
    EXPECT_LE(set.time_after, set.time_before);
    return set.graph;
  }
  if (planner == 'f') {
    const Result<MemoryPlan> plan = fit_in_memory(a100, graph, budget, {.may_offload = random() % 2 == 0});
    if (refuses(plan)) return graph;
    expect_figures(plan->graph, plan->time, plan->peak);
    EXPECT_LE(plan->peak, budget);
    return plan->graph;
  }
  if (planner == 's') {
    const Result<StepPlan> plan = best_step(a100, graph, {.budget = budget});
    if (refuses(plan)) return graph;
    expect_figures(plan->graph, plan->time, plan->peak);
    EXPECT_LE(plan->peak, budget);
    return plan->graph;
  }
  std::vector<Device> gpus(2, a100);
  for (Device& gpu : gpus) gpu.dram.size = budget;
  const Result<Partition> plan = partition_graph(gpus, graph, {.micro_batches = random() % 2 == 0 ? 1 : 4});
  if (refuses(plan)) return graph;
  expect_figures(plan->graph, plan->time, std::ranges::max(plan->peaks));
  EXPECT_EQ(schedule(gpus, plan->graph)->time, plan->time);
  EXPECT_LE(std::ranges::max(plan->peaks), budget);
  return plan->graph;
}

TEST(LawsOfPlans, TheFunctionsComposeInAnyOrder) {
  for (unsigned seed = 0; seed < seeds(30); ++seed) {
    std::mt19937 random(seed);
    const Graph forward = RandomGraph(seed, 4 + seed % 12, seed % 5 == 0 ? DType::fp32 : DType::bf16).graph;
    // Backward, update and data parallelism, among hints, fitting, the best step and partitioning.
    std::string order = "budhhffsp";
    for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random() % (i + 1)]);
    std::swap(order[order.find('b')], order[order.find_first_of("bud")]);
    SCOPED_TRACE(std::to_string(seed) + " " + order);
    Graph graph = forward;
    for (const char function : order) {
      const Result<Graph> next = function == 'b'   ? with_backward(graph)
                                 : function == 'u' ? with_weight_update(graph)
                                 : function == 'd' ? with_data_parallel(graph, {8, static_cast<int>(seed % 4)})
                                                   : planned(graph, function, random);
      ASSERT_TRUE(next) << function << ": " << error_of(next);
      graph = *next;
    }
    const Graph plain = *with_backward(forward);
    EXPECT_EQ(passes_in(graph), passes_in(plain));
    EXPECT_GE(useful_flops(graph), useful_flops(plain));
    EXPECT_LE(useful_flops(graph), 1.01 * useful_flops(plain));
    expect_inputs_are_made(graph, forward);
  }
}

TEST(LawsOfPlans, NoHintSlowsTheStepAndEachSaysWhatItAddsToThePeak) {
  for (unsigned seed = 0; seed < seeds(20); ++seed) {
    const Graph forward = RandomGraph(seed, 14, seed % 5 == 0 ? DType::fp32 : DType::bf16).graph;
    Graph step = seed % 3 == 0 ? forward : *with_backward(forward);
    if (seed % 3 == 1) step = *with_data_parallel(step, {8, static_cast<int>(seed % 4)});
    if (seed % 6 == 2) step = partition_graph({a100, a100}, step, {.micro_batches = 4})->graph;
    if (seed % 10 == 5) step = best_hints(a100, step, {.may_change_results = true})->graph;
    const Seconds time = schedule(a100, step)->time;
    const std::vector<Hint> found = *hints(a100, step);
    for (const Hint& hint : found) {
      const Result<Graph> changed = with_hints(step, {hint});
      ASSERT_TRUE(changed) << seed << ", " << hint.change << ": " << error_of(changed);
      EXPECT_LE(schedule(a100, *changed)->time, time + us(0.001)) << seed << ", " << hint.change;
      EXPECT_EQ(hint.added_peak, peak_memory(*changed)->bytes - peak_memory(step)->bytes);
      EXPECT_EQ(hint.reason.find("raises the peak") != std::string::npos, hint.added_peak >= Bytes(5e5));
    }
  }
}

/// Infinite if there is no plan.
template <class Plan>
double us_of(const Result<Plan>& plan) {
  return plan ? in_us(plan->time) * (1 - 1e-9) : std::numeric_limits<double>::infinity();
}

/// `wider` had more choices than `narrower`.
template <class Wider, class Narrower>
bool is_no_slower(const Result<Wider>& wider, const Result<Narrower>& narrower, double allowance = 1) {
  return !narrower || (wider && in_us(wider->time) <= allowance * (1 + 1e-8) * in_us(narrower->time));
}

TEST(LawsOfPlans, MoreChoicesNeverGiveASlowerStep) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SCOPED_TRACE(seed);
    const Graph step = random_step(seed);
    const Bytes budget = peak_memory(step)->bytes * (0.55 + 0.07 * (seed % 7));
    const Result<MemoryPlan> recomputed = fit_in_memory(a100, step, budget, {.may_offload = false});
    const Result<MemoryPlan> offloaded = fit_in_memory(a100, step, budget);
    const Result<StepPlan> on_device = best_step(a100, step, {.budget = budget, .may_offload = false});
    const Result<StepPlan> best = best_step(a100, step, {.budget = budget});
    EXPECT_TRUE(is_no_slower(offloaded, recomputed));
    EXPECT_TRUE(is_no_slower(on_device, recomputed));
    EXPECT_TRUE(is_no_slower(best, offloaded));
    EXPECT_TRUE(is_no_slower(best, on_device));
    EXPECT_TRUE(is_no_slower(best, fit_in_memory(a100, best_hints(a100, step)->graph, budget)));
    EXPECT_TRUE(is_no_slower(best_step(a100, step, {.budget = budget, .may_change_results = true}), best));
    for (const std::vector<std::string>& kernels : {std::vector<std::string>(), {"gemm + gelu", "add + rmsnorm"}})
      EXPECT_TRUE(is_no_slower(best, best_step(a100, step, {.budget = budget, .kernels = kernels})));
    if (!offloaded) continue;
    const HintSet hinted_last = *best_hints(a100, offloaded->graph);
    EXPECT_TRUE(hinted_last.peak_after > budget || best->time <= (1 + 1e-8) * hinted_last.time_after);
  }
}

TEST(LawsOfPlans, MoreMemoryIsNeverSlowerByOverOnePercent) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    const Graph step = random_step(seed);
    const double none = std::numeric_limits<double>::infinity();
    std::array fastest{none, none, none};
    for (int percent = 45; percent <= 100; percent += 5) {
      const Bytes budget = peak_memory(step)->bytes * (percent / 100.0);
      const std::array times{us_of(fit_in_memory(a100, step, budget, {.may_offload = false})),
                             us_of(fit_in_memory(a100, step, budget)),
                             us_of(best_step(a100, step, {.budget = budget, .may_offload = seed % 2 == 0}))};
      for (std::size_t i = 0; i < times.size(); ++i) {
        EXPECT_LE(times[i], 1.01 * fastest[i]) << "seed " << seed << ", planner " << i << ", " << percent << "%";
        fastest[i] = std::min(fastest[i], times[i]);
      }
    }
  }
}

TEST(LawsOfPlans, MoreDevicesOrMemoryAreNeverSlowerByOverOnePercent) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SCOPED_TRACE(seed);
    const Graph step = random_step(seed);
    const PartitionOptions options{.micro_batches = seed % 2 == 0 ? 1 : 8};
    const auto gpus = [&](std::size_t count, double share) {
      std::vector<Device> all;
      for (std::size_t i = 0; i < count; ++i)
        all.emplace_back((i + seed) % 3 == 0 ? devices::h100_sxm : a100).dram.size = share * peak_memory(step)->bytes;
      return all;
    };
    double fastest = std::numeric_limits<double>::infinity();
    for (const std::size_t count : {1U, 2U, 3U, 5U, 10U}) {
      const double time = us_of(partition_graph(gpus(count, 0.7), step, options));
      EXPECT_LE(time, 1.01 * fastest) << count << " devices";
      fastest = std::min(fastest, time);
    }
    fastest = std::numeric_limits<double>::infinity();
    for (const double share : {0.4, 0.5, 0.6, 0.8, 1.2}) {
      const Result<Partition> plan = partition_graph(gpus(3, share), step, options);
      EXPECT_LE(us_of(plan), 1.01 * fastest) << share << " of the peak";
      fastest = std::min(fastest, us_of(plan));
      EXPECT_TRUE(is_no_slower(plan, partition_graph(gpus(3, share), step, {{}, options.micro_batches, false})));
    }
  }
}

TEST(LawsOfPlans, NothingRecursesOverTheDepth) {
  Graph g;
  const Graph::Id x = g.input("x", mib(2));
  const Graph::Id first = g.add("first", Gemm{1024, 1024, 1024}, {x});
  const Graph::Id sum = g.repeat(50'000, first, [&](Graph::Id y) {
    return g.in_place(g.add("sum", Add{.rows = 1024, .cols = 1024, .rhs_elements = 0}, {y}), y);
  });
  // The peak comes at the loss. Only the long sum is large enough to make room for it.
  const Graph::Id narrow = g.add("narrow", Gemm{1024, 8, 1024}, {sum});
  g.add("loss", CrossEntropy{1024, 16384}, {g.add("wide", Gemm{1024, 16384, 8}, {narrow})});
  const Graph step = *with_backward(g);
  const Bytes budget = peak_memory(step)->bytes - mib(1);
  const MemoryPlan plan = *fit_in_memory(a100, step, budget, {.may_offload = false});
  EXPECT_LE(plan.peak, budget);
  EXPECT_EQ(plan.treatments[sum], Treatment::recompute);
  EXPECT_LE(best_step(a100, step, {.budget = budget})->peak, budget);
  EXPECT_EQ(partition_graph({a100, a100}, step)->devices.size(), step.nodes.size());
}

}  // namespace roofline::test
