#include "schema/kinds.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/enums.hpp"
#include "base/failure.hpp"
#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// "224x224", "224,224", "224 224" and "[224, 224]" are all two axes: no size here has thousands separators.
Extent parse_extent(std::string_view text, const NumberReader& numbers) {
  std::string sizes(text);
  for (const std::string_view separator : {"x", "X", "\u00D7", "*", ",", "[", "]", "(", ")"}) {
    for (std::size_t i = sizes.find(separator); i != std::string::npos; i = sizes.find(separator)) {
      sizes.replace(i, separator.size(), " ");
    }
  }
  std::vector<std::string_view> parts = split(sizes, ' ');
  std::erase(parts, "");
  const auto is_thousands = [](std::string_view part) { return part.size() > 1 && part[0] == '0' && part[1] != '.'; };
  if (parts.empty() || parts.size() > 3 || std::any_of(parts.begin(), parts.end(), is_thousands) ||
      text.ends_with('x') || text.ends_with(",0")) {
    refuse("{} is not one to three sizes, such as 224x224", in_quotes(text));
  }
  const auto axis = [&](std::size_t i) { return numbers.integer(parts[i]); };
  if (parts.size() == 1) return axis(0);
  return parts.size() == 2 ? Extent(axis(0), axis(1)) : Extent(axis(0), axis(1), axis(2));
}

/// How each type of field is read and shown.
template <class Enum>
struct Codec {
  static constexpr auto type = KindField::Type::choice;
  static Enum parse(std::string_view text, const NumberReader& /*numbers*/) { return parse_enum<Enum>(text); }
  static Value show(Enum value) { return std::string(to_string(value)); }
};

template <>
struct Codec<std::int64_t> {
  static constexpr auto type = KindField::Type::whole;
  static std::int64_t parse(std::string_view text, const NumberReader& numbers) { return numbers.integer(text); }
  static Value show(std::int64_t size) { return real(size); }
};

template <>
struct Codec<double> {
  static constexpr auto type = KindField::Type::real;
  static double parse(std::string_view text, const NumberReader& numbers) { return numbers.amount(text); }
  static Value show(double amount) { return amount; }
};

template <>
struct Codec<bool> {
  static constexpr auto type = KindField::Type::flag;
  static bool parse(std::string_view text, const NumberReader& /*numbers*/) { return parse_flag(text); }
  static Value show(bool flag) { return flag; }
};

template <>
struct Codec<DType> {
  static constexpr auto type = KindField::Type::dtype;
  static DType parse(std::string_view text, const NumberReader& /*numbers*/) { return parse_dtype(text); }
  static Value show(DType dtype) { return std::string(to_string(dtype)); }
};

template <>
struct Codec<Extent> {
  static constexpr auto type = KindField::Type::extent;
  static Extent parse(std::string_view text, const NumberReader& numbers) { return parse_extent(text, numbers); }
  static Value show(const Extent& extent) {
    std::string text = std::to_string(extent[0]);
    for (std::size_t axis = 1; axis < extent.rank(); ++axis) text += fmt::format("x{}", extent[axis]);
    return text;
  }
};

template <class Plain>
Value shown(const std::optional<Plain>& value) {
  return value ? Codec<Plain>::show(*value) : Value(nullptr);
}

template <class T, std::size_t Index>
constexpr KindField erase_type() {
  constexpr auto field = field_at<Index>(Describe<T>::fields);
  constexpr auto member = field.member;
  using Plain = typename decltype(field)::Value;
  KindField erased{field.name, field.help, Codec<Plain>::type, is_missing(T().*member), field.is_lenient};
  if constexpr (field.fallback != nullptr) {
    for_each_field<T>([&](const auto& other) {
      if constexpr (std::is_same_v<decltype(other.member), decltype(field.fallback)>) {
        if (other.member == field.fallback) erased.fallback = other.name;
      }
    });
  }
  erased.parse = [](Op& op, std::string_view text, const NumberReader& numbers) {
    std::get<T>(OpAccess::variant(op)).*member = Codec<Plain>::parse(text, numbers);
  };
  erased.get = [](const Op& op) { return shown<Plain>(std::get<T>(OpAccess::variant(op)).*member); };
  return erased;
}

/// Whether the table lists the struct's members in their order, and leaves none out.
template <class Indices, class T, class... Members>
constexpr bool lists_every_member(const FieldTable<Indices, Field<T, Members>...>& /*fields*/) {
  return requires(Members... members) { T{members...}; }
  &&!requires(Members... members) { T{members..., {}}; };
}

template <class T, std::size_t... Index>
Kind make_kind(std::index_sequence<Index...> /*fields*/) {
  static_assert(lists_every_member(Describe<T>::fields), "an op's field table must list all of its members, in order");
  static_assert(
      requires(T op) { Describe<T>::tensors(op); }, "an op must declare its tensors");
  static constexpr std::array fields{erase_type<T, Index>()...};
  return {Describe<T>::kind, Describe<T>::summary, T(), fields};
}

template <class... Ops>
std::vector<Kind> make_kinds(const std::variant<Work, Ops...>& /*list*/) {
  return {make_kind<Ops>(typename decltype(Describe<Ops>::fields)::Indices())...};
}

std::string without_underscores(std::string name) {
  std::erase(name, '_');
  return name;
}

}  // namespace

const KindField* Kind::field(std::string_view field_name) const {
  const auto found =
      std::find_if(fields.begin(), fields.end(), [&](const KindField& f) { return f.name == field_name; });
  return found == fields.end() ? nullptr : &*found;
}

std::vector<std::string_view> Kind::field_names() const {
  std::vector<std::string_view> names;
  names.reserve(fields.size());
  for (const KindField& each : fields) names.push_back(each.name);
  return names;
}

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> list = make_kinds(OpVariant());
  return list;
}

const Kind& find_kind(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string, const Kind*> map;
    for (const Kind& kind : kinds()) map[without_underscores(std::string(kind.name))] = &kind;
    for (const char* synonym : {"matmul", "mm", "bmm", "linear"}) map[synonym] = map.at("gemm");
    for (const char* synonym : {"sdpa", "attn", "scaleddotproductattention"}) map[synonym] = map.at("attention");
    map["convolution"] = map.at("conv");
    map["groupedmm"] = map.at("groupedgemm");
    map["reduction"] = map.at("reduce");
    map["swish"] = map.at("silu");
    return map;
  }();
  if (const auto found = by_name.find(without_underscores(spelt_with_ise(canonical(name)))); found != by_name.end())
    return *found->second;

  std::vector<std::string_view> names;
  for (const Kind& kind : kinds()) names.push_back(kind.name);
  const std::string hint = suggestion(name, names);
  refuse("op: {} is not a kind of op{}", in_quotes(name),
         hint.empty() ? fmt::format("; the kinds are {}", fmt::join(names, " ")) : hint);
}

Op as_written(const Op& op) {
  if (const Work* own = op.get_if<Work>()) return as_custom(*own);
  return visit_op(op, [](const auto& each) { return Op(with_fallbacks(each)); });
}

const Kind& kind_of(const Op& written) { return kinds().at(OpAccess::variant(written).index() - 1); }

bool parse_flag(std::string_view text) {
  static const std::map<std::string, bool, std::less<>> words{
      {"1", true},  {"1.0", true},  {"1,0", true},  {"true", true},   {"t", true},  {"yes", true}, {"y", true},
      {"0", false}, {"0.0", false}, {"0,0", false}, {"false", false}, {"f", false}, {"no", false}, {"n", false}};
  const auto word = words.find(canonical(text));
  if (word == words.end()) refuse("{} is not 0, 1, true or false", in_quotes(text));
  return word->second;
}

std::optional<BlockFormat> block_format(std::string_view text) {
  if (text.size() < 5) return {};
  const std::string name = without_underscores(canonical(text));
  if (name == "nvfp4") return BlockFormat{DType::fp4, Scaling::nvfp4, 16};
  if (name == "mxfp4") return BlockFormat{DType::fp4, Scaling::mx, 32};
  return name == "mxfp8" ? std::optional(BlockFormat{DType::fp8, Scaling::mx, 32}) : std::nullopt;
}

DType parse_dtype(std::string_view text) {
  static const auto by_name = [] {
    const std::map<DType, std::string_view> synonyms{
        {DType::fp64, "float64 f64 double"},
        {DType::fp32, "float32 f32 float single"},
        {DType::tf32, "tfloat32 tensorfloat32"},
        {DType::fp16, "float16 f16 half"},
        {DType::bf16, "bfloat16"},
        {DType::fp8,
         "float8 f8 e4m3 e5m2 fp8e4m3 fp8e5m2 float8e4m3 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz"},
        {DType::int8, "i8 uint8 qint8"},
        {DType::fp4, "float4 e2m1 float4e2m1fn"},
        {DType::int4, "i4 uint4"}};
    std::map<std::string, DType, std::less<>> map;
    for (const auto& [dtype, names] : synonyms) {
      map.emplace(to_string(dtype), dtype);
      for (const std::string_view name : split(names, ' ')) map.emplace(name, dtype);
    }
    return map;
  }();
  std::string name = without_underscores(canonical(text));
  for (const std::string_view module : {"torch.", "numpy.", "np.", "jnp.", "tf."}) {
    if (name.starts_with(module)) name.erase(0, module.size());
  }
  if (const auto format = block_format(name)) {
    refuse("{} has block scales, which are not counted here; write {}", in_quotes(text), to_string(format->dtype));
  }
  const auto found = by_name.find(name);
  if (found == by_name.end()) refuse("{} is not one of {}", in_quotes(text), fmt::join(Names<DType>::list, " "));
  return found->second;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
