#include "input/op_source.hpp"

#include <set>

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

class RowsInMemory : public OpSource {
 public:
  explicit RowsInMemory(std::vector<OpRow> rows) : rows_(std::move(rows)) {}

  [[nodiscard]] ListContents contents() const override {
    ListContents contents;
    std::set<const Kind*> used;
    std::set<std::string_view> columns;
    for (const OpRow& row : rows_) {
      used.insert(&kind_of(as_written(row.op)));
      for (const auto& [key, value] : row.other_columns) {
        if (columns.insert(key).second) contents.other_columns.push_back(key);
      }
    }
    contents.kinds.assign(used.begin(), used.end());
    return contents;
  }

  const OpRow* next() override { return next_ < rows_.size() ? &rows_[next_++] : nullptr; }

 private:
  std::vector<OpRow> rows_;
  std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<OpSource> rows_in_memory(std::vector<OpRow> rows) {
  return std::make_unique<RowsInMemory>(std::move(rows));
}

std::unique_ptr<OpSource> open_ops(const Input& input, const ReadOptions& options) {
  auto lines = std::make_unique<Lines>(input, options.warn);
  const std::string extension = canonical(input.path.extension().string());
  const std::string start = lines->first_characters(2);
  // A CSV file's title may start with a bracket, and a JSON file with a comment.
  const bool is_json = start.starts_with('{') || start == "[{" || start == "[]" ||
                       (!start.empty() && (extension == ".json" || extension == ".jsonl"));
  return is_json ? rows_in_memory(read_json_ops(*lines, options)) : open_csv_ops(std::move(lines), options);
}

}  // namespace roofline::detail

namespace roofline {

Result<std::vector<OpRow>> read_ops(const Input& input, const ReadOptions& options) {
  return detail::as_result([&] {
    std::vector<OpRow> rows;
    const auto source = detail::open_ops(input, options);
    while (const OpRow* row = source->next()) rows.push_back(*row);
    return rows;
  });
}

}  // namespace roofline
