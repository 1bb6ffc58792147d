// Checks a kernel of your own against the model: does it move the bytes that an elementwise sum should?

#include <iostream>
#include <roofline/cuda.hpp>

__global__ void add(const float4* x, const float4* y, float4* sum) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const float4 a = x[i];
  const float4 b = y[i];
  sum[i] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

int main() {
  using namespace roofline;
  if (const Result<Device> device = query_device(); !device) {
    std::cerr << device.error().message << '\n';
    return 3;
  }

  constexpr std::int64_t elements = 1 << 27;  // several times L2, so that DRAM sees nearly all of it
  constexpr std::int64_t vectors = elements / 4;
  float4* data = nullptr;
  if (cudaMalloc(&data, 3 * vectors * sizeof(float4)) != cudaSuccess) {
    std::cerr << cudaGetErrorString(cudaGetLastError()) << '\n';
    return 3;
  }

  ProfileOptions options;
  options.gpu.warn = [](std::string_view message) { std::cerr << message << '\n'; };
  const Result<Validation> result = validate(
      Add{1, elements, DType::fp32}, [&] { add<<<vectors / 256, 256>>>(data, data + vectors, data + 2 * vectors); },
      options);
  cudaFree(data);
  if (!result) {
    std::cerr << result.error().message << '\n';
    return 3;
  }

  std::cout << to_string(*report_validations({*result})) << '\n'
            << to_string(report_counters(result->profile.capture, result->profile.device));
  return result->comparison.verdict == Verdict::disagrees ? 1 : 0;
}
