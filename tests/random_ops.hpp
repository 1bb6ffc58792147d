#pragma once

#include <random>

#include "support.hpp"

namespace roofline::test {

/// Seeded cases that cover every kind of op, device, dtype and direction.
class RandomOps {
 public:
  using Sizes = std::array<std::int64_t, 5>;

  struct Case {
    const Device* device;
    Conditions conditions;
    Op op;
    Op larger;  ///< the same with one size increased
  };

  RandomOps(std::uint64_t seed, std::uint64_t most_bits) : random_(seed), most_bits_(most_bits) {}

  Case next() {
    const Device* device = catalog()[below(catalog().size())];
    while (peer_bandwidth(*device) == Bandwidth()) device = catalog()[below(catalog().size())];
    DType dtype = any_dtype();
    while (!computes_in(*device, dtype)) dtype = any_dtype();
    const Choices choices{below(28), dtype, any_dtype(), below(2) == 1, below(2) == 1, below(2) == 1, size()};
    Sizes sizes{size(), size(), size(), size(), size()};
    const Op op = make(choices, sizes);
    sizes[below(sizes.size())] += size();
    return {device, {all<Timing>()[below(3)], all<Cache>()[below(2)]}, op, make(choices, sizes)};
  }

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

 private:
  struct Choices {
    std::uint64_t kind;
    DType dtype;
    DType stored;
    bool backward;
    bool one;
    bool other;
    std::int64_t fixed;
  };

  DType any_dtype() { return all<DType>()[below(all<DType>().size())]; }

  /// Spread evenly over the orders of magnitude, with the occasional zero.
  std::int64_t size() { return static_cast<std::int64_t>(below(std::uint64_t{2} << below(most_bits_))); }

  template <class... Ops>
  static Op one_of_rowwise(std::uint64_t index, const Choices& c, const Sizes& s) {
    return std::vector<Op>{Ops{s[0], s[1], c.dtype, c.backward}...}[index % sizeof...(Ops)];
  }

  static Op make(const Choices& c, const Sizes& s) {
    switch (c.kind) {
      case 0:
      case 1: return Gemm{s[0], s[1], s[2], s[3], c.stored, {}, c.one, c.other, false, c.dtype, c.backward, c.fixed};
      case 2:
      case 3:
        return Attention{s[0], s[1], s[2], s[3], 1, s[4], {}, c.one, c.fixed, c.stored, c.other, c.dtype, c.backward};
      case 4: return Conv{s[0], s[1], {s[2], s[3]}, 3, s[4], 2, 1, 1, 1, c.one, 0, c.other, c.dtype, c.backward};
      case 5: return BatchNorm{s[0], s[1], s[2], c.one, c.dtype, c.backward};
      case 6: return Embedding{s[0], s[1], s[2] + 1, c.dtype, c.backward};
      case 7: return Rope{s[0], s[1], s[2], s[3], c.dtype, c.backward};
      case 8:
        if (c.other) return AdamW{s[0], c.stored, DType::fp32, c.one, c.dtype};
        return Custom{static_cast<double>(s[0]), static_cast<double>(s[1]), c.one, c.dtype};
      case 9: return AllReduce{c.fixed, s[0], c.dtype, c.backward};
      case 10: return AllGather{c.fixed, s[0], c.dtype, c.backward};
      case 11: return AllToAll{c.fixed, s[0], c.dtype, c.backward};
      default:
        return one_of_rowwise<LayerNorm, RmsNorm, Softmax, CrossEntropy, Reduce, Relu, Gelu, Silu, Tanh, Sigmoid,
                              Dropout, Copy, SwiGlu, GeGlu, Add, Mul>(c.kind, c, s);
    }
  }

  std::mt19937_64 random_;
  std::uint64_t most_bits_;
};

}  // namespace roofline::test
