#pragma once

#include <string_view>

namespace fake {

/// What the kernels did since it was last cleared.
struct Tally {
  double l1_bytes = 0;
  double l2_bytes = 0;
  double flops = 0;
  const void* last_load = nullptr;
};

struct Kernel;

/// Null for a name that the fat binary lacks.
const Kernel* find_kernel(std::string_view name);
const char* name_of(const Kernel& kernel);
Tally run_kernel(const Kernel& kernel, unsigned blocks, unsigned threads, const void* arguments);

}  // namespace fake
