// Ops that order the elements of each row. NaN is larger than every number.

#include "Families.h"
#include "NativeLoops.h"

#include <algorithm>

namespace fusejit {
namespace {

using Keys = std::vector<Keyed>;

/// The types of values and their positions, with `count` along `dim`, or else without `dim`.
std::vector<Type> pickedTypes(Expr self, int64_t dim, const std::optional<Index> &count) {
  Indices sizes = self.sizes();
  if (size_t at = wrapDim(dim, self.rank()); count && !sizes.empty())
    sizes[at] = *count;
  else if (!sizes.empty())
    sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(at));
  return {Type::tensor(self.dtype(), sizes), Type::tensor(DType::Int64, sizes)};
}

std::vector<Type> onePerRow(Expr self, int64_t dim, bool keep) {
  return pickedTypes(self, dim, keep ? std::optional<Index>(1) : std::nullopt);
}

int64_t lengthAlong(const Tensor &self, int64_t dim) {
  size_t at = wrapDim(dim, self.rank());
  return self.rank() == 0 ? 1 : self.sizes[at];
}

/// Gives the values and positions of the `count` keys that `arrange` puts first in each row.
void pick(NativeCall &call, const Tensor &self, int64_t dim, bool descending, int64_t count,
          bool keep, const std::function<void(Keys &)> &arrange) {
  size_t at = wrapDim(dim, self.rank());
  Dims kept = self.sizes;
  Dims dropped;
  for (size_t i = 0; i < self.rank(); ++i)
    if (i == at)
      kept[i] = count;
    else
      dropped.append(kept[i]);
  auto rowsOfResult = [&](DType dtype) {
    return Rows(Tensor::borrow(call.result(dtype, keep ? kept : dropped).data, dtype, kept), at);
  };
  Rows values = rowsOfResult(self.dtype);
  Rows positions = rowsOfResult(DType::Int64);
  Rows rows(self, at);
  if (values.length == 0 || count == 0)
    return;
  call.parallel(rows.count, rows.length * 8, [&](int64_t begin, int64_t end) {
    Keys keys;
    for (int64_t row = begin; row < end; ++row) {
      Row from = rows[row];
      Row to = values[row];
      Row places = positions[row];
      readKeys(from, descending, keys);
      arrange(keys);
      withBitsOf(self.dtype, [&]<typename Bits>(Bits) {
        for (int64_t i = 0; i < to.length; ++i) {
          to.at<Bits>(i) = from.at<Bits>(keys[i].position);
          places.at<int64_t>(i) = keys[i].position;
        }
      });
    }
  });
}

void sort(NativeCall &call, const Tensor &self, int64_t dim, bool descending) {
  pick(call, self, dim, descending, lengthAlong(self, dim), /*keep=*/true, sortKeys);
}

std::vector<Type> sortedTypes(Expr self) {
  return {Type::tensor(self.dtype(), self.sizes()), Type::tensor(DType::Int64, self.sizes())};
}

std::vector<Type> topTypes(Expr self, const Index &count, int64_t dim) {
  Index length = self.rank() == 0 ? 1 : self.size(wrapDim(dim, self.rank()));
  if (self.assumptions().less(count, 0) || self.assumptions().less(length, count))
    fail("k is out of range for dimension {} of {}", dim, self.describe());
  return pickedTypes(self, dim, count);
}

/// Among equal values, `stable` prefers the first. Otherwise they fall as they do in PyTorch, whose
/// choice follows from these steps of the standard library.
void top(NativeCall &call, const Tensor &self, int64_t count, int64_t dim, bool largest,
         bool sorted, bool stable) {
  if (count < 0 || count > lengthAlong(self, dim))
    fail("k is out of range for dimension {} of {}", dim, describe(self));
  auto arrangeBy = [=](Keys &keys, auto less) {
    auto last = keys.begin() + count - 1;
    if (count * 64 <= std::ssize(keys))
      return std::partial_sort(keys.begin(), last + 1, keys.end(), less);
    std::nth_element(keys.begin(), last, keys.end(), less);
    if (sorted)
      std::sort(keys.begin(), last, less);
  };
  pick(call, self, dim, largest, self.rank() == 0 ? 1 : count, /*keep=*/true, [&](Keys &keys) {
    if (count > 0 && stable)
      arrangeBy(keys, std::less());
    else if (count > 0)
      arrangeBy(keys, [](const Keyed &a, const Keyed &b) { return a.key < b.key; });
  });
}

/// `choose` gives one key of a row, which is not empty.
void pickOne(NativeCall &call, const Tensor &self, int64_t dim, bool keep,
             const std::function<Keyed(Keys &)> &choose) {
  if (lengthAlong(self, dim) == 0)
    fail("dimension {} of {} is empty", dim, describe(self));
  pick(call, self, dim, /*descending=*/false, 1, keep, [&](Keys &keys) { keys[0] = choose(keys); });
}

Keyed keyOfRank(Keys &keys, int64_t rank) {
  std::nth_element(keys.begin(), keys.begin() + rank, keys.end(), std::less());
  return keys[rank];
}

void median(NativeCall &call, const Tensor &self, int64_t dim, bool keep, bool skipsNan) {
  auto isNan = [nan = nanKey(self.dtype)](const Keyed &item) { return item.key == nan; };
  pickOne(call, self, dim, keep, [&](Keys &keys) {
    int64_t numbers = std::ssize(keys) - std::ranges::count_if(keys, isNan);
    if (numbers < std::ssize(keys) && !skipsNan)
      return *std::ranges::find_if(keys, isNan);
    return keyOfRank(keys, ((numbers > 0 ? numbers : std::ssize(keys)) - 1) / 2);
  });
}

/// The last occurrence of the smallest among the most frequent values.
Keyed mostFrequent(Keys &keys) {
  sortKeys(keys);
  size_t best = 0;
  for (size_t start = 0, end = 0, longest = 0; start < keys.size(); start = end) {
    while (end < keys.size() && keys[end].key == keys[start].key)
      ++end;
    if (end - start > longest) {
      longest = end - start;
      best = end - 1;
    }
  }
  return keys[best];
}

void defineSorts(OpRegistry &ops) {
  constexpr std::string_view order = "int dim=-1, bool descending=False";
  ops.defineNative(fmt::format("aten::sort(Tensor self, {}) -> (Tensor, Tensor)", order),
                   sortedTypes, sort);
  auto sorted = [](Expr self, int64_t dim, bool descending) {
    return applyOp(*self.builder, "aten::sort", {self, Index(dim), descending});
  };
  ops.define(fmt::format("aten::sort(Tensor self, *, bool? stable, {}) -> (Tensor, Tensor)", order),
             [=](Expr self, const Abstract &, int64_t dim, bool descending) {
               return sorted(self, dim, descending);
             });
  ops.define(fmt::format("aten::argsort(Tensor self, {}) -> Tensor", order),
             [=](Expr self, int64_t dim, bool descending) {
               return sorted(self, dim, descending).items()[1];
             });
  ops.define(fmt::format("aten::argsort(Tensor self, *, bool stable, {}) -> Tensor", order),
             [=](Expr self, bool, int64_t dim, bool descending) {
               return sorted(self, dim, descending).items()[1];
             });
  ops.define("aten::msort(Tensor self) -> Tensor",
             [=](Expr self) { return sorted(self, 0, false).items()[0]; });
  ops.defineNative(
      "aten::topk(Tensor self, int k, int dim=-1, bool largest=True, "
      "bool sorted=True) -> (Tensor, Tensor)",
      topTypes,
      [](NativeCall &call, const Tensor &self, int64_t count, int64_t dim, bool largest,
         bool inOrder) { top(call, self, count, dim, largest, inOrder, /*stable=*/false); });
  ops.defineNative(
      "onnx::TopK(Tensor X, Tensor K, *, int axis=-1, int largest=1, int sorted=1) -> (Tensor, "
      "Tensor)",
      [](Expr x, Expr count, int64_t axis) {
        return topTypes(x, integersOf(expand(count, {1}))[0], axis);
      },
      [](NativeCall &call, const Tensor &x, int64_t count, int64_t axis, bool largest) {
        top(call, x, count, axis, largest, /*sorted=*/true, /*stable=*/true);
      });
}

void defineRanks(OpRegistry &ops) {
  ops.defineNative(
      "aten::kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False) -> (Tensor, Tensor)",
      [](Expr self, const Index &, int64_t dim, bool keep) { return onePerRow(self, dim, keep); },
      [](NativeCall &call, const Tensor &self, int64_t k, int64_t dim, bool keep) {
        if (k < 1 || k > lengthAlong(self, dim))
          fail("k is out of range for dimension {} of {}", dim, describe(self));
        pickOne(call, self, dim, keep, [k](Keys &keys) { return keyOfRank(keys, k - 1); });
      });
  ops.defineNative("aten::mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor, Tensor)",
                   onePerRow, [](NativeCall &call, const Tensor &self, int64_t dim, bool keep) {
                     pickOne(call, self, dim, keep, mostFrequent);
                   });
  for (bool skipsNan : {false, true}) {
    const char *name = skipsNan ? "aten::nanmedian" : "aten::median";
    ops.defineNative(
        fmt::format("{}(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)", name),
        onePerRow, [skipsNan](NativeCall &call, const Tensor &self, int64_t dim, bool keep) {
          median(call, self, dim, keep, skipsNan);
        });
    ops.define(fmt::format("{}(Tensor self) -> Tensor", name), [name](Expr self) -> Abstract {
      Index count = product(self.sizes());
      if (self.assumptions().equal(count, 0))
        return literal(self, std::numeric_limits<double>::quiet_NaN());
      return applyOp(*self.builder, name, {reshape(self, {count}), Index(0)}).items()[0];
    });
  }
}

} // namespace

void defineSortOps(OpRegistry &ops) {
  defineSorts(ops);
  defineRanks(ops);
}

} // namespace fusejit
