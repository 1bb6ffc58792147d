#pragma once

// Values as bytes for `pickle`, behind the version that laid them out.

#include <cstring>
#include <roofline/graph.hpp>
#include <roofline/version.hpp>

#include "python/bindings.hpp"

namespace roofline::python {

template <class Visit>
void visit_members(ListedOp& listed, Visit& visit) {
  auto& [op, name, count, conditions] = listed;
  visit(op, name, count, conditions);
}

template <class Visit>
void visit_members(Hint& hint, Visit& visit) {
  auto& [kind, ops, change, reason, replacement, time_before, time_after, memory_before, memory_after, calibrated,
         changes_results, is_guess, kernel, origins, tensors, launch_before, added_peak, saved_low, saved_high,
         latency_ratio] = hint;
  visit(kind, ops, change, reason, replacement, time_before, time_after, memory_before, memory_after, calibrated,
        changes_results, is_guess, kernel, origins, tensors, launch_before, added_peak, saved_low, saved_high,
        latency_ratio);
}

template <class Visit>
void visit_members(Graph::Tensor& tensor, Visit& visit) {
  auto& [name, size, resident, needs_gradient, shape, dtype, base, alias, gradient, copy_of, padding, first_run, run] =
      tensor;
  visit(name, size, resident, needs_gradient, shape, dtype, base, alias, gradient, copy_of, padding, first_run, run);
}

template <class Visit>
void visit_members(Graph::Node& node, Visit& visit) {
  auto& [listed, reads, writes, pass, stream, forward, operands, origin, parts, device] = node;
  visit(listed, reads, writes, pass, stream, forward, operands, origin, parts, device);
}

template <class Visit>
void visit_members(Graph& graph, Visit& visit) {
  auto& [tensors, nodes, micro_batches] = graph;
  visit(tensors, nodes, micro_batches);
}

/// Passes each plain part of some values to `transfer`, which reads it or fills it in.
struct PlainParts {
  template <class... Values>
  void operator()(Values&... values) {
    (visit(values), ...);
  }

  template <class T>
  void visit(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      transfer(&value, sizeof(T));
    } else if constexpr (requires { value.resize(0); }) {
      std::size_t size = value.size();
      visit(size);
      value.resize(size);
      for (auto& element : value) visit(element);
    } else {
      visit_members(value, *this);
    }
  }

  std::function<void(void* part, std::size_t size)> transfer;
};

template <class T, class... Base>
nb::class_<T, Base...> with_pickling(nb::class_<T, Base...> type) {
  type.def("__getstate__", [](T& value) {
    std::string bytes(version);
    PlainParts{[&](void* part, std::size_t size) { bytes.append(static_cast<const char*>(part), size); }}(value);
    return nb::bytes(bytes.data(), bytes.size());
  });
  return type.def("__setstate__", [](T* self, const nb::bytes& state) {
    std::string_view left(state.c_str(), state.size());
    const auto take = [&](std::size_t size, bool is_right) {
      if (!is_right) detail::refuse("this was pickled by another version of roofline");
      return std::exchange(left, left.substr(size)).data();
    };
    take(version.size(), left.starts_with(version));
    T value;
    PlainParts{[&](void* part, std::size_t size) { std::memcpy(part, take(size, size <= left.size()), size); }}(value);
    take(0, left.empty());
    new (self) T(std::move(value));
  });
}

/// Binds a class that can be pickled, and whose repr lists its properties.
template <class T, class... Base>
nb::class_<T, Base...> record(nb::handle scope, const char* name, const char* help) {
  return with_pickling(nb::class_<T, Base...>(scope, name, help)).def("__repr__", [name](nb::handle self) {
    std::vector<std::string> fields;
    for (const nb::handle type : {nb::type<Base>()..., nb::type<T>()}) {
      for (const nb::handle key : type.attr("__dict__")) {
        const nb::object value = self.attr(key);
        if (text_of(key).front() != '_' && PyCallable_Check(value.ptr()) == 0)
          fields.push_back(fmt::format("{}={}", text_of(key), text_of(nb::repr(value))));
      }
    }
    return fmt::format("{}({})", name, fmt::join(fields, ", "));
  });
}

}  // namespace roofline::python
