#pragma once

#include <roofline/detail/prologue.hpp>

#include <cstdio>
#include <cstdlib>
#include <roofline/enum.hpp>
#include <roofline/text.hpp>
#include <utility>
#include <variant>

ROOFLINE_BEGIN_NAMESPACE

enum class ErrorCode {
  invalid_op,      ///< a field is missing, out of range or at odds with another
  invalid_device,  ///< a device lacks a figure that the roofs need
  unknown_device,  ///< the name is not in the catalog
  unsupported,     ///< the device cannot run this op, for example in this dtype
  bad_input,       ///< a file or an argument is not understood
  write_failed,    ///< the output could not be written
  no_gpu,          ///< no GPU, driver or permission
  file_not_found,  ///< a file to read is not there
  read_failed,     ///< it is there, but cannot be opened
};

template <>
struct detail::Names<ErrorCode> {
  static constexpr auto list = name_list("invalid_op", "invalid_device", "unknown_device", "unsupported", "bad_input",
                                         "write_failed", "no_gpu", "file_not_found", "read_failed");
};

struct Error {
  ErrorCode code = ErrorCode::bad_input;
  Text<639> message{};
};

namespace detail {

/// An error whose message is the given strings and integers, joined.
template <class... Parts>
[[gnu::cold, gnu::noinline]] constexpr Error fail(ErrorCode code, const Parts&... parts) {
  Error error{code, {}};
  (error.message.append(parts), ...);
  return error;
}

/// Lets a large value be built inside its Result, and not built and then copied.
template <class Make>
struct InPlace {
  Make make;
  constexpr operator decltype(make())() const { return make(); }
};
template <class Make>
InPlace(Make) -> InPlace<Make>;

/// Not constexpr, so reaching it in a constant expression is a compile error.
[[noreturn]] inline void read_of_failed_result(const char* message) {
  static_cast<void>(std::fprintf(stderr, "roofline: %s\n", message));
  std::abort();
}

}  // namespace detail

/// A value or the reason why there is none. Test it before reading: reading the side that is not
/// there is a compile error in a constant expression, and aborts with a message at run time.
///
/// On a temporary, `*`, `value()` and `error()` return by value, so `for (auto& h : best_hints(d, g).value().hints)` is
/// safe. `->` cannot: what it reaches ends with the statement, and in a range-for before the first iteration.
template <class T>
class [[nodiscard]] Result {
 public:
  constexpr Result(const T& value) : state_(std::in_place_index<0>, value) {}
  constexpr Result(T&& value) : state_(std::in_place_index<0>, std::move(value)) {}
  template <class Make>
  constexpr Result(const detail::InPlace<Make>& value) : state_(std::in_place_index<0>, value) {}
  constexpr Result(const Error& error) : state_(std::in_place_index<1>, error) {}

  [[nodiscard]] constexpr bool has_value() const { return state_.index() == 0; }
  constexpr explicit operator bool() const { return has_value(); }

  [[nodiscard]] constexpr const T& value() const& ROOFLINE_LIFETIME_BOUND {
    require_value();
    return std::get<0>(state_);
  }
  [[nodiscard]] constexpr T value() && {
    require_value();
    return std::get<0>(std::move(state_));
  }
  constexpr const T& operator*() const& ROOFLINE_LIFETIME_BOUND { return value(); }
  constexpr T operator*() && { return std::move(*this).value(); }
  constexpr const T* operator->() const ROOFLINE_LIFETIME_BOUND { return &value(); }

  [[nodiscard]] constexpr const Error& error() const& ROOFLINE_LIFETIME_BOUND {
    if (has_value()) detail::read_of_failed_result("error() was read from a result that holds a value");
    return std::get<1>(state_);
  }
  [[nodiscard]] constexpr Error error() && { return error(); }

 private:
  constexpr void require_value() const {
    if (!has_value()) detail::read_of_failed_result(std::get<1>(state_).message.c_str());
  }

  std::variant<T, Error> state_;
};

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
