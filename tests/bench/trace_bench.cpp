// The whole `roofline trace` command, against `gzip -t` on the same file, which ROOFLINE_TRACE names.

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

namespace {

double seconds_of(const char* command, benchmark::State& state) {
  const auto start = std::chrono::steady_clock::now();
  if (std::system(command) != 0) state.SkipWithError("set ROOFLINE_TRACE to a .json.gz trace");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void trace(benchmark::State& state) {
  double ours = 1e9;
  double gzip = 1e9;
  while (state.KeepRunning()) {
    gzip = std::min(gzip, seconds_of(R"(gzip -t "$ROOFLINE_TRACE")", state));
    ours = std::min(ours, seconds_of("'" ROOFLINE_CLI R"(' trace "$ROOFLINE_TRACE" --format json >/dev/null)", state));
  }
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  state.counters["times_gzip"] = ours / gzip;
  state.counters["peak_mib"] = static_cast<double>(usage.ru_maxrss) / 1024;
}
BENCHMARK(trace)->Iterations(7)->Unit(benchmark::kMillisecond);

}  // namespace
