#pragma once

#include <roofline/graph/building.hpp>
#include <roofline/graph/edges.hpp>
#include <roofline/graph/labels.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Follows the nodes in their order, and checks that each reads what is there and has the operand's size.
ROOFLINE_LAZY class OrderCheck {
 public:
  explicit OrderCheck(const Graph& graph) : graph_(graph), storages_(storages_in(graph)), states_(storages_.size()) {}

  std::optional<Error> first_error() {
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      for (const Graph::Node& part : parts_of(graph_.nodes[node])) {
        const std::string fault = run(node, part);
        if (!fault.empty()) return node_error(graph_, node, fault);
      }
    }
    for (Id id = 0; id < states_.size(); ++id) {
      const State& state = states_[id];
      const Graph::Tensor& tensor = graph_.tensors[id];
      if (is_in_place(tensor) && state.writer == no_id)
        return fail(ErrorCode::bad_input, "tensor ", quoted_name(tensor.name), ": it is in place, but no op writes it");
      if (state.part_reader != no_id && !has_size(tensor, state.read_in_parts))
        return node_error(graph_, state.part_reader, state.part_fault + "; if it reads a part, give it a slice");
    }
    return {};
  }

 private:
  struct State {
    Id writer = no_id;
    bool is_read = false;
    bool stays_in_kernel = false;
    bool has_assumed_size = false;  ///< it is the result of an op that gives only its totals
    Id overwriter = no_id;
    bool is_overwritten_whole = false;
    Id successor = no_id;  ///< the last result that was written over all of it
    Bytes read_in_parts{};
    Id part_reader = no_id;
    std::string part_fault{};
  };

  [[nodiscard]] std::string name_of(Id tensor) const { return quoted_name(graph_.tensors[tensor].name); }

  std::string run(Id node, const Graph::Node& part) {
    for (const Id tensor : part.reads) {
      if (std::string fault = read(node, tensor); !fault.empty()) return fault;
    }
    for (const Id tensor : part.writes) {
      State& state = states_[tensor];
      if (state.is_read || state.writer != no_id || is_view(graph_.tensors[tensor]))
        return "it writes " + name_of(tensor) + ", which is a view, or was read or written before";
      state.writer = node;
      state.overwriter = no_id;
      state.stays_in_kernel = !contains(graph_.nodes[node].writes, tensor);
      if (is_in_place(graph_.tensors[tensor])) write_in_place(node, tensor);
    }
    const bool is_callers = part.pass == Graph::Pass::forward || (part.pass == Graph::Pass::update && part.origin);
    if (!is_callers || is_backward(part.listed.op)) return {};
    const Ports ports = ports_of_listed(part.listed);
    if (ports.is_open() && !part.writes.empty() && !graph_.tensors[part.writes.front()].dtype)
      states_[part.writes.front()].has_assumed_size = graph_.tensors[part.writes.front()].size == ports.result.size;
    const Binder<> binder(graph_, part, ports);
    for (std::size_t read = 0; read < part.reads.size(); ++read) {
      if (std::string fault = operand_fault(node, part, read, ports, binder.bindings[read]); !fault.empty())
        return fault;
    }
    return {};
  }

  /// Resident memory is state, whose readers see the latest write. Elsewhere, all that was in that place is lost.
  void write_in_place(Id node, Id result) {
    const Id base = *graph_.tensors[result].base;
    if (graph_.tensors[storages_[base]].resident) return;
    overwrite(node, base);
    if (!has_size(graph_.tensors[base], unpadded(graph_.tensors[result]))) return;
    for (Id lost = std::exchange(states_[base].successor, result); lost != no_id && lost != result;) {
      overwrite(node, lost);
      lost = std::exchange(states_[lost].successor, no_id);
    }
  }

  /// Only other slices remain.
  void overwrite(Id node, Id tensor) {
    for (bool is_whole = true;; tensor = *graph_.tensors[tensor].base) {
      states_[tensor].overwriter = node;
      states_[tensor].is_overwritten_whole = is_whole;
      if (!is_view(graph_.tensors[tensor])) return;
      is_whole = is_whole && !is_slice(graph_, tensor);
    }
  }

  std::string read(Id node, Id tensor) {
    Id shown = tensor;
    for (bool is_whole = true;; shown = *graph_.tensors[shown].base) {
      const State& state = states_[shown];
      if (state.overwriter != no_id && (is_whole || state.is_overwritten_whole))
        return "it reads " + name_of(tensor) + ", which " + op_label(graph_, state.overwriter) + " has overwritten";
      if (!is_view(graph_.tensors[shown])) break;
      is_whole = is_whole && !is_slice(graph_, shown);
    }
    State& state = states_[shown];
    state.is_read = true;
    if (!state.stays_in_kernel || state.writer == node) return {};
    return "it reads " + name_of(tensor) + ", which the fused " + op_label(graph_, state.writer) + " does not write";
  }

  /// Whether neighbouring axes have this many elements together. With `are_last`, they must end the shape.
  static bool has_axes(const Graph::Shape& shape, double elements, bool are_last) {
    for (std::size_t end = shape.size(); end > 0; --end) {
      double product = 1;
      for (std::size_t axis = end; axis-- > 0;) {
        product *= real(shape[axis]);
        if (product == elements) return true;
      }
      if (are_last) break;
    }
    return shape.empty() || elements <= 1;
  }

  /// An op's result may be read in any shape, and in any dtype of its width. What the caller declared is held to both.
  [[nodiscard]] bool has_form(const Graph::Node& part, Id id, const Port& port, const Binding& binding) const {
    const Graph::Tensor& tensor = graph_.tensors[id];
    if (!tensor.dtype || port.match == Match::indices || port.match == Match::bytes) return true;
    if (bits(*tensor.dtype) != bits(port.dtype)) return false;
    if (states_[id].writer != no_id) return true;
    const bool is_wide = bits(port.dtype) == 32;  // fp32 and tf32 are stored alike
    if (*tensor.dtype != port.dtype && !is_wide && states_[value_of(graph_, id)].writer == no_id) return false;
    const bool has_rows = port.match == Match::rows || port.match == Match::matrix;
    if (!has_rows || tensor.padding > Bytes() || binding.fit != Filling::whole || binding.end > binding.first + 1)
      return true;
    const OperandLayout layout = part.listed.conditions.layout;
    const bool is_transposed = layout == OperandLayout::tn || layout == OperandLayout::tt;
    return has_axes(tensor.shape, port.cols, port.match == Match::rows && !is_transposed);
  }

  static std::string names_in(const Ports& ports) {
    std::string names;
    for (std::size_t i = 0; i < ports.count; ++i) names += (i == 0 ? "" : ", ") + quoted_name(ports.operands[i].name);
    return names;
  }

  /// A tensor may be larger than an operand if its readers take it apart exactly, as q, k and v do.
  std::string operand_fault(Id node, const Graph::Node& part, std::size_t read, const Ports& ports,
                            const Binding& binding) {
    const Id id = part.reads[read];
    const Graph::Tensor& tensor = graph_.tensors[id];
    if (binding.fit == Filling::unknown_name)
      return "it has no operand " + quoted_name(part.operands[read]) + ", but " + names_in(ports);
    if (binding.fit == Filling::left_over)
      return "none of its operands " + names_in(ports) + " is left for " + tensor_label(tensor);
    if (binding.fit == Filling::ambiguous)
      return tensor_label(tensor) + " could be " + quoted_name(ports.operands[binding.first].name) + " or " +
             quoted_name(ports.operands[binding.end - 1].name) + "; name it";
    const bool is_share_of_op = part.listed.count != std::floor(part.listed.count);
    if (binding.end == 0 || is_share_of_op || states_[value_of(graph_, id)].has_assumed_size) return {};

    const Port& port = ports.operands[binding.first];
    const auto mismatch = [&] {
      return "its operand " + tensor_label(tensor_for(port, std::string(port.name))) + " cannot be " +
             tensor_label(tensor);
    };
    if (binding.is_rounded && states_[storages_[id]].writer != no_id && !graph_.tensors[storages_[id]].copy_of)
      return mismatch();
    if (binding.fit == Filling::too_small || !has_form(part, id, port, binding)) return mismatch();
    const bool is_stored = graph_.tensors[storages_[id]].resident || states_[storages_[id]].writer == no_id ||
                           graph_.tensors[storages_[id]].copy_of;
    if (binding.fit == Filling::whole || (port.match == Match::at_least && is_stored)) return {};
    states_[id].read_in_parts += port.size;
    if (states_[id].part_reader == no_id) {
      states_[id].part_reader = node;
      states_[id].part_fault = mismatch();
    }
    return {};
  }

  const Graph& graph_;
  std::vector<Id> storages_;
  std::vector<State> states_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
