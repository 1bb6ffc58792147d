#include <cmath>
#include <roofline/devices.hpp>
#include <set>

#include "chart/points.hpp"
#include "counters/arithmetic.hpp"
#include "failure.hpp"
#include "report/section_spec.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

struct CountedKernel {
  const KernelCounters& kernel;
  Counted counts;
  CountedPlacement placement;

  [[nodiscard]] std::optional<Flops> flops() const { return total_flops(counts); }

  /// A tensor kernel's vector work alone would give a misleading intensity.
  [[nodiscard]] bool has_its_main_flops() const { return flops() && (counts.tensor_flops || placement.has_main_flops); }
};

template <class Quantity>
Value whole_or_null(const std::optional<Quantity>& count) {
  return count ? Value(std::round(count->value())) : Value(nullptr);
}

void add_counts(SectionSpec<CountedKernel>& spec) {
  spec.add({"id", "id", Unit::plain, Shown::always}, [](const CountedKernel& k) { return real(k.kernel.id); });
  spec.add({"name"}, [](const CountedKernel& k) { return k.kernel.name; });
  spec.add({"", "kernel", Unit::plain, Shown::always},
           [](const CountedKernel& k) { return text_or_null(Text<60>(k.kernel.name)); });
  spec.add({"time_us", "time", Unit::us, Shown::always}, [](const CountedKernel& k) {
    return k.counts.time ? Value(std::round(in_us(*k.counts.time) * 1e6) / 1e6) : Value(nullptr);
  });
  for (const DType dtype : {DType::fp64, DType::fp32, DType::fp16}) {
    const std::string name(to_string(dtype));
    spec.add({name + "_flops", name, Unit::flops, dtype == DType::fp32 ? Shown::if_room : Shown::never},
             [dtype](const CountedKernel& k) { return whole_or_null(k.counts.vector_flops[dtype]); });
  }
  spec.add({"tensor_flops", "tensor", Unit::flops, Shown::if_room},
           [](const CountedKernel& k) { return whole_or_null(k.counts.tensor_flops); });
  for (const Level level : {Level::dram, Level::l2, Level::l1}) {
    const std::string name(to_string(level));
    const bool is_dram = level == Level::dram;
    spec.add({name + "_bytes", name, Unit::bytes, is_dram ? Shown::always : Shown::if_room},
             [level](const CountedKernel& k) { return whole_or_null(k.counts.bytes[level]); });
    spec.add({name + "_intensity", "FLOP/B", Unit::real, is_dram ? Shown::always : Shown::never},
             [level](const CountedKernel& k) {
               const Bytes bytes = k.counts.bytes[level].value_or(Bytes());
               return k.has_its_main_flops() && bytes > Bytes() ? Value((*k.flops() / bytes).value()) : Value(nullptr);
             });
  }
}

void add_counted_placement(SectionSpec<CountedKernel>& spec, const std::optional<Device>& device) {
  const auto add = [&](Column column, auto figure) {
    spec.add(std::move(column),
             [figure](const CountedKernel& k) { return k.placement.bound ? Value(figure(k)) : Value(nullptr); });
  };
  spec.add({"device"}, [&device](const CountedKernel&) { return text_or_null(device ? device->id.view() : ""); });
  add({"bound", "bound", Unit::plain, Shown::always},
      [](const CountedKernel& k) { return text_or_null(to_string(*k.placement.bound)); });
  add({"roof", "roof", Unit::plain, Shown::always},
      [](const CountedKernel& k) { return text_or_null(to_string(k.placement.limiter)); });
  add({"floor_us"}, [](const CountedKernel& k) { return in_us(k.placement.floor); });
  add({"roof_share", "of roof", Unit::share, Shown::always}, [](const CountedKernel& k) {
    return k.counts.time > Seconds() ? Value(k.placement.floor / *k.counts.time) : Value(nullptr);
  });
}

std::optional<Device> device_of(const Capture& capture, const std::optional<Device>& given, const Warn& warn) {
  if (given) {
    if (!capture.compute_capability.empty() && given->compute_capability != capture.compute_capability) {
      tell(warn, "the capture has compute capability {}, which {} does not", in_quotes(capture.compute_capability),
           printable(given->id));
    }
    return given;
  }
  if (const Candidates found = candidates(capture.device_name); found.count == 1) return *found.list[0];
  tell(warn, "{}, so the kernels are not placed; pass -d",
       capture.device_name.empty() ? "the capture does not name its device"
                                   : in_quotes(capture.device_name) + " is not one device of the catalog");
  return {};
}

Chart chart_of(const std::vector<CountedKernel>& kernels, const std::optional<Device>& device) {
  Chart chart;
  if (device) chart.devices = {*device};
  for (const CountedKernel& k : kernels) {
    ChartPoint& point = chart.points.emplace_back(ChartPoint{k.kernel.name, fmt::format("kernel {}", k.kernel.id)});
    point.work = counted_work(device.value_or(Device()), k.kernel.metrics);
    if (!k.has_its_main_flops()) point.work.flops = {};
    point.bound = k.placement.bound;
    if (k.placement.bound) point.floor = k.placement.floor;
    point.measured = k.counts.time;
  }
  name_chart(chart, fmt::format("Counters of {} kernel{}", kernels.size(), kernels.size() == 1 ? "" : "s"));
  return chart;
}

std::string what_is_missing(const std::vector<CountedKernel>& kernels) {
  std::set<std::string_view> missing;
  for (const CountedKernel& k : kernels) {
    if (!k.counts.time) missing.insert("time");
    if (!k.counts.vector_flops[DType::fp32]) missing.insert("vector FLOPs");
    if (!k.counts.tensor_flops) missing.insert("tensor FLOPs");
    if (!k.counts.bytes[Level::dram]) missing.insert("DRAM bytes");
    if (!k.counts.bytes[Level::l2] || !k.counts.bytes[Level::l1]) missing.insert("cache bytes");
  }
  return fmt::format("{}", fmt::join(missing, ", "));
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Report report_counters(const Capture& capture, const std::optional<Device>& device, const Warn& warn) {
  using namespace detail;
  const std::optional<Device> used = device_of(capture, device, warn);
  std::vector<CountedKernel> kernels;
  for (const KernelCounters& kernel : capture.kernels) {
    kernels.push_back(
        {kernel, counted(kernel.metrics), used ? place_counted(*used, kernel.metrics) : CountedPlacement()});
  }
  if (const std::string missing = what_is_missing(kernels); !missing.empty()) {
    const bool from_device = capture.compute_capability.empty() && used;
    tell_of_needed_metrics(warn, missing, from_device ? used->compute_capability.view() : capture.compute_capability);
  }

  SectionSpec<CountedKernel> spec({.key = "kernels", .title = used ? fmt::format("device: {}", used->id.view()) : ""});
  add_counts(spec);
  add_counted_placement(spec, used);
  Section section = spec.filled(kernels);
  if (used && std::any_of(kernels.begin(), kernels.end(), [](const CountedKernel& k) { return !k.placement.bound; })) {
    section.notes.emplace_back("A kernel has no bound where work that was not counted could change it.");
  }
  return {{section}, chart_of(kernels, used)};
}

}  // namespace roofline
