#pragma once

#include <roofline/detail/fields.hpp>

namespace roofline {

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
  static constexpr auto fields = std::make_tuple(
      field("channels", &BatchNorm::channels, "channels"),
      field("size", &BatchNorm::size, "spatial size, such as 56x56"), field("batch", &BatchNorm::batch, "samples"),
      field("training", &BatchNorm::training, "use the batch's statistics; if not, the stored ones"),
      dtype_field<BatchNorm>, backward_field<BatchNorm>);

  static constexpr Work count(const BatchNorm& op) {
    Work work = no_work(op.dtype);
    double elements = real(op.batch) * real(op.channels);
    for (std::size_t axis = 0; axis < op.size.rank(); ++axis) elements *= real(op.size[axis]);
    if (elements == 0) return work;

    // Forward: a scale and shift, after a sum and a sum of squares in training. Backward: the sums
    // of dY and of dY (x - mean), then dX, which in training subtracts both.
    const double forward_flops = op.training ? 5 : 2;
    const double backward_flops = op.training ? 9 : 5;
    work.flops[Pipe::vector] = Flops((op.backward ? backward_flops : forward_flops) * elements);
    // Per channel: weight, bias, mean and variance; backward has two gradients in place of the bias.
    const double moved = op.backward ? 3 * elements + 5 * real(op.channels) : 2 * elements + 4 * real(op.channels);
    work.stream(moved * size_of(op.dtype));
    return work;
  }
};

}  // namespace roofline
