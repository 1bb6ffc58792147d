#include <algorithm>

#include "base/strings.hpp"
#include "torch/rules.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::rules {
namespace {

/// Packed sequences are taken to be equally long, which is the least work.
std::array<std::int64_t, 4> batch_heads_length_width(CallReader& call, std::size_t tensor,
                                                     const AttentionArguments& position) {
  const Shape& s = call.shape(tensor, 2);
  const bool is_packed = call.is_tensor(position.offsets);
  if (position.order == AxisOrder::heads_first && !is_packed) {
    const auto heads = s.end() - std::min<std::ptrdiff_t>(std::ssize(s), 3);
    return {as_size(elements_of({s.begin(), heads})), s.size() > 2 ? *heads : 1, s[s.size() - 2], s.back()};
  }
  if (s.size() == 4 && !is_packed) return {s[0], s[2], s[1], s[3]};
  if (s.size() < 3) throw NotRecorded();
  const std::int64_t batch = call.shape(position.offsets)[0] - 1;
  if (batch < 1 || (s.size() == 4 && s[0] != 1)) throw NotRecorded();  // a paged cache does not show its lengths
  // The longest sequence is recorded two places after the offsets. Only if all are that long is the work known.
  const std::optional<std::int64_t> longest = call.number(position.offsets + 2 + tensor - position.query);
  if (!longest || real(*longest) * real(batch) != real(s[s.size() - 3])) {
    call.inferred = true;
    call.lacks = "the sequences' lengths";
  }
  return {batch, s[s.size() - 2], s[s.size() - 3] / batch, s.back()};
}

Attention unmasked_attention(CallReader& call, const AttentionArguments& position) {
  const auto [batch, heads, queries, width] = batch_heads_length_width(call, position.query, position);
  const auto keys = batch_heads_length_width(call, position.query + 1, position);
  Attention op{.heads = heads,
               .q_len = queries,
               .head_dim = width,
               .batch = batch,
               .kv_heads = keys[1],
               .kv_len = keys[2],
               .v_head_dim = call.shape(position.query + 2).back(),
               .dtype = call.dtype(position.query),
               .backward = mentions(call.op.name, {"backward", "bwd"})};
  // PyTorch's fused fp32 kernels run on the tensor cores from Ampere on.
  if (op.dtype == DType::fp32 && (call.op.tf32 || call.op.kernel.find("sm80") != std::string::npos))
    op.dtype = DType::tf32;
  return op;
}

/// Integers with a row for each sequence are the lengths in use, or a table of pages. The keys are then a whole cache.
bool reads_part_of_cache(const CallReader& call, const Attention& op) {
  return std::ranges::any_of(call.op.arguments, [&](const TorchArgument& tensor) {
    const std::size_t axes = tensor.shape.size();
    const bool are_integers = tensor.type == "int" ? axes == 1 || axes == 2 : tensor.type.empty() && axes == 1;
    return are_integers && tensor.shape[0] == op.batch;
  });
}

/// How many keys before and after its own a query sees; negative for all of them.
struct Reach {
  std::int64_t back = -1;
  std::int64_t ahead = -1;
};

Reach reach_of(const CallReader& call, const AttentionArguments& position) {
  const Shape sizes = call.numbers(position.window).value_or(Shape());
  if (sizes.empty()) return {-1, call.number(position.window + 1).value_or(-1)};
  if (sizes.size() == 2) return {sizes[0], sizes[1]};
  return {sizes[0], call.number(position.window + 1).value_or(-1)};
}

/// The pairs of query i and key j with j - i <= `distance`.
double pairs_within(const Attention& op, std::int64_t distance) {
  const std::int64_t first = std::max<std::int64_t>(distance, 0);
  return Describe<Attention>::capped_sum(first, distance + op.q_len, *op.kv_len);
}

void set_pairs(Attention& op, double in_batch, std::int64_t keys_read) {
  op.total_queries = as_size(real(op.batch) * real(op.q_len));
  op.total_keys = as_size(real(op.batch) * real(keys_read));
  op.total_pairs = as_size(in_batch);
}

/// The op's own fields describe the usual masks. Any other is given by its count of pairs.
void apply_mask(Attention& op, Reach reach, bool is_top_left) {
  if (reach.back < 0 && reach.ahead < 0) return;
  op.causal = reach.ahead == 0;
  op.window = std::max<std::int64_t>(reach.back + 1, 0);
  if (op.causal && is_top_left) op.kv_len = std::min(op.q_len, *op.kv_len);
  const std::int64_t own_key = is_top_left ? 0 : *op.kv_len - op.q_len;  // of the first query
  const bool fits_fields = op.causal ? own_key == *op.kv_len - op.q_len : reach.back == reach.ahead;
  if (fits_fields) return;
  const double until_last =
      reach.ahead < 0 ? real(op.q_len) * real(*op.kv_len) : pairs_within(op, own_key + reach.ahead);
  const double before_first = reach.back < 0 ? 0 : pairs_within(op, own_key - reach.back - 1);
  set_pairs(op, real(op.batch) * (until_last - before_first), Describe<Attention>::keys_read(op));
}

}  // namespace

Rule attention(AttentionArguments position) {
  return [=](CallReader& call) -> Op {
    Attention op = unmasked_attention(call, position);
    if (reads_part_of_cache(call, op)) throw NotRecorded();
    op.mask_bytes = as_size(call.stored_bytes(position.mask));
    // Without the flag, square attention is taken as causal, which is the lower floor.
    const std::int64_t flag = call.number_or(position.causal, op.q_len == op.kv_len ? 1 : 0);
    if (flag != 0 && position.causal != absent && !call.number(position.causal)) call.lacks = "the causal flag";
    // Where there is a `mask_type`, the window is one count of keys, with the query's own.
    const bool has_mask_type = position.alignment == Causal::mask_type;
    Reach reach = has_mask_type ? Reach{call.number(position.window).value_or(0) - 1} : reach_of(call, position);
    if (flag != 0) reach.ahead = 0;
    apply_mask(op, reach, position.alignment == Causal::top_left || (has_mask_type && flag == 1));
    return op;
  };
}

Op paged_prefill(CallReader& call) {
  const Shape& queries = call.shape(0, 3);
  const Shape& pool = call.shape(1, 3);
  const std::int64_t batch = call.shape(3)[0] - 1;
  if (batch < 1 || !call.number(7)) throw NotRecorded();
  Attention op{.heads = queries[1],
               .q_len = queries[0] / batch,
               .head_dim = queries[2],
               .batch = batch,
               .kv_heads = pool[pool.size() - 2],
               .kv_len = call.number(7),
               .v_head_dim = call.shape(2).back(),
               .kv_dtype = call.dtype(1),
               .dtype = call.dtype(0)};
  const bool are_alike = call.number(6) == op.q_len && queries[0] % batch == 0 && (op.kv_len == op.q_len || batch == 1);
  if (!are_alike) {
    op.kv_len = op.q_len;
    call.inferred = true;
    call.lacks = "the sequences' lengths";
  }
  apply_mask(op, {call.number(13).value_or(-1), call.number_or(12, 1) != 0 ? 0 : call.number(14).value_or(-1)}, false);
  return op;
}

Rule attention_or_quantized(AttentionArguments plain, AttentionArguments quantized, std::size_t descale) {
  return [=](CallReader& call) {
    return attention(call.is_tensor(descale) || call.dtype(0) == DType::fp8 ? quantized : plain)(call);
  };
}

Rule flex_attention(std::size_t query) {
  return [=](CallReader& call) -> Op {
    Attention op = unmasked_attention(call, {query, AxisOrder::heads_first, absent});
    const double all_pairs = real(op.batch) * real(op.q_len) * real(*op.kv_len);
    const std::optional<std::int64_t> pairs = call.number(query + 3);
    call.inferred = !pairs;
    if (pairs && real(*pairs) < all_pairs) set_pairs(op, real(*pairs), *op.kv_len);
    return op;
  };
}

}  // namespace detail::rules
ROOFLINE_END_NAMESPACE
