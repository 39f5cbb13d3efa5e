// Ops that pick elements by the values of other tensors.

#include "../Windows.h"
#include "Onnx.h"

namespace fusejit::onnx {
namespace {

Expr indexBy(Expr x, std::vector<Abstract> subscripts) {
  return applyTensorOp("aten::index", x,
                       {Abstract::container(Type::Kind::List, std::move(subscripts))});
}

Expr asIndices(Expr indices) {
  if (!isInteger(indices.dtype()))
    fail("expected integer indices, but got {}", indices.describe());
  return cast(indices, DType::Int64);
}

Expr gatherElements(Expr x, Expr indices, int64_t axis) {
  Expr size = x.builder->index(x.size(existingDim(x, axis)));
  Expr picks = map(ScalarOp::CheckIndex, {asIndices(indices), 0 - size, size});
  return applyTensorOp("aten::gather", x, {Index(axis), where(picks < 0, picks + size, picks)});
}

Expr gatherTuples(Expr x, Expr indices, int64_t batchDims) {
  auto mismatch = [&] { fail("{} cannot index {}", indices.describe(), x.describe()); };
  if (batchDims < 0 || std::cmp_greater_equal(batchDims, indices.rank()))
    mismatch();
  size_t last = indices.rank() - 1;
  int64_t width = x.assumptions().pin(indices.size(last));
  if (width < 1 || std::cmp_greater(batchDims + width, x.rank()))
    mismatch();
  Indices outer(indices.sizes().begin(), indices.sizes().end() - 1);
  std::vector<Abstract> subscripts;
  for (int64_t dim = 0; dim < batchDims; ++dim) {
    if (!x.assumptions().equal(x.size(dim), indices.size(dim)))
      mismatch();
    subscripts.emplace_back(positions(*x.builder, outer, dim));
  }
  for (int64_t part = 0; part < width; ++part)
    subscripts.emplace_back(squeeze(slice(asIndices(indices), last, part, 1), {last}));
  return indexBy(x, subscripts);
}

Expr oneHot(Expr indices, Expr depth, Expr values, int64_t axis) {
  Index count = integerOf(cast(depth, DType::Int64));
  if (values.rank() != 1 || !values.assumptions().equal(values.size(0), 2) ||
      indices.assumptions().less(count, 0))
    fail("expected a depth of zero or more, and two values");
  size_t dim = wrapDim(axis, indices.rank() + 1);
  Expr picks = unsqueeze(cast(indices, DType::Int64), dim);
  picks = where(picks < 0, picks + indices.builder->index(count), picks);
  Expr classes = positions(*indices.builder, withSize(picks.sizes(), dim, count), dim);
  return where(equal(picks, classes), scalarFrom(slice(values, 0, 1, 1)),
               scalarFrom(slice(values, 0, 0, 1)));
}

/// One integer for each item of dimension `dim` of `x`, each of which must lie in [0, limit].
Expr perItem(Expr counts, Expr x, size_t dim, const Index &limit) {
  if (counts.rank() != 1 || !x.assumptions().equal(counts.size(0), x.size(dim)))
    fail("{} does not match dimension {} of {}", counts.describe(), dim, x.describe());
  Builder &builder = *x.builder;
  return alongDim(
      map(ScalarOp::CheckIndex, {asIndices(counts), builder.index(0), builder.index(limit + 1)}),
      dim, x.rank());
}

Expr readAlong(Expr x, const Indices &sizes, size_t dim, Expr picks) {
  Indices at = coordinatesOf(sizes);
  at[dim] = gatheredIndex(0);
  return gather(x, sizes, at, {picks});
}

Expr reverseSequences(Expr x, Expr lengths, int64_t batchAxis, int64_t timeAxis) {
  size_t time = existingDim(x, timeAxis);
  Expr length = perItem(lengths, x, wrapDims({batchAxis, timeAxis}, x.rank())[0], x.size(time));
  Expr step = positions(*x.builder, x.sizes(), time);
  return readAlong(x, x.sizes(), time, where(step < length, length - 1 - step, step));
}

Expr scatterIntoCache(Expr cache, Expr update, MaybeExpr starts, int64_t axis,
                      const std::string &mode) {
  size_t dim = existingDim(cache, axis);
  if (dim == 0 || (mode != "linear" && mode != "circular"))
    fail("expected an axis after the batch's, and the mode 'linear' or 'circular'");
  requireRank(update, cache.rank(), "update");
  bool wraps = mode == "circular";
  Index latest = wraps ? int64_t{1} << 62 : cache.size(dim) - update.size(dim);
  return overwrite(cache, update, dim,
                   starts ? perItem(*starts, cache, 0, latest) : cache.builder->index(0), wraps);
}

/// The indices count through the whole result.
Expr unpool(Expr x, Expr indices, MaybeExpr shape, const Indices &taps, const Indices &pads,
            const Indices &strides) {
  Indices sizes = shape ? integersOf(*shape) : x.sizes();
  if (!shape) {
    WindowAxes axes = makeOnnxAxes(x, taps, strides, {}, pads, "NOTSET");
    for (size_t i = 0; i < axes.size(); ++i)
      sizes[i + 2] =
          (sizes[i + 2] - 1) * axes[i].stride + axes[i].taps - axes[i].before - axes[i].after;
  }
  auto flat = [](Expr tensor) { return reshape(tensor, {product(tensor.sizes())}); };
  return reshape(applyTensorOp("aten::scatter", flat(expand(literal(x, 0), sizes)),
                               {Index(0), flat(expand(asIndices(indices), x.sizes())), flat(x)}),
                 sizes);
}

Expr negativeLogLikelihood(Expr input, Expr target, MaybeExpr weight, MaybeInt ignored,
                           const std::string &reduction) {
  requireFloat(input);
  requireRank(target, existingDim(input, 1) + input.rank() - 2, "target");
  Expr x = widen(input);
  Expr labels = asIndices(target);
  Expr counts = ignored ? notEqual(labels, x.builder->index(*ignored)) : equal(labels, labels);
  labels = where(counts, labels, 0);
  Expr picked = squeeze(applyTensorOp("aten::gather", x, {Index(1), unsqueeze(labels, 1)}), {1});
  Expr weights =
      where(counts, weight ? cast(take(*weight, labels, 0), x.dtype()) : literal(x, 1), 0);
  Expr losses = where(counts, -picked * weights, 0);
  auto sum = [](Expr terms) { return applyTensorOp("aten::sum", terms); };
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    fail("the reduction '{}' is none of 'none', 'sum' and 'mean'", reduction);
  return cast(reduction == "none"  ? losses
              : reduction == "sum" ? sum(losses)
                                   : sum(losses) / sum(weights),
              input.dtype());
}

} // namespace

Expr take(Expr data, Expr indices, int64_t axis) {
  size_t dim = existingDim(data, axis);
  indices = asIndices(indices);
  // One known position is a view.
  if (auto position = product(indices.sizes()) == 1 ? indexOf(foldIntegers(scalarFrom(indices)))
                                                    : std::nullopt) {
    Expr picked = applyTensorOp("aten::select", data, {Index(axis), *position});
    for (size_t added = 0; added < indices.rank(); ++added)
      picked = unsqueeze(picked, dim);
    return foldIntegers(picked);
  }
  std::vector<Abstract> subscripts(dim);
  subscripts.emplace_back(indices);
  return foldIntegers(indexBy(data, subscripts));
}

Expr overwrite(Expr whole, Expr update, size_t dim, Expr starts, bool wraps) {
  Builder &builder = *whole.builder;
  Index length = update.size(dim);
  if (update.dtype() != whole.dtype() || builder.assumptions.less(whole.size(dim), length))
    fail("{} does not fit into {}", update.describe(), whole.describe());
  update = expand(update, withSize(whole.sizes(), dim, length));
  if (builder.assumptions.equal(length, 0))
    return whole;
  Expr offset = positions(builder, whole.sizes(), dim) - starts;
  if (wraps)
    offset = applyTensorOp("aten::remainder", offset, {builder.index(whole.size(dim))});
  Expr isNew = (offset >= 0) & (offset < builder.index(length));
  return where(isNew, readAlong(update, whole.sizes(), dim, where(isNew, offset, 0)), whole);
}

void defineIndexingOps(OpRegistry &ops) {
  ops.define("onnx::Gather(Tensor data, Tensor indices, *, int axis=0) -> Tensor", take);
  ops.define("onnx::GatherElements(Tensor data, Tensor indices, *, int axis=0) -> Tensor",
             gatherElements);
  ops.define("onnx::GatherND(Tensor data, Tensor indices, *, int batch_dims=0) -> Tensor",
             gatherTuples);
  ops.define("onnx::OneHot(Tensor indices, Tensor depth, Tensor values, *, int axis=-1) -> Tensor",
             oneHot);
  ops.define("onnx::Trilu(Tensor input, Tensor? k=None, *, int upper=1) -> Tensor",
             [](Expr x, MaybeExpr diagonal, int64_t upper) {
               return applyTensorOp(upper ? "aten::triu" : "aten::tril", x,
                                    {diagonal ? integerOf(*diagonal) : 0});
             });
  ops.define("onnx::ReverseSequence(Tensor input, Tensor sequence_lens, *, int batch_axis=1, "
             "int time_axis=0) -> Tensor",
             reverseSequences);
  ops.define("onnx::TensorScatter(Tensor past_cache, Tensor update, Tensor? write_indices=None, *, "
             "int axis=-2, str mode='linear') -> Tensor",
             scatterIntoCache);
  ops.define(
      "onnx::MaxUnpool(Tensor X, Tensor I, Tensor? output_shape=None, *, int[] kernel_shape, "
      "int[] pads=[], int[] strides=[]) -> Tensor",
      unpool);
  constexpr std::string_view lossArguments =
      "Tensor input, Tensor target, Tensor? weight=None, *, int? ignore_index=None, "
      "str reduction='mean'";
  ops.define(fmt::format("onnx::NegativeLogLikelihoodLoss({}) -> Tensor", lossArguments),
             negativeLogLikelihood);
  ops.define(
      fmt::format("onnx::SoftmaxCrossEntropyLoss({}) -> (Tensor, Tensor)", lossArguments),
      [](Expr scores, Expr target, MaybeExpr weight, MaybeInt ignored, const std::string &how) {
        Expr logs = logSoftmax(scores, 1);
        return tupleOf({negativeLogLikelihood(logs, target, weight, ignored, how), logs});
      });
}

} // namespace fusejit::onnx
