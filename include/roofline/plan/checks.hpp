#pragma once

// Fills in the defaults of a scenario, and refuses one that makes no sense.

#include <roofline/plan/engine_defaults.hpp>
#include <roofline/plan/layers.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline constexpr std::int64_t most_draft_tokens = 64;
inline constexpr double assumed_acceptance = 0.7;

/// Each replica has its own sequences. Replicas may still share their experts.
ROOFLINE_LAZY std::int64_t replicas(const Scenario& s) {
  return s.gpus / (s.tensor_parallel * s.pipeline_parallel * s.context_parallel);
}

/// The GPUs that hold one copy of a stage's experts. Those beyond `expert_parallel` split each expert's width.
ROOFLINE_LAZY std::int64_t expert_group(const Scenario& s) { return std::max(s.tensor_parallel, s.expert_parallel); }

/// That the scenario's splits need, which is the default of `gpus`.
ROOFLINE_LAZY std::int64_t fewest_gpus(const Scenario& s) {
  const double of_a_stage = std::max(real(s.tensor_parallel) * real(s.context_parallel), real(s.expert_parallel));
  return nearest_integer(real(s.pipeline_parallel) * of_a_stage);
}

ROOFLINE_LAZY std::int64_t sequences_in_a_step(const Scenario& s) {
  return nearest_integer(real(s.batch) * real(s.accumulate) * real(replicas(s)));
}

constexpr bool is_set(double overhead) { return overhead != -1; }

/// The dtype of everything but the layers' GEMMs.
ROOFLINE_LAZY DType base_dtype(const Device& device, DType dtype) {
  if (bits(dtype) >= 16) return dtype;
  return computes_in(device, DType::bf16) ? DType::bf16 : DType::fp16;
}

/// A checkpoint's formats hold unless the scenario asks for other weights, or trains them.
ROOFLINE_LAZY bool uses_checkpoint_formats(const Transformer& m, const Scenario& s) {
  const std::vector<WeightFormat>& formats = m.design.quantisation.formats;
  if (formats.empty() || (s.phase == Phase::train && s.lora_rank == 0)) return false;
  const WeightFormat& main = formats.front();
  return s.weight_dtype.value_or(main.weight) == main.weight && bits(s.dtype) >= bits(main.weight) &&
         (s.scaling == Scaling::none || s.scaling == main.scaling);
}

ROOFLINE_LAZY void take_checkpoint_formats(const Device& device, const Transformer& m, Scenario& s) {
  if (!uses_checkpoint_formats(m, s)) return;
  const WeightFormat& main = m.design.quantisation.formats.front();
  s.weight_dtype = main.weight;
  s.scaling = main.scaling;
  if (s.phase != Phase::train && !s.named.dtype && bits(s.dtype) == 16 && main.input &&
      computes_in(device, *main.input))
    s.dtype = *main.input;
}

ROOFLINE_LAZY std::optional<Error> expert_layout_error(const Transformer& m, const Scenario& s) {
  const std::int64_t split = s.expert_parallel;
  if (split == 1) return {};
  if (split > m.experts.count)
    return fail(ErrorCode::invalid_op, "expert_parallel (", split, ") exceeds the ", m.experts.count, " experts");
  if (expert_group(s) % std::min(split, s.tensor_parallel) != 0)
    return fail(ErrorCode::invalid_op, "one of expert_parallel and tensor_parallel must divide the other");
  if (s.gpus / s.pipeline_parallel % split != 0) {
    return fail(ErrorCode::invalid_op, "expert_parallel (", split, ") must divide the ", s.gpus / s.pipeline_parallel,
                " GPUs of a stage");
  }
  return {};
}

ROOFLINE_LAZY std::optional<Error> layout_error(const Transformer& m, const Scenario& s) {
  const std::int64_t split = s.tensor_parallel;
  if (m.heads % split != 0 || (m.kv_heads % split != 0 && split % m.kv_heads != 0)) {
    return fail(ErrorCode::invalid_op, "tensor_parallel (", split, ") does not split ", m.heads, " heads and ",
                m.kv_heads, " key heads evenly");
  }
  if (s.pipeline_parallel > m.layers)
    return fail(ErrorCode::invalid_op, "pipeline_parallel (", s.pipeline_parallel, ") exceeds the ", m.layers,
                " layers");
  if (s.virtual_stages > 1 && s.pipeline_parallel == 1)
    return fail(ErrorCode::invalid_op, "virtual_stages needs a pipeline_parallel of at least 2");
  if (s.pipeline_parallel * s.virtual_stages > m.layers + 2) {
    return fail(ErrorCode::invalid_op, "pipeline_parallel x virtual_stages (", s.pipeline_parallel * s.virtual_stages,
                ") exceeds the ", m.layers, " layers, the embedding and the head");
  }
  if (s.seq % s.context_parallel != 0)
    return fail(ErrorCode::invalid_op, "context_parallel (", s.context_parallel, ") must divide seq (", s.seq, ")");
  if (const std::int64_t replica = split * s.pipeline_parallel * s.context_parallel; s.gpus % replica != 0) {
    return fail(ErrorCode::invalid_op, "gpus (", s.gpus, ") must be a multiple of tensor_parallel x pipeline_parallel",
                s.context_parallel > 1 ? " x context_parallel (" : " (", replica, ")");
  }
  return expert_layout_error(m, s);
}

ROOFLINE_LAZY std::optional<Error> request_error(const Scenario& s) {
  if (s.phase == Phase::serve) {
    if (s.input_tokens == 0 || s.output_tokens == 0)
      return fail(ErrorCode::invalid_op, "serve needs input_tokens and output_tokens");
    if (s.batch > 1 || s.accumulate > 1 || s.global_batch > 0)
      return fail(ErrorCode::invalid_op, "serve takes concurrency in place of batch, accumulate and global_batch");
    return {};
  }
  for (const auto& [name, is_given] :
       {std::pair("input_tokens", s.input_tokens > 0), std::pair("output_tokens", s.output_tokens > 0),
        std::pair("load", s.load != RequestLoad::closed_loop), std::pair("concurrency", s.concurrency > 0),
        std::pair("max_ttft_ms", s.max_ttft > Seconds()), std::pair("max_tpot_ms", s.max_tpot > Seconds()),
        std::pair("prefill_chunk", s.prefill_chunk > 0)}) {
    if (is_given) return fail(ErrorCode::invalid_op, name, " is for the phase serve");
  }
  return {};
}

/// Of a cached prefix and of speculative decoding.
ROOFLINE_LAZY std::optional<Error> shortcut_error(const Transformer& m, const Scenario& s) {
  const bool is_served = s.phase == Phase::serve;
  if (s.cached_tokens > 0) {
    if (!is_served && s.phase != Phase::prefill) return bad_setting("cached_tokens is for prefill and serve");
    if (!generates_tokens(m)) return bad_setting("cached_tokens: this model generates no tokens, so it has no cache");
    if (const std::int64_t prompt = is_served ? s.input_tokens : s.seq; s.cached_tokens >= prompt) {
      return fail(ErrorCode::invalid_op, "cached_tokens (", s.cached_tokens, ") must be fewer than the prompt's ",
                  prompt, ", whose last token is always computed");
    }
  }
  if (!s.draft_tokens && s.acceptance) return bad_setting("acceptance needs draft_tokens");
  if (s.draft_tokens && !is_served && s.phase != Phase::decode)
    return bad_setting("draft_tokens is for decode and serve");
  if (s.draft_tokens > most_draft_tokens)
    return fail(ErrorCode::invalid_op, "draft_tokens must be at most ", most_draft_tokens);
  return {};
}

ROOFLINE_LAZY std::optional<Error> training_error(const Transformer& m, const Scenario& s) {
  if ((s.weight_dtype.value_or(s.dtype) != s.dtype && s.lora_rank == 0) || s.kv_dtype)
    return bad_setting(
        "weight_dtype and kv_dtype are for prefill and decode; in training, weight_dtype needs lora_rank (QLoRA)");
  if (s.engine) return bad_setting("engine is for prefill, decode and serve; training has framework");
  if (s.memory_share) return bad_setting("memory_share is for prefill, decode and serve");
  if (s.eager) return bad_setting("eager is for prefill and decode; in training, host_time stands for the host");
  if (s.dtype == DType::int8 || s.dtype == DType::int4) return bad_setting("dtype: training needs a floating type");
  if (s.mtp && m.design.prediction_modules == 0)
    return bad_setting("mtp: the model has no multi-token prediction layers");
  return {};
}

ROOFLINE_LAZY std::optional<Error> phase_error(const Transformer& m, const Scenario& s) {
  if (const std::optional<Error> error = request_error(s)) return error;
  if (const std::optional<Error> error = shortcut_error(m, s)) return error;
  if (s.phase == Phase::train) return training_error(m, s);
  if (s.zero != 0 || s.recompute != Recompute::none) return bad_setting("zero and recompute are for training");
  for (const auto& [name, is_given] :
       {std::pair("context_parallel", s.context_parallel > 1), std::pair("virtual_stages", s.virtual_stages > 1),
        std::pair("lora_rank", s.lora_rank > 0), std::pair("framework", s.framework != Framework::torch_fsdp),
        std::pair("compile", s.compile), std::pair("mtp", s.mtp),
        std::pair("optimiser_dtype", s.optimiser_dtype.has_value()), std::pair("loss_chunks", s.loss_chunks > 0),
        std::pair("gradient_dtype", s.gradient_dtype.has_value())}) {
    if (is_given) return fail(ErrorCode::invalid_op, name, " is for training");
  }
  if (s.phase != Phase::prefill && !generates_tokens(m))
    return bad_setting("phase: this model generates no tokens, so it has no decode");
  return {};
}

ROOFLINE_LAZY std::optional<Error> range_error_in(const Scenario& s) {
  struct Size {
    const char* name;
    std::int64_t value;
    std::int64_t least = 1;
  };
  for (const Size& size : std::initializer_list<Size>{{"batch", s.batch},
                                                      {"seq", s.seq},
                                                      {"tensor_parallel", s.tensor_parallel},
                                                      {"pipeline_parallel", s.pipeline_parallel},
                                                      {"accumulate", s.accumulate},
                                                      {"expert_parallel", s.expert_parallel},
                                                      {"context_parallel", s.context_parallel},
                                                      {"virtual_stages", s.virtual_stages},
                                                      {"gpus", s.gpus, 0},
                                                      {"global_batch", s.global_batch, 0},
                                                      {"lora_rank", s.lora_rank, 0},
                                                      {"loss_chunks", s.loss_chunks, 0},
                                                      {"input_tokens", s.input_tokens, 0},
                                                      {"output_tokens", s.output_tokens, 0},
                                                      {"concurrency", s.concurrency, 0},
                                                      {"prefill_chunk", s.prefill_chunk, 0},
                                                      {"cached_tokens", s.cached_tokens, 0},
                                                      {"draft_tokens", s.draft_tokens.value_or(0), 0}}) {
    if (size.value < size.least || size.value > 1 << 24)
      return fail(ErrorCode::invalid_op, size.name, " must be between ", size.least, " and 2^24, not ", size.value);
  }
  if (s.zero < 0 || s.zero > 3)
    return fail(ErrorCode::invalid_op, "zero must be between 0 and 3, not ", std::int64_t{s.zero});
  if (!is_listed(s.dtype) || !in_range(s.weight_dtype, 0) || !in_range(s.kv_dtype, 0) || !is_listed(s.scaling) ||
      !in_range(s.optimiser_dtype, 0) || !is_listed(s.recompute) || !is_listed(s.framework) || !is_listed(s.phase) ||
      !is_listed(s.load) || !is_listed(s.attention.value_or(KernelLibrary::usual)) ||
      !is_listed(s.engine.value_or(Engine::vllm)))
    return fail(ErrorCode::invalid_op, "a dtype or another choice is not one of its enum");
  if (!is_amount(s.tokens)) return fail(ErrorCode::invalid_op, "tokens", amount_range);
  if (!is_amount(s.max_ttft.value()) || !is_amount(s.max_tpot.value()))
    return fail(ErrorCode::invalid_op, "a limit on latency", amount_range);
  if (const DType gradients = s.gradient_dtype.value_or(DType::fp32); !is_listed(gradients) || bits(gradients) < 16)
    return fail(ErrorCode::invalid_op, "gradient_dtype must have at least 16 bits");
  if (const double share = s.memory_share.value_or(1); !is_amount(share) || share == 0 || share > 1)
    return fail(ErrorCode::invalid_op, "memory_share must be above 0 and at most 1");
  if (const double chance = s.acceptance.value_or(0); !is_amount(chance) || chance > 1)
    return fail(ErrorCode::invalid_op, "acceptance must be between 0 and 1");
  const Overheads& o = s.overheads;
  for (const double overhead : {o.copy_traffic, o.host_time.value(), o.exposed_communication}) {
    if ((is_set(overhead) && !is_amount(overhead)) || o.exposed_communication > 1)
      return fail(ErrorCode::invalid_op, "overheads must not be negative, and exposed_communication not above 1");
  }
  return {};
}

/// The scenario with its defaults filled in, or what is wrong with it apart from its layout.
ROOFLINE_LAZY Result<Scenario> with_scenario_defaults(const Device& device, const Transformer& m, Scenario s) {
  if (s.seq == 0) s.seq = m.context > 0 ? std::min<std::int64_t>(m.context, 4096) : 4096;
  if (const std::optional<Error> error = range_error_in(s)) return *error;
  if (s.phase == Phase::serve) {
    s.seq = s.input_tokens + s.output_tokens;
    s.engine = s.engine.value_or(Engine::vllm);
    if (s.prefill_chunk == 0) s.prefill_chunk = engine_limits(device, s).prompt_tokens;
  }
  if (s.gpus == 0) s.gpus = fewest_gpus(s);
  if (const std::optional<Error> error = phase_error(m, s)) return *error;
  take_checkpoint_formats(device, m, s);
  if (s.phase != Phase::train && !s.kv_dtype) s.kv_dtype = default_cache_dtype(device, m, s);
  if (s.draft_tokens > 0 && !s.acceptance) s.acceptance = assumed_acceptance;
  if (s.framework == Framework::megatron && s.zero == 0 && !s.named.zero) s.zero = 1;  // its distributed optimiser
  return s;
}

ROOFLINE_LAZY Result<Scenario> completed(const Device& device, const Transformer& m, const Scenario& given) {
  const Result<Scenario> filled = with_scenario_defaults(device, m, given);
  if (!filled) return filled;
  Scenario s = *filled;
  if (const std::optional<Error> error = layout_error(m, s)) return *error;
  if (s.global_batch == 0) return s;
  const std::int64_t micro_step = nearest_integer(real(s.batch) * real(replicas(s)));
  if (s.global_batch % micro_step != 0) {
    return fail(ErrorCode::invalid_op, "global_batch (", s.global_batch, ") must be a multiple of batch x replicas (",
                micro_step, ")");
  }
  if (s.accumulate != 1 && s.accumulate != s.global_batch / micro_step)
    return fail(ErrorCode::invalid_op, "global_batch and accumulate disagree; give only one of them");
  s.accumulate = s.global_batch / micro_step;
  return s;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
