#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <roofline/version.hpp>
#include <sstream>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "cli/subcommands.hpp"

namespace roofline::cli {
namespace {

constexpr int exit_failed_check = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_no_gpu = 3;

Style style_of_standard_output() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  const bool terminal = isatty(STDOUT_FILENO) == 1;
  return {.colour = terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb", .terminal = terminal};
}

int complain(std::string_view message, int exit_code) {
  std::cerr << "roofline: error: " << detail::printable_message(message) << '\n';
  return exit_code;
}

/// The arguments from last to first, as CLI11 takes them, with the flags' names in our spelling.
std::vector<std::string> words_to_parse(int argc, char** argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  for (std::string& word : words) {
    if (word == "--") break;
    const std::size_t name_end = word.find('=');
    if (word.starts_with("--")) word.replace(0, name_end, detail::spelt_with_ise(word.substr(0, name_end)));
  }
  std::ranges::reverse(words);
  return words;
}

int run(int argc, char** argv) {
  Arguments arguments;
  arguments.style = style_of_standard_output();
  CLI::App app("Is an op bound by compute or by memory on that GPU, and how long will it take?", "roofline");
  app.set_version_flag("--version", fmt::format("roofline {}", version));
  app.require_subcommand(0, 1);
  add_subcommands(app, arguments);
  app.footer(R"(Examples:
  roofline devices h100-sxm a100-sxm-80gb
  roofline op gemm m=8 n=4096 k=4096 -d h100-sxm
  roofline ops examples/llama_layer.csv -d l40s
  roofline model llama-3-8b -d h100-sxm --phase decode

Exit codes: 0 done, 1 a check failed, 2 bad input or usage, 3 no GPU or driver.)");

  try {
    app.parse(words_to_parse(argc, argv));
  } catch (const CLI::Success& help_or_version) {
    std::ostringstream text;
    app.exit(help_or_version, text);
    print(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    return complain(fmt::format("{}; see --help", error.what()), exit_bad_input);
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return exit_bad_input;
}

}  // namespace
}  // namespace roofline::cli

int main(int argc, char** argv) {
  using namespace roofline;
  std::ios::sync_with_stdio(false);
  cli::turn_write_signals_into_errors();
  try {
    return cli::run(argc, argv);
  } catch (const cli::FailedCheck& check) {
    return cli::complain(check.what(), cli::exit_failed_check);
  } catch (const detail::Failure& failure) {
    return cli::complain(failure.what(), failure.code() == ErrorCode::no_gpu ? cli::exit_no_gpu : cli::exit_bad_input);
  } catch (const std::bad_alloc&) {
    return cli::complain("there is not enough memory", cli::exit_bad_input);
  } catch (const std::exception& error) {
    return cli::complain(error.what(), cli::exit_bad_input);
  }
}
