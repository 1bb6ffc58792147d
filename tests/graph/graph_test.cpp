#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline std::vector<std::string> names_of(const Graph& graph, const std::vector<Graph::Id>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const Graph::Id tensor : tensors) names.push_back(graph.tensors[tensor].name);
  return names;
}

TEST(Graph, ALlamaBlockHasItsPublishedParameters) {
  Bytes weights;
  for (const Graph::Tensor& tensor : llama_forward(1).tensors)
    weights += tensor.resident && tensor.needs_gradient ? tensor.size : Bytes();
  EXPECT_EQ(weights.value(), 2 * 218'112'000.0);  // (8,030,261,248 - 2 x 128,256 x 4096 - 4096) / 32 parameters
}

TEST(Graph, ThePeakHasTheTensorsThatAreStillToBeRead) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(2 * 8 * 16));
  g.resident("cache", Bytes(5000));
  const Graph::Id wide = g.add("up", Gemm{8, 64, 16}, {x});
  g.add("sum", Add{8, 16}, {x, g.add("down", Gemm{8, 16, 64}, {g.add("gelu", Gelu{8, 64}, {wide})})});
  const PeakMemory peak = *peak_memory(g);
  EXPECT_EQ(peak.bytes.value(), 5000 + 2 * (2 * 16 * 64 + 8 * 16 + 2 * 8 * 64));
  EXPECT_EQ(peak.node, 1U);
  EXPECT_THAT(names_of(g, peak.alive), ElementsAre("cache", "up weights", "down weights", "up", "gelu", "x"));
}

TEST(Graph, BackwardDoublesEachProductUnlessAnOperandNeedsNoGradient) {
  for (const bool input_needs_gradient : {false, true}) {
    Graph g;
    const Graph::Id x = g.input("x", Bytes(2 * 8 * 16), input_needs_gradient);
    const Graph::Id frozen = g.resident("frozen", Bytes(2 * 64 * 32));
    g.add("second", Gemm{8, 32, 64}, {g.add("first", Gemm{8, 64, 16}, {x}), frozen});
    const Graph step = *with_backward(g);
    double flops = 0;
    for (const Graph::Node& node : step.nodes) flops += matmul_flops(node.listed.op);
    EXPECT_EQ(flops, (input_needs_gradient ? 3 : 2) * 2 * 8 * 64 * 16 + 2 * 2 * 8 * 32 * 64);
  }
}

TEST(Graph, BackwardKeepsWhatAutogradKeeps) {
  Graph g;
  const Graph::Id x = g.input("x", Bytes(2 * 8 * 16), true);
  g.add("sum", Add{8, 16},
        {x, g.add("gelu", Gelu{8, 16}, {g.add("tanh", Tanh{8, 16}, {g.add("product", Gemm{8, 16, 16}, {x})})})});
  const Graph step = *with_backward(g);
  std::vector<Graph::Id> kept;
  for (const Graph::Node& node : step.nodes) {
    if (node.pass == Graph::Pass::backward)
      std::ranges::copy_if(node.reads, std::back_inserter(kept), [&](Graph::Id id) { return id < g.tensors.size(); });
  }
  EXPECT_THAT(names_of(step, kept), ElementsAre("tanh", "tanh", "x", "product weights"));
  EXPECT_EQ(step.nodes.back().listed.name, "x gradient sum");
  EXPECT_THAT(error_of(with_backward(step)), HasSubstr("no part of a forward pass"));
}

TEST(Graph, CommunicationRunsBesideComputeUntilItsResultIsRead) {
  for (const double sending : {30.0, 250.0}) {
    Graph g;
    const Graph::Id a = g.add("a", Gelu{8, 16}, {}, {.measured = us(10)});
    const Graph::Id sent = g.add("send", AllReduce{8, 256}, {a}, {.measured = us(sending)});
    const Graph::Id b = g.add("b", Gelu{8, 16}, {a}, {.measured = us(100)});
    g.add("c", Add{8, 16}, {sent, b}, {.measured = us(5)});
    const Schedule timed = *schedule(devices::h100_sxm, g);
    EXPECT_NEAR(in_us(timed.time), 15 + std::max(sending, 100.0), 1e-6);
    EXPECT_NEAR(in_us(timed.exposed), std::max(sending - 100, 0.0), 1e-6);
  }
}

TEST(Graph, ErrorsNameTheOp) {
  Graph g;
  g.add("fine", Gelu{8, 16}, {});
  Graph dangling = g;
  dangling.add("lost", Gelu{8, 16}, {77});
  EXPECT_THAT(error_of(peak_memory(dangling)), AllOf(HasSubstr("op 1 (lost)"), HasSubstr("lacks")));
  g.add("negative", Gemm{-1, 2, 3}, {0});
  EXPECT_THAT(error_of(hints(devices::h100_sxm, g)), HasSubstr("op 1 (negative)"));
  EXPECT_THAT(error_of(fit_in_memory(devices::h100_sxm, g, gb(1))), HasSubstr("op 1 (negative)"));
  EXPECT_THAT(error_of(partition_graph({devices::h100_sxm}, g)), HasSubstr("op 1 (negative)"));
}

TEST(Graph, AnEmptyOneTakesNothing) {
  const Graph empty;
  EXPECT_EQ(best_hints(devices::h100_sxm, *with_backward(empty))->time_after, Seconds());
  EXPECT_EQ(fit_in_memory(devices::h100_sxm, empty, Bytes())->peak, Bytes());
  EXPECT_EQ(partition_graph({devices::h100_sxm, devices::h100_sxm}, empty)->time, Seconds());
}

TEST(Graph, AListWithInputsGivesItsPeakAndFollowsItsEdges) {
  for (const char* text :
       {"name,op,rows,cols,inputs\na,gelu,4096,4096,\nb,tanh,4096,4096,\nc,add,4096,4096,a+b\nd,relu,4096,1024,\n",
        R"([{"name": "a", "op": "gelu", "rows": 4096, "cols": 4096, "inputs": []},
                               {"name": "b", "op": "tanh", "rows": 4096, "cols": 4096},
                               {"name": "c", "op": "add", "rows": 4096, "cols": 4096, "inputs": ["a", "b"]},
                               {"name": "d", "op": "relu", "rows": 4096, "cols": 1024}])"}) {
    std::istringstream in(text);
    const nlohmann::json report = as_json(
        *report_ops(*read_ops({in, text[0] == '[' ? "ops.json" : "ops.csv"}), {.devices = {devices::h100_sxm}}));
    EXPECT_EQ(report["peak_bytes"], 3.0 * 2 * 4096 * 4096);
    EXPECT_EQ(report["hints"][0]["ops"], nlohmann::json({0, 1, 2}));
    EXPECT_EQ(report["hints"][0]["guess"], false);
  }
}

}  // namespace roofline::test
