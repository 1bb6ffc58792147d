#pragma once

// How errors name ops and tensors.

#include <roofline/graph/graph.hpp>
#include <roofline/graph/predictor.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY std::string op_label(const Graph& graph, Id node) {
  return joined("op ", static_cast<std::int64_t>(node), " (", Text<63>(graph.nodes[node].listed.name), ")");
}

ROOFLINE_LAZY Error node_error(const Graph& graph, Id node, ErrorCode code, std::string_view cause) {
  return fail(code, op_label(graph, node), ": ", cause);
}

ROOFLINE_LAZY Error node_error(const Graph& graph, Id node, std::string_view cause) {
  return node_error(graph, node, ErrorCode::bad_input, cause);
}

ROOFLINE_LAZY std::string quoted_name(std::string_view name) { return joined("\"", Text<63>(name), "\""); }

/// Such as "8 x 64 bf16, 1024 bytes".
ROOFLINE_LAZY std::string form_of(const Graph::Tensor& tensor) {
  std::string form;
  for (const std::int64_t size : tensor.shape) form += (form.empty() ? "" : " x ") + std::to_string(size);
  if (tensor.dtype) form.append(form.empty() ? "" : " ").append(to_string(*tensor.dtype));
  return form + (form.empty() ? "" : ", ") + std::to_string(nearest_integer(tensor.size.value())) + " bytes";
}

ROOFLINE_LAZY std::string tensor_label(const Graph::Tensor& tensor) {
  return quoted_name(tensor.name) + " (" + form_of(tensor) + ")";
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
