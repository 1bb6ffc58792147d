#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/writer.hpp"

namespace roofline::detail {

/// A section's columns, each beside the function that fills it from a `Subject`.
template <class Subject>
class SectionSpec {
 public:
  using Fill = std::function<Cell(const Subject&)>;

  explicit SectionSpec(Section section = {}) : section_(std::move(section)) {}

  /// `fill` returns a Cell or a Value.
  template <class Function>
  void add(Column column, Function fill) {
    section_.columns.push_back(std::move(column));
    fills_.emplace_back([fill = std::move(fill)](const Subject& subject) { return Cell{fill(subject)}; });
  }

  [[nodiscard]] const Section& section() const { return section_; }

  [[nodiscard]] Row row(const Subject& subject) const {
    Row cells;
    cells.reserve(fills_.size());
    for (const Fill& fill : fills_) cells.push_back(fill(subject));
    return cells;
  }

  template <class Range>
  [[nodiscard]] Section filled(const Range& subjects) const {
    Section section = section_;
    for (const Subject& subject : subjects) section.rows.push_back(row(subject));
    return section;
  }

 private:
  Section section_;
  std::vector<Fill> fills_;
};

inline Value text_or_null(std::string_view text) { return text.empty() ? Value(nullptr) : Value(std::string(text)); }

/// A number, or a quantity in FLOPs, bytes and seconds.
template <class T>
Value number_or_null(const std::optional<T>& figure) {
  if constexpr (std::is_arithmetic_v<T>) {
    return figure ? Value(static_cast<double>(*figure)) : Value(nullptr);
  } else {
    return figure ? Value(figure->value()) : Value(nullptr);
  }
}

/// Puts the columns of `more` after those of `section`. Both have the same number of rows.
inline void append_columns(Section& section, const Section& more) {
  section.columns.insert(section.columns.end(), more.columns.begin(), more.columns.end());
  for (std::size_t i = 0; i < section.rows.size(); ++i) {
    section.rows[i].insert(section.rows[i].end(), more.rows.at(i).begin(), more.rows.at(i).end());
  }
}

/// For figures where 0 stands for unknown.
inline Value positive_or_null(double number) { return number > 0 ? Value(number) : Value(nullptr); }

}  // namespace roofline::detail
