#pragma once

#include <algorithm>
#include <roofline/ops/scaling.hpp>

ROOFLINE_BEGIN_NAMESPACE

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
  Scaling scaling = Scaling::none;
};

template <>
struct detail::Describe<Gemm> {
  static constexpr std::string_view kind = "gemm";
  static constexpr std::string_view summary = "matrix product: (m x k) by (k x n)";
  static constexpr auto fields = field_table(
      field("m", &Gemm::m, "rows of the input and the output"),
      field("n", &Gemm::n, "columns of the weight and the output"), field("k", &Gemm::k, "the reduction dimension"),
      field("batch", &Gemm::batch, "independent GEMMs, each with its own weight"),
      field("weight_dtype", &Gemm::weight_dtype, "how the weight is stored").or_else(&Gemm::dtype),
      field("out_dtype", &Gemm::out_dtype, "how the output is stored").or_else(&Gemm::dtype),
      field("bias", &Gemm::bias, "add a vector of n"),
      field("accumulate", &Gemm::accumulate, "add to the output (backward: to the weight's gradient)"),
      field("sparse", &Gemm::sparse, "the weight is 2:4 sparse"), dtype_field<Gemm>, backward_field<Gemm>,
      field("group_size", &Gemm::group_size, "weights along k that share a scale; 0 for no scales"),
      field("scale_dtype", &Gemm::scale_dtype, "how the scales are stored"),
      field("input_grad", &Gemm::input_grad, "backward: compute the input's gradient"),
      field("weight_grad", &Gemm::weight_grad, "backward: compute the weight's gradient"),
      scaling_field<Gemm>.lenient());

  static constexpr DType weight_dtype(const Gemm& op) { return op.weight_dtype.value_or(op.dtype); }

  /// One weight as stored. 2:4 sparsity keeps half of the values, with a 2-bit index for each
  /// (for each pair, in the 4-bit types).
  static constexpr Bytes stored_weight(const Gemm& op) {
    Bytes element = size_of(weight_dtype(op));
    if (op.sparse) element = (element + Bytes(bits(weight_dtype(op)) == 4 ? 0.125 : 0.25)) / 2;
    const Bytes scales = op.group_size > 0
                             ? real(op.n) * real(ceil_div(op.k, op.group_size)) * size_of(op.scale_dtype)
                             : scale_bytes(op.scaling, Operand::weight, weight_dtype(op), real(op.n), op.k);
    return real(op.n) * real(op.k) * element + scales;
  }

  static constexpr Tensors tensors(const Gemm& op) {
    const double batch = real(op.batch);
    const Bytes out_element = size_of(op.out_dtype.value_or(op.dtype));
    const Bytes input = batch * scaled_bytes(op.scaling, Operand::input, op.dtype, real(op.m), op.k);
    const Bytes output = batch * real(op.m) * real(op.n) * out_element;
    const Bytes weight = batch * stored_weight(op);
    const Bytes bias = op.bias ? real(op.n) * out_element : Bytes();
    if (!op.backward) return {Sort::product, input, output, weight + bias, op.accumulate ? output : Bytes()};

    Tensors t{Sort::product, output};
    t.other_outputs = bias;
    if (op.input_grad) {
      t.weights = weight;
      t.output = input;
    }
    if (op.weight_grad) {
      const Bytes gradient = batch * real(op.k) * real(op.n) * std::max(size_of(op.dtype), size_of(weight_dtype(op)));
      t.other_inputs = input + (op.accumulate ? gradient : Bytes());
      t.other_outputs += gradient;
    }
    return t;
  }

  static constexpr Ports ports(const Gemm& op) {
    const double batch = real(op.batch);
    const DType out_dtype = op.out_dtype.value_or(op.dtype);
    const Port input = port("input", batch * real(op.m), real(op.k), op.dtype).with(tensors(op).input);
    const Port weight =
        port("weight", batch * real(op.k), real(op.n), weight_dtype(op)).with(batch * stored_weight(op));
    const Port addend = port("addend", batch * real(op.m), real(op.n), out_dtype).passing_gradient(true);
    return {{input.with(Kept::for_partner).with(Match::rows),
             weight.with(Supply::parameter).with(Kept::for_partner).with(Match::matrix),
             port("bias", 1, real(op.n), out_dtype).with(op.bias ? Supply::parameter : Supply::optional),
             addend.with(Supply::optional).only_if(op.accumulate)},
            port("result", batch * real(op.m), real(op.n), out_dtype)};
  }

  /// Scales are counted out of line, so that a plain product does not pay for them.
  [[gnu::flatten]] static constexpr Work count(const Gemm& op) {
    return op.scaling == Scaling::none ? count_any(op) : count_scaled(op);
  }
  [[gnu::noinline]] static constexpr Work count_scaled(const Gemm& op) { return count_any(op); }

  static constexpr Work count_any(const Gemm& op) {
    const double outputs = real(op.batch) * real(op.m) * real(op.n);
    const Flops product(2 * outputs * real(op.k));
    if (!(product > Flops())) return no_work(op.dtype);
    const Flops bias(op.bias ? outputs : 0);
    if (!op.backward) {
      Work work = work_of(op.dtype, {product, bias + Flops(op.accumulate ? outputs : 0)}, tensors(op));
      work.sparse = op.sparse;
      return work;
    }
    // Neither dX = dY W^T nor dW = X^T dY sums along k, so neither can use the weight's sparsity.
    if (!op.input_grad && !op.weight_grad && !op.bias) return no_work(op.dtype);
    const Flops accumulation(op.accumulate && op.weight_grad ? real(op.batch) * real(op.k) * real(op.n) : 0);
    return work_of(op.dtype, {product * ((op.input_grad ? 1 : 0) + (op.weight_grad ? 1 : 0)), bias + accumulation},
                   tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
