#pragma once

// A list has no edges. An op is taken to feed the next if the sizes, dtypes, directions and counts agree.

#include <roofline/hints/hint.hpp>

namespace roofline::detail {

/// The main input and the result of an op that streams over rows.
struct Stream {
  Bytes in;
  Bytes out;
  std::int64_t row = 0;  ///< the length that it sums along; 0 if it works element by element
  bool backward = false;
  DType dtype = DType::bf16;
};

template <class T, class = void>
inline constexpr bool has_rows = false;
template <class T>
inline constexpr bool has_rows<T, std::void_t<decltype(T::cols)>> = true;

inline std::optional<Stream> stream_of(const Op& any) {
  return visit_op(any, [](const auto& op) -> std::optional<Stream> {
    using T = std::decay_t<decltype(op)>;
    if constexpr (has_rows<T>) {
      constexpr std::string_view kind = Describe<T>::kind;
      constexpr bool shrinks = kind == "reduce" || kind == "cross_entropy";
      constexpr bool by_row = shrinks || kind == "layernorm" || kind == "rmsnorm" || kind == "softmax";
      const Bytes matrix = real(op.rows) * real(op.cols) * size_of(op.dtype);
      const Bytes in = sort_of(kind) == Trait::gated ? 2 * matrix : matrix;
      const Bytes out = shrinks ? Bytes() : matrix;
      return Stream{op.backward ? out : in, op.backward ? in : out, by_row ? op.cols : 0, op.backward, op.dtype};
    } else {
      return std::nullopt;
    }
  });
}

/// Whether the op at `index` can join a kernel that ends with the op before it, and sums along `row`.
inline bool can_follow(const Adviser& a, std::size_t index, std::int64_t row) {
  const ListedOp& before = a.ops[index - 1];
  const ListedOp& listed = a.ops[index];
  const Stream last = *stream_of(before.op);
  const std::optional<Stream> next = stream_of(listed.op);
  if (!next || next->in != last.out || next->in == Bytes() || next->backward != last.backward) return false;
  if (bits(next->dtype) != bits(last.dtype) || listed.count != before.count) return false;
  if (listed.op.kind() == "copy" && before.op.kind() == "copy") return false;  // those are of two tensors
  return (row == 0 || next->row == 0 || next->row == row) && a.is_memory_bound(listed.op, index);
}

/// Joins the op at `first` with as many of the next as one kernel can hold.
inline std::optional<Hint> fuse_chain(const Adviser& a, std::size_t first) {
  constexpr std::size_t longest = 16;
  const std::optional<Stream> start = stream_of(a.ops[first].op);
  if (!start || !a.is_memory_bound(a.ops[first].op, first)) return {};
  Hint hint{HintKind::fuse, {first}};
  Work fused = *work(a.ops[first].op);
  std::int64_t row = start->row;
  Bytes unwritten;
  Bytes shared;
  for (std::size_t i = first + 1; i < std::min(a.ops.size(), first + longest); ++i) {
    if (!can_follow(a, i, row)) break;
    const std::optional<Stream> next = stream_of(a.ops[i].op);
    // A sum that goes into a norm is a residual, which a later op reads too.
    const bool is_needed_later =
        (a.keep_intermediates && !next->backward) || (a.ops[i - 1].op.kind() == "add" && next->row > 0);
    const Work more = *work(a.ops[i].op);
    for (const Pipe pipe : all<Pipe>()) fused.flops[pipe] += more.flops[pipe];
    fused.stream(more.bytes[Level::dram] - (is_needed_later ? 1 : 2) * next->in);
    (is_needed_later ? shared : unwritten) += next->in;
    hint.ops.push_back(i);
    row = std::max(row, next->row);
  }
  if (hint.ops.size() < 2) return {};

  // The fused kernel is no faster than the slowest of its parts.
  ListedOp kernel{fused, "fused", a.ops[first].count, a.ops[first].conditions};
  std::string kinds;
  for (const std::size_t i : hint.ops) {
    const Result<Prediction> so_far = a.predict(kernel);
    if (!so_far) return {};
    if (a.predict(a.ops[i])->time > so_far->time) kernel.op = a.ops[i].op;
    kinds += joined(kinds.empty() ? "" : " + ", a.ops[i].op.kind());
  }
  hint.change = "fuse " + kinds + " into one kernel";
  hint.reason = "if each feeds the next, the tensors between them need not be read back";
  hint.replacement = {kernel};
  std::optional<Hint> result = a.priced(hint, clear_saving);
  if (result) {
    result->memory_before -= shared + unwritten;  // counted by both of its ops
    result->memory_after = result->memory_before - unwritten;
  }
  return result;
}

/// The GEMM at `index` with the next op's work done on its results, if that op can be.
inline std::optional<Gemm> with_epilogue(const Adviser& a, std::size_t index) {
  const Gemm* gemm = a.ops[index].op.get_if<Gemm>();
  if (gemm == nullptr || gemm->backward || index + 1 == a.ops.size() || a.ops[index + 1].count != a.ops[index].count)
    return {};
  const Op& next = a.ops[index + 1].op;
  const std::optional<Stream> stream = stream_of(next);
  const Bytes output =
      real(gemm->batch) * real(gemm->m) * real(gemm->n) * size_of(gemm->out_dtype.value_or(gemm->dtype));
  if (!stream || stream->backward || stream->row > 0 || stream->in != output ||
      bits(stream->dtype) != bits(gemm->out_dtype.value_or(gemm->dtype)) || next.kind() == "copy")
    return {};

  Gemm fused = *gemm;
  const Add* add = next.get_if<Add>();
  if (add != nullptr &&
      std::min(add->lhs_elements.value_or(max_size), add->rhs_elements.value_or(max_size)) <= gemm->n) {
    fused.bias = true;
  } else if (add != nullptr || next.kind() == "mul" || a.keep_intermediates) {  // one more tensor of the output's size
    if (gemm->accumulate) return {};
    fused.accumulate = true;
  }
  return fused;
}

inline std::optional<Hint> fuse_epilogue(const Adviser& a, std::size_t index) {
  const std::optional<Gemm> fused = with_epilogue(a, index);
  if (!fused) return {};
  const Op& next = a.ops[index + 1].op;
  Hint hint =
      a.changing(index, HintKind::fuse_epilogue, *fused, joined("do the ", next.kind(), " in the GEMM's epilogue"),
                 "the GEMM still has its results in registers, so they need not be read again");
  hint.ops.push_back(index + 1);
  // The GEMM is on both sides, so its error cancels and a smaller share is already clear.
  std::optional<Hint> result = a.priced(hint, 0.03);
  if (result) {
    const Bytes between = stream_of(next)->in;
    result->memory_before -= between;
    result->memory_after = result->memory_before - (a.keep_intermediates && next.kind() != "add" ? Bytes() : between);
  }
  return result;
}

/// The best fusions that share no op.
inline std::vector<Hint> fusions(const Adviser& a) {
  std::vector<Hint> found;
  for (std::size_t i = 0; i < a.ops.size(); ++i) {
    for (const auto rule : {fuse_epilogue, fuse_chain}) {
      if (std::optional<Hint> hint = rule(a, i)) found.push_back(std::move(*hint));
    }
  }
  rank(found);
  std::vector<bool> taken(a.ops.size());
  std::vector<Hint> kept;
  for (Hint& hint : found) {
    if (std::any_of(hint.ops.begin(), hint.ops.end(), [&](std::size_t i) { return taken[i]; })) continue;
    for (const std::size_t i : hint.ops) taken[i] = true;
    kept.push_back(std::move(hint));
  }
  return kept;
}

inline std::optional<Hint> fuse_attention(const Adviser& a, std::size_t index) {
  const auto* attention = a.ops[index].op.get_if<Attention>();
  if (attention == nullptr || attention->fused) return {};
  Attention fused = *attention;
  fused.fused = true;
  return a.priced(a.changing(index, HintKind::fused_attention, fused, "use fused attention, such as FlashAttention",
                             "the score matrix then never goes through memory"),
                  clear_saving);
}

/// One hint for the stretches of ops that are dispatched by the host and mostly wait for it. A graph has
/// a launch of its own, so a single op gains nothing.
inline std::optional<Hint> capture_in_graph(const Adviser& a) {
  const auto waits = [&](std::size_t i) {
    return i < a.ops.size() && a.ops[i].conditions.timing == Timing::eager &&
           a.predict(a.ops[i])->limiter == Limiter::launch;
  };
  Hint hint{HintKind::cuda_graph};
  double launches = 0;
  for (std::size_t i = 0; i < a.ops.size(); ++i) {
    if (!waits(i) || (a.ops[i].count < 2 && !waits(i - 1) && !waits(i + 1))) continue;
    hint.ops.push_back(i);
    hint.replacement.push_back(a.ops[i]);
    hint.replacement.back().conditions = {Timing::graph, a.ops[i].conditions.cache};
    launches += a.ops[i].count;
  }
  hint.change = joined("capture these ", whole(launches), " launches in a CUDA graph");
  hint.reason = "each takes longer to dispatch than to run";
  return a.priced(hint, clear_saving);
}

}  // namespace roofline::detail
