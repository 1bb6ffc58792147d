#include "support/shell.hpp"

namespace roofline::test {

using Cli = Shell;

TEST_F(Cli, PlacesOneOpOnSeveralDevices) {
  const Run result = run("roofline op -d h100 gemm m=8 n=4096 k=4096 -d examples/capped_h100.json --format JSON");
  ASSERT_EQ(result.exit_code, 0) << result.err;
  const auto ops = nlohmann::json::parse(result.out)["ops"];
  EXPECT_EQ(ops[0]["device"], "h100-sxm");
  EXPECT_EQ(ops[0]["bound"], "memory");
  EXPECT_EQ(ops[1]["device"], "h100-capped");
  EXPECT_THAT(result.err, HasSubstr("'h100' is ambiguous; using h100-sxm"));
}

TEST_F(Cli, EveryCommandHasEveryFormat) {
  const Record marks{{"table", "---"}, {"json", "\"schema\": 1"}, {"csv", "l4,"}, {"markdown", "| --- |"}};
  for (const std::string command : {"roofline op relu rows=1 cols=1 -d l4 --format ",
                                    "roofline ops - -d l4 < examples/llama_layer.csv --format "}) {
    for (const auto& [format, mark] : marks) EXPECT_THAT(run(command + format).out, HasSubstr(mark));
  }
  EXPECT_EQ(parse_csv(run("roofline devices --format csv").out).size(), 86U);
  EXPECT_THAT(run("roofline devices l4 t4 --price L4=0.5 --format markdown").out, HasSubstr("| 242 |"));
}

TEST_F(Cli, HelpShowsExamplesThatRun) {
  EXPECT_EQ(run("roofline --version").out, "roofline " + std::string(version) + "\n");
  EXPECT_THAT(run("roofline op attention --help").out, HasSubstr("kv_heads"));
  for (const std::string command : {"", "devices", "op", "ops", "model", "trace", "calibrate", "counters"}) {
    const std::string help = run("roofline " + command + " --help").out;
    ASSERT_THAT(help, HasSubstr("Examples:\n  "));
    for (const std::string& line : lines_of(help.substr(help.find("Examples:")))) {
      if (line.starts_with("  ")) {
        EXPECT_EQ(run(line).exit_code, 0) << line;
      }
    }
  }
}

TEST_F(Cli, BadInputExitsWithTwoAndPrintsNoResults) {
  const Record cases{{"roofline", "Usage"},
                     {"roofline place", "place"},
                     {"roofline devices --format xml", "xml"},
                     {"roofline devices 'NVIDIA L40G'", "l40s"},
                     {"roofline op gemm m=1 n=1 k=1", "-d"},
                     {"roofline op gemm m=1 n=1 k=1 dtype=fp8 -d a40", "fp8"},
                     {"roofline ops missing.csv -d l4", "missing.csv"},
                     {R"(printf 'op,m,n,k\ngemm,1,1,1\ngemm,1,x,1\n' | roofline ops - -d l4 --format csv)",
                      "standard input, line 3: n: 'x'"}};
  for (const auto& [command, message] : cases) {
    const Run result = run(command);
    EXPECT_EQ(result.exit_code, 2) << command;
    EXPECT_EQ(result.out, "") << command;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

TEST_F(Cli, AnAssumedNetworkIsPointedOut) {
  const std::string command = "roofline op all_reduce ranks=16 message_bytes=1e9 -d h100-sxm --format csv";
  EXPECT_THAT(run(command).err, HasSubstr("InfiniBand at 400 Gbit/s"));
  const Run given = run(command + " --network roce:100 --gpus-per-node 4");
  EXPECT_EQ(given.err, "");
  // 2 x 3/4 of a quarter of a gigabyte, at 12.5 GB/s.
  EXPECT_DOUBLE_EQ(std::stod(parse_csv(given.out).at(0).at("floor_us")), 30'000);
  EXPECT_THAT(run(command + " --network ethernet").err, HasSubstr("'ethernet'"));
}

TEST_F(Cli, AFailedCalibrationLeavesTheOldFile) {
  run("echo old > mine.json; printf 'op,m,n,k,measured_us\\ngemm,8,4096,4096,61\\n' > times.csv");
  EXPECT_THAT(run("roofline calibrate examples/llama_layer.csv -d l4 -o mine.json").err, HasSubstr("measured_us"));
  EXPECT_EQ(contents_of(folder / "mine.json"), "old\n");
  EXPECT_THAT(run("roofline calibrate times.csv -d l4 -o times.csv").err, HasSubstr("also an input"));
  EXPECT_THAT(run("roofline calibrate times.csv -d l4 -o no/such/file.json").err, HasSubstr("cannot be written"));
}

TEST_F(Cli, WithoutAGpuTheCommandsThatNeedOneExitWithThree) {
  for (const std::string command :
       {"devices auto", "measure -o mine.json", "validate", "validate examples/llama_layer.csv"}) {
    const Run result = run("CUDA_VISIBLE_DEVICES= roofline " + command);
    EXPECT_EQ(result.exit_code, 3) << command;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, testing::ContainsRegex("no NVIDIA driver|no GPU|cannot use a GPU"));
  }
}

TEST_F(Cli, AFullDiskIsAnError) {
  if (!std::filesystem::exists("/dev/full")) GTEST_SKIP() << "no /dev/full";
  EXPECT_THAT(run("roofline devices > /dev/full").err, HasSubstr("could not be written"));
}

TEST_F(Cli, ColourNeedsATerminalAndNoNoColor) {
  if (run("script -qec true /dev/null").exit_code != 0) GTEST_SKIP() << "needs the script of util-linux";
  const std::string on_a_terminal = "TERM=xterm script -qec 'roofline devices l4' /dev/null";
  EXPECT_THAT(run("NO_COLOR= " + on_a_terminal).out, HasSubstr("\x1b["));
  EXPECT_THAT(run("NO_COLOR=1 " + on_a_terminal).out, AllOf(HasSubstr("L4"), Not(HasSubstr("\x1b["))));
  EXPECT_THAT(run("roofline devices l4").out, Not(HasSubstr("\x1b[")));
}

TEST_F(Cli, CsvStreamsInConstantMemory) {
  if (run("ASAN_OPTIONS=help=1 roofline --version").err.find("AddressSanitizer") != std::string::npos)
    GTEST_SKIP() << "AddressSanitizer cannot run under a memory limit";
  // 40 MB of address space, for about 120 MB of output.
  const Run result =
      run("(echo op,m,n,k; yes gemm,8,4096,4096 | head -n 400000) | (ulimit -v 40000; roofline ops - -d l4 --format "
          "csv) | wc -l");
  EXPECT_EQ(std::stoi(result.out), 400'001) << result.err;
}

TEST_F(Cli, AGzippedListReadsLikeAPlainOne) {
  const std::string plain = run("roofline ops examples/llama_layer.csv -d l4").out;
  ASSERT_THAT(plain, HasSubstr("gemm"));
  EXPECT_EQ(run("gzip -c examples/llama_layer.csv | roofline ops - -d l4").out, plain);
}

}  // namespace roofline::test
