#pragma once

// Chooses among hints that share ops.

#include <numeric>
#include <roofline/hints/priced_list.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Of the hints at these positions, those that share no op and save the most together.
///
/// It passes over the ops in order. A state is the set of later ops that are already taken, with the best saving that
/// leads to it. That is exact unless more than `most_states` of them arise, when the poorest are dropped. So it suits
/// hints whose ops lie close together.
ROOFLINE_LAZY std::vector<std::size_t> best_packing(const std::vector<Hint>& hints,
                                                    const std::vector<std::size_t>& among) {
  constexpr std::size_t most_states = 256;
  struct Path {
    double saved_ns;
    std::size_t last;  ///< in `links`
  };
  using Taken = std::vector<std::size_t>;
  const auto first_op = [&](std::size_t hint) {
    return *std::min_element(hints[hint].ops.begin(), hints[hint].ops.end());
  };
  std::vector<std::pair<double, std::size_t>> starts;
  starts.reserve(among.size());
  for (const std::size_t hint : among) starts.emplace_back(static_cast<double>(first_op(hint)), hint);

  std::vector<std::pair<std::size_t, std::size_t>> links;  // a hint, and the link before it
  std::map<Taken, Path> states{{{}, {0, no_id}}};
  for (const std::size_t hint : positions_by_key(std::move(starts))) {
    std::map<Taken, Path> next;
    const auto reach = [&](Taken taken, Path path) {
      const auto [known, is_new] = next.emplace(std::move(taken), path);
      if (!is_new && path.saved_ns > known->second.saved_ns) known->second = path;
    };
    const Taken& ops = hints[hint].ops;
    for (const auto& [earlier, path] : states) {
      Taken taken(std::lower_bound(earlier.begin(), earlier.end(), first_op(hint)), earlier.end());
      reach(taken, path);
      if (std::find_first_of(taken.begin(), taken.end(), ops.begin(), ops.end()) != taken.end()) continue;
      taken.insert(taken.end(), ops.begin(), ops.end());
      std::sort(taken.begin(), taken.end());
      links.emplace_back(hint, path.last);
      reach(std::move(taken), {path.saved_ns + saved_ns(hints[hint]), links.size() - 1});
    }
    const auto is_poorer = [](const auto& a, const auto& b) { return a.second.saved_ns < b.second.saved_ns; };
    while (next.size() > most_states) next.erase(std::min_element(next.begin(), next.end(), is_poorer));
    states = std::move(next);
  }
  Path best{-1, no_id};
  for (const auto& state : states) best = state.second.saved_ns > best.saved_ns ? state.second : best;
  std::vector<std::size_t> chosen;
  for (std::size_t link = best.last; link != no_id; link = links[link].second) chosen.push_back(links[link].first);
  std::reverse(chosen.begin(), chosen.end());
  return chosen;
}

/// The fusions that share no op and save the most together, most time saved first.
ROOFLINE_LAZY std::vector<Hint> best_disjoint(std::vector<Hint> fusions) {
  std::vector<std::size_t> all(fusions.size());
  std::iota(all.begin(), all.end(), std::size_t{0});
  std::vector<Hint> chosen;
  for (const std::size_t position : best_packing(fusions, all)) chosen.push_back(std::move(fusions[position]));
  rank(chosen);
  return chosen;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
