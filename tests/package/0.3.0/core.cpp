#include <roofline/roofline.hpp>

#include "pin.hpp"

namespace pinned_0_3 {

using namespace roofline;

static_assert(in_order(ErrorCode::invalid_op, ErrorCode::invalid_device, ErrorCode::unknown_device,
                       ErrorCode::unsupported, ErrorCode::bad_input, ErrorCode::write_failed, ErrorCode::no_gpu,
                       ErrorCode::file_not_found, ErrorCode::read_failed));
static_assert(std::is_same_v<Quantize, Quantise>);
static_assert(devices::rtx_4060.pcie_lanes > 0);

Moe pin(const Moe& x) {
  return {x.tokens,          x.hidden,          x.intermediate, x.experts,        x.top_k,      x.gated,
          x.tensor_parallel, x.expert_parallel, x.distribution, x.active_experts, x.covers,     x.weight_dtype,
          x.scaling,         x.dtype,           x.backward,     x.input_grad,     x.weight_grad};
}

void name_devices() {
  using namespace devices;
  use(gb10, h800_pcie, mi300a, rtx_3060, rtx_3070_ti, rtx_4060, rtx_4060_ti, rtx_4060_ti_8gb, rtx_5060_ti,
      rtx_5060_ti_8gb, rtx_5070_ti);
}

bool takes_unsigned_sizes(std::size_t size) {
  return Bytes{size} == kib(size) / 1024 && Extent{size, size}[1] == Extent{size}[0];
}

}  // namespace pinned_0_3

int main() { return pinned_0_3::takes_unsigned_sizes(7) ? 0 : 1; }
