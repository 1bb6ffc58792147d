#pragma once

// Inside this library a failure is an exception. Every public function turns it into a Result.

#include <fmt/format.h>

#include <roofline/io.hpp>
#include <roofline/result.hpp>
#include <stdexcept>
#include <string_view>
#include <utility>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

class Failure : public std::runtime_error {
 public:
  Failure(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw Failure(ErrorCode::bad_input, fmt::format(message, std::forward<Args>(args)...));
}

/// Long loops call this. Where Python has set the check, Ctrl-C ends them with its exception.
inline thread_local void (*interruption_check)() = nullptr;
inline void heed_interruption() {
  if (interruption_check != nullptr) interruption_check();
}

template <class T>
T unwrap(Result<T> result) {
  if (!result) throw Failure(result.error().code, result.error().message.c_str());
  return std::move(result).value();
}

/// Runs `step`, and puts `where` in front of the message if it fails.
template <class Step>
decltype(auto) with_context(std::string_view where, Step&& step) {
  try {
    return step();
  } catch (const Failure& failure) {
    if (where.empty()) throw;
    throw Failure(failure.code(), fmt::format("{}: {}", where, failure.what()));
  }
}

template <class Body>
auto as_result(Body&& body) -> Result<decltype(body())> {
  try {
    return body();
  } catch (const Failure& failure) {
    return Error{failure.code(), failure.what()};
  }
}

template <class... Args>
void emit_warning(const Warn& warn, fmt::format_string<Args...> message, Args&&... args) {
  if (warn) warn(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
