// The program of scripts/check_gpu.sh, and the list that its sweep writes.

#include <unistd.h>

#include "gpu/counted_list.hpp"
#include "scripted.hpp"

namespace roofline::test {

class CheckProgram : public Scripted {
 protected:
  void SetUp() override {
    Scripted::SetUp();
    std::filesystem::copy(ROOFLINE_CHECK_PROGRAM, folder / "check");
  }

  /// Runs the program's script with a stand-in for the GPU tests, of which each is a shell command.
  Run run_with_tests(const std::string& arguments) {
    create_directory(folder / "unpacked");
    std::ofstream(folder / "unpacked/roofline_gpu_tests") << R"(#!/bin/sh
      case $1 in
        --gtest_list_tests) printf '  StepCrashes\n  StepHangs\n  StepPasses\n  StepSkips\n' ;;
        *Crashes) kill -s SEGV $$ ;;
        *Hangs) sleep 600 ;;
        *Passes) echo 7 >"$ROOFLINE_GPU_RESULTS/counters.json" ;;
        *Skips) echo '[  SKIPPED ] 1 test' ;;
      esac)";
    return run("chmod +x unpacked/*; ROOFLINE_UNPACKED=$PWD/unpacked bash '" ROOFLINE_SOURCE
               "/tests/gpu/check/run.sh' " +
               arguments);
  }

  std::string archived(const std::string& file) { return run("tar xzOf *.tar.gz --wildcards '*/" + file + "'").out; }
};

TEST_F(CheckProgram, ExitsWithThreeWithoutAGpuAndLeavesNothing) {
  if (access("/dev/nvidiactl", F_OK) == 0) GTEST_SKIP() << "this machine has a GPU";
  const Run result = run("mkdir tmp; TMPDIR=$PWD/tmp LD_LIBRARY_PATH= ./check -o results");
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(result.err, HasSubstr("driver"));
  EXPECT_FALSE(exists(folder / "results"));
  EXPECT_TRUE(is_empty(folder / "tmp"));
}

TEST_F(CheckProgram, FindsTheLibrariesBesidePyTorchAndArchivesTheResults) {
  if (run("command -v python3").exit_code != 0) GTEST_SKIP() << "needs Python";
  const Run result = run(R"(mkdir -p driver site/nvidia/cu/lib
    ln -s "$LD_LIBRARY_PATH"/libcuda.so.1 "$LD_LIBRARY_PATH"/libnvidia-ml.so.1 driver
    ln -s "$LD_LIBRARY_PATH"/libcupti.so.* "$LD_LIBRARY_PATH"/libcublasLt.so.* site/nvidia/cu/lib
    LD_LIBRARY_PATH=$PWD/driver PYTHONPATH=$PWD/site ./check measure)");
  EXPECT_EQ(result.exit_code, 0) << result.out << archived("measure-and-monitor.log");
  EXPECT_THAT(archived("machine.txt"), HasSubstr("Scripted GPU"));
  EXPECT_THAT(archived("monitor.csv"), HasSubstr("250.5"));  // the scripted power
  const auto device = nlohmann::json::parse(archived("measured-device.json"));
  EXPECT_NEAR(device["devices"][0]["peak_tflops"]["bf16"], fake::matmul_flops_per_s / 1e12, 1e-6);
}

TEST_F(CheckProgram, GoesOnAfterACrash) {
  EXPECT_EQ(run_with_tests("Crashes Passes Skips").exit_code, 1);
  using testing::MatchesRegex;
  EXPECT_THAT(lines_of(archived("summary.txt")),
              ElementsAre(MatchesRegex("FAILED .*StepCrashes"), MatchesRegex("passed .*StepPasses"),
                          MatchesRegex("skipped .*StepSkips")));
  EXPECT_EQ(archived("counters.json"), "7\n");
}

TEST_F(CheckProgram, EndsAtItsDeadlineAndNamesWhatDidNotRun) {
  EXPECT_EQ(run_with_tests("-t 2 Hangs Passes").exit_code, 1);
  EXPECT_THAT(lines_of(archived("summary.txt")), AllOf(testing::SizeIs(2), Each(testing::StartsWith("out of time"))));
}

TEST_F(CheckProgram, RefusesBadArguments) {
  for (const auto& [arguments, cause] :
       {std::pair{"-t soon", "'soon' is not a number"}, {"Absent", "words in its name: Absent"}, {"-o check", "-o"}}) {
    const Run result = run_with_tests(arguments);
    EXPECT_EQ(result.exit_code, 2) << arguments;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
}

using CountedList = Scripted;

TEST_F(CountedList, IsAnOpListWithTheCounts) {
  script.counters = {{"dram__bytes.sum", 4000},
                     {"dram__bytes_write.sum", 1000},
                     {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", 25},
                     {"sm__cycles_elapsed.avg.per_second", 1.5e9}};
  const Validation v = validate_ops({{.op = Gemm{2, 4, 8}}}, options)->at(0);
  const std::string list = std::string(counted_list_header) + "\n" + counted_list_row(v, 5) + "\n";
  using testing::Pair;
  EXPECT_THAT(parse_csv(list).at(0),
              testing::IsSupersetOf({Pair("op", "gemm"), Pair("n", "4"), Pair("dtype", "bf16"), Pair("record", "5"),
                                     Pair("measured_us", "10"), Pair("counted_dram_bytes", "4000"),
                                     Pair("counted_dram_write_bytes", "1000"), Pair("dram_busy", "0.25"),
                                     Pair("clock_mhz", "1500")}));
  std::ofstream(folder / "counted.csv") << list;
  EXPECT_EQ(read_ops(folder / "counted.csv")->at(0).op, Op(Gemm{2, 4, 8}));
}

TEST_F(CountedList, HasTheColumnsOfThePublishedOne) {
  const std::filesystem::path published = shared("measurements/counters/counted.csv");
  if (!exists(published)) GTEST_SKIP() << "no reference data in " << shared("");
  std::string ours(counted_list_header);
  ours.erase(ours.find("kv_heads,causal,"), std::size("kv_heads,causal"));
  EXPECT_THAT(contents_of(published), testing::StartsWith(ours));
}

}  // namespace roofline::test
