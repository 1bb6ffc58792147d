// cuBLASLt as its manual describes it: matrices stored by columns, D = alpha op(A) B + beta C + bias.

#include <cublasLt.h>
#include <cuda_fp8.h>

#include <cstring>

#include "fake_gpu.hpp"

namespace fake {
namespace {

struct Product {
  cublasComputeType_t arithmetic;
  cublasOperation_t of_a = CUBLAS_OP_N;
  const void* bias = nullptr;
};

struct Layout {
  cudaDataType type;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t pitch;
  std::int32_t batch = 1;
  std::int64_t stride = 0;

  [[nodiscard]] std::int64_t at(std::int64_t matrix, std::int64_t row, std::int64_t col) const {
    return matrix * stride + col * pitch + row;
  }
};

template <class Use>
void with_type(cudaDataType type, Use use) {
  if (type == CUDA_R_64F) use(double());
  if (type == CUDA_R_32F) use(float());
  if (type == CUDA_R_16F) use(__half());
  if (type == CUDA_R_16BF) use(__nv_bfloat16());
  if (type == CUDA_R_8F_E4M3) use(__nv_fp8_e4m3());
}

double element(const void* data, cudaDataType type, std::int64_t index) {
  double value = 0;
  with_type(type, [&]<class T>(T) { value = static_cast<double>(static_cast<const T*>(data)[index]); });
  return value;
}

template <class T, class Handle>
T& behind(Handle handle) {
  return *reinterpret_cast<T*>(handle);
}

template <class T, class Handle>
void create(Handle* handle, T value) {
  *handle = reinterpret_cast<Handle>(new T(value));
  hold("cuBLAS object");
}

template <class T, class Handle>
void destroy(Handle handle) {
  delete &behind<T>(handle);
  give_back("cuBLAS object");
}

template <class T>
void set_if(bool is_it, T& field, const void* value, std::size_t size) {
  if (!is_it) return;
  require(size == sizeof field, "an attribute of the right size");
  std::memcpy(&field, value, size);
}

}  // namespace
}  // namespace fake

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's signatures
using namespace fake;

#define FAKE_CUBLAS(name, parameters, ...) \
  cublasStatus_t name parameters {         \
    FAKE_ENTER(cublasStatus_t);            \
    __VA_ARGS__;                           \
    return CUBLAS_STATUS_SUCCESS;          \
  }

FAKE_CUBLAS(cublasLtCreate, (cublasLtHandle_t * handle), create(handle, 0))
FAKE_CUBLAS(cublasLtDestroy, (cublasLtHandle_t handle), destroy<int>(handle))
FAKE_CUBLAS(cublasLtMatmulDescCreate, (cublasLtMatmulDesc_t * product, cublasComputeType_t arithmetic, cudaDataType_t),
            create(product, Product{arithmetic}))
FAKE_CUBLAS(cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t product), destroy<Product>(product))
FAKE_CUBLAS(cublasLtMatmulDescSetAttribute,
            (cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t which, const void* value, size_t size),
            set_if(which == CUBLASLT_MATMUL_DESC_TRANSA, behind<Product>(product).of_a, value, size),
            set_if(which == CUBLASLT_MATMUL_DESC_BIAS_POINTER, behind<Product>(product).bias, value, size))
FAKE_CUBLAS(cublasLtMatrixLayoutCreate,
            (cublasLtMatrixLayout_t * layout, cudaDataType type, uint64_t rows, uint64_t cols, int64_t pitch),
            create(layout, Layout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), pitch}))
FAKE_CUBLAS(cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t layout), destroy<Layout>(layout))
FAKE_CUBLAS(cublasLtMatrixLayoutSetAttribute,
            (cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t which, const void* value, size_t size),
            set_if(which == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, behind<Layout>(layout).batch, value, size),
            set_if(which == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, behind<Layout>(layout).stride, value, size))
FAKE_CUBLAS(cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t * preference), create(preference, 0))
FAKE_CUBLAS(cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t preference), destroy<int>(preference))
FAKE_CUBLAS(cublasLtMatmulPreferenceSetAttribute,
            (cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t, const void*, size_t size),
            require(size == 8, "a 64-bit workspace size"))
FAKE_CUBLAS(cublasLtMatmulAlgoGetHeuristic,
            (cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
             cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,
             cublasLtMatmulHeuristicResult_t*, int* found),
            *found = 1)

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t description, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*, void*, size_t,
                              cudaStream_t) {
  FAKE_ENTER(cublasStatus_t);
  const auto& product = behind<Product>(description);
  const auto& left = behind<Layout>(a_layout);
  const auto& right = behind<Layout>(b_layout);
  const auto& out = behind<Layout>(d_layout);
  require(product.of_a == CUBLAS_OP_T && left.cols == out.rows && left.rows == right.rows && right.cols == out.cols,
          "shapes that fit");
  const std::int64_t outputs = out.batch * out.rows * out.cols;
  state().clock_s += 2.0 * static_cast<double>(outputs * left.rows) / matmul_flops_per_s;
  launch_kernel("_Z4gemmv", {},
                activity_of_product(static_cast<double>(out.batch * out.cols), static_cast<double>(out.rows),
                                    static_cast<double>(left.rows), left.type == CUDA_R_32F ? 4 : 2));

  const cudaDataType factor = product.arithmetic == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
  const bool is_small = outputs * left.rows < 1 << 20;
  for (std::int64_t i = 0; i < outputs && is_small; ++i) {
    const std::int64_t row = i % out.rows;
    const std::int64_t col = i / out.rows % out.cols;
    const std::int64_t matrix = i / out.rows / out.cols;
    double sum = 0;
    for (std::int64_t k = 0; k < left.rows; ++k)
      sum += element(a, left.type, left.at(matrix, k, row)) * element(b, right.type, right.at(matrix, k, col));
    sum *= element(alpha, factor, 0);
    if (element(beta, factor, 0) != 0) sum += element(beta, factor, 0) * element(c, out.type, out.at(matrix, row, col));
    if (product.bias != nullptr) sum += element(product.bias, out.type, row);
    with_type(out.type, [&]<class T>(T) { static_cast<T*>(d)[out.at(matrix, row, col)] = static_cast<T>(sum); });
  }
  if (state().script.after_matmul) state().script.after_matmul(d);
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
