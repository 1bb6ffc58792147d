#include <roofline/roofline.h>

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

}  // namespace roofline::test
