#pragma once

#include <nanobind/nanobind.h>

namespace fusejit::python {

/// Takes over the new reference that a C API call returned, or throws the error that it set.
inline nanobind::object checked(PyObject *result) {
  if (!result) [[unlikely]]
    throw nanobind::python_error();
  return nanobind::steal(result);
}

} // namespace fusejit::python
