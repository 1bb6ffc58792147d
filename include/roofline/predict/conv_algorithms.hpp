#pragma once

// What each algorithm of a convolution makes of its tensors.

#include <cmath>
#include <roofline/conditions.hpp>
#include <roofline/ops/conv.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Winograd's method and the FFT cut the output into tiles. They transform each tile's input, and each filter, to a
/// few more points than the tile has, and multiply point by point.
struct TransformedConv {
  double tiles;   ///< in the whole batch
  double points;  ///< of one tile

  /// Real numbers in the transforms of all the filters, and with those of all the inputs and outputs.
  [[nodiscard]] double filters(const Conv& op) const {
    return points * real(op.out_channels) * real(op.in_channels / op.groups);
  }
  [[nodiscard]] double elements(const Conv& op) const {
    return filters(op) + points * tiles * real(op.in_channels + op.out_channels);
  }
};

/// Both are for a stride of 1, and gain nothing on a single tap.
constexpr bool can_transform(const Conv& op) {
  bool has_taps = false;
  for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
    if (op.stride[axis] > 1) return false;
    has_taps = has_taps || op.kernel[axis] > 1;
  }
  return has_taps;
}

/// Along each axis, `points_for(outputs, taps)` points give `points - taps + 1` outputs.
template <class Points>
TransformedConv transformed(const Conv& op, Points points_for) {
  TransformedConv t{real(op.batch), 1};
  for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
    const double outputs = Describe<Conv>::output_size(op, axis);
    const double taps = real(op.kernel[axis]);
    const double points = taps > 1 ? points_for(outputs, taps) : 1;
    t.tiles *= std::ceil(outputs / (points - taps + 1));
    t.points *= points;
  }
  return t;
}

/// F(side, taps) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", along each axis.
inline TransformedConv by_winograd(const Conv& op, double side) {
  return transformed(op, [=](double, double taps) { return side + taps - 1; });
}

/// cuDNN transforms 16 points along an axis where that covers it, and otherwise 32 at a time.
inline TransformedConv by_fft(const Conv& op) {
  return transformed(
      op, [](double outputs, double taps) { return outputs + taps - 1 <= 16 ? 16 : std::max(32.0, 2 * taps); });
}

/// The bytes that one of the algorithm's kernels writes for the next. Winograd's method on 3 x 3 taps is taken to be
/// fused, so that only the filters are transformed beforehand.
inline double workspace_bytes(const Conv& op, ConvAlgorithm algorithm) {
  const auto positions = Describe<Conv>::positions(op);
  const double element = size_of(op.dtype).value();
  if (algorithm == ConvAlgorithm::im2col)
    return (op.transposed ? positions.inputs * real(op.out_channels) : positions.outputs * real(op.in_channels)) *
           positions.taps * element;
  if ((algorithm != ConvAlgorithm::winograd && algorithm != ConvAlgorithm::fft) || !can_transform(op)) return 0;
  if (algorithm == ConvAlgorithm::winograd && positions.taps <= 9) return by_winograd(op, 2).filters(op) * element;
  const TransformedConv t = algorithm == ConvAlgorithm::fft ? by_fft(op) : by_winograd(op, 4);
  return t.elements(op) * element;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
