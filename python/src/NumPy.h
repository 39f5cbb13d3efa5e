#pragma once

// NumPy's arrays, through its C API: the buffer protocol and DLPack cost as much as a small kernel.

#include <nanobind/nanobind.h>

#include "fusejit/Support/Tensor.h"

namespace fusejit::python::numpy {

/// Call this once, before the other functions.
void importApi();

bool isArray(nanobind::handle object);
/// Whether `object` is a NumPy scalar, such as numpy.float32(1).
bool isScalar(nanobind::handle object);

/// Points `view` at the elements of an array or a scalar. Where they cannot be viewed it returns
/// the copy that it points at instead, which the caller keeps alive. A copy is read-only,
/// since a write to it would be lost.
nanobind::object view(nanobind::handle object, Tensor &view);

/// An array that shares the tensor's memory.
nanobind::object wrap(Tensor tensor);

} // namespace fusejit::python::numpy
