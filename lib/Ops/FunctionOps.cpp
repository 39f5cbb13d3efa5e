// The rarer pointwise functions.

#include "Families.h"

#include <cmath>
#include <numbers>

namespace fusejit {
namespace {

using std::numbers::pi;

/// Reads the sign bit, which zeros and NaN have too.
Expr isNegative(Expr x) {
  if (!isFloat(x.dtype()))
    return x < 0;
  DType bits = x.dtype() == DType::Float64 ? DType::Int64 : DType::Int32;
  return x.builder->create(kindOf(ScalarOp::Bitcast), {&x, 1}, bits, x.sizes()) < 0;
}

Expr logAddExp(Expr a, Expr b, double logOfBase) {
  Expr sum = maximum(a, b) + map(ScalarOp::Log1p, {exp(-abs(a - b) * logOfBase)}) / logOfBase;
  return where(equal(abs(a), infinity) & equal(a, b), a, sum);
}

Expr hypot(Expr a, Expr b) {
  Expr larger = maximum(abs(a), abs(b));
  Expr ratio = minimum(abs(a), abs(b)) / larger;
  Expr length = where(equal(larger, 0), 0, larger * sqrt(fma(ratio, ratio, literal(a, 1))));
  return where(equal(abs(a), infinity) | equal(abs(b), infinity), infinity, length);
}

/// A count that is negative or past the width shifts every bit out.
Expr shift(ScalarOp op, Expr x, Expr count) {
  rejectBool(x.dtype());
  auto highest = static_cast<double>(8 * byteSize(x.dtype()) - 1);
  Expr fits = (count >= 0) & (count <= highest);
  Expr shifted = map(op, {x, where(fits, count, highest)});
  return op == ScalarOp::ShiftRight && isSigned(x.dtype()) ? shifted : where(fits, shifted, 0);
}

Expr isClose(Expr self, Expr other, double relative, double absolute, bool equalNan) {
  if (self.dtype() != other.dtype() || relative < 0 || absolute < 0)
    fail("cannot compare {} with {} within those tolerances", self.describe(), other.describe());
  Expr b = operandAs(other, floatType(other.dtype()));
  Expr error = abs(cast(self, b.dtype()) - b);
  Expr close = equal(widen(self), widen(other)) |
               ((error < infinity) & (error <= absolute + abs(b * relative)));
  return equalNan ? close | (isNan(widen(self)) & isNan(b)) : close;
}

Expr roundTo(Expr self, int64_t decimals) {
  requireFloat(self);
  double unit = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  Expr x = widen(self);
  return cast(decimals < 0 ? map(ScalarOp::Round, {x / unit}) * unit
                           : map(ScalarOp::Round, {x * unit}) / unit,
              self.dtype());
}

Expr onFloats(Expr x, const std::function<Expr(Expr)> &body) {
  DType dtype = floatType(x.dtype());
  return cast(body(operandAs(x, dtype)), dtype);
}

void defineUnary(OpRegistry &ops) {
  auto define = [&](std::string_view name, std::function<Expr(Expr)> body) {
    ops.define(fmt::format("aten::{}(Tensor self) -> Tensor", name), std::move(body));
  };
  auto defineFloat = [&](std::string_view name, Expr (*body)(Expr)) {
    define(name, [body](Expr x) { return onFloats(x, body); });
  };
  defineFloat("deg2rad", [](Expr x) { return x * (pi / 180); });
  defineFloat("rad2deg", [](Expr x) { return x * (180 / pi); });
  defineFloat("sinc", [](Expr x) {
    return where(equal(x, 0), 1, map(ScalarOp::Sin, {x * pi}) / (x * pi));
  });
  defineFloat("special_ndtr", [](Expr x) {
    return (1 + map(ScalarOp::Erf, {x * (1 / std::numbers::sqrt2)})) * 0.5;
  });
  define("frac", [](Expr x) {
    requireFloat(x);
    return cast(widen(x) - map(ScalarOp::Trunc, {widen(x)}), x.dtype());
  });
  define("signbit", [](Expr x) { return isNegative(widen(x)); });
  for (double limit : {infinity, -infinity})
    define(limit > 0 ? "isposinf" : "isneginf",
           [limit](Expr x) { return equal(operandAs(x, floatType(x.dtype())), limit); });
  ops.define("aten::round.decimals(Tensor self, *, int decimals) -> Tensor", roundTo);
  ops.define("aten::logit(Tensor self, float? eps=None) -> Tensor",
             [](Expr self, std::optional<double> eps) {
               return onFloats(self, [&](Expr x) {
                 if (eps && *eps >= 0)
                   x = where(x < *eps, *eps, minimum(1 - literal(x, *eps), x));
                 return log(x / (1 - x));
               });
             });
}

void defineBinary(OpRegistry &ops) {
  auto define = [&](std::string_view name, bool makesFloats, Expr (*body)(Expr, Expr)) {
    ops.define(fmt::format("aten::{}(Tensor self, Tensor other) -> Tensor", name),
               [=](Expr a, Expr b) {
                 DType dtype = resultType(pair(a, b));
                 dtype = makesFloats ? floatType(dtype) : dtype;
                 return cast(body(operandAs(a, dtype), operandAs(b, dtype)), dtype);
               });
  };
  define("atan2", true, [](Expr a, Expr b) { return map(ScalarOp::Atan2, {a, b}); });
  define("copysign", true, [](Expr a, Expr b) { return where(isNegative(b), -abs(a), abs(a)); });
  define("hypot", true, hypot);
  define("xlogy", true,
         [](Expr a, Expr b) { return where(equal(a, 0) & ~isNan(b), 0, a * log(b)); });
  define("logaddexp", true, [](Expr a, Expr b) { return logAddExp(a, b, 1); });
  define("logaddexp2", true, [](Expr a, Expr b) { return logAddExp(a, b, std::numbers::ln2); });
  define("fmax", false, [](Expr a, Expr b) { return where(isNan(b) | (a > b), a, b); });
  define("fmin", false, [](Expr a, Expr b) { return where(isNan(b) | (a < b), a, b); });
  define("bitwise_left_shift", false,
         [](Expr a, Expr b) { return shift(ScalarOp::ShiftLeft, a, b); });
  define("bitwise_right_shift", false,
         [](Expr a, Expr b) { return shift(ScalarOp::ShiftRight, a, b); });
  define("ldexp", true, [](Expr a, Expr b) { return a * map(ScalarOp::Pow, {literal(b, 2), b}); });
  ops.define(
      "aten::float_power(Tensor self, Tensor exponent) -> Tensor", [](Expr self, Expr exponent) {
        return map(ScalarOp::Pow, {cast(self, DType::Float64), cast(exponent, DType::Float64)});
      });
  ops.define("aten::heaviside(Tensor self, Tensor values) -> Tensor", [](Expr self, Expr values) {
    if (self.dtype() != values.dtype())
      fail("{} and {} differ in dtype", self.describe(), values.describe());
    return where(equal(widen(self), 0), values, cast(widen(self) > 0, self.dtype()));
  });
  constexpr std::string_view compared =
      "Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False";
  ops.define(fmt::format("aten::isclose({}) -> Tensor", compared), isClose);
}

} // namespace

void defineFunctionOps(OpRegistry &ops) {
  defineUnary(ops);
  defineBinary(ops);
}

} // namespace fusejit
