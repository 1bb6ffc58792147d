#include <benchmark/benchmark.h>

#include "subjects.hpp"
#include "support/graphs.hpp"

namespace subjects {

template <auto Subject, const auto& Argument>
void loop(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(Subject(devices::h100_sxm, Argument, {}));
}

BENCHMARK(loop<place_gemm, gemm>)->Name("place_gemm");
BENCHMARK(loop<place_any_op, any_gemm>)->Name("place_any_op");
BENCHMARK(loop<predict_gemm, large_gemm>)->Name("predict_gemm");

/// A thousand activations of unlike sizes and costs, of which half must go.
void recomputation(benchmark::State& state) {
  std::vector<Activation> activations;
  Bytes total;
  for (std::int64_t i = 0; i < 1000; ++i) {
    const std::int64_t rows = 1000 + i * 7919 % 8000;
    activations.push_back(
        {Bytes(8192.0 * static_cast<double>(rows)), {i % 4 == 0 ? Op(Gemm{rows, 4096, 1024}) : Op(Gelu{rows, 4096})}});
    total += activations.back().size;
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(choose_recomputation(devices::h100_sxm, activations, total / 2));
}
BENCHMARK(recomputation)->Unit(benchmark::kMillisecond);

/// A training step of over 10,000 ops, in half of the memory that it would take.
void fitting(benchmark::State& state) {
  const Graph step = *with_backward(test::llama_forward(310, 16384));
  const Bytes budget = peak_memory(step)->bytes / 2;
  while (state.KeepRunning()) benchmark::DoNotOptimize(fit_in_memory(devices::h100_sxm, step, budget).has_value());
  state.counters["ops"] = static_cast<double>(step.nodes.size());
}
BENCHMARK(fitting)->Unit(benchmark::kMillisecond);

/// The same step and budget, with hints too.
void planning(benchmark::State& state) {
  const Graph step = *with_backward(test::llama_forward(310, 16384));
  const Bytes budget = peak_memory(step)->bytes / 2;
  while (state.KeepRunning()) benchmark::DoNotOptimize(best_step(devices::h100_sxm, step, {budget}).has_value());
  state.counters["ops"] = static_cast<double>(step.nodes.size());
}
BENCHMARK(planning)->Unit(benchmark::kMillisecond);

/// A training step of over 1,000 ops as a pipeline on 32 devices, whose early stages must recompute.
void partitioning(benchmark::State& state) {
  const Graph step = *with_backward(test::llama_forward(32, 4096));
  std::vector<Device> gpus(32, devices::a100_sxm_80gb);
  for (Device& gpu : gpus) gpu.dram.size = gib(3);
  while (state.KeepRunning()) benchmark::DoNotOptimize(partition_graph(gpus, step, {.micro_batches = 64})->time);
  state.counters["ops"] = static_cast<double>(step.nodes.size());
}
BENCHMARK(partitioning)->Unit(benchmark::kMillisecond);

void layouts(benchmark::State& state) {
  const Transformer model = *find_model("llama-3-70b");
  while (state.KeepRunning())
    benchmark::DoNotOptimize(search_layouts(devices::h100_sxm, model, {.batch = 4, .gpus = 1024}));
}
BENCHMARK(layouts)->Unit(benchmark::kMillisecond);

}  // namespace subjects
