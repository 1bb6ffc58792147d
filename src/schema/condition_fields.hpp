#pragma once

#include <functional>
#include <roofline/conditions.hpp>
#include <roofline/value.hpp>
#include <string_view>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A member of Conditions that says how a kernel was written or called.
struct ConditionField {
  std::string_view name;
  std::function<void(Conditions&, std::string_view text)> parse;
  std::function<Value(const Conditions&)> get;  ///< null at its default
};

const std::vector<ConditionField>& condition_fields();

/// Null if there is none of this name.
const ConditionField* condition_field(std::string_view name);

/// The algorithm of a convolution, as far as its kernel's name gives it away.
ConvAlgorithm algorithm_of(std::string_view kernel);

}  // namespace detail
ROOFLINE_END_NAMESPACE
