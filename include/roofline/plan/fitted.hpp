#pragma once

// Written by tools/fit_runs.cpp. docs/accuracy.md names the runs.

#include <array>
#include <roofline/plan/stack_constants.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// clang-format off
inline constexpr std::array<StackConstants, 7> framework_constants{{
    {1.16, 1, 0.78, 20, 0.214, 0, 0.178, 0, 0, 0, 0.27},  // torch-fsdp
    {1.11, 1.51, 0.654, 20, 0.178, 0, 0, 0, 0, 0, 0.258},  // megatron
    {1.42, 1, 1, 151, 0.2, 0.0259, 0, 1, 0, 0, 0.195},  // nanotron
    {1.17, 1.73, 1.35, 20, 0.2, 0.0111, 0, 0, 0, 0, 0.1},  // llm-foundry
    {1.21, 1, 1, 20, 0.204, 0.0175, 0, 0, 0, 0, 0.222},  // internevo
    {0.979, 1, 0.831, 20, 0.2, 0, 0, 0, 0, 0, 0.159},  // llmq
    {1, 1, 1, 20, 0.2, 0, 0, 0.117, 0, 0, 0.25},  // torchtune
}};
inline constexpr std::array<StackConstants, 4> engine_constants{{
    {1, 1, 0.815, 20, 0.2, 0, 0, 0, 386, 35.1, 0.155},  // vllm
    {1, 1, 0.538, 20, 0.2, 0, 0, 0, 518, 15.9, 0.144},  // sglang
    {1, 1, 0.971, 20, 0.2, 0, 0, 0, 442, 11.7, 0.169},  // tensorrt-llm
    {0.871, 1, 1, 20, 0.2, 0, 0, 0, 350, 0, 0.223},  // gpt-fast
}};
// clang-format on

}  // namespace detail
ROOFLINE_END_NAMESPACE
