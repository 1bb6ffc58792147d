#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <roofline/extent.hpp>
#include <roofline/ops/ports.hpp>
#include <roofline/ops/tensors.hpp>
#include <roofline/result.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Each op specialises this beside its struct, with
///   kind, summary   its name in files, and a line of help
///   fields          a `field_table`, which validation, the readers and the writers loop over
///   tensors(op)     what it reads and writes, given valid fields
///   ports(op)       the operands and the result of its forward pass, and which of them its backward pass keeps
///   count(op)       its Work, given valid fields
///   conflict(op)    optionally, why its fields, with their fallbacks, do not fit together; empty if they do
template <class Op>
struct Describe;

/// The default of a required field, so that a forgotten one is an error and not zero work.
inline constexpr std::int64_t required = std::numeric_limits<std::int64_t>::min();

/// Counts are doubles, which hold every whole number up to this one.
inline constexpr std::int64_t max_size = std::int64_t{1} << 53;

constexpr double real(std::int64_t size) { return static_cast<double>(size); }

/// The range of users' own counts and times, inside which no ratio of them overflows.
constexpr bool is_amount(double x) { return x == 0 || (x >= 1e-30 && x <= 1e30); }
inline constexpr std::string_view amount_range = " must be 0 or between 1e-30 and 1e30";

template <class T>
struct Plain {
  using Type = T;
};
template <class T>
struct Plain<std::optional<T>> {
  using Type = T;
};

template <class Op, class T>
struct Field {
  using Value = typename Plain<T>::Type;

  std::string_view name;
  T Op::*member = nullptr;
  std::string_view help;
  std::int64_t minimum = 0;
  Value Op::*fallback = nullptr;
  bool is_lenient = false;

  [[nodiscard]] constexpr Field at_least(std::int64_t lowest) const {
    return {name, member, help, lowest, fallback, is_lenient};
  }

  /// An optional field that is left out takes the value of `other`.
  [[nodiscard]] constexpr Field or_else(Value Op::*other) const {
    return {name, member, help, minimum, other, is_lenient};
  }

  /// For a field that a released op gains. Older lists may have a column of its name, so a value that cannot be
  /// read is passed through with a warning.
  [[nodiscard]] constexpr Field lenient() const { return {name, member, help, minimum, fallback, true}; }
};

template <class Op, class T>
constexpr Field<Op, T> field(std::string_view name, T Op::*member, std::string_view help) {
  return {name, member, help};
}

template <std::size_t Index, class T>
struct TableSlot {
  T field;
};

/// Like a std::tuple, which takes several times as long to compile.
template <class Indices, class... Fields>
struct FieldTable;

template <std::size_t... Index, class... Fields>
struct FieldTable<std::index_sequence<Index...>, Fields...> : TableSlot<Index, Fields>... {
  using Indices = std::index_sequence<Index...>;

  template <class Use>
  constexpr auto apply(const Use& use) const {  // NOLINT(modernize-use-nodiscard): `use` may return nothing
    return use(TableSlot<Index, Fields>::field...);
  }
};

template <class... Fields>
constexpr FieldTable<std::index_sequence_for<Fields...>, Fields...> field_table(const Fields&... fields) {
  return {{fields}...};
}

template <std::size_t Index, class T>
constexpr const T& field_at(const TableSlot<Index, T>& slot) {
  return slot.field;
}

template <class Op>
inline constexpr auto dtype_field = field("dtype", &Op::dtype, "element type");
template <class Op>
inline constexpr auto backward_field = field("backward", &Op::backward, "the gradients instead of the forward pass");

template <class Op, class Visitor>
constexpr void for_each_field(Visitor&& visitor) {
  Describe<Op>::fields.apply([&](const auto&... fields) { (visitor(fields), ...); });
}

template <class T>
constexpr bool is_missing(const T& value) {
  if constexpr (std::is_same_v<T, std::int64_t> || std::is_same_v<T, double>) {
    return value == static_cast<T>(required);
  } else if constexpr (std::is_same_v<T, Extent>) {
    return value.rank() == 0;
  } else {
    return false;
  }
}

constexpr bool in_range(std::int64_t size, std::int64_t minimum) { return size >= minimum && size <= max_size; }
constexpr bool in_range(double amount, std::int64_t /*minimum*/) { return is_amount(amount); }
constexpr bool in_range(bool /*flag*/, std::int64_t /*minimum*/) { return true; }

template <class Enum, class = std::enable_if_t<std::is_enum_v<Enum>>>
constexpr bool in_range(Enum value, std::int64_t /*minimum*/) {
  return is_listed(value);
}

constexpr bool in_range(const Extent& extent, std::int64_t minimum) {
  for (std::size_t axis = 0; axis < extent.rank(); ++axis) {
    if (!in_range(extent[axis], minimum)) return false;
  }
  return extent.rank() > 0;
}

template <class T>
constexpr bool in_range(const std::optional<T>& value, std::int64_t minimum) {
  return !value || in_range(*value, minimum);
}

template <class Op, std::size_t... Index>
constexpr bool all_in_range(const Op& op, std::index_sequence<Index...> /*unused*/) {
  constexpr auto& fields = Describe<Op>::fields;
  return (in_range(op.*field_at<Index>(fields).member, field_at<Index>(fields).minimum) && ...);
}

template <class Op>
using FieldIndices = typename decltype(Describe<Op>::fields)::Indices;

/// Says what is wrong with a value, unless `error` already has a message. All ops share one copy for each type.
template <class T>
[[gnu::cold, gnu::noinline]] constexpr void explain_range(Error& error, std::string_view kind, std::string_view name,
                                                          std::int64_t minimum, const T& given) {
  using Value = typename Plain<T>::Type;
  if (!error.message.empty() || in_range(given, minimum)) return;
  const Value value = *std::optional<Value>(given);
  auto& message = error.message.append(kind).append(": ").append(name);
  if (is_missing(value)) {
    message.append(" is required");
  } else if (std::is_same_v<Value, double>) {
    message.append(amount_range);
  } else if (std::is_enum_v<Value>) {
    message.append(std::is_same_v<Value, DType> ? " is not a dtype" : " is not one of its values");
  } else {
    message.append(" must be between ").append(minimum).append(" and 2^53");
    if constexpr (std::is_same_v<Value, std::int64_t>) message.append(", not ").append(value);
  }
}

/// Names the first field that is out of range.
template <class Op>
[[gnu::cold, gnu::noinline]] constexpr Error range_error(const Op& op) {
  Error error{ErrorCode::invalid_op, {}};
  for_each_field<Op>([&](const auto& field) {
    explain_range(error, Describe<Op>::kind, field.name, field.minimum, op.*field.member);
  });
  return error;
}

template <std::size_t Index, class Op>
constexpr void fill_fallback(Op& op) {
  constexpr auto field = field_at<Index>(Describe<Op>::fields);
  if constexpr (field.fallback != nullptr)
    op.*field.member = std::optional((op.*field.member).value_or(op.*field.fallback));
}

template <class Op, std::size_t... Index>
constexpr Op with_fallbacks(Op op, std::index_sequence<Index...> /*unused*/) {
  (fill_fallback<Index>(op), ...);
  return op;
}

template <class Op>
constexpr Op with_fallbacks(const Op& op) {
  return with_fallbacks(op, FieldIndices<Op>());
}

template <class Op, class = void>
inline constexpr bool can_conflict = false;
template <class Op>
inline constexpr bool can_conflict<Op, std::void_t<decltype(&Describe<Op>::conflict)>> = true;

/// Validates the op, then returns what `use` makes of it.
template <class Op, class Use>
constexpr auto if_valid(const Op& op, Use&& use) -> decltype(use(op)) {
  if (!all_in_range(op, FieldIndices<Op>())) return range_error(op);
  if constexpr (can_conflict<Op>) {
    const Text<119> conflict = Describe<Op>::conflict(with_fallbacks(op));
    if (!conflict.empty()) return fail(ErrorCode::invalid_op, Describe<Op>::kind, ": ", conflict);
  }
  return use(op);
}

/// The reason why an op's fields do not fit together, from strings and integers.
template <class... Parts>
constexpr Text<119> reason(const Parts&... parts) {
  Text<119> text;
  (text.append(parts), ...);
  return text;
}

/// For a number that is not negative. The result is at most `max_size`.
constexpr std::int64_t nearest_integer(double x) {
  if (!(x < real(max_size))) return max_size;
  const auto below = static_cast<std::int64_t>(x);
  return x - real(below) < 0.5 ? below : below + 1;
}

/// Whole groups needed to cover `size`.
constexpr std::int64_t ceil_div(std::int64_t size, std::int64_t group) { return (size + group - 1) / group; }

/// Pairs of a position with itself or an earlier one in its chunk, among the first `positions`.
constexpr double pairs_in_chunks(std::int64_t positions, std::int64_t chunk) {
  const std::int64_t full_chunks = positions / chunk;
  const double rest = real(positions % chunk);
  return real(full_chunks) * real(chunk) * (real(chunk) + 1) / 2 + rest * (rest + 1) / 2;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
