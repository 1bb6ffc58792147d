#include <benchmark/benchmark.h>

#include "subjects.hpp"

namespace subjects {
namespace {

constexpr Gemm gemm{.m = 8, .n = 4096, .k = 4096};

/// Times a subject, and registers a single call of it for callgrind to count.
template <class Subject, class AnyOp>
void add(const std::string& name, Subject subject, AnyOp op) {
  const auto loop = [=](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(subject(devices::h100_sxm, op, {}));
  };
  benchmark::RegisterBenchmark(name.c_str(), loop);
  benchmark::RegisterBenchmark(("once_" + name).c_str(), loop)->Iterations(1);
}

}  // namespace
}  // namespace subjects

int main(int argc, char** argv) {
  using namespace subjects;
  add("place_gemm", place_gemm, gemm);
  add("place_any_op", place_any_op, Op(gemm));
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
