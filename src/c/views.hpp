#pragma once

#include <roofline/roofline.h>

#include <memory>
#include <roofline/graph.hpp>
#include <span>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Makes the C structs for graphs and hints, and owns all that they point to.
class CViews {
 public:
  roofline_contents contents(const Graph& graph);

  /// The hints are those of this graph.
  std::span<const roofline_hint> hints(const std::vector<Hint>& all, const Graph& graph);
  std::span<const roofline_action> actions(const std::vector<Hint>& all);

  template <class T>
  std::span<const T> keep(std::vector<T> values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    owned_.push_back(kept);
    return *kept;
  }

 private:
  const char* keep(std::string_view text);
  roofline_call call(const ListedOp& listed);
  roofline_node node(const Graph::Node& given);

  std::vector<std::shared_ptr<const void>> owned_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
