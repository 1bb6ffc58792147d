#include <regex>
#include <roofline/counters.hpp>

#include "support/shell.hpp"

namespace roofline::test {

inline const std::string awkward_name = R"(</script><b a="1">&'中文<!--)";

/// The numbers of the first match's groups.
inline std::vector<double> numbers_in(const std::string& text, const std::string& pattern) {
  std::smatch match;
  EXPECT_TRUE(std::regex_search(text, match, std::regex(pattern))) << pattern;
  std::vector<double> numbers;
  for (std::size_t i = 1; i < match.size(); ++i) numbers.push_back(std::stod(match[i]));
  return numbers;
}

/// The x, y and radius of the circle that ends an op's group.
inline std::vector<double> mark_in(const std::string& svg, int op) {
  const std::size_t start = svg.find("<g data-op=\"" + std::to_string(op) + "\"");
  const std::size_t end = svg.find("</g>", start);
  return numbers_in(svg.substr(svg.rfind("<circle", end), 80), R"re(cx="([\d.]+)" cy="([\d.]+)" r="([\d.]+)")re");
}

inline double tick_in(const std::string& svg, const char* axis, const char* number) {
  const std::vector<double> at =
      numbers_in(svg, std::string(R"re(data-x="([-\d.]+)" data-y="([-\d.]+)" data-moves=")re") + axis +
                          R"("><text [^>]*>)" + number + "<");
  return at.at(axis[0] == 'x' ? 0 : 1);
}

TEST(Svg, APointLiesWhereTheAxesSayAndItsAreaIsItsShare) {
  // 100 FLOP/B at 10 TFLOP/s, and a quarter of its time at 10 FLOP/B and 1 TFLOP/s.
  const std::vector<OpRow> rows{{.op = Custom{1e10, 1e8}, .conditions = {.measured = ms(1)}},
                                {.op = Custom{2.5e8, 2.5e7}, .conditions = {.measured = us(250)}},
                                {.op = Custom{1e10, 1e7}, .conditions = {.measured = ms(3)}}};
  const std::string svg = to_svg(*report_ops(rows, {.devices = {devices::h100_sxm}}));
  EXPECT_THAT(mark_in(svg, 0), ElementsAre(tick_in(svg, "x", "100"), tick_in(svg, "y", "10"),
                                           testing::DoubleNear(2 * mark_in(svg, 1)[2], 0.15)));
  EXPECT_THAT(mark_in(svg, 1), ElementsAre(tick_in(svg, "x", "10"), tick_in(svg, "y", "1"), testing::_));
  EXPECT_NEAR(tick_in(svg, "x", "1000") - tick_in(svg, "x", "100"), tick_in(svg, "x", "100") - tick_in(svg, "x", "10"),
              0.2);
  for (const char* words : {"FLOP/byte", "TFLOP/s", "bf16 tensor: 989 TFLOP/s", "DRAM 3.35 TB/s", "L2 ~", "L1 ",
                            "ridge 295", "memory-bound", "compute-bound", ">predicted<"}) {
    EXPECT_THAT(svg, HasSubstr(words));
  }
  EXPECT_THAT(svg, Not(HasSubstr("fp8")));
}

TEST(Svg, WhatCannotBeDrawnIsSaidAndNothingIsNan) {
  const std::string svg = to_svg(*report_ops({{.op = Copy{8, 8}},
                                              {.op = Gemm{.m = 0, .n = 4, .k = 4, .dtype = DType::fp16}},
                                              {.op = Custom{1e30, 1e-30, false, DType::fp16}}},
                                             {.devices = {devices::t4, devices::ascend_910b}}));
  EXPECT_THAT(svg, HasSubstr("not drawn: 4"));
  for (const std::string& text :
       {svg, to_svg({}), to_html({}), to_svg(report_counters({{{0, "k", {{"dram__bytes.sum", 8}}}}}))}) {
    EXPECT_FALSE(std::regex_search(text.substr(0, 20'000), std::regex("[\" -](nan|inf)[\" ]")));
  }
}

class Plots : public Shell {
 protected:
  /// What tests/chart/check_page.js saw in the page; null, after a skip, without a browser.
  nlohmann::json in_browser(const Report& report) {
    if (run("command -v chromium").exit_code != 0) return nullptr;
    std::string page = to_html(report);
    page.insert(page.rfind("</body>"),
                "<script>" + contents_of(ROOFLINE_SOURCE "/tests/chart/check_page.js") + "</script>");
    std::ofstream(folder / "page.html") << page;
    const Run browser =
        run("chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking "
            "--user-data-dir=profile --enable-logging=stderr --window-size=1100,900 --dump-dom page.html");
    EXPECT_THAT(browser.err, Not(HasSubstr(":CONSOLE")));
    const std::size_t start = browser.out.find("<body>SEEN ");
    if (start == std::string::npos) throw std::runtime_error("the script did not finish: " + browser.err);
    std::string seen;
    for (std::size_t i = start + 11; browser.out.at(i) != ' '; ++i) {
      seen += browser.out[i] == '%' ? static_cast<char>(std::stoi(browser.out.substr(i + 1, 2), nullptr, 16))
                                    : browser.out[i];
      i += browser.out[i] == '%' ? 2U : 0U;
    }
    return nlohmann::json::parse(seen);
  }
};

TEST_F(Plots, ThePageHoversZoomsSortsAndFilters) {
  const std::vector<OpRow> rows{{.op = Gemm{8, 4096, 4096}, .name = awkward_name},
                                {.op = Gemm{8192, 8192, 8192}, .name = "big"},
                                {.op = Softmax{8192, 8192}, .name = "soft"}};
  const nlohmann::json seen = in_browser(*report_ops(rows, {.devices = {devices::h100_sxm}}));
  if (seen.is_null()) GTEST_SKIP() << "needs chromium";
  using List = std::vector<std::string>;
  EXPECT_EQ(seen["firstRows"], (List{"big", "soft", awkward_name}));
  EXPECT_THAT(seen["labels"].get<List>(), testing::Contains(awkward_name));
  EXPECT_THAT(seen["tip"].get<std::string>(),
              AllOf(HasSubstr(awkward_name), HasSubstr("m=8 n=4096"), HasSubstr("bound: memory")));
  EXPECT_EQ(seen["clickedRow"], awkward_name);
  EXPECT_NEAR(seen["zoom"], 2, 0.05);
  EXPECT_NEAR(seen["markGrowth"], 1, 0.05);
  EXPECT_EQ(seen["ascending"], (List{awkward_name, "big", "soft"}));
  EXPECT_EQ(seen["descending"], (List{"soft", "big", awkward_name}));
  EXPECT_EQ(seen["rowAfterArrow"], "big");
  EXPECT_EQ(seen["chosenMarks"], 1);
  EXPECT_EQ(seen["found"], (List{awkward_name}));
  EXPECT_EQ(seen["foundMarks"], 1);
  EXPECT_EQ(seen["computeBound"], (List{"big"}));
  EXPECT_THAT(seen["collisions"], IsEmpty());
}

TEST_F(Plots, TenThousandOpsGetAFewLabelsAndAPageOfRows) {
  std::vector<OpRow> rows;
  rows.reserve(10'000);
  for (std::int64_t i = 0; i < 10'000; ++i) {
    rows.push_back({.op = Gemm{64 + i * 7919 % 4000, 512 + 64 * (i % 50), 1024},
                    .name = "WIDE layer " + std::to_string(i),
                    .count = i % 1000 < 2 ? 900.0 : 1.0});
  }
  const nlohmann::json seen = in_browser(*report_ops(rows, {.devices = {devices::h100_sxm}}));
  if (seen.is_null()) GTEST_SKIP() << "needs chromium";
  EXPECT_GT(seen["marks"], 9000);
  EXPECT_EQ(seen["rows"], 100);
  EXPECT_EQ(seen["clickedRow"], "WIDE layer 0");
  EXPECT_THAT(seen["labels"].get<std::vector<std::string>>(),
              testing::Contains(seen["firstRows"][0].get<std::string>()));
  EXPECT_LT(seen["labels"].size(), 45U);
  EXPECT_THAT(seen["collisions"], IsEmpty());
}

TEST_F(Plots, NamesStayTextInAnSvgFile) {
  const std::string svg = to_svg(
      *report_ops({{.op = Gemm{8, 8, 8}, .name = awkward_name + "\x1b\xEF\xBF\xBF\xFF"}}, {.devices = {devices::l4}}));
  EXPECT_THAT(svg, HasSubstr("&lt;/script&gt;&lt;b a=&quot;1&quot;&gt;&amp;&#39;中文&lt;!--"));
  if (run("command -v xmllint").exit_code != 0) GTEST_SKIP() << "needs xmllint";
  std::ofstream(folder / "chart.svg") << svg;
  EXPECT_EQ(run("xmllint --noout chart.svg").err, "");
}

TEST_F(Plots, EveryCommandDrawsBesideItsUsualOutput) {
  const Record cases{{"devices h100-sxm l40s", "Roofs on h100-sxm, l40s"},
                     {"op gemm m=8 n=4096 k=4096 -d l4", "What to change"},
                     {"ops examples/llama_layer.csv -d l4 --format csv", "gate and up"},
                     {"model gpt2 -d l4", "Memory of each l4"},
                     {"model gpt2 -d h100-sxm --gpus 2 --search", "The fastest layout"},
                     {"trace examples/trace.json", "use fused attention"},
                     {"counters examples/counters.csv -d h100-sxm", "Counters of"},
                     {"calibrate examples/timings.csv -d mi300x -o fit.json", "held-out"}};
  for (const auto& [command, words] : cases) {
    const Run plotted = run("roofline " + command + " --plot page.html");
    EXPECT_EQ(plotted.exit_code, 0) << plotted.err;
    EXPECT_EQ(plotted.out, run("roofline " + command).out) << command;
    const std::string page = contents_of(folder / "page.html");
    EXPECT_THAT(page, HasSubstr(words));
    EXPECT_LT(page.find("id=\"verdict\""), page.find("<svg"));
    EXPECT_THAT(page, AllOf(Not(HasSubstr("src=")), Not(HasSubstr("href="))));
  }
  const Run refused = run("roofline devices l4 --plot chart.png");
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr(".svg or .html"));
}

TEST_F(Plots, TheReadmesChartIsWhatItsCommandDraws) {
  const std::string command = "roofline model llama-3-8b -d h100-sxm --gpus 8 --zero 3 --plot ";
  EXPECT_THAT(contents_of(ROOFLINE_SOURCE "/README.md"), HasSubstr(command));
  run(command + "chart.svg");
  EXPECT_TRUE(contents_of(folder / "chart.svg") == contents_of(ROOFLINE_SOURCE "/docs/chart.svg"))
      << "run it with docs/chart.svg";
}

}  // namespace roofline::test
