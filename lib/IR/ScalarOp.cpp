#include "fusejit/IR/ScalarOp.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace fusejit {
namespace {

using enum ScalarDomain;

/// In the order of ScalarOp.
constexpr auto table = std::to_array<ScalarOpInfo>({
    {"copy", 1, Any, 0},        {"cast", 1, Any, 1},         {"bitcast", 1, Any, 0},
    {"neg", 1, Numbers, 1},     {"abs", 1, Numbers, 1},      {"not", 1, Bits, 1},
    {"floor", 1, Floats, 1},    {"ceil", 1, Floats, 1},      {"round", 1, Floats, 1},
    {"trunc", 1, Floats, 1},    {"sqrt", 1, Floats, 8},      {"exp", 1, Floats, 12},
    {"expm1", 1, Floats, 20},   {"log", 1, Floats, 25},      {"log1p", 1, Floats, 40},
    {"tanh", 1, Floats, 18},    {"erf", 1, Floats, 18},      {"sigmoid", 1, Floats, 20},
    {"sin", 1, Floats, 40},     {"cos", 1, Floats, 40},      {"tan", 1, Floats, 60},
    {"asin", 1, Floats, 60},    {"acos", 1, Floats, 60},     {"atan", 1, Floats, 60},
    {"sinh", 1, Floats, 60},    {"cosh", 1, Floats, 60},     {"asinh", 1, Floats, 100},
    {"acosh", 1, Floats, 100},  {"atanh", 1, Floats, 100},   {"erfc", 1, Floats, 100},
    {"lgamma", 1, Floats, 100}, {"add", 2, Numbers, 1},      {"sub", 2, Numbers, 1},
    {"mul", 2, Numbers, 1},     {"div", 2, Numbers, 6},      {"rem", 2, Numbers, 40},
    {"pow", 2, Floats, 100},    {"atan2", 2, Floats, 60},    {"min", 2, Ordered, 2},
    {"max", 2, Ordered, 2},     {"and", 2, Bits, 1},         {"or", 2, Bits, 1},
    {"xor", 2, Bits, 1},        {"shl", 2, Bits, 1},         {"shr", 2, Bits, 1},
    {"ldexp", 2, Floats, 2},    {"eq", 2, Ordered, 1},       {"ne", 2, Ordered, 1},
    {"lt", 2, Ordered, 1},      {"le", 2, Ordered, 1},       {"fma", 3, Floats, 1},
    {"select", 3, Any, 1},      {"check_index", 3, Bits, 2},
});
static_assert(table.size() == static_cast<size_t>(ScalarOp::CheckIndex) + 1);

template <typename T>
bool compare(ScalarOp op, T a, T b) {
  switch (op) {
  case ScalarOp::Eq:
    return a == b;
  case ScalarOp::Ne:
    return a != b;
  case ScalarOp::Lt:
    return a < b;
  default:
    return a <= b;
  }
}

/// Doubles are wide enough that rounding the result to float32 gives float32's own arithmetic.
double evaluateFloat(ScalarOp op, double a, double b) {
  switch (op) {
  case ScalarOp::Neg:
    return -a;
  case ScalarOp::Abs:
    return std::fabs(a);
  case ScalarOp::Floor:
    return std::floor(a);
  case ScalarOp::Ceil:
    return std::ceil(a);
  case ScalarOp::Round:
    return std::nearbyint(a);
  case ScalarOp::Trunc:
    return std::trunc(a);
  case ScalarOp::Sqrt:
    return std::sqrt(a);
  case ScalarOp::Exp:
    return std::exp(a);
  case ScalarOp::Expm1:
    return std::expm1(a);
  case ScalarOp::Log:
    return std::log(a);
  case ScalarOp::Log1p:
    return std::log1p(a);
  case ScalarOp::Tanh:
    return std::tanh(a);
  case ScalarOp::Erf:
    return std::erf(a);
  case ScalarOp::Sigmoid:
    return 1 / (1 + std::exp(-a));
  case ScalarOp::Sin:
    return std::sin(a);
  case ScalarOp::Cos:
    return std::cos(a);
  case ScalarOp::Tan:
    return std::tan(a);
  case ScalarOp::Asin:
    return std::asin(a);
  case ScalarOp::Acos:
    return std::acos(a);
  case ScalarOp::Atan:
    return std::atan(a);
  case ScalarOp::Sinh:
    return std::sinh(a);
  case ScalarOp::Cosh:
    return std::cosh(a);
  case ScalarOp::Asinh:
    return std::asinh(a);
  case ScalarOp::Acosh:
    return std::acosh(a);
  case ScalarOp::Atanh:
    return std::atanh(a);
  case ScalarOp::Erfc:
    return std::erfc(a);
  case ScalarOp::Lgamma: {
    // std::lgamma writes the sign to a global.
    int sign = 0;
    return lgamma_r(a, &sign);
  }
  case ScalarOp::Atan2:
    return std::atan2(a, b);
  case ScalarOp::Add:
    return a + b;
  case ScalarOp::Sub:
    return a - b;
  case ScalarOp::Mul:
    return a * b;
  case ScalarOp::Div:
    return a / b;
  case ScalarOp::Rem:
    return std::fmod(a, b);
  case ScalarOp::Ldexp:
    return a * std::exp2(b);
  case ScalarOp::Pow:
    return std::pow(a, b);
  case ScalarOp::Min:
    return std::isnan(a) || a < b ? a : b;
  case ScalarOp::Max:
    return std::isnan(a) || a > b ? a : b;
  default:
    internalError("fj::{} does not take floats", info(op).name);
  }
}

/// The result is unsigned, so that overflow wraps.
template <typename Integer>
uint64_t evaluateInteger(ScalarOp op, Integer a, Integer b) {
  auto x = static_cast<uint64_t>(a);
  auto y = static_cast<uint64_t>(b);
  switch (op) {
  case ScalarOp::Neg:
    return 0 - x;
  case ScalarOp::Abs:
    return std::cmp_less(a, 0) ? 0 - x : x;
  case ScalarOp::Not:
    return ~x;
  case ScalarOp::Add:
    return x + y;
  case ScalarOp::Sub:
    return x - y;
  case ScalarOp::Mul:
    return x * y;
  case ScalarOp::Div:
  case ScalarOp::Rem:
    if (b == 0)
      raiseFailure(op, 0, 0);
    if (op == ScalarOp::Rem)
      return std::cmp_equal(b, -1) ? 0 : a % b;
    return std::cmp_equal(b, -1) ? 0 - x : a / b;
  case ScalarOp::Min:
    return std::min(a, b);
  case ScalarOp::Max:
    return std::max(a, b);
  case ScalarOp::And:
    return x & y;
  case ScalarOp::Or:
    return x | y;
  case ScalarOp::Xor:
    return x ^ y;
  case ScalarOp::ShiftLeft:
    return x << (y % 64);
  case ScalarOp::ShiftRight:
    return a >> (y % 64);
  default:
    internalError("fj::{} does not take integers", info(op).name);
  }
}

} // namespace

const ScalarOpInfo &info(ScalarOp op) { return table[static_cast<size_t>(op)]; }

std::optional<ScalarOp> parseScalarOp(std::string_view name) {
  const auto *found = std::ranges::find(table, name, &ScalarOpInfo::name);
  if (found == table.end())
    return std::nullopt;
  return static_cast<ScalarOp>(found - table.begin());
}

bool accepts(ScalarOp op, DType operands) {
  switch (info(op).domain) {
  case Any:
    return true;
  case Ordered:
    return !isHalf(operands);
  case Numbers:
    return !isHalf(operands) && operands != DType::Bool;
  case Floats:
    return !isHalf(operands) && isFloat(operands);
  default:
    return !isFloat(operands);
  }
}

bool canFail(ScalarOp op, DType operands) {
  return op == ScalarOp::CheckIndex ||
         ((op == ScalarOp::Div || op == ScalarOp::Rem) && !isFloat(operands));
}

void raiseFailure(ScalarOp op, int64_t index, int64_t size) {
  if (op == ScalarOp::CheckIndex)
    fail("index {} is out of range for a dimension of size {}", index, size);
  fail("integer division by zero");
}

Scalar evaluate(ScalarOp op, std::span<const Scalar> operands, DType result) {
  const Scalar &a = operands.front();
  const Scalar &b = operands[std::min<size_t>(1, operands.size() - 1)];
  const Scalar &c = operands.back();
  if (op == ScalarOp::Copy || op == ScalarOp::Cast)
    return a.cast(result);
  if (uint64_t bits = a.bits(); op == ScalarOp::Bitcast)
    return Scalar::load(&bits, result);
  if (op == ScalarOp::Select)
    return a.toInt() ? b : c;
  if (op == ScalarOp::CheckIndex) {
    if (a.toInt() < b.toInt() || a.toInt() >= c.toInt())
      raiseFailure(op, a.toInt(), c.toInt());
    return a;
  }
  if (isComparison(op)) {
    bool holds = isFloat(a.dtype())    ? compare(op, a.toFloat(), b.toFloat())
                 : isSigned(a.dtype()) ? compare(op, a.toInt(), b.toInt())
                                       : compare(op, a.bits(), b.bits());
    return Scalar::fromInt(holds, DType::Bool);
  }
  if (op == ScalarOp::Fma && result == DType::Float32)
    return Scalar::fromFloat(std::fmaf(a.toFloat(), b.toFloat(), c.toFloat()), result);
  if (op == ScalarOp::Fma)
    return Scalar::fromFloat(std::fma(a.toFloat(), b.toFloat(), c.toFloat()), result);
  if (isFloat(result))
    return Scalar::fromFloat(evaluateFloat(op, a.toFloat(), b.toFloat()), result);
  auto bits = static_cast<int64_t>(isSigned(result) ? evaluateInteger(op, a.toInt(), b.toInt())
                                                    : evaluateInteger(op, a.bits(), b.bits()));
  return Scalar::fromInt(result == DType::Bool ? bits & 1 : bits, result);
}

Scalar identityOf(ScalarOp combiner, DType dtype) {
  if (combiner == ScalarOp::Add || combiner == ScalarOp::Or)
    return Scalar::fromInt(0, dtype);
  if (combiner == ScalarOp::Mul || combiner == ScalarOp::And)
    return Scalar::fromInt(combiner == ScalarOp::Mul ? 1 : -1, dtype);
  bool lowest = combiner == ScalarOp::Max;
  if (isFloat(dtype))
    return Scalar::fromFloat(std::numeric_limits<double>::infinity() * (lowest ? -1 : 1), dtype);
  if (!isSigned(dtype))
    return Scalar::fromInt(lowest ? 0 : -1, dtype);
  int64_t highest = std::numeric_limits<int64_t>::max() >> (64 - 8 * byteSize(dtype));
  return Scalar::fromInt(lowest ? -highest - 1 : highest, dtype);
}

} // namespace fusejit
