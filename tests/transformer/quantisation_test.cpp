#include "support/models.hpp"
#include "support/shell.hpp"

namespace roofline::test {

// Two layers. In each, attention has four weights of 256 x 256, and the MLP three of 256 x 512.
constexpr double attention_weights = 2 * 4 * 256 * 256;
constexpr double mlp_weights = 2 * 3 * 256 * 512;
constexpr double layer_weights = attention_weights + mlp_weights;
constexpr double other_bytes = 2 * (2 * 1000 * 256 + 5 * 256);  // the embedding, the head and the norms

inline std::string quantised_config(const std::string& settings) {
  return R"({"model_type": "llama", "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2,
      "num_attention_heads": 2, "vocab_size": 1000, "quantization_config": )" +
         settings + "}";
}

inline Plan quantised_plan(const std::string& settings, const Scenario& scenario = {Phase::decode},
                           const Device& device = devices::b200) {
  return *plan(device, *model_from(quantised_config(settings)), scenario);
}

inline double bytes_in_layers(const Plan& p) { return p.memory.parts[MemoryUse::weights].value() - other_bytes; }

TEST(QuantisedCheckpoint, EachFormatHasItsBytesAndScales) {
  const std::map<std::string, double> bytes_for_each_weight{
      {R"({"quant_method": "fp8", "weight_block_size": [128, 128]})", 1 + 4.0 / (128 * 128)},
      {R"({"quant_method": "modelopt", "quant_algo": "NVFP4"})", 0.5 + 1.0 / 16},
      {R"({"quant_method": "modelopt", "quant_algo": "MXFP4"})", 0.5 + 1.0 / 32},
      {R"({"quant_method": "awq", "bits": 4, "group_size": 64})", 0.5 + 2.5 / 64},
      {R"({"quant_method": "gptq", "bits": 8, "group_size": 128})", 1 + 3.0 / 128},
      {R"({"quant_method": "compressed-tensors", "config_groups": {"g": {"targets": ["Linear"],
          "weights": {"num_bits": 4, "type": "int", "group_size": 32}}}})",
       0.5 + 2.0 / 32},
      {R"({"quant_method": "gptq", "bits": 3, "group_size": 128})", 3.0 / 8 + (2 + 3.0 / 8) / 128},
      {R"({"quant_method": "mxfp8", "weight_block_size": [1, 32]})", 1 + 1.0 / 32},
      {R"({"quant_method": "nvfp4"})", 0.5 + 1.0 / 16},
      {R"({"quant_method": "auto-round", "bits": 4, "group_size": 64, "data_type": "int"})", 0.5 + 2.5 / 64},
      {R"({"quant_method": "auto-round", "bits": 4, "group_size": 16, "data_type": "nv_fp"})", 0.5 + 1.0 / 16},
      {R"({"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp8_e4m3", "qscheme": "per_tensor"}}})",
       1},
      {R"({"quant_method": "quark", "global_quant_config": {"weight":
          {"dtype": "fp6_e3m2", "qscheme": "per_group", "group_size": 32}}})",
       0.75 + 1.0 / 32},
      {R"({"quant_method": "quark", "global_quant_config": {"weight": [
          {"dtype": "fp4", "qscheme": "per_group", "group_size": 16}, {"dtype": "fp8_e4m3"}]}})",
       0.5 + 1.0 / 16},
      {R"({"quant_method": "torchao", "quant_type": {"default":
          {"_type": "Int4WeightOnlyConfig", "_data": {"group_size": 32}}}})",
       0.5 + 4.0 / 32}};
  for (const auto& [settings, bytes] : bytes_for_each_weight)
    EXPECT_NEAR(bytes_in_layers(quantised_plan(settings)), bytes * layer_weights, 64) << settings;
}

TEST(QuantisedCheckpoint, ModulesThatItLeavesOutStayWide) {
  const auto bytes = [](const std::string& list) {
    return bytes_in_layers(quantised_plan(R"({"quant_method": "fp8", "ignored_layers": )" + list + "}"));
  };
  EXPECT_NEAR(bytes(R"(["lm_head", "model.layers.0.mlp.gate"])"), layer_weights, 64);
  EXPECT_NEAR(bytes(R"(["model.layers.*.self_attn"])"), layer_weights + attention_weights, 64);
  EXPECT_NEAR(bytes(R"(["re:.*down_proj$"])"), layer_weights + mlp_weights / 3, 64);
  EXPECT_NEAR(bytes(R"(["model.layers.1*"])"), 1.5 * layer_weights, 64);
}

TEST(QuantisedCheckpoint, TheScenarioWinsAndTheDeviceDecidesTheProducts) {
  const std::string fp8 = R"({"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"})";
  EXPECT_EQ(quantised_plan(fp8).scenario.dtype, DType::fp8);
  EXPECT_EQ(quantised_plan(fp8).scenario.kv_dtype, DType::fp8);
  const Plan on_ampere = quantised_plan(fp8, {Phase::decode}, devices::a40);
  EXPECT_EQ(on_ampere.scenario.dtype, DType::bf16);
  EXPECT_NEAR(bytes_in_layers(on_ampere), layer_weights, 64);
  const Plan wide = quantised_plan(fp8, {.phase = Phase::decode, .weight_dtype = DType::bf16, .kv_dtype = DType::bf16});
  EXPECT_EQ(bytes_in_layers(wide), 2 * layer_weights);
  EXPECT_EQ(wide.memory.parts[MemoryUse::kv_cache], 2 * quantised_plan(fp8).memory.parts[MemoryUse::kv_cache]);
  EXPECT_EQ(bytes_in_layers(quantised_plan(fp8, {Phase::train})), 2 * layer_weights);
}

TEST(QuantisedCheckpoint, AModuleMayHaveBitsOfItsOwn) {
  constexpr double four_bits = 0.5 + 2.5 / 128;
  constexpr double eight_bits = 1 + 3.0 / 128;
  const auto with_eight_bits = [&](double weights) {
    return four_bits * (layer_weights - weights) + eight_bits * weights;
  };
  const auto gptq = [](const std::string& rules) {
    return bytes_in_layers(quantised_plan(R"({"quant_method": "gptq", "bits": 4, "dynamic": {)" + rules + "}}"));
  };
  EXPECT_EQ(gptq(R"("+:.*v_proj": {"bits": 8})"), with_eight_bits(attention_weights / 4));
  EXPECT_EQ(gptq(R"(".*layers.1.mlp.gate_proj": {"bits": 8})"), with_eight_bits(mlp_weights / 6));
  EXPECT_EQ(gptq(R"(".*qkv_proj": {"bits": 8}, "lm_head": {})"), with_eight_bits(attention_weights * 3 / 4));
  EXPECT_EQ(gptq(R"(".*": {"bits": 8}, "-:.*mlp": {})"), eight_bits * attention_weights + 2 * mlp_weights);
  EXPECT_EQ(bytes_in_layers(quantised_plan(R"({"quant_method": "auto-round", "bits": 4, "group_size": 128,
                "extra_config": {"model.layers.0.mlp.down_proj": {"bits": 8}}})")),
            with_eight_bits(mlp_weights / 6));
}

TEST(QuantisedCheckpoint, TheHeadIsNarrowOnlyWhereTheFileSaysSo) {
  constexpr double saved_in_head = (2 - (0.5 + 2.5 / 128)) * 1000 * 256;
  EXPECT_EQ(bytes_in_layers(quantised_plan(R"({"quant_method": "gptq", "bits": 4})")) -
                bytes_in_layers(quantised_plan(R"({"quant_method": "gptq", "bits": 4, "lm_head": true})")),
            saved_in_head);
}

/// The bytes that fp8 saves in one layer of four experts, each with three weights of 64 x 32, or in an MLP of that
/// size.
inline double saved_by_fp8(nlohmann::json config, const char* target) {
  config.update({{"hidden_size", 64},
                 {"num_hidden_layers", 1},
                 {"num_attention_heads", 8},
                 {"num_key_value_heads", 2},
                 {"intermediate_size", 32},
                 {"moe_intermediate_size", 32},
                 {"num_experts_per_tok", 1},
                 {"vocab_size", 100}});
  const auto bytes = [&] {
    Warnings warnings;
    const Plan p = *plan(devices::b200, *model_from(config.dump(), warnings.sink()), {Phase::decode});
    EXPECT_THAT(warnings.all, IsEmpty());
    return p.memory.parts[MemoryUse::weights].value();
  };
  const double wide = bytes();
  config["quantization_config"] = {{"quant_algo", "MIXED_PRECISION"},
                                   {"quantized_layers", {{target, {{"quant_algo", "FP8"}}}}}};
  return wide - bytes();
}

TEST(QuantisedCheckpoint, EachFamilyHasItsOwnNames) {
  constexpr double weight = 64 * 32;
  const auto with_experts = [](const char* type, const char* key) {
    return nlohmann::json{{"model_type", type}, {key, 4}};
  };
  EXPECT_EQ(saved_by_fp8(with_experts("deepseek_v4", "n_routed_experts"), "layers.0.ffn.experts"), 12 * weight);
  EXPECT_EQ(saved_by_fp8(with_experts("mixtral", "num_local_experts"), "*.block_sparse_moe.experts.*.w1"), 4 * weight);
  EXPECT_EQ(saved_by_fp8(with_experts("granitemoe", "num_local_experts"), "block_sparse_moe.input_linear"), 8 * weight);
  nlohmann::json gemma = with_experts("gemma4_text", "num_experts");
  gemma.update({{"enable_moe_block", true}, {"top_k_experts", 1}});
  EXPECT_EQ(saved_by_fp8(gemma, "model.language_model.layers.0.mlp*"), 3 * weight);
  EXPECT_EQ(saved_by_fp8(gemma, "model.language_model.layers.0.experts"), 12 * weight);
  EXPECT_EQ(saved_by_fp8({{"model_type", "starcoder2"}}, "model.layers.0.mlp.c_fc"), weight);
  EXPECT_EQ(saved_by_fp8({{"model_type", "opt"}}, "model.decoder.layers.0.fc2"), weight);
}

TEST(QuantisedCheckpoint, AutoRoundHasRegexesAndAListOfBlocks) {
  const auto bytes = [](const std::string& keys) {
    return bytes_in_layers(
        quantised_plan(R"({"quant_method": "auto-round", "bits": 8, "data_type": "mx_fp", )" + keys + "}"));
  };
  constexpr double saved = 1 - 1.0 / 32;
  EXPECT_EQ(bytes(R"("extra_config": {".*mlp.gate.*": {"bits": 16}})"),
            2 * layer_weights - saved * (layer_weights - mlp_weights / 3));
  EXPECT_EQ(bytes(R"("block_name_to_quantize": "model.layers.1")"), 2 * layer_weights - saved * layer_weights / 2);
}

TEST(QuantisedCheckpoint, ExpertsThatDifferAreDoubted) {
  const auto doubt = [](const std::string& ignored) {
    return model_from(R"({"model_type": "mixtral", "num_local_experts": 3, "quantization_config":
        {"quant_method": "fp8", "ignored_layers": [)" +
                      ignored + "]}}")
        ->design.quantisation.doubt;
  };
  EXPECT_NE(doubt(R"("experts.0.w1", "experts.1.w1")"), "");
  EXPECT_NE(doubt(R"("re:.*experts.[01].*")"), "");
  EXPECT_EQ(doubt(R"("experts.0.w1", "experts.1.w1", "experts.2.w1")"), "");
}

TEST(QuantisedCheckpoint, AMixedOneKeepsTheFp8ThatItWasMadeFrom) {
  const Plan p = quantised_plan(R"({"quant_method": "fp8", "quant_algo": "MIXED_PRECISION", "ignore": ["*.self_attn.*"],
      "quantized_layers": {"mlp": {"quant_algo": "NVFP4"}}})");
  EXPECT_EQ(bytes_in_layers(p), attention_weights + (0.5 + 1.0 / 16) * mlp_weights);
}

TEST(QuantisedCheckpoint, WhatWeCannotSizeIsDoubted) {
  const Record doubts{
      {R"({"quant_method": "aqlm"})", "'aqlm'"},
      {R"({"format": "dense", "config_groups": {"g": {"weights": {"num_bits": 8}}}})", "not known"},
      {R"({"quant_method": "mxfp4"})", "none of the weights"},
      {R"({"config_groups": {"g": {"targets": ["Linear", "Embedding"], "weights": {"num_bits": 8}}}})", "'Embedding'"},
      {R"({"quant_method": "gptq", "bits": 1})", "'gptq'"},
      {R"({"quant_method": "fp8", "sparsity_config": {"format": "sparse-24-bitmask"}})", "'sparse-24-bitmask'"},
      {R"({"quant_algo": "MIXED_PRECISION", "quantized_layers": {"blocks.0.ffn": {"quant_algo": "FP8"}}})",
       "'blocks.0.ffn'"},
      {R"({"quant_algo": "MIXED_PRECISION", "quantized_layers": {"mlp.experts": {"quant_algo": "FP8"}}})",
       "'mlp.experts'"},
      {R"({"quant_algo": "MIXED_PRECISION", "quantized_layers": {"embed_tokens": {"quant_algo": "FP8"}}})",
       "'embed_tokens'"},
      {R"({"quant_method": "fp8", "ignored_layers": ["model.layers.0.ffn"]})", "'model.layers.0.ffn'"},
      {R"({"quant_method": "fp8", "ignored_layers": ["mlp.experts.7.up_proj"]})", "'mlp.experts.7.up_proj'"}};
  for (const auto& [settings, cause] : doubts) {
    Warnings warnings;
    EXPECT_THAT(model_from(quantised_config(settings), warnings.sink())->design.quantisation.doubt, HasSubstr(cause));
    EXPECT_THAT(warnings.all, ElementsAre(AllOf(HasSubstr(cause), HasSubstr("--weight-dtype"))));
  }
  const std::string harmless = R"({"quant_method": "fp8", "ignored_layers": ["lm_head", "model.embed_tokens", "visual*",
      "re:.*mlp.gate$", "model.layers.0.input_layernorm", "model.layers.2.ffn", "re:.*shared_experts.*", "mamba", "LlamaAttention"]})";
  EXPECT_EQ(model_from(quantised_config(harmless))->design.quantisation.doubt, "");
}

using QuantisedFolder = Shell;

TEST_F(QuantisedFolder, ModelOptimizersFileIsReadBesideTheConfig) {
  std::ofstream(folder / "config.json") << quantised_config("null");
  std::ofstream(folder / "hf_quant_config.json") << R"({"quantization": {"quant_algo": "NVFP4"}})";
  EXPECT_EQ(plan(devices::b200, *load_model(folder.string()), {Phase::decode})->scenario.dtype, DType::fp4);
  std::ofstream(folder / "hf_quant_config.json") << "{";
  EXPECT_THAT(error_of(load_model(folder.string())), HasSubstr("hf_quant_config.json"));
}

TEST_F(QuantisedFolder, ADoubtedSizeIsNoConfidentAnswerUntilTheTypeIsGiven) {
  std::ofstream(folder / "config.json") << quantised_config(R"({"quant_method": "aqlm"})");
  const std::string command = "roofline model . -d l4 --phase decode ";
  for (const char* flags : {"", "--search"})
    EXPECT_THAT(run(command + flags).out, testing::StartsWith("The size of the weights is NOT known"));
  EXPECT_THAT(nlohmann::json::parse(run(command + "--format json").out)["size_doubt"].dump(), HasSubstr("aqlm"));
  EXPECT_THAT(run(command + "--weight-dtype int4").out, testing::StartsWith("The model fits"));
}

TEST_F(QuantisedFolder, OurTotalIsCheckedAgainstTheIndexAndItsFiles) {
  constexpr auto in_fp8 = static_cast<std::uintmax_t>(layer_weights + other_bytes);
  const auto doubt = [&](std::uintmax_t total, const char* tensor = "lm_head.weight") {
    std::ofstream(folder / "model.safetensors.index.json")
        << nlohmann::json{{"metadata", {{"total_size", total}}}, {"weight_map", {{tensor, "shard"}}}};
    return load_model(folder.string())->design.quantisation.doubt;
  };
  std::ofstream(folder / "config.json") << quantised_config(R"({"quant_method": "fp8"})");
  constexpr auto in_bf16 = static_cast<std::uintmax_t>(2 * layer_weights + other_bytes);
  EXPECT_EQ(doubt(in_fp8), "");
  EXPECT_THAT(doubt(in_fp8 / 2), HasSubstr("index has 1.17 MB of weights, where we count 2.34 MB"));
  EXPECT_NE(doubt(in_bf16), "");
  EXPECT_EQ(doubt(in_bf16, "q_proj.weight_scale_inv"), "");  // as DeepSeek-V3's index has it
  std::ofstream(folder / "shard") << "version https://git-lfs.github.com/spec/v1";
  EXPECT_EQ(doubt(in_fp8), "");
  resize_file(folder / "shard", in_bf16);
  EXPECT_NE(doubt(in_fp8), "");
}

TEST_F(QuantisedFolder, AHugeIndexIsReadAndABrokenOneOnlyWarnedOf) {
  std::ofstream(folder / "config.json") << quantised_config("null");
  nlohmann::json index{{"metadata", {{"total_size", 1000}}}};
  for (int i = 0; i < 260'000; ++i) index["weight_map"][std::to_string(i)] = "shard";
  std::ofstream(folder / "model.safetensors.index.json") << index;
  EXPECT_THAT(load_model(folder.string())->design.quantisation.doubt, HasSubstr("index has 1 kB"));
  std::ofstream(folder / "model.safetensors.index.json") << "version https://git-lfs.github.com/spec/v1";
  Warnings warnings;
  EXPECT_TRUE(load_model(folder.string(), warnings.sink()));
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("not checked")));
}

}  // namespace roofline::test
