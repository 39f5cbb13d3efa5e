#pragma once

#include "fusejit/Support/DType.h"
#include "fusejit/Support/Scalar.h"

#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

namespace fusejit {

inline constexpr size_t maxRank = 12;

/// A tensor's sizes or strides, held inline. More than maxRank of them is an Error.
class Dims {
public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values);
  /// `rank` zeros.
  static Dims zeros(size_t rank);

  size_t size() const { return count; }
  bool empty() const { return count == 0; }
  int64_t *begin() { return items.data(); }
  int64_t *end() { return items.data() + count; }
  const int64_t *begin() const { return items.data(); }
  const int64_t *end() const { return items.data() + count; }
  int64_t &operator[](size_t dim) { return items[dim]; }
  int64_t operator[](size_t dim) const { return items[dim]; }
  void append(int64_t value);

  friend bool operator==(const Dims &a, const Dims &b);

private:
  size_t count = 0;
  std::array<int64_t, maxRank> items{};
};

/// The strides of a dense row-major tensor.
Dims contiguousStrides(const Dims &sizes);

/// The bytes that a dense tensor takes. A negative size and a count that overflows are Errors.
int64_t checkedByteSize(DType dtype, const Dims &sizes);

/// A strided array that owns nothing. Strides count elements, and may be zero or negative.
struct TensorView {
  void *data = nullptr;
  DType dtype = DType::Float32;
  Dims sizes;
  Dims strides;

  size_t rank() const { return sizes.size(); }
  int64_t numel() const;
  /// Dense and row-major. The strides of size-1 dimensions and of empty tensors do not matter.
  bool isContiguous() const;
  /// From the lowest byte of its elements to just past the highest. It must not be empty.
  std::pair<char *, char *> extent() const;
  /// The element at a row-major position. Slow: for tests, folding and printing.
  Scalar at(int64_t position) const;
  void set(int64_t position, Scalar value) const;

  template <typename T>
  T *as() const {
    return static_cast<T *>(data);
  }
};

/// A view, and a share in whatever keeps its memory alive. Copies alias one another.
struct Tensor : TensorView {
  /// Null when the memory is borrowed.
  std::shared_ptr<void> owner;
  /// A model that writes to a read-only input raises an Error.
  bool readOnly = false;

  /// Contiguous, uninitialised and 64-byte aligned. A negative size, a byte count that overflows
  /// and a failed allocation are Errors.
  static Tensor empty(DType dtype, const Dims &sizes);
  static Tensor zeros(DType dtype, const Dims &sizes);
  /// Borrows the caller's contiguous memory.
  static Tensor borrow(void *data, DType dtype, const Dims &sizes);
  /// A zero-dimensional tensor.
  static Tensor scalar(Scalar value);
  /// This tensor if it is contiguous, or else a contiguous copy.
  Tensor contiguous() const;
};

/// Copies between views of equal dtype and sizes that do not overlap. Allocates nothing.
void copyElements(const TensorView &from, const TensorView &to);

/// Such as "float32[1, 128]".
std::string describe(const TensorView &tensor);

} // namespace fusejit
