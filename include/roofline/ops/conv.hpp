#pragma once

#include <algorithm>
#include <numeric>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// A direct convolution over as many axes as `size` has, with PyTorch's conventions.
struct Conv {
  std::int64_t in_channels = detail::required;
  std::int64_t out_channels = detail::required;
  Extent size{};
  Extent kernel{};
  std::int64_t batch = 1;
  Extent stride = 1;
  Extent padding = 0;
  Extent dilation = 1;
  std::int64_t groups = 1;
  bool transposed = false;
  Extent output_padding = 0;
  bool bias = false;
  DType dtype = DType::bf16;
  bool backward = false;
  bool input_grad = true;
  bool weight_grad = true;
};

template <>
struct detail::Describe<Conv> {
  static constexpr std::string_view kind = "conv";
  static constexpr std::string_view summary = "convolution in 1, 2 or 3 dimensions";
  static constexpr auto fields = field_table(
      field("in_channels", &Conv::in_channels, "channels of the input"),
      field("out_channels", &Conv::out_channels, "channels of the output"),
      field("size", &Conv::size, "the input's spatial size: 224x224 for an image, 3000 for a signal"),
      field("kernel", &Conv::kernel, "kernel size: 3, or one per axis as 1x7").at_least(1),
      field("batch", &Conv::batch, "samples"), field("stride", &Conv::stride, "step between outputs").at_least(1),
      field("padding", &Conv::padding, "zeros on each side"),
      field("dilation", &Conv::dilation, "step between taps").at_least(1),
      field("groups", &Conv::groups, "independent channel groups").at_least(1),
      field("transposed", &Conv::transposed, "a transposed convolution"),
      field("output_padding", &Conv::output_padding, "transposed: extra outputs on one side"),
      field("bias", &Conv::bias, "add one value per output channel"), dtype_field<Conv>, backward_field<Conv>,
      field("input_grad", &Conv::input_grad, "backward: compute the input's gradient"),
      field("weight_grad", &Conv::weight_grad, "backward: compute the weight's gradient"));

  /// Outputs along one axis; 0 or less if the kernel does not fit.
  static constexpr double output_size(const Conv& op, std::size_t axis) {
    const double input = real(op.size[axis]);
    const double span = real(op.dilation[axis]) * real(op.kernel[axis] - 1) + 1;
    const double padding = 2 * real(op.padding[axis]);
    if (op.transposed) return (input - 1) * real(op.stride[axis]) + span - padding + real(op.output_padding[axis]);
    const double slack = input + padding - span;
    return slack < 0 ? 0 : real(static_cast<std::int64_t>(slack) / op.stride[axis] + 1);
  }

  /// Inputs along one axis that some tap reaches; exact without padding, and never too many. The taps
  /// fall into `classes` by their offset modulo the stride. Within a class, each further tap adds the
  /// positions by which it is shifted, until the runs no longer overlap.
  static constexpr double size_read(const Conv& op, std::size_t axis) {
    const std::int64_t common = std::gcd(op.stride[axis], op.dilation[axis]);
    const double taps = real(op.kernel[axis]);
    const double classes = std::min(taps, real(op.stride[axis] / common));
    const double outputs = output_size(op, axis);
    const double reached = classes * outputs + (taps - classes) * std::min(outputs, real(op.dilation[axis] / common));
    const double in_padding = 2 * real(ceil_div(op.padding[axis], common));
    return std::clamp(reached - in_padding, 0.0, real(op.size[axis]));
  }

  static constexpr Text<119> conflict(const Conv& op) {
    if (op.in_channels % op.groups != 0 || op.out_channels % op.groups != 0) {
      return reason("groups (", op.groups, ") must divide in_channels and out_channels");
    }
    for (const Extent& extent : {op.kernel, op.stride, op.padding, op.dilation, op.output_padding}) {
      if (extent.rank() != 1 && extent.rank() != op.size.rank()) {
        return "kernel, stride, padding and dilation take one number, or one for each axis of size";
      }
    }
    for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
      if (!op.transposed && op.output_padding[axis] != 0) return "output_padding needs transposed=1";
      if (op.size[axis] > 0 && output_size(op, axis) <= 0) {
        return reason("kernel (", op.kernel[axis], ") and padding (", op.padding[axis], ") leave no output from size (",
                      op.size[axis], ")");
      }
    }
    return {};
  }

  /// Positions in the whole batch, without channels.
  struct Positions {
    double inputs;
    double inputs_read;  ///< a stride beyond the kernel skips some
    double outputs;
    double taps;
  };

  static constexpr Positions positions(const Conv& op) {
    Positions p{real(op.batch), real(op.batch), real(op.batch), 1};
    for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
      p.inputs *= real(op.size[axis]);
      p.inputs_read *= op.transposed ? real(op.size[axis]) : size_read(op, axis);
      p.outputs *= output_size(op, axis);
      p.taps *= real(op.kernel[axis]);
    }
    return p;
  }

  static constexpr double weights(const Conv& op, const Positions& p) {
    return p.taps * real(op.out_channels) * real(op.in_channels / op.groups);
  }

  static constexpr Tensors tensors(const Conv& op) {
    const Positions p = positions(op);
    const Bytes element = size_of(op.dtype);
    const Bytes input = p.inputs_read * real(op.in_channels) * element;
    const Bytes output = p.outputs * real(op.out_channels) * element;
    const Bytes weight = weights(op, p) * element;
    const Bytes bias = op.bias ? real(op.out_channels) * element : Bytes();
    if (!op.backward) return {Sort::convolution, input, output, weight + bias};

    Tensors t{Sort::convolution, output};
    t.other_outputs = bias;
    if (op.input_grad) {
      t.weights = weight;
      t.output = p.inputs * real(op.in_channels) * element;
    }
    if (op.weight_grad) {
      t.other_inputs = input;
      t.other_outputs += weight;
    }
    return t;
  }

  static constexpr Ports ports(const Conv& op) {
    const Positions p = positions(op);
    const double outputs = real(op.out_channels);
    const Port weight = port("weight", outputs, p.taps * real(op.in_channels / op.groups), op.dtype);
    return {{port("input", p.inputs, real(op.in_channels), op.dtype).with(Kept::for_partner),
             weight.with(Supply::parameter).with(Kept::for_partner),
             port("bias", 1, outputs, op.dtype).with(op.bias ? Supply::parameter : Supply::optional)},
            port("result", p.outputs, outputs, op.dtype)};
  }

  static constexpr Work count(const Conv& op) {
    const Positions p = positions(op);
    const double products = op.backward ? (op.input_grad ? 1 : 0) + (op.weight_grad ? 1 : 0) : 1;
    if (p.inputs * weights(op, p) == 0 || (products == 0 && !op.bias)) return no_work(op.dtype);
    const Flops product(2 * weights(op, p) * (op.transposed ? p.inputs : p.outputs));
    return work_of(op.dtype, {products * product, Flops(op.bias ? p.outputs * real(op.out_channels) : 0)}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
