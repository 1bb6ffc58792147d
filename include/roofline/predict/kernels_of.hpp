#pragma once

// The kernels that each op launches. `launch(family, traits, model)` receives them one by one, and
// calls `model` with the constants that it picks. The first is the one that the op's timings calibrate.

#include <roofline/predict/attention.hpp>
#include <roofline/predict/collective.hpp>
#include <roofline/predict/gemm.hpp>
#include <roofline/predict/rowwise.hpp>

namespace roofline::detail {

/// An op on a machine, with what is already known of it.
struct Job {
  const Machine& machine;
  const Wiring& wiring;
  const Work& work;
  const Placement& floor;

  [[nodiscard]] Family product_family() const { return machine.on_tensor ? Family::gemm : Family::vector_gemm; }
  [[nodiscard]] double bytes() const { return work.bytes[Level::dram].value(); }
};

/// Vector loads take 16 bytes at a time.
inline bool is_unaligned(std::int64_t row_elements, DType dtype) { return row_elements % 128 * bits(dtype) % 128 != 0; }

template <class Launch>
void launch_product(const Job& job, Family family, const Product& p, Traits traits, Launch& launch) {
  launch(family, traits.with(Trait::batched, p.batch > 1).with(Trait::unaligned, p.unaligned),
         [&](const Fitted& fitted) { return product_kernel(job.machine, fitted, p); });
}

template <class Launch>
void launch_sweep(const Job& job, const Sweep& sweep, const Work& work, Traits traits, Launch& launch) {
  launch(Family::rowwise, traits.with(sweep.sort),
         [&](const Fitted& fitted) { return sweep_kernel(job.machine, fitted, sweep, work); });
}

/// The products behind the gradients of `p`: dA = dC B^T and dB = A^T dC.
inline Product input_gradient(const Product& p) {
  return {p.batch, p.m, p.k, p.n, p.c_bytes, p.b_bytes, p.a_bytes, p.bytes, p.speedup, p.unaligned};
}
inline Product weight_gradient(const Product& p) {
  return {p.batch, p.k,       p.n,        p.m, p.a_bytes, p.c_bytes, std::max(p.a_bytes, p.b_bytes),
          p.bytes, p.speedup, p.unaligned};
}

/// For GEMM and convolution, whose backward pass is a kernel for each gradient.
template <class T, class Launch>
void launch_passes(const Job& job, const T& op, Family family, Product p, Traits traits, Launch& launch) {
  if (!op.backward) return launch_product(job, family, p, traits, launch);
  if (!op.input_grad && !op.weight_grad) return launch_sweep(job, {}, job.work, traits.with(Trait::other_op), launch);
  for (const bool for_input : {true, false}) {
    T part = op;
    (for_input ? part.weight_grad : part.input_grad) = false;
    if (!part.input_grad && !part.weight_grad) continue;
    p.bytes = count(part).bytes[Level::dram].value();
    launch_product(job, family, for_input ? input_gradient(p) : weight_gradient(p), traits, launch);
  }
}

template <class Launch>
void launch_kernels(const Job& job, const Gemm& op, Launch& launch) {
  using Formula = Describe<Gemm>;
  Product p{real(op.batch), real(op.m), real(op.n), real(op.k), size_of(op.dtype).value()};
  p.b_bytes = Formula::stored_weight(op).value() / (p.k * p.n);
  p.c_bytes = size_of(op.out_dtype.value_or(op.dtype)).value();
  p.bytes = job.bytes();
  p.unaligned = is_unaligned(op.k, op.dtype) || is_unaligned(op.n, op.dtype);
  // Assumed: sparse kernels realise half of the gain that their peak promises.
  if (job.work.sparse)
    p.speedup = (1 + sparse_peak(job.machine.device, op.dtype) / peak(job.machine.device, op.dtype)) / 2;
  const Traits traits = Traits()
                            .with(Trait::sparse, op.sparse)
                            .with(Trait::quantised, size_of(Formula::weight_dtype(op)) != size_of(op.dtype));
  launch_passes(job, op, job.product_family(), p, traits, launch);
}

/// An implicit GEMM in each group: positions by output channels, summed over input channels and taps.
template <class Launch>
void launch_kernels(const Job& job, const Conv& op, Launch& launch) {
  constexpr double gather_share = 0.85;  // assumed: the cost of finding each tap's input
  double positions = real(op.batch);
  double taps = 1;
  for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
    positions *= op.transposed ? real(op.size[axis]) : Describe<Conv>::output_size(op, axis);
    taps *= real(op.kernel[axis]);
  }
  const std::int64_t inputs = op.in_channels / op.groups;
  const std::int64_t outputs = op.out_channels / op.groups;
  if (op.groups > 1 && inputs < 8) {  // depthwise kernels use the vector units
    Work work = job.work;
    work.flops = {Flops(), work.total_flops()};
    return launch_sweep(job, {}, work, Trait::other_op, launch);
  }
  const double element = size_of(op.dtype).value();
  // Libraries pad the channels, rather than take a kernel for unaligned rows.
  const double padded_inputs = real(ceil_div(inputs, 4) * 4);
  const Product p{real(op.groups),
                  positions,
                  real(outputs) * (op.transposed ? taps : 1),
                  padded_inputs * (op.transposed ? 1 : taps),
                  element,
                  element,
                  element,
                  job.bytes(),
                  gather_share};
  launch_passes(job, op, Family::convolution, p, {}, launch);
}

/// Scores, softmax and values, as separate kernels over the whole score matrix.
template <class Launch>
void launch_unfused(const Job& job, const Attention& op, const Heads& h, Launch& launch) {
  const auto product = [&](double rows, double columns, double depth) {
    const double streams = h.batch * h.kv_heads;
    const double size = h.element_bytes;
    return Product{streams, rows, columns, depth,
                   size,    size, size,    streams * (rows * depth + depth * columns + rows * columns) * size};
  };
  const double rows = h.group * h.queries;
  for (const Product& p : {product(rows, h.keys, real(op.head_dim)), product(rows, real(*op.v_head_dim), h.keys)}) {
    launch_product(job, job.product_family(), op.backward ? input_gradient(p) : p, Trait::unfused, launch);
    if (op.backward) launch_product(job, job.product_family(), weight_gradient(p), Trait::unfused, launch);
  }
  const Sweep softmax{Trait::softmax, h.batch * h.kv_heads * rows, h.keys, h.element_bytes};
  Work work = no_work(op.dtype);
  work.stream(Bytes((op.backward ? 3 : 2) * softmax.rows * softmax.cols * h.element_bytes));
  launch_sweep(job, softmax, work, Trait::unfused, launch);
}

template <class Launch>
void launch_kernels(const Job& job, const Attention& given, Launch& launch) {
  const Attention op = with_fallbacks(given);
  const Heads h(op, job.work);
  if (!op.fused) return launch_unfused(job, op, h, launch);
  const Traits traits = Traits()
                            .with(Trait::window, op.window > 0 && op.window < *op.kv_len)
                            .with(Trait::quantised, size_of(*op.kv_dtype) != size_of(op.dtype))
                            .with(Trait::other_op, op.head_dim != *op.v_head_dim || op.head_dim > 256);
  if (!op.backward && (op.q_len == 1 || (op.q_len <= 64 && *op.kv_len >= 8 * op.q_len))) {
    launch(Family::decode, traits.with(Trait::chunked, op.q_len > 1),
           [&](const Fitted& fitted) { return decode_kernel(job.machine, fitted, h); });
  } else {
    launch(Family::prefill, traits.with(Trait::unmasked, !op.causal).with(Trait::chunked, op.q_len != *op.kv_len),
           [&](const Fitted& fitted) { return prefill_kernel(job.machine, fitted, h); });
  }
}

constexpr Trait sort_of(std::string_view kind) {
  if (kind == "layernorm") return Trait::layernorm;
  if (kind == "rmsnorm") return Trait::rmsnorm;
  if (kind == "softmax" || kind == "cross_entropy") return Trait::softmax;
  if (kind == "swiglu" || kind == "geglu") return Trait::gated;
  return kind == "gelu" || kind == "silu" || kind == "dropout" ? Trait::activation : Trait::elementwise;
}

template <const RowFormula& Formula, class Launch>
void launch_kernels(const Job& job, const Rowwise<Formula>& op, Launch& launch) {
  constexpr Trait sort = sort_of(Formula.kind);
  constexpr bool stands_apart =
      Formula.kind == "cross_entropy" || Formula.kind == "reduce" || Formula.kind == "dropout";
  const double effort = (op.backward ? Formula.backward : Formula.forward).matrices / Formula.forward.matrices;
  const Sweep sweep{sort, real(op.rows), real(op.cols), size_of(op.dtype).value(), effort};
  constexpr bool by_row = sort != Trait::elementwise && sort != Trait::activation;
  const Traits length = Traits().with(Trait::short_rows, op.cols < 512).with(Trait::long_rows, op.cols > 32768);
  launch_sweep(job, sweep, job.work, Traits().with(Trait::other_op, stands_apart).with(length, by_row), launch);
}

template <Operator Which, class Launch>
void launch_kernels(const Job& job, const Binary<Which>& op, Launch& launch) {
  launch_sweep(job, {}, job.work, Traits().with(Trait::other_op, op.lhs_elements || op.rhs_elements), launch);
}

/// With the batch's own statistics, it must see all of its inputs before it can write anything.
template <class Launch>
void launch_kernels(const Job& job, const BatchNorm& op, Launch& launch) {
  Sweep sweep;
  if (op.training) sweep.second_pass = job.bytes() * (op.backward ? 2.0 / 3 : 1.0 / 2);
  launch_sweep(job, sweep, job.work, Trait::other_op, launch);
}

template <Exchange Which, class Launch>
void launch_kernels(const Job& job, const Collective<Which>& op, Launch& launch) {
  const Route route = route_of(job.machine.device, job.wiring, transfer_of(op));
  const Traits traits = Traits(route.fabric == Fabric::pcie ? Trait::pcie : Trait::link)
                            .with(Trait::mesh, route.fabric == Fabric::mesh)
                            .with(Trait::multi_node, route.nodes > 1)
                            .with(Trait::other_op, route.local > 8);
  launch(Family::collective, traits,
         [&](const Fitted& fitted) { return collective_kernel(job.machine, fitted, route, job.work); });
}

/// Any other op is one kernel, known by its totals.
template <class T, class Launch>
void launch_kernels(const Job& job, const T& /*op*/, Launch& launch) {
  if (job.work.matmul_flops() == Flops()) return launch_sweep(job, {}, job.work, Trait::other_op, launch);
  launch(job.product_family(), Trait::other_op,
         [&](const Fitted& fitted) { return shapeless_product_kernel(job.machine, fitted, job.work, job.floor); });
}

}  // namespace roofline::detail
