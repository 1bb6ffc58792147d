// The figures of docs/accuracy.md on counted traffic and verdicts.

#include "accuracy/counted_rows.hpp"
#include "accuracy/published.hpp"

namespace roofline::test {

class PublishedCounters : public Shell {
 protected:
  void SetUp() override {
#ifndef NDEBUG
    GTEST_SKIP() << "takes too long without optimisation";
#endif
    if (!exists(counters / "counted.csv")) GTEST_SKIP() << "no reference data in " << shared("");
    Shell::SetUp();
  }

  std::filesystem::path counters = absolute(shared("measurements/counters"));
};

/// The data's own script, which is given so large a step that it tries next to no verdicts.
TEST_F(PublishedCounters, TrafficAndLimitersAreThoseOfTheScript) {
  const Run scored = run("cd '" + counters.string() + "' && python3 -B score.py roofline counted.csv 10000");
  ASSERT_EQ(scored.exit_code, 0) << scored.err;
  const std::vector<double> page = published("Counted").at("Mean of the groups");
  const auto figure = [&](const std::string& key) {
    return std::stod(scored.out.substr(scored.out.rfind(key + "=") + key.size() + 1));
  };
  EXPECT_NEAR(figure("dram_error"), page.at(1), error_margin);
  EXPECT_NEAR(figure("l2_error"), page.at(2), error_margin);
  EXPECT_NEAR(figure("l1_error"), page.at(3), error_margin);
  EXPECT_NEAR(figure("limiter_agrees"), page.at(4), error_margin);

  // The script's lines for the groups are in the page's order, with whole percentages.
  const std::vector<std::string> lines = lines_of(scored.out);
  std::size_t line = 0;
  for (const char* group : {"GEMM", "add of a bias", "relu", "dropout", "softmax", "convolutions of real models",
                            "synthetic convolutions", "all others"}) {
    const std::vector<double> figures = published("Counted").at(group);
    ++line;
    const auto column = [&](std::size_t index) { return std::stod(lines.at(line).substr(22 + 17 * index)); };
    for (std::size_t i = 1; i < figures.size(); ++i) EXPECT_NEAR(column(i < 4 ? i - 1 : i), figures[i], 1) << group;
  }
}

/// The percentage of each verdict, as the mean over the script's groups.
inline Per<Verdict, double> verdict_shares(const std::vector<Record>& rows, double scale, Bytes least) {
  const auto kind = [](const Record& row) { return row.at("source") + row.at("op"); };
  std::map<std::string, int> sizes;
  for (const Record& row : rows) ++sizes[kind(row)];
  std::map<std::string, std::vector<Verdict>> groups;
  for (const Record& row : rows) {
    if (Bytes(bytes_of(op_of(row, 1)->op)) >= least)
      groups[sizes[kind(row)] >= 30 ? kind(row) : "other"].push_back(compared(row, scale)->verdict);
  }
  Per<Verdict, double> shares;
  for (const auto& [name, verdicts] : groups) {
    for (const Verdict verdict : verdicts)
      shares[verdict] += 100.0 / static_cast<double>(verdicts.size() * groups.size());
  }
  return shares;
}

TEST_F(PublishedCounters, VerdictsAreThoseOfThePage) {
  const std::vector<Record> rows = parse_csv(contents_of(counters / "counted.csv"));
  const FiguresByRow page = published("The op is described");
  for (const auto& [name, scale] :
       {std::pair{"as it ran", 1.0}, {"with twice its size", 2.0}, {"with half its size", 0.5}}) {
    const Per<Verdict, double> of_all = verdict_shares(rows, scale, Bytes());
    const Per<Verdict, double> of_large = verdict_shares(rows, scale, Bytes(1e6));
    const std::vector found{of_all[Verdict::agrees], of_all[Verdict::disagrees], of_large[Verdict::agrees],
                            of_large[Verdict::disagrees]};
    EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(error_margin), page.at(name))) << name;
  }
}

}  // namespace roofline::test
