#pragma once

#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The memory that is free under a ceiling while each node runs. Copies may lag by thousands of nodes, so it passes
/// over whole stretches of them at once.
ROOFLINE_LAZY class Headroom {
 public:
  Headroom(std::vector<Bytes> held, Bytes ceiling)
      : held_(std::move(held)), ceiling_(ceiling), most_(held_.size() / stretch + 1), added_(most_) {
    for (Id node = 0; node < held_.size(); ++node) most_[node / stretch] = std::max(most_[node / stretch], held_[node]);
  }

  /// Takes room from `place` towards `goal`, as far as there is any, and returns the place that it reached. A place is
  /// in front of the node with its number.
  Id take(Id place, Id goal, Bytes size) {
    const bool is_forward = goal > place;
    while (place != goal) {
      const Id node = is_forward ? place : place - 1;
      const Id index = node / stretch;
      const Bytes room = ceiling_ - added_[index] - size;
      const bool spans_stretch = place % stretch == 0 && (is_forward ? goal - place : place - goal) >= stretch;
      Id step = 1;
      if (spans_stretch && most_[index] <= room) {
        added_[index] += size;
        step = stretch;
      } else if (held_[node] <= room) {
        held_[node] += size;
        most_[index] = std::max(most_[index], held_[node]);
      } else {
        break;
      }
      place = is_forward ? place + step : place - step;
    }
    return place;
  }

 private:
  static constexpr Id stretch = 64;

  std::vector<Bytes> held_;
  Bytes ceiling_;
  std::vector<Bytes> most_;   ///< of `held_`, in each stretch
  std::vector<Bytes> added_;  ///< to all of a stretch
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
