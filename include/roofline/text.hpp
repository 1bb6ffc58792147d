#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace roofline {

/// A string stored in place, so that errors and devices own their words, allocate nothing and work
/// in constant expressions. Text beyond the capacity is cut, and then ends in "...".
template <std::size_t Capacity>
class Text {
 public:
  static constexpr std::size_t capacity = Capacity;

  constexpr Text() = default;
  template <class String, class = std::enable_if_t<std::is_convertible_v<const String&, std::string_view>>>
  constexpr Text(const String& text) {
    append(std::string_view(text));
  }

  constexpr Text& append(std::string_view text) {
    for (const char c : text) {
      if (size_ == Capacity) return mark_cut();
      chars_[size_++] = c;
    }
    return *this;
  }

  constexpr Text& append(std::int64_t number) {
    if (number < 0) append("-");
    std::int64_t place = 1;
    while (number / place >= 10 || number / place <= -10) place *= 10;
    for (; place > 0; place /= 10) {
      const std::int64_t digit = number / place % 10;
      append(std::string_view("0123456789").substr(static_cast<std::size_t>(digit < 0 ? -digit : digit), 1));
    }
    return *this;
  }

  [[nodiscard]] constexpr std::string_view view() const { return {chars_.data(), size_}; }
  [[nodiscard]] constexpr const char* c_str() const { return chars_.data(); }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  constexpr operator std::string_view() const { return view(); }

  friend constexpr bool operator==(const Text& a, std::string_view b) { return a.view() == b; }
  friend constexpr bool operator!=(const Text& a, std::string_view b) { return a.view() != b; }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Text& text) {
    return out << text.view();
  }

 private:
  constexpr Text& mark_cut() {
    std::size_t dots = Capacity - 3;
    const auto continues_utf8 = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; };
    while (dots > 0 && continues_utf8(chars_[dots])) --dots;
    while (dots < Capacity) chars_[dots++] = '.';
    return *this;
  }

  std::array<char, Capacity + 1> chars_{};
  std::size_t size_ = 0;
};

}  // namespace roofline
