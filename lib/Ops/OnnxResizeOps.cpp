// ONNX's Resize, which the importer also makes of Upsample.

#include "Resampling.h"

#include <algorithm>

namespace fusejit {
namespace {

using Name = const std::string &;

/// Coordinates are computed in float64.
struct Resizing {
  std::string mode, transformation, rounding;
  double slope, extrapolation;
  bool dropsOutside, antialias;

  struct Axis {
    size_t dim;
    Index size;
    /// None if it is the quotient of the sizes.
    Scale scale;
    /// The part of the input that tf_crop_and_resize takes, as float64 fractions.
    MaybeExpr start, end;
  };

  Expr coordinatesAlong(Expr x, const Axis &axis) const {
    Expr places = cast(positions(*x.builder, {axis.size}, 0), DType::Float64);
    Expr from = sizeLiteral(places, x.size(axis.dim));
    Expr to = sizeLiteral(places, axis.size);
    auto unscaled = [&](Expr at) { return axis.scale ? at / *axis.scale : at * from / to; };
    Expr centred = unscaled(places + 0.5) - 0.5;
    if (transformation == "half_pixel")
      return centred;
    if (transformation == "half_pixel_symmetric")
      return centred + (from - unscaled(to)) / 2;
    if (transformation == "pytorch_half_pixel")
      return where(to > 1, centred, 0);
    if (transformation == "asymmetric" || transformation == "tf_half_pixel_for_nn")
      return unscaled(transformation == "asymmetric" ? places : places + 0.5);
    Expr spread = places * (from - 1) / maximum(to - 1, 1);
    if (transformation == "align_corners")
      return spread;
    if (transformation != "tf_crop_and_resize" || !axis.start)
      fail("the coordinate transformation '{}' is unknown, or lacks its roi", transformation);
    return *axis.start * (from - 1) +
           (*axis.end - *axis.start) * where(to > 1, spread, (from - 1) / 2);
  }

  Expr rounded(Expr at, const Axis &axis) const {
    // What opset 10 does, which has no attribute for it.
    if (rounding == "ceil_if_shrinking")
      return map(axis.scale.value_or(1) < 1 ? ScalarOp::Ceil : ScalarOp::Floor, {at});
    if (rounding == "floor" || rounding == "round_prefer_ceil")
      return map(ScalarOp::Floor, {rounding == "floor" ? at : at + 0.5});
    if (rounding != "ceil" && rounding != "round_prefer_floor")
      fail("the nearest mode '{}' is unknown", rounding);
    return map(ScalarOp::Ceil, {rounding == "ceil" ? at : at - 0.5});
  }

  Expr along(Expr x, const Axis &axis, Expr coordinates) const {
    const Index &from = x.size(axis.dim);
    if (mode == "nearest") {
      auto factor = wholeFactor(from, axis.size, axis.scale);
      bool repeats = transformation == "asymmetric"
                         ? rounding == "floor" || rounding == "ceil_if_shrinking"
                         : transformation.ends_with("half_pixel") && rounding.starts_with("round");
      return factor && repeats ? repeatEach(x, axis.dim, *factor)
                               : pickAlong(x, axis.dim, rounded(coordinates, axis));
    }
    if (mode != "cubic" && !mode.ends_with("linear"))
      fail("the mode '{}' is unknown", mode);
    std::optional<Widening> widening;
    if (antialias)
      widening = {maximum(1, stepOf(coordinates, from, axis.size, axis.scale)),
                  shrinkage(from, axis.size, axis.scale)};
    return resampleAlong(x, axis.dim, coordinates,
                         mode == "cubic" ? Filter{Filter::Kind::Cubic, slope} : Filter(), widening,
                         dropsOutside);
  }

  Expr operator()(Expr given, std::vector<Axis> axes) const {
    bool crops = transformation == "tf_crop_and_resize";
    Expr x = mode == "nearest" ? given : operandAs(given, floatType(given.dtype()));
    std::ranges::sort(axes, std::greater(), &Axis::dim);
    MaybeExpr outside;
    for (const Axis &axis : axes) {
      Index from = x.size(axis.dim);
      if (!crops && axis.scale.value_or(1) == 1 && x.assumptions().equal(axis.size, from))
        continue;
      if (x.assumptions().less(axis.size, 0) ||
          (x.assumptions().equal(from, 0) && x.assumptions().less(0, axis.size)))
        fail("cannot resize dimension {} of {} to that size", axis.dim, given.describe());
      Expr at = coordinatesAlong(x, axis);
      x = along(x, axis, at);
      if (!crops)
        continue;
      Expr missed = reshape((at < 0) | (at > sizeLiteral(at, from - 1)),
                            withSize(Indices(x.rank(), 1), axis.dim, axis.size));
      outside = outside ? *outside | missed : missed;
    }
    x = outside ? where(*outside, extrapolation, x) : x;
    if (isInteger(given.dtype()) && isFloat(x.dtype()))
      x = minimum(
          largestOf(given.dtype()),
          maximum(identityOf(ScalarOp::Max, given.dtype()).toFloat(), map(ScalarOp::Round, {x})));
    return cast(x, given.dtype());
  }
};

std::vector<Resizing::Axis> axesByScales(Expr x, const std::vector<size_t> &dims,
                                         const std::vector<double> &scales) {
  if (scales.size() != dims.size())
    fail("{} scales cannot resize {} dimensions of {}", scales.size(), dims.size(), x.describe());
  std::vector<Resizing::Axis> axes;
  axes.reserve(dims.size());
  for (size_t i = 0; i < dims.size(); ++i)
    axes.push_back({dims[i],
                    scaledSize(x.assumptions(), x.size(dims[i]), scales[i], DType::Float32),
                    scales[i]});
  return axes;
}

std::vector<Resizing::Axis> axesBySizes(Expr x, const std::vector<size_t> &dims,
                                        const Indices &sizes, Name policy) {
  if (sizes.size() != dims.size())
    fail("{} sizes cannot resize {} dimensions of {}", sizes.size(), dims.size(), x.describe());
  if (policy != "stretch" && policy != "not_larger" && policy != "not_smaller")
    fail("the aspect ratio policy '{}' is unknown", policy);
  auto value = [&](const Index &size) { return static_cast<double>(x.assumptions().pin(size)); };
  Scale common;
  for (size_t i = 0; policy != "stretch" && i < dims.size(); ++i)
    if (double own = value(sizes[i]) / value(x.size(dims[i]));
        !common || (own < *common) == (policy == "not_larger"))
      common = own;
  std::vector<Resizing::Axis> axes;
  axes.reserve(dims.size());
  for (size_t i = 0; i < dims.size(); ++i)
    axes.push_back(
        {dims[i], common ? truncate(*common * value(x.size(dims[i])) + 0.5) : sizes[i], common});
  return axes;
}

std::vector<double> floatsOf(Expr x) {
  const Tensor &elements = elementsOf(x);
  std::vector<double> values(elements.numel());
  for (int64_t i = 0; i < elements.numel(); ++i)
    values[i] = elements.at(i).toFloat();
  return values;
}

Expr resize(Expr x, MaybeExpr roi, MaybeExpr scales, MaybeExpr sizes, int64_t antialias,
            const std::optional<std::vector<int64_t>> &listed, Name transformation, double slope,
            int64_t dropsOutside, double extrapolation, Name policy, Name mode, Name rounding) {
  // An empty tensor stands for an omitted one.
  for (MaybeExpr *input : {&roi, &scales, &sizes})
    if (*input && x.assumptions().equal(product((*input)->sizes()), 0))
      input->reset();
  if (scales.has_value() == sizes.has_value())
    fail("expected either scales or sizes");
  std::vector<size_t> dims = listed ? wrapDims(*listed, x.rank()) : allDims(x);
  auto axes = scales ? axesByScales(x, dims, floatsOf(*scales))
                     : axesBySizes(x, dims, integersOf(*sizes), policy);
  int64_t count = std::ssize(axes);
  for (int64_t i = 0; roi && transformation == "tf_crop_and_resize" && i < count; ++i) {
    Expr bounds = cast(expand(*roi, {count * 2}), DType::Float64);
    axes[i].start = slice(bounds, 0, i, 1);
    axes[i].end = slice(bounds, 0, count + i, 1);
  }
  return Resizing{mode,          transformation,    rounding,      slope,
                  extrapolation, dropsOutside != 0, antialias != 0}(x, axes);
}

} // namespace

void defineOnnxResizeOps(OpRegistry &ops) {
  ops.define("onnx::Resize(Tensor X, Tensor? roi=None, Tensor? scales=None, Tensor? sizes=None, *, "
             "int antialias=0, int[]? axes=None, str coordinate_transformation_mode='half_pixel', "
             "float cubic_coeff_a=-0.75, int exclude_outside=0, float extrapolation_value=0.0, "
             "str keep_aspect_ratio_policy='stretch', str mode='nearest', "
             "str nearest_mode='round_prefer_floor') -> Tensor",
             resize);
}

} // namespace fusejit
