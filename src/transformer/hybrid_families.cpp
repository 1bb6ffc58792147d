#include <algorithm>

#include "base/failure.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "transformer/traits.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Most layers attend within chunks. The others see everything, and have no rotary embedding.
void read_llama4(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  m.qk_norm = c.flag("use_qk_norm", true);
  m.design.quirks.qk_norm_weights = QkNormWeights::none;
  m.experts = {c.size("num_local_experts"), c.size("num_experts_per_tok"), m.intermediate, m.intermediate};
  m.intermediate = c.size("intermediate_size_mlp");
  const std::vector<std::string> sparse = c.list("moe_layers");
  const std::int64_t step = std::max<std::int64_t>(c.size("interleave_moe_layer_step"), 1);
  place_experts(m, [&](std::int64_t layer) {
    return c.find("moe_layers") != nullptr ? std::ranges::count(sparse, std::to_string(layer)) > 0
                                           : (layer + 1) % step == 0;
  });
  m.window = c.size("attention_chunk_size");
  m.design.quirks.window_is_chunk = true;
  const LayerRule rotates = layers_with_rotary(c, m);
  const LayerRule is_chunked = listed_as(c, m, "layer_types", "chunked_attention", rotates);
  for_each_layer(m, [&](std::int64_t index, Layer& layer) {
    layer.has_rotary = rotates(index);
    layer.is_windowed = m.window > 0 && is_chunked(index);
  });
}

void read_gated_delta(const Config& c, Transformer& m) {
  read_attention_bias(c, m);
  traits::partial_rotary(0.25)(c, m);
  m.qk_norm = m.design.quirks.attention_gate = true;
  m.design.recurrence = {.heads = c.size("linear_num_value_heads"),
                         .head_dim = c.size("linear_value_head_dim"),
                         .groups = c.size("linear_num_key_heads"),
                         .state_dim = c.size("linear_key_head_dim"),
                         .conv_kernel = c.size("linear_conv_kernel_dim"),
                         .delta_rule = true};
  const LayerRule recurs =
      listed_as(c, m, "layer_types", "linear_attention", all_but_every(c.size("full_attention_interval")));
  for_each_layer(
      m, [&](std::int64_t index, Layer& layer) { layer.mixer = recurs(index) ? Mixer::recurrence : Mixer::attention; });
  predict_with_last_layer(m, c.size("mtp_num_hidden_layers"));
  for (Layer& layer : m.design.prediction_layers) layer.mixer = Mixer::attention;
}

/// Granite 4 has Mamba-2 or attention in each layer. Without experts, its shared MLP is the only one.
void read_granite_hybrid(const Config& c, Transformer& m) {
  if (m.experts.count == 0) m.intermediate = c.size("shared_intermediate_size");
  Recurrence& r = m.design.recurrence = {.heads = c.size("mamba_n_heads"),
                                         .groups = c.size("mamba_n_groups"),
                                         .state_dim = c.size("mamba_d_state"),
                                         .conv_kernel = c.size("mamba_d_conv"),
                                         .chunk_size = std::max<std::int64_t>(c.size("mamba_chunk_size"), 1),
                                         .conv_bias = c.flag("mamba_conv_bias", true),
                                         .projection_bias = c.flag("mamba_proj_bias")};
  r.head_dim = nearest_integer(real(c.size("mamba_expand")) * real(m.hidden)) / std::max<std::int64_t>(r.heads, 1);
  const auto listed = [&](std::string_view name) { return listed_as(c, m, "layer_types", name, all_but_every(1)); };
  const LayerRule attends = listed("attention");
  const LayerRule attends_in_full = listed("full_attention");
  for_each_layer(m, [&](std::int64_t index, Layer& layer) {
    layer.mixer = attends(index) || attends_in_full(index) ? Mixer::attention : Mixer::recurrence;
    layer.has_rotary = c.text("position_embedding_type") == "rope";
  });
}

/// Each layer is one block. A config lists their names, or has a letter for each.
std::vector<Layer> nemotron_layers(const Config& c, std::initializer_list<std::string_view> list_keys,
                                   std::string_view pattern_key, std::string_view usual_pattern) {
  const auto* list_key = std::ranges::find_if(list_keys, [&](std::string_view key) { return c.find(key) != nullptr; });
  const bool is_list = list_key != list_keys.end();
  std::vector<std::string> names = is_list ? c.list(*list_key) : std::vector<std::string>();
  const std::string pattern = c.find(pattern_key) != nullptr ? c.text(pattern_key) : std::string(usual_pattern);
  for (const char letter : is_list ? "" : pattern) names.emplace_back(1, letter);
  std::vector<Layer> layers;
  for (const std::string& name : names) {
    Layer& layer = layers.emplace_back(Layer{.mixer = Mixer::none,
                                             .has_mlp = name == "-" || name == "mlp",
                                             .has_experts = name == "E" || name == "moe",
                                             .has_rotary = false});
    if (name == "M" || name == "mamba" || name == "linear_attention") layer.mixer = Mixer::recurrence;
    if (name == "*" || name == "attention" || name == "full_attention") layer.mixer = Mixer::attention;
    if (layer.mixer == Mixer::none && !layer.has_mlp && !layer.has_experts)
      c.refuse_key(is_list ? *list_key : pattern_key, in_quotes(name) + " is not a kind of layer that we can count");
  }
  return layers;
}

void read_nemotron_h(const Config& c, Transformer& m) {
  Design& design = m.design;
  design.layers = nemotron_layers(c, {"layers_block_type", "layer_types"}, "hybrid_override_pattern", "ME*-");
  design.prediction_layers = nemotron_layers(c, {"mtp_layers_block_type"}, "mtp_hybrid_override_pattern", "*E");
  design.prediction_modules = c.size("num_nextn_predict_layers");
  m.layers = std::ssize(design.layers);
  m.head_dim = c.size({"head_dim", "attention_head_dim"});
  m.mlp = Mlp::relu;
  m.mlp_bias = c.flag("mlp_bias", false);
  design.recurrence = {.heads = c.size("mamba_num_heads"),
                       .head_dim = c.size("mamba_head_dim"),
                       .groups = c.size({"n_groups", "mamba_n_groups"}),
                       .state_dim = c.size("ssm_state_size"),
                       .conv_kernel = c.size({"conv_kernel", "mamba_d_conv"}),
                       .chunk_size = std::max<std::int64_t>(c.size({"chunk_size", "mamba_chunk_size"}), 1),
                       .conv_bias = c.flag("mamba_conv_bias", c.flag("use_conv_bias", true)),
                       .projection_bias = c.flag("use_bias", false)};
  if (std::ranges::none_of(design.layers, &Layer::has_experts)) return;
  m.experts = {c.size({"n_routed_experts", "num_local_experts"}), c.size("num_experts_per_tok"),
               c.size("moe_intermediate_size"), c.size("moe_shared_expert_intermediate_size")};
  design.quirks.expert_hidden = c.size("moe_latent_size");
}

/// transformers saves the sizes of the layers without a window under each one's number.
void read_sizes_of_layers(const Config& sizes, Transformer& m) {
  for (const auto& [number, own] : sizes.members()) {
    const auto index = static_cast<std::size_t>(NumberReader().integer(number));
    if (index >= m.design.layers.size()) sizes.refuse_key(number, "there is no such layer");
    m.design.layers[index].head_dim = own.size("head_dim");
    m.design.layers[index].kv_heads = own.size("num_key_value_heads");
  }
}

void read_gemma4(const Config& c, Transformer& m) {
  m.mlp = Mlp::geglu;
  m.output_norms = m.qk_norm = true;
  m.tied_embeddings = c.flag("tie_word_embeddings", true);
  m.causal = c.text("use_bidirectional_attention") != "all";
  read_attention_bias(c, m);
  read_window(c, m, all_but_every(6));
  m.design.quirks.per_layer_width = c.size("hidden_size_per_layer_input");
  m.design.quirks.per_layer_vocab = c.size("vocab_size_per_layer_input");
  const bool has_experts = c.flag("enable_moe_block", false);
  if (has_experts)
    m.experts = {c.size("num_experts"), c.size("top_k_experts"),
                 c.size({"moe_intermediate_size", "expert_intermediate_size"})};
  const std::optional<Config> sizes = c.object("per_layer_config");
  for_each_layer(m, [&](std::int64_t index, Layer& layer) {
    layer.has_experts = has_experts;
    layer.is_windowed = layer.is_windowed && index + 1 < m.layers;
    layer.shares_cache = index >= m.layers - c.size("num_kv_shared_layers");
    if (layer.shares_cache && c.flag("use_double_wide_mlp", false)) layer.intermediate = 2 * m.intermediate;
    layer.keys_make_values = !layer.is_windowed && c.flag("attention_k_eq_v", false);
    if (!layer.is_windowed && !sizes) layer.head_dim = c.size("global_head_dim");
    if (layer.keys_make_values && !sizes) layer.kv_heads = c.size("num_global_key_value_heads");
  });
  if (sizes) read_sizes_of_layers(*sizes, m);
}

Config::Defaults like_qwen3_next(Config::Defaults own) {
  own.insert({{"head_dim", 256},
              {"linear_conv_kernel_dim", 4},
              {"linear_key_head_dim", 128},
              {"linear_value_head_dim", 128},
              {"linear_num_key_heads", 16},
              {"linear_num_value_heads", 32},
              {"full_attention_interval", 4},
              {"decoder_sparse_step", 1},
              {"moe_intermediate_size", 512},
              {"shared_expert_intermediate_size", 512},
              {"num_experts", 512},
              {"num_experts_per_tok", 10}});
  return own;
}

}  // namespace

std::vector<ModelFamily> hybrid_families() {
  const std::vector<FamilyTrait> gated_delta_moe{
      read_qwen_experts, traits::shared_expert("shared_expert_intermediate_size", true), read_gated_delta};
  return {
      {{"llama4_text", "llama4"},
       usual(48, 5120, 40, 8, 8192, 202048, 131072,
             {{"head_dim", 128},
              {"intermediate_size_mlp", 16384},
              {"num_local_experts", 16},
              {"num_experts_per_tok", 1},
              {"no_rope_layer_interval", 4},
              {"attention_chunk_size", 8192}}),
       {read_llama4},
       {.mlp = {"feed_forward"}, .experts = {"feed_forward.experts"}, .shared = {"feed_forward.shared_expert"}}},
      {{"qwen3_next"}, usual(48, 2048, 16, 2, 5632, 151936, 32768, like_qwen3_next({})), gated_delta_moe},
      {{"qwen3_5_text", "qwen3_5"},
       usual(32, 4096, 16, 4, 12288, 248320, 32768, like_qwen3_next({})),
       {read_gated_delta}},
      {{"qwen3_5_moe_text", "qwen3_5_moe"},
       usual(40, 2048, 16, 2, 0, 248320, 32768, like_qwen3_next({{"num_experts", 256}, {"num_experts_per_tok", 8}})),
       gated_delta_moe},
      {{"nemotron_h"},
       usual(0, 4096, 32, 8, 21504, 131072, 4096,
             {{"head_dim", 128},
              {"mamba_num_heads", 128},
              {"mamba_head_dim", 64},
              {"n_groups", 8},
              {"ssm_state_size", 128},
              {"conv_kernel", 4},
              {"chunk_size", 128},
              {"n_routed_experts", 8},
              {"num_experts_per_tok", 2},
              {"moe_intermediate_size", 7688},
              {"moe_shared_expert_intermediate_size", 7688}}),
       {read_nemotron_h},
       {.layers = "backbone.layers model.layers",
        .attention = {"mixer"},
        .recurrence = {"mixer", "in_proj"},
        .mlp = {"mixer"},
        .experts = {"mixer.experts"},
        .shared = {"mixer.shared_experts"}}},
      {{"granitemoehybrid"},
       usual(32, 4096, 32, 0, 11008, 32000, 2048,
             {{"num_local_experts", 8},
              {"num_experts_per_tok", 2},
              {"shared_intermediate_size", 1024},
              {"mamba_n_heads", 128},
              {"mamba_n_groups", 1},
              {"mamba_d_state", 256},
              {"mamba_d_conv", 4},
              {"mamba_expand", 2},
              {"mamba_chunk_size", 256}}),
       {read_attention_bias, traits::plain_experts, traits::shared_expert("shared_intermediate_size"),
        read_granite_hybrid},
       granite_names},
      {{"gemma4_text", "gemma4"},
       usual(30, 2304, 8, 4, 9216, 262144, 131072,
             {{"head_dim", 256},
              {"global_head_dim", 512},
              {"sliding_window", 512},
              {"hidden_size_per_layer_input", 256},
              {"vocab_size_per_layer_input", 262144}}),
       {read_gemma4},
       {.experts = {"experts moe.experts"}}},
  };
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
