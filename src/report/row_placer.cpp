#include "report/row_placer.hpp"

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {

RowPlacer::RowPlacer(const PlaceOptions& options) : options_(options) {
  std::set<std::string_view> ids;
  for (const Device& device : options.devices) {
    if (!ids.insert(device.id).second) refuse("two devices have the id {}; each needs its own", in_quotes(device.id));
  }
}

/// The caller's devices come first, so that our own output can name a device that came from a file.
const Device& RowPlacer::named_device(const std::string& name) {
  for (const Device& device : options_.devices) {
    if (device.id == std::string_view(name)) return device;
  }
  if (const auto known = named_.find(name); known != named_.end()) return known->second;
  return named_[name] = at("device", [&] { return unwrap(load_device(name, options_.warn)); });
}

Op RowPlacer::in_a_dtype_of(const Device& device, const OpRow& row) {
  Op op = row.op;
  if (!row.default_dtype || computes_in(device, DType::bf16)) return op;
  const DType dtype = computes_in(device, DType::fp16) ? DType::fp16 : DType::fp32;
  visit_op(op, [&](auto& each) { each.dtype = dtype; });
  if (told_of_dtype_.emplace(device.id.view()).second) {
    tell(options_.warn, "{} has no bf16, so ops that name no dtype are placed in {}", printable(device.id),
         to_string(dtype));
  }
  return op;
}

void RowPlacer::point_out_assumed_network(const Device& device, const Op& op) {
  const Wiring wiring = with_defaults(device, options_.wiring);
  const bool spans_nodes = visit_op(op, [&]<class T>(const T& each) {
    if constexpr (is_collective<T>) return each.ranks > wiring.devices_per_node;
    return false;
  });
  if (spans_nodes && options_.wiring.network.per_device == Bandwidth() &&
      told_of_network_.emplace(device.id.view()).second) {
    tell(options_.warn, "{}: assuming nodes of {}, joined by InfiniBand at {} Gbit/s for each device; see --network",
         printable(device.id), wiring.devices_per_node, 8 * in_gb_per_s(wiring.network.per_device));
  }
}

PlacedOp RowPlacer::place_on(const Device& device, const OpRow& row) {
  const Op op = in_a_dtype_of(device, row);
  point_out_assumed_network(device, op);
  return {row,
          device,
          as_written(op),
          unwrap(work(op)),
          unwrap(place_op(device, options_.wiring, op, row.conditions)),
          unwrap(predict_op(device, options_.wiring, op, row.conditions, options_.calibration)),
          estimated_.try_emplace(&device, device).first->second};
}

std::vector<PlacedOp> RowPlacer::place_on_devices(const OpRow& row) {
  return at(row.origin, [&] {
    if (!is_amount(row.count)) refuse("count{}", amount_range);
    if (!row.device.empty()) return std::vector{place_on(named_device(row.device), row)};
    if (options_.devices.empty()) refuse("device: none is named; pass one with -d, such as -d h100-sxm");
    std::vector<PlacedOp> placed;
    placed.reserve(options_.devices.size());
    for (const Device& device : options_.devices) placed.push_back(place_on(device, row));
    return placed;
  });
}

}  // namespace roofline::detail
