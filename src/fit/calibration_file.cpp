#include <algorithm>
#include <nlohmann/json.hpp>
#include <roofline/fit.hpp>
#include <span>

#include "base/enums.hpp"
#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "fit/calibration_file.hpp"
#include "fit/terms.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

std::string name_in_files(Trait trait) { return std::string(to_string(trait)); }

std::string name_in_code(Trait trait) {
  static const std::map<Trait, std::string> spelt_out{
      {Trait::half, "half"}, {Trait::eight_bit, "eight_bit"}, {Trait::four_bit, "four_bit"}};
  return "Trait::" + (spelt_out.contains(trait) ? spelt_out.at(trait) : canonical(to_string(trait)));
}

std::string trait_names(Traits traits, std::string (*name_of)(Trait), std::string_view plus) {
  std::vector<std::string> parts;
  for (const Trait trait : all<Trait>()) {
    if (traits.any_of(trait)) parts.push_back(name_of(trait));
  }
  return fmt::format("{}", fmt::join(parts, plus));
}

std::string case_names(const Cases& cases, std::string (*name_of)(Trait), std::string_view plus,
                       std::string_view separator) {
  std::vector<std::string> names;
  for (const Traits traits : cases) names.push_back(trait_names(traits, name_of, plus));
  return fmt::format("{}", fmt::join(names, separator));
}

std::vector<Term> size_terms() {
  constexpr TimedSizes all;
  return {{"least_bytes", 0, 0, all.most_bytes},
          {"most_bytes", 0, 0, all.most_bytes},
          {"least_intensity", 0, 0, all.most_intensity},
          {"most_intensity", 0, 0, all.most_intensity}};
}

/// From names joined by "+".
Traits parse_case(std::string_view text) {
  Traits traits;
  for (const std::string_view name : split(text, '+')) {
    const auto& names = Names<Trait>::list;
    const auto position = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (position == names.size()) refuse("{} is not known", in_quotes(text));
    traits = traits.with(all<Trait>().at(position));
  }
  return traits;
}

std::string constants_in_code(const Fitted& fitted) {
  std::string text;
  std::size_t index = 0;
  for (const Term& term : terms_of(fitted.family)) {
    text += fmt::format("{}{}/*{}=*/{}", index > 0 ? "," : "", index % 3 == 0 ? "\n        " : " ", term.name,
                        fitted.constants.at(index));
    ++index;
  }
  return text;
}

std::span<const FittedLibrary> libraries_of(const Fitted& fitted) {
  return std::span(fitted.libraries).first(fitted.library_count);
}

std::string libraries_in_code(const Fitted& fitted) {
  std::string text;
  for (const FittedLibrary& each : libraries_of(fitted)) {
    text += fmt::format("{}{{KernelLibrary::{}, {}, {}, {}, {{{}}}, {{{}}},\n       {}}}",
                        text.empty() ? "" : ",\n      ", canonical(to_string(each.library)), each.rows, each.low,
                        each.high, fmt::join(members_of<double>(each.factors), ", "),
                        fmt::format("{:.4g}", fmt::join(members_of<double>(each.sizes), ", ")),
                        trait_names(each.traits, name_in_code, " + "));
  }
  return text;
}

template <class Values>
nlohmann::ordered_json named_values(const std::vector<Term>& terms, const Values& values) {
  auto object = nlohmann::ordered_json::object();
  for (const Term& term : terms) object.emplace(term.name, values.at(object.size()));
  return object;
}

std::string as_json_file(const std::vector<Fitted>& sets) {
  using Object = nlohmann::ordered_json;
  Object entries = Object::array();
  for (const Fitted& f : sets) {
    entries.push_back({{"family", to_string(f.family)},
                       {"architecture", f.architecture.view()},
                       {"devices", f.devices.view()},
                       {"timed", case_names(f.cases, name_in_files, "+", " ")},
                       {"rows", f.rows},
                       {"low", f.low},
                       {"high", f.high},
                       {"constants", named_values(terms_of(f.family), f.constants)}});
    for (const FittedLibrary& each : libraries_of(f)) {
      entries.back()["libraries"].push_back(
          {{"library", to_string(each.library)},
           {"rows", each.rows},
           {"low", each.low},
           {"high", each.high},
           {"factors", named_values(library_terms(), members_of<double>(each.factors))},
           {"sizes", named_values(size_terms(), members_of<double>(each.sizes))},
           {"traits", trait_names(each.traits, name_in_files, "+")}});
    }
  }
  return json_text({{"schema", json_schema}, {"calibration", entries}}, 2) + "\n";
}

std::string as_header(std::vector<Fitted> sets) {
  std::ranges::stable_sort(sets, {}, &Fitted::family);
  std::string text = fmt::format(R"(#pragma once

// Written by `roofline calibrate`. docs/accuracy.md has the command, and the credit for the timings.

#include <roofline/predict/fitted.hpp>

// clang-format off
ROOFLINE_BEGIN_NAMESPACE
namespace detail {{

template <class Lazy = void> ROOFLINE_LOCAL inline constexpr std::array<FittedIn<Lazy>, {}> built_in{{{{
)",
                                 sets.size());
  for (const Fitted& f : sets) {
    text += fmt::format("    {{Family::{}, {}, {},\n     {{{}}},\n     {}, {}, {}, {{{}}},\n     {{{}}}}},\n",
                        to_string(f.family), json_string(f.architecture), json_string(f.devices),
                        case_names(f.cases, name_in_code, " + ", ",\n      "), f.rows, f.low, f.high,
                        constants_in_code(f), libraries_in_code(f));
  }
  return text + "}};\n\n}  // namespace detail\nROOFLINE_END_NAMESPACE\n// clang-format on\n";
}

class CalibrationEntry {
 public:
  CalibrationEntry(const Lines& lines, const Json& entry) : lines_(lines), entry_(entry) {}

  [[nodiscard]] Fitted read() const {
    check_keys(entry_, {"family", "architecture", "devices", "timed", "rows", "low", "high", "constants", "libraries"});
    const auto family = choice<Family>(entry_, "family");
    Fitted fitted(family, member(entry_, "architecture").text, initial_constants(family));
    fitted.devices = member(entry_, "devices").text;
    const Json& timed = member(entry_, "timed");
    for (const std::string_view name : split(timed.text, ' '))
      fitted.cases.add(with_context(lines_.where(timed.line) + ": timed", [&] { return parse_case(name); }));
    read_range(entry_, fitted);
    read_values(member(entry_, "constants"), terms_of(fitted.family), fitted.constants.data());
    if (const Json* libraries = entry_.find("libraries")) {
      if (libraries->type != Json::Type::array || libraries->items.size() > fitted.libraries.size())
        refuse("{}: libraries: is not an array of at most {}", lines_.where(libraries->line), fitted.libraries.size());
      for (const Json& library : libraries->items) fitted.libraries.at(fitted.library_count++) = read_library(library);
    }
    return fitted;
  }

 private:
  [[nodiscard]] FittedLibrary read_library(const Json& object) const {
    check_keys(object, {"library", "rows", "low", "high", "factors", "sizes", "traits"});
    FittedLibrary library{choice<KernelLibrary>(object, "library")};
    read_range(object, library);
    std::vector<double> factors = members_of<double>(library.factors);
    read_values(member(object, "factors"), library_terms(), factors.data());
    library.factors = factors_from(factors.data());
    if (const Json* given = object.find("sizes")) {
      std::vector<double> sizes = members_of<double>(library.sizes);
      read_values(*given, size_terms(), sizes.data());
      library.sizes = {sizes[0], sizes[1], sizes[2], sizes[3]};
    }
    if (const Json* traits = object.find("traits"))
      library.traits = with_context(lines_.where(traits->line) + ": traits", [&] { return parse_case(traits->text); });
    return library;
  }

  template <class Ranged>
  void read_range(const Json& object, Ranged& into) const {
    into.rows = static_cast<int>(number(member(object, "rows"), 0, 2e9));
    into.low = number(member(object, "low"), 1e-3, 1);
    into.high = number(member(object, "high"), 1, 1e3);
  }

  /// A file from an earlier release lacks the constants that came after it. Those keep their initial values.
  void read_values(const Json& object, const std::vector<Term>& terms, double* values) const {
    std::vector<std::string_view> names(terms.size());
    std::ranges::transform(terms, names.begin(), &Term::name);
    check_keys(object, names);
    if (object.items.empty()) refuse("{}: {}: at least one is required", lines_.where(object.line), object.key);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (const Json* value = object.find(terms[i].name))
        values[i] = number(*value, terms[i].lowest, terms[i].highest, terms[i].help);
    }
  }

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

  template <class Enum>
  [[nodiscard]] Enum choice(const Json& object, std::string_view key) const {
    const Json& name = member(object, key);
    return with_context(fmt::format("{}: {}", lines_.where(name.line), key),
                        [&] { return parse_enum<Enum>(name.text); });
  }

  [[nodiscard]] double number(const Json& value, double lowest, double highest, std::string_view help = {}) const {
    return with_context(fmt::format("{}: {}", lines_.where(value.line), value.key), [&] {
      const double read =
          NumberReader(DecimalMark::point).real(value.type == Json::Type::string ? value.text : value.dump());
      if (read < lowest || read > highest)
        refuse("{} is not between {} and {}{}{}", in_quotes(value.text), lowest, highest,
               help.empty() ? "" : "; it is ", help);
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

}  // namespace detail

Result<Calibration> read_calibration(const Input& input) {
  return detail::as_result([&] { return detail::read_calibration_file(input); });
}

Result<std::size_t> write_calibration(const Calibration& calibration, const std::filesystem::path& file) {
  return detail::as_result([&] { return detail::store(detail::calibration_file(calibration, file)); });
}

ROOFLINE_END_NAMESPACE
