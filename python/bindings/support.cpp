// Element types and exceptions.
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "support/dtype.h"
#include "support/error.h"
#include "support/memory.h"

namespace nb = nanobind;

namespace tiga::python {
namespace {

PyObject* exception_for(ErrorKind kind, PyObject* unsupported) {
  switch (kind) {
    case ErrorKind::Value: return PyExc_ValueError;
    case ErrorKind::Type: return PyExc_TypeError;
    case ErrorKind::Index: return PyExc_IndexError;
    case ErrorKind::Memory: return PyExc_MemoryError;
    case ErrorKind::ZeroDivision: return PyExc_ZeroDivisionError;
    case ErrorKind::Unsupported: return unsupported;
    case ErrorKind::Device: break;
  }
  return PyExc_RuntimeError;
}

void translate(const std::exception_ptr& thrown, void* unsupported) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // It may quote a path or a piece of a file, which need not be UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    PyErr_SetObject(exception_for(error.kind(), static_cast<PyObject*>(unsupported)),
                    message.ptr());
  }
}

}  // namespace

void bind_support(nb::module_& module) {
  const nb::object unsupported = nb::steal(PyErr_NewExceptionWithDoc(
      "tiga.UnsupportedError", "A program cannot be compiled, and may not run eagerly instead.",
      PyExc_RuntimeError, nullptr));
  module.attr("UnsupportedError") = unsupported;
  nb::register_exception_translator(translate, unsupported.ptr());

  module.def("require_memory", &require_memory);
  module.def(
      "as_builtin_method",
      [](nb::handle function) { return nb::steal(PyInstanceMethod_New(function.ptr())); },
      "The function as a method that looks like an extension's.");

  nb::enum_<DType>(module, "DType")
      .value("bool", DType::Bool)
      .value("uint8", DType::U8)
      .value("int8", DType::I8)
      .value("int16", DType::I16)
      .value("int32", DType::I32)
      .value("int64", DType::I64)
      .value("float16", DType::F16)
      .value("bfloat16", DType::BF16)
      .value("float32", DType::F32)
      .value("float64", DType::F64);
}

}  // namespace tiga::python
