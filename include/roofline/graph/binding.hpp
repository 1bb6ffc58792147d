#pragma once

// Says which operand each tensor of a node stands for.

#include <cmath>
#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// An op that casts its own input takes it in any width.
ROOFLINE_LAZY Ports ports_of_listed(const ListedOp& valid) {
  Ports ports = ports_of(valid.op);
  if (valid.conditions.quantise && valid.op.get_if<Gemm>() != nullptr) ports.operands[0].match = Match::indices;
  return ports;
}

/// The size of a valid op's main result, in either direction.
ROOFLINE_LAZY Bytes result_bytes(const Op& valid_op) {
  const Ports ports = ports_of(valid_op);
  return is_backward(valid_op) && !ports.is_open() ? tensors_of(valid_op).output : ports.result.size;
}

inline bool is_own(const Port& port) { return port.supply == Supply::parameter || port.supply == Supply::constant; }

enum class Filling {
  whole,
  part,   ///< the tensor is larger than the operand
  other,  ///< the op has no formula for it
  // The rest are mistakes.
  too_small,
  ambiguous,
  left_over,
  unknown_name
};

/// A tensor stands for the operands from `first` up to `end`. It may hold several, such as a weight and its bias.
struct Binding {
  Filling fit = Filling::other;
  std::size_t first = 0;
  std::size_t end = 0;
  bool is_rounded = false;  ///< the tensor has only nearly their size

  [[nodiscard]] Bytes size_in(const Ports& ports) const {
    Bytes size;
    for (std::size_t operand = first; operand < end; ++operand) size += ports.operands[operand].size;
    return size;
  }
};

/// Named tensors take their operands first. Each other tensor takes the first free operand. If it has another size and
/// that operand can be left out, it takes the one later operand whose size it has.
ROOFLINE_LAZY class Binder {
 public:
  Binder(const Graph& graph, const Graph::Node& node, const Ports& ports)
      : bindings(node.reads.size()), graph_(graph), node_(node), ports_(ports) {
    if (ports.is_open()) return;
    for (std::size_t read = 0; read < node.reads.size(); ++read) {
      if (is_named(read) && node.operands[read] != "other") take(read, by_name(read));
    }
    for (std::size_t read = 0; read < node.reads.size(); ++read) {
      if (!is_named(read)) take(read, by_position(read));
    }
  }

  [[nodiscard]] bool is_free(std::size_t operand) const { return operand < ports_.count && !is_taken_[operand]; }

  std::vector<Binding> bindings;  ///< for each read

 private:
  [[nodiscard]] bool is_named(std::size_t read) const {
    return read < node_.operands.size() && !node_.operands[read].empty();
  }
  [[nodiscard]] const Graph::Tensor& tensor(std::size_t read) const { return graph_.tensors[node_.reads[read]]; }

  void take(std::size_t read, const Binding& binding) {
    bindings[read] = binding;
    for (std::size_t operand = binding.first; operand < binding.end; ++operand) is_taken_[operand] = true;
  }

  /// The operands from `first` on that the tensor holds exactly.
  [[nodiscard]] std::optional<Binding> filling(std::size_t read, std::size_t first) const {
    const Port& port = ports_.operands[first];
    Binding binding{Filling::whole, first, first + 1};
    if (port.match == Match::anything || has_size(tensor(read), port.size)) return binding;
    for (const double width : {2.0, 4.0, 8.0}) {
      if (port.match == Match::indices && has_size(tensor(read), Bytes(width * port.rows * port.cols))) return binding;
    }
    if (std::count(node_.reads.begin(), node_.reads.end(), node_.reads[read]) > 1) return {};  // each is a part of it
    while (is_free(binding.end)) {
      ++binding.end;
      if (has_size(tensor(read), binding.size_in(ports_))) return binding;
    }
    return {};
  }

  /// A size that was given in bytes may be rounded, as 6 MB is for 6 MiB.
  [[nodiscard]] Binding misfit(std::size_t read, std::size_t operand) const {
    constexpr double rounding = 0.05;
    const double share = tensor(read).size / ports_.operands[operand].size;
    const bool is_rounded = !tensor(read).dtype && std::abs(share - 1) <= rounding;
    return {is_rounded  ? Filling::whole
            : share > 1 ? Filling::part
                        : Filling::too_small,
            operand, operand + 1, is_rounded};
  }

  [[nodiscard]] Binding by_name(std::size_t read) const {
    for (std::size_t operand = 0; operand < ports_.count; ++operand) {
      if (ports_.operands[operand].name != node_.operands[read]) continue;
      return is_free(operand) ? filling(read, operand).value_or(misfit(read, operand)) : Binding{Filling::left_over};
    }
    return {Filling::unknown_name};
  }

  /// Several tensors together may be the one operand of a collective or a copy, as in a bucket of gradients.
  [[nodiscard]] bool is_bucket() const {
    if (ports_.count != 1 || ports_.operands[0].match != Match::bytes) return false;
    Graph::Tensor together;
    for (std::size_t read = 0; read < node_.reads.size(); ++read) {
      if (is_named(read)) continue;
      together.size += tensor(read).size;
      together.padding += tensor(read).padding;
    }
    return has_size(together, ports_.operands[0].size);
  }

  [[nodiscard]] Binding by_position(std::size_t read) const {
    if (node_.reads.size() > 1 && is_bucket()) return {Filling::whole};
    std::size_t first = 0;
    while (first < ports_.count && !is_free(first)) ++first;
    if (first == ports_.count) return {Filling::left_over};
    std::optional<Binding> found = filling(read, first);
    // The last tensor, if it is no weight itself, may as well be what a product adds to.
    const bool could_skip_weight = is_own(ports_.operands[first]) && !tensor(read).resident && !tensor(read).base &&
                                   !tensor(read).copy_of && read + 1 == node_.reads.size();
    const bool fills_first = found.has_value();
    if (fills_first && !could_skip_weight) return *found;
    for (std::size_t later = first + 1; later < ports_.count; ++later) {
      if (is_free(later - 1) && ports_.operands[later - 1].supply == Supply::required) break;
      const bool is_open = is_free(later) && (!fills_first || ports_.operands[later].passes_gradient);
      const std::optional<Binding> binding = is_open ? filling(read, later) : std::nullopt;
      if (binding && found) return {Filling::ambiguous, found->first, later + 1};
      if (binding) found = binding;
    }
    return found.value_or(misfit(read, first));
  }

  const Graph& graph_;
  const Graph::Node& node_;
  const Ports& ports_;
  std::array<bool, Ports::most_operands> is_taken_{};
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
