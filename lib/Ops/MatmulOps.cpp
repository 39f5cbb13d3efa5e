// Matrix products, and attention.

#include "Families.h"

namespace fusejit {
namespace {

/// torch.matmul, in the type that the operands are computed in.
Expr wideProduct(Expr a, Expr b) {
  if (a.dtype() != b.dtype() || a.dtype() == DType::Bool || a.rank() == 0 || b.rank() == 0)
    fail("cannot multiply {} by {}", a.describe(), b.describe());
  Expr result = matmul(widen(a.rank() == 1 ? unsqueeze(a, 0) : a),
                       widen(b.rank() == 1 ? unsqueeze(b, 1) : b));
  std::vector<size_t> added;
  if (a.rank() == 1)
    added.push_back(result.rank() - 2);
  if (b.rank() == 1)
    added.push_back(result.rank() - 1);
  return squeeze(result, added);
}

Expr wideProductOfRank(Expr a, Expr b, size_t rank) {
  if (a.rank() != rank || b.rank() != rank ||
      (rank == 3 && !a.assumptions().equal(a.size(0), b.size(0))))
    fail("cannot multiply {} by {}: expected {} dimensions each, and equal batches", a.describe(),
         b.describe(), rank);
  return wideProduct(a, b);
}

/// The bias may broadcast to the product, but not the other way round.
Expr addBias(Expr result, Expr bias, DType dtype, double scale = 1) {
  if (bias.dtype() != dtype)
    fail("cannot add {} to a {} product", bias.describe(), toString(dtype));
  Expr term = expand(scale == 1 ? widen(bias) : widen(bias) * scale, result.sizes());
  // With a scale of zero, not even a NaN in the bias counts.
  return scale == 0 ? result : result + term;
}

/// Gives each of `heads` query heads the key or value head of its group.
Expr repeatHeads(Expr x, const Index &heads) {
  size_t dim = x.rank() - 3;
  Index group = floorDiv(heads, x.size(dim));
  if (!x.assumptions().equal(group * x.size(dim), heads))
    fail("the heads of {} do not divide those of the query", x.describe());
  return withSizes(repeatEach(x, dim, group), withSize(x.sizes(), dim, heads));
}

Expr attention(Expr query, Expr key, Expr value, MaybeExpr mask, bool causal,
               std::optional<double> scale) {
  Expr scores = wideProduct(query, transpose(key, key.rank() - 2, key.rank() - 1));
  size_t last = scores.rank() - 1;
  Expr depth = cast(query.builder->index(query.sizes().back()), DType::Float64);
  scores = scale ? scores * *scale : scores * cast(1 / sqrt(depth), scores.dtype());
  if (mask) {
    if (DType dtype = mask->dtype();
        dtype != DType::Bool && dtype != DType::Float32 && dtype != query.dtype())
      fail("{} cannot mask a {} query", mask->describe(), toString(query.dtype()));
    Expr bias = mask->dtype() == DType::Bool ? where(*mask, literal(scores, 0), -infinity)
                                             : cast(*mask, scores.dtype());
    scores = scores + expand(bias, scores.sizes());
  }
  if (causal) {
    Builder &builder = *query.builder;
    Expr visible =
        positions(builder, scores.sizes(), last) <= positions(builder, scores.sizes(), last - 1);
    scores = where(visible, scores, -infinity);
  }
  // A row that sees no key gives zeros, not NaN.
  Expr highest = reduce(ScalarOp::Max, scores, {last});
  Expr weights = exp(scores - where(equal(highest, -infinity), 0, highest));
  Expr total = reduce(ScalarOp::Add, weights, {last});
  return cast(matmul(weights, widen(value)) * where(equal(total, 0), 0, 1 / total), query.dtype());
}

} // namespace

void defineMatmulOps(OpRegistry &ops) {
  ops.define("aten::matmul(Tensor self, Tensor other) -> Tensor",
             [](Expr self, Expr other) { return cast(wideProduct(self, other), self.dtype()); });
  for (size_t rank : {2, 3}) {
    ops.define(
        fmt::format("aten::{}(Tensor self, Tensor mat2) -> Tensor", rank == 2 ? "mm" : "bmm"),
        [rank](Expr self, Expr other) {
          return cast(wideProductOfRank(self, other, rank), self.dtype());
        });
    ops.define(fmt::format("aten::{}(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, "
                           "Scalar alpha=1) -> Tensor",
                           rank == 2 ? "addmm" : "baddbmm"),
               [rank](Expr self, Expr a, Expr b, double beta, double alpha) {
                 Expr result = wideProductOfRank(a, b, rank);
                 result = alpha == 1 ? result : result * alpha;
                 return cast(addBias(result, self, a.dtype(), beta), a.dtype());
               });
  }
  ops.define("aten::outer(Tensor self, Tensor vec2) -> Tensor", [](Expr self, Expr other) {
    if (self.rank() != 1 || other.rank() != 1)
      fail("expected two vectors, but got {} and {}", self.describe(), other.describe());
    return multiply(unsqueeze(self, 1), other);
  });
  ops.define("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor",
             [](Expr input, Expr weight, MaybeExpr bias) {
               if (weight.rank() > 2)
                 fail("expected a weight matrix, but got {}", weight.describe());
               Expr result =
                   wideProduct(input, weight.rank() == 2 ? transpose(weight, 0, 1) : weight);
               return cast(bias ? addBias(result, *bias, input.dtype()) : result, input.dtype());
             });
  ops.define("aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
             "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, "
             "float? scale=None, bool enable_gqa=False) -> Tensor",
             [](Expr query, Expr key, Expr value, MaybeExpr mask, double dropout, bool causal,
                std::optional<double> scale, bool grouped) {
               requireFloat(query);
               if (dropout != 0)
                 fail("the model was saved in training mode; call eval() before saving it");
               if (std::min({query.rank(), key.rank(), value.rank()}) < (grouped ? 3U : 2U) ||
                   value.dtype() != query.dtype())
                 fail("cannot attend with query {}, key {} and value {}", query.describe(),
                      key.describe(), value.describe());
               if (grouped) {
                 key = repeatHeads(key, query.size(query.rank() - 3));
                 value = repeatHeads(value, query.size(query.rank() - 3));
               }
               return attention(query, key, value, mask, causal, scale);
             });
}

} // namespace fusejit
