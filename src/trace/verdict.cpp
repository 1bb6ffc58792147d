#include "trace/verdict.hpp"

#include <numeric>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "trace/host_ranges.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A collective ends on all its ranks at once, so the last to join waits for nobody. That needs no common clock.
std::optional<CollectiveWaits> waits_in(const std::vector<Timeline>& gpus) {
  if (gpus.size() < 2) return {};
  CollectiveWaits waits{{}, std::vector<Seconds>(gpus.size()), std::vector<Seconds>(gpus.size())};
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
      const bool is_at_start = std::ranges::any_of(
          gpus, [&](const Timeline& gpu) { return gpu.start_wait.kernel == name && gpu.start_wait.call == call; });
      for (std::size_t i = 0; i < gpus.size(); ++i) {
        const Seconds wait = gpus[i].collectives.at(name)[call] - shortest;
        waits.waiting[i] += wait;
        if (!is_at_start) waits.waiting_in_steps[i] += wait;
      }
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
    lateness.push_back(waits ? Seconds() - waits->waiting_in_steps[i] : gpus[i].split.parts[Spent::compute]);
  const auto latest = static_cast<std::size_t>(std::ranges::max_element(lateness) - lateness.begin());
  const Seconds others = (std::accumulate(lateness.begin(), lateness.end(), Seconds()) - lateness[latest]) /
                         static_cast<double>(gpus.size() - 1);
  const Seconds span = gpus[latest].split.total() - gpus[latest].start_wait.time;
  return lateness[latest] - others > least_loss_share * span ? std::optional(latest) : std::nullopt;
}

/// One long gap with the work already queued says nothing of the run as a whole.
bool is_one_gap(Seconds longest, Seconds all) { return longest > 0.8 * all; }

std::string_view bottleneck_in(const RunVerdict& v) {
  const std::array<std::pair<Seconds, std::string_view>, 4> causes{
      {{v.recurring(Spent::other_idle), "unknown"},
       {v.recurring(Spent::compute) + v.recurring(Spent::copies), "kernels"},
       {v.recurring(Spent::exposed_communication), "communication"},
       {v.recurring(Spent::host_wait), "host"}}};
  return std::ranges::max(causes, {}, &std::pair<Seconds, std::string_view>::first).second;
}

Seconds time_of_copies(const Trace& trace, std::initializer_list<std::string_view> kinds) {
  Seconds sum;
  for (const TracedCopy& copy : trace.copies) {
    if (mentions(copy.name, kinds)) sum += copy.time;
  }
  return sum;
}

/// The iterator's class shows whether the loader has worker processes.
std::string cure_for_loader(const RunVerdict& verdict, const Trace& trace) {
  const auto loader =
      std::ranges::find_if(verdict.waits_in_ranges, [](const auto& wait) { return is_data_loader(wait.first); });
  const bool has_workers = loader != verdict.waits_in_ranges.end() && mentions(loader->first, {"MultiProcessing"});
  const char* workers = !has_workers ? "give the DataLoader worker processes with num_workers"
                        : verdict.host_waits_in_one_gap()
                            ? "keep the DataLoader's workers alive with persistent_workers=True"
                            : "raise the DataLoader's num_workers and prefetch_factor";
  const bool is_pinned = time_of_copies(trace, {"Pinned ->"}) > time_of_copies(trace, {"Pageable ->"});
  return fmt::format("{}{}, or decode and transform the data beforehand or on the GPU", workers,
                     is_pinned ? "" : ", set pin_memory=True");
}

}  // namespace

Seconds CollectiveWaits::all_waiting_in_steps() const {
  return std::accumulate(waiting_in_steps.begin(), waiting_in_steps.end(), Seconds());
}

Seconds CollectiveWaits::all_waiting() const { return std::accumulate(waiting.begin(), waiting.end(), Seconds()); }

RunVerdict::RunVerdict(const Trace& trace)
    : collectives(waits_in(trace.timelines)), straggler(straggler_among(trace.timelines, collectives)) {
  std::map<std::string, BlockingCalls> calls;
  std::map<std::string, Seconds> ranges;
  Seconds longest_other_idle;
  for (const Timeline& gpu : trace.timelines) {
    for (const Spent spent : all<Spent>()) split.parts[spent] += gpu.split.parts[spent];
    has_launches = has_launches || gpu.has_launches;
    longest_host_wait += gpu.longest_host_wait;
    longest_other_idle += gpu.longest_other_idle;
    start_wait += gpu.start_wait.time;
    is_start_wait_first = is_start_wait_first && gpu.start_wait.call == 0;
    data_loading += gpu.data_loading;
    graphs_without_ops += gpu.graphs_without_ops;
    for (const auto& [name, wait] : gpu.waits_in_ranges) {
      ranges[name] += wait;
      if (is_data_loader(name)) loader_wait += wait;
    }
    for (const auto& [name, own] : gpu.blocking) {
      BlockingCalls& sum = calls[name];
      sum = {sum.count + own.count, sum.time + own.time, sum.idle_after + own.idle_after,
             sum.loading_after + own.loading_after};
    }
  }
  if (is_one_gap(longest_other_idle, split.parts[Spent::other_idle]) && longest_other_idle > 0.1 * split.total())
    lone_gap = longest_other_idle;
  waits_in_ranges.assign(ranges.begin(), ranges.end());
  std::ranges::stable_sort(waits_in_ranges, std::greater(), &std::pair<std::string, Seconds>::second);
  blocking.assign(calls.begin(), calls.end());
  std::ranges::stable_sort(blocking, std::greater(),
                           [](const auto& each) { return std::pair(each.second.idle_after, each.second.time); });
  if (trace.kernel_count > 0) bottleneck = bottleneck_in(*this);
}

Seconds RunVerdict::recurring(Spent part) const {
  if (part == Spent::exposed_communication) return split.parts[part] - start_wait;
  return part == Spent::other_idle ? split.parts[part] - lone_gap : split.parts[part];
}

bool RunVerdict::host_waits_in_one_gap() const { return is_one_gap(longest_host_wait, split.parts[Spent::host_wait]); }

Seconds RunVerdict::hideable_copies(const Trace& trace) const {
  return std::min({time_of_copies(trace, {"HtoD", "DtoH"}), split.parts[Spent::copies], split.parts[Spent::compute]});
}

std::vector<Loss> RunVerdict::losses() const {
  std::string host_cause;
  for (const auto& [name, wait] : waits_in_ranges) {
    if (!is_data_loader(name) && wait > 0.5 * other_host_wait()) host_cause = "in " + name;
  }
  for (const auto& [name, calls] : blocking) {
    if (calls.idle_after - calls.loading_after > 0.5 * other_host_wait()) host_cause = "after " + name;
  }
  const bool mostly_waits = collectives && collectives->all_waiting_in_steps() > collectives->transfer;
  std::vector<Loss> all{
      {"exposed communication", recurring(Spent::exposed_communication), mostly_waits ? "waiting for other ranks" : "",
       true},
      {"waiting for the data loader", loader_wait, "", true},
      {"waiting for the host", other_host_wait(), host_cause, true},
      {"other idle time", recurring(Spent::other_idle), has_launches ? "gaps between queued kernels" : "", false}};
  std::erase_if(all, [&](const Loss& loss) { return loss.time <= least_loss_share * span(); });
  std::ranges::stable_sort(all, std::greater(), [](const Loss& loss) { return std::pair(loss.can_be_won, loss.time); });
  return all;
}

std::vector<Hint> RunVerdict::hints(const Trace& trace) const {
  std::vector<Hint> found;
  const auto offer = [&](HintKind kind, Seconds saved, std::string change, const char* reason) {
    if (saved <= least_loss_share * span()) return;
    found.push_back({.kind = kind,
                     .change = std::move(change),
                     .reason = fmt::format("{}; the saving is an upper bound", reason),
                     .time_before = span(),
                     .time_after = span() - saved,
                     .calibrated = false});
    set_range_below_saving(found.back());
  };
  offer(HintKind::overlap, loader_wait, cure_for_loader(*this, trace),
        "the GPU waits for the data loader's next batch");
  const Seconds exposed = recurring(Spent::exposed_communication);
  const Seconds waiting = collectives ? std::min(collectives->all_waiting_in_steps(), exposed) : Seconds();
  offer(HintKind::overlap, waiting, "even out the ranks' work", "collectives wait for the last rank to join");
  offer(HintKind::overlap, std::min(exposed - waiting, split.parts[Spent::compute]),
        "overlap communication with compute", "no compute runs during these collectives");
  const bool is_pageable = time_of_copies(trace, {"Pageable"}) > 0.1 * time_of_copies(trace, {"HtoD", "DtoH"});
  offer(HintKind::overlap, hideable_copies(trace),
        fmt::format("copy to and from the host on a second stream{}", is_pageable ? ", with pinned memory" : ""),
        "no compute runs during these copies");
  for (const auto& [name, calls] : blocking) {
    offer(HintKind::unblock_host, calls.idle_after - calls.loading_after, "avoid " + name,
          "it synchronises the host, so the GPU then idles until the next launch");
  }
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
