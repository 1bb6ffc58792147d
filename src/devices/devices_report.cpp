#include <algorithm>
#include <roofline/devices.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "chart/points.hpp"
#include "schema/device_keys.hpp"
#include "table/grid.hpp"
#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Prices = std::map<std::string, double>;
using Paths = std::vector<std::string>;

/// A number about a device, with the keys of the inputs behind it. 0 is unknown.
struct Figure {
  double value = 0;
  Paths inputs{};
  std::string working{};

  [[nodiscard]] Figure over(const Figure& divisor) const {
    Figure quotient{divisor.value > 0 ? value / divisor.value : 0, inputs};
    quotient.inputs.insert(quotient.inputs.end(), divisor.inputs.begin(), divisor.inputs.end());
    return quotient;
  }
};

using Measure = std::function<Figure(const Device&)>;

Figure peak_figure(const Device& d, const PeakKey& key) { return {in_tflop_per_s(key.peak(d)), inputs_of(d, key)}; }

Figure matmul_figure(const Device& d, DType dtype) { return peak_figure(d, {"", dtype, PeakKey::Units::matmul}); }

Figure half_precision_figure(const Device& d) {
  return matmul_figure(d, computes_in(d, DType::bf16) ? DType::bf16 : DType::fp16);
}

Figure bandwidth_figure(const Device& d, Level level) { return {in_gb_per_s(bandwidth(d, level)), inputs_of(level)}; }

Unit rate_unit(DType dtype) {
  return dtype == DType::int8 || dtype == DType::int4 ? Unit::top_per_s : Unit::tflop_per_s;
}

/// The factors of a peak, so that a reader can follow it by hand.
std::string factors_of(const Device& d, const PeakKey& key) {
  const Frequency clock = key.pipe(d) == Pipe::tensor ? tensor_clock(d, key.dtype) : d.boost_clock;
  return fmt::format("{} x {:g} MHz x {:.6g}", d.sms, in_mhz(clock), key.peak(d) / chip_rate(d, 1, clock));
}

/// The columns of the `devices` section: for programs, the keys of a device file and then what
/// follows from them; for people, the spec sheet.
class DeviceColumns {
 public:
  /// With a `reference`, figures are also given as ratios to it.
  DeviceColumns(Layout layout, const Device* reference, const Prices& prices)
      : spec_({.key = "devices", .layout = layout}), reference_(reference) {
    add_file_keys();
    add_identity();
    add_cores();
    add_sm_limits();
    add_peaks();
    add_memory();
    add_links();
    add_efficiency(prices);
  }

  [[nodiscard]] const SectionSpec<Device>& spec() const { return spec_; }

 private:
  static Column derived(std::string key, std::string heading, Unit unit, Paths parents = {}) {
    const bool is_main = key == "threads_per_sm" || (key == "bf16" && parents == Paths{"ridge_point"}) ||
                         key == "price" || key.ends_with("_dollar");
    parents.insert(parents.begin(), "derived");
    return {std::move(key), std::move(heading), unit, is_main ? Shown::in_sheet : Shown::in_verbose_sheet,
            std::move(parents)};
  }

  static Column for_people(std::string heading, Unit unit = Unit::plain, Shown shown = Shown::in_sheet) {
    return {"", std::move(heading), unit, shown};
  }

  /// A device that is shown alone has its figure's `working` beside it.
  void add_figure(Column column, const Measure& measure, bool compare = true) {
    const double base = reference_ != nullptr && compare ? measure(*reference_).value : 0;
    if (reference_ != nullptr && compare && !column.key.empty()) {
      Paths parents = column.parents;
      std::erase(parents, "derived");
      parents.insert(parents.begin(), {"derived", "ratio"});
      spec_.add({.key = column.key, .parents = parents},
                [=](const Device& d) { return positive_or_null(measure(d).over({base}).value); });
    }
    const bool shows_working = reference_ == nullptr && spec_.section().layout == Layout::sheet;
    spec_.add(std::move(column), [measure, base, shows_working, reference = reference_](const Device& d) {
      const Figure figure = measure(d);
      const bool has_ratio = base > 0 && &d != reference;
      return Cell{positive_or_null(figure.value), is_estimate(d, figure.inputs),
                  has_ratio       ? humanise(figure.value / base, Unit::ratio)
                  : shows_working ? figure.working
                                  : ""};
    });
  }

  /// Shows one of the file's keys to people.
  void show_key(const std::string& name, std::string heading, Shown shown = Shown::in_sheet) {
    const auto key =
        std::find_if(device_keys().begin(), device_keys().end(), [&](const auto& k) { return k.path() == name; });
    spec_.add(for_people(std::move(heading), Unit::plain, shown), [key](const Device& d) {
      return Cell{key->get(d), lists_key(d.estimated, key->name)};
    });
  }

  void add_file_keys() {
    for (const DeviceKey& key : device_keys()) {
      spec_.add({.key = key.name, .parents = key.parent.empty() ? Paths{} : Paths{key.parent}}, key.get);
    }
  }

  void add_identity() {
    show_key("id", "device", Shown::always);
    show_key("name", "name");
    show_key("vendor", "vendor", Shown::in_verbose_sheet);
    show_key("architecture", "architecture", Shown::always);
    show_key("chip", "chip", Shown::in_verbose_sheet);
    show_key("compute_capability", "compute capability");
    show_key("category", "category", Shown::in_verbose_sheet);
    show_key("year", "year", Shown::in_verbose_sheet);
  }

  void add_cores() {
    add_figure(for_people("SMs", Unit::plain, Shown::always), [](const Device& d) {
      return Figure{real(d.sms), {"sms"}};
    });
    add_figure(derived("vector_cores", "vector (CUDA) cores", Unit::plain), [](const Device& d) {
      return Figure{real(vector_cores(d)), {"sms", "vector_ops_per_cycle.fp32"}};
    });
    add_figure(derived("tensor_cores", "tensor cores", Unit::plain), [](const Device& d) {
      return Figure{real(tensor_cores(d)), {"sms"}};
    });
    show_key("base_mhz", "base clock, MHz", Shown::in_verbose_sheet);
    show_key("boost_mhz", "boost clock, MHz", Shown::in_verbose_sheet);
    show_key("tensor_mhz", "tensor clock, MHz", Shown::in_verbose_sheet);
  }

  void add_sm_limits() {
    show_key("warps_per_sm", "warps per SM");
    show_key("schedulers_per_sm", "  schedulers");
    add_figure(
        derived("threads_per_sm", "  threads", Unit::plain),
        [](const Device& d) { return Figure{real(d.sm.limits.threads())}; }, false);
    show_key("blocks_per_sm", "  blocks");
    show_key("registers_per_sm", "  registers");
    show_key("shared_kib_per_sm", "  shared memory, KiB");
  }

  void add_peaks() {
    for (const PeakKey& key : peak_keys()) {
      const std::string name(key.name);
      add_figure({name, "peak " + name, rate_unit(key.dtype), Shown::in_sheet, {"peak_tflops"}},
                 [&key](const Device& d) {
                   Figure figure = peak_figure(d, key);
                   figure.working = factors_of(d, key);
                   return figure;
                 });
    }
    for (const DType dtype : {DType::fp16, DType::bf16}) {
      const std::string name(to_string(dtype));
      add_figure(derived(name, "vector " + name, Unit::tflop_per_s, {"vector_tflops"}), [=](const Device& d) {
        return peak_figure(d, {"", dtype, PeakKey::Units::vector});
      });
    }
    add_figure(derived("sfu_tflops", "SFU", Unit::tflop_per_s), [](const Device& d) {
      return Figure{in_tflop_per_s(sfu_peak(d)), {"sms", "boost_mhz", "sfu_ops_per_cycle"}};
    });
    for (const DType dtype : all<DType>()) {
      const std::string name(to_string(dtype));
      add_figure(derived(name, "2:4 sparse " + name, rate_unit(dtype), {"sparse_tflops"}), [=](const Device& d) {
        Figure figure{in_tflop_per_s(sparse_peak(d, dtype)), matmul_figure(d, dtype).inputs};
        figure.inputs.push_back("sparse_ops_per_cycle." + name);
        return figure;
      });
    }
    for (const DType dtype : all<DType>()) {
      const std::string name(to_string(dtype));
      const auto ridge = [=](const Device& d) {
        return Figure{ridge_point(d, dtype).value(),
                      matmul_figure(d, dtype).over(bandwidth_figure(d, Level::dram)).inputs};
      };
      add_figure(derived(name, "ridge " + name + ", FLOP/B", Unit::real, {"ridge_point"}), ridge, false);
    }
    if (spec_.section().layout != Layout::list) return;
    add_figure(for_people("fp32 TFLOP/s", Unit::real, Shown::always), [](const Device& d) {
      return peak_figure(d, {"", DType::fp32, PeakKey::Units::vector});
    });
    add_figure(for_people("16-bit TFLOP/s", Unit::real, Shown::always), half_precision_figure);
  }

  void add_memory() {
    const auto add_size = [&](const char* heading, const char* key, Bytes (*size)(const Device&),
                              Shown shown = Shown::in_sheet) {
      add_figure(for_people(heading, Unit::binary_bytes, shown), [=](const Device& d) {
        return Figure{size(d).value(), {key}};
      });
    };
    const auto rate = [](Level level) { return [=](const Device& d) { return bandwidth_figure(d, level); }; };
    add_size("L1 per SM", "l1_kib", [](const Device& d) { return d.l1.size; });
    add_figure(derived("l1_gb_per_s", "  bandwidth", Unit::gb_per_s), rate(Level::l1));
    show_key("l1_latency_cycles", "  latency, cycles", Shown::in_verbose_sheet);
    add_size("L2", "l2_mib", [](const Device& d) { return d.l2.size; });
    add_figure(derived("l2_gb_per_s", "  bandwidth", Unit::gb_per_s), rate(Level::l2));
    show_key("l2_latency_cycles", "  latency, cycles", Shown::in_verbose_sheet);
    add_size("last-level cache", "last_level_cache_mib", [](const Device& d) { return d.last_level_cache; });
    add_size(
        "DRAM", "dram_gib", [](const Device& d) { return d.dram.size; }, Shown::always);
    show_key("dram_type", "  type");
    show_key("dram_bus_bits", "  bus, bits");
    show_key("dram_pin_gbit_per_s", "  pin rate, Gbit/s");
    const bool in_list = spec_.section().layout == Layout::list;
    add_figure({"dram_gb_per_s", in_list ? "bandwidth" : "  bandwidth", Unit::gb_per_s, Shown::always},
               rate(Level::dram));
    show_key("dram_latency_cycles", "  latency, cycles", Shown::in_verbose_sheet);
  }

  void add_links() {
    show_key("link", "link");
    show_key("link_topology", "  topology", Shown::in_verbose_sheet);
    add_figure(for_people("  each way, in all", Unit::gb_per_s), [](const Device& d) {
      return Figure{in_gb_per_s(d.link.per_direction), {"link_gb_per_s"}};
    });
    add_figure(derived("peer_gb_per_s", "to one peer, each way", Unit::gb_per_s), [](const Device& d) {
      const bool linked = d.link.per_direction > Bandwidth();
      return Figure{in_gb_per_s(peer_bandwidth(d)),
                    linked ? Paths{"link_gb_per_s", "link_peers"} : Paths{"pcie_generation"}};
    });
    show_key("pcie_generation", "PCIe generation");
    show_key("pcie_lanes", "  lanes", Shown::in_verbose_sheet);
    add_figure(derived("pcie_gb_per_s", "  each way", Unit::gb_per_s), [](const Device& d) {
      return Figure{in_gb_per_s(pcie_bandwidth(d)), {"pcie_generation"}};
    });
  }

  void add_efficiency(const Prices& prices) {
    const auto watts = [](const Device& d) { return Figure{d.watts, {"watts"}}; };
    add_figure(for_people("power, W", Unit::plain, Shown::always), watts);
    add_figure(derived("tflops_per_watt", "16-bit TFLOP/s per watt", Unit::real),
               [=](const Device& d) { return half_precision_figure(d).over(watts(d)); });
    if (prices.empty()) return;
    const auto price = [&prices](const Device& d) {
      const auto found = prices.find(std::string(d.id.view()));
      return Figure{found == prices.end() ? 0 : found->second};
    };
    add_figure(derived("price", "price, $", Unit::plain), price);
    add_figure(derived("tflops_per_dollar", "16-bit TFLOP/s per $", Unit::real),
               [=](const Device& d) { return half_precision_figure(d).over(price(d)); });
    add_figure(derived("gb_per_s_per_dollar", "DRAM GB/s per $", Unit::real),
               [=](const Device& d) { return bandwidth_figure(d, Level::dram).over(price(d)); });
  }

  SectionSpec<Device> spec_;
  const Device* reference_;
};

constexpr const char* legend =
    "A peak is SMs x clock x operations per cycle, and is dense unless it says sparse. DRAM bandwidth is bus bits x "
    "pin rate / 8.";

std::string devices_answer(const std::vector<Device>& devices) {
  const auto rate = [](const Device& d) { return half_precision_figure(d).value; };
  const auto dram = [](const Device& d) { return bandwidth_figure(d, Level::dram).value; };
  const Device& fastest = *std::ranges::max_element(devices, {}, rate);
  const Device& widest = *std::ranges::max_element(devices, {}, dram);
  const std::string peak = humanise(rate(fastest), Unit::tflop_per_s);
  const std::string traffic = humanise(dram(widest), Unit::gb_per_s);
  if (devices.size() > 1) {
    return fmt::format("{} has the highest 16-bit peak, {}, and {} the most DRAM bandwidth, {}.", fastest.id.view(),
                       peak, &widest == &fastest ? "also" : widest.id.view(), traffic);
  }
  if (rate(fastest) == 0 || dram(widest) == 0)
    return fmt::format("{} moves {} from DRAM, and has no 16-bit peak.", widest.id.view(), traffic);
  return fmt::format("{} peaks at {} in 16 bits and moves {} from DRAM, so a GEMM is compute-bound above {} FLOP/B.",
                     fastest.id.view(), peak, traffic, humanise(1000 * rate(fastest) / dram(widest), Unit::real));
}

void add_provenance(const Device& device, std::vector<std::string>& notes) {
  std::string note = fmt::format("{}: ", device.id.view());
  if (!device.note.empty()) note += fmt::format("{} ", device.note.view());
  if (!device.source.empty()) note += fmt::format("Source: {}.", device.source.view());
  if (!device.third_party.empty())
    note += fmt::format(" From third parties: {}.", fmt::join(split(device.third_party, ' '), ", "));
  notes.push_back(note);
}

}  // namespace
}  // namespace detail

Report report_catalog() {
  std::vector<Device> devices;
  for (const Device* device : catalog()) devices.push_back(*device);
  detail::Section section = detail::DeviceColumns(detail::Layout::list, nullptr, {}).spec().filled(devices);
  Report report{{section}};
  detail::open_with(
      report,
      fmt::format("The catalog has {} devices, with their dense peaks. `roofline devices NAME` shows one in full.",
                  devices.size()));
  return report;
}

Result<Report> report_devices(const std::vector<Device>& devices, const std::map<std::string, double>& prices) {
  using namespace detail;
  return as_result([&] {
    for (const auto& price : prices) {
      const auto is_it = [&](const Device& device) { return device.id == std::string_view(price.first); };
      if (std::none_of(devices.begin(), devices.end(), is_it))
        refuse("price: {} is not among the devices shown", in_quotes(price.first));
      if (price.second == 0 || !is_amount(price.second))
        refuse("price: {} for {} is not above 0", price.second, in_quotes(price.first));
    }
    const Device* reference = devices.size() > 1 ? devices.data() : nullptr;
    Section section = DeviceColumns(Layout::sheet, reference, prices).spec().filled(devices);
    section.notes = {legend};
    if (reference != nullptr) section.notes.back() += fmt::format(" Ratios are to {}.", reference->id.view());
    if (devices.size() == 1 && !devices[0].note.empty()) section.notes.emplace_back(devices[0].note.view());
    Section sources{.length = Length::verbose};
    for (const Device& device : devices) add_provenance(device, sources.notes);
    Report report{{section, sources}, {.devices = devices}};
    if (!devices.empty()) open_with(report, devices_answer(devices));
    name_chart(report.chart, "Roofs");
    return report;
  });
}

ROOFLINE_END_NAMESPACE
