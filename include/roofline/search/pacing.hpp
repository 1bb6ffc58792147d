#pragma once

// Times the copies to and from the host. A tensor stays in memory until its copy has ended, and is fetched early enough
// to arrive in time, as far as there is room under a ceiling. Where there is none, the compute stream waits.

#include <roofline/search/headroom.hpp>
#include <roofline/search/treated.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class Pacing {
 public:
  using Duty = Flow<>::Duty;

  /// The flow is a `TreatedFlow`'s, and `use` and `unhindered` are its own.
  Pacing(const Flow<>& flow, const HeldMemory<>& use, const Schedule& unhindered, Bandwidth rate, Bytes ceiling)
      : flow_(flow),
        rate_(rate),
        room_(use.held, ceiling),
        clock_(flow.nodes.size()),
        fetches_(flow.tensors.size(), no_id),
        release_places_(flow.tensors.size()),
        releases_(flow.nodes.size(), flow.nodes.size()),
        early_fetches_(releases_) {
    Seconds now;
    for (Id i = 0; i < flow.nodes.size(); ++i) {
      clock_[i] = now;
      if (flow.nodes[i].stream == Graph::Stream::compute) now = unhindered.ends[i];
      if (flow.nodes[i].duty == Duty::fetch) fetches_[flow.nodes[i].source] = i;
    }
    place_releases(use);
    place_fetches();
  }

  /// The flow with its copies in their places and with their times. A release waits for a copy, and then frees its
  /// tensor.
  [[nodiscard]] Flow<> paced() const {
    Flow<> result;
    result.tensors = flow_.tensors;
    result.ids = flow_.ids;
    result.nodes.reserve(flow_.nodes.size() + flow_.nodes.size() / 2);
    const auto add_copy = [&](Id id) { result.nodes.emplace_back(flow_.nodes[id]).time = copy_time(id); };
    for (Id i = 0; i < flow_.nodes.size(); ++i) {
      for (Id offload = releases_.first_at(i); offload != no_id; offload = releases_.after(offload)) {
        Flow<>::Node release;
        release.duty = Duty::release;
        release.source = flow_.nodes[offload].source;
        result.add(release);
        result.read(release.source);
        result.read(*flow_.writes(flow_.nodes[offload]).begin());
      }
      for (Id fetch = early_fetches_.first_at(i); fetch != no_id; fetch = early_fetches_.after(fetch)) add_copy(fetch);
      const Duty duty = flow_.nodes[i].duty;
      if (duty == Duty::offload) add_copy(i);
      if (duty != Duty::offload && duty != Duty::fetch) result.nodes.push_back(flow_.nodes[i]);
    }
    return result;
  }

 private:
  [[nodiscard]] Bytes size_of_copy(Id node) const { return flow_.tensors[flow_.nodes[node].source].size; }
  [[nodiscard]] Seconds copy_time(Id node) const { return size_of_copy(node) / rate_; }

  /// The first place that the compute stream reaches at or after this time.
  [[nodiscard]] Id place_at(Seconds time) const {
    return static_cast<Id>(std::lower_bound(clock_.begin(), clock_.end(), time) - clock_.begin());
  }

  /// Times are on the clock of a step that never waits, so a wait leaves the link free at the time where it began.
  void place_releases(const HeldMemory<>& use) {
    Seconds link_free;
    for (Id i = 0; i < flow_.nodes.size(); ++i) {
      if (flow_.nodes[i].duty != Duty::offload) continue;
      const Id value = flow_.nodes[i].source;
      link_free = std::max(link_free, clock_[i]) + copy_time(i);
      const Id unused = std::min(use.lives[flow_.tensors[value].storage].last + 1, fetches_[value]);
      const Id place = room_.take(unused, std::clamp(place_at(link_free), unused, fetches_[value]), size_of_copy(i));
      link_free = std::min(link_free, clock_[place]);
      release_places_[value] = place;
      releases_.put_first(place, i);
    }
  }

  void place_fetches() {
    Seconds link_taken(std::numeric_limits<double>::infinity());
    for (Id i = flow_.nodes.size(); i-- > 0;) {
      if (flow_.nodes[i].duty != Duty::fetch) continue;
      link_taken = std::min(link_taken, clock_[i]) - copy_time(i);
      const Id in_time = std::max<Id>(place_at(link_taken), 1) - 1;
      const Id place = room_.take(i, std::clamp(in_time, release_places_[flow_.nodes[i].source], i), size_of_copy(i));
      link_taken = std::max(link_taken, clock_[place]);
      early_fetches_.put_first(place, i);
    }
  }

  const Flow<>& flow_;
  Bandwidth rate_;
  Headroom<> room_;
  std::vector<Seconds> clock_;  ///< when the compute stream reaches each node
  std::vector<Id> fetches_;     ///< these two are by value
  std::vector<Id> release_places_;
  Agenda<> releases_;  ///< the offloads whose release comes before each node
  Agenda<> early_fetches_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
