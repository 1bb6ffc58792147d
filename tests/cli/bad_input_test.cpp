#include <random>

#include "fuzz/readers.hpp"
#include "support/shell.hpp"

namespace roofline::test {

struct ReaderCase {
  const char* reader;
  const char* sample;
  const char* command;  ///< the file's name follows
};

inline void PrintTo(const ReaderCase& c, std::ostream* out) { *out << c.sample; }  // NOLINT: GoogleTest's name

inline std::string repeated(const std::string& text, std::size_t times) {
  std::string all = text;
  while (all.size() < text.size() * times) all += all;
  return all.substr(0, text.size() * times);
}

class EveryReader : public Shell, public testing::WithParamInterface<ReaderCase> {
 protected:
  std::string sample = contents_of(std::filesystem::path(ROOFLINE_SOURCE) / GetParam().sample);
};

TEST_P(EveryReader, RefusesABrokenFileByNameAndCause) {
  const std::string name = "broken" + std::filesystem::path(GetParam().sample).extension().string();
  const bool is_json = name.ends_with(".json");
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "empty"},
      {" \n\n", "empty"},
      {contents_of(ROOFLINE_CLI).substr(0, 100'000), "binary"},
      {sample.substr(0, sample.find(',', sample.size() / 2)), "ends in the middle|cut off"},
      {is_json ? R"({"na)" : R"(ID,Kernel Name,op,m,n)", "ends in the middle|cut off"},
      {repeated(R"({"a":)", 100'000), is_json || GetParam().reader == std::string("ops") ? "nest" : "where a header"}};
  for (const auto& [bytes, cause] : cases) {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    const Run result = run(std::string("roofline ") + GetParam().command + " " + name);
    EXPECT_EQ(result.exit_code, 2) << cause;
    EXPECT_THAT(result.err, AllOf(HasSubstr(name), testing::ContainsRegex(cause)));
    EXPECT_EQ(result.out, "");
  }
}

TEST_P(EveryReader, GivesAnErrorOrValidJsonAfterRandomEdits) {
  const std::vector<std::string> words{"0",  "-1",   "1e308", "9007199254740993", "null", "\"", ",", "[", "}",
                                       "\n", "\xFF", ""};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 60; ++round) {
    std::string bytes = sample;
    std::size_t at = random() % bytes.size();
    if (round % 2 == 0) at = std::min(bytes.find_first_of("123456789", at), bytes.size() - 1);
    bytes.replace(at, 1, words[random() % (round % 2 == 0 ? 4 : words.size())]);
    const std::string result = read_and_write(GetParam().reader, bytes);
    if (result.starts_with("error: ")) continue;
    ++accepted;
    EXPECT_TRUE(nlohmann::json::accept(result)) << bytes;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, 60);
}

INSTANTIATE_TEST_SUITE_P(, EveryReader,
                         testing::Values(ReaderCase{"ops", "examples/llama_layer.csv", "ops -d l4"},
                                         ReaderCase{"ops", "tests/package/0.1.0/op.json", "ops"},
                                         ReaderCase{"device", "tests/package/0.1.0/device.json", "devices"},
                                         ReaderCase{"calibration", "tests/package/0.1.0/calibration.json",
                                                    "op relu rows=1 cols=1 -d l4 --calibration"},
                                         ReaderCase{"config", "examples/config.json", "model -d l4"},
                                         ReaderCase{"trace", "examples/trace.json", "trace"},
                                         ReaderCase{"counters", "examples/counters.csv", "counters"}));

/// The limits are those in docs/cli.md.
inline void expect_limit(const char* reader, const std::function<std::string(std::size_t)>& file, std::size_t limit,
                         const char* cause) {
  EXPECT_THAT(read_and_write(reader, file(limit)), Not(HasSubstr("error: ")));
  EXPECT_THAT(read_and_write(reader, file(limit + 1)), AllOf(HasSubstr("error: input"), HasSubstr(cause)));
}

TEST(Limits, OfACsvFile) {
  const auto columns = [](std::size_t n) { return "op,rows,cols" + std::string(n - 3, ',') + "\nrelu,1,1\n"; };
  const auto title = [](std::size_t n) { return repeated("title\n", n) + "op,rows,cols\nrelu,1,1\n"; };
  const auto row = [](std::size_t n) { return "op,rows,cols\nrelu,1,1" + std::string(n - 8, ' ') + "\n"; };
  const auto size = [](std::size_t n) { return "op,rows,cols\nrelu,1," + std::to_string(n) + "\n"; };
  expect_limit("ops", columns, 4096, "4096 columns");
  expect_limit("ops", title, 99, "header");
  expect_limit("ops", row, 1 << 20, "1 MiB");
  expect_limit("ops", size, (std::size_t{1} << 53) - 1, "2^53");
}

TEST(Limits, OfNesting) {
  const auto nested = [](std::size_t n) { return std::string(n, '[') + std::string(n, ']'); };
  expect_limit(
      "config", [&](std::size_t n) { return R"({"model_type": "gpt2", "a": )" + nested(n - 1) + "}"; }, 64, "64 deep");
  expect_limit(
      "trace", [&](std::size_t n) { return R"({"traceEvents": [], "a": )" + nested(n) + "}"; }, 64, "64 levels");
}

TEST(Limits, OfAModel) {
  const auto with = [](const char* key) {
    return [=](std::size_t n) {
      nlohmann::json config{{"model_type", "llama"}, {"head_dim", 8}};
      config[key] = n;
      return config.dump();
    };
  };
  expect_limit("config", with("num_hidden_layers"), 4096, "layers");
  expect_limit("config", with("num_attention_heads"), 4096, "heads");
  expect_limit("config", with("head_dim"), 65536, "head_dim");
  expect_limit("config", with("vocab_size"), 1 << 24, "vocab");
}

TEST(LargeLimits, OfJson) {
  const auto config = [](const std::string& value) { return R"({"model_type": "gpt2", "a": )" + value + "}"; };
  expect_limit(
      "config", [&](std::size_t n) { return config("[" + repeated("0,", n - 4) + "0]"); }, 250'000, "250000 values");
  expect_limit(
      "config", [&](std::size_t n) { return config('"' + std::string(n - 15, 'x') + '"'); }, 16 << 20, "16 MiB");
  EXPECT_THAT(read_and_write("config", config('"' + std::string(17 << 20, 'x'))), HasSubstr("longer than 16 MiB"));
  EXPECT_THAT(read_and_write("ops", "{" + std::string(256 << 20, ' ')), HasSubstr("longer than 256 MiB"));

  for (const char* separator : {"\n", ","}) {  // the ops of a list do not count
    const std::string op = R"({"op": "relu", "rows": 1, "cols": 1})";
    const std::string ops = repeated(op + separator, 70'000).append(op);
    std::istringstream list(*separator == ',' ? "[" + ops + "]" : ops);
    EXPECT_EQ(read_ops({list, "list"})->size(), 70'001U);
  }
}

TEST(LargeLimits, OfATraceAndACapture) {
  const auto trace = [](std::size_t n) { return R"({"traceEvents": [], "a":")" + std::string(n - 3, 'x') + "\"}"; };
  EXPECT_THAT(read_and_write("trace", trace((32 << 20) - 3)), Not(HasSubstr("error: ")));
  EXPECT_THAT(read_and_write("trace", trace((32 << 20) + 3)), HasSubstr("larger than 32 MiB"));
  const std::string capture = contents_of(ROOFLINE_SOURCE "/examples/counters.csv");
  const auto logged = [&](std::size_t n) { return repeated("==\n", n) + capture.substr(capture.find("\"ID\"")); };
  expect_limit("counters", logged, 999'999, "header");
}

}  // namespace roofline::test
