#pragma once

#include <roofline/hints/priced_list.hpp>
#include <roofline/predict/kernels_of.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Pads n and k with zeros. That adds no useful work, so the larger GEMM must take less time than the given one.
ROOFLINE_LAZY std::optional<Hint> pad_to_align(const PricedList<>& list, std::size_t index) {
  const Gemm* gemm = list.ops[index].op.get_if<Gemm>();
  if (gemm == nullptr) return {};
  Gemm padded = *gemm;
  std::string change;
  for (const auto& [name, size] : {std::pair("n", &padded.n), std::pair("k", &padded.k)}) {
    if (*size < 16 || !is_unaligned(*size, gemm->dtype)) continue;
    const std::int64_t multiple = *size > 1024 ? 64 : 128 / bits(gemm->dtype);
    const std::int64_t aligned = ceil_div(*size, multiple) * multiple;
    change += joined(change.empty() ? "pad " : " and ", name, " from ", *size, " to ", aligned);
    *size = aligned;
  }
  if (change.empty()) return {};
  return list.priced(
      list.changing(index, HintKind::pad, padded, change, "rows that are not 16-byte aligned get slower kernels"),
      clear_saving);
}

/// One hint for all convolutions, as a tensor's layout passes from each op to the next.
ROOFLINE_LAZY std::optional<Hint> put_channels_last(const PricedList<>& list) {
  Hint hint{HintKind::change_layout,
            {},
            "keep the tensors in channels-last layout",
            "the tensor cores need it, so each convolution now transposes its operands"};
  for (std::size_t i = 0; i < list.ops.size(); ++i) {
    const ListedOp& listed = list.ops[i];
    const Conv* conv = listed.op.get_if<Conv>();
    if (conv == nullptr || conv->size.rank() < 2 || listed.conditions.layout == OperandLayout::channels_last) continue;
    hint.ops.push_back(i);
    Conditions& changed = hint.replacement.emplace_back(listed).conditions;
    changed.layout = OperandLayout::channels_last;
    changed.measured.reset();
  }
  return list.priced(std::move(hint), clear_saving);
}

/// Finds the most rows, up to half as many again, that take at most a fifth longer.
ROOFLINE_LAZY std::optional<Hint> fill_last_wave(const PricedList<>& list, std::size_t index) {
  constexpr std::int64_t tile = 128;
  const Gemm* gemm = list.ops[index].op.get_if<Gemm>();
  if (gemm == nullptr || list.is_memory_bound(*gemm, index)) return {};
  const double waves = real(gemm->batch) * real(gemm->m) * real(gemm->n) / real(tile * tile) / list.device.sms;
  if (waves < 1 || waves > 8) return {};

  const Seconds time = list.predict(list.ops[index])->time;
  ListedOp trial = list.ops[index];
  Gemm grown = *gemm;
  const std::int64_t step = tile * ceil_div(gemm->m, 32 * tile);
  for (Gemm next = *gemm; (next.m = (next.m / step + 1) * step) <= gemm->m * 3 / 2;) {
    trial.op = next;
    if (const Result<Prediction> p = list.predict(trial); p && p->time <= 1.2 * time) grown = next;
  }
  return list.priced(
      list.changing(index, HintKind::raise_batch, grown,
                    joined("fill the last wave: raise m from ", gemm->m, " to ", grown.m),
                    "its last wave of tiles leaves SMs idle, so more rows cost little", real(grown.m) / real(gemm->m)),
      2 * clear_saving);
}

/// A few rows or columns beyond a whole number of tiles can cost a wave of their own.
ROOFLINE_LAZY std::optional<Hint> trim_last_wave(const PricedList<>& list, std::size_t index) {
  const Gemm* gemm = list.ops[index].op.get_if<Gemm>();
  if (gemm == nullptr || list.is_memory_bound(*gemm, index)) return {};
  for (const auto& [name, size] : {std::pair("m", &Gemm::m), std::pair("n", &Gemm::n)}) {
    const std::int64_t excess = gemm->*size % 256;
    if (excess == 0 || excess > gemm->*size / 20 || (size == &Gemm::n && is_unaligned(gemm->n, gemm->dtype))) continue;
    Gemm trimmed = *gemm;
    trimmed.*size -= excess;
    const Hint hint = list.changing(
        index, HintKind::trim, trimmed, joined("trim ", name, " from ", gemm->*size, " to ", trimmed.*size),
        "the rest takes a last wave of tiles that leaves most SMs idle", real(trimmed.*size) / real(gemm->*size));
    if (std::optional<Hint> priced = list.priced(hint, 2 * clear_saving)) return priced;
  }
  return {};
}

/// `size` is the field that grows with the batch.
template <class T>
std::optional<Hint> raise_batch_of(const PricedList<>& list, std::size_t index, const T& op, std::int64_t T::*size,
                                   std::string_view name) {
  const auto with = [&](std::int64_t value) {
    T changed = op;
    changed.*size = value;
    return changed;
  };
  const Bytes capacity = list.device.dram.size;
  if (op.backward || !list.is_memory_bound(op, index) || footprint(op) >= capacity) return {};
  const std::int64_t most =
      least_that(op.*size, max_size, [&](std::int64_t n) { return footprint(with(n)) > capacity; }) - 1;
  const bool turns = !list.is_memory_bound(with(most), index);
  if (!turns && std::is_same_v<T, Gemm> && list.is_memory_bound(with(max_size), index))
    return {};  // its weights are too small to matter
  const std::int64_t best =
      turns ? least_that(op.*size, most, [&](std::int64_t n) { return !list.is_memory_bound(with(n), index); }) : most;
  return list.priced(
      list.changing(index, HintKind::raise_batch, with(best),
                    turns ? joined("raise ", name, " from ", op.*size, " to ", best, ", where it turns compute-bound")
                          : joined("raise ", name, " to ", best,
                                   ", the most that fits in memory, since it never turns compute-bound"),
                    std::is_same_v<T, Gemm>
                        ? "the weights are read once, however many rows share them"
                        : "each sequence reads its own KV cache, so the gain comes only from using more SMs",
                    real(best) / real(op.*size)),
      clear_saving);
}

ROOFLINE_LAZY std::optional<Hint> raise_batch(const PricedList<>& list, std::size_t index) {
  const Op& op = list.ops[index].op;
  if (const Gemm* gemm = op.get_if<Gemm>(); gemm != nullptr && gemm->m < std::min(gemm->n, gemm->k)) {
    return raise_batch_of(list, index, *gemm, &Gemm::m, "m");
  }
  const auto* attention = op.get_if<Attention>();
  return attention != nullptr && attention->q_len == 1
             ? raise_batch_of(list, index, *attention, &Attention::batch, "batch")
             : std::nullopt;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
