#pragma once

#include <memory>
#include <roofline/plan/block.hpp>
#include <unordered_map>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The blocks that were last built for one device and model, and the ops that were last predicted. A search tries many
/// layouts that share them.
template <class>
class BlockCache {
 public:
  std::shared_ptr<Block> block(const PlanSetup& setup, const std::vector<Sequences>& batch, std::size_t index) {
    constexpr std::size_t most_blocks = 256;
    if (blocks_.size() == most_blocks) blocks_.clear();
    std::shared_ptr<Block>& known = blocks_[key_of(setup, batch, index)];
    if (!known) known = std::make_shared<Block>(build_block(setup, batch, index));
    return known;
  }

  /// The place for an op's prediction. It is empty unless the last op there was the same.
  std::optional<Prediction>& prediction(const BlockOp& op) {
    constexpr std::size_t places = 1021;  // a prime, as most sizes are powers of two
    const Conditions& given = op.listed.conditions;
    const auto conditions = std::tuple(given.timing, given.library, given.contiguous, given.epilogue, op.rank_stride);
    const auto size = static_cast<std::size_t>(nearest_integer(op.traffic.value()));
    Predicted& known =
        predictions_[(size + op.listed.op.kind().size() + static_cast<std::size_t>(op.rank_stride)) % places];
    if (known.op != op.listed.op || known.conditions != conditions) known = {op.listed.op, conditions, {}};
    return known.prediction;
  }

 private:
  struct Predicted {
    Op op;
    std::tuple<Timing, KernelLibrary, bool, bool, std::int64_t> conditions;  ///< all that a plan sets
    std::optional<Prediction> prediction;
  };

  /// Every setting that a search or a hint changes, apart from those that act only across blocks.
  static std::vector<std::int64_t> key_of(const PlanSetup& setup, const std::vector<Sequences>& batch,
                                          std::size_t index) {
    const Scenario& s = setup.scenario;
    const std::vector<Layer>& kinds = setup.model.kinds;
    const bool may_have_experts = index > kinds.size() ? s.mtp : index > 0 && kinds[index - 1].has_experts;
    const auto number = [](auto value) { return static_cast<std::int64_t>(value); };
    std::vector<std::int64_t> key{number(index),
                                  s.tensor_parallel,
                                  s.context_parallel,
                                  may_have_experts ? s.expert_parallel : 1,
                                  number(s.dtype),
                                  s.weight_dtype ? number(*s.weight_dtype) : -1,
                                  s.kv_dtype ? number(*s.kv_dtype) : -1,
                                  number(s.scaling),
                                  number(s.compile),
                                  number(s.eager)};
    for (const Sequences& each : batch)
      key.insert(key.end(), {each.count, each.new_tokens, each.context, number(each.are_decoding)});
    return key;
  }

  std::map<std::vector<std::int64_t>, std::shared_ptr<Block>> blocks_;
  std::unordered_map<std::size_t, Predicted> predictions_;
};

/// It depends on the splits within a layer, and not on the pipeline, ZeRO or recomputation.
struct MicroStep {
  std::vector<std::shared_ptr<Block>> blocks{};  ///< the embedding, each kind of layer, and the head
  Holding tied{};                                ///< the embedding, where the head shares it
  Bytes layer_input{};
  Bytes inference_peak{};  ///< of any block
  std::int64_t sequences = 0;
  bool has_prompts = false;

  [[nodiscard]] bool is_layer(std::size_t block) const { return block > 0 && block + 1 < blocks.size(); }
};

ROOFLINE_LAZY MicroStep micro_step(const PlanSetup& setup, const std::vector<Sequences>& batch) {
  const Transformer& m = setup.model.shape;
  MicroStep step;
  for (std::size_t index = 0; index < setup.model.kinds.size() + 2; ++index) {
    const Block& block = *step.blocks.emplace_back(setup.cache.block(setup, batch, index));
    step.inference_peak = std::max(step.inference_peak, block.upkeep[Recompute::none].peak);
  }
  const BlockBuilder sizes(setup, batch);
  if (m.tied_embeddings && (m.head == Head::language || m.head == Head::masked_language))
    step.tied = sizes.holding_of({sizes.base}, sizes.shard(m.vocab), m.hidden, false);
  step.layer_input = sizes.matrix(sizes.own_tokens, stream_width(m));
  step.sequences = sizes.sequences;
  step.has_prompts = !batch.back().are_decoding;
  return step;
}

ROOFLINE_LAZY MicroStep micro_step(const PlanSetup& setup) { return micro_step(setup, batch_of(setup.scenario)); }

}  // namespace detail
ROOFLINE_END_NAMESPACE
