#include <cmath>
#include <roofline/devices.hpp>
#include <roofline/report.hpp>
#include <set>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "devices/device_file.hpp"
#include "schema/device_keys.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

Device from_catalog(std::string_view name, const Warn& warn) {
  const Candidates found = candidates(trim(name));
  if (found.count == 0) throw Failure(ErrorCode::unknown_device, printable(unknown_device(name).message));
  if (found.count > 1) {
    std::vector<std::string_view> others;
    for (std::size_t i = 1; i < found.count; ++i) others.push_back(found.list.at(i)->id);
    emit_warning(warn, "{} is ambiguous; using {}, but it could also be {}", in_quotes(name), found.list[0]->id.view(),
                 fmt::join(others, ", "));
  }
  return *found.list[0];
}

std::string_view scalar(const Json& value) {
  if (value.type == Json::Type::null) return {};
  if (value.type == Json::Type::array || value.type == Json::Type::object) {
    refuse("{} is not a number or a string", in_quotes(value.dump()));
  }
  return trim(value.text);
}

/// Applies one JSON object to a device, and remembers which figures it gave.
class DeviceFile {
 public:
  DeviceFile(const Lines& lines, const Json& object) : lines_(lines), object_(object) {}

  Device read(const Input& input, const Warn& warn) {
    check_schema(object_, lines_);
    std::string source = input.path.filename().string();
    if (const Json* base = object_.find("base")) {
      device_ = with_context(where(*base, "base"), [&] { return from_catalog(scalar(*base), warn); });
      source += fmt::format(", based on {}", device_.id.view());
    }
    const Device base = device_;
    device_.id = {};
    device_.name = {};
    device_.note = {};
    device_.source = source;

    for (const Json& item : object_.items) read_item(item);
    require("sms", device_.sms > 0);
    require("boost_mhz", device_.boost_clock > Frequency());
    if (device_.id.empty()) device_.id = input.path.stem().string();
    read_stated_figures();
    follow_dense_rates(base);
    require("vector_ops_per_cycle.fp32, or peak_tflops.fp32,", device_.sm.vector[DType::fp32] > 0);
    require("dram_bus_bits with dram_pin_gbit_per_s, or dram_gb_per_s,", bandwidth(device_, Level::dram) > Bandwidth());
    const auto is_rated = [&](DType dtype) { return device_.rated.vector[dtype] + device_.rated.tensor[dtype] > 0; };
    require("rated_dram_gb_per_s, beside other rated figures,",
            has_measured_roofs(device_) || std::ranges::none_of(all<DType>(), is_rated));
    require("link_peers, for a mesh,", device_.link.topology != Topology::mesh || device_.link.peers > 0);

    if (device_.name.empty()) device_.name = device_.id.view();
    device_.estimated = merged_keys("estimated", base.estimated, device_.estimated);
    device_.third_party = merged_keys("third_party", base.third_party, device_.third_party);
    point_out_idle_figures(base, warn);
    return device_;
  }

 private:
  [[nodiscard]] std::string where(const Json& value, std::string_view path) const {
    return fmt::format("{}: {}", lines_.where(value.line), path);
  }

  void require(std::string_view what, bool present) const {
    if (!present) refuse("{}: {} is required and must be above 0", lines_.where(object_.line), what);
  }

  [[nodiscard]] const std::vector<Json>& by_dtype(const Json& object) const {
    if (object.type != Json::Type::object) {
      refuse(R"({}: {} is not an object such as {{"fp32": 128}})", where(object, object.key), in_quotes(object.dump()));
    }
    return object.items;
  }

  void read_item(const Json& item) {
    static const std::vector<std::string_view> read_apart{"schema", "base", "peak_tflops", "dram_gb_per_s", "derived"};
    const std::string name = canonical(item.key);
    if (std::find(read_apart.begin(), read_apart.end(), name) != read_apart.end()) return;
    std::vector<std::string_view> known = read_apart;
    for (const DeviceKey& key : device_keys()) {
      if (key.parent == name) {
        for (const Json& rate : by_dtype(item)) set_given(name + "." + canonical(rate.key), rate);
        return;
      }
      known.emplace_back(key.parent.empty() ? key.name : key.parent);
    }
    set_given(name, item, suggestion(name, known));
  }

  void set_given(const std::string& path, const Json& value, std::string_view hint = {}) {
    const DeviceKey* key = find_key(path);
    if (key == nullptr)
      refuse("{}: {} is not a key of a device file{}", lines_.where(value.line), in_quotes(path), hint);
    if (!given_.insert(path).second) refuse("{} is given twice", where(value, path));
    with_context(where(value, path), [&] { key->set(device_, scalar(value)); });
  }

  static const DeviceKey* find_key(std::string_view path) {
    for (const DeviceKey& key : device_keys()) {
      if (key.path() == path) return &key;
    }
    return nullptr;
  }

  /// A figure that is both stated and derivable from the file's own inputs must be the same.
  static void check_agrees(double stated, double derived, std::string_view inputs) {
    if (std::abs(stated - derived) > 0.02 * derived) {
      refuse("is {}, but {} give {:.5g}; remove one or the other", stated, inputs, derived);
    }
  }

  void read_stated_figures() {
    if (const Json* stated = object_.find("dram_gb_per_s"); stated != nullptr && stated->type != Json::Type::null) {
      with_context(where(*stated, "dram_gb_per_s"),
                   [&] { state_bandwidth(NumberReader(DecimalMark::point).real(scalar(*stated))); });
    }
    const Json* peaks = object_.find("peak_tflops");
    if (peaks == nullptr) return;
    for (const Json& stated : by_dtype(*peaks)) {
      const std::string name = canonical(stated.key);
      const auto key =
          std::find_if(peak_keys().begin(), peak_keys().end(), [&](const PeakKey& k) { return k.name == name; });
      if (key == peak_keys().end())
        refuse("{}: {} is not a dtype", where(stated, "peak_tflops"), in_quotes(stated.key));
      with_context(where(stated, "peak_tflops." + name), [&] {
        state_peak(*key, scalar(stated).empty() ? 0 : NumberReader(DecimalMark::point).real(stated.text));
      });
    }
  }

  void state_bandwidth(double stated) {
    const double derived = device_.dram.bus_bits * device_.dram.pin_gbit_per_s / 8;
    if (given_.contains("dram_pin_gbit_per_s") && derived > 0) {
      return check_agrees(stated, derived, "dram_bus_bits and dram_pin_gbit_per_s");
    }
    if (stated < 1e-3 || stated > 1e8) refuse("{} is not between 0.001 and 1e8", stated);
    device_.dram.pin_gbit_per_s = 0;
    device_.dram.stated_bandwidth = gb_per_s(stated);
    given_.insert({"dram_gb_per_s", "dram_pin_gbit_per_s"});
  }

  /// A stated peak becomes operations per cycle, so that it still follows the SMs and the clock.
  void state_peak(const PeakKey& key, double stated) {
    const std::string path = key.rate_path(device_);
    if (!given_.insert(path).second) {
      return check_agrees(stated, in_tflop_per_s(key.peak(device_)), fmt::format("sms, the clock and {}", path));
    }
    const Frequency clock = key.pipe(device_) == Pipe::tensor ? tensor_clock(device_, key.dtype) : device_.boost_clock;
    with_context("as operations per cycle", [&] {
      find_key(path)->set(device_, fmt::format("{}", tflop_per_s(stated) / chip_rate(device_, 1, clock)));
    });
    if (stated > 0) check_agrees(stated, in_tflop_per_s(key.peak(device_)), "the wider types that can hold it");
  }

  /// Where a base's dense rate was overridden, the rates that are multiples of it keep their ratio.
  void follow_dense_rates(const Device& base) {
    const auto follow = [&](double& rate, DType dtype, const std::string& path) {
      if (base.sm.tensor[dtype] > 0 && !given_.contains(path)) rate *= device_.sm.tensor[dtype] / base.sm.tensor[dtype];
    };
    for (const DType dtype : all<DType>()) {
      follow(device_.sm.sparse[dtype], dtype, fmt::format("sparse_ops_per_cycle.{}", to_string(dtype)));
    }
    follow(device_.sm.tensor_fp16_acc16, DType::fp16, "fp16_acc16_ops_per_cycle");
  }

  /// The base's list less what the file overrides, and then the file's own list.
  [[nodiscard]] std::string merged_keys(const char* name, std::string_view inherited, std::string_view own) const {
    std::vector<std::string_view> keys = split(inherited, ' ');
    std::erase_if(keys, [&](std::string_view key) { return given_.contains(key); });
    for (const std::string_view key : split(given_.contains(name) ? own : "", ' ')) {
      const auto is_it = [&](const DeviceKey& known) { return known.parent == key || known.path() == key; };
      if (key != "dram_gb_per_s" && std::none_of(device_keys().begin(), device_keys().end(), is_it)) {
        refuse("{}: {} is not a key of a device file", where(*object_.find(name), name), in_quotes(key));
      }
      if (std::find(keys.begin(), keys.end(), key) == keys.end()) keys.push_back(key);
    }
    std::erase(keys, "");
    return fmt::format("{}", fmt::join(keys, " "));
  }

  void point_out_idle_figures(const Device& base, const Warn& warn) const {
    const std::string& file = lines_.file_name();
    if (given_.contains("tensor_mhz") && device_.tensor_clock > device_.boost_clock) {
      emit_warning(warn, "{}: tensor_mhz is above boost_mhz, which caps it", file);
    }
    if (!given_.contains("tensor_mhz") && base.tensor_clock > Frequency() && device_.boost_clock > base.boost_clock) {
      emit_warning(warn, "{}: the tensor cores stay at {} MHz unless tensor_mhz is raised too", file,
                   in_mhz(base.tensor_clock));
    }
    if (given_.contains("dram_bus_bits") && !given_.contains("dram_gb_per_s") && device_.dram.pin_gbit_per_s == 0) {
      emit_warning(warn, "{}: without dram_pin_gbit_per_s, dram_bus_bits does not change the bandwidth", file);
    }
  }

  const Lines& lines_;
  const Json& object_;
  Device device_;
  std::set<std::string, std::less<>> given_;
};

Device read_device_file(const Input& input, const Warn& warn) {
  Lines lines(input, warn);
  const std::vector<Json> values = read_json(lines);
  const Json* object = values.data();
  if (values.size() > 1 || object->type != Json::Type::object) {
    refuse("{}: a device file holds one JSON object", lines.where(values.back().line));
  }
  if (const Json* list = object->find("devices")) {  // the output of `roofline devices`
    check_schema(*object, lines);
    if (list->items.size() != 1)
      refuse("{}: devices: has {} entries, not one", lines.where(list->line), list->items.size());
    object = list->items.data();
  }
  return DeviceFile(lines, *object).read(input, warn);
}

}  // namespace

FileText device_file(const Device& device, const std::filesystem::path& path) {
  return {path, to_string(unwrap(report_devices({device})), {Format::json})};
}

}  // namespace detail

Result<Device> read_device(const Input& input, const Warn& warn) {
  return detail::as_result([&] { return detail::read_device_file(input, warn); });
}

Result<std::size_t> write_device(const Device& device, const std::filesystem::path& file) {
  return detail::as_result([&] { return detail::store(detail::device_file(device, file)); });
}

Result<Device> load_device(std::string_view name_or_path, const Warn& warn) {
  const std::string name = detail::canonical(name_or_path);
  if (name == "auto")
    return Error{ErrorCode::no_gpu, "auto: only -d and query_device() can ask the driver; name a device here"};
  // Driver names can hold a slash too, but they have spaces and are no files.
  std::error_code ignored;
  const bool has_slash = name.find('/') != std::string::npos;
  const bool is_path =
      name.ends_with(".json") ||
      (has_slash && (name_or_path.find(' ') == std::string::npos || std::filesystem::exists(name_or_path, ignored)));
  if (is_path) return read_device(std::filesystem::path(name_or_path), warn);
  return detail::as_result([&] { return detail::from_catalog(name_or_path, warn); });
}

ROOFLINE_END_NAMESPACE
