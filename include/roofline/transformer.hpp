#pragma once

#include <cstdint>
#include <roofline/detail/fields.hpp>
#include <string>
#include <vector>

namespace roofline {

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

/// The shape of a model. The defaults are those of Llama.
struct Transformer {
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
};

namespace detail {

/// The model with its defaults filled in, or what is wrong with it.
inline Result<Transformer> completed(Transformer m) {
  constexpr std::int64_t largest = std::int64_t{1} << 24;
  const bool has_experts = m.experts.count != 0;
  const bool is_latent = m.latent.kv_rank != 0;
  const bool has_dense = !has_experts || m.experts.dense_layers > 0;
  if (m.kv_heads == 0) m.kv_heads = m.heads;
  if (m.head_dim == 0 && m.heads > 0) m.head_dim = m.hidden / m.heads;
  struct Size {
    const char* name;
    std::int64_t value;
    bool is_needed;
    std::int64_t most = largest;
  };
  for (const Size& size :
       std::initializer_list<Size>{{"layers", m.layers, true, 4096},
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
                                   {"experts.count", m.experts.count, false},
                                   {"experts.active", m.experts.active, has_experts, m.experts.count},
                                   {"experts.width", m.experts.width, has_experts},
                                   {"experts.shared_width", m.experts.shared_width, false},
                                   {"experts.dense_layers", m.experts.dense_layers, false, m.layers},
                                   {"latent.kv_rank", m.latent.kv_rank, false},
                                   {"latent.q_rank", m.latent.q_rank, false},
                                   {"latent.rope_dim", m.latent.rope_dim, false, m.head_dim},
                                   {"latent.v_head_dim", m.latent.v_head_dim, is_latent}}) {
    const std::int64_t least = size.is_needed ? 1 : 0;
    if (size.value < least || size.value > size.most) {
      return fail(ErrorCode::invalid_op, size.name, " must be between ", least, " and ", size.most, ", not ",
                  size.value);
    }
  }
  if (m.heads % m.kv_heads != 0)
    return fail(ErrorCode::invalid_op, "kv_heads (", m.kv_heads, ") must divide heads (", m.heads, ")");
  if (!has_experts) m.experts = {0, 0, 0, 0, false, m.layers};
  return m;
}

}  // namespace detail
}  // namespace roofline
