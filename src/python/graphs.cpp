// `Graph` and its functions. Times are in seconds and sizes in bytes. `_graph.py` names the parts of each result.

#include "base/enums.hpp"
#include "python/pickling.hpp"

namespace roofline::python {
namespace {

using Id = Graph::Id;
using Shape = std::vector<std::int64_t>;
using Size = std::variant<double, Shape>;
using Kernels = std::optional<std::vector<std::string>>;

/// With the members that only a graph's hints have.
struct GraphHint : Hint {};

std::vector<GraphHint> of_graph(const std::vector<Hint>& hints) {
  std::vector<GraphHint> found(hints.size());
  std::ranges::transform(hints, found.begin(), [](const Hint& hint) { return GraphHint{hint}; });
  return found;
}

/// An op's id and its pass.
std::pair<Id, std::string_view> as_pair(const Graph::Origin& origin) { return {origin.id, to_string(origin.role)}; }

std::vector<std::pair<Id, std::string_view>> origins_of(const GraphHint& hint) {
  std::vector<std::pair<Id, std::string_view>> origins(hint.origins.size());
  std::ranges::transform(hint.origins, origins.begin(), as_pair);
  return origins;
}

PredictOptions predicting(const ReportOptions& on) { return {on.wiring, on.calibration}; }

template <class Quantity>
std::vector<double> numbers_in(const std::vector<Quantity>& quantities) {
  std::vector<double> numbers(quantities.size());
  std::ranges::transform(quantities, numbers.begin(), &Quantity::value);
  return numbers;
}

std::vector<std::string_view> names_of(const std::vector<Treatment>& treatments) {
  std::vector<std::string_view> names(treatments.size());
  std::ranges::transform(treatments, names.begin(), [](Treatment treatment) { return to_string(treatment); });
  return names;
}

std::optional<std::string_view> name_of(std::optional<DType> dtype) {
  return dtype ? std::optional(to_string(*dtype)) : std::nullopt;
}

Id known(const Graph& graph, Id tensor) {
  if (tensor >= graph.tensors.size()) detail::refuse("the graph has no tensor {}", tensor);
  return tensor;
}

Id declare(Graph& graph, Graph::Tensor tensor, const Size& size, nb::handle dtype) {
  const auto* shape = std::get_if<Shape>(&size);
  if ((shape == nullptr) != dtype.is_none()) detail::refuse("give a size in bytes, or else a shape and a dtype");
  if (shape != nullptr) return detail::declare_shaped(graph, std::move(tensor), *shape, dtype_from(dtype));
  tensor.size = Bytes(std::get<double>(size));
  return detail::declare(graph, std::move(tensor));
}

Id add(Graph& graph, const std::string& name, nb::handle op, nb::handle reads) {
  Graph::Node node{nb::isinstance<ListedOp>(op) ? nb::cast<ListedOp>(op) : ListedOp{given<Op>(op, "op", an_op)}};
  node.listed.name = name;
  if (nb::isinstance<nb::dict>(reads)) {
    for (const auto& [operand, tensor] : nb::borrow<nb::dict>(reads)) {
      node.operands.push_back(given<std::string>(operand, "an operand's name", "a string"));
      node.reads.push_back(given<Id>(tensor, "an operand", "a tensor's id"));
    }
  } else {
    node.reads = given<std::vector<Id>>(reads, "reads", "a list of tensors' ids, or a dict of them");
  }
  for (const Id tensor : node.reads) known(graph, tensor);
  return detail::append_node(graph, std::move(node));
}

void bind_contents(nb::handle graph) {
  record<Graph::Tensor>(graph, "Tensor", "Its id is its position in `tensors`.")
      .def_ro("name", &Graph::Tensor::name)
      .def_prop_ro("size", [](const Graph::Tensor& t) { return t.size.value(); })
      .def_prop_ro("shape", [](const Graph::Tensor& tensor) -> Shape { return tensor.shape; })
      .def_prop_ro("dtype", [](const Graph::Tensor& t) { return name_of(t.dtype); })
      .def_ro("resident", &Graph::Tensor::resident)
      .def_ro("base", &Graph::Tensor::base)
      .def_ro("gradient", &Graph::Tensor::gradient)
      .def_ro("copy_of", &Graph::Tensor::copy_of)
      .def_ro("first_run", &Graph::Tensor::first_run, "In a later run of a repeated block, its id in the first run.")
      .def_ro("run", &Graph::Tensor::run, "The number of that run, from 0.");
  record<Graph::Node>(graph, "Node", "One kernel, collective or copy.")
      .def_prop_ro("listed", [](const Graph::Node& n) { return n.listed; })
      .def_ro("reads", &Graph::Node::reads)
      .def_ro("writes", &Graph::Node::writes)
      .def_prop_ro("pass_", [](const Graph::Node& n) { return to_string(n.pass); })
      .def_prop_ro("stream", [](const Graph::Node& n) { return to_string(n.stream); })
      .def_prop_ro("origin",
                   [](const Graph::Node& n) { return n.origin ? std::optional(as_pair(*n.origin)) : std::nullopt; })
      .def_prop_ro("parts", [](const Graph::Node& n) { return n.parts; })
      .def_ro("device", &Graph::Node::device);
}

void bind_hints(nb::handle graph) {
  record<TensorChange>(graph, "TensorChange", "What a hint does to a tensor.")
      .def_ro("tensor", &TensorChange::tensor)
      .def_prop_ro("size", [](const TensorChange& c) { return c.size.value(); })
      .def_prop_ro("dtype", [](const TensorChange& c) { return name_of(c.dtype); })
      .def_ro("is_cast", &TensorChange::is_cast);
  record<GraphHint, Hint>(graph, "Action", "A hint that says what to do in the graph's own ids.")
      .def_ro("kernel", &Hint::kernel)
      .def_prop_ro("origins", origins_of)
      .def_prop_ro("tensors", [](const GraphHint& h) { return h.tensors; })
      .def_ro("launch_before", &Hint::launch_before)
      .def_prop_ro("added_peak", [](const GraphHint& h) {
        return h.added_peak ? std::optional(h.added_peak->value()) : std::nullopt;
      });
}

void bind_building(nb::module_& module) {
  auto graph = with_pickling(nb::class_<Graph>(module, "Graph", "A step, as ops and the tensors between them."));
  bind_contents(graph);
  bind_hints(graph);
  for (const bool is_resident : {false, true}) {
    graph.def(
        is_resident ? "resident" : "input",
        [is_resident](Graph& g, std::string name, const Size& size, nb::handle dtype, bool needs_gradient) {
          return declare(g, {std::move(name), {}, is_resident, needs_gradient}, size, dtype);
        },
        "name"_a, "size"_a, "dtype"_a = nb::none(), nb::kw_only(), "needs_gradient"_a = false,
        "`size` is in bytes, or with a `dtype` a shape.");
  }
  graph.def(nb::init<>())
      .def_prop_ro("tensors", [](const Graph& g) { return g.tensors; })
      .def_prop_ro("nodes", [](const Graph& g) { return g.nodes; })
      .def("__repr__",
           [](const Graph& g) { return fmt::format("Graph({} nodes, {} tensors)", g.nodes.size(), g.tensors.size()); })
      .def("add", add, "name"_a, "op"_a.none(), "reads"_a.none(),
           nb::sig("def add(self, name: str, op: Op | ListedOp, "
                   "reads: collections.abc.Sequence[int] | dict[str, int]) -> int"))
      .def(
          "add_result",
          [](Graph& g, std::string name, double size) {
            if (g.nodes.empty()) detail::refuse("the graph has no op yet");
            return g.add_result(std::move(name), Bytes(size));
          },
          "name"_a, "size"_a)
      .def(
          "view",
          [](Graph& g, std::string name, Id tensor, const Shape& shape) {
            return g.view(std::move(name), known(g, tensor), shape);
          },
          "name"_a, "tensor"_a, "shape"_a)
      .def(
          "slice",
          [](Graph& g, std::string name, Id tensor, double size) {
            return g.slice(std::move(name), known(g, tensor), Bytes(size));
          },
          "name"_a, "tensor"_a, "size"_a)
      .def(
          "detach", [](Graph& g, Id tensor) { return g.detach(known(g, tensor)); }, "tensor"_a)
      .def(
          "in_place", [](Graph& g, Id result, Id over) { return g.in_place(known(g, result), known(g, over)); },
          "result"_a, "overwritten"_a)
      .def(
          "repeat",
          [](Graph& g, std::int64_t times, Id input, const nb::callable& block) {
            if (times < 0) detail::refuse("times must not be negative, and is {}", times);
            return g.repeat(times, known(g, input),
                            [&](Id x) { return known(g, given<Id>(block(x), "the block's result", "a tensor's id")); });
          },
          "times"_a, "input"_a, "block"_a,
          nb::sig("def repeat(self, times: int, input: int, block: collections.abc.Callable[[int], int]) -> int"));
}

Graph add_backward(const Graph& graph, const std::vector<Id>& losses) {
  Graph step = unwrap(with_backward(graph, losses));
  if (std::ranges::count(step.nodes, Graph::Pass::backward, &Graph::Node::pass) == 0)
    detail::refuse("nothing in the graph needs a gradient; if it was recorded, record its backward pass too");
  return step;
}

void bind_passes(nb::module_& module) {
  module.def("with_backward", add_backward, "graph"_a, "losses"_a = std::vector<Id>(),
             "By default, each result that nothing reads is a loss.");
  module.def(
      "with_weight_update",
      [](const Graph& step, nb::handle state_dtype, bool master_weights) {
        return unwrap(with_weight_update(step, {dtype_from(state_dtype), master_weights}));
      },
      "step"_a, nb::kw_only(), "state_dtype"_a = "fp32", "master_weights"_a = false,
      "The step with AdamW and its state.");
  module.def(
      "with_data_parallel",
      [](const Graph& step, std::int64_t ranks, int zero, double bucket) {
        return unwrap(with_data_parallel(step, {ranks, zero, Bytes(bucket)}));
      },
      "step"_a, "ranks"_a, nb::kw_only(), "zero"_a = 0, "bucket"_a = DataParallel().bucket.value(),
      "One rank's step with its collectives, placed where they overlap.");
  module.def(
      "with_hints", [](const Graph& g, const std::vector<Hint>& taken) { return unwrap(with_hints(g, taken)); },
      "graph"_a, "hints"_a, "The graph with these hints taken. They must share no op.");
}

void bind_answers(nb::module_& module) {
  module.def("peak_memory", [](const Graph& g) {
    const PeakMemory peak = unwrap(peak_memory(g));
    return std::tuple(peak.bytes.value(), peak.node, peak.alive, numbers_in(peak.devices));
  });
  module.def("schedule", [](const ReportOptions& on, const Graph& g) {
    const Schedule s = unwrap(on.devices.size() == 1 ? schedule(on.devices.front(), g, predicting(on))
                                                     : schedule(on.devices, g, predicting(on)));
    return std::tuple(s.time.value(), s.exposed.value(), numbers_in(s.starts), numbers_in(s.ends));
  });
  module.def("graph_hints", [](const ReportOptions& on, const Graph& g, const Kernels& kernels) {
    return of_graph(unwrap(hints(on.devices.at(0), g, {.predict = predicting(on), .kernels = kernels})));
  });
  module.def("best_hints", [](const ReportOptions& on, const Graph& g, bool may_change, const Kernels& kernels) {
    const HintSet set = unwrap(best_hints(on.devices.at(0), g, {predicting(on), false, may_change, kernels}));
    return std::tuple(of_graph(set.hints), set.graph, set.time_before.value(), set.time_after.value(),
                      set.peak_before.value(), set.peak_after.value());
  });
  module.def("fit_in_memory", [](const ReportOptions& on, const Graph& g, double budget, bool may_offload) {
    const MemoryPlan plan = unwrap(fit_in_memory(on.devices.at(0), g, Bytes(budget), {predicting(on), may_offload}));
    return std::tuple(names_of(plan.treatments), plan.graph, plan.time.value(), plan.peak.value());
  });
  module.def("best_step", [](const ReportOptions& on, const Graph& step, std::optional<double> budget, bool may_offload,
                             bool may_change, const Kernels& kernels) {
    const std::optional<Bytes> limit = budget ? std::optional(Bytes(*budget)) : std::nullopt;
    const StepPlan plan =
        unwrap(best_step(on.devices.at(0), step, {limit, may_offload, may_change, kernels, predicting(on)}));
    return std::tuple(of_graph(plan.hints), names_of(plan.treatments), plan.graph, plan.time.value(),
                      plan.peak.value());
  });
  module.def("partition_graph", [](const ReportOptions& on, const Graph& g, std::int64_t batches, bool may_recompute) {
    const Partition p = unwrap(partition_graph(on.devices, g, {predicting(on), batches, may_recompute}));
    return std::tuple(p.devices, p.time.value(), p.transfer_time.value(), numbers_in(p.peaks), names_of(p.treatments),
                      p.graph);
  });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_building(module);
  bind_passes(module);
  bind_answers(module);
}

}  // namespace roofline::python
