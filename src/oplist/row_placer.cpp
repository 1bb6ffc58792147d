#include "oplist/row_placer.hpp"

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/device_keys.hpp"
#include "schema/network.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

RowPlacer::RowPlacer(const ReportOptions& options) : options_(options) { require_distinct_ids(options.devices); }

/// The caller's devices come first, so that our own output can name a device that came from a file.
const Device& RowPlacer::named_device(const std::string& name) {
  for (const Device& device : options_.devices) {
    if (device.id == std::string_view(name)) return device;
  }
  if (const auto known = named_.find(name); known != named_.end()) return known->second;
  return named_[name] = with_context("device", [&] { return unwrap(load_device(name, options_.warn)); });
}

Op RowPlacer::in_a_dtype_of(const Device& device, const OpRow& row) {
  Op op = row.op;
  if (!row.default_dtype || computes_in(device, DType::bf16)) return op;
  const DType dtype = computes_in(device, DType::fp16) ? DType::fp16 : DType::fp32;
  visit_op(op, [&](auto& each) { each.dtype = dtype; });
  if (warned_of_dtype_.emplace(device.id.view()).second) {
    emit_warning(options_.warn, "{} has no bf16, so ops without a dtype use {}", printable(device.id),
                 to_string(dtype));
  }
  return op;
}

void RowPlacer::point_out_assumed_wiring(const Device& device, const Wiring& wiring, const Op& op) {
  const std::optional<Route> route = visit_op(op, [&]<class T>(const T& each) -> std::optional<Route> {
    if constexpr (is_collective<T>) return route_of(device, wiring, transfer_of(each));
    return {};
  });
  if (!route) return;
  const std::string id = printable(device.id);
  if (route->nodes > 1 && wiring.network.per_device == Bandwidth() && warned_of_network_.insert(id).second) {
    emit_warning(options_.warn,
                 "{}: assuming nodes of {}, joined by InfiniBand at {} Gbit/s for each device; see --network", id,
                 route->local, 8 * in_gb_per_s(route->network.per_device));
  }
  const bool knows_host = !CalibrationAccess::own(options_.calibration).empty() || wiring.bus_bandwidth > Bandwidth();
  if (route->fabric == Fabric::pcie && route->local > 2 && !knows_host && warned_of_host_.insert(id).second) {
    emit_warning(
        options_.warn,
        "{}: collectives over PCIe depend on the host, and yours may differ many times over; see --bus-bandwidth", id);
  }
}

Entry RowPlacer::place_on(const Device& device, const OpRow& row) {
  const Op op = in_a_dtype_of(device, row);
  const Wiring wiring = overridden(options_.wiring, row.wiring);
  point_out_assumed_wiring(device, wiring, op);
  const Placement placement = unwrap(place_op(device, wiring, op, row.conditions));
  Entry entry{row.name, row.count, row.conditions, &device, &row.other_columns};
  if (placement.link_time > Seconds()) entry.wiring = wiring;
  return entry.set_op(op).set_results(placement,
                                      unwrap(predict_op(device, wiring, op, row.conditions, options_.calibration)));
}

std::vector<Entry> RowPlacer::place_on_devices(const OpRow& row) {
  return with_context(row.origin, [&] {
    if (!is_amount(row.count)) refuse("count{}", amount_range);
    if (!row.device.empty()) return std::vector{place_on(named_device(row.device), row)};
    if (options_.devices.empty()) refuse("no device is given; pass one with -d, such as -d h100-sxm");
    std::vector<Entry> placed;
    placed.reserve(options_.devices.size());
    for (const Device& device : options_.devices) placed.push_back(place_on(device, row));
    return placed;
  });
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
