#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/strings.hpp"
#include "table/grid.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t column_gap = 2;
/// A list wraps its text down to this width before it gives up a column.
constexpr std::size_t comfortable_width = 22;
constexpr std::size_t sheet_columns_per_page = 3;

using Widths = std::vector<std::size_t>;

std::size_t total(const Widths& widths) {
  return std::accumulate(widths.begin(), widths.end(), column_gap * widths.size()) - column_gap;
}

Widths natural_widths(const Grid& grid) {
  Widths widths;
  for (const GridColumn& column : grid.columns) {
    std::size_t width = 1;
    for (const std::string_view word : split(column.heading, ' ')) width = std::max(width, display_width(word));
    widths.push_back(column.numeric ? width : std::max(width, display_width(column.heading)));
  }
  for (const auto& row : grid.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  for (std::size_t& width : widths) width = std::min(width, page_width);
  return widths;
}

/// The headings of numbers are wrapped only where the page needs it.
Widths with_whole_headings(Widths widths, const Grid& grid) {
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const std::size_t heading = display_width(grid.columns[i].heading);
    if (heading > widths[i] && total(widths) + heading - widths[i] <= page_width) widths[i] = heading;
  }
  return widths;
}

/// Narrows the widest column, again and again, until the page fits or all are down to `least`.
Widths squeezed(Widths widths, std::size_t least) {
  for (std::size_t used = total(widths); used > page_width; --used) {
    std::size_t& widest = *std::max_element(widths.begin(), widths.end());
    if (widest <= least) break;
    --widest;
  }
  return widths;
}

/// Takes out text columns that are the same in every row, and returns them as one line.
std::string hoist_constants(Grid& grid) {
  std::vector<std::string> constants;
  std::vector<bool> keep(grid.columns.size(), true);
  for (std::size_t i = 0; i < keep.size() && grid.rows.size() > 1; ++i) {
    const GridColumn& column = grid.columns[i];
    const auto differs = [&](const auto& row) { return row[i] != grid.rows.front()[i]; };
    const bool is_setting = column.heading == "device" || column.heading == "dtype" || column.droppable;
    if (!is_setting || column.numeric || std::any_of(grid.rows.begin(), grid.rows.end(), differs)) continue;
    constants.push_back(fmt::format("{}: {}", column.heading, grid.rows.front()[i]));
    keep[i] = false;
  }
  select_columns(grid, keep);
  return fmt::format("{}", fmt::join(constants, ", "));
}

/// Gives up droppable columns, last first, until the rest fit. Returns their headings.
std::vector<std::string> drop_to_fit(Grid& grid) {
  Widths widths = natural_widths(grid);
  for (std::size_t& width : widths) width = std::min(width, comfortable_width);
  std::size_t used = total(widths);
  std::vector<bool> keep(widths.size(), true);
  std::vector<std::string> dropped;
  for (std::size_t i = widths.size(); i-- > 0 && used > page_width;) {
    if (!grid.columns[i].droppable) continue;
    keep[i] = false;
    used -= widths[i] + column_gap;
    dropped.insert(dropped.begin(), grid.columns[i].heading);
  }
  select_columns(grid, keep);
  return dropped;
}

class TableWriter : public GridWriter {
 public:
  TableWriter(Output& out, const Style& style) : GridWriter(style.verbose), out_(out), colour_(style.colour) {}

 private:
  void print(const std::string& title, Layout layout, Grid grid, std::vector<std::string> notes) override {
    if (std::exchange(started_, true)) out_.text += '\n';
    print_paragraph(title);
    if (!grid.columns.empty()) {
      if (layout == Layout::sheet) {
        print_sheet(grid);
      } else {
        print_paragraph(hoist_constants(grid));
        if (const auto dropped = drop_to_fit(grid); !dropped.empty()) {
          notes.push_back(
              fmt::format("Columns hidden to fit the width: {}. --format csv has them all.", fmt::join(dropped, ", ")));
        }
        print_grid(grid);
      }
      if (!notes.empty()) out_.text += '\n';
    }
    for (const std::string& note : notes) print_paragraph(note);
  }

  void print_paragraph(const std::string& text) {
    if (text.empty()) return;
    for (const std::string& line : wrap(text, page_width)) out_.text += line + "\n";
  }

  /// A sheet that is too wide continues below, with its labels repeated.
  void print_sheet(const Grid& grid) {
    const std::size_t count = grid.columns.size();
    const std::size_t per_page = total(natural_widths(grid)) <= page_width ? count : sheet_columns_per_page;
    for (std::size_t first = 1; first < count; first += per_page) {
      std::vector<bool> keep(count);
      for (std::size_t i = 0; i < count; ++i) keep[i] = i == 0 || (i >= first && i < first + per_page);
      Grid page = grid;
      select_columns(page, keep);
      if (first > 1) out_.text += '\n';
      print_grid(page);
    }
  }

  void print_grid(const Grid& grid) {
    if (grid.columns.empty()) return;
    const Widths widths = with_whole_headings(squeezed(natural_widths(grid), 2), grid);
    std::vector<std::string> headings;
    std::vector<std::string> rules;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      headings.push_back(grid.columns[i].heading);
      rules.emplace_back(widths[i], '-');
    }
    print_row(grid, widths, headings, "1");
    print_row(grid, widths, rules, "2");
    for (const auto& row : grid.rows) print_row(grid, widths, row, {});
  }

  void print_row(const Grid& grid, const Widths& widths, const std::vector<std::string>& cells,
                 std::string_view style) {
    std::vector<std::vector<std::string>> lines;
    std::size_t height = 1;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      lines.push_back(display_width(cells[i]) <= widths[i] ? std::vector{cells[i]} : wrap(cells[i], widths[i]));
      height = std::max(height, lines.back().size());
    }
    for (std::size_t line = 0; line < height; ++line) {
      std::size_t pending = 0;  // spaces, written only when text follows
      for (std::size_t i = 0; i < cells.size(); ++i) {
        const std::string_view text = line < lines[i].size() ? std::string_view(lines[i][line]) : "";
        const std::size_t padding = widths[i] - std::min(widths[i], display_width(text));
        const bool right = grid.columns[i].numeric;
        if (right) pending += padding;
        if (!text.empty()) {
          out_.text.append(std::exchange(pending, 0), ' ');
          append_styled(text, style);
        }
        pending += column_gap + (right ? 0 : padding);
      }
      out_.text += '\n';
    }
    out_.flush_if_full();
  }

  /// `style` is an ANSI code. Without one, the two bounds get colours that colour-blind readers tell apart.
  void append_styled(std::string_view text, std::string_view style) {
    if (style.empty()) style = text == "compute" ? "33" : text == "memory" ? "36" : "";
    out_.text += colour_ && !style.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
  }

  Output& out_;
  bool colour_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_table_writer(Output& out, const Style& style) {
  return std::make_unique<TableWriter>(out, style);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
