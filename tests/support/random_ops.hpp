#pragma once

#include <random>

#include "support/support.hpp"

namespace roofline::test {

/// Seeded cases, made from the ops' field tables, so that they cover every kind, field, device, dtype and direction.
class RandomOps {
 public:
  struct Case {
    const Device* device;
    Conditions conditions;
    Op op;
    Op larger;  ///< the same with one size increased
  };

  /// The lengths of rows are multiples of `alignment`.
  RandomOps(std::uint64_t seed, std::uint64_t most_bits, std::int64_t alignment = 1)
      : random_(seed), most_bits_(most_bits), alignment_(alignment) {}

  Case next() {
    static const auto makers = makers_for(detail::OpVariant());
    const auto make = makers[below(makers.size())];
    while (true) {
      Case c{catalog()[below(catalog().size())], {any<Timing>(), any<Cache>()}, {}, {}};
      std::tie(c.op, c.larger) = (this->*make)();
      if (c.op != c.larger && place(*c.device, c.op, c.conditions) && place(*c.device, c.larger)) return c;
    }
  }

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

 private:
  using Maker = std::pair<Op, Op> (RandomOps::*)();

  template <class... Ops>
  static std::vector<Maker> makers_for(const std::variant<Work, Ops...>& /*list*/) {
    return {&RandomOps::make<Ops>...};
  }

  /// Numbers are spread evenly over the orders of magnitude, with the occasional zero.
  template <class T>
  T any() {
    if constexpr (std::is_enum_v<T>) {
      return all<T>()[below(all<T>().size())];
    } else if constexpr (std::is_same_v<T, bool>) {
      return below(2) == 1;
    } else if constexpr (std::is_same_v<T, Extent>) {
      return below(2) == 1 ? Extent(any<std::int64_t>()) : Extent{any<std::int64_t>(), any<std::int64_t>()};
    } else {
      return static_cast<T>(below(std::uint64_t{2} << below(most_bits_)));
    }
  }

  /// Other numbers, such as a stride or a count of ranks, arrange the work rather than add to it.
  static bool adds_work(std::string_view name, bool is_required) {
    return is_required ? name != "ranks" && name != "kernel" && name != "experts" && name != "groups" : name == "batch";
  }

  static bool is_row_length(std::string_view name) {
    return name == "n" || name == "k" || name == "cols" || name == "head_dim" || name == "hidden";
  }

  /// Most optional numbers keep their defaults, because few combinations of them are valid.
  template <class T>
  std::pair<Op, Op> make() {
    T op;
    std::vector<std::function<void(T&)>> increases;
    detail::for_each_field<T>([&]<class Field>(const Field& field) {
      using Value = typename Field::Value;
      constexpr bool is_choice = std::is_enum_v<Value> || std::is_same_v<Value, bool>;
      const bool is_required = detail::is_missing(op.*field.member);
      if (field.name.starts_with("total_")) return;  // they would have to follow the sizes
      if (is_required || below(is_choice ? 2 : 4) == 0) op.*field.member = any<Value>();
      if constexpr (std::is_same_v<decltype(field.member), std::int64_t T::*>) {
        if (is_row_length(field.name)) op.*field.member = detail::ceil_div(op.*field.member, alignment_) * alignment_;
      }
      if constexpr (!is_choice && std::is_same_v<decltype(field.member), Value T::*>) {
        if (adds_work(field.name, is_required))
          increases.push_back([&](T& grown) { grown.*field.member = increased(grown.*field.member); });
      }
    });
    T larger = op;
    increases.at(below(increases.size()))(larger);
    return {op, larger};
  }

  template <class Number>
  Number increased(Number size) {
    return size + any<Number>();
  }

  Extent increased(const Extent& size) {
    return size.rank() == 1 ? Extent(increased(size[0])) : Extent(increased(size[0]), size[1]);
  }

  std::mt19937_64 random_;
  std::uint64_t most_bits_;
  std::int64_t alignment_;
};

}  // namespace roofline::test
