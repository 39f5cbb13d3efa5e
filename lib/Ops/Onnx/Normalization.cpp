#include "../Normalization.h"
#include "Quantization.h"

namespace fusejit::onnx {
namespace {

/// Statistics are taken in float32 at least.
Expr stashed(Expr x, MaybeDType stash) {
  requireFloat(x);
  return stash == DType::Float64 ? cast(x, *stash) : widen(x);
}

/// Scales and shifts by parameters that broadcast to `x`.
Expr affineAs(Expr x, Expr scale, MaybeExpr bias, DType dtype) {
  auto parameter = [&](Expr given) {
    expand(given, x.sizes());
    return cast(given, x.dtype());
  };
  return cast(affine(x, parameter(scale), bias ? parameter(*bias) : bias), dtype);
}

Expr perChannel(Expr parameter, Expr x) {
  size_t channels = existingDim(x, 1);
  return parameter.rank() == 1 ? alongDim(parameter, channels, x.rank()) : parameter;
}

/// The result, the mean and the inverse of the deviation.
std::array<Expr, 3> normalizeFrom(Expr x, Expr scale, MaybeExpr bias, int64_t axis, double epsilon,
                                  MaybeDType stash, bool centre) {
  Standardized standard =
      standardize(stashed(x, stash), dimsFrom(existingDim(x, axis), x.rank()), epsilon, centre);
  DType statistics = stash.value_or(DType::Float32);
  return {affineAs(standard.result, scale, bias, centre ? x.dtype() : scale.dtype()),
          expand(cast(standard.mean, statistics), standard.inverseDeviation.sizes()),
          cast(standard.inverseDeviation, statistics)};
}

Abstract batchNorm(Expr x, Expr scale, Expr bias, Expr mean, Expr variance, double epsilon,
                   double momentum, int64_t training) {
  Expr wide = stashed(x, {});
  std::vector<size_t> dims = dimsFrom(existingDim(x, 1), x.rank());
  dims[0] = 0;
  auto channels = [&](Expr given) { return perChannel(cast(given, wide.dtype()), x); };
  if (!training) {
    Expr factor = 1 / sqrt(channels(variance) + epsilon) * channels(scale);
    return tupleOf(
        {affineAs(wide - channels(mean), factor, channels(bias), x.dtype()), mean, variance});
  }
  Standardized standard = standardize(wide, dims, epsilon, /*centre=*/true);
  Expr centred = wide - standard.mean;
  auto running = [&](Expr old, Expr current) {
    return cast(cast(old, wide.dtype()) * momentum + squeeze(current, dims) * (1 - momentum),
                old.dtype());
  };
  return tupleOf({affineAs(standard.result, channels(scale), channels(bias), x.dtype()),
                  running(mean, standard.mean),
                  running(variance, meanOver(centred * centred, dims))});
}

/// Before opset 21, the parameters have an element for each group, and not for each channel.
Expr groupNorm(Expr x, Expr scale, Expr bias, double epsilon, int64_t groups, MaybeDType stash) {
  Expr wide = stashed(x, stash);
  auto parameter = [&](Expr given) {
    requireRank(given, 1, "scale");
    if (groups > 0 && x.assumptions().equal(given.size(0), groups))
      given = repeatEach(given, 0, floorDiv(x.size(existingDim(x, 1)), groups));
    return cast(given, wide.dtype());
  };
  return cast(applyTensorOp("aten::group_norm", wide,
                            {Index(groups), parameter(scale), parameter(bias), epsilon}),
              x.dtype());
}

Expr instanceNorm(Expr x, Expr scale, Expr bias, double epsilon) {
  Standardized standard = standardize(stashed(x, {}), dimsFrom(existingDim(x, 1) + 1, x.rank()),
                                      epsilon, /*centre=*/true);
  return affineAs(standard.result, perChannel(scale, x), perChannel(bias, x), x.dtype());
}

/// Divides by the largest magnitude first, so that the norm cannot overflow.
Expr unitVectors(Expr input, int64_t axis, int64_t order) {
  if (order != 1 && order != 2)
    fail("the order must be 1 or 2, but it is {}", order);
  std::vector<size_t> dims{existingDim(input, axis)};
  Expr x = stashed(input, {});
  Expr largest = reduce(ScalarOp::Max, abs(x), dims);
  x = x / where((largest > 0) & (largest < infinity), largest, 1);
  Expr total = reduce(ScalarOp::Add, order == 1 ? abs(x) : x * x, dims);
  return cast(x / where(equal(total, 0), 1, order == 1 ? total : sqrt(total)), input.dtype());
}

Expr meanVarianceNorm(Expr x, const std::optional<Ints> &axes, double epsilon) {
  std::vector<size_t> dims = wrapDims(axes.value_or(Ints{0, 2, 3}), x.rank());
  dims = dims.empty() ? allDims(x) : dims;
  Expr centred = stashed(x, {}) - meanOver(widen(x), dims);
  return cast(centred / (sqrt(meanOver(centred * centred, dims)) + epsilon), x.dtype());
}

Expr localResponseNorm(Expr input, double alpha, double beta, double bias, int64_t size) {
  if (size < 1)
    fail("the size must be positive, but it is {}", size);
  Expr x = stashed(input, {});
  auto zeros = [&](int64_t width) {
    return expand(literal(x, 0), withSize(x.sizes(), existingDim(x, 1), width));
  };
  Expr squares = concat({zeros((size - 1) / 2), x * x, zeros(size / 2)}, 1);
  Indices sizes = x.sizes();
  sizes.insert(sizes.begin(), size);
  Indices at = coordinatesOf(sizes);
  at[2] = at[2] + at[0];
  Expr total =
      squeeze(reduce(ScalarOp::Add, view(squares, sizes, {at.begin() + 1, at.end()}), {0}), {0});
  return cast(x / power(total * (alpha / static_cast<double>(size)) + bias, literal(x, beta)),
              input.dtype());
}

Abstract skipNorm(Expr x, Expr skip, Expr scale, MaybeExpr shift, MaybeExpr bias, double epsilon,
                  bool centre) {
  Expr sum = stashed(x, {});
  sum = sum + expand(cast(skip, sum.dtype()), x.sizes());
  sum = bias ? sum + cast(*bias, sum.dtype()) : sum;
  auto [result, mean, inverse] = normalizeFrom(sum, scale, shift, -1, epsilon, {}, centre);
  return tupleOf({cast(result, x.dtype()), mean, inverse, cast(sum, x.dtype())});
}

Abstract embedAndNormalize(Expr ids, MaybeExpr segments, Expr words, Expr places,
                           MaybeExpr segmentTable, Expr scale, Expr shift, MaybeExpr mask,
                           MaybeExpr placeIds, double epsilon) {
  requireRank(ids, 2, "input_ids");
  auto rows = [&](Expr table, Expr picks) {
    return stashed(cast(applyTensorOp("aten::embedding", table, {picks}), words.dtype()), {});
  };
  Expr sum = rows(words, ids) +
             rows(places, placeIds ? *placeIds : positions(*ids.builder, ids.sizes(), 1));
  if (segments && segmentTable)
    sum = sum + rows(*segmentTable, *segments);
  Expr valid = mask ? equal(expand(*mask, ids.sizes()), 1) : expand(literal(ids, 0), ids.sizes());
  Expr lengths = squeeze(reduce(ScalarOp::Add, cast(valid, DType::Int32), {1}), {1});
  Expr result = normalizeFrom(sum, scale, shift, -1, epsilon, {}, /*centre=*/true)[0];
  return tupleOf({cast(result, words.dtype()), lengths, cast(sum, words.dtype())});
}

/// Its three tables and two parameters each come with a scale and a zero point.
Abstract embedQuantized(Expr ids, MaybeExpr segments, Expr words, Expr places,
                        MaybeExpr segmentTable, Expr scale, Expr shift, MaybeExpr mask,
                        Expr wordUnit, Expr placeUnit, MaybeExpr segmentUnit, Expr scaleUnit,
                        Expr shiftUnit, Expr wordZero, Expr placeZero, MaybeExpr segmentZero,
                        Expr scaleZero, Expr shiftZero, double epsilon) {
  auto real = [](Expr x, Expr unit, MaybeExpr zero) { return dequantize(x, unit, zero, 0, 0, {}); };
  if (segmentTable && !segmentUnit)
    fail("the segments' table needs a scale");
  return embedAndNormalize(
      ids, segments, real(words, wordUnit, wordZero), real(places, placeUnit, placeZero),
      segmentTable ? real(*segmentTable, *segmentUnit, segmentZero) : segmentTable,
      real(scale, scaleUnit, scaleZero), real(shift, shiftUnit, shiftZero), mask, {}, epsilon);
}

void defineLayerNorms(OpRegistry &ops) {
  constexpr std::string_view attributes =
      "*, int axis=-1, float epsilon=1e-05, ScalarType? stash_type=None";
  ops.define(
      fmt::format("onnx::LayerNormalization(Tensor X, Tensor Scale, Tensor? B=None, {}) -> "
                  "(Tensor, Tensor, Tensor)",
                  attributes),
      [](Expr x, Expr scale, MaybeExpr bias, int64_t axis, double epsilon, MaybeDType stash) {
        auto all = normalizeFrom(x, scale, bias, axis, epsilon, stash, /*centre=*/true);
        return tupleOf({all.begin(), all.end()});
      });
  ops.define(
      fmt::format("onnx::RMSNormalization(Tensor X, Tensor scale, {}) -> Tensor", attributes),
      [](Expr x, Expr scale, int64_t axis, double epsilon, MaybeDType stash) {
        return normalizeFrom(x, scale, {}, axis, epsilon, stash, /*centre=*/false)[0];
      });
  ops.define(fmt::format("onnx::SimplifiedLayerNormalization(Tensor X, Tensor scale, {}) -> "
                         "(Tensor, Tensor)",
                         attributes),
             [](Expr x, Expr scale, int64_t axis, double epsilon, MaybeDType stash) {
               auto all = normalizeFrom(x, scale, {}, axis, epsilon, stash, /*centre=*/false);
               return tupleOf({all[0], all[2]});
             });
  ops.define("com_microsoft::SkipLayerNormalization(Tensor input, Tensor skip, Tensor gamma, "
             "Tensor? beta=None, Tensor? bias=None, *, float epsilon=1e-12) -> "
             "(Tensor, Tensor, Tensor, Tensor)",
             [](Expr x, Expr skip, Expr scale, MaybeExpr shift, MaybeExpr bias, double epsilon) {
               return skipNorm(x, skip, scale, shift, bias, epsilon, /*centre=*/true);
             });
  ops.define("com_microsoft::SkipSimplifiedLayerNormalization(Tensor input, Tensor skip, "
             "Tensor gamma, Tensor? bias=None, *, float epsilon=1e-12) -> "
             "(Tensor, Tensor, Tensor, Tensor)",
             [](Expr x, Expr skip, Expr scale, MaybeExpr bias, double epsilon) {
               return skipNorm(x, skip, scale, {}, bias, epsilon, /*centre=*/false);
             });
  ops.define("com_microsoft::EmbedLayerNormalization(Tensor input_ids, Tensor? segment_ids, "
             "Tensor word_embedding, Tensor position_embedding, Tensor? segment_embedding, "
             "Tensor gamma, Tensor beta, Tensor? mask=None, Tensor? position_ids=None, *, "
             "float epsilon=1e-12, int mask_index_type=1) -> (Tensor, Tensor, Tensor)",
             embedAndNormalize);
  ops.define(
      "com_microsoft::QEmbedLayerNormalization(Tensor input_ids, Tensor? segment_ids, "
      "Tensor word_embedding, Tensor position_embedding, Tensor? segment_embedding, "
      "Tensor gamma, Tensor beta, Tensor? mask, Tensor word_scale, Tensor position_scale, "
      "Tensor? segment_scale, Tensor gamma_scale, Tensor beta_scale, Tensor word_zero_point, "
      "Tensor position_zero_point, Tensor? segment_zero_point, Tensor gamma_zero_point, "
      "Tensor beta_zero_point, *, float epsilon=1e-12, int mask_index_type=1) -> "
      "(Tensor, Tensor, Tensor)",
      embedQuantized);
}

} // namespace

void defineNormalizationOps(OpRegistry &ops) {
  defineLayerNorms(ops);
  ops.define("onnx::BatchNormalization(Tensor X, Tensor scale, Tensor B, Tensor input_mean, "
             "Tensor input_var, *, float epsilon=1e-05, float momentum=0.9, int training_mode=0, "
             "int spatial=1) -> (Tensor, Tensor, Tensor)",
             batchNorm);
  ops.define("onnx::GroupNormalization(Tensor X, Tensor scale, Tensor bias, *, "
             "float epsilon=1e-05, int num_groups, ScalarType? stash_type=None) -> Tensor",
             groupNorm);
  ops.define("onnx::InstanceNormalization(Tensor input, Tensor scale, Tensor B, *, "
             "float epsilon=1e-05) -> Tensor",
             instanceNorm);
  ops.define("onnx::LpNormalization(Tensor input, *, int axis=-1, int p=2) -> Tensor", unitVectors);
  ops.define("onnx::MeanVarianceNormalization(Tensor X, *, int[]? axes=None, float epsilon=1e-09) "
             "-> Tensor",
             meanVarianceNorm);
  ops.define("onnx::LRN(Tensor X, *, float alpha=0.0001, float beta=0.75, float bias=1, int size) "
             "-> Tensor",
             localResponseNorm);
}

} // namespace fusejit::onnx
