#include <algorithm>
#include <cmath>

#include "torch/rules.hpp"

namespace roofline::detail::rules {
namespace {

bool has_aligned_strides(CallReader& call, std::size_t i) {
  const double size = call.element_bytes(i);
  const auto is_aligned = [&](std::int64_t stride) { return stride == 1 || std::fmod(real(stride) * size, 16) == 0; };
  return !call[i].strides.empty() && std::ranges::all_of(call[i].strides, is_aligned);
}

/// As torch.matmul: a vector is one row or one column, and the leading axes broadcast.
Gemm product_of(CallReader& call, std::size_t left) {
  Shape a = call.shape(left);
  Shape b = call.shape(left + 1);
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  Gemm op{.m = a[a.size() - 2], .n = b.back(), .k = a.back(), .dtype = call.product_dtype(left)};
  if (b[b.size() - 2] != op.k) throw NotRecorded();
  op.batch = as_size(elements_of(broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2})));
  if (call.stored_elements(left + 1) == real(op.k) * real(op.n))
    op.m = as_size(real(op.m) * real(std::exchange(op.batch, 1)));  // one weight serves all
  if (call.stored_elements(left) == real(a[a.size() - 2]) * real(op.k))
    op.n = as_size(real(op.n) * real(std::exchange(op.batch, 1)));  // or one input
  if (op.dtype == DType::int8) op.out_dtype = DType::fp32;          // as wide as int32
  call.has_aligned_rows = has_aligned_strides(call, left) && has_aligned_strides(call, left + 1) &&
                          std::fmod(real(op.n) * call.element_bytes(left), 16) == 0;
  return op;
}

/// A dtype argument is recorded by its number in c10::ScalarType.
std::optional<DType> recorded_dtype(const CallReader& call, std::size_t i) {
  switch (call.number(i).value_or(-1)) {
    case 5: return DType::fp16;
    case 6: return DType::fp32;
    case 15: return DType::bf16;
    case 23:
    case 24: return DType::fp8;
    default: return {};
  }
}

Extent extent_of(const Shape& sizes, std::size_t first = 0) {
  const std::size_t rank = sizes.size() - first;
  if (rank < 1 || rank > 3) throw NotRecorded();
  const std::int64_t* s = sizes.data() + first;
  return rank == 1 ? Extent(s[0]) : rank == 2 ? Extent(s[0], s[1]) : Extent(s[0], s[1], s[2]);
}

Conv convolution_of(const Shape& input, const Shape& weight, bool transposed, DType dtype) {
  if (input.size() < 3 || weight.size() != input.size() || weight[1] == 0) throw NotRecorded();
  return {.in_channels = input[1],
          .out_channels = weight[transposed ? 1 : 0],
          .size = extent_of(input, 2),
          .kernel = extent_of(weight, 2),
          .batch = input[0],
          .groups = transposed ? 1 : input[1] / weight[1],
          .transposed = transposed,
          .dtype = dtype};
}

/// A stride, padding and output padding that give this output, the usual ones first. Only its size bears on the FLOPs.
std::array<std::int64_t, 3> steps_for(std::int64_t input, std::int64_t kernel, std::int64_t output, bool transposed) {
  const std::int64_t large = transposed ? output : input;
  const std::int64_t small = transposed ? input : output;
  if (small < 1 || large > 1 << 30 || kernel > 1 << 30) throw NotRecorded();
  const std::int64_t nearest = std::max<std::int64_t>((large + small / 2) / small, 1);
  for (const std::int64_t stride : {nearest, std::int64_t{1}, nearest - 1, nearest + 1, kernel}) {
    const std::int64_t least = ceil_div(std::max<std::int64_t>((small - 1) * stride + kernel - large, 0), 2);
    for (const std::int64_t padding : {(kernel - 1) / 2, least}) {
      const std::int64_t slack = large + 2 * padding - kernel;
      if (stride > 0 && slack >= 0 && slack / stride + 1 == small)
        return {stride, padding, transposed ? slack % stride : 0};
    }
  }
  throw NotRecorded();
}

void infer_steps(CallReader& call, Conv& op, const Shape& output) {
  if (output.size() != op.size.rank() + 2) throw NotRecorded();
  std::array<Shape, 3> steps;
  for (std::size_t axis = 0; axis < op.size.rank(); ++axis) {
    const auto found = steps_for(op.size[axis], op.kernel[axis], output[axis + 2], op.transposed);
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i].push_back(found[i]);
  }
  std::tie(op.stride, op.padding, op.output_padding) =
      std::tuple(extent_of(steps[0]), extent_of(steps[1]), extent_of(steps[2]));
  if (op.transposed) {
    op.groups = output[1] / op.out_channels;
    op.out_channels = output[1];
  }
  call.inferred = true;
}

/// The groups follow the last of the other steps.
void read_steps(CallReader& call, Conv& op, const ConvArguments& at, const Shape& output) {
  if (!call.numbers(at.stride) || !call.numbers(at.padding) || !call.numbers(at.dilation))
    return infer_steps(call, op, output);
  op.stride = extent_of(*call.numbers(at.stride));
  op.padding = extent_of(*call.numbers(at.padding));
  op.dilation = extent_of(*call.numbers(at.dilation));
  if (!op.transposed) return;
  op.output_padding = extent_of(call.numbers(at.output_padding).value_or(Shape{0}));
  op.groups = call.number_or(std::max(at.dilation, at.output_padding) + 1, 1);
  op.out_channels = as_size(real(op.out_channels) * real(op.groups));
}

/// Packed sequences are taken to be equally long, which is the least work.
std::array<std::int64_t, 4> batch_heads_length_width(CallReader& call, std::size_t tensor,
                                                     const AttentionArguments& at) {
  const Shape& s = call.shape(tensor, 2);
  const bool is_packed = call.is_tensor(at.offsets);
  if (at.order == AxisOrder::heads_first) {
    const auto heads = s.end() - std::min<std::ptrdiff_t>(std::ssize(s), 3);
    return {as_size(elements_of({s.begin(), heads})), s.size() > 2 ? *heads : 1, s[s.size() - 2], s.back()};
  }
  if (s.size() == 4 && !is_packed) return {s[0], s[2], s[1], s[3]};
  if (s.size() < 3) throw NotRecorded();
  const std::int64_t batch = call.shape(at.offsets)[0] - 1;
  if (batch < 1 || (s.size() == 4 && s[0] != 1)) throw NotRecorded();  // a paged cache does not show its lengths
  call.inferred = true;
  return {batch, s[s.size() - 2], s[s.size() - 3] / batch, s.back()};
}

}  // namespace

Rule matmul(std::size_t left, std::size_t addend) {
  return [=](CallReader& call) -> Op {
    Gemm op = product_of(call, left);
    const bool adds = call.is_tensor(addend) && call[left + 2].value != "0" && call[left + 2].value != "0.";  // beta
    op.accumulate = adds && call.stored_elements(addend) > real(op.n);
    op.bias = adds && !op.accumulate;
    if (addend == absent && recorded_dtype(call, 2)) op.out_dtype = recorded_dtype(call, 2);
    return op;
  };
}

Op linear(CallReader& call) {
  const Shape& weight = call.shape(1, 2);
  const Shape& input = call.shape(0);
  return Gemm{.m = as_size(elements_of({input.begin(), input.end() - 1})),
              .n = weight[0],
              .k = weight[1],
              .bias = call.is_tensor(2),
              .dtype = call.product_dtype(0)};
}

Op scaled_matmul(CallReader& call) {
  Gemm op = product_of(call, 0);
  const bool is_first_version = call.op.name == "aten::_scaled_mm";
  op.out_dtype = recorded_dtype(call, is_first_version ? 6 : 9).value_or(DType::bf16);
  op.bias = call.is_tensor(is_first_version ? 4 : 8);
  if (op.dtype == DType::fp4) op.k = as_size(2 * real(op.k));
  return op;
}

/// The groups are taken to be equally large. An operand of two axes has them side by side.
Op grouped_matmul(CallReader& call) {
  const Shape& a = call.shape(0, 2);
  const Shape& b = call.shape(1, 2);
  if (a.size() == 3 && b.size() == 3) return product_of(call, 0);
  const std::size_t offsets = call.op.name == "aten::_grouped_mm" ? 2 : 4;
  const std::int64_t groups = call.shape(offsets)[0];
  Gemm op{.m = a[a.size() - 2], .n = b.back(), .k = a.back(), .dtype = call.product_dtype(0)};
  if (bits(op.dtype) < 16) op.out_dtype = DType::bf16;
  std::int64_t& divided = b.size() == 3 ? op.m : a.size() == 3 ? op.n : op.k;
  if (groups == 0 || divided == 0) throw NotRecorded();
  const bool writes_every_group = &divided == &op.k;
  op.batch = writes_every_group ? groups : std::min(groups, divided);  // a few tokens reach only a few experts
  call.inferred = true;
  if (divided % op.batch == 0) {
    divided /= op.batch;
    return op;
  }
  // No batch of equal products has these counts. The operand without the divided axis is there for each group.
  const auto [m, n, k, batch] = std::tuple(real(op.m), real(op.n), real(op.k), real(op.batch));
  const double read = m * k * (&divided == &op.n ? batch : 1) + k * n * (&divided == &op.m ? batch : 1);
  const Bytes bytes =
      read * size_of(op.dtype) + m * n * (writes_every_group ? batch : 1) * size_of(op.out_dtype.value_or(op.dtype));
  return Custom{2 * m * n * k, bytes.value(), true, op.dtype};
}

Rule attention(AttentionArguments at) {
  return [=](CallReader& call) -> Op {
    const auto [batch, heads, queries, width] = batch_heads_length_width(call, at.query, at);
    const auto keys = batch_heads_length_width(call, at.query + 1, at);
    Attention op{.heads = heads,
                 .q_len = queries,
                 .head_dim = width,
                 .batch = batch,
                 .kv_heads = keys[1],
                 .kv_len = keys[2],
                 .v_head_dim = call.shape(at.query + 2).back(),
                 .dtype = call.dtype(at.query),
                 .backward = at.query == 1};
    // PyTorch's fused fp32 kernels run on the tensor cores from Ampere on.
    if (op.dtype == DType::fp32 && (call.op.tf32 || call.op.kernel.find("sm80") != std::string::npos))
      op.dtype = DType::tf32;
    // Without the flag, square attention is taken as causal, which is the lower floor.
    const std::int64_t flag = call.number_or(at.causal, queries == keys[2] ? 1 : 0);
    op.causal = flag != 0;
    const bool is_top_left =
        op.causal && (at.alignment == Causal::top_left || (at.alignment == Causal::mask_type && flag == 1));
    if (is_top_left) op.kv_len = std::min(queries, keys[2]);
    if (is_top_left && queries > keys[2]) {  // we have no such mask, and most of its rows are full
      op.causal = false;
      call.inferred = true;
    }
    const std::size_t mask = at.query + 3;  // where an op takes one; the others have no tensor of scores' width there
    if (call[mask].shape.size() >= 2 && call[mask].shape.back() == keys[2] && at.alignment != Causal::bottom_right &&
        (call.op.name.starts_with("aten::scaled") || call[mask].shape != call[at.query].shape)) {
      op.mask_bytes = as_size(call.stored_bytes(mask));
    }
    if (call.number(at.window) >= 0) op.window = *call.number(at.window) + 1;
    return op;
  };
}

Rule convolution(ConvArguments at) {
  return [=](CallReader& call) -> Op {
    const bool transposed = call.op.name.find("transpose") != std::string::npos || call.number(at.transposed) == 1;
    Conv op = convolution_of(call.shape(0), call.shape(1), transposed, call.product_dtype(0));
    read_steps(call, op, at, call.op.output);
    return op;
  };
}

Op convolution_backward(CallReader& call) {
  const Shape& gradient = call.shape(0, 3);
  const Shape& input = call.shape(1, 3);
  const Shape& weight = call.shape(2, 3);
  const bool looks_transposed =
      weight[0] == input[1] && (weight[0] != gradient[1] || gradient[2] > input[2] + weight[2]);
  Conv op = convolution_of(input, weight, call.number_or(7, looks_transposed ? 1 : 0) == 1, call.product_dtype(0));
  read_steps(call, op, {4, 5, 6, 8}, gradient);
  // Without the mask, an image is taken to need no gradient.
  const Shape mask = call.numbers(10).value_or(Shape{op.in_channels > 3 ? 1 : 0, 1});
  if (mask.size() < 2) throw NotRecorded();
  op.backward = true;
  op.input_grad = mask[0] != 0;
  op.weight_grad = mask[1] != 0;
  return op;
}

/// The op, or the one around it, lists the input, the gradient and the weight.
Op old_convolution_backward(CallReader& call) {
  const std::string& name = call.op.name;
  const std::vector<TorchArgument>& whole = needs_parent(name) ? call.op.parent_arguments : call.op.arguments;
  if (whole.size() < 3) throw NotRecorded();
  Conv op = convolution_of(whole[0].shape, whole[2].shape, name.find("transpose") != std::string::npos,
                           call.product_dtype(1));
  infer_steps(call, op, whole[1].shape);
  op.backward = true;
  op.input_grad = !name.ends_with("_weight");
  op.weight_grad = !name.ends_with("_input");
  return op;
}

}  // namespace roofline::detail::rules
