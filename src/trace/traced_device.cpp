#include "trace/traced_device.hpp"

#include <cmath>
#include <roofline/devices.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "trace/runs.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Products = std::vector<const Device*>;

/// AMD's parts report a compute capability too, which means something else.
bool has_properties(const Device& product, const TracedDevice& said) {
  const bool has_capability = product.vendor != "NVIDIA" || said.compute_capability.empty() ||
                              product.compute_capability == said.compute_capability;
  return product.sms == said.sms && has_capability && std::abs(said.memory / product.dram.size - 1) < 0.1;
}

std::string ids_of(const Products& products, std::size_t first) {
  std::vector<std::string_view> ids;
  for (std::size_t i = first; i < products.size(); ++i) ids.push_back(products[i]->id);
  return fmt::format("{}", fmt::join(ids, ", "));
}

/// A trace can be of a partition of a product.
Device as_traced(const Device& product, const TracedDevice& said, const Warn& warn) {
  if (said.sms <= 0 || said.sms > 0.9 * product.sms) return product;
  const double sm_share = real(said.sms) / product.sms;
  const double memory_share =
      said.memory > Bytes() ? std::clamp(std::round(8 * (said.memory / product.dram.size)), 1.0, 8.0) / 8 : sm_share;
  Device part = product;
  part.id.append("-part");
  part.sms = said.sms;
  part.watts *= sm_share;
  part.l2.size = memory_share * product.l2.size;
  part.dram.size = memory_share * product.dram.size;
  part.dram.stated_bandwidth = memory_share * bandwidth(product, Level::dram);
  part.dram.pin_gbit_per_s = 0;
  emit_warning(warn,
               "the trace has {} of the {} SMs of {}; the roofs are those of that part, with {:.0f}% of the bandwidth",
               said.sms, product.sms, product.id.view(), 100 * memory_share);
  return part;
}

/// The products that the traced GPU may be, the likeliest first, and whether its name alone identifies it.
std::pair<Products, bool> products_for(const TracedDevice& said) {
  const Candidates named = candidates(said.name);
  Products by_name(named.list.begin(), named.list.begin() + static_cast<std::ptrdiff_t>(named.count));
  if (by_name.size() == 1) return {by_name, true};
  // A name with a number in it is that of a product, so no other one may stand in for it.
  if (by_name.empty() && said.name.find_first_of("0123456789") != std::string::npos) return {};
  Products matching = by_name.empty() ? Products(catalog().begin(), catalog().end()) : by_name;
  std::erase_if(matching, [&](const Device* product) { return !has_properties(*product, said); });
  return {matching.empty() ? by_name : matching, false};
}

std::optional<Device> device_for(const TracedDevice& said, const ReportOptions& options, bool is_only_kind) {
  const auto [products, is_named] = products_for(said);
  if (!options.devices.empty()) {
    const Device& given = options.devices.front();
    const auto is_given = [&](const Device* product) { return product->id == given.id.view(); };
    if (!is_named || (is_only_kind && std::ranges::none_of(catalog(), is_given)) || is_given(products[0])) return given;
    emit_warning(options.warn, "the trace ran on {}, so -d {} is not used{}", products[0]->id.view(), given.id.view(),
                 is_only_kind ? "" : " for it");
  }
  if (products.empty()) {
    emit_warning(
        options.warn, "{}, so there is no roofline analysis; pass -d",
        said.name.empty() ? "the trace does not name its device" : in_quotes(said.name) + " is not in the catalog");
    return {};
  }
  if (!is_named) {
    emit_warning(options.warn, "{}; its SM count and memory match {}, which is used{}; -d overrides this",
                 said.name.empty() ? "the trace does not name its GPU"
                                   : fmt::format("the name {} does not identify the GPU", in_quotes(said.name)),
                 products[0]->id.view(),
                 products.size() > 1 ? fmt::format(" (they also match {})", ids_of(products, 1)) : "");
  }
  return as_traced(*products[0], said, options.warn);
}

}  // namespace

TracedDevices::TracedDevices(const std::vector<Trace>& ranks, const ReportOptions& options) {
  if (options.devices.size() > 1)
    refuse("-d: a trace comes from one device, but {} were given", options.devices.size());
  const TracedDevice& said = ranks.front().device;
  for (const Trace& rank : ranks) {
    if (rank.device.name != said.name) {
      refuse("{} ran on {} and {} on {}, so they are no ranks of one run", ranks.front().file, in_quotes(said.name),
             rank.file, in_quotes(rank.device.name));
    }
  }
  std::map<std::string, TracedDevice> kinds{{"", said}};
  for (const Trace& rank : ranks) {
    for (const Timeline& gpu : rank.timelines) {
      if (gpu.device) kinds.emplace(kind_name(gpu.device), *gpu.device);
    }
  }
  for (const auto& [name, kind] : kinds) by_kind_[name] = device_for(kind, options, kinds.size() == 1);
}

const Device* TracedDevices::of(const std::optional<TracedDevice>& kind) const {
  const auto found = by_kind_.find(kind_name(kind));
  return found != by_kind_.end() && found->second ? &*found->second : nullptr;
}

std::vector<const Device*> TracedDevices::known() const {
  std::vector<const Device*> devices;
  for (const auto& [name, device] : by_kind_) {
    if (device) devices.push_back(&*device);
  }
  return devices;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
