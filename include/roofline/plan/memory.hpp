#pragma once

#include <roofline/plan/forward_pass.hpp>

namespace roofline {

/// `reserve` is for the CUDA context, NCCL's buffers and fragmentation.
enum class MemoryUse { weights, gradients, optimiser_state, activations, logits, kv_cache, reserve };

template <>
struct detail::Names<MemoryUse> {
  static constexpr auto list =
      name_list("weights", "gradients", "optimiser_state", "activations", "logits", "kv_cache", "reserve");
};

/// The peak on the fullest GPU.
struct Memory {
  Per<MemoryUse, Bytes> parts{};

  [[nodiscard]] Bytes total() const {
    Bytes sum;
    for (const MemoryUse use : all<MemoryUse>()) sum += parts[use];
    return sum;
  }
};

namespace detail {

/// AdamW in mixed precision, sharded as in ZeRO (arXiv:1910.02054).
inline void add_training_state(Memory& memory, const ForwardPass& pass, const Transformer& m, const Scenario& s,
                               Part end) {
  const Holding stage = stage_weights(pass, m, s, end);
  const auto sharded_from = [&](int level, Bytes size) { return s.zero >= level ? size / real(replicas(s)) : size; };
  const Bytes element = stage.weights / stage.parameters;
  const Bytes state = element < Bytes(3) ? Bytes(12) : 2 * element;  // two moments, and an fp32 copy of narrow weights
  memory.parts[MemoryUse::weights] = sharded_from(3, stage.weights);
  memory.parts[MemoryUse::gradients] = sharded_from(2, stage.weights);
  memory.parts[MemoryUse::optimiser_state] = sharded_from(1, stage.parameters * state);

  // The layer in use and the next one are whole, and so is the gradient that is being reduced.
  const Bytes layer = pass.held[Part::layers].weights / real(m.layers);
  const Bytes whole_block = replicas(s) > 1 ? std::max(layer, pass.held[end].weights) : Bytes();
  if (s.zero == 3 && replicas(s) > 1) memory.parts[MemoryUse::weights] += whole_block + layer;
  if (s.zero >= 2) memory.parts[MemoryUse::gradients] += whole_block;
}

/// With one forward and one backward pass in turn, the first stage holds a micro-step for each stage.
inline Bytes training_activations(const ForwardPass& pass, const Transformer& m, const Scenario& s, Part end) {
  const Holding& layers = pass.held[Part::layers];
  Bytes kept = layers.saved;
  if (s.recompute == Recompute::selective) kept -= layers.redoable;
  if (s.recompute == Recompute::full) kept = real(m.layers) * pass.layer_input;
  const Bytes rebuilt = s.recompute == Recompute::none
                            ? Bytes()
                            : (s.recompute == Recompute::full ? layers.saved : layers.redoable) / real(m.layers);
  const double in_flight = end == Part::head ? 1 : real(std::min(s.pipeline_parallel, s.accumulate));
  return in_flight * stage_share(m, s) * kept + rebuilt + pass.held[end].saved;
}

inline Memory stage_memory(const Device& device, const ForwardPass& pass, const Transformer& m, const Scenario& s,
                           Part end) {
  Memory memory;
  if (s.phase == Phase::train) {
    add_training_state(memory, pass, m, s, end);
    memory.parts[MemoryUse::activations] = training_activations(pass, m, s, end);
  } else {
    memory.parts[MemoryUse::weights] = stage_weights(pass, m, s, end).weights;
    memory.parts[MemoryUse::activations] = 2 * pass.layer_input + 1.5 * pass.widest_tensors;
    memory.parts[MemoryUse::kv_cache] = real(s.accumulate) * stage_share(m, s) * pass.held[Part::layers].kv_cache;
  }
  // The loss and the sampler work on an fp32 copy, which in training becomes the gradient.
  if (end == Part::head)
    memory.parts[MemoryUse::logits] = pass.logits * (size_of(base_dtype(device, s.dtype)) + size_of(DType::fp32));
  memory.parts[MemoryUse::reserve] = gib(1) + 0.03 * memory.total();  // assumed
  for (const MemoryUse use : all<MemoryUse>()) memory.parts[use] = Bytes(std::round(memory.parts[use].value()));
  return memory;
}

inline Memory memory_of(const Device& device, const ForwardPass& pass, const Transformer& m, const Scenario& s) {
  const Memory last = stage_memory(device, pass, m, s, Part::head);
  if (s.pipeline_parallel == 1) return last;
  const Memory first = stage_memory(device, pass, m, s, Part::embedding);
  return first.total() > last.total() ? first : last;
}

inline bool fits(const Device& device, const Transformer& m, const Scenario& s) {
  return memory_of(device, ForwardPass(m, s, base_dtype(device, s.dtype)), m, s).total() <= device.dram.size;
}

}  // namespace detail
}  // namespace roofline
