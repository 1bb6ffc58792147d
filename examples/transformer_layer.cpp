// One transformer layer: its matrix products are bound by compute in prefill, and by memory in decode.

#include <iomanip>
#include <iostream>

#include "llama_layer.hpp"

static void print_layer(const char* title, const std::vector<NamedOp>& layer) {
  std::cout << title << '\n' << std::fixed << std::setprecision(2);
  for (const auto& [name, op] : layer) {
    const roofline::Placement p = roofline::place(roofline::devices::h100_sxm, op).value();
    std::cout << "  " << std::left << std::setw(11) << name << std::setw(8) << to_string(p.bound) << std::right
              << " floor" << std::setw(8) << in_us(p.floor) << " us, predicted" << std::setw(8)
              << in_us(roofline::predict(roofline::devices::h100_sxm, op)->time) << " us\n";
  }
}

int main() {
  print_layer("prefill of 2048 tokens on h100-sxm", llama_layer(1, 2048, 2048));
  print_layer("decode of 16 sequences at 2048 tokens on h100-sxm", llama_layer(16, 1, 2048));
}
