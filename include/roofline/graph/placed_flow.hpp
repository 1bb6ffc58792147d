#pragma once

// The transfers between the devices of a flow.

#include <roofline/graph/flow.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Gives each device its own copy of the tensors that it touches. What another device wrote is sent for its first
/// reader, and what comes from outside is there already. A weight that is updated is sent to its other copies.
ROOFLINE_LAZY class PlacedFlow {
 public:
  /// Without links, transfers take no time.
  PlacedFlow(const Flow<>& given, const Links<>* links) : given_(given), links_(links), copies_(given.tensors.size()) {
    flow.tensors = given.tensors;
    for (Flow<>::Tensor& tensor : flow.tensors) tensor.device = no_id;
    flow.devices = given.devices;
    flow.micro_batches = given.micro_batches;
    flow.nodes.reserve(given.nodes.size() + 4 * given.devices);
    flow.ids.reserve(given.ids.size() + 8 * given.devices);
    for (const Flow<>::Node& node : given.nodes) {
      for (const Id tensor : given.reads(node)) receive(tensor, node);
      flow.add(node);
      for (const Id tensor : given.reads(node)) flow.read(on(node.device, tensor));
      for (const Id tensor : given.writes(node)) flow.write(written(tensor, node));
      for (const Id tensor : given.writes(node)) share_update(tensor, node);
    }
  }

  Flow<> flow;

 private:
  struct Copy {
    Id next = no_id;     ///< the same tensor on another device
    Id written = no_id;  ///< of a given tensor: the copy that its op wrote
    bool has_arrived = false;
  };

  /// The first device to touch a tensor gets its id.
  Id find_or_add(std::size_t device, Id tensor) {
    if (flow.tensors[tensor].device == no_id) flow.tensors[tensor].device = device;
    Id copy = tensor;
    while (flow.tensors[copy].device != device && copies_[copy].next != no_id) copy = copies_[copy].next;
    if (flow.tensors[copy].device == device) return copy;
    copies_[copy].next = copies_.size();
    copies_.emplace_back();
    flow.tensors.push_back(given_.tensors[tensor]);
    flow.tensors.back().storage = copies_.size() - 1;
    flow.tensors.back().device = device;
    flow.tensors.back().overwrites = no_id;
    return copies_.size() - 1;
  }

  Id on(std::size_t device, Id tensor) {
    const Id storage = find_or_add(device, given_.tensors[tensor].storage);
    const Id copy = find_or_add(device, tensor);
    flow.tensors[copy].storage = storage;
    return copy;
  }

  Id written(Id tensor, const Flow<>::Node& node) {
    const Id overwritten = given_.tensors[tensor].overwrites;
    const Id copy = on(node.device, tensor);
    copies_[tensor].written = copy;
    copies_[copy].has_arrived = true;
    const Id local = overwritten == no_id ? no_id : on(node.device, overwritten);
    flow.tensors[copy].overwrites = local;
    return copy;
  }

  void send(Id tensor, std::size_t device, Graph::Pass pass) {
    const Id from = copies_[tensor].written;
    const Id to = on(device, tensor);
    Flow<>::Node node;
    if (links_ != nullptr) node.time = links_->transfer_time(flow.tensors[from].device, device, flow.tensors[to].size);
    node.device = device;
    node.pass = pass;
    node.duty = Flow<>::Duty::transfer;
    flow.add(node);
    flow.read(from);
    flow.write(to);
    copies_[to].has_arrived = true;
  }

  void receive(Id tensor, const Flow<>::Node& reader) {
    if (copies_[tensor].written == no_id) return;
    const Id local = on(reader.device, tensor);
    if (!copies_[local].has_arrived) send(tensor, reader.device, reader.pass);
  }

  void share_update(Id tensor, const Flow<>::Node& node) {
    const Id weight = given_.tensors[tensor].overwrites;
    if (weight == no_id || flow.tensors[weight].lifetime != Flow<>::Lifetime::resident) return;
    for (Id copy = weight; copy != no_id; copy = copies_[copy].next) {
      if (flow.tensors[copy].device != node.device) send(tensor, flow.tensors[copy].device, node.pass);
    }
  }

  const Flow<>& given_;
  const Links<>* links_;
  std::vector<Copy> copies_;
};

/// A flow on one device is left as it is.
ROOFLINE_LAZY Flow<> with_transfers(Flow<> flow, const Links<>* links) {
  if (flow.devices == 1) return flow;
  return std::move(PlacedFlow<>(flow, links).flow);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
