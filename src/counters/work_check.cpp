#include "counters/work_check.hpp"

#include "base/failure.hpp"
#include "counters/methods.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr double least_counted = 0.98;    // of what an op needs, as counters and exports are not exact
constexpr double most_executed = 1.1;     // of the padded products, for the arithmetic around them
constexpr double allowed_rereads = 1.25;  // over the predicted traffic
constexpr Bytes code_traffic = kib(128);
constexpr Bytes other_traffic = mib(1);  // with that of other contexts

/// The size of a forward pass's results, for the ops whose kernels are known to read all else and to write little else.
std::optional<Bytes> result_size(const Op& op) {
  const Tensors t = tensors_of(op);
  const bool is_plain = t.sort == Sort::product || t.sort == Sort::convolution ||
                        (t.sort == Sort::attention && t.scratch == Bytes()) || is_row_wise(t.sort);
  return is_plain && !is_backward(op) ? std::optional(t.results()) : std::nullopt;
}

bool looks_rows_up(const Op& op) {
  return op.get_if<Embedding>() != nullptr || op.get_if<Gather>() != nullptr || op.get_if<Scatter>() != nullptr;
}

std::string ratio_text(double ratio) { return humanise(ratio, Unit::ratio); }
std::string bytes_text(Bytes bytes) { return humanise(bytes.value(), Unit::bytes); }

std::string_view method_text(ConvAlgorithm algorithm) {
  if (algorithm == ConvAlgorithm::winograd) return " Winograd's method";
  if (algorithm == ConvAlgorithm::fft) return " an FFT";
  return algorithm == ConvAlgorithm::im2col ? " an explicit GEMM" : "";
}

/// Each rule rules out the methods that the counts contradict, and gives a verdict if it leaves none.
class WorkCheck {
 public:
  WorkCheck(const Op& op, const Work& work, const Device& device, const Conditions& conditions,
            const Placement& placement, const Prediction& prediction, const KernelTotals& totals)
      : op_(op),
        device_(device),
        conditions_(conditions),
        placement_(placement),
        prediction_(prediction),
        totals_(totals),
        work_(work),
        results_(result_size(op)),
        dram_(totals.counts.bytes[Level::dram]),
        on_tensor_(totals.counts.tensor_flops > Flops()),
        methods_(methods_of(op, work, on_tensor_, conditions.algorithm)) {
    const Bytes cacheable = is_cold() ? results_.value_or(placement.bytes) : placement.bytes;
    const Bytes cache = largest_cache(device);
    found_.may_stay_in_l2 = cache > Bytes() ? std::min(cache, cacheable) : cacheable;
    if (has_counted_products()) found_.padding = executed() / work_.matmul_flops();
  }

  WorkFinding find() && {
    for (const auto rule : {&WorkCheck::wrong_flops, &WorkCheck::wrong_pipe, &WorkCheck::larger_product,
                            &WorkCheck::too_few_bytes, &WorkCheck::too_few_writes, &WorkCheck::too_many_bytes,
                            &WorkCheck::may_be_half_the_size, &WorkCheck::too_little_to_tell}) {
      if ((this->*rule)()) return std::move(found_);
    }
    conclude(Verdict::agrees, "the work matches{}, with {}{} the minimum bytes",
             method_text(methods_.front().algorithm),
             has_counted_products() ? fmt::format("{} the matrix FLOPs and ", ratio_text(found_.padding)) : "",
             ratio_text(*dram_ / std::max(placement_.bytes, Bytes(1))));
    return std::move(found_);
  }

 private:
  template <class... Args>
  bool conclude(Verdict verdict, fmt::format_string<Args...> reason, Args&&... args) {
    found_.verdict = verdict;
    found_.reason = fmt::format(reason, std::forward<Args>(args)...);
    return true;
  }

  [[nodiscard]] bool is_cold() const { return conditions_.cache == Cache::cold; }
  [[nodiscard]] bool has_counted_products() const { return work_.matmul_flops() > Flops() && totals_.has_main_flops; }

  /// On the pipe that multiplies. Libraries run thin products on the vector units.
  [[nodiscard]] Flops executed() const {
    if (on_tensor_) return *totals_.counts.tensor_flops;
    const auto vector = [&](DType dtype) { return totals_.counts.vector_flops[dtype].value_or(Flops()); };
    // Half-precision instructions also move registers in kernels of wider types.
    return work_.dtype == DType::fp64 ? vector(DType::fp64)
                                      : vector(DType::fp32) + (bits(work_.dtype) < 32 ? vector(DType::fp16) : Flops());
  }

  [[nodiscard]] Bytes least_dram() const { return least_counted * placement_.bytes - found_.may_stay_in_l2; }

  [[nodiscard]] Bytes predicted_dram() const { return prediction_.levels[Level::dram].traffic; }

  /// An algorithm that nobody named must show in the traffic, or it would excuse any count. A profiler that clears the
  /// caches before each kernel sees the workspace come back from DRAM, on top of most of the usual rereads.
  [[nodiscard]] bool is_in_evidence(const Method& method) const {
    constexpr double least_of_predicted = 0.7;
    const bool can_tell = dram_ && is_cold() && conditions_.algorithm == ConvAlgorithm::unknown;
    if (!can_tell || method.workspace == Bytes()) return true;
    return *dram_ >= std::max(least_dram() + least_counted * method.workspace, least_of_predicted * predicted_dram());
  }

  /// Only matrix products are compared. No counter sees exp, maxima or conversions.
  bool wrong_flops() {
    if (!has_counted_products()) return false;
    const Method first = methods_.front();
    const Flops flops = executed();
    std::erase_if(methods_, [&](const Method& method) {
      return flops < least_counted * method.least || flops > most_executed * method.most || !is_in_evidence(method);
    });
    if (!methods_.empty()) return false;
    if (flops < first.least)
      return conclude(Verdict::disagrees, "the kernels executed only {} the matrix FLOPs", ratio_text(found_.padding));
    return conclude(Verdict::disagrees, "the kernels executed {} the matrix FLOPs; tile padding explains {} at most",
                    ratio_text(found_.padding), ratio_text(first.most / work_.matmul_flops()));
  }

  /// Padding adds FLOPs but no traffic, so an excess of both is a larger op. A convolution that fits in L2 several
  /// times over has no cause for more traffic at all, unless its channels were padded for the tensor cores.
  bool larger_product() {
    constexpr double more_traffic = 1.3;
    const bool is_convolution = op_.get_if<Conv>() != nullptr;
    if (!has_counted_products() || !dram_ || !is_cold() || !results_ || (is_convolution && on_tensor_)) return false;
    const bool has_exact_traffic = is_convolution && 4 * placement_.bytes < device_.l2.size;
    const Bytes early_writes = std::min(totals_.dram_writes.value_or(Bytes()), found_.may_stay_in_l2);
    std::erase_if(methods_, [&](const Method& method) {
      return (has_exact_traffic || executed() >= 2 * least_counted * method.least) &&
             *dram_ - early_writes > more_traffic * (predicted_dram() + 2 * method.workspace) + code_traffic;
    });
    return methods_.empty() &&
           conclude(
               Verdict::disagrees,
               "the kernels executed {} the matrix FLOPs with {} the predicted traffic, which padding does not explain",
               ratio_text(found_.padding), ratio_text(*dram_ / predicted_dram()));
  }

  /// The same FLOPs take another time at their roof if they ran on another pipe or in another dtype.
  bool wrong_pipe() {
    if (placement_.bound != Bound::compute || !has_counted_products() || work_.sparse) return false;
    const double slower = totals_.compute_time / found_.padding / (work_.matmul_flops() / peak(device_, work_.dtype));
    return (slower < 0.6 || slower > 1.8) &&
           conclude(Verdict::disagrees, "the products ran on the {} units, under {} the modelled roof; check the dtype",
                    on_tensor_ ? "tensor" : "vector", ratio_text(1 / slower));
  }

  /// Every byte passes through L2, whatever it held before.
  bool too_few_bytes() {
    if (dram_ && *dram_ < least_dram()) {
      if (looks_rows_up(op_))
        return conclude(Verdict::inconclusive,
                        "DRAM moved {} of the {} modelled, as it may if rows are looked up more than once",
                        bytes_text(*dram_), bytes_text(placement_.bytes));
      return conclude(Verdict::disagrees, "DRAM moved {} of the {} modelled; L2 can hold back only {}",
                      bytes_text(*dram_), bytes_text(placement_.bytes), bytes_text(found_.may_stay_in_l2));
    }
    const std::optional<Bytes>& l2 = totals_.counts.bytes[Level::l2];
    return results_ && l2 && *l2 < least_counted * placement_.bytes &&
           conclude(Verdict::disagrees, "L2 moved {} of the {} modelled", bytes_text(*l2),
                    bytes_text(placement_.bytes));
  }

  bool too_few_writes() {
    const std::optional<Bytes>& writes = totals_.dram_writes;
    return results_ && writes && *writes < least_counted * *results_ - found_.may_stay_in_l2 &&
           conclude(Verdict::disagrees, "DRAM got {} of the {} of results", bytes_text(*writes), bytes_text(*results_));
  }

  /// Results that reach DRAM early look like a larger op there, but not in the caches. Loads that waste sectors look
  /// like one in the caches, but not in DRAM.
  [[nodiscard]] bool is_larger_at_every_level() const {
    constexpr double larger = 1.5;
    const Per<Level, std::optional<Bytes>>& counted = totals_.counts.bytes;
    if (!is_cold() || !results_ || work_.matmul_flops() > Flops() || (!counted[Level::l1] && !counted[Level::l2]))
      return false;
    const Bytes in_l1 = prediction_.levels[Level::l1].traffic;
    const Bytes in_l2 = (1 + architecture_of(device_).l2_crossing_share) * in_l1;
    return *dram_ > larger * predicted_dram() + code_traffic &&
           (!counted[Level::l1] || *counted[Level::l1] > larger * in_l1) &&
           (!counted[Level::l2] || *counted[Level::l2] > larger * in_l2);
  }

  /// A compute-bound op may read its tiles again as often as it likes, until that changes its bound.
  bool too_many_bytes() {
    if (!dram_) return false;
    Bytes workspace;
    for (const Method& method : methods_) {
      if (is_in_evidence(method)) workspace = std::max(workspace, method.workspace);
    }
    // A workspace is written and read, and is padded as well.
    const Bytes in_one_pass =
        allowed_rereads * (std::max(placement_.bytes, predicted_dram() + found_.may_stay_in_l2) + 3 * workspace) +
        other_traffic;
    found_.explained_dram = (is_backward(op_) ? 2 : 1) * in_one_pass;
    if (placement_.bound != Bound::memory || (*dram_ <= in_one_pass && !is_larger_at_every_level())) return false;
    const bool may_be_two_passes = is_backward(op_) && *dram_ <= found_.explained_dram;
    return conclude(may_be_two_passes ? Verdict::inconclusive : Verdict::disagrees,
                    "DRAM moved {}, which is {} the predicted traffic{}", bytes_text(*dram_),
                    ratio_text(*dram_ / std::max(predicted_dram(), Bytes(1))),
                    may_be_two_passes ? ", as it may if each gradient has its own kernel" : "");
  }

  /// Winograd's method with a little padding does just half of the FLOPs.
  bool may_be_half_the_size() {
    const bool is_guessed =
        conditions_.algorithm == ConvAlgorithm::unknown && methods_.front().algorithm != ConvAlgorithm::unknown;
    return is_guessed && std::abs(2 * found_.padding - 1) < 1 - least_counted &&
           conclude(Verdict::inconclusive,
                    "half of the matrix FLOPs fits{} or an op of half the size; give the algorithm",
                    method_text(methods_.front().algorithm));
  }

  bool too_little_to_tell() {
    const bool lacks_flops = work_.matmul_flops() > Flops() && !totals_.has_main_flops;
    if (!dram_ || lacks_flops) {
      return conclude(Verdict::inconclusive, "{} were not counted",
                      dram_ ? "FLOPs" : (totals_.has_main_flops ? "DRAM bytes" : "bytes and FLOPs"));
    }
    const Bytes seen = placement_.bytes - found_.may_stay_in_l2;
    if (placement_.bound != Bound::memory || seen >= std::max(other_traffic, 0.4 * placement_.bytes)) return false;
    return conclude(Verdict::inconclusive,
                    "too small: as little as {} of its {} may reach DRAM; use several times the L2 size",
                    bytes_text(seen), bytes_text(placement_.bytes));
  }

  const Op& op_;
  const Device& device_;
  const Conditions& conditions_;
  const Placement& placement_;
  const Prediction& prediction_;
  const KernelTotals& totals_;
  const Work& work_;
  std::optional<Bytes> results_;
  std::optional<Bytes> dram_;
  bool on_tensor_;
  std::vector<Method> methods_;
  WorkFinding found_;
};

}  // namespace

WorkFinding check_work(const Op& op, const Work& work, const Device& device, const Conditions& conditions,
                       const Placement& placement, const Prediction& prediction, const KernelTotals& totals) {
  return WorkCheck(op, work, device, conditions, placement, prediction, totals).find();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
