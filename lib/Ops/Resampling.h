#pragma once

#include "Families.h"

// Reads a tensor between its elements. Element n lies at the coordinate n.

namespace fusejit {

/// By how much a size grows, where that is not just the quotient of the sizes.
using Scale = std::optional<double>;

/// floor(size * scale), with the product in `dtype`. It stays symbolic for the usual scales.
Index scaledSize(Assumptions &assumptions, const Index &size, double scale, DType dtype);
/// The whole number by which a size grows, if that is plain to see.
std::optional<int64_t> wholeFactor(const Index &from, const Index &to, Scale scale);
/// How far apart the results lie in the input, with the dtype of `like`.
Expr stepOf(Expr like, const Index &from, const Index &to, Scale scale);
/// A whole bound on that step, of at least 1.
Index shrinkage(const Index &from, const Index &to, Scale scale);

/// Weighs an element by its distance from a coordinate.
struct Filter {
  enum class Kind : uint8_t { Linear = 1, Cubic = 2, Lanczos = 3 };
  Kind kind = Kind::Linear;
  /// The slope of a cubic filter at distance 1.
  double slope = -0.75;

  /// The distance from which the weight is zero.
  int64_t radius() const { return static_cast<int64_t>(kind); }
  Expr operator()(Expr distance) const;
};

/// Turns whole floats of any value, NaN included, into the nearest positions below `size`.
Expr clampedPositions(Expr coordinates, const Index &size);

/// Takes the elements at a vector of whole coordinates along `dim`.
Expr pickAlong(Expr x, size_t dim, Expr coordinates);

/// Widens a filter against aliasing, by a zero-dimensional `factor` of at most `bound`.
struct Widening {
  Expr factor;
  Index bound;
};
/// Interpolates at a vector of coordinates along `dim`. Past the ends, the last element repeats,
/// or if `dropsOutside` the others weigh more.
Expr resampleAlong(Expr x, size_t dim, Expr coordinates, const Filter &filter,
                   const std::optional<Widening> &widening, bool dropsOutside);

} // namespace fusejit
