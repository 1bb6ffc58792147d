#pragma once

#include <roofline/hints/packing.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Picks hints that share no op. The fusions are packed first. Then each other hint, whose ops lie far apart in two
/// passes, takes the place of those that it outweighs, and fusions fill the gaps.
ROOFLINE_LAZY class HintPicker {
 public:
  HintPicker(const std::vector<Hint>& hints, std::size_t nodes) : hints_(hints), holders_(nodes, no_id) {}

  /// `open` is in the order of the hints' savings, and so is the result.
  std::vector<std::size_t> pick(const std::vector<std::size_t>& open) && {
    fill_with_fusions(open);
    bool has_changed = false;
    for (const std::size_t hint : open) {
      if (!is_fusion(hints_[hint].kind)) has_changed = displace_with(hint) || has_changed;
    }
    if (has_changed) fill_with_fusions(open);
    std::vector<std::size_t> picked;
    for (const std::size_t hint : open) {
      if (holders_[hints_[hint].ops.front()] == hint) picked.push_back(hint);
    }
    return picked;
  }

 private:
  void hold(std::size_t hint, std::size_t holder) {
    for (const Id node : hints_[hint].ops) holders_[node] = holder;
  }

  void fill_with_fusions(const std::vector<std::size_t>& open) {
    const auto is_free = [&](Id node) { return holders_[node] == no_id; };
    std::vector<std::size_t> fusions;
    for (const std::size_t hint : open) {
      const std::vector<Id>& ops = hints_[hint].ops;
      if (is_fusion(hints_[hint].kind) && std::all_of(ops.begin(), ops.end(), is_free)) fusions.push_back(hint);
    }
    for (const std::size_t hint : best_packing(hints_, fusions)) hold(hint, hint);
  }

  bool displace_with(std::size_t hint) {
    std::vector<std::size_t> rivals;
    double lost_ns = 0;
    for (const Id node : hints_[hint].ops) {
      const std::size_t rival = holders_[node];
      if (rival == no_id) continue;
      rivals.push_back(rival);
      lost_ns += saved_ns(hints_[rival]);
      hold(rival, no_id);
    }
    const bool wins = saved_ns(hints_[hint]) > lost_ns;
    if (wins) rivals = {hint};
    for (const std::size_t kept : rivals) hold(kept, kept);
    return wins;
  }

  const std::vector<Hint>& hints_;
  std::vector<std::size_t> holders_;  ///< for each node, the hint that has it
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
