#pragma once

#include "fusejit/Support/Scalar.h"

#include <optional>
#include <span>
#include <string_view>

namespace fusejit {

/// The operations on single elements, shared by graphs and kernels. Operands have one dtype, and
/// integers wrap. Only copies, casts and Select take 16-bit floats.
enum class ScalarOp : uint8_t {
  Copy,
  Cast,
  Bitcast, ///< To another dtype of the same size.
  Neg,
  Abs,
  Not, ///< Bitwise, which on bool is logical.
  Floor,
  Ceil,
  Round, ///< Ties go to even.
  Trunc,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Erf,
  Sigmoid,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Erfc,
  Lgamma,
  Add,
  Sub,
  Mul,
  Div, ///< On integers it truncates, and a zero divisor is an error.
  Rem, ///< What Div leaves: it has the dividend's sign.
  Pow,
  Atan2,
  Min, ///< NaN wins, as it does for Max.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,  ///< By less than the dtype's width.
  ShiftRight, ///< Likewise. It extends the sign of a signed dtype.
  Ldexp,      ///< a * 2^b, for a whole b between -250 and 250.
  Eq,
  Ne,
  Lt,
  Le,
  Fma,        ///< a*b + c with one rounding.
  Select,     ///< A bool, the value if it is true, and the value if not.
  CheckIndex, ///< Its first operand, which must be at least the second and below the third.
};

/// Which dtypes an operation takes.
enum class ScalarDomain : uint8_t { Any, Ordered, Numbers, Floats, Bits };

struct ScalarOpInfo {
  std::string_view name;
  size_t arity;
  ScalarDomain domain;
  /// Roughly the number of vector instructions.
  int cost;
};

const ScalarOpInfo &info(ScalarOp op);
std::optional<ScalarOp> parseScalarOp(std::string_view name);

bool accepts(ScalarOp op, DType operands);
constexpr bool isComparison(ScalarOp op) { return op >= ScalarOp::Eq && op <= ScalarOp::Le; }
/// Whether the operation can raise an error.
bool canFail(ScalarOp op, DType operands);
/// The error of an operation that canFail. The last two are the index and the size, if it has them.
[[noreturn]] void raiseFailure(ScalarOp op, int64_t index, int64_t size);

/// The meaning of each operation.
Scalar evaluate(ScalarOp op, std::span<const Scalar> operands, DType result);
/// The value that a reduction by Add, Mul, Min, Max, And or Or starts from.
Scalar identityOf(ScalarOp combiner, DType dtype);

} // namespace fusejit
