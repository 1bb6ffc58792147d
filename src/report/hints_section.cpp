#include "report/hints_section.hpp"

#include <span>

#include "failure.hpp"
#include "report/grid.hpp"

namespace roofline::detail {
namespace {

constexpr std::size_t hints_for_people = 4;
constexpr std::size_t hints_kept = 100;
constexpr std::size_t stretch_length = 1000;

void keep_best(std::vector<ReportedHint>& hints, std::size_t most) {
  std::ranges::stable_sort(hints, std::greater(), [](const ReportedHint& h) { return saved_ns(h.hint); });
  if (hints.size() > most) hints.resize(most);
}

/// It names its device if the others are not all for the same.
std::string sentence_of(const ReportedHint& h, const std::vector<ReportedHint>& all_hints) {
  const bool has_one_device =
      std::ranges::all_of(all_hints, [&](const ReportedHint& other) { return other.device == h.device; });
  return fmt::format("{}{}{}{} ({})", has_one_device ? "" : h.device + ": ", h.subject, h.subject.empty() ? "" : ": ",
                     h.hint.change, h.hint.reason);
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
  return spec.filled(hints);
}

}  // namespace

std::string names_of(const std::vector<ListedOp>& list, const std::vector<std::size_t>& positions) {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < std::min<std::size_t>(positions.size(), 2); ++i) {
    const ListedOp& listed = list.at(positions[i]);
    names.push_back(listed.name.empty() ? listed.op.kind() : listed.name);
  }
  return fmt::format("{}{}", fmt::join(names, " + "),
                     positions.size() > 2 ? fmt::format(" + {} more", positions.size() - 2) : "");
}

std::vector<Section> hint_sections(std::vector<ReportedHint> hints, Chart& chart) {
  keep_best(hints, hints.size());
  const Section all_hints = hints_for_programs(hints);

  SectionSpec<ReportedHint> spec;
  spec.add({"", "saves", Unit::us, Shown::always}, [](const ReportedHint& h) { return in_us(h.hint.time_saved()); });
  spec.add({"", "of", Unit::us, Shown::always}, [](const ReportedHint& h) { return in_us(h.hint.time_before); });
  spec.add({"", "hint", Unit::plain, Shown::always}, [&](const ReportedHint& h) { return sentence_of(h, hints); });
  const auto best = std::span(hints).first(std::min(hints.size(), hints_for_people));
  Section first_few = spec.filled(best);
  if (hints.size() > best.size())
    first_few.notes.push_back(fmt::format("--format json has {} more.", hints.size() - best.size()));
  for (const ReportedHint& h : best) {
    chart.hints.push_back(fmt::format("{}. Saves {} of {}.", sentence_of(h, hints),
                                      humanise(in_us(h.hint.time_saved()), Unit::us),
                                      humanise(in_us(h.hint.time_before), Unit::us)));
  }
  return {all_hints, first_few};
}

void HintFinder::see(const PlacedOp& placed) {
  auto found = by_device_.find(placed.device.id.view());
  if (found == by_device_.end()) found = by_device_.emplace(placed.device.id.view(), Stretch{&placed.device}).first;
  Stretch& stretch = found->second;
  // No fusion reaches into a matrix product, so that is the place to cut.
  if (stretch.ops.size() >= (placed.work.matmul_flops() > Flops() ? 1 : 2) * stretch_length) search(stretch);
  stretch.ops.push_back({placed.written, placed.row.name, placed.row.count, placed.row.conditions});
  stretch.positions.push_back(seen_++);
}

void HintFinder::search(Stretch& stretch) {
  for (Hint& hint : unwrap(hints(*stretch.device, stretch.ops, options_))) {
    std::string subject = names_of(stretch.ops, hint.ops);
    for (std::size_t& position : hint.ops) position = stretch.positions[position];
    hint.replacement = {};
    best_.push_back({std::string(stretch.device->id.view()), std::move(hint), std::move(subject)});
  }
  keep_best(best_, hints_kept);
  stretch = {stretch.device};
}

std::vector<ReportedHint> HintFinder::finish() {
  for (auto& entry : by_device_) search(entry.second);
  return std::move(best_);
}

}  // namespace roofline::detail
