#pragma once

#include "NativeLoops.h"

// The typed loops under every scatter and every native read by indices.

namespace fusejit {

/// What a target's element becomes. For Min and Max, NaN wins. Divide rounds integers down, and
/// takes positive divisors.
enum class Combine : uint8_t { Replace, Add, Multiply, Min, Max, Divide };

/// target[..., indices[i, j, k], ...] takes in values[i, j, k]. All three have one rank, and the
/// indices are int64. Negative ones count from the end if `wraps`.
void scatterElements(Tensor target, size_t dim, Tensor indices, const Tensor &values,
                     Combine combine, bool wraps);

/// Combines each element of `source`, which broadcasts, into its own place in `target`.
void combineElements(const Tensor &target, const Tensor &source, Combine combine);

[[noreturn]] void raiseBadIndex(int64_t index, size_t dim, int64_t size);
/// A position in [0, size). Negative indices count from the end if `wraps`.
inline int64_t checkedIndex(int64_t index, size_t dim, int64_t size, bool wraps) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]]
    return index;
  if (!wraps || index >= 0 || index < -size)
    raiseBadIndex(index, dim, size);
  return index + size;
}

/// The slices of a tensor that indices and masks pick, as in NumPy's advanced indexing.
class Selection {
public:
  explicit Selection(const TensorView &whole) : whole(whole) {}
  /// A subscript for each leading dimension, or for several if it is a mask.
  Selection(const TensorView &whole, const std::vector<std::optional<Tensor>> &subscripts);

  /// Dimensions must be added in order. Negative indices count from the end if `wraps`.
  void addIndices(size_t dim, const Tensor &indices, bool wraps);
  void addMask(size_t first, const Tensor &mask);

  /// Those of the tensor that reading gives.
  Dims sizes() const;
  /// Gives the selected elements as the call's next result.
  void read(NativeCall &call) const;
  /// `values` broadcast to sizes(). Of writes to one place, the last comes last.
  void write(const NativeCall &call, const Tensor &values, Combine combine) const;

private:
  void add(Tensor term);
  size_t cover(size_t dim, const Tensor &subscript);
  bool isIndexed(size_t dim) const;
  size_t position() const;
  void transfer(const NativeCall &call, const Tensor &other, Combine combine, bool reads) const;

  TensorView whole;
  std::vector<size_t> indexed;
  /// Each slice's, with the sizes that the subscripts broadcast to.
  Tensor offsets = Tensor::scalar(Scalar::fromInt(0));
};

} // namespace fusejit
