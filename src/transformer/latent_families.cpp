#include <algorithm>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "transformer/traits.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

void read_deepseek_v3(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  m.latent = {c.size("kv_lora_rank"), c.size("q_lora_rank"), c.size("qk_rope_head_dim"), c.size("v_head_dim")};
  if (m.latent.kv_rank == 0) c.refuse_key("kv_lora_rank", "must be at least 1");
  m.head_dim = c.size("qk_nope_head_dim") + m.latent.rope_dim;
  m.kv_heads = m.heads;
  read_deepseek_experts(c, m);
  predict_with_last_layer(m, c.size("num_nextn_predict_layers"));
}

Indexer indexer_of(const Config& c) {
  return {c.size("index_n_heads"), c.size("index_head_dim"), c.size("index_topk")};
}

/// In GLM-5 a layer may take the keys that an earlier one chose.
LayerRule layers_with_indexers(const Config& c, const Transformer& m) {
  const Json* pattern = c.find("index_topk_pattern");
  const std::int64_t period = std::max<std::int64_t>(c.size("index_topk_freq"), 1);
  const std::int64_t offset = c.size("index_skip_topk_offset");
  LayerRule rule = [=](std::int64_t layer) { return std::max<std::int64_t>(layer - offset + 1, 0) % period == 0; };
  if (pattern != nullptr && pattern->type == Json::Type::string) {
    if (std::ssize(pattern->text) != m.layers) c.refuse_key("index_topk_pattern", "must have a letter for each layer");
    rule = [pattern](std::int64_t layer) { return pattern->text[static_cast<std::size_t>(layer)] == 'F'; };
  } else {
    rule = listed_as(c, m, "index_topk_pattern", "full", rule);
  }
  return listed_as(c, m, "indexer_types", "full", rule);
}

void read_sparse_attention(const Config& c, Transformer& m) {
  read_deepseek_v3(c, m);
  m.design.indexer = indexer_of(c);
  const LayerRule has_indexer = layers_with_indexers(c, m);
  for_each_layer(m, [&](std::int64_t index, Layer& layer) { layer.has_indexer = has_indexer(index); });
  for (Layer& layer : m.design.prediction_layers) layer.has_indexer = true;
}

/// Published configs have `compress_ratios`, whose last entries are for multi-token prediction.
std::vector<std::string> compressed_layer_types(const Config& c, const Transformer& m) {
  const std::map<std::string, std::string> by_ratio{
      {"0", "sliding_attention"}, {"4", "compressed_sparse_attention"}, {"128", "heavily_compressed_attention"}};
  const char* key = c.find("layer_types") != nullptr ? "layer_types" : "compress_ratios";
  std::vector<std::string> types = c.list(key);
  for (std::int64_t i = 0; c.find(key) == nullptr && i < std::min<std::int64_t>(m.layers, 4096); ++i)
    types.emplace_back(i >= 2 && i % 2 == 1 ? "4" : "128");
  if (std::ssize(types) < std::min<std::int64_t>(m.layers, 4096))
    c.refuse_key(key, fmt::format("has {} entries for {} layers", types.size(), m.layers));
  for (std::string& type : types) {
    if (by_ratio.contains(type)) type = by_ratio.at(type);
    if (std::ranges::none_of(by_ratio, [&](const auto& known) { return known.second == type; }))
      c.refuse_key(key, in_quotes(type) + " is not a kind of layer that we can count");
  }
  return types;
}

void read_deepseek_v4(const Config& c, Transformer& m) {
  m.kv_heads = 1;
  m.latent = {0, c.size("q_lora_rank"), std::min(c.size("qk_rope_head_dim"), m.head_dim)};
  m.window = c.size("sliding_window");
  m.design.quirks.output_groups = c.size("o_groups");
  if (m.design.quirks.output_groups == 0) c.refuse_key("o_groups", "must be at least 1");
  m.design.quirks.output_rank = c.size("o_lora_rank");
  m.design.quirks.residual_streams = c.size("hc_mult");
  m.design.indexer = indexer_of(c);
  read_deepseek_experts(c, m);
  m.experts.shared_width = m.experts.width;
  const std::vector<std::string> types = compressed_layer_types(c, m);
  const std::optional<Config> rates = c.object("compress_rates");
  for_each_layer(m, [&](std::int64_t index, Layer& layer) {
    const std::string& type = types[static_cast<std::size_t>(index)];
    layer.is_windowed = true;
    layer.has_indexer = type == "compressed_sparse_attention";
    if (type == "sliding_attention") return;
    layer.compression =
        rates ? rates->size(type) : c.size(layer.has_indexer ? "compress_rate_csa" : "compress_rate_hca");
  });
  m.design.prediction_modules = c.size("num_nextn_predict_layers");
  m.design.prediction_layers = {{.is_windowed = true, .has_mlp = false, .has_experts = true}};
}

/// `own` wins.
Config::Defaults like_deepseek_v3(Config::Defaults own) {
  own.insert({{"n_routed_experts", 256},
              {"num_experts_per_tok", 8},
              {"n_shared_experts", 1},
              {"moe_intermediate_size", 2048},
              {"first_k_dense_replace", 3},
              {"kv_lora_rank", 512},
              {"q_lora_rank", 1536},
              {"qk_rope_head_dim", 64},
              {"qk_nope_head_dim", 128},
              {"v_head_dim", 128},
              {"index_n_heads", 64},
              {"index_head_dim", 128},
              {"index_topk", 2048},
              {"index_skip_topk_offset", 2}});
  return own;
}

}  // namespace

std::vector<ModelFamily> latent_families() {
  return {
      {{"deepseek_v2"},
       usual(32, 4096, 32, 32, 11008, 102400, 2048,
             like_deepseek_v3({{"n_routed_experts", 64},
                               {"num_experts_per_tok", 6},
                               {"n_shared_experts", 2},
                               {"moe_intermediate_size", 1407},
                               {"first_k_dense_replace", 0}})),
       {read_deepseek_v3, traits::has_if("mlp_bias", {&Transformer::mlp_bias})}},
      {{"deepseek_v3", "kimi_k2"},
       usual(61, 7168, 128, 128, 18432, 129280, 4096, like_deepseek_v3({})),
       {read_deepseek_v3}},
      {{"deepseek_v32"},
       usual(61, 7168, 128, 128, 18432, 129280, 163840, like_deepseek_v3({})),
       {read_sparse_attention}},
      {{"glm4_moe_lite"},
       usual(47, 2048, 20, 20, 10240, 154880, 202752,
             like_deepseek_v3({{"n_routed_experts", 64},
                               {"num_experts_per_tok", 4},
                               {"moe_intermediate_size", 1536},
                               {"first_k_dense_replace", 1},
                               {"q_lora_rank", 768},
                               {"qk_nope_head_dim", 192},
                               {"v_head_dim", 256}})),
       {read_deepseek_v3}},
      {{"glm_moe_dsa"},
       usual(78, 6144, 64, 64, 12288, 154880, 202752,
             like_deepseek_v3(
                 {{"q_lora_rank", 2048}, {"qk_nope_head_dim", 192}, {"v_head_dim", 256}, {"index_n_heads", 32}})),
       {read_sparse_attention}},
      {{"deepseek_v4"},
       usual(43, 4096, 64, 1, 0, 129280, 1048576,
             like_deepseek_v3({{"head_dim", 512},
                               {"num_experts_per_tok", 6},
                               {"first_k_dense_replace", 0},
                               {"q_lora_rank", 1024},
                               {"sliding_window", 128},
                               {"o_groups", 8},
                               {"o_lora_rank", 1024},
                               {"hc_mult", 4},
                               {"index_topk", 512},
                               {"compress_rate_csa", 4},
                               {"compress_rate_hca", 128},
                               {"num_nextn_predict_layers", 1}})),
       {read_deepseek_v4},
       {.attention = {"attn self_attn", "wq_b q_b_proj", "", "", "wo_a wo_b o_a_proj o_b_proj", "wq_a q_a_proj",
                      "wkv kv_proj"},
        .experts = {"ffn.experts mlp.experts", "w1 gate_proj", "w3 up_proj", "w2 down_proj"},
        .shared = {"ffn.shared_experts mlp.shared_experts", "w1 gate_proj", "w3 up_proj", "w2 down_proj"},
        .head = "head lm_head"}},
  };
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
