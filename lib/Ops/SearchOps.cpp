// Ops that look for values: which are not zero, which are distinct, and where they belong.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fusejit {
namespace {

using Ints = std::vector<int64_t>;

Tensor borrowed(Ints &values) {
  return Tensor::borrow(values.data(), DType::Int64, {std::ssize(values)});
}

/// Writes the coordinates of rising row-major positions, with `step` between those of one.
void unravel(const Tensor &positions, const Dims &sizes, std::span<int64_t *const> columns,
             int64_t step) {
  if (sizes.empty())
    return;
  size_t last = sizes.size() - 1;
  Dims row = Dims::zeros(sizes.size());
  for (int64_t i = 0, start = 0, count = positions.numel(); i < count; ++i) {
    int64_t position = positions.as<int64_t>()[i];
    if (position - start >= sizes[last]) {
      int64_t rest = position / sizes[last];
      start = rest * sizes[last];
      for (size_t dim = last; dim-- > 0; rest /= sizes[dim])
        row[dim] = rest % sizes[dim];
    }
    row[last] = position - start;
    for (size_t dim = 0; dim <= last; ++dim)
      columns[dim][i * step] = row[dim];
  }
}

/// With a `limit`, the result has that many rows, and `fill` in those that are left over.
void nonzero(NativeCall &call, const Tensor &self, std::optional<int64_t> limit, int64_t fill) {
  Tensor positions = nonzeroPositions(self);
  auto rank = static_cast<int64_t>(self.rank());
  Tensor result = call.result(DType::Int64, {limit.value_or(positions.numel()), rank});
  if (limit) {
    fillElements(result, Scalar::fromInt(fill));
    positions.sizes[0] = std::min(positions.sizes[0], *limit);
  }
  std::vector<int64_t *> columns(rank);
  std::ranges::iota(columns, result.as<int64_t>());
  unravel(positions, self.sizes, columns, rank);
}

void nonzeroByDimension(NativeCall &call, const Tensor &self) {
  Tensor positions = nonzeroPositions(self);
  Dims sizes = self.rank() == 0 ? Dims{1} : self.sizes;
  std::vector<int64_t *> columns(sizes.size());
  for (int64_t *&column : columns)
    column = call.result(DType::Int64, positions.sizes).as<int64_t>();
  unravel(positions, sizes, columns, 1);
}

void maskedSelect(NativeCall &call, const Tensor &self, const Tensor &mask) {
  auto sizes = broadcastSizes(self.sizes, mask.sizes);
  if (mask.dtype != DType::Bool || !sizes)
    fail("{} is no bool mask for {}", describe(mask), describe(self));
  Selection(broadcastTo(self, *sizes), {broadcastTo(mask, *sizes)}).read(call);
}

/// The equal elements of a tensor, or its equal slices along one dimension. NaN equals nothing.
struct Groups {
  enum class Order : uint8_t { Sorted, FirstSeen, Consecutive };

  Groups(const Tensor &self, std::optional<int64_t> along, Order order)
      : source(along ? self : flattened(self)), dim(wrapDim(along.value_or(0), source.rank())) {
    if (source.rank() == 0)
      fail("a zero-dimensional tensor has no dimension {}", *along);
    Tensor slices = source;
    for (Dims *dims : {&slices.sizes, &slices.strides})
      std::rotate(dims->begin(), dims->begin() + dim, dims->begin() + dim + 1);
    int64_t count = slices.sizes[0];
    int64_t width = count > 0 ? slices.numel() / count : 1;
    std::vector<Keyed> keys;
    readKeys(Rows(flattened(slices), 0)[0], /*descending=*/false, keys);
    auto keysOf = [&](int64_t item) { return std::span(keys).subspan(item * width, width); };
    std::vector<Keyed> items(width == 1 ? 0 : count);
    if (width == 1)
      items.swap(keys);
    for (int64_t i = 0; width != 1 && i < count; ++i)
      items[i].position = i;
    // A stable sort by each column, from the last, orders the slices like words.
    for (int64_t column = order == Order::Consecutive ? 0 : width; column-- > 0;) {
      for (int64_t i = 0; width != 1 && i < count; ++i)
        items[i].key = keys[items[i].position * width + column].key;
      sortKeys(items);
    }
    auto same = [nan = nanKey(self.dtype)](const Keyed &a, const Keyed &b) {
      return a.key == b.key && a.key != nan;
    };
    const Keyed *previous = nullptr;
    auto continuesGroup = [&](const Keyed &item) {
      return width == 1 ? same(item, *previous)
                        : std::ranges::equal(keysOf(item.position), keysOf(firsts.back()), same);
    };
    inverse.resize(count);
    for (const Keyed &item : items) {
      if (!previous || !continuesGroup(item)) {
        firsts.push_back(item.position);
        counts.push_back(0);
      }
      inverse[item.position] = std::ssize(firsts) - 1;
      ++counts.back();
      previous = &item;
    }
    if (order == Order::FirstSeen)
      orderByFirsts();
  }

  void giveValues(NativeCall &call) {
    Selection selection(source);
    selection.addIndices(dim, borrowed(firsts), /*wraps=*/false);
    selection.read(call);
  }

  void orderByFirsts() {
    Ints seen = firsts;
    std::ranges::sort(seen);
    Ints renumbered(seen.size());
    Ints reordered(seen.size());
    for (size_t group = 0; group < seen.size(); ++group) {
      renumbered[inverse[seen[group]]] = static_cast<int64_t>(group);
      reordered[group] = counts[inverse[seen[group]]];
    }
    for (int64_t &group : inverse)
      group = renumbered[group];
    firsts = std::move(seen);
    counts = std::move(reordered);
  }

  Tensor source;
  size_t dim;
  /// For each group, its first item and its size. For each item, its group.
  Ints firsts, counts, inverse;
};

void give(NativeCall &call, const Ints &values, const std::optional<Dims> &sizes = std::nullopt) {
  Tensor result = call.result(DType::Int64, sizes.value_or(Dims{std::ssize(values)}));
  std::ranges::copy(values, result.as<int64_t>());
}

/// What is not asked for is empty, unless there is a dimension.
void unique(NativeCall &call, const Tensor &self, std::optional<int64_t> dim, Groups::Order order,
            bool inverse, std::optional<bool> counts) {
  Groups groups(self, dim, order);
  groups.giveValues(call);
  give(call, inverse || dim ? groups.inverse : Ints(),
       inverse && !dim ? std::optional(self.sizes) : std::nullopt);
  if (counts)
    give(call, *counts || dim ? groups.counts : Ints());
}

void defineUnique(OpRegistry &ops) {
  using enum Groups::Order;
  using T = const Tensor &;
  using Dim = std::optional<int64_t>;
  constexpr std::string_view wanted = "bool return_inverse=False, bool return_counts=False";
  constexpr std::string_view three = "(Tensor, Tensor, Tensor)";
  ops.defineNative("aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) "
                   "-> (Tensor, Tensor)",
                   [](NativeCall &call, T self, bool, bool inverse) {
                     unique(call, self, {}, Sorted, inverse, {});
                   });
  ops.defineNative(
      fmt::format("aten::_unique2(Tensor self, bool sorted=True, {}) -> {}", wanted, three),
      [](NativeCall &call, T self, bool, bool inverse, bool counts) {
        unique(call, self, {}, Sorted, inverse, counts);
      });
  ops.defineNative(
      fmt::format("aten::unique_dim(Tensor self, int dim, bool sorted=True, {}) -> {}", wanted,
                  three),
      [](NativeCall &call, T self, int64_t dim) { unique(call, self, dim, Sorted, true, true); });
  ops.defineNative(
      fmt::format("aten::unique_consecutive(Tensor self, {}, int? dim=None) -> {}", wanted, three),
      [](NativeCall &call, T self, bool inverse, bool counts, Dim dim) {
        if (dim == 0 && self.rank() == 1)
          dim.reset();
        unique(call, self, dim, Consecutive, inverse, counts);
      });
  ops.defineNative(
      "onnx::Unique(Tensor X, *, int? axis=None, int sorted=1) -> (Tensor, Tensor, Tensor, Tensor)",
      [](NativeCall &call, T x, Dim axis, bool sorted) {
        Groups groups(x, axis, sorted ? Sorted : FirstSeen);
        groups.giveValues(call);
        for (const Ints *values : {&groups.firsts, &groups.inverse, &groups.counts})
          give(call, *values);
      });
}

/// A binary search, unrolled for lengths below the next power of two. NaN belongs at the end.
Expr searchSorted(Expr sequence, Expr values, bool right) {
  Assumptions &assumptions = values.assumptions();
  bool fits = sequence.rank() == 1 || (sequence.rank() > 1 && values.rank() == sequence.rank());
  for (size_t dim = 0; fits && dim + 1 < sequence.rank(); ++dim)
    fits = assumptions.equal(sequence.size(dim), values.size(dim));
  if (!fits)
    fail("cannot search {} for {}", sequence.describe(), values.describe());
  DType dtype = resultType(pair(sequence, values));
  sequence = operandAs(sequence, dtype);
  values = operandAs(values, dtype);
  Builder &builder = *values.builder;
  Index length = sequence.sizes().back();
  Expr low = builder.index(0, values.sizes());
  Expr high = builder.index(length, values.sizes());
  Indices indexMap = coordinatesOf(values.sizes());
  indexMap.resize(sequence.rank());
  indexMap.back() = gatheredIndex(0);
  for (int64_t covered = 0; assumptions.less(covered, length); covered = covered * 2 + 1) {
    Expr middle = map(ScalarOp::ShiftRight, {low + high, literal(low, 1)});
    Expr probe =
        gather(sequence, values.sizes(), indexMap, {minimum(middle, builder.index(length - 1))});
    Expr below = right ? probe > values : probe >= values;
    low = where(below, low, minimum(middle + 1, high));
    high = where(below, middle, high);
  }
  return low;
}

Expr isIn(Expr elements, Expr tests, bool /*assumeUnique*/, bool invert) {
  constexpr int64_t mostCompared = 64;
  DType dtype = resultType(pair(elements, tests));
  Index count = product(tests.sizes());
  Expr x = operandAs(elements, dtype);
  Expr candidates = reshape(operandAs(tests, dtype), {count});
  Expr found = x;
  if (x.assumptions().lessEqual(count, mostCompared)) {
    found = squeeze(reduce(ScalarOp::Or, equal(unsqueeze(x, x.rank()), candidates), {x.rank()}),
                    {x.rank()});
  } else {
    // NaN would mislead the search. It becomes the largest number there, but not in the comparison.
    Expr sorted = applyTensorOp("aten::msort", candidates);
    Expr guide = isFloat(dtype) ? where(isNan(sorted), infinity, sorted) : sorted;
    Expr place = minimum(searchSorted(guide, x, /*right=*/false), x.builder->index(count - 1));
    found = equal(gather(sorted, x.sizes(), {gatheredIndex(0)}, {place}), x);
  }
  return invert ? ~found : found;
}

void defineLookups(OpRegistry &ops) {
  auto asked = [](Expr places, bool narrow) {
    return cast(places, narrow ? DType::Int32 : DType::Int64);
  };
  ops.define("aten::bucketize(Tensor self, Tensor boundaries, *, bool out_int32=False, "
             "bool right=False) -> Tensor",
             [=](Expr self, Expr boundaries, bool narrow, bool right) {
               if (boundaries.rank() != 1)
                 fail("expected a vector of boundaries, but got {}", boundaries.describe());
               return asked(searchSorted(boundaries, self, right), narrow);
             });
  ops.define("aten::searchsorted(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, "
             "bool right=False, str? side=None, Tensor? sorter=None) -> Tensor",
             [=](Expr sequence, Expr self, bool narrow, bool right,
                 const std::optional<std::string> &side, MaybeExpr sorter) {
               if (side && *side != "right" && (right || *side != "left"))
                 fail("the side '{}' is neither 'left' nor 'right', or contradicts 'right'", *side);
               if (sorter)
                 sequence = applyTensorOp("aten::gather", sequence, {Index(-1), *sorter});
               return asked(searchSorted(sequence, self, right || side == "right"), narrow);
             });
  for (const char *operands :
       {"Tensor elements, Tensor test_elements", "Tensor elements, Scalar test_element",
        "Scalar element, Tensor test_elements"})
    ops.define(fmt::format("aten::isin({}, *, bool assume_unique=False, bool invert=False) "
                           "-> Tensor",
                           operands),
               isIn);
}

} // namespace

void defineSearchOps(OpRegistry &ops) {
  for (const char *name : {"nonzero", "argwhere"})
    ops.defineNative(fmt::format("aten::{}(Tensor self) -> Tensor", name),
                     [](NativeCall &call, const Tensor &self) { nonzero(call, self, {}, 0); });
  ops.defineNative(
      "aten::nonzero_static(Tensor self, *, int size, int fill_value=-1) -> Tensor",
      [](Expr self, const Index &size) {
        if (self.assumptions().less(size, 0))
          fail("the size must not be negative");
        return Type::tensor(DType::Int64, {size, static_cast<int64_t>(self.rank())});
      },
      nonzero);
  ops.defineNative("aten::nonzero_numpy(Tensor self) -> Tensor[]", nonzeroByDimension);
  ops.defineNative("aten::where(Tensor condition) -> Tensor[]", nonzeroByDimension);
  ops.defineNative("aten::masked_select(Tensor self, Tensor mask) -> Tensor", maskedSelect);
  defineUnique(ops);
  defineLookups(ops);
}

} // namespace fusejit
