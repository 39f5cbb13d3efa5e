#include "Storage.h"

#include "fusejit/IR/Index.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Whether every element lies within `length` elements of storage, and sizes and strides in bytes
/// fit an int64.
bool fitsStorage(const TensorView &tensor, int64_t offset, int64_t length) {
  int64_t bytes = byteSize(tensor.dtype);
  int64_t last = offset;
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    int64_t size = std::max<int64_t>(tensor.sizes[dim], 1);
    int64_t span = 0;
    if (tensor.sizes[dim] < 0 || tensor.strides[dim] < 0 ||
        tensor.strides[dim] > INT64_MAX / byteSize(tensor.dtype) ||
        __builtin_mul_overflow(bytes, size, &bytes) ||
        __builtin_mul_overflow(size - 1, tensor.strides[dim], &span) ||
        __builtin_add_overflow(last, span, &last))
      return false;
  }
  return offset >= 0 && (last < length || tensor.numel() == 0);
}

} // namespace

Tensor readStorage(const Archive &archive, const std::string &name, DType dtype) {
  uint64_t bytes = archive.claim(name);
  if (bytes % byteSize(dtype) != 0)
    fail("the storage '{}' has {} bytes, which are no whole elements of {}", name, bytes,
         toString(dtype));
  Tensor storage = Tensor::empty(dtype, {static_cast<int64_t>(bytes / byteSize(dtype))});
  std::span contents(storage.as<char>(), bytes);
  archive.readInto(name, contents);
  // Kernels rely on a bool being 0 or 1.
  if (dtype == DType::Bool)
    std::ranges::replace_if(contents, [](char byte) { return byte != 0; }, 1);
  return storage;
}

Tensor viewStorage(const Tensor &storage, int64_t offset, const Dims &sizes, const Dims &strides) {
  Tensor tensor = storage;
  tensor.sizes = sizes;
  tensor.strides = strides;
  if (strides.size() != sizes.size() || !fitsStorage(tensor, offset, storage.numel()))
    fail("{} with strides {} and offset {} does not fit its storage of {} elements",
         describe(tensor), toString(Indices(strides.begin(), strides.end())), offset,
         storage.numel());
  if (tensor.numel() != 0)
    tensor.data = tensor.as<char>() + (offset * byteSize(tensor.dtype));
  return tensor;
}

} // namespace fusejit
