#pragma once

#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Normalises each channel over the batch and its positions.
struct BatchNorm {
  std::int64_t channels = detail::required;
  Extent size = 1;
  std::int64_t batch = 1;
  bool training = true;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<BatchNorm> {
  static constexpr std::string_view kind = "batchnorm";
  static constexpr std::string_view summary = "batch normalisation with weight and bias";
  static constexpr auto fields = field_table(
      field("channels", &BatchNorm::channels, "channels"),
      field("size", &BatchNorm::size, "spatial size, such as 56x56"), field("batch", &BatchNorm::batch, "samples"),
      field("training", &BatchNorm::training, "use the batch's statistics; if not, the stored ones"),
      dtype_field<BatchNorm>, backward_field<BatchNorm>);

  static constexpr double elements(const BatchNorm& op) {
    double product = real(op.batch) * real(op.channels);
    for (std::size_t axis = 0; axis < op.size.rank(); ++axis) product *= real(op.size[axis]);
    return product;
  }

  /// A channel has a weight, a bias, a mean and a variance. Backward reads no bias, and writes two gradients.
  static constexpr Tensors tensors(const BatchNorm& op) {
    const Bytes all = elements(op) * size_of(op.dtype);
    const Bytes per_channel = real(op.channels) * size_of(op.dtype);
    if (!op.backward) return {Sort::other, all, all, 4 * per_channel};
    return {Sort::other, all, all, 3 * per_channel, all, 2 * per_channel};
  }

  static constexpr Ports ports(const BatchNorm& op) {
    const double channels = real(op.channels);
    const double positions = elements(op) / (channels > 0 ? channels : 1);
    return {{port("input", positions, channels, op.dtype).with(Kept::always),
             port("weight", 1, channels, op.dtype).with(Supply::parameter).with(Kept::always),
             port("bias", 1, channels, op.dtype).with(Supply::parameter),
             port("statistics", 2, channels, op.dtype).with(Supply::constant).with(Kept::always)},
            port("result", positions, channels, op.dtype)};
  }

  static constexpr Work count(const BatchNorm& op) {
    if (elements(op) == 0) return no_work(op.dtype);
    // Forward: a scale and shift, after a sum and a sum of squares in training. Backward: the sums
    // of dY and of dY (x - mean), then dX, which in training subtracts both.
    const double forward_flops = op.training ? 5 : 2;
    const double backward_flops = op.training ? 9 : 5;
    return work_of(op.dtype, {Flops(), Flops((op.backward ? backward_flops : forward_flops) * elements(op))},
                   tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
