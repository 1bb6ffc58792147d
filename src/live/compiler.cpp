#include "live/compiler.hpp"

#include <algorithm>
#include <roofline/hints/compiling.hpp>
#include <set>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Finds what each group must read and write. It goes from the last to the first, as a kernel that needs an earlier
/// one's result may work it out again in place of having it stored.
class Compiler {
 public:
  Compiler(const Graph& graph, const Edges<>& edges)
      : graph_(graph), edges_(edges), groups_(graph, edges), is_stored_(graph.tensors.size()) {
    const auto is_streaming = [&](Id node) -> bool { return groups_.is_streaming[node]; };
    for (Id value = 0; value < graph.tensors.size(); ++value) {
      const Id writer = edges.writers[value];
      const std::vector<Id>& readers = edges.readers[value];
      const bool is_last_version = edges.overwriters[value].empty();
      is_stored_[value] = writer == no_id || !is_streaming(writer) ||
                          !std::all_of(readers.begin(), readers.end(), is_streaming) ||
                          (is_last_version && edges.outlives_readers[value]) ||
                          (is_last_version && readers.empty() && graph.nodes[writer].writes.front() == value);
    }
  }

  std::vector<CompiledKernel> kernels() && {
    const std::vector<std::vector<Id>> members = groups_.members();
    std::vector<CompiledKernel> found;
    for (Id last = graph_.nodes.size(); last-- > 0;) {
      if (groups_.is_streaming[last]) {
        add_kernels(members[last], found);
      } else {
        found.push_back({{last}, graph_.nodes[last].reads, graph_.nodes[last].writes});
      }
    }
    std::reverse(found.begin(), found.end());
    return found;
  }

 private:
  struct Read {
    Id tensor;
    Bytes bytes;
  };

  /// Some nodes, with what they read from memory.
  struct Closure {
    std::vector<Id> nodes{};
    std::vector<Read> reads{};
  };

  [[nodiscard]] Bytes traffic_of(Id node) const { return work(graph_.nodes[node].listed.op)->bytes[Level::dram]; }
  [[nodiscard]] Bytes written_to(Id value) const {
    return std::min(graph_.tensors[value].size, traffic_of(edges_.writers[value]));
  }

  /// An op may read only a part of a tensor that it lists, such as a table or what it overwrites. So its traffic goes
  /// to its smaller operands first.
  [[nodiscard]] std::vector<Read> reads_of(Id id) const {
    const Graph::Node& node = graph_.nodes[id];
    Bytes left = traffic_of(id);
    for (const Id result : node.writes) left -= graph_.tensors[result].size;
    std::vector<std::pair<double, std::size_t>> keys;
    for (const Id tensor : node.reads) {
      const bool is_overwritten = contains(edges_.overwriters[value_of(graph_, tensor)], id);
      keys.emplace_back(graph_.tensors[tensor].size.value() + (is_overwritten ? 1 : 0), tensor);
    }
    std::vector<Read> reads;
    for (const Id tensor : positions_by_key(std::move(keys))) {
      if (left > Bytes()) reads.push_back({tensor, std::min(graph_.tensors[tensor].size, left)});
      left -= graph_.tensors[tensor].size;
    }
    std::reverse(reads.begin(), reads.end());
    return reads;
  }

  /// Each value counts once, however many of its slices are read.
  [[nodiscard]] Bytes bytes_of(const std::vector<Read>& reads) const {
    std::map<Id, Bytes> by_tensor;
    for (const Read& read : reads) by_tensor[read.tensor] = std::max(by_tensor[read.tensor], read.bytes);
    std::map<Id, Bytes> by_value;
    for (const auto& [tensor, bytes] : by_tensor) by_value[value_of(graph_, tensor)] += bytes;
    Bytes sum;
    for (const auto& [value, bytes] : by_value) sum += std::min(bytes, graph_.tensors[value].size);
    return sum;
  }

  /// Adds a node, and those behind each of its reads for which `is_inner` holds.
  template <class IsInner>
  void extend(Closure& closure, Id node, const IsInner& is_inner) const {
    for (std::vector<Id> open{node}; !open.empty();) {
      const Id id = open.back();
      open.pop_back();
      if (contains(closure.nodes, id)) continue;
      closure.nodes.push_back(id);
      for (const Read& read : reads_of(id)) {
        const Id value = value_of(graph_, read.tensor);
        is_inner(value) ? open.push_back(edges_.writers[value]) : closure.reads.push_back(read);
      }
    }
  }

  /// A sum is kept, and so are a norm's statistics, with which the norm is cheap to repeat.
  [[nodiscard]] bool can_repeat(Id value) const {
    if (is_stored_[value]) return false;
    const Graph::Node& writer = graph_.nodes[edges_.writers[value]];
    const Sort sort = tensors_of(writer.listed.op).sort;
    return writer.writes.front() == value && !collapses_rows(sort) && !is_named(writer, {"dropout", "rand"}) &&
           !scatters(writer) && !reads_elsewhere(graph_, writer);
  }

  /// The reads, and the stores of those that are not yet stored and cannot be repeated.
  [[nodiscard]] Bytes cost_of(const std::vector<Read>& reads) const {
    std::set<Id> newly_stored;
    for (const Read& read : reads) {
      const Id value = value_of(graph_, read.tensor);
      if (!is_stored_[value] && !can_repeat(value)) newly_stored.insert(value);
    }
    Bytes cost = bytes_of(reads);
    for (const Id value : newly_stored) cost += written_to(value);
    return cost;
  }

  /// Each result of an earlier kernel is worked out again, unless storing and loading it moves fewer bytes.
  void repeat_or_store(Closure& kernel) {
    constexpr std::size_t most_repeated = 30;  // Inductor's `realize_opcount_threshold`
    for (std::size_t i = 0; i < kernel.reads.size();) {
      const Id value = value_of(graph_, kernel.reads[i].tensor);
      if (can_repeat(value)) {
        Closure trial = kernel;
        const auto is_it = [&](const Read& read) { return value_of(graph_, read.tensor) == value; };
        trial.reads.erase(std::remove_if(trial.reads.begin(), trial.reads.end(), is_it), trial.reads.end());
        extend(trial, edges_.writers[value], [&](Id source) {
          return can_repeat(source) && trial.nodes.size() < kernel.nodes.size() + most_repeated;
        });
        if (cost_of(trial.reads) <= cost_of(kernel.reads) + written_to(value)) {
          kernel = std::move(trial);
          continue;
        }
      }
      is_stored_[value] = true;
      ++i;
    }
  }

  /// Its statistics are of more than one SM can hold, so a kernel of its own must find them before `written` can be.
  [[nodiscard]] bool needs_first_pass(Id id, Bytes written) const {
    const Graph::Node& node = graph_.nodes[id];
    if (const auto* norm = node.listed.op.get_if<BatchNorm>()) return norm->training;
    const Tensors own = tensors_of(node.listed.op);
    const bool has_long_rows = own.reduced_length() > longest_row_on_chip && !collapses_rows(own.sort);
    return is_named(node, {"group_norm"}) ||
           (has_long_rows && node.pass != Graph::Pass::backward && 4 * written >= own.output);
  }

  [[nodiscard]] CompiledKernel kernel_of(Closure closure, std::vector<Id> writes) const {
    std::sort(closure.nodes.begin(), closure.nodes.end());
    CompiledKernel kernel{std::move(closure.nodes), {}, std::move(writes), no_work(DType::fp32)};
    Bytes traffic = bytes_of(closure.reads);
    for (const Id value : kernel.writes) traffic += written_to(value);
    kernel.work->stream(traffic);
    for (const Id node : kernel.nodes) {
      const Work own = *work(graph_.nodes[node].listed.op);
      for (const Pipe pipe : all<Pipe>()) kernel.work->flops[pipe] += own.flops[pipe];
      if (own.dtype == DType::fp64 && own.total_flops() > Flops()) kernel.work->dtype = own.dtype;
    }
    for (const Read& read : closure.reads) {
      if (!contains(kernel.reads, read.tensor)) kernel.reads.push_back(read.tensor);
    }
    return kernel;
  }

  /// None if later kernels repeat all of the group's work.
  void add_kernels(const std::vector<Id>& members, std::vector<CompiledKernel>& found) {
    const auto is_made_here = [&](Id value) {
      return std::binary_search(members.begin(), members.end(), edges_.writers[value]);
    };
    Closure closure;
    std::vector<Id> writes;
    for (const Id member : members) {
      for (const Id value : graph_.nodes[member].writes) {
        if (!is_stored_[value]) continue;
        writes.push_back(value);
        extend(closure, member, is_made_here);
      }
    }
    if (writes.empty()) return;
    repeat_or_store(closure);
    const std::vector<Id> nodes = closure.nodes;
    Bytes written;
    for (const Id value : writes) written += written_to(value);
    found.push_back(kernel_of(std::move(closure), std::move(writes)));
    for (const Id member : members) {
      if (!needs_first_pass(member, written)) continue;
      Closure statistics;
      extend(statistics, member, [&](Id value) { return contains(nodes, edges_.writers[value]); });
      found.push_back(kernel_of(std::move(statistics), {}));
    }
  }

  const Graph& graph_;
  const Edges<>& edges_;
  StreamGroups<> groups_;
  std::vector<bool> is_stored_;
};

}  // namespace

std::vector<CompiledKernel> compiled_kernels(const Graph& graph) {
  const Edges<> edges(graph);
  return Compiler(graph, edges).kernels();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
