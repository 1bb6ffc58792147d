#include "torch/call_reader.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Lists and the traces of 2020 have no types, but the kernel is mostly a template on one.
std::string_view type_in_kernel(std::string_view kernel) {
  if (mentions(kernel, {"BFloat16", "bfloat16", "bf16", "nvjet_t", "_BBS_"})) return "c10::BFloat16";
  if (mentions(kernel, {"Half", "__half", "fp16", "h884", "h1688", "hgemm", "OpaqueType<2", "nvjet_h", "f16f16",
                        "_HHS_", "half_t"}))
    return "c10::Half";
  if (mentions(kernel, {"OpaqueType<1", "Copy<bool"})) return "bool";
  return mentions(kernel, {"OpaqueType<8", "Copy<long", "<double"}) ? "long" : "float";
}

/// The size and the stride of each axis that is longer than 1. Empty where no strides were recorded.
std::vector<std::pair<std::int64_t, std::int64_t>> strided_axes(const TorchArgument& tensor) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < tensor.shape.size() && tensor.strides.size() == tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes.emplace_back(tensor.shape[axis], tensor.strides[axis]);
  }
  return axes;
}

bool fills_its_memory(const TorchArgument& tensor) {
  auto axes = strided_axes(tensor);
  std::ranges::sort(axes, {}, &std::pair<std::int64_t, std::int64_t>::second);
  double expected = 1;
  for (const auto& [size, stride] : axes) {
    if (real(stride) != expected) return false;
    expected *= real(size);
  }
  return true;
}

}  // namespace

double elements_of(const Shape& shape, std::size_t first_axis) {
  double product = 1;
  for (std::size_t axis = first_axis; axis < shape.size(); ++axis) product *= real(shape[axis]);
  return product;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (std::size_t i = 1; i <= other.size(); ++i) {
    std::int64_t& size = result[result.size() - i];
    if (size == 1) size = other[other.size() - i];
  }
  return result;
}

double element_size(std::string_view type) {
  static const std::map<std::string, double, std::less<>> sizes{{"double", 8},
                                                                {"long", 8},
                                                                {"long_int", 8},
                                                                {"long_long", 8},
                                                                {"__int64", 8},
                                                                {"unsigned_long", 8},
                                                                {"long_unsigned_int", 8},
                                                                {"float", 4},
                                                                {"int", 4},
                                                                {"unsigned_int", 4},
                                                                {"half", 2},
                                                                {"bfloat16", 2},
                                                                {"short", 2},
                                                                {"short_int", 2},
                                                                {"bool", 1},
                                                                {"signed_char", 1},
                                                                {"unsigned_char", 1},
                                                                {"byte", 1},
                                                                {"char", 1},
                                                                {"complex<float>", 8},
                                                                {"complex<double>", 16},
                                                                {"complex<c10::half>", 4}};
  const std::string name = canonical(type.substr(type.starts_with("c10::") ? 5 : 0));
  if (name.starts_with("float8") || name.starts_with("float4")) return 1;  // fp4 comes in pairs
  const auto found = sizes.find(name);
  return found != sizes.end() ? found->second : 0;
}

std::string_view real_type(std::string_view type) {
  const std::size_t start = type.find("complex<");
  return start == std::string_view::npos || !type.ends_with('>') ? type
                                                                 : type.substr(start + 8, type.size() - start - 9);
}

std::optional<DType> floating_dtype(std::string_view type) {
  if (type == "double") return DType::fp64;
  if (type == "float") return DType::fp32;
  if (type == "c10::Half") return DType::fp16;
  return type == "c10::BFloat16" ? std::optional(DType::bf16) : std::nullopt;
}

const TorchArgument& CallReader::operator[](std::size_t i) const {
  static const TorchArgument absent;
  return i < op.arguments.size() ? op.arguments[i] : absent;
}

const Shape& CallReader::shape(std::size_t i, std::size_t least_rank) const {
  if ((*this)[i].shape.size() < least_rank) throw NotRecorded();
  return (*this)[i].shape;
}

double CallReader::stored_elements(std::size_t i) const {
  const TorchArgument& tensor = (*this)[i];
  double count = is_tensor(i) ? 1 : 0;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const bool is_expanded = axis < tensor.strides.size() && tensor.strides[axis] == 0 && tensor.shape[axis] > 0;
    if (!is_expanded) count *= real(tensor.shape[axis]);
  }
  return count;
}

bool CallReader::is_contiguous(std::size_t i) const {
  const TorchArgument& tensor = (*this)[i];
  if (tensor.strides.size() != tensor.shape.size()) return true;
  double expected = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0; expected *= real(tensor.shape[axis])) {
    if (tensor.shape[axis] > 1 && real(tensor.strides[axis]) != expected) return false;
  }
  return true;
}

bool CallReader::is_dense(std::size_t i) const { return fills_its_memory((*this)[i]); }

bool CallReader::has_flat_tensors() const {
  const TorchArgument* first = nullptr;
  for (const std::vector<TorchArgument>* tensors : {&op.arguments, &op.results}) {
    for (const TorchArgument& tensor : *tensors) {
      if (tensor.shape.empty() && (tensor.storages.empty() || !tensor.members.empty())) continue;  // it is no tensor
      if (first == nullptr) first = &tensor;
      const bool has_strides = !tensor.strides.empty() && !first->strides.empty();
      if (!fills_its_memory(tensor) || elements_of(tensor.shape) != elements_of(first->shape) ||
          (has_strides && strided_axes(tensor) != strided_axes(*first)))
        return false;
    }
  }
  return true;
}

double CallReader::list_elements(std::size_t i) const {
  if ((*this)[i].members.empty()) throw NotRecorded();
  double count = 0;
  for (const Shape& member : (*this)[i].members) count += elements_of(member);
  return count;
}

double CallReader::result_bytes() const {
  double bytes = 0;
  for (const TorchArgument& result : op.results) {
    double elements = result.members.empty() ? elements_of(result.shape) : 0;
    for (const Shape& member : result.members) elements += elements_of(member);
    bytes += elements * element_size(result.type);
  }
  return bytes;
}

double CallReader::listed_bytes() {
  double bytes = result_bytes();
  for (std::size_t i = 0; i < op.arguments.size(); ++i) {
    const bool has_members = !op.results.empty() && !op.arguments[i].members.empty();
    bytes += has_members ? list_elements(i) * element_bytes(i) : stored_bytes(i);
  }
  return bytes;
}

std::string_view CallReader::type_of(std::size_t i) {
  if (element_size((*this)[i].type) > 0) return (*this)[i].type;
  inferred = true;
  return type_in_kernel(op.kernel);
}

double CallReader::element_bytes(std::size_t i) { return element_size(type_of(i)); }

DType CallReader::dtype(std::size_t i) {
  const std::string_view type = type_of(i);
  const double size = element_size(type);
  if (size == 2) return mentions(type, {"BFloat16"}) ? DType::bf16 : DType::fp16;
  if (size == 1) return mentions(type, {"Float4"}) ? DType::fp4 : mentions(type, {"Float8"}) ? DType::fp8 : DType::int8;
  return size == 4 ? DType::fp32 : DType::fp64;
}

DType CallReader::product_dtype(std::size_t i) {
  const DType stored = dtype(i);
  if (stored != DType::fp32) return stored;
  const bool on_tensor_cores = op.tf32 || mentions(op.kernel, {"tf32", "TF32", "xf32", "XF32", "tensorop", "s1688",
                                                               "s16816", "nvjet", "_S_MX_"});
  return on_tensor_cores ? DType::tf32 : stored;
}

std::optional<Shape> CallReader::numbers(std::size_t i) const {
  std::string_view text = (*this)[i].value;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if ((*this)[i].value.empty()) return {};
  Shape values;
  for (const std::string_view written : split(text, ',')) {
    const std::string_view part = trim(written);
    std::int64_t value = part == "True" ? 1 : 0;
    if (part.empty()) continue;
    const bool is_number = std::from_chars(part.data(), part.data() + part.size(), value).ec == std::errc();
    if ((!is_number && part != "True" && part != "False") || value > max_size || value < -max_size) return {};
    values.push_back(value);
  }
  return values;
}

std::optional<std::int64_t> CallReader::number(std::size_t i) const {
  const std::optional<Shape> values = numbers(i);
  return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
}

std::int64_t CallReader::number_or(std::size_t i, std::int64_t otherwise) {
  inferred = inferred || !number(i);
  return number(i).value_or(otherwise);
}

std::size_t CallReader::axis_or(std::size_t i, std::size_t tensor, std::int64_t otherwise) {
  const auto rank = std::ssize(shape(tensor));
  return static_cast<std::size_t>((number_or(i, otherwise) % rank + rank) % rank);
}

Op streaming(double bytes, double flops) { return Custom{flops, bytes, false, DType::fp32}; }

std::int64_t as_size(double count) {
  if (!(count >= 0 && count <= real(max_size))) throw NotRecorded();
  return static_cast<std::int64_t>(count);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
