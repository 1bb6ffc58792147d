#pragma once

// A fused kernel's tensors, work and time follow from its parts and from which of their results it must write.

#include <roofline/graph/graph.hpp>
#include <roofline/graph/measured.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class FusedKernel {
 public:
  /// The parts are in their order, and must outlive this object.
  FusedKernel(const Graph& graph, std::vector<const Graph::Node*> parts, const std::vector<Id>& writes)
      : parts_(std::move(parts)) {
    std::vector<Id> made;
    for (const Graph::Node* part : parts_) {
      const Tensors own = tensors_of(part->listed.op);
      Bytes reading = own.input + own.other_inputs;
      for (const Id tensor : part->reads) {
        const Bytes size = unpadded(graph.tensors[tensor]);
        const bool is_held = contains(reads, tensor) || contains(made, value_of(graph, tensor));
        if (!is_held) reads.push_back(tensor);
        if (!is_held || size > reading) continue;  // ops that read parts of a tensor may read different ones
        unread += size;
        reading -= size;
      }
      for (const Id tensor : part->writes) {
        made.push_back(tensor);
        if (!contains(writes, tensor)) unwritten += unpadded(graph.tensors[tensor]);
      }
      if (product_ == nullptr && (own.sort == Sort::product || own.sort == Sort::convolution)) product_ = part;
    }
  }

  /// Of a node with parts, if it wrote these of their results.
  static FusedKernel of(const Graph& graph, const Graph::Node& node, const std::vector<Id>& writes) {
    std::vector<const Graph::Node*> parts;
    parts.reserve(node.parts.size());
    for (const Graph::Node& part : node.parts) parts.push_back(&part);
    return {graph, std::move(parts), writes};
  }

  [[nodiscard]] HintKind kind() const { return product_ != nullptr ? HintKind::fuse_epilogue : HintKind::fuse; }

  /// The kinds of the parts that are no product, such as "gelu + dropout".
  [[nodiscard]] std::string streaming_kinds(bool with_direction) const {
    std::string kinds;
    for (const Graph::Node* part : parts_) {
      if (part != product_) kinds += (kinds.empty() ? "" : " + ") + kind_of(*part, with_direction);
    }
    return kinds;
  }

  /// As `HintOptions::kernels` has it.
  [[nodiscard]] std::string name() const {
    return (product_ != nullptr ? kind_of(*product_, true) + " + " : "") + streaming_kinds(true);
  }

  /// The parts' work, less the traffic that fusion saves.
  [[nodiscard]] Work work() const { return work_without(nullptr); }

  /// What stands for it in a prediction: one op, or a product and its epilogue.
  [[nodiscard]] std::vector<ListedOp> ops(const Predictor<>& predictor) const {
    return product_ != nullptr ? product_with_epilogue() : one_pass(predictor);
  }

  /// Of one run.
  [[nodiscard]] Result<Seconds> time(const Predictor<>& predictor) const {
    std::vector<const ListedOp*> replaced;
    for (const Graph::Node* part : parts_) {
      if (is_any_measured() && !predictor.predict(part->listed)) return predictor.predict(part->listed).error();
      replaced.insert(part == product_ ? replaced.begin() : replaced.end(), &part->listed);
    }
    std::vector<ListedOp> all = ops(predictor);
    Seconds predicted;
    for (ListedOp& listed : all) {
      listed.count = 1;
      const Result<Prediction> prediction = predictor.predict(listed);
      if (!prediction) return prediction.error();
      predicted += is_measured(listed) ? *listed.conditions.measured : prediction->time;
    }
    if (!is_any_measured()) return predicted;
    follow_measurements(predictor, kind(), replaced, all);
    return time_of_all(predictor, all);
  }

  std::vector<Id> reads;  ///< from outside the kernel
  Bytes unwritten;
  Bytes unread;  ///< reads of what the kernel already holds

 private:
  static std::string kind_of(const Graph::Node& part, bool with_direction) {
    return std::string(part.listed.op.kind()) + (with_direction && is_backward(part.listed.op) ? "_backward" : "");
  }

  [[nodiscard]] bool is_any_measured() const {
    return std::any_of(parts_.begin(), parts_.end(), [](const Graph::Node* part) { return is_measured(part->listed); });
  }

  [[nodiscard]] Work work_without(const Graph::Node* left_out) const {
    const Graph::Node& typed = product_ != nullptr && product_ != left_out ? *product_ : *parts_.back();
    Work sum = no_work(roofline::work(typed.listed.op)->dtype);
    Bytes traffic;
    for (const Graph::Node* part : parts_) {
      if (part == left_out) continue;
      const Work more = *roofline::work(part->listed.op);
      for (const Pipe pipe : all<Pipe>()) sum.flops[pipe] += more.flops[pipe];
      traffic += more.bytes[Level::dram];
      sum.sparse = sum.sparse || more.sparse;
    }
    sum.stream(std::max(traffic - unread - unwritten, Bytes()));
    return sum;
  }

  /// A kernel that sums along rows is no faster than that part alone, unless a compiler writes all of it.
  [[nodiscard]] std::vector<ListedOp> one_pass(const Predictor<>& predictor) const {
    const ListedOp& last = parts_.back()->listed;
    ListedOp kernel{work(), "fused " + streaming_kinds(false), last.count, last.conditions};
    kernel.conditions.measured.reset();
    for (const Graph::Node* part : parts_) {
      if (tensors_of(part->listed.op).reduced_length() == 0 || last.conditions.library == KernelLibrary::triton)
        continue;
      const Result<Prediction> alone = predictor.predict(part->listed);
      if (alone && predictor.predict(kernel) && alone->time > time_of_one(predictor, kernel))
        kernel.conditions.measured = alone->time;
    }
    return {kernel};
  }

  /// A lone sum becomes the GEMM's own bias or accumulation, if its input is not needed again.
  [[nodiscard]] std::optional<Gemm> gemm_with_sum() const {
    const Gemm* gemm = product_->listed.op.get_if<Gemm>();
    const Add* add = parts_.back()->listed.op.get_if<Add>();
    if (parts_.size() != 2 || gemm == nullptr || add == nullptr || gemm->backward || add->backward ||
        unwritten == Bytes())
      return {};
    const std::int64_t smaller = std::min(add->lhs_elements.value_or(max_size), add->rhs_elements.value_or(max_size));
    Gemm changed = *gemm;
    if (smaller == gemm->n && !gemm->bias) {
      changed.bias = true;
    } else if (smaller == max_size && !gemm->accumulate) {
      changed.accumulate = true;
    } else {
      return {};
    }
    return changed;
  }

  [[nodiscard]] std::vector<ListedOp> product_with_epilogue() const {
    ListedOp product = product_->listed;
    product.conditions.measured.reset();
    if (const std::optional<Gemm> gemm = gemm_with_sum()) {
      product.op = *gemm;
      return {product};
    }
    ListedOp epilogue{work_without(product_), streaming_kinds(false) + " epilogue", product.count};
    epilogue.conditions.epilogue = true;
    return {product, epilogue};
  }

  std::vector<const Graph::Node*> parts_;
  const Graph::Node* product_ = nullptr;
};

/// Sets the reads and the work of a node with parts, for these writes.
ROOFLINE_LAZY void seal(const Graph& graph, Graph::Node& node, std::vector<Id> writes) {
  const FusedKernel<> kernel = FusedKernel<>::of(graph, node, writes);
  node.listed.op = kernel.work();
  node.reads = kernel.reads;
  node.writes = std::move(writes);
}

/// One node for these parts, still to be sealed. It follows its product, or else its last part.
ROOFLINE_LAZY Graph::Node kernel_node(std::vector<Graph::Node> parts) {
  const auto is_streaming = [](const Graph::Node& part) { return work(part.listed.op)->matmul_flops() == Flops(); };
  const auto product = std::find_if_not(parts.begin(), parts.end(), is_streaming);
  const Graph::Node& lead = product != parts.end() ? *product : parts.back();
  Graph::Node node{{Work(), "", lead.listed.count, lead.listed.conditions}};
  for (const Graph::Node& part : parts) node.listed.name += (&part == parts.data() ? "" : " + ") + part.listed.name;
  node.listed.conditions.measured.reset();
  node.pass = lead.pass;
  node.forward = lead.forward;
  node.origin = lead.origin;
  node.device = lead.device;
  node.parts = std::move(parts);
  return node;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
