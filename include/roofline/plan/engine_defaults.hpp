#pragma once

// What an engine allows itself unless it is told otherwise. The figures are from the sources of vLLM 0.36 (arg_utils.py
// and config/cache.py), SGLang 1.0 (memory_hook.py) and TensorRT-LLM (llm_args.py).

#include <roofline/plan/plan.hpp>
#include <roofline/predict/architecture.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline Error bad_setting(const char* text) { return fail(ErrorCode::invalid_op, text); }

/// The most of each in one step.
struct EngineLimits {
  std::int64_t sequences = 2048;
  std::int64_t prompt_tokens = 8192;
};

ROOFLINE_LAZY EngineLimits vllm_limits(const Device& device, RequestLoad load) {
  const auto is_a = [&](std::string_view product) {
    return device.name.view().find(product) != std::string_view::npos;
  };
  const bool is_large = device.dram.size >= gib(70) && !is_a("A100") && !is_a("GB10");
  const bool is_offline = load == RequestLoad::offline;  // its class LLM, and not its server
  if (!is_large) return {256, is_offline ? 8192 : 2048};
  return {1024, is_offline || device.dram.size >= gib(160) ? 16384 : 8192};
}

ROOFLINE_LAZY EngineLimits sglang_limits(const Device& device, const Scenario& s) {
  EngineLimits limits{s.draft_tokens > 0 ? 48 : 2048, 2048};
  for (const double threshold : {20, 60, 160}) limits.prompt_tokens *= device.dram.size >= gib(threshold) ? 2 : 1;
  return limits;
}

/// The scenario has an engine.
ROOFLINE_LAZY EngineLimits engine_limits(const Device& device, const Scenario& s) {
  if (s.engine == Engine::vllm) return vllm_limits(device, s.load);
  return s.engine == Engine::sglang ? sglang_limits(device, s) : EngineLimits();
}

/// The model's own type, unless the checkpoint names another. SGLang narrows that of DeepSeek's sparse attention.
/// TensorRT-LLM gets fp8 and fp4 products only from a quantised checkpoint, and NVIDIA's name an fp8 cache.
ROOFLINE_LAZY std::optional<DType> default_cache_dtype(const Device& device, const Transformer& m, const Scenario& s) {
  if (m.design.quantisation.cache) return m.design.quantisation.cache;
  const bool needs_checkpoint =
      m.design.quantisation.formats.empty() && (s.dtype == DType::fp8 || s.dtype == DType::fp4);
  if (s.engine == Engine::tensorrt_llm && needs_checkpoint) return DType::fp8;
  const bool is_sparse_on_blackwell = m.design.indexer.top_k > 0 && architecture_of(device).generation >= 10;
  if (s.engine == Engine::sglang && (is_sparse_on_blackwell || m.design.quirks.output_groups > 0)) return DType::fp8;
  return {};
}

/// Whether it sets memory aside once, and leaves the rest of the GPU for fragmentation.
ROOFLINE_LAZY bool has_memory_pool(const Scenario& s) { return s.engine && s.engine != Engine::gpt_fast; }

/// SGLang's --mem-fraction-static, which is for the weights and the cache. The rest is for activations and CUDA graphs.
ROOFLINE_LAZY double sglang_static_share(const Device& device, const Scenario& s) {
  const double chunk = real(s.prefill_chunk > 0 ? s.prefill_chunk : sglang_limits(device, s).prompt_tokens);
  const bool is_large = device.dram.size > gib(60);
  const bool is_wide = s.tensor_parallel >= 4;
  const double largest_graph = is_large ? (is_wide || device.dram.size >= gib(160) ? 512 : 256) : is_wide ? 160 : 48;
  const double ranks = real(s.tensor_parallel) * real(s.pipeline_parallel);
  const Bytes reserved = mib(512 + 1.5 * std::max(chunk, 2048.0) + 128 * ranks + 2 * largest_graph);
  return std::max(1 - std::max(reserved, is_large ? gib(10) : Bytes()) / device.dram.size, 0.0);
}

inline constexpr double vllm_memory_share = 0.92;
inline constexpr double tensorrt_llm_cache_share = 0.9;  ///< of what all else leaves free

inline Bytes all_but_cache(const Memory& memory) { return memory.total() - memory.parts[MemoryUse::kv_cache]; }

/// The most that a plan with this memory may take of a GPU.
ROOFLINE_LAZY Bytes usable_memory(const Device& device, const Scenario& s, const Memory& memory) {
  const Bytes all = device.dram.size;
  if (s.memory_share) return *s.memory_share * all;
  if (!has_memory_pool(s)) return all;
  if (s.engine == Engine::vllm) return vllm_memory_share * all;
  const Bytes beside_cache = all_but_cache(memory);
  if (s.engine == Engine::tensorrt_llm)
    return std::min(beside_cache + tensorrt_llm_cache_share * (all - beside_cache), all);
  return std::min(sglang_static_share(device, s) * all + beside_cache - memory.parts[MemoryUse::weights], all);
}

/// Why the engine may refuse the layout, whatever the weights' formats are.
ROOFLINE_LAZY std::optional<Error> engine_layout_error(const Transformer& m, const Scenario& s) {
  if (s.engine == Engine::gpt_fast && (s.pipeline_parallel > 1 || s.expert_parallel > 1))
    return bad_setting("gpt-fast has only tensor parallelism");
  if (s.engine == Engine::vllm && s.expert_parallel > 1 && s.expert_parallel < s.tensor_parallel)
    return bad_setting("vLLM shares the experts out over all of its ranks, or over none");
  if (s.engine == Engine::sglang && m.experts.count % s.expert_parallel != 0)
    return bad_setting("SGLang needs as many experts on each rank");
  const Recurrence& r = m.design.recurrence;
  if (r.heads % s.tensor_parallel != 0 || (r.groups > 1 && r.groups % s.tensor_parallel != 0))
    return bad_setting("the ranks cannot share the recurrent heads and their groups evenly");
  return {};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
