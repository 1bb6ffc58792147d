#pragma once

#include <roofline/predict/built_in.hpp>
#include <roofline/predict/calibration.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The nearest of the constants that it is offered.
class NearestConstants {
 public:
  NearestConstants(const Architecture& architecture, Traits traits) : architecture_(architecture), traits_(traits) {}

  /// A user's constants lose a tie.
  void offer_own(const Fitted& fitted, bool is_users) {
    if (fitted.architecture != architecture_.name) return;
    offer(fitted,
          (fitted.cases.differences(traits_) + (is_users ? 0.5 : 0) + (is_other_variant(fitted) ? 3 : 0)) / 100);
  }

  void offer_borrowed(const Fitted& fitted) {
    const double ranks_variants = is_other_variant(fitted) ? 0.005 : 0;
    offer(fitted, 1 + distance(fitted.kin, architecture_) + ranks_variants);
  }

  [[nodiscard]] bool has_own() const { return cost_ < 1; }

  const Fitted* best = nullptr;

 private:
  [[nodiscard]] bool is_other_variant(const Fitted& fitted) const {
    return is_variant(fitted.family, fitted.cases.any()) != is_variant(fitted.family, traits_);
  }

  void offer(const Fitted& fitted, double cost) {
    if (traits_.without(fitted.cases.any()).any_of(choosing_traits)) cost += 100;
    if (cost >= cost_) return;
    best = &fitted;
    cost_ = cost;
  }

  const Architecture& architecture_;
  Traits traits_;
  double cost_ = 1e9;
};

/// Where each family starts in `built_in`, which is in their order.
template <class Lazy>
constexpr auto family_starts() {
  std::array<std::size_t, enum_size<Family> + 1> starts{};
  for (const Fitted& fitted : built_in<Lazy>) {
    for (auto later = static_cast<std::size_t>(fitted.family) + 1; later < starts.size(); ++later) ++starts[later];
  }
  return starts;
}

/// The constants of this architecture that were timed on the most similar case, else those of the
/// nearest architecture with timings of this sort; null if the family has none.
template <class Lazy = void>
const Fitted* nearest_constants(const Calibration& calibration, Family family, const Architecture& architecture,
                                Traits traits) {
  constexpr auto built_in_starts = family_starts<Lazy>();
  const bool has_built_in = CalibrationAccess::has_built_in(calibration);
  const std::vector<Fitted>& own = CalibrationAccess::own(calibration);
  const std::size_t first = built_in_starts[static_cast<std::size_t>(family)];
  const std::size_t end = has_built_in ? built_in_starts[static_cast<std::size_t>(family) + 1] : first;

  const auto is_exact = [&](const Fitted& fitted) {
    return fitted.cases.contains(traits) && fitted.architecture == architecture.name;
  };
  for (const Fitted& fitted : own) {
    if (fitted.family == family && is_exact(fitted)) return &fitted;
  }
  for (std::size_t i = first; i < end; ++i) {
    if (built_in<Lazy>[i].kin.usual_mhz == architecture.usual_mhz && is_exact(built_in<Lazy>[i]))
      return &built_in<Lazy>[i];
  }

  NearestConstants nearest(architecture, traits);
  for (const Fitted& fitted : own) {
    if (fitted.family == family) nearest.offer_own(fitted, has_built_in);
  }
  for (std::size_t i = first; i < end; ++i) nearest.offer_own(built_in<Lazy>[i], false);
  if (nearest.has_own()) return nearest.best;

  // A user's constants are for their own architecture alone.
  for (std::size_t i = 0; i < own.size() && !has_built_in; ++i) {
    if (own[i].family == family) nearest.offer_borrowed(own[i]);
  }
  for (std::size_t i = first; i < end; ++i) nearest.offer_borrowed(built_in<Lazy>[i]);
  return nearest.best;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
