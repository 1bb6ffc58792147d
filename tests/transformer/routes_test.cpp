// One model by each route: its plan, its graph, a graph that is written by hand, and its printed list.

#include "support/graphs.hpp"
#include "support/models.hpp"
#include "support/shell.hpp"

namespace roofline::test {

/// One preset for each kind of layer, cut down to a few layers.
inline std::vector<Transformer> short_models() {
  std::vector<Transformer> models;
  for (const char* name : {"llama-3-8b", "gpt2", "bert-base", "phi-3-mini", "pythia-6.9b", "gemma-2-2b",
                           "qwen3-30b-a3b", "gpt-oss-20b", "llama-4-scout", "deepseek-v3.2", "deepseek-v4-flash",
                           "qwen3.5-35b-a3b", "nemotron-3-nano", "gemma-4-26b-a4b"}) {
    Transformer& model = models.emplace_back(*load_model(name));
    model.layers = 6;
    model.windowed_layers = std::min<std::int64_t>(model.windowed_layers, 3);
    model.experts.dense_layers = std::min<std::int64_t>(model.experts.dense_layers, 3);
  }
  return models;
}

inline std::vector<Scenario> scenarios_for(const Transformer& model) {
  const std::int64_t experts = model.experts.count > 0 ? 4 : 1;
  std::vector<Scenario> all{
      {.batch = 2},
      {.recompute = Recompute::selective, .compile = true, .mtp = model.design.prediction_modules > 0},
      {.dtype = DType::fp32, .recompute = Recompute::selective_op},
      {.dtype = DType::fp8, .tensor_parallel = 2, .recompute = Recompute::full},
      {.dtype = DType::fp8, .tensor_parallel = 2, .expert_parallel = experts, .framework = Framework::megatron},
      {.recompute = Recompute::full, .context_parallel = 2, .framework = Framework::megatron},
      {.tensor_parallel = 2, .recompute = Recompute::selective_op, .framework = Framework::nanotron},
      {.framework = Framework::llmq},
      {.recompute = Recompute::full, .lora_rank = 8},
      {.expert_parallel = experts, .compile = true},
      {.phase = Phase::prefill, .dtype = DType::fp8, .tensor_parallel = 2}};
  if (model.causal)
    all.push_back({.phase = Phase::decode,
                   .batch = 8,
                   .dtype = DType::fp8,
                   .expert_parallel = experts,
                   .engine = Engine::tensorrt_llm});
  for (Scenario& each : all) each.seq = 512;
  return all;
}

/// The predicted time of the ops that a plan's graph has too.
inline Seconds time_in_micro_steps(const Plan& p) {
  Seconds time;
  for (const PlannedOp& each : p.ops) {
    const std::string& name = each.listed.name;
    const bool is_between_steps = name == "optimiser" || name.find("gradient ") == 0 || name.find("weight") == 0 ||
                                  name == "casts of weights" || name == "copies of gradients";
    if (!is_between_steps) time += each.listed.count * each.prediction.time;
  }
  return time;
}

inline Seconds time_of_nodes(const Graph& graph) {
  const Schedule times = *schedule(devices::b200, graph);
  Seconds time;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) time += times.ends[i] - times.starts[i];
  return time;
}

/// The peak without the weights, their gradients and the cache.
inline Bytes peak_of_activations(Graph graph) {
  const PeakMemory peak = *peak_memory(graph);
  Bytes bytes;
  std::set<Graph::Id> gradients;
  for (const Graph::Tensor& tensor : graph.tensors) {
    if (tensor.resident && tensor.gradient) gradients.insert(*tensor.gradient);
  }
  for (const Graph::Id id : peak.alive)
    bytes += graph.tensors[id].resident || gradients.contains(id) ? Bytes() : graph.tensors[id].size;
  return bytes;
}

TEST(Routes, AModelsGraphIsValidAndTakesTheTimeOfItsPlan) {
  for (const Transformer& model : short_models()) {
    int number = 0;
    for (const Scenario& scenario : scenarios_for(model)) {
      SCOPED_TRACE(model.name + ", scenario " + std::to_string(number++));
      const Result<Graph> graph = model_graph(devices::b200, model, scenario);
      ASSERT_TRUE(graph) << graph.error().message.view();
      // A plan prices alike layers once, but with frozen embeddings the first of these six finds no input's gradient.
      const double tolerance = scenario.lora_rank > 0 ? 0.03 : 0.01;
      EXPECT_NEAR(time_of_nodes(*graph) / time_in_micro_steps(*plan(devices::b200, model, scenario)), 1, tolerance);
    }
  }
}

TEST(Routes, AModelsGraphHoldsTheActivationsOfItsPlan) {
  Transformer model = *find_model("llama-3-8b");
  model.layers = 8;
  for (const std::int64_t vocab : {1024, 128256}) {
    for (const Recompute recompute : all<Recompute>()) {
      model.vocab = vocab;
      // A long sequence puts the peak before any weight's gradient, and Megatron's profile adds nothing to its tensors.
      const Scenario scenario{.seq = 65536, .recompute = recompute, .framework = Framework::megatron};
      const Memory memory = plan(devices::b200, model, scenario)->memory;
      EXPECT_NEAR(peak_of_activations(*model_graph(devices::b200, model, scenario)) /
                      (memory.parts[MemoryUse::activations] + memory.parts[MemoryUse::logits]),
                  1, 0.01)
          << vocab << ' ' << to_string(recompute);
    }
  }
}

TEST(Routes, ALayerIsTheOneThatAFrameworkWouldWriteDown) {
  const auto one_layer = [](const auto& figure) { return figure(3) - figure(2); };
  const auto by_hand = [](std::int64_t layers) {
    return *with_backward(llama_forward(static_cast<int>(layers), 8192));
  };
  const auto by_model = [](std::int64_t layers) {
    Transformer model = *find_model("llama-3-8b");
    model.layers = layers;
    return *model_graph(devices::h100_sxm, model, {.seq = 8192, .framework = Framework::megatron});
  };
  const auto time = [&](const auto& route) {
    return one_layer([&](std::int64_t layers) { return schedule(devices::h100_sxm, route(layers))->time; });
  };
  EXPECT_NEAR(time(by_model) / time(by_hand), 1, 0.03);
}

TEST(Routes, APolicyNeverKeepsAWideTensorInPlaceOfItsCast) {
  Transformer model = *load_model("qwen3-30b-a3b");
  model.layers = 1;
  const Scenario scenario{.dtype = DType::fp8, .recompute = Recompute::selective, .framework = Framework::megatron};
  const Graph graph = *model_graph(devices::b200, model, scenario);
  const auto is_cast_again = [](const Graph::Node& node) {
    return node.pass == Graph::Pass::recompute && node.listed.op.kind() == "quantise";
  };
  // One follows the attention's norm and one the activation. Those after the attention and the gather are kept.
  EXPECT_EQ(std::ranges::count_if(graph.nodes, is_cast_again), 2);
}

TEST(Routes, ASevererPolicyKeepsLessWithAdaptersToo) {
  for (const std::int64_t rank : {0, 16}) {
    const auto activations = [&](Recompute recompute) {
      return plan(devices::b200, *find_model("llama-3-8b"), {.recompute = recompute, .lora_rank = rank})
          ->memory.parts[MemoryUse::activations];
    };
    EXPECT_LT(activations(Recompute::selective), 0.8 * activations(Recompute::none));
    EXPECT_LT(activations(Recompute::selective_op), 0.8 * activations(Recompute::selective));
  }
}

TEST(Routes, AModelsGraphCanBeFinishedAndPlanned) {
  const Scenario scenario{.seq = 1024, .pipeline_parallel = 2, .accumulate = 4};
  const Graph staged = *model_graph(devices::h100_sxm, *find_model("gpt2"), scenario);
  EXPECT_EQ(staged.micro_batches, 4);
  EXPECT_EQ(peak_memory(staged)->devices.size(), 2U);

  const Graph step = *with_weight_update(
      *with_data_parallel(*model_graph(devices::h100_sxm, *find_model("gpt2"), {.batch = 8}), {.ranks = 8}));
  const Bytes budget = 0.8 * peak_memory(step)->bytes;
  const StepPlan best = *best_step(devices::h100_sxm, step, {.budget = budget});
  EXPECT_LE(best.peak, budget);
  EXPECT_LT(best.time, schedule(devices::h100_sxm, step)->time);
  EXPECT_THAT(error_of(model_graph(devices::l4, *find_model("gpt2"),
                                   {.phase = Phase::serve, .input_tokens = 1, .output_tokens = 1})),
              HasSubstr("prefill"));
}

TEST(Routes, ACallerCanDescribeAHybridModel) {
  const Transformer read = *load_model("nemotron-h-56b");
  Transformer built{"hybrid", 2, read.hidden, read.heads, read.intermediate, read.vocab, read.kv_heads, read.head_dim};
  built.mlp = Mlp::relu;
  built.design.layers = {{.mixer = Transformer::Mixer::recurrence, .has_mlp = false},
                         {.mixer = Transformer::Mixer::none}};
  built.design.recurrence =
      Transformer::Recurrence{.heads = 4, .head_dim = 8, .groups = 2, .state_dim = 16, .conv_kernel = 4};
  const double hidden = 8192;
  const double channels = 4 * 8 + 2 * 2 * 16;
  const double recurrence = hidden * (channels + 4 * 8 + 4) + 4 * channels + 3 * 4 + 4 * 8 + 4 * 8 * hidden;
  EXPECT_EQ(plan(devices::b200, built)->parameters, (2 * 131072 + 3 + 2 * 32768) * hidden + recurrence);
}

TEST(Routes, ADesignThatCannotBeBuiltIsRefused) {
  const auto refusal = [](const Transformer::Design& design) {
    Transformer model = *find_model("llama-3-8b");
    model.design = design;
    return error_of(plan(devices::b200, model));
  };
  EXPECT_THAT(refusal({.layers = {{.formats = {1}}}}), HasSubstr("a format that there is not"));
  EXPECT_THAT(refusal({.layers = {{.head_dim = -1}}}), HasSubstr("out of range"));
  EXPECT_THAT(refusal({.quirks = {.output_groups = 5, .output_rank = 8}}), HasSubstr("must divide"));
  EXPECT_THAT(refusal({.prediction_modules = 1, .prediction_layers = {{.has_experts = true}}}),
              HasSubstr("experts.count"));
  EXPECT_THAT(refusal({.quantisation = {.formats = {{.group_bytes = -2}}}}), HasSubstr("quantisation"));
  EXPECT_THAT(refusal({.quirks = {.residual_streams = 2, .per_layer_width = 8, .per_layer_vocab = 8}}),
              HasSubstr("per-layer"));
}

TEST(Routes, AdaptersGetFusionsAndNoFusionIsAGuess) {
  const Advice advice = *advise(devices::h100_sxm, *find_model("llama-3-8b"), {.lora_rank = 16});
  EXPECT_THAT(advice.hints, testing::Contains(testing::Field(&Hint::change,
                                                             AllOf(HasSubstr("torch.compile"), HasSubstr("RMSNorm")))));
  EXPECT_THAT(advice.hints, testing::Each(testing::Field(&Hint::is_guess, false)));
}

class ReadBack : public Shell {
 protected:
  nlohmann::json json_of(const std::string& command) {
    const Run result = run(command + " --format json");
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }

  /// Both as the command prints it, and as `roofline ops` reads each of its formats back.
  template <class Compare>
  void compare_routes(const std::string& command, const Compare& compare) {
    const nlohmann::json printed = json_of(command);
    for (const std::string format : {"csv", "json"}) {
      SCOPED_TRACE(testing::Message() << command << " as " << format);
      const nlohmann::json again =
          json_of(std::string(command).append(" --format ").append(format).append(" | roofline ops -"));
      ASSERT_EQ(again["ops"].size(), printed["ops"].size());
      for (std::size_t i = 0; i < printed["ops"].size(); ++i)
        EXPECT_DOUBLE_EQ(again["ops"][i]["predicted_us"], printed["ops"][i]["predicted_us"])
            << printed["ops"][i]["name"];
      compare(printed, again);
    }
  }
};

TEST_F(ReadBack, AListOnSeveralDevicesKeepsItsPeakAndItsHints) {
  std::ofstream(folder / "list.csv") << "name,op,m,n,k,rows,cols,ranks,message_bytes,inputs\n"
                                        "up,gemm,8192,3072,768,,,,,\nact,gelu,,,,8192,3072,,,up\n"
                                        "down,gemm,8192,768,3072,,,,,act\nsum,all_reduce,,,,,,16,12582912,down\n";
  compare_routes("roofline ops list.csv -d h100-sxm -d l40s --gpus-per-node 4 --network roce:100 --bus-bandwidth 20",
                 [](const nlohmann::json& printed, const nlohmann::json& again) {
                   EXPECT_EQ(again["peak_bytes"], 2 * 8192 * 3072 * 2);
                   EXPECT_EQ(again["hints"], printed["hints"]);
                   EXPECT_THAT(again["hints"].dump(), HasSubstr("epilogue"));
                 });
}

TEST_F(ReadBack, ANumberTellsRowsOfOneNameApart) {
  const auto fused_rows = [&](const std::string& input) {
    std::ofstream(folder / "list.csv") << "name,op,m,n,k,rows,cols,inputs\n"
                                          "up,gemm,8192,3072,768,,,\nup,gemm,8192,3072,768,,,\n"
                                       << "act,gelu,,,,8192,3072," << input << '\n';
    return json_of("roofline ops list.csv -d h100-sxm")["hints"][0]["ops"].dump();
  };
  EXPECT_EQ(fused_rows("up"), "[1,2]");
  EXPECT_EQ(fused_rows("up#1"), "[0,2]");
  EXPECT_EQ(fused_rows("UP#1"), "[0,2]");
}

TEST_F(ReadBack, ANestedValueKeepsItsDigits) {
  std::ofstream(folder / "list.json") << R"([{"op": "gelu", "rows": 8, "cols": 8, "ids": [123456789012345678901234]}])";
  EXPECT_THAT(run("roofline ops list.json -d l4 --format json").out, HasSubstr("123456789012345678901234"));
}

TEST_F(ReadBack, AModelKeepsItsCollectivesAndItsFusions) {
  const auto savings = [](const nlohmann::json& report) {
    std::map<std::string, double> by_change;
    for (const nlohmann::json& hint : report["hints"]) {
      if (!hint["ops"].empty())
        by_change[hint["device"].get<std::string>() + hint["change"].get<std::string>()] +=
            hint["saved_us"].get<double>();
    }
    return by_change;
  };
  for (const std::string flags : {"llama-3-8b -d h100-sxm -d l40s --gpus 64 --tp 4 --zero 3 --recompute full",
                                  "gemma-2-2b -d a100-sxm-80gb --gpus 16 --cp 2 --network efa:100 --lora-rank 8"}) {
    compare_routes("roofline model " + flags, [&](const nlohmann::json& printed, const nlohmann::json& again) {
      ASSERT_THAT(savings(printed), Not(IsEmpty()));
      for (const auto& [change, saved] : savings(printed))
        EXPECT_NEAR(savings(again)[change], saved, 1e-6 * saved) << change;
      EXPECT_TRUE(again["peak_bytes"].is_null());  // its rows stand for many layers
    });
  }
}

}  // namespace roofline::test
