#include <roofline/version.hpp>

#include "base/strings.hpp"
#include "python/bindings.hpp"

namespace roofline::python {
namespace {

PyObject* exception_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::file_not_found: return PyExc_FileNotFoundError;
    case ErrorCode::read_failed:
    case ErrorCode::write_failed: return PyExc_OSError;
    case ErrorCode::no_gpu: return PyExc_RuntimeError;
    default: return PyExc_ValueError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const detail::Failure& failure) {
    PyErr_SetString(exception_for(failure.code()), detail::printable_message(failure.what()).c_str());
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
  module.def("spelt_with_ise", [](std::string_view name) { return roofline::detail::spelt_with_ise(name); });
  bind_ops(module);
  bind_placing(module);
  bind_graphs(module);
  bind_reports(module);
  bind_torch_calls(module);
  bind_checkpoints(module);
}
