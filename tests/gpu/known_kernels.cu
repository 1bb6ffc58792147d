#include <cuda_fp16.h>

#include "known_kernels.hpp"

namespace roofline::test {
namespace {

constexpr unsigned block = 256;

// In 32 bits: for a wider index, some chips zero a register with an instruction that counts as fp16 work.
__device__ int element() { return static_cast<int>(blockIdx.x * block + threadIdx.x); }

__global__ void saxpy(float a, const float* x, float* y) { y[element()] = fmaf(a, x[element()], y[element()]); }
__global__ void paired_saxpy(__half2 a, const __half2* x, __half2* y) {
  y[element()] = __hfma2(a, x[element()], y[element()]);
}
__global__ void fill(float* x, float value) { x[element()] = value; }

}  // namespace

void launch_saxpy(float a, const float* x, float* y, std::size_t count) { saxpy<<<count / block, block>>>(a, x, y); }

void launch_paired_saxpy(const void* x, void* y, std::size_t pairs) {
  paired_saxpy<<<pairs / block, block>>>(__float2half2_rn(0.5F), static_cast<const __half2*>(x),
                                         static_cast<__half2*>(y));
}

void launch_fill(float* x, float value, std::size_t count) { fill<<<count / block, block>>>(x, value); }

}  // namespace roofline::test
