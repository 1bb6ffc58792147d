#include "trace/verdict.hpp"

#include <numeric>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr double least_loss_share = 0.02;  ///< of the span

/// A collective ends on all its ranks at once, so the last to join waits for nobody. That needs no common clock.
std::optional<CollectiveWaits> waits_in(const std::vector<Timeline>& gpus) {
  if (gpus.size() < 2) return {};
  CollectiveWaits waits{{}, std::vector<Seconds>(gpus.size())};
  for (const auto& entry : gpus.front().collectives) {
    const std::string& name = entry.first;
    const auto matches = [&](const Timeline& gpu) {
      return gpu.collectives.contains(name) && gpu.collectives.at(name).size() == entry.second.size();
    };
    if (name.find("SendRecv") != std::string::npos || !std::ranges::all_of(gpus, matches)) continue;
    for (std::size_t call = 0; call < entry.second.size(); ++call) {
      Seconds shortest = entry.second[call];
      for (const Timeline& gpu : gpus) shortest = std::min(shortest, gpu.collectives.at(name)[call]);
      waits.transfer += static_cast<double>(gpus.size()) * shortest;
      for (std::size_t i = 0; i < gpus.size(); ++i) waits.waiting[i] += gpus[i].collectives.at(name)[call] - shortest;
    }
  }
  return waits.transfer > Seconds() ? std::optional(waits) : std::nullopt;
}

/// The GPU that the others wait for, or else the one with the most compute, if it stands out by 2% of its span.
std::optional<std::size_t> straggler_among(const std::vector<Timeline>& gpus,
                                           const std::optional<CollectiveWaits>& waits) {
  if (gpus.size() < 2) return {};
  std::vector<Seconds> lateness;
  lateness.reserve(gpus.size());
  for (std::size_t i = 0; i < gpus.size(); ++i)
    lateness.push_back(waits ? Seconds() - waits->waiting[i] : gpus[i].split.parts[Spent::compute]);
  const auto latest = static_cast<std::size_t>(std::ranges::max_element(lateness) - lateness.begin());
  const Seconds others = (std::accumulate(lateness.begin(), lateness.end(), Seconds()) - lateness[latest]) /
                         static_cast<double>(gpus.size() - 1);
  return lateness[latest] - others > least_loss_share * gpus[latest].split.total() ? std::optional(latest)
                                                                                   : std::nullopt;
}

/// One long gap with the work already queued says nothing of the run as a whole.
bool is_one_gap(Seconds longest, Seconds all) { return longest > 0.8 * all; }

std::string_view bottleneck_in(const RunVerdict& v) {
  const Per<Spent, Seconds>& parts = v.split.parts;
  const Seconds idle = parts[Spent::other_idle] -
                       (is_one_gap(v.longest_other_idle, parts[Spent::other_idle]) ? v.longest_other_idle : Seconds());
  const std::array<std::pair<Seconds, std::string_view>, 4> causes{
      {{idle, "unknown"},
       {parts[Spent::compute] + parts[Spent::copies], "kernels"},
       {parts[Spent::exposed_communication], "communication"},
       {parts[Spent::host_wait], "host"}}};
  return std::ranges::max(causes, {}, &std::pair<Seconds, std::string_view>::first).second;
}

}  // namespace

Seconds CollectiveWaits::all_waiting() const { return std::accumulate(waiting.begin(), waiting.end(), Seconds()); }

RunVerdict::RunVerdict(const Trace& trace)
    : collectives(waits_in(trace.timelines)), straggler(straggler_among(trace.timelines, collectives)) {
  std::map<std::string, BlockingCalls> calls;
  for (const Timeline& gpu : trace.timelines) {
    for (const Spent spent : all<Spent>()) split.parts[spent] += gpu.split.parts[spent];
    has_launches = has_launches || gpu.has_launches;
    longest_host_wait += gpu.longest_host_wait;
    longest_other_idle += gpu.longest_other_idle;
    for (const auto& [name, own] : gpu.blocking) {
      BlockingCalls& sum = calls[name];
      sum = {sum.count + own.count, sum.time + own.time, sum.idle_after + own.idle_after};
    }
  }
  blocking.assign(calls.begin(), calls.end());
  std::ranges::stable_sort(blocking, std::greater(),
                           [](const auto& each) { return std::pair(each.second.idle_after, each.second.time); });
  if (trace.kernel_count > 0) bottleneck = bottleneck_in(*this);
}

std::string RunVerdict::sentence(const Trace& trace, const Diagnosis& diagnosis) const {
  if (trace.kernel_count == 0) return "No kernel ran, so there is no verdict.";
  if (split.total() == Seconds()) return "The file has no timeline, so it cannot show what holds the run back.";
  const auto part = [&](Spent spent) {
    return fmt::format("{} of the time ({})", humanise(split.parts[spent] / split.total(), Unit::share),
                       time_text(split.parts[spent]));
  };
  if (bottleneck == "host") {
    return fmt::format(
        "The host holds the run back: the GPU waits for its next launch for {}{}, all of which could be won.",
        part(Spent::host_wait),
        is_one_gap(longest_host_wait, split.parts[Spent::host_wait]) ? ", mostly in one gap" : "");
  }
  if (bottleneck == "communication") {
    return fmt::format(
        "Communication holds the run back: it runs with nothing beside it for {}, which is the most that could be won.",
        part(Spent::exposed_communication));
  }
  if (bottleneck == "unknown") {
    return fmt::format("The trace does not show what holds the run back: the GPU is idle for {}, {}.",
                       part(Spent::other_idle),
                       has_launches ? "with its next work already queued, so kernels may be missing from it"
                                    : "and the host's calls are not in it");
  }
  if (split.parts[Spent::copies] > split.parts[Spent::compute])
    return fmt::format("The GPU's own work holds the run back, and most of it is copies: {}.", part(Spent::copies));
  Seconds recoverable;
  for (const Finding& f : diagnosis.findings) recoverable += f.recoverable.value_or(Seconds());
  const bool has_gap = longest_other_idle > 0.1 * split.total();
  return fmt::format(
      "The kernels hold the run back: they compute for {}{}{}.", part(Spent::compute),
      has_gap ? fmt::format(", beside one gap of {} that is not the host's doing", time_text(longest_other_idle)) : "",
      diagnosis.roof_share ? fmt::format(", and {} could be won if each ran as predicted", time_text(recoverable))
                           : "");
}

std::vector<Loss> RunVerdict::losses() const {
  const Seconds host_wait = split.parts[Spent::host_wait];
  const bool is_blocked = !blocking.empty() && blocking[0].second.idle_after > 0.5 * host_wait;
  const bool mostly_waits = collectives && collectives->all_waiting() > collectives->transfer;
  std::vector<Loss> all{
      {"exposed communication", split.parts[Spent::exposed_communication],
       mostly_waits ? "waiting for other ranks" : "", true},
      {"waiting for the host", host_wait, is_blocked ? "after " + blocking[0].first : "", true},
      {"other idle time", split.parts[Spent::other_idle], has_launches ? "the next work was queued" : "", false}};
  std::erase_if(all, [&](const Loss& loss) { return loss.time <= least_loss_share * split.total(); });
  std::ranges::stable_sort(all, std::greater(), [](const Loss& loss) { return std::pair(loss.can_be_won, loss.time); });
  return all;
}

std::vector<Hint> RunVerdict::hints(const Trace& trace) const {
  std::vector<Hint> found;
  const auto offer = [&](HintKind kind, Seconds saved, std::string change, std::string reason) {
    if (saved <= least_loss_share * split.total()) return;
    found.push_back(
        {kind, {}, std::move(change), std::move(reason), {}, split.total(), split.total() - saved, {}, {}, false});
    set_range_below_saving(found.back());
  };
  const Seconds exposed = split.parts[Spent::exposed_communication];
  const Seconds waiting = collectives ? std::min(collectives->all_waiting(), exposed) : Seconds();
  offer(HintKind::overlap, waiting, "even out the ranks' work",
        "collectives wait for the last rank to join; this is the most that it can save");
  offer(HintKind::overlap, std::min(exposed - waiting, split.parts[Spent::compute]),
        "overlap communication with compute, or send less",
        "collectives run with nothing beside them; this is the most that overlap can save");
  Seconds host_copies;
  Seconds pageable;
  for (const TracedCopy& copy : trace.copies) {
    if (mentions(copy.name, {"HtoD", "DtoH"})) host_copies += copy.time;
    if (mentions(copy.name, {"Pageable"})) pageable += copy.time;
  }
  offer(HintKind::overlap, std::min({host_copies, split.parts[Spent::copies], split.parts[Spent::compute]}),
        fmt::format("copy to and from the host on a second stream{}",
                    pageable > 0.1 * host_copies ? ", with pinned memory" : ""),
        "copies run with nothing beside them; this is the most that overlap can save");
  for (const auto& [name, calls] : blocking) {
    offer(HintKind::unblock_host, calls.idle_after, "avoid " + name,
          "the host waits there until the GPU is drained, which then waits for it; this is the most that it can save");
  }
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
