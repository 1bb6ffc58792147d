#include "trace/timeline_sections.hpp"

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "table/grid.hpp"
#include "trace/host_ranges.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t most_splits_in_page = 200;

std::string spent_name(Spent spent) {
  std::string name(to_string(spent));
  std::ranges::replace(name, '_', ' ');
  return spent == Spent::host_wait ? "waiting for the host" : name;
}

std::optional<double> mfu_of(const TracedStep& step, const Device* device) {
  if (device == nullptr || step.uncounted_products >= 0.05 * step.counted_products || step.split.total() == Seconds())
    return {};
  const Device rated = as_rated(*device);
  Seconds at_peak;
  for (const DType dtype : all<DType>()) {
    if (step.matmul_flops[dtype] == Flops()) continue;
    if (!computes_in(rated, dtype)) return {};
    at_peak += step.matmul_flops[dtype] / peak(rated, dtype);
  }
  return at_peak / step.split.total();
}

template <class Subject, class SplitOf>
void add_split_columns(SectionSpec<Subject>& spec, const RunVerdict& verdict, SplitOf split_of) {
  for (const Spent spent : all<Spent>()) {
    // `copy_time_us` also has the copies that run beside kernels.
    spec.add({spent == Spent::copies ? "exposed_copies_us" : fmt::format("{}_us", to_string(spent))},
             [=, &verdict](const Subject& subject) {
               const bool is_known_part =
                   verdict.split.total() > Seconds() && (spent != Spent::host_wait || verdict.has_launches);
               return is_known_part ? Value(exact_us(split_of(subject).parts[spent])) : Value(nullptr);
             });
  }
}

/// A file without the host's side cannot show its data loader.
Value loading_or_null(const RunVerdict& verdict, Seconds time) {
  return verdict.has_launches || verdict.data_loading > Seconds() ? Value(exact_us(time)) : Value(nullptr);
}

Section steps_section(const RunVerdict& verdict, const RunSteps& steps) {
  SectionSpec<StepOnGpu> spec({.key = "steps"});
  spec.add({"name"}, [](const StepOnGpu& s) { return s.step->name; });
  spec.add({"gpu"}, [](const StepOnGpu& s) { return s.gpu; });
  spec.add({"span_us"}, [](const StepOnGpu& s) { return exact_us(s.step->split.total()); });
  add_split_columns(spec, verdict, [](const StepOnGpu& s) { return s.step->split; });
  spec.add({"mfu"}, [](const StepOnGpu& s) { return number_or_null(s.mfu); });
  return spec.filled(steps.steps);
}

Section gpus_section(const Trace& trace, const RunVerdict& verdict, const RunSteps& steps) {
  const auto position = [&](const Timeline& gpu) { return static_cast<std::size_t>(&gpu - trace.timelines.data()); };
  SectionSpec<Timeline> spec({.key = "gpus"});
  spec.add({"gpu"}, [&](const Timeline& gpu) { return steps.gpu_names[position(gpu)]; });
  spec.add({"device"}, [&](const Timeline& gpu) { return id_or_null(steps.gpu_devices[position(gpu)]); });
  spec.add({"span_us"}, [](const Timeline& gpu) { return exact_us(gpu.split.total()); });
  add_split_columns(spec, verdict, [](const Timeline& gpu) { return gpu.split; });
  spec.add({"data_loading_us"}, [&](const Timeline& gpu) { return loading_or_null(verdict, gpu.data_loading); });
  spec.add({"collective_wait_us"}, [&](const Timeline& gpu) {
    return verdict.collectives ? Value(exact_us(verdict.collectives->waiting[position(gpu)])) : Value(nullptr);
  });
  return spec.filled(trace.timelines);
}

Section blocking_section(const RunVerdict& verdict) {
  using Calls = std::pair<std::string, BlockingCalls>;
  SectionSpec<Calls> spec({.key = "blocking_calls"});
  spec.add({"name"}, [](const Calls& c) { return c.first; });
  spec.add({"count"}, [](const Calls& c) { return c.second.count; });
  spec.add({"total_us"}, [](const Calls& c) { return exact_us(c.second.time); });
  spec.add({"idle_after_us"}, [](const Calls& c) { return exact_us(c.second.idle_after); });
  return spec.filled(verdict.blocking);
}

Section ranges_section(const RunVerdict& verdict) {
  using Wait = std::pair<std::string, Seconds>;
  SectionSpec<Wait> spec({.key = "host_ranges"});
  spec.add({"name"}, [](const Wait& w) { return w.first; });
  spec.add({"host_wait_us"}, [](const Wait& w) { return exact_us(w.second); });
  return spec.filled(verdict.waits_in_ranges);
}

/// The data loader has its own row and hint.
std::string note_on_ranges(const RunVerdict& verdict) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> named;
  for (const auto& [name, wait] : verdict.waits_in_ranges) {
    if (!is_data_loader(name) && wait > least_loss_share * verdict.span() && named.size() < most_named)
      named.push_back(fmt::format("{} ({})", in_quotes(name), time_text(wait)));
  }
  return named.empty() ? "" : fmt::format("The GPU waits while the host is in {}.", fmt::join(named, ", "));
}

std::vector<std::string> timeline_notes(const RunVerdict& verdict, const RunSteps& steps) {
  std::vector<std::string> notes;
  if (steps.median != nullptr) {
    const TimeSplit& step = steps.median->step->split;
    const bool has_gap = verdict.lone_gap > Seconds() && step.parts[Spent::other_idle] >= verdict.lone_gap;
    notes.push_back(fmt::format(
        "A step takes {}{}{}{}.", time_text(step.total()),
        has_gap ? fmt::format(" ({} without the one-off gap)", time_text(step.total() - verdict.lone_gap)) : "",
        steps.median->mfu ? fmt::format(", at {} MFU", humanise(*steps.median->mfu, Unit::share)) : "",
        steps.spread ? fmt::format("; that is the median of {}, and the longest takes {} as long as the shortest",
                                   steps.steps.size(), humanise(*steps.spread, Unit::ratio))
                     : ""));
  }
  if (verdict.collectives) {
    notes.push_back(fmt::format("Collectives transfer for {}, and wait for other ranks for {}.",
                                time_text(verdict.collectives->transfer),
                                time_text(verdict.collectives->all_waiting())));
  }
  if (verdict.straggler) notes.push_back(fmt::format("The straggler is {}.", steps.gpu_names[*verdict.straggler]));
  const auto longest =
      std::ranges::max_element(verdict.blocking, {}, [](const auto& each) { return each.second.time; });
  if (longest != verdict.blocking.end() && longest->second.time > 0.05 * verdict.split.total()) {
    notes.push_back(fmt::format("The host is blocked for {} by {} ({}).", time_text(longest->second.time),
                                longest->first, count_of(nearest_integer(longest->second.count), "call")));
  }
  if (std::string note = note_on_ranges(verdict); !note.empty()) notes.push_back(std::move(note));
  return notes;
}

ChartBars split_bars(std::string title, const TimeSplit& split) {
  ChartBars bars{std::move(title)};
  for (const Spent spent : all<Spent>()) bars.parts.emplace_back(spent_name(spent), in_us(split.parts[spent]));
  return bars;
}

}  // namespace

RunSteps::RunSteps(const std::vector<Trace>& ranks, const TracedDevices& devices) {
  for (const Trace& rank : ranks) {
    const std::int64_t number = rank.rank.value_or(&rank - ranks.data());
    for (const Timeline& gpu : rank.timelines) {
      gpu_numbers.push_back(real(ranks.size() > 1 ? number : gpu.gpu));
      gpu_devices.push_back(devices.of(gpu.device));
      gpu_names.push_back(ranks.size() == 1            ? fmt::format("GPU {}", gpu.gpu)
                          : rank.timelines.size() == 1 ? fmt::format("rank {}", number)
                                                       : fmt::format("rank {}, GPU {}", number, gpu.gpu));
      for (const TracedStep& step : gpu.steps)
        steps.push_back({&step, gpu_names.back(), mfu_of(step, gpu_devices.back())});
    }
  }
  if (steps.empty()) return;
  std::vector<const StepOnGpu*> sorted;
  sorted.reserve(steps.size());
  for (const StepOnGpu& each : steps) sorted.push_back(&each);
  const auto time = [](const StepOnGpu* each) { return each->step->split.total(); };
  std::ranges::stable_sort(sorted, {}, time);
  median = sorted[sorted.size() / 2];
  if (steps.size() > 1 && time(sorted.front()) > Seconds()) spread = time(sorted.back()) / time(sorted.front());
}

void add_verdict_columns(SectionSpec<Trace>& spec, const RunVerdict& verdict, const RunSteps& steps) {
  const auto add = [&](const char* key, const Value& value) { spec.add({key}, [=](const Trace&) { return value; }); };
  const Value none(nullptr);
  add("bottleneck", std::string(verdict.bottleneck));
  add_split_columns(spec, verdict, [&verdict](const Trace&) { return verdict.split; });
  add("data_loading_us", loading_or_null(verdict, verdict.data_loading));
  add("step_us", steps.median != nullptr ? exact_us(steps.median->step->split.total()) : none);
  add("step_spread", number_or_null(steps.spread));
  add("mfu", steps.median != nullptr ? number_or_null(steps.median->mfu) : none);
  add("straggler", verdict.straggler ? steps.gpu_numbers[*verdict.straggler] : none);
  add("collective_transfer_us", verdict.collectives ? exact_us(verdict.collectives->transfer) : none);
  add("collective_wait_us", verdict.collectives ? exact_us(verdict.collectives->all_waiting()) : none);
}

std::vector<Section> timeline_sections(const Trace& trace, const RunVerdict& verdict, const RunSteps& steps) {
  Section span{.notes = timeline_notes(verdict, steps)};
  Row cells;
  for (const Spent spent : all<Spent>()) {
    const Seconds time = verdict.recurring(spent);
    if (exact_us(time) <= 0) continue;
    span.columns.push_back({"", spent_name(spent), Unit::us, Shown::always});
    cells.push_back({.value = in_us(time), .remark = fmt::format("{:.0f}%", 100 * (time / verdict.span()))});
  }
  if (const Seconds once = verdict.start_wait + verdict.lone_gap; once > Seconds()) {
    span.columns.push_back({"", "one-off, excluded", Unit::us, Shown::always});
    cells.push_back({in_us(once)});
  }
  span.rows.push_back(cells);
  return {span, steps_section(verdict, steps), gpus_section(trace, verdict, steps), blocking_section(verdict),
          ranges_section(verdict)};
}

std::vector<ChartBars> timeline_splits(const Trace& trace, const RunSteps& steps) {
  std::vector<ChartBars> splits;
  splits.reserve(trace.timelines.size());
  for (std::size_t i = 0; i < trace.timelines.size(); ++i)
    splits.push_back(split_bars(steps.gpu_names[i], trace.timelines[i].split));
  for (const StepOnGpu& each : steps.steps)
    splits.push_back(split_bars(each.gpu + ", " + each.step->name, each.step->split));
  splits.resize(std::min(splits.size(), most_splits_in_page));
  return splits;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
