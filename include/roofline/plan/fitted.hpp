#pragma once

// Written by tools/fit_runs.cpp. docs/accuracy.md names the runs.

#include <array>
#include <roofline/plan/stack_constants.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// clang-format off
inline constexpr std::array<StackConstants, 7> framework_constants{{
    {1.19, 1, 0.729, 20, 0.211, 0, 0.178, 0, 0, 0, 0.268},  // torch-fsdp
    {1.15, 1.59, 0.604, 20, 0.172, 0, 0, 0, 0, 0, 0.256},  // megatron
    {1.43, 1, 1, 151, 0.2, 0.0265, 0, 1, 0, 0, 0.194},  // nanotron
    {1.16, 1.96, 1.23, 20, 0.2, 0.0112, 0, 0, 0, 0, 0.1},  // llm-foundry
    {1.22, 1, 1, 20, 0.204, 0.0174, 0, 0, 0, 0, 0.227},  // internevo
    {0.986, 1, 0.822, 20, 0.2, 0, 0, 0, 0, 0, 0.117},  // llmq
    {1, 1, 1, 20, 0.2, 0, 0, 0.117, 0, 0, 0.25},  // torchtune
}};
inline constexpr std::array<StackConstants, 4> engine_constants{{
    {1, 1, 0.772, 20, 0.2, 0, 0, 0, 391, 36.5, 0.15},  // vllm
    {1, 1, 0.665, 20, 0.2, 0, 0, 0, 490, 14.8, 0.103},  // sglang
    {1, 1, 0.893, 20, 0.2, 0, 0, 0, 470, 11.8, 0.177},  // tensorrt-llm
    {0.869, 1, 1, 20, 0.2, 0, 0, 0, 350, 0, 0.223},  // gpt-fast
}};
// clang-format on

}  // namespace detail
ROOFLINE_END_NAMESPACE
