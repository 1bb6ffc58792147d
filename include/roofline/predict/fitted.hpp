#pragma once

#include <cstdint>
#include <initializer_list>
#include <roofline/detail/device_name.hpp>
#include <roofline/predict/architecture.hpp>
#include <roofline/predict/constants.hpp>

namespace roofline::detail {

/// What sets a kernel apart within its family. A prediction is calibrated when timings with each of
/// its traits stand behind the constants.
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
  static constexpr auto list = name_list("elementwise", "activation", "gated", "layernorm", "rmsnorm", "softmax",
                                         "link", "pcie", "fp64", "fp32", "tf32", "16-bit", "8-bit", "4-bit", "backward",
                                         "quantised", "sparse", "batched", "unaligned", "unfused", "window", "unmasked",
                                         "chunked", "other-op", "mesh", "multi-node", "kernel", "graph", "eager");
};

class Traits {
 public:
  constexpr Traits() = default;
  constexpr Traits(Trait trait) : bits_(std::uint64_t{1} << static_cast<unsigned>(trait)) {}

  static constexpr Traits from_to(Trait first, Trait last) {
    return Traits(2 * Traits(last).bits_ - Traits(first).bits_);
  }

  /// From names separated by spaces. Unknown ones are left out.
  static constexpr Traits named(std::string_view names) {
    Traits traits;
    while (!names.empty()) {
      const std::string_view name = pop_word(names);
      for (const Trait trait : all<Trait>()) traits = traits.with(trait, to_string(trait) == name);
    }
    return traits;
  }

  [[nodiscard]] constexpr Traits with(Traits more, bool applies = true) const {
    return Traits(bits_ | (applies ? more.bits_ : 0));
  }
  [[nodiscard]] constexpr Traits without(Traits others) const { return Traits(bits_ & ~others.bits_); }
  [[nodiscard]] constexpr bool any_of(Traits others) const { return (bits_ & others.bits_) != 0; }

 private:
  constexpr explicit Traits(std::uint64_t bits) : bits_(bits) {}
  std::uint64_t bits_ = 0;
};

inline constexpr Traits choosing_traits = Traits::from_to(Trait::elementwise, Trait::pcie);
inline constexpr Traits widening_traits = Traits::from_to(Trait::elementwise, Trait::multi_node);
inline constexpr Traits timing_traits = Traits::from_to(Trait::kernel, Trait::eager);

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
                   std::string_view timed_traits, double low_ratio, double high_ratio,
                   std::initializer_list<Setting> settings)
      : Fitted(of_family, of_architecture) {
    devices = timed_devices;
    traits = Traits::named(timed_traits);
    low = low_ratio;
    high = high_ratio;
    for (const Term& term : terms_of(family)) {
      for (const Setting& setting : settings) {
        if (setting.name == term.name) constants.*term.member = setting.value;
      }
    }
  }

  [[nodiscard]] constexpr bool replaces(const Fitted& other) const {
    return family == other.family && architecture == other.architecture.view();
  }

  [[nodiscard]] constexpr bool was_timed_on(std::string_view id) const {
    const std::string_view list = devices;
    for (std::size_t at = list.find(id); at != std::string_view::npos; at = list.find(id, at + 1)) {
      const std::size_t end = at + id.size();
      if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
    }
    return false;
  }

  Family family;
  Text<63> architecture;
  Architecture kin;
  Text<511> devices{};  ///< ids, separated by spaces
  Traits traits{};
  double low = 0.8;  ///< measured / predicted at the 10th and 90th percentile of held-out timings
  double high = 1.25;
  Constants constants;
};

}  // namespace roofline::detail
