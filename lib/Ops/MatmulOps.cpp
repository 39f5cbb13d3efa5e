// Matrix products, and attention.

#include "Normalization.h"

#include <algorithm>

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

Expr wideProductOfBatches(Expr a, Expr b) {
  if (a.rank() != 3 || b.rank() != 3 || !a.assumptions().equal(a.size(0), b.size(0)))
    fail("cannot multiply {} by {}: expected 3 dimensions each, and equal batches", a.describe(),
         b.describe());
  return wideProduct(a, b);
}

/// The bias may broadcast to the product, but not the other way round.
Expr addBias(Expr result, Expr bias, DType dtype, double scale = 1) {
  if (bias.dtype() != dtype)
    fail("cannot add {} to a {} product", bias.describe(), toString(dtype));
  Expr term = expand(scale == 1 ? widen(bias) : multiply(widen(bias), literal(result, scale)),
                     result.sizes());
  // With a scale of zero, not even a NaN in the bias counts.
  return scale == 0 ? result : dtype == DType::Bool ? result | term : result + term;
}

Attended attention(Expr query, Expr key, Expr value, MaybeExpr mask, double dropout, bool causal,
                   std::optional<double> scale, bool grouped) {
  requireFloat(query);
  requireInference(dropout != 0);
  if (std::min({query.rank(), key.rank(), value.rank()}) < (grouped ? 3U : 2U) ||
      value.dtype() != query.dtype())
    fail("cannot attend with query {}, key {} and value {}", query.describe(), key.describe(),
         value.describe());
  if (grouped) {
    key = repeatHeads(key, query.size(query.rank() - 3));
    value = repeatHeads(value, query.size(query.rank() - 3));
  }
  Expr scores = wideProduct(query, transpose(key, key.rank() - 2, key.rank() - 1));
  size_t last = scores.rank() - 1;
  scores = scaleScores(scores, query.sizes().back(), scale);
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
  Attended result = mixValues(scores, widen(value));
  result.output = cast(result.output, query.dtype());
  return result;
}

void defineAttention(OpRegistry &ops) {
  using Scale = std::optional<double>;
  constexpr std::string_view inputs = "Tensor query, Tensor key, Tensor value";
  constexpr std::string_view modes = "float dropout_p=0.0, bool is_causal=False";
  ops.define(fmt::format("aten::scaled_dot_product_attention({}, Tensor? attn_mask=None, {}, *, "
                         "float? scale=None, bool enable_gqa=False) -> Tensor",
                         inputs, modes),
             [](Expr query, Expr key, Expr value, MaybeExpr mask, double dropout, bool causal,
                Scale scale, bool grouped) {
               return attention(query, key, value, mask, dropout, causal, scale, grouped).output;
             });
  ops.define(fmt::format("aten::_scaled_dot_product_attention_math({}, Tensor? attn_mask=None, {}, "
                         "Tensor? dropout_mask=None, *, float? scale=None, bool enable_gqa=False) "
                         "-> (Tensor, Tensor)",
                         inputs, modes),
             [](Expr query, Expr key, Expr value, MaybeExpr mask, double dropout, bool causal,
                MaybeExpr, Scale scale, bool grouped) {
               // Unlike its siblings, this op adds a bool mask as numbers.
               mask = mask && mask->dtype() == DType::Bool ? cast(*mask, query.dtype()) : mask;
               auto [output, weights, total, shift] =
                   attention(query, key, value, mask, dropout, causal, scale, grouped);
               return tupleOf(
                   {output, cast(where(equal(total, 0), 0, weights / total), query.dtype())});
             });
  ops.define(fmt::format("aten::_scaled_dot_product_flash_attention_for_cpu({}, {}, *, "
                         "Tensor? attn_mask=None, float? scale=None) -> (Tensor, Tensor)",
                         inputs, modes),
             [](Expr query, Expr key, Expr value, double dropout, bool causal, MaybeExpr mask,
                Scale scale) {
               auto [output, weights, total, shift] =
                   attention(query, key, value, mask, dropout, causal, scale, /*grouped=*/true);
               Expr logSum = where(equal(total, 0), 0, shift + log(total));
               return tupleOf({output, squeeze(logSum, {logSum.rank() - 1})});
             });
}

Expr wideProductOfRanks(Expr a, size_t left, Expr b, size_t right) {
  if (a.rank() != left || b.rank() != right)
    fail("cannot multiply {} by {}: expected {} and {} dimensions", a.describe(), b.describe(),
         left, right);
  return wideProduct(a, b);
}

Expr outer(Expr a, Expr b) {
  if (a.rank() != 1 || b.rank() != 1)
    fail("expected two vectors, but got {} and {}", a.describe(), b.describe());
  return multiply(unsqueeze(a, 1), b);
}

/// Defines an op that gives beta * self + alpha * the product of two more tensors.
void defineScaledSum(OpRegistry &ops, std::string_view name, std::string_view operands,
                     Expr (*wide)(Expr, Expr)) {
  ops.define(fmt::format("aten::{}(Tensor self, {}, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
                         name, operands),
             [wide](Expr self, Expr a, Expr b, double beta, double alpha) {
               Expr result = wide(a, b);
               result = alpha == 1 ? result : multiply(result, literal(result, alpha));
               return cast(addBias(result, self, a.dtype(), beta), a.dtype());
             });
}

} // namespace

Expr repeatHeads(Expr x, const Index &heads) {
  size_t dim = x.rank() - 3;
  Index group = floorDiv(heads, x.size(dim));
  if (!x.assumptions().equal(group * x.size(dim), heads))
    fail("the heads of {} do not divide those of the query", x.describe());
  return withSizes(repeatEach(x, dim, group), withSize(x.sizes(), dim, heads));
}

Expr scaleScores(Expr products, const Index &depth, std::optional<double> scale) {
  // Without features the products are zero, which an infinite scale would turn into NaN.
  Expr count = cast(products.builder->index(max(depth, 1)), DType::Float64);
  return scale ? products * *scale : products * cast(1 / sqrt(count), products.dtype());
}

Attended mixValues(Expr scores, Expr value, MaybeExpr sink) {
  size_t last = scores.rank() - 1;
  Expr highest = reduce(ScalarOp::Max, scores, {last});
  highest = sink ? maximum(highest, *sink) : highest;
  Expr shift = where(equal(highest, -infinity), 0, highest);
  Expr weights = exp(scores - shift);
  Expr total = reduce(ScalarOp::Add, weights, {last});
  total = sink ? total + exp(*sink - shift) : total;
  return {matmul(weights, value) * where(equal(total, 0), 0, 1 / total), weights, total, shift};
}

void defineMatmulOps(OpRegistry &ops) {
  ops.define("aten::matmul(Tensor self, Tensor other) -> Tensor",
             [](Expr self, Expr other) { return cast(wideProduct(self, other), self.dtype()); });
  auto defineProduct = [&](std::string_view name, std::string_view second,
                           Expr (*wide)(Expr, Expr)) {
    ops.define(fmt::format("aten::{}(Tensor self, Tensor {}) -> Tensor", name, second),
               [wide](Expr self, Expr other) { return cast(wide(self, other), self.dtype()); });
  };
  auto matrices = [](Expr a, Expr b) { return wideProductOfRanks(a, 2, b, 2); };
  auto matrixByVector = [](Expr a, Expr b) { return wideProductOfRanks(a, 2, b, 1); };
  auto vectors = [](Expr a, Expr b) { return wideProductOfRanks(a, 1, b, 1); };
  defineProduct("mm", "mat2", matrices);
  defineProduct("bmm", "mat2", wideProductOfBatches);
  defineProduct("mv", "vec", matrixByVector);
  defineProduct("dot", "tensor", vectors);
  defineProduct("vdot", "other", vectors);
  ops.define("aten::outer(Tensor self, Tensor vec2) -> Tensor", outer);
  defineScaledSum(ops, "addmm", "Tensor mat1, Tensor mat2", matrices);
  defineScaledSum(ops, "addmv", "Tensor mat, Tensor vec", matrixByVector);
  defineScaledSum(ops, "addr", "Tensor vec1, Tensor vec2",
                  [](Expr a, Expr b) { return outer(widen(a), widen(b)); });
  defineScaledSum(ops, "baddbmm", "Tensor batch1, Tensor batch2", wideProductOfBatches);
  defineScaledSum(ops, "addbmm", "Tensor batch1, Tensor batch2", [](Expr a, Expr b) {
    return squeeze(reduce(ScalarOp::Add, wideProductOfBatches(a, b), {0}), {0});
  });
  ops.define("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor",
             [](Expr input, Expr weight, MaybeExpr bias) {
               if (weight.rank() > 2)
                 fail("expected a weight matrix, but got {}", weight.describe());
               Expr result =
                   wideProduct(input, weight.rank() == 2 ? transpose(weight, 0, 1) : weight);
               return cast(bias ? addBias(result, *bias, input.dtype()) : result, input.dtype());
             });
  defineAttention(ops);
}

} // namespace fusejit
