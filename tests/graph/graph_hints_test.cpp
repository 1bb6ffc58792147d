#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline std::vector<Hint> fusions_in(const Graph& graph) {
  std::vector<Hint> found = *hints(devices::h100_sxm, graph);
  std::erase_if(found,
                [](const Hint& hint) { return hint.kind != HintKind::fuse && hint.kind != HintKind::fuse_epilogue; });
  return found;
}

TEST(GraphHints, IndependentGatesAreNotFused) {
  Graph g;
  std::vector<Op> list;
  for (const Op& gate :
       {Op(Sigmoid{8192, 4096}), Op(Sigmoid{8192, 4096}), Op(Tanh{8192, 4096}), Op(Sigmoid{8192, 4096})})
    g.add("gate", list.emplace_back(gate), {g.input("x", Bytes(2 * 8192 * 4096))});
  EXPECT_THAT(fusions_in(g), IsEmpty());
  EXPECT_THAT(*hints(devices::h100_sxm, list), IsEmpty());
}

TEST(GraphHints, SiluIsNeverPutIntoTheProductThatDoesNotFeedIt) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(2 * 8192 * 1024));
  const Graph::Id gate = g.add("gate", Gemm{8192, 4096, 1024}, {x});
  const Graph::Id up = g.add("up", Gemm{8192, 4096, 1024}, {x});
  g.add("mul", Mul{8192, 4096}, {g.add("silu", Silu{8192, 4096}, {gate}), up});
  const std::vector<Hint> found = fusions_in(g);
  ASSERT_THAT(found, Not(IsEmpty()));
  EXPECT_THAT(found[0].ops, testing::Contains(3));
  for (const Hint& hint : found) EXPECT_THAT(hint.ops, Not(ElementsAre(1, 2)));
}

TEST(GraphHints, ATensorWithAnotherReaderIsStillWritten) {
  constexpr double tensor = 2.0 * 8192 * 4096;
  for (const bool is_read_again : {false, true}) {
    Graph g;
    const Graph::Id sum = g.add("add", Add{8192, 4096}, {g.input("x", Bytes(tensor)), g.input("y", Bytes(tensor))});
    g.add("norm", RmsNorm{8192, 4096}, {sum});
    if (is_read_again) g.add("later", Gemm{8192, 4096, 4096}, {sum});
    const std::vector<Hint> found = fusions_in(g);
    ASSERT_EQ(found.size(), 1U);
    EXPECT_NEAR(bytes_of(found[0].replacement[0].op) / tensor, is_read_again ? 4 : 3, 0.001);
    EXPECT_EQ(all_flops(found[0].replacement[0].op), all_flops(Add{8192, 4096}) + all_flops(RmsNorm{8192, 4096}));
  }
}

TEST(GraphHints, AnEpilogueKeepsItsWorkAndWritesWhatBackwardNeeds) {
  Graph g;
  g.add("gelu", Gelu{16384, 3072}, {g.add("up", Gemm{16384, 3072, 768}, {g.input("x", Bytes(2 * 16384 * 768))})});
  const Hint inference = fusions_in(g).at(0);
  const Hint training = fusions_in(*with_backward(g)).at(0);
  ASSERT_THAT(training.ops, ElementsAre(0, 1));
  EXPECT_EQ(all_flops(inference.replacement.at(1).op), all_flops(Gelu{16384, 3072}));
  EXPECT_GT(in_us(inference.time_after), predicted_us(devices::h100_sxm, Gemm{16384, 3072, 768}));
  EXPECT_EQ(bytes_of(training.replacement.at(1).op) - bytes_of(inference.replacement.at(1).op), 2 * 16384 * 3072);
}

TEST(GraphHints, EachHintGivesThePromisedTimeAndMemoryInBothPasses) {
  const Graph step = *with_backward(llama_forward(1, 2048, false));
  const Seconds before = schedule(devices::h100_sxm, step)->time;
  const std::vector<Hint> found = *hints(devices::h100_sxm, step);
  std::map<Graph::Pass, int> fusions;
  for (const Hint& hint : found) {
    const Graph changed = *with_hints(step, {hint});
    EXPECT_NEAR(in_us(before - schedule(devices::h100_sxm, changed)->time), in_us(hint.time_saved()), 1e-3)
        << hint.change;
    if (hint.kind == HintKind::fuse || hint.kind == HintKind::fuse_epilogue) ++fusions[step.nodes[hint.ops[0]].pass];
    if (hint.kind == HintKind::fused_attention) {
      EXPECT_EQ(hint.ops.size(), 2U);
      EXPECT_GE((peak_memory(step)->bytes - peak_memory(changed)->bytes).value(), 2.0 * 32 * 2048 * 2048);
    }
  }
  EXPECT_GT(fusions[Graph::Pass::forward], 0);
  EXPECT_GT(fusions[Graph::Pass::backward], 0);
  EXPECT_THAT(error_of(with_hints(step, {found[0], found[0]})), HasSubstr("two hints change it"));
}

TEST(GraphHints, TheBestSetSavesNoLessThanAnyOtherChoiceAmongTheHints) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Graph step = *with_backward(random_forward(seed, 6, 8190));
    std::vector<Hint> found = *hints(devices::h100_sxm, step);
    std::erase_if(found, [](const Hint& hint) { return hint.changes_results; });
    const HintSet best = *best_hints(devices::h100_sxm, step);
    Seconds promised;
    for (const Hint& hint : best.hints) promised += hint.time_saved();
    EXPECT_NEAR(in_us(best.time_before - best.time_after), in_us(promised), 1e-3);
    for (unsigned subset = 0; subset < 1U << found.size(); ++subset) {
      std::vector<Hint> taken;
      for (std::size_t i = 0; i < found.size(); ++i) {
        if ((subset >> i & 1U) != 0) taken.push_back(found[i]);
      }
      const Result<Graph> changed = with_hints(step, taken);
      EXPECT_TRUE(!changed || schedule(devices::h100_sxm, *changed)->time > best.time_after - us(0.01)) << seed;
    }
  }
}

TEST(GraphHints, LowerPrecisionIsTakenOnlyWhenAsked) {
  Graph g;
  g.add("product", Gemm{.m = 8192, .n = 8192, .k = 8192, .dtype = DType::fp32}, {g.input("x", Bytes(4 * 8192 * 8192))});
  EXPECT_THAT(best_hints(devices::h100_sxm, g)->hints, IsEmpty());
  EXPECT_TRUE(best_hints(devices::h100_sxm, g, {.may_change_results = true})->hints.at(0).changes_results);
}

TEST(GraphHints, TheyStartFromAMeasuredTime) {
  Graph g;
  const Graph::Id x = g.add("gelu", Gelu{8192, 4096}, {g.input("x", Bytes(2 * 8192 * 4096))}, {.measured = us(400)});
  g.add("dropout", Dropout{8192, 4096}, {x}, {.measured = us(300)});
  EXPECT_NEAR(in_us(fusions_in(g).at(0).time_before), 700, 1e-6);
}

TEST(GraphHints, FusedAttentionFollowsTheMeasuredTimeInBothPasses) {
  const auto time_once_fused = [](const Graph& step) {
    const std::vector<Hint> found = *hints(devices::h100_sxm, step);
    const auto hint = std::ranges::find(found, HintKind::fused_attention, &Hint::kind);
    return hint == found.end() ? Seconds() : hint->time_after;
  };
  Graph step = *with_backward(llama_forward(1, 2048, false));
  const Seconds predicted = time_once_fused(step);
  for (Graph::Node& node : step.nodes)
    node.listed.conditions.measured = 0.9 * predict(devices::h100_sxm, node.listed.op)->time;
  EXPECT_NEAR(time_once_fused(step) / predicted, 0.9, 1e-6);
}

TEST(GraphHints, AListsFusionIsAGuessThatNoGraphTakes) {
  const Hint guess = hints(devices::h100_sxm, {Gemm{16384, 3072, 768}, Gelu{16384, 3072}})->at(0);
  EXPECT_TRUE(guess.is_guess);
  EXPECT_THAT(error_of(with_hints(llama_forward(1), {guess})), HasSubstr("not one for this graph"));
}

}  // namespace roofline::test
