#include "base/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <streambuf>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_line_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_held_values = 250'000;
constexpr std::size_t max_held_bytes = std::size_t{16} << 20U;

/// Python's json module writes NaN and Infinity bare, which JSON does not allow. They are read as text.
void quote_non_finite(std::string& line) {
  if (!mentions(line, {"NaN", "Infinity"})) return;
  std::string quoted;
  bool is_in_string = false;
  for (std::string_view rest = line; !rest.empty();) {
    std::size_t length = is_in_string && rest.front() == '\\' ? 2 : 1;
    bool is_bare = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_in_string && rest.starts_with(word)) std::tie(length, is_bare) = std::pair(word.size(), true);
    }
    if (rest.front() == '"') is_in_string = !is_in_string;
    quoted.append(is_bare ? "\"" : "").append(rest.substr(0, length)).append(is_bare ? "\"" : "");
    rest.remove_prefix(std::min(length, rest.size()));
  }
  line = std::move(quoted);
}

/// Hands the parser no more than a line at a time, so that `Lines` always knows where it is.
class LineBuffer : public std::streambuf {
 public:
  explicit LineBuffer(Lines& lines) : lines_(lines) {}

  /// The parser keeps all that it has read since the last value.
  void note_value() { since_value_ = 0; }
  [[nodiscard]] bool is_at_end() const { return is_at_end_; }

 protected:
  int_type underflow() override {
    if (since_value_ > max_held_bytes) refuse("{}: a value is longer than 16 MiB", lines_.where(lines_.number()));
    if (given_ == line_.size()) {
      given_ = 0;
      is_at_end_ = !lines_.next(line_, max_line_bytes);
      if (is_at_end_) {
        line_.clear();
        return traits_type::eof();
      }
      quote_non_finite(line_);
      if (!lines_.ended_abruptly()) line_ += '\n';
    }
    const std::size_t piece = std::min<std::size_t>(line_.size() - given_, 4096);
    setg(&line_[given_], &line_[given_], &line_[given_ + piece]);
    given_ += piece;
    since_value_ += piece;
    return traits_type::to_int_type(*gptr());
  }

 private:
  Lines& lines_;
  std::string line_;
  std::size_t given_ = 0;
  std::size_t since_value_ = 0;
  bool is_at_end_ = false;
};

class TreeBuilder : public nlohmann::json_sax<nlohmann::json> {
 public:
  TreeBuilder(const Lines& lines, LineBuffer& buffer, const TakeElement& take)
      : lines_(lines), buffer_(buffer), take_(take) {}

  std::vector<Json> values;

  bool null() override { return add(make(Json::Type::null, "null")); }
  bool boolean(bool value) override { return add(make(Json::Type::boolean, value ? "true" : "false")); }
  bool number_integer(number_integer_t value) override { return add(make(Json::Type::number, std::to_string(value))); }
  bool number_unsigned(number_unsigned_t value) override {
    return add(make(Json::Type::number, std::to_string(value)));
  }
  bool number_float(number_float_t /*value*/, const string_t& digits) override {
    std::string text = digits;
    std::replace(text.begin(), text.end(), ',', '.');  // the lexer writes the C locale's decimal mark
    return add(make(Json::Type::number, std::move(text)));
  }
  bool string(string_t& value) override { return add(make(Json::Type::string, std::move(value))); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::Type::object); }
  bool start_array(std::size_t /*size*/) override { return open(Json::Type::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    if (buffer_.is_at_end())
      refuse("{}: invalid JSON: the file ends in the middle of a value, so it seems cut off",
             lines_.where(lines_.number()));
    // Its own position restarts with each top-level value, so keep the cause alone.
    const std::string_view what = error.what();
    const std::size_t dash = what.find(" - ");
    const std::string_view cause =
        dash == std::string_view::npos ? what.substr(what.find("] ") + 2) : what.substr(dash + 3);
    refuse("{}: invalid JSON: {}", lines_.where(lines_.number()), printable(Text<199>(cause)));
  }

 private:
  struct Held {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };

  Json make(Json::Type type, std::string text) {
    buffer_.note_value();
    held_before_.push_back(held_);
    held_ = {held_.values + 1, held_.bytes + key_.size() + text.size()};
    if (held_.values > max_held_values || held_.bytes > max_held_bytes) {
      refuse("{}: has more than {} values or 16 MiB of text, not counting a list's ops", lines_.where(lines_.number()),
             max_held_values);
    }
    return {type, std::exchange(key_, {}), std::move(text), {}, lines_.number()};
  }

  bool add(Json value) {
    const bool is_element = open_.empty() || open_.back().type == Json::Type::array;
    if (is_element && take_ && take_(value, open_)) {
      held_ = held_before_.back();
    } else {
      (open_.empty() ? values : open_.back().items).push_back(std::move(value));
    }
    held_before_.pop_back();
    return true;
  }

  bool open(Json::Type type) {
    if (open_.size() == max_depth)
      refuse("{}: JSON is nested more than {} deep", lines_.where(lines_.number()), max_depth);
    open_.push_back(make(type, {}));
    return true;
  }

  bool close() {
    Json value = std::move(open_.back());
    open_.pop_back();
    if (value.type == Json::Type::object) {
      std::set<std::string_view> keys;
      for (const Json& item : value.items) {
        if (!keys.insert(item.key).second)
          refuse("{}: {} is given twice", lines_.where(item.line), in_quotes(item.key));
      }
    }
    return add(std::move(value));
  }

  const Lines& lines_;
  LineBuffer& buffer_;
  const TakeElement& take_;
  Held held_;
  std::vector<Held> held_before_;  ///< each value that is not yet finished
  std::vector<Json> open_;
  std::string key_;
};

bool is_scalar(const Json& value) { return value.type != Json::Type::array && value.type != Json::Type::object; }

nlohmann::ordered_json as_library_value(const Json& value) {
  using Library = nlohmann::ordered_json;
  if (value.type == Json::Type::string) return value.text;
  if (is_scalar(value)) {
    const Library scalar = Library::parse(value.text);
    const bool would_lose_digits = scalar.is_number_float() && value.text.find_first_of(".eE") == std::string::npos;
    return would_lose_digits ? Library(value.text) : scalar;  // a whole number of over 64 bits
  }
  Library all = value.type == Json::Type::array ? Library::array() : Library::object();
  for (const Json& item : value.items) (all.is_array() ? all.emplace_back() : all[item.key]) = as_library_value(item);
  return all;
}

/// Skips white space and comments; false at the end of the file.
bool has_more(std::istream& in, const Lines& lines) {
  std::string comment;
  while ((in >> std::ws).peek() == '/') {
    in.get();
    const int kind = in.get();
    if (kind != '/' && kind != '*') refuse("{}: invalid JSON: unexpected '/'", lines.where(lines.number()));
    while (std::getline(in, comment, kind == '/' ? '\n' : '/') && kind == '*' && !comment.ends_with('*')) {
    }
  }
  return in.good();
}

}  // namespace

const Json* Json::find(std::string_view name) const {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Json& item) { return canonical(item.key) == name; });
  return found == items.end() ? nullptr : &*found;
}

std::string Json::dump() const {
  return is_scalar(*this) && type != Type::string ? text : json_text(as_library_value(*this));
}

std::vector<Json> read_json(Lines& lines, const TakeElement& take) {
  LineBuffer buffer(lines);
  std::istream in(&buffer);
  in.exceptions(std::ios::badbit);  // lets a Failure from `lines` through
  TreeBuilder builder(lines, buffer, take);
  if (!has_more(in, lines)) refuse("{}: is empty", lines.file_name());
  do {
    nlohmann::json::sax_parse(in, &builder, nlohmann::json::input_format_t::json, /*strict=*/false,
                              /*ignore_comments=*/true);
  } while (has_more(in, lines));
  return std::move(builder.values);
}

void check_schema(const Json& object, const Lines& lines) {
  const Json* schema = object.find("schema");
  if (schema == nullptr || schema->text == std::to_string(json_schema) ||
      schema->text == fmt::format("{}.0", json_schema))
    return;
  refuse("{}: schema: {} is not known to this version, which reads schema {}", lines.where(schema->line),
         in_quotes(schema->dump()), json_schema);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
