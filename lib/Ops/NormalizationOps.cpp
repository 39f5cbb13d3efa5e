#include "Families.h"

#include <limits>

namespace fusejit {
namespace {

using MaybeExpr = std::optional<Expr>;

Expr softmax(Expr self, int64_t dim, std::optional<DType> dtype, bool logarithm) {
  self = cast(self, dtype.value_or(self.dtype()));
  requireFloat(self);
  std::vector<size_t> dims = wrapDims({dim}, self.rank());
  Expr x = widen(self);
  Expr shifted = x - reduce(ScalarOp::Max, x, dims);
  Expr weights = exp(shifted);
  Expr total = reduce(ScalarOp::Add, weights, dims);
  return cast(logarithm ? shifted - log(total) : weights * (1 / total), self.dtype());
}

/// Scales the trailing `shape` of `input` to a mean square of one, after centring it if asked.
Expr normalize(Expr input, const Indices &shape, MaybeExpr weight, MaybeExpr bias, double epsilon,
               bool centre) {
  requireFloat(input);
  Assumptions &assumptions = input.assumptions();
  auto checked = [&](Expr tensor, bool whole) {
    bool fits =
        !shape.empty() && (whole ? tensor.rank() == shape.size() : tensor.rank() >= shape.size());
    for (size_t i = 0; fits && i < shape.size(); ++i)
      fits = assumptions.equal(tensor.size(tensor.rank() - shape.size() + i), shape[i]);
    if (!fits)
      fail("{} does not end in the normalized shape {}", tensor.describe(), toString(shape));
    if (computeType(tensor.dtype()) != computeType(input.dtype()))
      fail("cannot normalize {} with a {} parameter", input.describe(), tensor.describe());
    return widen(tensor);
  };
  Expr x = checked(input, false);
  std::vector<size_t> dims;
  for (size_t dim = x.rank() - shape.size(); dim < x.rank(); ++dim)
    dims.push_back(dim);
  auto mean = [&](Expr values) {
    return reduce(ScalarOp::Add, values, dims) / sizeLiteral(values, product(shape));
  };
  if (centre)
    x = x - mean(x);
  x = x * (1 / sqrt(mean(x * x) + epsilon));
  if (weight && bias)
    x = fma(x, checked(*weight, true), checked(*bias, true));
  else if (weight || bias)
    x = weight ? x * checked(*weight, true) : x + checked(*bias, true);
  return cast(x, input.dtype());
}

} // namespace

void defineNormalizationOps(OpRegistry &ops) {
  for (bool logarithm : {false, true})
    ops.define(
        fmt::format("aten::{}softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
                    logarithm ? "log_" : ""),
        [logarithm](Expr self, int64_t dim, std::optional<DType> dtype) {
          return softmax(self, dim, dtype, logarithm);
        });
  ops.define("aten::layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, "
             "Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor",
             [](Expr input, const Indices &shape, MaybeExpr weight, MaybeExpr bias, double eps) {
               return normalize(input, shape, weight, bias, eps, /*centre=*/true);
             });
  ops.define("aten::rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, "
             "float? eps=None) -> Tensor",
             [](Expr input, const Indices &shape, MaybeExpr weight, std::optional<double> eps) {
               double epsilon = input.dtype() == DType::Float64
                                    ? std::numeric_limits<double>::epsilon()
                                    : std::numeric_limits<float>::epsilon();
               return normalize(input, shape, weight, {}, eps.value_or(epsilon), /*centre=*/false);
             });
}

} // namespace fusejit
