#pragma once

#include <type_traits>

#include <roofline/detail/prologue.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// A duration is known by its members, because <chrono> is slow to compile.
template <class T, class = void>
inline constexpr bool is_duration = false;
template <class T>
inline constexpr bool is_duration<T, std::void_t<typename T::period, decltype(T::zero().count())>> = true;

}  // namespace detail

/// A double with a dimension, so that FLOPs divided by a bandwidth cannot pass for a time.
/// Name the unit on the way in, `us(1.5)`, and on the way out, `in_us(t)`.
template <int Flop, int Byte, int Second>
class Quantity {
  template <class Duration, bool Holds = true>
  using IfTime = std::enable_if_t<Holds && Flop == 0 && Byte == 0 && Second == 1 && detail::is_duration<Duration>, int>;

  template <class Duration>
  [[nodiscard]] constexpr double ticks() const {
    return value_ * Duration::period::den / Duration::period::num;
  }

 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(double base_units) : value_(base_units) {}
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, bool> = true>
  constexpr explicit Quantity(Integer base_units) : value_(static_cast<double>(base_units)) {}

  /// `Seconds` converts from and to any `std::chrono::duration`. Only the conversion that rounds is explicit.
  template <class Duration, IfTime<Duration> = 0>
  constexpr Quantity(Duration time)
      : value_(static_cast<double>(time.count()) * Duration::period::num / Duration::period::den) {}

  template <class Duration, IfTime<Duration, std::is_floating_point_v<typename Duration::rep>> = 0>
  constexpr operator Duration() const {
    return Duration(static_cast<typename Duration::rep>(ticks<Duration>()));
  }

  template <class Duration, IfTime<Duration, std::is_integral_v<typename Duration::rep>> = 0>
  constexpr explicit operator Duration() const {
    return Duration(static_cast<typename Duration::rep>(ticks<Duration>() + (value_ < 0 ? -0.5 : 0.5)));
  }

  /// The value in FLOPs, bytes and seconds.
  [[nodiscard]] constexpr double value() const { return value_; }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }

  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity(a.value_ + b.value_); }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity(a.value_ - b.value_); }
  friend constexpr Quantity operator*(Quantity a, double factor) { return Quantity(a.value_ * factor); }
  friend constexpr Quantity operator*(double factor, Quantity a) { return a * factor; }
  friend constexpr Quantity operator/(Quantity a, double divisor) { return Quantity(a.value_ / divisor); }
  friend constexpr bool operator==(Quantity a, Quantity b) { return a.value_ == b.value_; }
  friend constexpr bool operator!=(Quantity a, Quantity b) { return a.value_ != b.value_; }
  friend constexpr bool operator<(Quantity a, Quantity b) { return a.value_ < b.value_; }
  friend constexpr bool operator>(Quantity a, Quantity b) { return a.value_ > b.value_; }
  friend constexpr bool operator<=(Quantity a, Quantity b) { return a.value_ <= b.value_; }
  friend constexpr bool operator>=(Quantity a, Quantity b) { return a.value_ >= b.value_; }

 private:
  double value_ = 0;
};

namespace detail {

/// A product or ratio whose dimensions cancel is a plain double.
template <int Flop, int Byte, int Second>
constexpr auto with_dimension(double value) {
  if constexpr (Flop == 0 && Byte == 0 && Second == 0) {
    return value;
  } else {
    return Quantity<Flop, Byte, Second>(value);
  }
}

}  // namespace detail

template <int F1, int B1, int S1, int F2, int B2, int S2>
constexpr auto operator*(Quantity<F1, B1, S1> a, Quantity<F2, B2, S2> b) {
  return detail::with_dimension<F1 + F2, B1 + B2, S1 + S2>(a.value() * b.value());
}

template <int F1, int B1, int S1, int F2, int B2, int S2>
constexpr auto operator/(Quantity<F1, B1, S1> a, Quantity<F2, B2, S2> b) {
  return detail::with_dimension<F1 - F2, B1 - B2, S1 - S2>(a.value() / b.value());
}

using Flops = Quantity<1, 0, 0>;
using Bytes = Quantity<0, 1, 0>;
using Seconds = Quantity<0, 0, 1>;
using Frequency = Quantity<0, 0, -1>;
using FlopRate = Quantity<1, 0, -1>;
using Bandwidth = Quantity<0, 1, -1>;
using Intensity = Quantity<1, -1, 0>;

// These take a number of any type, such as a `std::size_t`.
template <class Number = double>
constexpr Bytes kib(Number n) {
  return Bytes(n) * 1024;
}
template <class Number = double>
constexpr Bytes mib(Number n) {
  return kib(n) * 1024;
}
template <class Number = double>
constexpr Bytes gib(Number n) {
  return mib(n) * 1024;
}
template <class Number = double>
constexpr Bytes gb(Number n) {
  return Bytes(n) * 1e9;
}

constexpr Seconds us(double n) { return Seconds(n / 1e6); }
constexpr Seconds ms(double n) { return Seconds(n / 1e3); }
constexpr Frequency mhz(double n) { return Frequency(n * 1e6); }
constexpr Bandwidth gb_per_s(double n) { return Bandwidth(n * 1e9); }
constexpr FlopRate tflop_per_s(double n) { return FlopRate(n * 1e12); }

constexpr double in_gib(Bytes size) { return size / gib(1); }
constexpr double in_gb(Bytes size) { return size / gb(1); }
constexpr double in_us(Seconds time) { return time.value() * 1e6; }
constexpr double in_ms(Seconds time) { return time.value() * 1e3; }
constexpr double in_mhz(Frequency clock) { return clock / mhz(1); }
constexpr double in_gb_per_s(Bandwidth rate) { return rate / gb_per_s(1); }
constexpr double in_tflop_per_s(FlopRate rate) { return rate / tflop_per_s(1); }

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
