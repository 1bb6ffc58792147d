#pragma once

#include <roofline/listed_op.hpp>
#include <roofline/transformer.hpp>

namespace roofline {

enum class Phase { train, prefill, decode };

/// `selective` keeps the results of matrix products and recomputes the norms and activations between
/// them. `full` keeps only each layer's input.
enum class Recompute { none, selective, full };

template <>
struct detail::Names<Phase> {
  static constexpr auto list = name_list("train", "prefill", "decode");
};
template <>
struct detail::Names<Recompute> {
  static constexpr auto list = name_list("none", "selective", "full");
};

/// What a training framework spends beside the ops. The defaults are fitted; docs/models.md says on what.
struct Overheads {
  double copy_traffic = 2.3;           ///< casts and copies, in bytes for each byte that the ops move
  double exposed_communication = 0.3;  ///< the least share of data-parallel communication that is not hidden
  Seconds host_time = us(120);         ///< for each op of the plan, which a framework runs as several
};

/// How a model is run.
struct Scenario {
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
};

namespace detail {

inline std::int64_t replicas(const Scenario& s) { return s.gpus / (s.tensor_parallel * s.pipeline_parallel); }

/// The dtype of everything but the layers' GEMMs.
inline DType base_dtype(const Device& device, DType dtype) {
  if (bits(dtype) >= 16) return dtype;
  return computes_in(device, DType::bf16) ? DType::bf16 : DType::fp16;
}

inline std::optional<Error> layout_error(const Transformer& m, const Scenario& s) {
  const std::int64_t split = s.tensor_parallel;
  if (m.heads % split != 0 || (m.kv_heads % split != 0 && split % m.kv_heads != 0)) {
    return fail(ErrorCode::invalid_op, "tensor_parallel (", split, ") does not split ", m.heads, " heads and ",
                m.kv_heads, " key heads evenly");
  }
  if (s.pipeline_parallel > m.layers)
    return fail(ErrorCode::invalid_op, "pipeline_parallel (", s.pipeline_parallel, ") exceeds the ", m.layers,
                " layers");
  if (s.gpus % (split * s.pipeline_parallel) != 0) {
    return fail(ErrorCode::invalid_op, "gpus (", s.gpus,
                ") must be a multiple of tensor_parallel x pipeline_parallel (", split * s.pipeline_parallel, ")");
  }
  return {};
}

inline std::optional<Error> phase_error(const Transformer& m, const Scenario& s) {
  const auto refusal = [](const char* text) { return fail(ErrorCode::invalid_op, text); };
  if (s.phase == Phase::train) {
    if (s.weight_dtype.value_or(s.dtype) != s.dtype || s.kv_dtype)
      return refusal("weight_dtype and kv_dtype are for prefill and decode");
    if (s.eager) return refusal("eager is for prefill and decode; in training, host_time stands for the host");
    if (s.dtype == DType::int8 || s.dtype == DType::int4) return refusal("dtype: training needs a floating type");
  } else if (s.zero != 0 || s.recompute != Recompute::none) {
    return refusal("zero and recompute are for training");
  }
  if (s.phase == Phase::decode && (!m.causal || m.head != Head::language))
    return refusal("phase: this model generates no tokens, so it has no decode");
  return {};
}

/// The scenario with its defaults filled in, or what is wrong with it.
inline Result<Scenario> completed(const Transformer& m, Scenario s) {
  if (s.seq == 0) s.seq = m.context > 0 ? std::min<std::int64_t>(m.context, 4096) : 4096;
  for (const auto& [name, size] :
       {std::pair("batch", s.batch), std::pair("seq", s.seq), std::pair("tensor_parallel", s.tensor_parallel),
        std::pair("pipeline_parallel", s.pipeline_parallel), std::pair("accumulate", s.accumulate),
        std::pair("gpus", s.gpus == 0 ? std::int64_t{1} : s.gpus)}) {
    if (size < 1 || size > 1 << 24) return fail(ErrorCode::invalid_op, name, " must be between 1 and 2^24, not ", size);
  }
  if (s.gpus == 0) s.gpus = s.tensor_parallel * s.pipeline_parallel;
  if (s.zero < 0 || s.zero > 3)
    return fail(ErrorCode::invalid_op, "zero must be between 0 and 3, not ", std::int64_t{s.zero});
  if (!is_listed(s.dtype) || !in_range(s.weight_dtype, 0) || !in_range(s.kv_dtype, 0))
    return fail(ErrorCode::invalid_op, "a dtype is not valid");
  const Overheads& o = s.overheads;
  if (!is_amount(o.copy_traffic) || !is_amount(o.host_time.value()) || !is_amount(o.exposed_communication) ||
      o.exposed_communication > 1) {
    return fail(ErrorCode::invalid_op, "overheads must not be negative, and exposed_communication not above 1");
  }
  if (const std::optional<Error> error = layout_error(m, s)) return *error;
  if (const std::optional<Error> error = phase_error(m, s)) return *error;
  return s;
}

}  // namespace detail
}  // namespace roofline
