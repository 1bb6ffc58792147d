// What a running program's calls take on a device.

#include <fmt/ranges.h>

#include <algorithm>
#include <roofline/predict.hpp>

#include "base/failure.hpp"
#include "torch/call_reader.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::optional<MappedOp> map_live_call(TorchOp op, const Device& device) {
  op.tf32 = op.tf32 && computes_in(device, DType::tf32);
  if (is_communication(op.name)) {  // whose bytes alone say nothing of its time on the links
    const std::optional<Op> collective = live_collective(op);
    return collective && work(*collective) ? std::optional(MappedOp{*collective}) : std::nullopt;
  }
  std::optional<MappedOp> mapped = map_torch_op(op);
  if (!mapped) return {};
  if (op.name.starts_with("aten::scaled_dot_product_attention"))
    mapped->conditions.library = attention_backend(op, device).value_or(KernelLibrary::fa2);
  if (mapped->is_estimate || mapped->is_untimed) mapped->op = *work(mapped->op);  // which no hint takes for a stream
  return mapped;
}

std::optional<TorchCall> bias_call_of(const TorchCall& call) {
  const auto is_there = [](const std::vector<TorchArgument>& tensors, std::size_t i) {
    return i < tensors.size() && !tensors[i].shape.empty();
  };
  const bool is_forward = call.name == "aten::convolution" && is_there(call.arguments, 2) && is_there(call.results, 0);
  const bool is_backward_call =
      call.name == "aten::convolution_backward" && is_there(call.results, 2) && is_there(call.arguments, 0);
  if (!is_forward && !is_backward_call) return {};
  TorchCall own = call;
  if (is_forward) {
    TorchArgument bias = call.arguments[2];
    bias.shape.resize(call.results[0].shape.size() - 1, 1);
    bias.strides.clear();
    own.name = "aten::add_";
    own.arguments = {call.results[0], bias};
  } else {
    Shape axes{0};
    for (std::int64_t axis = 2; axis < std::ssize(call.arguments[0].shape); ++axis) axes.push_back(axis);
    own.name = "aten::sum";
    own.arguments = {call.arguments[0], {.value = fmt::format("[{}]", fmt::join(axes, ", "))}, {.value = "False"}};
    own.results = {call.results[2]};
  }
  return own;
}

MappedOp least_cost_of(const TorchOp& op, const Device& device) {
  if (const std::optional<MappedOp> mapped = map_live_call(op, device)) return *mapped;
  const CallReader call(op);
  const double bytes = std::clamp(call.result_bytes(), 1.0, real(max_size));
  const Op least = is_communication(op.name) ? AllGather{2, static_cast<std::int64_t>(bytes)} : streaming(2 * bytes);
  return {.op = least, .is_estimate = true};
}

Prediction predict_call(const MappedOp& mapped, const ReportOptions& on) {
  constexpr double assumed_slowdown_if_untimed = 3;
  const auto predicted = [&](const Op& op) {
    return unwrap(predict_op(on.devices.at(0), on.wiring, op, mapped.conditions, on.calibration));
  };
  Prediction p = predicted(mapped.op);
  if (mapped.serial) {
    const Prediction each = predicted(mapped.serial->each);
    if (mapped.serial->count * each.time > p.time) p.limiter = each.limiter;
    p.time = std::max(p.time, mapped.serial->count * each.time);
    p.low = std::max(p.low, mapped.serial->count * each.low);
    p.high = std::max(p.high, mapped.serial->count * each.high);
  }
  if (mapped.is_estimate || mapped.is_untimed) {
    p.high = std::max(p.high, assumed_slowdown_if_untimed * p.time);
    p.calibrated = false;
  }
  return p;
}

Seconds matmul_time_at_peak(const std::vector<TorchCall>& calls, const Device& device) {
  const Device rated = as_rated(device);
  Seconds time;
  for (const TorchCall& call : calls) {
    const Work done = unwrap(work(least_cost_of({call}, device).op));
    if (done.matmul_flops() > Flops()) time += done.matmul_flops() / peak(rated, done.dtype);
  }
  return time;
}

std::string lower_bound_text(const std::set<std::string>& uncounted) {
  if (uncounted.empty()) return {};
  return fmt::format("The time is a lower bound, as the work of these ops is not known: {}. ",
                     fmt::join(uncounted, ", "));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
