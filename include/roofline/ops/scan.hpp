#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// A linear recurrence over a state of `state_dim` x `head_dim` for each head, computed a chunk at a time: Mamba-2's
/// (arXiv:2405.21060), or the gated delta rule (arXiv:2412.06464).
struct Scan {
  std::int64_t tokens = detail::required;
  std::int64_t heads = detail::required;
  std::int64_t head_dim = detail::required;
  std::int64_t state_dim = detail::required;
  std::int64_t batch = 1;
  std::optional<std::int64_t> kv_heads{};
  std::int64_t chunk_size = 64;
  bool delta_rule = false;
  bool keeps_state = false;
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<Scan> {
  static constexpr std::string_view kind = "scan";
  static constexpr std::string_view summary = "chunked scan: Mamba-2, or the gated delta rule";
  static constexpr auto fields = field_table(
      field("tokens", &Scan::tokens, "positions per sequence"),
      field("heads", &Scan::heads, "heads, each with a state"), field("head_dim", &Scan::head_dim, "size of a value"),
      field("state_dim", &Scan::state_dim, "size of a key or query, which Mamba calls B and C"),
      field("batch", &Scan::batch, "sequences"),
      field("kv_heads", &Scan::kv_heads, "distinct keys and queries, which Mamba calls groups").or_else(&Scan::heads),
      field("chunk_size", &Scan::chunk_size, "positions that are computed as one masked product").at_least(1),
      field("delta_rule", &Scan::delta_rule, "the gated delta rule; if not, Mamba-2"),
      field("keeps_state", &Scan::keeps_state, "read and write each state in fp32, as decoding does"),
      dtype_field<Scan>, backward_field<Scan>);

  static constexpr Text<119> conflict(const Scan& op) {
    if (op.heads == 0 || (*op.kv_heads > 0 && op.heads % *op.kv_heads == 0)) return {};
    return reason("kv_heads (", *op.kv_heads, ") must divide heads (", op.heads, ")");
  }

  static constexpr double state_elements(const Scan& op) {
    return real(op.batch) * real(op.heads) * real(op.head_dim) * real(op.state_dim);
  }

  /// Each head and position has a decay, and under the delta rule a write strength too.
  static constexpr Tensors tensors(const Scan& op) {
    const Bytes per_position = real(op.batch) * real(op.tokens) * size_of(op.dtype);
    const Bytes values = real(op.heads) * real(op.head_dim) * per_position;
    const Bytes others =
        (2 * real(op.kv_heads.value_or(op.heads)) * real(op.state_dim) + (op.delta_rule ? 2 : 1) * real(op.heads)) *
        per_position;
    const Bytes state = op.keeps_state ? state_elements(op) * size_of(DType::fp32) : Bytes();
    if (!op.backward) return {Sort::other, values, values, {}, others + state, state};
    return {Sort::other, values, values, {}, values + others + state, others + state};
  }

  static constexpr Ports ports(const Scan& op) {
    const double positions = real(op.batch) * real(op.tokens);
    const double values = real(op.heads) * real(op.head_dim);
    const double keys = real(op.kv_heads.value_or(op.heads)) * real(op.state_dim);
    const Port state = port("state", 1, state_elements(op), DType::fp32).only_if(op.keeps_state);
    return {{port("value", positions, values, op.dtype).with(Kept::always),
             port("key", positions, keys, op.dtype).with(Kept::always),
             port("query", positions, keys, op.dtype).with(Kept::always),
             port("decay", positions, (op.delta_rule ? 2 : 1) * real(op.heads), op.dtype).with(Kept::always),
             state.with(Kept::always).with(Match::at_least)},
            port("result", positions, values, op.dtype)};
  }

  static constexpr Work count(const Scan& op) {
    const double with_state = real(op.tokens) * state_elements(op);
    if (with_state == 0) return no_work(op.dtype);
    const double pairs = real(op.batch) * pairs_in_chunks(op.tokens, op.chunk_size);
    const double heads = real(op.heads);
    const double scores = pairs * real(op.kv_heads.value_or(op.heads)) * real(op.state_dim);
    // Within a chunk: queries by keys, and those scores by values. Between chunks: the state is read and updated.
    double products = scores + pairs * heads * real(op.head_dim) + 2 * with_state;
    // The delta rule also takes keys by keys, solves for corrected keys and values, and reads the state with the keys.
    if (op.delta_rule) products += scores + pairs * heads * real(op.state_dim + op.head_dim) + with_state;
    const double passes = op.backward ? 2 : 1;
    const Flops decays(pairs * heads);
    const Flops state_decays(real(ceil_div(op.tokens, op.chunk_size)) * state_elements(op));
    return work_of(op.dtype, {Flops(2 * passes * products), passes * (2 * decays + state_decays), decays}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
