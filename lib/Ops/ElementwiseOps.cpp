// Arithmetic, comparisons and logic, with PyTorch's broadcasting and promotion.

#include "Families.h"

#include <numbers>

namespace fusejit {
namespace {

using Unary = std::function<Expr(Expr)>;
using Binary = std::function<Expr(Expr, Expr)>;

Unary unary(ScalarOp op) {
  return [op](Expr x) { return map(op, {x}); };
}

Binary binary(ScalarOp op) {
  return [op](Expr a, Expr b) { return map(op, {a, b}); };
}

Expr promoted(Expr a, Expr b, const Binary &body) {
  DType dtype = resultType(pair(a, b));
  return cast(body(operandAs(a, dtype), operandAs(b, dtype)), dtype);
}

bool isLone(Expr x) { return x.assumptions().equal(product(x.sizes()), 1); }

/// PyTorch does not round a lone multiplier or divisor to 16 bits.
Expr scaled(Expr a, Expr b, DType dtype, const Binary &body) {
  Expr factor = isHalf(dtype) && isLone(b) ? cast(b, computeType(dtype)) : operandAs(b, dtype);
  return cast(body(operandAs(a, dtype), factor), dtype);
}

/// Tracing saves the 2 of `x * 2` as an int64 or float64 tensor. TorchScript turns it back into a
/// number, but only as the second operand of add, sub, mul and a div without rounding.
Expr restoreNumber(Builder &builder, const Abstract &other) {
  Expr x = FromAbstract<Expr>::convert(other, builder);
  if (other.is<TensorObject>() && !other.get<TensorObject>().isView() &&
      other.get<TensorObject>().memory().origin == TensorObject::Origin::Literal &&
      scalarOf(x.value))
    x.isNumber = x.dtype() == DType::Int64 || x.dtype() == DType::Float64;
  return x;
}

Expr addScaled(Expr a, Expr b, Expr alpha, bool subtract) {
  DType dtype = resultType(pair(a, b));
  if (subtract && (a.dtype() == DType::Bool || b.dtype() == DType::Bool))
    fail("bool tensors cannot be subtracted");
  if (!isFloat(dtype) && isFloat(alpha.dtype()))
    fail("alpha must be an integer for {} tensors", toString(dtype));
  if (dtype != DType::Bool && alpha.dtype() == DType::Bool)
    fail("alpha must not be a bool for {} tensors", toString(dtype));
  auto scale = scalarOf(alpha.value);
  return promoted(a, b, [&](Expr x, Expr y) {
    if (dtype == DType::Bool)
      return x | (y & cast(alpha, dtype));
    if (scale && scale->toFloat() == 1)
      return subtract ? x - y : x + y;
    Expr factor = widen(checkedCast(alpha, dtype));
    factor = subtract ? -factor : factor;
    return isFloat(dtype) ? fma(y, factor, x) : x + y * factor;
  });
}

/// Where a truncating division rounded up: it left a remainder, of a sign unlike the divisor's.
Expr roundedUp(Expr rest, Expr divisor) {
  return notEqual(rest, 0) & notEqual(rest < 0, divisor < 0);
}

Expr floorQuotient(Expr a, Expr b) {
  auto left = a.rank() == 0 && a.dtype() == DType::Int64 ? indexOf(a) : std::nullopt;
  auto right = b.rank() == 0 ? indexOf(b) : std::nullopt;
  if (left && right)
    return a.builder->index(floorDivide(a.assumptions(), *left, *right));
  Expr rest = map(ScalarOp::Rem, {a, b});
  Expr correction = cast(roundedUp(rest, b), a.dtype());
  if (!isFloat(a.dtype()))
    return a / b - correction;
  // floor(a / b) can be one too high, where the quotient rounds up to a whole number.
  Expr exact = (a - rest) / b - correction;
  Expr whole = map(ScalarOp::Floor, {exact});
  whole = where(exact - whole > 0.5, whole + 1, whole);
  Expr ratio = a / b;
  Expr zero = where((ratio < 0) | (1 / ratio < 0), -0.0, literal(a, 0));
  return where(equal(b, 0), ratio, where(equal(exact, 0), zero, whole));
}

Expr truncatedQuotient(Expr a, Expr b) {
  auto left = a.rank() == 0 ? indexOf(a) : std::nullopt;
  auto right = b.rank() == 0 ? indexOf(b) : std::nullopt;
  if (left && right && provablyNonNegative(*left) && provablyNonNegative(*right))
    return floorQuotient(a, b);
  return isFloat(a.dtype()) ? map(ScalarOp::Trunc, {a / b}) : a / b;
}

Expr divide(Expr a, Expr b, const std::optional<std::string> &mode) {
  DType dtype = resultType(pair(a, b));
  if (!mode)
    return scaled(a, b, floatType(dtype), binary(ScalarOp::Div));
  if (*mode != "floor" && *mode != "trunc")
    fail("the rounding mode '{}' is neither 'floor' nor 'trunc'", *mode);
  if (*mode == "trunc" && isHalf(dtype) && !isLone(b))
    return cast(map(ScalarOp::Trunc, {widen(promoted(a, b, binary(ScalarOp::Div)))}), dtype);
  return scaled(a, b, dtype, *mode == "floor" ? floorQuotient : truncatedQuotient);
}

Expr remainder(Expr a, Expr b) {
  Expr rest = map(ScalarOp::Rem, {a, b});
  return where(roundedUp(rest, b), rest + b, rest);
}

Expr raiseTo(Expr base, Expr exponent) {
  DType dtype = resultType(pair(base, exponent));
  if (dtype == DType::Bool && exponent.isNumber)
    return base | ~exponent;
  if (auto value = isFloat(dtype) ? std::nullopt : indexOf(exponent);
      value && exponent.isNumber && base.assumptions().less(*value, 0))
    fail("integers to negative integer powers are not allowed");
  Expr x = operandAs(base, dtype);
  Expr y = widen(dtype == DType::Float32 ? cast(exponent, dtype) : castArgument(exponent, dtype));
  // A root differs from a power at -0 and -inf. PyTorch takes it for numbers, except in float16.
  auto constant = scalarOf(y.value);
  bool isRoot = constant && std::abs(constant->toFloat()) == 0.5;
  if (isRoot && (!exponent.isNumber || dtype == DType::Float16))
    return cast(map(ScalarOp::Pow, {x, y}), dtype);
  return cast(power(x, y), dtype);
}

/// self + value * first * second, or with a division by `second`.
Expr addCombined(Expr self, Expr first, Expr second, Expr value, ScalarOp op) {
  DType dtype = resultType(std::array{self, first, second});
  if (op == ScalarOp::Div && !isFloat(first.dtype()) && !isFloat(second.dtype()))
    fail("addcdiv does not divide integers");
  Expr numerator = checkedCast(value, computeType(dtype)) * operandAs(first, dtype);
  return cast(operandAs(self, dtype) + map(op, {numerator, operandAs(second, dtype)}), dtype);
}

/// Measures from the nearer end, so that weights of 0 and 1 are exact.
Expr lerp(Expr start, Expr end, Expr weight) {
  requireFloat(start);
  DType dtype = start.dtype();
  if (end.dtype() != dtype || (weight.rank() > 0 && weight.dtype() != dtype))
    fail("cannot interpolate from {} to {} by {}", start.describe(), end.describe(),
         weight.describe());
  Expr w = weight.isNumber ? checkedCast(weight, computeType(dtype)) : operandAs(weight, dtype);
  Expr nearStart = abs(w) < 0.5;
  return cast(fma(where(nearStart, w, w - 1), widen(end) - widen(start),
                  where(nearStart, widen(start), widen(end))),
              dtype);
}

void defineUnary(OpRegistry &ops) {
  using enum ScalarOp;
  auto define = [&](std::string_view name, Unary body) {
    ops.define(fmt::format("aten::{}(Tensor self) -> Tensor", name),
               [body = std::move(body)](Expr self) { return body(self); });
  };
  auto defineFloat = [&](std::string_view name, const Unary &body) {
    define(name, [body](Expr x) {
      DType dtype = floatType(x.dtype());
      return cast(body(operandAs(x, dtype)), dtype);
    });
  };
  for (ScalarOp op : {Sqrt, Exp, Expm1, Log, Log1p, Tanh, Erf, Sigmoid, Sin, Cos, Tan, Asin, Acos,
                      Atan, Atanh, Erfc, Lgamma})
    defineFloat(info(op).name, unary(op));
  for (ScalarOp op : {Sinh, Cosh})
    defineFloat(info(op).name, [op](Expr x) {
      // SLEEF overflows with exp(x), a little before the result does.
      Expr huge = abs(x) > (x.dtype() == DType::Float32 ? 88 : 709);
      Expr near = map(op, {where(huge, where(x < 0, x + 1, x - 1), x)});
      return where(huge, near * std::numbers::e, near);
    });
  for (ScalarOp op : {Asinh, Acosh})
    defineFloat(info(op).name, [op](Expr x) {
      // SLEEF squares the argument, which must not overflow.
      Expr huge = op == Asinh ? abs(x) > 0x1p60 : x > 0x1p60;
      Expr far = log(abs(x)) + std::numbers::ln2;
      return where(huge, where(x < 0, -far, far), map(op, {x}));
    });
  defineFloat("rsqrt", [](Expr x) { return 1 / sqrt(x); });
  defineFloat("reciprocal", [](Expr x) { return 1 / x; });
  // Working in float64 makes powers of the base exact, which a floor or a ceil may rely on.
  for (auto [name, base] : {std::pair("log2", std::numbers::ln2), {"log10", std::numbers::ln10}})
    defineFloat(name, [divisor = base](Expr x) { return log(cast(x, DType::Float64)) / divisor; });
  defineFloat("exp2", [](Expr x) { return map(Pow, {literal(x, 2), x}); });
  for (ScalarOp op : {Neg, Abs})
    define(info(op).name, [op](Expr x) { return cast(map(op, {widen(x)}), x.dtype()); });
  for (ScalarOp op : {Floor, Ceil, Round, Trunc})
    define(info(op).name, [op](Expr x) {
      return isInteger(x.dtype()) ? x : cast(map(op, {widen(x)}), x.dtype());
    });
  define("square", [](Expr x) {
    return x.dtype() == DType::Bool ? cast(x, DType::Int64) : promoted(x, x, binary(Mul));
  });
  define("sign", [](Expr x) {
    Expr wide = widen(x);
    return cast(cast(wide > 0, DType::Int32) - cast(wide < 0, DType::Int32), x.dtype());
  });
  define("isnan", [](Expr x) { return isNan(widen(x)); });
  auto magnitude = [](Expr x) { return abs(operandAs(x, floatType(x.dtype()))); };
  define("isinf", [=](Expr x) { return equal(magnitude(x), infinity); });
  define("isfinite", [=](Expr x) { return magnitude(x) < infinity; });
  define("logical_not", [](Expr x) { return ~cast(x, DType::Bool); });
  define("bitwise_not", unary(Not));
  define("__invert__", unary(Not));
}

void defineBinary(OpRegistry &ops) {
  using enum ScalarOp;
  auto define = [&](std::string_view name, Binary body) {
    ops.define(fmt::format("aten::{}(Tensor self, Tensor other) -> Tensor", name),
               [body = std::move(body)](Expr self, Expr other) { return body(self, other); });
  };
  auto definePromoted = [&](std::string_view name, const Binary &body) {
    define(name, [body](Expr a, Expr b) { return promoted(a, b, body); });
  };
  auto defineComparison = [&](std::string_view name, ScalarOp op, bool swapped) {
    define(name, [=](Expr a, Expr b) {
      DType dtype = resultType(pair(a, b));
      return map(op, {operandAs(swapped ? b : a, dtype), operandAs(swapped ? a : b, dtype)});
    });
  };
  for (ScalarOp op : {Add, Sub})
    ops.define(
        fmt::format("aten::{}(Tensor self, Tensor other, Scalar alpha=1) -> Tensor", info(op).name),
        [op](Builder &builder, Expr self, const Abstract &other, Expr alpha) {
          return addScaled(self, restoreNumber(builder, other), alpha, op == Sub);
        });
  ops.define("aten::mul(Tensor self, Tensor other) -> Tensor",
             [](Builder &builder, Expr self, const Abstract &other) {
               return multiply(self, restoreNumber(builder, other));
             });
  for (const char *name : {"div", "true_divide"})
    ops.define(fmt::format("aten::{}(Tensor self, Tensor other) -> Tensor", name),
               [](Builder &builder, Expr self, const Abstract &other) {
                 return divide(self, restoreNumber(builder, other), std::nullopt);
               });
  ops.define("aten::rsub(Tensor self, Tensor other, Scalar alpha=1) -> Tensor",
             [](Expr self, Expr other, Expr alpha) { return addScaled(other, self, alpha, true); });
  ops.define("aten::div.mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor", divide);
  ops.define("aten::pow(Tensor self, Tensor exponent) -> Tensor", raiseTo);
  for (ScalarOp op : {Mul, Div})
    ops.define(fmt::format("aten::addc{}(Tensor self, Tensor tensor1, Tensor tensor2, *, "
                           "Scalar value=1) -> Tensor",
                           info(op).name),
               [op](Expr self, Expr first, Expr second, Expr value) {
                 return addCombined(self, first, second, value, op);
               });
  ops.define("aten::lerp(Tensor self, Tensor end, Tensor weight) -> Tensor", lerp);
  define("floor_divide", [](Expr a, Expr b) { return divide(a, b, "floor"); });
  definePromoted("remainder", remainder);
  definePromoted("fmod", binary(Rem));
  for (ScalarOp op : {Min, Max}) {
    definePromoted(info(op).name, binary(op));
    definePromoted(op == Min ? "minimum" : "maximum", binary(op));
  }
  for (ScalarOp op : {And, Or, Xor}) {
    definePromoted(fmt::format("bitwise_{}", info(op).name), binary(op));
    definePromoted(fmt::format("__{}__", info(op).name), binary(op));
    define(fmt::format("logical_{}", info(op).name),
           [op](Expr a, Expr b) { return map(op, {cast(a, DType::Bool), cast(b, DType::Bool)}); });
  }
  for (ScalarOp op : {Eq, Ne, Lt, Le})
    defineComparison(info(op).name, op, false);
  defineComparison("gt", Lt, true);
  defineComparison("ge", Le, true);
}

Expr condition(Expr mask) {
  if (mask.dtype() != DType::Bool)
    fail("expected a bool mask, but got {}", mask.describe());
  return mask;
}

void defineSelections(OpRegistry &ops) {
  for (const char *name : {"clamp", "clip"})
    ops.define(
        fmt::format("aten::{}(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor", name),
        clamp);
  ops.define("aten::clamp_min(Tensor self, Tensor min) -> Tensor",
             [](Expr self, Expr low) { return clamp(self, low, std::nullopt); });
  ops.define("aten::clamp_max(Tensor self, Tensor max) -> Tensor",
             [](Expr self, Expr high) { return clamp(self, std::nullopt, high); });
  ops.define("aten::where(Tensor condition, Tensor self, Tensor other) -> Tensor",
             [](Expr mask, Expr self, Expr other) {
               DType dtype = resultType(pair(self, other));
               // PyTorch lets a number overflow to infinity here, but only in 16 bits.
               auto convert = isHalf(dtype) ? cast : castArgument;
               return where(condition(mask), convert(self, dtype), convert(other, dtype));
             });
  ops.define("aten::masked_fill(Tensor self, Tensor mask, Scalar value) -> Tensor",
             [](Expr self, Expr mask, Expr value) {
               return where(condition(mask), checkedCast(value, self.dtype()), self);
             });
  using Replacement = std::optional<double>;
  ops.define("aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, "
             "float? neginf=None) -> Tensor",
             [](Expr self, Replacement nan, Replacement high, Replacement low) {
               if (!isFloat(self.dtype()))
                 return self;
               Expr x = widen(self);
               double largest = largestOf(self.dtype());
               Expr result = where(equal(x, infinity), high.value_or(largest), self);
               result = where(equal(x, -infinity), low.value_or(-largest), result);
               return where(isNan(x), nan.value_or(0), result);
             });
}

} // namespace

Expr multiply(Expr a, Expr b) {
  DType dtype = resultType(pair(a, b));
  return scaled(a, b, dtype, binary(dtype == DType::Bool ? ScalarOp::And : ScalarOp::Mul));
}

/// A number beyond the range of an integer dtype limits nothing, unless no element could meet it.
static Expr boundAs(Expr bound, DType dtype, bool isLower) {
  if (!bound.isNumber || !isInteger(dtype) || dtype == DType::Int64)
    return widen(castArgument(bound, dtype));
  int64_t lowest = identityOf(ScalarOp::Max, dtype).toInt();
  int64_t highest = dtype == DType::UInt64 ? INT64_MAX : identityOf(ScalarOp::Min, dtype).toInt();
  Assumptions &assumptions = bound.assumptions();
  if (auto value = indexOf(bound);
      value && (isLower ? assumptions.less(highest, *value) : assumptions.less(*value, lowest)))
    fail("the bound {} would overflow {}", assumptions.pin(*value), toString(dtype));
  Expr raised = maximum(cast(bound, DType::Int64), bound.builder->index(lowest));
  return cast(minimum(raised, bound.builder->index(highest)), dtype);
}

Expr clamp(Expr self, MaybeExpr low, MaybeExpr high) {
  if (!low && !high)
    fail("at least one of 'min' and 'max' must be given");
  DType dtype = resultType(std::array{self, low.value_or(self), high.value_or(self)});
  // With one tensor as its bound, this is a maximum or a minimum, which take bool.
  if ((low && high) || (low ? low : high)->isNumber)
    rejectBool(dtype);
  Expr result = operandAs(self, dtype);
  // Min and Max give their second operand on a tie, which keeps the sign of a zero in `self`.
  if (low)
    result = maximum(boundAs(*low, dtype, /*isLower=*/true), result);
  if (high)
    result = minimum(boundAs(*high, dtype, /*isLower=*/false), result);
  return cast(result, dtype);
}

void defineElementwiseOps(OpRegistry &ops) {
  defineUnary(ops);
  defineBinary(ops);
  defineSelections(ops);
}

} // namespace fusejit
