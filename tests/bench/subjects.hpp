#pragma once

#include <roofline/roofline.hpp>

// Compiled apart from their callers, so that no argument is known at compile time.
namespace subjects {

using namespace roofline;

inline constexpr Gemm gemm{.m = 8, .n = 4096, .k = 4096};
inline constexpr Op any_gemm = gemm;
inline constexpr Gemm large_gemm{
    .m = 8192, .n = 8192, .k = 8192};  // the dearest to predict, as it meets the power limit

Result<Placement> place_gemm(const Device& device, const Gemm& op, const Conditions& conditions);
Result<Placement> place_any_op(const Device& device, const Op& op, const Conditions& conditions);
Result<Prediction> predict_gemm(const Device& device, const Gemm& op, const Conditions& conditions);

}  // namespace subjects
