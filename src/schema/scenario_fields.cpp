#include <algorithm>
#include <climits>

#include "base/enums.hpp"
#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/kinds.hpp"
#include "schema/scenario_fields.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

namespace {

using SettingType = ScenarioField::Type;

template <class T>
constexpr SettingType setting_type = std::is_same_v<T, std::int64_t> ? SettingType::size
                                     : std::is_same_v<T, int>        ? SettingType::integer
                                     : std::is_same_v<T, bool>       ? SettingType::flag
                                     : std::is_enum_v<T>             ? SettingType::name
                                                                     : SettingType::real;

template <class T>
T parse_setting(std::string_view text) {
  const NumberReader numbers(DecimalMark::point);
  if constexpr (std::is_same_v<T, DType>) {
    return parse_dtype(text);
  } else if constexpr (std::is_enum_v<T>) {
    return parse_enum<T>(text);
  } else if constexpr (std::is_same_v<T, bool>) {
    return parse_flag(text);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::min<std::int64_t>(numbers.integer(without_suffix(text, 1024)), INT_MAX));
  } else {
    return std::is_same_v<T, Seconds> ? T(us(numbers.real(text)).value()) : T(numbers.real(text));
  }
}

template <class T>
Value setting_value(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(to_string(value));
  } else if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return as_given_us(value);
  } else {
    return static_cast<double>(value);
  }
}

/// `Path` leads from a Scenario to the member.
template <auto... Path>
ScenarioField setting(std::string name, std::string help, std::string heading = {}) {
  using T = typename Plain<std::decay_t<decltype((std::declval<Scenario>().*....*Path))>>::Type;
  return {std::move(name),
          std::move(help),
          std::move(heading),
          setting_type<T>,
          [](Scenario& scenario, std::string_view text) { (scenario.*....*Path) = parse_setting<T>(text); },
          [](const Scenario& scenario) {
            const std::optional<T> value = (scenario.*....*Path);
            return value ? setting_value(*value) : Value(nullptr);
          }};
}

/// The dtype of a product's operand may be a block format, such as nvfp4.
ScenarioField taking_block_formats(ScenarioField field) {
  field.parse = [parse = field.parse](Scenario& scenario, std::string_view text) {
    const std::optional<BlockFormat> format = block_format(text);
    parse(scenario, format ? to_string(format->dtype) : text);
    if (format) scenario.scaling = format->scaling;
  };
  return field;
}

/// Giving the setting also marks it as named.
ScenarioField marking(bool NamedSettings::*mark, ScenarioField field) {
  field.parse = [mark, parse = field.parse](Scenario& scenario, std::string_view text) {
    parse(scenario, text);
    scenario.named.*mark = true;
  };
  return field;
}

ScenarioField only_in(Phase phase, ScenarioField field) {
  field.phase = phase;
  return field;
}

ScenarioField under_key(std::string key, ScenarioField field) {
  field.key = std::move(key);
  return field;
}

ScenarioField latency_limit(Seconds Scenario::*limit, std::string name, std::string help) {
  return {
      std::move(name),
      std::move(help),
      {},
      SettingType::real,
      [limit](Scenario& scenario, std::string_view text) { scenario.*limit = us(1000 * parse_setting<double>(text)); },
      [limit](const Scenario& scenario) {
        return scenario.*limit > Seconds() ? Value(as_given_us(scenario.*limit) / 1000) : Value(nullptr);
      },
      Phase::serve};
}

ScenarioField with_decimal_suffix(ScenarioField field) {
  field.parse = [parse = field.parse](Scenario& scenario, std::string_view text) {
    parse(scenario, without_suffix(text, 1000));
  };
  return field;
}

/// A size for which 0 means none.
ScenarioField allowing_zero(ScenarioField field) {
  field.type = SettingType::integer;
  return field;
}

}  // namespace

std::string ScenarioField::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

const std::vector<ScenarioField>& scenario_fields() {
  using S = Scenario;
  using N = NamedSettings;
  // This does not compile if a member is added, so that the table cannot fall behind.
  [[maybe_unused]] const auto [phase, batch, seq, dtype, weights, cache, gpus, tensor, pipeline, zero, accumulate,
                               recompute, eager, overheads, scaling, expert, context, virtual_stages, global_batch,
                               lora_rank, framework, compile, mtp, optimiser, loss_chunks, tokens, engine, input,
                               output, load, concurrency, max_ttft, max_tpot, chunk, gradients, no_overlap,
                               memory_share, cached, drafted, acceptance, attention, named] = S();
  [[maybe_unused]] const auto [copies, exposed, host] = overheads;
  static const std::vector<ScenarioField> fields{
      setting<&S::phase>("phase", "train, prefill, decode or serve; the default is train"),
      setting<&S::seq>("seq", "Sequence length, such as 128k; the default is 4096, or the model's context if shorter"),
      marking(&N::dtype, taking_block_formats(setting<&S::dtype>(
                             "dtype", "Dtype of the layers' GEMMs; the default is the checkpoint's, or bf16"))),
      taking_block_formats(setting<&S::weight_dtype>(
          "weight_dtype", "Dtype of the layers' weights; in training, only with --lora-rank")),
      setting<&S::scaling>("scaling", "Quantisation granularity of the layers' GEMMs, such as block128"),
      setting<&S::kv_dtype>("kv_dtype", "Dtype of the KV cache"),
      setting<&S::gpus>("gpus", "Total number of GPUs; the default is one replica", "GPUs"),
      marking(&N::tensor_parallel, setting<&S::tensor_parallel>("tensor_parallel", "Tensor-parallel size", "TP")),
      marking(&N::pipeline_parallel, setting<&S::pipeline_parallel>("pipeline_parallel", "Pipeline stages", "PP")),
      marking(&N::virtual_stages,
              setting<&S::virtual_stages>("virtual_stages",
                                          "Training: virtual stages per GPU, for an interleaved pipeline", "VP")),
      marking(&N::context_parallel,
              setting<&S::context_parallel>("context_parallel", "Training: context-parallel size", "CP")),
      marking(&N::expert_parallel, setting<&S::expert_parallel>("expert_parallel", "Expert-parallel size", "EP")),
      marking(&N::zero,
              setting<&S::zero>("zero", "ZeRO stage: 1 shards the optimiser state, 2 gradients too, 3 weights too",
                                "ZeRO")),
      marking(&N::batch,
              setting<&S::batch>("batch", "Micro-batch size, in sequences per replica; the default is 1", "batch")),
      setting<&S::accumulate>("accumulate", "Gradient accumulation steps", "accum."),
      setting<&S::global_batch>("global_batch", "Global batch size, in sequences; replaces --accumulate"),
      marking(&N::recompute,
              setting<&S::recompute>("recompute",
                                     "Activation recomputation: none (the default), selective, selective-op or full",
                                     "recompute")),
      only_in(
          Phase::train,
          setting<&S::framework>(
              "framework", "torch-fsdp (the default), megatron, nanotron, llm-foundry, internevo, llmq or torchtune")),
      only_in(Phase::train, setting<&S::compile>("compile", "Training: with torch.compile")),
      only_in(Phase::train,
              allowing_zero(setting<&S::lora_rank>(
                  "lora_rank", "Train LoRA adapters of this rank on all projections; the weights are frozen"))),
      only_in(Phase::train, setting<&S::mtp>("mtp", "Also train the multi-token prediction layers")),
      only_in(Phase::train, setting<&S::optimiser_dtype>("optimiser_dtype",
                                                         "Dtype of Adam's moments; the default is the framework's")),
      only_in(Phase::train,
              setting<&S::gradient_dtype>(
                  "gradient_dtype", "Dtype in which gradients are reduced and stored; the default is the framework's")),
      only_in(Phase::train, setting<&S::loss_chunks>("loss_chunks",
                                                     "Training: chunks in which the logits and the loss are computed")),
      under_key("run_tokens", with_decimal_suffix(setting<&S::tokens>(
                                  "tokens", "Tokens of a whole run, such as 15T, to estimate its duration and cost"))),
      setting<&S::engine>("engine", "vllm (the default of serve), sglang, tensorrt-llm or gpt-fast"),
      only_in(Phase::serve, setting<&S::input_tokens>("input_tokens", "Serve: prompt length")),
      only_in(Phase::serve, setting<&S::output_tokens>("output_tokens", "Serve: output length")),
      only_in(Phase::serve, setting<&S::load>("load", "Serve: closed-loop (the default), static or offline")),
      only_in(Phase::serve,
              setting<&S::concurrency>(
                  "concurrency", "Serve: concurrent requests; the default is the most that fit and meet the limits",
                  "requests")),
      latency_limit(&S::max_ttft, "max_ttft_ms", "Serve: the limit on the time to the first token"),
      latency_limit(&S::max_tpot, "max_tpot_ms", "Serve: the limit on the time per output token"),
      only_in(Phase::serve,
              setting<&S::prefill_chunk>("prefill_chunk",
                                         "Serve: the most prompt tokens in a step; the default is the engine's")),
      setting<&S::memory_share>("memory_share",
                                "Fraction of GPU memory that the engine may use; the default is the engine's"),
      allowing_zero(setting<&S::cached_tokens>("cached_tokens", "Tokens of each prompt that hit the prefix cache")),
      allowing_zero(setting<&S::draft_tokens>("draft_tokens", "Speculative decoding: draft tokens per step")),
      setting<&S::acceptance>("acceptance", "Acceptance rate of draft tokens; the default is 0.7"),
      setting<&S::attention>("attention",
                             "Attention back end, such as fa2; the default is the framework's or engine's"),
      setting<&S::no_overlap>("no_overlap", "Do not overlap communication with compute"),
      setting<&S::eager>("eager", "Prefill and decode without a CUDA graph"),
      setting<&S::overheads, &Overheads::copy_traffic>(
          "copy_traffic", "Training: bytes of casts and copies per byte that the ops move"),
      setting<&S::overheads, &Overheads::exposed_communication>(
          "exposed_communication", "Training: the minimum fraction of communication that is exposed"),
      setting<&S::overheads, &Overheads::host_time>("host_us", "Training: host overhead per op, in microseconds"),
  };
  return fields;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
