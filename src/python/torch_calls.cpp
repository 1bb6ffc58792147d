// Reads the shapes and dtypes of PyTorch's calls through their Python attributes, so that libtorch is not linked.

#include "live/recorded_graph.hpp"
#include "python/bindings.hpp"
#include "torch/torch_op.hpp"

namespace roofline::python {
namespace {

/// Turns Python values into what the profiler would have recorded of them.
class ArgumentReader {
 public:
  /// `dtypes` gives their C++ names. `resolve` takes a symbolic size or a dtype to a number, and all else to None.
  ArgumentReader(nb::object tensor_type, nb::object node_type, nb::dict dtypes, nb::callable resolve)
      : tensor_type_(std::move(tensor_type)),
        node_type_(std::move(node_type)),
        dtypes_(std::move(dtypes)),
        resolve_(std::move(resolve)) {}

  [[nodiscard]] TorchArgument read(nb::handle given) const {
    if (std::optional<TorchArgument> tensor = noted_tensor(given)) return std::move(*tensor);
    const nb::object value = behind_node(given);
    if (is_a(value, tensor_type_)) return read_tensor(value);
    if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value)) return {.value = number_text(value)};
    TorchArgument list;
    std::vector<std::string> numbers;
    for (const nb::handle each : value) {
      const nb::object member = behind_node(each);
      if (is_a(member, tensor_type_)) {
        list.members.push_back(sizes_of(member.attr(shape_)));
        if (list.type.empty()) list.type = type_of(member);
      } else {
        numbers.push_back(number_text(member));
      }
    }
    if (list.members.empty()) list.value = fmt::format("[{}]", fmt::join(numbers, ", "));
    return list;
  }

  [[nodiscard]] std::vector<TorchArgument> read_results(nb::handle given) const {
    const nb::object value = behind_node(given);
    std::vector<TorchArgument> results;
    if (!nb::isinstance<nb::tuple>(value)) {
      results.push_back(read(given));
      return results;
    }
    for (const nb::handle each : value) results.push_back(read(each));
    return results;
  }

 private:
  static bool is_a(nb::handle value, nb::handle type) {
    return PyType_IsSubtype(Py_TYPE(value.ptr()), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
  }

  /// Most nodes have a note of their tensor, which is several times faster to read than a fake tensor is.
  [[nodiscard]] std::optional<TorchArgument> noted_tensor(nb::handle value) const {
    if (!is_a(value, node_type_)) return {};
    const nb::object note = nb::borrow<nb::dict>(value.attr(meta_)).get(tensor_meta_, nb::none());
    if (!nb::hasattr(note, dtype_)) return {};
    return TorchArgument{sizes_of(note.attr(shape_)), sizes_of(note.attr(stride_)), {}, type_of(note)};
  }

  /// A node of a graph stands for its example value.
  [[nodiscard]] nb::object behind_node(nb::handle value) const {
    if (!is_a(value, node_type_)) return nb::borrow(value);
    return nb::borrow<nb::dict>(value.attr(meta_)).get(val_, nb::none());
  }

  [[nodiscard]] std::int64_t size_of(nb::handle size) const {
    return nb::cast<std::int64_t>(nb::isinstance<nb::int_>(size) ? nb::borrow(size) : resolve_(size));
  }

  [[nodiscard]] detail::Shape sizes_of(const nb::object& tuple) const {
    detail::Shape sizes;
    sizes.reserve(nb::len(tuple));
    for (const nb::handle size : nb::borrow<nb::tuple>(tuple)) sizes.push_back(size_of(size));
    return sizes;
  }

  [[nodiscard]] TorchArgument read_tensor(nb::handle tensor) const {
    TorchArgument read{.shape = sizes_of(tensor.attr(shape_)), .type = type_of(tensor)};
    try {
      read.strides = sizes_of(tensor.attr(stride_)());
      read.offset = size_of(tensor.attr(storage_offset_)());
    } catch (const nb::python_error& error) {  // a sparse tensor has neither
      if (!error.matches(PyExc_RuntimeError)) throw;
    }
    return read;
  }

  [[nodiscard]] std::string type_of(nb::handle tensor) const {
    return nb::cast<std::string>(dtypes_[tensor.attr(dtype_)]);
  }

  [[nodiscard]] std::string number_text(nb::handle value) const {
    if (value.is_none()) return "";
    if (nb::isinstance<nb::int_>(value) || nb::isinstance<nb::float_>(value)) return nb::str(value).c_str();
    const nb::object number = resolve_(value);
    return number.is_none() ? "" : nb::str(number).c_str();
  }

  nb::object tensor_type_;
  nb::object node_type_;
  nb::dict dtypes_;
  nb::callable resolve_;
  // Python finds an attribute fastest by an interned name.
  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }
  nb::object shape_ = interned("shape");
  nb::object stride_ = interned("stride");
  nb::object storage_offset_ = interned("storage_offset");
  nb::object dtype_ = interned("dtype");
  nb::object meta_ = interned("meta");
  nb::object tensor_meta_ = interned("tensor_meta");
  nb::object val_ = interned("val");
};

/// One of PyTorch's ops: its name, and the names and defaults of its arguments.
class Schema {
 public:
  Schema(ArgumentReader reader, std::string name, const std::vector<std::pair<nb::str, nb::object>>& arguments,
         bool is_view, bool is_one_pass)
      : reader_(std::move(reader)),
        name_(std::move(name)),
        is_free_(is_view || detail::launches_nothing(name_)),
        is_one_pass_(is_one_pass) {
    for (const auto& [key, value] : arguments) defaults_.emplace_back(key, reader_.read(value));
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_free() const { return is_free_; }
  [[nodiscard]] bool is_one_pass() const { return is_one_pass_; }

  [[nodiscard]] TorchCall call(const nb::tuple& args, const nb::dict& kwargs, nb::handle result, bool tf32,
                               std::string module) const {
    TorchCall call{name_, {}, reader_.read_results(result), std::move(module), tf32};
    call.is_one_pass = is_one_pass_;
    call.arguments.reserve(std::max(args.size(), defaults_.size()));
    for (const nb::handle value : args) call.arguments.push_back(reader_.read(value));
    for (std::size_t i = args.size(); i < defaults_.size(); ++i) {
      const auto& [key, otherwise] = defaults_[i];
      call.arguments.push_back(kwargs.contains(key) ? reader_.read(kwargs[key]) : otherwise);
    }
    return call;
  }

 private:
  ArgumentReader reader_;
  std::string name_;
  bool is_free_;
  bool is_one_pass_;
  std::vector<std::pair<nb::str, TorchArgument>> defaults_;
};

using StorageIds = std::vector<std::vector<std::int64_t>>;

StorageIds storages_of(const std::vector<TorchArgument>& tensors) {
  StorageIds ids;
  ids.reserve(tensors.size());
  for (const TorchArgument& tensor : tensors) ids.push_back(tensor.storages);
  return ids;
}

/// Those beyond the end of `ids` keep their own.
void set_storages(std::vector<TorchArgument>& tensors, const StorageIds& ids) {
  for (std::size_t i = 0; i < std::min(tensors.size(), ids.size()); ++i) tensors[i].storages = ids[i];
}

void add_ranks(TorchCall& call, std::int64_t ranks) {
  if (ranks > 0) call.arguments.push_back({.type = "ranks", .value = std::to_string(ranks)});
}

/// A collective may be priced for another size of its message.
double predicted_us(const Schema& schema, const ReportOptions& on, const nb::tuple& args, const nb::dict& kwargs,
                    nb::handle node, const nb::callable& may_use_tf32, std::int64_t ranks,
                    std::optional<std::int64_t> message_bytes) {
  if (schema.is_free()) return 0.0;
  TorchCall call = schema.call(args, kwargs, node, false, "");
  const bool may_be_product = call.arguments.size() > 1 && call.arguments[1].type == "float";
  call.tf32 = may_be_product && nb::cast<bool>(may_use_tf32(call.name));  // it is slow to ask
  add_ranks(call, ranks);
  detail::MappedOp mapped = detail::least_cost_of({std::move(call)}, on.devices.at(0));
  if (message_bytes) {
    mapped.op = detail::visit_op(mapped.op, [&](auto op) -> Op {
      if constexpr (detail::is_collective<decltype(op)>) op.message_bytes = std::max<std::int64_t>(*message_bytes, 1);
      return op;
    });
  }
  return in_us(detail::predict_call(mapped, on).time);
}

std::string_view knowledge_text(const Schema& schema) {
  constexpr std::array names{"launches nothing", "formula", "one pass", "unknown"};
  return names.at(
      schema.is_free() ? 0 : static_cast<std::size_t>(detail::knowledge_of(schema.name(), schema.is_one_pass())));
}

Graph graph_of_calls(const ReportOptions& on, const std::vector<TorchCall>& calls, const nb::list& storages) {
  std::vector<detail::RecordedStorage> known;
  for (const nb::handle storage : storages) {
    const Bytes size(attribute<double>(storage, "size"));
    known.push_back({.size = size,
                     .is_from_outside = size > Bytes() && storage.attr("made_by").is_none(),
                     .resident_name = attribute<std::optional<std::string>>(storage, "resident_name"),
                     .gradient = attribute<std::optional<std::int64_t>>(storage, "gradient")});
  }
  return detail::recorded_graph(calls, known, on);
}

/// `kept` has the ids of the storages that the program still holds, in rising order.
Report report_calls(const ReportOptions& on, std::vector<TorchCall> calls, const std::vector<std::int64_t>& kept,
                    bool compiled) {
  for (TorchCall& call : calls) {
    for (TorchArgument& result : call.results)
      result.is_kept =
          std::ranges::any_of(result.storages, [&](std::int64_t id) { return std::ranges::binary_search(kept, id); });
  }
  return unwrap(report_torch_calls(calls, on, compiled));
}

void bind_call(nb::module_& module) {
  nb::class_<TorchCall>(module, "TorchCall")
      .def(nb::init<const TorchCall&>())
      .def_ro("name", &TorchCall::name)
      .def_rw("live_bytes", &TorchCall::live_bytes)
      .def_rw("recomputed", &TorchCall::recomputed)
      .def_rw("backward", &TorchCall::backward)
      .def_prop_rw(
          "argument_storages", [](const TorchCall& call) { return storages_of(call.arguments); },
          [](TorchCall& call, const StorageIds& ids) { set_storages(call.arguments, ids); })
      .def_prop_rw(
          "result_storages", [](const TorchCall& call) { return storages_of(call.results); },
          [](TorchCall& call, const StorageIds& ids) { set_storages(call.results, ids); })
      .def("add_ranks", add_ranks)
      .def("add_results_of", [](TorchCall& call, const TorchCall& other) {
        call.results.insert(call.results.end(), other.results.begin(), other.results.end());
      });
}

}  // namespace

void bind_torch_calls(nb::module_& module) {
  nb::class_<ArgumentReader>(module, "ArgumentReader").def(nb::init<nb::object, nb::object, nb::dict, nb::callable>());
  bind_call(module);
  nb::class_<Schema>(module, "Schema")
      .def(nb::init<ArgumentReader, std::string, const std::vector<std::pair<nb::str, nb::object>>&, bool, bool>())
      .def_prop_ro("knowledge", knowledge_text)
      .def_prop_ro("name", &Schema::name)
      .def_prop_ro("is_free", &Schema::is_free)
      .def("call", &Schema::call, "args"_a, "kwargs"_a, "result"_a.none(), "tf32"_a, "module"_a)
      .def("predicted_us", predicted_us);
  module.def("fuses_attention", [](const ReportOptions& on, const TorchCall& call) {
    return detail::attention_backend({call}, on.devices.at(0)).has_value();
  });
  module.def("graph_of_calls", graph_of_calls);
  module.def("report_torch_calls", report_calls);
  module.def("matmul_us_at_peak", [](const ReportOptions& on, const std::vector<TorchCall>& calls) {
    return in_us(detail::matmul_time_at_peak(calls, on.devices.at(0)));
  });
}

}  // namespace roofline::python
