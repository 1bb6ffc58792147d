#pragma once

// What people call the stretches of kernels that eager PyTorch runs for one function of a model.

#include <array>
#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// "mul" for an op named "aten::mul_" or "MLP, aten::mul, backward". Empty if its name has no call of PyTorch's.
inline std::string_view torch_function(std::string_view name) {
  constexpr std::string_view prefix = "aten::";
  if (name.find(prefix) == std::string_view::npos) return {};
  name.remove_prefix(name.find(prefix) + prefix.size());
  name = name.substr(0, name.find(','));
  return name.substr(0, name.find_last_not_of('_') + 1);
}

/// The name of a kernel that `torch.compile` writes starts with this, and then lists its ops.
inline constexpr std::string_view compiled_prefix = "compiled ";

/// A call of PyTorch's that we know only by the bytes that it streams, such as a cast. A compiler can fuse those,
/// whereas nothing is known of a caller's own `Custom`.
inline bool is_torch_stream(const ListedOp& listed) {
  const auto* op = listed.op.get_if<Custom>();
  return op != nullptr && !op->matmul &&
         (!torch_function(listed.name).empty() || listed.name.rfind(compiled_prefix, 0) == 0);
}

/// Also one that changes the dtype, as under autocast, or that is part of a compiled kernel.
inline bool is_softmax(const ListedOp& listed) {
  const auto names = [&](const char* part) { return listed.name.find(part) != std::string::npos; };
  return listed.op.get_if<Softmax>() != nullptr ||
         (is_torch_stream(listed) && names("softmax") && !names("log_softmax"));
}

struct Pattern {
  std::string_view name;
  std::array<std::string_view, 6> steps;  ///< in their order, without the casts between them
  bool needs_edges = true;                ///< other code runs the same calls in a row by chance
};

/// The forward forms come first, and then those that autograd makes of them.
inline constexpr std::array<Pattern, 13> eager_patterns{{
    {"LayerNorm", {"mean", "sub", "rsqrt", "mul"}},
    {"RMSNorm", {"pow", "mean", "add", "rsqrt", "mul", "mul"}, false},
    {"RoPE", {"mul", "neg", "cat", "mul", "add"}, false},
    {"RoPE", {"mul", "sub", "stack"}},
    {"RoPE", {"mul", "sub", "cat"}},
    {"SwiGLU", {"silu", "mul"}},
    {"GELU", {"pow", "tanh"}},
    {"the loss", {"_log_softmax"}},
    {"RMSNorm", {"mul", "sum", "div", "pow"}},
    {"RoPE", {"mul", "neg", "slice_backward"}},
    {"SwiGLU", {"mul", "silu_backward"}},
    {"GELU", {"tanh_backward", "pow"}},
    {"the loss", {"_log_softmax_backward_data"}},
}};

/// The first pattern that has all of its steps among these nodes, or empty. A node that is no call of PyTorch's goes by
/// its kind.
ROOFLINE_LAZY std::string_view pattern_among(const Graph& graph, const std::vector<Id>& group) {
  for (const Pattern& pattern : eager_patterns) {
    const auto is_there = [&](std::string_view step) {
      return step.empty() || std::any_of(group.begin(), group.end(), [&](Id node) {
               const ListedOp& listed = graph.nodes[node].listed;
               return torch_function(listed.name) == step || listed.op.kind() == step;
             });
    };
    if (std::all_of(pattern.steps.begin(), pattern.steps.end(), is_there)) return pattern.name;
  }
  return {};
}

/// Without edges: the pattern with which these calls start, and how many of them it takes. That is 0 if there is none.
template <class NameAt>
std::pair<std::string_view, std::size_t> pattern_starting(std::size_t calls, const NameAt& name_at) {
  for (const Pattern& pattern : eager_patterns) {
    std::size_t matched = 0;
    for (std::size_t i = 0; i < calls && !pattern.needs_edges; ++i) {
      const std::string_view function = torch_function(name_at(i));
      if (function == "copy" || function == "_to_copy") continue;
      if (function != pattern.steps[matched]) break;
      ++matched;
      if (matched == pattern.steps.size() || pattern.steps[matched].empty()) return {pattern.name, i + 1};
    }
  }
  return {};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
