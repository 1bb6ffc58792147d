// The update and data parallelism. The bytes for each parameter are those of the ZeRO paper, arXiv:1910.02054.

#include <numeric>

#include "support/graphs.hpp"
#include "support/support.hpp"

namespace roofline::test {

inline constexpr double layer_parameters = 218'112'000;

template <class Collective>
std::vector<double> messages_of(const Graph& graph) {
  std::vector<double> messages;
  for (const Graph::Node& node : graph.nodes) {
    if (const auto* op = node.listed.op.get_if<Collective>())
      messages.push_back(static_cast<double>(op->message_bytes));
  }
  return messages;
}

template <class Collective>
double sent_by(const Graph& graph) {
  const std::vector<double> messages = messages_of<Collective>(graph);
  return std::accumulate(messages.begin(), messages.end(), 0.0);
}

inline double updated_in(const Graph& graph) {
  double parameters = 0;
  for (const Graph::Node& node : graph.nodes) {
    if (const auto* op = node.listed.op.get_if<AdamW>()) parameters += static_cast<double>(op->parameters);
  }
  return parameters;
}

TEST(WeightUpdate, ItAddsTwoMomentsAndTakesTheTimeOfOneFusedStep) {
  const Graph step = *with_backward(llama_forward(4));
  const Graph updated = *with_weight_update(step);
  const auto added = [&](const Graph& graph) { return (peak_memory(graph)->bytes - peak_memory(step)->bytes).value(); };
  EXPECT_EQ(added(updated), 8 * 4 * layer_parameters);
  EXPECT_EQ(added(*with_weight_update(step, {.state_dtype = DType::bf16, .master_weights = true})),
            8 * 4 * layer_parameters);
  EXPECT_EQ(added(*with_weight_update(step, {.master_weights = true})), 12 * 4 * layer_parameters);
  const Seconds time = schedule(devices::h100_sxm, updated)->time - schedule(devices::h100_sxm, step)->time;
  EXPECT_NEAR(in_us(time) / predicted_us(devices::h100_sxm, AdamW{872'448'000}), 1, 0.01);
}

TEST(WeightUpdate, ASharedWeightIsUpdatedOnceInItsDtypeAndAFrozenOneNever) {
  Graph g;
  const Gemm product{.m = 8, .n = 16, .k = 16, .dtype = DType::fp32};
  const Graph::Id shared = g.resident("shared", Bytes(4 * 256), true);
  const Graph::Id x = g.add("second", product, {g.add("first", product, {g.input("x", Bytes(512)), shared}), shared});
  g.add("third", product, {x, g.resident("frozen", Bytes(4 * 256))});
  EXPECT_EQ(updated_in(*with_weight_update(*with_backward(g))), 256);
}

TEST(WeightUpdate, ItFollowsClippingWhichRunsOnceAfterTheReduction) {
  Graph g;
  const Graph::Id weight = g.resident("weight", mib(2), true);
  g.add("product", Gemm{8, 1024, 1024}, {g.input("x", kib(16)), weight});
  Graph step = *with_backward(g);
  const Graph::Id gradient = *step.tensors[weight].gradient;
  const Graph::Id norm = step.add("norm", Reduce{1, 1 << 20}, {gradient});
  const Graph::Id clipped =
      step.in_place(step.add("clip", Mul{.rows = 1, .cols = 1 << 20, .rhs_elements = 1}, {gradient, norm}), gradient);
  EXPECT_EQ(step.nodes.back().pass, Graph::Pass::update);
  for (const Graph& whole : {*with_weight_update(step), *with_data_parallel(*with_weight_update(step), {8})})
    EXPECT_THAT(whole.nodes.back().reads, testing::Contains(clipped));
}

TEST(WeightUpdate, ItNeedsGradientsAndComesOnce) {
  EXPECT_THAT(error_of(with_weight_update(llama_forward(1))), HasSubstr("with_backward"));
  const Graph updated = *with_weight_update(*with_backward(llama_forward(1)));
  EXPECT_THAT(error_of(with_weight_update(updated)), HasSubstr("already has this update"));
}

TEST(DataParallel, EachStageOfZeroSendsAndHoldsWhatThePaperSays) {
  constexpr double parameters = 16 * layer_parameters;
  const Graph step = *with_weight_update(*with_backward(llama_forward(16, 16)), {.master_weights = true});
  const std::array held{2.0 + 2 + 12, 2 + 2 + 12.0 / 8, 2 + (2 + 12.0) / 8, (2 + 2 + 12.0) / 8};
  for (std::size_t zero = 0; zero < held.size(); ++zero) {
    SCOPED_TRACE(zero);
    const Graph rank = *with_data_parallel(step, {.ranks = 8, .zero = static_cast<int>(zero)});
    EXPECT_EQ(sent_by<AllReduce>(rank), zero == 0 ? 2 * parameters : 0);
    EXPECT_EQ(sent_by<ReduceScatter>(rank), zero == 0 ? 0 : 2 * parameters);
    EXPECT_EQ(sent_by<AllGather>(rank), (zero == 0 ? 0 : zero == 3 ? 4 : 2) * parameters);
    EXPECT_EQ(updated_in(rank), zero == 0 ? parameters : parameters / 8);
    // Buckets in flight add less than one layer's weights and gradients.
    EXPECT_GE(peak_memory(rank)->bytes.value(), held[zero] * parameters);
    EXPECT_LE(peak_memory(rank)->bytes.value(), held[zero] * parameters + 4 * layer_parameters);
  }
}

TEST(DataParallel, ItsCollectivesRunBesideComputeBeforeOrAfterTheUpdate) {
  const Graph step = *with_backward(llama_forward(8, 8192));
  for (int zero = 0; zero <= 3; ++zero) {
    const Graph first = *with_weight_update(*with_data_parallel(step, {8, zero}));
    const Graph last = *with_data_parallel(*with_weight_update(step), {8, zero});
    const Schedule timed = *schedule(devices::h100_sxm, first);
    EXPECT_EQ(timed.time, schedule(devices::h100_sxm, last)->time);
    EXPECT_EQ(peak_memory(first)->bytes, peak_memory(last)->bytes);
    Seconds communicating;
    for (Graph::Id id = 0; id < first.nodes.size(); ++id)
      communicating +=
          first.nodes[id].stream == Graph::Stream::communication ? timed.ends[id] - timed.starts[id] : Seconds();
    EXPECT_GT(timed.exposed, Seconds());  // the last gradient has nothing to hide behind
    EXPECT_LT(timed.exposed, 0.05 * communicating) << zero;
  }
}

TEST(DataParallel, BucketsCloseAtOneAndThenAtTwentyFiveMebibytes) {
  Graph g;
  g.repeat(30, g.input("x", kib(16)), [&](Graph::Id x) { return g.add("product", Gemm{8, 1024, 1024}, {x}); });
  const Graph step = *with_backward(g);
  constexpr double each = 2 << 20;
  EXPECT_THAT(messages_of<AllReduce>(*with_data_parallel(step, {8})),
              ElementsAre(each, 13 * each, 13 * each, 3 * each));
  EXPECT_EQ(messages_of<AllReduce>(*with_data_parallel(step, {.ranks = 8, .bucket = {}})).size(), 30U);
  EXPECT_EQ(with_data_parallel(step, {1, 3})->nodes.size(), step.nodes.size());
}

TEST(DataParallel, ZeroThreeShardsFrozenWeightsButNoCache) {
  Graph g;
  const Graph::Id cache = g.resident("cache", kib(64));
  const Graph::Id frozen = g.resident("frozen", {16, 16}, DType::bf16);
  const Graph::Id x = g.add("trained", Gemm{8, 16, 16}, {g.input("x", Bytes(256))});
  g.add("frozen", Gemm{8, 16, 16}, {{"input", x}, {"weight", g.view("same", frozen, {16, 16})}, {"other", cache}});
  const Graph rank = *with_data_parallel(*with_backward(g), {4, 3});
  EXPECT_EQ(rank.tensors[frozen].size, Bytes(128));
  EXPECT_EQ(rank.tensors[cache].size, kib(64));
  EXPECT_EQ(sent_by<ReduceScatter>(rank), 512);
}

TEST(DataParallel, ACallersOpReadsTheReducedGradient) {
  Graph g;
  const Graph::Id weight = g.resident("weight", mib(2), true);
  g.add("product", Gemm{8, 1024, 1024}, {g.input("x", kib(16)), weight});
  Graph step = *with_backward(g);
  step.add("norm of the gradient", Reduce{1, 1 << 20}, {*step.tensors[weight].gradient});
  const Graph rank = *with_data_parallel(step, {8});
  EXPECT_THAT(rank.nodes.back().reads, ElementsAre(*rank.tensors[weight].gradient));
  EXPECT_THAT(error_of(with_data_parallel(step, {8, 1})),
              HasSubstr("(norm of the gradient): it reads a gradient that ZeRO shards"));
  EXPECT_THAT(error_of(with_data_parallel(rank, {8})), HasSubstr("already reduces"));
  EXPECT_THAT(error_of(with_data_parallel(step, {0})), HasSubstr("ranks"));
  EXPECT_THAT(error_of(with_data_parallel(step, {8, 4})), HasSubstr("zero"));
  EXPECT_THAT(error_of(with_data_parallel(g, {8})), HasSubstr("with_backward"));
}

}  // namespace roofline::test
