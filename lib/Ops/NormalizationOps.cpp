#include "Families.h"

#include <numeric>

namespace fusejit {
namespace {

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

/// Scales the last `count` dimensions to a mean square of one, after centring them if asked.
Expr standardize(Expr x, size_t count, double epsilon, bool centre) {
  std::vector<size_t> dims(count);
  std::iota(dims.begin(), dims.end(), x.rank() - count);
  Expr elements = sizeLiteral(x, product(std::span(x.sizes()).last(count)));
  auto mean = [&](Expr values) { return reduce(ScalarOp::Add, values, dims) / elements; };
  if (centre)
    x = x - mean(x);
  return x * (1 / sqrt(mean(x * x) + epsilon));
}

Expr affine(Expr x, MaybeExpr weight, MaybeExpr bias) {
  if (weight && bias)
    return fma(x, *weight, *bias);
  return weight ? x * *weight : bias ? x + *bias : x;
}

/// A parameter has the input's dtype, or the one that the input is computed in.
Expr widenParameter(Expr input, Expr parameter) {
  if (parameter.dtype() != input.dtype() && parameter.dtype() != computeType(input.dtype()))
    fail("cannot normalize {} with a {} parameter", input.describe(), parameter.describe());
  return widen(parameter);
}

/// Lines a parameter up with dimension 1 of `input`.
MaybeExpr perChannel(Expr input, MaybeExpr parameter) {
  if (!parameter)
    return std::nullopt;
  if (!input.assumptions().equal(product(parameter->sizes()), input.size(1)))
    fail("{} does not match the channels of {}", parameter->describe(), input.describe());
  Indices sizes(input.rank() - 1, 1);
  sizes[0] = input.size(1);
  return reshape(widenParameter(input, *parameter), sizes);
}

void requireChannels(Expr input) {
  requireFloat(input);
  if (input.rank() < 2)
    fail("expected a batch and a channel dimension, but got {}", input.describe());
}

Expr batchNorm(Expr input, MaybeExpr weight, MaybeExpr bias, MaybeExpr mean, MaybeExpr variance,
               bool training, double /*momentum*/, double epsilon) {
  requireChannels(input);
  if (training || !mean || !variance)
    fail("batch statistics are not supported; track running ones, and call eval() before saving");
  Expr scale =
      affine(1 / sqrt(*perChannel(input, variance) + epsilon), perChannel(input, weight), {});
  Expr centred = widen(input) - *perChannel(input, mean);
  return cast(affine(centred, scale, perChannel(input, bias)), input.dtype());
}

Expr groupNorm(Expr input, int64_t groups, MaybeExpr weight, MaybeExpr bias, double epsilon) {
  requireChannels(input);
  if (groups <= 0 || !input.assumptions().equal(mod(input.size(1), groups), 0))
    fail("the channels of {} do not form {} equal groups", input.describe(), groups);
  Index members = floorDiv(input.size(1), groups) * product(std::span(input.sizes()).subspan(2));
  Expr grouped = reshape(widen(input), {input.size(0), groups, members});
  Expr x = reshape(standardize(grouped, 1, epsilon, /*centre=*/true), input.sizes());
  return cast(affine(x, perChannel(input, weight), perChannel(input, bias)), input.dtype());
}

/// Standardizes the trailing `shape` of `input`.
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
    return widenParameter(input, tensor);
  };
  auto parameter = [&](MaybeExpr given) { return given ? checked(*given, true) : given; };
  Expr x = standardize(checked(input, false), shape.size(), epsilon, centre);
  return cast(affine(x, parameter(weight), parameter(bias)), input.dtype());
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
  ops.define("aten::batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
             "Tensor? running_var, bool training, float momentum, float eps, bool cudnn_enabled) "
             "-> Tensor",
             batchNorm);
  ops.define("aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, "
             "Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor",
             groupNorm);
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
