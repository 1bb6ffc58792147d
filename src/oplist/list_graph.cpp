#include "oplist/list_graph.hpp"

#include "base/failure.hpp"
#include "base/strings.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A name may itself have a plus in it, so a part that names no row is tried with those after it.
std::vector<Graph::Id> ListGraph::results_read_by(const OpRow& row) {
  constexpr std::size_t most_warnings = 10;
  constexpr std::size_t most_parts = 4;
  const std::vector<std::string> parts = row.inputs.value_or(std::vector<std::string>());
  std::vector<Graph::Id> results;
  for (std::size_t first = 0; first < parts.size(); ++first) {
    auto found = latest_by_name_.find(parts[first]);
    std::string joint = parts[first];
    for (std::size_t last = first + 1;
         found == latest_by_name_.end() && last < std::min(parts.size(), first + most_parts); ++last) {
      found = latest_by_name_.find(joint += "+" + parts[last]);
      if (found != latest_by_name_.end()) first = last;
    }
    if (found != latest_by_name_.end()) {
      results.push_back(found->second);
    } else if (unknown_names_++ < most_warnings) {
      emit_warning(options_.warn, "{}: inputs: no earlier row is named {}, so it is taken to come from outside",
                   row.origin, in_quotes(parts[first]));
    }
  }
  known_names_ += results.size();
  return results;
}

void ListGraph::see(const OpRow& row, const std::vector<Entry>& entries) {
  const Graph::Id id = graph_.nodes.size();
  const Op& op = *entries.front().op;
  if (op.kind() == "custom" && !std::exchange(has_custom_, true))
    emit_warning(options_.warn, "{}: peak_bytes takes a custom op's result to be half of its bytes", row.origin);
  graph_.tensors.push_back({row.name, result_bytes(op)});
  graph_.nodes.push_back({{op, row.name, row.count, row.conditions}, results_read_by(row), {id}});
  graph_.nodes.back().operands.assign(graph_.nodes.back().reads.size(), "other");  // a list has no slices or views
  if (is_backward(op)) graph_.nodes.back().pass = Graph::Pass::backward;
  std::string name(trim(row.name));
  for (std::size_t plus = name.find(" + "); plus != std::string::npos; plus = name.find(" + "))
    name.replace(plus, 3, "+");
  latest_by_name_[name] = latest_by_name_[row.name] = id;
  for (const Entry& entry : entries) {
    OnDevice& on = devices_[std::string(entry.device->id.view())];
    on.device = entry.device;
    on.rows[id] = {*entry.op, entries_++};
  }
}

/// Only results count, and all of a row's results live equally long.
Section ListGraph::peak_section() const {
  Graph results{graph_.tensors};
  for (const Graph::Node& node : graph_.nodes) {
    Graph::Node& bare = results.nodes.emplace_back();
    std::tie(bare.reads, bare.writes) = std::tie(node.reads, node.writes);
    if (node.listed.op.kind() != "adamw")
      results.tensors[node.writes.front()].size += tensors_of(node.listed.op).other_outputs;
  }
  const PeakMemory peak = unwrap(peak_memory(results));
  SectionSpec<PeakMemory> spec({.layout = Layout::summary});
  spec.add({"peak_bytes", "peak of results", Unit::bytes, Shown::always},
           [](const PeakMemory& p) { return p.bytes.value(); });
  spec.add({"", "during", Unit::plain, Shown::always},
           [&](const PeakMemory& p) { return text_or_null(graph_.nodes[p.node].listed.name); });
  return spec.filled(std::array{peak});
}

/// On each device, a row that is for another one does no work, but still reads its inputs.
std::vector<ReportedHint> ListGraph::hints() const {
  std::vector<ReportedHint> found;
  for (const auto& [id, on] : devices_) {
    Graph graph = graph_;
    std::vector<ListedOp> ops;
    for (Graph::Node& node : graph.nodes) {
      const auto row = on.rows.find(ops.size());
      node.listed.op = row != on.rows.end() ? row->second.first : Op(no_work(DType::fp32));
      ops.push_back(node.listed);
    }
    for (Hint& hint : unwrap(roofline::hints(*on.device, graph, {{options_.wiring, options_.calibration}}))) {
      std::string subject = names_of(ops, hint.ops);
      for (std::size_t& position : hint.ops) position = on.rows.at(position).second;
      found.push_back({id, std::move(hint), std::move(subject)});
    }
  }
  keep_best(found);
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
