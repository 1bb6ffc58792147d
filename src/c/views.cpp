#include "c/views.hpp"

#include <limits>

#include "schema/kinds.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

static_assert(ROOFLINE_ROLE_RECOMPUTE == static_cast<int>(Graph::Role::recompute) &&
              ROOFLINE_ROLE_CAST == static_cast<int>(Graph::Role::cast));

roofline_origin c_origin(const std::optional<Graph::Origin>& origin) {
  if (!origin) return {ROOFLINE_NONE, ROOFLINE_ROLE_FORWARD};
  return {origin->id, static_cast<roofline_role>(origin->role)};
}

const char* c_dtype(const std::optional<DType>& dtype) { return dtype ? to_string(*dtype).data() : nullptr; }

}  // namespace

const char* CViews::keep(std::string_view text) {
  std::vector<char> letters(text.begin(), text.end());
  letters.push_back('\0');
  return keep(std::move(letters)).data();
}

roofline_call CViews::call(const ListedOp& listed) {
  const Op op = as_written(listed.op);
  std::vector<roofline_field> fields;
  for (const KindField& field : kind_of(op).fields) {
    roofline_field& own = fields.emplace_back(roofline_field{field.name.data(), no_number, nullptr});
    const Value value = field.get(op);
    if (const auto* number = std::get_if<double>(&value)) own.number = *number;
    if (const auto* flag = std::get_if<bool>(&value)) own.number = *flag ? 1 : 0;
    if (const auto* word = std::get_if<std::string>(&value)) own.word = keep(*word);
  }
  const auto kept = keep(std::move(fields));
  return {.name = keep(listed.name),
          .kind = op.kind().data(),
          .fields = kept.data(),
          .field_count = kept.size(),
          .count = listed.count};
}

roofline_node CViews::node(const Graph::Node& given) {
  std::vector<roofline_node> parts;
  parts.reserve(given.parts.size());
  for (const Graph::Node& part : given.parts) parts.push_back(node(part));
  return {.call = call(given.listed),
          .origin = c_origin(given.origin),
          .pass = to_string(given.pass).data(),
          .stream = to_string(given.stream).data(),
          .device = given.device,
          .reads = keep(given.reads).data(),
          .read_count = given.reads.size(),
          .writes = keep(given.writes).data(),
          .write_count = given.writes.size(),
          .parts = keep(std::move(parts)).data(),
          .part_count = given.parts.size()};
}

roofline_contents CViews::contents(const Graph& graph) {
  std::vector<roofline_node> nodes;
  nodes.reserve(graph.nodes.size());
  for (const Graph::Node& each : graph.nodes) nodes.push_back(node(each));
  std::vector<roofline_tensor> tensors;
  tensors.reserve(graph.tensors.size());
  for (const Graph::Tensor& tensor : graph.tensors) {
    tensors.push_back({.name = keep(tensor.name),
                       .bytes = tensor.size.value(),
                       .dtype = c_dtype(tensor.dtype),
                       .shape = keep(tensor.shape).data(),
                       .rank = tensor.shape.size(),
                       .resident = tensor.resident ? 1 : 0,
                       .base = tensor.base.value_or(ROOFLINE_NONE),
                       .gradient = tensor.gradient.value_or(ROOFLINE_NONE),
                       .copy_of = tensor.copy_of.value_or(ROOFLINE_NONE),
                       .first_run = tensor.first_run.value_or(ROOFLINE_NONE),
                       .run = tensor.run});
  }
  return {.nodes = keep(std::move(nodes)).data(),
          .node_count = graph.nodes.size(),
          .tensors = keep(std::move(tensors)).data(),
          .tensor_count = graph.tensors.size()};
}

std::span<const roofline_hint> CViews::hints(const std::vector<Hint>& all, const Graph& graph) {
  std::vector<roofline_hint> views;
  for (const Hint& hint : all) {
    std::vector<const char*> names;
    names.reserve(hint.ops.size());
    for (const std::size_t op : hint.ops) names.push_back(keep(graph.nodes[op].listed.name));
    views.push_back({.kind = to_string(hint.kind).data(),
                     .change = keep(hint.change),
                     .reason = keep(hint.reason),
                     .ops = keep(hint.ops).data(),
                     .op_names = keep(std::move(names)).data(),
                     .op_count = hint.ops.size(),
                     .before_us = in_us(hint.time_before),
                     .after_us = in_us(hint.time_after),
                     .changes_results = hint.changes_results ? 1 : 0});
  }
  return keep(std::move(views));
}

std::span<const roofline_action> CViews::actions(const std::vector<Hint>& all) {
  std::vector<roofline_action> views;
  for (const Hint& hint : all) {
    std::vector<roofline_origin> origins(hint.origins.size());
    std::ranges::transform(hint.origins, origins.begin(), c_origin);
    std::vector<roofline_call> calls(hint.replacement.size());
    std::ranges::transform(hint.replacement, calls.begin(), [&](const ListedOp& listed) { return call(listed); });
    std::vector<roofline_tensor_change> changes(hint.tensors.size());
    std::ranges::transform(hint.tensors, changes.begin(), [](const TensorChange& change) {
      return roofline_tensor_change{change.tensor, change.size.value(), c_dtype(change.dtype), change.is_cast ? 1 : 0};
    });
    views.push_back({.origins = keep(std::move(origins)).data(),
                     .origin_count = hint.origins.size(),
                     .kernel = keep(hint.kernel),
                     .replacement = keep(std::move(calls)).data(),
                     .replacement_count = hint.replacement.size(),
                     .tensors = keep(std::move(changes)).data(),
                     .tensor_count = hint.tensors.size(),
                     .launch_before = hint.launch_before.value_or(ROOFLINE_NONE),
                     .added_peak_bytes = hint.added_peak ? hint.added_peak->value() : no_number,
                     .saved_low_us = in_us(hint.saved_low),
                     .saved_high_us = in_us(hint.saved_high)});
  }
  return keep(std::move(views));
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
