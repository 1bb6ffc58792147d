#pragma once

#include <roofline/predict/kernels_of.hpp>
#include <roofline/predict/nearest.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

constexpr Trait trait_of(DType dtype) {
  if (dtype == DType::fp64) return Trait::fp64;
  if (dtype == DType::fp32 || dtype == DType::tf32) return dtype == DType::fp32 ? Trait::fp32 : Trait::tf32;
  return bits(dtype) == 16 ? Trait::half : bits(dtype) == 8 ? Trait::eight_bit : Trait::four_bit;
}

constexpr Trait trait_of(Timing timing) {
  return timing == Timing::kernel ? Trait::kernel : timing == Timing::graph ? Trait::graph : Trait::eager;
}

/// A kernel's traits with those of its op. A collective's time does not depend on its dtype or direction.
inline Traits traits_of(const Kernel& kernel, Traits of_op) {
  return kernel.traits.with(of_op, kernel.family != Family::collective);
}

/// Prices an op's kernels with the nearest constants, and adds them up.
ROOFLINE_LAZY class Estimate {
 public:
  Estimate(const Machine& machine, const Calibration& calibration, const Placement& placement)
      : machine_(machine), calibration_(calibration), placement_(placement) {}

  void add(const Kernel& kernel, Traits traits) {
    const auto* attention = std::get_if<AttentionShape>(&kernel.shape);
    Priced priced = price(kernel, traits);
    if (kernel.family == Family::prefill && !attention->backward) bound_by_decode(priced, *attention, traits);
    if (kernel.family == Family::collective) reach_usual_host(priced, kernel, traits);
    add(priced);
  }

  /// `results` are the bytes that the op writes.
  [[nodiscard]] Prediction result(Bytes results) const {
    const Placement& placement = placement_;
    const Per<Level, double> counted = as_counted(machine_, bytes_, placement.bytes.value(), results.value());
    Prediction p;
    p.launch = us(launch_us_);
    p.time = std::max(us(time_us_), placement.floor);
    Per<Limiter, double> busy_us = wait_us_;
    // The results that stay in L2 keep DRAM busy only after the kernel has ended.
    if (bytes_[Level::dram] > 0) busy_us[Limiter::dram] *= counted[Level::dram] / bytes_[Level::dram];
    for (const Level level : all<Level>()) {
      LevelUse& use = p.levels[level];
      use.traffic = Bytes(counted[level]);
      if (counted[level] >= 1) use.intensity = placement.flops / use.traffic;
      const Bandwidth rate = bandwidth(machine_.device, level);
      if (!is_known(rate)) continue;
      // No level's traffic passes faster than its full bandwidth allows.
      const Seconds least = use.traffic / rate;
      use.time = least;
      p.time = std::max(p.time, p.launch + least);
      busy_us[limiter_of(level)] = std::max(busy_us[limiter_of(level)], in_us(least));
    }
    p.low = std::clamp(p.time * (low_us_ / time_us_), placement.floor, p.time);
    p.high = std::max(p.time * (high_us_ / time_us_), p.time);
    p.calibrated = calibrated_;
    if (tiling_.waves > 0) p.tiling = tiling_;
    for (const Limiter limiter : all<Limiter>()) {
      if (busy_us[limiter] > busy_us[p.limiter]) p.limiter = limiter;
    }
    return p;
  }

 private:
  /// A kernel's time, and how far it can be trusted.
  struct Priced {
    KernelTime time;
    double low;  ///< as shares of the time
    double high;
    double doubt_us;  ///< of the fixed cost
    bool calibrated;

    [[nodiscard]] double total_us() const { return time.busy_us + time.launch_us; }
  };

  // How much the range widens. The first covers what holding out whole devices adds to the error.
  // The others are assumptions.
  static constexpr double for_another_device = 1.015;
  static constexpr double for_another_case = 1.2;
  static constexpr double launch_doubt = 0.4;

  /// Whether the device is unlike those that its architecture's constants were fitted on.
  [[nodiscard]] bool is_unusual(Family family, Traits traits) const {
    const Device& device = machine_.device;
    if (family == Family::collective) return traits.any_of(Trait::pcie);  // it depends on the host
    if (family == Family::rowwise) return false;
    return machine_.is_card || machine_.pipe_width < 1 || !(device.watts > 0);
  }

  [[nodiscard]] bool suits_convolution(const Fitted* fitted, Traits traits) const {
    if (fitted == nullptr) return false;
    const bool is_for_wide_types = is_variant(fitted->family, fitted->cases.any());
    if (!machine_.on_tensor) return is_for_wide_types;
    const Architecture& own = machine_.architecture;
    return is_for_wide_types == is_variant(fitted->family, traits) && fitted->architecture == own.name;
  }

  /// Tensor cores change from one architecture to the next, so a convolution that was not timed on them takes the
  /// constants of their GEMMs.
  [[nodiscard]] Priced price(const Kernel& kernel, Traits traits) const {
    const Architecture& architecture = machine_.architecture;
    const Fitted* fitted = nearest_constants(calibration_, kernel.family, architecture, traits);
    if (kernel.family == Family::convolution && !suits_convolution(fitted, traits))
      fitted = nearest_constants(calibration_, machine_.on_tensor ? Family::gemm : Family::vector_gemm, architecture,
                                 traits);
    return fitted != nullptr ? price(kernel, traits, *fitted) : price_untimed(kernel, traits);
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Priced price_untimed(const Kernel& kernel, Traits traits) const {
    return price(kernel, traits, Fitted(kernel.family, {}, initial_constants(kernel.family)));
  }

  [[nodiscard]] Priced price(const Kernel& kernel, Traits traits, const Fitted& fitted) const {
    const KernelLibrary asked = machine_.conditions.library;
    const FittedLibrary& library = fitted.timed_or_usual(asked);
    Priced priced{time_of(machine_, {fitted, library.factors}, kernel), fitted.low, fitted.high, 0, true};
    if (library.rows >= Fitted::enough_rows) std::tie(priced.low, priced.high) = std::pair(library.low, library.high);

    const bool is_new_device = !fitted.was_timed_on(machine_.device.id);
    const bool is_foreign = fitted.rows < Fitted::enough_rows || fitted.architecture != machine_.architecture.name ||
                            (is_new_device && is_unusual(kernel.family, traits));
    const bool is_new_library =
        asked != KernelLibrary::usual && (asked != library.library || library.rows < Fitted::enough_rows ||
                                          !(traits.without(library.traits + timing_traits) == Traits()));
    const bool is_new_size = !library.sizes.are_near(placement_.bytes.value(), placement_.flops.value());
    const bool is_new_case =
        is_new_library || is_new_size || fitted.family != kernel.family || !fitted.cases.contains(traits);
    const double for_device = is_foreign ? borrowed_widening(kernel.family) : is_new_device ? for_another_device : 1;
    const double widening = for_device * (is_new_case ? for_another_case : 1);
    priced.low /= widening;
    priced.high *= widening;
    if (traits.without(fitted.cases.any()).any_of(timing_traits))
      priced.doubt_us = launch_doubt * priced.time.launch_us;
    priced.calibrated = !is_foreign && !is_new_case;
    return priced;
  }

  /// Libraries have a kernel for a few queries and one for many, and take the faster. The first loses its edge as
  /// queries are added. Neither beats the time of the last query alone by more than the 8% that a simpler start saves.
  void bound_by_decode(Priced& prefill, const AttentionShape& shape, Traits traits) const {
    constexpr double queries_that_double = 16;
    const Traits decode = traits.without(Trait::unmasked + Trait::chunked);
    if (shape.queries < squared(queries_that_double)) {
      Priced few = price({Family::decode, {}, shape}, decode);
      few.time.busy_us += few.total_us() * std::max(shape.queries - 1, 0.0) / queries_that_double;
      few.calibrated = false;
      if (few.total_us() < prefill.total_us()) prefill = few;
    }
    const KernelTime last = price({Family::decode, {}, shape.last_query()}, decode).time;
    prefill.time.busy_us += std::max(0.0, 0.92 * (last.busy_us + last.launch_us) - prefill.total_us());
  }

  /// Over PCIe, the built-in constants know one host for each device, and the L40S's was seven times slower than is
  /// usual. So the range also covers a usual host, unless the user has timed their own.
  [[gnu::cold, gnu::noinline]] void reach_usual_host(Priced& priced, Kernel kernel, Traits traits) const {
    auto* collective = std::get_if<RoutedCollective>(&kernel.shape);
    if (collective == nullptr || !CalibrationAccess::own(calibration_).empty()) return;
    collective->route.host = Host::usual;
    const double ratio = price(kernel, traits).total_us() / priced.total_us();
    priced.low *= std::min(ratio, 1.0);
    priced.high *= std::max(ratio, 1.0);
  }

  void add(Priced& priced) {
    KernelTime& kernel = priced.time;
    calibrated_ = calibrated_ && priced.calibrated;
    if (machine_.conditions.epilogue) kernel.launch_us = priced.doubt_us = 0;

    const double time_us = priced.total_us();
    if (time_us > longest_us_) std::tie(longest_us_, tiling_) = std::pair(time_us, kernel.tiling);
    time_us_ += time_us;
    low_us_ += (time_us - priced.doubt_us) * priced.low;
    high_us_ += (time_us + priced.doubt_us) * priced.high;
    launch_us_ += kernel.launch_us;
    for (const Limiter limiter : all<Limiter>()) wait_us_[limiter] += kernel.wait_us[limiter];
    wait_us_[Limiter::launch] += kernel.launch_us;
    for (const Level level : all<Level>()) bytes_[level] += kernel.bytes[level];
  }

  const Machine& machine_;
  const Calibration& calibration_;
  const Placement& placement_;
  double time_us_ = 0;
  double longest_us_ = 0;
  Tiling tiling_;
  double low_us_ = 0;
  double high_us_ = 0;
  double launch_us_ = 0;
  bool calibrated_ = true;
  Per<Limiter, double> wait_us_;
  Per<Level, double> bytes_;
};

/// An op that has been placed and is not empty, ready to be priced with any constants.
ROOFLINE_LAZY class Launch {
 public:
  Launch(const Device& device, const Wiring& wiring, const Op& op, const Placement& placement,
         const Conditions& conditions)
      : Launch(device, wiring, op, visit_op(op, [](const auto& each) { return facts_of(each); }), placement,
               conditions) {}

  [[nodiscard]] Prediction priced(const Calibration& calibration, const Placement& floor) const {
    Estimate<> sum(machine_, calibration, floor);
    for (const Kernel& kernel : kernels_) sum.add(kernel, traits_of(kernel, traits_));
    return sum.result(results_);
  }

  /// The family and the traits of the kernel that the op's timings calibrate.
  [[nodiscard]] std::pair<Family, Traits> main_case() const {
    return {kernels_.begin()->family, traits_of(*kernels_.begin(), traits_)};
  }

 private:
  struct Facts {
    Work work;
    Bytes results;
    bool is_backward;
  };

  template <class T>
  [[gnu::flatten]] static Facts facts_of(const T& op) {
    return {count(op), tensors_of(op).results(), is_backward(op)};
  }

  Launch(const Device& device, const Wiring& wiring, const Op& op, const Facts& facts, const Placement& placement,
         const Conditions& conditions)
      : machine_(device, facts.work.dtype, conditions),
        traits_((trait_of(facts.work.dtype) + trait_of(conditions.timing)).with(Trait::backward, facts.is_backward)),
        results_(facts.results),
        kernels_(visit_op(op, [&](const auto& each) {
          return kernels_of(Job{machine_, wiring, facts.work, placement}, each);
        })) {}

  Machine machine_;
  Traits traits_;
  Bytes results_;
  Kernels kernels_;
};

template <class = void>
[[gnu::cold, gnu::noinline]] Result<Prediction> predict_as_rated(const Device& device, const Wiring& wiring,
                                                                 const Op& op, const Placement& placement,
                                                                 const Conditions& conditions,
                                                                 const Calibration& calibration) {
  const Device rated = as_rated(device);
  const Result<Placement> on_rated = place_op(rated, wiring, op, conditions.cache);
  if (!on_rated) return on_rated.error();
  return Launch<>(rated, wiring, op, *on_rated, conditions).priced(calibration, placement);
}

ROOFLINE_LAZY Result<Prediction> predict_one_pass(const Device& device, const Wiring& wiring, const Op& op,
                                                  const Conditions& conditions, const Calibration& calibration) {
  const Result<Placement> placement = place_op(device, wiring, op, conditions.cache);
  if (!placement) return placement.error();
  if (placement->bound == Bound::none) return Prediction{};
  if (has_measured_roofs(device)) return predict_as_rated(device, wiring, op, *placement, conditions, calibration);
  return Launch<>(device, wiring, op, *placement, conditions).priced(calibration, *placement);
}

/// The forward pass of a backward op that computes both of its gradients by matrix products.
ROOFLINE_LAZY std::optional<Op> forward_pass_of(const Op& backward) {
  return visit_op(backward, [](auto op) -> std::optional<Op> {
    using T = decltype(op);
    if constexpr (std::is_same_v<T, Gemm> || std::is_same_v<T, Conv> || std::is_same_v<T, GroupedGemm>) {
      if (!op.input_grad || !op.weight_grad) return {};
    } else if constexpr (!std::is_same_v<T, Attention>) {
      return {};
    }
    if constexpr (!std::is_same_v<T, Work>) op.backward = false;
    return op;
  });
}

/// Gradients have twice the arithmetic, so a luckier shape does not make them faster than the forward pass.
ROOFLINE_LAZY Result<Prediction> predict_any_op(const Device& device, const Wiring& wiring, const Op& op,
                                                const Conditions& conditions, const Calibration& calibration) {
  if (!is_backward(op)) return predict_one_pass(device, wiring, op, conditions, calibration);
  const Result<Prediction> backward = predict_one_pass(device, wiring, op, conditions, calibration);
  const std::optional<Op> forward_op = forward_pass_of(op);
  if (!backward || !forward_op || backward->time == Seconds()) return backward;
  const Result<Prediction> forward = predict_one_pass(device, wiring, *forward_op, conditions, calibration);
  Prediction p = *backward;
  if (forward && forward->time > p.time) {
    p.high = p.high * (forward->time / p.time);
    p.time = forward->time;
  }
  return p;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
