#include "Windows.h"

#include <algorithm>
#include <limits>

namespace fusejit {
namespace {

using Tap = Windows::Tap;

Expr valueOf(const Tap &tap) { return tap.value; }

Indices spatialSizes(Expr x) { return {x.sizes().begin() + 2, x.sizes().end()}; }

/// The maxima, and where in its channel each lies: the first of equals, but the last NaN.
std::vector<Expr> maxPool(Expr self, const WindowAxes &axes, const Indices &strides) {
  rejectBool(self.dtype());
  Builder &builder = *self.builder;
  Expr x = widen(self);
  Windows windows(x, axes, builder.scalar(identityOf(ScalarOp::Max, x.dtype())));
  Expr maxima = windows.combine(ScalarOp::Max, valueOf);
  auto find = [&](ScalarOp op, int64_t none, const std::function<Expr(Expr)> &matches) {
    return windows.combine(op, [&](const Tap &tap) {
      Expr outside = builder.index(none);
      return where(matches(tap.value), windows.offsetOf(tap, strides, outside), outside);
    });
  };
  Expr positions = find(ScalarOp::Min, std::numeric_limits<int64_t>::max(), [&](Expr value) {
    Expr target = maxima;
    while (target.rank() < value.rank())
      target = unsqueeze(target, target.rank());
    return equal(value, target);
  });
  if (isFloat(x.dtype()))
    positions = where(isNan(maxima), find(ScalarOp::Max, -1, isNan), positions);
  return {cast(maxima, self.dtype()), positions};
}

std::vector<Expr> maxPool(Expr self, const WindowAxes &axes) {
  return maxPool(self, axes, contiguousStrides(spatialSizes(self)));
}

Expr averagePool(Expr self, const WindowAxes &axes, bool countsPadding,
                 std::optional<int64_t> divisor = {}) {
  rejectBool(self.dtype());
  if (divisor == 0)
    fail("the divisor must not be zero");
  Expr x = widen(self);
  Windows windows(x, axes, literal(x, 0));
  Expr count = divisor ? self.builder->index(*divisor) : windows.tapsInside(countsPadding);
  return cast(windows.combine(ScalarOp::Add, valueOf) / cast(count, x.dtype()), self.dtype());
}

Expr normPool(Expr self, const WindowAxes &axes, double order) {
  requireFloat(self);
  Expr x = widen(self);
  Expr powers = power(abs(x), literal(x, order));
  Expr total = Windows(powers, axes, literal(x, 0)).combine(ScalarOp::Add, valueOf);
  return cast(power(total, literal(x, 1 / order)), self.dtype());
}

WindowAxes slidingAxes(Expr x, const Indices &kernel, const Indices &stride, const Indices &padding,
                       const Indices &dilation, bool roundsUp) {
  size_t dims = x.rank() - 2;
  WindowAxes axes =
      makeAxes(x.assumptions(), perAxis(kernel, dims, "kernel_size"),
               perAxis(stride, dims, "stride", kernel), perAxis(dilation, dims, "dilation"),
               perAxis(padding, dims, "padding"));
  for (const WindowAxis &axis : axes)
    if (x.assumptions().less(axis.span(), axis.before * 2))
      fail("the padding must be at most half of the kernel size");
  countWindows(x, axes, roundsUp);
  return axes;
}

WindowAxes adaptiveAxes(Expr x, const Indices &counts) {
  Assumptions &assumptions = x.assumptions();
  WindowAxes axes;
  for (const Index &count : perAxis(counts, x.rank() - 2, "output_size")) {
    const Index &size = x.size(2 + axes.size());
    if (assumptions.less(size, 1) || assumptions.less(count, 0))
      fail("cannot pool {} to the sizes {}", x.describe(), toString(counts));
    if (auto taps = exactDiv(size, count))
      axes.push_back({.taps = *taps, .stride = *taps, .count = count});
    else
      axes.push_back({.taps = ceilDiv(size, max(count, 1)) + 1, .count = count, .adaptive = true});
  }
  return axes;
}

WindowAxes globalAxes(Expr x) {
  if (x.rank() < 3)
    fail("expected a batch, a channel and a spatial dimension, but got {}", x.describe());
  return adaptiveAxes(x, {1});
}

Abstract withPositions(const std::vector<Expr> &results) {
  return tupleOf({results[0], results[1]});
}

/// Each index counts through the spatial dimensions of its own channel.
Expr maxUnpool(Expr self, Expr indices, const Indices &spatial) {
  requireFloat(self);
  Assumptions &assumptions = self.assumptions();
  bool fits = indices.dtype() == DType::Int64 && indices.rank() == self.rank();
  for (size_t dim = 0; fits && dim < self.rank(); ++dim)
    fits = assumptions.equal(indices.size(dim), self.size(dim));
  if (!fits)
    fail("the indices {} do not fit {}", indices.describe(), self.describe());
  if (std::ranges::any_of(spatial, [&](const Index &size) { return assumptions.less(size, 0); }))
    fail("cannot unpool to the sizes {}", toString(spatial));
  return batched(self, spatial.size(), [&](Expr x) {
    Indices planes{x.size(0), x.size(1), product(spatialSizes(x))};
    Expr zeros = expand(literal(x, 0), withSize(planes, 2, product(spatial)));
    Indices sizes{x.size(0), x.size(1)};
    sizes.append_range(spatial);
    return std::vector{
        reshape(applyTensorOp("aten::scatter", zeros,
                              {Index(2), reshape(indices, planes), reshape(x, planes)}),
                sizes)};
  })[0];
}

void definePyTorchPools(OpRegistry &ops, size_t dims) {
  constexpr std::string_view sliding =
      "Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0";
  for (bool withIndices : {false, true})
    ops.define(fmt::format("aten::max_pool{}d{}({}, int[1] dilation=1, bool ceil_mode=False) -> {}",
                           dims, withIndices ? "_with_indices" : "", sliding,
                           withIndices ? "(Tensor, Tensor)" : "Tensor"),
               [dims, withIndices](Expr self, const Indices &kernel, const Indices &stride,
                                   const Indices &padding, const Indices &dilation,
                                   bool roundsUp) -> Abstract {
                 std::vector<Expr> results = batched(self, dims, [&](Expr x) {
                   return maxPool(x, slidingAxes(x, kernel, stride, padding, dilation, roundsUp));
                 });
                 return withIndices ? withPositions(results) : results[0];
               });
  ops.define(fmt::format("aten::avg_pool{}d({}, bool ceil_mode=False, bool count_include_pad=True, "
                         "int? divisor_override=None) -> Tensor",
                         dims, sliding),
             [dims](Expr self, const Indices &kernel, const Indices &stride, const Indices &padding,
                    bool roundsUp, bool countsPadding, std::optional<int64_t> divisor) {
               return batched(self, dims, [&](Expr x) {
                 return std::vector{
                     averagePool(x, slidingAxes(x, kernel, stride, padding, {1}, roundsUp),
                                 countsPadding, divisor)};
               })[0];
             });
  // max_unpool1d is Python's, and calls the 2-D op. The stride and the padding change nothing.
  if (dims > 1)
    ops.define(
        fmt::format(
            "aten::max_unpool{}d(Tensor self, Tensor indices, int[] output_size{}) -> Tensor", dims,
            dims == 3 ? ", int[] stride, int[] padding" : ""),
        [dims](Expr self, Expr indices, const Indices &sizes, std::span<const Abstract> rest) {
          for (const Abstract &stride : rest.empty() ? rest : std::span(rest[0].items()))
            if (self.assumptions().less(stride.get<Index>(), 1))
              fail("a stride must be positive");
          return maxUnpool(self, indices, perAxis(sizes, dims, "output_size"));
        });
  for (std::string_view prefix : {"", "_"})
    if (prefix.empty() || dims > 1)
      ops.define(
          fmt::format("aten::{}adaptive_avg_pool{}d(Tensor self, int[1] output_size) -> Tensor",
                      prefix, dims),
          [dims](Expr self, const Indices &counts) {
            requireFloat(self);
            return batched(self, dims, [&](Expr x) {
              return std::vector{averagePool(x, adaptiveAxes(x, counts), /*countsPadding=*/false)};
            })[0];
          });
  ops.define(
      fmt::format("aten::adaptive_max_pool{}d(Tensor self, int[1] output_size) -> (Tensor, Tensor)",
                  dims),
      [dims](Expr self, const Indices &counts) {
        return withPositions(
            batched(self, dims, [&](Expr x) { return maxPool(x, adaptiveAxes(x, counts)); }));
      });
}

/// Defines an op whose `body` takes the input, its axes and the op's `own` attribute.
template <typename Body>
void defineOnnxPool(OpRegistry &ops, std::string_view name, std::string_view own,
                    std::string_view result, Body body) {
  ops.define(
      fmt::format("onnx::{}(Tensor X, *, int[] kernel_shape, int[] strides=[], int[] dilations=[], "
                  "int[] pads=[], str auto_pad='NOTSET', int ceil_mode=0, {}) -> {}",
                  name, own, result),
      [body](Expr x, const Indices &kernel, const Indices &strides, const Indices &dilations,
             const Indices &pads, const std::string &autoPad, int64_t roundsUp, int64_t attribute) {
        WindowAxes axes = makeOnnxAxes(x, kernel, strides, dilations, pads, autoPad);
        countWindows(x, axes, roundsUp != 0 && !autoPad.starts_with("SAME") && autoPad != "VALID");
        return body(x, axes, attribute);
      });
}

/// ONNX counts positions through the whole tensor.
Abstract maxPoolAsOnnx(Expr x, const WindowAxes &axes, int64_t columnMajor) {
  Indices sizes = spatialSizes(x);
  Indices strides = contiguousStrides(sizes);
  for (size_t i = 0; columnMajor != 0 && i < sizes.size(); ++i)
    strides[i] = product(std::span(sizes).first(i));
  std::vector<Expr> results = maxPool(x, axes, strides);
  Indices planes = x.sizes();
  std::fill(planes.begin() + 2, planes.end(), 1);
  results[1] =
      results[1] +
      x.builder->index(linearize(coordinatesOf(planes), contiguousStrides(x.sizes())), planes);
  return withPositions(results);
}

} // namespace

void definePoolingOps(OpRegistry &ops) {
  for (size_t dims : {1, 2, 3})
    definePyTorchPools(ops, dims);

  defineOnnxPool(ops, "MaxPool", "int storage_order=0", "(Tensor, Tensor)", maxPoolAsOnnx);
  defineOnnxPool(ops, "AveragePool", "int count_include_pad=0", "Tensor",
                 [](Expr x, const WindowAxes &axes, int64_t counts) {
                   return averagePool(x, axes, counts != 0);
                 });
  defineOnnxPool(ops, "LpPool", "int p=2", "Tensor",
                 [](Expr x, const WindowAxes &axes, int64_t order) {
                   return normPool(x, axes, static_cast<double>(order));
                 });
  ops.define("onnx::GlobalMaxPool(Tensor X) -> Tensor",
             [](Expr x) { return maxPool(x, globalAxes(x))[0]; });
  ops.define("onnx::GlobalAveragePool(Tensor X) -> Tensor",
             [](Expr x) { return averagePool(x, globalAxes(x), /*countsPadding=*/false); });
  ops.define("onnx::GlobalLpPool(Tensor X, *, float p=2) -> Tensor",
             [](Expr x, double order) { return normPool(x, globalAxes(x), order); });
}

} // namespace fusejit
