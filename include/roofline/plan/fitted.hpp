#pragma once

// Written by tools/fit_runs.cpp. docs/accuracy.md names the runs.

#include <array>
#include <roofline/plan/stack_constants.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// clang-format off
inline constexpr std::array<StackConstants, 7> framework_constants{{
    {1.19, 1, 0.736, 20, 0.211, 0, 0.177, 0, 0, 0, 0.265},  // torch-fsdp
    {1.16, 1.58, 0.611, 20, 0.171, 0, 0, 0, 0, 0, 0.265},  // megatron
    {1.43, 1, 1, 151, 0.2, 0.0266, 0, 1, 0, 0, 0.194},  // nanotron
    {1.15, 1.96, 1.23, 20, 0.2, 0.0112, 0, 0, 0, 0, 0.1},  // llm-foundry
    {1.22, 1, 1, 20, 0.204, 0.0174, 0, 0, 0, 0, 0.227},  // internevo
    {0.985, 1, 0.82, 20, 0.2, 0, 0, 0, 0, 0, 0.124},  // llmq
    {1, 1, 1, 20, 0.2, 0, 0, 0.117, 0, 0, 0.25},  // torchtune
}};
inline constexpr std::array<StackConstants, 4> engine_constants{{
    {1, 1, 0.78, 20, 0.2, 0, 0, 0, 391, 36.7, 0.152},  // vllm
    {1, 1, 0.665, 20, 0.2, 0, 0, 0, 493, 14.8, 0.105},  // sglang
    {1, 1, 0.944, 20, 0.2, 0, 0, 0, 440, 11.6, 0.179},  // tensorrt-llm
    {0.87, 1, 1, 20, 0.2, 0, 0, 0, 350, 0, 0.22},  // gpt-fast
}};
// clang-format on

}  // namespace detail
ROOFLINE_END_NAMESPACE
