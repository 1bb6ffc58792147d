#pragma once

#include <sys/wait.h>

#include "support.hpp"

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

  std::filesystem::path folder;
};

}  // namespace roofline::test
