// One layer on several GPUs: at 256 sequences, the same product falls on either side of the ridge.

#include <iomanip>
#include <iostream>

#include "llama_layer.hpp"

int main() {
  using namespace roofline::devices;
  const auto gpus = {&a100_sxm_80gb, &h100_sxm, &l40s};

  std::cout << std::left << std::setw(11) << "decode";
  for (const roofline::Device* gpu : gpus) std::cout << std::setw(15) << gpu->id;
  for (const auto& [name, op] : llama_layer(256, 1, 2048)) {
    std::cout << '\n' << std::setw(11) << name;
    for (const roofline::Device* gpu : gpus) std::cout << std::setw(15) << to_string(roofline::place(*gpu, op)->bound);
  }
  std::cout << '\n';
}
