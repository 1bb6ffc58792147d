#include <cmath>
#include <nlohmann/json.hpp>
#include <roofline/devices.hpp>
#include <set>
#include <span>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/strings.hpp"
#include "chart/points.hpp"
#include "counters/arithmetic.hpp"
#include "counters/capture_file.hpp"
#include "counters/causes.hpp"
#include "counters/clues.hpp"
#include "counters/compare.hpp"
#include "counters/counters_report.hpp"
#include "counters/kernel_state.hpp"
#include "table/grid.hpp"
#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t kernels_on_a_screen = 8;
constexpr std::size_t kernels_with_causes = 2;
constexpr std::size_t causes_for_people = 3;

struct CountedKernel {
  const KernelCounters& kernel;
  Counted counts;
  CountedPlacement placement;
  KernelDiagnosis diagnosis{};

  [[nodiscard]] std::optional<Flops> flops() const { return total_flops(counts); }

  /// A tensor kernel's vector work alone would give a misleading intensity.
  [[nodiscard]] bool has_its_main_flops() const { return flops() && (counts.tensor_flops || placement.has_main_flops); }
  [[nodiscard]] bool has_intensity() const { return has_its_main_flops() || placement.has_likely_flops; }

  /// Without a bound, the highest of the counted roofs is worth giving, unless the profiler has seen a busier unit.
  [[nodiscard]] bool has_roof() const {
    return placement.bound || (placement.floor > Seconds() && !diagnosis.use.is_whole);
  }

  /// A summary gives the average of several.
  [[nodiscard]] double launches() const { return find_clue(kernel.metrics, Clue::launches).value_or(1); }
};

template <class Quantity>
Value whole_or_null(const std::optional<Quantity>& count) {
  return count ? Value(std::round(count->value())) : Value(nullptr);
}

void add_counts(SectionSpec<CountedKernel>& spec) {
  spec.add({"id", "id", Unit::plain, Shown::always}, [](const CountedKernel& k) { return real(k.kernel.id); });
  spec.add({"name"}, [](const CountedKernel& k) { return k.kernel.name; });
  spec.add({"", "kernel", Unit::plain, Shown::always},
           [](const CountedKernel& k) { return text_or_null(Text<40>(k.kernel.name)); });
  spec.add({"count"}, [](const CountedKernel& k) { return k.launches(); });
  spec.add({"", "count", Unit::plain, Shown::always},
           [](const CountedKernel& k) { return k.launches() == 1 ? Value() : Value(k.launches()); });
  spec.add({"time_us", "time", Unit::us, Shown::always}, [](const CountedKernel& k) {
    return k.counts.time ? Value(std::round(in_us(*k.counts.time) * 1e6) / 1e6) : Value(nullptr);
  });
  for (const DType dtype : {DType::fp64, DType::fp32, DType::fp16}) {
    const std::string name(to_string(dtype));
    spec.add({name + "_flops", name + " FLOPs", Unit::flops, dtype == DType::fp32 ? Shown::if_room : Shown::never},
             [dtype](const CountedKernel& k) { return whole_or_null(k.counts.vector_flops[dtype]); });
  }
  spec.add({"achieved_gb_per_s", "DRAM rate", Unit::gb_per_s, Shown::always}, [](const CountedKernel& k) {
    const std::optional<Bytes>& bytes = k.counts.bytes[Level::dram];
    return bytes && k.counts.time > Seconds() ? Value(in_gb_per_s(*bytes / *k.counts.time)) : Value(nullptr);
  });
  spec.add({"tensor_flops", "tensor FLOPs", Unit::flops, Shown::if_room},
           [](const CountedKernel& k) { return whole_or_null(k.counts.tensor_flops); });
  for (const Level level : {Level::dram, Level::l2, Level::l1}) {
    const std::string name(to_string(level));
    const bool is_dram = level == Level::dram;
    spec.add({name + "_bytes", name + " bytes", Unit::bytes, is_dram ? Shown::always : Shown::if_room},
             [level](const CountedKernel& k) { return whole_or_null(k.counts.bytes[level]); });
    spec.add({name + "_intensity", "FLOP/B", Unit::real, is_dram ? Shown::always : Shown::never},
             [level](const CountedKernel& k) {
               const Bytes bytes = k.counts.bytes[level].value_or(Bytes());
               return k.has_intensity() && bytes > Bytes() ? Value((*k.flops() / bytes).value()) : Value(nullptr);
             });
  }
}

void add_counted_placement(SectionSpec<CountedKernel>& spec, const std::optional<Device>& device) {
  const auto add = [&](Column column, auto figure) {
    spec.add(std::move(column),
             [figure](const CountedKernel& k) { return k.has_roof() ? Value(figure(k)) : Value(nullptr); });
  };
  spec.add({"device"}, [&device](const CountedKernel&) { return text_or_null(device ? device->id.view() : ""); });
  spec.add({"", "bound", Unit::plain, Shown::always}, [](const CountedKernel& k) {
    return text_or_null(k.diagnosis.is_latency_bound() ? "latency"
                        : k.placement.bound            ? to_string(*k.placement.bound)
                                                       : "");
  });
  spec.add({"bound"},
           [](const CountedKernel& k) { return text_or_null(k.placement.bound ? to_string(*k.placement.bound) : ""); });
  add({"roof", "roof", Unit::plain, Shown::always},
      [](const CountedKernel& k) { return text_or_null(to_string(k.placement.limiter)); });
  add({"floor_us"}, [](const CountedKernel& k) { return in_us(k.placement.floor); });
  add({"roof_share", "of roof", Unit::share, Shown::always}, [](const CountedKernel& k) {
    return k.counts.time > Seconds() ? Value(k.placement.floor / *k.counts.time) : Value(nullptr);
  });
}

void add_causes(SectionSpec<CountedKernel>& spec) {
  spec.add({"latency_bound"}, [](const CountedKernel& k) {
    return k.diagnosis.use.is_whole ? Value(k.diagnosis.is_latency_bound()) : Value(nullptr);
  });
  spec.add({"causes"}, [](const CountedKernel& k) {
    auto list = nlohmann::ordered_json::array();
    for (const KernelCause& cause : k.diagnosis.causes)
      list.push_back({{"cause", cause.name}, {"evidence", cause.evidence}, {"remedy", cause.remedy}});
    return Value(RawJson{json_text(list)});
  });
}

/// What people are told of one of the longest kernels.
struct LongKernel {
  Seconds time;
  std::size_t row;
  std::int64_t id;
  std::string state;
  std::vector<KernelCause> causes;
};

Section causes_section(const std::vector<LongKernel>& kernels) {
  Section section{.columns = {{"", "id", Unit::plain, Shown::always},
                              {"", "cause", Unit::plain, Shown::always},
                              {"", "evidence", Unit::plain, Shown::always},
                              {"", "remedy", Unit::plain, Shown::always}}};
  for (const LongKernel& kernel : std::span(kernels).first(std::min(kernels.size(), kernels_with_causes))) {
    for (std::size_t i = 0; i < std::min(kernel.causes.size(), causes_for_people); ++i) {
      const KernelCause& cause = kernel.causes[i];
      if (i > 0 && cause.name == "latency") continue;  // the others explain it
      section.rows.push_back({{real(kernel.id)}, {std::string(cause.name)}, {cause.evidence}, {cause.remedy}});
    }
  }
  return section;
}

/// The work that was counted beside the work that the op needs.
Section comparison_section(const Comparison& c) {
  SectionSpec<Comparison> spec({.layout = Layout::summary});
  spec.add({"verdict"}, [](const Comparison& each) { return text_or_null(to_string(each.verdict)); });
  spec.add({"work_verdict"}, [](const Comparison& each) { return text_or_null(to_string(each.work_verdict)); });
  spec.add({"near_roof"},
           [](const Comparison& each) { return each.near_roof ? Value(*each.near_roof) : Value(nullptr); });
  spec.add({"reason"}, [](const Comparison& each) { return each.reason; });
  spec.add({"flops", "necessary FLOPs", Unit::flops, Shown::always},
           [](const Comparison& each) { return each.placement.flops.value(); });
  spec.add({"counted_flops", "counted FLOPs", Unit::flops, Shown::always},
           [](const Comparison& each) { return whole_or_null(each.flops); });
  spec.add({"bytes", "necessary bytes", Unit::bytes, Shown::always},
           [](const Comparison& each) { return each.placement.bytes.value(); });
  spec.add({"dram_traffic_bytes", "predicted bytes", Unit::bytes, Shown::always},
           [](const Comparison& each) { return std::round(each.prediction.levels[Level::dram].traffic.value()); });
  spec.add({"counted_dram_bytes", "counted bytes", Unit::bytes, Shown::always},
           [](const Comparison& each) { return whole_or_null(each.counted.bytes[Level::dram]); });
  spec.add({"predicted_us", "predicted", Unit::us, Shown::always},
           [](const Comparison& each) { return in_us(each.prediction.time); });
  spec.add({"measured_us", "measured", Unit::us, Shown::always}, [](const Comparison& each) {
    return each.counted.time ? Value(in_us(*each.counted.time)) : Value(nullptr);
  });
  return spec.filled(std::array{c});
}

std::optional<Device> device_of(const Capture& capture, const std::optional<Device>& given, const Warn& warn) {
  if (given) {
    if (!capture.compute_capability.empty() && given->compute_capability != capture.compute_capability) {
      emit_warning(warn, "the capture has compute capability {}, which {} does not",
                   in_quotes(capture.compute_capability), printable(given->id));
    }
    return given;
  }
  // Cards that differ only in the size of their memory have one name.
  const Candidates found = candidates(capture.device_name);
  if (found.count > 0 && found.list[0]->name == found.list.at(found.count - 1)->name.view()) return *found.list[0];
  emit_warning(warn, "{}, so there is no roofline analysis; pass -d",
               capture.device_name.empty() ? "the capture does not name its device"
                                           : in_quotes(capture.device_name) + " is not one device of the catalog");
  return {};
}

/// Takes a capture's kernels one by one.
class CountersReport {
 public:
  CountersReport(const Capture& header, const std::optional<Device>& given, const Warn& warn)
      : warn_(warn),
        device_(device_of(header, given, warn)),
        capability_(header.compute_capability.empty() && device_ ? device_->compute_capability.c_str()
                                                                 : header.compute_capability),
        spec_({.key = "kernels", .title = device_ ? fmt::format("device: {}", device_->id.view()) : ""}) {
    add_counts(spec_);
    add_counted_placement(spec_, device_);
    add_causes(spec_);
    section_ = spec_.section();
    if (device_) chart_.devices = {*device_};
  }

  void add(const KernelCounters& kernel) {
    CountedKernel k{kernel, counted(kernel.metrics),
                    device_ ? place_counted(*device_, kernel.metrics) : CountedPlacement()};
    k.diagnosis = diagnose_kernel(kernel.metrics, k.counts, k.placement, device_, capability_);
    section_.rows.push_back(spec_.row(k));
    keep_if_long(k);
    add_to_chart(k);
    if (device_ && !k.placement.bound)
      notes_.insert("Where the bound is empty, it takes more metrics to tell compute-bound from memory-bound.");
    if (k.has_intensity() && !k.has_its_main_flops())
      notes_.insert("The capture has no tensor FLOPs, so FLOP/B counts those of the vector units alone.");
    if (!k.counts.time) missing_.insert("time");
    if (!k.counts.vector_flops[DType::fp32]) missing_.insert("vector FLOPs");
    if (!k.counts.tensor_flops) missing_.insert("tensor FLOPs");
    if (!k.counts.bytes[Level::dram]) missing_.insert("DRAM bytes");
    if (!k.counts.bytes[Level::l2] || !k.counts.bytes[Level::l1]) missing_.insert("cache bytes");
  }

  Report finish() {
    warn_of_needed_metrics(warn_, missing_);
    section_.notes.assign(notes_.begin(), notes_.end());
    const std::string answer = opening();
    name_chart(chart_, "Counters of " + count_of(std::ssize(chart_.points), "kernel"));
    Report report{{}, std::move(chart_)};
    const bool is_long = section_.rows.size() > longest_.size();
    Section brief = at_length(Length::brief, spec_.section());
    brief.key.clear();
    brief.notes = section_.notes;
    for (const LongKernel& kernel : longest_) brief.rows.push_back(section_.rows[kernel.row]);
    report.sections.push_back(at_length(is_long ? Length::verbose : Length::any, std::move(section_)));
    if (is_long) report.sections.push_back(std::move(brief));
    report.sections.push_back(causes_section(longest_));
    open_with(report, answer);
    return report;
  }

  [[nodiscard]] const std::optional<Device>& device() const { return device_; }

 private:
  void keep_if_long(const CountedKernel& k) {
    const Seconds time = k.launches() * k.counts.time.value_or(Seconds());
    const auto place = std::ranges::upper_bound(longest_, time, std::greater(), &LongKernel::time);
    if (place - longest_.begin() == kernels_on_a_screen) return;
    longest_.insert(place, {time, section_.rows.size() - 1, k.kernel.id,
                            kernel_state(k.counts, k.placement, k.diagnosis), k.diagnosis.causes});
    longest_.resize(std::min(longest_.size(), kernels_on_a_screen));
  }

  [[nodiscard]] std::string opening() const {
    if (longest_.empty()) return "The capture has no kernels.";
    const LongKernel& kernel = longest_.front();
    if (chart_.points.size() == 1) return "The kernel " + kernel.state;
    return fmt::format("The longest of the {} kernels, id {}, {}", chart_.points.size(), kernel.id, kernel.state);
  }

  void add_to_chart(const CountedKernel& k) {
    ChartPoint& point = chart_.points.emplace_back(ChartPoint{k.kernel.name, fmt::format("kernel {}", k.kernel.id)});
    point.work = counted_work(device_.value_or(Device()), k.kernel.metrics);
    if (!k.has_intensity()) point.work.flops = {};
    point.count = k.launches();
    point.shows_rate = true;
    point.bound = k.placement.bound;
    if (k.placement.bound) point.floor = k.placement.floor;
    point.measured = k.counts.time;
  }

  const Warn& warn_;
  std::optional<Device> device_;
  std::string capability_;
  SectionSpec<CountedKernel> spec_;
  Section section_;
  Chart chart_;
  std::set<std::string_view> missing_;
  std::set<std::string_view> notes_;
  std::vector<LongKernel> longest_;
};

}  // namespace

Report report_counter_file(const Input& input, const std::optional<Device>& device, const Warn& warn,
                           const KernelChoice& choice) {
  std::optional<CountersReport> counters;
  std::vector<KernelCounters> of_op;
  std::set<std::int64_t> unseen(choice.ids.begin(), choice.ids.end());
  read_kernels(input, warn, [&](const Capture& header, const KernelCounters& kernel) {
    if (!choice.ids.empty() && std::ranges::count(choice.ids, kernel.id) == 0) return;
    if (choice.op && choice.ids.empty() && !of_op.empty())
      refuse("{}: has several kernels; name those of the op with --kernel ID", input.path.string());
    unseen.erase(kernel.id);
    (counters ? *counters : counters.emplace(header, device, warn)).add(kernel);
    if (choice.op) of_op.push_back(kernel);
  });
  if (!unseen.empty()) refuse("{}: has no kernel with the ID {}", input.path.string(), *unseen.begin());
  Report report = counters.value().finish();
  if (!choice.op) return report;
  if (!counters->device()) refuse("comparing with an op needs the device; pass -d");
  const Comparison comparison = compare_under(*counters->device(), choice.op->op, of_op, choice.op->conditions);
  report.sections.push_back(comparison_section(comparison));
  const std::string_view verdict = comparison.verdict == Verdict::agrees      ? "agree with"
                                   : comparison.verdict == Verdict::disagrees ? "disagree with"
                                                                              : "are inconclusive on";
  open_with(report, fmt::format("The counters {} this {}: {}.", verdict, choice.op->op.kind(), comparison.reason));
  return report;
}

}  // namespace detail

Report report_counters(const Capture& capture, const std::optional<Device>& device, const Warn& warn) {
  detail::CountersReport report(capture, device, warn);
  for (const KernelCounters& kernel : capture.kernels) report.add(kernel);
  return report.finish();
}

ROOFLINE_END_NAMESPACE
