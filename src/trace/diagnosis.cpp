#include "trace/diagnosis.hpp"

#include <numeric>
#include <roofline/hints/rules.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "torch/call_reader.hpp"
#include "trace/op_labels.hpp"
#include "trace/runs.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t most_trace_hints = 100;

/// Examines the ops that ran on one device.
class TraceDiagnoser {
 public:
  TraceDiagnoser(const Trace& trace, const Device& device, const ReportOptions& options, std::vector<Finding>& findings)
      : trace_(trace), device_(device), options_{{options.wiring, options.calibration}}, findings_(findings) {
    options_.keep_intermediates = std::ranges::any_of(
        trace.ops, [](const TracedOp& op) { return op.name.find("backward") != std::string::npos; });
  }

  std::vector<Hint> examine() && {
    for (std::size_t i = 0; i < findings_.size(); ++i) {
      if (is_own(i)) examine_op(i);
    }
    for (const TracedRun& run : trace_.runs) {
      if (std::ranges::all_of(run.ops, [&](std::size_t op) { return is_own(op); }))
        run.attention ? examine_attention(run) : run.pattern.empty() ? examine_chain(run) : examine_pattern(run);
    }
    examine_layouts();
    examine_gaps();
    for (Finding& finding : findings_) name_plain_cause(finding);
    hints_ = merged(hints_);
    leave_fusions_to_the_compiler();
    std::erase_if(hints_, [&](const Hint& hint) { return hint.time_saved() < least_hint_share * trace_.kernel_time; });
    rank(hints_);
    hints_.resize(std::min(hints_.size(), most_trace_hints));
    return std::move(hints_);
  }

 private:
  [[nodiscard]] bool is_own(std::size_t op) const { return findings_[op].device == &device_; }
  [[nodiscard]] Seconds mean_time(std::size_t op) const { return trace_.ops[op].time / trace_.ops[op].count; }

  [[nodiscard]] bool is_elementwise(std::size_t i) const {
    const TracedOp& traced = trace_.ops[i];
    if (traced.op->get_if<Custom>() != nullptr) return !mentions(traced.name, {"pool", "norm", "loss", "sum"});
    return is_pointwise(tensors_of(*traced.op).sort);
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
    Seconds after = measured * (hint.time_after / hint.time_before);
    if (is_fusion(hint.kind)) after = std::max(after, longest);
    hint.time_before = measured;
    hint.time_after = after;
    if (!set_range(hint, {measured, measured, measured},
                   hint.kind == HintKind::fuse_epilogue ? after - longest : after))
      return;
    hint.ops = ops;
    hint.replacement = {};
    hints_.push_back(std::move(hint));
  }

  void blame(std::size_t op, Cause cause) {
    if (findings_[op].cause == Cause::none) findings_[op].cause = cause;
  }

  /// A kernel with no work takes from 1 to 6 us, by the host, the clocks and the profiler of each run. This is the
  /// median of the ops that take at most twice as long as the shortest; 0 if none is short enough to show it.
  [[nodiscard]] Seconds time_of_shortest_kernels() const {
    std::vector<Seconds> times;
    for (std::size_t i = 0; i < trace_.ops.size(); ++i) {
      const TracedOp& op = trace_.ops[i];
      if (!is_own(i) || op.basis == Basis::communication || mean_time(i) < us(0.5)) continue;  // old traces round to 0
      if (mean_time(i) > (op.op ? us(20) : us(8))) continue;
      const bool has_little_work =
          !op.op || (work(*op.op)->matmul_flops() == Flops() &&
                     work(*op.op)->bytes[Level::dram] / bandwidth(device_, Level::dram) < 0.2 * mean_time(i));
      if (has_little_work) times.push_back(mean_time(i));
    }
    if (times.empty()) return {};
    std::ranges::sort(times);
    const auto count = std::ranges::upper_bound(times, 2 * times.front()) - times.begin();
    return times[static_cast<std::size_t>(count - 1) / 2];
  }

  /// The shortest kernels scatter by a factor of two, and the range takes that in.
  [[nodiscard]] Prediction with_own_fixed_cost(Prediction p) const {
    if (p.time == Seconds() || p.limiter == Limiter::link) return p;
    const Seconds added = std::max(fixed_cost_ - p.launch, Seconds());
    p.launch += added;
    p.time += added;
    p.high = std::max(p.high + added, 2 * fixed_cost_);
    return p;
  }

  void examine_op(std::size_t i) {
    Finding& finding = findings_[i];
    const TracedOp& traced = *finding.traced;
    if (!traced.op) return;
    const Result<Placement> placement =
        place_op(device_, options_.predict.wiring, *traced.op, Conditions{.measured = mean_time(i)});
    if (!placement) {
      finding.refusal = placement.error().message.view();
      return blame(i, Cause::not_placed);
    }
    finding.placement = *placement;
    finding.prediction = with_own_fixed_cost(
        *predict_op(device_, options_.predict.wiring, *traced.op, traced.conditions, options_.predict.calibration));
    if (!traced.lacks.empty()) return;
    // An estimate lacks the arithmetic, which only Triton's pointwise and reduction kernels hardly have.
    const bool is_only_bytes = traced.name.starts_with("triton_poi") || traced.name.starts_with("triton_red") ||
                               traced.name.starts_with("triton_per");
    if (traced.basis == Basis::modelled || is_only_bytes)
      finding.recoverable = std::max(traced.time - traced.count * finding.prediction.time, Seconds());
    if (finding.beats_roof()) return explain_speed(i);
    if (traced.basis == Basis::modelled && !is_streaming(traced)) examine_product(i);
  }

  void explain_speed(std::size_t i) {
    Finding& finding = findings_[i];
    const Result<Placement> warm = place(device_, *finding.traced->op, {.cache = Cache::warm});
    const bool is_warm = warm && warm->floor <= mean_time(i);
    if (finding.traced->basis == Basis::modelled) return blame(i, is_warm ? Cause::warm_cache : Cause::beats_roof);
    if (!is_warm) finding = {finding.traced, finding.device};  // its listed tensors are no measure of its work
    blame(i, Cause::moves_less);
  }

  /// Only a library that was timed on such a case is offered, and only if its whole range is faster.
  void compare_libraries(std::size_t i) {
    const TracedOp& traced = trace_.ops[i];
    const Prediction& own = findings_[i].prediction;
    if (traced.conditions.library == KernelLibrary::usual) return;
    Hint best{HintKind::change_library};
    best.time_before = best.time_after = own.time;
    best.calibrated = own.calibrated;
    for (const KernelLibrary library : all<KernelLibrary>()) {
      Conditions other = traced.conditions;
      other.library = library;
      const Prediction p =
          *predict_op(device_, options_.predict.wiring, *traced.op, other, options_.predict.calibration);
      if (library == KernelLibrary::usual || !p.calibrated || p.high >= std::min(own.time, mean_time(i)) ||
          p.time >= best.time_after)
        continue;
      best.time_after = p.time;
      best.change = fmt::format("use {} in place of {}", to_string(library), to_string(traced.conditions.library));
    }
    if (best.change.empty() || mean_time(i) < own.low) return;
    best.reason = "it is predicted to be faster for this case on this architecture";
    attach(best, {i}, traced.count);
    if (mean_time(i) <= own.high) blame(i, Cause::slow_library);
  }

  void examine_product(std::size_t i) {
    const TracedOp& traced = trace_.ops[i];
    if (traced.op->get_if<Attention>() != nullptr || traced.op->get_if<Moe>() != nullptr) compare_libraries(i);
    const std::vector<ListedOp> alone{{*traced.op, {}, 1, traced.conditions}};
    const PricedList list(device_, alone, options_);
    std::vector<Hint> changes = changes_to_a_call(list, 0, traced.has_aligned_rows);
    std::ranges::reverse(changes);  // the type is the first cause to name
    for (const Hint& hint : changes) {
      attach(hint, {i}, traced.count);
      if (hint.kind == HintKind::pad)
        findings_[i].lost_to_alignment = traced.time * (hint.time_saved() / hint.time_before);
      blame(i, hint.kind == HintKind::pad ? Cause::misaligned : Cause::fp32);
    }
  }

  void examine_attention(const TracedRun& run) {
    Attention op = *run.attention;
    const bool is_wide = bits(op.dtype) > 16;
    const std::vector<ListedOp> alone{{op}};
    const PricedList list(device_, alone, options_);
    if (!list.cost(alone)) return;
    for (const std::size_t i : run.ops) {
      if (!findings_[i].beats_roof()) findings_[i].cause = Cause::unfused_attention;
    }
    if (std::optional<Hint> hint = fuse_attention(list, 0)) {
      if (is_wide) hint->reason += "; most fused kernels need 16 bits";
      attach(*hint, run.ops, run.count);
    }
  }

  /// One kernel would read and write the last op's tensor once.
  void examine_pattern(const TracedRun& run) {
    const TracedOp& last = trace_.ops[run.ops.back()];
    const bool is_norm = run.pattern == "RMSNorm";
    for (const std::size_t i : run.ops) blame(i, is_norm ? Cause::unfused_norm : Cause::unfused_rope);
    if (last.basis != Basis::modelled) return;
    const Bytes result = tensors_of(*last.op).output;
    const Op fused = streaming(result > Bytes() ? 2 * result.value() : work(*last.op)->bytes[Level::dram].value());
    const Result<Prediction> after =
        predict_op(device_, options_.predict.wiring, fused, {}, options_.predict.calibration);
    Hint hint{HintKind::fuse, {}, std::string(run.pattern)};
    for (const std::size_t i : run.ops) hint.time_before += mean_time(i);
    if (!after || after->time >= hint.time_before) return;
    hint.time_after = after->time;
    hint.calibrated = after->calibrated;
    attach(hint, run.ops, run.count);
  }

  void examine_chain(const TracedRun& run) {
    std::vector<ListedOp> list;
    for (const std::size_t i : run.ops) {
      if (!findings_[i].placement) return;
      list.push_back({*trace_.ops[i].op});
    }
    for (std::size_t i = 1; i < run.ops.size(); ++i) {
      if (!is_elementwise(run.ops[i - 1]) || !is_elementwise(run.ops[i])) continue;
      for (const std::size_t op : {run.ops[i - 1], run.ops[i]}) blame(op, Cause::chain);
    }
    for (Hint& hint : fusions(PricedList(device_, list, options_), Chains::traced)) {
      std::vector<std::size_t> ops;
      std::vector<std::string_view> names;
      for (const std::size_t position : hint.ops) {
        ops.push_back(run.ops[position]);
        names.push_back(short_name(trace_.ops[ops.back()].name));
      }
      // Many functions are counted as `mul`, and one that follows a GEMM often belongs to another branch.
      if (hint.kind == HintKind::fuse_epilogue && list[1].op.kind() == "mul") continue;
      if (hint.kind == HintKind::fuse) hint.change = fmt::format("{}", fmt::join(names, " + "));
      attach(hint, ops, run.count);
    }
  }

  /// Until now each fusion's `change` only names it.
  void leave_fusions_to_the_compiler() {
    rank(hints_);
    std::vector<std::string> names;
    for (const Hint& hint : hints_) {
      if (hint.kind == HintKind::fuse) names.push_back(hint.change);
    }
    for (Hint& hint : hints_) {
      if (hint.kind != HintKind::fuse) continue;
      hint.change = compile_advice(names);
      hint.reason = "a guess from the order of the ops: the tensors between them need not be read back";
      hint.is_guess = true;
    }
    hints_ = merged(hints_);
  }

  /// A trace without strides does not show the layout.
  void examine_layouts() {
    std::vector<ListedOp> list;
    std::vector<std::size_t> positions;
    for (std::size_t i = 0; i < trace_.ops.size(); ++i) {
      const TracedOp& traced = trace_.ops[i];
      if (!is_own(i) || !findings_[i].placement || traced.conditions.layout != OperandLayout::channels_first) continue;
      list.emplace_back(ListedOp{*traced.op, {}, traced.count, traced.conditions}).conditions.measured = mean_time(i);
      positions.push_back(i);
    }
    std::optional<Hint> hint = put_channels_last(PricedList(device_, list, options_));
    if (!hint) return;
    for (std::size_t& op : hint->ops) op = positions[op];
    hint->replacement = {};
    hints_.push_back(std::move(*hint));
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
    for (const Finding& f : findings_) {
      if (f.device == &device_) hint.time_after -= std::max(f.traced->launch_gaps - f.traced->count * left, Seconds());
    }
    hint.calibrated = false;
    set_range_below_saving(hint);
    hints_.push_back(hint);
  }

  static void name_plain_cause(Finding& finding) {
    if (finding.cause != Cause::none || !finding.placement) return;
    if (finding.traced->launch_gaps > finding.traced->time) {
      finding.cause = Cause::launch_gaps;
    } else if (finding.recoverable && finding.traced->time > finding.traced->count * finding.prediction.high) {
      finding.cause = Cause::slow;
    }
  }

  const Trace& trace_;
  const Device& device_;
  HintOptions options_;
  std::vector<Finding>& findings_;
  std::vector<Hint> hints_;
  Seconds fixed_cost_ = time_of_shortest_kernels();
};

/// An op that beats its roof would make up for slow ones, so it counts only if there are no others.
void sum_roof_share(Diagnosis& diagnosis) {
  for (const bool takes_all : {false, true}) {
    Seconds floors;
    for (const Finding& f : diagnosis.findings) {
      if (f.traced->basis != Basis::modelled || !f.placement || !f.traced->lacks.empty() ||
          (!takes_all && f.cause == Cause::beats_roof))
        continue;
      floors += f.traced->count * f.placement->floor;
      diagnosis.judged_time += f.traced->time;
    }
    if (diagnosis.judged_time == Seconds()) continue;
    diagnosis.roof_share = floors / diagnosis.judged_time;
    return;
  }
}

}  // namespace

Entry Finding::entry() const {
  Entry entry{traced->name, traced->count, traced->conditions, device};
  entry.conditions.measured = traced->time / traced->count;
  if (traced->op && (placement || cause != Cause::moves_less))
    entry.set_op(*traced->op, traced->basis != Basis::estimated);
  return placement ? entry.set_results(*placement, prediction) : entry;
}

Seconds time_of(const Trace& trace, Basis basis) {
  return std::accumulate(trace.ops.begin(), trace.ops.end(), Seconds(),
                         [&](Seconds sum, const TracedOp& op) { return op.basis == basis ? sum + op.time : sum; });
}

Seconds launch_gaps_of(const Trace& trace) {
  return std::accumulate(trace.ops.begin(), trace.ops.end(), Seconds(),
                         [](Seconds sum, const TracedOp& op) { return sum + op.launch_gaps; });
}

Diagnosis diagnose(const Trace& trace, const TracedDevices& devices, const ReportOptions& options) {
  std::vector<Finding> findings;
  findings.reserve(trace.ops.size());
  for (const TracedOp& op : trace.ops) {
    findings.push_back({&op, devices.of(op.device)});
    if (op.lacks.empty()) continue;
    findings.back().cause = Cause::not_placed;
    findings.back().refusal = "the trace lacks " + op.lacks;
  }
  std::vector<ReportedHint> found;
  for (const Device* device : devices.known()) {
    for (Hint& hint : TraceDiagnoser(trace, *device, options, findings).examine())
      found.push_back({std::string(device->id.view()), std::move(hint), ""});
  }

  std::ranges::sort(findings, [](const Finding& a, const Finding& b) {
    const auto rank = [](const Finding& f) {
      return std::tuple(-std::max(f.recoverable.value_or(Seconds()), f.lost_to_alignment).value(),
                        -f.traced->time.value(), f.traced);
    };
    return rank(a) < rank(b);
  });
  std::vector<std::size_t> places(findings.size());
  for (std::size_t i = 0; i < findings.size(); ++i)
    places[static_cast<std::size_t>(findings[i].traced - trace.ops.data())] = i;
  Diagnosis diagnosis{std::move(findings), {}, {}, {}};
  const auto name_at = [&](std::size_t i) {
    return std::string(Text<40>(short_name(diagnosis.findings[i].traced->name)).view());
  };
  sum_roof_share(diagnosis);

  for (ReportedHint& each : found) {
    std::vector<std::size_t> ops;
    for (const std::size_t i : each.hint.ops) {
      if (std::ranges::count(ops, places[i]) == 0) ops.push_back(places[i]);
    }
    each.hint.ops = ops;
    if (each.hint.kind != HintKind::fuse) each.subject = names_of(ops, name_at);
  }
  diagnosis.hints = std::move(found);
  return diagnosis;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
