#pragma once

// The module roofline._core. It converts values and has no formulas; the package around it is the public face.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <roofline/report.hpp>

#include "base/failure.hpp"
#include "schema/kinds.hpp"

namespace roofline::python {

namespace nb = nanobind;
using namespace nb::literals;
using detail::unwrap;

void bind_checkpoints(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_placing(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_torch_calls(nb::module_& module);

/// Raises a UserWarning at the caller's line.
void warn(std::string_view message);

/// As `str(value)`, which raises UnicodeEncodeError, a ValueError, if that has a lone surrogate.
inline std::string text_of(nb::handle value) {
  const nb::str text(value);
  const nb::bytes bytes(text.attr("encode")());
  return {bytes.c_str(), bytes.size()};
}

inline DType dtype_from(nb::handle dtype) { return detail::parse_dtype(text_of(dtype)); }

template <class T>
T attribute(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

/// Converts an argument, or says in a sentence what it should have been.
template <class T>
T given(nb::handle value, std::string_view name, std::string_view wanted) {
  T result{};
  if (nb::try_cast(value, result)) return result;
  throw nb::type_error(
      fmt::format("{} must be {}, not {}", name, wanted, Text<80>(text_of(nb::repr(value))).view()).c_str());
}

inline constexpr std::string_view an_op = "an op, such as roofline.Gemm(m=8, n=64, k=64)";

/// While it lives, Ctrl-C ends the library's long loops on this thread.
struct HeedsCtrlC {
  HeedsCtrlC() { detail::interruption_check = check; }
  HeedsCtrlC(const HeedsCtrlC&) = delete;
  HeedsCtrlC& operator=(const HeedsCtrlC&) = delete;
  ~HeedsCtrlC() { detail::interruption_check = nullptr; }

  static void check() {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
};
inline const nb::call_guard<HeedsCtrlC> interruptible;

/// An instance of the op's own class.
nb::object to_python(const Op& op);

}  // namespace roofline::python
