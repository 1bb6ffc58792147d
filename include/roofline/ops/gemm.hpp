#pragma once

#include <algorithm>
#include <roofline/detail/fields.hpp>

namespace roofline {

/// `batch` independent products of an m x k input and a k x n weight.
struct Gemm {
  std::int64_t m = detail::required;
  std::int64_t n = detail::required;
  std::int64_t k = detail::required;
  std::int64_t batch = 1;
  std::optional<DType> weight_dtype{};
  std::optional<DType> out_dtype{};
  bool bias = false;
  bool accumulate = false;
  bool sparse = false;
  DType dtype = DType::bf16;
  bool backward = false;
  std::int64_t group_size = 0;
  DType scale_dtype = DType::fp16;
  bool input_grad = true;
  bool weight_grad = true;
};

template <>
struct detail::Describe<Gemm> {
  static constexpr std::string_view kind = "gemm";
  static constexpr std::string_view summary = "matrix product: (m x k) by (k x n)";
  static constexpr auto fields = std::make_tuple(
      field("m", &Gemm::m, "rows of the input and the output"),
      field("n", &Gemm::n, "columns of the weight and the output"), field("k", &Gemm::k, "length of the sum"),
      field("batch", &Gemm::batch, "independent products, each with its own weight"),
      field("weight_dtype", &Gemm::weight_dtype, "how the weight is stored").or_else(&Gemm::dtype),
      field("out_dtype", &Gemm::out_dtype, "how the output is stored").or_else(&Gemm::dtype),
      field("bias", &Gemm::bias, "add a vector of n"),
      field("accumulate", &Gemm::accumulate, "add to the output (backward: to the weight's gradient)"),
      field("sparse", &Gemm::sparse, "the weight is 2:4 sparse"), dtype_field<Gemm>, backward_field<Gemm>,
      field("group_size", &Gemm::group_size, "weights along k that share a scale; 0 for no scales"),
      field("scale_dtype", &Gemm::scale_dtype, "how the scales are stored"),
      field("input_grad", &Gemm::input_grad, "backward: compute the input's gradient"),
      field("weight_grad", &Gemm::weight_grad, "backward: compute the weight's gradient"));

  static constexpr DType weight_dtype(const Gemm& op) { return op.weight_dtype.value_or(op.dtype); }

  /// One weight as stored. 2:4 sparsity keeps half of the values, with a 2-bit index for each
  /// (for each pair, in the 4-bit types).
  static constexpr Bytes stored_weight(const Gemm& op) {
    Bytes element = size_of(weight_dtype(op));
    if (op.sparse) element = (element + Bytes(bits(weight_dtype(op)) == 4 ? 0.125 : 0.25)) / 2;
    Bytes column = real(op.k) * element;
    if (op.group_size > 0) column += real(ceil_div(op.k, op.group_size)) * size_of(op.scale_dtype);
    return real(op.n) * column;
  }

  static constexpr Work count(const Gemm& op) {
    const double batch = real(op.batch);
    const double outputs = batch * real(op.m) * real(op.n);
    const Flops product(2 * outputs * real(op.k));
    if (!(product > Flops())) return no_work(op.dtype);

    const Bytes input = batch * real(op.m) * real(op.k) * size_of(op.dtype);
    const Bytes weight = batch * stored_weight(op);
    const Bytes out_element = size_of(op.out_dtype.value_or(op.dtype));
    const Bytes output = outputs * out_element;
    Flops products = product;
    Flops additions;
    Bytes traffic = output;  // or its gradient
    if (op.bias) {
      additions += Flops(outputs);
      traffic += real(op.n) * out_element;
    }

    if (!op.backward) {
      traffic += input + weight;
      if (op.accumulate) {
        additions += Flops(outputs);
        traffic += output;
      }
      return {{products, additions}, {traffic, traffic, traffic}, op.dtype, op.sparse};
    }

    // Neither dX = dY W^T nor dW = X^T dY sums along k, so neither can use the weight's sparsity.
    if (!op.input_grad && !op.weight_grad && !op.bias) return no_work(op.dtype);
    products = product * ((op.input_grad ? 1 : 0) + (op.weight_grad ? 1 : 0));
    if (op.input_grad) traffic += weight + input;
    if (op.weight_grad) {
      const double weights = batch * real(op.k) * real(op.n);
      const Bytes gradient = weights * std::max(size_of(op.dtype), size_of(weight_dtype(op)));
      traffic += input + (op.accumulate ? 2 * gradient : gradient);
      if (op.accumulate) additions += Flops(weights);
    }
    return {{products, additions}, {traffic, traffic, traffic}, op.dtype};
  }
};

}  // namespace roofline
