#include "Normalization.h"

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

/// The statistics have the dtype of the parameters.
Abstract withStatistics(const Standardized &norm, MaybeExpr weight, MaybeExpr bias) {
  DType dtype = weight.value_or(bias.value_or(norm.result)).dtype();
  return tupleOf({norm.result, cast(norm.mean, dtype), cast(norm.inverseDeviation, dtype)});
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

Standardized batchNorm(Expr input, MaybeExpr weight, MaybeExpr bias, MaybeExpr mean,
                       MaybeExpr variance, bool training, double epsilon) {
  requireChannels(input);
  if (training ? mean || variance : !mean || !variance)
    fail("batch statistics cannot update running ones; call eval() before saving the model");
  if (training) {
    std::vector<size_t> dims = allDims(input);
    dims.erase(dims.begin() + 1);
    Standardized norm = standardize(widen(input), dims, epsilon, /*centre=*/true);
    Expr result = affine(norm.result, perChannel(input, weight), perChannel(input, bias));
    return {cast(result, input.dtype()), squeeze(norm.mean, dims),
            squeeze(norm.inverseDeviation, dims)};
  }
  Expr scale =
      affine(1 / sqrt(*perChannel(input, variance) + epsilon), perChannel(input, weight), {});
  // With constant statistics this folds to one multiply-add, in the epilogue of a convolution.
  Expr shift = affine(-*perChannel(input, mean), scale, perChannel(input, bias));
  Expr none = expand(literal(input, 0), {0});
  return {cast(fma(widen(input), scale, shift), input.dtype()), none, none};
}

Standardized groupNorm(Expr input, const Index &groups, MaybeExpr weight, MaybeExpr bias,
                       double epsilon) {
  requireChannels(input);
  if (input.assumptions().less(groups, 1) ||
      !input.assumptions().equal(mod(input.size(1), groups), 0))
    fail("the channels of {} do not form {} equal groups", input.describe(),
         input.assumptions().hint(groups));
  Index members = floorDiv(input.size(1), groups) * product(std::span(input.sizes()).subspan(2));
  Expr grouped = reshape(widen(input), {input.size(0), groups, members});
  Standardized norm = standardize(grouped, {2}, epsilon, /*centre=*/true);
  Expr x = reshape(norm.result, input.sizes());
  return {cast(affine(x, perChannel(input, weight), perChannel(input, bias)), input.dtype()),
          squeeze(norm.mean, {2}), squeeze(norm.inverseDeviation, {2})};
}

Expr instanceNorm(Expr input, MaybeExpr weight, MaybeExpr bias, MaybeExpr mean, MaybeExpr variance,
                  bool ownStatistics, double /*momentum*/, double epsilon) {
  if (!ownStatistics || mean || variance)
    return batchNorm(input, weight, bias, mean, variance, ownStatistics, epsilon).result;
  requireChannels(input);
  std::vector<size_t> dims = allDims(input);
  Expr x =
      standardize(widen(input), {dims.begin() + 2, dims.end()}, epsilon, /*centre=*/true).result;
  return cast(affine(x, perChannel(input, weight), perChannel(input, bias)), input.dtype());
}

/// Standardizes the trailing `shape` of `input`.
Standardized normalize(Expr input, const Indices &shape, MaybeExpr weight, MaybeExpr bias,
                       double epsilon, bool centre) {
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
  Expr x = checked(input, false);
  std::vector<size_t> dims(shape.size());
  std::ranges::iota(dims, x.rank() - shape.size());
  Standardized norm = standardize(x, dims, epsilon, centre);
  norm.result = cast(affine(norm.result, parameter(weight), parameter(bias)), input.dtype());
  return norm;
}

void defineBatchNorms(OpRegistry &ops) {
  using M = MaybeExpr;
  constexpr std::string_view parameters = "Tensor input, Tensor? weight, Tensor? bias";
  constexpr std::string_view running = "Tensor? running_mean, Tensor? running_var";
  auto define = [&](std::string_view name, std::string_view middle, auto body) {
    ops.define(
        fmt::format("aten::{}({}, {}, float momentum, float eps) -> (Tensor, Tensor, Tensor)", name,
                    parameters, middle),
        body);
  };
  auto native = [](Expr input, M weight, M bias, M mean, M variance, bool training, double,
                   double eps) {
    return withStatistics(batchNorm(input, weight, bias, mean, variance, training, eps), weight,
                          bias);
  };
  for (const char *name : {"native_batch_norm", "_native_batch_norm_legit"})
    define(name, fmt::format("{}, bool training", running), native);
  define("_native_batch_norm_legit", "bool training",
         [=](Expr input, M weight, M bias, bool training, double, double eps) {
           return native(input, weight, bias, {}, {}, training, 0, eps);
         });
  define("_native_batch_norm_legit_no_training", running,
         [=](Expr input, M weight, M bias, M mean, M variance, double, double eps) {
           return native(input, weight, bias, mean, variance, false, 0, eps);
         });
  ops.define(
      fmt::format("aten::batch_norm({}, {}, bool training, float momentum, float eps, "
                  "bool cudnn_enabled) -> Tensor",
                  parameters, running),
      [](Expr input, M weight, M bias, M mean, M variance, bool training, double, double eps) {
        if (input.rank() == 1 && input.assumptions().equal(input.size(0), 0))
          return input;
        return batchNorm(input, weight, bias, mean, variance, training, eps).result;
      });
  ops.define(
      fmt::format("aten::instance_norm({}, {}, bool use_input_stats, float momentum, float eps, "
                  "bool cudnn_enabled) -> Tensor",
                  parameters, running),
      instanceNorm);
}

} // namespace

Expr meanOver(Expr x, const std::vector<size_t> &dims) {
  Index count = 1;
  for (size_t dim : dims)
    count = count * x.size(dim);
  return reduce(ScalarOp::Add, x, dims) / sizeLiteral(x, count);
}

Standardized standardize(Expr x, const std::vector<size_t> &dims, double epsilon, bool centre) {
  Expr mean = centre ? meanOver(x, dims) : literal(x, 0);
  x = centre ? x - mean : x;
  Expr scale = 1 / sqrt(meanOver(x * x, dims) + epsilon);
  return {x * scale, mean, scale};
}

Expr affine(Expr x, MaybeExpr weight, MaybeExpr bias) {
  if (weight && bias)
    return fma(x, *weight, *bias);
  return weight ? x * *weight : bias ? x + *bias : x;
}

void defineNormalizationOps(OpRegistry &ops) {
  for (bool logarithm : {false, true})
    ops.define(
        fmt::format("aten::{}softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
                    logarithm ? "log_" : ""),
        [logarithm](Expr self, int64_t dim, std::optional<DType> dtype) {
          return softmax(self, dim, dtype, logarithm);
        });
  for (bool logarithm : {false, true})
    ops.define(fmt::format("aten::_{}softmax(Tensor self, int dim, bool half_to_float) -> Tensor",
                           logarithm ? "log_" : ""),
               [logarithm](Expr self, int64_t dim, bool widens) {
                 return softmax(widens ? widen(self) : self, dim, std::nullopt, logarithm);
               });
  ops.define("aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
             [](Expr self, int64_t dim, MaybeDType dtype) {
               Expr result = softmax(self, dim, dtype, /*logarithm=*/false);
               Expr highest = reduce(ScalarOp::Max, operandAs(self, result.dtype()),
                                     wrapDims({dim}, self.rank()));
               return where(equal(highest, -infinity), 0, result);
             });
  ops.define("aten::layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, "
             "Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor",
             [](Expr input, const Indices &shape, MaybeExpr weight, MaybeExpr bias, double eps) {
               return normalize(input, shape, weight, bias, eps, /*centre=*/true).result;
             });
  ops.define("aten::native_layer_norm(Tensor input, int[] normalized_shape, Tensor? weight, "
             "Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
             [](Expr input, const Indices &shape, MaybeExpr weight, MaybeExpr bias, double eps) {
               return withStatistics(normalize(input, shape, weight, bias, eps, /*centre=*/true),
                                     weight, bias);
             });
  defineBatchNorms(ops);
  ops.define("aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, "
             "Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor",
             [](Expr input, int64_t groups, MaybeExpr weight, MaybeExpr bias, double eps) {
               return groupNorm(input, groups, weight, bias, eps).result;
             });
  using Size = const Index &;
  ops.define("aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, int N, int C, "
             "int HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
             [](Expr input, MaybeExpr weight, MaybeExpr bias, Size, Size, Size, int64_t groups,
                double eps) {
               return withStatistics(groupNorm(input, groups, weight, bias, eps), weight, bias);
             });
  ops.define(
      "aten::rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, "
      "float? eps=None) -> Tensor",
      [](Expr input, const Indices &shape, MaybeExpr weight, std::optional<double> eps) {
        double epsilon = input.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                         : std::numeric_limits<float>::epsilon();
        return normalize(input, shape, weight, {}, eps.value_or(epsilon), /*centre=*/false).result;
      });
}

} // namespace fusejit
