#pragma once

// Colours are attributes, which every program draws; the styles only change them for a dark page.

#include <fmt/format.h>

#include <array>

#include "chart/labels.hpp"
#include "chart/markup.hpp"
#include "text/strings.hpp"

namespace roofline::detail::svg {

inline constexpr const char* ink = "#24292f";
inline constexpr const char* faint_ink = "#59636e";

/// Okabe and Ito's colours, which colour-blind readers tell apart.
struct Colour {
  std::size_t index;

  [[nodiscard]] std::string as(std::string_view property) const {
    constexpr std::array<const char*, 6> light{"#0072b2", "#c85200", "#00875f", "#b5568d", "#9a6d00", "#59636e"};
    return fmt::format(R"(class="{}{}" {}="{}")", property, index % light.size(), property,
                       light[index % light.size()]);
  }
};

inline std::string ink_as(std::string_view property, bool is_faint = false) {
  return fmt::format(R"(class="{}-{}" {}="{}")", is_faint ? "faint" : "ink", property, property,
                     is_faint ? faint_ink : ink);
}

inline std::string shortened(std::string_view text, double width) {
  std::string safe = printable(text);
  if (text_width(safe) <= width) return safe;
  const auto continues_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; };
  std::size_t end = std::min(safe.size(), static_cast<std::size_t>(width));
  while (end > 0 && (continues_character(safe[end]) || text_width(safe.substr(0, end)) > width - 12)) --end;
  return safe.substr(0, end) + "…";
}

inline std::string line(Spot a, Spot b, std::string_view style) {
  return fmt::format("<line x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\" {}/>\n", a.x, a.y, b.x, b.y, style);
}

inline std::string text(Spot at, std::string_view words, std::string_view style) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", at.x, at.y, style, markup_text(words));
}

inline std::string label_in(const Box& box, std::string_view words, std::string_view paint) {
  return text({(box.left + box.right) / 2, box.bottom - 3.5}, words, fmt::format(R"(text-anchor="middle" {})", paint));
}

inline std::string level_symbol(Level level, Spot s, std::string_view paint) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" {}/>)", s.x, s.y,
                     level == Level::l2 ? "m-3.5-3.5h7v7h-7z" : "m0-4.5l4.5 8h-9z", paint);
}

}  // namespace roofline::detail::svg
