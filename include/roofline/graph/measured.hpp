#pragma once

// A measured time stands in place of a prediction, and a change starts from it.

#include <roofline/graph/hint.hpp>
#include <roofline/graph/predictor.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

inline bool is_measured(const ListedOp& listed) { return listed.conditions.measured > Seconds(); }

/// Of one run of an op that can be predicted.
ROOFLINE_LAZY Seconds time_of_one(const Predictor<>& predictor, const ListedOp& listed) {
  return is_measured(listed) ? *listed.conditions.measured : predictor.predict(listed)->time;
}

ROOFLINE_LAZY Seconds time_of_all(const Predictor<>& predictor, const std::vector<ListedOp>& ops) {
  Seconds time;
  for (const ListedOp& listed : ops) time += listed.count * time_of_one(predictor, listed);
  return time;
}

/// Gives the ops that replace measured ones a time. A changed op stays as far from its prediction as it was measured to
/// be. A new kernel is taken to be a good one, and is faster than predicted only if its parts were.
ROOFLINE_LAZY void follow_measurements(const Predictor<>& predictor, HintKind kind,
                                       const std::vector<const ListedOp*>& replaced,
                                       std::vector<ListedOp>& replacement) {
  const auto has_time = [](const ListedOp* listed) { return is_measured(*listed); };
  if (std::none_of(replaced.begin(), replaced.end(), has_time)) return;
  const auto scale = [&](ListedOp& listed, double ratio) {
    const Seconds floor = predictor.place(listed.op, listed.conditions.cache)->floor;
    listed.conditions.measured = std::max(ratio * time_of_one(predictor, listed), floor);
  };
  if (kind == HintKind::fuse || kind == HintKind::fused_attention || kind == HintKind::fused_loss) {
    Seconds taken;
    Seconds predicted;
    for (const ListedOp* listed : replaced) {
      taken += listed->count * time_of_one(predictor, *listed);
      predicted += listed->count * predictor.predict(*listed)->time;
    }
    for (ListedOp& listed : replacement) scale(listed, std::min(taken / predicted, 1.0));
    return;
  }
  // An epilogue or a cast was no part of the changed op's measurement.
  const std::size_t changed = kind == HintKind::fuse_epilogue ? 1 : std::min(replaced.size(), replacement.size());
  for (std::size_t i = 0; i < changed; ++i) {
    const Seconds predicted = predictor.predict(*replaced[i])->time;
    if (has_time(replaced[i]) && predicted > Seconds())
      scale(replacement[i], *replaced[i]->conditions.measured / predicted);
  }
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
