#pragma once

// Kernels whose counts are known exactly. They use the CUDA runtime, as users' kernels do.

#include <cstddef>

namespace roofline::test {

/// y = a x + y: one fused multiply-add and two loads for each element. `count` is a multiple of 256.
void launch_saxpy(float a, const float* x, float* y, std::size_t count);

/// The same on pairs of fp16, in one packed instruction for each pair.
void launch_paired_saxpy(const void* x, void* y, std::size_t pairs);

void launch_fill(float* x, float value, std::size_t count);

}  // namespace roofline::test
