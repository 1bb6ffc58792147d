#include "live/live_hints.hpp"

#include <fmt/ranges.h>

#include <roofline/hints/rules.hpp>
#include <set>

#include "base/strings.hpp"
#include "trace/diagnosis.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// "layers.*.mlp" for "layers.12.mlp". A helper module that is no attribute of its caller has only its class's name,
/// which is left out.
std::string general_path(std::string_view module) {
  std::vector<std::string> parts;
  for (const auto& part : split(module, '.')) {
    if (part.empty() || (!parts.empty() && part.front() >= 'A' && part.front() <= 'Z')) continue;
    parts.emplace_back(part.find_first_not_of("0123456789") == std::string::npos ? "*" : part);
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

/// " in " and the module that has most of these calls.
std::string place_of(const CallGraph& recorded, const std::vector<Id>& nodes) {
  std::map<std::string_view, int> counts;
  for (const Id node : nodes) ++counts[recorded.calls[node]->module];
  const std::string_view module =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  return module.empty() ? "" : " in " + general_path(module);
}

std::string name_of_stretch(const Graph& graph, const std::vector<Id>& nodes) {
  if (const std::string_view pattern = pattern_among(graph, nodes); !pattern.empty()) return std::string(pattern);
  std::set<std::string_view> calls;
  for (const Id node : nodes) calls.insert(short_name(graph.nodes[node].listed.name));
  return fmt::format("{}", fmt::join(calls, " + "));
}

/// Nothing if PyTorch has no way to it, as with a convolution's epilogue.
std::optional<std::string> cure_for(const Hint& hint, const CallGraph& recorded, const Edges<>& edges) {
  const Graph& graph = recorded.graph;
  const std::string place = place_of(recorded, hint.ops);
  if (hint.kind == HintKind::fuse)
    return fmt::format("use torch.compile to fuse {}{}", name_of_stretch(graph, hint.ops), place);
  if (hint.kind == HintKind::fuse_epilogue) {
    if (graph.nodes[hint.ops.front()].listed.op.get_if<Gemm>() == nullptr) return {};
    return fmt::format(R"(use torch.compile with mode="max-autotune"{} to {})", place, hint.change);
  }
  for (const Id node : hint.ops) {
    const std::optional<UnfusedAttention> found = AttentionFinder<>(graph, edges).around(node);
    if (found && (found->has_sinks || found->has_soft_cap)) {
      return fmt::format("use flex_attention for the attention{}, as scaled_dot_product_attention has no {}", place,
                         found->has_sinks ? "sinks" : "soft cap");
    }
  }
  return "use scaled_dot_product_attention for the attention" + place;
}

}  // namespace

std::vector<Hint> live_hints(const CallGraph& recorded, const Device& device, const HintOptions& options) {
  std::vector<ListedOp> ops;
  ops.reserve(recorded.graph.nodes.size());
  for (const Graph::Node& node : recorded.graph.nodes) ops.push_back(node.listed);
  const PricedList list(device, ops, options);
  const Edges<> edges(recorded.graph);
  std::vector<Hint> found;
  for (Hint& hint : joinings_in(recorded.graph, edges, list).best()) {
    std::optional<std::string> cure = cure_for(hint, recorded, edges);
    if (!cure) continue;
    hint.change = std::move(*cure);
    found.push_back(std::move(hint));
  }
  for (Id node = 0; node < ops.size(); ++node)
    std::ranges::move(changes_to_a_call(list, node, recorded.mapped[node].has_aligned_rows), std::back_inserter(found));
  return merged(found);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
