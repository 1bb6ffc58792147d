#include <map>

#include "base/failure.hpp"
#include "chart/points.hpp"
#include "fit/timings.hpp"
#include "table/grid.hpp"
#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

class Mean {
 public:
  void add(double value, double weight = 1) {
    sum_ += weight * value;
    count_ += weight;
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
    if (row.new_shape) by_time.add(error(in_us(row.new_shape->time)), row.count * row.measured_us());
    if (row.new_device && row.has_sibling) score(*row.new_device, new_device, new_device_in_range);
    if (row.new_device && !row.has_sibling) score(*row.new_device, new_architecture, new_architecture_in_range);
  }

  std::string group;  ///< a family or a file
  std::string device;
  double rows = 0;
  Mean floor{}, before{}, new_shapes{}, new_shapes_in_range{}, new_device{}, new_device_in_range{};
  Mean new_architecture{}, new_architecture_in_range{}, by_time{};
};

using ErrorsByKey = std::map<std::pair<Family, std::string>, Errors>;

template <class ByKey>
Section errors_section(std::string key, const char* group, const ByKey& by_key) {
  SectionSpec<Errors> spec({.key = std::move(key)});
  spec.add({group, group, Unit::plain, Shown::always}, [](const Errors& e) { return e.group; });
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
  add("time_weighted_error", "by time", &Errors::by_time, Shown::if_room);
  std::vector<Errors> rows;
  rows.reserve(by_key.size());
  for (const auto& entry : by_key) rows.push_back(entry.second);
  return spec.filled(rows);
}

std::string fit_answer(const std::vector<Timed>& timings) {
  Errors all;
  for (const Timed& row : timings) all.add(row);
  const auto percent = [](const Mean& mean) { return humanise(std::get<double>(mean.value()), Unit::share); };
  if (!std::holds_alternative<double>(all.new_shapes.value()))
    return "The constants are fitted, but there are too few shapes to hold any out, so their error is not known.";
  return fmt::format(
      "After the fit, shapes that were held out are predicted within {} on average. Before it, the error was {}.",
      percent(all.new_shapes), percent(all.before));
}

}  // namespace

Report report_errors(const std::vector<Timed>& timings) {
  ErrorsByKey by_device;
  ErrorsByKey by_family;
  std::map<std::string, Errors> by_file;
  const auto add = [](ErrorsByKey& errors, Family family, const std::string& device, const Timed& row) {
    errors.try_emplace({family, device}, Errors{std::string(to_string(family)), device}).first->second.add(row);
  };
  for (const Timed& row : timings) {
    add(by_device, row.family, row.device->id.c_str(), row);
    add(by_family, row.family == Family::vector_gemm ? Family::gemm : row.family, {}, row);
    by_file.try_emplace(row.file, Errors{row.file, {}}).first->second.add(row);
  }
  Report report{{at_length(Length::verbose, errors_section("errors", "family", by_device)),
                 errors_section("families", "family", by_family)}};
  if (by_file.size() > 1) report.sections.push_back(errors_section("files", "file", by_file));
  report.sections.back().notes = {
      "The figures are mean absolute errors: of the roofline floor, of the prediction before the fit, and of the "
      "cross-validated prediction after it. \"In range\" is the share of timings within the 80% range, and \"by time\" "
      "weights the error by count x measured time. With several devices, \"new device\" and \"new arch.\" hold out a "
      "device or its architecture."};
  for (const Timed& row : timings) {
    if (row.new_shape)
      add_point(report.chart,
                Entry{"", 1, row.conditions, row.device}.set_op(row.op).set_results(row.placement, *row.new_shape));
  }
  name_chart(report.chart, "Timings and their held-out predictions");
  open_with(report, fit_answer(timings));
  return report;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
