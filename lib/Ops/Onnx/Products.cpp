// Matrix products with transposes, scales or a choice of weights, and the determinant.

#include "Onnx.h"

#include <algorithm>
#include <cmath>

namespace fusejit::onnx {
namespace {

Expr transposeIf(Expr x, int64_t transposes) {
  return transposes && x.rank() > 1 ? transpose(x, x.rank() - 2, x.rank() - 1) : x;
}

Expr multiplyMatrices(Expr a, Expr b) {
  if (a.dtype() != b.dtype())
    fail("cannot multiply {} by {}", a.describe(), b.describe());
  return applyTensorOp("aten::matmul", widen(a), {widen(b)});
}

Expr gemm(Expr a, Expr b, MaybeExpr bias, double alpha, double beta, int64_t transposesA,
          int64_t transposesB) {
  requireRank(b, 2, "B");
  Expr result = multiplyMatrices(transposeIf(a, transposesA), transposeIf(b, transposesB));
  if (!isFloat(a.dtype()) && (alpha != std::trunc(alpha) || beta != std::trunc(beta)))
    result = cast(result, DType::Float64);
  result = result * alpha;
  if (bias && beta != 0)
    result = result + expand(cast(*bias, result.dtype()) * beta, result.sizes());
  return cast(result, a.dtype());
}

/// Moves the first dimension behind the other batch dimensions.
Expr rotateBatchIf(Expr x, int64_t rotates) {
  if (!rotates || x.rank() < 3)
    return x;
  std::vector<size_t> order = allDims(x);
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  return permute(x, order);
}

Expr fusedMatMul(Expr a, Expr b, double alpha, int64_t transposesA, int64_t transposesB,
                 int64_t rotatesA, int64_t rotatesB) {
  requireFloat(a);
  Expr result = multiplyMatrices(transposeIf(rotateBatchIf(a, rotatesA), transposesA),
                                 transposeIf(rotateBatchIf(b, rotatesB), transposesB));
  return cast(result * alpha, a.dtype());
}

Expr groupedMatMul(Expr x, Expr weights, Expr groups, MaybeExpr bias, int64_t transposes) {
  requireRank(x, 2, "input");
  requireRank(weights, 3, "weights");
  requireRank(groups, 2, "group_indices");
  Expr chosen = take(transposeIf(weights, transposes), groups, 0);
  if (x.dtype() != weights.dtype() || !x.assumptions().equal(x.size(1), chosen.size(2)))
    fail("cannot multiply {} by {}", x.describe(), weights.describe());
  // As a sum, each row reads its weights where they lie.
  Expr terms = reshape(widen(x), {x.size(0), 1, x.size(1), 1}) * widen(chosen);
  Expr result = squeeze(reduce(ScalarOp::Add, terms, {2}), {2});
  return cast(bias ? result + cast(take(*bias, groups, 0), result.dtype()) : result, x.dtype());
}

/// By elimination with partial pivoting, which overwrites the row-major matrix.
double determinantOf(std::vector<double> &matrix, int64_t size) {
  auto at = [&](int64_t row, int64_t column) -> double & { return matrix[row * size + column]; };
  double result = 1;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    for (int64_t row = column + 1; row < size; ++row)
      if (std::abs(at(row, column)) > std::abs(at(pivot, column)) || std::isnan(at(row, column)))
        pivot = row;
    if (pivot != column)
      std::swap_ranges(&at(pivot, 0), &at(pivot, 0) + size, &at(column, 0));
    result *= pivot == column ? at(column, column) : -at(column, column);
    for (int64_t row = column + 1; row < size && at(column, column) != 0; ++row) {
      double factor = at(row, column) / at(column, column);
      for (int64_t rest = column + 1; rest < size; ++rest)
        at(row, rest) -= factor * at(column, rest);
    }
  }
  return result;
}

void determinants(NativeCall &call, const Tensor &x) {
  if (!isFloat(x.dtype) || x.rank() < 2 || x.sizes[x.rank() - 1] != x.sizes[x.rank() - 2])
    fail("expected square matrices of floats, but got {}", describe(x));
  int64_t size = x.sizes[x.rank() - 1];
  Tensor result = call.result(x.dtype, Dims(std::span(x.sizes.begin(), x.rank() - 2)));
  std::vector<double> matrix(result.numel() > 0 ? size * size : 0);
  for (int64_t item = 0, next = 0; item < result.numel(); ++item) {
    std::ranges::generate(matrix, [&] { return x.at(next++).toFloat(); });
    result.set(item, Scalar::fromFloat(determinantOf(matrix, size), x.dtype));
  }
}

} // namespace

void defineProductOps(OpRegistry &ops) {
  ops.defineNative(
      "onnx::Det(Tensor X) -> Tensor",
      [](Expr x) {
        return Type::tensor(
            x.dtype(),
            {x.sizes().begin(), x.sizes().begin() + static_cast<ptrdiff_t>(existingDim(x, -2))});
      },
      determinants);
  ops.define("onnx::Gemm(Tensor A, Tensor B, Tensor? C=None, *, float alpha=1, float beta=1, "
             "int transA=0, int transB=0) -> Tensor",
             gemm);
  ops.define("onnx::GroupedMatMul(Tensor input, Tensor weights, Tensor group_indices, "
             "Tensor? bias=None, *, int transB=0) -> Tensor",
             groupedMatMul);
  ops.define("com_microsoft::FusedMatMul(Tensor A, Tensor B, *, float alpha=1, int transA=0, "
             "int transB=0, int transBatchA=0, int transBatchB=0) -> Tensor",
             fusedMatMul);
}

} // namespace fusejit::onnx
