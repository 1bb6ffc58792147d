#pragma once

#include <roofline/listed_op.hpp>
#include <roofline/transformer.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// `serve` is whole requests: each prompt, and then its answer.
enum class Phase { train, prefill, decode, serve };

/// `selective` keeps the results of matrix products and recomputes the norms and activations between them.
/// `selective_op` also repeats some of the products. `full` keeps only each layer's input.
enum class Recompute { none, selective, full, selective_op };

/// The software that trains the model.
enum class Framework { torch_fsdp, megatron, nanotron, llm_foundry, internevo, llmq, torchtune };

/// The software that serves the model.
enum class Engine { vllm, sglang, tensorrt_llm, gpt_fast };

/// In `closed_loop`, each request that ends is replaced. In `static_batch`, all start together. In `offline`, very many
/// wait, and the engine takes as many as fit.
enum class RequestLoad { closed_loop, static_batch, offline };

template <>
struct detail::Names<Engine> {
  static constexpr auto list = name_list("vllm", "sglang", "tensorrt-llm", "gpt-fast");
};
template <>
struct detail::Names<RequestLoad> {
  static constexpr auto list = name_list("closed-loop", "static", "offline");
};
template <>
struct detail::Names<Phase> {
  static constexpr auto list = name_list("train", "prefill", "decode", "serve");
};
template <>
struct detail::Names<Recompute> {
  static constexpr auto list = name_list("none", "selective", "full", "selective-op");
};
template <>
struct detail::Names<Framework> {
  static constexpr auto list =
      name_list("torch-fsdp", "megatron", "nanotron", "llm-foundry", "internevo", "llmq", "torchtune");
};

/// What training spends beside the ops. Each replaces that part of the framework's profile, unless it is -1.
struct Overheads {
  double copy_traffic = -1;           ///< casts and copies, in bytes for each byte that the ops move
  double exposed_communication = -1;  ///< the least share of data-parallel communication that is not hidden
  Seconds host_time{-1};              ///< added to the step for each of its ops
};

namespace detail {

/// Settings that the user named, which their values alone cannot show. A search leaves them as they are.
struct NamedSettings {
  bool dtype = false;
  bool batch = false;
  bool tensor_parallel = false;
  bool pipeline_parallel = false;
  bool expert_parallel = false;
  bool context_parallel = false;
  bool virtual_stages = false;
  bool zero = false;
  bool recompute = false;
};

}  // namespace detail

/// How a model is run.
struct Scenario {  // NOLINT(clang-analyzer-optin.performance.Padding): initialisers depend on the order
  Phase phase = Phase::train;
  std::int64_t batch = 1;     ///< sequences for each replica and micro-step
  std::int64_t seq = 0;       ///< in decode, the context. 0: 4096, or the model's context if that is shorter
  DType dtype = DType::bf16;  ///< of the layers' GEMMs. If it is under 16 bits, all else has 16
  std::optional<DType> weight_dtype{};
  std::optional<DType> kv_dtype{};
  std::int64_t gpus = 0;  ///< 0: one replica
  std::int64_t tensor_parallel = 1;
  std::int64_t pipeline_parallel = 1;
  int zero = 0;
  std::int64_t accumulate = 1;  ///< micro-steps in a step
  Recompute recompute = Recompute::none;
  bool eager = false;  ///< prefill and decode launch each kernel from the host, not from a CUDA graph
  Overheads overheads{};
  Scaling scaling = Scaling::none;    ///< of the layers' operands that have under 16 bits
  std::int64_t expert_parallel = 1;   ///< GPUs of one stage that share the experts out among them
  std::int64_t context_parallel = 1;  ///< GPUs that share each sequence
  std::int64_t virtual_stages = 1;    ///< chunks of layers on each stage of an interleaved pipeline
  std::int64_t global_batch = 0;      ///< sequences in a step, in place of `accumulate`
  std::int64_t lora_rank = 0;         ///< 0: every weight is trained
  Framework framework = Framework::torch_fsdp;
  bool compile = false;
  bool mtp = false;                        ///< also train the multi-token prediction layers
  std::optional<DType> optimiser_dtype{};  ///< of Adam's moments; by default the framework's
  std::int64_t loss_chunks = 0;            ///< parts in which the logits are made; 0: the framework's
  double tokens = 0;                       ///< of a whole run
  std::optional<Engine> engine{};  ///< without one, prefill and decode are their kernels alone, and `serve` takes vLLM
  std::int64_t input_tokens = 0;   ///< of a request
  std::int64_t output_tokens = 0;
  RequestLoad load = RequestLoad::closed_loop;
  std::int64_t concurrency = 0;  ///< open requests on all GPUs. 0: the most that fit and keep to the limits
  Seconds max_ttft{};            ///< 0: no limit
  Seconds max_tpot{};
  std::int64_t prefill_chunk = 0;              ///< the most prompt tokens in one step of a server; 0: the engine's
  std::optional<DType> gradient_dtype{};       ///< how gradients are summed and kept; by default the framework's
  bool no_overlap = false;                     ///< no communication runs beside compute
  std::optional<double> memory_share{};        ///< the fraction of GPU memory for inference; by default the engine's
  std::int64_t cached_tokens = 0;              ///< the tokens of each prompt that hit the prefix cache
  std::optional<std::int64_t> draft_tokens{};  ///< speculative decoding: draft tokens per sequence and step
  std::optional<double> acceptance{};          ///< the chance that a draft token is accepted, if those before it were
  std::optional<KernelLibrary> attention{};    ///< the attention back end; by default the framework's or the engine's
  detail::NamedSettings named{};
};

ROOFLINE_END_NAMESPACE
