#pragma once

#include <roofline/detail/prologue.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <roofline/ops/scaling.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE

enum class Norm { rms, layer };

/// The activation of a feed-forward block. The first two are gated, and so have three matrices.
enum class Mlp { swiglu, geglu, gelu, relu };

/// What follows the last layer. `masked_language` is BERT's: a dense layer and a norm before the vocabulary.
enum class Head { language, masked_language, classifier, none };

template <>
struct detail::Names<Norm> {
  static constexpr auto list = name_list("rms", "layer");
};
template <>
struct detail::Names<Mlp> {
  static constexpr auto list = name_list("swiglu", "geglu", "gelu", "relu");
};
template <>
struct detail::Names<Head> {
  static constexpr auto list = name_list("language", "masked_language", "classifier", "none");
};

/// A mixture of experts in place of the feed-forward block.
struct Experts {
  std::int64_t count = 0;   ///< 0 for a dense model
  std::int64_t active = 0;  ///< for each token
  std::int64_t width = 0;
  std::int64_t shared_width = 0;  ///< of a block that every token passes through too
  bool shared_gate = false;
  std::int64_t dense_layers = 0;  ///< how many layers keep the dense block
};

/// DeepSeek's latent attention.
struct Latent {
  std::int64_t kv_rank = 0;   ///< 0 for ordinary attention
  std::int64_t q_rank = 0;    ///< 0 if queries are projected directly
  std::int64_t rope_dim = 0;  ///< the part of `head_dim` that is rotated, and shared by all heads
  std::int64_t v_head_dim = 0;
};

namespace detail {

/// The weights that a checkpoint may quantise or leave out, each on its own. `other` is never quantised. In latent
/// attention, `keys` gives the values too.
enum class Projection {
  queries,
  keys,
  values,
  query_latents,
  key_latents,
  attention_output,
  recurrence_input,
  recurrence_output,
  indexer,
  mlp_gate,
  mlp_up,
  mlp_down,
  experts_gate,
  experts_up,
  experts_down,
  shared_gate,
  shared_up,
  shared_down,
  head,
  other
};

/// For each Projection of a layer: 0 if it is not quantised, else which of `Quantisation::formats` it has, from 1.
using LayerFormats = std::array<std::uint8_t, static_cast<std::size_t>(Projection::head)>;

/// How a weight is stored, and the type that it is multiplied in.
struct WeightFormat {
  DType weight = DType::bf16;
  std::optional<DType> input{};  ///< absent if only the weight is quantised
  Scaling scaling = Scaling::none;
  std::int64_t group_size = 0;  ///< weights that share a scale, where `scaling` is `group`
  double group_bytes = 2;       ///< that scale and its zero point
  int packed_bits = 0;          ///< of a weight in memory, if they are fewer than those of `weight`
};

struct Quantisation {
  std::vector<WeightFormat> formats{};  ///< the first is the one that the output names
  std::optional<DType> cache{};
  std::uint8_t head = 0;  ///< its format, as in `Layer::formats`
  std::string doubt{};    ///< why the checkpoint may have another size than these formats give; empty if it may not
};

/// What the weights of the norm on queries and keys span.
enum class QkNormWeights { one_head, all_heads, none };

/// What only one or two families have. The reader of configs sets these.
struct Quirks {
  bool window_is_chunk = false;  ///< a query sees only its own chunk of `window` tokens
  bool attention_sinks = false;  ///< a learned score for each head
  bool attention_gate = false;   ///< the queries' projection also gives a gate for the result
  QkNormWeights qk_norm_weights = QkNormWeights::one_head;
  bool parallel_blocks = false;       ///< attention and the MLP read the result of one norm
  std::optional<int> norm_vectors{};  ///< that a norm learns; by default a weight, and in a LayerNorm also a bias
  bool embedding_norm = false;
  bool final_norm = true;
  bool head_bias = false;
  std::int64_t embedding_width = 0;  ///< of the embedding and the head, if they are projected to and from `hidden`
  bool expert_bias = false;          ///< in the router too
  std::int64_t expert_hidden = 0;    ///< the size that tokens are projected to for the experts; 0 if they are not
  std::int64_t output_groups = 0;    ///< DeepSeek-V4: groups of heads, each projected to `output_rank`
  std::int64_t output_rank = 0;
  std::int64_t residual_streams = 1;  ///< of hyper-connections
  std::int64_t per_layer_width = 0;   ///< Gemma 4: of the embedding that each layer has for a token
  std::int64_t per_layer_vocab = 0;
  // How the model's PyTorch code differs from Llama's. That decides the kernels of eager mode.
  bool joins_projections = false;  ///< one weight gives Q, K and V, and one gives gate and up
  bool weighs_norms_in_fp32 = false;
  bool writes_out_gelu = false;               ///< as its formula, and not as one call
  std::optional<std::int64_t> rotated_dim{};  ///< if it cuts a part out of each head for the rotary embedding
};

}  // namespace detail

/// The shape of a model. The defaults are those of Llama.
struct Transformer {
  /// What lets a layer's tokens see each other.
  enum class Mixer { attention, recurrence, none };

  /// One layer. A size of 0 is the model's.
  struct Layer {
    Mixer mixer = Mixer::attention;
    bool is_windowed = false;
    bool has_mlp = true;
    bool has_experts = false;
    bool has_rotary = true;
    bool has_indexer = false;       ///< it chooses the keys itself, and does not take an earlier layer's choice
    bool shares_cache = false;      ///< it reads an earlier layer's keys and values
    bool keys_make_values = false;  ///< one projection gives both
    std::int64_t head_dim = 0;
    std::int64_t kv_heads = 0;
    std::int64_t intermediate = 0;
    std::int64_t compression = 0;  ///< tokens that are pooled into one key, beside those of the window
    detail::LayerFormats formats{};

    friend bool operator==(const Layer& a, const Layer& b) {
      return a.mixer == b.mixer && a.is_windowed == b.is_windowed && a.has_mlp == b.has_mlp &&
             a.has_experts == b.has_experts && a.has_rotary == b.has_rotary && a.has_indexer == b.has_indexer &&
             a.shares_cache == b.shares_cache && a.keys_make_values == b.keys_make_values && a.head_dim == b.head_dim &&
             a.kv_heads == b.kv_heads && a.intermediate == b.intermediate && a.compression == b.compression &&
             a.formats == b.formats;
    }
  };

  /// Mamba-2 or the gated delta rule, with the sizes of a Scan.
  struct Recurrence {
    std::int64_t heads = 0;
    std::int64_t head_dim = 0;
    std::int64_t groups = 0;
    std::int64_t state_dim = 0;
    std::int64_t conv_kernel = 0;
    std::int64_t chunk_size = 64;
    bool delta_rule = false;
    bool conv_bias = false;
    bool projection_bias = false;
  };

  /// It scores every key cheaply, so that attention need read only the top ones.
  struct Indexer {
    std::int64_t heads = 0;
    std::int64_t head_dim = 0;
    std::int64_t top_k = 0;
  };

  /// For models whose layers differ, or that have more than attention and an MLP.
  struct Design {
    /// The layers in order, repeated if there are more. If empty, the dense layers come first and the windowed ones are
    /// spread evenly.
    std::vector<Layer> layers{};
    Recurrence recurrence{};
    Indexer indexer{};
    std::int64_t prediction_modules = 0;  ///< of multi-token prediction, each with `prediction_layers`
    std::vector<Layer> prediction_layers{};
    std::shared_ptr<const Transformer> draft_model{};  ///< for speculative decoding, in place of those layers
    detail::Quantisation quantisation{};
    detail::Quirks quirks{};
  };

  std::string name{};
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t heads = 0;
  std::int64_t intermediate = 0;
  std::int64_t vocab = 0;
  std::int64_t kv_heads = 0;  ///< 0: as `heads`
  std::int64_t head_dim = 0;  ///< 0: hidden / heads
  std::int64_t context = 0;   ///< the longest sequence that it was made for; 0 if not known
  bool tied_embeddings = false;

  Norm norm = Norm::rms;
  Mlp mlp = Mlp::swiglu;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool qk_norm = false;            ///< a norm on each head of the queries and the keys
  bool output_norms = false;       ///< a norm after each block, beside the one before it
  bool learned_positions = false;  ///< a table of `context` rows, in place of rotary embedding
  std::int64_t token_types = 0;

  bool causal = true;
  std::int64_t window = 0;
  std::int64_t windowed_layers = 0;  ///< how many layers have the window

  Head head = Head::language;
  bool pooler = false;      ///< a dense layer on the first token of each sequence
  std::int64_t labels = 2;  ///< of a classifier
  bool label_bias = false;

  Experts experts{};
  Latent latent{};
  Design design{};
};

namespace detail {
using Design = Transformer::Design;
using Indexer = Transformer::Indexer;
using Layer = Transformer::Layer;
using Mixer = Transformer::Mixer;
using Recurrence = Transformer::Recurrence;
}  // namespace detail

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
