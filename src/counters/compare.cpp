#include "counters/compare.hpp"

#include <roofline/predict/rowwise.hpp>

#include "base/failure.hpp"
#include "counters/work_check.hpp"
#include "schema/condition_fields.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr double near_ridge = 1.25;      // the longer of the two times over the shorter
constexpr double near_rated_roof = 0.6;  // a profiler's lowered clock alone takes a fifth
constexpr double near_measured_bandwidth = 0.85;

/// Once the work is known to match, says whether the kernels bear out the op's bound, and how near they come to it.
class BoundCheck {
 public:
  BoundCheck(const Device& device, const Work& work, const KernelTotals& totals, const WorkFinding& found,
             Comparison& comparison)
      : work_(work), found_(found), c_(comparison), dram_(totals.counts.bytes[Level::dram]) {
    const Placement& model = c_.placement;
    // As `place()` would: without tile padding. No counter sees exp, so its time is the model's.
    compute_ = std::max(totals.compute_time / std::max(found.padding, 1.0), model.pipe_time[Pipe::sfu]);
    const Bytes dram = dram_.value_or(Bytes());
    const Bandwidth rate = bandwidth(device, Level::dram);
    const Seconds seen = std::max({dram / rate, model.level_time[Level::l2], model.level_time[Level::l1]});
    const Bytes still_in_l2 = std::clamp(model.bytes - dram, Bytes(), found.may_stay_in_l2);
    memory_ = std::max(seen, std::min((dram + still_in_l2) / rate, model.level_time[Level::dram]));

    if (dram_ && totals.has_main_flops) c_.bound = compute_ >= memory_ ? Bound::compute : Bound::memory;
    const bool knows_roof = is_memory_bound() ? dram_.has_value() : totals.has_main_flops;
    if (!knows_roof || !(totals.counts.time > Seconds())) return;
    roof_share_ = (is_memory_bound() ? seen : compute_) / *totals.counts.time;
    c_.near_roof = roof_share_ >= near_rated_roof && c_.bandwidth_share.value_or(1) >= near_measured_bandwidth;
  }

  void conclude() {
    c_.verdict = found_.verdict;
    c_.reason = found_.reason;
    if (found_.verdict != Verdict::agrees) return;
    if (c_.bound && c_.bound != c_.placement.bound) return explain_other_bound();
    // Arithmetic that falls short of its roof still holds a kernel back. Memory that is half idle does not.
    const bool shows_bound = c_.near_roof.value_or(c_.bound.has_value());
    if (is_memory_bound() && !shows_bound) c_.verdict = Verdict::inconclusive;
    c_.reason += "; " + distance_from_roof();
  }

 private:
  [[nodiscard]] bool is_memory_bound() const { return c_.placement.bound == Bound::memory; }

  [[nodiscard]] std::string distance_from_roof() const {
    if (!c_.near_roof) return "its time was not counted";
    const bool by_measurement = c_.bandwidth_share && roof_share_ >= near_rated_roof;
    return fmt::format("the kernel is {} its {} roof, at {}{}{}",
                       *c_.near_roof    ? "near"
                       : by_measurement ? "short of"
                                        : "far from",
                       to_string(c_.placement.bound),
                       humanise(by_measurement ? *c_.bandwidth_share : roof_share_, Unit::share),
                       by_measurement ? " of the measured bandwidth" : "",
                       c_.verdict == Verdict::agrees ? "" : ", so something else holds it back");
  }

  /// Why the counters may show another bound though nothing is wrong; empty if they may not.
  [[nodiscard]] std::string_view excuse() const {
    if (std::max(compute_, memory_) <= near_ridge * std::min(compute_, memory_))
      return "it is close to the ridge point";
    if (c_.bound == Bound::compute) return emulated_flops(work_) > Flops() ? "exp takes many instructions in fp64" : "";
    return *dram_ <= found_.explained_dram ? "rereads or a workspace add to its traffic" : "";
  }

  void explain_other_bound() {
    const std::string_view why = excuse();
    const std::string bounds = fmt::format("modelled as {}-bound but counted as {}-bound",
                                           to_string(c_.placement.bound), to_string(*c_.bound));
    c_.verdict = why.empty() ? Verdict::disagrees : Verdict::inconclusive;
    c_.reason = why.empty() ? bounds : fmt::format("{}; it is {}, as {}", c_.reason, bounds, why);
    if (why.empty()) c_.work_verdict = Verdict::disagrees;
  }

  const Work& work_;
  const WorkFinding& found_;
  Comparison& c_;
  std::optional<Bytes> dram_;
  Seconds compute_;
  Seconds memory_;
  double roof_share_ = 0;  ///< of the roof that the model names
};

/// Where the kernels' names agree on one.
ConvAlgorithm named_algorithm(const std::vector<KernelCounters>& kernels) {
  ConvAlgorithm found = ConvAlgorithm::unknown;
  for (const KernelCounters& kernel : kernels) {
    const ConvAlgorithm named = algorithm_of(kernel.name);
    if (named == ConvAlgorithm::unknown) continue;
    if (found != ConvAlgorithm::unknown && found != named) return ConvAlgorithm::unknown;
    found = named;
  }
  return found;
}

}  // namespace

Comparison compare_under(const Device& device, const Op& op, const std::vector<KernelCounters>& kernels,
                         Conditions conditions, Bandwidth measured_bandwidth) {
  const KernelTotals totals = totals_of(device, kernels);
  conditions.timing = Timing::kernel;
  conditions.measured = totals.counts.time;
  if (conditions.algorithm == ConvAlgorithm::unknown) conditions.algorithm = named_algorithm(kernels);

  Comparison c;
  c.placement = unwrap(place(device, op, conditions));
  c.prediction = unwrap(predict(device, op, conditions));
  c.counted = totals.counts;
  c.flops = total_flops(c.counted);
  const std::optional<Bytes>& dram = c.counted.bytes[Level::dram];
  if (totals.has_main_flops && dram > Bytes()) c.intensity = *c.flops / *dram;
  if (c.placement.bound == Bound::none || c.placement.bound == Bound::link) {
    c.reason = "counters cannot test an empty op or a collective";
    return c;
  }
  if (c.placement.bound == Bound::memory && conditions.cache == Cache::cold && c.placement.achieved &&
      is_known(measured_bandwidth)) {
    c.bandwidth_share = c.placement.achieved->bandwidth / measured_bandwidth;
  }
  const Work needed = unwrap(work(op));
  const WorkFinding found = check_work(op, needed, device, conditions, c.placement, c.prediction, totals);
  c.work_verdict = found.verdict;
  BoundCheck(device, needed, totals, found, c).conclude();
  return c;
}

}  // namespace detail

Result<Comparison> compare(const Device& device, const Op& op, const std::vector<KernelCounters>& kernels, Cache cache,
                           Bandwidth measured_bandwidth) {
  return detail::as_result(
      [&] { return detail::compare_under(device, op, kernels, {.cache = cache}, measured_bandwidth); });
}

ROOFLINE_END_NAMESPACE
