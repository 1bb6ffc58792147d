#pragma once

// What the C interface's handles hold, and how its functions fail. It converts values and has no formulas.

#include <roofline/roofline.h>

#include <roofline/io.hpp>
#include <span>

#include "base/failure.hpp"
#include "c/views.hpp"

// NOLINTBEGIN(readability-identifier-naming): these are the names in C
struct roofline_device {
  roofline::Device device;
};

struct roofline_op {
  roofline::OpRow row;
};

struct roofline_graph {
  roofline::Graph graph{};
  roofline::HintOptions options{};
  std::vector<roofline::detail::RepeatedBlock> open_blocks{};
  std::vector<roofline::Hint> hints{};
  std::span<const roofline_action> actions{};
  roofline::detail::CViews of_hints{};
  roofline::detail::CViews of_contents{};

  /// Drops the hints, whose positions would no longer hold.
  roofline::Graph& for_change() {
    hints.clear();
    actions = {};
    return graph;
  }

  /// Refuses an id that the graph lacks.
  [[nodiscard]] std::size_t tensor(std::size_t id) const {
    if (id >= graph.tensors.size()) roofline::detail::refuse("the graph has no tensor {}", id);
    return id;
  }

  /// The graph, for a function that needs all of it.
  [[nodiscard]] const roofline::Graph& whole() const {
    if (!open_blocks.empty()) roofline::detail::refuse("a block was begun and not ended");
    return graph;
  }
};
// NOLINTEND(readability-identifier-naming)

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Turns the exception that is being handled into a status, and keeps its message for this thread.
roofline_status status_of_exception() noexcept;

/// Runs the body if none of the pointers is null, and turns whatever it throws into a status.
template <class Body>
roofline_status guarded(std::initializer_list<const void*> pointers, Body body) noexcept {
  try {
    if (std::ranges::count(pointers, nullptr) > 0) refuse("an argument is NULL");
    body();
    return ROOFLINE_OK;
  } catch (const std::exception&) {
    return status_of_exception();
  }
}

/// A C array, which may be NULL if it is empty.
template <class T>
std::vector<T> c_array(const T* first, std::size_t count) {
  if (first == nullptr && count > 0) refuse("an argument is NULL");
  return {first, first + count};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
