#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// How tokens choose their experts: in turn, uniformly at random, or by a power law of exponent 1.2.
enum class Routing { balanced, random, skewed };

template <>
struct detail::Names<Routing> {
  static constexpr auto list = name_list("balanced", "random", "skewed");
};

namespace detail {

constexpr double whole_power(double base, std::int64_t exponent) {
  double product = 1;
  for (; exponent > 0; exponent /= 2, base *= base) product *= exponent % 2 == 1 ? base : 1;
  return product;
}

/// For x of at least 1, by Newton's method, because std::pow is not constexpr.
constexpr double fifth_root(double x) {
  double root = 1;
  while (whole_power(root, 5) < x) root *= 2;
  for (int step = 0; step < 9; ++step) root = (4 * root + x / whole_power(root, 4)) / 5;
  return root;
}

/// The experts' loads under skewed routing have a density of x^-1.2, between 1 and `span` in a unit of their own.
struct PowerLaw {
  /// The busiest expert gets most of the tokens. With under one token for each, a few experts get them all.
  constexpr PowerLaw(double tokens, double mean_load)
      : span(1 + 0.8 * tokens + 200 / (1 + whole_power(mean_load / 1.3, 4))), root(fifth_root(span)) {}

  [[nodiscard]] constexpr double mean() const { return (span - root) / (root - 1) / 4; }
  [[nodiscard]] constexpr double mean_square() const { return (span * span - root) / (root - 1) / 9; }
  [[nodiscard]] constexpr double share_above(double x) const {
    return x <= 1 ? 1 : std::max(0.0, (root / fifth_root(x) - 1) / (root - 1));
  }

  double span;
  double root;
};

/// The expected number of experts that get any token.
constexpr double experts_reached(Routing routing, std::int64_t tokens, std::int64_t experts, std::int64_t top_k) {
  if (tokens == 0 || top_k == 0) return 0;
  const double choices = real(tokens) * real(top_k);
  if (routing == Routing::balanced) return std::min(real(experts), choices);
  const double missed = whole_power(1 - real(top_k) / real(experts), tokens);
  const double at_random = std::clamp(real(experts) * (1 - missed), real(top_k), choices);
  if (routing == Routing::random) return at_random;
  const double load = choices / real(experts);
  const PowerLaw law(real(tokens), load);
  // An expert is reached if its load rounds to one token or more. Otherwise the most popular ones get one each.
  return std::clamp(real(experts) * law.share_above(law.mean() / load / 2), std::min(real(experts) / 4, at_random),
                    at_random);
}

}  // namespace detail

ROOFLINE_END_NAMESPACE
