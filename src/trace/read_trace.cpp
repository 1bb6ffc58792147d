#include "trace/read_trace.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "trace/graph_ops.hpp"
#include "trace/kernel_names.hpp"
#include "trace/runs.hpp"
#include "trace/scanner.hpp"
#include "trace/timeline.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Node = CallTree::Node;

/// A longer wait is the host doing something else, such as loading data.
constexpr std::int64_t longest_launch_gap_ns = 500'000;

/// The kernels of one call of an op, or one kernel that has none.
struct OpCall {
  const HostOp* op = nullptr;
  const GpuEvent* longest = nullptr;
  std::int64_t time_ns = 0;
  std::int64_t gap_ns = 0;
};

bool is_uncounted_matmul(const TracedOp& op) { return is_plain_matmul(op.name) && op.basis != Basis::modelled; }

class TraceBuilder {
 public:
  TraceBuilder(const Events& events, CallTree& tree, GraphOps graph_ops)
      : events_(events), tree_(tree), graph_ops_(std::move(graph_ops)), timelines_(events, tree) {}

  Trace build() && {
    const auto first_kernel = std::ranges::find_if(events_.on_gpu, &GpuEvent::is_kernel);
    trace_.device = events_.device_numbered(first_kernel != events_.on_gpu.end() ? first_kernel->device : 0);
    for (Timeline& gpu : timelines_.list) gpu.device = other_kind(gpu.gpu);
    walk_the_gpu();
    std::vector<std::size_t> order;
    for (const OpCall& call : calls_) {
      const std::size_t position = position_of(call);
      TracedOp& op = trace_.ops[position];
      ++op.count;
      op.time += from_ns(call.time_ns);
      op.launch_gaps += from_ns(call.gap_ns);
      add_to_step(call, position);
      if (op.basis != Basis::communication) order.push_back(position);  // collectives run on another stream
    }
    add_totals();
    trace_.timelines = std::move(timelines_.list);
    trace_.kernel_count += events_.untimed_kernels;
    trace_.runs = find_runs(trace_.ops, order);
    sum_gemms();
    trace_.rank = events_.rank;
    return std::move(trace_);
  }

 private:
  void walk_the_gpu() {
    std::int64_t kernel_ns = 0;
    const GpuEvent* last_to_end = nullptr;
    for (const GpuEvent& event : events_.on_gpu) {
      if (last_to_end != nullptr && last_to_end->device != event.device) last_to_end = nullptr;
      const std::int64_t busy_until = last_to_end != nullptr ? last_to_end->end : event.start;
      trace_.span += from_ns(std::max<std::int64_t>(event.end - busy_until, 0));
      trace_.idle += from_ns(std::max<std::int64_t>(event.start - busy_until, 0));
      if (last_to_end == nullptr || event.end > busy_until) last_to_end = &event;
      if (!event.is_kernel) {
        add_copy(event);
        continue;
      }
      add_kernel(event, busy_until);
      ++trace_.kernel_count;
      kernel_ns = std::min(kernel_ns + (event.end - event.start), std::numeric_limits<std::int64_t>::max() / 2);
    }
    trace_.kernel_time = from_ns(kernel_ns);
  }

  void add_totals() {
    for (const KernelTotal& total : events_.totals) {
      const GpuEvent kernel{.name = total.name};
      TracedOp& op = trace_.ops[position_of({nullptr, &kernel})];
      op.count += total.count;
      op.time += total.time;
      trace_.kernel_count += total.count;
      trace_.kernel_time += total.time;
    }
  }

  void add_to_step(const OpCall& call, std::size_t position) {
    TracedStep* step = timelines_.step_of(*call.longest);
    if (step == nullptr) return;
    const TracedOp& op = trace_.ops[position];
    while (classes_.size() <= position) classes_.push_back(class_of(trace_.ops[classes_.size()]));
    if (!is_product(classes_[position])) return;
    const bool is_counted = op.basis == Basis::modelled && op.lacks.empty();
    (is_counted ? step->counted_products : step->uncounted_products) += from_ns(call.time_ns);
    if (is_counted) step->matmul_flops[work(*op.op)->dtype] += work(*op.op)->matmul_flops();
  }

  /// Nothing if the GPU is of the trace's own kind.
  [[nodiscard]] std::optional<TracedDevice> other_kind(std::int64_t gpu) const {
    const auto found = events_.devices.find(gpu);
    const bool is_other = found != events_.devices.end() && kind_name(found->second) != kind_name(trace_.device);
    return is_other ? std::optional(found->second) : std::nullopt;
  }

  void add_copy(const GpuEvent& event) {
    const std::optional<TracedDevice>& device = timelines_.of(event).device;
    const auto [entry, is_new] = copies_.try_emplace({event.name, kind_name(device)}, trace_.copies.size());
    if (is_new) trace_.copies.push_back({unescaped(events_.texts[event.name]), 0, Bytes(), {}, device});
    TracedCopy& copy = trace_.copies[entry->second];
    ++copy.count;
    copy.time += duration_of(event);
    copy.bytes = copy.bytes && event.bytes >= 0 ? std::optional(*copy.bytes + Bytes(event.bytes)) : std::nullopt;
  }

  /// The op, and a number that the kernels of one call of it share.
  std::pair<const HostOp*, std::size_t> owner_of(const GpuEvent& kernel, const LaunchEvent* launch) {
    if (launch == nullptr) return {};
    if (!launch->is_graph) {
      const Node node = tree_.owner_of(*launch);
      return {tree_.op_of(node).get(), node};
    }
    const auto found = graph_ops_.find(&kernel);
    if (found == graph_ops_.end()) return {};
    return {found->second.op.get(), events_.ops.size() + found->second.call};
  }

  void add_kernel(const GpuEvent& kernel, std::int64_t busy_until) {
    const LaunchEvent* launch = tree_.launch_of(kernel);
    const bool is_graph = launch != nullptr && launch->is_graph;
    const auto [op, number] = owner_of(kernel, launch);
    const bool is_collective = timelines_.is_collective(kernel);
    if (is_graph && op == nullptr && !is_collective) timelines_.of(kernel).graphs_without_ops += duration_of(kernel);
    // A frame that launches kernels of its own, such as a compiled function, may mix collectives with the rest.
    const bool stands_alone = op == nullptr || (is_collective && !is_communication(op->name));
    const std::size_t position =
        stands_alone ? calls_.size() : call_positions_.try_emplace(number, calls_.size()).first->second;
    if (position == calls_.size()) calls_.push_back({stands_alone ? nullptr : op, &kernel});
    OpCall& call = calls_[position];
    call.time_ns = std::min(call.time_ns + (kernel.end - kernel.start), std::numeric_limits<std::int64_t>::max() / 2);
    if (kernel.end - kernel.start > call.longest->end - call.longest->start) call.longest = &kernel;
    const std::int64_t gap = kernel.start - busy_until;
    const bool is_launched_late = launch != nullptr && !is_graph && launch->end > busy_until;
    if (is_launched_late && gap > 0 && gap < longest_launch_gap_ns && !timelines_.after_loader.contains(&kernel))
      call.gap_ns += gap;
  }

  std::size_t position_of(const OpCall& call) {
    const GpuEvent& kernel = *call.longest;
    const auto [known, is_new] = by_signature_.try_emplace({call.op, kernel.name, kernel.collective, kernel.device});
    if (!is_new) return known->second;
    TracedOp traced = traced_op(call.op, unescaped(events_.texts[kernel.name]), events_.collectives[kernel.collective]);
    traced.device = other_kind(kernel.device);
    const auto [same, is_first] = by_identity_.try_emplace(identity_of(traced), trace_.ops.size());
    if (is_first) trace_.ops.push_back(std::move(traced));
    return known->second = same->second;
  }

  void sum_gemms() {
    if (std::ranges::all_of(trace_.ops, [](const TracedOp& op) { return op.shapes.empty(); })) return;
    trace_.gemm_flops = Flops();
    trace_.gemm_time = Seconds();
    for (const TracedOp& op : trace_.ops) {
      if (!is_plain_matmul(op.name)) continue;
      if (op.op) *trace_.gemm_flops += op.count * work(*op.op)->matmul_flops();
      *trace_.gemm_time += op.time;
    }
    if (trace_.gemm_flops == Flops() && std::ranges::any_of(trace_.ops, is_uncounted_matmul)) trace_.gemm_flops.reset();
  }

  const Events& events_;
  CallTree& tree_;
  GraphOps graph_ops_;
  Timelines timelines_;
  std::vector<KernelClass> classes_;  ///< of the ops so far
  Trace trace_;
  std::vector<OpCall> calls_;
  std::unordered_map<std::size_t, std::size_t> call_positions_;
  std::map<std::pair<TextPool::Id, std::string>, std::size_t> copies_;
  std::map<std::tuple<const HostOp*, TextPool::Id, std::uint32_t, std::int32_t>, std::size_t> by_signature_;
  std::map<std::string, std::size_t> by_identity_;
};

bool has_shapes(const Events& events) {
  return std::ranges::any_of(events.ops, [](const OpEvent& op) { return op.signature.dims != 0; });
}

void point_out_gaps(const Trace& trace, const Events& events, const Warn& warn) {
  Seconds without_ops;
  for (const Timeline& gpu : trace.timelines) without_ops += gpu.graphs_without_ops;
  if (trace.kernel_count == 0) {
    emit_warning(warn, "{}: the trace has no kernels; {}", trace.file,
                 events.has_counter_ranges ? "it was recorded in counter mode, whose ranges have no real times"
                                           : events.how_to_record_kernels);
  } else if (!has_shapes(events) && !trace.gemm_time && without_ops < 0.9 * trace.kernel_time) {
    emit_warning(warn, "{}: the trace has no {}, so only times are given; {}", trace.file,
                 events.ops.empty() ? "ops" : "shapes", events.how_to_record_shapes);
  } else if (std::ranges::any_of(trace.ops, is_uncounted_matmul)) {
    emit_warning(warn, "{}: some matrix products have no shapes, so gemm_flops lacks them", trace.file);
  }
  if (std::ranges::count(trace.copies, whole_graph, &TracedCopy::name) > 0) {
    emit_warning(warn, "{}: the kernels inside its CUDA graphs are missing; record it with --cuda-graph-trace=node",
                 trace.file);
  } else if (without_ops > 0.02 * trace.kernel_time) {
    emit_warning(warn,
                 "{}: {:.0f}% of the kernel time is in CUDA graph replays, which record no ops; pass their capture "
                 "with --shapes-from",
                 trace.file, 100 * (without_ops / trace.kernel_time));
  }
}

}  // namespace

Recordings read_recordings(const std::vector<Input>& files, const TraceReadOptions& options) {
  Recordings recordings;
  for (const Input& input : files) {
    Events events = read_events(input, options);
    CallTree tree(events);
    const std::string file = input.path.string();
    if (!has_shapes(events)) refuse("{}: has no shapes to give; {}", file, events.how_to_record_shapes);
    if (recordings.emplace_back(file, events, tree, true).sequences.empty())
      refuse("{}: has no launches of kernels to match; {}", file, events.how_to_record_kernels);
  }
  return recordings;
}

Trace read_one_trace(const Input& input, const Recordings& shapes_from, const TraceReadOptions& options) {
  const std::string file = input.path.string();
  Events events = read_events(input, options);
  CallTree tree(events);
  mend_timestamps(events, tree, file, options.warn);
  Trace trace = TraceBuilder(events, tree, ops_of_graphs(events, tree, shapes_from, file, options.warn)).build();
  trace.file = file;
  point_out_gaps(trace, events, options.warn);
  return trace;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
