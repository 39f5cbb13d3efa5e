#pragma once

// Tensors to and from DLPack's form.

#include "fusejit/Support/Tensor.h"

#include <dlpack/dlpack.h>

namespace fusejit {

DLDataType toDLPack(DType dtype);
std::optional<DType> fromDLPack(DLDataType type);
/// The result points to the sizes and strides of `tensor`, which must outlive it.
DLTensor toDLPack(const TensorView &tensor);

} // namespace fusejit
