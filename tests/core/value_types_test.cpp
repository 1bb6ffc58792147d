#include <limits>

#include "support/support.hpp"

namespace roofline::test {

static_assert(std::is_same_v<decltype(Flops() / FlopRate()), Seconds>);
static_assert(std::is_same_v<decltype(Flops() / Flops()), double>);
static_assert(!std::is_convertible_v<decltype(Flops() / Bandwidth()), Seconds>);
static_assert(!std::is_convertible_v<double, Bytes>);

TEST(Units, GigabytesAreDecimalAndGibibytesBinary) {
  EXPECT_EQ(gb(1).value(), 1e9);
  EXPECT_EQ(gib(1).value(), 1073741824);
  EXPECT_DOUBLE_EQ(in_us(gb(2) / gb_per_s(1000)), 2000);
  EXPECT_DOUBLE_EQ(in_tflop_per_s(Flops(3e12) / ms(500)), 6);
}

TEST(DType, WeightsOfASevenBillionParameterModel) {
  EXPECT_EQ(in_gb(7e9 * size_of(DType::fp32)), 28);
  EXPECT_EQ(in_gb(7e9 * size_of(DType::bf16)), 14);
  EXPECT_EQ(in_gb(7e9 * size_of(DType::int8)), 7);
  EXPECT_EQ(in_gb(7e9 * size_of(DType::int4)), 3.5);
}

TEST(Text, AppendsAnyInteger) {
  Text<63> text;
  text.append(std::int64_t{0}).append(" ").append(1050).append(" ").append(std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(text.view(), "0 1050 -9223372036854775808");
}

TEST(Text, ShowsThatItWasCutAndKeepsCharactersWhole) {
  EXPECT_EQ(Text<8>("12345678").view(), "12345678");
  EXPECT_EQ(Text<8>("123456789").view(), "12345...");
  EXPECT_EQ(Text<8>("1234中文字").view(), "1234....");
}

TEST(ResultDeathTest, ReadingAFailureAbortsWithItsMessage) {
  EXPECT_DEATH(static_cast<void>(work(Gemm{.m = 1, .n = 1}).value()), "gemm: k is required");
}

}  // namespace roofline::test
