// A class for each kind of op, made from its field table.

#include <deque>

#include "base/strings.hpp"
#include "python/bindings.hpp"
#include "schema/op_builder.hpp"

namespace roofline::python {
namespace {

using detail::Kind;
using detail::KindField;

template <std::size_t Index>
struct OpOfKind : Op {};

constexpr auto kind_indices = std::make_index_sequence<std::variant_size_v<detail::OpVariant> - 1>();

/// A copy that lives until the process ends, because nanobind keeps the pointers that it is given.
const char* kept(std::string text) {
  static std::deque<std::string> texts;
  return texts.emplace_back(std::move(text)).c_str();
}

/// The name that the op has in C++, such as "LayerNorm".
std::string class_name(const Kind& kind) {
  for (const char* name : {"LayerNorm", "RmsNorm", "BatchNorm", "SwiGlu", "GeGlu", "AdamW"}) {
    if (detail::canonical(name) == kind.name) return name;
  }
  std::string name;
  for (const std::string_view word : detail::split(kind.name, '_'))
    name += fmt::format("{}{}", static_cast<char>(word.front() - 'a' + 'A'), word.substr(1));
  return name;
}

nb::object value_of(const KindField& field, const Op& op) {
  const Value value = field.get(detail::as_written(op));
  if (const auto* flag = std::get_if<bool>(&value)) return nb::bool_(*flag);
  if (const auto* number = std::get_if<double>(&value))
    return field.type == KindField::Type::whole ? nb::cast(static_cast<std::int64_t>(*number)) : nb::cast(*number);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return nb::none();
  if (field.type != KindField::Type::extent) return nb::cast(*text);
  nb::list sizes;
  for (const std::string_view size : detail::split(*text, 'x')) sizes.append(std::stoll(std::string(size)));
  return nb::tuple(sizes);
}

nb::dict fields_of(const Op& op) {
  nb::dict fields;
  for (const KindField& field : detail::kind_of(op).fields) fields[nb::cast(field.name)] = value_of(field, op);
  return fields;
}

/// A value is read from its text, so that `torch.bfloat16`, `(3, 3)` and NumPy's integers all serve.
Op op_from(const Kind& kind, const nb::kwargs& given) {
  detail::OpBuilder op(kind);
  for (const auto& item : given) {
    const auto name = text_of(item.first);
    const KindField* field = kind.field(name);
    if (field == nullptr) {
      const std::string hint = detail::suggestion(name, kind.field_names());
      throw nb::type_error(
          fmt::format("{} has no field {}{}", class_name(kind), detail::in_quotes(name), hint).c_str());
    }
    if (item.second.is_none()) continue;
    const std::string text =
        text_of(nb::isinstance<nb::tuple>(item.second) ? nb::object(nb::list(item.second)) : item.second);
    detail::with_context(name, [&] { op.set(*field, text, detail::NumberReader(DecimalMark::point)); });
  }
  return op.finish();
}

std::string type_of(const Kind& kind, const KindField& field, bool is_given) {
  using enum KindField::Type;
  static const std::map<KindField::Type, std::pair<const char*, const char*>> given_and_read{
      {whole, {"int", "int"}},  {real, {"float", "float"}},
      {flag, {"bool", "bool"}}, {dtype, {"object", "str"}},
      {choice, {"str", "str"}}, {extent, {"int | collections.abc.Sequence[int]", "tuple[int, ...]"}}};
  const auto& names = given_and_read.at(field.type);
  const bool takes_lengths = is_given && detail::takes_lengths(kind, field);
  const bool may_be_none = std::holds_alternative<std::nullptr_t>(field.get(kind.blank));
  return fmt::format("{}{}{}", is_given ? names.first : names.second,
                     takes_lengths ? " | collections.abc.Sequence[int]" : "",
                     may_be_none && (is_given || field.fallback.empty()) ? " | None" : "");
}

const char* signature_of(const Kind& kind) {
  std::string text = "def __init__(self, *";
  for (const KindField& field : kind.fields)
    text += fmt::format(", {}: {}{}", field.name, type_of(kind, field, true), field.required ? "" : " = ...");
  return kept(text + ") -> None");
}

void add_fields(nb::handle type, const Kind& kind) {
  for (const KindField& field : kind.fields) {
    const char* name = kept(std::string(field.name));
    nb::borrow<nb::class_<Op>>(type).def_prop_ro(
        name, [&field](const Op& op) { return value_of(field, op); }, kept(std::string(field.help)),
        nb::sig(kept(fmt::format("def {}(self, /) -> {}", name, type_of(kind, field, false)))));
  }
}

template <std::size_t Index>
void bind_kind(nb::module_& module) {
  const Kind& kind = detail::kinds()[Index];
  nb::class_<OpOfKind<Index>, Op> type(module, kept(class_name(kind)), kept(std::string(kind.summary)));
  type.def(
      "__init__",
      [](OpOfKind<Index>* self, const nb::kwargs& fields) {
        new (self) OpOfKind<Index>{op_from(detail::kinds()[Index], fields)};
      },
      nb::sig(signature_of(kind)));
  add_fields(type, kind);
}

template <std::size_t... Index>
void bind_kinds(nb::module_& module, std::index_sequence<Index...> /*all*/) {
  (bind_kind<Index>(module), ...);
}

template <std::size_t... Index>
nb::object as_its_class(const Op& written, std::index_sequence<Index...> /*all*/) {
  constexpr std::array casts{+[](const Op& op) { return nb::cast(OpOfKind<Index>{op}); }...};
  return casts.at(detail::OpAccess::variant(written).index() - 1)(written);
}

/// With the required fields, and those that differ from their defaults.
std::string repr_of(const Op& op) {
  const Kind& kind = detail::kind_of(op);
  std::vector<std::string> fields;
  for (const KindField& field : kind.fields) {
    const nb::object value = value_of(field, op);
    const bool is_usual =
        !field.required &&
        value.equal(field.fallback.empty() ? value_of(field, kind.blank) : value_of(*kind.field(field.fallback), op));
    if (!is_usual) fields.push_back(fmt::format("{}={}", field.name, nb::repr(value).c_str()));
  }
  return fmt::format("{}({})", class_name(kind), fmt::join(fields, ", "));
}

}  // namespace

nb::object to_python(const Op& op) { return as_its_class(detail::as_written(op), kind_indices); }

void bind_ops(nb::module_& module) {
  nb::class_<Op>(module, "Op", "Any op. Each kind has a class of its own.")
      .def_prop_ro("kind", &Op::kind, "The name that files and the CLI use.")
      .def("__repr__", repr_of)
      .def("__hash__", [](const Op& op) { return std::hash<Op>()(op); })
      .def(
          "__eq__",
          [](const Op& op, nb::handle other) { return nb::isinstance<Op>(other) && op == nb::cast<Op>(other); },
          "other"_a.none())
      .def("__reduce__", [](nb::handle self) -> nb::tuple {
        const nb::object partial = nb::module_::import_("functools").attr("partial");
        return nb::tuple(nb::make_tuple(partial(self.type(), **fields_of(nb::cast<Op>(self))), nb::tuple()));
      });
  bind_kinds(module, kind_indices);
}

}  // namespace roofline::python
