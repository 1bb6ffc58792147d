#pragma once

// The member functions of a Graph.

#include <roofline/graph/binding.hpp>
#include <roofline/graph/repeats.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline double elements_in(const Graph::Shape& shape) {
  double elements = 1;
  for (const std::int64_t size : shape) elements *= real(size);
  return elements;
}

ROOFLINE_LAZY Graph::Tensor tensor_for(const Port& port, std::string name) {
  Graph::Tensor tensor{std::move(name), port.size};
  if (port.name.empty() || port.match == Match::bytes) return tensor;
  tensor.shape = {nearest_integer(port.rows), nearest_integer(port.cols)};
  tensor.dtype = port.dtype;
  return tensor;
}

/// The graph has not been checked yet, so this follows only bases that were declared earlier.
inline bool is_frozen_weight(const Graph& graph, Id id) {
  bool is_detached = false;
  for (; is_view(graph.tensors[id]) && *graph.tensors[id].base < id; id = *graph.tensors[id].base)
    is_detached = is_detached || graph.tensors[id].alias == Graph::Alias::detached;
  return graph.tensors[id].resident && (is_detached || !graph.tensors[id].needs_gradient);
}

/// Declares the weights that the node was not given. Neighbours, such as a weight and its bias, are one tensor. An own
/// bias is frozen if the weight is.
ROOFLINE_LAZY void give_own_operands(Graph& graph, Graph::Node& node, const Ports& ports) {
  const Binder<> binder(graph, node, ports);
  bool is_frozen = false;
  for (std::size_t read = 0; read < node.reads.size(); ++read) {
    const Binding& binding = binder.bindings[read];
    if (binding.fit == Filling::ambiguous) return;  // an own weight would settle it in silence

    if (binding.end > 0 && ports.operands[binding.first].name == "weight")
      is_frozen = is_frozen_weight(graph, node.reads[read]);
  }
  for (std::size_t operand = 0; operand < ports.count; ++operand) {
    const Port& port = ports.operands[operand];
    if (!binder.is_free(operand) || !is_own(port) || port.size == Bytes()) continue;
    const bool is_trained = port.supply == Supply::parameter;
    Graph::Tensor own = tensor_for(port, node.listed.name + " " + std::string(is_trained ? "weights" : port.name));
    while (binder.is_free(operand + 1) && ports.operands[operand + 1].supply == port.supply) {
      own.size += ports.operands[++operand].size;
      own.shape.clear();
    }
    own.resident = true;
    own.needs_gradient = is_trained && !is_frozen;
    node.operands.resize(node.reads.size());
    node.operands.emplace_back(port.name);
    node.reads.push_back(declare(graph, std::move(own)));
  }
}

/// Whether an op after the backward pass works on a weight's gradient, as clipping does, or on such an op's result.
ROOFLINE_LAZY bool is_part_of_update(const Graph& graph, const Graph::Node& node) {
  if (graph.nodes.empty() || graph.nodes.back().pass == Graph::Pass::forward) return false;
  const auto is_read = [&](Id tensor) { return contains(node.reads, tensor); };
  const auto has_gradient_read = [&](const Graph::Tensor& weight) {
    return weight.resident && weight.gradient && is_read(*weight.gradient);
  };
  const auto feeds_it = [&](const Graph::Node& other) {
    return other.pass == Graph::Pass::update && std::any_of(other.writes.begin(), other.writes.end(), is_read);
  };
  return std::any_of(graph.tensors.begin(), graph.tensors.end(), has_gradient_read) ||
         std::any_of(graph.nodes.rbegin(), graph.nodes.rend(), feeds_it);
}

/// Appends a node that has its op and its reads, and returns its result.
ROOFLINE_LAZY Id append_node(Graph& graph, Graph::Node node) {
  const Op& op = node.listed.op;
  const auto is_known = [&](Id tensor) { return tensor < graph.tensors.size(); };
  Graph::Tensor result{node.listed.name};
  if (work(op) && std::all_of(node.reads.begin(), node.reads.end(), is_known)) {
    if (tensors_of(op).sort == Sort::collective) node.stream = Graph::Stream::communication;
    if (is_backward(op)) {
      node.pass = Graph::Pass::backward;
      result.size = result_bytes(op);
    } else {
      const Ports ports = ports_of_listed(node.listed);
      if (is_part_of_update(graph, node)) node.pass = Graph::Pass::update;
      give_own_operands(graph, node, ports);
      result = tensor_for(ports.result, node.listed.name);
    }
  }
  const Id id = declare(graph, std::move(result));
  node.writes = {id};
  node.origin = {id, node.pass == Graph::Pass::backward ? Graph::Role::backward : Graph::Role::forward};
  graph.nodes.push_back(std::move(node));
  return id;
}

ROOFLINE_LAZY Id declare_shaped(Graph& graph, Graph::Tensor tensor, Graph::Shape shape, DType dtype) {
  if (is_listed(dtype)) tensor.size = elements_in(shape) * size_of(dtype);
  tensor.shape = std::move(shape);
  tensor.dtype = dtype;
  return declare(graph, std::move(tensor));
}

/// A base that the graph lacks is reported later.
ROOFLINE_LAZY Graph::Tensor view_of(const Graph& graph, Id base, std::string name) {
  Graph::Tensor view =
      base < graph.tensors.size() ? tensor_like(graph.tensors[base], std::move(name)) : Graph::Tensor{name};
  view.base = base;
  return view;
}

}  // namespace detail

inline Graph::Id Graph::input(std::string name, Bytes size, bool needs_gradient) {
  return detail::declare(*this, {std::move(name), size, false, needs_gradient});
}

inline Graph::Id Graph::input(std::string name, Shape shape, DType dtype, bool needs_gradient) {
  return detail::declare_shaped(*this, {std::move(name), {}, false, needs_gradient}, std::move(shape), dtype);
}

inline Graph::Id Graph::resident(std::string name, Bytes size, bool needs_gradient) {
  return detail::declare(*this, {std::move(name), size, true, needs_gradient});
}

inline Graph::Id Graph::resident(std::string name, Shape shape, DType dtype, bool needs_gradient) {
  return detail::declare_shaped(*this, {std::move(name), {}, true, needs_gradient}, std::move(shape), dtype);
}

template <class AnyOp>
Graph::Id Graph::add(const std::string& name, const AnyOp& op, std::vector<Id> reads, const Conditions& conditions) {
  return detail::append_node(*this, {{detail::checked_op(op), name, 1, conditions}, std::move(reads)});
}

template <class AnyOp>
Graph::Id Graph::add(const std::string& name, const AnyOp& op, std::initializer_list<Operand> operands,
                     const Conditions& conditions) {
  Node node{{detail::checked_op(op), name, 1, conditions}};
  for (const Operand& operand : operands) {
    node.reads.push_back(operand.tensor);
    node.operands.push_back(operand.name);
  }
  return detail::append_node(*this, std::move(node));
}

inline Graph::Id Graph::add_result(std::string name, Bytes size) {
  if (nodes.empty()) return view(std::move(name), detail::no_id, {});
  return nodes.back().writes.emplace_back(input(std::move(name), size));
}

inline Graph::Id Graph::view(std::string name, Id tensor, Shape shape) {
  Tensor same = detail::view_of(*this, tensor, std::move(name));
  same.shape = std::move(shape);
  return detail::declare(*this, std::move(same));
}

inline Graph::Id Graph::slice(std::string name, Id tensor, Bytes size) {
  const Id part = view(std::move(name), tensor, {});
  tensors[part].size = size;
  tensors[part].padding = {};
  return part;
}

inline Graph::Id Graph::detach(Id tensor) {
  Tensor same = detail::view_of(*this, tensor, tensor < tensors.size() ? tensors[tensor].name : "detached");
  same.alias = Alias::detached;
  return detail::declare(*this, std::move(same));
}

inline Graph::Id Graph::in_place(Id result, Id overwritten) {
  if (result >= tensors.size()) return view("in-place result", detail::no_id, {});
  tensors[result].base = overwritten;
  tensors[result].alias = Alias::in_place;
  return result;
}

template <class Count, class Block>
Graph::Id Graph::repeat(Count times, Id input, const Block& block) {
  if (times == 0) return input;
  detail::RepeatedBlock repeated;
  repeated.first_node = nodes.size();
  repeated.first_tensor = tensors.size();
  repeated.input = input;
  repeated.output = block(input);
  repeated.end_tensor = tensors.size();
  return detail::repeat_block(*this, repeated, detail::AnySize(times).value);
}

ROOFLINE_END_NAMESPACE
