#pragma once

#include <initializer_list>
#include <roofline/listed_op.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// A step, as ops in the order in which they are launched and the tensors between them. docs/graphs.md has examples.
/// Building one never fails: the functions that take it report what is wrong.
struct Graph {
  /// A position in `tensors` or in `nodes`. A tensor keeps its id through every function, and a node may not.
  using Id = std::size_t;

  /// The sizes of a tensor's axes, from a braced list or a container of any integers.
  struct Shape : std::vector<std::int64_t> {
    Shape() = default;
    Shape(std::initializer_list<detail::AnySize> sizes) { append(sizes); }
    template <class Sizes, detail::IfSize<decltype(*std::declval<const Sizes&>().begin())> = 0>
    Shape(const Sizes& sizes) {
      append(sizes);
    }

   private:
    template <class Sizes>
    void append(const Sizes& sizes) {
      for (const detail::AnySize size : sizes) push_back(size.value);
    }
  };

  /// `update` runs once for all micro-batches: the optimiser, and the collectives that serve it.
  enum class Pass { forward, recompute, backward, update };
  /// Work on different streams overlaps. A node on `to_host` or `from_host` takes the time of a copy over PCIe.
  enum class Stream { compute, communication, to_host, from_host };
  /// How a tensor shares the memory of its base: as a view or a slice of it, as a view that stops its gradient, or as a
  /// result that is written over it.
  enum class Alias { view, detached, in_place };
  /// The first three are passes of an op. The others sum a tensor's gradients, and cast a tensor.
  enum class Role { forward, recompute, backward, gradient_sum, cast };

  /// What a node does, in the caller's own terms. An op's id is what `add` returned for it.
  struct Origin {
    Id id = 0;
    Role role = Role::forward;
  };

  /// It lives from the start of the op that writes it to the end of its last reader, or of the step if it has none.
  struct Tensor {
    std::string name{};
    Bytes size{};
    bool resident = false;  ///< it lives throughout, as a weight does
    bool needs_gradient = false;
    Shape shape{};  ///< empty if it is not known
    std::optional<DType> dtype{};
    std::optional<Id> base{};  ///< the tensor whose memory it shares
    Alias alias = Alias::view;
    std::optional<Id> gradient{};  ///< set by `with_backward`
    std::optional<Id> copy_of{};   ///< the original, if this is recomputed, fetched from the host or gathered
    Bytes padding{};               ///< the part of `size` that a hint added
    /// In a later run of a repeated block: the id that the caller was given in the first run, and the number of this
    /// run, counted from 0. Nested blocks count all their runs in order.
    std::optional<Id> first_run{};
    std::size_t run = 0;
  };

  /// One kernel, collective or copy.
  struct Node {
    ListedOp listed{};  ///< of a fused kernel, the `Work` of all of its parts
    std::vector<Id> reads{};
    std::vector<Id> writes{};
    Pass pass = Pass::forward;
    Stream stream = Stream::compute;
    std::optional<Id> forward{};  ///< the forward node that this one recomputes or differentiates
    /// For each of `reads`, the name of the operand that it fills. One without a name goes by its position.
    std::vector<std::string> operands{};
    std::optional<Origin> origin{};
    std::vector<Node> parts{};  ///< of a fused kernel: the nodes that it runs, in their order
    std::size_t device = 0;     ///< set by `partition_graph`
  };

  /// A tensor for the operand of this name. "other" takes any tensor that the op's formula does not count.
  struct Operand {
    std::string name{};
    Id tensor = 0;
  };

  std::vector<Tensor> tensors{};
  std::vector<Node> nodes{};
  std::int64_t micro_batches = 1;  ///< runs that follow each other before the update; set by `partition_graph`

  /// Data that comes from outside the step.
  Id input(std::string name, Bytes size, bool needs_gradient = false);
  Id input(std::string name, Shape shape, DType dtype, bool needs_gradient = false);

  /// What stays in memory: a weight that ops share, or without a gradient a frozen weight or a cache.
  Id resident(std::string name, Bytes size, bool needs_gradient = false);
  Id resident(std::string name, Shape shape, DType dtype, bool needs_gradient = false);

  /// Appends an op, and returns its result. The tensors fill its operands in order, and it gets its own weights unless
  /// they are among them.
  template <class AnyOp>
  Id add(const std::string& name, const AnyOp& op, std::vector<Id> reads, const Conditions& conditions = {});
  template <class AnyOp>
  Id add(const std::string& name, const AnyOp& op, std::initializer_list<Operand> operands,
         const Conditions& conditions = {});

  /// Gives the last op one more result.
  Id add_result(std::string name, Bytes size);

  /// The same memory in another shape.
  Id view(std::string name, Id tensor, Shape shape);
  /// A part of a tensor that no other slice of it has.
  Id slice(std::string name, Id tensor, Bytes size);
  /// The same tensor, through which no gradient flows.
  Id detach(Id tensor);
  /// Says that `result` is written over `overwritten`, and returns `result`.
  Id in_place(Id result, Id overwritten);

  /// Calls `block(input)`, which adds ops and returns a tensor, and runs those ops `times` times, each on the result of
  /// the time before. Each has its own copy of what the block declares, such as its weights.
  template <class Count, class Block>
  Id repeat(Count times, Id input, const Block& block);
};

template <>
struct detail::Names<Graph::Pass> {
  static constexpr auto list = name_list("forward", "recompute", "backward", "update");
};

template <>
struct detail::Names<Graph::Stream> {
  static constexpr auto list = name_list("compute", "communication", "to_host", "from_host");
};

template <>
struct detail::Names<Graph::Role> {
  static constexpr auto list = name_list("forward", "recompute", "backward", "gradient_sum", "cast");
};

struct PeakMemory {
  Bytes bytes{};                   ///< on the fullest device
  Graph::Id node = 0;              ///< that runs then
  std::vector<Graph::Id> alive{};  ///< the tensors, largest first
  std::vector<Bytes> devices{};    ///< the peak of each, up to the last that runs a node
};

struct Schedule {
  Seconds time{};
  Seconds exposed{};              ///< the part of it in which the busiest compute stream waits
  std::vector<Seconds> starts{};  ///< of each node, in the first micro-batch
  std::vector<Seconds> ends{};
};

namespace detail {

using Id = Graph::Id;
inline constexpr Id no_id = static_cast<Id>(-1);

/// The elements between two pointers.
template <class T>
struct Elements {
  T* first;
  T* last;

  [[nodiscard]] T* begin() const { return first; }
  [[nodiscard]] T* end() const { return last; }
};

/// A fused kernel's parts, or else the node itself.
template <class Node>
Elements<Node> parts_of(Node& node) {
  if (node.parts.empty()) return {&node, &node + 1};
  return {node.parts.data(), node.parts.data() + node.parts.size()};
}

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

/// The positions in the order of their keys, and of themselves where keys are equal. One sort serves all callers, as
/// each new kind of sort is slow to compile.
ROOFLINE_LAZY std::vector<std::size_t> positions_by_key(std::vector<std::pair<double, std::size_t>> keyed) {
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::size_t> positions;
  positions.reserve(keyed.size());
  for (const auto& each : keyed) positions.push_back(each.second);
  return positions;
}

inline bool is_view(const Graph::Tensor& tensor) { return tensor.base && tensor.alias != Graph::Alias::in_place; }
inline bool is_in_place(const Graph::Tensor& tensor) { return tensor.base && tensor.alias == Graph::Alias::in_place; }
inline Bytes unpadded(const Graph::Tensor& tensor) { return tensor.size - tensor.padding; }

/// A padded tensor serves an op that wants it with or without its padding.
inline bool has_size(const Graph::Tensor& tensor, Bytes wanted) {
  constexpr Bytes rounding(0.5);
  return unpadded(tensor) - rounding <= wanted && wanted <= tensor.size + rounding;
}

inline bool is_slice(const Graph& graph, Id id) {
  const Graph::Tensor& tensor = graph.tensors[id];
  return is_view(tensor) && unpadded(tensor) < unpadded(graph.tensors[*tensor.base]);
}

/// The tensor that a view shows. Such a value is written by one op, or comes from outside.
inline Id value_of(const Graph& graph, Id tensor) {
  while (is_view(graph.tensors[tensor])) tensor = *graph.tensors[tensor].base;
  return tensor;
}

ROOFLINE_LAZY Id declare(Graph& graph, Graph::Tensor tensor) {
  graph.tensors.push_back(std::move(tensor));
  return graph.tensors.size() - 1;
}

/// A tensor of the same size, shape and dtype, with memory of its own.
ROOFLINE_LAZY Graph::Tensor tensor_like(const Graph::Tensor& model, std::string name) {
  Graph::Tensor tensor{std::move(name), model.size};
  tensor.shape = model.shape;
  tensor.dtype = model.dtype;
  tensor.padding = model.padding;
  return tensor;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
