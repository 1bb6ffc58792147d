#include "trace/opening.hpp"

#include "base/failure.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A loss outside the kernels.
struct Gain {
  Seconds time;
  std::string_view bottleneck;  ///< of which it is a part
  std::string_view subject;
  std::string_view effect;
  bool is_one_gap = false;
};

class Opening {
 public:
  Opening(const Trace& trace, const RunVerdict& verdict, const Diagnosis& diagnosis)
      : trace_(trace), verdict_(verdict), diagnosis_(diagnosis) {
    for (const Finding& f : diagnosis.findings) recoverable_ += f.recoverable.value_or(Seconds());
    for (const ReportedHint& h : diagnosis.hints) {
      if (!h.hint.ops.empty() && !h.hint.latency_ratio) best_hint_ = std::max(best_hint_, h.hint.time_saved());
    }
  }

  [[nodiscard]] std::string text() const {
    const Gain gain = largest_gain();
    const bool is_largest_part = gain.bottleneck == verdict_.bottleneck;
    // Where most kernels were not judged, a small loss elsewhere may well be less than theirs.
    const Seconds least = (are_most_judged() ? least_loss_share : 0.1) * verdict_.span();
    const bool is_outside_kernels = verdict_.bottleneck == "host" || verdict_.bottleneck == "communication";
    if (!is_outside_kernels && gain.time <= std::max({least, recoverable_, best_hint_}))
      return largest_part() + left_out();
    const bool holds_back = is_largest_part || gain.time > 0.25 * verdict_.span();
    return fmt::format(
        "{} {}: {} for {}{}.{}{}{}", gain.subject,
        holds_back ? "is the bottleneck" : "causes the largest avoidable loss", gain.effect, share(gain.time),
        gain.is_one_gap ? ", mostly in one gap" : "",
        is_hidden_by_graphs(verdict_, diagnosis_) ? "" : " Removing that wait would save at most that much.",
        is_largest_part ? "" : " " + the_rest(), left_out());
  }

 private:
  [[nodiscard]] Seconds spent(Spent part) const { return verdict_.recurring(part); }
  [[nodiscard]] bool are_most_judged() const { return diagnosis_.judged_time > 0.5 * spent(Spent::compute); }

  [[nodiscard]] std::string share(Seconds time) const {
    return fmt::format("{} of the time ({})", humanise(time / verdict_.span(), Unit::share), time_text(time));
  }

  [[nodiscard]] Gain largest_gain() const {
    const bool is_one_gap = verdict_.host_waits_in_one_gap();
    const bool are_copies_few = spent(Spent::copies) < spent(Spent::compute);  // or else they are the GPU's own work
    const std::array<Gain, 4> gains{
        {{verdict_.loader_wait, "host", "The data loader", "the GPU waits for its next batch", is_one_gap},
         {verdict_.other_host_wait(), "host", "The host", "the GPU waits for its next launch", is_one_gap},
         {spent(Spent::exposed_communication), "communication", "Communication",
          "collectives are not overlapped with compute"},
         {are_copies_few ? verdict_.hideable_copies(trace_) : Seconds(), "", "Copying",
          "copies to and from the host are not overlapped with compute"}}};
    return std::ranges::max(gains, {}, &Gain::time);
  }

  [[nodiscard]] std::string idleness() const {
    return fmt::format("GPU is idle for {}, {}.", share(spent(Spent::other_idle)),
                       verdict_.has_launches
                           ? "with its next work already queued, so kernels may be missing from the trace"
                           : "and the host's calls are not in the trace");
  }

  [[nodiscard]] std::string the_rest() const {
    if (verdict_.bottleneck == "unknown") return "The " + idleness();
    if (verdict_.bottleneck == "host")
      return fmt::format("In all, the GPU waits for the host for {}.", share(spent(Spent::host_wait)));
    return fmt::format("The kernels compute for {}.", share(spent(Spent::compute)));
  }

  [[nodiscard]] std::string largest_part() const {
    if (verdict_.bottleneck == "unknown") return "The trace does not show the bottleneck: the " + idleness();
    if (spent(Spent::copies) > spent(Spent::compute))
      return fmt::format("Memory copies are the bottleneck: they take {}.", share(spent(Spent::copies)));
    const std::string text = "The kernels are the bottleneck: they run for " + share(spent(Spent::compute));
    if (!diagnosis_.roof_share || is_hidden_by_graphs(verdict_, diagnosis_)) return text + ".";
    if (best_hint_ > recoverable_)
      return fmt::format("{}, and the best hint below would save {}.", text, time_text(best_hint_));
    return fmt::format("{}, and {} would be saved if {} ran as predicted.", text, time_text(recoverable_),
                       are_most_judged() ? "each" : "the few with a known formula");
  }

  [[nodiscard]] std::string left_out() const {
    std::vector<std::string> parts;
    if (verdict_.start_wait > Seconds()) {
      parts.push_back(fmt::format("one collective of {}, which {}", time_text(verdict_.start_wait),
                                  verdict_.is_start_wait_first
                                      ? "probably waited for the other ranks to start recording"
                                      : "waited far longer than any other"));
    }
    if (verdict_.lone_gap > Seconds()) parts.push_back(fmt::format("one idle gap of {}", time_text(verdict_.lone_gap)));
    return parts.empty() ? "" : fmt::format(" The percentages exclude {}.", fmt::join(parts, ", and "));
  }

  const Trace& trace_;
  const RunVerdict& verdict_;
  const Diagnosis& diagnosis_;
  Seconds recoverable_;
  Seconds best_hint_;
};

}  // namespace

std::string opening_of(const Trace& trace, const RunVerdict& verdict, const Diagnosis& diagnosis) {
  if (trace.kernel_count == 0) return "The trace has no kernel timings, so there is no verdict.";
  if (verdict.span() <= Seconds()) return "The file has no timeline, so it cannot show the bottleneck.";
  return Opening(trace, verdict, diagnosis).text();
}

bool is_hidden_by_graphs(const RunVerdict& verdict, const Diagnosis& diagnosis) {
  return verdict.graphs_without_ops > diagnosis.judged_time;
}

std::string advice_on_graphs(const Trace& trace, const RunVerdict& verdict) {
  if (verdict.graphs_without_ops <= 0.05 * trace.kernel_time) return "";
  return fmt::format(
      "{} of the kernel time is in CUDA graph replays, which record no ops or shapes. To supply those, run "
      "torch.profiler.profile(record_shapes=True) around the graphs' warm-up and capture, or around one step "
      "without graphs, and pass that trace with --shapes-from.",
      humanise(verdict.graphs_without_ops / trace.kernel_time, Unit::share));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
