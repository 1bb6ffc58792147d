#pragma once

#include <algorithm>
#include <roofline/detail/fields.hpp>

namespace roofline {

/// softmax(Q K^T) V. Decode is `q_len = 1`, with the whole context as `kv_len`.
struct Attention {
  std::int64_t heads = detail::required;
  std::int64_t q_len = detail::required;
  std::int64_t head_dim = detail::required;
  std::int64_t batch = 1;
  std::optional<std::int64_t> kv_heads{};
  std::optional<std::int64_t> kv_len{};
  std::optional<std::int64_t> v_head_dim{};
  bool causal = false;
  std::int64_t window = 0;
  std::optional<DType> kv_dtype{};
  bool fused = true;
  DType dtype = DType::bf16;
  bool backward = false;
  std::int64_t group_size = 0;
  DType scale_dtype = DType::fp16;
  bool values_in_keys = false;
  std::int64_t mask_bytes = 0;
};

template <>
struct detail::Describe<Attention> {
  static constexpr std::string_view kind = "attention";
  static constexpr std::string_view summary = "scaled dot-product attention, prefill or decode";
  static constexpr auto fields = std::make_tuple(
      field("heads", &Attention::heads, "query heads"),
      field("q_len", &Attention::q_len, "queries per sequence; 1 in decode"),
      field("head_dim", &Attention::head_dim, "size of a query or key"), field("batch", &Attention::batch, "sequences"),
      field("kv_heads", &Attention::kv_heads, "key and value heads").or_else(&Attention::heads),
      field("kv_len", &Attention::kv_len, "keys per sequence, cached and new").or_else(&Attention::q_len),
      field("v_head_dim", &Attention::v_head_dim, "size of a value").or_else(&Attention::head_dim),
      field("causal", &Attention::causal, "mask later keys; the last query is aligned with the last key"),
      field("window", &Attention::window, "keys seen looking back, the query's own included; 0 for all"),
      field("kv_dtype", &Attention::kv_dtype, "how keys and values are stored").or_else(&Attention::dtype),
      field("fused", &Attention::fused, "one kernel; if not, the score matrix goes through memory"),
      dtype_field<Attention>, backward_field<Attention>,
      field("group_size", &Attention::group_size, "elements of a key or value that share a scale; 0 for no scales"),
      field("scale_dtype", &Attention::scale_dtype, "how the scales are stored"),
      field("values_in_keys", &Attention::values_in_keys, "each value is a part of its key, as in latent attention"),
      field("mask_bytes", &Attention::mask_bytes, "the size of a mask or bias that is read from memory"));

  static constexpr Text<119> conflict(const Attention& op) {
    if (op.values_in_keys && *op.v_head_dim > op.head_dim) return "values_in_keys needs v_head_dim of at most head_dim";
    if (op.heads == 0 || (*op.kv_heads > 0 && op.heads % *op.kv_heads == 0)) return {};
    return reason("kv_heads (", *op.kv_heads, ") must divide heads (", op.heads, ")");
  }

  /// The sum of min(i, cap) over low < i <= high.
  static constexpr double capped_sum(std::int64_t low, std::int64_t high, std::int64_t cap) {
    const std::int64_t terms = std::max<std::int64_t>(high - low, 0);
    const double rising = real(std::clamp<std::int64_t>(cap - low, 0, terms));
    return rising * real(low) + rising * (rising + 1) / 2 + (real(terms) - rising) * real(cap);
  }

  /// Query-key pairs that the mask lets through, in one head. Without `causal`, a window reaches
  /// as far ahead as back.
  static constexpr double pairs(const Attention& op) {
    const std::int64_t keys = *op.kv_len;
    const std::int64_t reach = op.window > 0 ? op.window : max_size;
    const double back = capped_sum(std::max<std::int64_t>(keys - op.q_len, 0), keys, reach);
    if (op.causal) return back;
    return back + capped_sum(std::max<std::int64_t>(op.q_len - keys - 1, 0), op.q_len - 1, reach - 1);
  }

  /// Keys that at least one query sees.
  static constexpr std::int64_t keys_read(const Attention& op) {
    return op.window > 0 ? std::min(*op.kv_len, op.q_len + op.window - 1) : *op.kv_len;
  }

  /// One key and its value, as stored.
  static constexpr Bytes stored_key_and_value(const Attention& op) {
    const std::int64_t value = op.values_in_keys ? 0 : *op.v_head_dim;
    const Bytes elements = real(op.head_dim + value) * size_of(*op.kv_dtype);
    if (op.group_size == 0) return elements;
    const std::int64_t scales = ceil_div(op.head_dim, op.group_size) + ceil_div(value, op.group_size);
    return elements + real(scales) * size_of(op.scale_dtype);
  }

  static constexpr Work count(const Attention& given) {
    const Attention op = with_fallbacks(given);
    Work work = no_work(op.dtype);
    const double heads = real(op.batch) * real(op.heads);
    const double scores = heads * pairs(op);
    const double qk_dim = real(op.head_dim);
    const double v_dim = real(*op.v_head_dim);
    if (scores * qk_dim * v_dim == 0) return work;

    const Bytes element = size_of(op.dtype);
    const double queries = heads * real(op.q_len);
    const double keys = real(op.batch) * real(*op.kv_heads) * real(keys_read(op));
    const Bytes q = queries * qk_dim * element;
    const Bytes out = queries * v_dim * element;
    const Bytes kv = keys * stored_key_and_value(op);
    const Bytes score_matrix = queries * real(keys_read(op)) * element;

    work.stream(Bytes(real(op.mask_bytes)));
    if (!op.backward) {
      work.flops[Pipe::tensor] = Flops(2 * scores * (qk_dim + v_dim));
      work.flops[Pipe::vector] = Flops(4 * scores);  // scale, maximum, subtract, sum
      work.flops[Pipe::sfu] = Flops(scores);         // exp
      work.stream(q + kv + out);
      if (!op.fused) work.stream(4 * score_matrix);  // scores and probabilities, each written and read
      return work;
    }

    work.flops[Pipe::tensor] = Flops(4 * scores * (qk_dim + v_dim));    // dV, dP, dQ, dK
    work.flops[Pipe::vector] = Flops(4 * scores);                       // dS = P (dP - sum(P dP))
    work.stream(2 * q + kv + out + keys * (qk_dim + v_dim) * element);  // Q, K, V, dO in; dQ, dK, dV out
    if (op.fused) {
      // No probabilities were kept, so they are rebuilt from Q and K, and the output is read again.
      work.flops[Pipe::tensor] += Flops(2 * scores * qk_dim);
      work.flops[Pipe::vector] += Flops(2 * scores);
      work.flops[Pipe::sfu] = Flops(scores);
      work.stream(out);
    } else {
      work.stream(5 * score_matrix);  // P read; dP and dS each written and read
    }
    return work;
  }
};

}  // namespace roofline
