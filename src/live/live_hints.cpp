#include "live/live_hints.hpp"

#include <fmt/ranges.h>

#include <roofline/hints/rules.hpp>
#include <set>

#include "base/strings.hpp"
#include "live/compiled_calls.hpp"
#include "live/expert_hints.hpp"
#include "trace/diagnosis.hpp"
#include "trace/op_labels.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// "layers.*.mlp" for "layers.12.mlp". A helper module that is no attribute of its caller has only its class's name,
/// which is left out.
std::string general_path(std::string_view module) {
  std::vector<std::string> parts;
  for (const auto& part : split(module, '.')) {
    if (part.empty() || (!parts.empty() && part.front() >= 'A' && part.front() <= 'Z')) continue;
    parts.emplace_back(part.find_first_not_of("0123456789") == std::string::npos ? "*" : part);
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

/// " in " and the module that has most of these calls.
std::string place_of(const CallGraph& recorded, const std::vector<Id>& nodes) {
  std::map<std::string_view, int> counts;
  for (const Id node : nodes) ++counts[recorded.calls[node]->module];
  const std::string_view module =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  return module.empty() ? "" : " in " + general_path(module);
}

std::string name_of_stretch(const Graph& graph, const std::vector<Id>& nodes) {
  if (const std::string_view pattern = pattern_among(graph, nodes); !pattern.empty()) return std::string(pattern);
  std::set<std::string_view> calls;
  for (const Id node : nodes) calls.insert(short_name(graph.nodes[node].listed.name));
  return fmt::format("{}", fmt::join(calls, " + "));
}

/// The known functions among the fusions, or else their calls, by the time that they take in eager mode.
std::vector<std::string> names_of_fusions(const CallGraph& recorded, const CompiledCalls& compiled,
                                          const PricedList<>& list) {
  struct Fusion {
    Seconds time;
    std::string place;
    bool is_known;
  };
  std::map<std::string, Fusion> by_name;
  for (const std::vector<Id>& nodes : compiled.sources) {
    if (nodes.size() < 2) continue;
    const bool is_known = !pattern_among(recorded.graph, nodes).empty();
    Fusion& fusion =
        by_name.try_emplace(name_of_stretch(recorded.graph, nodes), Fusion{{}, place_of(recorded, nodes), is_known})
            .first->second;
    for (const Id node : nodes) fusion.time += list.predict(list.ops[node])->time;
  }
  std::vector<std::pair<std::string, Fusion>> ranked(by_name.begin(), by_name.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const auto& each) { return std::pair(each.second.is_known, each.second.time); });
  std::vector<std::string> names;
  names.reserve(ranked.size());
  for (const auto& [name, fusion] : ranked) names.push_back(name + fusion.place);
  return names;
}

/// One hint for all that torch.compile changes.
std::optional<Hint> compile_hint(const CallGraph& recorded, const PricedList<>& list, const PredictOptions& options) {
  const CompiledCalls after = compile_calls(recorded);
  Hint hint{HintKind::fuse,
            {},
            compile_advice(names_of_fusions(recorded, after, list)),
            "the elementwise ops and norms between two GEMMs become one kernel"};
  std::vector<bool> stays(list.ops.size());
  bool changes_layout = false;
  for (Id kernel = 0; kernel < after.sources.size(); ++kernel) {
    const ListedOp& listed = after.kernels.graph.nodes[kernel].listed;
    if (!after.is_changed[kernel]) {
      stays[after.sources[kernel].front()] = true;
      continue;
    }
    hint.replacement.push_back(listed);
    changes_layout = changes_layout || listed.op.get_if<Conv>() != nullptr;
  }
  for (Id node = 0; node < stays.size(); ++node) {
    if (!stays[node]) hint.ops.push_back(node);
  }
  if (changes_layout) hint.reason += ", and convolutions use the channels-last layout";
  std::optional<Hint> priced = list.priced(std::move(hint), clear_saving);
  if (!priced) return {};
  const Seconds eager = list.cost(list.ops)->time;
  // The kernels' time may fall below the host's, which then sets the pace.
  const Seconds eager_step = std::max(eager, time_to_launch(recorded, list.device, options));
  const Seconds compiled_step =
      std::max(eager - priced->time_saved(), time_to_launch(after.kernels, list.device, options));
  const Seconds saved = std::min(priced->time_saved(), eager_step - compiled_step);
  if (!(saved > Seconds())) return {};
  priced->time_after = priced->time_before - saved;
  Cost before;
  for (const Id node : priced->ops) before.add(*list.predict(list.ops[node]), 1);
  return set_range(*priced, before, priced->time_after, eager - before.time) ? priced : std::nullopt;
}

/// Nothing if compiling covers it, or if PyTorch has no way to it, as with a convolution's epilogue or with attention
/// whose scores the program keeps.
std::optional<std::string> cure_for(const Hint& hint, const CallGraph& recorded, const Edges<>& edges) {
  const Graph& graph = recorded.graph;
  const std::string place = place_of(recorded, hint.ops);
  if (hint.kind == HintKind::fuse) return {};
  if (hint.kind == HintKind::fuse_epilogue) {
    if (graph.nodes[hint.ops.front()].listed.op.get_if<Gemm>() == nullptr) return {};
    return fmt::format(R"({}{}, as Inductor's "max-autotune" mode can)", hint.change, place);
  }
  const auto returns_scores = [&](Id node) {
    return graph.nodes[node].pass == Graph::Pass::forward && graph.nodes[node].listed.op.get_if<Gemm>() == nullptr &&
           std::ranges::any_of(recorded.calls[node]->results, &TorchArgument::is_kept);
  };
  if (std::ranges::any_of(hint.ops, returns_scores)) return {};
  for (const Id node : hint.ops) {
    const std::optional<UnfusedAttention> found = AttentionFinder<>(graph, edges).around(node);
    if (found && (found->has_sinks || found->has_soft_cap)) {
      return fmt::format("use flex_attention for the attention{}, as scaled_dot_product_attention has no {}", place,
                         found->has_sinks ? "sinks" : "soft cap");
    }
  }
  return "use scaled_dot_product_attention for the attention" + place;
}

}  // namespace

Seconds time_to_launch(const CallGraph& calls, const Device& device, const PredictOptions& options) {
  constexpr Seconds starting_autograd = us(120);  // from Liger's timings of backward passes that wait for the host
  const ListedOp tiny{Copy{1, 1, DType::fp32}, {}, 1, {Timing::eager}};
  const Predictor<> predictor(device, options);
  const Seconds dispatch = predictor.host_time(tiny, *predictor.predict(tiny));
  return static_cast<double>(calls.calls.size()) * dispatch + (calls.trains() ? starting_autograd : Seconds());
}

std::vector<Hint> live_hints(const CallGraph& recorded, const Device& device, const HintOptions& options,
                             bool is_compiled) {
  const std::vector<ListedOp> ops = recorded.ops();
  const PricedList list(device, ops, options);
  const Edges<> edges(recorded.graph);
  std::vector<Hint> found = expert_hints(recorded, edges, list);
  const std::optional<Hint> compiling = is_compiled ? std::nullopt : compile_hint(recorded, list, options.predict);
  const auto is_fused_already = [&](Id node) { return compiling && std::ranges::binary_search(compiling->ops, node); };
  if (compiling) found.push_back(*compiling);
  for (Hint& hint : joinings_in(recorded.graph, edges, list).best()) {
    if (is_fusion(hint.kind) && std::ranges::any_of(hint.ops, is_fused_already)) continue;
    std::optional<std::string> cure = cure_for(hint, recorded, edges);
    if (!cure) continue;
    hint.change = std::move(*cure);
    found.push_back(std::move(hint));
  }
  for (Id node = 0; node < ops.size(); ++node)
    std::ranges::move(changes_to_a_call(list, node, recorded.mapped[node].has_aligned_rows), std::back_inserter(found));
  return merged(found);
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
