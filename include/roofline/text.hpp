#pragma once

#include <roofline/detail/prologue.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

ROOFLINE_BEGIN_NAMESPACE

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
    // Plain pointers, because the compiler runs this for every letter of the catalog in each file that includes it.
    const bool is_cut = text.size() > Capacity - size_;
    const char* from = text.data();
    char* to = chars_.data() + size_;
    size_ = is_cut ? Capacity : size_ + text.size();
    for (const char* const end = chars_.data() + size_; to != end;) *to++ = *from++;
    return is_cut ? mark_cut() : *this;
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

  [[nodiscard]] constexpr std::string_view view() const ROOFLINE_LIFETIME_BOUND { return {chars_.data(), size_}; }
  [[nodiscard]] constexpr const char* c_str() const ROOFLINE_LIFETIME_BOUND { return chars_.data(); }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  constexpr operator std::string_view() const ROOFLINE_LIFETIME_BOUND { return view(); }

  friend constexpr bool operator==(const Text& a, std::string_view b) {
    // Written out, so that comparing with a literal needs no call.
    return a.view().size() == b.size() && std::string_view::traits_type::compare(a.c_str(), b.data(), b.size()) == 0;
  }
  friend constexpr bool operator!=(const Text& a, std::string_view b) { return !(a == b); }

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

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
