// Writes at positions that tensors give. In place, they cost only what they write.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>
#include <utility>

namespace fusejit {
namespace {

using Subscripts = std::vector<std::optional<Tensor>>;
using Name = const std::string &;
/// Combines values of the given sizes, or one value, into the chosen places of a target.
using Write = std::function<void(const Tensor &target, const Tensor &values, Combine)>;

Type likeSelf(Expr self) { return Type::tensor(self.dtype(), self.sizes()); }

/// The values in a form that writing to `target` cannot change.
Tensor sourceFor(const Tensor &target, const Tensor &values) {
  if (values.dtype != target.dtype)
    fail("the source and destination dtypes must match, but got {} for {}", describe(values),
         describe(target));
  if (!mayOverlap(values, target))
    return values;
  if (values.isContiguous() && target.isContiguous())
    fail("some elements of the input tensor and the written-to tensor refer to a single memory "
         "location");
  return copyOf(values);
}

Tensor atLeastVector(Tensor tensor) {
  if (tensor.rank() == 0)
    tensor.sizes = tensor.strides = {1};
  return tensor;
}

Combine combineNamed(Name name) {
  using enum Combine;
  static const std::map<std::string, Combine> known{
      {"none", Replace},  {"add", Add},           {"sum", Add}, {"mean", Add},
      {"mul", Multiply},  {"multiply", Multiply}, {"min", Min}, {"amin", Min},
      {"prod", Multiply}, {"amax", Max},          {"max", Max}};
  if (!known.contains(name))
    fail("the reduction '{}' is unknown", name);
  return known.at(name);
}

void reduceInto(const Tensor &target, const Tensor &values, Name reduction, bool includesSelf,
                const Write &write) {
  using enum ScalarOp;
  Combine combine = combineNamed(reduction);
  // A running total in 16 bits would stop growing at 256 or 2,048.
  if (isHalf(target.dtype) && (combine == Combine::Add || combine == Combine::Multiply)) {
    Tensor totals = converted(target, DType::Float32);
    reduceInto(totals, converted(values, DType::Float32), reduction, includesSelf, write);
    return copyElements(converted(totals, target.dtype), target);
  }
  auto number = [&](int64_t value) { return Tensor::scalar(Scalar::fromInt(value, target.dtype)); };
  if (!includesSelf) {
    ScalarOp op = std::array{Add, Add, Mul, Min, Max}.at(static_cast<size_t>(combine));
    write(target, Tensor::scalar(identityOf(op, target.dtype)), Combine::Replace);
  }
  write(target, values, combine);
  if (reduction != "mean")
    return;
  Tensor counts = Tensor::empty(target.dtype, target.sizes);
  fillElements(counts, Scalar::fromInt(1));
  if (!includesSelf)
    write(counts, number(0), Combine::Replace);
  write(counts, number(1), Combine::Add);
  combineElements(target, counts, Combine::Divide);
}

/// `source` is one value if it has rank 0, and otherwise at least as large as `index`.
void scatter(NativeCall &call, const Tensor &self, int64_t along, const Tensor &index,
             const Tensor &source, Name reduction, bool includesSelf, bool wraps) {
  Tensor whole = atLeastVector(call.update(self));
  Tensor given = sourceFor(whole, source);
  size_t dim = wrapDim(along, whole.rank());
  if (index.numel() == 0)
    return;
  Tensor indices = atLeastVector(index.dtype == DType::Int64 ? index : wideIndices(index));
  bool fits = indices.rank() == whole.rank() && (given.rank() == 0 || given.rank() == whole.rank());
  for (size_t i = 0; fits && i < indices.rank(); ++i)
    fits = (i == dim || indices.sizes[i] <= whole.sizes[i]) &&
           (given.rank() == 0 || indices.sizes[i] <= given.sizes[i]);
  if (!fits)
    fail("{} cannot scatter {} into {} along dimension {}", describe(index), describe(source),
         describe(self), along);
  reduceInto(whole, given, reduction, includesSelf,
             [&](const Tensor &target, const Tensor &some, Combine combine) {
               Tensor values = some.rank() == 0 ? broadcastTo(some, indices.sizes) : some;
               if (whole.rank() == 1)
                 return scatterElements(target, dim, indices, values, combine, wraps);
               // Writes that differ in another dimension never meet.
               size_t other = dim == 0 ? 1 : 0;
               int64_t count = indices.sizes[other];
               call.parallel(count, indices.numel() / count, [&](int64_t begin, int64_t end) {
                 auto share = [&](const Tensor &x) { return narrowed(x, other, begin, end); };
                 scatterElements(share(target), dim, share(indices), share(values), combine, wraps);
               });
             });
}

/// Writes whole slices along one dimension. `source` is one value if it `fills`.
void writeSlices(NativeCall &call, const Tensor &self, int64_t along, const Tensor &index,
                 const Tensor &source, Name reduction, bool includesSelf, bool fills = false) {
  if (index.rank() > 1)
    fail("expected a vector of indices, but got {}", describe(index));
  Tensor whole = atLeastVector(call.update(self));
  size_t dim = wrapDim(along, whole.rank());
  Dims expected = whole.sizes;
  expected[dim] = index.numel();
  if (!fills && atLeastVector(source).sizes != expected)
    fail("{} does not match {} indices into {}", describe(source), index.numel(), describe(self));
  reduceInto(whole, sourceFor(whole, source), reduction, includesSelf,
             [&](const Tensor &target, const Tensor &values, Combine combine) {
               Selection selection(target);
               selection.addIndices(dim, atLeastVector(index), /*wraps=*/fills);
               selection.write(call, values, combine);
             });
}

Tensor onlyInt64(const Tensor &index) {
  if (index.dtype != DType::Int64)
    fail("expected a vector of int64 indices, but got {}", describe(index));
  return index;
}

void put(NativeCall &call, const Tensor &self, const Subscripts &subscripts, const Tensor &values,
         Combine combine) {
  Tensor target = call.update(self);
  Selection(target, subscripts).write(call, sourceFor(target, values), combine);
}

/// One value through one mask is elementwise, and so it fuses.
Planned planPut(Expr self, const std::vector<MaybeExpr> &subscripts, Expr value, bool accumulates) {
  if (accumulates || subscripts.size() != 1 || !subscripts[0] || value.rank() != 0 ||
      value.dtype() != self.dtype())
    return likeSelf(self);
  Expr mask = *subscripts[0];
  bool fits = mask.dtype() == DType::Bool && mask.rank() <= self.rank();
  for (size_t dim = 0; fits && dim < mask.rank(); ++dim)
    fits = self.assumptions().equal(mask.size(dim), self.size(dim));
  if (!fits)
    return likeSelf(self);
  while (mask.rank() < self.rank())
    mask = unsqueeze(mask, mask.rank());
  return where(mask, value, self);
}

Type planMaskedScatter(Expr self, Expr mask) {
  std::array operands{self, mask};
  return Type::tensor(self.dtype(), broadcastTogether(operands));
}

void maskedScatter(NativeCall &call, const Tensor &self, const Tensor &mask, const Tensor &source) {
  auto sizes = call.inPlace ? self.sizes : broadcastSizes(self.sizes, mask.sizes);
  if (mask.dtype != DType::Bool || !sizes)
    fail("{} is no bool mask for {}", describe(mask), describe(self));
  Tensor target = call.update(call.inPlace ? self : broadcastTo(self, *sizes));
  Selection selection(target, {broadcastTo(mask, *sizes)});
  int64_t count = selection.sizes()[0];
  if (count > source.numel())
    fail("{} has too few elements for the {} that the mask picks", describe(source), count);
  selection.write(call, narrowed(flattened(sourceFor(target, source)), 0, 0, count),
                  Combine::Replace);
}

/// Indexes the elements in row-major order.
void putFlat(NativeCall &call, const Tensor &self, const Tensor &index, const Tensor &source,
             bool accumulates) {
  if (index.numel() != source.numel())
    fail("{} does not match the indices {}", describe(source), describe(index));
  Tensor target = call.update(self);
  Tensor flat = flattened(target);
  Selection(flat, {flattened(onlyInt64(index))})
      .write(call, flattened(sourceFor(target, source)),
             accumulates ? Combine::Add : Combine::Replace);
  if (flat.data != target.data)
    copyElements(Tensor::borrow(flat.data, flat.dtype, target.sizes), target);
}

/// The last dimension of `indices` holds the leading coordinates of a slice.
void scatterSlices(NativeCall &call, const Tensor &data, const Tensor &indices,
                   const Tensor &updates, Name reduction) {
  if (indices.rank() == 0)
    fail("expected indices with at least one dimension");
  size_t last = indices.rank() - 1;
  Tensor target = call.update(data);
  auto select = [&](const Tensor &into) {
    Selection selection(into);
    for (int64_t dim = 0; dim < indices.sizes[last]; ++dim) {
      Tensor coordinate = narrowed(indices, last, dim, dim + 1);
      coordinate.sizes = Dims(std::span(indices.sizes.begin(), last));
      coordinate.strides = Dims(std::span(indices.strides.begin(), last));
      selection.addIndices(dim, coordinate, /*wraps=*/true);
    }
    if (updates.sizes != selection.sizes())
      fail("{} does not match the indices {} into {}", describe(updates), describe(indices),
           describe(data));
    return selection;
  };
  reduceInto(target, sourceFor(target, updates), reduction, /*includesSelf=*/true,
             [&](const Tensor &into, const Tensor &values, Combine combine) {
               select(into).write(call, values, combine);
             });
}

using T = const Tensor &;

void defineElementScatters(OpRegistry &ops) {
  auto define = [&](std::string_view name, std::string_view rest, auto body) {
    ops.defineNative(
        fmt::format("aten::{}(Tensor self, int dim, Tensor index, {}) -> Tensor", name, rest),
        likeSelf, body);
  };
  auto reducing = [](NativeCall &call, T self, int64_t dim, T index, T source, Name reduction,
                     bool includesSelf) {
    if (source.rank() == 0 && index.numel() > 1)
      fail("the indices {} are more than the one value", describe(index));
    scatter(call, self, dim, index, source, reduction, includesSelf, /*wraps=*/false);
  };
  using Reduction = const std::optional<std::string> &;
  define("scatter", "Tensor src, *, str? reduce=None",
         [=](NativeCall &call, T self, int64_t dim, T index, T source, Reduction reduction) {
           reducing(call, self, dim, index, source, reduction.value_or("none"), true);
         });
  define("scatter", "Scalar value, *, str? reduce=None",
         [](NativeCall &call, T self, int64_t dim, T index, Scalar value, Reduction reduction) {
           scatter(call, self, dim, index, checkedScalar(value, self.dtype),
                   reduction.value_or("none"), true, /*wraps=*/false);
         });
  define("scatter_add", "Tensor src",
         [=](NativeCall &call, T self, int64_t dim, T index, T source) {
           reducing(call, self, dim, index, source, "add", true);
         });
  define("scatter_reduce", "Tensor src, str reduce, *, bool include_self=True", reducing);
  ops.defineNative("onnx::ScatterElements(Tensor data, Tensor indices, Tensor updates, *, "
                   "int axis=0, str reduction='none') -> Tensor",
                   likeSelf,
                   [](NativeCall &call, T data, T indices, T updates, int64_t axis, Name how) {
                     scatter(call, data, axis, indices, updates, how, true, /*wraps=*/true);
                   });

  define("index_copy", "Tensor source",
         [](NativeCall &call, T self, int64_t dim, T index, T source) {
           writeSlices(call, self, dim, onlyInt64(index), source, "none", true);
         });
  define("index_fill", "Scalar value",
         [](NativeCall &call, T self, int64_t dim, T index, Scalar value) {
           writeSlices(call, self, dim, onlyInt64(index), checkedScalar(value, self.dtype), "none",
                       true, /*fills=*/true);
         });
  define("index_add", "Tensor source, *, Scalar alpha=1",
         [](NativeCall &call, T self, int64_t dim, T index, Tensor source, Scalar alpha) {
           if (alpha.toFloat() != 1) {
             source = copyOf(source);
             combineElements(source, checkedScalar(alpha, source.dtype), Combine::Multiply);
           }
           writeSlices(call, self, dim, index, source, "add", true);
         });
  define("index_reduce", "Tensor source, str reduce, *, bool include_self=True",
         [](NativeCall &call, T self, int64_t dim, T index, T source, Name how, bool includesSelf) {
           writeSlices(call, self, dim, index, source, how, includesSelf);
         });
}

} // namespace

void defineScatterOps(OpRegistry &ops) {
  defineElementScatters(ops);
  for (const char *name : {"index_put", "_index_put_impl"})
    ops.defineNative(fmt::format("aten::{}(Tensor self, Tensor?[] indices, Tensor values, "
                                 "bool accumulate=False, bool unsafe=False) -> Tensor",
                                 name),
                     planPut,
                     [](NativeCall &call, T self, const Subscripts &indices, T values, bool adds) {
                       put(call, self, indices, values, adds ? Combine::Add : Combine::Replace);
                     });
  ops.defineNative("aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor",
                   planMaskedScatter, maskedScatter);
  ops.defineNative(
      "aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
      likeSelf, putFlat);
  ops.defineNative("onnx::ScatterND(Tensor data, Tensor indices, Tensor updates, *, "
                   "str reduction='none') -> Tensor",
                   likeSelf, scatterSlices);
}

} // namespace fusejit
