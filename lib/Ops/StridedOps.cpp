// Ops that see a tensor's strides, the less regular views, and functional writes through views.

#include "Aliasing.h"
#include "Families.h"
#include "fusejit/Ops/Strides.h"

#include <algorithm>

namespace fusejit {
namespace {

using MaybeIndex = std::optional<Index>;

const TensorObject &objectOf(const Abstract &tensor) {
  if (!tensor.is<TensorObject>())
    fail("expected a tensor, but got {}", tensor.describe());
  return tensor.get<TensorObject>();
}

/// The memory that a tensor lies in, as a vector.
Expr storageOf(const TensorObject &self) {
  TensorObject whole = self.whole();
  Expr contents = whole.read();
  Assumptions &assumptions = contents.assumptions();
  const Indices &strides = whole.layout().strides;
  std::vector<size_t> order = allDims(contents);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t dim) { return assumptions.hint(strides[dim]); });
  if (!whole.isDense(order) && !assumptions.equal(product(contents.sizes()), 0))
    fail("the memory of {} has gaps or repeats, so its layout cannot be reinterpreted",
         contents.describe());
  return reshape(permute(contents, order), {product(contents.sizes())});
}

Index offsetIn(const TensorObject &self, const MaybeIndex &given) {
  if (given && self.memory().origin != TensorObject::Origin::Computed)
    fail("a storage offset needs a tensor that the same plan computes, since the start of any "
         "other's storage is unknown; leave it out, or clone the tensor");
  return given.value_or(self.layout().offset);
}

Expr stridedView(Expr storage, const Indices &sizes, const Indices &strides, const Index &offset) {
  Assumptions &assumptions = storage.assumptions();
  bool fits = sizes.size() == strides.size() && assumptions.lessEqual(0, offset);
  Index last = offset;
  for (size_t dim = 0; fits && dim < sizes.size(); ++dim) {
    fits = assumptions.lessEqual(0, sizes[dim]) && assumptions.lessEqual(0, strides[dim]);
    last = last + (sizes[dim] - 1) * strides[dim];
  }
  if (!fits || !(assumptions.equal(product(sizes), 0) || assumptions.less(last, storage.size(0))))
    fail("the sizes and strides are out of bounds for a storage of {}", storage.describe());
  return view(storage, sizes, {offset + linearize(coordinatesOf(sizes), strides)});
}

Expr asStrided(const Abstract &tensor, const Indices &sizes, const Indices &strides,
               const MaybeIndex &offset) {
  const TensorObject &self = objectOf(tensor);
  return stridedView(storageOf(self), sizes, strides, offsetIn(self, offset));
}

Expr asStridedScatter(const Abstract &tensor, Expr source, const Indices &sizes,
                      const Indices &strides, const MaybeIndex &offset) {
  const TensorObject &self = objectOf(tensor);
  Expr storage = storageOf(self);
  Expr places = stridedView(positions(*storage.builder, storage.sizes(), 0), sizes, strides,
                            offsetIn(self, offset));
  Expr written =
      applyTensorOp("aten::index_put", storage, {tupleOf({places}), cast(source, storage.dtype())});
  return stridedView(written, self.sizes(), self.layout().strides, self.layout().offset);
}

/// New elements are zeros.
Expr resize(const Abstract &tensor, const Indices &sizes) {
  const TensorObject &self = objectOf(tensor);
  if (sizes == self.sizes())
    return self.read();
  Expr storage = storageOf(self);
  Index lacking = self.layout().offset + product(sizes) - storage.size(0);
  if (storage.assumptions().less(0, lacking))
    storage = concat({storage, expand(literal(storage, 0), {lacking})}, 0);
  return stridedView(storage, sizes, contiguousStrides(sizes), self.layout().offset);
}

/// The result is a copy, which only a write could tell from a view.
Expr reinterpret(Expr self, DType dtype) {
  if (dtype == self.dtype())
    return self;
  if (byteSize(dtype) != byteSize(self.dtype()) || std::min(dtype, self.dtype()) == DType::Bool ||
      self.builder->guardsSharing)
    fail("{} can be viewed only as numbers of the same size, in a model that writes to no tensor",
         self.describe());
  return self.builder->create(kindOf(ScalarOp::Bitcast), {&self, 1}, dtype, self.sizes());
}

struct Diagonal {
  Diagonal(size_t rank, const Index &offset, int64_t dim1, int64_t dim2, Assumptions &assumptions)
      : rows(wrapDim(dim1, rank)), columns(wrapDim(dim2, rank)),
        firstRow(assumptions.less(offset, 0) ? -offset : 0), firstColumn(firstRow + offset) {
    if (rows == columns)
      fail("a diagonal needs two different dimensions");
  }

  /// The diagonal becomes the last dimension.
  Expr of(Expr x) const {
    Assumptions &assumptions = x.assumptions();
    Index down = x.size(rows) - firstRow;
    Index across = x.size(columns) - firstColumn;
    Index length = assumptions.lessEqual(down, across) ? down : across;
    Indices sizes = others(x.sizes());
    sizes.push_back(assumptions.less(length, 0) ? 0 : length);
    Indices indexMap = coordinatesOf(sizes);
    Index along = indexMap.back();
    indexMap.pop_back();
    return view(x, sizes, with(indexMap, firstRow + along, firstColumn + along));
  }

  Expr replaced(Expr x, Expr values) const {
    Index length = values.sizes().back();
    if (x.assumptions().equal(length, 0))
      return x;
    Indices at = coordinatesOf(x.sizes());
    Indices indexMap = others(at);
    indexMap.push_back(min(max(at[rows] - firstRow, 0), length - 1));
    Expr off = x.builder->index(at[columns] - at[rows] + firstRow - firstColumn, x.sizes());
    return where(equal(off, 0), view(cast(values, x.dtype()), x.sizes(), indexMap), x);
  }

  Indices others(Indices all) const {
    for (size_t dim : {std::max(rows, columns), std::min(rows, columns)})
      all.erase(all.begin() + static_cast<ptrdiff_t>(dim));
    return all;
  }

  Indices with(Indices rest, const Index &row, const Index &column) const {
    for (size_t dim : {std::min(rows, columns), std::max(rows, columns)})
      rest.insert(rest.begin() + static_cast<ptrdiff_t>(dim), dim == rows ? row : column);
    return rest;
  }

  size_t rows, columns;
  Index firstRow, firstColumn;
};

Expr embedDiagonal(Expr self, const Index &offset, int64_t dim1, int64_t dim2) {
  existingDim(self, 0);
  Diagonal diagonal(self.rank() + 1, offset, dim1, dim2, self.assumptions());
  Index side = self.sizes().back() + diagonal.firstRow + diagonal.firstColumn;
  Indices sizes = diagonal.with({self.sizes().begin(), self.sizes().end() - 1}, side, side);
  return diagonal.replaced(expand(literal(self, 0), sizes), self);
}

/// The values for a view, which must have its sizes.
Expr fitted(Expr values, Expr viewed) {
  bool fits = values.rank() == viewed.rank();
  for (size_t dim = 0; fits && dim < values.rank(); ++dim)
    fits = values.assumptions().equal(values.size(dim), viewed.size(dim));
  if (!fits)
    fail("{} cannot replace {}", values.describe(), viewed.describe());
  return withSizes(cast(values, viewed.dtype()), viewed.sizes());
}

Expr unfold(Expr self, int64_t dim, const Index &size, const Index &step) {
  Assumptions &assumptions = self.assumptions();
  size_t at = wrapDim(dim, self.rank());
  Index length = self.rank() == 0 ? 1 : self.size(at);
  if (assumptions.less(size, 0) || assumptions.less(length, size) || assumptions.less(step, 1))
    fail("dimension {} of {} has no windows of that size and step", dim, self.describe());
  if (self.rank() == 0)
    return expand(self, {size});
  Indices sizes = withSize(self.sizes(), at, floorDiv(length - size, step) + 1);
  sizes.push_back(size);
  Indices indexMap = coordinatesOf(sizes);
  indexMap[at] = indexMap[at] * step + indexMap.back();
  indexMap.pop_back();
  return view(self, sizes, indexMap);
}

/// In a contiguous tensor, PyTorch steps over a size of 0 as over 1.
Indices reportedStrides(Builder &builder, const Abstract &self) {
  Indices sizes = objectOf(self).sizes();
  Indices strides = objectOf(self).layout().strides;
  if (strides != contiguousStrides(sizes))
    return strides;
  std::ranges::replace_if(
      sizes, [&](const Index &size) { return builder.assumptions.equal(size, 0); }, Index(1));
  return contiguousStrides(sizes);
}

void defineQueries(OpRegistry &ops) {
  using T = const Abstract &;
  ops.define("aten::stride(Tensor(strided) self) -> int[]", reportedStrides);
  ops.define("aten::stride.int(Tensor(strided) self, int dim) -> int",
             [](Builder &builder, T self, int64_t dim) {
               return reportedStrides(builder, self)[existingDim(objectOf(self).read(), dim)];
             });
  ops.define("aten::storage_offset(Tensor(strided) self) -> int",
             [](T self) { return objectOf(self).layout().offset; });
  ops.define("aten::is_contiguous(Tensor(strided) self, MemoryFormat memory_format=0) -> bool",
             [](Builder &builder, T tensor, int64_t format) {
               const TensorObject &self = objectOf(tensor);
               auto order = orderOfFormat(format, self.sizes().size());
               return order &&
                      (self.isDense(*order) ||
                       (format == 0 && builder.assumptions.equal(product(self.sizes()), 0)));
             });
}

} // namespace

void defineStridedOps(OpRegistry &ops) {
  defineQueries(ops);
  constexpr std::string_view layout = "int[] size, int[] stride, int? storage_offset=None";
  ops.define(fmt::format("aten::as_strided(Tensor(strided) self, {}) -> Tensor(a)", layout),
             asStrided);
  ops.define(fmt::format("aten::as_strided_scatter(Tensor(strided) self, Tensor src, {}) -> Tensor",
                         layout),
             asStridedScatter);
  ops.define("aten::resize(Tensor(strided) self, int[] size, *, MemoryFormat? memory_format=None) "
             "-> Tensor(a)",
             [](const Abstract &self, const Indices &sizes, std::optional<int64_t> format) {
               if (format.value_or(0) != 0)
                 fail("only the contiguous format is supported");
               return resize(self, sizes);
             });
  ops.define("aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", reinterpret);
  ops.define("aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)",
             unfold);
  ops.define("aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
             [](Expr self, const Index &offset, int64_t dim1, int64_t dim2) {
               return Diagonal(self.rank(), offset, dim1, dim2, self.assumptions()).of(self);
             });
  ops.define("aten::diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, "
             "int dim2=1) -> Tensor",
             [](Expr self, Expr source, const Index &offset, int64_t dim1, int64_t dim2) {
               Diagonal diagonal(self.rank(), offset, dim1, dim2, self.assumptions());
               return diagonal.replaced(self, fitted(source, diagonal.of(self)));
             });
  ops.define("aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor",
             embedDiagonal);
  ops.define("aten::diag(Tensor self, int diagonal=0) -> Tensor", [](Expr self, const Index &by) {
    if (self.rank() != 1 && self.rank() != 2)
      fail("expected a vector or a matrix, but got {}", self.describe());
    return self.rank() == 1 ? embedDiagonal(self, by, 0, 1)
                            : Diagonal(2, by, 0, 1, self.assumptions()).of(self);
  });
  ops.define("aten::fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False) -> Tensor",
             [](Expr self, Expr value, bool wraps) {
               if (self.rank() != 2 || wraps)
                 fail("only the one diagonal of a matrix is supported");
               Diagonal diagonal(2, 0, 0, 1, self.assumptions());
               return diagonal.replaced(
                   self, expand(checkedCast(value, self.dtype()), diagonal.of(self).sizes()));
             });
  for (auto [name, rest] :
       {std::pair("slice", "int dim=0, int? start=None, int? end=None, int step=1"),
        std::pair("select", "int dim, int index")})
    ops.define(fmt::format("aten::{}_scatter(Tensor self, Tensor src, {}) -> Tensor", name, rest),
               [kind = fmt::format("aten::{}", name)](Expr self, Expr source,
                                                      std::span<const Abstract> which) {
                 Expr viewed = applyTensorOp(kind, self, {which.begin(), which.end()});
                 return replaceViewed(self, viewed, fitted(source, viewed));
               });
}

} // namespace fusejit
