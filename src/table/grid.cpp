#include "table/grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json_text.hpp"
#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Three digits, or all of those before the point.
std::string rounded(double number) {
  return number >= 100 && number < 1e7 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string scaled(double number, double step, std::initializer_list<std::string_view> units) {
  const std::string_view* unit = units.begin();
  for (; number >= step - 0.5 && unit + 1 != units.end(); ++unit) number /= step;
  return fmt::format("{} {}", rounded(number), *unit);
}

std::string show(const Cell& cell, Unit unit) {
  std::string text;
  if (const auto* number = std::get_if<double>(&cell.value)) text = humanise(*number, unit);
  if (const auto* flag = std::get_if<bool>(&cell.value)) text = *flag ? "yes" : "no";
  if (const auto* words = std::get_if<std::string>(&cell.value)) text = printable(*words);
  if (const auto* json = std::get_if<RawJson>(&cell.value); json != nullptr && json->text != "null")
    text = printable(json->text);
  if (text.empty()) return text;
  if (cell.estimate) text.insert(0, "~");
  return cell.remark.empty() ? text : fmt::format("{} ({})", text, printable(cell.remark));
}

Grid on_its_side(const Grid& grid) {
  Grid sheet{{{grid.columns.front().heading}}, {}};
  for (const auto& row : grid.rows) sheet.columns.push_back({row.front()});
  for (std::size_t i = 1; i < grid.columns.size(); ++i) {
    auto& line = sheet.rows.emplace_back(1, grid.columns[i].heading);
    for (const auto& row : grid.rows) line.push_back(row[i].empty() ? "-" : row[i]);
  }
  return sheet;
}

template <class T>
void select(std::vector<T>& items, const std::vector<bool>& keep) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
}

}  // namespace

std::string humanise(double number, Unit unit) {
  switch (unit) {
    case Unit::real: return rounded(number);
    case Unit::flops: return scaled(number, 1000, {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP"});
    case Unit::bytes: return scaled(number, 1000, {"B", "kB", "MB", "GB", "TB", "PB"});
    case Unit::binary_bytes: return scaled(number, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
    case Unit::us: return scaled(number * 1000, 1000, {"ns", "us", "ms", "s"});
    case Unit::tflop_per_s: return number < 1 ? rounded(number * 1000) + " GFLOP/s" : rounded(number) + " TFLOP/s";
    case Unit::top_per_s: return rounded(number) + " TOP/s";
    case Unit::gb_per_s: return number < 1e4 ? rounded(number) + " GB/s" : rounded(number / 1000) + " TB/s";
    case Unit::share: return fmt::format("{:.1f}%", 100 * number);
    case Unit::ratio: return fmt::format("{:.2f}x", number);
    case Unit::plain: break;
  }
  std::string text;
  append_number(text, number);
  return text;
}

std::string time_text(Seconds time) { return humanise(in_us(time), Unit::us); }

std::string span_text(Seconds low, Seconds high) {
  const std::string from = time_text(low);
  const std::string to = time_text(high);
  const std::size_t unit = from.find(' ');
  return fmt::format("{} to {}", to.ends_with(from.substr(unit)) ? from.substr(0, unit) : from, to);
}

std::string ranged_text(Seconds time, Seconds low, Seconds high) {
  return fmt::format("{} ({})", time_text(time), span_text(low, high));
}

std::string overlap_text(std::string_view first, std::string_view second) {
  return fmt::format("The ranges of {} and {} overlap, so either may be the faster.", first, second);
}

std::string doubt_text(double uncalibrated_share) {
  constexpr const char* meaning = "The range in brackets is expected to cover 80% of real timings.";
  if (uncalibrated_share < 0.1) return meaning;
  return fmt::format(
      "{} It is wider than usual because {} uncalibrated: nothing similar was benchmarked.", meaning,
      uncalibrated_share > 0.995 ? "this case is" : fmt::format("{:.0f}% of the time is", 100 * uncalibrated_share));
}

void select_columns(Grid& grid, const std::vector<bool>& keep) {
  if (std::find(keep.begin(), keep.end(), false) == keep.end()) return;
  select(grid.columns, keep);
  for (auto& row : grid.rows) select(row, keep);
}

bool GridWriter::is_for_this_length() const {
  return section_->length != (is_verbose_ ? Length::brief : Length::verbose);
}

void GridWriter::finish() {
  if (has_left_out_ && !is_verbose_) print("", Layout::list, {}, {"--verbose shows more."});
}

void GridWriter::begin(const Section& section) {
  section_ = &section;
  shown_.clear();
  grid_ = {};
  has_estimates_ = false;
  const Shown least = section.layout != Layout::sheet ? Shown::if_room
                      : is_verbose_                   ? Shown::in_verbose_sheet
                                                      : Shown::in_sheet;
  for (std::size_t i = 0; i < section.columns.size(); ++i) {
    const Column& column = section.columns[i];
    has_left_out_ = has_left_out_ || (section.layout == Layout::sheet && column.shown == Shown::in_verbose_sheet);
    if (column.shown < least || section.only_for_programs || !is_for_this_length()) continue;
    shown_.push_back(i);
    grid_.columns.push_back({printable(column.heading), column.shown == Shown::if_room});
  }
}

void GridWriter::row(const Row& cells) {
  has_left_out_ = has_left_out_ || !is_for_this_length();
  if (shown_.empty()) return;
  auto& texts = grid_.rows.emplace_back();
  texts.reserve(shown_.size());
  for (const std::size_t i : shown_) {
    if (std::holds_alternative<double>(cells.at(i).value)) grid_.columns[texts.size()].numeric = true;
    has_estimates_ = has_estimates_ || cells[i].estimate;
    texts.push_back(show(cells[i], section_->columns[i].unit));
  }
}

void GridWriter::end(const std::vector<std::string>& notes) {
  has_left_out_ = has_left_out_ || (!is_for_this_length() && !notes.empty());
  std::vector<bool> used(grid_.columns.size(), false);
  for (const auto& row : grid_.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) used[i] = used[i] || !row[i].empty();
  }
  select_columns(grid_, used);
  if ((grid_.columns.empty() && notes.empty()) || !is_for_this_length()) return;
  if (section_->layout == Layout::sheet && !grid_.columns.empty()) grid_ = on_its_side(grid_);

  std::vector<std::string> safe_notes(notes.size());
  std::transform(notes.begin(), notes.end(), safe_notes.begin(), printable);
  if (has_estimates_)
    safe_notes.insert(safe_notes.begin(), "~ marks a figure that is estimated, or derived from an estimate.");
  print(printable(section_->title), section_->layout, std::move(grid_), std::move(safe_notes));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
