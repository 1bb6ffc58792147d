// Each family's keys and defaults, as the configuration classes of Hugging Face transformers have them.

#include <algorithm>
#include <functional>
#include <roofline/models.hpp>

#include "failure.hpp"
#include "model/config.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

struct ModelFamily {
  std::vector<std::string_view> types;
  Config::Defaults defaults;
  std::function<void(const Config&, Transformer&)> read_own_keys;
};

Config::Defaults usual(std::int64_t layers, std::int64_t hidden, std::int64_t heads, std::int64_t kv_heads,
                       std::int64_t intermediate, std::int64_t vocab, std::int64_t context,
                       Config::Defaults more = {}) {
  more.insert({{"num_hidden_layers", layers},
               {"hidden_size", hidden},
               {"num_attention_heads", heads},
               {"num_key_value_heads", kv_heads},
               {"intermediate_size", intermediate},
               {"vocab_size", vocab},
               {"max_position_embeddings", context}});
  return more;
}

std::int64_t count_layers(const Transformer& m, const std::function<bool(std::int64_t)>& holds) {
  std::int64_t count = 0;
  for (std::int64_t layer = 0; layer < std::min<std::int64_t>(m.layers, 1 << 16); ++layer)
    count += holds(layer) ? 1 : 0;
  return count;
}

/// `layer_types` wins over the family's own rule.
void read_window(const Config& c, Transformer& m, const std::function<bool(std::int64_t)>& has_window) {
  m.window = c.size("sliding_window");
  if (m.window == 0) return;
  const std::vector<std::string> types = c.list("layer_types");
  if (!types.empty() && std::ssize(types) != m.layers)
    c.refuse_key("layer_types", fmt::format("has {} entries for {} layers", types.size(), m.layers));
  m.windowed_layers = types.empty() ? count_layers(m, has_window) : std::ranges::count(types, "sliding_attention");
}

bool every_layer(std::int64_t /*layer*/) { return true; }
bool even_layers(std::int64_t layer) { return layer % 2 == 0; }

void read_attention_bias(const Config& c, Transformer& m) {
  m.qkv_bias = m.output_bias = c.flag("attention_bias", m.qkv_bias);
}

void read_llama(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  m.mlp_bias = c.flag("mlp_bias", false);
}

void read_mistral(const Config& c, Transformer& m) { read_window(c, m, every_layer); }

void read_mixtral(const Config& c, Transformer& m) {
  read_mistral(c, m);
  m.experts = {c.size({"num_local_experts", "num_experts"}), c.size("num_experts_per_tok"), m.intermediate};
}

void read_qwen_window(const Config& c, Transformer& m) {
  if (c.flag("use_sliding_window", false))
    read_window(c, m, [&](std::int64_t layer) { return layer >= c.size("max_window_layers"); });
}

void read_qwen_experts(const Config& c, Transformer& m) {
  m.experts = {c.size({"num_experts", "num_local_experts"}), c.size("num_experts_per_tok"),
               c.size("moe_intermediate_size")};
  const std::int64_t step = c.size("decoder_sparse_step");
  if (step < 1) c.refuse_key("decoder_sparse_step", "must be at least 1");
  const std::vector<std::string> dense = c.list("mlp_only_layers");
  m.experts.dense_layers = count_layers(m, [&](std::int64_t layer) {
    return (layer + 1) % step != 0 || std::ranges::count(dense, std::to_string(layer)) > 0;
  });
  if (m.experts.count == 0) m.experts = {};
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

void read_gemma(const Config& c, Transformer& m) {
  m.mlp = Mlp::geglu;
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
  m.causal = !c.flag("use_bidirectional_attention", false);
  read_attention_bias(c, m);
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
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
}

void read_gpt_neox(const Config& c, Transformer& m) {
  read_classic(c, m, "hidden_act");
  read_attention_bias(c, m);
}

void read_bert(const Config& c, Transformer& m) {
  read_classic(c, m, "hidden_act");
  if (c.text("position_embedding_type").starts_with("relative"))
    c.refuse_key("position_embedding_type", "relative positions are not modelled");
  m.learned_positions = m.pooler = true;
  m.token_types = c.size("type_vocab_size");
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
  m.causal = c.flag("is_decoder", false);
  m.head = Head::none;
}

void read_deepseek_v3(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  m.latent = {c.size("kv_lora_rank"), c.size("q_lora_rank"), c.size("qk_rope_head_dim"), c.size("v_head_dim")};
  if (m.latent.kv_rank == 0) c.refuse_key("kv_lora_rank", "must be at least 1");
  m.head_dim = c.size("qk_nope_head_dim") + m.latent.rope_dim;
  m.kv_heads = m.heads;
  m.experts = {c.size({"n_routed_experts", "num_local_experts"}), c.size("num_experts_per_tok"),
               c.size("moe_intermediate_size")};
  m.experts.shared_width = whole(real(c.size("n_shared_experts")) * real(m.experts.width));
  m.experts.dense_layers = std::min(c.size("first_k_dense_replace"), m.layers);
  if (c.size("moe_layer_freq") > 1) c.refuse_key("moe_layer_freq", "only 1 is modelled");
}

const std::vector<ModelFamily>& model_families() {
  // usual(layers, hidden, heads, kv_heads, intermediate, vocab, context); 0 key heads is as many as heads.
  static const std::vector<ModelFamily> families{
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
      {{"gemma3_text"},
       usual(26, 2304, 8, 4, 9216, 262208, 131072,
             {{"head_dim", 256}, {"sliding_window", 4096}, {"sliding_window_pattern", 6}}),
       read_gemma3},
      {{"phi3"}, usual(32, 3072, 32, 0, 8192, 32064, 4096), read_mistral},
      {{"gpt2"}, usual(12, 768, 12, 0, 0, 50257, 1024), read_gpt2},
      {{"gpt_neox"}, usual(44, 6144, 64, 0, 24576, 50432, 2048), read_gpt_neox},
      {{"bert"}, usual(12, 768, 12, 0, 3072, 30522, 512, {{"type_vocab_size", 2}}), read_bert},
      {{"deepseek_v3"},
       usual(61, 7168, 128, 128, 18432, 129280, 4096,
             {{"n_routed_experts", 256},
              {"num_experts_per_tok", 8},
              {"n_shared_experts", 1},
              {"moe_intermediate_size", 2048},
              {"first_k_dense_replace", 3},
              {"kv_lora_rank", 512},
              {"q_lora_rank", 1536},
              {"qk_rope_head_dim", 64},
              {"qk_nope_head_dim", 128},
              {"v_head_dim", 128}}),
       read_deepseek_v3},
  };
  return families;
}

}  // namespace

std::optional<Transformer> read_family(std::string_view model_type, Config config) {
  for (const ModelFamily& family : model_families()) {
    if (std::ranges::count(family.types, model_type) == 0) continue;
    config.defaults = family.defaults;
    Transformer model{.layers = config.size("num_hidden_layers"),
                      .hidden = config.size("hidden_size"),
                      .heads = config.size("num_attention_heads"),
                      .intermediate = config.size("intermediate_size"),
                      .vocab = config.size("vocab_size"),
                      .kv_heads = config.size("num_key_value_heads"),
                      .head_dim = config.size("head_dim"),
                      .context = config.size("max_position_embeddings"),
                      .tied_embeddings = config.flag("tie_word_embeddings", false)};
    family.read_own_keys(config, model);
    return model;
  }
  return {};
}

std::vector<std::string_view> known_families() {
  std::vector<std::string_view> names;
  for (const ModelFamily& family : model_families()) names.push_back(family.types.front());
  return names;
}

}  // namespace roofline::detail
