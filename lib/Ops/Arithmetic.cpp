#include "fusejit/Ops/Arithmetic.h"

#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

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

} // namespace

DType promoteTypes(DType a, DType b) {
  if (a > b)
    std::swap(a, b);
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

Expr checkedCast(Expr x, DType dtype) {
  auto scalar = scalarOf(x.value);
  if (scalar && dtype != DType::Bool) {
    double value = scalar->toFloat();
    // PyTorch lets a negative integer wrap into an unsigned type.
    double lowest = isSigned(dtype) ? identityOf(ScalarOp::Max, dtype).toFloat()
                                    : (isFloat(x.dtype()) ? 0 : -255);
    bool fits = isFloat(dtype)
                    ? !std::isfinite(value) || std::isfinite(scalar->cast(dtype).toFloat())
                    : value >= lowest && value <= identityOf(ScalarOp::Min, dtype).toFloat();
    if (!fits)
      fail("{} cannot be converted to {} without overflow", value, toString(dtype));
  }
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
    if (!constant)
      fail("integer powers need a constant exponent");
    if (constant->toInt() < 0)
      fail("integers to negative integer powers are not allowed");
    return integerPower(base, constant->toInt());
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
