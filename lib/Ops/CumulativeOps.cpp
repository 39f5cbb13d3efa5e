// Running totals and extrema, and totals over bags of a table's rows.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

Expr runningTotal(ScalarOp op, Expr self, int64_t dim, MaybeDType asked) {
  DType dtype = asked.value_or(isFloat(self.dtype()) ? self.dtype() : DType::Int64);
  rejectBool(dtype);
  size_t at = wrapDim(dim, self.rank());
  // PyTorch keeps the running total of float32 in float64.
  Expr x =
      cast(operandAs(self, dtype), dtype == DType::Float32 ? DType::Float64 : computeType(dtype));
  return cast(self.rank() == 0 ? x : scan(op, x, at), dtype);
}

/// The values, and the last positions that hold them.
Abstract runningExtremum(ScalarOp op, Expr self, int64_t dim) {
  size_t at = wrapDim(dim, self.rank());
  Builder &builder = *self.builder;
  if (self.rank() == 0)
    return tupleOf({self, builder.index(0)});
  Expr x = self.dtype() == DType::Bool ? cast(self, DType::UInt8) : widen(self);
  Expr values = scan(op, x, at);
  Expr places = where(equal(x, values) | isNan(x), positions(builder, x.sizes(), at), 0);
  return tupleOf({cast(values, self.dtype()), scan(ScalarOp::Max, places, at)});
}

/// Each step rescales the sum before it, which no scan of one combiner can do.
void runningLogSumExp(NativeCall &call, const Tensor &self, int64_t dim) {
  if (!isFloat(self.dtype))
    fail("expected a floating-point tensor, but got {}", describe(self));
  Tensor wide = copyOf(converted(self, DType::Float64));
  Rows rows(wide, wrapDim(dim, self.rank()));
  call.parallel(rows.length > 0 ? rows.count : 0, rows.length * 40,
                [&](int64_t begin, int64_t end) {
                  for (int64_t number = begin; number < end; ++number) {
                    Row row = rows[number];
                    double highest = -infinity;
                    double sum = 0;
                    for (int64_t i = 0; i < rows.length; ++i) {
                      auto &x = row.at<double>(i);
                      double ratio = x == highest ? 1 : std::exp(-std::abs(x - highest));
                      sum = x > highest ? sum * ratio + 1 : sum + ratio;
                      highest = std::max(highest, x);
                      x = highest + std::log(sum);
                    }
                  }
                });
  copyElements(converted(wide, self.dtype), call.result(self.dtype, self.sizes));
}

/// In the order of PyTorch's numbers.
enum class Pooling : uint8_t { Sum, Mean, Max };

struct Bags {
  static constexpr int64_t mostColumnsAtOnce = 64;

  Tensor table, indices, offsets;
  std::optional<Tensor> weights;
  Pooling pooling;
  std::optional<int64_t> skipped;

  /// Sums the columns from `first` on, in pieces that stay in registers. The last may overlap.
  template <int64_t Columns, typename T>
  void sumRows(int64_t begin, int64_t end, int64_t first, T *pooled) const {
    int64_t width = table.sizes[1];
    for (; first + Columns <= width; first += Columns)
      sumColumns<Columns>(begin, end, first, pooled);
    if (width >= Columns && width - first > Columns / 4)
      sumColumns<Columns>(begin, end, width - Columns, pooled);
    else if constexpr (Columns > 1)
      sumRows<Columns / 4>(begin, end, first, pooled);
  }

  template <int64_t Columns, typename T>
  void sumColumns(int64_t begin, int64_t end, int64_t first, T *pooled) const {
    std::array<T, Columns> sums{};
    for (int64_t i = begin; i < end; ++i) {
      int64_t index = indices.as<int64_t>()[i];
      if (index == skipped)
        continue;
      const T *row = table.as<T>() + index * table.sizes[1] + first;
      T weight = weights ? weights->as<T>()[i] : 1;
      for (int64_t j = 0; j < Columns; ++j)
        sums[j] += weight * row[j];
    }
    std::ranges::copy(sums, pooled + first);
  }

  /// Gives the number of rows in the bag. `best` gets the rows of the maxima.
  template <typename T>
  int64_t pool(int64_t begin, int64_t end, T *pooled, int64_t *best) const {
    int64_t width = table.sizes[1];
    int64_t count = 0;
    for (int64_t i = begin; i < end; ++i) {
      int64_t index = checkedIndex(indices.as<int64_t>()[i], 0, table.sizes[0], false);
      count += index != skipped;
      const T *row = table.as<T>() + index * width;
      __builtin_prefetch(row);
      for (int64_t j = 0; pooling == Pooling::Max && index != skipped && j < width; ++j)
        if (count == 1 || row[j] > pooled[j]) {
          pooled[j] = row[j];
          best[j] = index;
        }
    }
    if (pooling != Pooling::Max)
      withWidestVectors([&] { sumRows<mostColumnsAtOnce>(begin, end, 0, pooled); });
    for (int64_t j = 0; pooling == Pooling::Mean && count > 1 && j < width; ++j)
      pooled[j] /= static_cast<T>(count);
    return count;
  }
};

/// The pooled rows, each index's bag, each bag's size, and the rows of the maxima if there are any.
std::vector<Type> bagTypes(Expr table, Expr indices, Expr offsets, bool, int64_t mode, bool,
                           MaybeExpr, bool endsWithTotal) {
  if (table.rank() != 2 || offsets.rank() != 1 ||
      table.assumptions().less(offsets.size(0), endsWithTotal))
    fail("expected a table and a vector of offsets, but got {} and {}", table.describe(),
         offsets.describe());
  Index count = offsets.size(0) - endsWithTotal;
  return {Type::tensor(table.dtype(), {count, table.size(1)}),
          Type::tensor(DType::Int64, {product(indices.sizes())}),
          Type::tensor(DType::Int64, {count}),
          Type::tensor(DType::Int64, {count, mode == 2 ? table.size(1) : 0})};
}

void poolBags(NativeCall &call, const Tensor &table, const Tensor &indices, const Tensor &offsets,
              bool, int64_t mode, bool, const std::optional<Tensor> &weights, bool endsWithTotal,
              std::optional<int64_t> skipped) {
  if (table.rank() != 2 || !isFloat(table.dtype) || offsets.rank() != 1 || mode < 0 || mode > 2 ||
      offsets.numel() < endsWithTotal ||
      (weights && (mode != 0 || weights->numel() != indices.numel())))
    fail("cannot pool rows of {} in mode {} with those offsets and weights", describe(table), mode);
  DType dtype = computeType(table.dtype);
  Bags bags{converted(table, dtype),    wideIndices(indices),
            wideIndices(offsets),       weights ? converted(*weights, dtype) : weights,
            static_cast<Pooling>(mode), skipped};
  std::span<const int64_t> starts(bags.offsets.as<int64_t>(), offsets.numel());
  if (!starts.empty() &&
      (starts[0] != 0 || starts.back() > indices.numel() || !std::ranges::is_sorted(starts)))
    fail("the offsets must start at 0, and rise to at most {}", indices.numel());
  int64_t count = offsets.numel() - endsWithTotal;
  int64_t width = table.sizes[1];
  Tensor result = call.result(table.dtype, {count, width});
  Tensor pooled = dtype == table.dtype ? result : Tensor::empty(dtype, result.sizes);
  Tensor owners = call.result(DType::Int64, {indices.numel()});
  Tensor sizes = call.result(DType::Int64, {count});
  Tensor best = call.result(DType::Int64, {count, mode == 2 ? width : 0});
  for (const Tensor *tensor : {&pooled, &owners, &best})
    fillElements(*tensor, Scalar::fromInt(0));
  call.parallel(count, indices.numel() / (count + 1) * width / 4 + 1,
                [&](int64_t bag, int64_t last) {
                  for (; bag < last; ++bag) {
                    int64_t end = bag + 1 < std::ssize(starts) ? starts[bag + 1] : indices.numel();
                    std::fill(owners.as<int64_t>() + starts[bag], owners.as<int64_t>() + end, bag);
                    auto pool = [&](auto *all) {
                      return bags.pool(starts[bag], end, all + bag * width,
                                       best.as<int64_t>() + bag * best.sizes[1]);
                    };
                    sizes.as<int64_t>()[bag] = dtype == DType::Float32 ? pool(pooled.as<float>())
                                                                       : pool(pooled.as<double>());
                  }
                });
  if (pooled.data != result.data)
    copyElements(converted(pooled, result.dtype), result);
}

} // namespace

void defineCumulativeOps(OpRegistry &ops) {
  for (ScalarOp op : {ScalarOp::Add, ScalarOp::Mul})
    ops.define(fmt::format("aten::{}(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
                           op == ScalarOp::Add ? "cumsum" : "cumprod"),
               [op](Expr self, int64_t dim, MaybeDType dtype) {
                 return runningTotal(op, self, dim, dtype);
               });
  for (ScalarOp op : {ScalarOp::Min, ScalarOp::Max})
    ops.define(fmt::format("aten::cum{}(Tensor self, int dim) -> (Tensor, Tensor)", info(op).name),
               [op](Expr self, int64_t dim) { return runningExtremum(op, self, dim); });
  ops.defineNative(
      "aten::logcumsumexp(Tensor self, int dim) -> Tensor",
      [](Expr self, int64_t dim) {
        wrapDim(dim, self.rank());
        return Type::tensor(self.dtype(), self.sizes());
      },
      runningLogSumExp);
  // Only the first of these counts a negative padding_idx from the end.
  auto schema = [](std::string_view name, std::string_view padding) {
    return fmt::format("aten::{}(Tensor weight, Tensor indices, Tensor offsets, "
                       "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
                       "Tensor? per_sample_weights=None, bool include_last_offset=False, {}) "
                       "-> (Tensor, Tensor, Tensor, Tensor)",
                       name, padding);
  };
  ops.define(schema("embedding_bag", "int? padding_idx=None"), [](Expr table,
                                                                  std::span<const Abstract> rest) {
    std::vector<Abstract> arguments{table};
    arguments.append_range(rest);
    Abstract &padding = arguments.back();
    padding = padding.is<None>() ? Index(-1)
                                 : wrapSubscript(table.assumptions(), padding.get<Index>(),
                                                 table.size(existingDim(table, 0)));
    return applyOp(*table.builder, "aten::_embedding_bag", arguments);
  });
  ops.defineNative(schema("_embedding_bag", "int padding_idx=-1"), bagTypes, poolBags);
}

} // namespace fusejit
