#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <roofline/detail/linkage.hpp>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct KnapsackItem {
  double size;
  double cost;
};

/// The cheapest items whose sizes reach `need`, which all of them together do. Sizes are above zero.
///
/// It starts from the greedy choice by cost per size, and tries the items on both sides of the last one
/// chosen, nearest first, dropping each choice that cannot beat the best (Pisinger, Operations Research 45,
/// 1997). The result is exact unless the work limit ends the search, and then is within one item's cost.
ROOFLINE_LAZY class Knapsack {
 public:
  Knapsack(const std::vector<KnapsackItem>& items, double need) : items_(items), need_(need), order_(items.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    std::stable_sort(order_.begin(), order_.end(), [&](std::size_t a, std::size_t b) { return rate(a) < rate(b); });
  }

  std::vector<bool> solve() {
    std::vector<bool> chosen(items_.size());
    for (; right_ < order_.size() && best_.size < need_; ++right_) {
      chosen[order_[right_]] = true;
      best_.size += items_[order_[right_]].size;
      best_.cost += items_[order_[right_]].cost;
    }
    left_ = right_;
    choices_ = {best_};
    while (!choices_.empty() && flips_.size() < work_limit && (left_ > 0 || right_ < order_.size())) {
      if (left_ > 0) branch(order_[--left_], -1);
      if (right_ < order_.size()) branch(order_[right_++], 1);
    }
    for (std::size_t at = best_.last_flip; at != none; at = flips_[at].before) chosen[flips_[at].item].flip();
    return chosen;
  }

 private:
  static constexpr std::size_t work_limit = 100'000;
  static constexpr std::size_t none = std::numeric_limits<std::size_t>::max();

  struct Flip {
    std::size_t item;
    std::size_t before;
  };
  struct Choice {
    double size = 0;
    double cost = 0;
    std::size_t last_flip = none;
  };

  [[nodiscard]] double rate(std::size_t item) const { return items_[item].cost / items_[item].size; }

  /// The least that a choice can come to, if the items still to be tried could be split.
  [[nodiscard]] double bound(const Choice& choice) const {
    const double lacking = need_ - choice.size;
    if (lacking <= 0) return choice.cost + (left_ > 0 ? lacking * rate(order_[left_ - 1]) : 0);
    return right_ < order_.size() ? choice.cost + lacking * rate(order_[right_]) : best_.cost;
  }

  /// Adds each choice with the item put in or taken out. Choices stay in order, the largest first.
  void branch(std::size_t item, double sign) {
    std::vector<Choice> flipped = choices_;
    for (Choice& choice : flipped) {
      flips_.push_back({item, choice.last_flip});
      choice = {choice.size + sign * items_[item].size, choice.cost + sign * items_[item].cost, flips_.size() - 1};
      if (choice.size >= need_ && choice.cost < best_.cost) best_ = choice;
    }
    std::vector<Choice> both(2 * flipped.size());
    std::merge(choices_.begin(), choices_.end(), flipped.begin(), flipped.end(), both.begin(),
               [](const Choice& a, const Choice& b) { return a.size > b.size; });
    choices_.clear();
    double cheapest = std::numeric_limits<double>::infinity();
    for (const Choice& choice : both) {
      if (choice.cost < cheapest && bound(choice) < best_.cost) choices_.push_back(choice);
      cheapest = std::min(cheapest, choice.cost);
    }
  }

  const std::vector<KnapsackItem>& items_;
  double need_;
  std::vector<std::size_t> order_;
  std::size_t left_ = 0;  ///< the items from `left_` up to `right_` have been tried
  std::size_t right_ = 0;
  std::vector<Flip> flips_;
  std::vector<Choice> choices_;
  Choice best_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
