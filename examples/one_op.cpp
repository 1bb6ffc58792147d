// One linear layer: bound by memory for a few tokens, and by compute for many.

#include <iostream>
#include <roofline/roofline.hpp>

using roofline::Gemm;
using roofline::devices::h100_sxm;

// A placement can be made, and checked, at compile time.
static_assert(roofline::place(h100_sxm, Gemm{.m = 8, .n = 4096, .k = 4096})->bound == roofline::Bound::memory);

int main() {
  for (const int tokens : {8, 4096}) {
    const auto p = roofline::place(h100_sxm, Gemm{.m = tokens, .n = 4096, .k = 4096});
    if (!p) {
      std::cerr << p.error().message << '\n';
      return 1;
    }
    std::cout << "m = " << tokens << ": " << to_string(p->bound) << "-bound, at least " << in_us(p->floor) << " us\n";
  }
}
