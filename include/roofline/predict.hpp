#pragma once

#include <optional>
#include <roofline/calibration.hpp>
#include <roofline/place.hpp>
#include <roofline/predict/kernels_of.hpp>

namespace roofline {

/// What passes through one memory level, with the tiles that a kernel reads again.
struct LevelUse {
  Bytes traffic{};
  std::optional<Intensity> intensity{};  ///< the op's FLOPs over this traffic; absent without traffic
  std::optional<Seconds> time{};         ///< at the level's full bandwidth; absent if that is not known
};

struct Prediction {
  Seconds time{};  ///< never below the floor
  Seconds low{};   ///< `low` to `high` should hold 80% of real timings
  Seconds high{};
  Limiter limiter = Limiter::none;
  /// False if no timings of such a case stand behind the constants. The range is then wider.
  bool calibrated = true;
  Seconds launch{};  ///< the part of `time` that does not depend on the op's size
  Per<Level, LevelUse> levels{};
};

namespace detail {

constexpr Trait trait_of(DType dtype) {
  if (dtype == DType::fp64) return Trait::fp64;
  if (dtype == DType::fp32 || dtype == DType::tf32) return dtype == DType::fp32 ? Trait::fp32 : Trait::tf32;
  return bits(dtype) == 16 ? Trait::half : bits(dtype) == 8 ? Trait::eight_bit : Trait::four_bit;
}

constexpr Trait trait_of(Timing timing) {
  return timing == Timing::kernel ? Trait::kernel : timing == Timing::graph ? Trait::graph : Trait::eager;
}

/// Prices an op's kernels with the nearest constants, and adds them up.
class Estimate {
 public:
  Estimate(const Machine& machine, const Calibration& calibration, DType dtype, bool backward)
      : machine_(machine),
        calibration_(calibration),
        op_traits_(Traits(trait_of(dtype)).with(trait_of(machine.timing)).with(Trait::backward, backward)) {}

  template <class Model>
  void operator()(Family family, Traits traits, const Model& model) {
    if (family != Family::collective) traits = traits.with(op_traits_);  // links carry bytes, whatever they mean
    if (!first_family) {
      first_family = family;
      first_traits = traits;
    }
    const Fitted* fitted = CalibrationAccess::nearest(calibration_, family, machine_.architecture, traits);
    if (family == Family::convolution && (fitted == nullptr || fitted->architecture != machine_.architecture.name)) {
      fitted = CalibrationAccess::nearest(calibration_, machine_.on_tensor ? Family::gemm : Family::vector_gemm,
                                          machine_.architecture, traits);
    }
    if (fitted != nullptr) return add(model(*fitted), *fitted, family, traits);
    const Fitted initial(family, {});
    add(model(initial), initial, family, traits);
  }

  [[nodiscard]] Prediction result(const Placement& placement) const {
    Prediction p;
    p.time = std::max(us(time_us_), placement.floor);
    p.low = std::clamp(p.time * (low_us_ / time_us_), placement.floor, p.time);
    p.high = std::max(p.time * (high_us_ / time_us_), p.time);
    p.calibrated = calibrated_;
    p.launch = us(launch_us_);
    for (const Limiter limiter : all<Limiter>()) {
      if (wait_us_[limiter] > wait_us_[p.limiter]) p.limiter = limiter;
    }
    for (const Level level : all<Level>()) {
      LevelUse& use = p.levels[level];
      use.traffic = Bytes(bytes_[level]);
      if (bytes_[level] >= 1) use.intensity = placement.flops / use.traffic;
      if (const Bandwidth rate = bandwidth(machine_.device, level); is_known(rate)) use.time = use.traffic / rate;
    }
    return p;
  }

  std::optional<Family> first_family;
  Traits first_traits;

 private:
  // How much the range widens. The first two cover what holding out whole devices, and whole
  // architectures, adds to the error; docs/accuracy.md has the figures. The others are assumptions.
  static constexpr double for_another_device = 1.015;
  static constexpr Per<Family, double> for_another_architecture{1.27, 1.27, 1.27, 1.2, 1.25, 1.1, 1.5};
  static constexpr double for_another_case = 1.2;
  static constexpr double launch_doubt = 0.4;

  /// Whether the device is unlike those that its architecture's constants were fitted on.
  [[nodiscard]] bool is_unusual(Family family, Traits traits) const {
    const Device& device = machine_.device;
    if (family == Family::collective) return traits.any_of(Trait::pcie);  // it depends on the host
    if (family == Family::rowwise) return false;
    const bool has_other_clocks = device.category == "consumer" || device.category == "workstation";
    return has_other_clocks || machine_.pipe_width < 1 || !(device.watts > 0);
  }

  void add(Kernel kernel, const Fitted& fitted, Family family, Traits traits) {
    const bool is_new_device = !fitted.was_timed_on(machine_.device.id);
    const bool is_foreign = fitted.rows < Fitted::enough_rows || fitted.architecture != machine_.architecture.name ||
                            (is_new_device && is_unusual(family, traits));
    const bool is_new_case = fitted.family != family || fitted.cases.differences(traits) > 0;
    const double for_device = is_foreign ? for_another_architecture[family] : is_new_device ? for_another_device : 1;
    const double widening = for_device * (is_new_case ? for_another_case : 1);
    const double doubt_us =
        traits.without(fitted.cases.any()).any_of(timing_traits) ? launch_doubt * kernel.launch_us : 0;
    calibrated_ = calibrated_ && !is_foreign && !is_new_case;

    // No level's traffic passes faster than its full bandwidth allows.
    for (const Level level : {Level::l1, Level::l2}) {
      double& wait_us = kernel.wait_us[level == Level::l1 ? Limiter::l1 : Limiter::l2];
      const double least_us = in_us(time_at(Bytes(kernel.bytes[level]), bandwidth(machine_.device, level)));
      wait_us = std::max(wait_us, least_us);
      kernel.busy_us = std::max(kernel.busy_us, least_us);
    }

    const double time_us = kernel.busy_us + kernel.launch_us;
    time_us_ += time_us;
    low_us_ += (time_us - doubt_us) * fitted.low / widening;
    high_us_ += (time_us + doubt_us) * fitted.high * widening;
    launch_us_ += kernel.launch_us;
    for (const Limiter limiter : all<Limiter>()) wait_us_[limiter] += kernel.wait_us[limiter];
    wait_us_[Limiter::launch] += kernel.launch_us;
    for (const Level level : all<Level>()) bytes_[level] += kernel.bytes[level];
  }

  const Machine& machine_;
  const Calibration& calibration_;
  Traits op_traits_;
  double time_us_ = 0;
  double low_us_ = 0;
  double high_us_ = 0;
  double launch_us_ = 0;
  bool calibrated_ = true;
  Per<Limiter, double> wait_us_;
  Per<Level, double> bytes_;
};

template <class T>
constexpr bool is_backward(const T& op) {
  if constexpr (std::is_same_v<T, Work>) {
    return false;
  } else {
    return op.backward;
  }
}

/// Runs the models for an op that has been placed and is not empty, and returns what `use` makes of the sum.
template <class AnyOp, class Use>
auto estimate(const Device& device, const Wiring& wiring, const AnyOp& op, const Placement& placement,
              const Conditions& conditions, const Calibration& calibration, Use&& use) {
  return visit_op(op, [&](const auto& each) {
    const Work work = count(each);
    const Machine machine(device, work.dtype, conditions);
    Estimate sum(machine, calibration, work.dtype, is_backward(each));
    launch_kernels(Job{machine, wiring, work, placement}, each, sum);
    return use(sum);
  });
}

template <class AnyOp>
[[gnu::cold, gnu::noinline]] Result<Prediction> predict_as_rated(const Device& device, const Wiring& wiring,
                                                                 const AnyOp& op, const Placement& placement,
                                                                 const Conditions& conditions,
                                                                 const Calibration& calibration) {
  const Device rated = as_rated(device);
  const Result<Placement> on_rated = place_op(rated, wiring, op, conditions.cache);
  if (!on_rated) return on_rated.error();
  return estimate(rated, wiring, op, *on_rated, conditions, calibration,
                  [&](const Estimate& sum) { return sum.result(placement); });
}

template <class AnyOp>
Result<Prediction> predict_op(const Device& device, const Wiring& wiring, const AnyOp& op, const Conditions& conditions,
                              const Calibration& calibration) {
  const Result<Placement> placement = place_op(device, wiring, op, conditions.cache);
  if (!placement) return placement.error();
  if (placement->bound == Bound::none) return Prediction{};
  if (has_measured_roofs(device)) return predict_as_rated(device, wiring, op, *placement, conditions, calibration);
  return estimate(device, wiring, op, *placement, conditions, calibration,
                  [&](const Estimate& sum) { return sum.result(*placement); });
}

}  // namespace detail

/// The time that a good library kernel really takes. It is deterministic, safe to call from several
/// threads, and allocates nothing. `conditions.measured` is not used.
template <class AnyOp>
Result<Prediction> predict(const Device& device, const AnyOp& op, const Conditions& conditions = {},
                           const Calibration& calibration = {}) {
  return detail::predict_op(device, detail::usual_wiring, op, conditions, calibration);
}

/// The same, with collectives on the cluster's own nodes and network.
template <class AnyOp>
Result<Prediction> predict(const Cluster& cluster, const AnyOp& op, const Conditions& conditions = {},
                           const Calibration& calibration = {}) {
  return detail::predict_op(cluster.device, cluster.wiring, op, conditions, calibration);
}

}  // namespace roofline
