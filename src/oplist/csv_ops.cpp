#include <algorithm>
#include <deque>
#include <set>

#include "base/csv.hpp"
#include "base/failure.hpp"
#include "base/strings.hpp"
#include "oplist/op_row.hpp"
#include "oplist/op_source.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Role = InputColumn::Role;

/// Rows read ahead, to learn the decimal mark and, in a short list, exactly which kinds it holds.
constexpr std::size_t lookahead_rows = 2000;

bool is_op_header(const std::vector<std::string>& cells) {
  const auto has = [&](auto&& matches) {
    return std::any_of(cells.begin(), cells.end(),
                       [&](const std::string& cell) { return matches(InputColumn(cell).role); });
  };
  return has([](Role role) { return role == Role::op; }) &&
         has([](Role role) { return role != Role::op && role != Role::other; });
}

class CsvOps : public OpSource {
 public:
  CsvOps(std::unique_ptr<Lines> lines, const ReadOptions& options)
      : lines_(std::move(lines)),
        csv_(*lines_, {is_op_header, "an 'op' column and the ops' fields, such as op,m,n,k,"}, options.warn),
        numbers_(options.decimal_mark, csv_.delimiter(), "pass --decimal point or --decimal comma"),
        parser_(options.warn) {
    read_header();
    CsvRecord record;
    while (ahead_.size() < lookahead_rows && csv_.next(record)) {
      observe_numbers(record);
      ahead_.push_back(record);
    }
    numbers_.settle();
    if (ahead_.empty() && lines_->ended_abruptly())
      refuse("{}: ends before its first op, so it seems cut off", lines_->file_name());
    if (ahead_.empty()) emit_warning(options.warn, "{}: has a header but no rows", lines_->file_name());
  }

  [[nodiscard]] ListContents contents() const override {
    const bool all_read = ahead_.size() < lookahead_rows;
    ListContents contents;
    contents.kinds = all_read ? kinds_read_ahead() : kinds_that_the_header_allows();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const auto is_filled = [&](const CsvRecord& record) {
        return i < record.cells.size() && !record.cells[i].empty();
      };
      const bool is_spare = is_unnamed(i) && all_read && std::none_of(ahead_.begin(), ahead_.end(), is_filled);
      const Role role = columns_[i].role;
      if ((role == Role::other || role == Role::field || role == Role::setting) && !is_spare)
        contents.other_columns.push_back(columns_[i].key);
    }
    return contents;
  }

  const OpRow* next() override {
    if (!ahead_.empty()) {
      record_ = std::move(ahead_.front());
      ahead_.pop_front();
    } else if (csv_.next(record_)) {
      with_context(lines_->where(record_.line), [&] { observe_numbers(record_); });
    } else {
      return nullptr;
    }
    cells_.clear();
    for (std::size_t i = 0; i < record_.cells.size(); ++i) {
      if (!is_unnamed(i) || !record_.cells[i].empty()) cells_.push_back({&columns_[i], record_.cells[i]});
    }
    row_ = parser_.parse(cells_, numbers_, lines_->where(record_.line));
    return &row_;
  }

 private:
  [[nodiscard]] bool is_unnamed(std::size_t column) const { return csv_.header().cells[column].empty(); }

  void read_header() {
    const CsvRecord& header = csv_.header();
    for (std::size_t i = 0; i < header.cells.size(); ++i) {
      columns_.emplace_back(is_unnamed(i) ? fmt::format("column_{}", i + 1) : header.cells[i]);
    }
    std::vector<const InputColumn*> all;
    all.reserve(columns_.size());
    for (const InputColumn& column : columns_) all.push_back(&column);
    const std::string origin = lines_->where(header.line);
    with_context(origin, [&] { check_distinct(all); });
    parser_.check_spelling(all, all, origin);
  }

  void observe_numbers(const CsvRecord& record) {
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      if (columns_[i].holds_numbers) numbers_.observe(trim(record.cells[i]), columns_[i].holds_whole_numbers);
    }
  }

  [[nodiscard]] std::set<const Kind*> kinds_read_ahead() const {
    const auto is_op = [](const InputColumn& column) { return column.role == Role::op; };
    const auto op = static_cast<std::size_t>(std::find_if(columns_.begin(), columns_.end(), is_op) - columns_.begin());
    std::set<const Kind*> used;
    for (const CsvRecord& record : ahead_) {
      if (op >= record.cells.size()) continue;
      // An unknown kind is refused when its turn comes, so that errors come in the file's order.
      if (const auto kind = as_result([&] { return &find_kind(record.cells[op]); })) used.insert(*kind);
    }
    return used;
  }

  [[nodiscard]] std::set<const Kind*> kinds_that_the_header_allows() const {
    const auto is_served = [&](const KindField& field) {
      const auto is_it = [&](const InputColumn& column) { return column.key == field.name; };
      return !field.required || std::any_of(columns_.begin(), columns_.end(), is_it);
    };
    std::set<const Kind*> allowed;
    for (const Kind& kind : kinds()) {
      if (std::all_of(kind.fields.begin(), kind.fields.end(), is_served)) allowed.insert(&kind);
    }
    return allowed;
  }

  std::unique_ptr<Lines> lines_;
  CsvReader csv_;
  NumberReader numbers_;
  RowParser parser_;
  std::vector<InputColumn> columns_;
  std::deque<CsvRecord> ahead_;
  CsvRecord record_;
  std::vector<InputCell> cells_;
  OpRow row_;
};

}  // namespace

std::unique_ptr<OpSource> open_csv_ops(std::unique_ptr<Lines> lines, const ReadOptions& options) {
  return std::make_unique<CsvOps>(std::move(lines), options);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
