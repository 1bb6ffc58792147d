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
       0.5 + 2.0 / 32}};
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

TEST(QuantisedCheckpoint, AnUnknownMethodIsNotSilentlyWide) {
  Warnings warnings;
  EXPECT_TRUE(model_from(quantised_config(R"({"quant_method": "aqlm"})"), warnings.sink()));
  EXPECT_THAT(warnings.all, ElementsAre(AllOf(HasSubstr("'aqlm'"), HasSubstr("--weight-dtype"))));
}

using QuantisedFolder = Shell;

TEST_F(QuantisedFolder, ModelOptimizersFileIsReadBesideTheConfig) {
  std::ofstream(folder / "config.json") << quantised_config("null");
  std::ofstream(folder / "hf_quant_config.json") << R"({"quantization": {"quant_algo": "NVFP4"}})";
  EXPECT_EQ(plan(devices::b200, *load_model(folder.string()), {Phase::decode})->scenario.dtype, DType::fp4);
  std::ofstream(folder / "hf_quant_config.json") << "{";
  EXPECT_THAT(error_of(load_model(folder.string())), HasSubstr("hf_quant_config.json"));
}

}  // namespace roofline::test
