// Integer products are summed in float64, which is exact and runs on the matmul's tiles.

#include "Quantization.h"

#include "../Normalization.h"

namespace fusejit::onnx {
namespace {

/// Rounds half to even, adds the zero point and saturates.
Expr saturate(Expr scaled, MaybeExpr zero, DType dtype) {
  if (!isInteger(dtype) || byteSize(dtype) > 2)
    fail("quantising to {} is not supported", toString(dtype));
  Expr whole = map(ScalarOp::Round, {scaled});
  whole = zero ? whole + cast(*zero, whole.dtype()) : whole;
  double lowest = identityOf(ScalarOp::Max, dtype).toFloat();
  return cast(minimum(largestOf(dtype), maximum(lowest, whole)), dtype);
}

/// The integers less their zero point, which lies along `axis`.
Expr centred(Expr x, MaybeExpr zero, int64_t axis, DType dtype, int64_t block = 0) {
  if (!isInteger(x.dtype()))
    fail("expected quantised integers, but got {}", x.describe());
  DType exact = byteSize(x.dtype()) > 2 ? DType::Int64 : DType::Int32;
  return cast(zero ? cast(x, exact) - cast(spread(*zero, x, axis, block), exact) : x, dtype);
}

Expr quantize(Expr x, Expr scale, MaybeExpr zero, int64_t axis, int64_t block, MaybeDType dtype,
              MaybeDType precision) {
  DType quotient = floatType(precision.value_or(scale.dtype()));
  Expr scaled = operandAs(x, quotient) / operandAs(spread(scale, x, axis, block), quotient);
  return saturate(operandAs(scaled, quotient), zero ? spread(*zero, x, axis, block) : zero,
                  zero ? zero->dtype() : dtype.value_or(DType::UInt8));
}

/// To uint8, over the range of its elements and zero.
Quantized quantizeOverRange(Expr input) {
  requireFloat(input);
  Expr x = widen(input);
  auto extreme = [&](ScalarOp op) {
    return map(op, {scalarFrom(reduce(op, x, allDims(x))), literal(x, 0)});
  };
  Expr lowest = extreme(ScalarOp::Min);
  Expr width = extreme(ScalarOp::Max) - lowest;
  Expr scale = where(equal(width, 0), 1, width / largestOf(DType::UInt8));
  Expr zero = saturate(-lowest / scale, {}, DType::UInt8);
  return {saturate(x / scale, zero, DType::UInt8), scale, zero};
}

Expr wrapToInt32(Expr exact) { return cast(cast(exact, DType::Int64), DType::Int32); }

/// `a` may have a zero point for each row, and `b` for each column.
Expr integerProduct(Expr a, Expr b, MaybeExpr zeroOfA, MaybeExpr zeroOfB) {
  return wrapToInt32(applyTensorOp("aten::matmul", centred(a, zeroOfA, -2, DType::Float64),
                                   {centred(b, zeroOfB, -1, DType::Float64)}));
}

/// What a unit of the product of `a` and `b` stands for.
Expr unitOfProduct(const Quantized &a, const Quantized &b, Expr product) {
  return cast(spread(a.scale, product, -2), DType::Float32) *
         cast(spread(b.scale, product, -1), DType::Float32);
}

Expr requantize(Expr sums, Expr unit, Expr scale, Expr zero) {
  Expr factor = unit / cast(spread(scale, sums, -2), DType::Float32);
  return saturate(cast(sums, DType::Float32) * factor, spread(zero, sums, -2), zero.dtype());
}

/// `attributes` are those of onnx::Conv, in order.
Expr integerConvolution(Expr x, Expr weights, MaybeExpr zero, MaybeExpr weightZero,
                        std::vector<Abstract> attributes) {
  attributes.insert(attributes.begin(), {centred(weights, weightZero, 0, DType::Float64), None()});
  return wrapToInt32(applyTensorOp("onnx::Conv", centred(x, zero, 1, DType::Float64), attributes));
}

void defineConversions(OpRegistry &ops) {
  for (const char *domain : {"onnx", "com_microsoft"}) {
    constexpr std::string_view arguments =
        "Tensor x, Tensor scale, Tensor? zero_point=None, *, "
        "int axis=1, int block_size=0, ScalarType? output_dtype=None";
    ops.define(
        fmt::format("{}::QuantizeLinear({}, ScalarType? precision=None, int saturate=1) -> Tensor",
                    domain, arguments),
        quantize);
    ops.define(fmt::format("{}::DequantizeLinear({}) -> Tensor", domain, arguments), dequantize);
  }
  ops.define("onnx::DynamicQuantizeLinear(Tensor x) -> (Tensor, Tensor, Tensor)", [](Expr x) {
    auto [values, scale, zero] = quantizeOverRange(x);
    return tupleOf({values, scale, *zero});
  });
}

void defineProducts(OpRegistry &ops) {
  ops.define("onnx::MatMulInteger(Tensor A, Tensor B, Tensor? a_zero_point=None, "
             "Tensor? b_zero_point=None) -> Tensor",
             integerProduct);
  ops.define("onnx::QLinearMatMul(Tensor a, Tensor a_scale, Tensor a_zero_point, Tensor b, "
             "Tensor b_scale, Tensor b_zero_point, Tensor y_scale, Tensor y_zero_point) -> Tensor",
             [](Expr a, Expr scaleOfA, Expr zeroOfA, Expr b, Expr scaleOfB, Expr zeroOfB,
                Expr scale, Expr zero) {
               Expr sums = integerProduct(a, b, zeroOfA, zeroOfB);
               return requantize(sums, unitOfProduct({a, scaleOfA}, {b, scaleOfB}, sums), scale,
                                 zero);
             });
  ops.define("com_microsoft::MatMulIntegerToFloat(Tensor A, Tensor B, Tensor a_scale, "
             "Tensor b_scale, Tensor? a_zero_point=None, Tensor? b_zero_point=None, "
             "Tensor? bias=None) -> Tensor",
             [](Expr a, Expr b, Expr scaleOfA, Expr scaleOfB, MaybeExpr zeroOfA, MaybeExpr zeroOfB,
                MaybeExpr bias) {
               return scaledProduct({a, scaleOfA, zeroOfA}, {b, scaleOfB, zeroOfB}, bias);
             });
  ops.define("com_microsoft::DynamicQuantizeMatMul(Tensor A, Tensor B, Tensor b_scale, "
             "Tensor? b_zero_point=None, Tensor? bias=None) -> Tensor",
             [](Expr a, Expr b, Expr scale, MaybeExpr zero, MaybeExpr bias) {
               return scaledProduct(quantizeOverRange(a), {b, scale, zero}, bias);
             });
}

void defineConvolutions(OpRegistry &ops) {
  constexpr std::string_view attributes =
      "*, str auto_pad='NOTSET', int[] dilations=[], int group=1, "
      "int[] pads=[], int[] strides=[], int[] kernel_shape=[]";
  using A = const Abstract &;
  ops.define(fmt::format("onnx::ConvInteger(Tensor x, Tensor w, Tensor? x_zero_point=None, "
                         "Tensor? w_zero_point=None, {}) -> Tensor",
                         attributes),
             [](Expr x, Expr weights, MaybeExpr zero, MaybeExpr weightZero, A autoPad, A dilations,
                A groups, A pads, A strides, A taps) {
               return integerConvolution(x, weights, zero, weightZero,
                                         {autoPad, dilations, groups, pads, strides, taps});
             });
  ops.define(
      fmt::format("onnx::QLinearConv(Tensor x, Tensor x_scale, Tensor x_zero_point, Tensor w, "
                  "Tensor w_scale, Tensor w_zero_point, Tensor y_scale, Tensor y_zero_point, "
                  "Tensor? B=None, {}) -> Tensor",
                  attributes),
      [](Expr x, Expr inputScale, Expr inputZero, Expr weights, Expr weightScale, Expr weightZero,
         Expr scale, Expr zero, MaybeExpr bias, A autoPad, A dilations, A groups, A pads, A strides,
         A taps) {
        Expr sums = integerConvolution(x, weights, inputZero, weightZero,
                                       {autoPad, dilations, groups, pads, strides, taps});
        sums = bias ? sums + cast(spread(*bias, sums, 1), sums.dtype()) : sums;
        Expr unit = cast(scalarFrom(inputScale), DType::Float32) *
                    cast(spread(weightScale, sums, 1), DType::Float32);
        return requantize(sums, unit, scale, zero);
      });
}

/// What ONNX Runtime's static quantiser leaves between the quantised products of a model.
void defineLayers(OpRegistry &ops) {
  static constexpr auto real = [](Expr x, Expr scale, MaybeExpr zero) {
    return dequantize(x, scalarFrom(scale), zero, 0, 0, DType::Float32);
  };
  static constexpr auto like = [](Expr model, Expr x, Expr scale, MaybeExpr zero) {
    return quantize(x, scalarFrom(scale), zero, 0, 0, model.dtype(), DType::Float32);
  };
  for (ScalarOp op : {ScalarOp::Add, ScalarOp::Mul})
    ops.define(
        fmt::format("com_microsoft::QLinear{}(Tensor A, Tensor A_scale, Tensor? A_zero_point, "
                    "Tensor B, Tensor B_scale, Tensor? B_zero_point, Tensor C_scale, "
                    "Tensor? C_zero_point=None) -> Tensor",
                    op == ScalarOp::Add ? "Add" : "Mul"),
        [op](Expr a, Expr scaleOfA, MaybeExpr zeroOfA, Expr b, Expr scaleOfB, MaybeExpr zeroOfB,
             Expr scale, MaybeExpr zero) {
          return like(a, map(op, {real(a, scaleOfA, zeroOfA), real(b, scaleOfB, zeroOfB)}), scale,
                      zero);
        });
  ops.define(
      "com_microsoft::QLinearGlobalAveragePool(Tensor X, Tensor x_scale, "
      "Tensor x_zero_point, Tensor y_scale, Tensor y_zero_point, *, int channels_last=0) -> Tensor",
      [](Expr x, Expr inputScale, Expr inputZero, Expr scale, Expr zero, int64_t channelsLast) {
        size_t first = existingDim(x, 1) + (channelsLast ? 0 : 1);
        std::vector<size_t> dims = dimsFrom(first, x.rank() - (channelsLast ? 1 : 0));
        return like(x, meanOver(real(x, inputScale, inputZero), dims), scale, zero);
      });
  ops.define("com_microsoft::QGemm(Tensor A, Tensor a_scale, Tensor a_zero_point, Tensor B, "
             "Tensor b_scale, Tensor? b_zero_point=None, Tensor? C=None, Tensor? y_scale=None, "
             "Tensor? y_zero_point=None, *, float alpha=1, int transA=0, int transB=0) -> Tensor",
             [](Expr a, Expr scaleOfA, Expr zeroOfA, Expr b, Expr scaleOfB, MaybeExpr zeroOfB,
                MaybeExpr bias, MaybeExpr scale, MaybeExpr zero, double alpha, int64_t transposesA,
                int64_t transposesB) {
               Expr sums =
                   integerProduct(transposesA ? applyTensorOp("aten::t", a) : a,
                                  transposesB ? applyTensorOp("aten::t", b) : b, zeroOfA, zeroOfB);
               sums = bias ? sums + expand(cast(*bias, sums.dtype()), sums.sizes()) : sums;
               Expr unit = unitOfProduct({a, scaleOfA}, {b, scaleOfB}, sums) * alpha;
               return scale && zero ? requantize(sums, unit, *scale, *zero)
                                    : cast(sums, DType::Float32) * unit;
             });
}

} // namespace

Expr spread(Expr parameter, Expr x, int64_t axis, int64_t block) {
  if (block == 0 && x.assumptions().equal(product(parameter.sizes()), 1))
    return scalarFrom(parameter);
  size_t dim = existingDim(x, axis);
  if (block == 0)
    return expand(parameter.rank() == 1 ? alongDim(parameter, dim, x.rank()) : parameter,
                  x.sizes());
  if (block < 0 || parameter.rank() != x.rank() ||
      !x.assumptions().equal(parameter.size(dim), ceilDiv(x.size(dim), block)))
    fail("{} does not fit blocks of {} in {}", parameter.describe(), block, x.describe());
  return expand(slice(repeatEach(parameter, dim, block), dim, 0, x.size(dim)), x.sizes());
}

Expr dequantize(Expr x, Expr scale, MaybeExpr zero, int64_t axis, int64_t block, MaybeDType asked) {
  requireFloat(scale);
  DType dtype = asked.value_or(scale.dtype());
  Expr factor = cast(spread(scale, x, axis, block), computeType(floatType(dtype)));
  return cast(centred(x, zero, axis, factor.dtype(), block) * factor, dtype);
}

Expr scaledProduct(const Quantized &a, const Quantized &b, MaybeExpr bias) {
  requireFloat(a.scale);
  Expr sums = integerProduct(a.values, b.values, a.zero, b.zero);
  Expr result = cast(sums, DType::Float32) * unitOfProduct(a, b, sums);
  return cast(bias ? result + expand(cast(*bias, DType::Float32), result.sizes()) : result,
              a.scale.dtype());
}

void defineQuantizedOps(OpRegistry &ops) {
  defineConversions(ops);
  defineProducts(ops);
  defineConvolutions(ops);
  defineLayers(ops);
  definePackedWeightOps(ops);
}

} // namespace fusejit::onnx
