// Distances and similarities, and the norms that are composed of the vector norm.

#include "Families.h"

#include <algorithm>

namespace fusejit {
namespace {

using MaybeDims = std::optional<std::vector<int64_t>>;

Abstract listOf(const std::vector<int64_t> &dims) {
  Indices items(dims.begin(), dims.end());
  return tupleOf({items.begin(), items.end()});
}

Expr normAlong(Expr x, double order, const std::vector<int64_t> &dims, bool keep = false) {
  return applyTensorOp("aten::linalg_vector_norm", x, {order, listOf(dims), keep});
}

Expr difference(Expr a, Expr b) {
  DType dtype = resultType(pair(a, b));
  return cast(operandAs(a, dtype) - operandAs(b, dtype), computeType(floatType(dtype)));
}

Expr cosineSimilarity(Expr a, Expr b, int64_t dim, double epsilon) {
  DType dtype = resultType(pair(a, b));
  std::array operands{operandAs(a, dtype), operandAs(b, dtype)};
  Indices sizes = broadcastTogether(operands);
  for (Expr &x : operands) {
    x = expand(x, sizes);
    x = x / maximum(normAlong(x, 2, {dim}, true), epsilon);
  }
  return cast(applyTensorOp("aten::sum", operands[0] * operands[1], {listOf({dim})}), dtype);
}

/// Like PyTorch, this takes Euclidean distances between many points from their products, unless
/// `mode` is 2.
Expr distances(Expr a, Expr b, double order, std::optional<int64_t> mode) {
  constexpr int64_t mostDirectPoints = 25;
  Assumptions &assumptions = a.assumptions();
  requireFloat(a);
  if (a.rank() < 2 || b.rank() < 2 || a.dtype() != b.dtype() || !(order >= 0) ||
      !assumptions.equal(a.sizes().back(), b.sizes().back()))
    fail("cannot take distances of order {} between {} and {}", order, a.describe(), b.describe());
  auto isMany = [&](Expr x) { return assumptions.less(mostDirectPoints, x.size(x.rank() - 2)); };
  if (order == 2 && mode != 2 && (mode == 1 || isMany(a) || isMany(b))) {
    auto squares = [](Expr x, size_t dim) { return reduce(ScalarOp::Add, x * x, {dim}); };
    Expr rows = widen(a);
    Expr columns = transpose(widen(b), b.rank() - 2, b.rank() - 1);
    Expr sum = matmul(rows, columns) * -2 + squares(rows, a.rank() - 1);
    return cast(sqrt(maximum(0, sum + squares(columns, b.rank() - 2))), a.dtype());
  }
  Expr apart = difference(unsqueeze(a, a.rank() - 1), unsqueeze(b, b.rank() - 2));
  // Unlike a norm of order 0, this lets NaN through.
  if (order == 0)
    apart = minimum(1, map(ScalarOp::Ceil, {abs(apart)}));
  if (order == 0 || assumptions.equal(a.sizes().back(), 0))
    order = 1;
  return cast(normAlong(apart, order, {-1}), a.dtype());
}

/// The distances above the diagonal, row by row.
Expr distancesWithin(Expr points, double order) {
  if (points.rank() != 2)
    fail("expected a matrix, but got {}", points.describe());
  Builder &builder = *points.builder;
  const Index &count = points.size(0);
  Expr all = distances(points, points, order, 2);
  // Counted from the end, row r starts at the triangular number r * (r + 1) / 2.
  Index pairs = floorDiv(count * max(count - 1, 0), 2);
  Expr fromEnd = builder.index(pairs - 1) - positions(builder, {pairs}, 0);
  Expr row = cast((sqrt(cast(fromEnd, DType::Float64) * 8 + 1) - 1) / 2, DType::Int64);
  Expr last = builder.index(count - 1);
  return applyTensorOp("aten::index", all,
                       {tupleOf({last - 1 - row, last - (fromEnd - row * (row + 1) / 2)})});
}

/// `g` times the direction of `v`, and the norms of `v` across all but one dimension, or all if -1.
std::pair<Expr, Expr> weightNorm(Expr v, Expr g, int64_t dim) {
  requireFloat(v);
  std::vector<size_t> dims = allDims(v);
  if (dim != -1)
    std::erase(dims, wrapDim(dim, v.rank()));
  Expr norms = sqrt(reduce(ScalarOp::Add, widen(v) * widen(v), dims));
  return {cast(widen(v) * (cast(g, norms.dtype()) / norms), v.dtype()), norms};
}

/// Of a matrix, only the norms that need no singular values.
Expr linalgNorm(Expr self, const Abstract &order, const MaybeDims &given, bool keep,
                MaybeDType dtype) {
  Expr x = cast(self, dtype.value_or(self.dtype()));
  bool isMatrix = given ? given->size() == 2 : self.rank() == 2;
  bool isFrobenius = order.is<std::string>() && order.get<std::string>() == "fro";
  if (order.is<None>() || isFrobenius || (!isMatrix && !order.is<std::string>()))
    return normAlong(x, order.isNumber() ? FromAbstract<double>::convert(order, *x.builder) : 2,
                     given.value_or(std::vector<int64_t>()), keep);
  double p = order.isNumber() ? FromAbstract<double>::convert(order, *x.builder) : 0;
  if (std::abs(p) != 1 && std::abs(p) != infinity)
    fail("a matrix norm that needs singular values is not supported");
  std::vector<int64_t> dims = given.value_or(std::vector<int64_t>{0, 1});
  Expr sums = normAlong(x, 1, {dims[std::abs(p) == 1 ? 0 : 1]}, true);
  if (p > 0 && x.assumptions().equal(product(sums.sizes()), 0))
    return normAlong(sums, 1, dims, keep);
  return applyTensorOp(p > 0 ? "aten::amax" : "aten::amin", sums, {listOf(dims), keep});
}

} // namespace

void defineDistanceOps(OpRegistry &ops) {
  ops.define("aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
             cosineSimilarity);
  ops.define("aten::pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-06, "
             "bool keepdim=False) -> Tensor",
             [](Expr a, Expr b, double order, double epsilon, bool keep) {
               return cast(normAlong(difference(a, b) + epsilon, order, {-1}, keep),
                           floatType(resultType(pair(a, b))));
             });
  ops.define("aten::dist(Tensor self, Tensor other, Scalar p=2) -> Tensor",
             [](Expr a, Expr b, double order) {
               return cast(normAlong(difference(a, b), order, {}), resultType(pair(a, b)));
             });
  ops.define("aten::cdist(Tensor x1, Tensor x2, float p=2.0, int? compute_mode=None) -> Tensor",
             distances);
  ops.define("aten::_euclidean_dist(Tensor x1, Tensor x2) -> Tensor",
             [](Expr a, Expr b) { return distances(a, b, 2, 1); });
  ops.define("aten::pdist(Tensor self, float p=2.0) -> Tensor", distancesWithin);
  ops.define("aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor",
             [](Expr v, Expr g, int64_t dim) { return weightNorm(v, g, dim).first; });
  ops.define("aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
             [](Expr v, Expr g, int64_t dim) {
               auto [weight, norms] = weightNorm(v, g, dim);
               return tupleOf({weight, norms});
             });
  ops.define("aten::frobenius_norm(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
             [](Expr self, const std::vector<int64_t> &dims, bool keep) {
               return normAlong(self, 2, dims, keep);
             });
  for (const char *order : {"Scalar ord", "str ord='fro'"})
    ops.define(fmt::format("aten::linalg_matrix_norm(Tensor self, {}, int[] dim=[], "
                           "bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                           order),
               [](Expr self, const Abstract &which, const std::vector<int64_t> &dims, bool keep,
                  MaybeDType dtype) {
                 if (self.rank() < 2 || (!dims.empty() && dims.size() != 2))
                   fail("expected two dimensions of {}", self.describe());
                 return linalgNorm(self, which, dims.empty() ? std::vector<int64_t>{-2, -1} : dims,
                                   keep, dtype);
               });
  ops.define("aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor",
             [](Expr self, double order, int64_t dim, double limit) {
               if (self.rank() < 2 || !(order > 0) || !(limit >= 0))
                 fail("cannot limit norms of order {} in {} to {}", order, self.describe(), limit);
               std::vector<size_t> dims = allDims(self);
               std::erase(dims, wrapDim(dim, self.rank()));
               Expr norms = normAlong(widen(self), order, {dims.begin(), dims.end()}, true);
               return cast(widen(self) * where(norms > limit, limit / (norms + 1e-7), 1),
                           self.dtype());
             });
  for (const char *order : {"Scalar? ord=None", "str ord"})
    ops.define(fmt::format("aten::linalg_norm(Tensor self, {}, int[1]? dim=None, "
                           "bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                           order),
               linalgNorm);
}

} // namespace fusejit
