#include "shell.hpp"

namespace roofline::test {

/// The fenced blocks of one language in the README and the manual.
inline std::vector<std::string> doc_blocks(const std::string& language) {
  std::vector<std::filesystem::path> pages{ROOFLINE_SOURCE "/README.md"};
  for (const auto& page : std::filesystem::directory_iterator(ROOFLINE_SOURCE "/docs")) {
    if (page.path().extension() == ".md") pages.push_back(page);
  }
  std::vector<std::string> blocks;
  for (const auto& page : pages) {
    bool inside = false;
    for (const std::string& line : lines_of(contents_of(page))) {
      if (line.starts_with("```")) {
        inside = line.substr(3) == language;
        if (inside) blocks.emplace_back();
      } else if (inside) {
        blocks.back() += line + "\n";
      }
    }
  }
  EXPECT_THAT(blocks, Not(IsEmpty()));
  return blocks;
}

using Docs = Shell;

TEST_F(Docs, CommandsRun) {
  for (const std::string& block : doc_blocks("sh")) {
    if (block.starts_with("scripts/")) continue;  // they build and run these tests
    const Run result = run("set -e\n" + block);
    EXPECT_EQ(result.exit_code, 0) << block << result.err;
  }
}

TEST_F(Docs, CommandsForAGpuGetAsFarAsLookingForOne) {
  for (const std::string& block : doc_blocks("console")) {
    for (const std::string& line : lines_of(block)) {
      if (!line.starts_with("roofline ")) continue;  // the GPU tests themselves
      EXPECT_EQ(run("CUDA_VISIBLE_DEVICES=-1 " + line).exit_code, 3) << line;
    }
  }
}

TEST_F(Docs, DeviceFilesLoad) {
  for (const std::string& block : doc_blocks("json")) {
    std::ofstream(folder / "device.json") << block;
    EXPECT_EQ(run("roofline op gemm m=1 n=1 k=1 -d device.json").err, "") << block;
  }
}

TEST_F(Docs, ProgramsCompileAndRun) {
  for (const std::string& block : doc_blocks("cpp")) {
    std::ofstream(folder / "program.cpp") << block << (block.find("main(") == std::string::npos ? "int main() {}" : "");
    const Run result = run("'" ROOFLINE_COMPILER "' -std=c++20 -I'" ROOFLINE_SOURCE "/include' program.cpp && ./a.out");
    EXPECT_EQ(result.exit_code, 0) << block << result.err;
  }
}

}  // namespace roofline::test
