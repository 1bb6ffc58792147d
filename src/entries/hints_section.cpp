#include "entries/hints_section.hpp"

#include <span>

#include "base/failure.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t hints_in_brief = 3;
constexpr std::size_t stretch_length = 1000;

std::string times_text(double ratio) { return fmt::format("{:.{}f}", ratio, ratio < 9.95 ? 2 : 0); }

/// More work at once saves nobody any waiting, so its gain is not given as a time.
std::string sentence_of(const ReportedHint& h) {
  const Hint& hint = h.hint;
  const std::string trade =
      hint.latency_ratio ? fmt::format(", for {}x the throughput at {}x the latency",
                                       times_text(hint.time_before / hint.time_after), times_text(*hint.latency_ratio))
                         : "";
  return fmt::format("{}{}{}{} ({})", h.subject, h.subject.empty() ? "" : ": ", hint.change, trade, hint.reason);
}

std::string range_text(const Hint& hint) { return span_text(hint.saved_low, hint.saved_high); }

Section hints_for_people(std::span<const ReportedHint> hints, const std::string& place) {
  SectionSpec<ReportedHint> spec;
  const auto add = [&](const char* heading, Unit unit, auto figure) {
    if (std::ranges::all_of(hints, [](const ReportedHint& h) { return h.hint.latency_ratio.has_value(); })) return;
    spec.add({"", heading, unit, Shown::always},
             [=](const ReportedHint& h) { return h.hint.latency_ratio ? Value() : Value(figure(h.hint)); });
  };
  add("saves", Unit::us, [](const Hint& h) { return in_us(h.time_saved()); });
  add("80% range", Unit::plain, range_text);
  add("before", Unit::us, [](const Hint& h) { return in_us(h.time_before); });
  spec.add({"", "hint" + place, Unit::plain, Shown::always}, sentence_of);
  return spec.filled(hints);
}

Section hints_for_programs(const std::vector<ReportedHint>& hints) {
  SectionSpec<ReportedHint> spec({.key = "hints"});
  const auto add = [&](const char* key, auto figure) {
    spec.add({key}, [=](const ReportedHint& h) { return Value(figure(h.hint)); });
  };
  add("kind", [](const Hint& h) { return std::string(to_string(h.kind)); });
  spec.add({"device"}, [](const ReportedHint& h) { return h.device; });
  add("ops", [](const Hint& h) { return RawJson{fmt::format("[{}]", fmt::join(h.ops, ", "))}; });
  add("change", [](const Hint& h) { return h.change; });
  add("reason", [](const Hint& h) { return h.reason; });
  add("before_us", [](const Hint& h) { return in_us(h.time_before); });
  add("after_us", [](const Hint& h) { return in_us(h.time_after); });
  add("saved_us", [](const Hint& h) { return in_us(h.time_saved()); });
  add("before_bytes", [](const Hint& h) { return h.memory_before.value(); });
  add("after_bytes", [](const Hint& h) { return h.memory_after.value(); });
  add("calibrated", [](const Hint& h) { return h.calibrated; });
  add("changes_results", [](const Hint& h) { return h.changes_results; });
  add("guess", [](const Hint& h) { return h.is_guess; });
  add("saved_low_us", [](const Hint& h) { return in_us(h.saved_low); });
  add("saved_high_us", [](const Hint& h) { return in_us(h.saved_high); });
  add("latency_ratio", [](const Hint& h) { return h.latency_ratio ? Value(*h.latency_ratio) : Value(nullptr); });
  return spec.filled(hints);
}

}  // namespace

void keep_best(std::vector<ReportedHint>& hints, std::size_t most) {
  std::ranges::stable_sort(hints, std::greater(), [](const ReportedHint& h) { return saved_ns(h.hint); });
  if (hints.size() > most) hints.resize(most);
}

std::string names_of(const std::vector<ListedOp>& list, const std::vector<std::size_t>& positions) {
  return names_of(positions, [&](std::size_t i) {
    return list.at(i).name.empty() ? std::string(list[i].op.kind()) : list[i].name;
  });
}

std::string names_of(const std::vector<std::size_t>& positions,
                     const std::function<std::string(std::size_t)>& name_at) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min<std::size_t>(positions.size(), 2); ++i) names.push_back(name_at(positions[i]));
  return fmt::format("{}{}", fmt::join(names, " + "),
                     positions.size() > 2 ? fmt::format(" + {} more", positions.size() - 2) : "");
}

std::vector<Section> hint_sections(std::vector<ReportedHint> hints, Chart& chart, std::string_view chosen) {
  keep_best(hints, hints.size());
  const Section all_hints = hints_for_programs(hints);

  const std::string device(chosen.empty() && !hints.empty() ? hints.front().device : chosen);
  const bool had_others = std::erase_if(hints, [&](const ReportedHint& h) { return h.device != device; }) > 0;
  const std::string place = had_others || chart.devices.size() > 1 ? " on " + device : "";

  const auto best = std::span(hints).first(std::min(hints.size(), hints_in_brief));
  for (const ReportedHint& h : best) {
    const std::string saving = fmt::format(" Saves {} ({}) of {}{}.", time_text(h.hint.time_saved()),
                                           range_text(h.hint), time_text(h.hint.time_before), place);
    chart.hints.push_back(sentence_of(h) + (h.hint.latency_ratio ? place + "." : "." + saving));
  }
  if (best.size() == hints.size()) return {all_hints, hints_for_people(hints, place)};
  return {all_hints, at_length(Length::brief, hints_for_people(best, place)),
          at_length(Length::verbose, hints_for_people(hints, place))};
}

void HintFinder::see(const Entry& entry) {
  auto found = by_device_.find(entry.device->id.view());
  if (found == by_device_.end()) found = by_device_.emplace(entry.device->id.view(), Stretch{entry.device}).first;
  Stretch& stretch = found->second;
  // No fusion reaches into a matrix product, so that is the place to cut.
  if (stretch.ops.size() >= (entry.work->matmul_flops() > Flops() ? 1 : 2) * stretch_length)
    search(stretch, /*is_last=*/false);
  trains_ = trains_ || is_backward(*entry.op);
  stretch.ops.push_back({*entry.op, std::string(entry.name), entry.count, entry.conditions});
  stretch.positions.push_back(seen_++);
}

void HintFinder::add_hints(std::vector<ReportedHint>& best, const Stretch& stretch, bool trains) const {
  HintOptions options = options_;
  options.keep_intermediates = trains;
  for (Hint& hint : unwrap(hints(*stretch.device, stretch.ops, options))) {
    std::string subject = names_of(stretch.ops, hint.ops);
    for (std::size_t& position : hint.ops) position = stretch.positions[position];
    hint.replacement = {};
    best.push_back({std::string(stretch.device->id.view()), std::move(hint), std::move(subject)});
  }
  keep_best(best);
}

void HintFinder::search(Stretch& stretch, bool is_last) {
  if (!trains_) add_hints(for_inference_, stretch, /*trains=*/false);
  if (trains_ || !is_last) add_hints(for_training_, stretch, /*trains=*/true);
  stretch = {stretch.device};
}

std::vector<ReportedHint> HintFinder::finish() {
  for (auto& entry : by_device_) search(entry.second, /*is_last=*/true);
  return std::move(trains_ ? for_training_ : for_inference_);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
