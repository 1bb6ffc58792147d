#include "schema/condition_fields.hpp"

#include <algorithm>

#include "base/enums.hpp"
#include "base/strings.hpp"
#include "schema/kinds.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

template <class T>
ConditionField condition(std::string_view name, T Conditions::*member) {
  const auto parse = [member](Conditions& conditions, std::string_view text) {
    if constexpr (std::is_enum_v<T>) {
      conditions.*member = parse_enum<T>(text);
    } else {
      conditions.*member = parse_flag(text);
    }
  };
  const auto get = [member](const Conditions& conditions) -> Value {
    if (conditions.*member == Conditions().*member) return nullptr;
    if constexpr (std::is_enum_v<T>) {
      return std::string(to_string(conditions.*member));
    } else {
      return conditions.*member == true;
    }
  };
  return {name, parse, get};
}

}  // namespace

const std::vector<ConditionField>& condition_fields() {
  using C = Conditions;
  // This does not compile if a member is added, so that the table cannot fall behind.
  [[maybe_unused]] const auto [timing, cache, measured, library, layout, algorithm, contiguous, quantise, appends,
                               epilogue] = C();
  static const std::vector<ConditionField> fields{
      condition("library", &C::library),     condition("layout", &C::layout),
      condition("algorithm", &C::algorithm), condition("contiguous", &C::contiguous),
      condition("quantise", &C::quantise),   condition("appends", &C::appends),
      condition("epilogue", &C::epilogue)};
  return fields;
}

const ConditionField* condition_field(std::string_view name) {
  const auto found = std::ranges::find(condition_fields(), name, &ConditionField::name);
  return found == condition_fields().end() ? nullptr : &*found;
}

ConvAlgorithm algorithm_of(std::string_view kernel) {
  if (mentions(kernel, {"winograd", "Sp3Asm"})) return ConvAlgorithm::winograd;
  if (mentions(kernel, {"fft"})) return ConvAlgorithm::fft;
  if (mentions(kernel, {"Cijk_", "Im2", "Col2Im", "im2col"})) return ConvAlgorithm::im2col;
  return mentions(kernel, {"implicit", "igemm", "grouped_conv"}) ? ConvAlgorithm::implicit : ConvAlgorithm::unknown;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
