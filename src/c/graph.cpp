// Describing a step in C, and reading it back.

#include "c/handles.hpp"
#include "schema/kinds.hpp"
#include "schema/network.hpp"

namespace {

using namespace roofline;
using detail::c_array;
using detail::guarded;
using detail::unwrap;

Bytes checked_bytes(double bytes) {
  if (!detail::is_amount(bytes)) detail::refuse("bytes{}", detail::amount_range);
  return Bytes(bytes);
}

std::size_t add_op(roofline_graph& graph, const char* name, const OpRow& row, std::vector<std::size_t> reads,
                   std::vector<std::string> operands) {
  if (row.wiring.gpus_per_node != 0 ||
      row.wiring.network.latency != Seconds()) {  // every network and fabric has a latency
    detail::refuse(
        "a graph's ops take no gpus_per_node, network or fabric; it has the usual wiring, or that of "
        "roofline_graph_set_wiring");
  }
  for (std::size_t& tensor : reads) tensor = graph.tensor(tensor);
  Graph::Node node{
      .listed = {row.op, name, row.count, row.conditions}, .reads = std::move(reads), .operands = std::move(operands)};
  return detail::append_node(graph.for_change(), std::move(node));
}

}  // namespace

roofline_status roofline_graph_create(roofline_graph** graph) {
  return guarded({graph}, [&] { *graph = new roofline_graph(); });
}

void roofline_graph_free(roofline_graph* graph) { delete graph; }

roofline_status roofline_graph_input(roofline_graph* graph, const char* name, double bytes, int resident,
                                     int needs_gradient, std::size_t* tensor) {
  return guarded({graph, name, tensor}, [&] {
    const Bytes size = checked_bytes(bytes);
    Graph& own = graph->for_change();
    *tensor =
        resident != 0 ? own.resident(name, size, needs_gradient != 0) : own.input(name, size, needs_gradient != 0);
  });
}

roofline_status roofline_graph_shaped_input(roofline_graph* graph, const char* name, const std::int64_t* shape,
                                            std::size_t rank, const char* dtype, int resident, int needs_gradient,
                                            std::size_t* tensor) {
  return guarded({graph, name, dtype, tensor}, [&] {
    const Graph::Shape sizes = c_array(shape, rank);
    const DType type = detail::parse_dtype(dtype);
    Graph& own = graph->for_change();
    *tensor = resident != 0 ? own.resident(name, sizes, type, needs_gradient != 0)
                            : own.input(name, sizes, type, needs_gradient != 0);
  });
}

roofline_status roofline_graph_add(roofline_graph* graph, const char* name, const roofline_op* op,
                                   const std::size_t* reads, std::size_t read_count, std::size_t* result) {
  return guarded({graph, name, op, result},
                 [&] { *result = add_op(*graph, name, op->row, c_array(reads, read_count), {}); });
}

roofline_status roofline_graph_add_named(roofline_graph* graph, const char* name, const roofline_op* op,
                                         const char* const* operands, const std::size_t* reads, std::size_t read_count,
                                         std::size_t* result) {
  return guarded({graph, name, op, result}, [&] {
    std::vector<std::string> names;
    for (const char* operand : c_array(operands, read_count)) names.emplace_back(operand != nullptr ? operand : "");
    *result = add_op(*graph, name, op->row, c_array(reads, read_count), std::move(names));
  });
}

roofline_status roofline_graph_add_result(roofline_graph* graph, const char* name, double bytes, std::size_t* result) {
  return guarded({graph, name, result}, [&] {
    if (graph->graph.nodes.empty()) detail::refuse("the graph has no op yet");
    const Bytes size = checked_bytes(bytes);
    *result = graph->for_change().add_result(name, size);
  });
}

roofline_status roofline_graph_set_bytes(roofline_graph* graph, std::size_t tensor, double bytes) {
  return guarded({graph}, [&] {
    const Bytes size = checked_bytes(bytes);
    const Graph::Id id = graph->tensor(tensor);
    graph->for_change().tensors[id].size = size;
  });
}

roofline_status roofline_graph_view(roofline_graph* graph, const char* name, std::size_t tensor,
                                    const std::int64_t* shape, std::size_t rank, std::size_t* view) {
  return guarded({graph, name, view},
                 [&] { *view = graph->for_change().view(name, graph->tensor(tensor), c_array(shape, rank)); });
}

roofline_status roofline_graph_slice(roofline_graph* graph, const char* name, std::size_t tensor, double bytes,
                                     std::size_t* slice) {
  return guarded({graph, name, slice},
                 [&] { *slice = graph->for_change().slice(name, graph->tensor(tensor), checked_bytes(bytes)); });
}

roofline_status roofline_graph_detach(roofline_graph* graph, std::size_t tensor, std::size_t* detached) {
  return guarded({graph, detached}, [&] { *detached = graph->for_change().detach(graph->tensor(tensor)); });
}

roofline_status roofline_graph_in_place(roofline_graph* graph, std::size_t result, std::size_t overwritten) {
  return guarded({graph}, [&] { graph->for_change().in_place(graph->tensor(result), graph->tensor(overwritten)); });
}

roofline_status roofline_graph_begin_block(roofline_graph* graph) {
  return guarded({graph}, [&] {
    graph->open_blocks.push_back(
        {.first_node = graph->graph.nodes.size(), .first_tensor = graph->graph.tensors.size()});
  });
}

roofline_status roofline_graph_end_block(roofline_graph* graph, std::size_t input, std::size_t output,
                                         std::int64_t times, std::size_t* last_output) {
  return guarded({graph, last_output}, [&] {
    if (graph->open_blocks.empty()) detail::refuse("no block was begun");
    if (times < 1) detail::refuse("times must be at least 1, not {}", times);
    detail::RepeatedBlock block = graph->open_blocks.back();
    block.end_tensor = graph->graph.tensors.size();
    block.input = graph->tensor(input);
    block.output = graph->tensor(output);
    if (block.owns(input)) detail::refuse("a block's input must be declared before the block is begun");
    graph->open_blocks.pop_back();
    *last_output = detail::repeat_block(graph->for_change(), block, times);
  });
}

roofline_status roofline_graph_add_backward(roofline_graph* graph) {
  return roofline_graph_add_backward_from(graph, nullptr, 0);
}

roofline_status roofline_graph_add_backward_from(roofline_graph* graph, const std::size_t* losses, std::size_t count) {
  return guarded({graph}, [&] { graph->for_change() = unwrap(with_backward(graph->whole(), c_array(losses, count))); });
}

roofline_status roofline_graph_add_weight_update(roofline_graph* graph, const char* state_dtype, int master_weights) {
  return guarded({graph, state_dtype}, [&] {
    graph->for_change() =
        unwrap(with_weight_update(graph->whole(), {detail::parse_dtype(state_dtype), master_weights != 0}));
  });
}

roofline_status roofline_graph_add_data_parallel(roofline_graph* graph, std::int64_t ranks, int zero,
                                                 double bucket_bytes) {
  return guarded({graph}, [&] {
    graph->for_change() = unwrap(with_data_parallel(graph->whole(), {ranks, zero, Bytes(bucket_bytes)}));
  });
}

roofline_status roofline_graph_set_kernels(roofline_graph* graph, const char* const* kernels, std::size_t count) {
  return guarded({graph}, [&] {
    std::vector<std::string> names;
    for (const char* kernel : c_array(kernels, count)) {
      if (kernel == nullptr) detail::refuse("a kernel is NULL");
      names.emplace_back(kernel);
    }
    graph->options.kernels = kernels != nullptr ? std::optional(std::move(names)) : std::nullopt;
  });
}

roofline_status roofline_graph_set_wiring(roofline_graph* graph, int gpus_per_node, const char* network) {
  return guarded({graph}, [&] {
    if (gpus_per_node < 0) detail::refuse("gpus_per_node must not be negative");
    graph->options.predict.wiring = {gpus_per_node, network != nullptr ? detail::parse_network(network) : Network()};
  });
}

roofline_status roofline_graph_contents(roofline_graph* graph, roofline_contents* contents) {
  return guarded({graph, contents}, [&] {
    graph->of_contents = {};
    *contents = graph->of_contents.contents(graph->graph);
  });
}
