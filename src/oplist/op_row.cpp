#include "oplist/op_row.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "base/enums.hpp"
#include "base/failure.hpp"
#include "base/strings.hpp"
#include "entries/entry_columns.hpp"
#include "schema/condition_fields.hpp"
#include "schema/network.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Role = InputColumn::Role;

constexpr std::size_t most_values_warned_of = 10;

const std::map<std::string_view, Role>& row_columns() {
  static const auto roles = [] {
    std::map<std::string_view, Role> all{
        {"op", Role::op},         {"name", Role::name},   {"count", Role::count},          {"device", Role::device},
        {"timing", Role::timing}, {"cache", Role::cache}, {"measured_us", Role::measured}, {"inputs", Role::setting}};
    for (const WiringField& field : wiring_fields()) all.emplace(field.name, Role::setting);
    for (const ConditionField& field : condition_fields()) all.emplace(field.name, Role::setting);
    return all;
  }();
  return roles;
}

/// What spreadsheets, R and databases write in an empty cell.
bool is_blank(std::string_view text) {
  if (text.empty()) return true;
  if (text.size() > 4 || (text.front() >= '0' && text.front() <= '9')) return false;
  const std::string word = canonical(text);
  return text == "-" || word == "na" || word == "n/a" || word == "null" || word == "none";
}

void read_row_column(Role role, std::string_view text, const NumberReader& numbers, OpRow& row) {
  switch (role) {
    case Role::count: row.count = numbers.amount(text); break;
    case Role::device: row.device = text; break;
    case Role::timing: row.conditions.timing = parse_enum<Timing>(text); break;
    case Role::cache: row.conditions.cache = parse_enum<Cache>(text); break;
    case Role::measured: row.conditions.measured = us(numbers.real(text)); break;
    default: break;
  }
}

/// Names joined by "+", or a JSON array of them.
std::vector<std::string> parse_inputs(std::string_view text) {
  std::vector<std::string> names;
  if (const auto array = nlohmann::json::parse(text.starts_with('[') ? text : "0", nullptr, false); array.is_array()) {
    for (const auto& name : array) {
      if (name.is_structured()) refuse("{} is not a list of names", in_quotes(text));
      names.push_back(name.is_string() ? name.get<std::string>() : name.dump());
    }
    return names;
  }
  for (const std::string_view name : split(text, '+')) names.emplace_back(trim(name));
  std::erase(names, "");
  return names;
}

void read_setting(std::string_view key, std::string_view text, OpRow& row) {
  if (key == "inputs") {
    row.inputs = parse_inputs(text);
  } else if (const WiringField* field = wiring_field(key)) {
    field->parse(row.wiring, text);
  } else {
    condition_field(key)->parse(row.conditions, text);
  }
}

void keep_cell(const InputCell& cell, OpRow& row) {
  std::string text(cell.text);
  row.other_columns.emplace_back(cell.column->key,
                                 cell.is_json ? Value(RawJson{std::move(text)}) : Value(std::move(text)));
}

const Kind& kind_named_in(const std::vector<InputCell>& cells) {
  for (const InputCell& cell : cells) {
    if (cell.column->role == Role::op && !trim(cell.text).empty()) return find_kind(cell.text);
  }
  refuse("op is required; it names the kind, such as gemm");
}

}  // namespace

InputColumn::InputColumn(std::string_view heading) : key(spelt_with_ise(canonical(heading))) {
  if (const auto found = row_columns().find(key); found != row_columns().end()) {
    role = found->second;
    holds_numbers = role == Role::count || role == Role::measured;
    return;
  }
  for (const Kind& kind : kinds()) {
    if (const KindField* field = kind.field(key)) {
      role = Role::field;
      holds_whole_numbers = field->type == KindField::Type::whole;
      holds_numbers = holds_whole_numbers || field->type == KindField::Type::real;
      return;
    }
  }
  if (is_result_key(key)) {
    role = Role::result;
  } else {
    key = trim(heading);
  }
}

OpRow RowParser::parse(const std::vector<InputCell>& cells, const NumberReader& numbers, std::string origin) {
  OpRow row{.origin = std::move(origin)};
  const Kind& kind = with_context(row.origin, [&]() -> const Kind& { return kind_named_in(cells); });
  OpBuilder op(kind);
  const NumberReader json_numbers(DecimalMark::point);
  for (const InputCell& cell : cells) {
    with_context(cell.origin.empty() ? row.origin : cell.origin,
                 [&] { read_cell(cell, kind, cell.is_json ? json_numbers : numbers, op, row); });
  }
  with_context(row.origin, [&] {
    read_settings(cells, row);
    row.op = op.finish();
  });
  row.default_dtype = !op.was_given("dtype");
  row.explicit_matmul = op.was_given("matmul");
  return row;
}

/// Returns whether the value was understood.
bool RowParser::read_leniently(const InputCell& cell, const OpRow& row, const std::function<void()>& read) {
  try {
    with_context(cell.column->key, read);
    return true;
  } catch (const Failure& failure) {
    if (is_strict_) throw;
    if (warned_of_value_.size() < most_values_warned_of && warned_of_value_.emplace(failure.what()).second)
      emit_warning(warn_, "{}: {}; it is passed through unused", row.origin, failure.what());
    return false;
  }
}

/// The fabric comes last, as it changes the network.
void RowParser::read_settings(const std::vector<InputCell>& cells, OpRow& row) {
  for (const bool is_fabric : {false, true}) {
    for (const InputCell& cell : cells) {
      const std::string_view key = cell.column->key;
      if (key == "inputs" && !row.inputs) row.inputs.emplace();
      if (cell.column->role == Role::setting && (key == "fabric") == is_fabric && !is_blank(trim(cell.text)))
        read_leniently(cell, row, [&] { read_setting(key, trim(cell.text), row); });
    }
  }
}

void RowParser::read_cell(const InputCell& cell, const Kind& kind, const NumberReader& numbers, OpBuilder& op,
                          OpRow& row) {
  const InputColumn& column = *cell.column;
  const std::string_view text = trim(cell.text);
  const KindField* field = column.role == Role::field ? kind.field(column.key) : nullptr;
  if (column.role == Role::other || column.role == Role::setting || (column.role == Role::field && field == nullptr)) {
    pass_through(cell, kind, row);
  } else if (column.role == Role::name) {
    if (!cell.is_json || text != "null") row.name = cell.text;
  } else if (field != nullptr && (field->required ? !text.empty() : !is_blank(text))) {
    const auto read = [&] { op.set(*field, text, numbers); };
    if (!field->is_lenient) {
      with_context(column.key, read);
    } else if (!read_leniently(cell, row, read)) {
      keep_cell(cell, row);
    }
  } else if (!is_blank(text)) {
    with_context(column.key, [&] { read_row_column(column.role, text, numbers, row); });
  }
}

void RowParser::pass_through(const InputCell& cell, const Kind& kind, OpRow& row) {
  const InputColumn& column = *cell.column;
  if (column.role == Role::field) {
    if (is_blank(trim(cell.text)) || is_result_key(column.key)) return;
    if (warned_of_unused_.emplace(kind.name, column.key).second) {
      emit_warning(warn_, "{}: {} has no field {}, so {} is passed through unused", row.origin, kind.name, column.key,
                   in_quotes(cell.text));
    }
  }
  keep_cell(cell, row);
}

void RowParser::check_spelling(const std::vector<const InputColumn*>& unchecked,
                               const std::vector<const InputColumn*>& columns, std::string_view origin) const {
  if (unchecked.empty()) return;
  std::vector<std::string_view> absent;
  for (const auto& [name, role] : row_columns()) {
    if (role != Role::name) absent.push_back(name);
  }
  for (const Kind& kind : kinds()) {
    for (const KindField& field : kind.fields) absent.push_back(field.name);
  }
  for (const InputColumn* present : columns) std::erase(absent, present->key);
  static const std::map<std::string, std::string_view> other_words{{"precision", "dtype"},
                                                                   {"data_type", "dtype"},
                                                                   {"datatype", "dtype"},
                                                                   {"gpu", "device"},
                                                                   {"bs", "batch"},
                                                                   {"b", "batch"},
                                                                   {"time_us", "measured_us"},
                                                                   {"duration_us", "measured_us"},
                                                                   {"latency_us", "measured_us"}};
  for (const InputColumn* column : unchecked) {
    if (column->role != Role::other) continue;
    const auto synonym = other_words.find(canonical(column->key));
    const std::string_view word = synonym == other_words.end() ? column->key : synonym->second;
    if (const std::string hint = suggestion(word, absent); !hint.empty()) {
      emit_warning(warn_, "{}: {} is not a field, so it is passed through unused{}", origin, in_quotes(column->key),
                   hint);
    }
  }
}

void check_distinct(const std::vector<const InputColumn*>& columns) {
  std::set<std::string_view> seen;
  for (const InputColumn* column : columns) {
    if (!seen.insert(column->key).second) refuse("{} is given twice", in_quotes(column->key));
  }
}

namespace {

/// A size on the command line may be written as 128k.
std::string typed_value(const KindField* field, std::string_view text) {
  return field != nullptr && field->type == KindField::Type::whole && canonical(text).ends_with('k')
             ? without_suffix(text, 1024)
             : std::string(text);
}

}  // namespace
}  // namespace detail

Result<OpRow> parse_op(std::string_view kind, const std::vector<std::string>& assignments) {
  using namespace detail;
  return as_result([&] {
    const Kind& known = find_kind(kind);
    std::vector<InputColumn> columns{InputColumn("op")};
    columns.reserve(assignments.size() + 1);
    std::vector<const InputColumn*> given{columns.data()};
    std::vector<InputCell> cells{{columns.data(), kind}};
    const NumberReader numbers;
    std::deque<std::string> values;
    for (const std::string_view assignment : assignments) {
      const std::size_t equals = assignment.find('=');
      if (equals == std::string_view::npos || equals + 1 == assignment.size()) {
        refuse("{} is not FIELD=VALUE", in_quotes(assignment));
      }
      const InputColumn& column = columns.emplace_back(assignment.substr(0, equals));
      if (!row_columns().contains(column.key) && known.field(column.key) == nullptr) {
        std::vector<std::string_view> names = known.field_names();
        const std::string listed = fmt::format("; its fields are {}", fmt::join(names, " "));
        for (const auto& entry : row_columns()) names.push_back(entry.first);
        const std::string hint = suggestion(column.key, names);
        refuse("{} has no field {}{}", known.name, in_quotes(column.key), hint.empty() ? listed : hint);
      }
      given.push_back(&column);
      cells.push_back(
          {&column, values.emplace_back(typed_value(known.field(column.key), assignment.substr(equals + 1)))});
    }
    check_distinct(given);
    return RowParser({}, true).parse(cells, numbers, {});
  });
}

ROOFLINE_END_NAMESPACE
