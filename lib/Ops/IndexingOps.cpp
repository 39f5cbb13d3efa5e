// Ops that pick elements by position or by the values of other tensors.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Gives int64 positions in [0, size). Negative ones count from the end if `wraps`.
Expr checkedPositions(Expr indices, const Index &size, bool wraps = false) {
  if (indices.dtype() != DType::Int64 && indices.dtype() != DType::Int32)
    fail("expected int64 or int32 indices, but got {}", indices.describe());
  Builder &builder = *indices.builder;
  indices = cast(indices, DType::Int64);
  if (auto value = indexOf(indices)) {
    Index ranged = applyMap({*value}, coordinatesOf(indices.sizes()))[0];
    auto highest = upperBound(ranged);
    if (highest && provablyNonNegative(ranged) && builder.assumptions.less(*highest, size))
      return indices;
  }
  Expr limit = builder.index(size);
  indices = map(ScalarOp::CheckIndex, {indices, builder.index(wraps ? -size : 0), limit});
  return wraps ? where(indices < 0, indices + limit, indices) : indices;
}

/// Replaces the `indexed` dimensions with those that `indices` broadcast to, starting at `at`.
Expr takeAlong(Expr self, const std::vector<size_t> &indexed, std::vector<Expr> indices,
               size_t at) {
  Indices taken = broadcastTogether(indices);
  std::vector<size_t> kept;
  Indices sizes;
  for (size_t dim = 0; dim < self.rank(); ++dim)
    if (!std::ranges::contains(indexed, dim)) {
      kept.push_back(dim);
      sizes.push_back(self.size(dim));
    }
  sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(at), taken.begin(), taken.end());
  Indices coordinates = coordinatesOf(sizes);
  Indices indexMap(self.rank());
  for (size_t i = 0; i < kept.size(); ++i)
    indexMap[kept[i]] = coordinates[i < at ? i : i + taken.size()];
  for (size_t i = 0; i < indexed.size(); ++i) {
    indexMap[indexed[i]] = gatheredIndex(i);
    for (size_t after = at; after < kept.size(); ++after)
      indices[i] = unsqueeze(indices[i], indices[i].rank());
  }
  return gather(self, sizes, indexMap, indices);
}

/// What a mask picks is known only at run time.
Planned indexBy(Expr self, const std::vector<std::optional<Expr>> &subscripts) {
  if (subscripts.size() > self.rank())
    fail("{} indices are too many for {}", subscripts.size(), self.describe());
  std::vector<size_t> indexed;
  std::vector<Expr> indices;
  for (size_t dim = 0; dim < subscripts.size(); ++dim) {
    if (!subscripts[dim])
      continue;
    if (isMaskType(subscripts[dim]->dtype()))
      return {};
    indexed.push_back(dim);
    indices.push_back(checkedPositions(*subscripts[dim], self.size(dim), /*wraps=*/true));
  }
  if (indexed.empty())
    return self;
  // As in NumPy, the new dimensions go first unless the indexed ones are adjacent.
  bool adjacent = indexed.back() - indexed.front() + 1 == indexed.size();
  return takeAlong(self, indexed, indices, adjacent ? indexed.front() : 0);
}

Expr gatherAlong(Expr self, int64_t dim, Expr indices) {
  size_t at = wrapDim(dim, self.rank());
  // Empty indices may have any rank and dtype.
  if ((indices.rank() != self.rank() || indices.dtype() != DType::Int64) &&
      self.assumptions().equal(product(indices.sizes()), 0))
    return expand(literal(self, 0), indices.sizes());
  Expr source = self.rank() == 0 ? unsqueeze(self, 0) : self;
  Expr picks = indices.rank() == 0 ? unsqueeze(indices, 0) : indices;
  bool fits = picks.rank() == source.rank();
  for (size_t i = 0; fits && i < picks.rank(); ++i)
    fits = i == at || self.assumptions().lessEqual(picks.size(i), source.size(i));
  if (!fits)
    fail("{} cannot index {} along dimension {}", indices.describe(), self.describe(), dim);
  Indices indexMap = coordinatesOf(picks.sizes());
  indexMap[at] = gatheredIndex(0);
  return reshape(
      gather(source, picks.sizes(), indexMap, {checkedPositions(picks, source.size(at))}),
      indices.sizes());
}

Expr flat(Expr x) { return reshape(x, {product(x.sizes())}); }

Expr takeAlongDim(Expr self, Expr indices, std::optional<int64_t> dim) {
  if (!dim)
    return gatherAlong(flat(self), 0, flat(indices));
  if (self.rank() != indices.rank())
    fail("{} cannot index {} along dimension {}", indices.describe(), self.describe(), *dim);
  size_t at = wrapDim(*dim, self.rank());
  if (self.rank() == 0)
    return gatherAlong(self, 0, indices);
  std::array others{expand(literal(self, 0), withSize(self.sizes(), at, 1)),
                    expand(literal(self, 0), withSize(indices.sizes(), at, 1))};
  Indices sizes = broadcastTogether(others);
  Expr places = checkedPositions(indices, self.size(at), /*wraps=*/true);
  return gatherAlong(expand(self, withSize(sizes, at, self.size(at))), *dim,
                     expand(places, withSize(sizes, at, indices.size(at))));
}

/// Unless it is given, the number of classes is known only at run time.
Planned planOneHot(Expr self, const Index &classes) {
  if (self.assumptions().equal(classes, -1))
    return {};
  if (self.assumptions().less(classes, 1))
    fail("the number of classes must be positive");
  return cast(equal(unsqueeze(checkedPositions(self, classes), self.rank()),
                    positions(*self.builder, {classes}, 0)),
              DType::Int64);
}

void oneHot(NativeCall &call, const Tensor &self, int64_t classes) {
  Tensor wide = wideIndices(self);
  std::span<const int64_t> labels(wide.as<int64_t>(), wide.numel());
  if (classes == -1 && !labels.empty())
    classes = (Index(std::ranges::max(labels)) + 1).constant();
  if (classes < 1)
    fail("the number of classes must be positive, or follow from labels of zero or more");
  Dims sizes = self.sizes;
  sizes.append(classes);
  Tensor result = call.result(DType::Int64, sizes);
  fillElements(result, Scalar::fromInt(0));
  auto *row = result.as<int64_t>();
  for (int64_t label : labels)
    std::exchange(row, row + classes)[checkedIndex(label, self.rank(), classes, false)] = 1;
}

/// Each position in turn, as often as `repeats` says.
Tensor repeatedPositions(const Tensor &repeats, std::optional<int64_t> expected) {
  Tensor wide = wideIndices(repeats);
  std::span<const int64_t> counts(wide.as<int64_t>(), wide.numel());
  Index total = 0;
  for (int64_t count : counts)
    total = total + count;
  if (repeats.rank() != 1 || std::ranges::any_of(counts, [](int64_t n) { return n < 0; }))
    fail("expected a vector of repeats, none of them negative");
  if (expected && *expected != total.constant())
    fail("output_size is not the size of the result");
  Tensor result = Tensor::empty(DType::Int64, {total.constant()});
  auto *next = result.as<int64_t>();
  for (int64_t i = 0; i < std::ssize(counts); ++i)
    next = std::fill_n(next, counts[i], i);
  return result;
}

void defineRepeats(OpRegistry &ops) {
  using Size = std::optional<int64_t>;
  ops.defineNative(
      "aten::repeat_interleave(Tensor repeats, *, int? output_size=None) -> Tensor",
      [](Expr repeats, const std::optional<Index> &size) -> Planned {
        if (!size || repeats.assumptions().less(*size, 0))
          return {};
        return Type::tensor(repeats.dtype(), {*size});
      },
      [](NativeCall &call, const Tensor &repeats, Size size) {
        call.update(converted(repeatedPositions(repeats, size), repeats.dtype));
      });
  ops.defineNative(
      "aten::repeat_interleave(Tensor self, Tensor repeats, int? dim=None, *, "
      "int? output_size=None) -> Tensor",
      [](NativeCall &call, const Tensor &self, const Tensor &repeats, Size dim, Size size) {
        Tensor source = dim ? self : flattened(self);
        size_t at = wrapDim(dim.value_or(0), source.rank());
        if (source.rank() == 0 || repeats.rank() > 1)
          fail("{} cannot repeat {}", describe(repeats), describe(self));
        Selection selection(source);
        selection.addIndices(at, repeatedPositions(broadcastTo(repeats, {source.sizes[at]}), size),
                             false);
        selection.read(call);
      });
}

Expr triangle(Expr self, const Index &diagonal, bool upper) {
  if (self.rank() < 2)
    fail("expected at least two dimensions, but got {}", self.describe());
  Builder &builder = *self.builder;
  Expr offsets = positions(builder, self.sizes(), self.rank() - 1) -
                 positions(builder, self.sizes(), self.rank() - 2);
  Expr edge = builder.index(diagonal);
  return where(upper ? offsets >= edge : offsets <= edge, self, 0);
}

} // namespace

void defineIndexingOps(OpRegistry &ops) {
  ops.define("aten::embedding(Tensor weight, Tensor indices, int padding_idx=-1, "
             "bool scale_grad_by_freq=False, bool sparse=False) -> Tensor",
             [](Expr weight, Expr indices) {
               if (weight.rank() != 2)
                 fail("expected a two-dimensional table, but got {}", weight.describe());
               return takeAlong(weight, {0}, {checkedPositions(indices, weight.size(0))}, 0);
             });
  ops.define("aten::index_select(Tensor self, int dim, Tensor index) -> Tensor",
             [](Expr self, int64_t dim, Expr indices) {
               Expr picks = flat(indices);
               if (indices.rank() > 1 ||
                   (self.rank() == 0 && !self.assumptions().equal(picks.size(0), 1)))
                 fail("{} cannot select from {}", indices.describe(), self.describe());
               size_t at = wrapDim(dim, self.rank());
               if (self.rank() == 0)
                 return gatherAlong(self, 0, reshape(picks, {}));
               return takeAlong(self, {at}, {checkedPositions(picks, self.size(at))}, at);
             });
  ops.defineNative("aten::index(Tensor self, Tensor?[] indices) -> Tensor", indexBy,
                   [](NativeCall &call, const Tensor &self,
                      const std::vector<std::optional<Tensor>> &subscripts) {
                     Selection(self, subscripts).read(call);
                   });
  ops.define(
      "aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
      gatherAlong);
  ops.define("aten::take(Tensor self, Tensor index) -> Tensor", [](Expr self, Expr indices) {
    return takeAlong(flat(self), {0}, {checkedPositions(indices, product(self.sizes()), true)}, 0);
  });
  ops.define("aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor",
             takeAlongDim);
  ops.defineNative("aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", planOneHot, oneHot);
  defineRepeats(ops);
  ops.define("aten::triu(Tensor self, int diagonal=0) -> Tensor",
             [](Expr self, const Index &diagonal) { return triangle(self, diagonal, true); });
  ops.define("aten::tril(Tensor self, int diagonal=0) -> Tensor",
             [](Expr self, const Index &diagonal) { return triangle(self, diagonal, false); });
}

} // namespace fusejit
