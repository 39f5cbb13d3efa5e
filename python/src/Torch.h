#pragma once

// PyTorch's tensors, through its Python API alone, so that fusejit works with any build or none.

#include <nanobind/nanobind.h>

#include "fusejit/Support/Tensor.h"

namespace fusejit::python::torch {

/// Never imports torch: where nobody has, there is no tensor.
bool isTensor(nanobind::handle object);

/// Points `view` at a tensor's elements, and returns what keeps them alive.
nanobind::object view(nanobind::handle tensor, TensorView &view);

/// A torch tensor that shares the tensor's memory. isTensor() must have found one before.
nanobind::object wrap(Tensor tensor);

} // namespace fusejit::python::torch
