#pragma once

// Appends the backward pass. Each op's `Describe` says what that keeps.

#include <roofline/graph/gradients.hpp>
#include <roofline/graph/kernel.hpp>
#include <roofline/graph/op_passes.hpp>
#include <roofline/graph/unrolling.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class BackwardPass {
 public:
  explicit BackwardPass(Graph forward) : graph_(std::move(forward)), edges_(graph_), gradients_(graph_) {
    for (Id tensor = 0; tensor < graph_.tensors.size(); ++tensor) {
      if (is_leaf(tensor)) pass_need_to_views(tensor);
    }
    for (const Graph::Node& node : graph_.nodes) {
      for (const Graph::Node& part : parts_of(node)) pass_need_to_results(part);
    }
  }

  /// Without any losses, each result that nothing reads is one.
  Result<Graph> differentiate(const std::vector<Id>& losses) && {
    const Id forward_tensors = graph_.tensors.size();
    losses_.resize(forward_tensors);
    for (const Id loss : losses) {
      if (!needs_gradient(loss) || edges_.writers[value_of(graph_, loss)] == no_id) {
        return fail(ErrorCode::bad_input, "the loss ", quoted_name(graph_.tensors[loss].name),
                    " is not computed from anything that needs a gradient");
      }
      losses_[value_of(graph_, loss)].push_back(loss);
    }
    if (const std::optional<Error> error = state_error()) return *error;
    if (losses.empty()) take_unread_results_as_losses();
    for (Id node = graph_.nodes.size(); node-- > 0;) {
      const Elements<Graph::Node> parts = parts_of(graph_.nodes[node]);
      for (Graph::Node* part = parts.end(); part != parts.begin();) differentiate_part(node, *--part);
    }
    for (Id tensor = 0; tensor < forward_tensors; ++tensor) {
      if (is_leaf(tensor)) gradients_.finish(tensor);
    }
    graph_.nodes.reserve(graph_.nodes.size() + gradients_.nodes.size());
    for (Graph::Node& node : gradients_.nodes) graph_.nodes.push_back(std::move(node));
    write_what_is_kept();
    return std::move(graph_);
  }

 private:
  [[nodiscard]] bool needs_gradient(Id tensor) const { return graph_.tensors[tensor].needs_gradient; }
  [[nodiscard]] bool is_leaf(Id tensor) const {
    return !graph_.tensors[tensor].base && edges_.writers[tensor] == no_id;
  }

  void pass_need_to_views(Id value) {
    for (const Id id : gradients_.with_views(value)) {
      Graph::Tensor& view = graph_.tensors[id];
      if (id != value) view.needs_gradient = view.alias == Graph::Alias::view && needs_gradient(*view.base);
    }
  }

  void pass_need_to_results(const Graph::Node& part) {
    const bool flows = std::any_of(part.reads.begin(), part.reads.end(), [&](Id id) { return needs_gradient(id); });
    for (const Id result : part.writes) {
      graph_.tensors[result].needs_gradient = flows;
      pass_need_to_views(result);
    }
  }

  /// Resident memory has only its latest contents. So no gradient flows through it, and the backward pass cannot see
  /// what a later op has written over.
  [[nodiscard]] std::optional<Error> state_error() const {
    for (Id reader = 0; reader < graph_.nodes.size(); ++reader) {
      const Graph::Node& node = graph_.nodes[reader];
      for (const Id tensor : node.reads) {
        if (!graph_.tensors[edges_.storages[tensor]].resident) continue;
        for (const Id writer : edges_.overwriters[value_of(graph_, tensor)]) {
          const Graph::Tensor& result = graph_.tensors[graph_.nodes[writer].writes.front()];
          if (writer == reader || !is_in_place(result) || are_other_slices(tensor, *result.base)) continue;
          const std::string hazard =
              "it reads " + quoted_name(graph_.tensors[tensor].name) + ", which " + op_label(graph_, writer);
          if (writer < reader && result.needs_gradient)
            return node_error(graph_, reader,
                              hazard + " has written; a gradient flows only if it reads that op's result");
          if (writer > reader && !node.writes.empty() && needs_gradient(node.writes.front()))
            return node_error(graph_, reader, hazard + " overwrites before the backward pass");
        }
      }
    }
    return {};
  }

  [[nodiscard]] bool are_other_slices(Id a, Id b) const { return a != b && is_slice(graph_, a) && is_slice(graph_, b); }

  /// What is written into a cache is no loss.
  void take_unread_results_as_losses() {
    for (const Graph::Node& node : graph_.nodes) {
      for (const Id result : node.writes) {
        const bool is_state = is_in_place(graph_.tensors[result]) && edges_.outlives_readers[result];
        if (needs_gradient(result) && edges_.readers[result].empty() && !is_state) losses_[result].push_back(result);
      }
    }
  }

  /// A loss's gradient comes from outside, at no cost.
  void seed(Id loss, Id writer) {
    const Id gradient = gradients_.declare_for(loss, {});
    gradients_.append(marker(graph_.tensors[gradient].name, Graph::Pass::backward, 0), writer).writes = {gradient};
    gradients_.add(loss, gradient, writer);
  }

  static bool is_kept(const Ports& ports, const Binding& binding, const WantedGradients& wanted) {
    bool is_needed = binding.fit == Filling::other;
    for (std::size_t operand = binding.first; operand < binding.end; ++operand) {
      const Kept kept = ports.operands[operand].kept;
      is_needed = is_needed || kept == Kept::always || (kept == Kept::for_partner && wanted[1 - operand] == true);
    }
    return is_needed;
  }

  /// A sum hands its result's gradient on without a kernel. A weight or a slice needs one in memory of its own.
  [[nodiscard]] bool takes_result_gradient(Id tensor, const Port& port, const Binding& binding) const {
    const bool is_all = unpadded(graph_.tensors[tensor]) == unpadded(graph_.tensors[value_of(graph_, tensor)]);
    return port.passes_gradient && binding.fit == Filling::whole && binding.end == binding.first + 1 && is_all &&
           !graph_.tensors[edges_.storages[tensor]].resident;
  }

  void differentiate_part(Id index, Graph::Node& part) {
    Graph::Node node;
    for (const Id result : part.writes) {
      for (const Id loss : losses_[result]) seed(loss, index);
      if (const Id gradient = gradients_.finish(result); gradient != no_id) node.reads.push_back(gradient);
    }
    if (node.reads.empty()) return;
    const Id only_gradient = node.reads.size() == 1 ? graph_.tensors[part.writes[0]].gradient.value_or(no_id) : no_id;

    const Ports ports = ports_of_listed(part.listed);
    const std::vector<Binding> bindings = Binder<>(graph_, part, ports).bindings;
    const WantedGradients wanted = wanted_by(part, bindings);
    read_what_is_kept(node, part, ports, bindings, wanted);

    std::vector<Id> found(part.reads.size(), no_id);
    for (std::size_t read = 0; read < part.reads.size(); ++read) {
      const Id tensor = part.reads[read];
      if (!needs_gradient(tensor)) continue;
      const Port& port = ports.operands[bindings[read].first];
      const bool is_handed_on = only_gradient != no_id && takes_result_gradient(tensor, port, bindings[read]);
      found[read] =
          is_handed_on ? only_gradient : node.writes.emplace_back(own_gradient(part, tensor, port, bindings[read]));
    }
    if (!node.writes.empty()) append_backward_op(std::move(node), index, part, wanted);
    for (std::size_t read = 0; read < part.reads.size(); ++read) {
      if (found[read] == no_id) continue;
      const bool is_piece =
          graph_.tensors[found[read]].size < unpadded(graph_.tensors[part.reads[read]]) && found[read] != only_gradient;
      if (is_piece) {
        gradients_.add_piece(part.reads[read], found[read], index);
      } else {
        gradients_.add(part.reads[read], found[read], index);
      }
    }
  }

  /// What the op writes only for its backward pass becomes one more of its results.
  void read_what_is_kept(Graph::Node& node, Graph::Node& part, const Ports& ports, const std::vector<Binding>& bindings,
                         const WantedGradients& wanted) {
    for (std::size_t read = 0; read < part.reads.size(); ++read) {
      if (is_kept(ports, bindings[read], wanted)) node.reads.push_back(part.reads[read]);
    }
    if (ports.result.kept == Kept::always) node.reads.push_back(part.writes.front());
    if (ports.saved.size > Bytes()) {
      const std::string name = part.listed.name + " " + std::string(ports.saved.name);
      node.reads.push_back(part.writes.emplace_back(declare(graph_, tensor_for(ports.saved, name))));
    }
  }

  [[nodiscard]] WantedGradients wanted_by(const Graph::Node& part, const std::vector<Binding>& bindings) const {
    WantedGradients wanted{};
    for (std::size_t read = 0; read < part.reads.size(); ++read) {
      for (std::size_t operand = bindings[read].first; operand < bindings[read].end; ++operand)
        wanted[operand] = needs_gradient(part.reads[read]);
    }
    return wanted;
  }

  /// An op that reads a part of a tensor finds that part's gradient, but a table's is whole. A quantised weight's has
  /// at least 16 bits, and no scales.
  Id own_gradient(const Graph::Node& part, Id tensor, const Port& port, const Binding& binding) {
    const bool is_typed = binding.end > 0 && port.match != Match::bytes && port.match != Match::indices;
    const Id gradient = gradients_.declare_for(tensor, is_typed ? port.dtype : work(part.listed.op)->dtype);
    const bool is_table = port.match == Match::at_least && edges_.writers[edges_.storages[tensor]] == no_id;
    if (binding.fit == Filling::part && !is_table) {
      Graph::Tensor& piece = graph_.tensors[gradient];
      piece = tensor_for(port, piece.name);
    } else if (port.supply == Supply::parameter && is_typed && bits(port.dtype) < 16) {
      const DType computed = work(part.listed.op)->dtype;
      Graph::Tensor& wide = graph_.tensors[gradient];
      wide = tensor_for(detail::port(port.name, port.rows, port.cols, bits(computed) < 16 ? DType::bf16 : computed),
                        wide.name);
    }
    return gradient;
  }

  void append_backward_op(Graph::Node node, Id index, const Graph::Node& part, const WantedGradients& wanted) {
    node.listed = part.listed;
    node.listed.op = backward_op(part.listed.op, wanted);
    node.listed.name += ", backward";
    node.listed.conditions.measured.reset();
    node.stream = part.stream;
    node.origin = part.origin.value_or(Graph::Origin{part.writes.front()});
    if (node.origin->role == Graph::Role::forward) node.origin->role = Graph::Role::backward;
    gradients_.append(std::move(node), index);
  }

  /// A fused kernel must now also write the results of its parts that the backward pass reads.
  void write_what_is_kept() {
    const auto is_fused = [](const Graph::Node& node) { return !node.parts.empty(); };
    if (std::none_of(graph_.nodes.begin(), graph_.nodes.end(), is_fused)) return;
    const Edges<> edges(graph_);
    for (Graph::Node& node : graph_.nodes) {
      std::vector<Id> writes;
      for (const Graph::Node& part : node.parts) {
        for (const Id result : part.writes) {
          if (contains(node.writes, result) || !edges.readers[result].empty()) writes.push_back(result);
        }
      }
      if (!node.parts.empty()) seal(graph_, node, std::move(writes));
    }
  }

  Graph graph_;
  Edges<> edges_;  ///< of the forward pass
  Gradients<> gradients_;
  std::vector<std::vector<Id>> losses_;  ///< for each value, those of it and its views that are losses
};

ROOFLINE_LAZY Result<Graph> add_backward_pass(const Graph& graph, std::vector<Id> losses) {
  for (Id i = 0; i < graph.nodes.size(); ++i) {
    if (graph.nodes[i].pass != Graph::Pass::forward || graph.nodes[i].listed.op.get_if<AdamW>() != nullptr)
      return node_error(graph, i, "it is no part of a forward pass");
  }
  Result<Unrolled<>> runs = unrolled(graph);
  if (!runs) return runs.error();
  for (Id& loss : losses) {
    if (loss >= graph.tensors.size()) return fail(ErrorCode::bad_input, "a loss is a tensor that the graph lacks");
    loss = runs->last_runs[loss];
  }
  Result<Graph> step = BackwardPass<>((*std::move(runs)).graph).differentiate(losses);
  const std::optional<Error> error = step ? graph_error(*step) : std::nullopt;
  return error ? *error : std::move(step);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
