#pragma once

// An op's operands and its result, by name. A graph matches its tensors to these.

#include <array>
#include <initializer_list>
#include <roofline/dtype.hpp>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What happens if a caller gives no tensor for an operand.
enum class Supply {
  required,   ///< no later operand can be given by its position
  optional,   ///< it is skipped
  parameter,  ///< the op gets its own, which is trained
  constant    ///< the op gets its own, which has no gradient
};

/// Whether the backward pass reads it. Each of a product's first two operands serves only the other's gradient.
enum class Kept { never, always, for_partner };

/// What a tensor must have in common with an operand.
enum class Match {
  elements,  ///< their number and their type
  rows,      ///< also the length of a row
  matrix,    ///< the same, but it may be stored transposed
  at_least,  ///< a table or a cache may be larger than the part that is read
  indices,   ///< their number, in any width
  bytes,     ///< its size alone; several tensors together may be an op's only operand
  anything
};

/// An operand or a result, seen as a matrix.
struct Port {
  std::string_view name{};
  double rows = 0;
  double cols = 0;
  DType dtype = DType::bf16;
  Bytes size{};
  Supply supply = Supply::required;
  Kept kept = Kept::never;
  Match match = Match::elements;
  bool passes_gradient = false;  ///< the result's gradient is its gradient too, as in a sum

  /// For a size that is not rows x cols elements, such as one with scales.
  [[nodiscard]] constexpr Port with(Bytes stored) const { return changed(&Port::size, stored); }
  [[nodiscard]] constexpr Port with(Supply value) const { return changed(&Port::supply, value); }
  [[nodiscard]] constexpr Port with(Kept value) const { return changed(&Port::kept, value); }
  [[nodiscard]] constexpr Port with(Match value) const { return changed(&Port::match, value); }
  [[nodiscard]] constexpr Port passing_gradient(bool passes) const { return changed(&Port::passes_gradient, passes); }
  [[nodiscard]] constexpr Port only_if(bool exists) const { return exists ? *this : Port(); }

 private:
  template <class T>
  [[nodiscard]] constexpr Port changed(T Port::*member, T value) const {
    Port other = *this;
    other.*member = value;
    return other;
  }
};

constexpr Port port(std::string_view name, double rows, double cols, DType dtype) {
  return {name, rows, cols, dtype, rows * cols * size_of(dtype)};
}

/// Indices are counted as 64-bit, and the backward pass needs them.
constexpr Port index_port(std::string_view name, double count) {
  return port(name, count, 1, DType::fp64).with(Match::indices).with(Kept::always);
}

/// The ports of an op's forward pass. Those without a name are left out.
struct Ports {
  constexpr Ports(std::initializer_list<Port> all_operands, const Port& its_result, const Port& also_saved = {})
      : result(its_result), saved(also_saved) {
    for (const Port& operand : all_operands) {
      if (!operand.name.empty()) operands[count++] = operand;
    }
  }

  /// For an op that names no operands. It takes any tensors, and its backward pass keeps them all.
  static constexpr Ports open(Bytes result_size) { return {{}, Port().with(result_size).with(Match::anything)}; }
  [[nodiscard]] constexpr bool is_open() const { return count == 0; }

  static constexpr std::size_t most_operands = 5;
  std::array<Port, most_operands> operands{};
  std::size_t count = 0;
  Port result;
  Port saved;  ///< what it writes only for its backward pass
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
