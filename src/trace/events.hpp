#pragma once

// The events of a trace that we need, in a few bytes each. Times are nanoseconds.

#include <deque>
#include <roofline/trace.hpp>
#include <unordered_map>

namespace roofline::detail {

/// Gives each distinct text a number.
class TextPool {
 public:
  using Id = std::uint32_t;

  Id id_of(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const auto id = static_cast<Id>(texts_.size());
    ids_.emplace(texts_.emplace_back(text), id);
    return id;
  }
  const std::string& operator[](Id id) const { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Id> ids_;
};

/// What an event says of its op, each part as written. The lists are JSON.
struct Signature {
  TextPool::Id name = 0;
  TextPool::Id dims = 0;
  TextPool::Id types = 0;
  TextPool::Id strides = 0;
  TextPool::Id values = 0;
  TextPool::Id collective = 0;  ///< "name ranks dtype elements-in elements-out"

  auto operator<=>(const Signature&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct HostEvent {
  std::int64_t start;
  std::int64_t end;
  TextPool::Id thread;
};

struct OpEvent : HostEvent {
  Signature signature;
};

struct LaunchEvent : HostEvent {
  std::int64_t correlation;
  bool is_graph;
};

struct GpuEvent {
  std::int64_t start;
  std::int64_t end;
  std::int64_t correlation;  ///< -1 for none
  double bytes;              ///< of a copy; -1 if not recorded
  TextPool::Id name;
  TextPool::Id collective;
  std::int32_t device;
  bool is_kernel;
};

struct Events {
  TextPool texts;  ///< the empty one is 0
  std::vector<OpEvent> ops;
  std::vector<LaunchEvent> launches;
  std::vector<GpuEvent> on_gpu;
  std::map<std::int64_t, TracedDevice> devices;
  std::optional<std::int64_t> rank;
  bool has_counter_ranges = false;
};

Events read_events(const Input& input, const TraceReadOptions& options);

inline Seconds from_ns(std::int64_t ns) { return Seconds(static_cast<double>(ns) / 1e9); }

}  // namespace roofline::detail
