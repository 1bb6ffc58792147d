#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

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
  std::int64_t chunk_size = 0;
  std::int64_t selected_keys = 0;
  // For sequences of unequal length; `with_lengths` fills these in.
  std::optional<std::int64_t> total_queries{};
  std::optional<std::int64_t> total_keys{};
  std::optional<std::int64_t> total_pairs{};
};

template <>
struct detail::Describe<Attention> {
  static constexpr std::string_view kind = "attention";
  static constexpr std::string_view summary = "scaled dot-product attention, prefill or decode";
  static constexpr auto fields = field_table(
      field("heads", &Attention::heads, "query heads"),
      field("q_len", &Attention::q_len, "queries per sequence, or a list such as 512+77; 1 in decode"),
      field("head_dim", &Attention::head_dim, "size of a query or key"), field("batch", &Attention::batch, "sequences"),
      field("kv_heads", &Attention::kv_heads, "KV heads, for grouped-query attention").or_else(&Attention::heads),
      field("kv_len", &Attention::kv_len, "keys per sequence, cached and new").or_else(&Attention::q_len),
      field("v_head_dim", &Attention::v_head_dim, "size of a value").or_else(&Attention::head_dim),
      field("causal", &Attention::causal, "mask later keys; the last query is aligned with the last key"),
      field("window", &Attention::window, "sliding window, including the query's own key; 0 for none"),
      field("kv_dtype", &Attention::kv_dtype, "how keys and values are stored").or_else(&Attention::dtype),
      field("fused", &Attention::fused, "one kernel; if not, the score matrix goes through memory"),
      dtype_field<Attention>, backward_field<Attention>,
      field("group_size", &Attention::group_size, "elements of a key or value that share a scale; 0 for no scales"),
      field("scale_dtype", &Attention::scale_dtype, "how the scales are stored"),
      field("values_in_keys", &Attention::values_in_keys, "each value is a part of its key, as in latent attention"),
      field("mask_bytes", &Attention::mask_bytes, "the size of a mask or bias that is read from memory"),
      field("chunk_size", &Attention::chunk_size, "a query sees only the keys of its own chunk; 0 for no chunks")
          .lenient(),
      field("selected_keys", &Attention::selected_keys, "a query sees only its top keys, given by index; 0 for all")
          .lenient(),
      field("total_queries", &Attention::total_queries, "unequal lengths: queries of all sequences").lenient(),
      field("total_keys", &Attention::total_keys, "unequal lengths: keys that are read, of all sequences").lenient(),
      field("total_pairs", &Attention::total_pairs, "unequal lengths: unmasked pairs in one head, of all sequences")
          .lenient());

  static constexpr Text<119> conflict(const Attention& op) {
    if (op.values_in_keys && *op.v_head_dim > op.head_dim) return "values_in_keys needs v_head_dim of at most head_dim";
    if ((op.window > 0 ? 1 : 0) + (op.chunk_size > 0 ? 1 : 0) + (op.selected_keys > 0 ? 1 : 0) > 1)
      return "window, chunk_size and selected_keys exclude each other";
    if (op.chunk_size > 0 && op.q_len > *op.kv_len) return "chunk_size needs kv_len of at least q_len";
    if (op.total_pairs.has_value() != op.total_queries.has_value() ||
        op.total_pairs.has_value() != op.total_keys.has_value())
      return "total_queries, total_keys and total_pairs must be given together";
    if (op.total_pairs && (real(*op.total_queries) > real(op.batch) * real(op.q_len) ||
                           real(*op.total_keys) > real(op.batch) * real(*op.kv_len) ||
                           real(*op.total_pairs) > real(*op.total_queries) * real(*op.total_keys)))
      return "total_queries, total_keys or total_pairs exceeds what batch, q_len and kv_len allow";
    if (op.heads == 0 || (*op.kv_heads > 0 && op.heads % *op.kv_heads == 0)) return {};
    return reason("kv_heads (", *op.kv_heads, ") must divide heads (", op.heads, ")");
  }

  /// The sum of min(i, cap) over low < i <= high.
  static constexpr double capped_sum(std::int64_t low, std::int64_t high, std::int64_t cap) {
    const std::int64_t terms = std::max<std::int64_t>(high - low, 0);
    const double rising = real(std::clamp<std::int64_t>(cap - low, 0, terms));
    return rising * real(low) + rising * (rising + 1) / 2 + (real(terms) - rising) * real(cap);
  }

  /// The queries are the last positions. Without `causal`, each sees its whole chunk.
  static constexpr double chunked_pairs(const Attention& op) {
    const std::int64_t keys = *op.kv_len;
    if (op.causal) return pairs_in_chunks(keys, op.chunk_size) - pairs_in_chunks(keys - op.q_len, op.chunk_size);
    const std::int64_t last_chunk = keys % op.chunk_size;
    const std::int64_t in_last_chunk = std::min(op.q_len, last_chunk);
    return real(in_last_chunk) * real(last_chunk) + real(op.q_len - in_last_chunk) * real(op.chunk_size);
  }

  /// Query-key pairs that the mask lets through, in one head of one sequence. Without `causal`, a window reaches
  /// as far ahead as back.
  static constexpr double pairs(const Attention& op) {
    const std::int64_t keys = *op.kv_len;
    if (op.chunk_size > 0) return chunked_pairs(op);
    if (op.selected_keys > 0 && !op.causal) return real(op.q_len) * real(std::min(keys, op.selected_keys));
    const std::int64_t reach = op.window + op.selected_keys > 0 ? op.window + op.selected_keys : max_size;
    const double back = capped_sum(std::max<std::int64_t>(keys - op.q_len, 0), keys, reach);
    if (op.causal) return back;
    return back + capped_sum(std::max<std::int64_t>(op.q_len - keys - 1, 0), op.q_len - 1, reach - 1);
  }

  /// Keys of one sequence that at least one query sees. Selections are taken to be distinct as far as they can be.
  static constexpr std::int64_t keys_read(const Attention& op) {
    if (op.chunk_size > 0) return op.q_len + (*op.kv_len - op.q_len) % op.chunk_size;
    if (op.selected_keys > 0) return std::min(*op.kv_len, nearest_integer(real(op.q_len) * real(op.selected_keys)));
    return op.window > 0 ? std::min(*op.kv_len, op.q_len + op.window - 1) : *op.kv_len;
  }

  // The same over the whole batch.
  static constexpr double all_queries(const Attention& op) {
    return op.total_queries ? real(*op.total_queries) : real(op.batch) * real(op.q_len);
  }
  static constexpr double all_keys(const Attention& op) {
    return op.total_keys ? real(*op.total_keys) : real(op.batch) * real(keys_read(op));
  }
  static constexpr double all_pairs(const Attention& op) {
    return op.total_pairs ? real(*op.total_pairs) : real(op.batch) * pairs(op);
  }

  /// One key and its value, as stored.
  static constexpr Bytes stored_key_and_value(const Attention& op) {
    const std::int64_t value = op.values_in_keys ? 0 : *op.v_head_dim;
    const Bytes elements = real(op.head_dim + value) * size_of(*op.kv_dtype);
    if (op.group_size == 0) return elements;
    const std::int64_t scales = ceil_div(op.head_dim, op.group_size) + ceil_div(value, op.group_size);
    return elements + real(scales) * size_of(op.scale_dtype);
  }

  static constexpr Tensors tensors(const Attention& given) {
    const Attention op = with_fallbacks(given);
    const Bytes element = size_of(op.dtype);
    const double queries = real(op.heads) * all_queries(op);
    const double keys = real(*op.kv_heads) * all_keys(op);
    const Bytes q = queries * real(op.head_dim) * element;
    const Bytes out = queries * real(*op.v_head_dim) * element;
    const Bytes score_matrix = op.fused ? Bytes() : queries * real(keys_read(op)) * element;

    Tensors t{Sort::attention, op.backward ? out : q, op.backward ? q : out};
    t.other_inputs = keys * stored_key_and_value(op) + Bytes(real(op.mask_bytes));
    if (op.selected_keys > 0) t.other_inputs += Bytes(4 * all_pairs(op));  // 32-bit indices, which the heads share
    t.scratch = 2 * score_matrix;  // the scores and the probabilities, or their gradients
    if (op.backward) {
      t.other_inputs += q + (op.fused ? out : score_matrix);  // a fused kernel kept its output, not the probabilities
      t.other_outputs = keys * real(op.head_dim + *op.v_head_dim) * element;
    }
    return t;
  }

  /// The keys' size includes all scales.
  static constexpr Ports ports(const Attention& given) {
    const Attention op = with_fallbacks(given);
    const double heads = real(op.heads);
    const double kv_heads = real(*op.kv_heads);
    const double queries = all_queries(op);
    const double keys = all_keys(op);
    const Port query = port("query", queries, heads * real(op.head_dim), op.dtype);
    const Port value = port("value", keys, kv_heads * real(*op.v_head_dim), *op.kv_dtype).only_if(!op.values_in_keys);
    const Port key = port("key", keys, kv_heads * real(op.head_dim), *op.kv_dtype)
                         .with(keys * kv_heads * stored_key_and_value(op) - value.size);
    const Port mask = port("mask", 1, real(op.mask_bytes), DType::int8).with(Match::bytes).with(Supply::optional);
    const Port selection = index_port("indices", all_pairs(op)).with(Supply::optional);
    return {{query.with(Kept::always), key.with(Kept::always).with(Match::at_least),
             value.with(Kept::always).with(Match::at_least), mask.with(Kept::always).only_if(op.mask_bytes > 0),
             selection.only_if(op.selected_keys > 0)},
            port("result", queries, heads * real(*op.v_head_dim), op.dtype).with(Kept::always),
            port("probabilities", heads * queries, real(keys_read(op)), op.dtype).only_if(!op.fused)};
  }

  static constexpr Work count(const Attention& given) {
    const Attention op = with_fallbacks(given);
    const Flops scores(real(op.heads) * all_pairs(op));
    const double qk_dim = real(op.head_dim);
    const double v_dim = real(*op.v_head_dim);
    if (scores * qk_dim * v_dim == Flops()) return no_work(op.dtype);

    // Vector: scale, maximum, subtract and sum. SFU: exp.
    if (!op.backward) return work_of(op.dtype, {2 * scores * (qk_dim + v_dim), 4 * scores, scores}, tensors(op));

    // Tensor: dV, dP, dQ and dK. Vector: dS = P (dP - sum(P dP)). A fused kernel first rebuilds P from Q and K.
    const Flops rebuilt = op.fused ? scores : Flops();
    return work_of(op.dtype, {4 * scores * (qk_dim + v_dim) + 2 * rebuilt * qk_dim, 4 * scores + 2 * rebuilt, rebuilt},
                   tensors(op));
  }
};

/// The op over sequences of these lengths, which are two ranges of equal size. Set its mask first.
template <class Lengths>
constexpr Attention with_lengths(Attention op, const Lengths& q_lens, const Lengths& kv_lens) {
  using Formula = detail::Describe<Attention>;
  Attention sequence = op;
  double queries = 0;
  double keys = 0;
  double pairs = 0;
  std::int64_t most_keys = 0;
  op.batch = op.q_len = 0;
  auto kv_len = std::begin(kv_lens);
  for (const auto given : q_lens) {
    const auto q_len = static_cast<std::int64_t>(given);
    sequence.q_len = q_len;
    sequence.kv_len =
        std::optional<std::int64_t>(kv_len == std::end(kv_lens) ? -1 : static_cast<std::int64_t>(*kv_len++));
    if (q_len < 0 || sequence.kv_len < 0 || (op.chunk_size > 0 && q_len > sequence.kv_len))
      return sequence;  // which is invalid
    ++op.batch;
    op.q_len = std::max(op.q_len, sequence.q_len);
    most_keys = std::max(most_keys, *sequence.kv_len);
    queries += detail::real(q_len);
    keys += q_len > 0 ? detail::real(Formula::keys_read(sequence)) : 0;
    pairs += Formula::pairs(sequence);
  }
  op.kv_len = std::optional(kv_len == std::end(kv_lens) ? most_keys : -1);
  op.total_queries = std::optional(detail::nearest_integer(queries));
  op.total_keys = std::optional(detail::nearest_integer(keys));
  op.total_pairs = std::optional(detail::nearest_integer(pairs));
  return op;
}

ROOFLINE_END_NAMESPACE
