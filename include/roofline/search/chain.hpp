#pragma once

// A step as a chain of units that can be placed. A unit is a forward op with the nodes that follow it from device to
// device.

#include <roofline/graph/memory.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class UnitChain {
 public:
  /// Of some neighbouring units, with one micro-batch.
  struct Memory {
    Bytes resident{};
    Bytes saved{};      ///< for the backward pass
    Bytes gradients{};  ///< that stay to the end
    Bytes peak{};       ///< beside what is resident

    /// The earlier units' saved tensors are there throughout, and these units' gradients while the earlier ones run.
    [[nodiscard]] Memory after(const Memory& earlier) const {
      return {resident + earlier.resident, saved + earlier.saved, gradients + earlier.gradients,
              std::max(earlier.peak + gradients, earlier.saved + peak)};
    }
  };

  /// The flow is the graph's, on one device.
  UnitChain(const Graph& graph, const Flow<>& flow) : units(graph.nodes.size()) {
    const Edges<> edges(graph);
    find_units(graph, edges);
    find_crossing_bytes(flow);
    find_memory(flow);
    find_blocks(graph);
    find_finer_cuts(graph, edges);
  }

  [[nodiscard]] std::size_t size() const { return std::max<std::size_t>(leaders.size(), 1); }

  std::vector<Id> units;        ///< of each node
  std::vector<Id> leaders;      ///< the first node of each unit
  std::vector<Memory> memory;   ///< of each unit
  std::vector<Bytes> crossing;  ///< in both directions, at the cut in front of each unit
  std::vector<Id> block_cuts;   ///< the cuts that split no repeated block, from 0 up to `size()`
  std::vector<Id> finer_cuts;   ///< those, and the ones inside a block whose next op needs the one before

 private:
  static bool computes(const Graph::Node& node) {
    return node.stream == Graph::Stream::compute && node.pass != Graph::Pass::update && !is_marker(node);
  }

  /// A collective or a copy goes with the op that feeds it. If none does, one of the caller's is a unit, and a
  /// gather of weights goes with their first reader.
  static Id followed_by(const Graph& graph, const Edges<>& edges, Id id) {
    const Graph::Node& node = graph.nodes[id];
    if (node.forward) return *node.forward;
    if (computes(node)) return id;
    for (const Id tensor : node.reads) {
      if (edges.writers[value_of(graph, tensor)] != no_id) return edges.writers[value_of(graph, tensor)];
    }
    if (node.origin && node.pass == Graph::Pass::forward) return id;
    for (const std::vector<Id>* tensors : {&node.writes, &node.reads}) {
      for (const Id tensor : *tensors) {
        for (const Id reader : edges.readers[value_of(graph, tensor)]) {
          if (computes(graph.nodes[reader])) return reader;
        }
      }
    }
    return id > 0 ? id - 1 : no_id;
  }

  /// The second round serves the nodes that follow a later one.
  void find_units(const Graph& graph, const Edges<>& edges) {
    std::vector<Id> followed;
    for (Id node = 0; node < units.size(); ++node) {
      if (followed.emplace_back(followed_by(graph, edges, node)) != node) continue;
      units[node] = leaders.size();
      leaders.push_back(node);
    }
    for (int round = 0; round < 2; ++round) {
      for (Id node = 0; node < units.size(); ++node) units[node] = followed[node] == no_id ? 0 : units[followed[node]];
    }
  }

  void find_crossing_bytes(const Flow<>& flow) {
    std::vector<Life> spans(flow.tensors.size());  // in units
    for (const Flow<>::Node& node : flow.nodes) {
      for (std::size_t i = node.first_read; i < node.end; ++i) {
        Life& span = spans[flow.ids[i]];
        if (i < node.first_write && span.first == no_id) continue;  // it comes from outside
        span.first = std::min(span.first, units[node.source]);
        span.last = std::max(span.last, units[node.source]);
      }
    }
    crossing.resize(size() + 1);
    for (Id id = 0; id < spans.size(); ++id) {
      if (spans[id].first == no_id) continue;
      crossing[spans[id].first + 1] += flow.tensors[id].size;
      crossing[spans[id].last + 1] -= flow.tensors[id].size;
    }
    for (Id cut = 1; cut < crossing.size(); ++cut) crossing[cut] += crossing[cut - 1];
  }

  /// What lasts beyond its neighbours belongs to one unit. A unit's peak is that of its own, and all else that is
  /// alive.
  void find_memory(const Flow<>& flow) {
    const HeldMemory<> use(flow);
    memory.resize(size());
    std::vector<Bytes> changes(flow.nodes.size() + 2);  // of what belongs to any unit, at each node
    Bytes weights;
    Bytes spare;
    for (Id id = 0; id < flow.tensors.size(); ++id) {
      const Life& life = use.lives[id];
      const Flow<>::Tensor& tensor = flow.tensors[id];
      if (use.is_spare(flow, id)) spare += tensor.size;
      Bytes* const share = life.first == no_id ? nullptr : share_for(flow, use, id);
      if (share == nullptr) continue;
      *share += tensor.size;
      const bool is_resident = tensor.lifetime == Flow<>::Lifetime::resident;
      changes[tensor.lifetime == Flow<>::Lifetime::written ? life.first : 0] += tensor.size;
      changes[is_resident ? flow.nodes.size() : life.last + 1] -= tensor.size;
      if (is_resident) weights += tensor.size;
    }
    Bytes owned = spare;
    for (const Flow<>::Node& node : flow.nodes) {
      owned += changes[node.source];
      Memory& unit = memory[units[node.source]];
      const Bytes own = unit.saved + (node.pass == Graph::Pass::forward ? Bytes() : unit.gradients);
      if (node.pass != Graph::Pass::update) unit.peak = std::max(unit.peak, own + use.held[node.source] - owned);
    }
    for (Memory& unit : memory) unit.resident += weights > Bytes() ? spare * (unit.resident / weights) : Bytes();
  }

  /// Where a storage that some node touches is counted; null if it is short-lived. A result of the step counts as
  /// resident.
  Bytes* share_for(const Flow<>& flow, const HeldMemory<>& use, Id storage) {
    const Life& life = use.lives[storage];
    Memory& first = memory[units[life.first]];
    if (flow.tensors[storage].lifetime == Flow<>::Lifetime::resident) return &first.resident;
    if (use.is_saved(flow, storage)) return &memory[units[life.last]].saved;
    if (life.last < flow.nodes.size() && flow.nodes[life.last].pass != Graph::Pass::update) return nullptr;
    return flow.nodes[life.first].pass == Graph::Pass::forward ? &first.resident : &first.gradients;
  }

  /// The length of the block that repeats furthest from `first`, and where its repeats end.
  static std::pair<std::size_t, Id> repeats_from(const std::vector<std::size_t>& ops, Id first) {
    constexpr int most_lengths_tried = 32;
    constexpr std::size_t longest = 2000;
    std::pair<std::size_t, Id> best(1, first + 1);
    int tried = 0;
    for (std::size_t length = 1; length <= longest && first + 2 * length <= ops.size() && tried < most_lengths_tried;
         ++length) {
      if (ops[first + length] != ops[first]) continue;
      ++tried;
      Id end = first + length;
      while (end < ops.size() && ops[end] == ops[end - length]) ++end;
      if (end >= first + 2 * length && end > best.second) best = {length, end};
    }
    return best;
  }

  /// A block is a run of ops that comes again at once. It starts at its narrowest cut, the nearest if several are
  /// alike.
  void find_blocks(const Graph& graph) {
    std::vector<std::size_t> ops;
    ops.reserve(leaders.size());
    for (const Id leader : leaders) ops.push_back(std::hash<Op>()(graph.nodes[leader].listed.op));
    for (Id first = 0; first < size();) {
      const auto [length, end] = repeats_from(ops, first);
      Id start = first + length;
      for (std::size_t distance = 1; distance <= length / 2; ++distance) {
        for (const Id cut : {first + length - distance, first + length + distance}) {
          if (crossing[cut] < crossing[start] - Bytes(0.5)) start = cut;
        }
      }
      block_cuts.push_back(first);
      for (first = start; first + length <= end; first += length) block_cuts.push_back(first);
    }
    block_cuts.push_back(size());
  }

  /// Running a block's branches on two devices is tensor parallelism, which is no matter of placing ops.
  void find_finer_cuts(const Graph& graph, const Edges<>& edges) {
    for (Id cut = 0; cut <= size(); ++cut) {
      const auto comes_from_previous = [&](Id tensor) {
        const Id writer = edges.writers[value_of(graph, tensor)];
        return writer != no_id && units[writer] + 1 == cut;
      };
      if (std::binary_search(block_cuts.begin(), block_cuts.end(), cut) ||
          std::any_of(graph.nodes[leaders[cut]].reads.begin(), graph.nodes[leaders[cut]].reads.end(),
                      comes_from_previous))
        finer_cuts.push_back(cut);
    }
  }
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
