#include <roofline/roofline.h>

#include <span>

#include "support/support.hpp"

namespace roofline::test {

class CLibrary : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(roofline_device_create("NVIDIA H100 80GB HBM3", &gpu), ROOFLINE_OK);
    ASSERT_EQ(roofline_op_create("gemm", "m=8 n=4096 k=4096 dtype=fp16", &op), ROOFLINE_OK);
    ASSERT_EQ(roofline_graph_create(&graph), ROOFLINE_OK);
  }
  void TearDown() override {
    roofline_graph_free(graph);
    roofline_op_free(op);
    roofline_device_free(gpu);
  }

  roofline_device* gpu = nullptr;
  roofline_op* op = nullptr;
  roofline_graph* graph = nullptr;
};

TEST_F(CLibrary, PlacesAndPredicts) {
  roofline_placement placement{};
  roofline_prediction prediction{};
  ASSERT_EQ(roofline_place(gpu, op, &placement), ROOFLINE_OK);
  ASSERT_EQ(roofline_predict(gpu, op, &prediction), ROOFLINE_OK);
  EXPECT_STREQ(placement.bound, "memory");
  EXPECT_EQ(placement.flops, 2.0 * 8 * 4096 * 4096);
  EXPECT_EQ(placement.bytes, 2.0 * (2 * 8 * 4096 + 4096 * 4096));
  EXPECT_GT(prediction.predicted_us, placement.floor_us);
  EXPECT_NE(roofline_catalog_id(0), nullptr);
  EXPECT_EQ(roofline_catalog_id(100'000), nullptr);
}

TEST_F(CLibrary, ErrorsAreCodesWithAMessage) {
  roofline_device* none = nullptr;
  EXPECT_EQ(roofline_device_create("h999", &none), ROOFLINE_UNKNOWN_DEVICE);
  EXPECT_THAT(roofline_last_error(), HasSubstr("h999"));
  EXPECT_EQ(none, nullptr);
  roofline_op* invalid = nullptr;
  EXPECT_NE(roofline_op_create("gemm", "m=8 n=oops k=1", &invalid), ROOFLINE_OK);
  EXPECT_THAT(roofline_last_error(), HasSubstr("oops"));
  EXPECT_EQ(roofline_place(gpu, op, nullptr), ROOFLINE_BAD_INPUT);
  const std::size_t absent = 9;
  std::size_t result = 0;
  EXPECT_EQ(roofline_graph_add(graph, "product", op, &absent, 1, &result), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_take_hints(graph, &absent, 1), ROOFLINE_BAD_INPUT);
}

TEST_F(CLibrary, AGraphRefusesWiringThatItWouldIgnore) {
  for (const std::string wiring : {"gpus_per_node=4", "network=roce:100", "fabric=efa"}) {
    roofline_op* sum = nullptr;
    ASSERT_EQ(roofline_op_create("all_reduce", ("ranks=16 message_bytes=4096 " + wiring).c_str(), &sum), ROOFLINE_OK);
    std::size_t result = 0;
    EXPECT_EQ(roofline_graph_add(graph, "sum", sum, nullptr, 0, &result), ROOFLINE_BAD_INPUT) << wiring;
    EXPECT_THAT(roofline_last_error(), HasSubstr("usual wiring"));
    roofline_op_free(sum);
  }
}

TEST_F(CLibrary, FitsAStepInMemory) {
  std::size_t x = 0;
  ASSERT_EQ(roofline_graph_input(graph, "x", 2 * 8 * 4096, 0, 1, &x), ROOFLINE_OK);
  ASSERT_EQ(roofline_graph_add(graph, "product", op, &x, 1, &x), ROOFLINE_OK);
  ASSERT_EQ(roofline_graph_add_backward(graph), ROOFLINE_OK);
  roofline_treatment treatment = ROOFLINE_OFFLOAD;
  roofline_step step{};
  ASSERT_EQ(roofline_graph_fit(graph, gpu, 1e9, 1, &x, 1, &treatment, &step), ROOFLINE_OK);
  EXPECT_EQ(treatment, ROOFLINE_KEEP);
  EXPECT_NEAR(step.peak_bytes, 2 * 2.0 * 4096 * 4096, 1e6);  // the weights and their gradient
  EXPECT_EQ(roofline_graph_fit(graph, gpu, 1e3, 1, &x, 1, &treatment, &step), ROOFLINE_UNSUPPORTED);
}

/// Four blocks of a product, its slices and a sum, and then a head of an odd width, in C and in C++.
class CStep : public CLibrary {
 protected:
  static void ok(roofline_status status) { EXPECT_EQ(status, ROOFLINE_OK) << roofline_last_error(); }

  std::size_t add(const char* kind, const char* fields, const std::vector<std::size_t>& reads,
                  std::vector<const char*> operands = {}) {
    roofline_op* made = nullptr;
    std::size_t result = 0;
    operands.resize(reads.size());
    ok(roofline_op_create(kind, fields, &made));
    ok(roofline_graph_add_named(graph, kind, made, operands.data(), reads.data(), reads.size(), &result));
    roofline_op_free(made);
    return result;
  }

  void SetUp() override {
    CLibrary::SetUp();
    const std::array<std::int64_t, 3> shape{8, 1024, 1024};
    const std::array<std::int64_t, 2> flat{8192, 1024};
    std::size_t x = 0;
    std::size_t gate = 0;
    std::size_t up = 0;
    ok(roofline_graph_shaped_input(graph, "x", shape.data(), shape.size(), "bf16", 0, 0, &x));
    ok(roofline_graph_view(graph, "flat", x, flat.data(), flat.size(), &x));
    ok(roofline_graph_input(graph, "head weight", 2.0 * 1024 * 8191, 1, 1, &weight));
    ok(roofline_graph_begin_block(graph));
    const std::size_t wide = add("gemm", "m=8192 n=2048 k=1024", {x});
    ok(roofline_graph_slice(graph, "gate", wide, mib(16).value(), &gate));
    ok(roofline_graph_slice(graph, "up", wide, mib(16).value(), &up));
    const std::size_t gated = add("swiglu", "rows=8192 cols=1024", {gate, up});
    const std::size_t sum = add("add", "rows=8192 cols=1024", {x, gated});
    ok(roofline_graph_in_place(graph, sum, gated));
    ok(roofline_graph_end_block(graph, x, sum, 4, &x));
    head = add("gemm", "m=8192 n=8191 k=1024", {weight, x}, {"weight", "input"});
    const std::size_t loss = add("cross_entropy", "rows=8192 cols=8191", {head});
    ok(roofline_graph_detach(graph, x, &x));
    ok(roofline_graph_set_bytes(graph, add("custom", "flops=1e6 bytes=2e7 matmul=0", {x}), 4));
    ok(roofline_graph_add_result(graph, "second metric", 8, &x));
    ok(roofline_graph_add_backward_from(graph, &loss, 1));
    ok(roofline_graph_add_weight_update(graph, "fp32", 1));
    ok(roofline_graph_add_data_parallel(graph, 16, 2, mib(25).value()));
    ok(roofline_graph_set_wiring(graph, 4, "roce:200"));
  }

  void TearDown() override {
    roofline_plan_free(plan);
    CLibrary::TearDown();
  }

  static Graph in_cpp() {
    Graph g;
    Graph::Id x = g.view("flat", g.input("x", {8, 1024, 1024}, DType::bf16), {8192, 1024});
    const Graph::Id weight = g.resident("head weight", Bytes(2.0 * 1024 * 8191), true);
    for (int block = 0; block < 4; ++block) {
      const Graph::Id gated = g.add("swiglu", SwiGlu{8192, 1024}, {g.add("gemm", Gemm{8192, 2048, 1024}, {x})});
      x = g.in_place(g.add("add", Add{8192, 1024}, {x, gated}), gated);
    }
    const Graph::Id loss =
        g.add("loss", CrossEntropy{8192, 8191}, {g.add("head", Gemm{8192, 8191, 1024}, {x, weight})});
    const Graph::Id metric = g.add("metric", Custom{1e6, 2e7, false}, {x});
    g.tensors[metric].size = Bytes(4 + 8);
    return *with_data_parallel(*with_weight_update(*with_backward(g, {loss}), {.master_weights = true}), {16, 2});
  }

  static double field_of(const roofline_call& call, std::string_view name) {
    return std::find_if(call.fields, call.fields + call.field_count,
                        [&](const roofline_field& field) { return field.name == name; })
        ->number;
  }

  const PredictOptions wired{{4, roce(200)}};
  std::size_t weight = 0;
  std::size_t head = 0;
  roofline_plan* plan = nullptr;
};

TEST_F(CStep, ItIsTheStepThatCppDescribes) {
  roofline_step step{};
  ok(roofline_graph_step(graph, gpu, &step));
  EXPECT_DOUBLE_EQ(step.time_us, in_us(schedule(devices::h100_sxm, in_cpp(), wired)->time));
  EXPECT_GT(step.time_us, in_us(schedule(devices::h100_sxm, in_cpp())->time));
  EXPECT_EQ(step.peak_bytes, peak_memory(in_cpp())->bytes.value());
  roofline_contents contents{};
  ok(roofline_graph_contents(graph, &contents));
  EXPECT_EQ(contents.tensors[contents.tensors[weight].gradient].bytes, 2.0 * 1024 * 8191 / 16);
  EXPECT_STREQ(contents.tensors[head].dtype, "bf16");
  EXPECT_EQ(contents.tensors[head].shape[1], 8191);
  EXPECT_STREQ(contents.nodes[0].stream, "communication");
  EXPECT_STREQ(contents.nodes[contents.node_count - 1].call.kind, "adamw");
}

TEST_F(CStep, APlanCanBeAppliedWithoutItsProse) {
  const char* const kernel = "swiglu + add";
  ok(roofline_graph_set_kernels(graph, &kernel, 1));
  const Bytes budget = 0.9 * peak_memory(in_cpp())->bytes;
  ASSERT_EQ(roofline_graph_best_step(graph, gpu, budget.value(), 0, 0, &plan), ROOFLINE_OK) << roofline_last_error();
  roofline_graph_free(std::exchange(graph, nullptr));
  EXPECT_LE(plan->step.peak_bytes, budget.value());
  EXPECT_THAT(std::vector(plan->treatments, plan->treatments + plan->treatment_count),
              testing::Contains(ROOFLINE_RECOMPUTE));

  ASSERT_GT(plan->hint_count, 1U);
  const roofline_action& pad = plan->actions[0];
  EXPECT_STREQ(plan->hints[0].kind, "pad");
  ASSERT_EQ(pad.origin_count, 2U);
  EXPECT_EQ(pad.origins[1].id, head);
  EXPECT_EQ(pad.origins[1].role, ROOFLINE_ROLE_BACKWARD);
  EXPECT_EQ(field_of(pad.replacement[1], "n"), 8192);
  EXPECT_EQ(field_of(pad.replacement[1], "backward"), 1);
  EXPECT_EQ(pad.tensors[0].tensor, weight);
  EXPECT_STREQ(plan->actions[1].kernel, kernel);

  roofline_contents contents{};
  ok(roofline_graph_contents(plan->graph, &contents));
  const std::span nodes(contents.nodes, contents.node_count);
  EXPECT_GE(std::ranges::count(nodes, 2U, &roofline_node::part_count), 4);
  EXPECT_TRUE(std::ranges::any_of(
      nodes, [](const roofline_node& node) { return node.origin.role == ROOFLINE_ROLE_RECOMPUTE; }));
}

TEST_F(CStep, AListedHintHasItsAction) {
  const roofline_hint* hints = nullptr;
  std::size_t count = 0;
  roofline_action action{};
  ok(roofline_graph_hints(graph, gpu, &hints, &count));
  ok(roofline_graph_action(graph, 0, &action));
  EXPECT_EQ(action.origins[0].id, head);
  EXPECT_GT(action.added_peak_bytes, 0);
  EXPECT_EQ(action.launch_before, ROOFLINE_NONE);
  EXPECT_EQ(roofline_graph_action(graph, count, &action), ROOFLINE_BAD_INPUT);
}

TEST_F(CStep, ItIsPartitionedAsInCpp) {
  const std::array<const roofline_device*, 2> gpus{gpu, gpu};
  ASSERT_EQ(roofline_graph_partition(graph, gpus.data(), gpus.size(), 16, 1, &plan), ROOFLINE_OK);
  const Partition expected = *partition_graph({devices::h100_sxm, devices::h100_sxm}, in_cpp(), {wired, 16});
  EXPECT_NEAR(plan->step.time_us / in_us(expected.time), 1, 0.01);
  EXPECT_THAT(std::vector(plan->devices, plan->devices + plan->node_count),
              AllOf(testing::Contains(0U), testing::Contains(1U)));
  EXPECT_EQ(std::max(plan->peak_bytes[0], plan->peak_bytes[1]), plan->step.peak_bytes);
}

TEST_F(CStep, MistakesLeaveTheGraphAsItWas) {
  std::size_t id = 0;
  const char* const misspelt = "gem + gelu";
  EXPECT_EQ(roofline_graph_end_block(graph, 0, 0, 2, &id), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_slice(graph, "lost", 100'000, 8, &id), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_shaped_input(graph, "x", nullptr, 2, "bf16", 0, 0, &id), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_add_weight_update(graph, "fp32", 0), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_set_wiring(graph, 8, "pigeon:1"), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_partition(graph, nullptr, 0, 1, 1, &plan), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(roofline_graph_best_step(graph, gpu, 1000, 1, 0, &plan), ROOFLINE_UNSUPPORTED);
  ok(roofline_graph_set_kernels(graph, &misspelt, 1));
  EXPECT_EQ(roofline_graph_best_step(graph, gpu, -1, 1, 0, &plan), ROOFLINE_BAD_INPUT);
  EXPECT_EQ(plan, nullptr);
  roofline_step step{};
  ok(roofline_graph_step(graph, gpu, &step));
  EXPECT_EQ(step.peak_bytes, peak_memory(in_cpp())->bytes.value());
  ok(roofline_graph_begin_block(graph));
  EXPECT_EQ(roofline_graph_step(graph, gpu, &step), ROOFLINE_BAD_INPUT);
}

}  // namespace roofline::test
