#include <fmt/format.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "table/writer.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A key of a row's object: a column, or an object of further keys.
struct JsonKey {
  std::string quoted_key;
  std::size_t column = 0;
  std::vector<JsonKey> children{};
};

std::string quote(std::string_view key) {
  std::string text;
  text += json_string(key);
  return text;
}

std::vector<JsonKey> nest(const std::vector<Column>& columns) {
  std::vector<JsonKey> top;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].key.empty()) continue;
    std::vector<JsonKey>* level = &top;
    for (const std::string& parent : columns[i].parents) {
      const std::string key = quote(parent);
      const auto found =
          std::find_if(level->begin(), level->end(), [&](const JsonKey& n) { return n.quoted_key == key; });
      level = found != level->end() ? &found->children : &level->emplace_back(JsonKey{key}).children;
    }
    level->push_back({quote(columns[i].key), i});
  }
  return top;
}

/// Writes each row on a line of its own. A row is no nlohmann object, which would round the digits of users' own
/// values and write counts above 2^64 with an exponent.
class JsonWriter : public Writer {
 public:
  explicit JsonWriter(Output& out) : out_(out) { out_.text += fmt::format("{{\n  \"schema\": {}", json_schema); }

  void begin(const Section& section) override {
    skipping_ = section.key.empty();

    keys_ = nest(section.columns);
    rows_ = 0;
    section_ = &section;
  }

  void row(const Row& cells) override {
    if (rows_ == 0 && section_->layout == Layout::summary) append_members(keys_, cells, ",\n  ");
    if (skipping_) return;
    if (rows_ == 0) open_list();
    out_.text += rows_++ == 0 ? "\n    " : ",\n    ";
    append_object(keys_, cells);
    out_.flush_if_full();
  }

  void end(const std::vector<std::string>& /*notes*/) override {
    if (skipping_) return;
    if (rows_ == 0) open_list();
    out_.text += rows_ == 0 ? "]" : "\n  ]";
  }

  void finish() override { out_.text += "\n}\n"; }

 private:
  void open_list() { out_.text += fmt::format(",\n  {}: [", quote(section_->key)); }

  void append_object(const std::vector<JsonKey>& keys, const Row& cells) {
    out_.text += '{';
    append_members(keys, cells, ", ");
    out_.text += '}';
  }

  void append_members(const std::vector<JsonKey>& keys, const Row& cells, std::string_view separator) {
    std::string& text = out_.text;
    for (const JsonKey& key : keys) {
      const Value& value = cells.at(key.column).value;
      if (key.children.empty() && std::holds_alternative<std::monostate>(value)) continue;
      if (text.back() != '{') text += separator;
      text += key.quoted_key;
      text += ": ";
      if (key.children.empty()) {
        append_value(value);
      } else {
        append_object(key.children, cells);
      }
    }
  }

  void append_value(const Value& value) {
    if (std::holds_alternative<std::nullptr_t>(value)) out_.text += "null";
    if (const auto* number = std::get_if<double>(&value)) append_number(out_.text, *number);
    if (const auto* flag = std::get_if<bool>(&value)) out_.text += *flag ? "true" : "false";
    if (const auto* text = std::get_if<std::string>(&value)) out_.text += json_string(*text);
    if (const auto* json = std::get_if<RawJson>(&value)) out_.text += json->text;
  }

  Output& out_;
  const Section* section_ = nullptr;
  std::vector<JsonKey> keys_;
  std::size_t rows_ = 0;
  bool skipping_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_json_writer(Output& out) { return std::make_unique<JsonWriter>(out); }

}  // namespace detail
ROOFLINE_END_NAMESPACE
