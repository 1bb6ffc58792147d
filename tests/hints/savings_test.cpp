// What a hint promises: its range, its floor, and the host's time beside the kernels'.

#include "support/random_ops.hpp"
#include "support/shell.hpp"

namespace roofline::test {

TEST(Savings, EveryRangeIsAGainAndNoPromiseIsBelowTheFloor) {
  RandomOps random(21, 14);
  int checked = 0;
  for (int i = 0; i < 3'000; ++i) {
    const RandomOps::Case c = random.next();
    const std::vector<ListedOp> list{{c.op, "", 3, c.conditions}, {c.larger, "", 3, c.conditions}};
    for (const Hint& hint : hints(*c.device, list).value()) {
      ++checked;
      Seconds floor;
      for (const ListedOp& each : hint.replacement)
        floor += each.count * place(*c.device, each.op, {.cache = each.conditions.cache})->floor;
      EXPECT_GE(hint.time_after, 0.999 * floor) << hint.change;
      EXPECT_GT(hint.saved_low, Seconds()) << hint.change;
      EXPECT_LT(hint.saved_low, hint.time_saved()) << hint.change;
      EXPECT_GT(hint.saved_high, hint.time_saved()) << hint.change;
    }
  }
  EXPECT_GT(checked, 500);
}

inline Graph eager_chain(const Gemm& first, int small_ops) {
  Graph step;
  const Conditions eager{Timing::eager};
  step.add("product", first, std::vector<Graph::Id>(), eager);
  for (int i = 0; i < small_ops; ++i) step.add("small", Copy{1, 64}, std::vector<Graph::Id>(), eager);
  return step;
}

TEST(Savings, ALongKernelHidesTheDispatchOfThoseAfterIt) {
  const Device& gpu = devices::h100_sxm;
  const Gemm product{16384, 16384, 16384};
  const auto has_capture = [&](const Graph& step) {
    return std::ranges::count(*hints(gpu, step), HintKind::cuda_graph, &Hint::kind) > 0;
  };
  const Seconds alone = predict(gpu, product, {Timing::eager})->time;
  EXPECT_NEAR(in_us(schedule(gpu, eager_chain(product, 50))->time - alone), 50 * in_us(predict(gpu, Copy{1, 64})->time),
              1);
  EXPECT_FALSE(has_capture(eager_chain(product, 50)));

  // Behind a short one, the host alone sets the pace.
  const Seconds dispatch = predict(gpu, Copy{1, 64}, {Timing::eager})->time - predict(gpu, Copy{1, 64})->time;
  EXPECT_NEAR(schedule(gpu, eager_chain({8, 64, 64}, 500))->time / (500 * dispatch), 1, 0.01);
  EXPECT_TRUE(has_capture(eager_chain({8, 64, 64}, 500)));
}

using SavingsInReports = Shell;

TEST_F(SavingsInReports, OnlyAListWithInputsIsOneStepOnTheHost) {
  const auto time_of_second = [&](const std::string& header, const std::string& first, const std::string& second) {
    std::ofstream(folder / "ops.csv") << "name,op,m,n,k,timing" << header << "\nlong,gemm,8192,8192,8192,eager" << first
                                      << "\nshort,gemm,8,64,64,eager" << second << '\n';
    return nlohmann::json::parse(run("roofline ops ops.csv -d h100-sxm --format json").out)["ops"][1]["predicted_us"]
        .get<double>();
  };
  const Gemm op{8, 64, 64};
  EXPECT_NEAR(time_of_second("", "", ""), in_us(predict(devices::h100_sxm, op, {Timing::eager})->time), 1e-6);
  EXPECT_NEAR(time_of_second(",inputs", ",", ",long"), in_us(predict(devices::h100_sxm, op)->time), 1e-6);
}

TEST(Savings, AModelHasOneHintToCompileWithItsWholeSaving) {
  const Transformer model = *find_model("llama-3-8b");
  const Scenario eager{.gpus = 8, .zero = 3};
  Scenario compiled = eager;
  compiled.compile = true;
  std::vector<Hint> fusions = advise(devices::h100_sxm, model, eager)->hints;
  std::erase_if(fusions, [](const Hint& hint) { return hint.kind != HintKind::fuse; });
  ASSERT_EQ(fusions.size(), 1U);
  EXPECT_DOUBLE_EQ(in_us(fusions[0].time_after), in_us(plan(devices::h100_sxm, model, compiled)->time));
  EXPECT_THAT(plan(devices::h100_sxm, model, compiled)->ops,
              testing::Contains(testing::Field(&PlannedOp::listed,
                                               testing::Field(&ListedOp::name, "attention residual + MLP norm"))));
}

}  // namespace roofline::test
