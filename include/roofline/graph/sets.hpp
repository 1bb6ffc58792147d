#pragma once

#include <numeric>
#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Sets of ids that can be joined, each known by one of its members.
ROOFLINE_LAZY class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), Id{0}); }

  Id root(Id id) {
    while (parents_[id] != id) {
      parents_[id] = parents_[parents_[id]];
      id = parents_[id];
    }
    return id;
  }

  /// The joint set is known by the root of `into`.
  void join(Id id, Id into) {
    const Id joint = root(into);
    parents_[root(id)] = joint;
  }

 private:
  std::vector<Id> parents_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
