#pragma once

#include "Archive.h"
#include "fusejit/Support/Tensor.h"

// The raw storages of PyTorch's archives, and the tensors that view them.

namespace fusejit {

/// A whole record, as a tensor of one dimension.
Tensor readStorage(const Archive &archive, const std::string &name, DType dtype);

/// An Error unless every element lies within `storage`.
Tensor viewStorage(const Tensor &storage, int64_t offset, const Dims &sizes, const Dims &strides);

} // namespace fusejit
