#pragma once

// One rank's step under data parallelism. ZeRO's stages are those of arXiv:1910.02054.

#include <roofline/graph/buckets.hpp>
#include <roofline/graph/update.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY class DataParallelStep {
 public:
  /// The step has no update of ours.
  DataParallelStep(Graph step, const DataParallel& options)
      : graph_(std::move(step)),
        options_(options),
        edges_(graph_),
        is_weight_(graph_.tensors.size()),
        launches_(graph_.nodes.size() + 1) {
    for (Id id = 0; id < is_weight_.size(); ++id) is_weight_[id] = is_trained(graph_.tensors[id]);
    if (options.zero == 3) find_frozen_weights();
  }

  /// An op of the caller's that reads a gradient cannot be given a shard of it.
  [[nodiscard]] std::optional<Error> error() const {
    for (const Graph::Tensor& weight : graph_.tensors) {
      if (!is_trained(weight)) continue;
      const Id writer = edges_.writers[*weight.gradient];
      if (writer == no_id) return fail(ErrorCode::bad_input, "no op writes the gradient of ", quoted_name(weight.name));
      if (graph_.nodes[writer].stream == Graph::Stream::communication && !graph_.nodes[writer].forward)
        return node_error(graph_, writer, "it already reduces the gradient of " + quoted_name(weight.name));
      const std::vector<Id>& readers = edges_.readers[*weight.gradient];
      if (options_.zero > 0 && !readers.empty())
        return node_error(graph_, readers.front(), "it reads a gradient that ZeRO shards; add it afterwards");
    }
    return {};
  }

  Graph finished() && {
    if (options_.zero == 3) gather_for_each_pass();
    if (options_.zero == 1 || options_.zero == 2) gather_updated_weights();
    reduce_gradients();
    if (options_.zero == 3) shard_weights();
    Splice<> all(graph_.nodes.size());
    for (Id node = 0; node < launches_.size(); ++node) {
      for (Graph::Node& launch : launches_[node]) all.add(std::move(launch));
      if (node < graph_.nodes.size()) all.add(std::move(graph_.nodes[node]), node);
    }
    return std::move(all).into(std::move(graph_)).graph;
  }

 private:
  /// DDP keeps its first bucket small, so that communication starts early.
  static constexpr Bytes first_bucket = mib(1);

  [[nodiscard]] Bytes shard_of(Bytes size) const { return size / real(options_.ranks); }

  void find_frozen_weights() {
    for (const Graph::Node& node : graph_.nodes) {
      for (const Graph::Node& part : parts_of(node)) {
        if (part.pass != Graph::Pass::forward) continue;
        const Ports ports = ports_of_listed(part.listed);
        const Binder<> binder(graph_, part, ports);
        for (std::size_t read = 0; read < part.reads.size(); ++read) {
          const Binding& binding = binder.bindings[read];
          const Id value = value_of(graph_, part.reads[read]);
          if (binding.end > 0 && ports.operands[binding.first].supply == Supply::parameter &&
              graph_.tensors[value].resident)
            is_weight_[value] = true;
        }
      }
    }
  }

  template <class Collective>
  [[nodiscard]] Graph::Node collective(const Bucket& bucket, const char* what, Graph::Pass pass) const {
    const Collective op{options_.ranks, nearest_integer(bucket.size.value()), bucket.dtype};
    Graph::Node node{{op, what + graph_.tensors[bucket.weights.front()].name}};
    if (bucket.weights.size() > 1) node.listed.name += " and " + std::to_string(bucket.weights.size() - 1) + " more";
    node.pass = pass;
    node.stream = Graph::Stream::communication;
    node.device = bucket.device;
    return node;
  }

  /// Adds each weight at its first reader in the forward pass, or else in the other passes.
  void add_first_uses(BucketFiller<>& filler, bool in_forward_pass) const {
    std::vector<bool> is_added(is_weight_.size());
    for (Id id = 0; id < graph_.nodes.size(); ++id) {
      const Graph::Node& node = graph_.nodes[id];
      if ((node.pass == Graph::Pass::forward) != in_forward_pass) continue;
      for (const Id tensor : node.reads) {
        const Id value = value_of(graph_, tensor);
        if (!is_weight_[value] || is_added[value]) continue;
        is_added[value] = true;
        filler.add(value, graph_.tensors[value], id, node.device);
      }
    }
    filler.close_all();
  }

  /// Each rank has updated its own shard. The others' shards are gathered as the next step starts, beside its forward
  /// pass, as Megatron-LM does.
  void gather_updated_weights() {
    BucketFiller<> filler(options_.bucket, options_.bucket);
    add_first_uses(filler, true);
    for (const Bucket& bucket : filler.buckets) {
      Graph::Node node = collective<AllGather>(bucket, "gather ", Graph::Pass::update);
      node.reads = bucket.weights;
      for (const Id weight : bucket.weights) {
        const Id gathered =
            declare(graph_, tensor_like(graph_.tensors[weight], graph_.tensors[weight].name + ", gathered"));
        node.writes.push_back(graph_.in_place(gathered, weight));
      }
      launches_.front().push_back(std::move(node));
    }
  }

  /// A gather is launched as early as it can be while those that are waiting for their first use hold no more than the
  /// largest bucket. So at least the next one runs beside each bucket's ops.
  void gather_for_each_pass() {
    BucketFiller<> filler(options_.bucket, options_.bucket);
    add_first_uses(filler, true);
    const std::size_t forward_buckets = filler.buckets.size();
    add_first_uses(filler, false);
    std::vector<Id> for_forward(is_weight_.size(), no_id);
    std::vector<Id> for_backward = for_forward;
    std::size_t oldest_waiting = 0;
    Bytes waiting;
    for (std::size_t i = 0; i < filler.buckets.size(); ++i) {
      const Bucket& bucket = filler.buckets[i];
      for (waiting += bucket.size; waiting > filler.largest && oldest_waiting < i; ++oldest_waiting)
        waiting -= filler.buckets[oldest_waiting].size;
      const bool is_forward = i < forward_buckets;
      Graph::Node node =
          collective<AllGather>(bucket, "gather ", is_forward ? Graph::Pass::forward : Graph::Pass::backward);
      node.reads = bucket.weights;
      for (const Id weight : bucket.weights) {
        Graph::Tensor gathered = tensor_like(graph_.tensors[weight], graph_.tensors[weight].name + ", gathered");
        gathered.copy_of = for_forward[weight] != no_id ? for_forward[weight] : weight;
        (is_forward ? for_forward : for_backward)[weight] =
            node.writes.emplace_back(declare(graph_, std::move(gathered)));
      }
      const Id position = oldest_waiting == 0 ? 0 : filler.buckets[oldest_waiting - 1].first_node;
      launches_[std::min(position, bucket.first_node)].push_back(std::move(node));
    }
    ViewCopier<> views(graph_);
    for (Graph::Node& node : graph_.nodes) {
      const std::vector<Id>& gathered = node.pass == Graph::Pass::forward ? for_forward : for_backward;
      change_reads(node, [&](Id tensor) {
        const Id copy = gathered[value_of(graph_, tensor)];
        return copy == no_id ? tensor : views.seen_in(tensor, copy);
      });
    }
  }

  void shard_weights() {
    for (Id id = 0; id < is_weight_.size(); ++id) {
      Graph::Tensor& tensor = graph_.tensors[id];
      if (!is_weight_[edges_.storages[id]]) continue;
      tensor.size = shard_of(tensor.size);
      tensor.padding = shard_of(tensor.padding);
      tensor.shape.clear();
    }
  }

  /// Up to stage 1 the sums are written over the gradients. From stage 2 on, only the rank's shard is kept.
  Graph::Node reduction_of(const Bucket& bucket) {
    const Graph::Pass pass = options_.zero < 2 ? Graph::Pass::update : Graph::Pass::backward;
    const char* const what = "reduce the gradient of ";
    Graph::Node node =
        options_.zero == 0 ? collective<AllReduce>(bucket, what, pass) : collective<ReduceScatter>(bucket, what, pass);
    for (const Id weight : bucket.weights) {
      const Id local = *graph_.tensors[weight].gradient;
      Graph::Tensor sum = tensor_like(graph_.tensors[local], graph_.tensors[local].name + ", reduced");
      if (options_.zero > 0) {
        sum.size = shard_of(sum.size);
        sum.padding = shard_of(sum.padding);
        sum.shape.clear();
      }
      const Id reduced = declare(graph_, std::move(sum));
      if (options_.zero < 2) graph_.in_place(reduced, local);
      node.reads.push_back(local);
      node.writes.push_back(reduced);
      graph_.tensors[weight].gradient = reduced;
      for (const Id reader : edges_.readers[local]) {
        if (reader > bucket.last_node) read_instead(graph_.nodes[reader], local, reduced);
      }
    }
    return node;
  }

  void read_instead(Graph::Node& node, Id value, Id copy) {
    ViewCopier<> views(graph_);
    const auto moved = [&](Id tensor) {
      return value_of(graph_, tensor) == value ? views.seen_in(tensor, copy) : tensor;
    };
    change_reads(node, moved);
    for (const Id result : node.writes) {
      if (is_in_place(graph_.tensors[result])) graph_.in_place(result, moved(*graph_.tensors[result].base));
    }
  }

  /// Whole gradients can be freed only once their reduction has ended, which the compute stream then waits for. The
  /// reduction's last result is a token for that, without any size.
  void free_gradients(const Graph::Node& reduction, Id position) {
    Graph::Node wait = marker("wait to " + reduction.listed.name, Graph::Pass::backward, reduction.device);
    wait.reads = reduction.reads;
    wait.reads.push_back(reduction.writes.back());
    launches_[position].push_back(std::move(wait));
  }

  /// Each bucket is launched once its last gradient is ready. Those in flight hold no more than the largest does.
  void reduce_gradients() {
    std::vector<std::pair<double, Id>> ready;
    for (Id id = 0; id < is_weight_.size(); ++id) {
      if (is_trained(graph_.tensors[id]))
        ready.emplace_back(static_cast<double>(edges_.writers[*graph_.tensors[id].gradient]), id);
    }
    BucketFiller<> filler(options_.zero == 0 ? std::min(first_bucket, options_.bucket) : options_.bucket,
                          options_.bucket);
    for (const Id weight : positions_by_key(std::move(ready))) {
      const Id gradient = *graph_.tensors[weight].gradient;
      filler.add(weight, graph_.tensors[gradient], edges_.writers[gradient],
                 graph_.nodes[edges_.writers[gradient]].device);
    }
    std::vector<std::pair<double, Id>> closed;
    closed.reserve(filler.buckets.size());
    for (const Bucket& bucket : filler.buckets)
      closed.emplace_back(static_cast<double>(bucket.last_node), closed.size());

    std::vector<std::pair<Graph::Node, Bytes>> launched;
    std::size_t freed = 0;
    Bytes in_flight;
    Id position = 0;
    for (const Id index : positions_by_key(std::move(closed))) {
      const Bucket& bucket = filler.buckets[index];
      Graph::Node node = reduction_of(bucket);
      position = bucket.last_node + 1;
      if (options_.zero >= 2) {
        for (in_flight += bucket.size; in_flight > filler.largest && freed < launched.size(); ++freed) {
          free_gradients(launched[freed].first, position);
          in_flight -= launched[freed].second;
        }
        node.writes.push_back(graph_.input(node.listed.name, Bytes()));
        launched.emplace_back(node, bucket.size);
      }
      launches_[position].push_back(std::move(node));
    }
    for (; freed < launched.size(); ++freed) free_gradients(launched[freed].first, graph_.nodes.size());
  }

  Graph graph_;
  DataParallel options_;
  Edges<> edges_;  ///< of the given step
  std::vector<bool> is_weight_;
  std::vector<std::vector<Graph::Node>> launches_;  ///< what goes in front of each given node, and after the last
};

/// The update is made anew, as it follows the gradients' shards.
ROOFLINE_LAZY Result<Graph> add_data_parallelism(const Graph& step, const DataParallel& options) {
  if (!in_range(options.ranks, 1)) return fail(ErrorCode::bad_input, "ranks must be at least 1, not ", options.ranks);
  if (options.zero < 0 || options.zero > 3) return fail(ErrorCode::bad_input, "zero must be 0, 1, 2 or 3");
  if (!is_amount(options.bucket.value())) return fail(ErrorCode::bad_input, "bucket", amount_range);
  if (const std::optional<Error> error = training_error(step)) return *error;
  Graph graph = step;
  if (options.ranks == 1) return graph;
  const std::optional<WeightUpdate> update = remove_updates(graph);
  DataParallelStep<> parallel(std::move(graph), options);
  if (const std::optional<Error> error = parallel.error()) return *error;
  graph = std::move(parallel).finished();
  if (update) append_updates(graph, *update);
  if (const std::optional<Error> error = graph_error(graph)) return *error;
  return graph;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
