#include "support/support.hpp"

namespace roofline::test {

TEST(Scaling, BothOperandsOfABlockFormatHaveScales) {
  const auto cube = [](const char* dtype) { return bytes_of(parsed("gemm", {"m=4096", "n=4096", "k=4096", dtype})); };
  constexpr double elements = 4096 * 4096;
  EXPECT_EQ(cube("dtype=nvfp4"), 52'428'800);
  EXPECT_EQ(cube("dtype=MXFP4"), elements * (2 * (0.5 + 1.0 / 32) + 2));
  EXPECT_EQ(cube("dtype=mxfp8"), elements * (2 * (1 + 1.0 / 32) + 2));
  EXPECT_EQ(cube("weight_dtype=mxfp4"), elements * (2 + 0.5 + 1.0 / 32 + 2));
}

TEST(Scaling, EachSchemeHasItsOwnScales) {
  const auto scales = [](Scaling scaling) {
    const Gemm plain{.m = 3, .n = 200, .k = 300, .dtype = DType::fp8};
    Gemm scaled = plain;
    scaled.scaling = scaling;
    return bytes_of(scaled) - bytes_of(plain);
  };
  EXPECT_EQ(scales(Scaling::tensor), 2 * 4);
  EXPECT_EQ(scales(Scaling::token), (3 + 200) * 4);
  EXPECT_EQ(scales(Scaling::channel), 200 * 4);
  EXPECT_EQ(scales(Scaling::block128), (3 * 3 + 2 * 3) * 4);
  EXPECT_EQ(scales(Scaling::group), 200 * 3 * 2);
}

TEST(Scaling, AFormatIsRefusedWhereItCannotHold) {
  EXPECT_THAT(error_of(parse_op("gemm", {"m=1", "n=1", "k=1", "dtype=nvfp4", "scaling=mx"})),
              HasSubstr("scaling=nvfp4"));
  EXPECT_THAT(error_of(parse_op("relu", {"rows=1", "cols=1", "dtype=nvfp4"})), HasSubstr("block scales"));
}

TEST(Scaling, ACacheAndAModelTakeFormatsToo) {
  const Op decode = parsed("attention", {"heads=1", "q_len=1", "kv_len=100", "head_dim=32", "kv_dtype=nvfp4"});
  EXPECT_EQ(bytes_of(decode), 2 * 32 * 2 + 2 * 100 * (16 + 2));
  const auto weights = [](Scaling scaling) {
    const Scenario s{.phase = Phase::decode, .weight_dtype = DType::fp4, .scaling = scaling};
    return plan(devices::b200, *find_model("llama-3-8b"), s)->memory.parts[MemoryUse::weights].value();
  };
  EXPECT_EQ(weights(Scaling::nvfp4) - weights(Scaling::none), 32.0 * 4096 * (6144 + 4096 + 3 * 14336) / 16);
}

TEST(Quantise, ReadsWideAndWritesNarrow) {
  EXPECT_EQ(bytes_of(Quantise{.rows = 4, .cols = 64}), 256 * 3);
  EXPECT_EQ(bytes_of(parsed("quantize", {"rows=4", "cols=64", "dtype=nvfp4"})), 256 * 2.5 + 16);
}

}  // namespace roofline::test
