// Convolutions that sample between pixels, or carry their history from call to call.

#include "../Windows.h"
#include "Onnx.h"

namespace fusejit::onnx {
namespace {

/// Interpolates `x`, of [batch, group, channel, pixel], at `places`: one for each spatial axis, of
/// [batch, group, 1, tap, window]. What lies outside is zero.
Expr sampleLinearly(Expr x, const Indices &extents, const Exprs &places) {
  Indices sizes = withSize(places[0].sizes(), 2, x.size(2));
  Indices at = coordinatesOf(sizes);
  Expr total = literal(x, 0);
  for (size_t corner = 0; corner < size_t{1} << places.size(); ++corner) {
    Expr weight = literal(x, 1);
    Expr pixel = x.builder->index(0);
    Expr isInside = equal(pixel, 0);
    for (size_t axis = 0; axis < places.size(); ++axis) {
      Expr whole = map(ScalarOp::Floor, {places[axis]}) + static_cast<double>(corner >> axis & 1);
      isInside = isInside & (whole >= 0) & (whole < sizeLiteral(x, extents[axis]));
      weight = weight * (1 - abs(places[axis] - whole));
      pixel = pixel * x.builder->index(extents[axis]) + cast(whole, DType::Int64);
    }
    Expr value =
        gather(x, sizes, {at[0], at[1], at[2], gatheredIndex(0)}, {where(isInside, pixel, 0)});
    total = total + where(isInside, value * weight, 0);
  }
  return total;
}

Expr convolveDeformed(Expr x, Expr weights, Expr offsets, MaybeExpr bias, MaybeExpr mask,
                      const Indices &dilations, int64_t groups, int64_t offsetGroups,
                      const Indices &pads, const Indices &strides) {
  requireFloat(x);
  if (x.rank() < 3 || x.rank() > 5 || weights.rank() != x.rank() || groups < 1 ||
      offsetGroups < 1 || weights.dtype() != x.dtype() || offsets.dtype() != x.dtype() ||
      x.assumptions().equal(product(std::span(x.sizes()).subspan(2)), 0))
    fail("cannot convolve {} with {} at offsets of {}", x.describe(), weights.describe(),
         offsets.describe());
  Indices extents(x.sizes().begin() + 2, x.sizes().end());
  Indices taps(weights.sizes().begin() + 2, weights.sizes().end());
  WindowAxes axes = makeOnnxAxes(x, taps, strides, dilations, pads, "NOTSET");
  countWindows(x, axes);
  Indices counts;
  for (const WindowAxis &axis : axes)
    counts.push_back(axis.count);
  Index batch = x.size(0);
  Indices grid{batch, offsetGroups, 1, product(taps), product(counts)};
  Indices at = coordinatesOf(grid);
  Expr shifts =
      reshapeChecked(widen(offsets), {batch, offsetGroups, grid[3], std::ssize(axes), grid[4]});
  Exprs places;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Index regular = delinearize(at[4], counts)[i] * axes[i].stride +
                    delinearize(at[3], taps)[i] * axes[i].dilation - axes[i].before;
    places.push_back(view(shifts, grid, {at[0], at[1], at[3], i, at[4]}) +
                     cast(x.builder->index(regular, grid), shifts.dtype()));
  }
  Expr pixels = reshapeChecked(
      widen(x), {batch, offsetGroups, floorDiv(x.size(1), offsetGroups), product(extents)});
  Expr samples = sampleLinearly(pixels, extents, places);
  samples = mask ? samples * cast(reshapeChecked(*mask, grid), samples.dtype()) : samples;
  Index depth = weights.size(1) * grid[3];
  Expr result =
      matmul(reshapeChecked(widen(weights), {groups, floorDiv(weights.size(0), groups), depth}),
             reshapeChecked(samples, {batch, groups, depth, grid[4]}));
  counts.insert(counts.begin(), {batch, weights.size(0)});
  result = reshape(result, counts);
  return cast(bias ? result + cast(alongDim(*bias, 1, x.rank()), result.dtype()) : result,
              x.dtype());
}

Abstract convolveCausally(Expr x, Expr weights, MaybeExpr bias, MaybeExpr past, int64_t dilation,
                          const std::string &activation) {
  requireFloat(x);
  requireRank(x, 3, "input");
  requireRank(weights, 3, "weight");
  if (dilation < 1 || (activation != "none" && activation != "silu" && activation != "swish"))
    fail("expected a positive dilation, and the activation 'none', 'silu' or 'swish'");
  Index history = (weights.size(2) - 1) * dilation;
  Expr before =
      expand(cast(past.value_or(literal(x, 0)), x.dtype()), withSize(x.sizes(), 2, history));
  Expr all = concat({before, x}, 2);
  if (x.assumptions().equal(x.size(2), 0))
    return tupleOf({x, before});
  Expr result = applyTensorOp("onnx::Conv", widen(all),
                              {widen(weights), bias ? Abstract(widen(*bias)) : None(),
                               std::string("NOTSET"), listOf(Ints{dilation}), x.size(1),
                               listOf(Ints()), listOf(Ints()), listOf(Ints())});
  result = activation == "none" ? result : applyTensorOp("aten::silu", result);
  return tupleOf({cast(result, x.dtype()), slice(all, 2, x.size(2), history)});
}

} // namespace

void defineConvolutionOps(OpRegistry &ops) {
  ops.define("onnx::DeformConv(Tensor X, Tensor W, Tensor offset, Tensor? B=None, "
             "Tensor? mask=None, *, int[] dilations=[], int group=1, int offset_group=1, "
             "int[] pads=[], int[] strides=[], int[] kernel_shape=[]) -> Tensor",
             convolveDeformed);
  ops.define(
      "onnx::CausalConvWithState(Tensor input, Tensor weight, Tensor? bias=None, "
      "Tensor? past_state=None, *, int dilation=1, str activation='none') -> (Tensor, Tensor)",
      convolveCausally);
}

} // namespace fusejit::onnx
