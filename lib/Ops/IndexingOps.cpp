// Ops that pick elements by position or by the values of other tensors.

#include "Families.h"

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
    if (std::ranges::count(indexed, dim) == 0) {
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

Expr indexBy(Expr self, const std::vector<std::optional<Expr>> &subscripts) {
  if (subscripts.size() > self.rank())
    fail("{} indices are too many for {}", subscripts.size(), self.describe());
  std::vector<size_t> indexed;
  std::vector<Expr> indices;
  for (size_t dim = 0; dim < subscripts.size(); ++dim) {
    if (!subscripts[dim])
      continue;
    if (isMaskType(subscripts[dim]->dtype()))
      fail("indexing with a mask is not supported");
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

/// Stands for a write that the runtime does natively, at the cost of what it writes.
Abstract writeAtRunTime() { throw NeedsRuntime{NeedsRuntime::Reason::WritesElements}; }

/// One value through one mask is elementwise, and so it fuses.
Abstract put(Expr self, const std::vector<MaybeExpr> &subscripts, Expr value, bool accumulates) {
  if (accumulates || subscripts.size() != 1 || !subscripts[0] || value.rank() != 0 ||
      value.dtype() != self.dtype())
    return writeAtRunTime();
  Expr mask = *subscripts[0];
  bool fits = mask.dtype() == DType::Bool && mask.rank() <= self.rank();
  for (size_t dim = 0; fits && dim < mask.rank(); ++dim)
    fits = self.assumptions().equal(mask.size(dim), self.size(dim));
  if (!fits)
    return writeAtRunTime();
  while (mask.rank() < self.rank())
    mask = unsqueeze(mask, mask.rank());
  return where(mask, value, self);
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
               if (indices.rank() > 1 || self.rank() == 0)
                 fail("{} cannot select from {}", indices.describe(), self.describe());
               size_t at = wrapDim(dim, self.rank());
               Expr picks = reshape(indices, {product(indices.sizes())});
               return takeAlong(self, {at}, {checkedPositions(picks, self.size(at))}, at);
             });
  ops.define("aten::index(Tensor self, Tensor?[] indices) -> Tensor", indexBy);
  ops.define(
      "aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
      gatherAlong);
  ops.define("aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool "
             "accumulate=False) -> Tensor",
             put);
  for (auto [name, rest] : {std::pair("copy", "Tensor source"), std::pair("fill", "Scalar value"),
                            std::pair("add", "Tensor source, *, Scalar alpha=1")})
    ops.define(
        fmt::format("aten::index_{}(Tensor self, int dim, Tensor index, {}) -> Tensor", name, rest),
        writeAtRunTime);
  ops.define("aten::triu(Tensor self, int diagonal=0) -> Tensor",
             [](Expr self, const Index &diagonal) { return triangle(self, diagonal, true); });
  ops.define("aten::tril(Tensor self, int diagonal=0) -> Tensor",
             [](Expr self, const Index &diagonal) { return triangle(self, diagonal, false); });
}

} // namespace fusejit
