// Compiled to a fat binary that the library embeds, so that it links no CUDA runtime.

#include "kernels/instructions.cuh"

#define ROOFLINE_KERNEL(name, Arguments, most_threads, ...)                                                         \
  extern "C" __global__ void __launch_bounds__(most_threads) roofline_##name(const __grid_constant__ Arguments a) { \
    __VA_ARGS__;                                                                                                    \
  }

#include "kernels/entry_points.cuh"
