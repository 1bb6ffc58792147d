#pragma once

// What makes a graph invalid.

#include <roofline/graph/order_check.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Why a tensor is invalid by itself, or empty. `sliced` has the bytes that slices have taken of each tensor.
ROOFLINE_LAZY std::string tensor_fault(const Graph& graph, Id id, std::vector<Bytes>& sliced) {
  const Graph::Tensor& tensor = graph.tensors[id];
  const auto is_negative = [](std::int64_t size) { return size < 0; };
  if (std::any_of(tensor.shape.begin(), tensor.shape.end(), is_negative)) return "its shape has a negative size";
  if (!is_amount(tensor.size.value()) || !is_amount(unpadded(tensor).value())) return joined("its size", amount_range);
  if (!in_range(tensor.dtype, 0)) return "its dtype is not one of the dtypes";
  for (const std::optional<Id>& other : {tensor.base, tensor.gradient, tensor.copy_of}) {
    if (other >= graph.tensors.size()) return "it names a tensor or an op that the graph lacks";
  }
  if (!tensor.base) return {};

  const Graph::Tensor& base = graph.tensors[*tensor.base];
  if (unpadded(tensor) > base.size + Bytes(0.5)) return form_of(tensor) + " do not fit in " + tensor_label(base);
  if (is_slice(graph, id)) {
    if (!tensor.copy_of) sliced[*tensor.base] += tensor.size;
    return sliced[*tensor.base] > base.size + Bytes(0.5) ? "the slices of " + tensor_label(base) + " exceed it" : "";
  }
  if (!is_view(tensor) || tensor.shape.empty() || tensor.shape == base.shape || !base.dtype) return {};
  const double elements = base.shape.empty() ? unpadded(base) / size_of(*base.dtype) : elements_in(base.shape);
  return elements_in(tensor.shape) == elements ? "" : "its shape does not have the elements of " + tensor_label(base);
}

/// Why a node, or a part of the node at `i`, is invalid by itself.
ROOFLINE_LAZY std::optional<Error> own_error(const Graph& graph, Id i, const Graph::Node& node) {
  constexpr std::size_t most_devices = 1U << 16U;
  const auto is_lacking = [&](Id tensor) { return tensor >= graph.tensors.size(); };
  const ListedOp& listed = node.listed;
  if (const Result<Work> counts = work(listed.op); !counts)
    return node_error(graph, i, counts.error().code, counts.error().message);
  if (!is_amount(listed.count) || !is_amount(listed.conditions.measured.value_or(Seconds()).value()))
    return node_error(graph, i, ErrorCode::invalid_op, joined("count and measured", amount_range));
  if (node.forward >= i) return node_error(graph, i, "its forward node must come before it");
  if (!is_listed(node.stream) || node.device >= most_devices)
    return node_error(graph, i, "its stream or its device is out of range");
  if (std::any_of(node.reads.begin(), node.reads.end(), is_lacking) ||
      std::any_of(node.writes.begin(), node.writes.end(), is_lacking))
    return node_error(graph, i, "it names a tensor that the graph lacks");
  return {};
}

/// Whether the graph's positions and numbers are such that its edges can be found.
ROOFLINE_LAZY std::optional<Error> structure_error(const Graph& graph) {
  if (graph.micro_batches < 1) return fail(ErrorCode::bad_input, "at least one micro-batch is needed");
  std::vector<Bytes> sliced(graph.tensors.size());
  for (Id id = 0; id < graph.tensors.size(); ++id) {
    const std::string fault = tensor_fault(graph, id, sliced);
    if (!fault.empty()) return fail(ErrorCode::bad_input, "tensor ", quoted_name(graph.tensors[id].name), ": ", fault);
  }
  for (Id i = 0; i < graph.nodes.size(); ++i) {
    if (std::optional<Error> error = own_error(graph, i, graph.nodes[i])) return error;
    for (const Graph::Node& part : graph.nodes[i].parts) {
      if (std::optional<Error> error = own_error(graph, i, part)) return error;
    }
  }
  if (contains(storages_in(graph), no_id))
    return fail(ErrorCode::bad_input, "tensors share each other's memory in a circle");
  return {};
}

ROOFLINE_LAZY std::optional<Error> graph_error(const Graph& graph) {
  if (std::optional<Error> error = structure_error(graph)) return error;
  return OrderCheck<>(graph).first_error();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
