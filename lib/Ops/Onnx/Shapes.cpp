// Ops that read shapes, take them as tensors, or only rearrange elements.

#include "Onnx.h"

#include <algorithm>
#include <cmath>

namespace fusejit::onnx {
namespace {

Expr shapeOf(Expr x, int64_t start, MaybeInt end) {
  auto rank = static_cast<int64_t>(x.rank());
  auto position = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  auto first = x.sizes().begin() + position(start);
  return vectorOf(*x.builder,
                  {first, std::max(first, x.sizes().begin() + position(end.value_or(rank)))});
}

Expr reshapeTo(Expr x, Expr shape, int64_t allowsZero) {
  Indices sizes = integersOf(shape);
  for (size_t dim = 0; !allowsZero && dim < sizes.size(); ++dim) {
    if ((dim < x.rank() && sizes[dim] == x.size(dim)) || !x.assumptions().equal(sizes[dim], 0))
      continue;
    if (dim >= x.rank())
      fail("{} has no dimension {} to copy the size of", x.describe(), dim);
    sizes[dim] = x.size(dim);
  }
  return reshapeChecked(x, sizes);
}

Expr squeezeAxes(Expr x, MaybeExpr axes) {
  if (!axes || product(axes->sizes()) == 0)
    return applyTensorOp("aten::squeeze", x);
  std::vector<size_t> dims = wrapDims(axesOf(axes), x.rank());
  for (size_t dim : dims)
    if (!x.assumptions().equal(x.size(dim), 1))
      fail("dimension {} of {} does not have size 1", dim, x.describe());
  return foldIntegers(squeeze(x, dims));
}

Expr unsqueezeAxes(Expr x, Expr axes) {
  Ints added = axesOf(axes);
  std::vector<size_t> dims = wrapDims(added, x.rank() + added.size());
  std::ranges::sort(dims);
  for (size_t dim : dims)
    x = unsqueeze(x, dim);
  return x;
}

/// Unlike in PyTorch, a size of 1 in the shape also broadcasts.
Expr expandBoth(Expr x, Expr shape) {
  Indices sizes = integersOf(shape);
  sizes.insert(sizes.begin(), x.rank() - std::min(x.rank(), sizes.size()), 1);
  for (size_t dim = 0; dim < x.rank(); ++dim) {
    Index &size = sizes[sizes.size() - x.rank() + dim];
    const Index &own = x.size(dim);
    if (size == 1 ||
        (own != 1 && (x.assumptions().equal(own, size) || x.assumptions().equal(size, 1))))
      size = own;
  }
  return expand(x, sizes);
}

SliceRange resolveBackwards(Assumptions &assumptions, const Index &size, const Index &start,
                            const Index &end, int64_t step) {
  if (assumptions.equal(size, 0))
    return {0, 0};
  auto clamp = [&](const Index &bound, int64_t lowest) {
    if (assumptions.lessEqual(0, bound))
      return assumptions.less(bound, size) ? bound : size - 1;
    return assumptions.less(bound, lowest - size) ? lowest : bound + size;
  };
  Index first = clamp(start, 0);
  Index last = clamp(end, -1);
  if (assumptions.lessEqual(first, last))
    return {0, 0};
  return {first, ceilDiv(first - last, -step)};
}

Expr sliceAxes(Expr x, Expr startList, Expr endList, MaybeExpr axisList, MaybeExpr stepList) {
  // No tensor is this long, and arithmetic on it cannot overflow.
  constexpr int64_t far = int64_t{1} << 60;
  auto tame = [&](const Index &at) {
    return at.isConstant() ? std::clamp(at.constant(), -far, far) : at;
  };
  Indices starts = integersOf(startList);
  Indices ends = integersOf(endList);
  Ints axes = axesOf(axisList);
  for (int64_t axis = 0; !axisList && axis < std::ssize(starts); ++axis)
    axes.push_back(axis);
  Ints steps = stepList ? axesOf(stepList) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail("the starts, ends, axes and steps must have one length");
  wrapDims(axes, x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    size_t dim = existingDim(x, axes[i]);
    int64_t step = std::clamp(steps[i], -far, far);
    auto resolve = [&](auto how) {
      return how(x.assumptions(), x.size(dim), tame(starts[i]), tame(ends[i]), step);
    };
    SliceRange range = step < 0 ? resolve(resolveBackwards) : resolve(resolveSlice);
    x = slice(x, dim, range.start, range.length, step);
  }
  return foldIntegers(x);
}

Abstract splitInto(Expr x, const Indices &lengths, int64_t axis) {
  return applyOp(*x.builder, "aten::split_with_sizes", {x, listOf(lengths), Index(axis)});
}

Abstract split(Expr x, MaybeExpr lengths, int64_t axis, int64_t count) {
  if (count < 1 || (lengths && !x.assumptions().equal(product(lengths->sizes()), count)))
    fail("expected a size for each of {} outputs", count);
  if (lengths)
    return splitInto(x, integersOf(*lengths), axis);
  const Index &size = x.size(existingDim(x, axis));
  Indices equal(count, ceilDiv(size, count));
  Index rest = size;
  for (Index &length : equal) {
    length = x.assumptions().lessEqual(length, rest) ? length : rest;
    rest = rest - length;
  }
  return splitInto(x, equal, axis);
}

Abstract splitToSequence(Expr x, MaybeExpr lengths, int64_t axis, int64_t keepsDim) {
  if (lengths && lengths->rank() > 0)
    return splitInto(x, integersOf(*lengths), axis);
  if (!lengths && !keepsDim)
    return applyOp(*x.builder, "aten::unbind", {x, Index(axis)});
  if (x.assumptions().equal(x.size(existingDim(x, axis)), 0))
    return listOf(Ints());
  return applyOp(*x.builder, "aten::split", {x, lengths ? integerOf(*lengths) : 1, Index(axis)});
}

/// The `width` elements from `first` on, of a dimension that continues by `mode` past its ends.
Expr border(Expr x, size_t dim, const Index &first, const Index &width, const std::string &mode,
            Expr fill) {
  Indices sizes = withSize(x.sizes(), dim, width);
  if (mode == "constant" || x.assumptions().equal(width, 0))
    return expand(fill, sizes);
  const Index &size = x.size(dim);
  if (x.assumptions().equal(size, 0))
    fail("the empty dimension {} of {} has nothing to pad with", dim, x.describe());
  Indices at = coordinatesOf(sizes);
  Index position = first + at[dim];
  Index period = max(size * 2 - 2, 1);
  if (mode == "edge")
    at[dim] = min(max(position, 0), size - 1);
  else if (mode == "wrap")
    at[dim] = mod(position, size);
  else if (mode == "reflect")
    at[dim] = min(mod(position, period), period - mod(position, period));
  else
    fail("the mode '{}' is none of 'constant', 'reflect', 'edge' and 'wrap'", mode);
  return view(x, sizes, at);
}

/// A negative amount crops, before the other end is padded.
Expr padDim(Expr x, size_t dim, Index before, Index after, const std::string &mode, Expr fill) {
  Assumptions &assumptions = x.assumptions();
  // A crop may reach through the whole dimension, into the other end's constant.
  if (mode == "constant" && assumptions.lessEqual(0, x.size(dim) + before + after) &&
      (assumptions.less(x.size(dim) + before, 0) || assumptions.less(x.size(dim) + after, 0)))
    return expand(fill, withSize(x.sizes(), dim, x.size(dim) + before + after));
  Index start = assumptions.less(before, 0) ? -std::exchange(before, 0) : 0;
  Index end = x.size(dim) + (assumptions.less(after, 0) ? std::exchange(after, 0) : 0);
  if (assumptions.less(end, start))
    fail("the padding crops more than dimension {} of {} holds", dim, x.describe());
  x = slice(x, dim, start, end - start);
  if (before == 0 && after == 0)
    return x;
  return concat({border(x, dim, -before, before, mode, fill), x,
                 border(x, dim, x.size(dim), after, mode, fill)},
                dim);
}

Expr pad(Expr x, Expr pads, MaybeExpr value, MaybeExpr axes, const std::string &mode) {
  Indices amounts = integersOf(pads);
  std::vector<size_t> dims = axes ? wrapDims(axesOf(axes), x.rank()) : allDims(x);
  if (amounts.size() != 2 * dims.size())
    fail("{} amounts cannot pad {} dimensions", amounts.size(), dims.size());
  bool isGiven = value && product(value->sizes()) != 0;
  Expr fill = isGiven ? cast(scalarFrom(*value), x.dtype()) : literal(x, 0);
  for (size_t i = 0; i < dims.size(); ++i)
    x = padDim(x, dims[i], amounts[i], amounts[dims.size() + i], mode, fill);
  return x;
}

Expr centerCropPad(Expr x, Expr shape, const std::optional<Ints> &axes) {
  Indices sizes = integersOf(shape);
  std::vector<size_t> dims = axes ? wrapDims(*axes, x.rank()) : allDims(x);
  if (sizes.size() != dims.size())
    fail("{} sizes do not fit {} dimensions", sizes.size(), dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    Index growth = sizes[i] - x.size(dims[i]);
    Index before = x.assumptions().less(growth, 0) ? -floorDiv(-growth, 2) : floorDiv(growth, 2);
    x = padDim(x, dims[i], before, growth - before, "constant", literal(x, 0));
  }
  return x;
}

/// Whether a channel's number counts the block's position first, and the depth last.
bool isDepthLast(Expr x, int64_t block, const std::string &mode) {
  requireRank(x, 4, "input");
  if (block < 1 || (mode != "DCR" && mode != "CRD"))
    fail("expected a positive block size, and the mode 'DCR' or 'CRD'");
  return mode == "DCR";
}

Expr depthToSpace(Expr x, int64_t block, const std::string &mode) {
  bool depthLast = isDepthLast(x, block, mode);
  Indices s = x.sizes();
  Index depth = floorDiv(s[1], Index(block) * block);
  x = depthLast
          ? permute(reshapeChecked(x, {s[0], block, block, depth, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : permute(reshapeChecked(x, {s[0], depth, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(x, {s[0], depth, s[2] * block, s[3] * block});
}

Expr spaceToDepth(Expr x, int64_t block, const std::string &mode) {
  bool depthLast = isDepthLast(x, block, mode);
  Indices s = x.sizes();
  Index height = floorDiv(s[2], block);
  Index width = floorDiv(s[3], block);
  x = reshapeChecked(x, {s[0], s[1], height, block, width, block});
  x = depthLast ? permute(x, {0, 3, 5, 1, 2, 4}) : permute(x, {0, 1, 3, 5, 2, 4});
  return reshape(x, {s[0], s[1] * block * block, height, width});
}

/// A bound of a range, if it is a whole number. A size that was cast to a float stays symbolic.
std::optional<Index> wholeBound(Expr x) {
  constexpr int64_t exact = 1 << 24;
  if (isInteger(x.dtype()))
    return integerOf(x);
  if (const Node &node = *x.value->node();
      mapOpOf(node) == ScalarOp::Cast && isInteger(node.input(0)->dtype()) && !isHalf(x.dtype())) {
    Index whole = integerOf({x.builder, node.input(0)});
    if (x.assumptions().less(-exact, whole) && x.assumptions().less(whole, exact))
      return whole;
  }
  double value = loneElementOf(x).toFloat();
  if (value != std::trunc(value) || std::abs(value) >= exact)
    return std::nullopt;
  return static_cast<int64_t>(value);
}

Expr range(Expr start, Expr limit, Expr delta) {
  Builder &builder = *start.builder;
  auto first = wholeBound(start);
  auto last = wholeBound(limit);
  auto step = wholeBound(delta);
  if (step && builder.assumptions.equal(*step, 0))
    fail("the step must not be zero");
  if (first && last && step) {
    Index count = -floorDivide(builder.assumptions, *first - *last, *step);
    count = builder.assumptions.less(count, 0) ? 0 : count;
    return cast(builder.index(*first + coordinatesOf({count})[0] * *step, {count}), start.dtype());
  }
  double from = loneElementOf(start).toFloat();
  double by = loneElementOf(delta).toFloat();
  Index count = truncate(std::max(std::ceil((loneElementOf(limit).toFloat() - from) / by), 0.0));
  return cast(cast(positions(builder, {count}, 0), DType::Float64) * by + from, start.dtype());
}

void defineCreations(OpRegistry &ops) {
  ops.define("onnx::Shape(Tensor data, *, int start=0, int? end=None) -> Tensor", shapeOf);
  ops.define("onnx::Size(Tensor data) -> Tensor",
             [](Expr x) { return x.builder->index(product(x.sizes())); });
  ops.define("onnx::ConstantOfShape(Tensor input, *, Tensor? value=None) -> Tensor",
             [](Expr shape, MaybeExpr value) {
               Expr zero = shape.builder->scalar(Scalar::fromInt(0, DType::Float32));
               return expand(scalarFrom(value.value_or(zero)), integersOf(shape));
             });
  ops.define(
      "onnx::Range(Tensor start, Tensor limit, Tensor delta, *, ScalarType? stash_type=None) "
      "-> Tensor",
      range);
  ops.define("onnx::EyeLike(Tensor input, *, ScalarType? dtype=None, int k=0) -> Tensor",
             [](Expr x, MaybeDType dtype, const Index &diagonal) {
               requireRank(x, 2, "input");
               Indices at = coordinatesOf(x.sizes());
               Expr offset = x.builder->index(at[1] - at[0], x.sizes());
               return cast(equal(offset, x.builder->index(diagonal)), dtype.value_or(x.dtype()));
             });
}

} // namespace

Expr flatten(Expr x, int64_t axis) {
  size_t dim = std::cmp_equal(axis, x.rank()) ? x.rank() : existingDim(x, axis);
  std::span sizes = x.sizes();
  return reshape(x, {product(sizes.first(dim)), product(sizes.subspan(dim))});
}

void defineShapeOps(OpRegistry &ops) {
  defineCreations(ops);
  ops.define("onnx::Reshape(Tensor(a) data, Tensor shape, *, int allowzero=0) -> Tensor(a)",
             reshapeTo);
  ops.define("onnx::Flatten(Tensor(a) input, *, int axis=1) -> Tensor(a)", flatten);
  ops.define("onnx::Squeeze(Tensor(a) data, Tensor? axes=None) -> Tensor(a)", squeezeAxes);
  ops.define("onnx::Unsqueeze(Tensor(a) data, Tensor axes) -> Tensor(a)", unsqueezeAxes);
  ops.define("onnx::Transpose(Tensor(a) data, *, int[]? perm=None) -> Tensor(a)",
             [](Expr x, const std::optional<Ints> &order) {
               return order ? applyTensorOp("aten::permute", x, {listOf(*order)})
                            : applyTensorOp("aten::numpy_T", x);
             });
  ops.define("onnx::Expand(Tensor(a) input, Tensor shape) -> Tensor(a)", expandBoth);
  ops.define("onnx::Tile(Tensor input, Tensor repeats) -> Tensor", [](Expr x, Expr counts) {
    return applyTensorOp("aten::repeat", x, {listOf(integersOf(counts))});
  });
  ops.define("onnx::Slice(Tensor(a) data, Tensor starts, Tensor ends, Tensor? axes=None, "
             "Tensor? steps=None) -> Tensor(a)",
             sliceAxes);
  ops.define("onnx::Split(Tensor(a) input, Tensor? split=None, *, int axis=0, "
             "int num_outputs) -> Tensor(a)[]",
             split);
  ops.define("onnx::SplitToSequence(Tensor(a) input, Tensor? split=None, *, int axis=0, "
             "int keepdims=1) -> Tensor(a)[]",
             splitToSequence);
  ops.define("onnx::Pad(Tensor data, Tensor pads, Tensor? constant_value=None, Tensor? axes=None, "
             "*, str mode='constant') -> Tensor",
             pad);
  ops.define("onnx::CenterCropPad(Tensor input_data, Tensor shape, *, int[]? axes=None) -> Tensor",
             centerCropPad);
  ops.define("onnx::DepthToSpace(Tensor input, *, int blocksize, str mode='DCR') -> Tensor",
             depthToSpace);
  ops.define("onnx::SpaceToDepth(Tensor input, *, int blocksize, str mode='DCR') -> Tensor",
             spaceToDepth);
}

} // namespace fusejit::onnx
