#include "transformer/traits.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::traits {
namespace {

bool every_layer(std::int64_t /*layer*/) { return true; }
bool even_layers(std::int64_t layer) { return layer % 2 == 0; }

}  // namespace

FamilyTrait has(bool Quirks::*member, bool value) {
  return [=](const Config&, Transformer& m) { m.design.quirks.*member = value; };
}

FamilyTrait has_if(std::string_view key, std::vector<bool Transformer::*> members) {
  return [key, members = std::move(members)](const Config& c, Transformer& m) {
    for (const auto member : members) m.*member = c.flag(key);
  };
}

FamilyTrait has_if(std::string_view key, bool Quirks::*member) {
  return [=](const Config& c, Transformer& m) { m.design.quirks.*member = c.flag(key); };
}

FamilyTrait size_under(std::string_view key, std::int64_t Transformer::*member) {
  return [=](const Config& c, Transformer& m) { m.*member = c.size(key); };
}

FamilyTrait when(std::string_view key, FamilyTrait trait, bool value) {
  return [key, value, trait = std::move(trait)](const Config& c, Transformer& m) {
    if (c.flag(key) == value) trait(c, m);
  };
}

FamilyTrait never(std::string_view key, std::string_view reason) {
  return when(key, [=](const Config& c, Transformer&) { c.refuse_key(key, reason); });
}

void qk_norm_over_all_heads(const Config& /*c*/, Transformer& m) {
  m.qk_norm = true;
  m.design.quirks.qk_norm_weights = QkNormWeights::all_heads;
}

FamilyTrait partial_rotary(double usual_share) {
  return [=](const Config& c, Transformer& m) {
    constexpr std::string_view key = "partial_rotary_factor";
    const double at_top = c.number(key, c.number("rotary_pct", usual_share));
    const double share = c.object("rope_parameters").value_or(c).number(key, at_top);
    const std::int64_t head_dim = m.head_dim > 0 || m.heads <= 0 ? m.head_dim : m.hidden / m.heads;
    if (share < 1) m.design.quirks.rotated_dim = static_cast<std::int64_t>(share * real(head_dim));
    if (share >= 1 && c.find("rotary_dim") != nullptr) m.design.quirks.rotated_dim = c.size("rotary_dim");
  };
}

void no_rotary(const Config& /*c*/, Transformer& m) {
  for_each_layer(m, [](std::int64_t, Layer& layer) { layer.has_rotary = false; });
}

void rotary_in_listed_layers(const Config& c, Transformer& m) {
  const LayerRule rotates = layers_with_rotary(c, m);
  for_each_layer(m, [&](std::int64_t index, Layer& layer) { layer.has_rotary = rotates(index); });
}

void rotary_only_with_window(const Config& /*c*/, Transformer& m) {
  for_each_layer(m, [](std::int64_t, Layer& layer) { layer.has_rotary = layer.is_windowed; });
}

void plain_heads(const Config& /*c*/, Transformer& m) { m.head_dim = m.kv_heads = 0; }

void window_everywhere(const Config& c, Transformer& m) { read_window(c, m, every_layer); }

void window_in_even_layers(const Config& c, Transformer& m) { read_window(c, m, even_layers); }

void window_in_early_even_layers(const Config& c, Transformer& m) {
  read_window(c, m, [&](std::int64_t layer) { return even_layers(layer) && layer < c.size("max_window_layers"); });
}

void window_in_late_layers(const Config& c, Transformer& m) {
  read_window(c, m, [&](std::int64_t layer) { return layer >= c.size("max_window_layers"); });
}

void window_by_pattern(const Config& c, Transformer& m) {
  read_window(c, m, all_but_every(c.size({"sliding_window_pattern", "_sliding_window_pattern"})));
}

void window_without_rotary(const Config& c, Transformer& m) {
  read_window(c, m, std::not_fn(layers_with_rotary(c, m)));
}

void layer_norms(const Config& /*c*/, Transformer& m) { m.norm = Norm::layer; }

FamilyTrait norm_vectors(int count) {
  return [=](const Config&, Transformer& m) { m.design.quirks.norm_vectors = count; };
}

FamilyTrait ungated_mlp(std::string_view activation_key, std::string_view usual_activation) {
  return [=](const Config& c, Transformer& m) {
    const std::string name = c.find(activation_key) != nullptr ? c.text(activation_key) : std::string(usual_activation);
    m.mlp = name.starts_with("relu") ? Mlp::relu : Mlp::gelu;
    m.design.quirks.writes_out_gelu = name == "gelu_new";
    if (m.intermediate == 0) m.intermediate = nearest_integer(4 * real(m.hidden));
  };
}

void plain_experts(const Config& c, Transformer& m) {
  m.experts = {c.size({"num_local_experts", "num_experts"}), c.size("num_experts_per_tok"), m.intermediate};
  place_experts(m, every_layer);
}

FamilyTrait shared_expert(std::string_view width_key, bool has_gate) {
  return [=](const Config& c, Transformer& m) {
    m.experts.shared_width = c.size(width_key);
    m.experts.shared_gate = has_gate;
  };
}

FamilyTrait prediction_modules(std::string_view count_key) {
  return [=](const Config& c, Transformer& m) { predict_with_last_layer(m, c.size(count_key)); };
}

}  // namespace detail::traits
ROOFLINE_END_NAMESPACE
