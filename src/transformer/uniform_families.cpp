// Each family is a row: its model types, its defaults, its traits, and then any names and keys that are not Llama's.

#include "transformer/traits.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using namespace traits;
using T = Transformer;

constexpr std::pair<std::string_view, std::int64_t> tied{"tie_word_embeddings", 1};
constexpr std::pair<std::string_view, std::int64_t> biased{"attention_bias", 1};

void refuse_relative_positions(const Config& c, Transformer& /*m*/) {
  if (c.text("position_embedding_type").starts_with("relative"))
    c.refuse_key("position_embedding_type", "relative positions are not modelled");
}

/// OPT's table of positions has two spare rows, which count as BERT's token types do.
void opt_embeddings(const Config& c, Transformer& m) {
  m.learned_positions = true;
  m.token_types = 2;
  m.design.quirks.embedding_width = c.size("word_embed_proj_dim");
  m.design.quirks.final_norm = c.flag("do_layer_norm_before", true) && !c.flag("_remove_final_layer_norm");
}

/// The layers of Falcon 40B and 180B have a norm for each of their parallel blocks.
void falcon_layers(const Config& c, Transformer& m) {
  const bool is_new = c.flag("new_decoder_architecture");
  m.kv_heads = is_new ? c.size("num_kv_heads") : c.flag("multi_query", true) ? 1 : 0;
  const std::int64_t norms = c.size("num_ln_in_parallel_attn");
  m.design.quirks.parallel_blocks = c.flag("parallel_attn", true) && (norms == 1 || (norms == 0 && !is_new));
}

// clang-format off
std::vector<ModelFamily> like_llama() {
  const FamilyTrait mlp_bias = has_if("mlp_bias", {&T::mlp_bias});
  const FamilyTrait qkv_bias = has_if("attention_bias", {&T::qkv_bias});
  const FamilyTrait joined = has(&Quirks::joins_projections);
  const ModuleNames joined_mlp{.mlp = {"mlp", "gate_up_proj", "gate_up_proj"}};
  return {
      {{"llama", "granite"}, usual(32, 4096, 32, 0, 11008, 32000, 2048), {read_attention_bias, mlp_bias}},
      {{"mistral", "ministral"}, usual(32, 4096, 32, 8, 14336, 32000, 131072, {{"sliding_window", 4096}}),
       {window_everywhere}, mistral_names},
      {{"ministral3"}, usual(34, 4096, 32, 8, 14336, 131072, 262144, {{"head_dim", 128}}),
       {window_everywhere}, mistral_names},
      {{"phi3"}, usual(32, 3072, 32, 0, 8192, 32064, 4096), {window_everywhere, partial_rotary(1), joined},
       {.attention = {"self_attn", "qkv_proj", "qkv_proj", "qkv_proj"}, .mlp = joined_mlp.mlp}},
      // OLMo's norms follow its blocks, which costs the same.
      {{"olmo2"}, usual(32, 4096, 32, 0, 11008, 50304, 2048), {read_attention_bias, qk_norm_over_all_heads}},
      {{"olmo3"}, usual(32, 4096, 32, 0, 11008, 50304, 2048, {{"sliding_window", 4096}, {"sliding_window_pattern", 4}}),
       {read_attention_bias, qk_norm_over_all_heads, window_by_pattern}},
      {{"smollm3"}, usual(36, 2048, 16, 4, 11008, 128256, 32768, {tied, {"no_rope_layer_interval", 4}}),
       {read_attention_bias, mlp_bias, rotary_in_listed_layers, when("use_sliding_window", window_without_rotary)}},
      {{"glm"}, usual(40, 4096, 32, 2, 13696, 151552, 131072, {biased, {"head_dim", 128}}),
       {qkv_bias, partial_rotary(0.5)}, joined_mlp},
      {{"glm4"}, usual(40, 4096, 32, 2, 13696, 151552, 131072, {biased, {"head_dim", 128}}),
       {qkv_bias, partial_rotary(0.5), has(&T::output_norms)}, joined_mlp},
      {{"seed_oss"}, usual(64, 4096, 80, 8, 27648, 155136, 524288, {biased, {"head_dim", 128}}),
       {qkv_bias, has_if("attention_out_bias", {&T::output_bias}), mlp_bias}},
      {{"cohere"}, usual(40, 8192, 64, 0, 22528, 256000, 8192, {tied}),
       {read_attention_bias, layer_norms, norm_vectors(1), has(&Quirks::parallel_blocks),
        when("use_qk_norm", qk_norm_over_all_heads)}},
      {{"cohere2"}, usual(40, 8192, 64, 0, 22528, 256000, 8192, {tied, {"sliding_window", 4096}, {"sliding_window_pattern", 4}}),
       {read_attention_bias, layer_norms, norm_vectors(1), has(&Quirks::parallel_blocks), window_by_pattern,
        rotary_only_with_window}}};
}

std::vector<ModelFamily> qwens() {
  const FamilyTrait window = when("use_sliding_window", window_in_late_layers);
  const std::vector<FamilyTrait> qwen2{has(&T::qkv_bias), window};
  const std::vector<FamilyTrait> qwen3{has(&T::qk_norm), read_attention_bias, window};
  const std::vector<FamilyTrait> qwen3_moe{has(&T::qk_norm), read_attention_bias, read_qwen_experts,
                                           when("use_sliding_window", window_everywhere)};
  const auto with_experts = [](Config::Defaults own) {
    own.insert({{"sliding_window", 4096}, {"num_experts", 60}, {"num_experts_per_tok", 4},
                {"moe_intermediate_size", 1408}, {"decoder_sparse_step", 1}});
    return own;
  };
  return {
      {{"qwen2"}, usual(32, 4096, 32, 32, 22016, 151936, 32768, {{"sliding_window", 4096}, {"max_window_layers", 28}}), qwen2},
      {{"qwen2_vl", "qwen2_5_vl", "qwen2_vl_text", "qwen2_5_vl_text"},
       usual(80, 8192, 64, 8, 29568, 152064, 32768, {{"sliding_window", 4096}, {"max_window_layers", 80}}), qwen2},
      {{"qwen2_moe"},
       usual(24, 2048, 16, 16, 5632, 151936, 32768,
             with_experts({{"qkv_bias", 1}, {"max_window_layers", 28}, {"shared_expert_intermediate_size", 5632}})),
       {has_if("qkv_bias", {&T::qkv_bias}), read_qwen_experts, shared_expert("shared_expert_intermediate_size", true),
        when("use_sliding_window", window_in_early_even_layers)}},
      {{"qwen3"},
       usual(32, 4096, 32, 32, 22016, 151936, 32768, {{"head_dim", 128}, {"sliding_window", 4096}, {"max_window_layers", 28}}),
       qwen3},
      {{"qwen3_vl_text"}, usual(32, 4096, 32, 32, 22016, 151936, 128000, {{"head_dim", 128}}), qwen3},
      {{"qwen3_moe"},
       usual(24, 2048, 32, 4, 6144, 151936, 32768,
             with_experts({{"num_experts", 128}, {"num_experts_per_tok", 8}, {"moe_intermediate_size", 768}})),
       qwen3_moe},
      {{"qwen3_vl_moe_text"}, usual(24, 2048, 16, 16, 5632, 151936, 128000, with_experts({tied})), qwen3_moe}};
}

std::vector<ModelFamily> gemmas() {
  const auto gemma = [](std::vector<FamilyTrait> own) {
    own.insert(own.end(), {has(&T::mlp, Mlp::geglu), has(&Quirks::weighs_norms_in_fp32), read_attention_bias,
                           when("use_bidirectional_attention", has(&T::causal, false))});
    return own;
  };
  return {
      {{"gemma"}, usual(28, 3072, 16, 16, 24576, 256000, 8192, {tied, {"head_dim", 256}}), gemma({})},
      {{"gemma2"}, usual(26, 2304, 8, 4, 9216, 256000, 8192, {tied, {"head_dim", 256}, {"sliding_window", 4096}}),
       gemma({has(&T::output_norms), window_in_even_layers})},
      {{"gemma3_text", "gemma3"},
       usual(26, 2304, 8, 4, 9216, 262208, 131072,
             {tied, {"head_dim", 256}, {"sliding_window", 4096}, {"sliding_window_pattern", 6}}),
       gemma({has(&T::output_norms), has(&T::qk_norm), window_by_pattern})}};
}

std::vector<ModelFamily> with_experts() {
  const auto choosing = [](std::int64_t active, std::int64_t of, Config::Defaults own = {}) {
    own.insert({{"num_local_experts", of}, {"num_experts_per_tok", active}});
    return own;
  };
  const auto like_glm4_moe = [](Config::Defaults own) {
    own.insert({{"n_routed_experts", 128}, {"num_experts_per_tok", 8}, {"n_shared_experts", 1},
                {"moe_intermediate_size", 1408}, {"first_k_dense_replace", 1}, {"num_nextn_predict_layers", 1}});
    return own;
  };
  const std::vector<FamilyTrait> glm4_moe{has_if("attention_bias", {&T::qkv_bias}), has_if("use_qk_norm", {&T::qk_norm}),
                                          partial_rotary(0.5), read_deepseek_experts,
                                          prediction_modules("num_nextn_predict_layers")};
  const ModuleNames mixtral_names{
      .experts = {"block_sparse_moe.experts mlp.experts", "w1 gate_proj", "w3 up_proj", "w2 down_proj"}};
  return {
      {{"mixtral"}, usual(32, 4096, 32, 8, 14336, 32000, 131072, choosing(2, 8)),
       {window_everywhere, plain_experts}, mixtral_names},
      {{"phimoe"}, usual(32, 4096, 32, 8, 6400, 32064, 131072, choosing(2, 16)),
       {read_attention_bias, layer_norms, window_everywhere, plain_experts, has_if("lm_head_bias", &Quirks::head_bias)},
       mixtral_names},
      {{"granitemoe"}, usual(32, 4096, 32, 0, 11008, 32000, 2048, choosing(2, 8)),
       {read_attention_bias, plain_experts}, granite_names},
      {{"granitemoeshared"}, usual(32, 4096, 32, 0, 11008, 32000, 2048, choosing(2, 8)),
       {read_attention_bias, plain_experts, shared_expert("shared_intermediate_size")}, granite_names},
      {{"gpt_oss"},
       usual(36, 2880, 64, 8, 2880, 201088, 131072, choosing(4, 128, {biased, {"head_dim", 64}, {"sliding_window", 128}})),
       {read_attention_bias, has(&Quirks::attention_sinks), has(&Quirks::expert_bias), window_in_even_layers, plain_experts}},
      {{"glm4_moe"}, usual(46, 4096, 96, 8, 10944, 151552, 131072, like_glm4_moe({})), glm4_moe},
      {{"glm4v_moe_text"}, usual(46, 4096, 96, 8, 10944, 151424, 65536, like_glm4_moe({biased})), glm4_moe},
      {{"minimax_m2"}, usual(62, 3072, 48, 8, 1536, 200064, 196608, choosing(8, 256, {{"head_dim", 128}})),
       {qk_norm_over_all_heads, partial_rotary(1), window_everywhere, plain_experts,
        when("use_mtp", prediction_modules("num_mtp_modules"))},
       mixtral_names}};
}

/// Those with LayerNorm and an MLP without a gate.
std::vector<ModelFamily> like_gpt2() {
  const std::vector<bool T::*> biases{&T::qkv_bias, &T::output_bias, &T::mlp_bias};
  const auto classic = [](std::vector<FamilyTrait> own) {
    own.insert(own.begin(), {layer_norms, has(&T::qkv_bias), has(&T::output_bias), has(&T::mlp_bias),
                             never("add_cross_attention", "cross-attention is not modelled")});
    return own;
  };
  const FamilyTrait joined = has(&Quirks::joins_projections);
  const auto megatron_names = [](std::string_view layers, std::string_view attention, std::string_view head) {
    return ModuleNames{.layers = layers,
                       .attention = {attention, "query_key_value", "query_key_value", "query_key_value", "dense"},
                       .mlp = {"mlp", "", "dense_h_to_4h", "dense_4h_to_h"},
                       .head = head};
  };
  return {
      {{"gpt2"}, usual(12, 768, 12, 0, 0, 50257, 1024, {tied}),
       classic({plain_heads, joined, has(&T::learned_positions), ungated_mlp("activation_function", "gelu_new")}),
       {.layers = "transformer.h", .attention = {"attn", "c_attn", "c_attn", "c_attn", "c_proj"},
        .mlp = {"mlp", "", "c_fc", "c_proj"}},
       {{"num_hidden_layers", "n_layer"}, {"hidden_size", "n_embd"}, {"num_attention_heads", "n_head"},
        {"max_position_embeddings", "n_positions"}, {"intermediate_size", "n_inner"}}},
      {{"gpt_neox"}, usual(44, 6144, 64, 0, 24576, 50432, 2048, {biased}),
       classic({plain_heads, joined, read_attention_bias, partial_rotary(0.25), ungated_mlp("hidden_act", "gelu")}),
       megatron_names("gpt_neox.layers", "attention", "embed_out")},
      {{"bert"}, usual(12, 768, 12, 0, 3072, 30522, 512, {tied, {"type_vocab_size", 2}}),
       classic({plain_heads, refuse_relative_positions, has(&T::learned_positions), has(&T::pooler),
                has(&T::head, Head::none), size_under("type_vocab_size", &T::token_types),
                has_if("is_decoder", {&T::causal}), ungated_mlp("hidden_act", "gelu")}),
       {.layers = "bert.encoder.layer", .attention = {"attention", "self.query", "self.key", "self.value", "output.dense"},
        .mlp = {"", "", "intermediate.dense", "output.dense"}, .head = "cls.predictions.decoder"}},
      {{"starcoder2"}, usual(30, 3072, 24, 2, 12288, 49152, 4096, {tied, {"use_bias", 1}}),
       classic({has_if("use_bias", biases), window_everywhere, ungated_mlp("hidden_act", "gelu")}),
       {.mlp = {"mlp", "", "c_fc", "c_proj"}}},
      {{"phi"}, usual(24, 2048, 32, 0, 8192, 51200, 2048),
       classic({has(&Quirks::parallel_blocks), has(&Quirks::head_bias), has_if("qk_layernorm", {&T::qk_norm}),
                partial_rotary(0.5), ungated_mlp("hidden_act", "gelu_new")}),
       {.attention = {.output = "dense"}, .mlp = {"mlp", "", "fc1", "fc2"}}},
      {{"opt"}, usual(12, 768, 12, 0, 3072, 50272, 2048, {tied, {"enable_bias", 1}, {"layer_norm_elementwise_affine", 1}}),
       classic({plain_heads, has_if("enable_bias", biases), opt_embeddings, ungated_mlp("activation_function", "relu"),
                when("layer_norm_elementwise_affine", norm_vectors(0), false)}),
       {.layers = "model.decoder.layers", .attention = {.output = "out_proj"}, .mlp = {"", "", "fc1", "fc2"}},
       {{"intermediate_size", "ffn_dim"}}},
      {{"bloom"}, usual(2, 64, 8, 0, 0, 250880, 0, {tied}),
       classic({plain_heads, joined, no_rotary, has(&Quirks::embedding_norm), ungated_mlp("activation", "gelu_new")}),
       megatron_names("transformer.h", "self_attention", "lm_head"),
       {{"num_hidden_layers", "n_layer"}, {"hidden_size", "n_embed"}, {"num_attention_heads", "n_head"}}},
      {{"falcon"}, usual(32, 4544, 71, 0, 0, 65024, 2048, {tied, {"num_kv_heads", 0}}),
       classic({plain_heads, joined, has_if("bias", biases), falcon_layers, when("alibi", no_rotary),
                ungated_mlp("activation", "gelu")}),
       megatron_names("transformer.h", "self_attention", "lm_head"),
       {{"hidden_size", "n_embed"}, {"intermediate_size", "ffn_hidden_size"}}}};
}
// clang-format on

}  // namespace

std::vector<ModelFamily> uniform_families() {
  std::vector<ModelFamily> all;
  for (const auto& group : {like_llama(), qwens(), gemmas(), with_experts(), like_gpt2()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
