#pragma once

#include <cstdint>
#include <initializer_list>
#include <roofline/conditions.hpp>
#include <roofline/predict/architecture.hpp>
#include <roofline/predict/constants.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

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
  cast,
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
  strided,
  reduction,
  batchnorm,
  mesh,
  multi_node,
  // These make the launch cost uncertain.
  kernel,
  graph,
  eager
};

template <>
struct Names<Trait> {
  static constexpr auto list =
      name_list("elementwise", "activation", "gated", "layernorm", "rmsnorm", "softmax", "cast", "link", "pcie", "fp64",
                "fp32", "tf32", "16-bit", "8-bit", "4-bit", "backward", "quantised", "sparse", "batched", "unaligned",
                "unfused", "window", "unmasked", "chunked", "short-rows", "long-rows", "other-op", "strided",
                "reduction", "batchnorm", "mesh", "multi-node", "kernel", "graph", "eager");
};

class Traits {
 public:
  constexpr Traits() = default;
  constexpr Traits(Trait trait) : bits_(std::uint64_t{1} << static_cast<unsigned>(trait)) {}

  static constexpr Traits from_to(Trait first, Trait last) {
    return Traits(2 * Traits(last).bits_ - Traits(first).bits_);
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

  friend constexpr bool operator==(Traits a, Traits b) { return a.bits_ == b.bits_; }
  friend constexpr bool operator<(Traits a, Traits b) { return a.bits_ < b.bits_; }

 private:
  constexpr explicit Traits(std::uint64_t bits) : bits_(bits) {}
  std::uint64_t bits_ = 0;
};

constexpr Traits operator+(Traits a, Traits b) { return a.with(b); }
constexpr Traits operator+(Trait a, Trait b) { return Traits(a).with(b); }

inline constexpr Traits choosing_traits = Traits::from_to(Trait::elementwise, Trait::pcie);
inline constexpr Traits timing_traits = Traits::from_to(Trait::kernel, Trait::eager);

/// The combinations of traits that were timed. Any beyond the capacity count as not timed.
class Cases {
 public:
  constexpr void add(Traits traits) {
    for (const Traits known : *this) {
      if (known == traits) return;
    }
    if (size_ == cases_.size()) return;
    cases_[size_++] = traits;
    any_ = any_.with(traits);
  }

  [[nodiscard]] constexpr const Traits* begin() const { return cases_.data(); }
  [[nodiscard]] constexpr const Traits* end() const { return cases_.data() + size_; }

  /// The traits that at least one case has.
  [[nodiscard]] constexpr Traits any() const { return any_; }

  /// Both of these leave the timing aside.
  [[nodiscard]] constexpr bool contains(Traits traits) const {
    for (const Traits known : *this) {  // NOLINT(readability-use-anyofallof): that is not constexpr in C++17
      if (known.with(timing_traits) == traits.with(timing_traits)) return true;
    }
    return false;
  }

  /// In how many traits the nearest case differs.
  [[nodiscard]] constexpr int differences(Traits traits) const {
    int fewest = static_cast<int>(enum_size<Trait>);
    for (const Traits known : *this)
      fewest = std::min(fewest, known.without(traits).with(traits.without(known)).without(timing_traits).count());
    return fewest;
  }

 private:
  std::array<Traits, 64> cases_{};
  std::size_t size_ = 0;
  Traits any_{};
};

/// Kernels of one family that are written so differently that they are fitted apart: products of narrow operands,
/// convolutions in 32 bits or more, and latent attention.
constexpr bool is_variant(Family family, Traits traits) {
  if (family == Family::gemm || family == Family::experts)
    return traits.any_of(Trait::eight_bit + Trait::four_bit + Trait::quantised);
  if (family == Family::convolution) return traits.any_of(Trait::fp32 + Trait::fp64);
  return (family == Family::decode || family == Family::prefill) && traits.any_of(Trait::other_op);
}

/// The sizes that a library was timed on. A file of 0.2.0 does not say, and so has all.
struct TimedSizes {
  double least_bytes = 0;
  double most_bytes = 1e30;
  double least_intensity = 0;
  double most_intensity = 1e30;

  [[nodiscard]] constexpr bool are_near(double bytes, double flops) const {
    constexpr double reach = 4;
    return reach * bytes >= least_bytes && bytes <= reach * most_bytes && reach * flops >= least_intensity * bytes &&
           flops <= reach * most_intensity * bytes;
  }
};

struct FittedLibrary {
  KernelLibrary library = KernelLibrary::usual;
  int rows = 0;
  double low = 0.8;  ///< as in Fitted
  double high = 1.25;
  LibraryFactors<> factors{};
  TimedSizes sizes{};
  Traits traits = Traits::from_to(Trait::elementwise, Trait::eager);  ///< that at least one of its timings has
};

/// One family's constants for one architecture, and what stands behind them.
struct Fitted {
  /// With no timings behind the constants.
  constexpr Fitted(Family of_family, std::string_view of_architecture, const ConstantValues& values)
      : family(of_family),
        architecture(of_architecture),
        kin(listed_architecture(of_architecture)),
        constants(values) {}

  constexpr Fitted(Family of_family, std::string_view of_architecture, std::string_view timed_devices,
                   std::initializer_list<Traits> timed_cases, int timed_rows, double low_ratio, double high_ratio,
                   const ConstantValues& values, std::initializer_list<FittedLibrary> timed_libraries = {})
      : Fitted(of_family, of_architecture, values) {
    for (const FittedLibrary& each : timed_libraries) libraries[library_count++] = each;
    devices = timed_devices;
    for (const Traits traits : timed_cases) cases.add(traits);
    rows = timed_rows;
    low = low_ratio;
    high = high_ratio;
  }

  /// Whether these constants are for every case that the others are for.
  [[nodiscard]] constexpr bool replaces(const Fitted& other) const {
    bool replaces = family == other.family && architecture == other.architecture.view();
    for (const Traits traits : other.cases) replaces = replaces && cases.contains(traits);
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

  /// A library that was not timed gets the first.
  [[nodiscard]] constexpr const FittedLibrary& timed_or_usual(KernelLibrary library) const {
    for (std::size_t i = 1; i < library_count; ++i) {
      if (libraries[i].library == library) return libraries[i];
    }
    return libraries[0];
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
  ConstantValues constants;
  /// If enough timings named no library, the first is `usual`. Otherwise the first is the fastest.
  std::array<FittedLibrary, 8> libraries{};
  std::size_t library_count = 0;
};

/// `Fitted`, but a table of these is built only in the files that use it.
template <class Lazy>
using FittedIn = std::conditional_t<std::is_void_v<Lazy>, Fitted, Lazy>;

}  // namespace detail
ROOFLINE_END_NAMESPACE
