#pragma once

// Neighbours in fp32 go to 16 bits together, in every pass, with a cast wherever they meet another op or a weight.

#include <numeric>
#include <roofline/graph/sets.hpp>
#include <roofline/hints/op_changes.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class NarrowingFinder {
 public:
  NarrowingFinder(const Graph& graph, const Edges<>& edges, const OtherPasses<>& passes, const PricedList<>& list)
      : graph_(graph),
        edges_(edges),
        list_(list),
        narrow_(half_type(list.device)),
        regions_(graph.nodes.size(), no_id),
        is_fixed_(graph.tensors.size()),
        is_shared_(graph.tensors.size()) {
    for (Id id = 0; id < graph.tensors.size(); ++id) {
      if (const std::optional<Id> base = graph.tensors[id].base) is_shared_[id] = is_shared_[*base] = true;
    }
    DisjointSets<> sets(graph.nodes.size());
    for (Id id = 0; id < graph.nodes.size(); ++id) {
      const Graph::Node& node = graph.nodes[id];
      const bool follows = node.forward && regions_[*node.forward] != no_id && can_follow(node);
      if (!follows && !(passes.can_change[id] && can_lead(node))) continue;
      regions_[id] = id;
      if (follows) sets.join(id, *node.forward);
      for (const Id tensor : node.reads) {
        const Id writer = edges.writers[tensor];
        if (writer != no_id && regions_[writer] != no_id && !follows) sets.join(id, writer);
      }
    }
    for (Id& region : regions_) region = region == no_id ? no_id : sets.root(region);
  }

  void find(std::vector<Hint>& found) const {
    std::map<Id, std::vector<Id>> members;
    for (Id node = 0; node < regions_.size(); ++node) {
      if (regions_[node] != no_id) members[regions_[node]].push_back(node);
    }
    for (const auto& region : members) {
      if (std::optional<Hint> hint = list_.priced(hint_for(region.second), 2 * clear_saving, true))
        found.push_back(std::move(*hint));
    }
  }

 private:
  static bool is_wide(const Graph::Node& node) { return work(node.listed.op)->dtype == DType::fp32; }

  [[nodiscard]] ListedOp narrowed(ListedOp listed) const {
    visit_op(listed.op, [&](auto& op) { op.dtype = narrow_; });
    listed.conditions.measured.reset();
    return listed;
  }

  /// A backward op, a repeat, a sum of gradients, or the source of a loss's gradient.
  static bool can_follow(const Graph::Node& node) {
    if (is_marker(node)) return node.reads.empty();
    const bool is_cast = node.origin && node.origin->role == Graph::Role::cast;
    return is_wide(node) && node.parts.empty() && node.pass != Graph::Pass::update && !is_cast;
  }

  /// All of its numbers must halve. Its indices, and what its formula does not count, stay as they are.
  bool can_lead(const Graph::Node& node) {
    if (!is_wide(node) || tensors_of(node.listed.op).sort == Sort::collective) return false;
    const Ports before = ports_of_listed(node.listed);
    const Ports after = ports_of_listed(narrowed(node.listed));
    if (before.is_open() || 2 * after.result.size != before.result.size) return false;
    const Binder<> binder(graph_, node, before);
    std::vector<Id> fixed;
    for (std::size_t read = 0; read < node.reads.size(); ++read) {
      const Binding& binding = binder.bindings[read];
      const Match match = before.operands[binding.first].match;
      if (binding.size_in(after) == binding.size_in(before)) {
        fixed.push_back(node.reads[read]);
      } else if (2 * binding.size_in(after) != binding.size_in(before) || binding.fit != Filling::whole ||
                 match == Match::indices) {
        return false;
      }
    }
    const auto is_other = [](const std::string& operand) { return operand == "other"; };
    if (!node.operands.empty() && std::all_of(node.operands.begin(), node.operands.end(), is_other))
      return false;  // the casts of its operands could not be priced
    for (const Id tensor : fixed) is_fixed_[tensor] = true;
    return true;
  }

  /// A cast of a tensor without a shape is taken to have rows of a usual length.
  [[nodiscard]] ListedOp cast_of(const Graph::Tensor& tensor, bool is_narrowing, const ListedOp& user) const {
    constexpr std::int64_t usual_row = 4096;
    const std::int64_t elements = nearest_integer(tensor.size / size_of(DType::fp32));
    const std::int64_t cols = std::gcd(elements, tensor.shape.empty() ? usual_row : tensor.shape.back());
    Quantise cast{cols == 0 ? 0 : elements / cols, cols, is_narrowing ? DType::fp32 : narrow_};
    cast.out_dtype = is_narrowing ? narrow_ : DType::fp32;
    ListedOp listed{cast, "cast " + tensor.name, user.count};
    listed.conditions.timing = user.conditions.timing;
    return listed;
  }

  [[nodiscard]] Hint hint_for(const std::vector<Id>& members) const {
    const Id region = regions_[members.front()];
    const auto is_member = [&](Id node) { return node != no_id && regions_[node] == region; };
    Hint hint{HintKind::lower_precision, members, joined("compute in ", to_string(narrow_), " instead of fp32")};
    for (const Id node : members) hint.replacement.push_back(narrowed(list_.ops[node]));
    std::map<Id, Id> first_users;
    for (const Id node : members) {
      for (const Id tensor : graph_.nodes[node].reads) first_users.emplace(tensor, node);
      for (const Id tensor : graph_.nodes[node].writes) first_users.emplace(tensor, node);
    }
    for (const auto& [id, user] : first_users) {
      const Graph::Tensor& tensor = graph_.tensors[id];
      const bool is_made_here = is_member(edges_.writers[id]);
      const bool is_fixed = is_fixed_[id] || is_fixed_[tensor.copy_of.value_or(id)];
      if ((is_fixed && !is_made_here) || tensor.size == Bytes() || bits(tensor.dtype.value_or(DType::fp32)) != 32)
        continue;
      const std::vector<Id>& readers = edges_.readers[id];
      const bool stays_inside = is_made_here && !is_shared_[id] && !edges_.outlives_readers[id] &&
                                std::all_of(readers.begin(), readers.end(), is_member);
      hint.tensors.push_back({id, tensor.size / 2, narrow_, !stays_inside});
      if (!stays_inside) hint.replacement.push_back(cast_of(tensor, !is_made_here, list_.ops[user]));
    }
    const auto casts = static_cast<std::int64_t>(hint.replacement.size() - members.size());
    hint.reason = joined("16 bits halve the bytes and reach the tensor cores, at the cost of ", casts,
                         casts == 1 ? " cast" : " casts", "; check the accuracy");
    return hint;
  }

  const Graph& graph_;
  const Edges<>& edges_;
  const PricedList<>& list_;
  DType narrow_;
  std::vector<Id> regions_;  ///< of each node, or `no_id`
  std::vector<bool> is_fixed_;
  std::vector<bool> is_shared_;  ///< its memory is another tensor's too
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
