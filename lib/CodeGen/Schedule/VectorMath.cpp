// Branch-free float32 functions. The coefficients are minimax fits of the stated form, highest
// power first. NaN passes through each: Min and Max return a NaN in their second operand.

#include "Writer.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>

namespace fusejit::kernel {
namespace {

using enum ScalarOp;

/// Adding it rounds to a whole number, which then sits in the low bits.
constexpr double roundingBias = 0x1.8p23;
constexpr int mantissaBits = 23;
constexpr int exponentBias = 127;
/// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
constexpr double ln2High = 0x1.62e4p-1;
constexpr double ln2Low = std::numbers::ln2 - ln2High;
constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr int pieceCount = 32;
constexpr double pieceWidth = 0.125;
/// For each power from zero on, its coefficient in each piece.
using Pieces = std::array<std::array<float, pieceCount>, 5>;

/// Interpolates at Chebyshev's nodes, within 7e-9. The first piece has only its upper half, and
/// passes through zero, which bounds its relative error. The last is 1, which is within 7e-8.
Pieces fitErf() {
  constexpr size_t terms = std::tuple_size_v<Pieces>;
  Pieces pieces{};
  pieces[0].back() = 1;
  for (int piece = 0; piece < pieceCount - 1; ++piece) {
    std::array<double, terms> nodes{};
    for (size_t i = 0; i < terms; ++i) {
      double angle = std::numbers::pi * static_cast<double>(i);
      nodes[i] = piece == 0 ? (1 - std::cos(angle / (terms - 1))) * pieceWidth / 4
                            : std::cos((angle + std::numbers::pi / 2) / terms) * pieceWidth / 2;
    }
    std::array<double, terms> c{};
    std::ranges::transform(nodes, c.begin(),
                           [&](double node) { return std::erf(piece * pieceWidth + node); });
    // Newton's divided differences, which are then multiplied out.
    for (size_t order = 1; order < terms; ++order)
      for (size_t i = terms - 1; i >= order; --i)
        c[i] = (c[i] - c[i - 1]) / (nodes[i] - nodes[i - order]);
    for (size_t node = terms - 1; node-- > 0;)
      for (size_t i = node; i + 1 < terms; ++i)
        c[i] -= nodes[node] * c[i + 1];
    for (size_t power = 0; power < terms; ++power)
      pieces[power][piece] = static_cast<float>(c[power]);
  }
  return pieces;
}

class VectorMath {
public:
  explicit VectorMath(const Writer &writer) : writer(writer) {}

  Reg exp(Reg x) const { return scaledExp(op(Min, real(89), op(Max, real(-110), x)), 1); }

  /// c / (c + c * e^-x). Without c, e^-x would overflow where the result is subnormal.
  Reg sigmoid(Reg x) const {
    constexpr double c = 0x1p-32;
    Reg power = scaledExp(op(Min, real(110), op(Max, real(-30), writer.compute(Neg, {x}))), c);
    return op(Div, real(c), op(Add, real(c), power));
  }

  /// e^x - 1 = 2^n * (e^r - 1) + (2^n - 1), from the series of e^r, which 7 terms give
  /// within 1.5e-8.
  Reg expm1(Reg x) const {
    Reg clamped = op(Min, real(89), op(Max, real(-20), x));
    // It works with half of 2^n, which does not overflow.
    Reg bias = real(roundingBias + exponentBias - 1);
    Reg biased = fma(clamped, real(std::numbers::log2e), bias);
    Reg n = op(Sub, biased, bias);
    Reg r = fma(n, real(-ln2Low), fma(n, real(-ln2High), clamped));
    Reg tail = polynomial(r, {1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2});
    Reg half = fromExponentField(toBits(biased));
    Reg result = fma(half, fma(op(Mul, r, r), tail, r), op(Sub, half, real(0.5)));
    return select(op(Lt, writer.compute(Abs, {x}), real(0x1p-25)), x, op(Add, result, result));
  }

  /// ln x = e * ln 2 + ln(1 + f), where 1 + f is within a factor of sqrt 2 of 1, and
  /// ln(1 + f) = f + f^2 * P(f) within 3e-8.
  Reg log(Reg x) const {
    Reg subnormal = op(Lt, x, real(std::numeric_limits<float>::min()));
    Reg bits = toBits(select(subnormal, op(Mul, x, real(0x1p23)), x));
    Reg exponent =
        op(ShiftRight, op(Sub, bits, toBits(real(1 / std::numbers::sqrt2))), integer(mantissaBits));
    Reg f =
        op(Sub, fromBits(op(Sub, bits, op(ShiftLeft, exponent, integer(mantissaBits)))), real(1));
    Reg e = op(Sub, writer.cast(exponent, DType::Float32), select(subnormal, real(23), real(0)));
    Reg tail = polynomial(f, {0.0873768106, -0.143071741, 0.149165004, -0.165703952, 0.199622348,
                              -0.250017732, 0.333339453, -0.499999911});
    Reg result =
        fma(e, real(ln2High), op(Add, f, fma(op(Mul, f, f), tail, op(Mul, e, real(ln2Low)))));
    result = select(op(Lt, x, real(infinity)), result, x);
    result = select(op(Lt, x, real(0)), real(std::numeric_limits<double>::quiet_NaN()), result);
    return select(op(Eq, x, real(0)), real(-infinity), result);
  }

  /// tanh |x| = m / (2 - m), where m = 1 - e^(-2|x|). It is exactly 1 from 10 on.
  Reg tanh(Reg x) const {
    Reg m = oneMinusExp2(op(Mul, clampedMagnitude(x, 10), real(-2 * std::numbers::log2e)));
    return withSignOf(x, op(Div, m, op(Sub, real(2), m)));
  }

  /// erf |x| = 1 - 2^(|x| * P(|x|)) within 3.7e-8. It is exactly 1 from 4.5 on.
  Reg erf(Reg x) const {
    if (writer.target.isa == Target::Isa::Avx512)
      return erfByPieces(x);
    Reg a = clampedMagnitude(x, 4.5);
    Reg rate = polynomial(a, {-5.97537946e-05, 0.000557353545, -0.00182816677, -0.00026511139,
                              0.0278522093, -0.148321569, -0.918444693, -1.62790704});
    return withSignOf(x, oneMinusExp2(op(Mul, a, rate)));
  }

  Reg fromBFloat16(Reg x) const {
    Reg bits = writer.cast(writer.bitcast(x, DType::Int16), DType::Int32);
    return fromBits(op(ShiftLeft, bits, integer(16)));
  }

  /// Rounds to nearest even by a carry out of the low half.
  Reg toBFloat16(Reg x) const {
    Reg bits = toBits(x);
    Reg odd = op(And, op(ShiftRight, bits, integer(16)), integer(1));
    Reg rounded = op(ShiftRight, op(Add, op(Add, bits, integer(0x7FFF)), odd), integer(16));
    Reg result = select(op(Ne, x, x), integer(0x7FC0), rounded);
    return writer.bitcast(writer.cast(result, DType::Int16), DType::BFloat16);
  }

private:
  /// `scale` * e^x, for a power of two. e^x = 2^n * e^r, where |r| <= ln 2 / 2 and e^r = 1 + r *
  /// P(r) within 9.2e-8.
  Reg scaledExp(Reg x, double scale) const {
    Reg n = op(Sub, fma(x, real(std::numbers::log2e), real(roundingBias)), real(roundingBias));
    Reg r = fma(n, real(-ln2Low), fma(n, real(-ln2High), x));
    Reg power = polynomial(
        r, {0.00828971807, 0.0418978408, 0.166676477, 0.499991506, 0.999999702, 1}, scale);
    if (writer.target.isa == Target::Isa::Avx512 && x.lanes > 1)
      return op(Ldexp, power, n);
    // 2^n may overflow or be subnormal, while each of its halves is an ordinary number.
    Reg whole = writer.cast(n, DType::Int32);
    Reg half = op(ShiftRight, whole, integer(1));
    auto twoTo = [&](Reg exponent) {
      return fromExponentField(op(Add, exponent, integer(exponentBias)));
    };
    return op(Mul, op(Mul, power, twoTo(half)), twoTo(op(Sub, whole, half)));
  }

  /// A polynomial of degree 4 around the nearest multiple of 1/8. Its chain of dependent operations
  /// is a third as long as that of one formula for the whole range.
  Reg erfByPieces(Reg x) const {
    static const Pieces pieces = fitErf();
    Reg a = clampedMagnitude(x, (pieceCount - 1) * pieceWidth);
    Reg bias = real(roundingBias * pieceWidth);
    Reg biased = op(Add, a, bias);
    Reg offset = op(Sub, a, op(Sub, biased, bias));
    std::optional<Reg> value;
    for (const auto &table : pieces | std::views::reverse) {
      Reg coefficient =
          writer.define(Lookup{writer.newReg(x.dtype, x.lanes), table, toBits(biased)});
      value = value ? fma(*value, offset, coefficient) : coefficient;
    }
    return withSignOf(x, *value);
  }

  /// 1 - 2^z for z in [-126, 0], without cancellation near 0: with z = n + r and |r| <= 1/2, it is
  /// (1 - 2^n) - 2^n * r * P(r), where r * P(r) = 2^r - 1 within 1.3e-8.
  Reg oneMinusExp2(Reg z) const {
    Reg bias = real(roundingBias + exponentBias);
    Reg biased = op(Add, z, bias);
    Reg r = op(Sub, z, op(Sub, biased, bias));
    Reg scale = fromExponentField(toBits(biased));
    Reg slope = polynomial(r, {-0.000153822315, -0.00133873767, -0.00961831119, -0.0555036739,
                               -0.240226492, -0.693147182});
    return fma(op(Mul, scale, r), slope, op(Sub, real(1), scale));
  }

  Reg polynomial(Reg x, std::initializer_list<double> coefficients, double scale = 1) const {
    Reg value = real(*coefficients.begin() * scale);
    for (double coefficient : std::span(coefficients).subspan(1))
      value = fma(value, x, real(coefficient * scale));
    return value;
  }

  Reg clampedMagnitude(Reg x, double limit) const {
    return op(Min, real(limit), writer.compute(Abs, {x}));
  }
  Reg withSignOf(Reg x, Reg magnitude) const {
    return fromBits(op(Or, toBits(magnitude), op(And, toBits(x), toBits(real(-0.0)))));
  }
  Reg fromExponentField(Reg field) const {
    return fromBits(op(ShiftLeft, field, integer(mantissaBits)));
  }

  Reg op(ScalarOp kind, Reg a, Reg b) const { return writer.compute(kind, {a, b}); }
  Reg fma(Reg a, Reg b, Reg c) const { return writer.compute(Fma, {a, b, c}); }
  Reg select(Reg condition, Reg a, Reg b) const {
    return writer.compute(Select, {condition, a, b});
  }
  Reg real(double value) const { return writer.constant(value, DType::Float32); }
  Reg integer(int value) const { return writer.constant(value, DType::Int32); }
  Reg toBits(Reg x) const { return writer.bitcast(x, DType::Int32); }
  Reg fromBits(Reg bits) const { return writer.bitcast(bits, DType::Float32); }

  const Writer &writer;
};

/// ln(1 + x) = ln u + (x - (u - 1)) / u, where u is 1 + x as rounded.
Reg logOnePlus(const Writer &writer, Reg x) {
  auto op = [&](ScalarOp kind, Reg a, Reg b) { return writer.compute(kind, {a, b}); };
  Reg one = writer.constant(1, x.dtype);
  Reg u = op(Add, one, x);
  Reg lost = op(Div, op(Sub, x, op(Sub, u, one)), u);
  Reg logarithm = computeInline(writer, Log, {u}, x.dtype);
  // At 0 and at infinity the correction is NaN.
  Reg corrected = writer.compute(Select, {op(Eq, lost, lost), op(Add, logarithm, lost), logarithm});
  return writer.compute(Select, {op(Eq, u, one), x, corrected});
}

} // namespace

Reg computeInline(const Writer &writer, ScalarOp op, const std::vector<Reg> &operands,
                  DType result) {
  VectorMath math(writer);
  Reg x = operands[0];
  if (op == Copy || op == Bitcast || (op == Cast && x.dtype == result))
    return writer.bitcast(x, result);
  if (op == Cast) {
    // As in PyTorch, 16-bit floats convert by way of float32.
    if (isHalf(x.dtype) || isHalf(result))
      x = x.dtype == DType::BFloat16 ? math.fromBFloat16(x) : writer.cast(x, DType::Float32);
    return result == DType::BFloat16 ? math.toBFloat16(x) : writer.cast(x, result);
  }
  if (op == Log1p)
    return logOnePlus(writer, x);
  if (op == Sigmoid && result != DType::Float32) {
    Reg one = writer.constant(1, result);
    Reg power = writer.compute(Exp, {writer.compute(Neg, {x})});
    return writer.compute(Div, {one, writer.compute(Add, {one, power})});
  }
  if (result != DType::Float32)
    return writer.compute(op, operands);
  switch (op) {
  case Exp:
    return math.exp(x);
  case Expm1:
    return math.expm1(x);
  case Log:
    return math.log(x);
  case Tanh:
    return math.tanh(x);
  case Erf:
    return math.erf(x);
  case Sigmoid:
    return math.sigmoid(x);
  default:
    return writer.compute(op, operands);
  }
}

} // namespace fusejit::kernel
