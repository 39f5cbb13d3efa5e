#pragma once

// PyTorch's tensors, through its Python API alone, so that fusejit works with any build or none.

#include <nanobind/nanobind.h>

#include "fusejit/Support/Tensor.h"

namespace fusejit::python::torch {

/// Imports torch.
void importApi();

/// Never imports torch: where nobody has, there is no tensor.
bool isTensor(nanobind::handle object);

/// Points `view` at a tensor's elements, and returns what keeps them alive. Where that has to
/// be a copy, it is read-only.
nanobind::object view(nanobind::handle tensor, Tensor &view);

/// A torch tensor that shares the tensor's memory, unless that is read-only or runs backwards,
/// which torch cannot express. It follows importApi(), or an isTensor() that found one.
nanobind::object wrap(Tensor tensor);

} // namespace fusejit::python::torch
