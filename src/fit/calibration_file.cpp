

#include <algorithm>
#include <roofline/fit.hpp>

#include "failure.hpp"
#include "input/enums.hpp"
#include "input/json.hpp"
#include "input/numbers.hpp"
#include "report/stored.hpp"
#include "text/json_text.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

std::string case_name(Traits traits) {
  std::vector<std::string_view> names;
  for (const Trait trait : all<Trait>()) {
    if (traits.any_of(trait)) names.push_back(to_string(trait));
  }
  return fmt::format("{}", fmt::join(names, "+"));
}

std::string case_names(const Cases& cases, std::string_view separator) {
  std::vector<std::string> names;
  for (const Traits traits : cases) names.push_back(case_name(traits));
  return fmt::format("{}", fmt::join(names, separator));
}

std::string string_literal(std::string_view text) {
  std::string literal;
  append_json_string(literal, text);
  return literal;
}

/// Each constant through `pattern`, in lines that start with `indent`.
std::string constant_lines(const Fitted& fitted, std::string_view pattern, std::string_view indent) {
  std::string text;
  std::size_t index = 0;
  for (const Term& term : terms_of(fitted.family)) {
    if (index > 0) text += ',';
    text += index++ % 3 == 0 ? fmt::format("\n{}", indent) : " ";
    text += fmt::format(fmt::runtime(pattern), term.name, fitted.constants.*term.member);
  }
  return text;
}

std::string as_json_file(const std::vector<Fitted>& sets) {
  std::vector<std::string> entries;
  entries.reserve(sets.size());
  for (const Fitted& f : sets) {
    entries.push_back(fmt::format(R"(
    {{
      "family": "{}", "architecture": {}, "devices": {},
      "timed": "{}", "rows": {}, "low": {}, "high": {},
      "constants": {{{}
      }}
    }})",
                                  to_string(f.family), string_literal(f.architecture), string_literal(f.devices),
                                  case_names(f.cases, " "), f.rows, f.low, f.high,
                                  constant_lines(f, R"("{}": {})", "        ")));
  }
  return fmt::format("{{\n  \"schema\": {},\n  \"calibration\": [{}\n  ]\n}}\n", json_schema, fmt::join(entries, ","));
}

std::string as_header(const std::vector<Fitted>& sets) {
  std::string text = fmt::format(R"(#pragma once

// Written by `roofline calibrate`. docs/accuracy.md has the command, and the credit for the timings.

#include <roofline/predict/fitted.hpp>

// clang-format off
namespace roofline::detail {{

inline constexpr std::array<Fitted, {}> built_in{{{{
)",
                                 sets.size());
  for (const Fitted& f : sets) {
    text += fmt::format("    {{Family::{}, {}, {},\n     \"{}\", {}, {}, {}, {{{}}}}},\n", to_string(f.family),
                        string_literal(f.architecture), string_literal(f.devices), case_names(f.cases, " \"\n     \""),
                        f.rows, f.low, f.high, constant_lines(f, R"({{"{}", {}}})", "        "));
  }
  return text + "}};\n\n}  // namespace roofline::detail\n// clang-format on\n";
}

class CalibrationEntry {
 public:
  CalibrationEntry(const Lines& lines, const Json& entry) : lines_(lines), entry_(entry) {}

  [[nodiscard]] Fitted read() const {
    check_keys(entry_, {"family", "architecture", "devices", "timed", "rows", "low", "high", "constants"});
    Fitted fitted(family(), member(entry_, "architecture").text);
    fitted.devices = member(entry_, "devices").text;
    const Json& timed = member(entry_, "timed");
    for (const std::string_view name : split(timed.text, ' ')) {
      const Traits traits = Traits::named(name);
      if (traits.count() != std::count(name.begin(), name.end(), '+') + 1) {
        refuse("{}: timed: {} is not known", lines_.where(timed.line), in_quotes(name));
      }
      fitted.cases.add(traits);
    }
    fitted.rows = static_cast<int>(number(member(entry_, "rows"), 0, 2e9));
    fitted.low = number(member(entry_, "low"), 1e-3, 1);
    fitted.high = number(member(entry_, "high"), 1, 1e3);

    const Json& constants = member(entry_, "constants");
    std::vector<std::string_view> names;
    for (const Term& term : terms_of(fitted.family)) names.push_back(term.name);
    check_keys(constants, names);
    for (const Term& term : terms_of(fitted.family)) {
      fitted.constants.*term.member = number(member(constants, term.name), term.lowest, term.highest);
    }
    return fitted;
  }

 private:
  [[nodiscard]] const Json& member(const Json& object, std::string_view name) const {
    const Json* found = object.find(name);
    if (found == nullptr) refuse("{}: {} is required", lines_.where(object.line), name);
    return *found;
  }

  void check_keys(const Json& object, const std::vector<std::string_view>& known) const {
    if (object.type != Json::Type::object)
      refuse("{}: {} is not an object", lines_.where(object.line), in_quotes(object.dump()));
    for (const Json& item : object.items) {
      if (std::find(known.begin(), known.end(), canonical(item.key)) != known.end()) continue;
      refuse("{}: {} is not a key here{}", lines_.where(item.line), in_quotes(item.key), suggestion(item.key, known));
    }
  }

  [[nodiscard]] Family family() const {
    const Json& name = member(entry_, "family");
    return at(lines_.where(name.line) + ": family", [&] { return parse_enum<Family>(name.text); });
  }

  [[nodiscard]] double number(const Json& value, double lowest, double highest) const {
    return at(fmt::format("{}: {}", lines_.where(value.line), value.key), [&] {
      const double read =
          NumberReader(DecimalMark::point).real(value.type == Json::Type::string ? value.text : value.dump());
      if (read < lowest || read > highest)
        refuse("{} is not between {} and {}", in_quotes(value.text), lowest, highest);
      return read;
    });
  }

  const Lines& lines_;
  const Json& entry_;
};

Calibration read_calibration_file(const Input& input) {
  Lines lines(input, {});
  const std::vector<Json> values = read_json(lines);
  const Json* list = values.front().find("calibration");
  if (values.size() > 1 || list == nullptr || list->type != Json::Type::array) {
    refuse("{}: is not a file from `roofline calibrate`: it needs one object with a calibration array",
           lines.file_name());
  }
  check_schema(values.front(), lines);
  Calibration calibration;
  std::vector<Fitted>& sets = CalibrationAccess::own(calibration);
  for (const Json& entry : list->items) {
    const Fitted fitted = CalibrationEntry(lines, entry).read();
    if (std::any_of(sets.begin(), sets.end(), [&](const Fitted& other) { return other.replaces(fitted); })) {
      refuse("{}: {} on {} is given twice", lines.where(entry.line), to_string(fitted.family),
             in_quotes(fitted.architecture));
    }
    sets.push_back(fitted);
  }
  return calibration;
}

}  // namespace

FileText calibration_file(const Calibration& calibration, const std::filesystem::path& path) {
  const std::vector<Fitted>& sets = CalibrationAccess::own(calibration);
  return {path, path.extension() == ".hpp" ? as_header(sets) : as_json_file(sets)};
}

}  // namespace roofline::detail

namespace roofline {

Result<Calibration> read_calibration(const Input& input) {
  return detail::as_result([&] { return detail::read_calibration_file(input); });
}

Result<std::size_t> write_calibration(const Calibration& calibration, const std::filesystem::path& file) {
  return detail::as_result([&] { return detail::store(detail::calibration_file(calibration, file)); });
}

}  // namespace roofline
