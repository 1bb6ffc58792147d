#include "live/expert_hints.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <roofline/hints/patterns.hpp>
#include <roofline/hints/precision.hpp>
#include <roofline/hints/shapes.hpp>
#include <set>

#include "base/strings.hpp"
#include "live/compiled_calls.hpp"
#include "table/grid.hpp"
#include "torch/call_reader.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

class Expert {
 public:
  Expert(const CallGraph& recorded, const Edges<>& edges, const PricedList<>& list)
      : recorded_(recorded), graph_(recorded.graph), edges_(edges), list_(list) {}

  [[nodiscard]] std::optional<Hint> channels_last() const {
    std::optional<Hint> hint = put_channels_last(list_);
    if (!hint) return {};
    const bool is_3d = list_.ops[hint->ops.front()].op.get_if<Conv>()->size.rank() == 3;
    hint->change = fmt::format("give the model and its inputs memory_format=torch.channels_last{}", is_3d ? "_3d" : "");
    return hint;
  }

  /// A mask whose values were not recorded may be a causal one.
  [[nodiscard]] std::optional<Hint> causal_flag() const {
    Hint hint{HintKind::fused_attention,
              {},
              "pass is_causal=True to scaled_dot_product_attention in place of the mask",
              "the kernel then skips the masked half of the scores, and reads no mask"};
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      const auto* op = list_.ops[node].op.get_if<Attention>();
      if (op == nullptr || op->causal || op->q_len != op->kv_len || !name_of(node).starts_with("aten::scaled_dot"))
        continue;
      const TorchOp call{*recorded_.calls[node]};
      const std::size_t mask = op->backward ? 4 : 3;
      const std::optional<std::int64_t> is_causal = CallReader(call).number(mask + 4);
      if (op->mask_bytes == 0 || is_causal == 0 || (!is_causal && !may_be_causal(call.arguments[mask], node))) continue;
      hint.is_guess = hint.is_guess || !is_causal;
      Attention flagged = *op;
      flagged.causal = true;
      flagged.mask_bytes = 0;
      replace(hint, node, flagged);
    }
    if (hint.is_guess) hint.reason = "a guess: if the mask is only causal, " + hint.reason;
    return list_.priced(std::move(hint), clear_saving);
  }

  [[nodiscard]] std::optional<Hint> fused_loss() const {
    Hint hint{HintKind::fused_loss, {}, "use a fused cross entropy, such as Liger's"};
    Bytes largest;
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      if (name_of(node) != "aten::_log_softmax" || graph_.nodes[node].writes.empty()) continue;
      const Graph::Tensor& logarithms = graph_.tensors[graph_.nodes[node].writes.front()];
      const std::set<Id> parts = parts_of_loss(node, elements_in(logarithms.shape));
      const auto count = [&](std::string_view name) {
        return std::ranges::count_if(parts, [&](Id part) { return name_of(part) == name; });
      };
      const Graph::Node& first = graph_.nodes[*parts.begin()];
      const bool serves_others = recorded_.calls[node]->results.front().is_kept ||
                                 !std::ranges::all_of(edges_.readers[graph_.nodes[node].writes.front()],
                                                      [&](Id reader) { return parts.contains(reader); });
      if (count("aten::nll_loss_forward") == 0 || first.reads.empty() || serves_others) continue;
      const std::int64_t classes = logarithms.shape.back();
      CrossEntropy op{nearest_integer(elements_in(logarithms.shape) / real(classes)), classes,
                      graph_.tensors[first.reads.front()].dtype.value_or(DType::fp32)};
      hint.ops.insert(hint.ops.end(), parts.begin(), parts.end());
      hint.replacement.push_back({op, "cross entropy"});
      op.backward = true;
      if (count("aten::nll_loss_backward") > 0) hint.replacement.push_back({op, "cross entropy, backward"});
      largest = std::max(largest, logarithms.size);
    }
    hint.reason = fmt::format(
        "it passes over the logits once in each direction; one that also runs the LM head in chunks saves copies of {} "
        "each, but its GEMMs are slower",
        humanise(largest.value(), Unit::bytes));
    return list_.priced(std::move(hint), clear_saving);
  }

  /// For a program whose products are mostly in TF32. Its other tensors are then still in fp32.
  [[nodiscard]] std::optional<Hint> half_precision() const {
    const DType half = half_type(list_.device);
    Flops excess_in_tf32;
    Hint hint{HintKind::lower_precision,
              {},
              fmt::format("run the model in {} instead of fp32", to_string(half)),
              "TF32 runs at half the 16-bit rate, and still moves 4-byte elements; check the accuracy"};
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      const Work counts = *work(list_.ops[node].op);
      excess_in_tf32 += (counts.dtype == DType::tf32 ? 1 : -1) * counts.matmul_flops();
      if (const std::optional<Op> op = narrowed(node, half)) replace(hint, node, *op);
    }
    return excess_in_tf32 > Flops() ? list_.priced(std::move(hint), 2 * clear_saving, true) : std::nullopt;
  }

  [[nodiscard]] std::optional<Hint> needless_casts() const {
    Hint hint{HintKind::remove_casts};
    std::set<std::string_view> cures;
    const std::vector<Id> earlier = earlier_casts(recorded_);
    const bool trains = recorded_.trains();
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      if (!is_cast(node) || contains(hint.ops, node)) continue;
      if (earlier[node] != no_id) {
        hint.ops.push_back(node);
        cures.insert("cast each tensor only once");
      } else if (!trains && casts_a_weight(node)) {
        hint.ops.push_back(node);
        cures.insert("store the weights in the type that they are used in");
      } else if (add_round_trip(hint, node)) {
        cures.insert("do not upcast a tensor that is only cast down again");
      }
    }
    hint.change = fmt::format("remove needless casts: {}", fmt::join(cures, "; "));
    hint.reason = "each is a pass over its tensor, and softmax and layer norm sum in fp32 by themselves";
    return list_.priced(std::move(hint), clear_saving);
  }

 private:
  [[nodiscard]] const std::string& name_of(Id node) const { return list_.ops[node].name; }

  void replace(Hint& hint, Id node, const Op& op) const {
    hint.ops.push_back(node);
    hint.replacement.emplace_back(list_.ops[node]).op = op;
  }

  /// All heads share it. If the program made it, then it did so from one triangle, or by one comparison of positions. A
  /// second one makes a window.
  [[nodiscard]] bool may_be_causal(const TorchArgument& mask, Id attention) const {
    const Shape& shape = mask.shape;
    if (shape.size() < 2 || shape.back() != shape[shape.size() - 2] ||
        (shape.size() > 2 && shape[shape.size() - 3] > 1))
      return false;
    const std::vector<Id>& reads = graph_.nodes[attention].reads;
    if (reads.empty() || edges_.writers[value_of(graph_, reads.back())] == no_id) return true;
    int triangles = 0;
    for (std::set<Id> open{edges_.writers[value_of(graph_, reads.back())]}; !open.empty();) {
      const Graph::Node& node = graph_.nodes[open.extract(std::prev(open.end())).value()];
      const bool compares =
          mentions(node.listed.name + " ", {"::le ", "::ge ", "::lt ", "::gt "}) && node.reads.size() > 1;
      if (compares || mentions(node.listed.name, {"tril", "triu"})) ++triangles;
      if (work(node.listed.op)->matmul_flops() > Flops()) return false;
      for (const Id tensor : node.reads) open.insert(edges_.writers[value_of(graph_, tensor)]);
      open.erase(no_id);
    }
    return triangles == 1;
  }

  /// The casts, copies and steps of the loss that tensors as large as the logits connect with this node.
  [[nodiscard]] std::set<Id> parts_of_loss(Id first, double logits) const {
    std::set<Id> parts{first};
    for (std::vector<Id> open{first}; !open.empty();) {
      const Graph::Node& node = graph_.nodes[open.back()];
      open.pop_back();
      const auto reach = [&](Id other) {
        const bool is_step =
            other != no_id && mentions(name_of(other), {"aten::_to_copy", "aten::clone", "aten::_log_softmax",
                                                        "aten::nll_loss", "aten::slice_backward"});
        if (is_step && parts.insert(other).second) open.push_back(other);
      };
      for (const std::vector<Id>* tensors : {&node.reads, &node.writes}) {
        for (const Id tensor : *tensors) {
          const Id value = value_of(graph_, tensor);
          if (elements_in(graph_.tensors[value].shape) < logits) continue;
          reach(edges_.writers[value]);
          std::ranges::for_each(edges_.readers[value], reach);
        }
      }
    }
    return parts;
  }

  /// The node's op with its fp32 tensors in this type. Nothing if it has none, or if nothing is known of its parts.
  [[nodiscard]] std::optional<Op> narrowed(Id id, DType half) const {
    const Graph::Node& node = graph_.nodes[id];
    Bytes listed;
    Bytes wide;
    for (const std::vector<Id>* tensors : {&node.reads, &node.writes}) {
      for (const Id tensor : *tensors) {
        listed += graph_.tensors[tensor].size;
        if (graph_.tensors[value_of(graph_, tensor)].dtype == DType::fp32) wide += graph_.tensors[tensor].size;
      }
    }
    Op op = node.listed.op;
    if (wide == Bytes() || op.get_if<Work>() != nullptr || op.get_if<AdamW>() != nullptr) return {};
    visit_op(op, [&]<class T>(T& each) {
      if constexpr (std::is_same_v<T, Custom>) {
        each.bytes *= 1 - wide / listed / 2;
        if (each.matmul) each.dtype = half;
      } else if (bits(each.dtype) > 16) {
        each.dtype = half;
      }
    });
    return op;
  }

  [[nodiscard]] std::optional<DType> dtype_of(const std::vector<Id>& tensors) const {
    return tensors.empty() ? std::nullopt : graph_.tensors[tensors.front()].dtype;
  }

  [[nodiscard]] bool is_cast(Id id) const {
    const Graph::Node& node = graph_.nodes[id];
    return name_of(id) == "aten::_to_copy" && dtype_of(node.reads) && dtype_of(node.writes) &&
           dtype_of(node.reads) != dtype_of(node.writes);
  }

  /// It comes from outside, and is the second operand of a convolution, or of a product without a batch.
  [[nodiscard]] bool casts_a_weight(Id cast) const {
    const Id result = graph_.nodes[cast].writes.front();
    const auto takes_as_weight = [&](Id reader) {
      const Gemm* gemm = list_.ops[reader].op.get_if<Gemm>();
      const std::vector<Id>& reads = graph_.nodes[reader].reads;
      return gemm != nullptr ? gemm->batch == 1 && reads.back() == result
                             : list_.ops[reader].op.get_if<Conv>() != nullptr && reads.front() != result;
    };
    return edges_.writers[graph_.nodes[cast].reads.front()] == no_id &&
           std::ranges::any_of(edges_.readers[result], takes_as_weight);
  }

  /// The one node of the same pass that reads this one's result, or `no_id`.
  [[nodiscard]] Id only_reader(Id id) const {
    const Graph::Node& node = graph_.nodes[id];
    if (node.writes.empty() || recorded_.calls[id]->results.front().is_kept) return no_id;
    std::vector<Id> readers = edges_.readers[node.writes.front()];
    std::erase_if(readers, [&](Id reader) { return graph_.nodes[reader].pass != node.pass; });
    return readers.size() == 1 ? readers.front() : no_id;
  }

  /// A cast to fp32 and one back, with nothing between them but perhaps a softmax or a layer norm.
  bool add_round_trip(Hint& hint, Id widening) const {
    const DType narrow = *dtype_of(graph_.nodes[widening].reads);
    const Id next = only_reader(widening);
    if (bits(narrow) != 16 || next == no_id) return false;
    const bool is_row_op = mentions(name_of(next), {"softmax", "layer_norm"});
    const Id back = is_row_op ? only_reader(next) : next;
    if (back == no_id || !is_cast(back) || dtype_of(graph_.nodes[back].writes) != narrow) return false;
    hint.ops.insert(hint.ops.end(), {widening, back});
    if (is_row_op) replace(hint, next, narrowed(next, narrow).value_or(list_.ops[next].op));
    return true;
  }

  const CallGraph& recorded_;
  const Graph& graph_;
  const Edges<>& edges_;
  const PricedList<>& list_;
};

}  // namespace

std::vector<Hint> expert_hints(const CallGraph& recorded, const Edges<>& edges, const PricedList<>& list) {
  const Expert expert(recorded, edges, list);
  std::vector<Hint> found;
  for (const auto rule : {&Expert::channels_last, &Expert::causal_flag, &Expert::fused_loss, &Expert::half_precision,
                          &Expert::needless_casts}) {
    if (std::optional<Hint> hint = (expert.*rule)()) found.push_back(std::move(*hint));
  }
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
