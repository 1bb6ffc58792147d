#include <map>

#include "chart/points.hpp"
#include "fit/timings.hpp"
#include "report/section_spec.hpp"

namespace roofline::detail {
namespace {

class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  [[nodiscard]] Value value() const { return count_ > 0 ? Value(sum_ / count_) : Value(nullptr); }

 private:
  double sum_ = 0;
  double count_ = 0;
};

/// Mean absolute relative errors, and the share of timings inside the range.
struct Errors {
  void add(const Timed& row) {
    const auto error = [&](double predicted_us) { return std::abs(predicted_us / row.measured_us() - 1); };
    const auto score = [&](const Prediction& p, Mean& errors, Mean& hits) {
      errors.add(error(in_us(p.time)));
      hits.add(p.low <= *row.conditions.measured && *row.conditions.measured <= p.high ? 1 : 0);
    };
    ++rows;
    floor.add(error(in_us(row.placement.floor)));
    before.add(error(row.before_us));
    if (row.new_shape) score(*row.new_shape, new_shapes, new_shapes_in_range);
    if (row.new_device && row.has_sibling) score(*row.new_device, new_device, new_device_in_range);
    if (row.new_device && !row.has_sibling) score(*row.new_device, new_architecture, new_architecture_in_range);
  }

  std::string family;
  std::string device;
  double rows = 0;
  Mean floor{}, before{}, new_shapes{}, new_shapes_in_range{}, new_device{}, new_device_in_range{};
  Mean new_architecture{}, new_architecture_in_range{};
};

using ErrorsByKey = std::map<std::pair<Family, std::string>, Errors>;

Section errors_section(std::string key, const ErrorsByKey& by_key) {
  SectionSpec<Errors> spec({.key = std::move(key)});
  spec.add({"family", "family", Unit::plain, Shown::always}, [](const Errors& e) { return e.family; });
  spec.add({"device", "device", Unit::plain, Shown::always},
           [](const Errors& e) { return e.device.empty() ? Value() : Value(e.device); });
  spec.add({"rows", "rows", Unit::plain, Shown::always}, [](const Errors& e) { return e.rows; });
  const auto add = [&](const char* name, const char* heading, Mean Errors::*mean, Shown shown = Shown::always) {
    spec.add({name, heading, Unit::share, shown}, [mean](const Errors& e) { return (e.*mean).value(); });
  };
  add("floor_error", "floor", &Errors::floor);
  add("before_error", "before", &Errors::before);
  add("after_error", "after", &Errors::new_shapes);
  add("in_range", "in range", &Errors::new_shapes_in_range);
  add("new_device_error", "new device", &Errors::new_device);
  add("new_device_in_range", "in range", &Errors::new_device_in_range, Shown::if_room);
  add("new_architecture_error", "new arch.", &Errors::new_architecture);
  add("new_architecture_in_range", "in range", &Errors::new_architecture_in_range, Shown::if_room);
  std::vector<Errors> rows;
  for (const auto& entry : by_key) rows.push_back(entry.second);
  return spec.filled(rows);
}

}  // namespace

Report report_errors(const std::vector<Timed>& timings) {
  ErrorsByKey by_device;
  ErrorsByKey by_family;
  const auto add = [](ErrorsByKey& errors, Family family, const std::string& device, const Timed& row) {
    errors.try_emplace({family, device}, Errors{std::string(to_string(family)), device}).first->second.add(row);
  };
  for (const Timed& row : timings) {
    add(by_device, row.family, row.device->id.c_str(), row);
    add(by_family, row.family == Family::vector_gemm ? Family::gemm : row.family, {}, row);
  }
  Report report{{errors_section("errors", by_device), errors_section("families", by_family)}};
  report.sections.back().notes = {
      "Mean absolute error: of the roofline floor, before the fit, and after it on whole groups of shapes that were "
      "held out. \"New device\" holds out the device, and \"new arch.\" its architecture. The range should hold 80%."};
  for (const Timed& row : timings) {
    if (row.new_shape)
      add_point(report.chart, *row.device, {row.op, "", 1, row.conditions}, row.placement, *row.new_shape);
  }
  name_chart(report.chart, "Timings and their held-out predictions");
  return report;
}

}  // namespace roofline::detail
