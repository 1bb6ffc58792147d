#include "support/support.hpp"

namespace roofline::test {

class OpList : public testing::Test {
 protected:
  Result<std::vector<OpRow>> read(const std::string& text, const char* name = "ops.csv",
                                  DecimalMark mark = DecimalMark::detect) {
    std::istringstream in(text);
    return read_ops({in, name}, {mark, warnings.sink()});
  }

  /// Every spelling below means a 4096 x 12288 x 8 product in fp16 that took 1234.5 us.
  void expect_the_usual_row(const std::string& text, const char* name = "ops.csv") {
    SCOPED_TRACE(text);
    const auto rows = read(text, name);
    ASSERT_TRUE(rows) << error_of(rows);
    ASSERT_EQ(rows->size(), 1U);
    const Gemm* gemm = rows->front().op.get_if<Gemm>();
    ASSERT_NE(gemm, nullptr);
    EXPECT_EQ(std::tuple(gemm->m, gemm->n, gemm->k, gemm->dtype), std::tuple(4096, 12288, 8, DType::fp16));
    EXPECT_DOUBLE_EQ(in_us(*rows->front().conditions.measured), 1234.5);
  }

  double measured_us(const std::string& text, DecimalMark mark = DecimalMark::detect) {
    return in_us(*read(text, "ops.csv", mark)->front().conditions.measured);
  }

  const std::string header = "op,m,n,k,dtype,measured_us\n";
  const std::string usual = header + "gemm,4096,12288,8,fp16,1234.5\n";
  Warnings warnings;
};

inline std::string utf16(std::u16string_view text, bool little) {
  std::string bytes;
  for (const char16_t unit : text) {
    const std::array<char, 2> halves{static_cast<char>(unit / 256), static_cast<char>(unit % 256)};
    bytes += {halves[little ? 1 : 0], halves[little ? 0 : 1]};
  }
  return bytes;
}

TEST_F(OpList, EncodingsAndLineEnds) {
  expect_the_usual_row(usual);
  expect_the_usual_row("\xEF\xBB\xBF" + usual);
  expect_the_usual_row("op,m,n,k,dtype,measured_us\r\ngemm,4096,12288,8,fp16,1234.5\r\n");
  expect_the_usual_row("op,m,n,k,dtype,measured_us\rgemm,4096,12288,8,fp16,1234.5");
  const std::u16string wide(usual.begin(), usual.end());
  for (const bool little : {true, false}) {
    expect_the_usual_row(utf16(wide, little));
    expect_the_usual_row(utf16(u"\uFEFF" + wide, little));
  }
  EXPECT_THAT(warnings.all, IsEmpty());
}

TEST_F(OpList, NamesSurviveAnyEncoding) {
  EXPECT_EQ(read("name,op,rows,cols\ncaf\xE9 \x80,relu,1,1\n")->front().name, "café €");
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("Windows-1252")));

  // Long enough for a surrogate pair to straddle two of the reader's blocks.
  std::u16string wide = u"\uFEFFname,op,rows,cols\n";
  for (int i = 0; i < 20'000; ++i) wide += u"层🚀🚀🚀,relu,1,1\n";
  const auto rows = read(utf16(wide, true));
  ASSERT_EQ(rows->size(), 20'000U);
  for (const OpRow& row : *rows) ASSERT_EQ(row.name, "层🚀🚀🚀");
}

TEST_F(OpList, DelimitersAndNumberStyles) {
  expect_the_usual_row("op;m;n;k;dtype;measured_us\ngemm;4096;12288;8;fp16;1234,5\n");
  expect_the_usual_row("op;m;n;k;dtype;measured_us\ngemm;4.096;12.288;8,0;fp16;1.234,5\n");
  expect_the_usual_row("op\tm\tn\tk\tdtype\tmeasured_us\ngemm\t4,096\t12,288\t8\tfp16\t1,234.5\n");
  expect_the_usual_row("sep=;\nop;m;n;k;dtype;measured_us\ngemm;4 096;12\u00A0288;8;fp16;1'234.5\n");
  expect_the_usual_row(header + R"(gemm,"4,096","12,288",8,fp16,"1234,5")" + "\n");
  expect_the_usual_row(header + "gemm,4096.0,1.2288E+04,+8,fp16,1.2345e3\n");
}

TEST_F(OpList, SpellingsAndSpaces) {
  expect_the_usual_row("OP, M , N, K, DType, Measured US\nMatMul, 4096, 12288, 8, torch.float16, 1234.5\n");
  expect_the_usual_row(R"("op","m","n","k","dtype","measured_us",)"
                       "\n"
                       R"("GEMM","4096","12288","8","half","1234.5",)");
  EXPECT_EQ(read("op,rows,cols,dtype\nLayer_Norm,1,1,torch.bfloat16")->front().op.get_if<LayerNorm>()->dtype,
            DType::bf16);
}

TEST_F(OpList, TitlesAndCommentsAreSkippedWithAWord) {
  expect_the_usual_row("Kernel times, March\n\n" + header + "\n,,,,,\n# warm-up\ngemm,4096,12288,8,fp16,1234.5\n" +
                       header);
  EXPECT_THAT(warnings.all,
              ElementsAre(HasSubstr("Kernel times"), HasSubstr("line 6"), HasSubstr("repeat of the header")));
}

TEST_F(OpList, ThreeDigitsAfterAMarkTakeTheirMeaningFromTheFile) {
  EXPECT_DOUBLE_EQ(measured_us("op,rows,cols,measured_us\nrelu,1,1,103.104"), 103.104);
  EXPECT_DOUBLE_EQ(measured_us("op;rows;cols;measured_us\nrelu;1;1;103,104"), 103.104);
  EXPECT_DOUBLE_EQ(measured_us("op;rows;cols;measured_us\nrelu;1;1;103.104\nrelu;1;1;2,5"), 103104);
  EXPECT_DOUBLE_EQ(measured_us("op\trows\tcols\tmeasured_us\nrelu\t1\t1\t103,104\nrelu\t1\t1\t2.5"), 103104);

  const std::string open = "op\trows\tcols\tmeasured_us\nrelu\t1\t1\t103,104";
  EXPECT_THAT(error_of(read(open)), AllOf(HasSubstr("'103,104' is ambiguous"), HasSubstr("--decimal")));
  EXPECT_DOUBLE_EQ(measured_us(open, DecimalMark::comma), 103.104);
  EXPECT_DOUBLE_EQ(measured_us(open, DecimalMark::point), 103104);
  EXPECT_THAT(error_of(read("op;rows;cols\nrelu;128.000;1")), HasSubstr("ambiguous"));
}

TEST_F(OpList, NoNumberIsReadAThousandTimesTooLargeOrSmall) {
  EXPECT_THAT(error_of(read("op,rows,cols,measured_us\nrelu,1,1,12.345\nrelu,1,1,\"1,5\"")),
              HasSubstr("'12.345' is ambiguous"));
  EXPECT_THAT(error_of(read("op;flops;bytes\ncustom;500.000;1")), HasSubstr("'500.000' is ambiguous"));
  std::string late = "op;rows;cols;measured_us\n";
  for (int i = 0; i < 2500; ++i) late += "relu;1;1;1.250\n";
  EXPECT_THAT(error_of(read(late + "relu;1;1;12,5")), HasSubstr("line 2502: '12,5' has another decimal mark"));
  const std::string json = R"([{"op": "relu", "rows": 1, "cols": 1, "count": 1.125, "measured_us": "1,250"}])";
  EXPECT_THAT(error_of(read(json, "ops.json")), HasSubstr("ambiguous"));
  EXPECT_EQ(read(json, "ops.json", DecimalMark::comma)->front().conditions.measured, us(1.25));
  EXPECT_EQ(read(json, "ops.json", DecimalMark::comma)->front().count, 1.125);
}

TEST_F(OpList, NoRowIsSwallowedOrRevived) {
  EXPECT_THAT(error_of(read("name,op,rows,cols\n\"a,relu,1,1\n\"c\",relu,1,1\n")),
              HasSubstr("line 2: text follows the closing quote"));
  const auto rows = read(
      "[run 3]\nname,op,rows,cols\n# old,relu,1,1\n#2,relu,1,1,\nNAME,OP,ROWS,COLS\n\"two\n\"\"lines\",relu,1,1", "-");
  ASSERT_EQ(rows->size(), 2U);
  EXPECT_EQ(rows->front().name + rows->back().name, "#2two\n\"lines");
}

TEST_F(OpList, ErrorsGiveTheFileLineFieldAndValue) {
  const auto error = [&](const char* row) { return error_of(read(usual + "\n" + row + "\n")); };
  EXPECT_EQ(error("gemm,abc,1,1"), "ops.csv, line 4: m: 'abc' is not a number");
  EXPECT_EQ(error("gemm,1,-2,1"), "ops.csv, line 4: n: '-2' is negative");
  EXPECT_EQ(error("gemm,1,1,1.5"), "ops.csv, line 4: k: '1.5' is not a whole number");
  EXPECT_EQ(error("gemm,1,1,"), "ops.csv, line 4: gemm: k is required");
  EXPECT_THAT(error("gemm,1,1,1,fp17"), HasSubstr("line 4: dtype: 'fp17'"));
  EXPECT_THAT(error("gemm,1,1,1,,nan"), HasSubstr("line 4: measured_us: 'nan'"));
  EXPECT_THAT(error("gemm,1,1,1,,1e999"), HasSubstr("line 4: measured_us: '1e999'"));
  EXPECT_THAT(error("gemm,9007199254740993,1,1"), HasSubstr("too large"));
  EXPECT_THAT(error("gemm,4 96,1,1"), HasSubstr("'4 96' is not a number"));
  EXPECT_THAT(error("gem,1,1,1"), HasSubstr("did you mean 'gemm'"));
  EXPECT_THAT(error("gemm,4,096,1,1,fp16,5"), HasSubstr("line 4: has 7 cells"));
  EXPECT_THAT(error("gemm,\"1,1,1\nmore"), HasSubstr("line 4: a quote"));
}

TEST_F(OpList, RefusesFilesThatAreNoLists) {
  using namespace std::string_literals;
  EXPECT_EQ(error_of(read("")), "ops.csv: is empty");
  EXPECT_THAT(error_of(read("m,n,k\n1,2,3\n")), HasSubstr("'op' column"));
  EXPECT_THAT(error_of(read("op,m,M\n")), HasSubstr("'m' is given twice"));
  EXPECT_THAT(error_of(read("\x7F"
                            "ELF\2\1\0\0"s)),
              HasSubstr("binary"));
  EXPECT_THAT(error_of(read("PK\3\4")), HasSubstr("save it as CSV"));
  EXPECT_THAT(error_of(read(std::string(1 << 21, 'x'))), HasSubstr("longer than 1 MiB"));
  EXPECT_THAT(error_of(read_ops("no/such.csv")), HasSubstr("no/such.csv: cannot be opened"));
  EXPECT_THAT(error_of(read_ops(ROOFLINE_SOURCE)), HasSubstr("folder"));
}

TEST_F(OpList, ColumnsThatHaveNoEffectArePointedOut) {
  const auto rows = read("op,m,n,k,bacth,batch_size,heads,source,floor_us\ngemm,1,1,1,8,8,4,lab,9\n");
  EXPECT_THAT(warnings.all, ElementsAre(AllOf(HasSubstr("'bacth'"), HasSubstr("'batch'")), HasSubstr("'batch_size'"),
                                        HasSubstr("gemm has no field heads")));
  EXPECT_EQ(rows->front().other_columns.size(), 4U);
}

TEST_F(OpList, Json) {
  const std::string op =
      R"({"op": "gemm", "m": 4096, "n": 12288.0, "k": "8", "dtype": "float16", "batch": null, "measured_us": 1234.5})";
  expect_the_usual_row("[" + op + "]", "ops.json");
  expect_the_usual_row(R"({"schema": 1, "ops": [)" + op + "]} // done", "-");
  expect_the_usual_row(op, "ops.jsonl");
  EXPECT_EQ(read(op + "\n" + op, "ops.jsonl")->size(), 2U);
  EXPECT_THAT(*read("[]", "ops.json"), IsEmpty());
}

TEST_F(OpList, JsonErrorsGiveTheLine) {
  const auto error = [&](const std::string& text) { return error_of(read(text, "ops.json")); };
  EXPECT_EQ(error("[\n{\"op\": \"relu\", \"rows\": 1, \"cols\": \"x\"}]"),
            "ops.json, line 2: cols: 'x' is not a number");
  EXPECT_THAT(error("[\n\n{\"op\": "), HasSubstr("line 3: invalid JSON"));
  EXPECT_THAT(error(R"([{"op": "relu", "rows": 1, "rows": 2}])"), HasSubstr("'rows' is given twice"));
  EXPECT_THAT(error("[{\"op\": \"relu\",\n\"rows\": -4}]"), HasSubstr("line 2: rows"));
  EXPECT_THAT(error(R"({"dtype": "fp32", "ops": []})"), HasSubstr("'dtype' has no effect beside ops"));
  EXPECT_THAT(error("[7]"), HasSubstr("'7'"));
  EXPECT_THAT(error(R"({"schema": 2, "ops": []})"), HasSubstr("schema"));
  EXPECT_THAT(error(std::string(100'000, '[')), HasSubstr("nested"));
}

TEST(ParseOp, ReadsFieldsAndConditions) {
  const OpRow row = *parse_op("conv", {"in_channels=3", "out_channels=64", "size=224,224", "kernel=[7, 7]", "stride=2",
                                       "padding=3", "cache=warm"});
  EXPECT_EQ(matmul_flops(row.op), 236'027'904);
  EXPECT_EQ(row.conditions.cache, Cache::warm);
}

TEST(ParseOp, RefusesAnythingThatItWouldNotUse) {
  EXPECT_THAT(error_of(parse_op("gemm", {"m=1", "n=1", "k=1", "bacth=2"})), HasSubstr("did you mean 'batch'"));
  EXPECT_THAT(error_of(parse_op("gemm", {"m=1", "n=1", "k=1", "heads=2"})), HasSubstr("no field 'heads'"));
  EXPECT_THAT(error_of(parse_op("gemm", {"m=1", "m=2"})), HasSubstr("twice"));
  EXPECT_THAT(error_of(parse_op("gemm", {"out_dtype=nvfp4"})), HasSubstr("block scales"));
  EXPECT_THAT(error_of(parse_op("batchnorm", {"channels=1", "size=16,000"})), HasSubstr("'16,000'"));
  EXPECT_THAT(error_of(parse_op("gemm", {"4096"})), HasSubstr("FIELD=VALUE"));
}

}  // namespace roofline::test
