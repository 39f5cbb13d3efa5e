#pragma once

#include "fusejit/Ops/Native.h"

// What the bodies of native ops share. Offsets and strides count elements.

namespace fusejit {

/// Calls `body` with a zero of the unsigned type that has the size of `dtype`.
template <typename Body>
void withBitsOf(DType dtype, Body body) {
  switch (byteSize(dtype)) {
  case 1:
    return body(uint8_t());
  case 2:
    return body(uint16_t());
  case 4:
    return body(uint32_t());
  default:
    return body(uint64_t());
  }
}

/// One offset or step for each of up to three tensors.
using Offsets = std::array<int64_t, 3>;
/// Visits the coordinates of `sizes` in row-major order, as the longest runs that are evenly spaced
/// under all of `strides`.
void forEachRun(const Dims &sizes, std::initializer_list<Dims> strides,
                const std::function<void(Offsets first, int64_t count, Offsets step)> &visit);
/// The offset of a row-major position.
int64_t offsetAt(int64_t position, const Dims &sizes, const Dims &strides);

/// A tensor as the rows that lie along one dimension. Rank 0 counts as one row of one element.
struct Rows {
  Rows(const TensorView &tensor, size_t dim);
  TensorView operator[](int64_t row) const;

  int64_t count = 1, length = 1;

private:
  TensorView others;
  int64_t step = 1;
};

/// The part [begin, end) of one dimension.
Tensor narrowed(Tensor tensor, size_t dim, int64_t begin, int64_t end);
/// Leading dimensions of size 1 may be dropped, as in an assignment.
Tensor broadcastTo(const Tensor &tensor, const Dims &sizes);
/// The sizes that both broadcast to, if there are any.
std::optional<Dims> broadcastSizes(const Dims &a, const Dims &b);
/// A contiguous vector of the elements.
Tensor flattened(const Tensor &tensor);
/// A contiguous tensor of that dtype, which may be `tensor` itself.
Tensor converted(const Tensor &tensor, DType dtype);
/// Contiguous int64 indices, from int64 or int32 ones.
Tensor wideIndices(const Tensor &indices);
void fillElements(const TensorView &tensor, Scalar value);
/// Converts a fill value, which PyTorch refuses if it does not fit.
Tensor checkedScalar(Scalar value, DType dtype);

/// The row-major positions of the elements that are not zero, as an int64 vector.
Tensor nonzeroPositions(const Tensor &tensor);

/// An element's position, and a number that sorts as the element does. Both zeros have one key.
struct Keyed {
  uint64_t key;
  int64_t position;
  auto operator<=>(const Keyed &) const = default;
};
/// The key of every NaN of a dtype, which is its highest, or nothing for integers.
std::optional<uint64_t> nanKey(DType dtype);
/// Takes a vector. If `descending`, the keys are inverted.
void readKeys(const TensorView &row, bool descending, std::vector<Keyed> &keys);
/// Sorts by key, and then by position if those start in order.
void sortKeys(std::vector<Keyed> &keys);

} // namespace fusejit
