#include <roofline/version.hpp>

#include "python/bindings.hpp"
#include "text/strings.hpp"

namespace roofline::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const detail::Failure& failure) {
    PyObject* type = PyExc_ValueError;
    if (failure.code() == ErrorCode::write_failed) type = PyExc_OSError;
    if (failure.code() == ErrorCode::no_gpu) type = PyExc_RuntimeError;
    PyErr_SetString(type, detail::printable(failure.what()).c_str());
  }
}

}  // namespace

void warn(std::string_view message) {
  constexpr int users_frame = 2;
  if (PyErr_WarnEx(PyExc_UserWarning, detail::printable(message).c_str(), users_frame) != 0) throw nb::python_error();
}

}  // namespace roofline::python

NB_MODULE(_core, module) {  // NOLINT: the macro's own body
  using namespace roofline::python;
  nb::set_leak_warnings(false);  // PyTorch keeps objects until the process ends
  nb::register_exception_translator(translate);
  module.attr("version") = std::string_view(roofline::version);
  bind_ops(module);
  bind_placing(module);
  bind_reports(module);
  bind_torch_calls(module);
}
