#include <algorithm>
#include <cmath>

#include "base/strings.hpp"
#include "torch/rules.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::rules {
namespace {

bool is_in_place(const CallReader& call) { return call.op.name.ends_with('_'); }

/// `add` for a sum or a difference, and `mul` for any other function of one or two operands.
template <class BinaryOp>
Op as_binary(CallReader& call, const Shape& result, const std::vector<std::size_t>& tensors) {
  const double count = elements_of(result);
  BinaryOp op{as_size(count / real(result.back())), result.back(), call.dtype(tensors[0])};
  if (call.stored_elements(tensors[0]) != count) op.lhs_elements = as_size(call.stored_elements(tensors[0]));
  const double other = tensors.size() > 1 ? call.stored_elements(tensors[1]) : 0;
  if (other != count) op.rhs_elements = as_size(other);
  return op;
}

}  // namespace

Rule elementwise(std::size_t operands, bool gives_bool) {
  return [=](CallReader& call) -> Op {
    call.is_pointwise = true;
    std::vector<std::size_t> tensors;
    Shape result;
    double read = 0;
    double widest = 0;
    for (std::size_t i = 0; i < operands; ++i) {
      if (!call.is_tensor(i)) continue;
      tensors.push_back(i);
      result = broadcast(result, call.shape(i));
      read += call.stored_bytes(i);
      widest = std::max(widest, call.element_bytes(i));
    }
    if (tensors.empty()) return streaming(2 * call.element_bytes(0), 1);  // of single numbers
    const double count = elements_of(result);
    const double written = !call.op.results.empty() ? element_size(call.op.results[0].type)
                           : is_in_place(call)      ? call.element_bytes(tensors[0])
                           : gives_bool             ? 1
                                                    : widest;
    const bool has_one_type =
        std::ranges::all_of(tensors, [&](std::size_t i) { return call.element_bytes(i) == written; });
    const bool is_floating = mentions(call[tensors[0]].type, {"float", "Half", "BFloat16", "double"});
    if (!has_one_type || !is_floating || tensors.size() > 2 || count == 0)
      return streaming(read + count * written, count);
    const bool is_sum = mentions(call.op.name, {"::add", "sub"});
    return is_sum ? as_binary<Add>(call, result, tensors) : as_binary<Mul>(call, result, tensors);
  };
}

Op copy(CallReader& call) {
  call.is_pointwise = true;
  if (!call.is_tensor(0)) return streaming(call.element_bytes(0) + call.element_bytes(1));
  const bool is_plain = call.stored_bytes(1) == call.full_bytes(0) && call.element_bytes(0) == call.element_bytes(1) &&
                        call.element_bytes(0) <= 8;
  return is_plain ? in_rows<Copy>(call, call.shape(0).back(), false)
                  : streaming(call.full_bytes(0) + call.stored_bytes(1));
}

Op clone(CallReader& call) {
  call.is_pointwise = true;
  const bool is_plain = call.stored_elements(0) == call.elements(0) && call.element_bytes(0) <= 8;
  return is_plain ? in_rows<Copy>(call, call.shape(0).back(), false)
                  : streaming(call.stored_bytes(0) + call.full_bytes(0));
}

Op cast(CallReader& call) {
  call.is_pointwise = true;
  return makes({0})(call);
}

/// It fills its result, and then copies its input into a part of that.
Op place_in_zeros(CallReader& call) { return makes({0, 0})(call); }

/// Without the axes, the result is taken to be one number, which is the lower floor.
Op reduction(CallReader& call) {
  const Shape& input = call.shape(0);
  const bool has_order_first = mentions(call.op.name, {"norm"});
  const std::size_t position = has_order_first ? 2 : 1;
  // An overload that takes axes also takes `keepdim`. In the others, a last number is a dtype or a flag.
  const bool is_other_number = position + 1 == call.op.arguments.size() && !call[position].value.starts_with('[') &&
                               mentions(call.op.name, {"sum", "mean", "prod", "var", "std", "norm"});
  const std::optional<Shape> axes = is_other_number ? std::nullopt : call.numbers(position);
  call.inferred = !axes && mentions(call[position].type, {"List"});
  double summed = axes && !axes->empty() ? 1 : call.elements(0);
  const auto rank = std::ssize(input);
  for (const std::int64_t axis : axes.value_or(Shape()))
    summed *= real(input[static_cast<std::size_t>((axis % rank + rank) % rank)]);
  const bool is_plain =
      call.stored_elements(0) == call.elements(0) && mentions(call[0].type, {"float", "Half", "BFloat16", "double"});
  return is_plain ? in_rows<Reduce>(call, as_size(summed), false) : streaming(call.stored_bytes(0), call.elements(0));
}

Op batch_norm(CallReader& call, std::size_t training, bool backward) {
  const Shape& input = call.shape(0, 2);
  const bool on_batch = training == absent || (training != never && call.number_or(training, 1) != 0);
  return BatchNorm{input[1], as_size(elements_of(input, 2)), input[0], on_batch, call.dtype(0), backward};
}

/// Pooling. If the stride was not recorded, the output's size is unknown and only the input is counted.
Op pool(CallReader& call) {
  const Shape& input = call.shape(0, 3);
  const bool is_adaptive = mentions(call.op.name, {"adaptive"});
  std::optional<Shape> steps = call.numbers(is_adaptive ? 1 : 2);
  if (steps && steps->empty()) steps = call.numbers(1);  // the stride defaults to the window
  double outputs = 0;
  call.inferred = !steps || elements_of(*steps) < 1;
  if (!call.inferred)
    outputs = is_adaptive ? real(input[0]) * real(input[1]) * elements_of(*steps)
                          : std::floor(call.elements(0) / elements_of(*steps));
  if (!call.op.results.empty()) outputs = elements_of(call.op.results.front().shape);
  const double index_bytes = mentions(call.op.name, {"max"}) ? 8 : 0;
  const Shape window = is_adaptive ? Shape() : call.numbers(1).value_or(Shape());
  const double axes = window.size() != 1 ? 1 : mentions(call.op.name, {"3d"}) ? 3 : 2;  // one size serves all
  const double compared = std::max(call.elements(0), outputs * std::pow(elements_of(window), axes));
  return streaming(call.stored_bytes(0) + outputs * (call.element_bytes(0) + index_bytes), compared);
}

/// Forward, the output's spatial sizes follow the input. Backward, the input's whole shape follows those.
Op resample(CallReader& call) {
  const Shape& given = call.shape(0, 3);
  const bool is_backward_op = call.op.name.ends_with("_backward");
  const std::optional<Shape> sizes = call.numbers(is_backward_op ? 2 : 1);
  if (!sizes) throw NotRecorded();
  const double written = elements_of(*sizes) * (is_backward_op ? 1 : real(given[0]) * real(given[1]));
  const double points = is_backward_op ? call.elements(0) : written;
  const double along_an_axis = mentions(call.op.name, {"cubic"}) ? 4 : mentions(call.op.name, {"linear"}) ? 2 : 0;
  const double neighbours = std::pow(along_an_axis, real(std::ssize(given) - 2));
  return streaming(call.stored_bytes(0) + written * call.element_bytes(0), 2 * neighbours * points);
}

/// The mode is 0 for linear, 1 for nearest and 2 for cubic. It reads no more of the input than its points touch.
Op sample_grid(CallReader& call) {
  if (call.op.results.empty()) throw NotRecorded();
  const std::size_t input = call.op.name.ends_with("_backward") ? 1 : 0;
  const Shape& sampled = input == 1 ? call.shape(0, 3) : call.op.results.front().shape;
  const std::int64_t mode = call.number_or(input + 2, 0);
  const double along_an_axis = mode == 2 ? 4 : mode == 0 ? 2 : 1;
  const double touched = elements_of(sampled) * std::pow(along_an_axis, real(std::ssize(call.shape(input, 3)) - 2));
  const double untouched = std::max(call.stored_elements(input) - touched, 0.0);
  call.is_untimed = true;
  return streaming(call.listed_bytes() - untouched * call.element_bytes(input), (input == 1 ? 4 : 2) * touched);
}

/// With `half_to_float` it writes fp32, and its backward op then reads that and writes the input's dtype.
Op softmax(CallReader& call) {
  const bool is_backward_op = call.op.name.ends_with("_backward_data");
  const auto op = in_rows<Softmax>(call, along_axis(call, is_backward_op ? 2 : 1), is_backward_op);
  const bool widens = call.op.name.starts_with("aten::_") &&
                      (is_backward_op ? op.dtype == DType::fp32 && (call.number(3) == 5 || call.number(3) == 15)
                                      : call[2].value == "True");
  return widens ? streaming((is_backward_op ? 10 : 6) * call.elements(0), 5 * call.elements(0)) : op;
}

/// A list shows the type of its first tensor alone, so a wider result is taken to have wide parts.
Op concatenate(CallReader& call) {
  const double count = call.list_elements(0);
  if (call.result_bytes() > count * call.element_bytes(0)) return streaming(2 * call.result_bytes());
  return Copy{1, as_size(count), call.dtype(0)};
}

/// Reads each list, and writes one; a norm writes none, and a zeroing or a copy does not read its first.
Op for_each(CallReader& call) {
  const double count = call.list_elements(0);
  double passes = mentions(call.op.name, {"norm", "zero", "copy"}) || call.op.name == "aten::_foreach_max" ? 0 : 1;
  for (const TorchArgument& argument : call.op.arguments) passes += argument.members.empty() ? 0 : 1;
  return streaming(passes * count * call.element_bytes(0), count);
}

/// PyTorch keeps the moments in the parameters' own dtype.
Op adam(CallReader& call) {
  return AdamW{.parameters = as_size(call.list_elements(0)), .state_dtype = call.dtype(0), .dtype = call.dtype(0)};
}

/// It lists the whole table, and touches only the rows that it picks.
Op index_select(CallReader& call) {
  const bool is_embedding = call.op.name == "aten::embedding";
  const std::int64_t rows = call.shape(0)[is_embedding ? 0 : call.axis_or(1, 0, 0)];
  if (rows == 0) throw NotRecorded();
  return Embedding{as_size(elements_of(call[is_embedding ? 1 : 2].shape)), as_size(call.elements(0) / real(rows)), rows,
                   call.dtype(0)};
}

Rule moves(std::vector<std::size_t> read, std::vector<std::size_t> written) {
  return [read = std::move(read), written = std::move(written)](CallReader& call) {
    double bytes = 0;
    for (const std::size_t i : read) bytes += call.stored_bytes(i);
    for (const std::size_t i : written) bytes += elements_of(call[i].shape) * call.element_bytes(i);
    return streaming(bytes);
  };
}

Rule makes(std::vector<std::size_t> read, double passes) {
  return [read = std::move(read), passes](CallReader& call) {
    if (call.op.results.empty()) throw NotRecorded();
    double bytes = passes * call.result_bytes();
    for (const std::size_t i : read) bytes += call.stored_bytes(i);
    return streaming(bytes);
  };
}

Op count_up(CallReader& call) {
  if (!call.op.results.empty()) return streaming(call.result_bytes());
  if (!call.number(0) || !call.number(1) || call.number(2) <= 0) throw NotRecorded();
  return streaming(std::ceil(real(*call.number(1) - *call.number(0)) / real(*call.number(2))) * call.element_bytes(3));
}

/// Reads and writes the values; unless it is in place, it first copies the whole tensor.
Op put_at_index(CallReader& call) {
  if (call.op.results.empty() || !call.is_tensor(2)) throw NotRecorded();
  return streaming(2 * call.stored_bytes(2) + (is_in_place(call) ? 0 : 2 * call.result_bytes()));
}

Rule indexed(std::size_t index, double passes, std::size_t elements_like) {
  return [=](CallReader& call) {
    const bool copies_first = mentions(call.op.name, {"scatter", "index_"}) && !is_in_place(call);
    return streaming((copies_first ? 2 * call.result_bytes() : 0) + call.stored_bytes(index) +
                     passes * call.elements(elements_like) * call.element_bytes(0));
  };
}

std::int64_t along_axis(CallReader& call, std::size_t position) { return call.shape(0)[call.axis_or(position, 0, -1)]; }

/// If the normalised sizes were not recorded, they are taken from the shape of the weight.
std::int64_t trailing_sizes(CallReader& call, std::size_t position) {
  if (const std::optional<Shape> sizes = call.numbers(position)) return as_size(elements_of(*sizes));
  const bool is_backward_op = position == 2;
  const std::size_t weight = !is_backward_op ? 2 : mentions(call.op.name, {"rms"}) ? 4 : 5;
  call.inferred = !call.is_tensor(weight);
  return call.is_tensor(weight) ? as_size(call.elements(weight)) : call.shape(0).back();
}

}  // namespace detail::rules
ROOFLINE_END_NAMESPACE
