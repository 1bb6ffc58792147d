// Compiles the kernels as C++. A block's threads are coroutines that take turns at each barrier.

#include "emulator.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <roofline/detail/linkage.hpp>

#include "fake_gpu.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are CUDA's names
#undef __shared__
#define __shared__ static

ROOFLINE_BEGIN_NAMESPACE
namespace detail::kernels {
namespace {

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;
fake::Tally tally;
long long cycles = 0;

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

struct Thread {
  ucontext_t context{};
  std::unique_ptr<std::array<char, 1 << 16>> stack{new std::array<char, 1 << 16>};
  bool is_done = false;
  unsigned exchanges = 0;
  std::deque<std::vector<Copy>> copies{};  ///< groups that are committed, then the open one
};

struct Barrier {
  unsigned waiting = 0;
  unsigned round = 0;
};

std::vector<Thread> threads;
ucontext_t scheduler;
Barrier block_barrier;
std::array<Barrier, 32> warp_barriers;
bool made_progress = false;

void wait_at(Barrier& barrier, unsigned members) {
  const unsigned round = barrier.round;
  made_progress = true;
  if (++barrier.waiting == members) barrier = {0, round + 1};
  while (barrier.round == round) swapcontext(&threads[threadIdx.x].context, &scheduler);
}

/// Every lane's value. Two sets of slots take turns, so one barrier is enough.
template <class T>
std::array<T, 32> exchange(const T& value) {
  static std::array<std::array<std::array<T, 32>, 2>, 32> slots;
  auto& lanes = slots[threadIdx.x / 32][threads[threadIdx.x].exchanges++ % 2];
  lanes[threadIdx.x % 32] = value;
  wait_at(warp_barriers[threadIdx.x / 32], 32);
  return lanes;
}

void __syncthreads() { wait_at(block_barrier, blockDim.x); }
float __shfl_xor_sync(unsigned /*mask*/, float value, int distance) {
  return exchange(value)[(threadIdx.x % 32) ^ distance];
}

// A copy lands as late as it may, so that reading it too early shows.
void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  fake::require((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % bytes == 0,
                "an aligned copy");
  threads[threadIdx.x].copies.back().push_back({to, from, bytes});
}
void __pipeline_commit() { threads[threadIdx.x].copies.emplace_back(); }
void __pipeline_wait_prior(std::size_t pending) {
  for (auto& copies = threads[threadIdx.x].copies; copies.size() > pending + 1; copies.pop_front()) {
    for (const Copy& copy : copies.front()) std::memcpy(copy.to, copy.from, copy.bytes);
  }
}

/// The layouts are those of "Matrix Fragments for mma.m16n8k16" in the PTX manual.
template <class T>
void multiply_tile(std::array<float, 4>& sum, const std::array<std::uint32_t, 4>& a,
                   const std::array<std::uint32_t, 2>& b) {
  std::array<T, 12> own{};
  std::memcpy(static_cast<void*>(own.data()), a.data(), sizeof a);
  std::memcpy(static_cast<void*>(own.data() + 8), b.data(), sizeof b);
  std::array<float, 12> wide{};
  std::transform(own.begin(), own.end(), wide.begin(), [](T x) { return static_cast<float>(x); });
  const auto lanes = exchange(wide);
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = threadIdx.x % 32 / 4 + i / 2 * 8;
    const unsigned column = threadIdx.x % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 16; ++k) {
      sum[i] += lanes[row % 8 * 4 + k % 8 / 2][k / 8 * 4 + row / 8 * 2 + k % 2] *
                lanes[column * 4 + k % 8 / 2][8 + k / 8 * 2 + k % 2];
    }
  }
}

template <class T>
T __ldca(const T* address) {
  tally.l1_bytes += sizeof(T);
  cycles += fake::l1_cycles;
  return *address;
}
template <class T>
T __ldcg(const T* address) {
  tally.l2_bytes += sizeof(T);
  tally.last_load = address;
  cycles += fake::l2_cycles;
  return *address;
}
template <class T>
T counted_fma(const T& x, int lanes) {
  tally.flops += 2 * lanes;
  return x;
}
double __fma_rn(double x, double y, double z) { return counted_fma(x * y + z, 1); }
float __fmaf_rn(float x, float y, float z) { return counted_fma(x * y + z, 1); }
__half2 __hfma2(const __half2& x, const __half2& /*y*/, const __half2& /*z*/) { return counted_fma(x, 2); }
long long clock64() { return cycles; }
float __expf(float x) { return std::exp(x); }
float __fdividef(float x, float y) { return x / y; }
float rsqrtf(float x) { return 1 / std::sqrt(x); }
using std::max;
using std::min;

}  // namespace
}  // namespace detail::kernels
ROOFLINE_END_NAMESPACE
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace fake {

struct Kernel {
  Kernel(const char* its_name, unsigned its_most_threads, void (*its_body)(const void*));
  const char* name;
  unsigned most_threads;
  void (*body)(const void* arguments);
};

namespace {
std::map<std::string_view, const Kernel*> kernels_by_name;
}

Kernel::Kernel(const char* its_name, unsigned its_most_threads, void (*its_body)(const void*))
    : name(its_name), most_threads(its_most_threads), body(its_body) {
  kernels_by_name[name] = this;
}

}  // namespace fake

#define ROOFLINE_KERNEL(name, Arguments, most_threads, ...)                                     \
  const fake::Kernel name##_kernel("roofline_" #name, most_threads, [](const void* arguments) { \
    const auto& a = *static_cast<const Arguments*>(arguments);                                  \
    __VA_ARGS__;                                                                                \
  });
#include "kernels/entry_points.cuh"

namespace fake {
namespace {

using namespace roofline::detail::kernels;

std::function<void()> thread_body;

void run_as_coroutine() {
  thread_body();
  threads[threadIdx.x].is_done = true;
  made_progress = true;
}

void start(Thread& thread) {
  thread.is_done = false;
  thread.exchanges = 0;
  thread.copies = {{}};
  getcontext(&thread.context);
  thread.context.uc_stack = {thread.stack->data(), 0, thread.stack->size()};
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, run_as_coroutine, 0);
}

void run_block_in_turns() {
  threads.resize(blockDim.x);
  std::for_each(threads.begin(), threads.end(), start);
  do {
    made_progress = false;
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      if (!threads[threadIdx.x].is_done) swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
  } while (made_progress);
  require(std::all_of(threads.begin(), threads.end(), [](const Thread& t) { return t.is_done; }), "no deadlock");
}

}  // namespace

const Kernel* find_kernel(std::string_view name) {
  return kernels_by_name.contains(name) ? kernels_by_name[name] : nullptr;
}

const char* name_of(const Kernel& kernel) { return kernel.name; }

Tally run_kernel(const Kernel& kernel, unsigned blocks, unsigned block_threads, const void* arguments) {
  require(blocks > 0 && block_threads > 0 && block_threads <= kernel.most_threads, "a launch within its bounds");
  const std::string_view name = kernel.name;
  const bool has_barriers = name.starts_with("roofline_attention") || name.starts_with("roofline_normalise");
  tally = {};
  gridDim = blocks;
  blockDim = block_threads;
  thread_body = [&] { kernel.body(arguments); };
  for (blockIdx.x = 0; blockIdx.x < blocks && state().script.runs_kernels; ++blockIdx.x) {
    if (has_barriers) run_block_in_turns();
    for (threadIdx.x = 0; threadIdx.x < block_threads && !has_barriers; ++threadIdx.x) kernel.body(arguments);
  }
  return tally;
}

}  // namespace fake
