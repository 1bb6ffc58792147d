#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE

namespace detail {

enum class Indexing { gather, scatter };

template <Indexing Which>
struct Indexed {
  std::int64_t rows = required;
  std::int64_t cols = required;
  std::optional<std::int64_t> table_rows{};
  DType dtype = DType::bf16;
  bool backward = false;
};

template <Indexing Which>
struct Describe<Indexed<Which>> {
  using Op = Indexed<Which>;

  static constexpr std::string_view kind = Which == Indexing::gather ? "gather" : "scatter";
  static constexpr std::string_view summary =
      Which == Indexing::gather ? "picks rows of a table by index" : "scatter-add: adds rows into a table by index";
  static constexpr auto fields =
      field_table(field("rows", &Op::rows, "indices"), field("cols", &Op::cols, "elements of a row"),
                  field("table_rows", &Op::table_rows, "rows of the table; no more than these are touched").at_least(1),
                  dtype_field<Op>, backward_field<Op>);

  /// Each is the other's backward pass.
  static constexpr bool reads_table(const Op& op) { return (Which == Indexing::gather) != op.backward; }

  /// Indices are 64-bit, and are taken to be distinct as far as the table allows.
  static constexpr double touched(const Op& op) { return real(std::min(op.rows, op.table_rows.value_or(op.rows))); }

  static constexpr Tensors tensors(const Op& op) {
    const Bytes row = real(op.cols) * size_of(op.dtype);
    const Bytes listed = real(op.rows) * row;
    const Bytes table = touched(op) * row;
    return {
        Sort::other, reads_table(op) ? table : listed, reads_table(op) ? listed : table, {}, Bytes(8 * real(op.rows))};
  }

  static constexpr Ports ports(const Op& op) {
    const Port indices = index_port("indices", real(op.rows));
    if constexpr (Which == Indexing::gather) {
      const Port table = port("table", real(op.table_rows.value_or(op.rows)), real(op.cols), op.dtype);
      return {{table.with(op.table_rows ? Match::elements : Match::anything), indices},
              port("result", real(op.rows), real(op.cols), op.dtype)};
    } else {
      return {{port("input", real(op.rows), real(op.cols), op.dtype), indices},
              port("result", touched(op), real(op.cols), op.dtype)};
    }
  }

  static constexpr Work count(const Op& op) {
    if (op.rows == 0 || op.cols == 0) return no_work(op.dtype);
    return work_of(op.dtype, {Flops(), Flops(reads_table(op) ? 0 : (real(op.rows) - touched(op)) * real(op.cols))},
                   tensors(op));
  }
};

}  // namespace detail

/// Each of these is a struct of `rows`, `cols`, `table_rows`, `dtype` and `backward`.
using Gather = detail::Indexed<detail::Indexing::gather>;
using Scatter = detail::Indexed<detail::Indexing::scatter>;

ROOFLINE_END_NAMESPACE
