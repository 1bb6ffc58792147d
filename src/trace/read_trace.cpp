#include <algorithm>

#include "failure.hpp"
#include "text/strings.hpp"
#include "trace/call_tree.hpp"
#include "trace/runs.hpp"
#include "trace/scanner.hpp"

namespace roofline::detail {
namespace {

using Node = CallTree::Node;

/// A longer wait is the host doing something else, such as loading data.
constexpr std::int64_t longest_launch_gap_ns = 500'000;
constexpr int ancestors_searched = 16;

/// The kernels of one call of an op, or one kernel that has none.
struct OpCall {
  Node node = CallTree::none;
  const GpuEvent* longest = nullptr;
  std::int64_t time_ns = 0;
  std::int64_t gap_ns = 0;
};

bool is_uncounted_matmul(const TracedOp& op) { return is_plain_matmul(op.name) && op.basis != Basis::modelled; }

class TraceBuilder {
 public:
  explicit TraceBuilder(Events& events) : events_(events), tree_(events) {
    std::ranges::stable_sort(events.on_gpu, {}, [](const GpuEvent& e) { return std::pair(e.device, e.start); });
  }

  Trace build() && {
    walk_the_gpu();
    std::vector<std::size_t> order;
    for (const OpCall& call : calls_) {
      const std::size_t position = position_of(call);
      TracedOp& op = trace_.ops[position];
      ++op.count;
      op.time += from_ns(call.time_ns);
      op.launch_gaps += from_ns(call.gap_ns);
      if (op.basis != Basis::communication) order.push_back(position);  // it runs beside the rest
    }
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
      note_device(event.device);
    }
    trace_.kernel_time = from_ns(kernel_ns);
    if (trace_.kernel_count == 0) note_device(0);
  }

  /// Some traces list one GPU, under another number than their kernels give.
  void note_device(std::int64_t id) {
    if (trace_.kernel_count > 1 || events_.devices.empty()) return;
    trace_.device = events_.devices.contains(id) ? events_.devices[id] : events_.devices.begin()->second;
  }

  void add_copy(const GpuEvent& event) {
    const auto [entry, is_new] = copies_.try_emplace(event.name, trace_.copies.size());
    if (is_new) trace_.copies.push_back({unescaped(events_.texts[event.name]), 0, Bytes()});
    TracedCopy& copy = trace_.copies[entry->second];
    ++copy.count;
    copy.time += from_ns(event.end - event.start);
    copy.bytes = copy.bytes && event.bytes >= 0 ? std::optional(*copy.bytes + Bytes(event.bytes)) : std::nullopt;
  }

  /// A matrix product owns all that runs under it. Otherwise the innermost op does, unless it defers.
  [[nodiscard]] Node owner_of(Node innermost) const {
    Node owner = innermost;
    if (owner != CallTree::none && defers_to_parent(tree_.name_of(owner)) && tree_.parent_of(owner) != CallTree::none)
      owner = tree_.parent_of(owner);
    Node node = owner;
    for (int depth = 0; node != CallTree::none && depth < ancestors_searched; ++depth, node = tree_.parent_of(node)) {
      if (is_plain_matmul(tree_.name_of(node))) owner = node;
    }
    return owner;
  }

  void add_kernel(const GpuEvent& kernel, std::int64_t busy_until) {
    const LaunchEvent* launch = tree_.launch_of(kernel);
    const bool is_graph = launch != nullptr && launch->is_graph;
    const Node node = launch != nullptr && !is_graph ? owner_of(tree_.innermost_around(*launch)) : CallTree::none;
    // A frame that launches kernels of its own, such as a compiled function, may mix collectives with the rest.
    const bool stands_alone = node == CallTree::none ||
                              (is_communication(events_.texts[kernel.name]) && !is_communication(tree_.name_of(node)));
    const std::size_t position =
        stands_alone ? calls_.size() : call_of_node_.try_emplace(node, calls_.size()).first->second;
    if (position == calls_.size()) calls_.push_back({stands_alone ? CallTree::none : node, &kernel});
    OpCall& call = calls_[position];
    call.time_ns = std::min(call.time_ns + (kernel.end - kernel.start), std::numeric_limits<std::int64_t>::max() / 2);
    if (kernel.end - kernel.start > call.longest->end - call.longest->start) call.longest = &kernel;
    const std::int64_t gap = kernel.start - busy_until;
    if (launch != nullptr && !is_graph && launch->end > busy_until && gap > 0 && gap < longest_launch_gap_ns)
      call.gap_ns += gap;
  }

  TracedOp describe(const OpCall& call, const Shape& output) {
    const std::string kernel = unescaped(events_.texts[call.longest->name]);
    const bool has_op = call.node != CallTree::none;
    const Signature signature = has_op ? tree_.signature_of(call.node) : Signature();
    TracedOp traced{has_op ? unescaped(tree_.name_of(call.node)) : kernel, "", kernel,
                    has_op ? Basis::no_shapes : Basis::no_op};
    if (is_communication(traced.name)) {
      traced.basis = Basis::communication;
      traced.op =
          collective_op(events_.texts[signature.collective != 0 ? signature.collective : call.longest->collective]);
      if (traced.op) traced.name = traced.op->kind();
    }
    if (traced.basis != Basis::no_shapes) return traced;

    const Node parent = tree_.parent_of(call.node);
    TorchOp op{{traced.name, tree_.arguments_of(call.node)}, kernel, output};
    if (parent != CallTree::none && needs_parent(op.name)) op.parent_arguments = tree_.arguments_of(parent);
    if (const std::optional<MappedOp> mapped = map_torch_op(op)) {
      traced.basis = mapped->is_estimate ? Basis::estimated : Basis::modelled;
      traced.op = mapped->op;
      traced.inferred = mapped->inferred;
      traced.has_aligned_rows = mapped->has_aligned_rows;
      traced.shapes = describe_tensors(op.arguments);
    }
    return traced;
  }

  std::size_t position_of(const OpCall& call) {
    Signature own{.collective = call.longest->collective};
    Signature parents;
    Shape output;
    if (call.node != CallTree::none) {
      own = tree_.signature_of(call.node);
      const std::string& name = tree_.name_of(call.node);
      if (needs_parent(name) && tree_.parent_of(call.node) != CallTree::none)
        parents = tree_.signature_of(tree_.parent_of(call.node));
      if (needs_output(name, tree_.arguments_of(call.node))) output = tree_.output_of_convolution(call.node);
    }
    const auto [known, is_new] = by_signature_.try_emplace({own, parents, call.longest->name, output});
    if (!is_new) return known->second;
    TracedOp traced = describe(call, output);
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

  Events& events_;
  CallTree tree_;
  Trace trace_;
  std::vector<OpCall> calls_;
  std::unordered_map<Node, std::size_t> call_of_node_;
  std::map<TextPool::Id, std::size_t> copies_;
  std::map<std::tuple<Signature, Signature, TextPool::Id, Shape>, std::size_t> by_signature_;
  std::map<std::string, std::size_t> by_identity_;
};

void point_out_gaps(const Trace& trace, const Events& events, const Warn& warn) {
  if (trace.kernel_count == 0) {
    tell(warn, "{}: the trace has no kernels; {}", trace.file,
         events.has_counter_ranges ? "it was recorded in counter mode, whose ranges have no real times"
                                   : "record it with ProfilerActivity.CUDA");
  } else if (events.ops.empty()) {
    tell(warn,
         "{}: the trace has no ops, so only times are given; record it with ProfilerActivity.CPU too, and "
         "record_shapes=True",
         trace.file);
  } else if (std::ranges::all_of(events.ops, [](const OpEvent& op) { return op.signature.dims == 0; })) {
    tell(warn,
         "{}: the trace has no shapes, so only times are given; record it with "
         "torch.profiler.profile(record_shapes=True)",
         trace.file);
  } else if (std::ranges::any_of(trace.ops, is_uncounted_matmul)) {
    tell(warn, "{}: some matrix products have no shapes, so gemm_flops lacks them", trace.file);
  }
  const auto is_graph = [](const LaunchEvent& launch) { return launch.is_graph; };
  if (std::ranges::any_of(events.launches, is_graph)) {
    tell(warn,
         "{}: kernels in CUDA graphs have no op, so only their times are given; to place them, record a run without "
         "graphs",
         trace.file);
  }
}

std::vector<Input> traces_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = canonical(entry.path().filename().string());
    if (!name.starts_with('.') && (name.ends_with(".json") || name.ends_with(".json.gz")))
      files.push_back(entry.path());
  }
  if (files.empty())
    refuse("{}: {}", folder.string(), error ? error.message() : "the folder has no .json or .json.gz file");
  std::sort(files.begin(), files.end());
  return {files.begin(), files.end()};
}

}  // namespace

}  // namespace roofline::detail

namespace roofline {

Result<Trace> read_trace(const Input& input, const TraceReadOptions& options) {
  return detail::as_result([&] {
    detail::Events events = detail::read_events(input, options);
    Trace trace = detail::TraceBuilder(events).build();
    trace.file = input.path.string();
    detail::point_out_gaps(trace, events, options.warn);
    return trace;
  });
}

Result<std::vector<Trace>> read_traces(const std::vector<Input>& inputs, const TraceReadOptions& options) {
  return detail::as_result([&] {
    std::vector<Trace> traces;
    for (const Input& input : inputs) {
      std::error_code ignored;
      const bool is_folder = input.stream == nullptr && is_directory(input.path, ignored);
      for (const Input& file : is_folder ? detail::traces_in(input.path) : std::vector{input})
        traces.push_back(detail::unwrap(read_trace(file, options)));
    }
    std::ranges::stable_sort(traces, {}, [](const Trace& trace) { return trace.rank.value_or(0); });
    return traces;
  });
}

}  // namespace roofline
