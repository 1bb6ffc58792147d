#pragma once

#include <algorithm>
#include <array>
#include <roofline/device.hpp>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A name is one of a product's stems ("a100") followed by any of its variant words, in any order. So
/// "A100 80GB PCIe" finds its product, while "A100" is never an A10 and "H200 NVL" is not an H200.
struct CatalogName {
  const Device* device = nullptr;
  std::string_view stems;     ///< space-separated, as `squeeze` writes them
  std::string_view variants;  ///< likewise: form factor, capacity, memory type
};

using SqueezedName = Text<95>;

constexpr bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

/// Takes the first word off a list.
constexpr std::string_view pop_word(std::string_view& words, char separator = ' ') {
  const std::string_view word = words.substr(0, words.find(separator));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

/// The longest of the words that `text` starts with.
constexpr std::size_t longest_prefix(std::string_view text, std::string_view words) {
  std::size_t longest = 0;
  while (!words.empty()) {
    const std::string_view word = pop_word(words);
    if (starts_with(text, word)) longest = std::max(longest, word.size());
  }
  return longest;
}

/// Lower case, without separators and brand words: "NVIDIA GeForce RTX 4090" gives "rtx4090".
constexpr SqueezedName squeeze(std::string_view name) {
  SqueezedName letters;
  for (const char c : name) {
    const char lower = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (c != ' ' && c != '-' && c != '_' && c != '\t') letters.append(std::string_view(&lower, 1));
  }
  std::string_view rest = letters;
  while (const std::size_t brand =
             longest_prefix(rest, "nvidia geforce tesla amd instinct huawei intel intel(r) datacentergpu")) {
    rest.remove_prefix(brand);
  }
  return rest;
}

/// Whether `text` is one of the `first` words, then any of the `later` ones. Every reading is tried,
/// as "sxm40gb" starts with both "sxm" and "sxm4".
constexpr bool is_made_of(std::string_view text, std::string_view first, std::string_view later) {
  while (!first.empty()) {
    const std::string_view word = pop_word(first);
    if (text == word || (starts_with(text, word) && is_made_of(text.substr(word.size()), later, later))) return true;
  }
  return false;
}

/// Edits needed to turn `a` into `b`, a swap of neighbours counting as one. Reads 48 characters at most.
constexpr std::size_t edit_distance(std::string_view a, std::string_view b) {
  constexpr std::size_t longest = 48;
  a = a.substr(0, longest);
  b = b.substr(0, longest);
  std::array<std::array<std::size_t, longest + 1>, 3> rows{};
  for (std::size_t i = 0; i <= a.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i + 2) % 3];
    const auto& two_above = rows[(i + 1) % 3];
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
        continue;
      }
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return rows[a.size() % 3][b.size()];
}

/// How unlike a product a name is, for suggestions. A stem that begins the name, or that the name
/// begins, is nearer than one that is an edit away.
constexpr std::size_t dissimilarity(std::string_view squeezed, const CatalogName& product) {
  std::size_t least = 4 * edit_distance(squeezed, squeeze(product.device->id));
  for (std::string_view stems = product.stems; !stems.empty();) {
    const std::string_view stem = pop_word(stems);
    const std::size_t shared = std::min(squeezed.size(), stem.size());
    const std::size_t head = edit_distance(squeezed.substr(0, shared), stem.substr(0, shared));
    least = std::min({least, 4 * edit_distance(squeezed, stem), 4 * head + (shared < 3 ? 5 : 2)});
  }
  return least;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
