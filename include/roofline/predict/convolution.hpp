#pragma once

#include <roofline/predict/gemm.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class T = double>
struct ConvolutionConstants : GemmConstants<T> {
  ROOFLINE_CONSTANT(gather_share, 0.95, 0.1, 1, "the rate of an implicit GEMM, which must find each tap's input");
  ROOFLINE_CONSTANT(least_channels, 12, 1, 128, "fewer input channels are padded to this many");
  ROOFLINE_CONSTANT(merged_channels, 32, 2, 256, "small groups are merged until they have this many channels");
  ROOFLINE_CONSTANT(weight_grad_share, 0.75, 0.1, 1.5, "the rate of the weight's gradient");
  ROOFLINE_CONSTANT(strided_grad_share, 0.5, 0.1, 1, "the rate of the input's gradient with a stride");
  ROOFLINE_CONSTANT(winograd_gain, 1.5, 0.2, 4, "what Winograd's method or an FFT gains on 3 x 3 taps or more");
  ROOFLINE_CONSTANT(direct_share, 0.1, 0.002, 1, "the share of the vector roof that a direct kernel reaches");
  ROOFLINE_CONSTANT(layout_passes, 2, 0.02, 20, "passes over the tensors, to move the channels last and back");
  ROOFLINE_CONSTANT(layout_us, 3, 0.1, 60, "the fixed cost of that");
  ROOFLINE_CONSTANT(im2col_passes, 2, 0.05, 20, "passes over the unfolded input of an explicit GEMM");
  ROOFLINE_CONSTANT(sample_us, 2, 0.01, 60, "what an explicit GEMM costs for each sample");
  ROOFLINE_CONSTANT(patch_channels, 32, 1, 128, "the channels that an embedding of patches is padded to");
  ROOFLINE_CONSTANT(grouped_share, 0.7, 0.05, 1, "the rate of a convolution in groups");
  ROOFLINE_CONSTANT(grouped_grad_share, 0.6, 0.05, 1, "the rate of its gradients, against that");
};

enum class ProductPass { forward, input_gradient, weight_gradient };

/// One pass of a convolution. The channels are those of one group.
struct ConvShape {
  ProductPass pass = ProductPass::forward;
  double samples = 0;
  double positions = 0;  ///< at which the taps are applied, in the whole batch
  double taps = 0;
  double groups = 0;
  double inputs = 0;
  double outputs = 0;
  double element_bytes = 0;
  double bytes = 0;
  bool has_stride = false;
  bool takes_patches = false;   ///< no two positions share an input
  double skipped_bytes = 0;     ///< of the input, which a stride steps over
  double row_misalignment = 0;  ///< of one channel's positions in one sample
  double input_bytes = 0;       ///< that the taps reach
  double workspace = 0;         ///< the bytes that its algorithm passes from one kernel to the next
};

/// Positions by output channels, summed over input channels and taps; or one of its gradients.
inline Product implicit_product(const ConvolutionConstants<>& c, const ConvShape& s, ConvAlgorithm algorithm) {
  const double merged = std::clamp(c.merged_channels / s.inputs, 1.0, s.groups);
  const double outputs = merged * s.outputs;
  // An explicit GEMM lays the taps side by side, and so needs no padding.
  const double least = s.takes_patches ? c.patch_channels : c.least_channels;
  const double inputs = algorithm == ConvAlgorithm::im2col ? merged * s.inputs : std::max(merged * s.inputs, least);
  const double size = s.element_bytes;
  Product p{s.groups / merged,
            s.positions,
            outputs,
            inputs * s.taps,
            size,
            size,
            size,
            s.bytes,
            s.taps > 1 ? c.gather_share : 1};
  p.may_split = s.taps == 1 || s.pass == ProductPass::weight_gradient;  // only a plain GEMM and that gradient do
  if (s.groups > 1) p.speedup *= c.grouped_share * (s.pass != ProductPass::forward ? c.grouped_grad_share : 1);
  if (s.pass == ProductPass::input_gradient) {
    p.n = inputs;
    p.k = outputs * s.taps;
    p.speedup *= s.has_stride ? c.strided_grad_share : 1;
  } else if (s.pass == ProductPass::weight_gradient) {
    std::swap(p.m, p.k);
    p.speedup *= c.weight_grad_share;
  }
  const double stored =
      s.pass == ProductPass::input_gradient ? s.positions * s.groups * s.outputs * size : s.input_bytes;
  if (algorithm != ConvAlgorithm::im2col) p.a_stored_share = stored / (p.batch * p.m * p.k * size);
  if ((algorithm == ConvAlgorithm::winograd || algorithm == ConvAlgorithm::fft) && s.taps >= 9)
    p.speedup *= c.winograd_gain;
  return p;
}

/// The vector units take the tensors as they are stored.
inline bool keeps_channels_first(const Machine& m) {
  return !m.on_tensor && m.conditions.layout != OperandLayout::channels_last;
}

/// The tensor cores need the channels last. At one position for each sample, they already are.
inline bool must_transpose(const Machine& m, const ConvShape& s) {
  return m.on_tensor && m.conditions.layout != OperandLayout::channels_last &&
         m.conditions.algorithm != ConvAlgorithm::winograd && s.positions > s.samples;
}

/// A GEMM with the passes around it. With one tap, cuDNN can also leave the channels first, and take each sample as a
/// matrix of its own.
inline KernelTime convolution_by_product(const Machine& m, const Tuning& tuning, const ConvolutionConstants<>& c,
                                         const ConvShape& s) {
  const ConvAlgorithm algorithm = m.conditions.algorithm;
  Product product = implicit_product(c, s, algorithm);
  product.runs_down_columns = keeps_channels_first(m);
  KernelTime kernel = product_time(m, tuning, c, product);
  const bool is_pointwise = s.taps == 1 && !s.has_stride;

  double passes_us = 0;
  if (algorithm == ConvAlgorithm::im2col) {
    if (!is_pointwise) passes_us = c.im2col_passes * s.workspace / m.dram_rate + c.sample_us * s.samples;
  } else if (must_transpose(m, s)) {
    passes_us = c.layout_us + c.layout_passes * (s.bytes + s.skipped_bytes) / m.dram_rate;
    add_workspace(m, s.bytes + s.skipped_bytes, kernel);
  }
  add_workspace(m, s.workspace, kernel);
  kernel.busy_us += tuning.library.helpers * passes_us;
  kernel.wait_us[Limiter::dram] += tuning.library.helpers * passes_us;
  if (passes_us == 0 || !is_pointwise || s.groups > 1 || m.architecture.line == ChipLine::cdna) return kernel;
  product.misalignment = s.row_misalignment;
  const KernelTime in_place = product_time(m, tuning, c, product);
  return in_place.busy_us < kernel.busy_us ? in_place : kernel;
}

/// The faster of that and a direct kernel on the vector units.
inline KernelTime convolution_time(const Machine& m, const Tuning& tuning, const ConvShape& s) {
  ConvolutionConstants<> c;
  if (tuning.fitted.family == Family::convolution) {
    c = constants_in<ConvolutionConstants>(tuning.fitted.constants);
  } else {
    static_cast<GemmConstants<>&>(c) = constants_in<GemmConstants>(tuning.fitted.constants);
  }
  const ConvAlgorithm algorithm = m.conditions.algorithm;
  const KernelTime kernel = convolution_by_product(m, tuning, c, s);

  const double flops = 2 * s.positions * s.groups * s.inputs * s.outputs * s.taps;
  const double share = c.direct_share * (s.groups > 1 && s.pass != ProductPass::forward ? c.grouped_grad_share : 1);
  const double vector_us = flops / (Machine::per_us(vector_peak(m.device, DType::fp32)) * share);
  const double dram_us = miss_share(m, c, s.bytes) * s.bytes / streaming_rate(m, c, tuning.library);
  const double direct_us = std::hypot(vector_us, std::max(dram_us, s.bytes / m.l2_rate));
  const bool may_be_direct = algorithm == ConvAlgorithm::unknown || s.groups > 1;
  if (algorithm != ConvAlgorithm::direct && (!may_be_direct || kernel.busy_us <= direct_us)) return kernel;

  KernelTime direct{direct_us, kernel.launch_us, {}, {s.bytes, s.bytes, miss_share(m, c, s.bytes) * s.bytes}};
  direct.wait_us[Limiter::vector] = vector_us;
  direct.wait_us[Limiter::dram] = dram_us;
  return direct;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
