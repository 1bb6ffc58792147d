#pragma once

// The programs in this folder use every public name of 0.1.0. Later versions must build them as they are.
// Each `pin` names a struct's members, and initialises them in their order.

namespace pinned {

template <class... Enum>
constexpr bool in_order(Enum... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

template <class... Values>
constexpr void use(const Values&... /*values*/) {}

}  // namespace pinned
