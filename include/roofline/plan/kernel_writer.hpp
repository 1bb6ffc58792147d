#pragma once

#include <roofline/graph/edges.hpp>
#include <roofline/plan/block_builder.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Puts a series of kernels in the place of one node of a step, under the names that PyTorch's profiler gives them.
ROOFLINE_LAZY class KernelWriter {
 public:
  explicit KernelWriter(Graph& of_graph) : graph(of_graph), nodes(usual_growth * of_graph.nodes.size()) {
    graph.tensors.reserve(usual_growth * graph.tensors.size());
  }

  Graph& graph;
  Splice<> nodes;

  void replace(const Graph::Node& node) { replaced_ = &node; }
  [[nodiscard]] const Graph::Node& node() const { return *replaced_; }
  [[nodiscard]] const Graph::Node& forward() const { return node().forward ? graph.nodes[*node().forward] : node(); }

  /// The tensor in which the backward node leaves the gradient of this read of the forward one, or `no_id`.
  [[nodiscard]] Id gradient_of(std::size_t read) const {
    const auto needs_gradient = [&](Id tensor) { return graph.tensors[tensor].needs_gradient; };
    const auto position = forward().reads.begin() + static_cast<std::ptrdiff_t>(read);
    if (!needs_gradient(*position)) return no_id;
    return node().writes[static_cast<std::size_t>(std::count_if(forward().reads.begin(), position, needs_gradient))];
  }

  Id matrix(std::int64_t rows, std::int64_t cols, DType dtype) { return graph.input({}, {rows, cols}, dtype); }

  Id kernel(std::string_view function, const Op& op, std::vector<Id> reads, Id result) {
    Graph::Node& each = nodes.add_blank();
    each.listed.op = op;
    each.listed.conditions = node().listed.conditions;
    each.listed.name.reserve(usual_name_length);
    const std::string_view replaced = node().listed.name;
    each.listed.name.append(node().forward ? replaced.substr(0, replaced.rfind(", backward")) : replaced)
        .append(", aten::")
        .append(function)
        .append(node().forward ? ", backward" : "");
    each.reads = std::move(reads);
    each.writes = {result};
    each.pass = node().pass;
    each.listed.conditions.contiguous = !std::exchange(is_next_strided_, false);
    each.forward = node().forward;
    each.origin = node().origin;
    each.device = node().device;
    return result;
  }

  /// The next kernel's input is transposed, expanded, a part of each row or of another type than its result.
  KernelWriter& strided(bool is_strided = true) {
    is_next_strided_ = is_strided;
    return *this;
  }

  /// Any function of one tensor and constants counts as a product, apart from a sum. Without `result`, it gets a new
  /// one.
  template <class Binary = Mul>
  Id map(std::string_view function, Id x, Id result = no_id) {
    return combine<Binary>(function, x, no_id, result);
  }

  /// `other` may be smaller, and is then broadcast.
  template <class Binary = Mul>
  Id combine(std::string_view function, Id x, Id other, Id result = no_id) {
    const Graph::Tensor& given = graph.tensors[x];
    Binary op{given.shape.front(), given.shape.back(), *given.dtype};
    const Bytes other_size = other == no_id ? Bytes() : graph.tensors[other].size;
    if (other_size != given.size) op.rhs_elements = nearest_integer(other_size / size_of(op.dtype));
    is_next_strided_ = is_next_strided_ || (other != no_id && other_size != given.size);
    return kernel(function, op, other == no_id ? std::vector{x} : std::vector{x, other},
                  result == no_id ? matrix(op.rows, op.cols, op.dtype) : result);
  }

  /// A kernel that only reads one tensor and writes another.
  Id stream(std::string_view function, Id from, Id result, Bytes more = {}) {
    Custom op{0, (graph.tensors[from].size + graph.tensors[result].size + more).value()};
    op.matmul = false;
    op.dtype = DType::fp32;
    return kernel(function, op, {from}, result);
  }

  /// A tensor that has the width of `dtype` needs no cast.
  Id cast(Id x, DType dtype, Id result = no_id) {
    const Graph::Tensor& given = graph.tensors[x];
    if (bits(*given.dtype) == bits(dtype)) return x;
    const bool has_own_kernel = *given.dtype == DType::fp32 && bits(dtype) == 16;
    return strided(!has_own_kernel)
        .stream("_to_copy", x, result == no_id ? matrix(given.shape.front(), given.shape.back(), dtype) : result);
  }

 private:
  static constexpr std::size_t usual_growth = 4;
  static constexpr std::size_t usual_name_length = 56;

  const Graph::Node* replaced_ = nullptr;
  bool is_next_strided_ = false;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
