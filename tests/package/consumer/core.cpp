// Built as C++17 without exceptions or RTTI. A constant expression there can allocate nothing.

// As <windows.h> defines them.
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#include <roofline/roofline.hpp>

static_assert(max(1, 2) == 2 && min(1, 2) == 1);
#undef min
#undef max

using namespace roofline;

constexpr Gemm decode{8, 4096, 4096};
static_assert(place(devices::h100_sxm, decode)->bound == Bound::memory);
static_assert(place(devices::h100_sxm, Op(Attention{32, 4096, 128}))->bound == Bound::compute);
static_assert(place(devices::l4, Relu{8, 8}, {Timing::kernel, Cache::warm, us(2)})->achieved.has_value());
static_assert(work(Conv{1, 1, {4, 4}, 3})->matmul_flops() == Flops(72));
static_assert(find_device("RTX 4090")->sms == 128);
static_assert(place(devices::t4, decode).error().code == ErrorCode::unsupported);

/// A program's sizes are often unsigned. None of these may narrow, or warn under -Wconversion.
bool takes_unsigned_sizes(std::size_t n) {
  const std::vector<std::size_t> lengths{n, n};
  Graph g;
  const Graph::Id x = g.input("x", {n, 8}, DType::bf16);
  g.repeat(n, x, [&](Graph::Id y) { return g.view("same", y, std::vector<std::size_t>{8, n}); });
  return g.tensors[x].size == Bytes{16 * n} && mib(n) == kib(1024 * n) && work(Conv{1, 1, {n, n}, n}) &&
         work(with_lengths(Attention{1, 1, 8}, lengths, lengths));
}

int main() {
  if (!takes_unsigned_sizes(4)) return 1;
  const auto device = find_device("NVIDIA H100 80GB HBM3");
  const auto placement = place(*device, Op(decode));
  const auto prediction = predict(*device, Op(decode));
  return placement->bound == Bound::memory && prediction->time > placement->floor ? 0 : 1;
}
