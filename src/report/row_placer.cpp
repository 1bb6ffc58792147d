#include "report/row_placer.hpp"

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {

void require_distinct_ids(const std::vector<Device>& devices) {
  std::set<std::string_view> ids;
  for (const Device& device : devices) {
    if (!ids.insert(device.id).second) refuse("two devices have the id {}; each needs its own", in_quotes(device.id));
  }
}

RowPlacer::RowPlacer(const ReportOptions& options) : options_(options) { require_distinct_ids(options.devices); }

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

void RowPlacer::point_out_assumed_wiring(const Device& device, const Op& op) {
  const std::optional<Route> route = visit_op(op, [&]<class T>(const T& each) -> std::optional<Route> {
    if constexpr (is_collective<T>) return route_of(device, options_.wiring, transfer_of(each));
    return {};
  });
  if (!route) return;
  const std::string id = printable(device.id);
  if (route->nodes > 1 && options_.wiring.network.per_device == Bandwidth() && told_of_network_.insert(id).second) {
    tell(options_.warn, "{}: assuming nodes of {}, joined by InfiniBand at {} Gbit/s for each device; see --network",
         id, route->local, 8 * in_gb_per_s(route->network.per_device));
  }
  const bool has_own_constants = !CalibrationAccess::own(options_.calibration).empty();
  if (route->fabric == Fabric::pcie && route->local > 2 && !has_own_constants && told_of_host_.insert(id).second) {
    tell(options_.warn,
         "{}: collectives over PCIe depend on the host, and the built-in constants describe one slow host", id);
  }
}

PlacedOp RowPlacer::place_on(const Device& device, const OpRow& row) {
  const Op op = in_a_dtype_of(device, row);
  point_out_assumed_wiring(device, op);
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
