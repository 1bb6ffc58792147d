#include "support/models.hpp"
#include "support/shell.hpp"

namespace roofline::test {

inline Scenario requests(std::int64_t input, std::int64_t output, std::int64_t concurrency = 0) {
  return {.phase = Phase::serve, .input_tokens = input, .output_tokens = output, .concurrency = concurrency};
}

TEST(Serving, AStaticBatchIsItsPrefillAndThenItsDecodeSteps) {
  Scenario s = requests(512, 100, 8);
  s.load = RequestLoad::static_batch;
  const Plan served = planned("llama-3-8b", s);
  const Plan prefill = planned("llama-3-8b", {.phase = Phase::prefill, .batch = 8, .seq = 512, .engine = Engine::vllm});
  const Plan decode = planned("llama-3-8b", {.phase = Phase::decode, .batch = 8, .seq = 562, .engine = Engine::vllm});
  EXPECT_NEAR(served.serving.ttft / prefill.time, 1, 1e-9);
  EXPECT_NEAR(served.serving.tpot / decode.time, 1, 1e-9);
  EXPECT_NEAR(served.tokens_per_s_per_gpu * (prefill.time + 99 * decode.time).value(), 800, 1e-6);
  EXPECT_NEAR(served.model_flops / (prefill.model_flops + 99 * decode.model_flops), 1, 1e-9);
  EXPECT_EQ(served.serving.prefill_bound, Bound::compute);
  EXPECT_EQ(served.serving.decode_bound, Bound::memory);
}

TEST(Serving, ReplicasThatExchangeNothingScaleFully) {
  Scenario s = requests(1024, 128, 64);
  s.gpus = 8;
  EXPECT_NEAR(advise(devices::h100_sxm, *find_model("llama-3-8b"), s)->scaling_efficiency, 1, 1e-9);
}

TEST(Serving, EveryLoadKeepsLittlesLawAndDoesTheSameWork) {
  for (const Engine engine : all<Engine>()) {
    for (const RequestLoad load : all<RequestLoad>()) {
      for (const auto& [input, output, open] : {std::tuple(100, 50, 1), {20000, 4, 6}, {1000, 20, 200}, {64, 1, 3}}) {
        Scenario s = requests(input, output, open);
        std::tie(s.engine, s.load, s.pipeline_parallel) = std::tuple(engine, load, 2);
        const Plan p = planned("llama-3-8b", s);
        const Seconds latency = p.serving.ttft + (output - 1) * p.serving.tpot;
        EXPECT_GT(p.serving.ttft, Seconds());
        EXPECT_TRUE(output == 1 || std::abs(2 * p.tokens_per_s_per_gpu * latency.value() / (open * output) - 1) < 1e-9);
        const double in_layers = 2 * 6.98e9 * open * (input + output - 1);
        EXPECT_THAT(p.model_flops.value() / in_layers,
                    AllOf(testing::Gt(0.99), testing::Lt(input > 1000 ? 1.4 : 1.06)));
      }
    }
  }
}

TEST(Serving, OtherPromptsSlowAnAnswerAndChunksShortenTheSteps) {
  const Seconds alone =
      planned("llama-3-8b", {.phase = Phase::decode, .batch = 32, .seq = 4160, .engine = Engine::vllm}).time;
  EXPECT_GT(planned("llama-3-8b", requests(4096, 128, 32)).serving.tpot, 2 * alone);
  Scenario chunked = requests(4096, 16, 64);
  const Plan whole = planned("llama-3-8b", chunked);
  chunked.prefill_chunk = 512;
  EXPECT_LT(planned("llama-3-8b", chunked).serving.tpot, whole.serving.tpot / 4);
  EXPECT_GT(planned("llama-3-8b", chunked).serving.ttft, whole.serving.ttft);
}

TEST(Serving, TheCacheOrALimitChoosesTheConcurrency) {
  const Plan fullest = planned("llama-3-8b", requests(4000, 96));
  const std::int64_t most = fullest.scenario.concurrency;
  EXPECT_EQ(fullest.memory.parts[MemoryUse::kv_cache], gib(0.5) * static_cast<double>(most));
  EXPECT_TRUE(fullest.fits);
  EXPECT_FALSE(planned("llama-3-8b", requests(4000, 96, most + 1)).fits);

  Scenario limited = requests(4000, 96);
  limited.max_tpot = us(30'000);
  const Plan p = planned("llama-3-8b", limited);
  EXPECT_LE(p.serving.tpot, limited.max_tpot);
  limited.concurrency = p.scenario.concurrency + 1;
  EXPECT_FALSE(planned("llama-3-8b", limited).serving.meets_limits);
}

TEST(Serving, SplitExpertsBeatWholeCopiesOnManyGpus) {
  const Scenario s{.phase = Phase::decode, .batch = 128, .dtype = DType::fp8, .gpus = 128};
  const Plan best = search_layouts(*find_device("h800"), *find_model("deepseek-v3"), s)->at(0);
  EXPECT_GE(best.scenario.expert_parallel, 16);
  EXPECT_NEAR(best.tokens_per_s_per_gpu / 2324, 1, 0.35);  // as DeepSeek reports it
}

TEST(Serving, BadRequestsNameTheirField) {
  const auto refusal = [](const Scenario& s) { return error_of(plan(devices::l4, *find_model("gpt2"), s)); };
  EXPECT_THAT(refusal(requests(8, 0)), HasSubstr("output_tokens"));
  EXPECT_THAT(refusal(requests(8, 8, -1)), HasSubstr("concurrency"));
  EXPECT_THAT(refusal({.phase = Phase::decode, .concurrency = 4}), HasSubstr("concurrency is for the phase serve"));
  EXPECT_THAT(refusal({.engine = Engine::sglang}), HasSubstr("engine"));
}

class ServeCommand : public Shell {
 protected:
  nlohmann::json served(const std::string& flags) {
    return nlohmann::json::parse(
        run("roofline model llama-3-70b --phase serve --input-tokens 2048 --output-tokens 128 --format json " + flags)
            .out);
  }
};

TEST_F(ServeCommand, ASearchRanksByCostWithinTheLimit) {
  const std::string flags =
      "--dtype fp8 --max-tpot-ms 50 --search -d b200 -d h100-sxm --price b200=50 --price h100-sxm=2";
  const auto layouts = served(flags + " --plot frontier.svg")["layouts"];
  EXPECT_EQ(layouts.at(0)["device"], "h100-sxm");
  EXPECT_EQ(layouts.back()["device"], "b200");
  for (const auto& each : layouts) {
    EXPECT_LE(each["tpot_ms"], 50);
    EXPECT_GE(each["dollars_per_million_tokens"], layouts[0]["dollars_per_million_tokens"]);
  }
  EXPECT_THAT(contents_of(folder / "frontier.svg"),
              AllOf(HasSubstr("for each user"), HasSubstr("b200"), HasSubstr("h100-sxm")));
}

TEST_F(ServeCommand, WhatDoesNotFitHasNoPriceAndARemedyThatBeatsFewerRequests) {
  const std::string flags = "-d h100-sxm --dtype fp8 --engine sglang --price 2 ";
  const auto first = served(flags + "--concurrency 64");
  EXPECT_EQ(first["fits"], false);
  EXPECT_TRUE(first["dollars_per_million_tokens"].is_null());
  const auto mended = served(flags + "--concurrency 64 " + first["remedy"].get<std::string>());
  EXPECT_EQ(mended["fits"], true);
  EXPECT_GT(mended["output_tokens_per_s_per_gpu"], served(flags)["output_tokens_per_s_per_gpu"]);
}

}  // namespace roofline::test
