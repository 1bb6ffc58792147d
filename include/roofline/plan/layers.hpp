#pragma once

// Checks a transformer, and lists its layers.

#include <roofline/ops/fields.hpp>
#include <roofline/result.hpp>
#include <roofline/transformer.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline constexpr std::int64_t largest_width = std::int64_t{1} << 24;

/// Whether it holds for a layer that the design lists, of the model or of its multi-token prediction.
template <class Condition>
bool any_listed_layer(const Design& d, const Condition& holds) {
  return std::any_of(d.layers.begin(), d.layers.end(), holds) ||
         (d.prediction_modules > 0 && std::any_of(d.prediction_layers.begin(), d.prediction_layers.end(), holds));
}

/// What is wrong with the design of a model whose own sizes are valid, or null.
ROOFLINE_LAZY const char* design_fault(const Transformer& m) {
  const Design& d = m.design;
  const std::vector<WeightFormat>& formats = d.quantisation.formats;
  const auto has_unsound_sizes = [&](const Layer& layer) {
    return std::min({layer.head_dim, layer.kv_heads, layer.compression, layer.intermediate}) < 0 ||
           std::max({layer.head_dim, layer.kv_heads, layer.compression}) > 65536 ||
           layer.intermediate > largest_width || (layer.kv_heads > 0 && m.heads % layer.kv_heads != 0);
  };
  const auto names_what_is_lacking = [&](const Layer& layer) {
    return layer.mixer < Mixer::attention || layer.mixer > Mixer::none ||
           *std::max_element(layer.formats.begin(), layer.formats.end()) > formats.size();
  };
  const auto is_valid = [](const WeightFormat& format) {
    return is_listed(format.weight) && in_range(format.input, 0) && is_listed(format.scaling) &&
           in_range(format.group_size, 0) && is_amount(format.group_bytes) && format.packed_bits >= 0 &&
           format.packed_bits <= bits(format.weight);
  };
  if (any_listed_layer(d, has_unsound_sizes))
    return "a layer's own sizes are out of range, or its KV heads do not divide the heads";
  if (any_listed_layer(d, names_what_is_lacking) || d.quantisation.head > formats.size())
    return "a layer names a mixer or a format that there is not";
  if (!std::all_of(formats.begin(), formats.end(), is_valid) || !in_range(d.quantisation.cache, 0))
    return "a format of the quantisation has a dtype, a scaling or a group that is out of range";
  if (d.quirks.output_groups > 0 && m.heads % d.quirks.output_groups != 0)
    return "the output groups must divide the heads";
  if (d.quirks.per_layer_width > 0 && (d.quirks.residual_streams > 1 || d.prediction_modules > 0))
    return "per-layer embeddings are not modelled with several residual streams or with multi-token prediction";
  return nullptr;
}

/// The model with its defaults filled in, or what is wrong with it.
ROOFLINE_LAZY Result<Transformer> completed(Transformer m) {
  const bool has_experts = m.experts.count != 0;
  const bool is_latent = m.latent.kv_rank != 0;
  const Design& d = m.design;
  const auto any_layer = [&](auto holds) { return any_listed_layer(d, holds); };
  const bool has_dense = (d.layers.empty() && (!has_experts || m.experts.dense_layers > 0)) ||
                         any_layer([](const Layer& layer) { return layer.has_mlp; });
  const bool recurs = any_layer([](const Layer& layer) { return layer.mixer == Mixer::recurrence; });
  const bool indexes = any_layer([](const Layer& layer) { return layer.has_indexer; });
  if (m.kv_heads == 0) m.kv_heads = m.heads;
  if (m.head_dim == 0 && m.heads > 0) m.head_dim = m.hidden / m.heads;
  struct Size {
    const char* name;
    std::int64_t value;
    bool is_needed;
    std::int64_t most = largest_width;
  };
  for (const Size& size : std::initializer_list<Size>{
           {"layers", m.layers, true, 4096},
           {"hidden", m.hidden, true},
           {"heads", m.heads, true, 4096},
           {"intermediate", m.intermediate, has_dense},
           {"vocab", m.vocab, true},
           {"kv_heads", m.kv_heads, true, m.heads},
           {"head_dim", m.head_dim, true, 65536},
           {"context", m.context, m.learned_positions, max_size},
           {"token_types", m.token_types, false},
           {"window", m.window, m.windowed_layers > 0, max_size},
           {"windowed_layers", m.windowed_layers, false, m.layers},
           {"labels", m.labels, true},
           {"experts.count", m.experts.count, any_layer([](const Layer& layer) { return layer.has_experts; })},
           {"experts.active", m.experts.active, has_experts, m.experts.count},
           {"experts.width", m.experts.width, has_experts},
           {"experts.shared_width", m.experts.shared_width, false},
           {"experts.dense_layers", m.experts.dense_layers, false, m.layers},
           {"latent.kv_rank", m.latent.kv_rank, false},
           {"latent.q_rank", m.latent.q_rank, false},
           {"latent.rope_dim", m.latent.rope_dim, false, m.head_dim},
           {"latent.v_head_dim", m.latent.v_head_dim, is_latent},
           {"the rotated part of a head", d.quirks.rotated_dim.value_or(0), false, m.head_dim},
           {"the recurrent heads", d.recurrence.heads, recurs, 65536},
           {"a recurrent head's size", d.recurrence.head_dim, recurs, 65536},
           {"the recurrent groups", d.recurrence.groups, recurs, d.recurrence.heads},
           {"the recurrent state's size", d.recurrence.state_dim, recurs, 65536},
           {"the convolution's kernel", d.recurrence.conv_kernel, recurs, 65536},
           {"the indexer's heads", d.indexer.heads, indexes, 4096},
           {"the indexer's head_dim", d.indexer.head_dim, indexes, 65536},
           {"the indexer's top k", d.indexer.top_k, indexes},
           {"the output groups", d.quirks.output_groups, false, m.heads},
           {"the output rank", d.quirks.output_rank, d.quirks.output_groups > 0},
           {"the residual streams", d.quirks.residual_streams, true, 64},
           {"the embedding's width", d.quirks.embedding_width, false},
           {"the vectors of a norm", d.quirks.norm_vectors.value_or(0), false, 2},
           {"the experts' hidden size", d.quirks.expert_hidden, false},
           {"the per-layer embedding's size", d.quirks.per_layer_width, false, 65536},
           {"the per-layer vocabulary", d.quirks.per_layer_vocab, d.quirks.per_layer_width > 0},
           {"the multi-token prediction layers", d.prediction_modules, false, 64}}) {
    const std::int64_t least = size.is_needed ? 1 : 0;
    if (size.value < least || size.value > size.most) {
      return fail(ErrorCode::invalid_op, size.name, " must be between ", least, " and ", size.most, ", not ",
                  size.value);
    }
  }
  if (m.heads % m.kv_heads != 0)
    return fail(ErrorCode::invalid_op, "kv_heads (", m.kv_heads, ") must divide heads (", m.heads, ")");
  if (const char* fault = design_fault(m)) return fail(ErrorCode::invalid_op, fault);
  if (!has_experts) m.experts = {0, 0, 0, 0, false, m.layers};
  return m;
}

/// The layers that a completed model's counts stand for.
ROOFLINE_LAZY std::vector<Layer> layers_from_counts(const Transformer& m) {
  std::vector<Layer> layers(static_cast<std::size_t>(m.layers));
  const std::int64_t full = m.layers - m.windowed_layers;
  std::int64_t i = 0;
  for (Layer& layer : layers) {
    layer.is_windowed = (i + 1) * full / m.layers == i * full / m.layers;
    layer.has_mlp = i++ < m.experts.dense_layers;
    layer.has_experts = !layer.has_mlp;
  }
  return layers;
}

ROOFLINE_LAZY std::vector<Layer> layers_of(const Transformer& m) {
  const std::vector<Layer>& listed = m.design.layers;
  if (listed.empty()) return layers_from_counts(m);
  std::vector<Layer> layers(static_cast<std::size_t>(m.layers));
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i] = listed[i % listed.size()];
  return layers;
}

inline bool generates_tokens(const Transformer& m) { return m.causal && m.head == Head::language; }

/// The columns of the embedding's table and of the head's input.
inline std::int64_t table_width(const Transformer& m) {
  return m.design.quirks.embedding_width > 0 ? m.design.quirks.embedding_width : m.hidden;
}

/// A completed model, with its layers sorted into kinds.
struct LayeredModel {
  Transformer shape;
  std::vector<Layer> kinds{};
  std::vector<std::size_t> order{};  ///< each layer's kind
  std::shared_ptr<const LayeredModel> draft{};
};

ROOFLINE_LAZY Result<LayeredModel> layered_without_draft(const Transformer& model) {
  Result<Transformer> m = completed(model);
  if (!m) return m.error();
  LayeredModel result{std::move(m).value()};
  for (const Layer& layer : layers_of(result.shape)) {
    const auto found = std::find(result.kinds.begin(), result.kinds.end(), layer);
    result.order.push_back(static_cast<std::size_t>(found - result.kinds.begin()));
    if (found == result.kinds.end()) result.kinds.push_back(layer);
  }
  return result;
}

ROOFLINE_LAZY Result<LayeredModel> layered(const Transformer& model) {
  Result<LayeredModel> alone = layered_without_draft(model);
  if (!alone || !model.design.draft_model) return alone;
  const Result<LayeredModel> draft = layered_without_draft(*model.design.draft_model);
  if (!draft) return fail(ErrorCode::invalid_op, "draft_model: ", draft.error().message);
  if (!generates_tokens(draft->shape)) return fail(ErrorCode::invalid_op, "draft_model: it generates no tokens");
  LayeredModel both = *std::move(alone);
  both.draft = std::make_shared<LayeredModel>(*draft);
  return both;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
