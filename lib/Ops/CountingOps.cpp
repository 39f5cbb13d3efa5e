// Histograms, comparisons of whole tensors, and the positions in a triangle.

#include "Families.h"
#include "Transfer.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

template <typename T>
std::span<T> elementsIn(const Tensor &contiguous) {
  return {contiguous.as<T>(), static_cast<size_t>(contiguous.numel())};
}

void countValues(NativeCall &call, const Tensor &self, const std::optional<Tensor> &weights,
                 int64_t least) {
  if (self.rank() != 1 || !isInteger(self.dtype) || least < 0 ||
      (weights && weights->sizes != self.sizes))
    fail("expected a vector of integers, as many weights and a length of zero or more");
  Tensor values = converted(self, DType::Int64);
  if (values.numel() > 0)
    least = std::max(least, (Index(std::ranges::max(elementsIn<int64_t>(values))) + 1).constant());
  DType dtype = !weights || self.numel() == 0      ? DType::Int64
                : weights->dtype == DType::Float32 ? DType::Float32
                                                   : DType::Float64;
  Tensor counts = call.result(dtype, {least});
  fillElements(counts, Scalar::fromInt(0));
  Tensor each = converted(weights.value_or(Tensor::scalar(Scalar::fromInt(1))), dtype);
  scatterElements(counts, 0, values, broadcastTo(each, self.sizes), Combine::Add, /*wraps=*/false);
}

/// Equal bounds stand for those of the elements.
Expr histogram(Expr self, int64_t bins, double lowest, double highest) {
  requireFloat(self);
  if (bins <= 0 || !std::isfinite(lowest) || !std::isfinite(highest) || lowest > highest)
    fail("cannot divide the range from {} to {} into {} bins", lowest, highest, bins);
  Expr x = reshape(widen(self), {product(self.sizes())});
  Expr low = lowest == highest ? reduce(ScalarOp::Min, x, {0}) : literal(x, lowest);
  Expr high = lowest == highest ? reduce(ScalarOp::Max, x, {0}) : literal(x, highest);
  Expr margin = cast(equal(low, high), x.dtype());
  low = low - margin;
  high = high + margin;
  Expr inside = (x >= low) & (x <= high);
  Expr bin = cast(where(inside, (x - low) * bins / (high - low), 0), DType::Int64);
  Expr counts = applyTensorOp("aten::scatter_add", expand(literal(bin, 0), {bins}),
                              {Index(0), minimum(bin, bins - 1), cast(inside, DType::Int64)});
  return cast(counts, self.dtype());
}

void giveTruth(NativeCall &call, bool holds) { *call.result(DType::Bool, {}).as<bool>() = holds; }

void areEqualTensors(NativeCall &call, const Tensor &a, const Tensor &b) {
  if (a.sizes != b.sizes)
    return giveTruth(call, false);
  DType dtype = promoteTypes(a.dtype, b.dtype);
  Tensor x = converted(a, isFloat(dtype) ? computeType(dtype) : DType::Int64);
  Tensor y = converted(b, x.dtype);
  auto compare = [&]<typename T>(T) {
    return std::ranges::equal(elementsIn<T>(x), elementsIn<T>(y));
  };
  giveTruth(call, x.dtype == DType::Float32 ? compare(0.0F)
                  : isFloat(dtype)          ? compare(0.0)
                                            : compare(int64_t{0}));
}

void areClose(NativeCall &call, const Tensor &a, const Tensor &b, double relative, double absolute,
              bool equalNan) {
  auto sizes = broadcastSizes(a.sizes, b.sizes);
  if (a.dtype != b.dtype || !sizes)
    fail("cannot compare {} with {}", describe(a), describe(b));
  Tensor x = converted(broadcastTo(a, *sizes), DType::Float64);
  Tensor y = converted(broadcastTo(b, *sizes), DType::Float64);
  giveTruth(
      call,
      std::ranges::equal(elementsIn<double>(x), elementsIn<double>(y), [&](double p, double q) {
        return p == q || (equalNan && std::isnan(p) && std::isnan(q)) ||
               (std::isfinite(p - q) && std::abs(p - q) <= absolute + std::abs(relative * q));
      }));
}

/// The rows and the columns of a triangle's elements.
void trianglePositions(NativeCall &call, int64_t rows, int64_t columns, int64_t offset,
                       std::optional<int64_t> code, bool upper) {
  auto dtype = code ? fromScalarTypeCode(*code) : DType::Int64;
  if (rows < 0 || columns < 0 || !dtype)
    fail("expected sizes of zero or more, and a supported dtype");
  auto spanOf = [&](int64_t row) {
    int64_t edge = std::clamp<int64_t>((Index(row) + offset + !upper).constant(), 0, columns);
    return upper ? std::pair(edge, columns) : std::pair(int64_t{0}, edge);
  };
  Index count = 0;
  for (int64_t row = 0; row < rows; ++row)
    count = count + (spanOf(row).second - spanOf(row).first);
  Tensor places = Tensor::empty(DType::Int64, {2, count.constant()});
  auto *next = places.as<int64_t>();
  for (int64_t row = 0; row < rows; ++row)
    for (auto [column, end] = spanOf(row); column < end; ++column, ++next) {
      next[0] = row;
      next[count.constant()] = column;
    }
  call.update(converted(places, *dtype));
}

} // namespace

void defineCountingOps(OpRegistry &ops) {
  ops.defineNative("aten::bincount(Tensor self, Tensor? weights=None, int minlength=0) -> Tensor",
                   countValues);
  ops.define("aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor",
             histogram);
  ops.defineNative("aten::equal(Tensor self, Tensor other) -> bool", areEqualTensors);
  ops.defineNative("aten::allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, "
                   "bool equal_nan=False) -> bool",
                   areClose);
  for (bool upper : {false, true})
    ops.defineNative(
        fmt::format("aten::tri{}_indices(int row, int col, int offset=0, *, {}) -> Tensor",
                    upper ? 'u' : 'l', factoryOptions),
        [upper](NativeCall &call, int64_t rows, int64_t columns, int64_t offset,
                std::optional<int64_t> dtype) {
          trianglePositions(call, rows, columns, offset, dtype, upper);
        });
}

} // namespace fusejit
