#pragma once

#include <cstdint>
#include <initializer_list>
#include <roofline/detail/device_name.hpp>
#include <roofline/predict/architecture.hpp>
#include <roofline/predict/constants.hpp>

namespace roofline::detail {

/// What sets a kernel apart within its family. A prediction is calibrated when timings with the
/// same traits stand behind the constants.
enum class Trait {
  // These choose among constants: an architecture without such timings borrows from one with them.
  elementwise,
  activation,
  gated,
  layernorm,
  rmsnorm,
  softmax,
  link,
  pcie,
  // These widen the range.
  fp64,
  fp32,
  tf32,
  half,
  eight_bit,
  four_bit,
  backward,
  quantised,
  sparse,
  batched,
  unaligned,
  unfused,
  window,
  unmasked,
  chunked,
  short_rows,
  long_rows,
  other_op,
  mesh,
  multi_node,
  // These make the launch cost uncertain.
  kernel,
  graph,
  eager
};

template <>
struct Names<Trait> {
  static constexpr auto list = name_list(
      "elementwise", "activation", "gated", "layernorm", "rmsnorm", "softmax", "link", "pcie", "fp64", "fp32", "tf32",
      "16-bit", "8-bit", "4-bit", "backward", "quantised", "sparse", "batched", "unaligned", "unfused", "window",
      "unmasked", "chunked", "short-rows", "long-rows", "other-op", "mesh", "multi-node", "kernel", "graph", "eager");
};

class Traits {
 public:
  constexpr Traits() = default;
  constexpr Traits(Trait trait) : bits_(std::uint64_t{1} << static_cast<unsigned>(trait)) {}

  static constexpr Traits from_to(Trait first, Trait last) {
    return Traits(2 * Traits(last).bits_ - Traits(first).bits_);
  }

  /// From names joined by "+". Unknown ones are left out.
  static constexpr Traits named(std::string_view names) {
    Traits traits;
    while (!names.empty()) {
      const std::string_view name = pop_word(names, '+');
      for (const Trait trait : all<Trait>()) traits = traits.with(trait, to_string(trait) == name);
    }
    return traits;
  }

  [[nodiscard]] constexpr Traits with(Traits more, bool applies = true) const {
    return Traits(bits_ | (applies ? more.bits_ : 0));
  }
  [[nodiscard]] constexpr Traits without(Traits others) const { return Traits(bits_ & ~others.bits_); }
  [[nodiscard]] constexpr bool any_of(Traits others) const { return (bits_ & others.bits_) != 0; }

  [[nodiscard]] constexpr int count() const {
    int count = 0;
    for (std::uint64_t rest = bits_; rest != 0; rest &= rest - 1) ++count;
    return count;
  }

  friend constexpr bool operator<(Traits a, Traits b) { return a.bits_ < b.bits_; }

 private:
  constexpr explicit Traits(std::uint64_t bits) : bits_(bits) {}
  std::uint64_t bits_ = 0;
};

inline constexpr Traits choosing_traits = Traits::from_to(Trait::elementwise, Trait::pcie);
inline constexpr Traits timing_traits = Traits::from_to(Trait::kernel, Trait::eager);

/// The combinations of traits that were timed. Any beyond the capacity count as not timed.
class Cases {
 public:
  constexpr void add(Traits traits) {
    for (const Traits known : *this) {
      if (!(known < traits) && !(traits < known)) return;
    }
    if (size_ == cases_.size()) return;
    cases_[size_++] = traits;
    any_ = any_.with(traits);
  }

  [[nodiscard]] constexpr const Traits* begin() const { return cases_.data(); }
  [[nodiscard]] constexpr const Traits* end() const { return cases_.data() + size_; }

  /// The traits that at least one case has.
  [[nodiscard]] constexpr Traits any() const { return any_; }

  /// In how many traits the nearest case differs, the timing aside.
  [[nodiscard]] constexpr int differences(Traits traits) const {
    int fewest = static_cast<int>(enum_size<Trait>);
    for (const Traits known : *this) {
      fewest = std::min(fewest, known.without(traits).with(traits.without(known)).without(timing_traits).count());
    }
    return fewest;
  }

 private:
  std::array<Traits, 64> cases_{};
  std::size_t size_ = 0;
  Traits any_{};
};

/// One family's constants for one architecture, and what stands behind them.
struct Fitted {
  struct Setting {
    std::string_view name;
    double value;
  };

  /// With the initial constants, and no timings behind them.
  constexpr Fitted(Family of_family, std::string_view of_architecture)
      : family(of_family),
        architecture(of_architecture),
        kin(listed_architecture(of_architecture)),
        constants(initial_constants(of_family)) {}

  constexpr Fitted(Family of_family, std::string_view of_architecture, std::string_view timed_devices,
                   std::string_view timed_cases, int timed_rows, double low_ratio, double high_ratio,
                   std::initializer_list<Setting> settings)
      : Fitted(of_family, of_architecture) {
    devices = timed_devices;
    while (!timed_cases.empty()) cases.add(Traits::named(pop_word(timed_cases)));
    rows = timed_rows;
    low = low_ratio;
    high = high_ratio;
    for (const Term& term : terms_of(family)) {
      for (const Setting& setting : settings) {
        if (setting.name == term.name) constants.*term.member = setting.value;
      }
    }
  }

  /// Whether these constants are for every case that the others are for.
  [[nodiscard]] constexpr bool replaces(const Fitted& other) const {
    bool replaces = family == other.family && architecture == other.architecture.view();
    for (const Traits traits : other.cases) replaces = replaces && cases.differences(traits) == 0;
    return replaces;
  }

  [[nodiscard]] constexpr bool was_timed_on(std::string_view id) const {
    const std::string_view list = devices;
    for (std::size_t at = list.find(id); at != std::string_view::npos; at = list.find(id, at + 1)) {
      const std::size_t end = at + id.size();
      if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
    }
    return false;
  }

  /// With fewer timings, the range cannot be measured, and predictions count as uncalibrated.
  static constexpr int enough_rows = 20;

  Family family;
  Text<63> architecture;
  Architecture kin;
  Text<511> devices{};  ///< ids, separated by spaces
  Cases cases{};
  int rows = 0;
  double low = 0.8;  ///< measured / predicted at the 10th and 90th percentile of held-out timings
  double high = 1.25;
  Constants constants;
};

}  // namespace roofline::detail
