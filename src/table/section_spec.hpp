#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "table/writer.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A section's columns, each beside the function that fills it from a `Subject`.
template <class Subject>
class SectionSpec {
 public:
  using Fill = std::function<void(const Subject&, Row&)>;

  explicit SectionSpec(Section section = {}) : section_(std::move(section)) {}

  /// `fill` returns a Cell or a Value.
  template <class Function>
  void add(Column column, Function fill) {
    section_.columns.push_back(std::move(column));
    // std::function is slow to compile for each new type, so lambdas without captures go in as plain functions.
    if constexpr (std::is_empty_v<Function> && std::is_default_constructible_v<Function>) {
      fills_.emplace_back(+[](const Subject& subject, Row& cells) { cells.push_back(Cell{Function()(subject)}); });
    } else {
      fills_.emplace_back(
          [fill = std::move(fill)](const Subject& subject, Row& cells) { cells.push_back(Cell{fill(subject)}); });
    }
  }

  /// Adds all the columns of `other`. `view` gives a subject in the form that those columns take.
  template <class Other, class View>
  void include(SectionSpec<Other> other, View view) {
    section_.columns.insert(section_.columns.end(), other.section().columns.begin(), other.section().columns.end());
    fills_.emplace_back(
        [other = std::move(other), view](const Subject& subject, Row& cells) { other.append(view(subject), cells); });
  }

  void append(const Subject& subject, Row& cells) const {
    for (const Fill& fill : fills_) fill(subject, cells);
  }

  [[nodiscard]] const Section& section() const { return section_; }

  [[nodiscard]] Row row(const Subject& subject) const {
    heed_interruption();
    Row cells;
    cells.reserve(section_.columns.size());
    append(subject, cells);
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

/// A paragraph, which only people see.
inline Section in_words(std::string text) { return {.notes = {std::move(text)}}; }

inline Section at_length(Length length, Section section) {
  section.length = length;
  return section;
}

/// Puts the answer before all else that people see, in a table and in a page. `doubt` says what makes it uncertain.
inline void open_with(Report& report, const std::string& answer, const std::string& doubt = {}) {
  Section opening = in_words(answer);
  if (!doubt.empty()) opening.notes.push_back(doubt);
  report.chart.verdict.insert(report.chart.verdict.begin(), opening.notes.begin(), opening.notes.end());
  report.sections.insert(report.sections.begin(), std::move(opening));
}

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

/// For figures where 0 stands for unknown.
inline Value positive_or_null(double number) { return number > 0 ? Value(number) : Value(nullptr); }

}  // namespace detail
ROOFLINE_END_NAMESPACE
