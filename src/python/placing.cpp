// Devices, and what the header-only library says of ops on them. Figures have the names of the JSON keys.

#include <roofline/devices.hpp>
#include <roofline/fit.hpp>
#include <roofline/hints.hpp>

#include "input/enums.hpp"
#include "input/network.hpp"
#include "python/bindings.hpp"
#include "report/stored.hpp"

namespace roofline::python {
namespace {

/// Python shows the object's properties.
template <class T>
nb::class_<T> record(nb::module_& module, const char* name, const char* help) {
  return nb::class_<T>(module, name, help).def("__repr__", [name](nb::handle self) {
    std::vector<std::string> fields;
    for (const nb::handle key : self.type().attr("__dict__")) {
      const nb::object value = self.attr(key);
      if (nb::str(key).c_str()[0] != '_' && PyCallable_Check(value.ptr()) == 0)
        fields.push_back(fmt::format("{}={}", nb::str(key).c_str(), nb::repr(value).c_str()));
    }
    return fmt::format("{}({})", name, fmt::join(fields, ", "));
  });
}

DType dtype_from(nb::handle dtype) { return detail::parse_dtype(nb::str(dtype).c_str()); }

/// Differs where the device or the calibration does.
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
          [](Calibration* self, const std::filesystem::path& file) {
            new (self) Calibration(unwrap(read_calibration(file)));
          },
          "file"_a);
  nb::class_<ReportOptions>(module, "ReportOptions")
      .def(
          "__init__",
          [](ReportOptions* self, std::vector<Device> devices, std::optional<Calibration> calibration,
             int gpus_per_node, const std::string& network) {
            const Network between =
                network.empty() ? Network() : detail::at("network", [&] { return detail::parse_network(network); });
            new (self) ReportOptions{
                std::move(devices), warn, std::move(calibration).value_or(Calibration()), {gpus_per_node, between}};
          },
          "devices"_a, "calibration"_a.none(), "gpus_per_node"_a, "network"_a)
      .def("fingerprint", fingerprint);
}

template <class Figure>
auto if_measured(Figure figure) {
  return [=](const Placement& p) { return p.achieved ? std::optional<double>(figure(*p.achieved)) : std::nullopt; };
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
      .def_ro("calibrated", &Prediction::calibrated);
}

void bind_lists(nb::module_& module) {
  record<ListedOp>(module, "ListedOp", "An op with its name, how often it runs, and under what conditions.")
      .def(
          "__init__",
          [](ListedOp* self, const Op& op, std::string name, double count, std::string_view timing,
             std::string_view cache, std::optional<double> measured_us) {
            const Conditions conditions{detail::at("timing", [&] { return detail::parse_enum<Timing>(timing); }),
                                        detail::at("cache", [&] { return detail::parse_enum<Cache>(cache); }),
                                        measured_us ? std::optional(us(*measured_us)) : std::nullopt};
            new (self) ListedOp{op, std::move(name), count, conditions};
          },
          "op"_a, "name"_a = "", "count"_a = 1.0, nb::kw_only(), "timing"_a = "kernel", "cache"_a = "cold",
          "measured_us"_a = nb::none())
      .def_prop_ro(
          "op", [](const ListedOp& l) { return to_python(l.op); }, nb::sig("def op(self, /) -> Op"))
      .def_ro("name", &ListedOp::name)
      .def_ro("count", &ListedOp::count);
  record<Hint>(module, "Hint", "A change that is predicted to save time.")
      .def_prop_ro("kind", [](const Hint& h) { return to_string(h.kind); })
      .def_ro("ops", &Hint::ops, "Positions in the list.")
      .def_ro("change", &Hint::change)
      .def_ro("reason", &Hint::reason)
      .def_prop_ro(
          "replacement", [](const Hint& h) { return h.replacement; }, "What runs in place of `ops`.")
      .def_prop_ro("before_us", [](const Hint& h) { return in_us(h.time_before); })
      .def_prop_ro("after_us", [](const Hint& h) { return in_us(h.time_after); })
      .def_prop_ro("saved_us", [](const Hint& h) { return in_us(h.time_saved()); })
      .def_prop_ro("before_bytes", [](const Hint& h) { return h.memory_before.value(); })
      .def_prop_ro("after_bytes", [](const Hint& h) { return h.memory_after.value(); })
      .def_ro("calibrated", &Hint::calibrated);
}

}  // namespace

void bind_placing(nb::module_& module) {
  bind_devices(module);
  bind_results(module);
  bind_lists(module);
  module.def(
      "work", [](const Op& op) { return unwrap(work(op)); }, "op"_a, "An op's arithmetic and unavoidable traffic.");
  module.def("place", [](const ReportOptions& on, const ListedOp& listed) {
    return unwrap(place(Cluster{on.devices.at(0), on.wiring}, listed.op, listed.conditions));
  });
  module.def("predict", [](const ReportOptions& on, const ListedOp& listed) {
    return unwrap(predict(Cluster{on.devices.at(0), on.wiring}, listed.op, listed.conditions, on.calibration));
  });
  module.def("hints", [](const ReportOptions& on, const std::vector<ListedOp>& ops, bool keep_intermediates) {
    return unwrap(hints(on.devices.at(0), ops, {{on.wiring, on.calibration}, keep_intermediates}));
  });
}

}  // namespace roofline::python
