#pragma once

#include "fusejit/Ops/Builder.h"

#include <concepts>
#include <limits>

// Type promotion, and operators on tensors of one dtype, to write ops with.

namespace fusejit {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

DType promoteTypes(DType a, DType b);
/// PyTorch's result type: zero-dimensional tensors, and then numbers, count only where they are
/// of a higher category.
DType resultType(std::span<const Expr> operands);
/// The dtype itself if it is floating point, and float32 otherwise.
inline DType floatType(DType dtype) { return isFloat(dtype) ? dtype : DType::Float32; }
/// What elements of `dtype` are computed in.
inline DType computeType(DType dtype) { return isHalf(dtype) ? DType::Float32 : dtype; }
/// Rounds to `dtype`, and then widens to what that is computed in.
inline Expr operandAs(Expr x, DType dtype) { return cast(cast(x, dtype), computeType(dtype)); }
inline Expr widen(Expr x) { return cast(x, computeType(x.dtype())); }
void requireFloat(Expr x);
/// For the ops that PyTorch does not define on bool.
void rejectBool(DType dtype);
/// The largest finite value of a dtype.
double largestOf(DType dtype);
void requireFits(Scalar value, DType dtype);
/// Converts a fill value or a bound, which PyTorch refuses if it does not fit.
Expr checkedCast(Expr x, DType dtype);
/// A checkedCast of a number, and a plain cast of a tensor.
inline Expr castArgument(Expr x, DType dtype) {
  return x.isNumber ? checkedCast(x, dtype) : cast(x, dtype);
}

/// A constant with the dtype of `like`.
Expr literal(Expr like, double value);
/// A size with the dtype of `like`.
Expr sizeLiteral(Expr like, const Index &size);

/// A tensor, or a number that takes the dtype of the tensor beside it.
template <typename T>
concept Operand = std::same_as<T, Expr> || std::is_arithmetic_v<T>;
template <typename A, typename B>
concept Operands = Operand<A> && Operand<B> && (std::same_as<A, Expr> || std::same_as<B, Expr>);

inline std::vector<Expr> pair(Expr a, Expr b) { return {a, b}; }
inline std::vector<Expr> pair(Expr a, double b) { return {a, literal(a, b)}; }
inline std::vector<Expr> pair(double a, Expr b) { return {literal(b, a), b}; }

#define FUSEJIT_BINARY(name, op, first, second)                                                    \
  template <typename A, typename B>                                                                \
    requires Operands<A, B>                                                                        \
  Expr name(A a, B b) {                                                                            \
    return map(ScalarOp::op, pair(first, second));                                                 \
  }
FUSEJIT_BINARY(operator+, Add, a, b)
FUSEJIT_BINARY(operator-, Sub, a, b)
FUSEJIT_BINARY(operator*, Mul, a, b)
FUSEJIT_BINARY(operator/, Div, a, b)
FUSEJIT_BINARY(operator&, And, a, b)
FUSEJIT_BINARY(operator|, Or, a, b)
FUSEJIT_BINARY(operator<, Lt, a, b)
FUSEJIT_BINARY(operator<=, Le, a, b)
FUSEJIT_BINARY(operator>, Lt, b, a)
FUSEJIT_BINARY(operator>=, Le, b, a)
FUSEJIT_BINARY(equal, Eq, a, b)
FUSEJIT_BINARY(notEqual, Ne, a, b)
FUSEJIT_BINARY(minimum, Min, a, b)
FUSEJIT_BINARY(maximum, Max, a, b)
#undef FUSEJIT_BINARY

template <typename A, typename B>
  requires Operands<A, B>
Expr where(Expr condition, A a, B b) {
  std::vector<Expr> operands = pair(a, b);
  operands.insert(operands.begin(), condition);
  return map(ScalarOp::Select, std::move(operands));
}

inline Expr operator-(Expr x) { return map(ScalarOp::Neg, {x}); }
inline Expr operator~(Expr x) { return map(ScalarOp::Not, {x}); }
inline Expr abs(Expr x) { return map(ScalarOp::Abs, {x}); }
inline Expr sqrt(Expr x) { return map(ScalarOp::Sqrt, {x}); }
inline Expr exp(Expr x) { return map(ScalarOp::Exp, {x}); }
inline Expr log(Expr x) { return map(ScalarOp::Log, {x}); }
inline Expr tanh(Expr x) { return map(ScalarOp::Tanh, {x}); }
inline Expr fma(Expr a, Expr b, Expr c) { return map(ScalarOp::Fma, {a, b, c}); }
inline Expr isNan(Expr x) { return notEqual(x, x); }
/// Multiplies or raises by a constant wherever that is exact enough to be what PyTorch does.
Expr power(Expr base, Expr exponent);

} // namespace fusejit
