#pragma once

#include <sys/wait.h>

#include "support/support.hpp"

namespace roofline::test {

/// Runs shell commands in a scratch folder that has `examples`, with `roofline` on the path.
class Shell : public testing::Test {
 protected:
  struct Run {
    int exit_code;
    std::string out;
    std::string err;
  };

  void SetUp() override {
    std::string pattern = testing::TempDir() + "roofline-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
    std::filesystem::copy(ROOFLINE_SOURCE "/examples", folder / "examples");
  }

  void TearDown() override { std::filesystem::remove_all(folder); }

  Run run(const std::string& command) {
    std::ofstream(folder / "script") << "PATH=" << std::filesystem::path(ROOFLINE_CLI).parent_path() << ":$PATH\n"
                                     << command;
    const int status = std::system(("cd '" + folder.string() + "' && sh script </dev/null >stdout 2>stderr").c_str());
    return {WEXITSTATUS(status), contents_of(folder / "stdout"), contents_of(folder / "stderr")};
  }

  /// Runs this command's cases of the reference data. Each gives arguments, a path into the JSON, and its value.
  void expect_known_answers(const std::string& command, const char* cases = "cases") {
    if (!exists(shared(cases))) GTEST_SKIP() << "no reference data in " << shared("");
    int count = 0;
    for (Record row : parse_csv(contents_of(shared(cases) / "expected.csv"))) {
      if (!row["arguments"].starts_with(command + " ")) continue;
      const Run result = run("cd '" + shared(cases).string() + "' && roofline " + row["arguments"] + " --format json");
      std::ranges::replace(row["key"], '.', '/');
      const auto found = nlohmann::json::parse(result.out).at(nlohmann::json::json_pointer("/" + row["key"]));
      const auto right = nlohmann::json::parse(row["right"], nullptr, false);
      if (row["right"].starts_with("not ")) {
        EXPECT_NE(found, row["right"].substr(4)) << row["arguments"];
      } else if (row["key"].ends_with("tflops")) {  // as a datasheet rounds it
        EXPECT_NEAR(found, right, 0.5) << row["arguments"];
      } else {
        EXPECT_EQ(found, right.is_discarded() ? nlohmann::json(row["right"]) : right) << row["arguments"];
      }
      ++count;
    }
    EXPECT_GT(count, 0);
  }

  std::filesystem::path folder;
};

}  // namespace roofline::test
