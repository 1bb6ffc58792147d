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

TEST(GraphHints, AFusedKernelIsOneNodeThatStillGetsItsBackwardPass) {
  Graph g;
  const Graph::Id up = g.add("up", Gemm{8192, 3072, 768}, {g.input("x", mib(12), true)});
  g.add("down", Gemm{8192, 768, 3072}, {g.add("gelu", Gelu{8192, 3072}, {up})});
  const Graph hinted = best_hints(devices::h100_sxm, g)->graph;
  ASSERT_EQ(hinted.nodes.size(), 2U);
  EXPECT_EQ(hinted.nodes[0].parts.size(), 2U);
  EXPECT_THAT(hinted.nodes[0].writes, Not(testing::Contains(up)));
  const Graph step = *with_backward(hinted);
  EXPECT_THAT(step.nodes[0].writes, testing::Contains(up));
  EXPECT_EQ(best_hints(devices::h100_sxm, step)->time_after,
            best_hints(devices::h100_sxm, *with_backward(g))->time_after);

  Graph later = hinted;
  later.add("tanh", Tanh{8192, 3072}, {up});
  EXPECT_THAT(error_of(peak_memory(later)), HasSubstr("which the fused op 0 (up + gelu) does not write"));
}

TEST(GraphHints, NoProductIsMadeToWaitForTheCollectiveThatItHides) {
  Graph g;
  const Graph::Id x = g.input("x", mib(32));
  const Graph::Id reduced = g.add("reduce", AllReduce{8, 1 << 25}, {x});
  g.add("sum", Add{4096, 4096}, {reduced, g.add("product", Gemm{4096, 4096, 4096}, {x})});
  EXPECT_THAT(fusions_in(g), IsEmpty());
  EXPECT_EQ(best_hints(devices::h100_sxm, g)->time_after, schedule(devices::h100_sxm, g)->time);
}

TEST(GraphHints, PaddingIsOneHintForBothPassesAndTheirTensors) {
  Graph g;
  const Graph::Id weight = g.resident("weight", {50257, 768}, DType::bf16, true);
  const Graph::Id head = g.add("head", Gemm{8192, 50257, 768}, {g.input("x", mib(12), true), weight});
  g.add("loss", CrossEntropy{8192, 50257}, {head});
  const HintSet best = *best_hints(devices::h100_sxm, *with_backward(g));
  ASSERT_EQ(best.hints.size(), 1U);
  const Hint& pad = best.hints[0];
  ASSERT_EQ(pad.origins.size(), 2U);
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_EQ(pad.origins[i].id, head);
    EXPECT_EQ(pad.origins[i].role, i == 0 ? Graph::Role::forward : Graph::Role::backward);
    EXPECT_EQ(pad.replacement[i].op, (Gemm{.m = 8192, .n = 50304, .k = 768, .backward = i == 1}));
  }
  EXPECT_EQ(pad.tensors.size(), 4U);  // the weight, the logits and their gradients
  EXPECT_EQ(best.graph.tensors[*best.graph.tensors[weight].gradient].size, Bytes(2 * 50304 * 768));
  EXPECT_EQ(pad.added_peak, best.peak_after - best.peak_before);
  EXPECT_THAT(pad.reason, HasSubstr("raises the peak by 2 MB"));
}

TEST(GraphHints, LowerPrecisionChangesBothPassesAndPaysForItsCasts) {
  constexpr DType fp32 = DType::fp32;
  Graph alone;
  const Graph::Id x = alone.input("x", {8192, 4096}, fp32, true);
  Graph block = alone;
  alone.add("norm", LayerNorm{8192, 4096, fp32}, {x});
  EXPECT_THAT(best_hints(devices::h100_sxm, *with_backward(alone), {.may_change_results = true})->hints, IsEmpty());

  const Graph::Id weight = block.resident("weight", {4096, 4096}, fp32, true);
  const Graph::Id normed = block.add("norm", LayerNorm{8192, 4096, fp32}, {x});
  const Graph::Id logits = block.add("head", Gemm{.m = 8192, .n = 4096, .k = 4096, .dtype = fp32}, {normed, weight});
  block.add("loss", CrossEntropy{8192, 4096, fp32}, {logits});
  const HintSet best = *best_hints(devices::h100_sxm, *with_backward(block), {.may_change_results = true});
  ASSERT_EQ(best.hints.size(), 1U);
  std::vector<std::string> casts;
  for (const Graph::Node& node : best.graph.nodes) {
    if (node.listed.op.get_if<Quantise>() != nullptr) casts.push_back(node.listed.name);
    if (node.listed.name.starts_with("norm") || node.listed.name.starts_with("head")) {
      EXPECT_EQ(work(node.listed.op)->dtype, DType::bf16) << node.listed.name;
    }
  }
  EXPECT_THAT(casts, testing::UnorderedElementsAre("cast x", "cast norm weights", "cast weight", "cast head",
                                                   "cast head gradient", "cast weight gradient", "cast x gradient",
                                                   "cast norm weights gradient"));
  EXPECT_EQ(best.graph.tensors[normed].size, mib(64));
  EXPECT_EQ(best.graph.tensors[*best.graph.tensors[weight].gradient].dtype, fp32);
  EXPECT_NEAR(in_us(best.time_before - best.time_after), in_us(best.hints[0].time_saved()), 1e-3);
}

TEST(GraphHints, OnlyWhatOneOpReadsIsStoredInFewerBits) {
  for (const bool is_shared : {false, true}) {
    Graph g;
    const Graph::Id weight = g.resident("weight", mib(128));
    const Graph::Id y = g.add("first", Gemm{1, 8192, 8192}, {g.input("x", kib(16)), weight});
    if (is_shared) g.add("second", Gemm{1, 8192, 8192}, {y, weight});
    const HintSet best = *best_hints(devices::h100_sxm, g, {.may_change_results = true});
    EXPECT_EQ(best.graph.tensors[weight].size, is_shared ? mib(128) : mib(64));
  }
}

TEST(GraphHints, ATrainedWeightIsNotQuantised) {
  Graph g;
  g.add("product", Gemm{8, 8192, 8192}, {g.input("x", kib(128))});
  EXPECT_THAT(best_hints(devices::h100_sxm, *with_backward(g), {.may_change_results = true})->hints, IsEmpty());
}

TEST(GraphHints, AHintForAnotherFormOfTheStepIsRefused) {
  const Graph forward = llama_forward(1, 2048, false);
  const Graph step = *with_backward(forward);
  const Hint attention = hints(devices::h100_sxm, forward)->at(0);
  ASSERT_EQ(attention.kind, HintKind::fused_attention);
  EXPECT_THAT(error_of(with_hints(step, {attention})), HasSubstr("changes its forward op alone"));
  for (const Hint& fusion : fusions_in(step))
    EXPECT_THAT(error_of(with_hints(*with_data_parallel(step, {8, 3}), {fusion})), HasSubstr("not one for this graph"));
}

TEST(GraphHints, ALongChainOfALargeGraphIsFusedInLongPieces) {
  Graph g;
  g.repeat(320, g.input("x", mib(32)), [&](Graph::Id x) { return g.add("dropout", Dropout{4096, 4096}, {x}); });
  EXPECT_EQ(best_hints(devices::h100_sxm, g)->graph.nodes.size(), 20U);
  EXPECT_EQ(
      best_hints(devices::h100_sxm, g, {.kernels = std::vector<std::string>{"dropout + dropout"}})->graph.nodes.size(),
      160U);
}

/// 32 heads of 128 on 2,048 tokens, as two products with a scale and a softmax between them.
inline Graph attention_written_out() {
  constexpr std::int64_t heads = 32;
  constexpr std::int64_t tokens = 2048;
  Graph g;
  const Graph::Id x = g.input("x", {tokens, 4096}, DType::bf16, true);
  const auto project = [&](const char* name) { return g.add(name, Gemm{tokens, 4096, 4096}, {x}); };
  const Graph::Id q = project("q");
  const Graph::Id k = project("k");
  const Graph::Id v = project("v");
  const Graph::Id scores = g.add("scores", Gemm{.m = tokens, .n = tokens, .k = 128, .batch = heads}, {q, k});
  const Graph::Id scaled = g.add("scale", Mul{.rows = heads * tokens, .cols = tokens, .rhs_elements = 0}, {scores});
  const Graph::Id weights = g.add("softmax", Softmax{heads * tokens, tokens}, {scaled});
  const Graph::Id mixed = g.add("mix", Gemm{.m = tokens, .n = 128, .k = tokens, .batch = heads}, {weights, v});
  g.add("output", Gemm{tokens, 4096, 4096}, {mixed});
  return g;
}

TEST(GraphHints, AttentionThatIsWrittenOutBecomesOneKernelForEachPass) {
  const Graph step = *with_backward(attention_written_out());
  const Hint hint = hints(devices::h100_sxm, step)->at(0);
  ASSERT_EQ(hint.kind, HintKind::fused_attention);
  EXPECT_EQ(hint.ops.size(), 8U);
  ASSERT_EQ(hint.replacement.size(), 2U);
  EXPECT_EQ(work(hint.replacement[0].op)->matmul_flops(), Flops(2 * 2.0 * 32 * 2048 * 2048 * 128));

  const Result<Graph> changed = with_hints(step, {hint});
  ASSERT_TRUE(changed) << error_of(changed);
  const Seconds before = schedule(devices::h100_sxm, step)->time;
  EXPECT_NEAR(in_us(before - schedule(devices::h100_sxm, *changed)->time), in_us(hint.time_saved()), 1e-3);
  EXPECT_GE((peak_memory(step)->bytes - peak_memory(*changed)->bytes).value(), 2.0 * 32 * 2048 * 2048);
  EXPECT_THAT(best_hints(devices::h100_sxm, step)->hints,
              testing::Contains(testing::Field(&Hint::kind, HintKind::fused_attention)));
}

TEST(GraphHints, AStretchOfKernelsIsNamedAsInALiveModel) {
  Graph g;
  const Graph::Id gate = g.add("gate", Silu{8192, 4096}, {g.input("x", mib(64))});
  g.add("product", Mul{8192, 4096}, {gate, g.input("y", mib(64))});
  EXPECT_EQ(fusions_in(g).at(0).change, "fuse SwiGLU into one kernel");
}

TEST(GraphHints, AListsFusionIsAGuessThatNoGraphTakes) {
  const Hint guess = hints(devices::h100_sxm, {Gemm{16384, 3072, 768}, Gelu{16384, 3072}})->at(0);
  EXPECT_TRUE(guess.is_guess);
  EXPECT_THAT(error_of(with_hints(llama_forward(1), {guess})), HasSubstr("not one for this graph"));
}

}  // namespace roofline::test
