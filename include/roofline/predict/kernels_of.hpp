#pragma once

// The kernels that each op launches.

#include <roofline/predict/conv_algorithms.hpp>
#include <roofline/predict/families.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// An op on a machine, with what is already known of it.
struct Job {
  const Machine& machine;
  const Wiring& wiring;
  const Work& work;
  const Placement& floor;

  [[nodiscard]] Family product_family() const { return machine.on_tensor ? Family::gemm : Family::vector_gemm; }
  [[nodiscard]] double bytes() const { return work.bytes[Level::dram].value(); }
};

/// The kernels of one op, held without allocation. The first is the one that the op's timings calibrate.
class Kernels {
 public:
  Kernels() = default;
  Kernels(const Kernel& only) : list_{only}, size_(1) {}

  void add(const Kernel& kernel) { list_.at(size_++) = kernel; }
  [[nodiscard]] const Kernel* begin() const { return list_.data(); }
  [[nodiscard]] const Kernel* end() const { return list_.data() + size_; }

 private:
  std::array<Kernel, 5> list_;
  std::size_t size_ = 0;
};

/// Wide loads take 16 bytes at a time.
inline bool is_unaligned(std::int64_t row_elements, DType dtype, std::uint64_t load_bits = 128) {
  return static_cast<std::uint64_t>(row_elements) * static_cast<std::uint64_t>(bits(dtype)) % load_bits != 0;
}

/// The loads for each element of such rows, or 0 if wide loads can take them. Beside those, NVIDIA's libraries have
/// kernels that load 4 bytes and kernels that load one element. AMD's were timed to gain next to nothing from
/// alignment.
inline double misalignment(const Machine& m, std::int64_t row_elements, DType dtype) {
  if (!is_unaligned(row_elements, dtype) || m.architecture.line == ChipLine::cdna) return 0;
  return is_unaligned(row_elements, dtype, 32) ? 1 : std::min(bits(dtype) / 32.0, 1.0);
}

/// Only the contiguous axis of each matrix matters. That of the output is n.
inline double misalignment(const Machine& m, const Gemm& op) {
  const OperandLayout layout = m.conditions.layout;
  const bool input_is_transposed = layout == OperandLayout::tn || layout == OperandLayout::tt;
  const bool has_rows_of_k = layout != OperandLayout::tn;
  // A size's lowest set bit decides its alignment, so the union of their bits has the worst.
  return misalignment(m, op.n | (has_rows_of_k ? op.k : 0) | (input_is_transposed ? op.m : 0), op.dtype);
}

/// Whether a weight must be converted before it is multiplied. Tensor cores with fp4 take it beside fp8 as it is.
inline bool must_widen(const Device& device, DType weight, DType input) {
  const bool is_native = weight == DType::fp4 && input == DType::fp8 && device.sm.tensor[DType::fp4] > 0;
  return size_of(weight) != size_of(input) && !is_native;
}

inline Kernel product_kernel(Family family, const Product& p, Traits traits) {
  return {family, traits.with(Trait::batched, p.batch > 1).with(Trait::unaligned, p.misalignment > 0), p};
}

inline Kernel sweep_kernel(const Sweep& sweep, Traits traits) {
  return {Family::rowwise, traits.with(sweep.sort), sweep};
}

/// The products behind the gradients of `p`: dA = dC B^T and dB = A^T dC.
/// The tensor cores need both operands narrow, so a narrow product's incoming gradient is cast too.
inline Product input_gradient(const Product& p) {
  const bool is_narrow = p.a_bytes < 2;
  Product gradient{p.batch,
                   p.m,
                   p.k,
                   p.n,
                   is_narrow ? p.a_bytes : p.c_bytes,
                   p.b_bytes,
                   is_narrow ? p.c_bytes : p.a_bytes,
                   p.bytes,
                   p.speedup,
                   p.misalignment};
  gradient.widens = p.widens;
  gradient.has_block_scales = p.has_block_scales;
  return gradient;
}

inline Product weight_gradient(const Product& p) {
  const bool is_narrow = p.a_bytes < 2;
  Product gradient{p.batch,
                   p.k,
                   p.n,
                   p.m,
                   p.a_bytes,
                   is_narrow ? p.a_bytes : p.c_bytes,
                   is_narrow ? p.c_bytes : std::max(p.a_bytes, p.b_bytes),
                   p.bytes,
                   p.speedup,
                   p.misalignment};
  gradient.has_block_scales = p.has_block_scales;
  return gradient;
}

/// For GEMM and convolution, whose backward pass is a kernel for each gradient. `make` takes the pass and its bytes.
template <class T, class Make>
Kernels kernel_for_each_gradient(const Job& job, const T& op, Make make) {
  if (!op.input_grad && !op.weight_grad) return sweep_kernel({job.work}, Trait::other_op);
  Kernels kernels;
  for (const bool for_input : {true, false}) {
    T part = op;
    (for_input ? part.weight_grad : part.input_grad) = false;
    if (part.input_grad || part.weight_grad)
      kernels.add(make(for_input ? ProductPass::input_gradient : ProductPass::weight_gradient,
                       tensors_of(part).traffic().value()));
  }
  return kernels;
}

template <class T, class Make>
Kernels kernel_for_each_pass(const Job& job, const T& op, Make make) {
  return op.backward ? kernel_for_each_gradient(job, op, make) : Kernels(make(ProductPass::forward, job.bytes()));
}

ROOFLINE_LAZY Kernels kernels_of(const Job& job, const Gemm& op) {
  using Formula = Describe<Gemm>;
  Product p{real(op.batch), real(op.m), real(op.n), real(op.k), size_of(op.dtype).value()};
  p.b_bytes = Formula::stored_weight(op).value() / (p.k * p.n);
  p.c_bytes = size_of(op.out_dtype.value_or(op.dtype)).value();
  p.misalignment = misalignment(job.machine, op);
  p.widens = must_widen(job.machine.device, Formula::weight_dtype(op), op.dtype);
  p.has_block_scales = op.scaling == Scaling::block128;
  // Assumed: sparse kernels realise half of the gain that their peak promises.
  if (job.work.sparse)
    p.speedup = (1 + sparse_peak(job.machine.device, op.dtype) / peak(job.machine.device, op.dtype)) / 2;
  const Traits traits = Traits().with(Trait::sparse, op.sparse).with(Trait::quantised, p.widens);
  return kernel_for_each_pass(job, op, [&](ProductPass pass, double bytes) {
    p.bytes = bytes;
    return product_kernel(job.product_family(),
                          pass == ProductPass::forward          ? p
                          : pass == ProductPass::input_gradient ? input_gradient(p)
                                                                : weight_gradient(p),
                          traits);
  });
}

/// With the channels first, what a stride skips along the last axis lies in the same sectors of 32 bytes as what it
/// reads. This is the first over the second.
inline double skipped_within_sectors(const Conv& op) {
  const std::size_t last = op.size.rank() - 1;
  const double read = Describe<Conv>::size_read(op, last);
  if (op.transposed || read == 0) return 0;
  return std::min(real(op.size[last]) / read, 32 / size_of(op.dtype).value()) - 1;
}

/// A transposed convolution is the input's gradient of an ordinary one, and the other way round.
ROOFLINE_LAZY Kernels kernels_of(const Job& job, const Conv& op) {
  const auto positions = Describe<Conv>::positions(op);
  ConvShape shape{
      {}, real(op.batch), op.transposed ? positions.inputs : positions.outputs, positions.taps, real(op.groups)};
  shape.inputs = real(op.transposed ? op.out_channels : op.in_channels) / shape.groups;
  shape.outputs = real(op.transposed ? op.in_channels : op.out_channels) / shape.groups;
  shape.element_bytes = size_of(op.dtype).value();
  shape.takes_patches = positions.taps > 1;
  for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
    shape.has_stride = shape.has_stride || op.stride[axis] > 1;
    shape.takes_patches = shape.takes_patches && op.stride[axis] >= op.kernel[axis];
  }
  shape.skipped_bytes = (positions.inputs - positions.inputs_read) * real(op.in_channels) * shape.element_bytes;
  shape.input_bytes =
      (op.transposed ? positions.outputs : positions.inputs_read) * shape.groups * shape.inputs * shape.element_bytes;
  const double shared_sectors = keeps_channels_first(job.machine) ? shape.input_bytes * skipped_within_sectors(op) : 0;
  shape.input_bytes += shared_sectors;
  shape.workspace = workspace_bytes(op, job.machine.conditions.algorithm);
  shape.row_misalignment = misalignment(
      job.machine, static_cast<std::int64_t>(std::min(shape.positions / shape.samples, real(max_size))), op.dtype);
  return kernel_for_each_pass(job, op, [&](ProductPass pass, double bytes) {
    shape.pass = pass;
    if (op.transposed && pass != ProductPass::weight_gradient)
      shape.pass = pass == ProductPass::forward ? ProductPass::input_gradient : ProductPass::forward;
    shape.bytes = bytes + (shape.pass == ProductPass::input_gradient ? 0 : shared_sectors);
    return Kernel{Family::convolution, Traits().with(Trait::batched, op.groups > 1), shape};
  });
}

/// Fills in what a grouped GEMM and a layer of experts share. A backward pass repeats each product for each gradient.
template <class T>
Kernel experts_kernel(const Job& job, const T& op, ExpertShape shape) {
  const Tensors tensors = tensors_of(op);
  const double passes = job.work.matmul_flops().value() / (2 * shape.rows * shape.weights);
  for (double* each : {&shape.weights, &shape.depth, &shape.columns, &shape.products}) *each *= passes;
  shape.weight_bytes = tensors.weights.value() / shape.active;
  shape.bytes = job.bytes() - tensors.weights.value();
  shape.widens = must_widen(job.machine.device, op.weight_dtype.value_or(op.dtype), op.dtype);
  shape.has_block_scales = op.scaling == Scaling::block128;
  shape.is_four_bit = bits(op.dtype) == 4;
  return {Family::experts, Traits().with(Trait::quantised, shape.widens), shape};
}

ROOFLINE_LAZY Kernels kernels_of(const Job& job, const GroupedGemm& op) {
  ExpertShape shape{
      real(op.m), Describe<GroupedGemm>::active(op), real(op.n) * real(op.k), 0, real(op.k), real(op.n), 0, 1};
  shape.local_experts = real(op.groups);
  return experts_kernel(job, op, shape);
}

ROOFLINE_LAZY Kernels kernels_of(const Job& job, const Moe& op) {
  using Formula = Describe<Moe>;
  const double width = real(Formula::width(op));
  ExpertShape shape{Formula::rows(op),           Formula::active(op),
                    Formula::expert_weights(op), 0,
                    real(op.hidden) + width,     real(op.hidden) + (op.gated ? 2 : 1) * width};
  shape.local_experts = real(Formula::local_experts(op));
  shape.choices = real(op.tokens) * real(op.top_k);
  if (op.distribution == Routing::skewed && !op.active_experts) {
    // The largest of n sums lies about sqrt(2 ln n) standard deviations above their mean.
    const PowerLaw law(real(op.tokens), shape.choices / real(op.experts));
    const double variance = std::max(law.mean_square() / squared(law.mean()) - 1, real(op.experts) / shape.choices);
    shape.excess = std::sqrt(2 * std::log(real(op.expert_parallel)) * variance / shape.local_experts *
                             (1 - 1 / real(op.expert_parallel)));
  }
  if (op.covers == MoePart::layer) {
    shape.tokens = real(op.tokens);
    shape.token_bytes = real(op.hidden) * std::max(size_of(op.dtype).value(), 2.0) * (op.backward ? 2 : 1);
  }
  return experts_kernel(job, op, shape);
}

/// Scores, softmax and values, as separate kernels over the whole score matrix.
ROOFLINE_LAZY Kernels unfused_attention_kernels(const Job& job, const Attention& op, const AttentionShape& h) {
  const double streams = h.batch * h.kv_heads;
  const double size = h.element_bytes;
  const double rows = h.group * h.queries;
  const auto product = [&](double columns, double depth) {
    return Product{streams, rows, columns, depth,
                   size,    size, size,    streams * (rows * depth + depth * columns + rows * columns) * size};
  };
  Kernels kernels;
  const auto add = [&](Product p) {
    p.has_tokens_across = true;
    kernels.add(product_kernel(job.product_family(), p, Trait::unfused));
  };
  for (const Product& p : {product(h.keys, real(op.head_dim)), product(real(*op.v_head_dim), h.keys)}) {
    add(op.backward ? input_gradient(p) : p);
    if (op.backward) add(weight_gradient(p));
  }
  Sweep softmax{no_work(op.dtype), Trait::softmax, streams * rows, h.keys};
  softmax.work.stream(Bytes((op.backward ? 3 : 2) * softmax.rows * softmax.cols * size));
  kernels.add(sweep_kernel(softmax, Trait::unfused));
  return kernels;
}

ROOFLINE_LAZY Kernels kernels_of(const Job& job, const Attention& given) {
  const Attention op = with_fallbacks(given);
  const AttentionShape h(op, job.work);
  if (!op.fused) return unfused_attention_kernels(job, op, h);

  const Traits traits = Traits()
                            .with(Trait::window, h.most_keys < real(*op.kv_len))
                            .with(Trait::quantised, size_of(*op.kv_dtype) != size_of(op.dtype))
                            .with(Trait::other_op, op.head_dim != *op.v_head_dim || op.head_dim > 256)
                            .with(Trait::sparse, op.selected_keys > 0)
                            .with(Trait::batched, op.total_pairs.has_value());
  if (!op.backward && op.q_len == 1) return Kernel{Family::decode, traits, h};
  return Kernel{Family::prefill, traits.with(Trait::unmasked, !op.causal).with(Trait::chunked, op.q_len != *op.kv_len),
                h};
}

/// With the batch's own statistics, it must see all of its inputs before it can write anything.
ROOFLINE_LAZY Kernels kernels_of(const Job& job, const BatchNorm& op) {
  Sweep sweep{job.work, Trait::batchnorm, real(op.channels), Describe<BatchNorm>::elements(op) / real(op.channels)};
  if (op.training) sweep.second_pass = job.bytes() * (op.backward ? 2.0 / 3 : 1.0 / 2);
  if (op.training || op.backward) return sweep_kernel(sweep, Trait::elementwise);
  sweep.sort = Trait::elementwise;  // with each channel's factors broadcast
  sweep.strided = sweep.rows * sweep.cols;
  return sweep_kernel(sweep, Trait::strided + Trait::other_op);
}

/// The usual kernels pass each chunk's state through memory, and have no chunks under 64 tokens.
ROOFLINE_LAZY Kernels kernels_of(const Job& job, const Scan& op) {
  Work work = job.work;
  const double chunks = std::max(0.0, real(op.tokens) / std::max(real(op.chunk_size), 64.0) - 1);
  work.stream((op.backward ? 4 : 2) * chunks * Describe<Scan>::state_elements(op) * size_of(op.dtype));
  const Seconds arithmetic = job.floor.pipe_time[job.machine.on_tensor ? Pipe::tensor : Pipe::vector];
  return Kernel{job.product_family(), Trait::other_op, ShapelessProduct{work, arithmetic}};
}

template <Exchange Which>
Kernels kernels_of(const Job& job, const Collective<Which>& op) {
  const Route route = route_of(job.machine.device, job.wiring, transfer_of(op));
  const Traits traits = Traits(route.fabric == Fabric::pcie ? Trait::pcie : Trait::link)
                            .with(Trait::mesh, route.fabric == Fabric::mesh)
                            .with(Trait::multi_node, route.nodes > 1)
                            .with(Trait::other_op, route.local > 8);
  return Kernel{Family::collective, traits, RoutedCollective{route, Bytes(job.bytes())}};
}

/// The sort whose timings stand for this one, and whether that is only a near relative.
constexpr std::pair<Trait, bool> timed_sort(Sort sort) {
  if (sort == Sort::layernorm) return {Trait::layernorm, false};
  if (sort == Sort::rmsnorm) return {Trait::rmsnorm, false};
  if (sort == Sort::cast) return {Trait::cast, false};
  if (sort == Sort::reduction) return {Trait::reduction, false};
  if (sort == Sort::gated) return {Trait::gated, false};
  if (sort == Sort::softmax || sort == Sort::loss) return {Trait::softmax, sort == Sort::loss};
  if (sort == Sort::activation || sort == Sort::dropout) return {Trait::activation, sort == Sort::dropout};
  return {Trait::elementwise, sort != Sort::elementwise};
}

/// An op that says no more is one kernel, known by its tensors and its totals.
ROOFLINE_LAZY Kernel single_kernel(const Job& job, const Tensors& tensors) {
  if (job.work.matmul_flops() > Flops()) {
    const Seconds arithmetic = job.floor.pipe_time[job.machine.on_tensor ? Pipe::tensor : Pipe::vector];
    return {job.product_family(), Trait::other_op, ShapelessProduct{job.work, arithmetic}};
  }
  const auto [sort, is_relative] = timed_sort(tensors.sort);
  const RowShape& rows = tensors.rows;
  const bool is_by_row = sort != Trait::elementwise && sort != Trait::activation && sort != Trait::reduction;
  const Traits length = Traits().with(Trait::short_rows, rows.length < 512).with(Trait::long_rows, rows.length > 32768);
  Sweep sweep{job.work, sort, real(rows.count), real(rows.length), size_of(job.work.dtype).value(), rows.effort};
  // An op that gives only its totals is taken to move six bytes for each element.
  if (rows.count == 0) std::tie(sweep.rows, sweep.cols) = std::pair(1, job.bytes() / 6);
  const double flops = job.work.total_flops().value();
  const double elements = rows.count == 0 && flops > 0 ? std::min(flops, job.bytes() / 3) : sweep.rows * sweep.cols;
  const Bytes smaller_operand = std::max(tensors.other_inputs, tensors.other_outputs);
  const bool broadcasts = tensors.sort == Sort::broadcast && smaller_operand > size_of(job.work.dtype) &&
                          smaller_operand < std::max(tensors.input, tensors.output);
  if (broadcasts || !job.machine.conditions.contiguous) sweep.strided = elements;
  return sweep_kernel(sweep, Traits()
                                 .with(Trait::other_op, is_relative)
                                 .with(length, is_by_row)
                                 .with(Trait::strided, sweep.strided > 0)
                                 .with(Trait::elementwise, sort == Trait::reduction));
}

template <class T>
Kernels kernels_of(const Job& job, const T& op) {
  return single_kernel(job, tensors_of(op));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
