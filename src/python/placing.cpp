// Devices, and what the header-only library says of ops on them. Figures have the names of the JSON keys.

#include <roofline/devices.hpp>
#include <roofline/fit.hpp>
#include <roofline/hints.hpp>
#include <sstream>

#include "base/enums.hpp"
#include "devices/device_file.hpp"
#include "fit/calibration_file.hpp"
#include "python/pickling.hpp"
#include "schema/condition_fields.hpp"
#include "schema/kinds.hpp"
#include "schema/network.hpp"

namespace roofline::python {
namespace {

/// A hash of the device and the calibration, for caches of compiled graphs.
std::size_t fingerprint(const ReportOptions& on) {
  return std::hash<std::string>()(detail::device_file(on.devices.at(0), {}).text +
                                  detail::calibration_file(on.calibration, {}).text);
}

void bind_devices(nb::module_& module) {
  record<Device>(module, "Device", "A GPU or another accelerator. `report_devices` has its whole spec sheet.")
      .def_prop_ro("id", [](const Device& d) { return d.id.view(); })
      .def_prop_ro("name", [](const Device& d) { return d.name.view(); })
      .def_ro("sms", &Device::sms)
      .def_prop_ro("dram_gb_per_s", [](const Device& d) { return in_gb_per_s(bandwidth(d, Level::dram)); })
      .def(
          "peak_tflops", [](const Device& d, nb::handle dtype) { return in_tflop_per_s(peak(d, dtype_from(dtype))); },
          "dtype"_a, "The dense roof of a matrix product; 0 if the device lacks the dtype.")
      .def(
          "ridge_point", [](const Device& d, nb::handle dtype) { return ridge_point(d, dtype_from(dtype)).value(); },
          "dtype"_a, "The FLOPs for each byte from which a matrix product is bound by compute.");
  module.def(
      "catalog", [] { return std::vector(catalog().begin(), catalog().end()); }, nb::rv_policy::copy,
      "The built-in devices.");
  module.def("load_device", [](const std::filesystem::path& name) { return unwrap(load_device(name.string(), warn)); });

  nb::class_<Calibration>(module, "Calibration", "The constants in a file from `roofline calibrate`.")
      .def(
          "__init__",
          [](Calibration* self, nb::handle file) {
            new (self)
                Calibration(unwrap(read_calibration(given<std::filesystem::path>(file, "calibration", "a path"))));
          },
          "file"_a.none(), nb::sig("def __init__(self, file: str | os.PathLike[str]) -> None"))
      .def("__getstate__", [](const Calibration& self) { return detail::calibration_file(self, {}).text; })
      .def("__setstate__", [](Calibration* self, const std::string& text) {
        std::istringstream stream(text);
        new (self) Calibration(unwrap(read_calibration({stream, "pickle"})));
      });
  nb::class_<ReportOptions>(module, "ReportOptions")
      .def(
          "__init__",
          [](ReportOptions* self, std::vector<Device> devices, std::optional<Calibration> calibration,
             nb::handle gpus_per_node, nb::handle kind, nb::handle bus_gb_per_s) {
            const auto network = given<std::string>(kind, "network", "a string, such as 'roce:200'");
            const Network between =
                network.empty() ? Network()
                                : detail::with_context("network", [&] { return detail::parse_network(network); });
            new (self) ReportOptions{std::move(devices),
                                     warn,
                                     std::move(calibration).value_or(Calibration()),
                                     {given<int>(gpus_per_node, "gpus_per_node", "a whole number"), between,
                                      gb_per_s(given<double>(bus_gb_per_s, "bus_bandwidth", "a number"))}};
          },
          "devices"_a, "calibration"_a.none(), "gpus_per_node"_a.none(), "network"_a.none(), "bus_bandwidth"_a.none())
      .def("fingerprint", fingerprint);
}

template <class Figure>
auto if_measured(Figure figure) {
  return [=](const Placement& p) { return p.achieved ? std::optional<double>(figure(*p.achieved)) : std::nullopt; };
}

auto if_tiled(double Tiling::*figure) {
  return [=](const Prediction& p) { return p.tiling ? std::optional(*p.tiling.*figure) : std::nullopt; };
}

template <class Enum>
Enum choice_from(nb::handle value, std::string_view name) {
  return detail::with_context(name,
                              [&] { return detail::parse_enum<Enum>(given<std::string>(value, name, "a string")); });
}

void read_kernel_facts(const nb::kwargs& facts, Conditions& conditions) {
  for (const auto& item : facts) {
    const auto name = text_of(item.first);
    const detail::ConditionField* field = detail::condition_field(detail::spelt_with_ise(name));
    if (field == nullptr) throw nb::type_error(fmt::format("unexpected keyword argument '{}'", name).c_str());
    if (!item.second.is_none()) detail::with_context(name, [&] { field->parse(conditions, text_of(item.second)); });
  }
}

void bind_results(nb::module_& module) {
  record<Work>(module, "Work", "What an op asks of any device.")
      .def_prop_ro("flops", [](const Work& w) { return w.total_flops().value(); })
      .def_prop_ro("matmul_flops", [](const Work& w) { return w.matmul_flops().value(); })
      .def_prop_ro("bytes", [](const Work& w) { return w.bytes[Level::dram].value(); });
  record<Placement>(module, "Placement", "An op on a device's roofline.")
      .def_prop_ro("bound", [](const Placement& p) { return to_string(p.bound); })
      .def_prop_ro("floor_us", [](const Placement& p) { return in_us(p.floor); })
      .def_prop_ro("flops", [](const Placement& p) { return p.flops.value(); })
      .def_prop_ro("bytes", [](const Placement& p) { return p.bytes.value(); })
      .def_prop_ro("intensity",
                   [](const Placement& p) { return p.intensity ? std::optional(p.intensity->value()) : std::nullopt; })
      .def_prop_ro("ridge_point", [](const Placement& p) { return p.ridge_point.value(); })
      .def_prop_ro("attainable_tflops", [](const Placement& p) { return in_tflop_per_s(p.attainable); })
      .def_prop_ro("achieved_tflops", if_measured([](const Achieved& a) { return in_tflop_per_s(a.flop_rate); }))
      .def_prop_ro("achieved_gb_per_s", if_measured([](const Achieved& a) { return in_gb_per_s(a.bandwidth); }))
      .def_prop_ro("roof_share", if_measured([](const Achieved& a) { return a.roof_share; }));
  record<Prediction>(module, "Prediction", "The time that a good library kernel takes, with an 80% range.")
      .def_prop_ro("predicted_us", [](const Prediction& p) { return in_us(p.time); })
      .def_prop_ro("low_us", [](const Prediction& p) { return in_us(p.low); })
      .def_prop_ro("high_us", [](const Prediction& p) { return in_us(p.high); })
      .def_prop_ro("launch_us", [](const Prediction& p) { return in_us(p.launch); })
      .def_prop_ro("limiter",
                   [](const Prediction& p) {
                     return p.limiter == Limiter::none ? std::nullopt : std::optional(to_string(p.limiter));
                   })
      .def_ro("calibrated", &Prediction::calibrated)
      .def_prop_ro("chosen_tile_m", if_tiled(&Tiling::tile_m))
      .def_prop_ro("chosen_tile_n", if_tiled(&Tiling::tile_n))
      .def_prop_ro("chosen_splits", if_tiled(&Tiling::splits))
      .def_prop_ro("chosen_waves", if_tiled(&Tiling::waves));
}

void bind_lists(nb::module_& module) {
  record<ListedOp>(module, "ListedOp", "An op with its name, how often it runs, and under what conditions.")
      .def(
          "__init__",
          [](ListedOp* self, nb::handle op, nb::handle name, nb::handle count, nb::handle timing, nb::handle cache,
             nb::handle measured, const nb::kwargs& kernel) {
            Conditions conditions{choice_from<Timing>(timing, "timing"), choice_from<Cache>(cache, "cache")};
            if (!measured.is_none()) conditions.measured = us(given<double>(measured, "measured_us", "a number"));
            read_kernel_facts(kernel, conditions);
            new (self) ListedOp{given<Op>(op, "op", an_op), given<std::string>(name, "name", "a string"),
                                given<double>(count, "count", "a number"), conditions};
          },
          "op"_a.none(), "name"_a.none() = "", "count"_a.none() = 1.0, nb::kw_only(), "timing"_a.none() = "kernel",
          "cache"_a.none() = "cold", "measured_us"_a = nb::none(), "kernel"_a,
          nb::sig("def __init__(self, op: Op, name: str = '', count: float = 1.0, *, timing: str = 'kernel', "
                  "cache: str = 'cold', measured_us: float | None = None, **kernel: object) -> None"))
      .def_prop_ro(
          "op", [](const ListedOp& l) { return to_python(l.op); }, nb::sig("def op(self, /) -> Op"))
      .def_ro("name", &ListedOp::name)
      .def_ro("count", &ListedOp::count);
  record<Hint>(module, "Hint", "A change that is predicted to save time.")
      .def_prop_ro("kind", [](const Hint& h) { return to_string(h.kind); })
      .def_ro("ops", &Hint::ops, "Positions in the list, or nodes of the graph.")
      .def_ro("change", &Hint::change)
      .def_ro("reason", &Hint::reason)
      .def_prop_ro(
          "replacement", [](const Hint& h) { return h.replacement; }, "What runs in place of `ops`.")
      .def_prop_ro("before_us", [](const Hint& h) { return in_us(h.time_before); })
      .def_prop_ro("after_us", [](const Hint& h) { return in_us(h.time_after); })
      .def_prop_ro("saved_us", [](const Hint& h) { return in_us(h.time_saved()); })
      .def_prop_ro("saved_low_us", [](const Hint& h) { return in_us(h.saved_low); })
      .def_prop_ro("saved_high_us", [](const Hint& h) { return in_us(h.saved_high); })
      .def_ro("latency_ratio", &Hint::latency_ratio)
      .def_prop_ro("before_bytes", [](const Hint& h) { return h.memory_before.value(); })
      .def_prop_ro("after_bytes", [](const Hint& h) { return h.memory_after.value(); })
      .def_ro("calibrated", &Hint::calibrated)
      .def_ro("changes_results", &Hint::changes_results)
      .def_ro("guess", &Hint::is_guess);
}

}  // namespace

void bind_placing(nb::module_& module) {
  bind_devices(module);
  bind_results(module);
  bind_lists(module);
  module.def(
      "work", [](nb::handle op) { return unwrap(work(given<Op>(op, "op", an_op))); }, "op"_a.none(),
      nb::sig("def work(op: Op) -> Work"), "An op's arithmetic and unavoidable traffic.");
  module.def("place", [](const ReportOptions& on, const ListedOp& listed) {
    return unwrap(place(Cluster{on.devices.at(0), on.wiring}, listed.op, listed.conditions));
  });
  module.def("predict", [](const ReportOptions& on, const ListedOp& listed) {
    return unwrap(predict(Cluster{on.devices.at(0), on.wiring}, listed.op, listed.conditions, on.calibration));
  });
  module.def("hints", [](const ReportOptions& on, const std::vector<ListedOp>& ops, bool keep_intermediates,
                         const std::optional<std::vector<std::string>>& kernels) {
    return unwrap(hints(on.devices.at(0), ops, {{on.wiring, on.calibration}, keep_intermediates, false, kernels}));
  });
}

}  // namespace roofline::python
