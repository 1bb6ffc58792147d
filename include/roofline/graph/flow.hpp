#pragma once

// A graph reduced to times and sizes, which a search can rebuild many times over. Every time and every peak is found on
// this form, by timeline.hpp and memory.hpp.

#include <roofline/graph/binding.hpp>
#include <roofline/graph/edges.hpp>
#include <roofline/graph/links.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY struct Flow {
  /// Where a tensor's memory comes from.
  enum class Lifetime { written, outside, resident };

  /// The first ones have the ids of the graph's. No node names a view.
  struct Tensor {
    Bytes size{};
    Id storage = 0;
    Id overwrites = no_id;
    Id source = no_id;       ///< the graph's tensor that it is, or holds again
    std::size_t device = 0;  ///< `no_id` if it is on several devices and no node touches it
    Lifetime lifetime = Lifetime::written;
    bool is_output = true;  ///< it lives to the end if nothing reads it
  };

  /// What a search or a placement has added a node for.
  enum class Duty { given, repeat_of_part, repeat_of_kernel, offload, release, fetch, transfer };

  struct Node {
    Seconds time{};
    Bytes scratch{};  ///< alive only while it runs
    Id source = no_id;
    std::size_t device = 0;
    Graph::Stream stream = Graph::Stream::compute;
    Graph::Pass pass = Graph::Pass::forward;
    Duty duty = Duty::given;
    std::size_t first_read = 0;  ///< these three are positions in `ids`
    std::size_t first_write = 0;
    std::size_t end = 0;
  };

  [[nodiscard]] Elements<const Id> reads(const Node& node) const {
    return {ids.data() + node.first_read, ids.data() + node.first_write};
  }
  [[nodiscard]] Elements<const Id> writes(const Node& node) const {
    return {ids.data() + node.first_write, ids.data() + node.end};
  }

  /// Appends a node, whose reads and then whose writes follow.
  void add(Node node) {
    node.first_read = node.first_write = node.end = ids.size();
    nodes.push_back(node);
  }
  void read(Id tensor) {
    write(tensor);
    nodes.back().first_write = ids.size();
  }
  void write(Id tensor) {
    ids.push_back(tensor);
    nodes.back().end = ids.size();
  }

  /// A new tensor with memory of its own.
  Id copy_of(Id tensor, Bytes size) {
    Tensor copy;
    copy.size = size;
    copy.storage = tensors.size();
    copy.source = tensor;
    copy.is_output = false;
    tensors.push_back(copy);
    return copy.storage;
  }

  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<Id> ids;
  std::size_t devices = 1;
  double micro_batches = 1;
};

/// What a kernel writes and reads back. What it keeps of that for the backward pass is among its results.
ROOFLINE_LAZY Bytes scratch_of(const Graph::Node& node) {
  const Bytes scratch = tensors_of(node.listed.op).scratch;
  if (scratch == Bytes() || is_backward(node.listed.op) || node.writes.size() < 2) return scratch;
  return scratch - ports_of(node.listed.op).saved.size;
}

/// Without times. With several micro-batches, the weights' gradients are summed over them, and so are resident.
ROOFLINE_LAZY Flow<> flow_of(const Graph& valid) {
  using Lifetime = Flow<>::Lifetime;
  Flow<> flow;
  flow.micro_batches = real(valid.micro_batches);
  const std::vector<Id> storages = storages_in(valid);
  flow.tensors.resize(valid.tensors.size());
  for (Id id = 0; id < valid.tensors.size(); ++id) {
    const Graph::Tensor& given = valid.tensors[id];
    Flow<>::Tensor& tensor = flow.tensors[id];
    tensor.size = given.size;
    tensor.storage = storages[id];
    tensor.source = id;
    if (is_in_place(given)) tensor.overwrites = value_of(valid, *given.base);
    tensor.lifetime = given.resident ? Lifetime::resident : Lifetime::outside;
  }
  flow.nodes.reserve(valid.nodes.size());
  flow.ids.reserve(valid.nodes.size() + 2 * valid.tensors.size());
  for (const Graph::Node& given : valid.nodes) {
    Flow<>::Node node;
    node.scratch = scratch_of(given);
    node.source = flow.nodes.size();
    node.device = given.device;
    node.stream = given.stream;
    node.pass = given.pass;
    flow.add(node);
    flow.devices = std::max(flow.devices, given.device + 1);
    for (const Id tensor : given.reads) flow.read(value_of(valid, tensor));
    for (const Id tensor : given.writes) flow.write(tensor);
    for (const Graph::Node& part : parts_of(given)) {
      for (const Id tensor : part.writes) {
        if (!valid.tensors[tensor].resident) flow.tensors[tensor].lifetime = Lifetime::written;
        flow.tensors[tensor].is_output = given.pass != Graph::Pass::recompute;
      }
    }
  }
  for (const Graph::Tensor& given : valid.tensors) {
    if (given.copy_of) flow.tensors[*given.copy_of].is_output = false;
    if (given.resident && given.gradient && valid.micro_batches > 1)
      flow.tensors[storages[*given.gradient]].lifetime = Lifetime::resident;
  }
  return flow;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
