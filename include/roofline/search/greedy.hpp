#pragma once

// Frees a step's activations one by one, the cheapest for each byte first. The order does not depend on any budget, so
// a smaller budget only goes further along it.

#include <roofline/graph/sets.hpp>
#include <roofline/search/training_step.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class GreedyTreatments {
 public:
  GreedyTreatments(const TrainingStep<>& step, bool may_offload)
      : treatments(step.values.size(), Treatment::keep),
        step_(step),
        may_offload_(may_offload),
        is_needed_(step.values.size()),
        is_repeated_(step.parts.size()),
        segments_(step.parts.size()),
        segment_bytes_(step.parts.size()),
        queues_(step.flow.devices) {
    for (const Id id : step.activations) {
      const TrainingStep<>::Value& value = step.values[id];
      is_needed_[id] = value.first_use != no_id;
      if (is_needed_[id]) saved += step.size(id);
      if (!is_needed_[id] && value.twin != no_id) treatments[id] = Treatment::recompute;  // if the twin comes too late
    }
    if (may_offload) find_hidden_offloads();
    for (const Id id : step.activations) enqueue(id);
  }

  /// Treats more of a device's activations until this much more is freed, or at least one. False if none is left.
  bool free(std::size_t device, Bytes bytes) {
    const Bytes before = freed;
    while ((freed == before || freed - before < bytes) && take_next(device)) {
    }
    return freed > before;
  }

  Treatments treatments;
  Bytes saved;  ///< by the step as it is given
  Bytes freed;  ///< without taking off what had to be kept instead
  Seconds repeated_time;
  /// A segment is recomputed at once, so all of its bytes are back in memory together. One tensor is always allowed,
  /// unless the limit is 0.
  Bytes segment_limit{std::numeric_limits<double>::infinity()};
  Bytes largest_segment;  ///< of several tensors

 private:
  static constexpr double never = std::numeric_limits<double>::infinity();
  static constexpr std::size_t usual_longest_chain = 64;

  struct IsDearer {
    bool operator()(const std::pair<double, Id>& a, const std::pair<double, Id>& b) const { return a > b; }
  };

  /// A way to make a value again.
  struct Chain {
    double price = never;      ///< seconds for each byte
    std::vector<Id> values{};  ///< to recompute; what else their ops read is kept
    std::size_t searched = 0;
  };

  [[nodiscard]] bool is_there(Id value) const {
    const TrainingStep<>::Value& facts = step_.values[value];
    if (facts.part == no_id || (facts.twin != no_id && !is_needed_[value])) return true;
    return is_needed_[value] && (!is_lost(value) || treatments[value] == Treatment::recompute);
  }
  [[nodiscard]] bool is_lost(Id value) const {
    return step_.values[value].is_overwritten && step_.values[value].may_recompute;
  }

  /// Goes back from the value through what is not kept, the latest first, and stops where that is best. Stopping early
  /// keeps those tensors instead.
  [[nodiscard]] Chain cheapest_chain(Id value, std::size_t longest = usual_longest_chain) const {
    Chain chain;
    std::size_t best_length = 0;
    std::vector<Id> inputs;
    Seconds time;
    Bytes gain = step_.size(value);
    for (Id next = value; next != no_id && step_.values[next].may_recompute && chain.values.size() < longest;) {
      const Id part = step_.values[next].part;
      const bool shares_part = !chain.values.empty() && step_.values[chain.values.back()].part == part;
      const bool is_new = !is_repeated_[part] && !shares_part;
      chain.values.push_back(next);
      for (const Id input : step_.parts[part].reads) {
        if (!is_new || is_there(input) || contains(inputs, input)) continue;
        inputs.push_back(input);
        gain -= step_.size(input);
      }
      if (is_new) time += step_.parts[part].time;
      const bool needs_lost = std::any_of(inputs.begin(), inputs.end(), [&](Id input) { return is_lost(input); });
      if (!needs_lost && gain > Bytes() && time.value() / gain.value() < chain.price) {
        chain.price = time.value() / gain.value();
        best_length = chain.values.size();
      }
      next = time.value() < chain.price * step_.size(value).value() ? take_latest(inputs) : no_id;
      if (next != no_id) gain += step_.size(next);
    }
    chain.searched = chain.values.size();
    chain.values.resize(best_length);
    return chain;
  }

  /// Of those that can be recomputed.
  [[nodiscard]] Id take_latest(std::vector<Id>& values) const {
    auto latest = values.end();
    for (auto value = values.begin(); value != values.end(); ++value) {
      const bool is_later = latest == values.end() || step_.values[*value].part > step_.values[*latest].part;
      if (step_.values[*value].may_recompute && is_later) latest = value;
    }
    if (latest == values.end()) return no_id;
    const Id taken = *latest;
    values.erase(latest);
    return taken;
  }

  /// Copies hide behind the forward pass until the link is full. Further ones delay it, and then the backward pass too.
  [[nodiscard]] double offload_price(Id value) const {
    if (!may_offload_ || !step_.values[value].may_offload) return never;
    return (offloaded_ / step_.copy_rate < backward_time_ ? 1 : 2) / step_.copy_rate.value();
  }

  /// The dearest to recompute go first, as far as their copies end with the forward pass.
  void find_hidden_offloads() {
    if (step_.first_use == no_id) return;
    const Schedule schedule = schedule_of(step_.flow);
    const Seconds turn = schedule.starts[step_.first_use];
    backward_time_ = schedule.ends[step_.last_use] - turn;
    std::vector<std::pair<double, Id>> dearest;
    for (std::size_t i = 0; i < step_.activations.size(); ++i) {
      const Id value = step_.activations[i];
      if (is_needed_[value] && step_.values[value].may_offload) dearest.emplace_back(-cheapest_chain(value).price, i);
    }
    Bytes moved;
    for (const std::size_t i : positions_by_key(std::move(dearest))) {
      const Id value = step_.activations[i];
      if (schedule.ends[step_.kernel_of(value)] + (moved + step_.size(value)) / step_.copy_rate > turn) continue;
      moved += step_.size(value);
      hidden_.push_back(value);
    }
    std::reverse(hidden_.begin(), hidden_.end());
  }

  void enqueue(Id value) {
    if (!is_needed_[value] || treatments[value] != Treatment::keep || step_.size(value) == Bytes()) return;
    enqueue(value, std::min(cheapest_chain(value).price, offload_price(value)));
  }

  void enqueue(Id value, double price) {
    auto& queue = queues_[step_.flow.nodes[step_.kernel_of(value)].device];
    queue.emplace_back(price, value);
    std::push_heap(queue.begin(), queue.end(), IsDearer());
  }

  void offload(Id value) {
    treatments[value] = Treatment::offload;
    offloaded_ += step_.size(value);
    freed += step_.size(value);
  }

  /// A price may be out of date, so it is found again before it is taken. Very long chains are the last resort.
  bool take_next(std::size_t device) {
    if (!hidden_.empty()) {
      offload(hidden_.back());
      hidden_.pop_back();
      return true;
    }
    for (auto& queue = queues_[device]; !queue.empty();) {
      std::pop_heap(queue.begin(), queue.end(), IsDearer());
      const auto [known_price, value] = queue.back();
      queue.pop_back();
      if (treatments[value] != Treatment::keep) continue;
      Chain chain = cheapest_chain(value);
      if (known_price == never && chain.price == never) {
        chain = cheapest_chain(value, last_resort_ops_);
        last_resort_ops_ -= chain.searched;
      }
      const std::vector<Id> joined = segments_beside(chain);
      if (!is_within_limit(value, joined)) chain.price = never;
      const double price = std::min(chain.price, offload_price(value));
      if (price == never) continue;
      if (price > known_price) {
        enqueue(value, price);
        continue;
      }
      if (price == chain.price) {
        recompute(chain, joined);
      } else {
        offload(value);
      }
      return true;
    }
    return false;
  }

  /// The segments that feed the chain, or that it feeds.
  std::vector<Id> segments_beside(const Chain& chain) {
    std::vector<Id> roots;
    const auto add = [&](Id part) {
      if (is_repeated_[part] && !contains(roots, segments_.root(part))) roots.push_back(segments_.root(part));
    };
    for (const Id value : chain.values) {
      add(step_.values[value].part);
      for (const Id reader : step_.values[value].readers) add(reader);
      for (const Id input : step_.parts[step_.values[value].part].reads) {
        if (is_needed_[input] && treatments[input] == Treatment::recompute) add(step_.values[input].part);
      }
    }
    return roots;
  }

  [[nodiscard]] Bytes bytes_with(Id value, const std::vector<Id>& segments) const {
    Bytes bytes = step_.size(value);
    for (const Id segment : segments) bytes += segment_bytes_[segment];
    return bytes;
  }

  [[nodiscard]] bool is_within_limit(Id value, const std::vector<Id>& segments) const {
    return segment_limit > Bytes() && (segments.empty() || bytes_with(value, segments) <= segment_limit);
  }

  void recompute(const Chain& chain, const std::vector<Id>& joined) {
    const Id dropped = chain.values.front();
    const Id segment = step_.values[dropped].part;
    const Bytes bytes = bytes_with(dropped, joined);
    freed += step_.size(dropped);
    if (!joined.empty()) largest_segment = std::max(largest_segment, bytes);
    for (const Id other : joined) segments_.join(other, segment);
    std::vector<Id> newly_needed;
    for (const Id value : chain.values) {
      const Id part = step_.values[value].part;
      treatments[value] = Treatment::recompute;
      segments_.join(part, segment);
      if (!is_repeated_[part]) repeated_time += step_.parts[part].time;
      is_repeated_[part] = true;
      for (const Id input : step_.parts[part].reads) {
        if (is_there(input)) continue;
        is_needed_[input] = true;
        newly_needed.push_back(input);
      }
    }
    segment_bytes_[segments_.root(segment)] = bytes;
    // What shares an op or an input with the chain has become cheaper.
    for (const Id result : step_.parts[segment].node->writes) enqueue(result);
    for (const Id input : newly_needed) {
      enqueue(input);
      for (const Id reader : step_.values[input].readers) {
        for (const Id result : step_.parts[reader].node->writes) enqueue(result);
      }
    }
  }

  const TrainingStep<>& step_;
  bool may_offload_;
  std::vector<bool> is_needed_;
  std::vector<bool> is_repeated_;
  DisjointSets<> segments_;  ///< of parts
  std::vector<Bytes> segment_bytes_;
  std::vector<std::vector<std::pair<double, Id>>> queues_;  ///< for each device, a heap of prices and values
  std::vector<Id> hidden_;                                  ///< the next one last
  Bytes offloaded_;
  Seconds backward_time_;
  std::size_t last_resort_ops_ = 4 * step_.parts.size();  ///< that searches for longer chains may still go through
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
