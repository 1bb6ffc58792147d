#pragma once

// Reads the tables of docs/accuracy.md.

#include "support/shell.hpp"

namespace roofline::test {

/// In percentage points: rounding, and another libm, which can lead a fit to slightly different constants.
inline constexpr double error_margin = 0.2;
inline constexpr double in_range_margin = 1.5;

using FiguresByRow = std::map<std::string, std::vector<double>>;

/// The numbers in each row of the Markdown table that has this first heading, by the row's first cell.
inline FiguresByRow table_figures(const std::string& markdown, const std::string& heading) {
  const std::size_t start = markdown.find("| " + heading + " |");
  const std::vector<std::string> lines = lines_of(markdown.substr(start, markdown.find("\n\n", start) - start));
  FiguresByRow table;
  for (std::string line : std::vector(lines.begin() + 2, lines.end())) {
    std::vector<double>& figures = table[line.substr(2, line.find(" |") - 2)];
    line.erase(0, line.find(" |"));
    std::erase(line, ',');
    std::ranges::replace_if(
        line, [](char c) { return std::string_view("|%()").find(c) != std::string::npos; }, ' ');
    std::istringstream cells(line);
    figures.assign(std::istream_iterator<double>(cells), {});
  }
  return table;
}

inline FiguresByRow published(const std::string& heading) {
  return table_figures(contents_of(ROOFLINE_SOURCE "/docs/accuracy.md"), heading);
}

}  // namespace roofline::test
