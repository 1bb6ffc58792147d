#pragma once

#include <algorithm>
#include <roofline/detail/fields.hpp>

namespace roofline {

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
  static constexpr auto fields = std::make_tuple(
      field("tokens", &Embedding::tokens, "lookups"), field("hidden", &Embedding::hidden, "elements of a row"),
      field("vocab", &Embedding::vocab, "rows of the table; no more than these are touched").at_least(1),
      dtype_field<Embedding>, backward_field<Embedding>);

  /// Tokens are taken to be distinct as far as the table allows. Indices are 64-bit.
  static constexpr Work count(const Embedding& op) {
    Work work = no_work(op.dtype);
    const double tokens = real(op.tokens);
    const double hidden = real(op.hidden);
    if (tokens * hidden == 0) return work;

    const double touched = real(std::min(op.tokens, op.vocab.value_or(op.tokens)));
    if (op.backward) work.flops[Pipe::vector] = Flops(tokens * hidden);
    work.stream((tokens + touched) * hidden * size_of(op.dtype) + Bytes(8 * tokens));
    return work;
  }
};

}  // namespace roofline
