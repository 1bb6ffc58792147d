#include "trace/diagnosis.hpp"

#include <numeric>

#include "failure.hpp"
#include "text/strings.hpp"
#include "trace/runs.hpp"

namespace roofline::detail {
namespace {

constexpr std::size_t most_trace_hints = 100;
constexpr double least_hint_share = 0.002;  // of the kernel time

class Doctor {
 public:
  Doctor(const Trace& trace, const Device& device, const ReportOptions& options, std::vector<Finding>& findings)
      : trace_(trace), device_(device), options_{{options.wiring, options.calibration}}, findings_(findings) {
    options_.keep_intermediates = std::ranges::any_of(
        trace.ops, [](const TracedOp& op) { return op.name.find("backward") != std::string::npos; });
  }

  std::vector<Hint> examine() && {
    for (std::size_t i = 0; i < findings_.size(); ++i) examine_op(i);
    for (const TracedRun& run : trace_.runs) run.attention ? examine_attention(run) : examine_chain(run);
    examine_gaps();
    for (Finding& finding : findings_) name_plain_cause(finding);
    hints_ = merged(hints_);
    std::erase_if(hints_, [&](const Hint& hint) { return hint.time_saved() < least_hint_share * trace_.kernel_time; });
    rank(hints_);
    hints_.resize(std::min(hints_.size(), most_trace_hints));
    return std::move(hints_);
  }

 private:
  [[nodiscard]] Seconds mean_time(std::size_t op) const { return trace_.ops[op].time / trace_.ops[op].count; }

  [[nodiscard]] bool is_pointwise(std::size_t i) const {
    const Op& op = *trace_.ops[i].op;
    const std::optional<Stream> stream = stream_of(op);
    return stream ? stream->row == 0
                  : op.kind() == "custom" && !mentions(trace_.ops[i].name, {"pool", "norm", "loss", "sum"});
  }

  /// The saving is the predicted share of the time that these calls really took. A fused kernel still
  /// takes as long as the longest of them.
  void attach(Hint hint, const std::vector<std::size_t>& ops, double count) {
    Seconds measured;
    Seconds longest;
    for (const std::size_t op : ops) {
      measured += count * mean_time(op);
      longest = std::max(longest, count * mean_time(op));
    }
    hint.time_after = measured * (hint.time_after / hint.time_before);
    if (hint.kind == HintKind::fuse || hint.kind == HintKind::fuse_epilogue)
      hint.time_after = std::max(hint.time_after, longest);
    hint.time_before = measured;
    hint.ops = ops;
    hint.replacement = {};
    hints_.push_back(std::move(hint));
  }

  void blame(std::size_t op, std::string_view cause) {
    if (findings_[op].cause.empty()) findings_[op].cause = cause;
  }

  void examine_op(std::size_t i) {
    Finding& finding = findings_[i];
    const TracedOp& traced = finding.traced;
    if (!traced.op) return;
    const Result<Placement> placement =
        place_op(device_, options_.predict.wiring, *traced.op, Conditions{.measured = mean_time(i)});
    if (!placement) return blame(i, placement.error().message);
    finding.placement = *placement;
    finding.prediction = *predict_op(device_, options_.predict.wiring, *traced.op, {}, options_.predict.calibration);
    // An estimate lacks the arithmetic, which only Triton's pointwise and reduction kernels hardly have.
    const bool is_only_bytes = traced.name.starts_with("triton_poi") || traced.name.starts_with("triton_red") ||
                               traced.name.starts_with("triton_per");
    if (traced.basis == Basis::modelled || is_only_bytes)
      finding.recoverable = std::max(traced.time - traced.count * finding.prediction.time, Seconds());
    if (finding.beats_roof() && traced.basis != Basis::modelled) return blame(i, "it moves less than its listed sizes");
    if (finding.beats_roof()) {
      const Result<Placement> warm = place(device_, *traced.op, {.cache = Cache::warm});
      return blame(
          i, warm && warm->floor <= mean_time(i) ? "beats the DRAM roof: its operands may be in L2" : beats_its_roof);
    }
    if (traced.basis != Basis::modelled || is_streaming(traced)) return;

    const std::vector<ListedOp> alone{{*traced.op}};
    const Adviser adviser(device_, alone, options_);
    if (const auto hint = lower_precision(adviser, 0); hint && placement->bound == Bound::compute) {
      attach(*hint, {i}, traced.count);
      blame(i, "fp32 where tensor cores would do");
    }
    if (const auto hint = pad_to_align(adviser, 0); hint && !traced.has_aligned_rows) {
      attach(*hint, {i}, traced.count);
      blame(i, "misaligned GEMM");
    }
  }

  void examine_attention(const TracedRun& run) {
    Attention op = *run.attention;
    const bool is_wide = bits(op.dtype) > 16;
    const std::vector<ListedOp> alone{{op}};
    const Adviser adviser(device_, alone, options_);
    if (!adviser.cost(alone)) return;
    for (const std::size_t i : run.ops) {
      if (!findings_[i].beats_roof()) findings_[i].cause = "unfused attention";
    }
    if (std::optional<Hint> hint = fuse_attention(adviser, 0)) {
      if (is_wide) hint->reason += "; most fused kernels need 16 bits";
      attach(*hint, run.ops, run.count);
    }
  }

  void examine_chain(const TracedRun& run) {
    std::vector<ListedOp> list;
    for (const std::size_t i : run.ops) {
      if (!findings_[i].placement) return;
      list.push_back({*trace_.ops[i].op});
    }
    for (std::size_t i = 1; i < run.ops.size(); ++i) {
      if (!is_pointwise(run.ops[i - 1]) || !is_pointwise(run.ops[i])) continue;
      for (const std::size_t op : {run.ops[i - 1], run.ops[i]}) blame(op, "chain of elementwise ops");
    }
    for (Hint& hint : fusions(Adviser(device_, list, options_))) {
      std::vector<std::size_t> ops;
      std::vector<std::string_view> names;
      for (const std::size_t position : hint.ops) {
        ops.push_back(run.ops[position]);
        names.push_back(short_name(trace_.ops[ops.back()].name));
      }
      // Many functions are counted as `mul`, and one that follows a GEMM often belongs to another branch.
      if (hint.kind == HintKind::fuse_epilogue && list[1].op.kind() == "mul") continue;
      if (hint.kind == HintKind::fuse) hint.change = fmt::format("fuse {} into one kernel", fmt::join(names, " + "));
      attach(hint, ops, run.count);
    }
  }

  /// The gaps are measured, and what a graph leaves of each is predicted.
  void examine_gaps() {
    const Seconds gaps = launch_gaps_of(trace_);
    const auto launch = [&](Timing timing) {
      return predict(device_, Copy{1, 1, DType::fp32}, {timing}, options_.predict.calibration);
    };
    if (gaps <= 0.05 * trace_.span || !launch(Timing::graph)) return;
    const Seconds left = std::max(launch(Timing::graph)->time - launch(Timing::kernel)->time, Seconds());
    Hint hint{HintKind::cuda_graph,
              {},
              "capture the step in a CUDA graph, or compile it",
              "the GPU waits for the host to launch its kernels"};
    hint.time_before = hint.time_after = trace_.span;
    for (const TracedOp& op : trace_.ops) hint.time_after -= std::max(op.launch_gaps - op.count * left, Seconds());
    hint.calibrated = false;
    hints_.push_back(hint);
  }

  static void name_plain_cause(Finding& finding) {
    if (!finding.cause.empty() || !finding.placement) return;
    if (finding.traced.launch_gaps > finding.traced.time) {
      finding.cause = "launch gaps";
    } else if (finding.recoverable && finding.traced.time > finding.traced.count * finding.prediction.high) {
      finding.cause = "slower than predicted";
    }
  }

  const Trace& trace_;
  const Device& device_;
  HintOptions options_;
  std::vector<Finding>& findings_;
  std::vector<Hint> hints_;
};

/// An op that beats its roof would make up for slow ones, so it counts only if there are no others.
void sum_roof_share(Diagnosis& diagnosis) {
  for (const bool takes_all : {false, true}) {
    Seconds floors;
    for (const Finding& f : diagnosis.findings) {
      if (f.traced.basis != Basis::modelled || !f.placement || (!takes_all && f.cause == beats_its_roof)) continue;
      floors += f.traced.count * f.placement->floor;
      diagnosis.judged_time += f.traced.time;
    }
    if (diagnosis.judged_time == Seconds()) continue;
    diagnosis.roof_share = floors / diagnosis.judged_time;
    return;
  }
}

template <class T>
void add_known(std::optional<T>& sum, const std::optional<T>& more) {
  sum = sum && more ? std::optional(*sum + *more) : std::nullopt;
}

void add_ops(Trace& sum, const Trace& rank, std::map<std::string, std::size_t>& positions) {
  std::vector<std::size_t> moved;
  for (const TracedOp& op : rank.ops) {
    const auto [entry, is_new] = positions.try_emplace(identity_of(op), sum.ops.size());
    moved.push_back(entry->second);
    if (is_new) {
      sum.ops.push_back(op);
      continue;
    }
    TracedOp& joint = sum.ops[entry->second];
    joint.count += op.count;
    joint.time += op.time;
    joint.launch_gaps += op.launch_gaps;
  }
  for (TracedRun run : rank.runs) {
    for (std::size_t& op : run.ops) op = moved.at(op);
    sum.runs.push_back(std::move(run));
  }
}

}  // namespace

Trace summed(const std::vector<Trace>& ranks) {
  if (ranks.size() == 1) return ranks.front();
  Trace sum{.device = ranks.front().device, .gemm_flops = Flops(), .gemm_time = Seconds()};
  std::map<std::string, std::size_t> positions;
  for (const Trace& rank : ranks) {
    add_ops(sum, rank, positions);
    for (const TracedCopy& copy : rank.copies) {
      const auto found = std::ranges::find(sum.copies, copy.name, &TracedCopy::name);
      TracedCopy& joint =
          found != sum.copies.end() ? *found : sum.copies.emplace_back(TracedCopy{copy.name, 0, Bytes()});
      joint.count += copy.count;
      joint.time += copy.time;
      add_known(joint.bytes, copy.bytes);
    }
    sum.kernel_count += rank.kernel_count;
    sum.kernel_time += rank.kernel_time;
    sum.span += rank.span;
    sum.idle += rank.idle;
    add_known(sum.gemm_flops, rank.gemm_flops);
    add_known(sum.gemm_time, rank.gemm_time);
  }
  return sum;
}

std::string_view short_name(std::string_view name) {
  for (const std::string_view prefix : {"aten::", "void ", "at::native::"})
    name.remove_prefix(name.starts_with(prefix) ? prefix.size() : 0);
  return name;
}

std::string label_of(const TracedOp& op) {
  const bool is_collective_with_sizes = op.basis == Basis::communication && op.op;
  return fmt::format("{} {}", Text<40>(short_name(op.name)).view(),
                     Text<40>(is_collective_with_sizes ? describe_shape(*op.op) : op.shapes).view());
}

bool needs_arithmetic(std::string_view key) { return key.ends_with("flops") || key.ends_with("intensity"); }

Seconds time_of(const Trace& trace, Basis basis) {
  return std::accumulate(trace.ops.begin(), trace.ops.end(), Seconds(),
                         [&](Seconds sum, const TracedOp& op) { return op.basis == basis ? sum + op.time : sum; });
}

Seconds launch_gaps_of(const Trace& trace) {
  return std::accumulate(trace.ops.begin(), trace.ops.end(), Seconds(),
                         [](Seconds sum, const TracedOp& op) { return sum + op.launch_gaps; });
}

Diagnosis diagnose(const Trace& trace, const std::optional<Device>& device, const ReportOptions& options) {
  std::vector<Finding> findings;
  for (const TracedOp& op : trace.ops) findings.push_back({op});
  const std::vector<Hint> found = device ? Doctor(trace, *device, options, findings).examine() : std::vector<Hint>();

  std::vector<std::size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::pair(findings[i].recoverable.value_or(Seconds()).value(), findings[i].traced.time.value());
  });
  Diagnosis diagnosis;
  std::vector<std::size_t> places(order.size());
  std::vector<ListedOp> names;
  for (const std::size_t i : order) {
    places[i] = diagnosis.findings.size();
    const Finding& finding = diagnosis.findings.emplace_back(std::move(findings[i]));
    names.push_back({.name = std::string(Text<40>(short_name(finding.traced.name)).view())});
  }
  sum_roof_share(diagnosis);

  for (Hint hint : found) {
    std::vector<std::size_t> ops;
    for (const std::size_t i : hint.ops) {
      if (std::ranges::count(ops, places[i]) == 0) ops.push_back(places[i]);
    }
    hint.ops = ops;
    diagnosis.hints.push_back({std::string(device->id.view()), hint, names_of(names, ops)});
  }
  return diagnosis;
}

}  // namespace roofline::detail
