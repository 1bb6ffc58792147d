// Exits with the number of allocations that predict() makes, for one op of each family.

#include <cstdlib>
#include <new>
#include <roofline/roofline.hpp>

static int allocations = 0;

void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

int main() {
  using namespace roofline;
  const std::array<Op, 7> ops{Gemm{8, 4096, 4096},
                              Attention{8, 1024, 64},
                              Attention{8, 1, 64, 1, 2, 4096},
                              Conv{8, 8, {9, 9}, 3},
                              Softmax{8, 8},
                              AllReduce{16, 4096},
                              Gemm{}};
  allocations = 0;
  int predicted = 0;
  for (const Op& op : ops) predicted += predict(devices::h100_sxm, op) ? 1 : 0;
  return predicted == 6 ? allocations : 100;
}
