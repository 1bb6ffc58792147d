#pragma once

#include <algorithm>
#include <roofline/ops/fields.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

enum class Exchange { all_reduce, all_gather, reduce_scatter, all_to_all };

template <>
struct Names<Exchange> {
  static constexpr auto list = name_list("all_reduce", "all_gather", "reduce_scatter", "all_to_all");
};

template <Exchange Which>
struct Collective {
  std::int64_t ranks = required;
  std::int64_t message_bytes = required;
  DType dtype = DType::bf16;
  bool backward = false;
};

/// A collective in the direction in which it runs.
struct Transfer {
  Exchange exchange;
  double ranks;
  double bytes;
};

/// The gradient of an all-gather is a reduce-scatter, and the other way round.
template <Exchange Which>
constexpr Transfer transfer_of(const Collective<Which>& op) {
  Exchange exchange = Which;
  if (op.backward && Which == Exchange::all_gather) exchange = Exchange::reduce_scatter;
  if (op.backward && Which == Exchange::reduce_scatter) exchange = Exchange::all_gather;
  return {exchange, real(op.ranks), real(op.message_bytes)};
}

template <class T>
inline constexpr bool is_collective = false;
template <Exchange Which>
inline constexpr bool is_collective<Collective<Which>> = true;

template <Exchange Which>
struct Describe<Collective<Which>> {
  using Op = Collective<Which>;
  static constexpr std::string_view kind = to_string(Which);
  static constexpr std::string_view summary = "one rank's share of a collective";
  static constexpr auto fields =
      field_table(field("ranks", &Op::ranks, "devices that take part"),
                  field("message_bytes", &Op::message_bytes, "the larger buffer on one rank, as nccl-tests counts it"),
                  dtype_field<Op>, backward_field<Op>);

  /// These are one rank's own buffers. What crosses the links depends on the links.
  static constexpr Tensors tensors(const Op& op) {
    const auto [exchange, ranks, bytes] = transfer_of(op);
    const Bytes shard(bytes / std::max(ranks, 1.0));
    return {Sort::collective, exchange == Exchange::all_gather ? shard : Bytes(bytes),
            exchange == Exchange::reduce_scatter ? shard : Bytes(bytes)};
  }

  static constexpr Ports ports(const Op& op) {
    const Tensors t = tensors(op);
    return {{port("input", 1, t.input.value(), DType::int8).with(Match::bytes)},
            port("result", 1, t.output.value(), DType::int8).with(Match::bytes)};
  }

  /// The FLOPs are one rank's share of the sums.
  static constexpr Work count(const Op& op) {
    const auto [exchange, ranks, bytes] = transfer_of(op);
    if (ranks < 2) return no_work(op.dtype);
    const bool sums = exchange == Exchange::all_reduce || exchange == Exchange::reduce_scatter;
    return work_of(op.dtype, {Flops(), Flops(sums ? Bytes(bytes) / size_of(op.dtype) * (ranks - 1) / ranks : 0)},
                   tensors(op));
  }
};

}  // namespace detail

/// Each of these is a struct of `ranks`, `message_bytes`, `dtype` and `backward`.
using AllReduce = detail::Collective<detail::Exchange::all_reduce>;
using AllGather = detail::Collective<detail::Exchange::all_gather>;
using ReduceScatter = detail::Collective<detail::Exchange::reduce_scatter>;
using AllToAll = detail::Collective<detail::Exchange::all_to_all>;

ROOFLINE_END_NAMESPACE
