#pragma once

#include "NativeLoops.h"

// The typed loops under every scatter and every native read by indices.

namespace fusejit {

/// What a target's element becomes. For Min and Max, NaN wins. Divide rounds integers down, and
/// takes positive divisors.
enum class Combine : uint8_t { Replace, Add, Multiply, Min, Max, Divide };

/// Where a run of elements starts in the target and in the source.
struct Move {
  int64_t to, from;
};

/// So many moves stay in the nearest cache.
inline constexpr size_t movesAtOnce = 512;

/// Combines `length` elements for each move, in order. `step` leads from one to the next.
using TransferLoop = void (*)(void *target, const void *source, std::span<const Move> moves,
                              int64_t length, Move step);
TransferLoop transferLoop(DType dtype, Combine combine);

/// Combines each element of `source`, which broadcasts, into its own place in `target`.
void combineElements(const Tensor &target, const Tensor &source, Combine combine);

[[noreturn]] void raiseBadIndex(int64_t index, size_t dim, int64_t size);
/// A position in [0, size). Negative indices count from the end if `wraps`.
inline int64_t checkedIndex(int64_t index, size_t dim, int64_t size, bool wraps) {
  if (index >= size || index < (wraps ? -size : 0))
    raiseBadIndex(index, dim, size);
  return index < 0 ? index + size : index;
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
  /// They broadcast to `picked`, and add up to each slice's offset.
  std::vector<Tensor> terms;
  Dims picked;
};

} // namespace fusejit
