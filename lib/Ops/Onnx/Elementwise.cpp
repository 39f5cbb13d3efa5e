// Arithmetic and activations whose meaning or attributes differ from PyTorch's.

#include "Onnx.h"

#include <cmath>
#include <numbers>

namespace fusejit::onnx {
namespace {

void requireSameDType(Expr a, Expr b) {
  if (a.dtype() != b.dtype())
    fail("{} and {} must have one dtype", a.describe(), b.describe());
}

Expr divide(Expr a, Expr b) {
  requireSameDType(a, b);
  return foldIntegers(cast(widen(a) / widen(b), a.dtype()));
}

Expr modulo(Expr a, Expr b, int64_t truncates) {
  Expr rest = applyTensorOp(truncates ? "aten::fmod" : "aten::remainder", a, {b});
  if (truncates || !isFloat(a.dtype()))
    return rest;
  return where(equal(widen(rest), 0), where(widen(b) < 0, -0.0, literal(rest, 0)), rest);
}

Expr raise(Expr base, Expr exponent) {
  if (tensorOf(exponent.value) && product(exponent.sizes()) == 1 && exponent.rank() <= base.rank())
    exponent = scalarFrom(exponent);
  DType dtype = base.dtype();
  if (!isFloat(dtype) && !isFloat(exponent.dtype()))
    return applyTensorOp("aten::pow", base, {cast(exponent, dtype)});
  // The parity of a large integer exponent is lost in float32.
  bool isNarrow = isFloat(exponent.dtype()) || scalarOf(exponent.value);
  Expr x = isFloat(dtype) && isNarrow ? widen(base) : cast(base, DType::Float64);
  Expr y = cast(exponent, x.dtype());
  // A root differs from a power only at -0 and -inf.
  if (auto constant = scalarOf(y.value); constant && std::abs(constant->toFloat()) == 0.5)
    x = where(equal(x, -infinity), infinity, x + 0);
  return cast(power(x, y), dtype);
}

/// A count that is negative, or at least the width, shifts every bit out.
Expr shift(Expr x, Expr count, const std::string &direction) {
  requireSameDType(x, count);
  if (direction != "LEFT" && direction != "RIGHT")
    fail("the direction '{}' is neither 'LEFT' nor 'RIGHT'", direction);
  bool left = direction == "LEFT";
  Expr fits = (count >= 0) & (count < static_cast<double>(8 * byteSize(x.dtype())));
  Expr shifted = map(left ? ScalarOp::ShiftLeft : ScalarOp::ShiftRight, {x, where(fits, count, 0)});
  return where(fits, shifted, left ? literal(x, 0) : where(x < 0, -1, literal(x, 0)));
}

Expr clip(Expr x, MaybeExpr low, MaybeExpr high) {
  auto limit = [&](MaybeExpr given) { return given ? cast(scalarFrom(*given), x.dtype()) : given; };
  return low || high ? clamp(x, limit(low), limit(high)) : x;
}

Expr bitCast(Expr x, DType dtype) {
  if (byteSize(dtype) != byteSize(x.dtype()))
    fail("the bits of {} do not fit {}", x.describe(), toString(dtype));
  if (dtype == DType::Bool || x.dtype() == DType::Bool)
    return cast(x, dtype);
  return x.builder->create(kindOf(ScalarOp::Bitcast), {&x, 1}, dtype, x.sizes());
}

Abstract dropOut(Expr x, MaybeExpr ratio, MaybeExpr training, MaybeInt /*seed*/, bool floatMask) {
  requireInference(training && loneElementOf(*training).toFloat() != 0 &&
                   (!ratio || loneElementOf(*ratio).toFloat() != 0));
  Expr kept = x.builder->scalar(Scalar::fromInt(1, floatMask ? x.dtype() : DType::Bool));
  return tupleOf({x, expand(kept, x.sizes())});
}

Expr expMinusOne(Expr x) { return map(ScalarOp::Expm1, {x}); }
Expr swish(Expr x, double alpha) { return x / (1 + exp(-(x * alpha))); }

Expr gelu(Expr x, const std::string &approximate) {
  if (approximate != "tanh")
    return applyTensorOp("aten::gelu", x, {approximate});
  // As a sigmoid, 1 + tanh keeps its digits far below zero.
  Expr cubic = fma(x * x * x, literal(x, 0.044715), x);
  return x / (1 + exp(cubic * (-2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi)));
}

void defineArithmetic(OpRegistry &ops) {
  ops.define("onnx::Div(Tensor A, Tensor B) -> Tensor", divide);
  ops.define("onnx::Mod(Tensor A, Tensor B, *, int fmod=0) -> Tensor", modulo);
  ops.define("onnx::Pow(Tensor X, Tensor Y) -> Tensor", raise);
  ops.define("onnx::BitShift(Tensor X, Tensor Y, *, str direction) -> Tensor", shift);
  ops.define("onnx::BitCast(Tensor input, *, ScalarType to) -> Tensor", bitCast);
  ops.define("onnx::Clip(Tensor input, Tensor? min=None, Tensor? max=None) -> Tensor", clip);
  ops.define("onnx::Sign(Tensor input) -> Tensor",
             [](Expr x) { return where(isNan(widen(x)), x, applyTensorOp("aten::sign", x)); });
  ops.define("onnx::IsInf(Tensor X, *, int detect_negative=1, int detect_positive=1) -> Tensor",
             [](Expr x, int64_t negative, int64_t positive) {
               requireFloat(x);
               // Nothing equals NaN.
               auto is = [&](double value) { return equal(widen(x), value); };
               return is(negative ? -infinity : std::nan("")) |
                      is(positive ? infinity : std::nan(""));
             });
  ops.define("onnx::Dropout(Tensor data, Tensor? ratio=None, Tensor? training_mode=None, *, "
             "int? seed=None, bool float_mask=False) -> (Tensor, Tensor)",
             dropOut);
}

/// Defines an op whose `body` takes its input in the type that it is computed in.
template <typename... Attributes>
void defineActivation(OpRegistry &ops, std::string_view schema, Expr (*body)(Expr, Attributes...)) {
  ops.define(schema, [body](Expr x, Attributes... attributes) {
    return cast(body(isFloat(x.dtype()) ? widen(x) : cast(x, DType::Float64), attributes...),
                x.dtype());
  });
}

void defineActivations(OpRegistry &ops) {
  auto define = [&](std::string_view head, auto body) {
    defineActivation(ops, fmt::format("{} -> Tensor", head), +body);
  };
  define("onnx::Celu(Tensor X, *, float alpha=1)",
         [](Expr x, double alpha) { return where(x > 0, x, expMinusOne(x / alpha) * alpha); });
  define("onnx::Elu(Tensor X, *, float alpha=1)",
         [](Expr x, double alpha) { return where(x < 0, expMinusOne(x) * alpha, x); });
  define("onnx::Selu(Tensor X, *, float alpha=1.67326319217681884765625, "
         "float gamma=1.05070102214813232421875)",
         [](Expr x, double alpha, double gamma) {
           return where(x > 0, x, expMinusOne(x) * alpha) * gamma;
         });
  define(
      "onnx::HardSigmoid(Tensor X, *, float alpha=0.2, float beta=0.5)",
      [](Expr x, double alpha, double beta) { return maximum(0, minimum(1, x * alpha + beta)); });
  define("onnx::LeakyRelu(Tensor X, *, float alpha=0.01)",
         [](Expr x, double alpha) { return where(x < 0, x * alpha, x); });
  define("onnx::ThresholdedRelu(Tensor X, *, float alpha=1)",
         [](Expr x, double alpha) { return where(x > alpha, x, 0); });
  define("onnx::Shrink(Tensor input, *, float bias=0, float lambd=0.5)",
         [](Expr x, double bias, double limit) {
           return where(x < -limit, x + bias, where(x > limit, x - bias, 0));
         });
  define("onnx::Softplus(Tensor X)",
         [](Expr x) { return maximum(0, x) + map(ScalarOp::Log1p, {exp(-abs(x))}); });
  define("onnx::Softsign(Tensor input)", [](Expr x) { return x / (1 + abs(x)); });
  define("onnx::Swish(Tensor X, *, float alpha=1)", swish);
  define("onnx::Gelu(Tensor X, *, str approximate='none')", gelu);
  define("onnx::SwiGLU(Tensor A, Tensor B, *, float alpha=1)", [](Expr gate, Expr x, double alpha) {
    return swish(gate, alpha) * cast(x, gate.dtype());
  });
  define("onnx::GeGLU(Tensor A, Tensor B, *, str approximate='none')",
         [](Expr gate, Expr x, const std::string &approximate) {
           return gelu(gate, approximate) * cast(x, gate.dtype());
         });
  ops.define("onnx::PRelu(Tensor X, Tensor slope) -> Tensor", [](Expr x, Expr slope) {
    requireSameDType(x, slope);
    return where(widen(x) < 0, multiply(x, expand(slope, x.sizes())), x);
  });

  define("com_microsoft::Gelu(Tensor X)", [](Expr x) { return gelu(x, "none"); });
  define("com_microsoft::QuickGelu(Tensor X, *, float alpha=1.702)", swish);
  define("com_microsoft::BiasGelu(Tensor A, Tensor B)",
         [](Expr x, Expr bias) { return gelu(x + cast(bias, x.dtype()), "none"); });
  define("com_microsoft::FastGelu(Tensor X, Tensor? bias=None)", [](Expr x, MaybeExpr bias) {
    return gelu(bias ? x + cast(*bias, x.dtype()) : x, "tanh");
  });
}

} // namespace

void defineElementwiseOps(OpRegistry &ops) {
  defineArithmetic(ops);
  defineActivations(ops);
}

} // namespace fusejit::onnx
