#include "counters/methods.hpp"

#include <cmath>
#include <roofline/predict/conv_algorithms.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The tensor cores' tiles are up to this wide, and need be no power of two.
constexpr double widest_tile = 320;

double whole_tiles(double size, double tile) { return tile * std::ceil(size / tile); }

/// The most FLOPs that tiles execute for a product. Those of the vector units are 128 x 128 at most, or twice as long
/// along an axis that needs more than one.
double tiled_flops(bool on_tensor_cores, double m, double n, double k) {
  if (on_tensor_cores) return 2 * (m + widest_tile - 1) * (n + widest_tile - 1) * whole_tiles(k, 128);
  const auto in_long_tiles = [](double size) { return whole_tiles(size, size > 128 ? 256 : 128); };
  return 2 * std::max(in_long_tiles(m) * whole_tiles(n, 128), whole_tiles(m, 128) * in_long_tiles(n)) *
         whole_tiles(k, 32);
}

/// What tiles multiply the FLOPs by. A gradient sums over another of the three axes.
double tile_padding(bool on_tensor_cores, bool is_backward, double m, double n, double k) {
  const double most = is_backward
                          ? std::max(tiled_flops(on_tensor_cores, m, k, n), tiled_flops(on_tensor_cores, k, n, m))
                          : tiled_flops(on_tensor_cores, m, n, k);
  return most / (2 * m * n * k);
}

/// The tensor cores take each tap's channels 64 at a time. Where a stride spreads the result out, as in a gradient, a
/// kernel may multiply the zeros in between.
double direct_padding(const Conv& op, bool on_tensor_cores) {
  const auto positions = Describe<Conv>::positions(op);
  const double inputs = real(op.in_channels / op.groups);
  const double outputs = real(op.out_channels / op.groups);
  const bool spreads = op.backward || op.transposed;
  const auto padded = [&](double channels) { return on_tensor_cores ? whole_tiles(channels, 64) : channels; };
  const auto flops = [&](double rows, double from, double to) {
    return tiled_flops(on_tensor_cores, rows, to, padded(from) * positions.taps);
  };
  double most = flops(positions.outputs, inputs, outputs);
  if (spreads) {
    const double rows = std::max(positions.inputs, positions.outputs);
    most = std::max({flops(rows, inputs, outputs), flops(rows, outputs, inputs),
                     tiled_flops(on_tensor_cores, padded(inputs) * positions.taps, outputs, rows)});
  }
  return most / (2 * (op.transposed ? positions.inputs : positions.outputs) * inputs * outputs * positions.taps);
}

/// The most that padding multiplies an op's matrix FLOPs by. A kernel may skip no masked tile at all.
double direct_padding(const Op& op, bool on_tensor_cores) {
  if (const auto* g = op.get_if<Gemm>())
    return tile_padding(on_tensor_cores, g->backward, real(g->m), real(g->n), real(g->k));
  if (const auto* conv = op.get_if<Conv>()) return direct_padding(*conv, on_tensor_cores);
  if (const auto* g = op.get_if<GroupedGemm>()) {
    const double rows = real(g->m) / Describe<GroupedGemm>::active(*g);
    return tile_padding(true, g->backward, rows, real(g->n), real(g->k));  // each group has its own ragged edge
  }
  if (const auto* moe = op.get_if<Moe>()) {
    const double rows = Describe<Moe>::rows(*moe) / Describe<Moe>::active(*moe);
    return tile_padding(true, true, rows, real(Describe<Moe>::width(*moe)), real(moe->hidden));
  }
  if (const auto* given = op.get_if<Attention>()) {
    const Attention a = with_fallbacks(*given);
    const double widths =
        (whole_tiles(real(a.head_dim), 64) + whole_tiles(real(*a.v_head_dim), 64)) / real(a.head_dim + *a.v_head_dim);
    // Separate kernels for the gradients of the queries and of the keys run seven products for five.
    return (a.backward ? 1.4 : 1) * widths * (real(a.q_len) + widest_tile - 1) *
           (real(Describe<Attention>::keys_read(a)) + widest_tile - 1) / Describe<Attention>::pairs(a);
  }
  return 4;  // assumed, for an op that has no shape
}

/// A convolution's methods that multiply transforms. A backward pass does as much for each gradient.
class Transforms {
 public:
  Transforms(const Conv& op, bool on_tensor_cores)
      : op_(op),
        on_tensor_cores_(on_tensor_cores),
        inputs_(real(op.in_channels / op.groups)),
        outputs_(real(op.out_channels / op.groups)),
        products_(real(op.groups) * (op.backward && op.input_grad && op.weight_grad ? 2 : 1)) {}

  /// One kernel that transforms, multiplies and transforms back. A block takes 16 x 16 outputs of one sample, for 32
  /// channels.
  [[nodiscard]] Method fused_winograd() const {
    const TransformedConv t = by_winograd(op_, 2);
    double tiles = real(op_.batch);
    for (std::size_t axis = 0; axis < op_.size.rank(); ++axis)
      tiles *= whole_tiles(Describe<Conv>::output_size(op_, axis), 16) / (op_.kernel[axis] > 1 ? 2 : 1);
    const double most = 2 * tiles * whole_tiles(outputs_, 32) * whole_tiles(inputs_, 8);
    return {ConvAlgorithm::winograd, exact_flops(t),
            Flops(products_ * t.points * (on_tensor_cores_ ? std::max(most, padded(t)) : most)),
            t.filters(op_) * size_of(op_.dtype)};
  }

  /// Kernels that transform, around a GEMM for each point.
  [[nodiscard]] Method winograd(double side) const {
    const TransformedConv t = by_winograd(op_, side);
    return {ConvAlgorithm::winograd, exact_flops(t), Flops(products_ * t.points * padded(t)) + transform_flops(t),
            t.elements(op_) * size_of(op_.dtype)};
  }

  /// Half of a real signal's spectrum is enough. A complex multiply-add takes three or four real ones.
  [[nodiscard]] Method fft(const TransformedConv& t) const {
    return {ConvAlgorithm::fft, 1.5 * exact_flops(t), Flops(2 * products_ * t.points * padded(t)) + transform_flops(t),
            t.elements(op_) * size_of(op_.dtype)};
  }

 private:
  [[nodiscard]] Flops exact_flops(const TransformedConv& t) const {
    return Flops(2 * products_ * t.points * t.tiles * inputs_ * outputs_);
  }
  [[nodiscard]] double padded(const TransformedConv& t) const {
    return tiled_flops(on_tensor_cores_, t.tiles, outputs_, inputs_);
  }
  /// As for an FFT, at 2.5 log2(n) for each of n real points.
  [[nodiscard]] Flops transform_flops(const TransformedConv& t) const {
    return Flops(2.5 * std::log2(t.points) * t.elements(op_));
  }

  const Conv& op_;
  bool on_tensor_cores_;
  double inputs_;  ///< the channels of one group
  double outputs_;
  double products_;
};

std::vector<Method> other_methods(const Conv& op, bool on_tensor_cores, const Method& direct) {
  std::vector<Method> methods{
      {ConvAlgorithm::im2col, direct.least, direct.most, Bytes(workspace_bytes(op, ConvAlgorithm::im2col))}};
  if (!can_transform(op)) return methods;
  const Transforms transforms(op, on_tensor_cores);
  const TransformedConv whole_image =
      transformed(op, [](double outputs, double taps) { return std::exp2(std::ceil(std::log2(outputs + taps - 1))); });
  const double taps = Describe<Conv>::positions(op).taps;
  if (taps <= 9) methods.push_back(transforms.fused_winograd());
  if (taps <= 27) methods.push_back(transforms.winograd(4));
  if (taps == 25) methods.push_back(transforms.winograd(9));  // as cuDNN's counts show for 5 x 5 taps
  methods.insert(methods.end(), {transforms.fft(by_fft(op)), transforms.fft(whole_image)});
  return methods;
}

}  // namespace

std::vector<Method> methods_of(const Op& op, const Work& needed, bool on_tensor_cores, ConvAlgorithm algorithm) {
  const Flops matmul = needed.matmul_flops();
  if (matmul == Flops()) return {Method()};
  Method direct{ConvAlgorithm::unknown, (needed.sparse ? 0.5 : 1) * matmul,
                direct_padding(op, on_tensor_cores) * matmul + needed.flops[Pipe::vector]};
  const Conv* conv = op.get_if<Conv>();
  if (conv == nullptr) return {direct};
  std::vector<Method> methods = other_methods(*conv, on_tensor_cores, direct);
  // With one tap there is nothing to unfold, so only a name makes that algorithm likely.
  const bool is_open = algorithm == ConvAlgorithm::unknown && Describe<Conv>::positions(*conv).taps > 1;
  std::erase_if(methods, [&](const Method& method) { return !is_open && method.algorithm != algorithm; });
  if (is_open || methods.empty()) methods.insert(methods.begin(), direct);
  return methods;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
