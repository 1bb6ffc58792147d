#pragma once

// Written by tools/fit_runs.cpp. docs/accuracy.md names the runs.

#include <array>
#include <roofline/plan/stack_constants.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

// clang-format off
inline constexpr std::array<StackConstants, 7> framework_constants{{
    {1.19, 1, 0.552, 20, 0.218, 0, 0.181, 0, 0, 0, 0.353},  // torch-fsdp
    {1.15, 1.59, 0.615, 20, 0.169, 0, 0, 0, 0, 0, 0.264},  // megatron
    {1.43, 1, 1, 151, 0.2, 0.0266, 0, 1, 0, 0, 0.194},  // nanotron
    {1.15, 1.96, 1.22, 20, 0.2, 0.0112, 0, 0, 0, 0, 0.1},  // llm-foundry
    {1.22, 1, 1, 20, 0.204, 0.0175, 0, 0, 0, 0, 0.225},  // internevo
    {0.986, 1, 0.817, 20, 0.2, 0, 0, 0, 0, 0, 0.118},  // llmq
    {1, 1, 1, 20, 0.2, 0, 0, 0.117, 0, 0, 0.25},  // torchtune
}};
inline constexpr std::array<StackConstants, 4> engine_constants{{
    {1, 1, 0.782, 20, 0.2, 0, 0, 0, 392, 36.5, 0.152},  // vllm
    {1, 1, 0.671, 20, 0.2, 0, 0, 0, 494, 14.8, 0.104},  // sglang
    {1, 1, 0.937, 20, 0.2, 0, 0, 0, 451, 11.6, 0.182},  // tensorrt-llm
    {0.868, 1, 1, 20, 0.2, 0, 0, 0, 350, 0, 0.225},  // gpt-fast
}};
// clang-format on

}  // namespace detail
ROOFLINE_END_NAMESPACE
