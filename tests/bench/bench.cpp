#include <benchmark/benchmark.h>

#include "subjects.hpp"

namespace subjects {

constexpr Gemm gemm{.m = 8, .n = 4096, .k = 4096};
constexpr Op any_gemm = gemm;
constexpr Gemm deep_gemm{.m = 64, .n = 64, .k = 65536};  // the dearest to predict: every tile is also tried split

template <auto Subject, const auto& Argument>
void loop(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(Subject(devices::h100_sxm, Argument, {}));
}

BENCHMARK(loop<place_gemm, gemm>)->Name("place_gemm");
BENCHMARK(loop<place_any_op, any_gemm>)->Name("place_any_op");
BENCHMARK(loop<predict_gemm, deep_gemm>)->Name("predict_gemm");

// Single calls, for callgrind to count.
BENCHMARK(loop<place_gemm, gemm>)->Name("once_place_gemm")->Iterations(1);
BENCHMARK(loop<place_any_op, any_gemm>)->Name("once_place_any_op")->Iterations(1);
BENCHMARK(loop<predict_gemm, deep_gemm>)->Name("once_predict_gemm")->Iterations(1);

}  // namespace subjects
