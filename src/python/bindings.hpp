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
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <roofline/report.hpp>

#include "failure.hpp"

namespace roofline::python {

namespace nb = nanobind;
using namespace nb::literals;
using detail::unwrap;

void bind_ops(nb::module_& module);
void bind_placing(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_torch_calls(nb::module_& module);

/// As a UserWarning.
void warn(std::string_view message);

/// An instance of the op's own class.
nb::object to_python(const Op& op);

}  // namespace roofline::python
