#include <chrono>
#include <roofline/io.hpp>
#include <unordered_set>

#include "support/random_ops.hpp"

namespace roofline::test {

template <class T>
std::string printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

TEST(Print, QuantitiesHaveFourDigitsAndAUnit) {
  EXPECT_EQ(printed(us(12.3456)), "12.35 us");
  EXPECT_EQ(printed(Seconds(90)), "90 s");
  EXPECT_EQ(printed(Seconds()), "0 s");
  EXPECT_EQ(printed(us(-999.99)), "-1 ms");
  EXPECT_EQ(printed(mib(1)), "1.049 MB");
  EXPECT_EQ(printed(tflop_per_s(989.43)), "989.4 TFLOP/s");
  EXPECT_EQ(printed(mhz(1980)), "1.98 GHz");
  EXPECT_EQ(printed(Intensity(2048)), "2048 FLOP/B");
  EXPECT_EQ(printed(Seconds(2) * Seconds(3)), "6 s^2");
}

TEST(Print, ResultsReadAsALine) {
  EXPECT_EQ(printed(Bound::memory), "memory");
  EXPECT_EQ(printed(Gemm{.m = 8, .n = 16, .k = 32, .weight_dtype = DType::bf16, .bias = true}),
            "gemm m=8 n=16 k=32 bias=1 dtype=bf16");
  EXPECT_EQ(printed(Relu{.rows = 2, .cols = 3}), "relu rows=2 cols=3 dtype=bf16");
  EXPECT_EQ(printed(Placement{Bound::memory, us(10), Flops(2e6), Bytes(3e7)}),
            "memory-bound, at least 10 us for 2 MFLOP and 30 MB");
  EXPECT_EQ(printed(Prediction{us(2), us(1), us(3), Limiter::dram, false}),
            "2 us (1 us to 3 us), limiter dram, uncalibrated");
}

TEST(Print, AnOpReadsBackAsAnEqualOpWithTheSameHash) {
  RandomOps random(11, 20);
  for (int i = 0; i < 500; ++i) {
    const RandomOps::Case c = random.next();
    std::istringstream words(printed(c.op));
    const std::vector<std::string> parts{std::istream_iterator<std::string>(words), {}};
    const Op read = parse_op(parts.front(), {parts.begin() + 1, parts.end()})->op;
    ASSERT_EQ(read, c.op);
    ASSERT_EQ(std::hash<Op>()(read), std::hash<Op>()(c.op));
    ASSERT_NE(std::hash<Op>()(c.larger), std::hash<Op>()(c.op));
  }
}

TEST(OpEquality, FollowsTheKindAndWhatTheFieldsMean) {
  static_assert(Op(Gemm{8, 8, 8}) == Gemm{8, 8, 8, 1, DType::bf16});
  Work sparse;
  sparse.sparse = true;
  const std::unordered_set<Op> ops{Relu{8, 8}, Gelu{8, 8},       Relu{8, 8},           Work(),
                                   sparse,     Conv{1, 1, 4, 1}, Conv{1, 1, {4, 4}, 1}};
  EXPECT_EQ(ops.size(), 6U);
}

TEST(Seconds, ConvertFromAndToChrono) {
  using namespace std::chrono;
  static_assert(!std::is_convertible_v<milliseconds, Bytes> && !std::is_convertible_v<Seconds, milliseconds>);
  const Conditions conditions{.measured = microseconds(1500)};
  EXPECT_EQ(conditions.measured, ms(1.5));
  const duration<double, std::milli> exact = us(250);
  EXPECT_DOUBLE_EQ(exact.count(), 0.25);
  EXPECT_EQ(nanoseconds(us(0.0036)), nanoseconds(4));
}

}  // namespace roofline::test
