#include "Resampling.h"

#include <cmath>
#include <numbers>

namespace fusejit {
namespace {

/// Lines a tensor's first dimension up with `dim` of a tensor of that rank.
Expr alignedWith(Expr x, size_t dim, size_t rank) {
  while (x.rank() < rank - dim)
    x = unsqueeze(x, x.rank());
  return x;
}

} // namespace

Index scaledSize(Assumptions &assumptions, const Index &size, double scale, DType dtype) {
  constexpr int64_t finest = 16;
  if (!(scale > 0 && scale < 0x1p31))
    fail("the scale {} is out of range", scale);
  if (double parts = scale * finest; parts == std::trunc(parts))
    return floorDiv(size * static_cast<int64_t>(parts), finest);
  return truncate(
      Scalar::fromFloat(static_cast<double>(assumptions.pin(size)) * scale, dtype).toFloat());
}

std::optional<int64_t> wholeFactor(const Index &from, const Index &to, Scale scale) {
  auto factor = from == 0 ? std::nullopt : exactDiv(to, from);
  if (!factor || !factor->isConstant() || factor->constant() < 1 ||
      (scale && *scale != static_cast<double>(factor->constant())))
    return std::nullopt;
  return factor->constant();
}

Index shrinkage(const Index &from, const Index &to, Scale scale) {
  return max(1, scale ? truncate(std::ceil(1 / *scale)) : ceilDiv(from, to));
}

Expr stepOf(Expr like, const Index &from, const Index &to, Scale scale) {
  return scale ? literal(like, 1 / *scale) : sizeLiteral(like, from) / sizeLiteral(like, to);
}

Expr Filter::operator()(Expr distance) const {
  Expr x = abs(distance);
  if (kind == Kind::Linear)
    return maximum(0, 1 - x);
  if (kind == Kind::Cubic) {
    Expr near = ((slope + 2) * x - (slope + 3)) * x * x + 1;
    Expr far = ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope;
    return where(x >= 2, 0, where(x <= 1, near, far));
  }
  auto sinc = [](Expr angle) { return map(ScalarOp::Sin, {angle}) / angle; };
  Expr angle = x * std::numbers::pi;
  return where(equal(x, 0), 1, where(x >= 3, 0, sinc(angle) * sinc(angle / 3)));
}

Expr clampedPositions(Expr coordinates, const Index &size) {
  Expr whole = cast(minimum(coordinates, sizeLiteral(coordinates, size)), DType::Int64);
  return minimum(maximum(whole, 0), coordinates.builder->index(size - 1));
}

Expr pickAlong(Expr x, size_t dim, Expr coordinates) {
  Indices sizes = withSize(x.sizes(), dim, coordinates.size(0));
  return gather(x, sizes, withSize(coordinatesOf(sizes), dim, gatheredIndex(0)),
                {alignedWith(clampedPositions(coordinates, x.size(dim)), dim, x.rank())});
}

Expr resampleAlong(Expr x, size_t dim, Expr coordinates, const Filter &filter,
                   const std::optional<Widening> &widening, bool dropsOutside) {
  constexpr int64_t mostUnrolledTaps = 4;
  Builder &builder = *x.builder;
  Index reach = filter.radius() * (widening ? widening->bound : 1);
  Index count = coordinates.size(0);
  // A row for each tap, and a column for each coordinate.
  Expr offsets = builder.index(coordinatesOf({reach * 2, 1})[0] + 1 - reach, {reach * 2, 1});
  Expr taps = map(ScalarOp::Floor, {coordinates}) + cast(offsets, coordinates.dtype());
  Expr weights = filter(widening ? (taps - coordinates) / widening->factor : taps - coordinates);
  if (dropsOutside)
    weights = where((taps >= 0) & (taps < sizeLiteral(taps, x.size(dim))), weights, 0);
  if (dropsOutside || widening) {
    Expr total = reduce(ScalarOp::Add, weights, {0});
    weights = where(equal(total, 0), weights, weights / total);
  }
  weights = cast(weights, x.dtype());
  auto weighted = [&](Expr values, Expr factors) {
    // A tap that only fills up the table must not spread an infinity.
    return widening ? where(equal(factors, 0), 0, values * factors) : values * factors;
  };
  if (reach.isConstant() && reach.constant() * 2 <= mostUnrolledTaps) {
    MaybeExpr sum;
    for (int64_t tap = 0; tap < reach.constant() * 2; ++tap) {
      auto row = [&](Expr table) { return squeeze(slice(table, 0, tap, 1), {0}); };
      Expr term = weighted(pickAlong(x, dim, row(taps)), alignedWith(row(weights), dim, x.rank()));
      sum = sum ? *sum + term : term;
    }
    return *sum;
  }
  Indices sizes = withSize(x.sizes(), dim, count);
  sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(dim), reach * 2);
  Indices indexMap = withSize(coordinatesOf(sizes), dim + 1, gatheredIndex(0));
  indexMap.erase(indexMap.begin() + static_cast<ptrdiff_t>(dim));
  Expr values = gather(x, sizes, indexMap,
                       {alignedWith(clampedPositions(taps, x.size(dim)), dim, sizes.size())});
  Expr terms = weighted(values, alignedWith(weights, dim, sizes.size()));
  return squeeze(reduce(ScalarOp::Add, terms, {dim}), {dim});
}

} // namespace fusejit
