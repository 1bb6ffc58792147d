#pragma once

#include <roofline/roofline.hpp>

// Compiled apart from their callers, so that no argument is known at compile time.
namespace subjects {

using namespace roofline;

Result<Placement> place_gemm(const Device& device, const Gemm& op, const Conditions& conditions);
Result<Placement> place_any_op(const Device& device, const Op& op, const Conditions& conditions);
Result<Prediction> predict_gemm(const Device& device, const Gemm& op, const Conditions& conditions);

}  // namespace subjects
