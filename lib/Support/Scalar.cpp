#include "fusejit/Support/Scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace fusejit {
namespace {

static_assert(std::endian::native == std::endian::little,
              "an element is the leading bytes of its zero-extended bits");

constexpr uint32_t halfSignBit = 0x8000;
constexpr uint32_t halfInfinity = 0x7c00;
constexpr uint32_t halfQuietNan = 0x7e00;
constexpr int halfFractionBits = 10;
constexpr int halfMinExponent = -14;

uint32_t encodeFloat16(float value) {
  uint32_t sign = std::signbit(value) ? halfSignBit : 0;
  if (std::isnan(value))
    return sign | halfQuietNan;
  float magnitude = std::fabs(value);
  if (magnitude >= 0x1p16F)
    return sign | halfInfinity;
  int exponent = std::max(std::ilogb(magnitude), halfMinExponent);
  // The significand keeps its leading one, which carries into the exponent field. That covers
  // subnormals, rounding up to the next power of two, and rounding up to infinity.
  auto significand =
      static_cast<uint32_t>(std::nearbyint(std::ldexp(magnitude, halfFractionBits - exponent)));
  return sign | (((exponent - halfMinExponent) << halfFractionBits) + significand);
}

float decodeFloat16(uint32_t bits) {
  constexpr uint32_t leadingOne = 1U << halfFractionBits;
  uint32_t magnitudeBits = bits & ~halfSignBit;
  float magnitude = std::numeric_limits<float>::infinity();
  if (magnitudeBits > halfInfinity) {
    magnitude = std::numeric_limits<float>::quiet_NaN();
  } else if (magnitudeBits < halfInfinity) {
    int steps = std::max(static_cast<int>(magnitudeBits / leadingOne) - 1, 0);
    magnitude = std::ldexp(static_cast<float>(magnitudeBits - steps * leadingOne),
                           halfMinExponent + steps - halfFractionBits);
  }
  return bits & halfSignBit ? -magnitude : magnitude;
}

uint32_t encodeBFloat16(float value) {
  if (std::isnan(value))
    return 0x7fc0;
  auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

float decodeBFloat16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

/// Rounds to a floating-point dtype no wider than float32.
float narrow(float value, DType dtype) {
  if (dtype == DType::Float16)
    return decodeFloat16(encodeFloat16(value));
  return dtype == DType::BFloat16 ? decodeBFloat16(encodeBFloat16(value)) : value;
}

int64_t wrap(int64_t value, DType dtype) {
  if (dtype == DType::Bool)
    return value != 0;
  int64_t unusedBits = 64 - 8 * byteSize(dtype);
  if (!isSigned(dtype))
    return static_cast<int64_t>(static_cast<uint64_t>(value << unusedBits) >> unusedBits);
  return (value << unusedBits) >> unusedBits;
}

template <typename Integer>
int64_t truncateOrLowest(double value) {
  constexpr Integer lowest = std::numeric_limits<Integer>::lowest();
  bool fits = value >= static_cast<double>(lowest) && value < -static_cast<double>(lowest);
  return fits ? static_cast<Integer>(value) : lowest;
}

} // namespace

Scalar Scalar::fromInt(int64_t value, DType dtype) {
  if (dtype == DType::Float64)
    return fromFloat(static_cast<double>(value));
  // Going by way of double would round twice.
  if (isFloat(dtype))
    return fromFloat(static_cast<float>(value), dtype);
  Scalar result;
  result.type = dtype;
  result.integer = wrap(value, dtype);
  return result;
}

Scalar Scalar::fromFloat(double value, DType dtype) {
  if (dtype == DType::Bool)
    return fromInt(value != 0, dtype);
  if (dtype == DType::UInt64 && value >= 0x1p63 && value < 0x1p64)
    return fromInt(static_cast<int64_t>(static_cast<uint64_t>(value)), dtype);
  if (isInteger(dtype) && truncationType(dtype) == DType::Int64)
    return fromInt(truncateOrLowest<int64_t>(value), dtype);
  if (isInteger(dtype))
    return fromInt(truncateOrLowest<int32_t>(value), dtype);
  Scalar result;
  result.type = dtype;
  result.real = dtype == DType::Float64 ? value : narrow(static_cast<float>(value), dtype);
  return result;
}

Scalar Scalar::load(const void *address, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, byteSize(dtype));
  auto lowBits = static_cast<uint32_t>(bits);
  switch (dtype) {
  case DType::Float16:
    return fromFloat(decodeFloat16(lowBits), dtype);
  case DType::BFloat16:
    return fromFloat(decodeBFloat16(lowBits), dtype);
  case DType::Float32:
    return fromFloat(std::bit_cast<float>(lowBits), dtype);
  case DType::Float64:
    return fromFloat(std::bit_cast<double>(bits), dtype);
  default:
    return fromInt(static_cast<int64_t>(bits), dtype);
  }
}

void Scalar::store(void *address) const {
  uint64_t bytes = bits();
  std::memcpy(address, &bytes, byteSize(type));
}

std::string Scalar::decimal() const {
  return isSigned(type) ? std::to_string(integer) : std::to_string(bits());
}

Scalar Scalar::cast(DType dtype) const {
  if (type == DType::UInt64 && isFloat(dtype))
    return fromFloat(dtype == DType::Float64 ? toFloat() : static_cast<float>(bits()), dtype);
  return isFloat(type) ? fromFloat(real, dtype) : fromInt(integer, dtype);
}

uint64_t Scalar::bits() const {
  switch (type) {
  case DType::Float16:
    return encodeFloat16(static_cast<float>(real));
  case DType::BFloat16:
    return encodeBFloat16(static_cast<float>(real));
  case DType::Float32:
    return std::bit_cast<uint32_t>(static_cast<float>(real));
  case DType::Float64:
    return std::bit_cast<uint64_t>(real);
  default:
    return static_cast<uint64_t>(integer) & (~uint64_t{0} >> (64 - 8 * byteSize(type)));
  }
}

} // namespace fusejit
