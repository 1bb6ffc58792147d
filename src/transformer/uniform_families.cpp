#include <roofline/plan/presets.hpp>

#include "transformer/families.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

bool every_layer(std::int64_t /*layer*/) { return true; }
bool even_layers(std::int64_t layer) { return layer % 2 == 0; }

void read_llama(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  m.mlp_bias = c.flag("mlp_bias", false);
}

void read_mistral(const Config& c, Transformer& m) { read_window(c, m, every_layer); }

void read_phi3(const Config& c, Transformer& m) {
  read_mistral(c, m);
  read_partial_rotary(c, m, 1);
  m.design.joins_projections = true;
}

void read_mixtral(const Config& c, Transformer& m) {
  read_mistral(c, m);
  m.experts = {c.size({"num_local_experts", "num_experts"}), c.size("num_experts_per_tok"), m.intermediate};
  place_experts(m, every_layer);
}

void read_qwen_window(const Config& c, Transformer& m) {
  if (c.flag("use_sliding_window", false))
    read_window(c, m, [&](std::int64_t layer) { return layer >= c.size("max_window_layers"); });
}

void read_qwen2(const Config& c, Transformer& m) {
  m.qkv_bias = true;
  read_qwen_window(c, m);
}

void read_qwen2_moe(const Config& c, Transformer& m) {
  m.qkv_bias = c.flag("qkv_bias", true);
  read_qwen_experts(c, m);
  m.experts.shared_width = c.size("shared_expert_intermediate_size");
  m.experts.shared_gate = true;
  if (c.flag("use_sliding_window", false))
    read_window(c, m, [&](std::int64_t layer) { return even_layers(layer) && layer < c.size("max_window_layers"); });
}

void read_qwen3(const Config& c, Transformer& m) {
  m.qk_norm = true;
  read_attention_bias(c, m);
  read_qwen_window(c, m);
}

void read_qwen3_moe(const Config& c, Transformer& m) {
  m.qk_norm = true;
  read_attention_bias(c, m);
  read_qwen_experts(c, m);
  if (c.flag("use_sliding_window", false)) read_window(c, m, every_layer);
}

void read_gemma2(const Config& c, Transformer& m) {
  read_gemma(c, m);
  m.output_norms = true;
  read_window(c, m, even_layers);
}

void read_gemma3(const Config& c, Transformer& m) {
  read_gemma(c, m);
  m.output_norms = m.qk_norm = true;
  const std::int64_t period = std::max<std::int64_t>(c.size({"sliding_window_pattern", "_sliding_window_pattern"}), 1);
  read_window(c, m, [&](std::int64_t layer) { return (layer + 1) % period != 0; });
}

void read_classic(const Config& c, Transformer& m, const char* activation_key) {
  make_classic(m);
  m.kv_heads = m.head_dim = 0;
  if (c.text(activation_key).starts_with("relu")) m.mlp = Mlp::relu;
  m.design.writes_out_gelu = c.text(activation_key) == "gelu_new";
  if (c.flag("add_cross_attention", false)) c.refuse_key("add_cross_attention", "cross-attention is not modelled");
}

void read_gpt2(const Config& c, Transformer& m) {
  read_classic(c, m, "activation_function");
  m.layers = c.size({"num_hidden_layers", "n_layer"});
  m.hidden = c.size({"hidden_size", "n_embd"});
  m.heads = c.size({"num_attention_heads", "n_head"});
  m.context = c.size({"max_position_embeddings", "n_positions"});
  m.intermediate = c.size("n_inner") > 0 ? c.size("n_inner") : 4 * m.hidden;
  m.learned_positions = true;
  m.design.writes_out_gelu |= c.text("activation_function").empty();
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
}

void read_gpt_neox(const Config& c, Transformer& m) {
  read_classic(c, m, "hidden_act");
  read_attention_bias(c, m);
  read_partial_rotary(c, m, 0.25);
}

void read_bert(const Config& c, Transformer& m) {
  read_classic(c, m, "hidden_act");
  if (c.text("position_embedding_type").starts_with("relative"))
    c.refuse_key("position_embedding_type", "relative positions are not modelled");
  m.learned_positions = m.pooler = true;
  m.design.joins_projections = false;
  m.token_types = c.size("type_vocab_size");
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
  m.causal = c.flag("is_decoder", false);
  m.head = Head::none;
}

void read_gpt_oss(const Config& c, Transformer& m) {
  m.qkv_bias = m.design.attention_sinks = m.design.expert_bias = true;
  read_attention_bias(c, m);
  read_window(c, m, even_layers);
  m.experts = {c.size({"num_local_experts", "num_experts"}), c.size("num_experts_per_tok"), m.intermediate};
  place_experts(m, every_layer);
}

void read_glm4_moe(const Config& c, Transformer& m) {
  m.qkv_bias = c.flag("attention_bias", false);
  m.qk_norm = c.flag("use_qk_norm", false);
  read_partial_rotary(c, m, 0.5);
  read_deepseek_experts(c, m);
  predict_with_last_layer(m, c.size("num_nextn_predict_layers"));
}

void read_minimax_m2(const Config& c, Transformer& m) {
  m.qk_norm = true;
  m.design.qk_norm_weights = QkNormWeights::all_heads;
  read_partial_rotary(c, m, 1);
  read_mixtral(c, m);
  predict_with_last_layer(m, c.flag("use_mtp", false) ? c.size("num_mtp_modules") : 0);
}

}  // namespace

std::vector<ModelFamily> uniform_families() {
  return {
      {{"llama"}, usual(32, 4096, 32, 0, 11008, 32000, 2048), read_llama},
      {{"mistral", "ministral"},
       usual(32, 4096, 32, 8, 14336, 32000, 131072, {{"sliding_window", 4096}}),
       read_mistral},
      {{"mixtral"},
       usual(32, 4096, 32, 8, 14336, 32000, 131072, {{"num_local_experts", 8}, {"num_experts_per_tok", 2}}),
       read_mixtral},
      {{"qwen2"},
       usual(32, 4096, 32, 32, 22016, 151936, 32768, {{"sliding_window", 4096}, {"max_window_layers", 28}}),
       read_qwen2},
      {{"qwen2_vl", "qwen2_5_vl", "qwen2_vl_text", "qwen2_5_vl_text"},
       usual(80, 8192, 64, 8, 29568, 152064, 32768, {{"sliding_window", 4096}, {"max_window_layers", 80}}),
       read_qwen2},
      {{"qwen2_moe"},
       usual(24, 2048, 16, 16, 5632, 151936, 32768,
             {{"sliding_window", 4096},
              {"max_window_layers", 28},
              {"num_experts", 60},
              {"num_experts_per_tok", 4},
              {"moe_intermediate_size", 1408},
              {"shared_expert_intermediate_size", 5632},
              {"decoder_sparse_step", 1}}),
       read_qwen2_moe},
      {{"qwen3"},
       usual(32, 4096, 32, 32, 22016, 151936, 32768,
             {{"head_dim", 128}, {"sliding_window", 4096}, {"max_window_layers", 28}}),
       read_qwen3},
      {{"qwen3_vl_text"}, usual(32, 4096, 32, 32, 22016, 151936, 128000, {{"head_dim", 128}}), read_qwen3},
      {{"qwen3_moe"},
       usual(24, 2048, 32, 4, 6144, 151936, 32768,
             {{"sliding_window", 4096},
              {"num_experts", 128},
              {"num_experts_per_tok", 8},
              {"moe_intermediate_size", 768},
              {"decoder_sparse_step", 1}}),
       read_qwen3_moe},
      {{"qwen3_vl_moe_text"},
       usual(24, 2048, 16, 16, 5632, 151936, 128000,
             {{"num_experts", 60},
              {"num_experts_per_tok", 4},
              {"moe_intermediate_size", 1408},
              {"decoder_sparse_step", 1}}),
       read_qwen3_moe},
      {{"gemma"}, usual(28, 3072, 16, 16, 24576, 256000, 8192, {{"head_dim", 256}}), read_gemma},
      {{"gemma2"},
       usual(26, 2304, 8, 4, 9216, 256000, 8192, {{"head_dim", 256}, {"sliding_window", 4096}}),
       read_gemma2},
      {{"gemma3_text", "gemma3"},
       usual(26, 2304, 8, 4, 9216, 262208, 131072,
             {{"head_dim", 256}, {"sliding_window", 4096}, {"sliding_window_pattern", 6}}),
       read_gemma3},
      {{"phi3"}, usual(32, 3072, 32, 0, 8192, 32064, 4096), read_phi3},
      {{"gpt2"}, usual(12, 768, 12, 0, 0, 50257, 1024), read_gpt2},
      {{"gpt_neox"}, usual(44, 6144, 64, 0, 24576, 50432, 2048), read_gpt_neox},
      {{"bert"}, usual(12, 768, 12, 0, 3072, 30522, 512, {{"type_vocab_size", 2}}), read_bert},
      {{"gpt_oss"},
       usual(36, 2880, 64, 8, 2880, 201088, 131072,
             {{"head_dim", 64}, {"sliding_window", 128}, {"num_local_experts", 128}, {"num_experts_per_tok", 4}}),
       read_gpt_oss},
      {{"glm4_moe", "glm4v_moe_text"},
       usual(46, 4096, 96, 8, 10944, 151552, 131072,
             {{"n_routed_experts", 128},
              {"num_experts_per_tok", 8},
              {"n_shared_experts", 1},
              {"moe_intermediate_size", 1408},
              {"first_k_dense_replace", 1},
              {"num_nextn_predict_layers", 1}}),
       read_glm4_moe},
      {{"minimax_m2"},
       usual(62, 3072, 48, 8, 1536, 200064, 196608,
             {{"head_dim", 128}, {"num_local_experts", 256}, {"num_experts_per_tok", 8}}),
       read_minimax_m2},
  };
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
