// How tensors are matched to operands, and what shares memory.

#include "support/graphs.hpp"
#include "support/random_ops.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline double peak_of(const Graph& graph) { return peak_memory(graph)->bytes.value(); }

inline double resident_bytes(const Graph& graph, bool trained) {
  double bytes = 0;
  for (const Graph::Tensor& tensor : graph.tensors)
    bytes += tensor.resident && tensor.needs_gradient == trained ? tensor.size.value() : 0;
  return bytes;
}

inline std::ptrdiff_t count_of(const Graph& graph, Graph::Role role) {
  return std::ranges::count_if(graph.nodes,
                               [&](const Graph::Node& node) { return node.origin && node.origin->role == role; });
}

TEST(Operands, AFrozenBiasLeavesTheWeightItsGradient) {
  for (const bool says_bias : {false, true}) {
    Graph g;
    const Graph::Id weight = g.resident("weight", {64, 16}, DType::bf16, true);
    const Graph::Id bias = g.resident("bias", {64}, DType::bf16);
    g.add("product", Gemm{.m = 8, .n = 64, .k = 16, .bias = says_bias},
          {g.input("x", Bytes(2 * 8 * 16)), weight, bias});
    const Graph step = *with_backward(g);
    EXPECT_EQ(step.tensors[*step.tensors[weight].gradient].size, Bytes(2 * 64 * 16));
    EXPECT_FALSE(step.tensors[bias].gradient);
    EXPECT_EQ(matmul_flops(step.nodes.back().listed.op), 2 * 8 * 64 * 16);
  }
}

TEST(Operands, ABiasIsNotTakenForTheWeight) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(2 * 8 * 16));
  g.add("product", Gemm{.m = 8, .n = 64, .k = 16, .bias = true}, {x, g.resident("bias", Bytes(2 * 64))});
  EXPECT_EQ(resident_bytes(g, true), 2 * 64 * 16);
}

TEST(Operands, AnOwnBiasIsFrozenWithItsWeight) {
  Graph g;
  g.add("norm", LayerNorm{8, 16},
        {g.input("x", Bytes(2 * 8 * 16)), g.view("same", g.resident("weight", Bytes(2 * 16)), {16})});
  EXPECT_EQ(resident_bytes(g, false), 2 * 2 * 16);
}

TEST(Operands, ExpertsThatReadTheirRouterKeepTheirWeightsAndActivations) {
  Graph g;
  const Graph::Id x = g.input("x", mib(64), true);
  g.add("experts", Moe{8192, 4096, 14336, 8, 2}, {x, g.add("router", Gemm{8192, 8, 4096}, {x})});
  constexpr double weights = 2.0 * 8 * 3 * 4096 * 14336;
  constexpr double gates_and_ups = 2.0 * 8192 * 2 * 2 * 14336;
  EXPECT_EQ(resident_bytes(g, true), weights + 2 * 8 * 4096);
  EXPECT_NEAR(peak_of(*with_backward(g)), 2 * weights + gates_and_ups + 4 * mib(64).value(), 1e6);
}

TEST(Operands, AMismatchNamesTheOpTheOperandAndTheTensor) {
  Graph g;
  const Graph::Id tiny = g.add("tiny", Gemm{8, 8, 8}, {g.input("x", Bytes(128))});
  const auto error_with = [&](const auto& op, const std::vector<Graph::Id>& reads) {
    Graph more = g;
    more.add("next", op, reads);
    return error_of(peak_memory(more));
  };
  EXPECT_THAT(
      error_with(Gemm{8192, 4096, 4096}, {tiny}),
      AllOf(HasSubstr("op 1 (next)"), HasSubstr("\"input\" (8192 x 4096 bf16"), HasSubstr("\"tiny\" (8 x 8 bf16")));
  EXPECT_THAT(error_with(Gelu{2, 8}, {tiny}), AllOf(HasSubstr("\"input\" (2 x 8"), HasSubstr("give it a slice")));
  EXPECT_THAT(error_with(Gelu{4, 8, DType::fp32}, {tiny}), HasSubstr("4 x 8 fp32"));
  EXPECT_THAT(error_with(Gelu{8, 8}, {tiny, tiny}), HasSubstr("is left for \"tiny\""));
  EXPECT_THAT(error_with(Gemm{8, 32, 8}, {tiny, tiny}), HasSubstr("its operand \"weight\""));
  EXPECT_EQ(error_with(Gelu{4, 16}, {tiny}), "(no error)");  // a result may be read in another shape
}

TEST(Operands, OnlyASizeThatTheCallerGaveMayBeRounded) {
  const auto error_for = [](Bytes size, bool is_computed) {
    Graph g;
    Graph::Id x = g.input("x", size);
    if (is_computed) x = g.add("reduce", AllReduce{8, static_cast<std::int64_t>(size.value())}, {x});
    g.add("product", Gemm{4096, 64, 768}, {x});
    return error_of(with_backward(g));
  };
  EXPECT_EQ(error_for(Bytes(6e6), false), "(no error)");
  EXPECT_THAT(error_for(Bytes(6e6), true), HasSubstr("6291456 bytes) cannot be"));
  EXPECT_THAT(error_for(Bytes(5.9e6), false), HasSubstr("6291456 bytes) cannot be"));
}

TEST(Operands, WhatIsAmbiguousMustBeNamed) {
  const Gemm one_row{.m = 1, .n = 64, .k = 16, .bias = true, .accumulate = true};
  Graph g;
  const Graph::Id x = g.input("x", Bytes(2 * 16));
  const Graph::Id row = g.input("row", Bytes(2 * 64));
  Graph named = g;
  Graph misspelt = g;
  g.add("product", one_row, {x, row});
  EXPECT_THAT(error_of(peak_memory(g)), HasSubstr("could be \"bias\" or \"addend\"; name it"));
  named.add("product", one_row, {{"addend", row}, {"input", x}, {"other", named.input("scale", Bytes(4))}});
  EXPECT_EQ(peak_of(named), 2 * (16 + 64 + 64 * 16 + 64 + 64) + 4);
  misspelt.add("product", one_row, {{"weights", row}});
  EXPECT_THAT(error_of(peak_memory(misspelt)), HasSubstr("no operand \"weights\", but \"input\", \"weight\""));
}

TEST(Operands, OnlyAResidentTensorIsPlainlyTheWeightOfASquareProductThatAccumulates) {
  for (const bool is_resident : {false, true}) {
    Graph g;
    const Graph::Id x = g.input("x", Bytes(512));
    g.add("product", Gemm{.m = 16, .n = 16, .k = 16, .accumulate = true},
          {x, is_resident ? g.resident("y", Bytes(512)) : g.input("y", Bytes(512))});
    EXPECT_THAT(error_of(peak_memory(g)), HasSubstr(is_resident ? "(no error)" : "could be \"weight\" or \"addend\""));
  }
}

TEST(Operands, AQuantisedWeightHasAGradientOfSixteenBits) {
  Graph g;
  g.add("product", Gemm{.m = 8, .n = 256, .k = 256, .weight_dtype = DType::int4, .group_size = 128},
        {g.input("x", kib(4))});
  const Graph step = *with_weight_update(*with_backward(g));
  EXPECT_EQ(step.nodes.back().listed.op, AdamW{65536});
}

TEST(Operands, ADeclaredShapeAndDtypeAreHeldTo) {
  const auto error_for = [](Graph::Shape shape, DType dtype, const Conditions& conditions = {}) {
    Graph g;
    g.add("product", Gemm{32, 8, 16}, {g.input("x", std::move(shape), dtype)}, conditions);
    return error_of(peak_memory(g));
  };
  EXPECT_EQ(error_for({4, 8, 2, 8}, DType::bf16), "(no error)");
  EXPECT_THAT(error_for({16, 32}, DType::bf16), HasSubstr("cannot be \"x\" (16 x 32 bf16"));
  EXPECT_EQ(error_for({16, 32}, DType::bf16, {.layout = OperandLayout::tn}), "(no error)");
  EXPECT_THAT(error_for({32, 16}, DType::fp16), HasSubstr("32 x 16 fp16"));
  EXPECT_THAT(error_for({-32, -16}, DType::bf16), HasSubstr("tensor \"x\": its shape has a negative size"));
}

TEST(Operands, ACacheMayBeLargerThanWhatIsReadAndACustomResultHasAnySize) {
  Graph g;
  const Graph::Id q = g.add("own", Custom{1e6, 1e6}, {g.input("x", kib(1))});
  g.add("decode", Attention{.heads = 8, .q_len = 1, .head_dim = 64, .kv_len = 100},
        {q, g.resident("k", mib(1)), g.resident("v", mib(1))});
  EXPECT_EQ(peak_of(g), 2 * mib(1).value() + 5e5 + 1024);
}

TEST(Operands, EveryOpsOperandsAndResultAreWhatItMoves) {
  RandomOps random(3, 9);
  for (int i = 0; i < 3000; ++i) {
    const Op op = random.next().op;
    const detail::Ports ports = detail::ports_of(op);
    if (detail::is_backward(op) || ports.is_open() || bytes_of(op) == 0) continue;
    const detail::Tensors moved = detail::tensors_of(op);
    Bytes operands;
    for (const detail::Port& port : ports.operands) operands += port.size;
    EXPECT_NEAR(ports.result.size / (moved.output + Bytes(1e-9)), moved.output > Bytes() ? 1 : 0, 1e-6) << op;
    EXPECT_GE(operands * (1 + 1e-9), moved.input + moved.weights + moved.other_inputs)
        << op;  // it may read only a part
  }
}

/// q, k and v come from one product, as its slices or as parts that their readers take.
inline Graph fused_qkv(bool has_slices) {
  Graph g;
  const Graph::Id qkv = g.add("qkv", Gemm{1024, 1536, 512}, {g.input("x", mib(1), true)});
  const auto part = [&](const char* name) { return has_slices ? g.slice(name, qkv, mib(1)) : qkv; };
  const Graph::Id q = g.add("rope q", Rope{1024, 8, 64}, {part("q")});
  const Graph::Id k = g.add("rope k", Rope{1024, 8, 64}, {part("k")});
  g.add("attention", Attention{8, 1024, 64}, {q, k, part("v")});
  return g;
}

TEST(Aliases, SlicesCostNothingInEitherPass) {
  for (const bool has_slices : {true, false}) {
    const Graph step = *with_backward(fused_qkv(has_slices));
    EXPECT_EQ(count_of(step, Graph::Role::gradient_sum), 0);
    // In attention's backward pass: x, qkv, the rotated q and k, the result, and the gradients of all but x.
    EXPECT_EQ(peak_of(step),
              resident_bytes(step, true) + resident_bytes(step, false) + mib(1 + 2 * (3 + 2 + 1)).value());
  }
}

TEST(Aliases, AViewSharesItsMemoryAndItsGradient) {
  Graph g;
  const Graph::Id x = g.input("x", {4, 2, 16}, DType::bf16, true);
  const Graph::Id flat = g.view("flat", x, {8, 16});
  g.add("gelu", Gelu{8, 16}, {flat});
  EXPECT_EQ(peak_of(g), 2 * 256);
  const Graph step = *with_backward(g);
  EXPECT_EQ(step.tensors[flat].gradient.value(), step.tensors[x].gradient.value());

  Graph wrong = g;
  wrong.view("odd", x, {8, 15});
  EXPECT_THAT(error_of(peak_memory(wrong)), HasSubstr("tensor \"odd\": its shape does not have the elements of \"x\""));
  g.slice("first", x, Bytes(200));
  g.slice("second", x, Bytes(200));
  EXPECT_THAT(error_of(peak_memory(g)), HasSubstr("the slices of \"x\""));
}

TEST(Aliases, AnInPlaceResultTakesNoMemoryButMayNotDestroyWhatIsNeeded) {
  Graph g;
  const Graph::Id product = g.add("product", Gemm{8, 64, 16}, {g.input("x", Bytes(256))});
  Graph gelu = g;
  g.in_place(g.add("relu", Relu{8, 64}, {product}), product);
  EXPECT_EQ(peak_of(g), 256 + 2 * 64 * 16 + 2 * 8 * 64);
  EXPECT_TRUE(with_backward(g));  // ReLU's backward pass needs only its result
  gelu.in_place(gelu.add("gelu", Gelu{8, 64}, {product}), product);
  EXPECT_THAT(error_of(with_backward(gelu)),
              HasSubstr("(gelu, backward): it reads \"product\", which op 1 (gelu) has overwritten"));
}

TEST(Aliases, AnInPlaceWriteWaitsForACollectiveThatStillReads) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(256));
  g.add("send", AllReduce{8, 256}, {x}, {.measured = us(100)});
  g.in_place(g.add("relu", Relu{8, 16}, {x}, {.measured = us(10)}), x);
  EXPECT_NEAR(in_us(schedule(devices::h100_sxm, g)->time), 110, 1e-6);
}

TEST(Aliases, ASecondWriteDestroysTheFirstAndStateIsReadAsLastWritten) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(256));
  Graph state = g;
  const Graph::Id buffer = g.input("buffer", Bytes(256));
  const Graph::Id first = g.in_place(g.add("relu", Relu{8, 16}, {x}), buffer);
  g.add("sum", Add{8, 16}, {first, g.in_place(g.add("gelu", Gelu{8, 16}, {x}), buffer)});
  EXPECT_THAT(error_of(peak_memory(g)), HasSubstr("it reads \"relu\", which op 1 (gelu) has overwritten"));

  const Graph::Id cache = state.resident("cache", Bytes(256));
  const Graph::Id written = state.in_place(state.add("relu", Relu{8, 16}, {x}, {.measured = us(10)}), cache);
  state.in_place(state.add("reduce", AllReduce{8, 256}, {written}, {.measured = us(100)}), written);
  state.add("gelu", Gelu{8, 16}, {cache}, {.measured = us(1)});
  EXPECT_NEAR(in_us(schedule(devices::h100_sxm, state)->time), 111, 1e-6);
}

TEST(Aliases, NoGradientIsLostInResidentMemory) {
  for (const bool writes_first : {true, false}) {
    Graph g;
    const Graph::Id x = g.input("x", Bytes(512), true);
    const Graph::Id cache = g.resident("cache", Bytes(512));
    const auto write = [&] { g.in_place(g.add("write", Gemm{16, 16, 16}, {x}), cache); };
    if (writes_first) write();
    g.add("read", Mul{16, 16}, {x, cache});
    if (!writes_first) write();
    EXPECT_THAT(error_of(with_backward(g)),
                HasSubstr(writes_first ? "a gradient flows only if" : "overwrites before the backward pass"));
  }
}

TEST(Aliases, BadIdsAndCirclesAreErrors) {
  for (int mistake = 0; mistake < 6; ++mistake) {
    Graph g;
    if (mistake == 0) g.add_result("orphan", kib(1));
    const Graph::Id y = g.add("gelu", Gelu{8, 16}, {g.input("x", Bytes(256))});
    if (mistake == 1) g.view("lost", 77, {});
    if (mistake == 2) g.detach(77);
    if (mistake == 3) g.in_place(77, y);
    if (mistake == 4) g.in_place(y, 77);
    if (mistake == 5) g.in_place(y, g.view("same", y, {}));
    EXPECT_THAT(error_of(with_backward(g)), HasSubstr(mistake == 5 ? "circle" : "lacks")) << mistake;
  }
}

TEST(Losses, AMetricIsLeftOutByNamingTheLossOrByDetaching) {
  for (const bool detaches : {false, true}) {
    Graph g;
    const Graph::Id logits = g.add("head", Gemm{8, 64, 16}, {g.input("x", Bytes(256))});
    const Graph::Id loss = g.add("loss", CrossEntropy{8, 64}, {logits});
    g.add("accuracy", Reduce{8, 64}, {detaches ? g.detach(logits) : logits});
    const Graph step = detaches ? *with_backward(g) : *with_backward(g, {loss});
    EXPECT_EQ(count_of(step, Graph::Role::backward), 2);
    EXPECT_EQ(count_of(step, Graph::Role::gradient_sum), 0);
    EXPECT_EQ(count_of(*with_backward(g), Graph::Role::backward), detaches ? 2 : 3);
    EXPECT_THAT(error_of(with_backward(g, {0})), HasSubstr("the loss \"x\" is not computed from"));
    EXPECT_THAT(error_of(with_backward(g, {77})), HasSubstr("lacks"));
  }
}

TEST(Losses, ASecondResultHasItsGradient) {
  Graph g;
  g.add("own", Custom{1e6, 512}, {g.input("x", Bytes(256), true)});
  const Graph::Id second = g.add_result("second", Bytes(256));
  const Graph step = *with_backward(g, {g.add("gelu", Gelu{8, 16}, {second})});
  EXPECT_THAT(step.nodes.back().reads, testing::Contains(step.tensors[second].gradient.value()));
  EXPECT_TRUE(step.tensors[0].gradient);
}

TEST(Repeats, ABlockHasTheTimeAndMemoryOfItsUnrolledForm) {
  const Graph unrolled = llama_forward(5);
  Graph repeated;
  repeated.repeat(5, repeated.input("x", mib(32), true), [&](Graph::Id x) { return llama_block(repeated, x, 4096); });
  Graph counted = llama_forward(1);
  for (Graph::Node& node : counted.nodes) node.listed.count = 5;
  for (const Graph* graph : {&repeated, &counted}) {
    EXPECT_EQ(peak_of(*graph), peak_of(unrolled));
    EXPECT_EQ(schedule(devices::h100_sxm, *graph)->time, schedule(devices::h100_sxm, unrolled)->time);
    EXPECT_EQ(peak_of(*with_backward(*graph)), peak_of(*with_backward(unrolled)));
    EXPECT_EQ(schedule(devices::h100_sxm, *with_backward(*graph))->time,
              schedule(devices::h100_sxm, *with_backward(unrolled))->time);
  }
  const HintSet hinted = *best_hints(devices::h100_sxm, counted);
  EXPECT_GT(peak_of(*with_backward(hinted.graph)), 0.95 * peak_of(*with_backward(unrolled)));
  EXPECT_EQ(partition_graph({devices::h100_sxm}, counted)->devices.size(), counted.nodes.size());
}

TEST(Repeats, WhatIsDeclaredOutsideTheBlockIsShared) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(256));
  const Graph::Id shared = g.resident("shared", Bytes(512), true);
  g.repeat(3, x, [&](Graph::Id y) {
    return g.add("own", Gemm{8, 16, 16}, {g.add("tied", Gemm{8, 16, 16}, {y, shared})});
  });
  EXPECT_EQ(resident_bytes(g, true), 4 * 512);
  EXPECT_EQ(count_of(*with_backward(g), Graph::Role::gradient_sum), 2);
}

TEST(Repeats, ACountThatCannotBeUnrolledIsAnError) {
  Graph step = *with_backward(llama_forward(1));
  for (Graph::Node& node : step.nodes) node.listed.count = 32;
  EXPECT_THAT(error_of(peak_memory(step)), HasSubstr("repeat the forward block instead"));
  for (const std::int64_t times : {std::int64_t{-1}, std::int64_t{1} << 40}) {
    Graph g;
    g.repeat(times, g.input("x", Bytes(256)), [&](Graph::Id x) { return g.add("gelu", Gelu{8, 16}, {x}); });
    EXPECT_THAT(error_of(peak_memory(g)), HasSubstr(times < 0 ? "count" : "over a million ops"));
  }
}

TEST(Repeat, EachRunSaysWhichItIsAndWhoseIdItHas) {
  Graph g;
  Graph::Id first = 0;
  g.repeat(2, g.input("x", mib(2)), [&](Graph::Id outer) {
    return g.repeat(3, outer, [&](Graph::Id x) { return first = g.add("relu", Relu{1024, 1024}, {x}); });
  });
  ASSERT_EQ(g.nodes.size(), 6U);
  for (std::size_t run = 0; run < 6; ++run) {
    const Graph::Tensor& result = g.tensors[g.nodes[run].writes.front()];
    EXPECT_EQ(result.run, run);
    EXPECT_EQ(result.first_run, run == 0 ? std::nullopt : std::optional(first));
  }
}

}  // namespace roofline::test
