#include "support/shell.hpp"

namespace roofline::test {

struct DocBlock {
  std::string language;
  std::string code{};
  std::optional<std::string> output{};  ///< the `text` block that follows it directly
};

inline std::vector<DocBlock> blocks_of_page(const std::filesystem::path& page) {
  std::vector<DocBlock> blocks;
  std::string* open = nullptr;
  bool follows_a_block = false;
  for (const std::string& line : lines_of(contents_of(page))) {
    if (line.starts_with("```")) {
      const bool is_output = follows_a_block && line == "```text";
      open = open != nullptr ? nullptr
             : is_output     ? &blocks.back().output.emplace()
                             : &blocks.emplace_back(DocBlock{line.substr(3)}).code;
      follows_a_block = true;
    } else if (open != nullptr) {
      *open += line + "\n";
    } else if (!line.empty()) {
      follows_a_block = false;
    }
  }
  return blocks;
}

/// The fenced blocks of one language in the README and the manual.
inline std::vector<DocBlock> doc_blocks(const std::string& language) {
  std::vector<std::filesystem::path> pages{ROOFLINE_SOURCE "/README.md"};
  for (const auto& page : std::filesystem::directory_iterator(ROOFLINE_SOURCE "/docs")) {
    if (page.path().extension() == ".md") pages.push_back(page);
  }
  std::vector<DocBlock> blocks;
  for (const auto& page : pages) {
    std::ranges::copy_if(blocks_of_page(page), std::back_inserter(blocks),
                         [&](const DocBlock& block) { return block.language == language; });
  }
  EXPECT_THAT(blocks, Not(IsEmpty()));
  return blocks;
}

class Docs : public Shell {
 protected:
  /// Returns whether the manual shows an output.
  static bool expect_as_shown(const Run& result, const DocBlock& block) {
    EXPECT_EQ(result.exit_code, 0) << block.code << result.err;
    if (!block.output) return false;
    EXPECT_EQ(result.out, *block.output) << block.code << "now prints:\n" << result.out;
    return true;
  }
};

TEST_F(Docs, CommandsRunAndPrintWhatIsShown) {
  int outputs = 0;
  for (const DocBlock& block : doc_blocks("sh")) {
    if (block.code.starts_with("scripts/")) continue;  // they build and run these tests
    if (expect_as_shown(run("set -e\n" + block.code), block)) ++outputs;
  }
  EXPECT_GE(outputs, 4);
}

TEST_F(Docs, CommandsForAGpuGetAsFarAsLookingForOne) {
  for (const DocBlock& block : doc_blocks("console")) {
    for (const std::string& line : lines_of(block.code)) {
      if (!line.starts_with("roofline ")) continue;  // the GPU tests themselves
      EXPECT_EQ(run("CUDA_VISIBLE_DEVICES=-1 " + line).exit_code, 3) << line;
    }
  }
}

TEST_F(Docs, DeviceFilesLoad) {
  for (const DocBlock& block : doc_blocks("json")) {
    std::ofstream(folder / "device.json") << block.code;
    EXPECT_EQ(run("roofline op gemm m=1 n=1 k=1 -d device.json").err, "") << block.code;
  }
}

TEST_F(Docs, ProgramsCompileAndRun) {
  for (const DocBlock& block : doc_blocks("cpp")) {
    std::ofstream(folder / "program.cpp")
        << block.code << (block.code.find("main(") == std::string::npos ? "int main() {}" : "");
    const Run result = run("'" ROOFLINE_COMPILER "' -std=c++20 -I'" ROOFLINE_SOURCE
                           "/include' -DROOFLINE_COMPILED program.cpp '" ROOFLINE_COMPILED_LIBRARY "' && ./a.out");
    expect_as_shown(result, block);
  }
}

}  // namespace roofline::test
