#pragma once

#include <algorithm>
#include <roofline/ops/scaling.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Products of `m` rows in all, which are shared out unevenly among `groups` weights of k x n.
struct GroupedGemm {
  std::int64_t m = detail::required;
  std::int64_t n = detail::required;
  std::int64_t k = detail::required;
  std::int64_t groups = detail::required;
  std::optional<std::int64_t> active_groups{};
  std::optional<DType> weight_dtype{};
  std::optional<DType> out_dtype{};
  Scaling scaling = Scaling::none;
  DType dtype = DType::bf16;
  bool backward = false;
  bool input_grad = true;
  bool weight_grad = true;
};

template <>
struct detail::Describe<GroupedGemm> {
  using Op = GroupedGemm;

  static constexpr std::string_view kind = "grouped_gemm";
  static constexpr std::string_view summary = "matrix products of uneven groups of rows, each with its own weight";
  static constexpr auto fields =
      field_table(field("m", &Op::m, "rows of all groups together, or a list such as 512+0+77"),
                  field("n", &Op::n, "columns of each weight and of the output"),
                  field("k", &Op::k, "the reduction dimension"), field("groups", &Op::groups, "weights"),
                  field("active_groups", &Op::active_groups, "groups that have any rows; by default all").at_least(1),
                  field("weight_dtype", &Op::weight_dtype, "how the weights are stored").or_else(&Op::dtype),
                  field("out_dtype", &Op::out_dtype, "how the output is stored").or_else(&Op::dtype), scaling_field<Op>,
                  dtype_field<Op>, backward_field<Op>,
                  field("input_grad", &Op::input_grad, "backward: compute the input's gradient"),
                  field("weight_grad", &Op::weight_grad, "backward: compute the weights' gradients"));

  static constexpr Text<119> conflict(const Op& op) {
    if (op.active_groups > op.groups)
      return reason("active_groups (", *op.active_groups, ") exceeds groups (", op.groups, ")");
    return op.groups == 0 && op.m > 0 ? "groups must be at least 1" : "";
  }

  static constexpr double active(const Op& op) { return real(std::min(op.active_groups.value_or(op.groups), op.m)); }

  /// Only the weights of active groups are read, but every group's gradient is written.
  static constexpr Tensors tensors(const Op& op) {
    const DType weight_dtype = op.weight_dtype.value_or(op.dtype);
    const Bytes input = scaled_bytes(op.scaling, Operand::input, op.dtype, real(op.m), op.k);
    const Bytes output = real(op.m) * real(op.n) * size_of(op.out_dtype.value_or(op.dtype));
    const Bytes weights = active(op) * scaled_bytes(op.scaling, Operand::weight, weight_dtype, real(op.n), op.k);
    if (!op.backward) return {Sort::experts, input, output, weights};

    const Bytes gradients =
        real(op.groups) * real(op.k) * real(op.n) * std::max({size_of(op.dtype), size_of(weight_dtype), Bytes(2)});
    const double for_input = op.input_grad ? 1 : 0;
    const double for_weights = op.weight_grad ? 1 : 0;
    return {Sort::experts,          output, for_input * input, for_input * weights, for_weights * input,
            for_weights * gradients};
  }

  static constexpr Ports ports(const Op& op) {
    const DType weight_dtype = op.weight_dtype.value_or(op.dtype);
    const Bytes one_weight = scaled_bytes(op.scaling, Operand::weight, weight_dtype, real(op.n), op.k);
    const Port weight =
        port("weight", real(op.groups) * real(op.k), real(op.n), weight_dtype).with(real(op.groups) * one_weight);
    return {{port("input", real(op.m), real(op.k), op.dtype).with(tensors(op).input).with(Kept::for_partner),
             weight.with(Supply::parameter).with(Kept::for_partner)},
            port("result", real(op.m), real(op.n), op.out_dtype.value_or(op.dtype))};
  }

  static constexpr Work count(const Op& op) {
    const double products = op.backward ? (op.input_grad ? 1 : 0) + (op.weight_grad ? 1 : 0) : 1;
    const Flops flops(2 * products * real(op.m) * real(op.n) * real(op.k));
    return flops == Flops() ? no_work(op.dtype) : work_of(op.dtype, {flops, Flops()}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
