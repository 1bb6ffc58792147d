#pragma once

// From a model's functions to the kernels that a framework trains it with.

#include <roofline/graph/backward.hpp>
#include <roofline/hints/compiling.hpp>
#include <roofline/plan/eager.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class FrameworkKernels {
 public:
  /// The builder's graph has both passes.
  explicit FrameworkKernels(BlockBuilder<>& b) : b_(b), w_(b.graph), eager_(w_, b.m.design) {}

  Graph finished() && {
    std::vector<Graph::Node>& nodes = b_.graph.nodes;
    for (Id id = 0; id < nodes.size(); ++id) {
      w_.replace(nodes[id]);
      const Quantise* cast = id + 1 < nodes.size() ? nodes[id + 1].listed.op.get_if<Quantise>() : nullptr;
      if (cast != nullptr && cast->backward) {
        add_narrow_gradients(id++, *cast);
      } else if (write_as_kernels(nodes[id].listed.op)) {
        w_.nodes.absorb(id);
      } else {
        adjust(nodes[id]);
        w_.nodes.add(std::move(nodes[id]), id);
      }
    }
    return std::move(w_.nodes).into(std::move(b_.graph)).graph;
  }

 private:
  /// The backward products need a transposed copy beside each cast, which takes half as long again.
  static constexpr double with_transposed_copy = 1.5;

  template <class Function>
  bool write_eagerly(const Op& op) {
    const auto* function = op.get_if<Function>();
    if (function != nullptr) eager_.write(*function);
    return function != nullptr;
  }

  /// False if the op stays one kernel.
  bool write_as_kernels(const Op& op) {
    if (const auto* cast = op.get_if<Quantise>()) {
      write_cast(*cast, w_.node().reads.front(), w_.node().writes.front());
      return true;
    }
    if (const auto* loss = op.get_if<CrossEntropy>()) {
      write_loss(*loss);
      return true;
    }
    return !b_.profile.fuses &&
           (write_eagerly<RmsNorm>(op) || write_eagerly<Rope>(op) || write_eagerly<SwiGlu>(op) ||
            write_eagerly<GeGlu>(op) || (b_.m.design.quirks.writes_out_gelu && write_eagerly<Gelu>(op)) ||
            write_eagerly<Embedding>(op));
  }

  /// For an op that stays one kernel.
  void adjust(Graph::Node& node) {
    const bool sums_for_weight =
        node.origin && node.origin->role == Graph::Role::gradient_sum && b_.graph.tensors[node.origin->id].resident;
    if (sums_for_weight && b_.profile.fuses_accumulation) node.listed.op = no_work(b_.base);
    if (!b_.profile.fuses && is_backward(node.listed.op) && work(node.listed.op)->matmul_flops() > Flops())
      eager_.prepare_gradients(node);
  }

  /// Eager mode finds the largest magnitude, scales and casts in turn.
  void write_cast(const Quantise& op, Id x, Id result) {
    Graph::Node cast = w_.node();
    if (!b_.profile.fuses) {
      const Id largest =
          w_.kernel("amax", Reduce{op.rows, op.cols, op.dtype}, {w_.map("abs", x)}, w_.matrix(op.rows, 1, op.dtype));
      x = w_.combine("mul", x, largest);
    }
    cast.listed.op = op;
    cast.listed.count = b_.profile.fuses ? with_transposed_copy : 1;
    cast.reads = {x};
    cast.writes = {result};
    w_.nodes.add(std::move(cast));
  }

  /// A narrow product's backward pass casts the gradient that comes in, and writes a wide one. So the cast that
  /// `with_backward` put after it goes in front of it.
  void add_narrow_gradients(Id id, Quantise op) {
    Graph::Node& product = b_.graph.nodes[id];
    const Graph::Node& cast = b_.graph.nodes[id + 1];
    const Id incoming = product.reads.front();
    const Id narrow = std::exchange(product.writes.front(), cast.writes.front());
    op.backward = false;
    op.cols = nearest_integer(tensors_of(product.listed.op).input / b_.matrix(op.rows, 1));
    b_.graph.tensors[narrow] = tensor_for(ports_of(op).result, cast.listed.name);
    b_.graph.tensors[b_.graph.nodes[*cast.forward].writes.front()].gradient.reset();
    w_.replace(cast);
    write_cast(op, incoming, narrow);
    product.reads.push_back(narrow);
    w_.replace(product);
    adjust(product);
    w_.nodes.add(std::move(product), id);
  }

  /// The forward pass also writes the copies of the logits that the framework holds, and the backward pass reads them.
  void write_loss(const CrossEntropy& op) {
    b_.profile.fuses_loss ? w_.nodes.add(w_.node()) : eager_.write(op);
    const Id logits = w_.forward().reads.front();
    if (op.backward && b_.profile.overwrites_logits) b_.graph.in_place(w_.gradient_of(0), logits);
    if (b_.profile.logit_copy_bytes == 0) return;
    if (!op.backward) {
      Graph::Tensor copies{"copies of the logits", Bytes(b_.profile.logit_copy_bytes * real(op.rows) * real(op.cols))};
      copies.shape = {op.rows, op.cols};
      logit_copies_[logits] = w_.nodes.last().writes.emplace_back(declare(b_.graph, std::move(copies)));
    } else {
      w_.nodes.last().reads.push_back(logit_copies_[logits]);
    }
  }

  BlockBuilder<>& b_;
  KernelWriter<> w_;
  EagerFunctions<> eager_;
  std::map<Id, Id> logit_copies_;
};

/// Each node's block, which a framework compiles by itself. A block sums the gradient of its own input.
ROOFLINE_LAZY std::vector<std::size_t> blocks_of(const Graph& step, const std::vector<Id>& inputs) {
  std::vector<std::size_t> blocks;
  blocks.reserve(step.nodes.size());
  for (const Graph::Node& node : step.nodes) {
    const Graph::Origin origin = node.origin.value_or(Graph::Origin());
    const Id after = origin.id + (origin.role == Graph::Role::gradient_sum ? 1 : 0);
    blocks.push_back(static_cast<std::size_t>(std::lower_bound(inputs.begin(), inputs.end(), after) - inputs.begin()));
  }
  return blocks;
}

/// The builder's graph as it runs: in training, with its backward pass and the framework's kernels.
ROOFLINE_LAZY Result<Graph> step_from(BlockBuilder<>& b) {
  if (b.error) return *b.error;
  if (!b.trains || b.losses.empty()) return std::move(b.graph);
  Result<Graph> both_passes = BackwardPass<>(std::move(b.graph)).differentiate(b.losses);
  if (!both_passes) return both_passes;
  b.graph = *std::move(both_passes);
  Graph step = FrameworkKernels<>(b).finished();
  if (!b.s.compile) return step;
  std::vector<std::size_t> blocks = blocks_of(step, b.block_inputs);
  return with_streams_fused(std::move(step), std::move(blocks));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
