// Rearrangements that are composed of the basic ones.

#include "Families.h"

#include <algorithm>

namespace fusejit {
namespace {

using Ints = std::vector<int64_t>;
using Exprs = std::vector<Expr>;

Expr roll(Expr self, const Indices &shifts, const Ints &dims) {
  if (dims.empty() && shifts.size() == 1)
    return reshape(roll(reshape(self, {product(self.sizes())}), shifts, {0}), self.sizes());
  if (shifts.empty() || shifts.size() != dims.size())
    fail("{} shifts do not match {} dimensions", shifts.size(), dims.size());
  if (self.assumptions().equal(product(self.sizes()), 0))
    return self;
  for (size_t i = 0; i < dims.size(); ++i) {
    size_t dim = existingDim(self, dims[i]);
    Index size = self.size(dim);
    Index kept = mod(-shifts[i], size);
    self = withSizes(concat({slice(self, dim, kept, size - kept), slice(self, dim, 0, kept)}, dim),
                     self.sizes());
  }
  return self;
}

Expr rotate(Expr self, int64_t turns, const std::optional<Ints> &given) {
  std::vector<size_t> dims = wrapDims(given.value_or(Ints{0, 1}), self.rank());
  if (dims.size() != 2)
    fail("expected two dimensions of {} to rotate in", self.describe());
  for (int64_t turn = 0; turn < (turns & 3); ++turn) {
    Index size = self.size(dims[1]);
    self = transpose(slice(self, dims[1], size - 1, size, -1), dims[0], dims[1]);
  }
  return self;
}

Exprs broadcastAll(Exprs tensors) {
  Indices sizes = tensors.empty() ? Indices() : broadcastTogether(tensors);
  for (Expr &tensor : tensors)
    tensor = expand(tensor, sizes);
  return tensors;
}

Exprs meshgrid(Exprs axes, const std::string &indexing) {
  if (axes.empty() || (indexing != "ij" && indexing != "xy"))
    fail("expected at least one tensor, and the indexing 'ij' or 'xy'");
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].rank() > 1 || axes[i].dtype() != axes[0].dtype())
      fail("expected numbers or vectors of one dtype, but got {}", axes[i].describe());
    size_t dim = indexing == "xy" && i < 2 && axes.size() > 1 ? 1 - i : i;
    axes[i] = reshape(axes[i], withSize(Indices(axes.size(), 1), dim, product(axes[i].sizes())));
  }
  return broadcastAll(axes);
}

Expr atLeast(Expr x, size_t rank) {
  while (x.rank() < rank)
    x = unsqueeze(x, x.rank() == 2 ? 2 : 0);
  return x;
}

Exprs splitAt(Expr self, Indices cuts, int64_t dim) {
  size_t at = existingDim(self, dim);
  cuts.push_back(self.size(at));
  Exprs pieces;
  for (size_t i = 0; i < cuts.size(); ++i) {
    auto range = resolveSlice(self.assumptions(), self.size(at), i ? cuts[i - 1] : 0, cuts[i], 1);
    pieces.push_back(slice(self, at, range.start, range.length));
  }
  return pieces;
}

/// The first pieces take one more of what is left over.
Exprs splitEvenly(Expr self, int64_t count, int64_t dim) {
  if (count <= 0)
    fail("the number of sections must be positive, but it is {}", count);
  const Index &size = self.size(existingDim(self, dim));
  int64_t longer = self.assumptions().pin(mod(size, count));
  Indices cuts;
  for (int64_t i = 1; i < count; ++i)
    cuts.push_back(floorDiv(size, count) * i + std::min(i, longer));
  return splitAt(self, cuts, dim);
}

Expr join(Builder &builder, const Exprs &pieces, int64_t dim) {
  return applyOp(builder, "aten::cat", {tupleOf({pieces.begin(), pieces.end()}), dim})
      .get<TensorObject>()
      .read();
}

Expr blockDiagonal(Builder &builder, Exprs blocks) {
  Index width = 0;
  for (Expr &block : blocks) {
    if (block.rank() > 2)
      fail("expected at most two dimensions, but got {}", block.describe());
    block = atLeast(block, 2);
    width = width + block.size(1);
  }
  Index before = 0;
  for (Expr &block : blocks) {
    Index end = before + block.size(1);
    block = applyTensorOp("aten::constant_pad_nd", block, {tupleOf({before, width - end})});
    before = end;
  }
  return join(builder, blocks, 0);
}

void defineStacks(OpRegistry &ops) {
  ops.define("aten::block_diag(Tensor[] tensors) -> Tensor", blockDiagonal);
  ops.define("aten::column_stack(Tensor[] tensors) -> Tensor", [](Builder &builder, Exprs tensors) {
    for (Expr &tensor : tensors)
      tensor = tensor.rank() < 2 ? reshape(tensor, {product(tensor.sizes()), 1}) : tensor;
    return join(builder, tensors, 1);
  });
  ops.define("aten::cartesian_prod(Tensor[] tensors) -> Tensor(lone)",
             [](Builder &builder, const std::vector<Abstract> &operands) -> Abstract {
               Exprs grids =
                   meshgrid(FromAbstract<Exprs>::convert(tupleOf(operands), builder), "ij");
               if (grids.size() == 1)
                 return operands[0];
               for (Expr &grid : grids)
                 grid = reshape(grid, {product(grid.sizes())});
               return TensorObject(stack(grids, 1));
             });
  for (size_t rank : {1, 2, 3}) {
    ops.define(fmt::format("aten::atleast_{}d(Tensor(a) self) -> Tensor(a|self)", rank),
               [rank](Expr self) { return atLeast(self, rank); });
    ops.define(fmt::format("aten::atleast_{}d(Tensor[] tensors) -> Tensor(a)[]", rank),
               [rank](Exprs tensors) {
                 for (Expr &tensor : tensors)
                   tensor = atLeast(tensor, rank);
                 return tensors;
               });
    ops.define(fmt::format("aten::{}stack(Tensor[] tensors) -> Tensor", "hvd"[rank - 1]),
               [rank](Builder &builder, Exprs tensors) {
                 for (Expr &tensor : tensors)
                   tensor = atLeast(tensor, rank);
                 bool hasColumns = rank == 1 && !tensors.empty() && tensors[0].rank() > 1;
                 return join(builder, tensors, rank == 3 ? 2 : hasColumns);
               });
  }
}

} // namespace

void defineArrangementOps(OpRegistry &ops) {
  defineStacks(ops);
  ops.define("aten::roll(Tensor self, int[1] shifts, int[1] dims=[]) -> Tensor", roll);
  ops.define("aten::rot90(Tensor self, int k=1, int[]? dims=None) -> Tensor", rotate);
  for (int64_t dim : {0, 1})
    ops.define(fmt::format("aten::flip{}(Tensor self) -> Tensor", dim == 0 ? "ud" : "lr"),
               [dim](Expr self) {
                 existingDim(self, dim);
                 return applyTensorOp("aten::flip", self, {tupleOf({dim})});
               });
  ops.define("aten::ravel(Tensor(a) self) -> Tensor(a)",
             [](Expr self) { return reshape(self, {product(self.sizes())}); });
  ops.define("aten::sum_to_size(Tensor(a) self, int[] size) -> Tensor(self)",
             [](Expr self, const Indices &sizes) {
               // Fails unless the sizes broadcast to those of `self`.
               expand(expand(literal(self, 0), sizes), self.sizes());
               std::vector<Abstract> dims;
               for (size_t dim = 0, added = self.rank() - sizes.size(); dim < self.rank(); ++dim)
                 if (dim < added || !self.assumptions().equal(sizes[dim - added], self.size(dim)))
                   dims.emplace_back(Index(static_cast<int64_t>(dim)));
               return dims.empty() && !sizes.empty()
                          ? self
                          : reshape(applyTensorOp("aten::sum", self, {tupleOf(dims)}), sizes);
             });
  ops.define("aten::broadcast_tensors(Tensor[] tensors) -> Tensor(a)[]", broadcastAll);
  ops.define("aten::meshgrid(Tensor[] tensors, *, str indexing='ij') -> Tensor(a)[]", meshgrid);
  ops.define("aten::tensor_split(Tensor(a) self, int sections, int dim=0) -> Tensor(a)[]",
             splitEvenly);
  ops.define("aten::tensor_split(Tensor(a) self, int[] indices, int dim=0) -> Tensor(a)[]",
             splitAt);
  ops.define("aten::tensor_split(Tensor(a) self, Tensor tensor_indices_or_sections, int dim=0) "
             "-> Tensor(a)[]",
             [](Expr self, Expr given, int64_t dim) {
               Indices values = integersOf(given);
               return given.rank() == 0 ? splitEvenly(self, self.assumptions().pin(values[0]), dim)
                                        : splitAt(self, values, dim);
             });
}

} // namespace fusejit
