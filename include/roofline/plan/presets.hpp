#pragma once

// Well-known models. Their sizes and types are from the config.json that each publisher released.

#include <roofline/devices/device_name.hpp>
#include <roofline/plan/layers.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

template <class Change>
Transformer changed(Transformer model, Change change) {
  change(model);
  return model;
}

/// What GPT-2, GPT-NeoX and BERT have in common.
ROOFLINE_LAZY void make_classic(Transformer& m) {
  m.norm = Norm::layer;
  m.mlp = Mlp::gelu;
  m.qkv_bias = m.output_bias = m.mlp_bias = true;
  m.design.quirks.joins_projections = true;
}

/// DeepSeek-V3 is published in fp8, with one layer of multi-token prediction.
ROOFLINE_LAZY void make_deepseek_v3(Transformer& m) {
  m.experts = {256, 8, 2048, 2048, false, 3};
  m.latent = {512, 1536, 64, 128};
  Design& design = m.design;
  design.quantisation.formats = {{DType::fp8, DType::fp8, Scaling::block128}};
  design.layers = layers_from_counts(m);
  for (Layer& layer : design.layers) layer.formats.fill(1);
  design.prediction_modules = 1;
  design.prediction_layers = {design.layers.back()};
}

ROOFLINE_LAZY std::vector<Transformer> presets() {
  using M = Transformer;
  // name, layers, hidden, heads, intermediate, vocab, kv_heads, head_dim, context, tied_embeddings
  return {
      M{"llama-2-7b", 32, 4096, 32, 11008, 32000, 32, 128, 4096},
      M{"llama-3-8b", 32, 4096, 32, 14336, 128256, 8, 128, 8192},
      M{"llama-3-70b", 80, 8192, 64, 28672, 128256, 8, 128, 8192},
      M{"llama-3.1-8b", 32, 4096, 32, 14336, 128256, 8, 128, 131072},
      M{"llama-3.1-70b", 80, 8192, 64, 28672, 128256, 8, 128, 131072},
      M{"llama-3.3-70b", 80, 8192, 64, 28672, 128256, 8, 128, 131072},
      M{"llama-3.1-405b", 126, 16384, 128, 53248, 128256, 8, 128, 131072},
      M{"mistral-7b", 32, 4096, 32, 14336, 32768, 8, 128, 32768},  // v0.3
      changed({"mixtral-8x7b", 32, 4096, 32, 14336, 32000, 8, 128, 32768},
              [](M& m) {
                m.experts = {8, 2, 14336};
              }),
      changed({"qwen3-8b", 36, 4096, 32, 12288, 151936, 8, 128, 40960}, [](M& m) { m.qk_norm = true; }),
      changed({"qwen3-30b-a3b", 48, 2048, 32, 6144, 151936, 4, 128, 40960},
              [](M& m) {
                m.qk_norm = true;
                m.experts = {128, 8, 768};
              }),
      changed({"qwen3-32b", 64, 5120, 64, 25600, 151936, 8, 128, 40960}, [](M& m) { m.qk_norm = true; }),
      changed({"qwen3-235b-a22b", 94, 4096, 64, 12288, 151936, 4, 128, 40960},
              [](M& m) {
                m.qk_norm = true;
                m.experts = {128, 8, 1536};
              }),
      changed({"deepseek-v3", 61, 7168, 128, 18432, 129280, 128, 192, 163840}, make_deepseek_v3<>),
      changed({"gemma-2-2b", 26, 2304, 8, 9216, 256000, 4, 256, 8192, true},
              [](M& m) {
                m.mlp = Mlp::geglu;
                m.output_norms = m.design.quirks.weighs_norms_in_fp32 = true;
                m.window = 4096;
                m.windowed_layers = 13;
              }),
      changed({"phi-3-mini", 32, 3072, 32, 8192, 32064, 32, 96, 4096},
              [](M& m) {
                m.window = 2047;
                m.windowed_layers = 32;
                m.design.quirks.joins_projections = true;
              }),
      changed({"pythia-6.9b", 32, 4096, 32, 16384, 50432, 32, 128, 2048},
              [](M& m) {
                make_classic(m);
                m.design.quirks.rotated_dim = m.head_dim / 4;
              }),
      changed({"gpt2", 12, 768, 12, 3072, 50257, 12, 64, 1024, true},
              [](M& m) {
                make_classic(m);
                m.learned_positions = m.design.quirks.writes_out_gelu = true;
              }),
      changed({"bert-base", 12, 768, 12, 3072, 30522, 12, 64, 512, true},
              [](M& m) {
                make_classic<>(m);
                m.learned_positions = m.pooler = true;
                m.token_types = 2;
                m.causal = m.design.quirks.joins_projections = false;
                m.head = Head::none;
              }),
  };
}

ROOFLINE_LAZY Result<Transformer> find_preset(std::string_view name) {
  Error error =
      fail(ErrorCode::bad_input, "unknown model '", Text<95>(name), "'; give a config.json, its folder, or one of");
  for (const Transformer& model : presets()) {
    if (squeeze(model.name) == squeeze(name).view()) return model;
    error.message.append(" ").append(model.name);
  }
  return error;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
