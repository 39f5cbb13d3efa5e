#include "fusejit/Ops/Arithmetic.h"

#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <bit>
#include <cmath>

namespace fusejit {
namespace {

int categoryOf(DType dtype) { return isFloat(dtype) ? 2 : isInteger(dtype) ? 1 : 0; }

Expr integerPower(Expr base, int64_t exponent) {
  if (exponent == 0)
    return expand(literal(base, 1), base.sizes());
  if (exponent == 1)
    return base;
  Expr even = integerPower(base * base, exponent / 2);
  return exponent % 2 ? even * base : even;
}

/// One squaring for each bit of the exponent. A negative one leaves only the powers of 1 and -1.
Expr integerPower(Expr base, Expr exponent) {
  Expr result = where(notEqual(exponent & 1, 0), base, 1);
  Expr ofUnit = where(equal(abs(base), 1), result, 0);
  for (int64_t bit = 1; bit < 8 * byteSize(base.dtype()) - isSigned(base.dtype()); ++bit) {
    base = base * base;
    Expr isSet = notEqual(map(ScalarOp::ShiftRight, {exponent, literal(base, bit)}) & 1, 0);
    result = where(isSet, result * base, result);
  }
  return where(exponent < 0, ofUnit, result);
}

/// PyTorch lets a negative integer wrap into an unsigned type.
double lowestAccepted(DType from, DType to) {
  return isSigned(to)    ? identityOf(ScalarOp::Max, to).toFloat()
         : isFloat(from) ? 0
                         : -largestOf(to);
}

bool fits(Scalar scalar, DType dtype) {
  double value = scalar.toFloat();
  if (isFloat(dtype))
    return !std::isfinite(value) || std::abs(value) <= largestOf(dtype);
  return value >= lowestAccepted(scalar.dtype(), dtype) && value < largestOf(dtype) + 1;
}

/// The value of a number that may not fit `dtype`. A symbol that fits is guarded and not pinned.
std::optional<Scalar> doubtfulValue(Expr x, DType dtype) {
  if (auto scalar = scalarOf(x.value); scalar || x.rank() > 0)
    return scalar;
  Assumptions &assumptions = x.assumptions();
  double highest = largestOf(dtype);
  if (auto value = indexOf(x)) {
    if (highest >= 0x1p63)
      return std::nullopt;
    auto limit = static_cast<int64_t>(highest);
    if (assumptions.lessEqual(-limit, *value) && assumptions.lessEqual(*value, limit))
      return std::nullopt;
    return Scalar::fromInt(assumptions.pin(*value));
  }
  if (mapOpOf(*x.value->node()) != ScalarOp::Bitcast)
    return std::nullopt;
  // Doubles of one sign are ordered by magnitude as their bits are.
  Index bits = *indexOf({x.builder, x.value->node()->input(0)});
  bool negative = assumptions.less(bits, 0);
  if ((isSigned(dtype) || !negative) &&
      assumptions.less(bits, std::bit_cast<int64_t>(negative ? -highest : highest)))
    return std::nullopt;
  return Scalar::fromFloat(std::bit_cast<double>(assumptions.pin(bits)));
}

} // namespace

DType promoteTypes(DType a, DType b) {
  if (a > b)
    std::swap(a, b);
  auto isWideUnsigned = [](DType dtype) { return !isSigned(dtype) && byteSize(dtype) > 1; };
  if (a != b && !isFloat(b) && (isWideUnsigned(a) || isWideUnsigned(b)))
    fail("{} and {} have no common dtype", toString(a), toString(b));
  if (a == DType::UInt8 && b == DType::Int8)
    return DType::Int16;
  return a == DType::Float16 && b == DType::BFloat16 ? DType::Float32 : b;
}

DType resultType(std::span<const Expr> operands) {
  std::array<std::optional<DType>, 3> byPriority;
  for (const Expr &operand : operands) {
    auto &slot = byPriority[operand.isNumber ? 2 : operand.rank() == 0];
    DType dtype = operand.isNumber && isFloat(operand.dtype()) ? DType::Float32 : operand.dtype();
    slot = promoteTypes(slot.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (auto dtype : byPriority)
    if (dtype && (!result || categoryOf(*dtype) > categoryOf(*result)))
      result = dtype;
  return *result;
}

void requireFloat(Expr x) {
  if (!isFloat(x.dtype()))
    fail("expected a floating-point tensor, but got {}", x.describe());
}

void rejectBool(DType dtype) {
  if (dtype == DType::Bool)
    fail("this op is not defined for bool tensors");
}

double largestOf(DType dtype) {
  Scalar highest = identityOf(ScalarOp::Min, dtype);
  // The largest float has the bits just below those of infinity.
  uint64_t bits = highest.bits() - (isFloat(dtype) ? 1 : 0);
  return Scalar::load(&bits, dtype).toFloat();
}

void requireFits(Scalar value, DType dtype) {
  if (dtype != DType::Bool && dtype != value.dtype() && !fits(value, dtype))
    fail("{} cannot be converted to {} without overflow", value.toFloat(), toString(dtype));
}

Expr checkedCast(Expr x, DType dtype) {
  if (dtype != DType::Bool && dtype != x.dtype())
    if (auto value = doubtfulValue(x, dtype))
      requireFits(*value, dtype);
  return cast(x, dtype);
}

Expr literal(Expr like, double value) {
  return like.builder->scalar(Scalar::fromFloat(value, like.dtype()));
}

Expr sizeLiteral(Expr like, const Index &size) {
  return cast(like.builder->index(size), like.dtype());
}

Expr power(Expr base, Expr exponent) {
  auto constant = scalarOf(exponent.value);
  if (!isFloat(base.dtype())) {
    rejectBool(base.dtype());
    return constant && constant->toInt() >= 0 ? integerPower(base, constant->toInt())
                                              : integerPower(base, exponent);
  }
  double value = constant ? constant->toFloat() : std::nan("");
  if (value == 0 || value == 1 || value == 2 || value == 3)
    return integerPower(base, static_cast<int64_t>(value));
  if (value == -1 || value == -2)
    return 1 / integerPower(base, static_cast<int64_t>(-value));
  if (std::abs(value) == 0.5)
    return value > 0 ? sqrt(base) : 1 / sqrt(base);
  return map(ScalarOp::Pow, {base, exponent});
}

} // namespace fusejit
