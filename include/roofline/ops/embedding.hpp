#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// Looks up one row of a table for each token.
struct Embedding {
  std::int64_t tokens = detail::required;
  std::int64_t hidden = detail::required;
  std::optional<std::int64_t> vocab{};
  DType dtype = DType::bf16;
  bool backward = false;
};

template <>
struct detail::Describe<Embedding> {
  static constexpr std::string_view kind = "embedding";
  static constexpr std::string_view summary = "table lookup by token";
  static constexpr auto fields = field_table(
      field("tokens", &Embedding::tokens, "lookups"), field("hidden", &Embedding::hidden, "elements of a row"),
      field("vocab", &Embedding::vocab, "rows of the table; no more than these are touched").at_least(1),
      dtype_field<Embedding>, backward_field<Embedding>);

  /// Tokens are taken to be distinct as far as the table allows. Indices are 64-bit.
  static constexpr Tensors tensors(const Embedding& op) {
    const Bytes row = real(op.hidden) * size_of(op.dtype);
    const Bytes looked_up = real(op.tokens) * row;
    const Bytes touched = real(std::min(op.tokens, op.vocab.value_or(op.tokens))) * row;
    const Bytes indices(8 * real(op.tokens));
    if (!op.backward) return {Sort::other, indices, looked_up, touched};
    return {Sort::other, looked_up, {}, {}, indices, touched};
  }

  static constexpr Ports ports(const Embedding& op) {
    const Port table = port("table", real(op.vocab.value_or(op.tokens)), real(op.hidden), op.dtype);
    return {{index_port("tokens", real(op.tokens)),
             table.with(Supply::parameter).with(op.vocab ? Match::at_least : Match::anything)},
            port("result", real(op.tokens), real(op.hidden), op.dtype)};
  }

  static constexpr Work count(const Embedding& op) {
    const double elements = real(op.tokens) * real(op.hidden);
    if (elements == 0) return no_work(op.dtype);
    return work_of(op.dtype, {Flops(), Flops(op.backward ? elements : 0)}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
