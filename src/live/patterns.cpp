#include "live/patterns.hpp"

#include <fmt/format.h>

#include <roofline/hints/fusion.hpp>
#include <roofline/hints/packing.hpp>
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

/// What people call a stretch of these ops; empty if it has no name.
std::string_view pattern_name(const std::set<std::string_view>& ops) {
  if (ops.contains("rsqrt") && ops.contains("mean")) return ops.contains("sub") ? "LayerNorm" : "RMSNorm";
  if (ops.contains("mul") && (ops.contains("cat") || ops.contains("stack")) &&
      (ops.contains("neg") || ops.contains("sub")))
    return "RoPE";
  if (ops.contains("mul") && ops.contains("silu")) return "SwiGLU";
  if (ops.contains("tanh") && ops.contains("pow")) return "GELU";
  return ops.contains("_log_softmax") ? "the loss" : "";
}

class PatternFinder {
 public:
  PatternFinder(const CallGraph& recorded, const PricedList<>& list)
      : recorded_(recorded),
        graph_(recorded.graph),
        list_(list),
        edges_(graph_),
        depths_(graph_.nodes.size()),
        is_taken_(graph_.nodes.size()) {
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      for (const Id tensor : graph_.nodes[node].reads) {
        const Id writer = edges_.writers[tensor];
        if (writer != no_id) depths_[node] = std::max(depths_[node], depths_[writer] + (is_compilable(writer) ? 0 : 1));
      }
    }
  }

  std::vector<Hint> find() && {
    for (Id node = 0; node < graph_.nodes.size(); ++node) find_attention(node);
    for (Id node = 0; node < graph_.nodes.size(); ++node) find_stretch(node);
    find_epilogues();
    return merged(found_);
  }

 private:
  template <class T>
  [[nodiscard]] const T* op_as(Id node) const {
    return list_.ops[node].op.get_if<T>();
  }

  [[nodiscard]] bool is_compilable(Id node) const {
    const Op& op = list_.ops[node].op;
    return is_row_wise(tensors_of(op).sort) || (op.kind() == "custom" && work(op)->matmul_flops() == Flops());
  }

  /// The nodes that are reached from `first` over the edges that `joins(node, tensor, other)` admits, in order.
  template <class Joins>
  [[nodiscard]] std::vector<Id> group_around(Id first, const Joins& joins) const {
    std::set<Id> group{first};
    for (std::vector<Id> open{first}; !open.empty();) {
      const Id node = open.back();
      open.pop_back();
      const auto reach = [&](Id tensor, Id other) {
        if (other != no_id && !is_taken_[other] && joins(node, tensor, other) && group.insert(other).second)
          open.push_back(other);
      };
      for (const Id tensor : graph_.nodes[node].reads) reach(tensor, edges_.writers[tensor]);
      for (const Id tensor : graph_.nodes[node].writes) {
        for (const Id reader : edges_.readers[tensor]) reach(tensor, reader);
      }
    }
    return {group.begin(), group.end()};
  }

  /// " in " and the module that has most of these calls.
  [[nodiscard]] std::string place_of(const std::vector<Id>& group) const {
    std::map<std::string_view, int> counts;
    for (const Id node : group) ++counts[recorded_.calls[node]->module];
    const std::string_view module =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    return module.empty() ? "" : " in " + general_path(module);
  }

  void keep(const Hint& hint) {
    std::optional<Hint> priced = list_.priced(hint, clear_saving);
    if (!priced) return;
    for (const Id node : hint.ops) is_taken_[node] = true;
    found_.push_back(std::move(*priced));
  }

  /// Attention is everything that touches the score matrices around a softmax, in both passes. A mask or a bias may be
  /// as large, but does not come from a product.
  void find_attention(Id node) {
    const auto* softmax = op_as<Softmax>(node);
    if (softmax == nullptr || softmax->backward || is_taken_[node]) return;
    const double scores = real(softmax->rows) * real(softmax->cols);
    const std::vector<Id> group = group_around(node, [&](Id from, Id tensor, Id) {
      const Id writer = edges_.writers[tensor];
      return is_compilable(from) && recorded_.elements[tensor] > scores / 2 && recorded_.elements[tensor] <= scores &&
             (depths_[writer] >= depths_[node] || op_as<Gemm>(writer) != nullptr);
    });
    const Gemm* first = op_as<Gemm>(group.front());
    const auto second =
        std::ranges::find_if(group, [&](Id other) { return other > node && op_as<Gemm>(other) != nullptr; });
    if (first == nullptr || second == group.end()) return;
    const Gemm& values = *op_as<Gemm>(*second);
    if (values.batch != first->batch || values.m != first->m || values.k != first->n || softmax->cols < first->n)
      return;

    Attention op{.heads = first->batch,
                 .q_len = first->m,
                 .head_dim = first->k,
                 .kv_len = first->n,
                 .v_head_dim = values.n,
                 .dtype = first->dtype};
    const bool has_sinks = softmax->cols > first->n;
    const bool has_cap =
        std::ranges::any_of(group, [&](Id other) { return short_name(recorded_.calls[other]->name) == "tanh"; });
    Hint hint{HintKind::fused_attention,
              group,
              has_sinks || has_cap
                  ? fmt::format("use flex_attention for the attention{}, as scaled_dot_product_attention has no {}",
                                place_of(group), has_sinks ? "sinks" : "soft cap")
                  : "use scaled_dot_product_attention for the attention" + place_of(group),
              "the score matrix then never goes through memory",
              {{op}}};
    if (bits(op.dtype) > 16) hint.reason += "; most fused kernels need 16 bits";
    op.backward = std::ranges::any_of(
        group, [&](Id other) { return op_as<Softmax>(other) != nullptr && op_as<Softmax>(other)->backward; });
    if (op.backward) hint.replacement.push_back({op});
    keep(hint);
  }

  /// A backward stretch has the name of the forward one whose tensors it reads.
  std::string name_of(const std::vector<Id>& group) {
    std::set<std::string_view> ops;
    for (const Id node : group) ops.insert(short_name(recorded_.calls[node]->name));
    const std::string_view pattern = pattern_name(ops);
    const bool is_backward_pass = graph_.nodes[group.front()].pass == Graph::Pass::backward;
    for (const Id node : group) {
      for (const Id tensor : graph_.nodes[node].reads) {
        if (is_backward_pass && names_.contains(tensor)) return std::string(names_[tensor]);
        if (!is_backward_pass && !pattern.empty()) names_[tensor] = pattern;
      }
    }
    return pattern.empty() ? fmt::format("{}", fmt::join(ops, " + ")) : std::string(pattern);
  }

  /// Neighbours at one depth have no product between them, so one kernel can run them. A module and its child count as
  /// one place.
  void find_stretch(Id node) {
    if (is_taken_[node] || !is_compilable(node)) return;
    const std::vector<Id> group = group_around(node, [&](Id from, Id, Id other) {
      const std::string& a = recorded_.calls[from]->module;
      const std::string& b = recorded_.calls[other]->module;
      return is_compilable(other) && depths_[other] == depths_[from] &&
             graph_.nodes[other].pass == graph_.nodes[from].pass &&
             (a == b || a.starts_with(b + '.') || b.starts_with(a + '.'));
    });
    if (group.size() < 2 || group.front() != node) return;
    keep({HintKind::fuse,
          group,
          fmt::format("use torch.compile to fuse {}{}", name_of(group), place_of(group)),
          "the tensors between its ops need not go through memory",
          {{kernel_of(graph_, edges_, group).work()}}});
  }

  void find_epilogues() {
    std::vector<Hint> epilogues = FusionFinder(graph_, edges_, list_).candidates();
    std::erase_if(epilogues, [&](const Hint& hint) {
      return hint.kind != HintKind::fuse_epilogue || op_as<Gemm>(hint.ops.front()) == nullptr ||
             std::ranges::any_of(hint.ops, [&](Id node) { return is_taken_[node]; });
    });
    for (Hint& hint : best_disjoint(std::move(epilogues))) {
      hint.change =
          fmt::format("use torch.compile with mode=\"max-autotune\"{} to {}", place_of(hint.ops), hint.change);
      found_.push_back(std::move(hint));
    }
  }

  const CallGraph& recorded_;
  const Graph& graph_;
  const PricedList<>& list_;
  Edges<> edges_;
  std::vector<int> depths_;  ///< the most ops that cannot be fused, on any path to each node
  std::vector<bool> is_taken_;
  std::map<Id, std::string_view> names_;  ///< of the pattern that reads a tensor
  std::vector<Hint> found_;
};

}  // namespace

std::vector<Hint> pattern_hints(const CallGraph& recorded, const Device& device, const HintOptions& options) {
  std::vector<ListedOp> ops;
  ops.reserve(recorded.graph.nodes.size());
  for (const Graph::Node& node : recorded.graph.nodes) ops.push_back(node.listed);
  const PricedList list(device, ops, options);
  return PatternFinder(recorded, list).find();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
