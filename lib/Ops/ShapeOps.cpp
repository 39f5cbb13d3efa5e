// Views, and ops that only rearrange elements.

#include "Families.h"
#include "fusejit/Ops/Strides.h"

#include <algorithm>
#include <numeric>

namespace fusejit {
namespace {

using Ints = std::vector<int64_t>;
using Exprs = std::vector<Expr>;

/// Fills in a size of -1 so that `sizes` hold `count` elements.
Indices inferSizes(Expr self, Indices sizes, const Index &count) {
  Assumptions &assumptions = self.assumptions();
  Indices asked;
  for (const Index &size : sizes)
    asked.emplace_back(assumptions.hint(size));
  auto mismatch = [&] { fail("cannot reshape {} to {}", self.describe(), toString(asked)); };
  Index *inferred = nullptr;
  for (Index &size : sizes) {
    if (assumptions.lessEqual(0, size))
      continue;
    if (inferred || !assumptions.equal(size, -1))
      mismatch();
    inferred = &(size = 1);
  }
  if (inferred) {
    Index known = product(sizes);
    if (assumptions.equal(known, 0))
      mismatch();
    *inferred = floorDiv(count, known);
  }
  if (!assumptions.equal(product(sizes), count))
    mismatch();
  return sizes;
}

Expr reshapeTo(Expr self, const Indices &sizes) {
  return reshape(self, inferSizes(self, sizes, product(self.sizes())));
}

/// Puts `middle` in place of the dimensions [first, last].
Expr replaceDims(Expr self, size_t first, size_t last, const Indices &middle) {
  Indices sizes(self.sizes().begin(), self.sizes().begin() + static_cast<ptrdiff_t>(first));
  sizes.append_range(middle);
  sizes.insert(sizes.end(), self.sizes().begin() + static_cast<ptrdiff_t>(last) + 1,
               self.sizes().end());
  return reshape(self, sizes);
}

Expr select(Expr self, size_t dim, const Index &position) {
  return squeeze(slice(self, dim, position, 1), {dim});
}

Expr squeezeOnes(Expr self, std::vector<size_t> dims) {
  std::erase_if(dims, [&](size_t dim) { return !self.assumptions().equal(self.size(dim), 1); });
  return squeeze(self, dims);
}

Exprs splitInto(Expr self, size_t dim, const Indices &lengths) {
  Assumptions &assumptions = self.assumptions();
  Index total = std::accumulate(lengths.begin(), lengths.end(), Index(0));
  if (std::ranges::any_of(lengths, [&](const Index &n) { return assumptions.less(n, 0); }) ||
      !assumptions.equal(total, self.size(dim)))
    fail("the pieces' sizes do not add up to dimension {} of {}", dim, self.describe());
  Exprs pieces;
  Index start = 0;
  for (const Index &length : lengths) {
    pieces.push_back(slice(self, dim, start, length));
    start = start + length;
  }
  return pieces;
}

/// Pieces of `length`, and a last one that may be shorter.
Exprs splitEvery(Expr self, size_t dim, const Index &length) {
  Assumptions &assumptions = self.assumptions();
  const Index &size = self.size(dim);
  if (assumptions.equal(size, 0) && assumptions.lessEqual(0, length))
    return {self};
  if (assumptions.lessEqual(length, 0))
    fail("the pieces' size must be positive");
  int64_t count = (assumptions.hint(size) - 1) / assumptions.hint(length) + 1;
  Index last = size - length * (count - 1);
  // These hold now, and become the guards under which the number of pieces stays the same.
  if (assumptions.hint(last) == assumptions.hint(length) && assumptions.equal(last, length))
    last = length;
  require(assumptions.less(0, last) && assumptions.lessEqual(last, length), "the last piece fits");
  Indices lengths(count, length);
  lengths.back() = last;
  return splitInto(self, dim, lengths);
}

Expr cat(Exprs tensors, int64_t dim) {
  if (tensors.empty())
    fail("expected at least one tensor");
  DType dtype = tensors[0].dtype();
  for (const Expr &tensor : tensors)
    dtype = promoteTypes(dtype, tensor.dtype());
  for (Expr &tensor : tensors)
    tensor = cast(tensor, dtype);
  // PyTorch lets a tensor of shape [0] join any others.
  Expr first = tensors[0];
  std::erase_if(tensors, [](const Expr &tensor) {
    return tensor.rank() == 1 && tensor.assumptions().equal(tensor.size(0), 0);
  });
  return tensors.empty() ? first : concat(tensors, existingDim(tensors[0], dim));
}

Expr repeat(Expr self, Indices sizes) {
  if (sizes.size() < self.rank() ||
      std::ranges::any_of(sizes, [&](const Index &n) { return self.assumptions().less(n, 0); }))
    fail("each dimension of {} needs a count of zero or more", self.describe());
  size_t added = sizes.size() - self.rank();
  for (size_t dim = 0; dim < self.rank(); ++dim)
    sizes[added + dim] = sizes[added + dim] * self.size(dim);
  Indices indexMap = broadcastCoordinates(coordinatesOf(sizes), self.sizes());
  for (size_t dim = 0; dim < self.rank(); ++dim)
    indexMap[dim] = mod(indexMap[dim], self.size(dim));
  return view(self, sizes, indexMap);
}

Expr moveDims(Expr self, const Ints &source, const Ints &destination) {
  if (source.size() != destination.size())
    fail("{} dimensions cannot move to {} places", source.size(), destination.size());
  std::vector<size_t> from = wrapDims(source, self.rank());
  std::vector<size_t> to = wrapDims(destination, self.rank());
  std::vector<size_t> order = allDims(self);
  std::erase_if(order, [&](size_t dim) { return std::ranges::contains(from, dim); });
  for (size_t place = 0; place < self.rank(); ++place)
    if (auto found = std::ranges::find(to, place); found != to.end())
      order.insert(order.begin() + static_cast<ptrdiff_t>(place), from[found - to.begin()]);
  return permute(self, order);
}

void defineReshapes(OpRegistry &ops) {
  auto toOther = [](Expr self, Expr other) { return reshapeTo(self, other.sizes()); };
  ops.define("aten::view(Tensor(a) self, int[] size) -> Tensor(a)", reshapeTo);
  ops.define("aten::reshape(Tensor(a) self, int[] shape) -> Tensor(a)", reshapeTo);
  ops.define("aten::_reshape_alias(Tensor(a) self, int[] size, int[] stride) -> Tensor(a)",
             reshapeTo);
  ops.define("aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)", toOther);
  ops.define("aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)", toOther);
  ops.define("aten::flatten(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a|self)",
             [](Expr self, int64_t start, int64_t end) {
               size_t first = wrapDim(start, self.rank());
               size_t last = wrapDim(end, self.rank());
               if (first > last)
                 fail("start_dim comes after end_dim");
               if (self.rank() == 0)
                 return reshape(self, {1});
               Index count = product(std::span(self.sizes()).subspan(first, last - first + 1));
               return replaceDims(self, first, last, {count});
             });
  ops.define("aten::unflatten(Tensor(a) self, int dim, int[] sizes) -> Tensor(a)",
             [](Expr self, int64_t dim, const Indices &sizes) {
               size_t at = existingDim(self, dim);
               if (sizes.empty())
                 fail("expected at least one size");
               return replaceDims(self, at, at, inferSizes(self, sizes, self.size(at)));
             });
  ops.define("aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)",
             [](Expr self, int64_t dim) { return unsqueeze(self, wrapDim(dim, self.rank() + 1)); });
  ops.define("aten::squeeze(Tensor(a) self) -> Tensor(a)",
             [](Expr self) { return squeezeOnes(self, allDims(self)); });
  ops.define(
      "aten::squeeze.dims(Tensor(a) self, int[1] dim) -> Tensor(a)",
      [](Expr self, const Ints &dims) { return squeezeOnes(self, wrapDims(dims, self.rank())); });
}

void defineRearrangements(OpRegistry &ops) {
  ops.define("aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)",
             [](Expr self, const Ints &dims) {
               if (dims.size() != self.rank())
                 fail("{} dimensions cannot order those of {}", dims.size(), self.describe());
               return permute(self, wrapDims(dims, self.rank()));
             });
  auto swapDims = [](Expr self, int64_t dim0, int64_t dim1) {
    return transpose(self, wrapDim(dim0, self.rank()), wrapDim(dim1, self.rank()));
  };
  ops.define("aten::transpose(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", swapDims);
  ops.define("aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)", swapDims);
  ops.define("aten::mT(Tensor(a) self) -> Tensor(a)",
             [=](Expr self) { return swapDims(self, -2, -1); });
  ops.define("aten::t(Tensor(a) self) -> Tensor(a)", [=](Expr self) {
    if (self.rank() > 2)
      fail("expected at most two dimensions, but got {}", self.describe());
    return swapDims(self, 0, -1);
  });
  ops.define("aten::numpy_T(Tensor(a) self) -> Tensor(a)", [](Expr self) {
    std::vector<size_t> order = allDims(self);
    std::ranges::reverse(order);
    return permute(self, order);
  });
  ops.define("aten::expand(Tensor(a) self, int[] size, *, bool implicit=False) -> Tensor(a)",
             [](Expr self, Indices sizes) {
               for (size_t back = 1; back <= std::min(sizes.size(), self.rank()); ++back)
                 if (Index &size = sizes[sizes.size() - back]; self.assumptions().equal(size, -1))
                   size = self.size(self.rank() - back);
               return expand(self, sizes);
             });
  ops.define("aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)",
             [](Expr self, Expr other) { return expand(self, other.sizes()); });
  ops.define("aten::flip(Tensor self, int[] dims) -> Tensor", [](Expr self, const Ints &dims) {
    for (size_t dim : wrapDims(dims, self.rank()))
      self = slice(self, dim, self.size(dim) - 1, self.size(dim), -1);
    return self;
  });
  ops.define("aten::movedim(Tensor(a) self, int[1] source, int[1] destination) -> Tensor(a)",
             moveDims);
  ops.define("aten::repeat(Tensor self, int[] repeats) -> Tensor", repeat);
  ops.define("aten::tile(Tensor self, int[] dims) -> Tensor", [](Expr self, Indices counts) {
    counts.insert(counts.begin(), self.rank() - std::min(self.rank(), counts.size()), 1);
    return repeat(self, counts);
  });
  ops.define("aten::repeat_interleave(Tensor self, int repeats, int? dim=None, *, "
             "int? output_size=None) -> Tensor",
             [](Expr self, const Index &count, std::optional<int64_t> dim,
                const std::optional<Index> &expected) {
               Expr x = dim ? self : reshape(self, {product(self.sizes())});
               size_t at = existingDim(x, dim.value_or(0));
               if (self.assumptions().less(count, 0))
                 fail("the number of repeats must not be negative");
               if (expected && !self.assumptions().equal(*expected, x.size(at) * count))
                 fail("output_size is not the size of the result");
               return repeatEach(x, at, count);
             });
}

void defineSlices(OpRegistry &ops) {
  ops.define("aten::slice(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) "
             "-> Tensor(a)",
             [](Expr self, int64_t dim, const std::optional<Index> &start,
                const std::optional<Index> &end, int64_t step) {
               size_t at = existingDim(self, dim);
               SliceRange range = resolveSlice(self.assumptions(), self.size(at), start, end, step);
               return slice(self, at, range.start, range.length, step);
             });
  ops.define("aten::narrow(Tensor(a) self, int dim, Scalar start, int length) -> Tensor(a)",
             [](Expr self, int64_t dim, Expr given, const Index &length) {
               Index start =
                   given.isNumber && indexOf(given) ? *indexOf(given) : integersOf(given)[0];
               size_t at = existingDim(self, dim);
               Index first = self.assumptions().less(start, 0) ? start + self.size(at) : start;
               return splitInto(self, at, {first, length, self.size(at) - first - length})[1];
             });
  ops.define("aten::select(Tensor(a) self, int dim, int index) -> Tensor(a)",
             [](Expr self, int64_t dim, const Index &index) {
               size_t at = existingDim(self, dim);
               return select(self, at, wrapSubscript(self.assumptions(), index, self.size(at)));
             });
  ops.define("aten::unbind(Tensor(a) self, int dim=0) -> Tensor(a)[]", [](Expr self, int64_t dim) {
    size_t at = existingDim(self, dim);
    if (self.builder->mayDefer && !self.size(at).isConstant())
      throw NeedsRuntime();
    Exprs pieces;
    for (int64_t i = 0, count = self.assumptions().pin(self.size(at)); i < count; ++i)
      pieces.push_back(select(self, at, i));
    return pieces;
  });
  ops.define("aten::chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]",
             [](Expr self, int64_t chunks, int64_t dim) {
               size_t at = existingDim(self, dim);
               if (chunks <= 0)
                 fail("the number of chunks must be positive, but it is {}", chunks);
               if (self.assumptions().equal(self.size(at), 0))
                 return Exprs(chunks, self);
               return splitEvery(self, at, ceilDiv(self.size(at), chunks));
             });
  ops.define("aten::split(Tensor(a) self, int split_size, int dim=0) -> Tensor(a)[]",
             [](Expr self, const Index &length, int64_t dim) {
               return splitEvery(self, existingDim(self, dim), length);
             });
  auto bySizes = [](Expr self, const Indices &lengths, int64_t dim) {
    return splitInto(self, existingDim(self, dim), lengths);
  };
  ops.define("aten::split.sizes(Tensor(a) self, int[] split_size, int dim=0) -> Tensor(a)[]",
             bySizes);
  ops.define("aten::split_with_sizes(Tensor(a) self, int[] split_sizes, int dim=0) -> Tensor(a)[]",
             bySizes);
}

void defineJoins(OpRegistry &ops) {
  for (const char *name : {"cat", "concat", "concatenate"})
    ops.define(fmt::format("aten::{}(Tensor[] tensors, int dim=0) -> Tensor", name), cat);
  ops.define("aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack);
  ops.define("aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, "
             "Tensor? append=None) -> Tensor",
             [](Expr self, int64_t n, int64_t dim, std::optional<Expr> prepend,
                std::optional<Expr> append) {
               size_t at = existingDim(self, dim);
               if (n < 0)
                 fail("the order must not be negative, but it is {}", n);
               if (n > 0 && prepend)
                 self = cat({*prepend, self}, dim);
               if (n > 0 && append)
                 self = cat({self, *append}, dim);
               for (; n > 0 && self.assumptions().less(0, self.size(at)); --n) {
                 Expr next = widen(slice(self, at, 1, self.size(at) - 1));
                 Expr last = widen(slice(self, at, 0, self.size(at) - 1));
                 self = self.dtype() == DType::Bool ? notEqual(next, last)
                                                    : cast(next - last, self.dtype());
               }
               return self;
             });
}

} // namespace

std::vector<size_t> allDims(Expr self) { return rowMajor(self.rank()); }

size_t existingDim(Expr self, int64_t dim) {
  if (self.rank() == 0)
    fail("a zero-dimensional tensor has no dimension {}", dim);
  return wrapDim(dim, self.rank());
}

Expr stack(Exprs tensors, int64_t dim) {
  for (Expr &tensor : tensors)
    tensor = unsqueeze(tensor, wrapDim(dim, tensor.rank() + 1));
  return cat(tensors, dim);
}

void defineShapeOps(OpRegistry &ops) {
  defineReshapes(ops);
  defineRearrangements(ops);
  defineSlices(ops);
  defineJoins(ops);
}

} // namespace fusejit
