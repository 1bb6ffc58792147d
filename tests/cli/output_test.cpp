// Nothing is lost when the output fails, and nothing depends on the locale.

#include <clocale>
#include <csignal>
#include <locale>

#include "fuzz/readers.hpp"
#include "support/shell.hpp"

// For LeakSanitizer: glibc's newlocale never frees its copy of LOCPATH.
// NOLINTNEXTLINE: the name that it looks for
extern "C" const char* __lsan_default_suppressions() { return "leak:argz_add_sep"; }

namespace roofline::test {

class Outputs : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    run("mkdir out; echo old > out/fit.json; echo old > out/page.html; echo op,rows,cols > long.csv; "
        "yes relu,8,8 | head -n 4000 >> long.csv");
  }

  void expect_the_old_files() { EXPECT_EQ(run("ls -A out; cat out/*").out, "fit.json\npage.html\nold\nold\n"); }

  const std::string calibrate =
      "roofline calibrate examples/timings.csv -d mi300x --folds 2 -o out/fit.json --plot out/page.html";
};

TEST_F(Outputs, WhenOneFileFindsNoRoomNoneIsReplaced) {
  const Run result = run("ulimit -f 16; " + calibrate);  // the fit has room, and the page has not
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("page.html: cannot be written: File too large"));
  expect_the_old_files();
}

TEST_F(Outputs, AFullStandardOutputIsAnErrorThatLeavesTheFiles) {
  if (!std::filesystem::exists("/dev/full")) GTEST_SKIP() << "needs /dev/full";
  for (const std::string& command :
       {calibrate, std::string("roofline ops long.csv -d l4 --format csv"), std::string("roofline --help")}) {
    const Run result = run(command + " > /dev/full");
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr("No space left"));
  }
  expect_the_old_files();
}

TEST_F(Outputs, NoneReplacesAnInput) {
  const std::string ops = "roofline ops -d l4 ";
  const std::string fit = "roofline calibrate examples/timings.csv ";
  for (const auto& [command, input] :
       Record{{fit + "-d in.html -o in.html", "capped_h100.json"},
              {"roofline calibrate in.html -d l4 -o ./in.html", "timings.csv"},
              {"roofline devices in.html --plot in.html", "capped_h100.json"},
              {ops + "in.html --plot in.html", "llama_layer.csv"},
              {ops + "- --plot in.html < in.html", "llama_layer.csv"},
              {ops + "in.html --plot link.html", "llama_layer.csv"},
              {"roofline trace examples/trace.json --baseline in.html --plot in.html", "trace.json"},
              {"roofline model in.html -d l4 --plot in.html", "config.json"},
              {"roofline counters in.html --plot in.html", "counters.csv"}}) {
    const Run result = run(("cp examples/" + input).append(" in.html; ln -sf in.html link.html; ").append(command));
    EXPECT_EQ(result.exit_code, 2) << command;
    EXPECT_THAT(result.err, HasSubstr("is also an input")) << command;
    EXPECT_EQ(contents_of(folder / "in.html"), contents_of(folder / "examples" / input)) << command;
  }
}

TEST_F(Outputs, ADanglingLinkIsWrittenThrough) {
  EXPECT_EQ(run("ln -s out/new.svg link.svg; roofline devices l4 --plot link.svg").exit_code, 0);
  EXPECT_TRUE(is_symlink(folder / "link.svg"));
  EXPECT_THAT(contents_of(folder / "out/new.svg"), HasSubstr("<svg"));
}

TEST_F(Outputs, RunningOutOfMemoryNamesTheFile) {
  const std::string limited = "ulimit -v 100000; roofline ";
  if (run(limited + "--version").exit_code != 0) GTEST_SKIP() << "this build needs more address space to start";
  const Run result =
      run("(printf 'op,rows,cols,name\\n'; yes relu,8,8,$(printf %01000d 0) | head -n 200000) | "
          "gzip -1 > huge.csv.gz; " +
          limited + "ops huge.csv.gz -d l4 --plot out/page.html");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("not enough memory for huge.csv.gz"));
  expect_the_old_files();
}

TEST_F(Outputs, APathThatCannotBeWrittenIsRefusedBeforeTheWork) {
  const Run result = run("roofline calibrate absent.csv -o absent/fit.json");
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("absent/fit.json: cannot be written"));
}

TEST_F(Outputs, AClosedPipeIsNoErrorAndThePlotIsStillWritten) {
  for (const std::string plot : {"", "--plot out/page.html"}) {
    const Run result = run("{ roofline ops long.csv -d l4 --format csv " + plot + "; echo $? >&2; } | head -c 4");
    EXPECT_EQ(result.out, "name");
    EXPECT_EQ(result.err, "0\n");
  }
  EXPECT_THAT(contents_of(folder / "out/page.html"), HasSubstr("</html>"));
}

TEST_F(Outputs, CtrlCEndsItAndLeavesTheOldFiles) {
  const Run result =
      run("mkfifo slow; exec 3<> slow; timeout --preserve-status -s INT 0.3 roofline calibrate slow -o out/fit.json");
  EXPECT_EQ(result.exit_code, 128 + SIGINT);
  EXPECT_EQ(result.err, "");
  expect_the_old_files();
}

TEST_F(Outputs, ALinkIsFollowedAndTheModeIsKept) {
  EXPECT_EQ(run("chmod 600 out/page.html; ln -s out/page.html link.html; roofline devices l4 --plot link.html > table;"
                "test -L link.html && stat -c %a out/page.html && tail -n 1 out/page.html")
                .out,
            "600\n</html>\n");
}

TEST_F(Outputs, NumbersDoNotDependOnTheLocale) {
  if (run("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8").exit_code != 0)
    GTEST_SKIP() << "needs localedef and its sources";
  const auto everything = [] {
    std::string text;
    for (const auto& [reader, file] : Record{{"ops", "/examples/timings.csv"},
                                             {"device", "/tests/package/0.1.0/device.json"},
                                             {"calibration", "/tests/package/0.1.0/calibration.json"},
                                             {"config", "/examples/config.json"},
                                             {"trace", "/examples/trace.json"},
                                             {"counters", "/examples/counters.csv"}}) {
      const Report report = *readers.at(reader)(ROOFLINE_SOURCE + file);
      for (const Format format : all<Format>()) text += to_string(report, {format});
      text += to_html(report);
    }
    return text;
  };
  const std::string usual = everything();
  setenv("LOCPATH", folder.c_str(), 1);
  const std::locale before = std::locale::global(std::locale("de_DE.UTF-8"));
  const std::string mark = std::localeconv()->decimal_point;
  const std::string in_german = everything();
  std::locale::global(before);
  unsetenv("LOCPATH");
  EXPECT_EQ(mark, ",");
  EXPECT_TRUE(in_german == usual);
}

}  // namespace roofline::test
