#include <roofline/roofline.hpp>
#include <sstream>

#include "pin.hpp"

namespace pinned {

using namespace roofline;

static_assert(in_order(ErrorCode::invalid_op, ErrorCode::invalid_device, ErrorCode::unknown_device,
                       ErrorCode::unsupported, ErrorCode::bad_input, ErrorCode::write_failed, ErrorCode::no_gpu));
static_assert(in_order(DType::fp64, DType::fp32, DType::tf32, DType::fp16, DType::bf16, DType::fp8, DType::int8,
                       DType::fp4, DType::int4));
static_assert(in_order(Pipe::tensor, Pipe::vector, Pipe::sfu));
static_assert(in_order(Level::l1, Level::l2, Level::dram));
static_assert(in_order(Topology::switched, Topology::mesh));
static_assert(in_order(Bound::none, Bound::compute, Bound::memory, Bound::link));
static_assert(in_order(Cache::cold, Cache::warm));
static_assert(in_order(Timing::kernel, Timing::graph, Timing::eager));
Error pin(const Error& x) { return {x.code, x.message}; }
Work pin(const Work& x) { return {x.flops, x.bytes, x.dtype, x.sparse}; }
Sm pin(const Sm& x) { return {x.vector, x.tensor, x.sparse, x.tensor_fp16_acc16, x.sfu, x.tensor_cores}; }
CacheLevel pin(const CacheLevel& x) { return {x.size, x.bytes_per_cycle, x.latency_cycles}; }
Dram pin(const Dram& x) { return {x.type, x.size, x.bus_bits, x.pin_gbit_per_s, x.stated_bandwidth, x.latency_cycles}; }
Link pin(const Link& x) { return {x.name, x.per_direction, x.topology, x.peers, x.reduces}; }
Rated pin(const Rated& x) { return {x.vector, x.tensor, x.dram}; }
Device pin(const Device& x) {
  return {x.id,
          x.name,
          x.vendor,
          x.architecture,
          x.chip,
          x.compute_capability,
          x.category,
          x.year,
          x.sms,
          x.base_clock,
          x.boost_clock,
          x.tensor_clock,
          x.sm,
          x.l1,
          x.l2,
          x.last_level_cache,
          x.dram,
          x.link,
          x.pcie_generation,
          x.watts,
          x.source,
          x.estimated,
          x.third_party,
          x.note,
          x.rated};
}
Network pin(const Network& x) { return {x.per_device, x.latency}; }
Wiring pin(const Wiring& x) { return {x.gpus_per_node, x.network}; }
Cluster pin(const Cluster& x) { return {x.device, x.wiring}; }
Conditions pin(const Conditions& x) { return {x.timing, x.cache, x.measured}; }
Achieved pin(const Achieved& x) { return {x.flop_rate, x.bandwidth, x.roof_share}; }
Placement pin(const Placement& x) {
  return {x.bound,      x.floor,     x.flops,      x.bytes,    x.intensity, x.ridge_point,
          x.attainable, x.pipe_time, x.level_time, x.achieved, x.link_time};
}
AdamW pin(const AdamW& x) { return {x.parameters, x.grad_dtype, x.state_dtype, x.master_weights, x.dtype, x.backward}; }
Attention pin(const Attention& x) {
  return {x.heads,      x.q_len,      x.head_dim,    x.batch,          x.kv_heads,  x.kv_len,
          x.v_head_dim, x.causal,     x.window,      x.kv_dtype,       x.fused,     x.dtype,
          x.backward,   x.group_size, x.scale_dtype, x.values_in_keys, x.mask_bytes};
}
BatchNorm pin(const BatchNorm& x) { return {x.channels, x.size, x.batch, x.training, x.dtype, x.backward}; }
Conv pin(const Conv& x) {
  return {x.in_channels, x.out_channels, x.size,           x.kernel, x.batch, x.stride,   x.padding,    x.dilation,
          x.groups,      x.transposed,   x.output_padding, x.bias,   x.dtype, x.backward, x.input_grad, x.weight_grad};
}
Custom pin(const Custom& x) { return {x.flops, x.bytes, x.matmul, x.dtype, x.backward}; }
Embedding pin(const Embedding& x) { return {x.tokens, x.hidden, x.vocab, x.dtype, x.backward}; }
Gemm pin(const Gemm& x) {
  return {x.m,      x.n,     x.k,        x.batch,      x.weight_dtype, x.out_dtype,  x.bias,       x.accumulate,
          x.sparse, x.dtype, x.backward, x.group_size, x.scale_dtype,  x.input_grad, x.weight_grad};
}
Rope pin(const Rope& x) { return {x.tokens, x.heads, x.head_dim, x.batch, x.dtype, x.backward}; }

template <class... Ops>
void pin_rows(const Ops&... x) {
  use(Ops{x.rows, x.cols, x.dtype, x.backward}...);
}
template <class... Ops>
void pin_binary(const Ops&... x) {
  use(Ops{x.rows, x.cols, x.dtype, x.backward, x.lhs_elements, x.rhs_elements}...);
}
template <class... Ops>
void pin_collective(const Ops&... x) {
  use(Ops{x.ranks, x.message_bytes, x.dtype, x.backward}...);
}

void pin_the_other_ops() {
  pin_rows(LayerNorm(), RmsNorm(), Softmax(), CrossEntropy(), Reduce(), Relu(), Gelu(), Silu(), Tanh(), Sigmoid(),
           Dropout(), Copy(), SwiGlu(), GeGlu());
  pin_binary(Add(), Mul());
  pin_collective(AllReduce(), AllGather(), ReduceScatter(), AllToAll());
}

static_assert(!version.empty() && to_string(all<DType>()[0]) == "fp64" && bits(DType::int4) == 4 &&
              size_of(DType::bf16) == Bytes(2));
static_assert(in_gib(gib(2)) == 2 && in_gb(gb(2)) == 2 && kib(1024) == mib(1) && in_us(us(2)) == 2 &&
              in_ms(ms(2)) == 2);
static_assert(in_mhz(mhz(2)) == 2 && in_gb_per_s(gb_per_s(2)) == 2 && in_tflop_per_s(tflop_per_s(2)) == 2);
static_assert(Flops(6) / Bytes(2) == Intensity(3) && Flops(6) * Frequency(2) == FlopRate(12) &&
              Bytes(6) / Seconds(2) == Bandwidth(3));
static_assert((2 * Quantity<0, 1, 0>(1) + Bytes(4) / 2 - Bytes(1) * 3).value() == 1 && us(1) < us(2) && us(1) != us(2));
static_assert(Extent(7)[1] == 7 && Extent(1, 2).rank() == 2 && Extent(1, 2, 3)[2] == 3);
static_assert(Per<Level, int>(1, 2, 3)[Level::dram] == 3 && Text<7>("ab").append("c").append(1).view() == "abc1");

constexpr Op gemm = Gemm{8, 4096, 4096};
static_assert(gemm.kind() == "gemm" && gemm.get_if<Gemm>()->m == 8 &&
              work(gemm)->matmul_flops() == work(gemm)->total_flops());

bool places() {
  const Result<Device> found = find_device("l4");
  const Device& d = found.value();
  use(found.has_value(), *found, computes_in(d, DType::fp8), matmul_pipe(d, DType::fp8), peak(d, DType::fp8),
      peak(d, DType::fp8, Pipe::sfu), sparse_peak(d, DType::fp8), bandwidth(d, Level::l2), pcie_bandwidth(d),
      peer_bandwidth(d), ridge_point(d, DType::fp8), vector_cores(d), tensor_cores(d));
  for (const Device* each : catalog()) use(each->id.c_str(), each->id.empty(), each->id == "l4", Text<7>::capacity);
  use(devices::rtx_4070, devices::rtx_4080, devices::rtx_4090, devices::rtx_4000_ada, devices::rtx_6000_ada,
      devices::l4, devices::l40s, devices::a100_sxm_40gb, devices::a100_sxm_80gb, devices::a100_pcie_40gb,
      devices::a100_pcie_80gb, devices::a800_sxm_80gb, devices::a800_pcie_80gb, devices::a40, devices::a10,
      devices::rtx_3070, devices::rtx_3080, devices::rtx_3090, devices::rtx_a4000, devices::rtx_a5000,
      devices::rtx_a6000, devices::ascend_910b, devices::ascend_910b3, devices::ascend_910b4, devices::b200,
      devices::b300, devices::gb200, devices::gb300, devices::rtx_5090, devices::rtx_pro_6000,
      devices::rtx_pro_6000_server, devices::mi250x, devices::mi300x, devices::mi355x, devices::h100_sxm,
      devices::h100_pcie, devices::h100_nvl, devices::h200_sxm, devices::h800, devices::h20, devices::p100_sxm2_16gb,
      devices::p100_pcie_16gb, devices::p40, devices::t4, devices::rtx_2070, devices::rtx_2080, devices::rtx_2080_ti,
      devices::gtx_1660, devices::gtx_1660_ti, devices::quadro_rtx_5000, devices::quadro_rtx_6000,
      devices::quadro_rtx_8000, devices::v100_sxm2_32gb, devices::v100_pcie_32gb, devices::titan_v);

  std::ostringstream message;
  message << find_device("none").error().message;
  Work own;
  own.stream(mib(1));
  return !message.str().empty() && place(d, own) &&
         place(d, gemm, {Timing::kernel, Cache::cold, us(200)})->bound == Bound::memory &&
         place(Cluster{d, {4, infiniband(400)}}, AllReduce{8, 1024}) &&
         place(Cluster{d, {4, roce(100)}}, AllToAll{8, 1024}, {});
}

}  // namespace pinned

int main() { return pinned::places() ? 0 : 1; }
