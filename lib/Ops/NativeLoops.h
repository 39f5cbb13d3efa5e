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

/// Runs `loop` as compiled for the widest vectors of this CPU. No result depends on which those
/// are, since the host compiler neither reorders nor contracts floats.
template <typename Loop>
void withWidestVectors(const Loop &loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq"))
    return [&]() __attribute__((target("avx512dq"), flatten)) { loop(); }();
  if (__builtin_cpu_supports("avx2"))
    return [&]() __attribute__((target("avx2"), flatten)) { loop(); }();
#endif
  loop();
}

/// One offset or step for each of up to three tensors.
using Offsets = std::array<int64_t, 3>;
/// Visits the coordinates of `sizes` in row-major order, as the longest runs that are evenly spaced
/// under all of `strides`.
void forEachRun(const Dims &sizes, std::initializer_list<Dims> strides,
                const std::function<void(Offsets first, int64_t count, Offsets step)> &visit);

/// Evenly spaced elements.
struct Row {
  void *data;
  DType dtype;
  int64_t length, step;

  template <typename T>
  T &at(int64_t position) const {
    return static_cast<T *>(data)[position * step];
  }
};

/// A tensor as the rows that lie along one dimension. Rank 0 counts as one row of one element.
class Rows {
public:
  Rows(const TensorView &tensor, size_t dim);
  Row operator[](int64_t number) const;

  int64_t count = 1, length = 1;

private:
  Row first;
  /// Of the other dimensions, merged where they can be.
  Dims sizes, strides;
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
  /// Leaves a vector of them uninitialised.
  Keyed() {} // NOLINT(modernize-use-equals-default)
  Keyed(uint64_t key, int64_t position) : key(key), position(position) {}

  uint64_t key;
  int64_t position;
  auto operator<=>(const Keyed &) const = default;
};
/// The key of every NaN of a dtype, which is its highest, or nothing for integers.
std::optional<uint64_t> nanKey(DType dtype);
/// If `descending`, the keys are inverted.
void readKeys(const Row &row, bool descending, std::vector<Keyed> &keys);
/// Sorts by key. Equal keys keep their order.
void sortKeys(std::vector<Keyed> &keys);

} // namespace fusejit
