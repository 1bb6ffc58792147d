#include "oplist/ops_answer.hpp"

#include "base/failure.hpp"
#include "entries/entry_columns.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t rows_on_a_screen = 16;

std::string answer_for_list(const Total& best, const std::vector<Total>& totals, bool compares) {
  if (totals.size() > 1 && !compares)
    return fmt::format("The list runs on {} devices. Its ops on {} should take {}.", totals.size(), best.name,
                       ranged_text(best.predicted, best.low, best.high));
  std::string text =
      fmt::format("The ops should take {} on {}{}.", ranged_text(best.predicted, best.low, best.high), best.name,
                  compares ? fmt::format(", the fastest of the {} devices", totals.size()) : "");
  if (best.floor == Seconds()) return text;
  return text + fmt::format(" Their roofline floor is {}, of which compute-bound ops make up {:.0f}%.",
                            time_text(best.floor), 100 * (best.compute_bound / best.floor));
}

/// Why the limiter is not the resource that sets the bound; empty if it is.
std::string_view why_another_limiter(const Placement& floor, const Prediction& p) {
  const bool is_memory_bound = floor.bound == Bound::memory;
  const auto rereads = [&](Level level) { return p.levels[level].traffic > 1.25 * floor.bytes; };
  switch (p.limiter) {
    case Limiter::tensor:
      return is_memory_bound ? "with tile padding, a real kernel's tensor core work takes longer than its traffic" : "";
    case Limiter::vector:
      if (is_memory_bound) return "a real kernel's instructions keep the vector units busier than memory";
      return floor.pipe_time[Pipe::vector] < floor.floor ? "a real kernel keeps the vector units busiest" : "";
    case Limiter::sfu:
      return floor.pipe_time[Pipe::sfu] < floor.floor ? "its exponentials keep the special function units busiest" : "";
    case Limiter::l1:
    case Limiter::l2:
      if (is_memory_bound && floor.level_time[Level::dram] < floor.floor) return "";  // a cache sets the floor too
      if (rereads(Level::l1)) return "loading tiles from the caches into the SMs takes longest";
      return is_memory_bound ? "DRAM sees only a part of the traffic that the caches do"
                             : "a real kernel comes nearer to the arithmetic's peak than to that of the caches";
    case Limiter::dram:
      if (is_memory_bound) return "";
      return rereads(Level::dram) ? "its rereads and extra passes keep DRAM busier than the arithmetic"
                                  : "a real kernel comes nearer to the arithmetic's peak than to DRAM's";
    default: return "";
  }
}

/// What follows an op's time, where `bound` alone would mislead.
std::string limiter_clause(const Placement& floor, const Prediction& p) {
  if (p.limiter == Limiter::launch) return ", with launch overhead as its largest part";
  const std::string_view why = floor.bound == Bound::link ? "" : why_another_limiter(floor, p);
  if (why.empty()) return "";
  return fmt::format(". That is {} its roofline floor. The busiest unit, or limiter, is {}, because {}",
                     humanise(p.time / floor.floor, Unit::ratio), to_string(p.limiter), why);
}

}  // namespace

void OpsAtAGlance::see(const std::vector<Entry>& entries) {
  const Entry& first = entries.front();
  ++rows_;
  entries_ += entries.size();
  const Seconds time = first.count * first.conditions.measured.value_or(first.prediction->time);
  if (longest_.size() == rows_on_a_screen) {
    const auto shortest = std::ranges::min_element(longest_, {}, &Kept::time);
    if (time <= shortest->time) return;
    longest_.erase(shortest);
  }
  Kept& kept = longest_.emplace_back(
      Kept{time, std::string(first.name), std::string(first.op->kind()), describe_shape(*first.op), first.count, {}});
  for (const Entry& e : entries)
    kept.devices.push_back({std::string(e.device->id.view()), *e.placement, *e.prediction, e.conditions.measured});
}

std::string OpsAtAGlance::answer_for_one() const {
  const Kept& op = longest_.front();
  const OnDevice& best =
      *std::ranges::min_element(op.devices, {}, [](const OnDevice& on) { return on.prediction.time; });
  if (best.placement.bound == Bound::none) return fmt::format("This {} has no work, so it takes no time.", op.kind);
  const Prediction& p = best.prediction;
  std::string text = fmt::format(
      "This {} is {}-bound on {}{}, and should take {}{}.", op.kind, to_string(best.placement.bound), best.device,
      op.devices.size() > 1 ? fmt::format(", the fastest of the {} devices", op.devices.size()) : "",
      ranged_text(p.time, p.low, p.high), limiter_clause(best.placement, p));
  const auto may_win = [&](const OnDevice& on) { return &on != &best && on.prediction.low < p.high; };
  if (const auto rival = std::ranges::find_if(op.devices, may_win); rival != op.devices.end())
    text += " " + overlap_text(best.device, rival->device);
  if (!best.measured) return text;
  return text + fmt::format(" The measured {} is {} that range.", time_text(*best.measured),
                            *best.measured < p.low    ? "below"
                            : *best.measured > p.high ? "above"
                                                      : "within");
}

Section OpsAtAGlance::section(const std::vector<Total>& totals) const {
  SectionSpec<Kept> spec({.length = Length::brief});
  spec.add({"", "name", Unit::plain, Shown::always}, [](const Kept& k) { return text_or_null(k.name); });
  spec.add({"", "op", Unit::plain, Shown::always}, [](const Kept& k) { return k.kind; });
  spec.add({"", "shape", Unit::plain, Shown::if_room}, [](const Kept& k) { return k.shape; });
  spec.add({"", "count", Unit::plain, Shown::always},
           [](const Kept& k) { return k.count == 1 ? Value() : Value(k.count); });
  for (const Total& total : totals) {
    const auto add = [&](Column column, auto figure) {
      spec.add(std::move(column), [&total, figure](const Kept& k) {
        const auto on = std::ranges::find(k.devices, total.name, &OnDevice::device);
        return on == k.devices.end() ? Value() : Value(figure(*on));
      });
    };
    add({"", total.name, Unit::us, Shown::always}, [](const OnDevice& on) { return in_us(on.prediction.time); });
    add({"", "bound", Unit::plain, Shown::always},
        [](const OnDevice& on) { return text_or_null(to_string(on.placement.bound)); });
    add({"", "measured", Unit::us, Shown::always},
        [](const OnDevice& on) { return on.measured ? Value(in_us(*on.measured)) : Value(); });
  }
  return spec.filled(longest_);
}

std::string_view OpsAtAGlance::fastest_device(const std::vector<Total>& totals) const {
  const bool compares = totals.size() > 1 && entries_ == rows_ * totals.size();
  return compares ? std::ranges::min_element(totals, {}, &Total::predicted)->name : std::string_view();
}

void OpsAtAGlance::introduce(Report& report, const std::vector<Total>& totals) const {
  if (rows_ == 0) return;
  Section& whole = report.sections.front();
  if (whole.layout == Layout::list && (entries_ > rows_ || rows_ > rows_on_a_screen)) {
    Section brief = section(totals);
    brief.notes = whole.notes;
    if (rows_ > longest_.size())
      brief.notes.push_back(fmt::format("These are the {} longest of {} rows.", longest_.size(), rows_));
    whole.length = Length::verbose;
    report.sections.insert(report.sections.begin() + 1, std::move(brief));
  }
  const bool compares = !fastest_device(totals).empty();
  const Total& best = compares ? *std::ranges::find(totals, fastest_device(totals), &Total::name) : totals.front();
  const bool is_one_op = report.sections.front().layout == Layout::sheet;
  open_with(report, is_one_op ? answer_for_one() : answer_for_list(best, totals, compares),
            best.predicted > Seconds() ? doubt_text(best.uncalibrated_share()) : "");
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
